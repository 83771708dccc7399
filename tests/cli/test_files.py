"""Laboratory files through the command line."""

import json
import subprocess

import numpy as np
import pandas as pd
import pytest

from tests.helpers.commands import COMMAND, run_command
from tests.helpers.file_writers import format_csv, transpose_rows, write_text_file, write_xlsx

VALUES = np.random.default_rng(0).normal(size=(16, 2)).round(3) + 9 * (np.arange(16) % 2)[:, None]
IDS = ["=1+1", "Öl", *(f"s{i}x" for i in range(14))]
ROWS = [["Name", "No.", "Pb", "Cd"], *([IDS[i], i + 1, *row] for i, row in enumerate(VALUES.tolist()))]
KEY = [["Name", "Origin"], *([name, ("@home", "Österreich")[i % 2]] for i, name in enumerate(IDS))]


def test_inspect_shows_what_was_read(tmp_path):
    write_xlsx(
        tmp_path / "t.xlsx",
        Data=transpose_rows([ROWS[0], *ROWS[3:], ["new", 17, "<LOD", None]]),
        Key=[KEY[0], *KEY[3:]],
    )
    description = json.loads(run_command("inspect", "t.xlsx", "--json", cwd=tmp_path).stdout)
    assert (description["samples"], description["features"], description["classes"]) == (14, 2, ["@home", "Österreich"])
    assert (description["ignored_columns"], description["unlabelled"]) == (["No."], ["new"])
    output = " ".join(run_command("inspect", "t.xlsx", cwd=tmp_path).stdout.split())
    assert all(note in output for note in description["notes"])


@pytest.mark.slow
def test_commands_accept_same_read_options_and_write_excel_compatible_csv(tmp_path):
    write_text_file(tmp_path / "t.csv", format_csv(ROWS, ";", decimal_comma=True), "cp1252")
    write_text_file(tmp_path / "key.csv", format_csv(KEY))
    data = "t.csv", "--labels", "key.csv"
    assert run_command("separable", *data, "--features", "Pb", "--certificate", "c.json", cwd=tmp_path).returncode == 0
    assert run_command("verify", "c.json", *data, cwd=tmp_path).returncode == 0
    assert "--labels" in run_command("study", "t.csv", cwd=tmp_path).stderr
    assert run_command("study", *data, "--method", "lda", "--permutations", "19", cwd=tmp_path).returncode == 0
    assert run_command("predict", "t-study", *data, "--out", "key.csv", "--overwrite", cwd=tmp_path).returncode == 2
    with (tmp_path / "sent.csv").open("wb") as stream:
        subprocess.run([*COMMAND, "predict", "t-study", "t.csv"], cwd=tmp_path, stdout=stream, check=True)
    for path in (tmp_path / "sent.csv", tmp_path / "t-study" / "predictions.csv"):
        table = pd.read_csv(path)
        assert path.read_bytes().startswith(b"\xef\xbb\xbf")
        assert (table["id"][:2].tolist(), table["predicted"][:2].tolist()) == (
            ["'=1+1", "Öl"],
            ["'@home", "Österreich"],
        )
