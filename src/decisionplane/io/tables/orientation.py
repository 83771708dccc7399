"""Detection of whether a table has its samples in rows or in columns."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from decisionplane.data.axis import MIN_AXIS_POINTS, parse_axis_position
from decisionplane.data.columns import normalise_name
from decisionplane.data.units import is_unit
from decisionplane.io.tables.cell_source import Record
from decisionplane.io.tables.cells import MISSING_MARKERS, is_measurement
from decisionplane.io.tables.column_kinds import ID_NAME_PATTERN, INTEGER_PATTERN, MAX_CATEGORY_LEVELS
from decisionplane.io.tables.keys import iter_id_forms, normalise_id
from decisionplane.io.tables.sample_names import find_sample_block

_MAX_HEADER_ROWS = 8
_MAX_INSPECTED_CELLS = 300
_TEXT_CHECK_CELLS = 20
# Bounds on the number of distinct values, as a fraction of the non-empty cells.
_MIN_DISTINCT_NAME_FRACTION = 0.8
_MAX_DISTINCT_LABEL_FRACTION = 0.7


class LayoutHints(NamedTuple):
    """Prior knowledge of a table: expected column names, expected sample IDs, and the range of a model's axis."""

    column_names: Sequence[str] = ()
    sample_ids: Sequence[str] = ()
    axis_range: tuple[float, float] | None = None


def has_samples_in_columns(
    records: list[Record], first_record_index: int, header_index: int, layout_hints: LayoutHints
) -> bool:
    """Return whether the table in `records` has one sample per column.

    The table starts at `first_record_index`, and `header_index` is its header if the samples are rows. The evidence is,
    in order of priority: `layout_hints`, file names in the header of a peak table, the direction of class labels,
    other decorated sample names, and the direction of a spectral axis.
    """
    rows = [cells for _, cells in records[first_record_index:]]
    first_column = min(next(column for column, cell in enumerate(cells) if cell) for cells in rows)
    row_names = [cells[first_column] for cells in rows if len(cells) > first_column]
    header = records[header_index].cells
    # In a transposed table the row names are feature names, which are distinct.
    feature_names = list(filter(None, row_names[1:]))
    if len(rows) < 2 or len(set(feature_names)) < _MIN_DISTINCT_NAME_FRACTION * len(feature_names):
        return False
    sample_block = find_sample_block(rows[0])
    if layout_hints.axis_range is not None:
        return sample_block is not None or _has_model_axis_in_rows(header, row_names, layout_hints.axis_range)

    expected_names = layout_hints.column_names
    if _count_matches(expected_names, header[first_column + 1 :]):
        return False
    if sample_block is not None and sample_block.is_conclusive:
        return True
    if match_count := _count_matches(expected_names, row_names):
        matching_row = next(row for row in rows if _count_matches(expected_names, row[first_column : first_column + 1]))
        if match_count > 1 or _has_repeated_values(matching_row[first_column + 1 :]):
            return True
        if matching_row is header and matching_row is rows[0]:
            return False

    columns = list(zip_longest(*(cells[:_MAX_INSPECTED_CELLS] for cells in rows[1:]), fillvalue=""))
    if layout_hints.sample_ids:
        return _has_sample_ids_in_row(rows[0], columns, layout_hints.sample_ids)
    has_labels_in_row = _detect_label_orientation(rows, columns, first_column)
    if has_labels_in_row is not None:
        return has_labels_in_row
    return sample_block is not None or _has_axis_in_rows(header, row_names)


def _has_model_axis_in_rows(header: list[str], row_names: list[str], axis_range: tuple[float, float]) -> bool:
    """Return whether `row_names` has axis positions near `axis_range`, and `header` does not cover half of it."""
    lower, upper = axis_range
    span = upper - lower
    # Samples can be numbered too, but their numbers are unlikely to cover the model's axis.
    positions = [position.value for position in map(parse_axis_position, header) if position]
    if len(positions) >= MIN_AXIS_POINTS and min(max(positions), upper) - max(min(positions), lower) > span / 2:
        return False
    return any(lower - span < value < upper + span for value in _extract_axis_tail(row_names, allow_any_prefix=True))


