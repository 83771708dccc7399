"""Transposed tables and units rows."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import decisionplane as dp
from tests.helpers.file_writers import transpose_rows
from tests.helpers.small_tables import NOISE_COLUMNS, SORTED_LABELS, build_labelled_rows, build_rows


def test_transposed_table_reports_errors_in_file_coordinates(write_table):
    with pytest.raises(dp.InputError, match=r"column 3 \(C\): row 'v' holds 'oops'"):
        dp.read(write_table(transpose_rows(build_labelled_rows(v=[1, "oops", 3, 4], w=range(4)))))
    with pytest.raises(dp.InputError, match="row 4: it has 4 cells"):
        dp.read(write_table([*transpose_rows(build_labelled_rows()), ["w", 1, 2, 3]]))


def test_read_rejects_units_that_differ_from_model(write_table):
    header, *body = build_labelled_rows("ab" * 6, Pb=[row % 2 + row / 50 for row in range(12)])
    model = dp.study(write_table([header, ["", "", "mg/L"], *body]), permutations=19).model
    assert len(dp.read(write_table("id,Pb\n,[mg/l]\nx,1\n"), model=model).X) == 1
    with pytest.raises(dp.InputError, match="gives µg/L, and the model needs mg/L"):
        dp.read(write_table("id,Pb\n,µg/L\nx,1000\n"), model=model)


def test_read_accepts_mass_spectrometry_feature_tables(write_table):
    sample_names = [f"S{index:02}k" for index in range(24)]
    rows = [["row ID", "row m/z", "Unit", *(f"{name}.mzML Peak area" for name in sample_names)]]
    for index, values in enumerate(NOISE_COLUMNS.values()):
        rows.append([f"M{index}", 100.5 + index, ("mg/L", "ug/L")[index % 2], *values])
    label_path = write_table(build_rows(id=sample_names, label=SORTED_LABELS), "key.csv")
    data = dp.read(write_table(rows), labels=label_path)
    assert_array_equal(data.X.T, list(NOISE_COLUMNS.values()))
    rows.insert(1, ["Origin", "", "", *SORTED_LABELS])
    assert dp.read(write_table(rows)).y.tolist() == SORTED_LABELS.tolist()


def test_read_distinguishes_sample_numbers_from_model_axis(write_table):
    spectra = {
        f"NIR.{900 + 2 * index}": np.sin(index / 9) + NOISE_COLUMNS["u"] * 0.1 + (SORTED_LABELS == "ctl") * index / 99
        for index in range(100)
    }
    rows = build_rows(Sample=range(1001, 1025), label=SORTED_LABELS, Protein=NOISE_COLUMNS["v"], **spectra)
    model = dp.study(write_table(rows), method="lda", recipe="none", permutations=19).model
    assert len(model.feature_names) == 100
    for oriented_rows in (rows, transpose_rows(rows)):
        assert dp.read(write_table(oriented_rows), model=model).X.shape == (24, 100)
