"""Directories of spectra, mass spectra, and alignment to a model's axis."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.interpolate import CubicSpline

import decisionplane as dp
from decisionplane.io.spectra.mass import read_mgf, read_msp
from tests.helpers.file_writers import format_csv, transpose_rows, write_text_file
from tests.helpers.public_tables import FORMATS_DIRECTORY, get_shared_format_path
from tests.helpers.synthetic_data import make_spectra

RECORD_COUNTS = {
    "MoNA-export-GC-MS-first10.msp": 10,
    "comments_with_quotes.msp": 1,
    "golm.msp": 3,
    "massbank_five_spectra.msp": 5,
    "multiline_semicolon.msp": 2,
    "pesticides.mgf": 76,
    "recetox_gc_ei.msp": 133,
}
X, Y = make_spectra()
AXIS = X.columns.astype(float).to_numpy()


def write_curve(path, x, y, heading=("nm", "Abs")):
    return write_text_file(
        path, format_csv([heading, *zip(np.asarray(x).tolist(), np.asarray(y).tolist(), strict=True)])
    )


def write_class_directories(directory):
    for row, values in enumerate(X.to_numpy()):
        write_curve(directory / "ab"[Y[row]] / f"s{row}.csv", AXIS, values)
    return directory


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    directory = write_class_directories(tmp_path_factory.mktemp("spectra"))
    dp.study(directory, method="plsda:4", recipe="snv", permutations=19).save(directory / "study")
    assert len(dp.read(directory).X) == len(X)
    return dp.load_model(directory / "study")


@pytest.mark.parametrize("path", sorted(FORMATS_DIRECTORY.glob("jcamp/*")), ids=lambda path: path.stem)
def test_read_returns_declared_points_of_public_jcamp_files(path):
    if path.stem == "ofid1":
        with pytest.raises(dp.InputError, match=r"ofid1\.jdx holds an NMR FID"):
            dp.read(path)
        return
    declared = list(map(int, re.findall(r"##NPOINTS\s*=\s*(\d+)", path.read_text("latin-1"))))
    data = dp.read(path)
    assert (data.X.shape, data.y) == ((len(declared), min(declared)), None)
    assert any("0.18 % off" in note for note in data.notes) == (path.stem == "jtpolysd")


@pytest.mark.parametrize("name", RECORD_COUNTS)
def test_read_returns_records_and_peaks_of_public_libraries(name):
    content = get_shared_format_path(f"msp/{name}").read_text("utf-8")
    records = (read_mgf if name.endswith("mgf") else read_msp)(content, name)
    declared = [int(text) for text in re.findall(r"(?i)num peaks: *(\d+)", content)]
    counts = declared or [len(re.findall(r"(?m)^\d", block)) for block in content.split("BEGIN IONS")[1:]]
    assert [len(record.x) for record in records] == counts
    assert_allclose(dp.read(get_shared_format_path(f"msp/{name}")).X.max(axis=1), [100] * RECORD_COUNTS[name])


@pytest.mark.parametrize(
    "peaks",
    [
        "43.1 5\n43.6 5\n43.7 2\n57 20",
        "43.1 5; 43.6 5;\n43.7 2; 57 20;",
        "43.1:5 43.6:5 43.7:2 57:20",
        "(43.1 5) (43.6 5) (43.7 2) (57 20)",
        '43.1\t5\t"C3H7 1, 2"\n43.6,5\n43,7 2\n57 20 C4H9+ 1',
    ],
)
def test_read_bins_peaks_of_each_msp_dialect(tmp_path, peaks):
    data = dp.read(write_text_file(tmp_path / "a.txt", f"NAME: x\nNum peaks: 4\n{peaks}\n"))
    assert (data.feature_names, data.X.tolist()) == (("43", "44", "57"), [[50, 10, 100]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Name: x\nNum Peaks: 3\n1 2\n3 4\n", "record 1 .* declares 3 peaks and has 2"),
        ("Name: x\nNum Peaks: 1\n1 2\nName: y\n", "incomplete"),
        ("Name: x\nNum Peaks: 1\n1 two\n", "line 3"),
        ("BEGIN IONS\n1 2\n", "without END IONS"),
    ],
)
def test_read_rejects_malformed_library(tmp_path, content, message):
    with pytest.raises(dp.InputError, match=message):
        dp.read(write_text_file(tmp_path / "a.txt", content))


def test_study_detects_chlorine_in_mass_spectra():
    path = get_shared_format_path("msp/recetox_gc_ei.msp")
    content = path.read_text("utf-8")
    data = dp.read(path, substructure="Cl")
    assert [name == "with Cl" for name in data.y] == ["Cl" in text for text in re.findall(r"(?m)^SMILES:(.*)", content)]
    keys = [text.strip()[:14] for text in re.findall(r"(?m)^INCHIKEY:(.*)", content)]
    assert all(len(set(data.groups[np.array(keys) == key])) == 1 for key in keys if key)
    result = dp.study(data, repeats=1, permutations=99)
    other = get_shared_format_path("msp/MoNA-export-GC-MS-first10.msp")
    assessment = result.model.assess(dp.read(other, model=result.model))
    assert (result.verdict, None in assessment.predicted) == ("supported", False)
    assert_allclose(result.model.assess(dp.read(other)).score, assessment.score)


def test_read_directory_aligns_axes_and_skips_other_files(tmp_path):
    write_class_directories(tmp_path)
    for name in ("README.txt", "a/.DS_Store", "b/photo.png"):
        write_text_file(tmp_path / name, "nothing")
    write_curve(tmp_path / "a" / "s0.csv", AXIS[::-1], X.iloc[0, ::-1])
    write_curve(tmp_path / "a" / "s2.csv", AXIS + 0.3, (AXIS + 0.3) / 1000)
    write_curve(tmp_path / "new.csv", AXIS, X.iloc[1])
    data = dp.read(tmp_path)
    assert_allclose(data.X[:3], [X.iloc[0], AXIS / 1000, X.iloc[4]])
    assert (data.schema.axis_units, data.schema.units[0], data.unlabelled.ids.tolist()) == ("nm", "absorbance", ["new"])
    assert all(word in " ".join(data.notes) for word in ("photo.png", "interpolated"))


@pytest.mark.parametrize(
    ("x", "heading", "message"),
    [
        (AXIS, ("nm", "%T"), "a/s2.csv gives % transmittance, but file a/s0.csv gives absorbance"),
        (AXIS[:20], ("nm", "A"), "a/s2.csv runs from 1000 to 1038"),
        (AXIS[:2], ("nm", "A"), "s2.csv"),
    ],
)
def test_read_directory_names_inconsistent_file(tmp_path, x, heading, message):
    write_curve(write_class_directories(tmp_path) / "a" / "s2.csv", x, x / 100, heading)
    with pytest.raises(dp.InputError, match=message):
        dp.read(tmp_path)


def test_read_directory_gives_equal_file_names_distinct_ids(tmp_path):
    for row in range(8):
        write_curve(tmp_path / "ab"[row % 2] / f"{row // 2}.dpt", AXIS, X.iloc[row])
    assert len(set(dp.read(tmp_path).ids)) == 8


def test_model_aligns_reversed_renamed_or_shifted_axis(model, tmp_path):

    expected = model.assess(X)
    reverse = model.assess(X.iloc[:, ::-1].add_prefix("X").assign(note="text"))
    assert_array_equal(reverse.score, expected.score)
    assert (expected.notes, "reversed" in reverse.notes[0]) == ((), True)
    shifted = pd.DataFrame(CubicSpline(AXIS, X, axis=1)(AXIS + 0.7), columns=AXIS + 0.7)
    path = write_text_file(
        tmp_path / "t.csv", format_csv(transpose_rows([["nm", *shifted], *shifted.reset_index().to_numpy().tolist()]))
    )
    data = dp.read(path, model=model)
    assert "shifted by up to 0.7" in data.notes[-1]
    assert_allclose(model.assess(data).score, expected.score, atol=0.01)
    with pytest.warns(UserWarning, match="interpolated"):
        assert_array_equal(model.predict(shifted), expected.predicted)


@pytest.mark.parametrize(
    ("x", "y", "heading", "message"),
    [
        (AXIS[5:], X.iloc[0, 5:], ("nm", "A"), "lacks 5 of the 60 points.*between 1000 and 1008"),
        (np.delete(AXIS, 30), np.delete(X.iloc[0], 30), ("x", "y"), "lacks 1 of the 60"),
        (AXIS, 100 * 10 ** -X.iloc[0], ("nm", "%T"), "gives % transmittance, and the model needs absorbance"),
        (AXIS, 100 * 10 ** -X.iloc[0], ("x", "y"), "upside down"),
        (AXIS, X.iloc[0], ("cm-1", "A"), "is in cm-1, and the model's in nm"),
    ],
)
def test_model_rejects_missing_region_or_other_units(model, tmp_path, x, y, heading, message):
    with pytest.raises(dp.InputError, match=message):
        dp.read(write_curve(tmp_path / "odd.csv", x, y, heading), model=model)
    write_curve(tmp_path / "good.csv", AXIS, X.iloc[1])
    assessment = model.assess(dp.read(tmp_path, model=model))
    assert (assessment.predicted[0], assessment.status[1] == "accepted") == ("b", False)
    assert re.search(message, assessment.reason[1])
