"""The layout of a table: its header, its units and where its body starts."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from string import ascii_uppercase

from decisionplane.data.columns import find_columns
from decisionplane.io.tables.cell_source import CellSource, Record
from decisionplane.io.tables.cells import MISSING_MARKERS


@dataclass(frozen=True, eq=False)
class TableLayout:
    """A cell source with a known header, whose body has one record per sample.

    Attributes
    ----------
    cell_source : CellSource
        The cells, transposed if the file has its samples in columns.
    header, units : list of str
        The name and the unit of each column, "" where there is none.
    preview : list of Record
        The first records of the body, with their cells stripped.
    is_transposed : bool
        Whether each record is a column of the file.
    notes : tuple of str
        The assumptions made in detecting the layout.
    missing_markers : frozenset of str
        The lower-case cell values that mark a missing value.
    has_decimal_comma : bool or None
        The decimal mark as determined from earlier chunks of the file, or None.
    """

    cell_source: CellSource
    header: list[str]
    units: list[str]
    preview: list[Record]
    is_transposed: bool = False
    notes: tuple[str, ...] = ()
    missing_markers: frozenset[str] = MISSING_MARKERS
    has_decimal_comma: bool | None = None

    @property
    def name(self) -> str:
        """The name of the table in messages."""
        return self.cell_source.name

    @cached_property
    def first_column(self) -> int:
        """The index of the first non-blank column."""
        return next(column for column in range(len(self.header)) if not self.is_blank_column(column))

    def has_column(self, name: str) -> bool:
        """Return whether a name in the header matches `name`."""
        return find_columns([name], self.header) != [None]

    def is_blank_column(self, column: int) -> bool:
        """Return whether `column` has neither a name nor a value in the preview."""
        return not (self.header[column] or any(self.get_preview_cells(column)))

    def iter_records(self) -> Iterator[Record]:
        """Yield every record of the body."""
        first_line_number = self.preview[0].line_number
        return (record for record in self.cell_source.iter_records() if record.line_number >= first_line_number)

    def get_preview_cells(self, column: int) -> list[str]:
        """Return the cells of `column` in the preview."""
        return [cells[column] for _, cells in self.preview if column < len(cells)]

    def format_location(self, line_number: int) -> str:
        """Return the location of a record in the file: "row 3", or "column 3 (C)" if the table is transposed."""
        if self.is_transposed:
            return f"column {line_number} ({_format_column_letters(line_number)})"
        return f"row {line_number}"

    def describe_column(self, column: int) -> str:
        """Return a reference to `column` for messages, by name or else by number, as a row if transposed."""
        noun = "row" if self.is_transposed else "column"
        return f"{noun} '{self.header[column]}'" if self.header[column] else f"{noun} {column + 1}"


def _format_column_letters(column_number: int) -> str:
    """Return the spreadsheet letters of the one-based `column_number`, such as "AA" for 27."""
    if column_number == 0:
        return ""
    quotient, remainder = divmod(column_number - 1, len(ascii_uppercase))
    return _format_column_letters(quotient) + ascii_uppercase[remainder]
