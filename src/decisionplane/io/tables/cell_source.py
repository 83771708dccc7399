"""The interface through which every table format provides its unparsed cells."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

lazy import polars as pl

_MIN_PREVIEW_RECORDS = 20
_MAX_PREVIEW_RECORDS = 250
_PREVIEW_CELLS = 150_000


class Record(NamedTuple):
    """The cells of one row, and its one-based line number as an editor or a spreadsheet shows it."""

    line_number: int
    cells: list[str]


class CellSource:
    """Base class for a grid of text cells. `name` identifies it in messages; `delimiter` is "" if it has none."""

    name: str
    delimiter = ""

    def iter_records(self) -> Iterator[Record]:
        """Yield the records that have a non-blank cell."""
        raise NotImplementedError

    def iter_initial_records(self) -> Iterator[Record]:
        """Yield at least the records of the preview, without reading the full source if possible."""
        return self.iter_records()

    def read_frame(
        self, first_line_number: int, column_count: int, numeric_indices: list[int], has_decimal_comma: bool
    ) -> pl.DataFrame | None:
        """Return the lines from `first_line_number` on as a frame with at least `column_count` columns.

        The columns `numeric_indices` can be parsed already. Return None if a frame would not be faster than
        `iter_records`, or could have a cell in another row or column.
        """
        return None

    def read_preview(self) -> list[Record]:
        """Return the first records, with their cells stripped."""
        return [
            Record(line_number, [cell.strip() for cell in cells])
            for line_number, cells in take_preview_records(self.iter_initial_records())
        ]


@dataclass(frozen=True, eq=False)
class InMemoryCells(CellSource):
    """A cell source backed by a list of records."""

    name: str
    records: list[Record]
    delimiter: str = ""

    def iter_records(self) -> Iterator[Record]:
        return (record for record in self.records if any(map(str.strip, record.cells)))


def take_preview_records(records: Iterator[Record]) -> list[Record]:
    """Return the first `records`: fewer for a wide table, whose short title lines do not count towards the limit."""
    preview: list[Record] = []
    for record in islice(records, _MAX_PREVIEW_RECORDS):
        preview.append(record)
        required_count = max(_MIN_PREVIEW_RECORDS, _PREVIEW_CELLS // len(record.cells))
        if len(preview) > required_count and 2 * len(preview[-required_count].cells) > len(record.cells):
            break
    return preview
