"""A repeated option either collects its values or is refused."""

import json
import shlex

import pytest
from typer.main import get_command

import decisionplane as dp
from decisionplane.cli.app import app
from tests.helpers.commands import run_command

SINGLE_VALUED_FLAGS = [
    (command_name, option.opts[0])
    for command_name, command in get_command(app).commands.items()
    for option in command.params
    if option.param_type_name == "option" and not (option.multiple or option.is_flag)
]


@pytest.mark.parametrize(("command_name", "flag"), SINGLE_VALUED_FLAGS)
def test_single_valued_option_is_refused_if_repeated(command_name, flag):
    with pytest.raises(dp.InputError, match=f"^{flag} takes one value, but was given 2 times"):
        app([command_name, flag, "1", f"{flag}=2"], standalone_mode=False)


def test_repeated_option_exits_with_status_2_and_writes_nothing(tmp_path):
    process = run_command("study", "--example", "wine", "--seed", "1", "--seed", "2", cwd=tmp_path)
    assert process.returncode == 2
    assert process.stderr == "Error: --seed takes one value, but was given 2 times. Give it once.\n"
    assert not list(tmp_path.iterdir())


def test_repeated_switch_is_accepted(capfd):
    app(["methods", "--json", "--json"], standalone_mode=False)
    assert json.loads(capfd.readouterr().out)[0]["name"] == "centroid"


@pytest.mark.slow
def test_repeated_method_runs_each_and_is_reproduced_by_command(tmp_path):
    def run_study(arguments, output_directory):
        app([*arguments, "--out", str(output_directory)], standalone_mode=False)
        return json.loads((output_directory / "results.json").read_text())

    command = "study --example wine --method plsda:2 --method lda,centroid --permutations 19 --repeats 1"
    document = run_study(command.split(), tmp_path / "first")
    assert {candidate["method"] for candidate in document["candidates"]} == {"plsda", "lda", "centroid"}
    repeated_document = run_study(shlex.split(document["command"])[1:], tmp_path / "second")
    assert repeated_document["candidates"] == document["candidates"]
