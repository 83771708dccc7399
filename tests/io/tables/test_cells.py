"""Missing values, censored values, decimal marks and thousands separators."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import decisionplane as dp
from tests.helpers.small_tables import NOISE_COLUMNS, SORTED_LABELS, build_labelled_rows, build_rows


@pytest.mark.parametrize(
    ("cell", "expected_value", "expected_side"),
    [
        *((cell, np.nan, 0) for cell in ("", "NA", "#N/A", "NaN")),
        *((cell, np.nan, -1) for cell in ("<LOD", "< loq", "n.d.", "ND", "BDL", "BLQ", "not detected", "<LLOQ")),
        *((cell, 0.025, -1) for cell in ("<0,05", "< 0.05", "≤0.05", "<LOD (0.05)", "<5e-2")),
        ("<-2", -2, -1),
        (">ULOQ", np.nan, 1),
        (">100", 100, 1),
    ],
)
def test_read_distinguishes_missing_from_censored(write_table, cell, expected_value, expected_side):
    data = dp.read(write_table(build_labelled_rows(v=[0.5, cell, 2.5, 3.5], w=range(4))))
    assert_array_equal(data.X[:, 0], [0.5, expected_value, 2.5, 3.5])
    assert (0 if data.censored is None else data.censored[1, 0]) == expected_side
    assert data.notes[-1].startswith("1 value" if expected_side else "1 missing value")


def test_feature_censored_in_one_class_is_learned_and_predicted(write_table, tmp_path):
    rng = np.random.default_rng(0)
    marker = ["<LOD"] * 20 + rng.uniform(1, 2, 20).tolist()
    rows = build_labelled_rows("a" * 20 + "b" * 20, m=marker, noise=rng.normal(size=40))
    result = dp.study(write_table(rows), permutations=19)
    assert result.balanced_accuracy > 0.95
    result.model.save(tmp_path / "model.json")
    model = dp.load_model(tmp_path / "model.json")
    assessment = model.assess(dp.read(write_table("m,noise\nn.d.,0\n>ULOQ,0\n", "new.csv"), model=model))
    assert assessment.predicted.tolist() == ["a", "b"]
    assert assessment.reason[0] == "1 censored value filled in from the training data"


def test_censored_value_is_imputed_without_held_out_rows(write_table):
    values = [*np.random.default_rng(1).uniform(1, 2, 29).tolist(), "<LOD"]
    other_values = [row % 2 + row / 20 for row in range(30)]
    folds = [row % 3 for row in range(30)]
    distances = []
    # Row 2 is in the same fold as the censored row 29.
    for held_out_value in (1.5, 0.001):
        values[2] = held_out_value
        path = write_table(build_labelled_rows("ab" * 15, m=values, w=other_values, k=folds))
        result = dp.study(dp.read(path, folds="k"), method="centroid", recipe="log+autoscale", permutations=19)
        # `distance` is in the units of the final model, which is fitted to row 2 too.
        distances.append(result.out_of_fold.relative_distance[0, 29])
    assert distances[0] == pytest.approx(distances[1])


def test_read_applies_missing_markers_of_model(write_table):
    columns = NOISE_COLUMNS | {"u": [-999, *NOISE_COLUMNS["u"][1:]]}
    path = write_table(build_rows(label=SORTED_LABELS, **columns))
    model = dp.study(dp.read(path, missing="-999"), method="lda", permutations=19).model
    assert np.isnan(dp.read(path, model=model).X[0, 0])


@pytest.mark.parametrize("cell", ["1,280.5", "1.280,5", "1\u00a0280,5", "1'280.5"])
def test_read_accepts_unambiguous_thousands_separators(write_table, cell):
    assert dp.read(write_table(f"class\tv\na\t{cell}\nb\t7\n")).X.tolist() == [[1280.5], [7]]


@pytest.mark.parametrize("content", ["class\tv\na\t2.014\nb\t623\n", "class;v\na;959\nb;2,032\n"])
def test_read_rejects_ambiguous_mark_beside_hundreds(write_table, content):
    with pytest.raises(dp.InputError, match="`decimal="):
        dp.read(write_table(content))
