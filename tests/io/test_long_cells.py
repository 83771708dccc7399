"""One long cell does not multiply the memory that any step needs."""

import numpy as np
import pytest

import decisionplane as dp
from decisionplane.cli.predict import run_predict_command
from decisionplane.io.tables import delimited
from tests.helpers.memory import measure_peak_bytes

ROW_COUNT = 2000
LONG_TEXT = "q" * 20_000
# One fixed-width copy of the column takes 160 MB.
MAX_PEAK_BYTES = 80e6
COLUMN_NAMES = ["id", "class", "group", "batch", "note", "vial"]


def build_rows(long_column):
    rng = np.random.default_rng(0)
    rows = [[*COLUMN_NAMES, "u", "v"]]
    for row in range(ROW_COUNT):
        cells = [f"s{row}x", "ab"[row % 2], f"g{row}", f"b{row // 500}", "ok", f"v{row}"]
        if row % 100 == 77 if long_column == "class" else row == 777:
            cells[COLUMN_NAMES.index(long_column)] = LONG_TEXT
        rows.append([*cells, rng.normal() + 3 * (row % 2), rng.normal() + 20 * (cells[1] == LONG_TEXT)])
    return rows


@pytest.mark.parametrize("min_bulk_bytes", [10**9, 50_000])
@pytest.mark.parametrize("long_column", COLUMN_NAMES)
def test_read_keeps_long_cell_in_little_memory(write_table, monkeypatch, long_column, min_bulk_bytes):
    monkeypatch.setattr(delimited, "_MIN_BULK_BYTES", min_bulk_bytes)
    path = write_table(build_rows(long_column))
    data, peak_bytes = measure_peak_bytes(lambda: dp.read(path))
    assert peak_bytes < MAX_PEAK_BYTES
    columns = [data.y, data.groups, *data.id_columns, *(column.cells for column in data.metadata)]
    assert any(column[777] == LONG_TEXT for column in columns)


def test_label_table_is_joined_by_long_id(write_table):
    rows = build_rows("id")
    path = write_table([[row[0], *row[-2:]] for row in rows])
    labels_path = write_table([row[:2] for row in rows], "labels.csv")
    data, peak_bytes = measure_peak_bytes(lambda: dp.read(path, labels=labels_path))
    assert peak_bytes < MAX_PEAK_BYTES
    assert data.y.tolist() == [row[1] for row in rows[1:]]


@pytest.mark.slow
@pytest.mark.parametrize("long_column", ["id", "class", "group", "batch"])
def test_study_prediction_and_proof_need_little_memory(write_table, tmp_path, long_column):
    def run_commands(path, output_directory):
        data = dp.read(path)
        dp.study(data, method="lda", permutations=19, repeats=1, n_jobs=1).save(output_directory)
        output_path = output_directory / "new.csv"
        run_predict_command(output_directory, path, output_path=output_path, overwrite=False, read_options={})
        dp.check_separability(data)
        return output_path.read_text("utf-8-sig").splitlines()

    # The first run imports and compiles what the second needs.
    run_commands(write_table(build_rows("note")), tmp_path / "first")
    path = write_table(build_rows(long_column))
    lines, peak_bytes = measure_peak_bytes(lambda: run_commands(path, tmp_path / "second"))
    assert peak_bytes < MAX_PEAK_BYTES
    assert len(lines) == ROW_COUNT + 1
    assert (LONG_TEXT in lines[778]) == (long_column in {"id", "class"})


def test_study_refuses_class_name_that_would_fill_its_predictions():
    y = np.array(["a", LONG_TEXT], object)[np.arange(5000) % 2]
    with pytest.raises(dp.InputError, match=r"20,000 characters.*5,000 rows"):
        dp.study(np.random.default_rng(0).normal(size=(5000, 2)), y)
