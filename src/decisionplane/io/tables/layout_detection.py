"""Detection of a table's layout in a grid of cells: its header row, its units row and its orientation."""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise, zip_longest

from decisionplane.data.columns import normalise_name
from decisionplane.data.units import is_unit
from decisionplane.exceptions import InputError
from decisionplane.io.options import ReadOptions
from decisionplane.io.tables.cell_source import CellSource, InMemoryCells, Record
from decisionplane.io.tables.cells import MISSING_MARKERS, is_measurement
from decisionplane.io.tables.column_kinds import ID_NAME_PATTERN
from decisionplane.io.tables.keys import normalise_id
from decisionplane.io.tables.layout import TableLayout
from decisionplane.io.tables.orientation import LayoutHints, has_samples_in_columns
from decisionplane.io.tables.sample_names import find_sample_block
from decisionplane.utils.formatting import format_count, format_list

_MAX_TITLE_LINES = 100
_MAX_TITLE_CELLS = 100
# A header has at least this fraction of the non-empty cells of a typical row.
_MIN_HEADER_FILL = 0.6
_UNITS_CHECK_ROWS = 10
_MIN_NUMBERED_ROWS = 6
# What a units row can hold above a text column.
_UNITS_CAPTION_PATTERN = re.compile(r"[(\[]?(units?|text|string|einheit|unité)[)\]]?:?", re.IGNORECASE)
_UNITS_PLACEHOLDER_PATTERN = re.compile(r"[-\u2013]|[(\[].*[)\]]")
_TOTAL_PATTERN = re.compile(r"(totals?|sum|mean|average):?", re.IGNORECASE)
_FEATURE_ID_NAME_PATTERN = re.compile(r"(.*[ _.-])?(id|index|no\.?|number)|#", re.IGNORECASE)
_MAX_LISTED_ANNOTATIONS = 12


def detect_layout(cell_source: CellSource, layout_hints: LayoutHints, read_options: ReadOptions) -> TableLayout:
    """Return the layout of the table in `cell_source`, transposed if its samples are in columns."""
    missing_markers = MISSING_MARKERS.union(marker.strip().lower() for marker in read_options.missing)
    records = cell_source.read_preview()
    if len(records) < 2:
        raise InputError(f"{cell_source.name} has no data. It needs a header row, then one row per sample.")
    first_record_index = _find_header(records, expected_names=())
    header_index = _find_header(records, layout_hints.column_names)
    if read_options.samples_in:
        is_transposed = read_options.samples_in == "columns"
    else:
        is_transposed = has_samples_in_columns(records, first_record_index, header_index, layout_hints)
    if not is_transposed:
        return replace(_build_layout(cell_source, records, header_index), missing_markers=missing_markers)

    transposed_source = _transpose_cells(cell_source, records[first_record_index:])
    transposed_source, annotation_names = _remove_annotations(transposed_source, layout_hints.sample_ids)
    layout = _build_layout(transposed_source, transposed_source.read_preview(), header_index=0)
    note = "Samples were read from the columns, and features from the rows."
    if first_record_index:
        note += f" What is above row {records[first_record_index].line_number} was skipped."
    if annotation_names:
        layout = replace(layout, header=_mark_feature_ids(layout.header))
        note += f" These columns describe the features: {format_list(annotation_names, _MAX_LISTED_ANNOTATIONS)}."
    return replace(layout, is_transposed=True, notes=(note, *layout.notes), missing_markers=missing_markers)


def _build_layout(cell_source: CellSource, records: list[Record], header_index: int) -> TableLayout:
    """Return the layout with the header `records[header_index]`, any units row, and no trailing blank columns."""
    line_number, header = records[header_index]
    body = records[header_index + 1 :]
    notes = []
    if header_index:
        notes.append(f"Row {line_number} is the header; what is above it was skipped.")
    if _is_corner_cell_missing(header, body, cell_source.delimiter):
        header = ["", *header]
        notes.append("The header has no cell above the row names, as R writes it.")
    units = []
    if len(body) > 1 and _is_units_row(body[0].cells, body[1:]):
        units = body.pop(0).cells
        notes.append("The line after the header holds units.")
    if not body:
        raise InputError(f"{cell_source.name} has no data below its header (row {line_number}).")
    while not header[-1] and not any(len(cells) >= len(header) and cells[len(header) - 1] for _, cells in body):
        header.pop()
    padded_units = (units + [""] * len(header))[: len(header)]
    return TableLayout(cell_source, header=header, units=padded_units, preview=body, notes=tuple(notes))


