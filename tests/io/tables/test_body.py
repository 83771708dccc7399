"""Parsing of a table's body: row errors, and agreement of the bulk and row-by-row parsers."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import decisionplane as dp
from decisionplane.data.schema import Schema
from decisionplane.io.options import ModelInputSpec, ReadOptions
from decisionplane.io.source import read_for_prediction
from decisionplane.io.tables import body, delimited
from tests.helpers.markers import mark_slow_except
from tests.helpers.small_tables import CLEAN_CSV, CLEAN_VALUES, build_rows

pytestmark = pytest.mark.usefixtures("two_blas_threads")

IRREGULAR_CELLS = [
    *("", " 1", "1 ", "NA", "nan", "inf", "1_0", "+2", '"3"', ' "x"', '"a\nb"', "1,2", "1\n", ".5", "0x1", 'a"b'),
    *("<LOD", "<0.5", ">ULOQ", '"x,y"', "1\n\n,,,\n", "O\u0308l", "1\r2", "1e60", "Total", "1\nremark", "1d3"),
]


def read_features(path, feature_names):
    """Return the table at `path` as read for a model with `feature_names`."""
    return read_for_prediction(path, ReadOptions(), ModelInputSpec(tuple(feature_names), Schema()))


def describe_read_result(path):
    """Return the dataset at `path`, or the error from reading it, as comparable text."""
    try:
        data = dp.read(path)
    except dp.InputError as error:
        return str(error)
    censored = None if data.censored is None else data.censored.tolist()
    return repr((data.X.tolist(), censored, data.y.tolist(), data.ids.tolist(), data.notes))


def test_read_accepts_missing_values_empty_groups_and_late_decimals(write_table):
    values = ["", "NA", *[0] * 300, 0.5]
    data = dp.read(write_table(build_rows(label=["a", "b", "a"] * 101, group=[""] * 303, v=values, w=range(303))))
    assert_array_equal(data.X[[0, 1, 2, -1], 0], [np.nan, np.nan, 0, 0.5])
    assert data.groups is None


def test_read_for_prediction_keeps_invalid_rows(write_table):
    data = read_features(write_table(CLEAN_CSV.replace("-1.25", "oops").replace(",3,", ",")), ["b", "a"])
    assert_array_equal(data.X[[0, 3]], np.array(CLEAN_VALUES)[[0, 3], ::-1])
    assert {row: message.split(". ")[0] for row, message in data.row_errors.items()} == {
        1: "row 3: column 'a' holds 'oops', which is not a number",
        2: "row 4: it has 3 cells where the header has 4",
    }


def test_read_for_prediction_marks_totals_row_as_error(write_table):
    data = read_features(write_table(CLEAN_CSV + "Total,,6.75,3\n"), ["a", "b"])
    assert "summary" in data.row_errors[4]


def test_read_for_prediction_does_not_use_invalid_first_row_as_header(write_table):
    data = read_features(write_table('a,b\n1,5,2,5\n"3" ,4\n'), ["a", "b"])
    assert list(data.row_errors) == [0]
    assert data.X[1].tolist() == [3, 4]


@pytest.mark.parametrize("seed", mark_slow_except(range(400), range(80)))
def test_bulk_parser_matches_row_parser_or_falls_back(write_table, seed, monkeypatch):
    rng = np.random.default_rng(seed)
    rows = [["id", "class", "a", "b"]]
    rows += [[f"s{index}", "ab"[index % 2], *map(str, rng.normal(size=2))] for index in range(400)]
    irregular_cell_count = seed % 3
    for _ in range(irregular_cell_count):
        cell = rng.choice(IRREGULAR_CELLS)
        row = rng.choice([1, 300, 350, 400])
        rows[row][rng.integers(4)] = cell
    line_ending = str(rng.choice(["\n", "\r\n", ",\n"]))
    title = '"Title"\n\n' if seed % 2 else ""
    text = title + line_ending.join(map(",".join, rows)) + line_ending * int(rng.integers(3))
    path = write_table(text.replace(",", ";").replace(".", ",") if seed % 5 == 0 else text)
    expected = describe_read_result(path)
    monkeypatch.setattr(delimited, "_MIN_BULK_BYTES", rng.choice([2000, 15_000]))
    if irregular_cell_count == 0 and text.endswith(line_ending):
        # A regular table must not need the fallback.
        monkeypatch.setattr(body, "read_body_by_row", None)
    assert describe_read_result(path) == expected
