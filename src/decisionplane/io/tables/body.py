"""Parsing of a table's body into numeric and text columns, in bulk with Polars or row by row."""

import unicodedata
from array import array
from itertools import islice
from typing import NamedTuple

import numpy as np
lazy import polars as pl

from decisionplane.data.dataset import MAX_ABS_VALUE
from decisionplane.io.options import ReadOptions
from decisionplane.io.tables.cells import NumberFormat, detect_decimal_comma, format_cell_hint
from decisionplane.io.tables.layout import TableLayout
from decisionplane.parallel.threads import acquire_thread_pool
from decisionplane.utils.arrays import Floats, Ints, Labels, compute_sum_of_squares, make_even_slices
from decisionplane.utils.formatting import format_count
from decisionplane.utils.text_arrays import MAX_FIXED_WIDTH, to_text_array

_CELLS_PER_BLOCK = 1 << 19
_MIN_BLOCK_ROWS = 2000
# The decimal mark is detected from about this many columns of the preview, or else this many cells of the body.
_DECIMAL_SAMPLE_COLUMNS = 100
_DECIMAL_SAMPLE_CELLS = 100_000
_BLANK_ROW_CHECK_COLUMNS = 50
_MAX_SHOWN_CELL_LENGTH = 40


class RowError(NamedTuple):
    """Why a row cannot be parsed, with a hint for the user and the text of the invalid cell, if there is one.

    A ragged row has the wrong number of cells, so even its text cells can be in the wrong columns.
    """

    message: str
    hint: str
    cell: str = ""
    is_ragged: bool = False


class TableBody(NamedTuple):
    """The parsed rows below a header.

    Attributes
    ----------
    numbers : ndarray of shape (n_rows, n_numeric_columns)
        The numeric columns. A row that cannot be parsed is NaN.
    censored : ndarray of shape (n_rows, n_numeric_columns) or None
        -1 for a value below a limit, 1 for one above a limit, and 0 otherwise; None if no value is censored.
    text_columns : dict of int to ndarray of shape (n_rows,)
        The stripped text columns, by their index in the header. A column with a long cell has the object dtype.
    line_numbers : ndarray of shape (n_rows,)
        The line number of each row.
    row_errors : dict of int to RowError
        The errors, by row index.
    has_decimal_comma : bool or None
        Whether the numbers have decimal commas; None if the decimal mark is undetermined.
    trailing_comment_count : int
        The number of final rows that hold only one cell of text.
    """

    numbers: Floats
    censored: Ints | None
    text_columns: dict[int, Labels]
    line_numbers: Ints
    row_errors: dict[int, RowError]
    has_decimal_comma: bool | None = None
    trailing_comment_count: int = 0


def read_body(
    layout: TableLayout, numeric_indices: list[int], text_indices: list[int], read_options: ReadOptions
) -> TableBody:
    """Return the table's body, with the columns `numeric_indices` as numbers and `text_indices` as stripped text."""
    has_decimal_comma = _resolve_decimal_comma(layout, numeric_indices, read_options)
    number_format = NumberFormat(
        has_decimal_comma=bool(has_decimal_comma),
        is_user_specified=bool(read_options.decimal),
        missing_markers=layout.missing_markers,
    )
    body = _parse_body(layout, numeric_indices, text_indices, number_format)
    # If the preview has only integers, later rows can still have decimal commas.
    if (
        has_decimal_comma is None
        and layout.cell_source.delimiter != ","
        and (body.row_errors or (body.numbers % 1 > 0).any())
        and _has_decimal_comma_in_body(layout, numeric_indices)
    ):
        has_decimal_comma = True
        body = _parse_body(layout, numeric_indices, text_indices, number_format._replace(has_decimal_comma=True))
    for marker in read_options.missing:
        marker_value = NumberFormat(has_decimal_comma="," in marker).parse_number(marker)
        body.numbers[body.numbers == marker_value] = np.nan
    return body._replace(has_decimal_comma=has_decimal_comma)


def read_text_columns(layout: TableLayout, columns: list[int]) -> dict[int, Labels]:
    """Return every cell of `columns` as stripped text, by column index."""
    if not columns:
        return {}
    return _parse_body(layout, numeric_indices=[], text_indices=columns, number_format=NumberFormat()).text_columns


