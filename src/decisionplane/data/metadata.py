"""The columns of a source that describe the samples, and are not measurements."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any, Literal

import numpy as np
from numpy.dtypes import StringDType

from decisionplane.data.columns import parse_number
from decisionplane.data.times import parse_times
from decisionplane.exceptions import InputError
from decisionplane.utils.arrays import Floats, Ints, Labels, Mask
from decisionplane.utils.text_arrays import to_text_array

type StatedRole = Literal["batch", "order", "covariate"]
type NumberParser = Callable[[str], float | None]

_MISSING_VALUE_STRINGS = frozenset({"", "none", "nan", "<na>", "nat"})
# float64 represents every integer below this magnitude exactly.
_MAX_EXACT_INTEGER = 2**53
_MAX_EXACT_DIGITS = 15
_DIGITS_PATTERN = re.compile(r"([0-9]+)")
_MIN_COUNTER_LEVELS = 5
# The mean step of a counter, from which quality controls and other rows may be missing.
_MAX_COUNTER_STEP = 3
# A column is numeric if it has this many distinct numbers for each distinct text, such as "-" or "unknown".
_MIN_NUMBERS_PER_TEXT = 5
_TEXT_CHECK_LEVELS = 100
_MAX_SHOWN_CELL_LENGTH = 40


@dataclass(frozen=True, eq=False)
class MetadataColumn:
    """A column that is neither a feature nor the class, such as a plate, a date or a patient number.

    Attributes
    ----------
    name : str
        The name of the column in its source.
    cells : ndarray of str of shape (n_samples,)
        The text of each cell, which is empty where the value is missing. Equal values have equal text. The dtype is
        `StringDType`, whose size does not depend on the longest cell.
    numbers : ndarray of shape (n_samples,) or None
        The value of each cell, with NaN where it is missing. None unless the column holds numbers, dates or times.
    is_time : bool
        Whether the column holds dates or times, in which case `numbers` counts days.
    stated_role : {"batch", "order", "covariate"} or None
        The role that the user gave the column. None leaves it to the audit of a study.
    """

    name: str
    cells: Labels
    numbers: Floats | None = None
    is_time: bool = False
    stated_role: StatedRole | None = None

    def take_rows(self, rows: Mask | Ints) -> MetadataColumn:
        """Return the column with only the entries `rows`."""
        return replace(self, cells=self.cells[rows], numbers=None if self.numbers is None else self.numbers[rows])


def build_metadata_column(name: str, values: Any, stated_role: StatedRole | None = None) -> MetadataColumn:
    """Return the metadata column for `values`, an array, list or series of numbers, text or datetimes.

    Raise InputError if `values` is not one-dimensional, or if an order holds neither numbers nor times.
    """
    # A list of strings would become an array in which every cell is as wide as the longest.
    array = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise InputError(
            f"{stated_role or name} must have one value per row; its shape is {array.shape}.", parameter=stated_role
        )
    if array.dtype.kind == "m":
        array = array / np.timedelta64(1, "D")
    entries = np.datetime_as_string(array, unit="auto") if array.dtype.kind == "M" else array
    cells = to_text_array([str(entry).strip() for entry in entries.tolist()])
    return parse_metadata_column(name, cells, stated_role)


def parse_metadata_column(
    name: str,
    cells: Labels,
    stated_role: StatedRole | None = None,
    missing_markers: frozenset[str] = _MISSING_VALUE_STRINGS,
    parse_cell: NumberParser = parse_number,
) -> MetadataColumn:
    """Return the metadata column for the stripped `cells` of a file.

    `missing_markers` are in lower case. `parse_cell` returns the number in a cell, or None. Raise InputError if an
    order holds neither numbers nor times.
    """
    integers = _parse_plain_integers(cells)
    if integers is not None and not any(map(str.isdecimal, missing_markers)):
        return MetadataColumn(name, cells.astype(StringDType()), integers, stated_role=stated_role)

    cell_list = cells.tolist()
    code_by_level = {level: code for code, level in enumerate(dict.fromkeys(cell_list))}
    codes = np.fromiter(map(code_by_level.__getitem__, cell_list), np.intp, len(cells))
    is_present = np.array([level.lower() not in missing_markers for level in code_by_level], bool)
    levels = np.array(list(code_by_level), object)
    present_levels = levels[is_present].tolist()
    levels[~is_present] = ""

    values = _parse_numbers(present_levels, parse_cell)
    is_time = False
    if values is None and present_levels:
        values = parse_times(present_levels)
        is_time = values is not None
    if values is None:
        column = MetadataColumn(name, levels.astype(StringDType())[codes], stated_role=stated_role)
        if stated_role == "order" and (column := parse_counters(column)).numbers is None:
            raise _make_order_error(name, present_levels, parse_cell)
        return column
    level_numbers = np.full(len(levels), np.nan)
    level_numbers[is_present] = values
    spellings = _unify_spellings(levels.astype(StringDType()), level_numbers, is_time=is_time)
    return MetadataColumn(name, spellings[codes], level_numbers[codes], is_time, stated_role)


def parse_counters(column: MetadataColumn) -> MetadataColumn:
    """Return `column` with `numbers` if it is text that differs only by a counter, as D1 to D10 does."""
    if column.numbers is not None:
        return column
    levels, codes = np.unique(column.cells, return_inverse=True)
    is_present = levels != ""
    texts = levels[is_present].tolist()
    if len(texts) < _MIN_COUNTER_LEVELS:
        return column
    first_parts, last_parts = _DIGITS_PATTERN.split(texts[0]), _DIGITS_PATTERN.split(texts[-1])
    position = next(
        (index for index, pair in enumerate(zip(first_parts, last_parts, strict=False)) if len(set(pair)) > 1), 0
    )
    prefix, suffix = "".join(first_parts[:position]), "".join(first_parts[position + 1 :])
    pattern = re.compile(rf"{re.escape(prefix)}([0-9]{{1,{_MAX_EXACT_DIGITS}}}){re.escape(suffix)}")
    counters = [int(match[1]) for match in takewhile(bool, map(pattern.fullmatch, texts)) if match]
    if len(set(counters)) < len(texts) or max(counters) - min(counters) >= _MAX_COUNTER_STEP * len(texts):
        return column
    level_numbers = np.full(len(levels), np.nan)
    level_numbers[is_present] = counters
    return replace(column, numbers=level_numbers[codes])


def _parse_plain_integers(cells: Labels) -> Floats | None:
    """Return `cells` as numbers if all are ASCII digits without a leading zero, as in a long column of counters."""
    if cells.dtype.kind != "U" or not (len(cells) and cells[0].isdecimal()):
        return None
    # A string of fixed width is a row of code points, padded with zeros.
    code_points = np.ascontiguousarray(cells).view(np.uint32).reshape(len(cells), -1)
    if code_points.shape[1] > _MAX_EXACT_DIGITS or not code_points[:, 0].all():
        return None
    numbers = np.zeros(len(cells))
    for position, characters in enumerate(code_points.T):
        is_present = characters > 0
        digits = characters - np.uint32(ord("0"))
        is_invalid = (digits > 9) | ((numbers == 0) & (position > 0))
        if (is_invalid & is_present).any():
            return None
        numbers = np.where(is_present, 10 * numbers + digits, numbers)
    return numbers


def _parse_numbers(levels: list[str], parse_cell: NumberParser) -> Floats | None:
    """Return the distinct cells `levels` as numbers, with NaN for the few that are text; None if more are text."""
    first_values = [parse_cell(level) for level in levels[:_TEXT_CHECK_LEVELS]]
    if not levels or 2 * first_values.count(None) > len(first_values):
        return None
    numbers = None
    # Fast path. float() alone would also accept "1_0".
    if len(levels) > _TEXT_CHECK_LEVELS and "_" not in "".join(levels):
        with suppress(ValueError):
            numbers = np.fromiter(map(float, levels), float, len(levels))
    if numbers is None or not np.array_equal(numbers[:_TEXT_CHECK_LEVELS], np.array(first_values, float)):
        numbers = np.array([parse_cell(level) for level in levels], float)
    is_number = np.isfinite(numbers)
    if is_number.sum() < _MIN_NUMBERS_PER_TEXT * (~is_number).sum():
        return None
    return np.where(is_number, numbers, np.nan)


def _unify_spellings(levels: Labels, numbers: Floats, *, is_time: bool) -> Labels:
    """Return `levels` with one spelling for each of `numbers`: the plain digits of an integer, or else the first."""
    spellings = levels.copy()
    is_exact = np.abs(numbers) < _MAX_EXACT_INTEGER
    is_integer = is_exact & (numbers == np.round(numbers)) & (not is_time)
    spellings[is_integer] = numbers[is_integer].astype(np.int64).astype(StringDType())
    other_indices = np.flatnonzero(is_exact & ~is_integer)
    _, first_indices, inverse = np.unique(numbers[other_indices], return_index=True, return_inverse=True)
    if len(first_indices) < len(other_indices):
        spellings[other_indices] = levels[other_indices[first_indices[inverse]]]
    return spellings


def _make_order_error(name: str, levels: list[str], parse_cell: NumberParser) -> InputError:
    """Return the error for the order `name`, whose distinct cells `levels` are not all numbers or all times."""
    invalid_levels = (level for level in levels if parse_cell(level) is None and parse_times([level]) is None)
    if invalid_level := next(invalid_levels, None):
        problem = f"holds '{invalid_level[:_MAX_SHOWN_CELL_LENGTH]}'"
    else:
        problem = "mixes several notations" if levels else "is empty"
    return InputError(f"order must be numbers, dates or times; '{name}' {problem}.", parameter="order")
