"""Tables whose samples are columns with decorated names, after annotations of the features."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import decisionplane as dp
from decisionplane.io.tables.keys import match_ids
from decisionplane.resampling.replicates.grouping import resolve_groups
from tests.helpers.oracles import is_same_partition

SPECIMENS = np.repeat(np.arange(8), 3)
NAMES = [f"S{specimen:02}_rep{index % 3 + 1}" for index, specimen in enumerate(SPECIMENS)]
CLASSES = np.where(SPECIMENS < 4, "control", "treated")
AREAS = np.random.default_rng(0).lognormal(8, 1, (24, 20)).round(1)
ROW_IDS = [3 * index + 2 for index in range(20)]
ANNOTATIONS = {
    "row ID": ROW_IDS,
    "row m/z": np.linspace(100.5, 700.5, 20),
    "row retention time": np.linspace(0.5, 9.5, 20),
}
NAME_FORMATS = ["{}.mzML Peak area", "{} Peak height", "Area: {}.raw (F1)", "Intensity {}", "{}_pos.mzXML"]


def make_peak_rows(name_format, annotations=ANNOTATIONS, sample_count=24):
    """Return a table with a row per peak, and the trailing separator that exports have."""
    header = [*annotations, *map(name_format.format, NAMES[:sample_count]), ""]
    columns = [*annotations.values(), *AREAS[:sample_count], [""] * 20]
    return [header, *zip(*columns, strict=True)]


@pytest.mark.parametrize("name_format", NAME_FORMATS)
@pytest.mark.parametrize("key_kind", ["name", "specimen", None])
def test_read_finds_decorated_samples_after_annotations(write_table, name_format, key_kind):
    label_path = None
    if key_kind:
        keys = NAMES if key_kind == "name" else [name[:3] for name in NAMES]
        classes_by_key = dict(zip(keys, CLASSES, strict=True))
        label_path = write_table([["sample", "class"], *reversed(classes_by_key.items())], "labels.csv")
    data = dp.read(write_table(make_peak_rows(name_format)), labels=label_path)
    assert_array_equal(data.X, AREAS)
    assert data.unlabelled is None
    assert data.feature_names == tuple(f"#{row_id}" for row_id in ROW_IDS)
    assert data.axis is None
    assert "describe the features: row m/z" in data.notes[0].replace("'", "")
    assert_array_equal(data.y, CLASSES if key_kind else None)
    assert is_same_partition(resolve_groups(data, SPECIMENS // 4, None).codes, SPECIMENS)


def test_read_takes_no_class_from_a_text_annotation(write_table):
    annotations = ANNOTATIONS | {"adduct": ["[M+H]+", "[M+Na]+"] * 10, "charge": [1, 2] * 10}
    data = dp.read(write_table(make_peak_rows("{}.mzML Peak area", annotations)))
    assert_array_equal(data.X, AREAS)
    assert data.y is None


def test_read_keeps_a_sample_without_the_decoration(write_table):
    rows = make_peak_rows("{}.mzML")
    rows[0][3] = NAMES[0]
    assert_array_equal(dp.read(write_table(rows)).X, AREAS)


@pytest.mark.parametrize("name_format", ["{} Peak area", "{}.raw"])
def test_read_keeps_decorated_features_in_columns(write_table, name_format):
    header = ["id", "origin", *(name_format.format(f"C{index}") for index in range(20))]
    rows = [[name, label, *areas] for name, label, areas in zip(NAMES, CLASSES, AREAS, strict=True)]
    data = dp.read(write_table([header, *rows]))
    assert_array_equal(data.X, AREAS)
    assert_array_equal(data.y, CLASSES)


@pytest.mark.parametrize("prefix", ["#", ""])
@pytest.mark.parametrize("name_format", NAME_FORMATS[:2])
def test_model_reads_one_new_sample_by_its_feature_ids(write_table, name_format, prefix):
    """Without the prefix, the model has the names that earlier releases gave it, which form an axis."""
    training_data = dp.Dataset(AREAS, y=CLASSES, feature_names=tuple(f"{prefix}{row_id}" for row_id in ROW_IDS))
    model = dp.study(training_data, method="lda", recipe="none", permutations=19, repeats=1).model
    header, *rows = make_peak_rows(name_format, sample_count=1)
    data = dp.read(write_table([header, *reversed(rows)]), model=model)
    assert_array_equal(data.X, AREAS[:1])


def test_match_ids_prefers_the_longest_form_of_an_id():
    ids = ["oil1_001.csv", "oil1_002.csv", "P1_spot2_scan7.csv", "oil10_001.csv", ""]
    assert match_ids(ids, ["oil1", "OIL1_002", "P1", ""]) == [[0], [1], [2], [], []]
