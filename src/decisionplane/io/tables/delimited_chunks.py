"""Division of a long delimited text file into cell sources that each hold complete records."""

import csv
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from decisionplane.io.tables.delimited import DelimitedCells
from decisionplane.io.text import TextChunk


def iter_delimited_chunks(path: Path, text_chunks: Iterator[TextChunk]) -> Iterator[DelimitedCells]:
    """Yield the cells of each of `text_chunks`, the lines of `path`. A record that spans two goes to the later one."""
    first_chunk = next(text_chunks)
    delimiter = DelimitedCells(path, first_chunk.text).delimiter
    open_record = ""
    line_offset = 0
    for chunk in chain([first_chunk], text_chunks):
        text = open_record + chunk.text
        end = len(text) if chunk.is_last else find_end_of_records(text, delimiter)
        if end:
            yield DelimitedCells(path, text[:end], line_offset=line_offset, delimiter=delimiter)
        open_record = text[end:]
        line_offset += _count_line_breaks(text[:end])


def find_end_of_records(text: str, delimiter: str) -> int:
    """Return the index after the last complete record of `text`, which starts with a record and ends with a line.

    If the open cell is too long for the csv module, return the length of `text`, so that the parser reports it.
    """
    end = len(text)
    while (quote_index := _find_open_quote(text, end, delimiter)) is not None:
        if end - quote_index > 2 * csv.field_size_limit():
            return len(text)
        end = text.rfind("\n", 0, quote_index) + 1
    return end


def _find_open_quote(text: str, end: int, delimiter: str) -> int | None:
    """Return the index of the quotation mark that opens a cell which is not closed in `text[:end]`, or None.

    A run of an even number of marks neither opens nor closes a cell. An odd run at the start of a cell does one or the
    other. After any other odd run, such as an inch mark, no cell is open, so the backward search can stop there.
    """
    toggle_indices = []
    while (last_index := text.rfind('"', 0, end)) >= 0:
        end = _find_run_start(text, last_index + 1, '"')
        if (last_index + 1 - end) % 2 == 0:
            continue
        # The parser skips the spaces at the start of a cell.
        cell_start = end if delimiter == " " else _find_run_start(text, end, " ")
        if cell_start and text[cell_start - 1] not in (delimiter, "\r", "\n"):
            break
        toggle_indices.append(end)
    return toggle_indices[0] if len(toggle_indices) % 2 else None


def _find_run_start(text: str, end: int, character: str) -> int:
    """Return the index at which the run of `character` that precedes the index `end` starts."""
    while end and text[end - 1] == character:
        end -= 1
    return end


def _count_line_breaks(text: str) -> int:
    """Return the number of line breaks in `text`, each of which is LF, CR or CR LF."""
    if "\r" not in text:
        return text.count("\n")
    return text.count("\n") + text.count("\r") - text.count("\r\n")
