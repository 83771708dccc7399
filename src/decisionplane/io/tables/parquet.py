"""The cell source for Parquet files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from decisionplane.exceptions import InputError
from decisionplane.io.limits import MAX_VALUES, check_limit
from decisionplane.io.tables.cell_source import CellSource, Record
from decisionplane.utils.arrays import make_even_slices

# The column names are line 1, as in a spreadsheet.
FIRST_DATA_LINE = 2
_ROWS_PER_BLOCK = 256


@contextmanager
def open_parquet(path: Path) -> Iterator[pl.LazyFrame]:
    """Yield the file at `path` as a lazy frame with NaN replaced by null, and convert read errors to InputError."""
    try:
        table = pl.scan_parquet(path, glob=False)
        for name, dtype in table.collect_schema().items():
            if dtype.is_nested() or dtype == pl.Binary:
                raise InputError(f"{path}: column '{name}' holds lists or the like. Give each value a column.")
        yield table.fill_nan(None)
    except FileNotFoundError as error:
        raise InputError(f"There is no file {path}. On a cluster, every worker must see it under that name.") from error
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"{path} is a damaged or incomplete Parquet file. Copy it again.") from error


def read_parquet(path: Path) -> ParquetCells:
    """Return all rows of the Parquet file at `path`."""
    with open_parquet(path) as table:
        check_limit(path, count_rows(table) * len(table.collect_schema()), MAX_VALUES, "values")
        return ParquetCells(str(path), table.collect())


def read_parquet_chunks(path: Path, chunk_row_count: int) -> Iterator[ParquetCells]:
    """Yield the Parquet file at `path` in chunks of at most `chunk_row_count` rows, or nothing if it fits in one."""
    with open_parquet(path) as table:
        row_count = count_rows(table)
        if row_count <= chunk_row_count:
            return
        # Even chunks keep the rows that close the table together.
        for rows in make_even_slices(row_count, chunk_row_count):
            yield ParquetCells(str(path), table.slice(rows.start, rows.stop - rows.start).collect(), rows.start)


def count_rows(table: pl.LazyFrame) -> int:
    """Return the number of rows in `table`."""
    return int(table.select(pl.len()).collect().item())


class ParquetCells(CellSource):
    """The cells of `frame`, which follows `row_offset` rows of its file. The first record holds the column names."""

    def __init__(self, name: str, frame: pl.DataFrame, row_offset: int = 0) -> None:
        self.name = name
        self._frame = frame
        self._first_line_number = row_offset + FIRST_DATA_LINE

    def iter_records(self) -> Iterator[Record]:
        yield Record(1, self._frame.columns)
        for start in range(0, self._frame.height, _ROWS_PER_BLOCK):
            rows = self._frame.slice(start, _ROWS_PER_BLOCK).iter_rows()
            for line_number, row in enumerate(rows, start + self._first_line_number):
                cells = ["" if value is None else str(value) for value in row]
                if any(cells):
                    yield Record(line_number, cells)

    def read_frame(
        self, first_line_number: int, column_count: int, numeric_indices: list[int], has_decimal_comma: bool
    ) -> pl.DataFrame | None:
        if column_count > self._frame.width:
            return None
        return self._frame.slice(first_line_number - self._first_line_number)
