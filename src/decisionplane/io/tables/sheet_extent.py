"""Checks of the extent of an xlsx or ods sheet, made on its XML because a sheet is loaded as a dense rectangle."""

import re
import zipfile
from pathlib import PurePosixPath
from typing import NamedTuple
from xml.etree import ElementTree

from decisionplane.exceptions import InputError
from decisionplane.io.limits import MAX_WORKBOOK_CELLS, check_limit

ODS_CONTENT_MEMBER = "content.xml"
_ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_ODS_VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"
_WORKBOOK_MEMBER = "xl/workbook.xml"
_RELATIONSHIPS_MEMBER = "xl/_rels/workbook.xml.rels"
# A rectangle of this many cells is loaded however empty it is.
_ALWAYS_LOADED_CELLS = 1_000_000
# A larger one can exceed the product of the numbers of non-blank rows and columns by this factor.
_MAX_EXTENT_RATIO = 10
_ROW_END_PATTERN = re.compile(rb"row>")
# In both patterns, the groups are a cell's column letters and its row number. The second needs a cell with content.
_CELL_REFERENCE_PATTERN = re.compile(rb' r="([A-Z]{1,3})(\d{1,7})"')
_FILLED_CELL_PATTERN = re.compile(_CELL_REFERENCE_PATTERN.pattern + rb"[^<>/]*>\s*<(?!/)")


class _Extent(NamedTuple):
    """The number of a sheet's last filled row or column, how many are filled, and a cell in the last."""

    length: int = 0
    filled_count: int = 0
    last_cell: str = ""


def find_sheet_members(archive: zipfile.ZipFile) -> dict[str, str]:
    """Return the name in `archive` of each sheet's XML, by sheet name. It is empty unless `archive` is an xlsx file."""
    member_names = archive.namelist()
    if not {_WORKBOOK_MEMBER, _RELATIONSHIPS_MEMBER}.issubset(member_names):
        return {}
    members_by_id = {
        relationship.get("Id"): str(PurePosixPath("/xl", relationship.get("Target", ""))).removeprefix("/")
        for relationship in ElementTree.fromstring(archive.read(_RELATIONSHIPS_MEMBER))
    }
    # The namespace of the attribute r:id differs between the strict and the transitional format.
    return {
        sheet.get("name", ""): members_by_id[value]
        for sheet in ElementTree.fromstring(archive.read(_WORKBOOK_MEMBER)).iterfind("{*}sheets/{*}sheet")
        for attribute, value in sheet.items()
        if attribute.endswith("}id") and members_by_id.get(value) in member_names
    }


def check_sheet_extent(source: str, sheet_xml: bytes) -> None:
    """Raise InputError if the rectangle from A1 to the last cells of `sheet_xml` is too large, or large and blank."""
    # A rectangle with fewer cells than the XML has bytes needs memory in proportion to the file.
    if _bound_cell_count(sheet_xml) <= min(max(_ALWAYS_LOADED_CELLS, len(sheet_xml) // 2), MAX_WORKBOOK_CELLS):
        return
    references = _FILLED_CELL_PATTERN.findall(sheet_xml)
    if not references:
        return
    column_numbers = {letters: _parse_column_letters(letters) for letters in {letters for letters, _ in references}}
    row_numbers = {int(digits) for _, digits in references}
    lowest_cell = max(references, key=lambda reference: int(reference[1]))
    rightmost_cell = max(references, key=lambda reference: column_numbers[reference[0]])
    rows = _Extent(max(row_numbers), len(row_numbers), b"".join(lowest_cell).decode())
    columns = _Extent(max(column_numbers.values()), len(column_numbers), b"".join(rightmost_cell).decode())
    _check_extents(source, rows, columns)


def check_ods_extents(source: str, archive: zipfile.ZipFile) -> None:
    """Raise InputError if a sheet of the OpenDocument `archive` is too large, or large and blank."""
    rows = columns = _Extent()
    row_number = 0
    with archive.open(ODS_CONTENT_MEMBER) as stream:
        for _, element in ElementTree.iterparse(stream):
            if element.tag == f"{_ODS_TABLE}table-row":
                repeat_count = int(element.get(f"{_ODS_TABLE}number-rows-repeated", 1))
                row_number += repeat_count
                length, filled_count = _measure_ods_row(element)
                if length:
                    cell = f"R{row_number}C{length}"
                    rows = _Extent(row_number, rows.filled_count + repeat_count, cell)
                    last_cell = cell if length > columns.length else columns.last_cell
                    columns = _Extent(max(length, columns.length), max(filled_count, columns.filled_count), last_cell)
                element.clear()
            elif element.tag == f"{_ODS_TABLE}table":
                _check_extents(f"{source}, sheet '{element.get(f'{_ODS_TABLE}name')}'", rows, columns)
                rows = columns = _Extent()
                row_number = 0


def _measure_ods_row(row: ElementTree.Element) -> tuple[int, int]:
    """Return the column number of the last filled cell of `row`, or 0, and the number of its filled cells."""
    column_number = length = filled_count = 0
    for cell in row:
        repeat_count = int(cell.get(f"{_ODS_TABLE}number-columns-repeated", 1))
        column_number += repeat_count
        if _ODS_VALUE_TYPE in cell.attrib:
            length = column_number
            filled_count += repeat_count
    return length, filled_count


def _check_extents(source: str, rows: _Extent, columns: _Extent) -> None:
    """Raise InputError if the rectangle of `rows` and `columns` is too large, or large and mostly blank."""
    cell_count = rows.length * columns.length
    if cell_count > max(_ALWAYS_LOADED_CELLS, _MAX_EXTENT_RATIO * rows.filled_count * columns.filled_count):
        stray_cell = max(rows, columns, key=lambda extent: extent.length / extent.filled_count).last_cell
        raise InputError(
            f"{source}: cell {stray_cell} lies far outside the table, so the sheet spans {rows.length:,} rows and "
            f"{columns.length:,} columns. Delete that cell, or move it next to the table."
        )
    check_limit(source, cell_count, MAX_WORKBOOK_CELLS, f"cells in {rows.length:,} rows")


def _bound_cell_count(sheet_xml: bytes) -> int:
    """Return an upper bound on the cells in the sheet's rectangle, from the last cell of each row, filled or not."""
    column_letters = {b"A"}
    row_extent = 0
    row_start = 0
    for row_end in _ROW_END_PATTERN.finditer(sheet_xml):
        reference_index = sheet_xml.rfind(b' r="', row_start, row_end.start())
        if reference_index >= 0 and (reference := _CELL_REFERENCE_PATTERN.match(sheet_xml, reference_index)):
            column_letters.add(reference[1])
            row_extent = max(row_extent, int(reference[2]))
        row_start = row_end.end()
    return row_extent * max(map(_parse_column_letters, column_letters))


def _parse_column_letters(letters: bytes) -> int:
    """Return the one-based number of the column with `letters`, such as 27 for AA."""
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))
