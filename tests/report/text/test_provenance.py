"""The command that repeats a study."""

import shlex
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import decisionplane as dp
from decisionplane.report.text.provenance import format_reproduction_command
from tests.helpers.commands import run_command
from tests.helpers.studies import run_single_repeat_study
from tests.helpers.synthetic_data import make_blobs


@pytest.mark.slow
def test_reproduction_command_repeats_study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = make_blobs((15, 15))
    frame = pd.DataFrame(X, columns=[*"abcde", "my note"]).assign(kind=y, k=np.arange(30) % 3)
    frame.to_csv("my table.csv", index=False)
    data = dp.read("my table.csv", label="kind", ignore="my note", missing="-9", folds="k")
    result = dp.study(
        data, groups="none", recipe=["centre", "rank"], method="lda", costs={0: 2}, permutations=29, seed=3
    )
    result.save("original")
    _, *arguments = shlex.split(format_reproduction_command(result))
    run_command(*arguments, "--out", "repeated", cwd=tmp_path).check_returncode()
    for name in ("model.json", "predictions.csv"):
        assert (tmp_path / "original" / name).read_text() == (tmp_path / "repeated" / name).read_text()
    assert result.data_hash in (tmp_path / "repeated" / "report.html").read_text("utf-8")


def test_reproduction_command_is_python_call_for_arrays():
    result = run_single_repeat_study(*make_blobs((15, 15)), method="lda")
    assert format_reproduction_command(result) == "dp.study(X, y, method='lda', repeats=1, permutations=19, seed=0)"


def format_command_on(platform, column_name, tmp_path, monkeypatch, file_name="my table.csv"):
    """Return the reproduction command on `platform` of a study that ignores the column `column_name`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("decisionplane.utils.shell_commands.sys", SimpleNamespace(platform=platform))
    X, y = make_blobs((15, 15))
    pd.DataFrame(X, columns=[*"abcde", column_name]).assign(label=y).to_csv(file_name, index=False)
    return format_reproduction_command(run_single_repeat_study(dp.read(file_name, ignore=column_name), method="lda"))


@pytest.mark.parametrize("column_name", ["my note", "a&b", "a|b>c", "(a);b", "it's", "@a", "a^b", "meta*"])
def test_windows_command_has_double_quotes(column_name, tmp_path, monkeypatch):
    command = format_command_on("win32", column_name, tmp_path, monkeypatch)
    assert command.startswith(f'decisionplane study "my table.csv" --ignore "{column_name}" --method lda')


@pytest.mark.parametrize("column_name", ["%PATH%", "$(date)", 'pipe 5"', "a`n", "!a!", "a\u201db", "a b\\"])
def test_text_that_windows_shells_would_expand_gives_python_call(column_name, tmp_path, monkeypatch):
    command = format_command_on("win32", column_name, tmp_path, monkeypatch)
    assert command.startswith("dp.study(dp.read('my table.csv', ignore=")
    assert repr(column_name) in command


def test_posix_command_keeps_user_text(tmp_path, monkeypatch):
    command = format_command_on("linux", "it's $(date)", tmp_path, monkeypatch, file_name="-t.csv")
    assert shlex.split(command)[2:5] == ["./-t.csv", "--ignore", "it's $(date)"]
