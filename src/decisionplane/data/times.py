"""Parsing of a column of dates and times, in the notations of spreadsheets and instruments."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime
from typing import NamedTuple

import numpy as np

from decisionplane.utils.arrays import Floats

_SECONDS_PER_DAY = 86_400
_EPOCH = datetime(1970, 1, 1)
_UTC_EPOCH = _EPOCH.replace(tzinfo=UTC)
# A two-digit year below this value is in the 21st century, as in POSIX.
_CENTURY_PIVOT = 69
_MAX_CELL_LENGTH = 50
_MONTH_NAMES = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH_REGEX = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    "|nov(?:ember)?|dec(?:ember)?"
)
_TIME_PATTERN = re.compile(
    r"(?:^|[\st_,]+)(?P<hour>\d{1,2}):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?\s?(?P<period>[ap]m)?"
    r"\s?(?:z|utc|gmt)?(?:[-+]\d\d:?\d\d)?$"
)
_DATE_PATTERNS = tuple(
    re.compile(regex)
    for regex in (
        r"(?P<year>\d{4})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)",
        r"(?P<year>(?:19|20)\d\d)[-/](?P<month>\d\d)",
        rf"(?P<day>\d\d?)\.?[-/ ]?(?P<month>{_MONTH_REGEX})\.?[-/ ]?(?P<year>\d{{4}}|\d\d)",
        rf"(?P<month>{_MONTH_REGEX})\.?[-/ ](?:(?P<day>\d\d?),?[-/ ])?(?P<year>\d{{4}})",
    )
)
_AMBIGUOUS_DATE_PATTERN = re.compile(r"(\d\d?)[-/](\d\d?)[-/](\d{4}|\d\d)|(\d\d?)\. ?(\d\d?)\. ?(\d{4}|\d\d)")


class _FieldOrder(NamedTuple):
    """The index of the year, the month and the day among the three numbers of a date."""

    year: int
    month: int
    day: int


_DAY_FIRST = _FieldOrder(year=2, month=1, day=0)
_MONTH_FIRST = _FieldOrder(year=2, month=0, day=1)
_YEAR_FIRST = _FieldOrder(year=0, month=1, day=2)


def parse_times(cells: Sequence[str]) -> Floats | None:
    """Return the non-empty `cells` as days since 1970, or None unless all are dates or times.

    One order of day, month and year applies to all cells. If several are valid, dates with points have the day first,
    and others take the order that gives the shortest period. A time without a date is a fraction of a day.
    """
    with suppress(ValueError):
        return np.array([_count_days(datetime.fromisoformat(cell)) for cell in cells])
    candidates = []
    for field_order in (_DAY_FIRST, _MONTH_FIRST, _YEAR_FIRST):
        with suppress(ValueError):
            candidates.append(np.array([_parse_date_and_time(cell, field_order) for cell in cells]))
    if not candidates:
        return None
    has_points = "." in cells[0][:3]
    return candidates[0] if has_points else min(candidates, key=lambda days: float(np.ptp(days)))


def _count_days(moment: datetime) -> float:
    """Return the days from 1970 to `moment`."""
    epoch = _EPOCH if moment.tzinfo is None else _UTC_EPOCH
    return (moment - epoch).total_seconds() / _SECONDS_PER_DAY


def _parse_date_and_time(cell: str, field_order: _FieldOrder) -> float:
    """Return the date, the time or both in `cell` as days. Raise ValueError if it holds neither."""
    if len(cell) > _MAX_CELL_LENGTH:
        raise ValueError(f"cell has {len(cell)} characters, too many for a date.")
    text = cell.lower()
    match = _TIME_PATTERN.search(text)
    if match is None:
        return _parse_date(text, field_order)
    hour = int(match["hour"])
    if match["period"]:
        hour = hour % 12 + 12 * (match["period"] == "pm")
    second = float((match["second"] or "0").replace(",", "."))
    day_fraction = (3600 * hour + 60 * int(match["minute"]) + second) / _SECONDS_PER_DAY
    date_text = text[: match.start()]
    return day_fraction + _parse_date(date_text, field_order) if date_text else day_fraction


def _parse_date(text: str, field_order: _FieldOrder) -> int:
    """Return the lower-case date `text` as days since 1970, or raise ValueError."""
    if match := _AMBIGUOUS_DATE_PATTERN.fullmatch(text):
        fields = list(filter(None, match.groups()))
        return _count_date_days(fields[field_order.year], fields[field_order.month], fields[field_order.day])
    for pattern in _DATE_PATTERNS:
        if match := pattern.fullmatch(text):
            return _count_date_days(match["year"], match["month"], match.groupdict().get("day") or "1")
    raise ValueError(f"text is not a date; got {text!r}.")


def _count_date_days(year: str, month: str, day: str) -> int:
    """Return the days from 1970 to a date whose `month` is a number or a name. Raise ValueError if it is invalid."""
    year_number = int(year)
    if len(year) <= 2:
        year_number += 2000 if year_number < _CENTURY_PIVOT else 1900
    month_number = int(month) if month.isdecimal() else _MONTH_NAMES.index(month[:3]) + 1
    return (date(year_number, month_number, int(day)) - _EPOCH.date()).days
