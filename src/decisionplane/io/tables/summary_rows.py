"""Detection of the rows of a table that summarise other rows, such as totals and means, and of closing remarks."""

import re

import numpy as np

from decisionplane.io.tables.body import TableBody
from decisionplane.io.tables.layout import TableLayout
from decisionplane.utils.arrays import Ints, Labels, Mask

_SUBTOTAL_WORDS = frozenset({"subtotal", "subtotals", "sub-total", "sub total"})
_TOTAL_WORDS = _SUBTOTAL_WORDS | {"total", "totals", "grand total", "grand totals", "sum"}
_AVERAGE_WORDS = frozenset({"mean", "average", "median"})
# An ID that is one of these marks a summary in any row.
_SUMMARY_WORDS = _TOTAL_WORDS | _AVERAGE_WORDS | {"stdev", "rsd"}
# These can also be IDs or class labels. STD is a common name for a standard.
_AMBIGUOUS_WORDS = frozenset({"std", "sd", "min", "max"})
_ALL_WORDS = _SUMMARY_WORDS | _AMBIGUOUS_WORDS
# Excel writes a subtotal as "Greece Total" in the column that it groups by.
_CLASS_TOTAL_PATTERN = re.compile(r".+ totals?")
# A certificate of format 1 leaves out the rows with these IDs, if their chunk is the last and is below this size.
_FORMAT_1_WORDS = (_SUMMARY_WORDS - {"sub-total", "sub total"}) | {"std"}
_FORMAT_1_ROW_LIMIT = 100_000
_PREFIX_LENGTH = 4
_LOWER_CASE_BIT = 0x20


class SummaryRowDetector:
    """Finds the summary rows of one table, which can be given in consecutive chunks.

    A summary is identified in any row by its ID, or by a label such as "Subtotal" if its ID is blank. In the last rows,
    it is also identified by a label that no other row has, or by a word in a numeric column. With
    `uses_format_1_rules`, the summaries in mid-table are those that a certificate of format 1 leaves out.
    """

    def __init__(self, *, uses_format_1_rules: bool = False) -> None:
        self._uses_format_1_rules = uses_format_1_rules
        self._ends_with_statistic = False
        self._earlier_labels: set[str] = set()

    def find_rows(self, body: TableBody, id_column: int | None, label_column: int | None, is_last_chunk: bool) -> Mask:
        """Return a mask of the summary rows and closing remarks in `body`, the next chunk of the table."""
        ids = None if id_column is None else body.text_columns[id_column]
        y = None if label_column is None else body.text_columns[label_column]
        is_summary = np.zeros(len(body.line_numbers), bool)
        if ids is not None and self._uses_format_1_rules:
            if is_last_chunk and len(ids) < _FORMAT_1_ROW_LIMIT:
                is_summary |= [_normalise_word(cell) in _FORMAT_1_WORDS for cell in ids.tolist()]
        elif ids is not None:
            is_summary[self._find_rows_by_id(ids)] = True
            if y is not None:
                is_summary[_find_subtotals_by_label(ids, y)] = True
        if is_last_chunk:
            self._mark_final_rows(is_summary, body, ids, y)
        elif y is not None:
            self._earlier_labels.update(y[_find_candidate_rows(y)].tolist())
        return is_summary

    def _find_rows_by_id(self, ids: Labels) -> list[int]:
        """Return the rows whose ID is a summary word, or an ambiguous one directly below a statistic such as a mean."""
        rows = []
        last_statistic_row = -1 if self._ends_with_statistic else None
        for row in _find_candidate_rows(ids).tolist():
            word = _normalise_word(ids[row])
            if word in _SUMMARY_WORDS or (word in _AMBIGUOUS_WORDS and last_statistic_row == row - 1):
                rows.append(row)
                if word not in _TOTAL_WORDS:
                    last_statistic_row = row
        self._ends_with_statistic = last_statistic_row == len(ids) - 1
        return rows

    def _mark_final_rows(self, is_summary: Mask, body: TableBody, ids: Labels | None, y: Labels | None) -> None:
        """Set `is_summary` for the closing remarks, and for the uninterrupted summary rows above them."""
        row_count = len(is_summary)
        is_summary[max(row_count - body.trailing_comment_count, 1) :] = True
        for row in range(row_count - 1, 1, -1):
            if is_summary[row]:
                continue
            sample_id = "" if ids is None else ids[row]
            label = "" if y is None else y[row]
            invalid_cell = body.row_errors[row].cell if row in body.row_errors else ""
            cell = sample_id or label or invalid_cell
            word = _normalise_word(cell)
            if word not in _ALL_WORDS:
                break
            if y is not None and cell == label and (label in self._earlier_labels or (y == label).sum() > 1):
                break
            has_blank_cell = (y is not None and not label) or (ids is not None and not sample_id)
            # A standard has a class if the table has classes, so STD needs no further evidence without one.
            has_context = is_summary[row - 1] or has_blank_cell or (word == "std" and not (sample_id and label))
            if word in _AMBIGUOUS_WORDS and not has_context:
                break
            is_summary[row] = True


def _find_subtotals_by_label(ids: Labels, y: Labels) -> list[int]:
    """Return the rows without an ID whose label marks a subtotal, if other rows have IDs."""
    rows = np.flatnonzero(ids == "")
    if len(rows) == len(ids):
        return []
    return [row for row in rows.tolist() if _is_subtotal_label(y[row])]


def is_summary_word(cell: str) -> bool:
    """Return whether `cell`, as an ID, marks a summary in any row."""
    return _normalise_word(cell) in _SUMMARY_WORDS


def list_preview_ids(layout: TableLayout, column: int) -> list[str]:
    """Return the preview of `column`, without the rows that would be summaries if it held the IDs."""
    return [
        cells[column]
        for _, cells in layout.preview
        if column < len(cells)
        and not (is_summary_word(cells[column]) if cells[column] else any(map(_is_subtotal_label, cells)))
    ]


def _is_subtotal_label(cell: str) -> bool:
    """Return whether `cell` is "Subtotal" or ends with "Total"."""
    word = _normalise_word(cell)
    return word in _SUBTOTAL_WORDS or bool(_CLASS_TOTAL_PATTERN.fullmatch(word))


def _normalise_word(cell: str) -> str:
    """Return `cell` in lower case, without a final colon."""
    return cell.lower().removesuffix(":")


def _find_candidate_rows(cells: Labels) -> Ints:
    """Return the indices of the `cells` that start like one of `_ALL_WORDS`, without a Python loop over all cells."""
    spellings = np.array([word + suffix for word in _ALL_WORDS for suffix in ("", ":")])
    return np.flatnonzero(np.isin(_hash_prefixes(cells), np.unique(_hash_prefixes(spellings))))


def _hash_prefixes(cells: Labels) -> Ints:
    """Return a case-insensitive 32-bit hash of the first four characters of each of `cells`."""
    code_points = cells.astype(f"U{_PREFIX_LENGTH}").view(np.uint32)
    return (code_points.astype(np.uint8) | _LOWER_CASE_BIT).view(np.uint32)
