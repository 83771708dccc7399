"""Metadata columns that are built from Python values."""

from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import decisionplane as dp
from decisionplane.data.metadata import build_metadata_column


@pytest.mark.parametrize(
    "values",
    [
        [1, 1.0, None, 2.5],
        ["1", "1.0", "", "2,5"],
        np.array([1, 1, np.nan, 2.5]),
        pd.Series([1, 1, None, 2.5], dtype="Float64"),
        pl.Series([1.0, 1.0, None, 2.5]),
        pd.DataFrame({"dose": [1, 1, None, 2.5]}),
    ],
)
def test_numbers_have_equal_text_for_equal_values(values):
    column = build_metadata_column("dose", values, "covariate")
    assert_array_equal(column.numbers, [1, 1, np.nan, 2.5])
    assert column.cells.tolist()[:3] == ["1", "1", ""]
    assert (column.is_time, column.stated_role) == (False, "covariate")


@pytest.mark.parametrize(
    "values",
    [
        [date(1970, 1, 3), None, date(1970, 1, 2)],
        np.array(["1970-01-03", "NaT", "1970-01-02"], "datetime64[ns]"),
        pd.Series(pd.to_datetime(["1970-01-03", None, "1970-01-02"], utc=True)),
        pl.Series([date(1970, 1, 3), None, date(1970, 1, 2)]),
    ],
)
def test_datetimes_become_days(values):
    column = build_metadata_column("measured", values, "order")
    assert_array_equal(column.numbers, [2, np.nan, 1])
    assert column.is_time
    assert column.cells[1] == ""


@pytest.mark.parametrize("seed", range(5))
def test_numbers_and_cells_agree_with_the_values(seed):
    rng = np.random.default_rng(seed)
    values = rng.integers(0, 10 ** rng.integers(1, 15), 300)
    for entries in (values, values.astype(float), [f"{value:015}" for value in values]):
        column = build_metadata_column("code", entries)
        assert_array_equal(column.numbers, values)
        assert column.cells.tolist() == list(map(str, values))


def test_long_barcodes_stay_distinct():
    barcodes = ["123456789012345678901", "123456789012345678902"]
    assert build_metadata_column("barcode", barcodes).cells.tolist() == barcodes


def test_placeholder_among_numbers_is_missing_but_keeps_its_text():
    column = build_metadata_column("age", [31, 45, "unknown", 52, 28, 60])
    assert_array_equal(column.numbers, [31, 45, np.nan, 52, 28, 60])
    assert column.cells[2] == "unknown"
    assert build_metadata_column("stage", [1, 2, "3a", "3b"]).numbers is None


@pytest.mark.parametrize(
    ("values", "message"),
    [(["first", "second"], "'run' holds 'first'"), ([None, None], "is empty"), (np.ones((3, 2)), r"shape is \(3, 2\)")],
)
def test_invalid_order_is_an_input_error(values, message):
    with pytest.raises(dp.InputError, match=message):
        build_metadata_column("run", values, "order")
