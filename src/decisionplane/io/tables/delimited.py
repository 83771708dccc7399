"""The cell source for delimited text, such as CSV and TSV."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import islice, product
from pathlib import Path

lazy import polars as pl

from decisionplane.exceptions import InputError
from decisionplane.io.limits import MAX_COLUMNS, check_limit
from decisionplane.io.tables.cell_source import CellSource, Record, take_preview_records
from decisionplane.io.text import decode_text, read_bytes, read_text

# Below this size, or above this width, the start-up time of Polars exceeds the time that it saves.
_MIN_BULK_BYTES = 4 << 20
_MAX_BULK_COLUMNS = 5000
_MIN_PREFIX_LINES = 300
_LINE_ENDING_CHECK_BYTES = 100_000
_MAX_DECLARATION_BYTES = 100
# In order of preference. The comma follows the tab and the semicolon, as it can also be a decimal mark.
_DELIMITERS = "\t;,| "
# Excel's declaration of the delimiter in the first line, such as "sep=;".
_DELIMITER_DECLARATION_PATTERN = re.compile(rb'"?sep=([,;\t|])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_LONE_CARRIAGE_RETURN_PATTERN = re.compile(rb"\r(?!\n|\Z)")
_COMMA_DECIMAL_PATTERN = re.compile(r"[-+]?\d+,\d+(e[-+]?\d+)?", re.IGNORECASE)


class DelimitedCells(CellSource):
    """The cells of the file at `path`, or of `text`, a chunk of it that follows `line_offset` lines.

    The delimiter is the one that the file declares, or else `delimiter`, or else it is detected.
    """

    def __init__(self, path: Path, text: str | None = None, line_offset: int = 0, delimiter: str = "") -> None:
        self.name = str(path)
        self._path = path
        self._line_offset = line_offset
        self._utf8_prefix = None
        if text is None:
            self._utf8_prefix = _read_utf8_prefix(path)
        else:
            self._content = text.encode()
        content = self._initial_content
        declaration = None if line_offset else _DELIMITER_DECLARATION_PATTERN.match(content[:_MAX_DECLARATION_BYTES])
        first_line = re.match(rb"[^\r\n]*", content[: 4 * MAX_COLUMNS])[0]  # type: ignore[index]
        check_limit(path, max(map(first_line.count, b",;\t")), MAX_COLUMNS, "or more columns")
        if declaration:
            self._first_line_number = 2
            self.delimiter = declaration[1].decode()
        else:
            self._first_line_number = 1
            self.delimiter = delimiter or self._detect_delimiter(content)

    @cached_property
    def _content(self) -> bytes:
        """The full text, encoded as UTF-8."""
        return read_text(self._path).encode()

    @property
    def _initial_content(self) -> bytes:
        """The first lines of a large UTF-8 file, and otherwise the full text."""
        return self._utf8_prefix or self._content

    def iter_records(self) -> Iterator[Record]:
        return self._parse_records(self._content, self.delimiter)

    def iter_initial_records(self) -> Iterator[Record]:
        return self._parse_records(self._initial_content, self.delimiter)

    def read_frame(
        self, first_line_number: int, column_count: int, numeric_indices: list[int], has_decimal_comma: bool
    ) -> pl.DataFrame | None:
        if not self._is_suited_to_polars(column_count):
            return None
        for record in take_preview_records(self.iter_initial_records()):
            if record.line_number >= first_line_number:
                column_count = max(column_count, len(record.cells))
        skipped_line_count = first_line_number - 1 - self._line_offset
        # Try the file before its decoded text, which avoids two copies, and numeric columns before text columns.
        file_choices = (True, False) if self._utf8_prefix else (False,)
        for reads_file, float_columns in product(file_choices, (set(numeric_indices), set())):
            source = self._path if reads_file else self._content
            parses_commas = has_decimal_comma and bool(float_columns)
            schema = {str(index): pl.Float64 if index in float_columns else pl.String for index in range(column_count)}
            try:
                frame = pl.read_csv(
                    source,
                    has_header=False,
                    skip_lines=skipped_line_count,
                    separator=self.delimiter,
                    decimal_comma=parses_commas,
                    schema=schema,
                    glob=False,
                )
            except pl.exceptions.PolarsError:
                continue
            return frame if self._is_exact_frame(frame, source, skipped_line_count, parses_commas) else None
        return None

    def _is_suited_to_polars(self, column_count: int) -> bool:
        """Return whether Polars would be faster than the csv module, and supports the delimiter and line endings."""
        content = self._initial_content
        # A chunk with a line offset is part of a large file.
        is_large = bool(self._utf8_prefix or self._line_offset) or len(content) > _MIN_BULK_BYTES
        return (
            is_large
            and column_count <= _MAX_BULK_COLUMNS
            and self.delimiter != " "
            and not _LONE_CARRIAGE_RETURN_PATTERN.search(content[:_LINE_ENDING_CHECK_BYTES])
        )

    def _is_exact_frame(
        self, frame: pl.DataFrame, source: Path | bytes, skipped_line_count: int, parses_commas: bool
    ) -> bool:
        """Return whether `frame`, read from `source`, has the rows and cells that `iter_records` would yield.

        Polars reports no line numbers, pads short rows with nulls, and accepts a point among decimal commas.
        """
        text_columns = [column for column in frame.get_columns() if column.dtype == pl.String]
        if any(column.str.contains_any(["\r", "\n", '"']).any() for column in text_columns):
            return False
        can_have_short_rows = frame[:, -1].null_count() > 0
        if not (parses_commas or can_have_short_rows):
            return True
        content = source if isinstance(source, bytes) else read_bytes(source)
        body_offset = sum(map(len, islice(io.BytesIO(content), skipped_line_count)))

        def count_outside_text_cells(character: str) -> int:
            count_in_text = sum(int(column.str.count_matches(character, literal=True).sum()) for column in text_columns)
            return content.count(character.encode(), body_offset) - count_in_text

        if parses_commas and content.find(b".", body_offset) > 0 and count_outside_text_cells("."):
            return False
        if not can_have_short_rows:
            return True
        # No row is short if the non-blank rows have `frame.width - 1` delimiters each.
        delimiter_count = count_outside_text_cells(self.delimiter)
        non_blank_row_count = frame.select(pl.any_horizontal(pl.all().is_not_null()).sum()).item()
        if non_blank_row_count < len(frame):
            blank_line_regex = rb"\n([%s]+)(?![^\r\n])" % self.delimiter.encode()
            delimiter_count -= sum(map(len, re.findall(blank_line_regex, content[max(body_offset - 1, 0) :])))
        return bool(delimiter_count == (frame.width - 1) * non_blank_row_count)

    def _parse_records(self, content: bytes, delimiter: str, *, strict: bool = True) -> Iterator[Record]:
        """Yield the non-blank records of `content`. At a malformed one, raise InputError if `strict`, or else stop."""
        lines = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", newline="")
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        line_number = self._line_offset + 1
        try:
            for cells in reader:
                last_line_number = self._line_offset + reader.line_num
                # An unmatched quotation mark merges the following rows into one cell.
                if last_line_number > line_number and _has_embedded_row(cells, delimiter):
                    raise csv.Error
                if line_number >= self._first_line_number and any(map(str.strip, cells)):
                    yield Record(line_number, cells)
                line_number = last_line_number + 1
        except csv.Error as error:
            if strict:
                raise InputError(
                    f"{self.name}, row {line_number}: a quotation mark is not closed, or a cell is far too long. "
                    "Correct or remove it."
                ) from error

    def _detect_delimiter(self, content: bytes) -> str:
        """Return the first of `_DELIMITERS` that splits most of the first records, or a comma if none does."""
        for delimiter in _DELIMITERS:
            if delimiter.encode() not in content[:_MIN_BULK_BYTES]:
                continue
            row_count_by_width = Counter(map(len, self._parse_preview_rows(content, delimiter)))
            splits_majority = row_count_by_width.total() > 2 * row_count_by_width[1]
            if splits_majority and not (delimiter == "," and self._has_space_separated_decimals(content)):
                return delimiter
        return ","

    def _has_space_separated_decimals(self, content: bytes) -> bool:
        """Return whether the commas are decimal marks in space-separated cells, as in "oil 0,5 1,25"."""
        rows = self._parse_preview_rows(content, " ")[-5:]
        cells = [cell for row in rows for cell in row if "," in cell]
        return bool(cells) and all(map(_COMMA_DECIMAL_PATTERN.fullmatch, cells)) and min(map(len, rows)) > 1

    def _parse_preview_rows(self, content: bytes, delimiter: str) -> list[list[str]]:
        """Return the cells of the first records of `content`, split at a candidate `delimiter`."""
        return [record.cells for record in take_preview_records(self._parse_records(content, delimiter, strict=False))]


def _read_utf8_prefix(path: Path) -> bytes | None:
    """Return the first lines of a large file if they are UTF-8, so that Polars can read it directly; else None."""
    if not path.is_file() or path.stat().st_size <= _MIN_BULK_BYTES:
        return None
    with path.open("rb") as stream:
        prefix = stream.read(_MIN_BULK_BYTES).rpartition(b"\n")[0].removeprefix(codecs.BOM_UTF8)
    if prefix.count(b"\n") > _MIN_PREFIX_LINES and decode_text(prefix).encode() == prefix:
        return prefix
    return None


def _has_embedded_row(cells: list[str], delimiter: str) -> bool:
    """Return whether one of `cells` contains as many delimiters as a complete row."""
    return any(cell.count(delimiter) >= max(len(cells) - 1, 1) for cell in cells)
