"""Summary rows are the same for every size of file and every parser."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import decisionplane as dp
from decisionplane.io import chunks, text
from decisionplane.io.options import ReadOptions
from decisionplane.io.tables import delimited
from tests.helpers.markers import mark_slow_except

# Each block is a list of (ID, has a class, is a summary).
BLOCKS = [
    [("Subtotal", True, True)],
    [("SUB-TOTAL:", False, True), ("STD", True, False)],
    [("STD", True, False), ("std", False, False)],
    [("Mean", True, True), ("STD", True, True), ("min", False, True), ("Max", True, True)],
    [("Max", True, False), ("subtotals of oil", True, False), ("Meander", True, False)],
]
ENDINGS = [[], ["Total,,1,2"], ["Min,,1,2", "Max,,1,2", ",,,"], ["SD,,1,2", "checked by AB,,,", " , , , "]]


@pytest.fixture(scope="module")
def model():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 2)), columns=["u", "v"])
    return dp.to_model(dp.FisherLDA().fit(X, ["a", "b"] * 10))


def find_rows_in_chunks(path, model):
    """Return the indices of the summary rows as `predict` reads them, and the numbers of rows and chunks."""
    datasets = list(chunks.read_chunks(path, model, ReadOptions()))
    messages = [data.row_errors.get(row, "") for data in datasets for row in range(len(data.X))]
    return [row for row, message in enumerate(messages) if "summary" in message], len(messages), len(datasets)


@pytest.mark.parametrize("seed", mark_slow_except(range(40), range(8)))
def test_summary_rows_do_not_depend_on_size(write_table, model, monkeypatch, seed):
    rng = np.random.default_rng(seed)
    rows = []
    for _ in range(400 + seed):
        rows += [(f"s{len(rows)}x", True, False), *(BLOCKS[rng.integers(len(BLOCKS))] if rng.random() < 0.2 else [])]
    rows.append(("last", True, False))
    lines = [
        f"{name},{rng.choice(['a', 'b']) if has_class else ''},{rng.random()},{rng.random()}"
        for name, has_class, _ in rows
    ]
    ending = ENDINGS[seed % len(ENDINGS)]
    path = write_table("\n".join(["id,class,u,v", *lines, *ending, ""]))
    row_count = len(rows) + sum(bool(line.strip(" ,")) for line in ending)
    expected_rows = [row for row in range(row_count) if row >= len(rows) or rows[row][2]]
    expected_ids = [name for name, has_class, is_summary in rows if has_class and not is_summary]

    for min_bulk_bytes in (10**9, 15_000):
        monkeypatch.setattr(delimited, "_MIN_BULK_BYTES", min_bulk_bytes)
        assert dp.read(path).ids.tolist() == expected_ids
        assert find_rows_in_chunks(path, model) == (expected_rows, row_count, 1)
    monkeypatch.setattr(text, "_FIRST_CHUNK_BYTES", 900)
    monkeypatch.setattr(chunks, "MAX_CHUNK_ROWS", 30 + seed)
    parquet_path = path.with_suffix(".parquet")
    pl.read_csv(path, infer_schema=False).head(row_count).write_parquet(parquet_path)
    for chunked_path in (path, parquet_path):
        *result, chunk_count = find_rows_in_chunks(chunked_path, model)
        assert result == [expected_rows, row_count]
        assert chunk_count > 5


@pytest.mark.slow
def test_read_excludes_subtotal_among_100_000_rows(write_table):
    lines = [f"s{row}x,{'ab'[row % 2]},{row % 97 / 7},{row % 89 / 7}" for row in range(100_000)]
    lines[500:502] = ["Subtotal,a,1e6,1e6", "STD,a,1,1"]
    data = dp.read(write_table("\n".join(["id,class,u,v", *lines])))
    assert len(data.X) == 99_999
    assert data.ids[500] == "STD"


@pytest.mark.parametrize("subtotal", ["Subtotal,a", ",Subtotal", ",a Total"])
def test_read_excludes_repeated_subtotals_from_unnamed_ids(write_table, subtotal):
    lines = [
        f"{f'oil {row}x,{"ab"[row % 2]}' if row % 7 != 3 else subtotal},{row / 7},{row % 5 / 7}" for row in range(21)
    ]
    data = dp.read(write_table("\n".join(["material,class,u,v", *lines])))
    assert data.ids.tolist() == [f"oil {row}x" for row in range(21) if row % 7 != 3]


def test_class_named_average_in_last_chunk_is_a_class(write_table, model, monkeypatch):
    labels = ["Average"] * 5 + ["Good"] * 300 + ["Average"]
    path = write_table("class,u,v\n" + "".join(f"{label},0.5,1.5\n" for label in labels))
    monkeypatch.setattr(text, "_FIRST_CHUNK_BYTES", 900)
    monkeypatch.setattr(chunks, "MAX_CHUNK_ROWS", 50)
    assert find_rows_in_chunks(path, model)[:2] == ([], 306)


@pytest.mark.parametrize("subtotal_row", [10, 280])
def test_read_excludes_subtotal_from_column_of_row_numbers(write_table, subtotal_row):
    lines = [f"{row + 1},{'ab'[row % 2]},{row % 97 / 7},{row % 89 / 7}" for row in range(300)]
    lines.insert(subtotal_row, "Subtotal,a,100,100")
    data = dp.read(write_table("\n".join(["No.,class,u,v", *lines])))
    assert data.X.shape == (300, 2)