def _find_header(records: list[Record], expected_names: Iterable[str]) -> int:
    """Return the index of the header in `records`.

    It is the first record with the most `expected_names`. Ties go to one with about as many cells as a typical row.
    """
    normalised_names = set(map(normalise_name, expected_names))
    cell_counts = [sum(map(bool, cells)) for _, cells in records]
    typical_count = sorted(cell_counts)[len(cell_counts) * 3 // 4]
    min_cell_count = max(min(2, typical_count), _MIN_HEADER_FILL * typical_count)
    header_index = 0
    best_match_count = -1
    is_best_full = False
    for index, (_, cells) in enumerate(records[:_MAX_TITLE_LINES]):
        match_count = len(normalised_names.intersection(map(normalise_name, cells))) if normalised_names else 0
        is_full = cell_counts[index] >= min_cell_count
        if (match_count, is_full) > (best_match_count, is_best_full):
            header_index = index
            best_match_count, is_best_full = match_count, is_full
        if is_best_full and (best_match_count == len(normalised_names) or len(cells) > _MAX_TITLE_CELLS):
            break
    if best_match_count == 0:
        # A title can have as many cells as a narrow table. The header is the last line of names above the values.
        while header_index + 2 < len(records) and _is_title(*records[header_index : header_index + 3]):
            header_index += 1
    return header_index


def _is_title(record: Record, next_record: Record, third_record: Record) -> bool:
    """Return whether `record` is a title: `next_record` has more cells, all distinct names, above a row of values."""
    names = [cell for cell in next_record.cells if cell]
    has_more_names = len(set(names)) == len(names) > sum(map(bool, record.cells))
    are_column_names = not any(map(is_measurement, names)) and 2 * sum(map(is_unit, names)) < len(names)
    return has_more_names and are_column_names and any(map(is_measurement, third_record.cells))


def _is_corner_cell_missing(header: list[str], body: list[Record], delimiter: str) -> bool:
    """Return whether `header` has no cell above a column of row names, as in the output of R.

    Every row must be one cell longer and start with a unique name, and no unquoted decimal comma may explain that.
    """
    rows = [cells for _, cells in body]
    if not delimiter or any(len(cells) != len(header) + 1 for cells in rows) or not any(cells[-1] for cells in rows):
        return False
    row_names = [cells[0] for cells in rows]
    if len(set(row_names)) < len(rows):
        return False
    # A first name such as "id" would then describe the second column, which must therefore be unique.
    if ID_NAME_PATTERN.fullmatch(header[0].lower()) and len({cells[1] for cells in rows}) < len(rows):
        return False
    if delimiter != "," or any("." in cell for cells in rows for cell in cells[1:]):
        return True
    return (
        len(rows) >= _MIN_NUMBERED_ROWS
        and all(map(str.isdecimal, row_names))
        and all(int(name) < int(next_name) for name, next_name in pairwise(row_names))
    )


def _is_units_row(cells: list[str], body: list[Record]) -> bool:
    """Return whether `cells` has units above the numeric columns of `body`, and no class or ID above the others."""
    has_unit = False
    for column, cell in enumerate(cells):
        if cell.lower() in MISSING_MARKERS or _UNITS_CAPTION_PATTERN.fullmatch(cell):
            continue
        body_cells = [row[column] for _, row in body[:_UNITS_CHECK_ROWS] if column < len(row) and row[column]]
        is_numeric = 2 * sum(map(is_measurement, body_cells)) > len(body_cells)
        if is_measurement(cell) or cell in body_cells or not (is_numeric or _UNITS_PLACEHOLDER_PATTERN.fullmatch(cell)):
            return False
        if is_numeric and is_unit(cell):
            has_unit = True
    if has_unit:
        return True
    return any(map(_UNITS_CAPTION_PATTERN.fullmatch, cells)) and any(map(is_measurement, body[0].cells))


def _transpose_cells(cell_source: CellSource, preview: list[Record]) -> InMemoryCells:
    """Return the transpose of the table that starts at `preview[0]`, without its footer rows."""
    records = [record for record in cell_source.iter_records() if record.line_number >= preview[0].line_number]
    while len(records) > 2 and _is_footer_row(records[-1].cells):
        records.pop()
    if _is_corner_cell_missing(preview[0].cells, preview[1:], cell_source.delimiter):
        records[0] = Record(records[0].line_number, ["", *records[0].cells])
    first_row = records[0].cells
    width = max(column_number for column_number, cell in enumerate(first_row, 1) if cell.strip())
    for line_number, cells in records:
        has_extra_cells = cell_source.delimiter and len(cells) > len(first_row) and any(cells[width:])
        if len(cells) < width or has_extra_cells:
            raise InputError(
                f"{cell_source.name}, row {line_number}: it has {format_count(len(cells), 'cell')} where the first row "
                f"has {width}. Look for a missing separator or sample name, or an unquoted decimal comma."
            )
    columns = zip_longest(*(cells for _, cells in records), fillvalue="")
    transposed_records = [Record(column_number, list(cells)) for column_number, cells in enumerate(columns, 1)]
    return InMemoryCells(cell_source.name, transposed_records, cell_source.delimiter)


def _remove_annotations(cell_source: InMemoryCells, sample_ids: Iterable[str]) -> tuple[InMemoryCells, list[str]]:
    """Return the transposed `cell_source` without its annotations of the features, and the names of those.

    A record of units is kept, and so is one that is named in `sample_ids`.
    """
    records = cell_source.records
    names = [cells[0].strip() for _, cells in records]
    sample_block = find_sample_block(names)
    if sample_block is None:
        return cell_source, []
    normalised_ids = set(map(normalise_id, sample_ids))
    annotation_names = {
        index: names[index]
        for index in sample_block.annotation_columns
        if not (_UNITS_CAPTION_PATTERN.fullmatch(names[index]) or normalise_id(names[index]) in normalised_ids)
    }
    if not annotation_names:
        return cell_source, []
    records = [record for index, record in enumerate(records) if index not in annotation_names]
    return replace(cell_source, records=records), list(annotation_names.values())


def _mark_feature_ids(header: list[str]) -> list[str]:
    """Return `header` with "#" before each integer if its first name says that they are IDs, and so not an axis."""
    if not _FEATURE_ID_NAME_PATTERN.fullmatch(header[0]):
        return header
    return [f"#{name}" if name.isdecimal() else name for name in header]


def _is_footer_row(cells: list[str]) -> bool:
    """Return whether `cells` is a comment or a row of totals."""
    non_empty_cells = [cell.strip() for cell in cells if cell.strip()]
    is_comment = len(non_empty_cells) == 1 and not is_measurement(non_empty_cells[0])
    return is_comment or bool(_TOTAL_PATTERN.fullmatch(non_empty_cells[0]))