def _resolve_decimal_comma(layout: TableLayout, numeric_indices: list[int], read_options: ReadOptions) -> bool | None:
    """Return whether the decimal mark is a comma, from the options, earlier chunks or the preview; None if unknown."""
    if read_options.decimal:
        return read_options.decimal == "comma"
    if layout.has_decimal_comma is not None:
        return layout.has_decimal_comma
    stride = max(1, len(numeric_indices) // _DECIMAL_SAMPLE_COLUMNS)
    sampled_columns = [layout.get_preview_cells(column) for column in numeric_indices[::stride]]
    return detect_decimal_comma(sampled_columns, layout.cell_source.delimiter, layout.name)


def _has_decimal_comma_in_body(layout: TableLayout, numeric_indices: list[int]) -> bool:
    """Return whether the first non-integer cells of the columns `numeric_indices` have decimal commas."""
    cells = (row[column].strip() for _, row in layout.iter_records() for column in numeric_indices if column < len(row))
    non_integer_cells = (cell for cell in cells if not cell.isdecimal())
    sampled_cells = list(islice(non_integer_cells, _DECIMAL_SAMPLE_CELLS))
    return bool(detect_decimal_comma([sampled_cells], layout.cell_source.delimiter, layout.name))


def _parse_body(
    layout: TableLayout, numeric_indices: list[int], text_indices: list[int], number_format: NumberFormat
) -> TableBody:
    """Return the body, parsed in bulk if the cell source offers a frame without errors, and row by row otherwise."""
    frame = layout.cell_source.read_frame(
        first_line_number=layout.preview[0].line_number,
        column_count=len(layout.header),
        numeric_indices=numeric_indices,
        has_decimal_comma=number_format.has_decimal_comma,
    )
    if frame is not None:
        body = read_body_from_frame(layout, frame, numeric_indices, text_indices, number_format)
        if body is not None:
            return body
    return read_body_by_row(layout, numeric_indices, text_indices, number_format)


def read_body_by_row(
    layout: TableLayout, numeric_indices: list[int], text_indices: list[int], number_format: NumberFormat
) -> TableBody:
    """Return the body, parsed one record at a time, with a `RowError` for each row that cannot be parsed."""
    column_count = len(layout.header)
    values = array("d")
    line_numbers = array("q")
    text_cells: dict[int, list[str]] = {column: [] for column in text_indices}
    censored_cells: list[tuple[int, int, int]] = []
    row_errors = {}
    trailing_comment_count = 0
    for row, (line_number, cells) in enumerate(layout.iter_records()):
        line_numbers.append(line_number)
        for column, column_cells in text_cells.items():
            column_cells.append(cells[column].strip() if column < len(cells) else "")
        # The test of the last cell avoids a function call for every complete row.
        if column_count > 2 and (not cells[-1].strip() or len(cells) == 1) and _is_comment_row(cells):
            trailing_comment_count += 1
        else:
            trailing_comment_count = 0
        parsed_row: list[float] | RowError
        if len(cells) < column_count or any(map(str.strip, cells[column_count:])):
            parsed_row = RowError(
                f"it has {format_count(len(cells), 'cell')} where the header has {column_count}",
                hint="Look for a missing separator or column name, an unquoted decimal comma, or a note in the table.",
                is_ragged=True,
            )
        else:
            parsed_row = _parse_row(layout, cells, numeric_indices, number_format, row, censored_cells)
        if isinstance(parsed_row, RowError):
            row_errors[row] = parsed_row
            parsed_row = [np.nan] * len(numeric_indices)
        values.extend(parsed_row)

    numbers = np.frombuffer(values).reshape(len(line_numbers), len(numeric_indices))
    for row, column in _find_oversized_values(numbers):
        message = f"{layout.describe_column(numeric_indices[column])} holds {numbers[row, column]}, which is too large"
        row_errors.setdefault(row, RowError(message, hint="Correct it, or empty the cell if the value is missing."))
    censored = None
    if censored_cells:
        censored = np.zeros(numbers.shape, np.int8)
        rows, columns, sides = np.array(censored_cells).T
        censored[rows, columns] = sides
    return TableBody(
        numbers=numbers,
        censored=censored,
        text_columns={column: to_text_array(column_cells) for column, column_cells in text_cells.items()},
        line_numbers=np.array(line_numbers),
        row_errors=row_errors,
        trailing_comment_count=trailing_comment_count,
    )


def _is_comment_row(cells: list[str]) -> bool:
    """Return whether exactly one of `cells` is non-empty, and it is neither a number nor a missing-value marker."""
    non_empty_cells = [cell.strip() for cell in cells if cell.strip()]
    return len(non_empty_cells) == 1 and NumberFormat().parse_number(non_empty_cells[0]) is None


def _parse_row(
    layout: TableLayout,
    cells: list[str],
    numeric_indices: list[int],
    number_format: NumberFormat,
    row: int,
    censored_cells: list[tuple[int, int, int]],
) -> list[float] | RowError:
    """Return the values of `cells` at `numeric_indices`, or the error of the first one that is not a number.

    Append `(row, feature_index, side)` to `censored_cells` for each censored value.
    """
    numeric_cells = [cells[column] for column in numeric_indices]
    row_text = "\0".join(numeric_cells)
    # Fast path. float() alone would also accept "1_0", and a point in a file with decimal commas.
    if "_" not in row_text and not (number_format.has_decimal_comma and "." in row_text):
        literals = row_text.replace(",", ".").split("\0") if number_format.has_decimal_comma else numeric_cells
        if len(literals) == len(numeric_cells):
            try:
                return list(map(float, literals))
            except ValueError:
                pass
    values = []
    for feature_index, cell in enumerate(numeric_cells):
        value = number_format.parse_number(cell)
        if value is None:
            censored_value = number_format.parse_censored_value(cell)
            if censored_value is None:
                cell_text = cell.strip()[:_MAX_SHOWN_CELL_LENGTH]
                column_description = layout.describe_column(numeric_indices[feature_index])
                message = f"{column_description} holds '{cell_text}', which is not a number"
                return RowError(message, hint=format_cell_hint(cell_text), cell=cell_text)
            value, side = censored_value
            censored_cells.append((row, feature_index, side))
        values.append(value)
    return values


def _find_oversized_values(numbers: Floats) -> list[list[int]]:
    """Return `[row, column]` for each value whose magnitude exceeds `MAX_ABS_VALUE`."""
    if compute_sum_of_squares(numbers) <= MAX_ABS_VALUE**2:
        return []
    return list(np.argwhere(np.abs(numbers) > MAX_ABS_VALUE).tolist())


def read_body_from_frame(
    layout: TableLayout,
    frame: pl.DataFrame,
    numeric_indices: list[int],
    text_indices: list[int],
    number_format: NumberFormat,
) -> TableBody | None:
    """Return the body held in `frame`, or None if a row has an error, which only `read_body_by_row` can describe."""
    line_numbers = np.arange(frame.height) + layout.preview[0].line_number
    columns = frame.get_columns()
    if any((_to_stripped_text(column) != "").any() for column in columns[len(layout.header) :]):
        return None
    # A blank row is blank in every column. Numeric columns are the faster to test.
    if all(
        map(_has_blank_cell, sorted(columns[:_BLANK_ROW_CHECK_COLUMNS], key=lambda cells: cells.dtype == pl.String))
    ):
        has_content = _find_non_blank_rows(frame)
        line_numbers = line_numbers[has_content.to_numpy()]
        frame = frame.filter(has_content)
        columns = frame.get_columns()

    shape = (len(line_numbers), len(numeric_indices))
    parsed_columns = _parse_numeric_columns([columns[index] for index in numeric_indices], shape, number_format)
    if parsed_columns is None:
        return None
    numeric_frame, censored = parsed_columns
    X = np.empty(shape)

    def copy_block(rows: slice) -> bool:
        """Copy `rows` into `X`, and return whether all their values are within `MAX_ABS_VALUE`."""
        X[rows] = numeric_frame[rows].to_numpy()
        return not _find_oversized_values(X[rows])

    blocks = []
    if numeric_indices:
        blocks = make_even_slices(len(X), max(_CELLS_PER_BLOCK // len(numeric_indices), _MIN_BLOCK_ROWS))
    with acquire_thread_pool(X.size) as thread_pool:
        if not all(thread_pool.map(copy_block, blocks)):
            return None
        text_arrays = thread_pool.map(lambda index: _to_string_array(_to_stripped_text(columns[index])), text_indices)
    return TableBody(
        numbers=X,
        censored=censored,
        text_columns=dict(zip(text_indices, text_arrays, strict=True)),
        line_numbers=line_numbers,
        row_errors={},
        trailing_comment_count=_count_trailing_comments(frame) if len(layout.header) > 2 else 0,
    )


def _has_blank_cell(column: pl.Series) -> bool:
    """Return whether a cell of `column` is null or white space."""
    return column.has_nulls() or (column.dtype == pl.String and (column.str.strip_chars() == "").any())


def _find_non_blank_rows(frame: pl.DataFrame) -> pl.Series:
    """Return a mask of the rows of `frame` that have a cell other than null or white space."""
    has_text = pl.col(pl.String).str.strip_chars().fill_null("") != ""
    return frame.select(pl.any_horizontal(has_text, pl.exclude(pl.String).is_not_null())).to_series()


def _count_trailing_comments(frame: pl.DataFrame) -> int:
    """Return the number of final rows of `frame` that hold only one cell of text."""
    for comment_count, row in enumerate(reversed(range(frame.height))):
        if not _is_comment_row(["" if value is None else str(value) for value in frame.row(row)]):
            return comment_count
    return frame.height


def _parse_numeric_columns(
    columns: list[pl.Series], shape: tuple[int, int], number_format: NumberFormat
) -> tuple[pl.DataFrame, Ints | None] | None:
    """Return `columns` as a Float64 frame of `shape`, with `TableBody.censored`; None if a cell is not a number."""
    float_columns = []
    censored = None
    for feature_index, column in enumerate(columns):
        if not column.dtype.is_numeric():
            cells = _to_stripped_text(column)
            # With decimal commas, a cell that contains a point must fail the cast.
            literals = cells.str.replace_many([".", ","], ["?", "."]) if number_format.has_decimal_comma else cells
            column = literals.cast(pl.Float64, strict=False)
            unparsed_cells = cells.filter(column.is_null())
            parsed_by_cell = {cell: _parse_value_and_side(cell, number_format) for cell in unparsed_cells.unique()}
            if None in parsed_by_cell.values():
                return None
            unparsed_rows = column.is_null().arg_true()
            values, sides = np.array([parsed_by_cell[cell] for cell in unparsed_cells]).reshape(-1, 2).T
            column = column.scatter(unparsed_rows, values)
            if sides.any():
                if censored is None:
                    censored = np.zeros(shape, np.int8)
                censored[unparsed_rows.to_numpy(), feature_index] = sides
        float_columns.append(column if column.dtype == pl.Float64 else column.cast(pl.Float64))
    return pl.DataFrame(float_columns), censored


def _parse_value_and_side(cell: str, number_format: NumberFormat) -> tuple[float, int] | None:
    """Return the value of `cell` and its censoring side, 0 if it is uncensored; None if it cannot be parsed."""
    value = number_format.parse_number(cell)
    if value is None:
        return number_format.parse_censored_value(cell)
    return value, 0


def _to_stripped_text(column: pl.Series) -> pl.Series:
    """Return `column` as stripped strings, formatted as Python formats them, with "" for null."""
    if column.dtype != pl.String and not column.dtype.is_integer():
        column = pl.Series([None if value is None else str(value) for value in column])
    return column.cast(pl.String).fill_null("").str.strip_chars()


def _to_string_array(cells: pl.Series) -> Labels:
    """Return `cells` in Unicode normal form C, with the dtype that `to_text_array` chooses."""
    width = max(cells.str.len_chars().to_numpy().max(), 1)
    if width > MAX_FIXED_WIDTH:
        return to_text_array(cells.str.normalize("NFC").to_list())
    # Padded and concatenated, the cells have the memory layout of the array. This is several times faster than a list.
    text = cells.str.pad_end(int(width), "\0").str.join("").item()
    if not unicodedata.is_normalized("NFC", text):
        return to_text_array(cells.str.normalize("NFC").to_list())
    return np.array([text], f"U{len(text)}").view(f"U{width}")
