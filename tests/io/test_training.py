"""Selection of the training rows: controls, unlabelled rows and summary rows."""

import numpy as np
import pytest

import decisionplane as dp
from tests.helpers.small_tables import NOISE_COLUMNS, SORTED_LABELS, build_labelled_rows, build_rows


@pytest.mark.parametrize(
    ("labels", "classes", "expected_labels", "expected_unlabelled_count"),
    [
        ("a a b b QC Blank", (), "a a b b", 0),
        ("a a b b pooled_QC ? Unknown", (), "a a b b", 2),
        ("a a blank blank", (), "a a blank blank", 0),
        ("a a unknown unknown", (), "a a unknown unknown", 0),
        ("a a b b QC QC", ["a,qc"], "a a QC QC", 0),
        ("a a b b c c #N/A", ["a", "c"], "a a c c", 1),
        ("NA NA None None", (), "NA NA None None", 0),
    ],
)
def test_read_selects_training_rows(write_table, labels, classes, expected_labels, expected_unlabelled_count):
    data = dp.read(write_table(build_labelled_rows(labels.split())), classes=classes)
    assert data.y.tolist() == expected_labels.split()
    assert (len(data.unlabelled.X) if data.unlabelled else 0) == expected_unlabelled_count
    assert bool(data.notes) == (labels != expected_labels or "NA" in labels)


def test_read_detects_controls_by_id_or_sample_type(write_table):
    rows = build_labelled_rows([*"aabb", "", "a", ""], v=range(7), **{"Sample Type": ["Sample"] * 5 + ["QC", "Sample"]})
    rows[5][0] = "QC_01"
    data = dp.read(write_table(rows))
    assert data.X[:, 0].tolist() == [0, 1, 2, 3]
    assert data.unlabelled.ids.tolist() == ["s6x"]
    assert "Left out 2 rows of quality controls" in " ".join(data.notes)


def test_unlabelled_rows_are_predicted_and_leave_model_unchanged(write_table, tmp_path):
    values = np.random.default_rng(0).normal(size=20) + 9 * (np.arange(20) % 2)
    baseline = dp.study(write_table(build_labelled_rows("ab" * 10, v=values)), permutations=19)
    rows = build_labelled_rows([*"ab" * 10, "", "", ""], v=[*values, 0.5, 8.5, "oops"])
    result = dp.study(write_table(rows), permutations=19)
    assert result.model.to_json() == baseline.model.to_json()
    result.save(tmp_path / "out")
    lines = (tmp_path / "out" / "unlabelled_predictions.csv").read_text().splitlines()
    assert [line.split(",")[:2] for line in lines[1:]] == [["s20x", "a"], ["s21x", "b"], ["s22x", ""]]


def test_read_excludes_final_total_but_keeps_class_named_average(write_table):
    data = dp.read(write_table("class,a,b\nGood,1,5\nGood,2,7\nAverage,3,4\nAverage,5,1\nTotal,11,17\n"))
    assert data.y.tolist() == ["Good", "Good", "Average", "Average"]
    assert "Left out 1 row of totals, averages or remarks, the first at row 6." in data.notes


def test_read_excludes_interior_mean_but_keeps_sample_named_max(write_table):
    ids = [*(f"s{index}x" for index in range(11)), "Mean", *(f"t{index}x" for index in range(11)), "Max"]
    data = dp.read(write_table(build_rows(id=ids, label=SORTED_LABELS, **NOISE_COLUMNS)))
    assert data.ids[[10, 11, -1]].tolist() == ["s10x", "t0x", "Max"]
