"""Chunked reading gives the same predictions as reading a file in full."""

import gzip

import numpy as np
import pandas as pd
import polars as pl
import pytest

import decisionplane as dp
from decisionplane.cli.predict import run_predict_command
from decisionplane.io import chunks, text
from decisionplane.io.options import ReadOptions
from tests.helpers.file_writers import format_csv, transpose_rows
from tests.helpers.synthetic_data import make_blobs

X, Y = make_blobs((400, 400), feature_count=3)
# The first chunks have only integers, so they do not determine the decimal mark.
X[:150] = X[:150].round()
ID_COLUMN = 0
FEATURE_COLUMN = 1
IRREGULAR_CELLS = [
    (FEATURE_COLUMN, "oops"),
    (FEATURE_COLUMN, ""),
    (FEATURE_COLUMN, "<0,5"),
    (ID_COLUMN, "two\nlines"),
    (ID_COLUMN, "Öl"),
    (ID_COLUMN, "=1"),
]


def build_irregular_rows(seed):
    """Return the rows of `X` and `Y` with a header, and with `IRREGULAR_CELLS` in random rows."""
    body = []
    for index, values in enumerate(X.tolist()):
        cells = [value if value % 1 else int(value) for value in values]
        body.append([f"s{index}x", *cells, "ab"[Y[index]]])
    rows = np.random.default_rng(seed).integers(len(X), size=len(IRREGULAR_CELLS))
    for row, (column, cell) in zip(rows, IRREGULAR_CELLS, strict=True):
        body[row][column] = cell
    return [["id", "u", "v", "w", "class"], *body]


WRITERS = {
    "csv": lambda path, rows: path.write_text(
        format_csv([["Title"], *rows[:300], [], *rows[300:], ["Total", 1, 2, 3, ""]]), "utf-8"
    ),
    "european": lambda path, rows: path.write_bytes(
        format_csv(rows, ";", decimal_comma=True, line_terminator="\r\n").encode("cp1252")
    ),
    "gzip": lambda path, rows: path.write_bytes(gzip.compress(format_csv([row[1:] for row in rows]).encode())),
    "parquet": lambda path, rows: pl.DataFrame(X, list("uvw")).write_parquet(path),
    "transposed": lambda path, rows: path.write_text(format_csv(transpose_rows(rows)), "utf-8"),
    "svmlight": lambda path, rows: path.write_text("".join(f"a 1:{u} 3:{w}\n" for u, _, w in X.tolist())),
}


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("form", WRITERS)
def test_read_chunks_matches_full_read(form, seed, tmp_path, monkeypatch, capsys):
    feature_names = ["x1", "x2", "x3"] if form == "svmlight" else list("uvw")
    model = dp.to_model(dp.FisherLDA().fit(pd.DataFrame(X, columns=feature_names), np.array(["a", "b"])[Y]))
    model.save(tmp_path / "model.json")
    path = tmp_path / "table"
    WRITERS[form](path, build_irregular_rows(seed))

    def run_predict():
        """Return the predictions file and the last line of standard error."""
        run_predict_command(tmp_path, path, output_path=tmp_path / "out.csv", overwrite=False, read_options={})
        return (tmp_path / "out.csv").read_bytes(), capsys.readouterr().err.splitlines()[-1]

    expected_predictions, expected_summary = run_predict()
    monkeypatch.setattr(chunks, "MAX_CHUNK_ROWS", 37 + seed)
    monkeypatch.setattr(text, "_FIRST_CHUNK_BYTES", 900)
    predictions, summary = run_predict()
    assert predictions == expected_predictions
    assert summary == expected_summary
    chunk_count = len(list(chunks.read_chunks(path, model, ReadOptions())))
    assert (chunk_count > 10) == (form != "transposed")
