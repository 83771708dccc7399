"""The expansion of paths, and not of other arguments, on Windows."""

from types import SimpleNamespace

import pytest

from decisionplane.cli import path_arguments


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    for name in ("metadata.xlsx", "new.csv", "t1.txt", "t[1].txt"):
        (tmp_path / name).touch()
    monkeypatch.chdir(tmp_path)
    for name in ("HOME", "USERPROFILE", "DATA"):
        monkeypatch.setenv(name, "lab")
    monkeypatch.setattr(path_arguments, "sys", SimpleNamespace(platform="win32"))


@pytest.mark.parametrize(
    ("command", "expected_command"),
    [
        ("study *.csv --ignore meta* --labels meta*", "study new.csv --ignore meta* --labels metadata.xlsx"),
        ("study --features * --missing ~ --label $DATA n*", "study --features * --missing ~ --label $DATA new.csv"),
        ("study --ignore=meta* --label=$DATA n*", "study --ignore=meta* --label=$DATA new.csv"),
        ("predict ~/model --overwrite *.csv --out $DATA/p", "predict lab/model --overwrite new.csv --out lab/p"),
        ("inspect t[1].txt", "inspect t[1].txt"),
        ("inspect absent*", "inspect absent*"),
    ],
)
def test_only_paths_are_expanded(command, expected_command):
    assert path_arguments.expand_path_arguments(command.split()) == expected_command.split()


def test_nothing_is_expanded_on_other_platforms(monkeypatch):
    monkeypatch.setattr(path_arguments, "sys", SimpleNamespace(platform="linux"))
    assert path_arguments.expand_path_arguments(["study", "*.csv"]) == ["study", "*.csv"]
