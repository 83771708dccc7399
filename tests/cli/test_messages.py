import pickle

import pytest
from typer.main import get_command

from decisionplane import InputError
from decisionplane.cli.app import app
from decisionplane.cli.messages import format_error, translate_parameters
from decisionplane.report.flags import FLAG_BY_PARAMETER


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Name the column with `label`.", "Name the column with --label."),
        ('Use `groups="none"` or `n_jobs=1`.', "Use --group none or --jobs 1."),
        ("Pass `overwrite=True`.", "Pass --overwrite."),
        ("The label column has no `n_components`.", "The label column has no `n_components`."),
        ("There is no column '`label`'.", "There is no column '`label`'."),
    ],
)
def test_translate_parameters_replaces_only_references(text, expected):
    assert translate_parameters(text) == expected


def test_format_error_replaces_leading_parameter():
    error = InputError("max_error must be in [0, 1); got 2.", parameter="max_error")
    assert format_error(error) == "--max-error must be in [0, 1); got 2."


def test_format_error_keeps_parameter_name_used_as_word():
    error = InputError("The test set has no samples.", parameter="test")
    assert format_error(error) == "The test set has no samples."


def test_format_error_keeps_leading_file_name():
    error = InputError("labels.csv has no ID column.", parameter="labels")
    assert format_error(error) == "labels.csv has no ID column."


def test_input_error_keeps_parameter_when_pickled():
    error = pickle.loads(pickle.dumps(InputError("seed must be an integer.", parameter="seed")))
    assert (str(error), error.parameter) == ("seed must be an integer.", "seed")


def test_flag_table_names_existing_flags():
    commands = get_command(app).commands.values()
    flags = {flag for command in commands for parameter in command.params for flag in parameter.opts}
    assert set(FLAG_BY_PARAMETER.values()) <= flags
