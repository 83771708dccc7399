"""Writers of delimited text and workbooks from lists of rows."""

import csv
import io

from openpyxl import Workbook

from decisionplane.data.columns import parse_number


def format_csv(rows, delimiter=",", decimal_comma=False, line_terminator="\n", quoting=csv.QUOTE_MINIMAL):
    """Return `rows` as delimited text. With `decimal_comma`, numeric cells have a comma as their decimal mark."""

    def format_cell(value):
        is_numeric = isinstance(value, float) or parse_number(str(value)) is not None
        return str(value).replace(".", ",") if decimal_comma and is_numeric else value

    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=delimiter, lineterminator=line_terminator, quoting=quoting)
    writer.writerows(map(format_cell, row) for row in rows)
    return buffer.getvalue()


def transpose_rows(rows):
    """Return the columns of `rows`, which must have equal lengths, as lists."""
    return [list(column) for column in zip(*rows, strict=True)]


def write_text_file(path, content, encoding="utf-8"):
    """Write `content` without newline translation, creating parent directories, and return `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode(encoding))
    return path


def write_xlsx(path, **rows_by_sheet):
    """Write a workbook with one sheet per keyword argument, and return `path`."""
    workbook = Workbook(write_only=True)
    for sheet_name, rows in rows_by_sheet.items():
        sheet = workbook.create_sheet(sheet_name)
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path
