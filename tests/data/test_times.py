"""Parsing of dates and times."""

from datetime import datetime, timedelta

import numpy as np
import pytest
from numpy.testing import assert_allclose

from decisionplane.data.times import parse_times


def count_days(moments):
    return (np.array(moments, "datetime64[s]") - np.datetime64("1970-01-01")) / np.timedelta64(1, "D")


@pytest.mark.parametrize(
    "notation",
    [
        "%Y-%m-%d",
        "%Y-%m-%dT%H:%M:%S",
        "%Y/%m/%d %H:%M",
        "%d/%m/%Y",
        "%m/%d/%Y %I:%M:%S %p",
        "%d.%m.%Y %H:%M",
        "%d.%m.%y",
        "%y/%m/%d",
        "%d-%b-%y",
        "%d %B %Y",
        "%b %d, %Y",
    ],
)
def test_parse_times_agrees_with_strptime(notation):
    minutes = np.random.default_rng(0).integers(0, 500_000, 40)
    cells = [(datetime(2024, 1, 1) + timedelta(minutes=int(minute))).strftime(notation) for minute in minutes]
    expected = count_days([datetime.strptime(cell, notation) for cell in cells])
    assert_allclose(parse_times(cells), expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["01/10/2024", "02/10/2024", "03/10/2024"], ["2024-10-01", "2024-10-02", "2024-10-03"]),
        (["10/01/2024", "10/02/2024", "10/03/2024"], ["2024-10-01", "2024-10-02", "2024-10-03"]),
        (["10/01/2024", "10/02/2024", "13/02/2024"], ["2024-01-10", "2024-02-10", "2024-02-13"]),
        (["10.01.2024", "10.02.2024"], ["2024-01-10", "2024-02-10"]),
        (["2024-01-10T02:00+02:00"], ["2024-01-10"]),
        (["6:00", "12:00 AM", "18:00:00"], ["1970-01-01T06", "1970-01-01", "1970-01-01T18"]),
    ],
)
def test_parse_times_uses_one_field_order_for_the_column(cells, expected):
    assert_allclose(parse_times(cells), count_days(expected), rtol=0, atol=1e-9)


@pytest.mark.parametrize("cells", [["north"], ["P01-02-03"], ["1.2.3"], ["31/02/2024"], ["2024-01-10", "later"]])
def test_parse_times_returns_none_for_other_text(cells):
    assert parse_times(cells) is None
