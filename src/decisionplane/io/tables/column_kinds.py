"""Heuristics that classify a column by its name and its cells: text, integers, row counter or class labels."""

import re

import numpy as np

from decisionplane.io.raw_table import CONTROL_SAMPLE_PATTERN
from decisionplane.io.tables.body import read_text_columns
from decisionplane.io.tables.cells import has_annotated_numbers, is_measurement
from decisionplane.io.tables.layout import TableLayout
from decisionplane.io.tables.summary_rows import is_summary_word
from decisionplane.utils.arrays import Ints

_ID_SUFFIX_REGEX = r"[ _.-]*(id|name|code|no\.?|nr\.?|num|number|#)"
ID_NAME_PATTERN = re.compile(rf"id|(sample|specimen)({_ID_SUFFIX_REGEX})?|name|file([ _]?name)?")
GROUP_NAME_PATTERN = re.compile("group")
BATCH_NAME_PATTERN = re.compile(rf"batch({_ID_SUFFIX_REGEX})?")
SAMPLE_TYPE_NAME_PATTERN = re.compile(r"(sample[ _.-]?)?type")
SMILES_NAME_PATTERN = re.compile(r"(.*[ _.-]|canonical|isomeric|connectivity)?smiles")
_SPECIMEN_NAME_PATTERN = re.compile(
    rf"(lot|vial|bottle|tube|subject|patient|participant|animal|mouse|rat|donor)({_ID_SUFFIX_REGEX})?"
)
_METADATA_NAME_PATTERN = re.compile(
    rf"(class|label|group|batch|fold|replicate|year|date|plate|injection)({_ID_SUFFIX_REGEX})?|(note|comment|remark)s?"
)
_OUTCOME_NAME_PATTERN = re.compile(r"diagnosis|outcome|status|target|response|y|active|activity|disease|case")

_COUNTED_NOUN_REGEX = (
    "row|run|obs|seq|serial|spectrum|scan|sample|lab|lims|accession|case|record|file"
    "|injection|analysis|acquisition|measurement"
)
# A column with such a name is a counter only if its values agree: NO is also a gas, and N an element.
_COUNTER_NAME_PATTERN = re.compile(
    r"|#|n|n[°º]|x(\.\d)?|unnamed: ?[\d.]+|level_\d|\.\.\.\d+|__index_level_\d__|s/n"
    rf"|(.*[ _.-]|{_COUNTED_NOUN_REGEX})?\(?(id|no\.?|nr\.?|n[°º]|num|number|index|idx|order|#)\)?"
    r"|rows?|rownames?|run|obs|observation|serial|seq|sequence|entry|case|record|item|counter|scan|spectrum"
)
_UNAMBIGUOUS_COUNTER_NAME_PATTERN = re.compile(rf"|.*id|(({_COUNTED_NOUN_REGEX}).*|no\.|nr\.?|#|n[°º])")
_CAMEL_CASE_BOUNDARY_PATTERN = re.compile(r"(?<=[a-z]{3})(?=[A-Z])")

INTEGER_PATTERN = re.compile(r"[-+]?\d+(\.0)?")
MAX_CATEGORY_LEVELS = 12
# This many consecutive integers in the preview identify a counter, which avoids a second pass over a long file.
_CONCLUSIVE_SEQUENCE_LENGTH = 200
_MIN_SEQUENCE_LENGTH = 10
_MAX_ROWS_PER_COUNTER_VALUE = 6
_MAX_COUNTER_DIGITS = 17
_TEXT_CHECK_STRIDE = 17


def has_matching_name(layout: TableLayout, column: int, pattern: re.Pattern[str]) -> bool:
    """Return whether the lower-case name of `column` fully matches `pattern`."""
    return bool(pattern.fullmatch(layout.header[column].lower()))


def has_id_name(layout: TableLayout, column: int) -> bool:
    """Return whether `column` is named like a column of IDs, such as "id" or "sample name"."""
    return has_matching_name(layout, column, ID_NAME_PATTERN)


def has_specimen_name(layout: TableLayout, column: int) -> bool:
    """Return whether `column` is named after a physical specimen, such as "vial" or "patient id"."""
    return has_matching_name(layout, column, _SPECIMEN_NAME_PATTERN)


def has_counter_name(layout: TableLayout, column: int) -> bool:
    """Return whether `column` is named like a counter, such as "run order" or "Lab No."."""
    return bool(_COUNTER_NAME_PATTERN.fullmatch(_split_words(layout.header[column])))


def _split_words(name: str) -> str:
    """Return `name` in lower case, with a space between the words of camel case."""
    return _CAMEL_CASE_BOUNDARY_PATTERN.sub(" ", name).lower()


def is_metadata_column(layout: TableLayout, column: int) -> bool:
    """Return whether the name of `column`, such as "batch" or "vial", shows that it is not a measurement."""
    return has_matching_name(layout, column, _METADATA_NAME_PATTERN) or has_specimen_name(layout, column)


def is_text_column(layout: TableLayout, column: int, *, annotations_are_text: bool = False) -> bool:
    """Return whether `column` holds text, as opposed to measurements with typing errors or a placeholder like "-".

    Numbers such as "1331.7 mg" are measurements, unless `annotations_are_text`.
    """
    cells = [cell for cell in layout.get_preview_cells(column) if cell.lower() not in layout.missing_markers]
    # The first row can be an unrecognised second header row.
    cells = cells[1:] or cells
    if all(map(is_measurement, cells[:3] + cells[3::_TEXT_CHECK_STRIDE])):
        return False
    text_cells = [cell for cell in cells if not is_measurement(cell)]
    has_placeholder = len(set(text_cells)) == 1 and len(set(cells)) > 3
    if has_placeholder or 2 * len(text_cells) <= len(cells):
        return False
    return annotations_are_text or not has_annotated_numbers(cells)


