"""Division of delimited text at the ends of records."""

import csv
import io

import numpy as np
import pytest

import decisionplane as dp
from decisionplane.io import text as text_module
from decisionplane.io.tables.delimited import DelimitedCells
from decisionplane.io.tables.delimited_chunks import find_end_of_records, iter_delimited_chunks

NOTES = ["", "ok", '5" pipe', '"two\nlines"', '"a ""b""\n\nc"', '""', ' "x\ny"', '"ends with a break\n"', '"a\r\nb\rc"']


def read_records_in_chunks(path, max_lines):
    sources = iter_delimited_chunks(path, text_module.read_text_chunks(path, max_lines))
    return [record for source in sources for record in source.iter_records()]


@pytest.mark.parametrize("delimiter", ",;\t ")
def test_find_end_of_records_matches_csv_module(delimiter):
    rng = np.random.default_rng(0)
    for _ in range(1000):
        text = "".join(rng.choice(list('"""a ,;\t\n\n'), rng.integers(25))) + "\n"
        lines = text.splitlines(keepends=True)
        # An open cell absorbs the added line.
        reader = csv.reader(io.StringIO(text + "end\n"), delimiter=delimiter, skipinitialspace=True)
        complete_line_count = max([0, *(reader.line_num for _ in reader if reader.line_num <= len(lines))])
        assert find_end_of_records(text, delimiter) == len("".join(lines[:complete_line_count])), repr(text)


@pytest.mark.parametrize("seed", range(10))
def test_chunks_have_the_records_of_the_file(write_table, monkeypatch, seed):
    rng = np.random.default_rng(seed)
    notes = rng.choice([*NOTES, '"' + "line\n" * 150 + '"'], 400, p=[0.11] * 9 + [0.01])
    path = write_table("id,u,v,note\n" + "".join(f"s{row},1,2,{note}\n" for row, note in enumerate(notes)))
    monkeypatch.setattr(text_module, "_FIRST_CHUNK_BYTES", 500)
    records = read_records_in_chunks(path, 30 + seed)
    assert [cells[0] for _, cells in records[1:]] == [f"s{row}" for row in range(400)]
    assert records == list(DelimitedCells(path).iter_records())


@pytest.mark.parametrize("row_count", [200, 30_000])
def test_unclosed_quote_is_reported_with_its_row(write_table, monkeypatch, row_count):
    path = write_table("id,u,note\n" + "s,1,ok\n" * 100 + 's,1,"open\n' + "sample,1.5,ok\n" * row_count)
    monkeypatch.setattr(text_module, "_FIRST_CHUNK_BYTES", 500)
    with pytest.raises(dp.InputError, match="row 102: a quotation mark is not closed"):
        read_records_in_chunks(path, row_count // 5)
