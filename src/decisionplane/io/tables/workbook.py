"""Cell sources for the sheets of Excel and OpenDocument workbooks."""

import unicodedata
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from decisionplane.exceptions import InputError
from decisionplane.io.limits import check_decompressed_size
from decisionplane.io.options import require_column
from decisionplane.io.tables.cell_source import CellSource, InMemoryCells, Record
from decisionplane.io.tables.cells import detect_decimal_comma
from decisionplane.io.tables.sheet_extent import (
    ODS_CONTENT_MEMBER,
    check_ods_extents,
    check_sheet_extent,
    find_sheet_members,
)

# The (row, column) indices of the top left and bottom right cells.
type _CellRange = tuple[tuple[int, int], tuple[int, int]]

_DECIMAL_SAMPLE_ROWS = 250
_DECIMAL_SAMPLE_CELLS = 5000
_READ_ERRORS = (
    CalamineError,
    zipfile.BadZipFile,
    zlib.error,
    ParseError,
    ValueError,
    EOFError,
    NotImplementedError,
    RuntimeError,
)


class Workbook:
    """The workbook at `path`, whose sheets are read on demand and cached."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._cell_sources: dict[str, CellSource] = {}
        self._loads_merged_cells = True
        self._sheet_members: dict[str, str] = {}
        with self._translate_errors():
            if zipfile.is_zipfile(path):
                with zipfile.ZipFile(path) as archive:
                    decompressed_size = sum(member.file_size for member in archive.infolist())
                    check_decompressed_size(path, path.stat().st_size, decompressed_size)
                    self._sheet_members = find_sheet_members(archive)
                    if ODS_CONTENT_MEMBER in archive.namelist():
                        self._loads_merged_cells = False
                        # All sheets of such a workbook are loaded when it is opened.
                        check_ods_extents(str(path), archive)
            with path.open("rb") as stream:
                self._workbook = CalamineWorkbook.from_filelike(stream)
        self.sheet_names = self._workbook.sheet_names
        self.visible_sheet_names = [
            sheet.name for sheet in self._workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible
        ]

    def resolve_sheet_name(self, name: str, option_name: str) -> str:
        """Return the sheet name that matches `name`, the value of `option_name`, or raise InputError."""
        return self.sheet_names[require_column(self.sheet_names, name, option_name, str(self._path), "sheet")]

    def read_sheet(self, sheet_name: str) -> CellSource:
        """Return the cells of the sheet `sheet_name` as text, with merged cells expanded."""
        if sheet_name not in self._cell_sources:
            name = str(self._path) if len(self.sheet_names) == 1 else f"{self._path}, sheet '{sheet_name}'"
            with self._translate_errors():
                if sheet_name in self._sheet_members:
                    with zipfile.ZipFile(self._path) as archive:
                        check_sheet_extent(name, archive.read(self._sheet_members[sheet_name]))
                sheet = self._workbook.get_sheet_by_name(sheet_name, load_merged_cells=self._loads_merged_cells)
                rows = sheet.to_python(skip_empty_area=False)
            if self._loads_merged_cells:
                _expand_merged_cells(rows, sheet.merged_cell_ranges or ())
            self._cell_sources[sheet_name] = _build_cell_source(name, rows)
        return self._cell_sources[sheet_name]

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        """Convert the errors of the workbook and zip libraries to InputError."""
        try:
            yield
        except InputError:
            raise
        except _READ_ERRORS as error:
            raise InputError(
                f"{self._path} is damaged, has a password, or is not a workbook. Save it again, or unpack it if it "
                "is an archive."
            ) from error


def _expand_merged_cells(rows: list[list[Any]], merged_ranges: Iterable[_CellRange]) -> None:
    """Copy the value of each merged range into all of its cells in `rows`, in place.

    A class or group merged across its samples applies to all of them. A title, alone in its row, remains one cell.
    """
    for (top, left), (bottom, right) in merged_ranges:
        if top >= len(rows) or left >= len(rows[top]):
            continue
        is_title = rows[top].count("") >= len(rows[top]) - 1
        is_one_dimensional = min(bottom - top, right - left) == 0
        value = rows[top][left]
        if not is_title and (isinstance(value, str) or is_one_dimensional):
            for row in rows[top : bottom + 1]:
                row[left : right + 1] = [value] * len(row[left : right + 1])


def _build_cell_source(name: str, rows: list[list[Any]]) -> CellSource:
    """Return `rows` as text cells. If numbers stored as text have decimal commas, numeric cells get them too."""
    comma_cells = [
        cell.strip() for row in rows[1:_DECIMAL_SAMPLE_ROWS] for cell in row if isinstance(cell, str) and "," in cell
    ]
    has_decimal_comma = detect_decimal_comma([comma_cells[:_DECIMAL_SAMPLE_CELLS]], delimiter="", source=name)
    decimal_mark = "," if has_decimal_comma else "."

    def format_cell(cell: Any) -> str:
        if isinstance(cell, float):
            return repr(cell).removesuffix(".0").replace(".", decimal_mark)
        return unicodedata.normalize("NFC", str(cell))

    records = [
        Record(line_number, list(map(format_cell, row)))
        for line_number, row in enumerate(rows, 1)
        if any(cell != "" for cell in row)
    ]
    return InMemoryCells(name, records)