def _has_sample_ids_in_row(row: list[str], columns: Sequence[Sequence[str]], sample_ids: Sequence[str]) -> bool:
    """Return whether `row` contains more of `sample_ids` than any of `columns` does."""
    normalised_ids = set(map(normalise_id, sample_ids))

    def count_ids(cells: Sequence[str]) -> int:
        return max(sum(name in normalised_ids for name in names) for names in iter_id_forms(list(set(cells) - {""})))

    row_match_count = count_ids(row)
    return row_match_count > 0 and all(count_ids(column) < row_match_count for column in columns)


def _detect_label_orientation(
    rows: list[list[str]], columns: Sequence[Sequence[str]], first_column: int
) -> bool | None:
    """Return True if class labels run along a row, False if they run down a column, and None if there are none.

    Text labels take priority over integer labels, and a column over a row.
    """
    if any(_has_text_labels(column[2:] or column, min_levels=1) for column in columns[first_column + 1 :]):
        return False
    candidate_rows = [cells[first_column + 1 :] for cells in rows[1:_MAX_HEADER_ROWS]]
    if any(map(_has_text_labels, candidate_rows)):
        return True
    if any(_has_integer_labels(column, min_levels=1) for column in columns[first_column:]):
        return False
    # If every row has few integer values, they are measurements.
    is_label_row = [_has_integer_labels(cells) for cells in candidate_rows]
    if is_label_row[0] and not all(is_label_row[1:]):
        return True
    return None


def _has_axis_in_rows(header: list[str], row_names: list[str]) -> bool:
    """Return whether `row_names` is a spectral axis, as opposed to row numbers or IDs, and `header` is not."""
    axis = _extract_axis_tail(row_names)
    if not axis or ID_NAME_PATTERN.fullmatch(row_names[0].lower()) or _extract_axis_tail(header):
        return False
    are_row_numbers = axis[0] <= _MAX_INSPECTED_CELLS and axis[1] - axis[0] == 1
    return not are_row_numbers


def _extract_axis_tail(cells: Sequence[str], *, allow_any_prefix: bool = False) -> list[float]:
    """Return the last `MIN_AXIS_POINTS` axis positions among the first `cells` if strictly monotonic, and else [].

    Unless `allow_any_prefix`, a position needs a unit, the prefix "x" or no prefix.
    """
    positions = map(parse_axis_position, list(filter(None, cells))[:_MAX_INSPECTED_CELLS])
    values = [
        position.value
        for position in positions
        if position and (allow_any_prefix or position.unit or position.prefix in {"", "x"})
    ]
    tail = values[-MIN_AXIS_POINTS:]
    is_monotonic = abs(np.sign(np.diff(tail)).sum()) == MIN_AXIS_POINTS - 1
    return tail if is_monotonic else []


def _count_matches(expected_names: Iterable[str], cells: Iterable[str]) -> int:
    """Return how many of `expected_names` occur in `cells`, after normalisation."""
    return len(set(map(normalise_name, expected_names)).intersection(map(normalise_name, filter(None, cells))))


def _drop_missing(cells: Iterable[str]) -> list[str]:
    """Return `cells` without the missing-value markers."""
    return [cell for cell in cells if cell.lower() not in MISSING_MARKERS]


def _has_repeated_values(cells: Iterable[str], min_levels: int = 2) -> bool:
    """Return whether the non-empty `cells` have at least `min_levels` distinct values, and repeat them often."""
    values = list(filter(None, cells))
    return min_levels <= len(set(values)) <= _MAX_DISTINCT_LABEL_FRACTION * len(values)


def _has_text_labels(cells: Sequence[str], min_levels: int = 2) -> bool:
    """Return whether `cells` look like class labels: mostly text, with repeated values that are not units."""
    first_values = _drop_missing(cells)[:_TEXT_CHECK_CELLS]
    is_text = 2 * sum(map(is_measurement, first_values)) < len(first_values)
    levels = set(filter(None, cells))
    return is_text and _has_repeated_values(cells, min_levels) and 2 * sum(map(is_unit, levels)) <= len(levels)


def _has_integer_labels(cells: Sequence[str], min_levels: int = 2) -> bool:
    """Return whether `cells` look like class labels: at most `MAX_CATEGORY_LEVELS` distinct integers that repeat."""
    levels = set(_drop_missing(cells))
    return (
        len(levels) <= MAX_CATEGORY_LEVELS
        and all(map(INTEGER_PATTERN.fullmatch, levels))
        and _has_repeated_values(cells, min_levels)
    )
