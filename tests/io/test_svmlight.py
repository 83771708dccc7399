"""The svmlight reader."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
lazy from sklearn.datasets import dump_svmlight_file

import decisionplane as dp
from decisionplane.io import chunks
from decisionplane.io.options import ReadOptions
from tests.helpers.memory import measure_peak_bytes


def test_read_svmlight_matches_scikit_learn_writer(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.integers(-3, 4, (30, 6)) * (rng.random((30, 6)) < 0.5) / 4
    y = rng.choice([-1, 1], 30)
    dump_svmlight_file(X, y, str(tmp_path / "t"), comment="made up", query_id=np.arange(30) // 2)
    data = dp.read(tmp_path / "t")
    assert_array_equal(data.X, X)
    assert data.y.astype(int).tolist() == y.tolist()
    assert len(set(data.groups)) == 15
    assert data.feature_names[0] == "x0"


def fit_model(data):
    return dp.to_model(dp.FisherLDA().fit(pd.DataFrame(data.X, columns=data.feature_names), data.y))


def test_read_leaves_out_large_range_of_unused_indices(write_table):
    X = np.random.default_rng(0).normal(size=(400, 20))
    lines = [
        " ".join([str(row % 2), *(f"{100 + column}:{X[row, column]}" for column in range(20))]) for row in range(400)
    ]
    lines[7] += " 1999999:1"
    path = write_table("\n".join(lines), "t.svm")
    data, peak_bytes = measure_peak_bytes(lambda: dp.read(path))
    assert peak_bytes < 50e6
    assert data.feature_names == ("x1", *(f"x{index}" for index in range(100, 120)), "x1999999")
    assert_array_equal(data.X, np.column_stack([np.zeros(400), X, np.arange(400) == 7]))
    assert data.axis is None
    assert any("Left out 1,999,977 features" in note for note in data.notes)


def test_model_matches_new_file_by_index(write_table):
    lines = [f"{row % 2} 3:{row} 500:{row % 7} 1999999:{row % 3}\n" for row in range(30)]
    model = fit_model(dp.read(write_table("".join(lines), "t.svm")))
    data = dp.read(write_table("0 2:9 500:4 1500000:9\n1 1999999:6 3:5\n", "new.svm"), model=model)
    assert data.feature_names == ("x1", "x3", "x500", "x1999999")
    assert data.X.tolist() == [[0, 0, 4, 0], [0, 5, 0, 6]]
    with pytest.raises(dp.InputError, match="numbers its features from 0"):
        dp.read(write_table("0 0:1 2:9\n1 2:5 499:1\n", "new.svm"), model=model)


def test_read_keeps_small_range_of_unused_indices(write_table):
    data = dp.read(write_table("a 2:1 2048:1\nb 3:1 5:1\n" * 2, "t.svm"))
    assert data.feature_names == tuple(f"x{index}" for index in range(1, 2049))


def test_read_chunks_bounds_the_rows_of_a_short_file(write_table, monkeypatch):
    path = write_table("".join(f"{row % 2} 1:{row} 2:{row % 7} # s\f{row}\n" for row in range(100)), "t.svm")
    monkeypatch.setattr(chunks, "MAX_CHUNK_ROWS", 40)
    datasets = list(chunks.read_chunks(path, fit_model(dp.read(path)), ReadOptions()))
    assert [len(data.X) for data in datasets] == [40, 40, 20]
    assert datasets[-1].ids[-1] == "s\f99"