def is_integer_column(layout: TableLayout, column: int) -> bool:
    """Return whether the preview of `column` has only integers, apart from "Subtotal" or a final text cell."""
    cells = [cell for cell in layout.get_preview_cells(column) if cell]
    if len(cells) > 2 and not is_measurement(cells[-1]):
        cells.pop()
    non_integer_cells = (cell for cell in cells if not INTEGER_PATTERN.fullmatch(cell))
    return all(map(is_summary_word, non_integer_cells)) and any(map(INTEGER_PATTERN.fullmatch, cells))


def find_counter_columns(layout: TableLayout, columns: list[int]) -> list[int]:
    """Return the sorted indices of those `columns` that number the samples.

    A counter must not become a feature: in a table sorted by class, it predicts the class perfectly.
    """
    counters = []
    undecided_names = {}
    for column in columns:
        is_named = has_counter_name(layout, column)
        if not ((is_named or column == layout.first_column) and is_integer_column(layout, column)):
            continue
        numbers = _parse_integers(layout.get_preview_cells(column))
        is_sequence = (np.diff(numbers) == 1).all() and (is_named or numbers[0] <= 1)
        if is_sequence and len(numbers) >= _CONCLUSIVE_SEQUENCE_LENGTH:
            counters.append(column)
        elif is_named or is_sequence:
            undecided_names[column] = _split_words(layout.header[column])
    for column, cells in read_text_columns(layout, list(undecided_names)).items():
        if _is_counter(undecided_names[column], cells.tolist()):
            counters.append(column)
    return sorted(counters)


def _is_counter(name: str, cells: list[str]) -> bool:
    """Return whether a full column of `cells` is a counter. The clearer its `name`, the less evidence is needed."""
    numbers = _parse_integers(cells)
    increments = np.diff(numbers)
    is_long = len(numbers) >= _MIN_SEQUENCE_LENGTH
    if not _COUNTER_NAME_PATTERN.fullmatch(name):
        return bool(is_long and (increments == 1).all())
    # Numbering can restart or jump at each class.
    if _has_mostly_unit_increments(increments):
        return True
    distinct_count = len(np.unique(numbers))
    has_few_repeats = _MAX_ROWS_PER_COUNTER_VALUE * distinct_count >= len(cells)
    if _UNAMBIGUOUS_COUNTER_NAME_PATTERN.fullmatch(name):
        return has_few_repeats
    if is_long and (increments > 0).all():
        return True
    is_unique_or_sorted = distinct_count == len(numbers) or (increments >= 0).all()
    return bool(is_unique_or_sorted and has_few_repeats and np.ptp(numbers) < 2 * distinct_count)


def is_restarting_counter(layout: TableLayout, column: int) -> bool:
    """Return whether the counter in `column` restarts, in which case its numbers do not identify specimens."""
    increments = np.diff(_parse_integers(layout.get_preview_cells(column)))
    return bool((increments < 0).any()) and _has_mostly_unit_increments(increments)


def _has_mostly_unit_increments(increments: Ints) -> bool:
    """Return whether more than two thirds of `increments` equal 1."""
    return bool(3 * (increments == 1).sum() > 2 * len(increments))


def _parse_integers(cells: list[str]) -> Ints:
    """Return the non-negative integers among `cells`, or [0] if there are none."""
    literals = (cell.removesuffix(".0") for cell in cells)
    numbers = [int(literal) for literal in literals if literal.isdecimal() and len(literal) <= _MAX_COUNTER_DIGITS]
    return np.array(numbers or [0])


def find_label_candidates(layout: TableLayout, columns: list[int]) -> list[int]:
    """Return the sorted indices of those `columns` that could hold class labels, as their values repeat.

    An integer column qualifies only if no text column does, or if it is named like an outcome or like metadata.
    """
    text_columns = [column for column in columns if is_text_column(layout, column)]
    text_candidates = _find_categorical_columns(layout, text_columns, max_levels=np.inf)
    if text_candidates:
        columns = [
            column
            for column in columns
            if has_matching_name(layout, column, _OUTCOME_NAME_PATTERN) or is_metadata_column(layout, column)
        ]
    integer_columns = [
        column
        for column in columns
        if is_integer_column(layout, column) and len(set(layout.get_preview_cells(column))) <= MAX_CATEGORY_LEVELS
    ]
    integer_candidates = _find_categorical_columns(layout, integer_columns, max_levels=MAX_CATEGORY_LEVELS)
    return sorted(text_candidates + integer_candidates)


def _find_categorical_columns(layout: TableLayout, columns: list[int], max_levels: float) -> list[int]:
    """Return those `columns` with 2 to `max_levels` distinct values, which occur at least twice on average."""
    categorical_columns = []
    for column, cells in read_text_columns(layout, columns).items():
        values = cells[cells != ""].tolist()
        if 2 <= len(set(values)) <= min(max_levels, len(values) / 2):
            categorical_columns.append(column)
    return categorical_columns


def has_few_large_groups(layout: TableLayout, column: int) -> bool:
    """Return whether `column` has fewer distinct values than rows per value, as classes do and replicates do not."""
    cells = read_text_columns(layout, [column])[column]
    level_count = len(set(cells.tolist()) - {""})
    return level_count**2 < len(cells)


def has_control_markers(layout: TableLayout, column: int) -> bool:
    """Return whether `column` is a sample-type column with a value such as "QC" or "blank"."""
    if not has_matching_name(layout, column, SAMPLE_TYPE_NAME_PATTERN):
        return False
    sample_types = set(read_text_columns(layout, [column])[column].tolist())
    return any(map(CONTROL_SAMPLE_PATTERN.fullmatch, sample_types))
