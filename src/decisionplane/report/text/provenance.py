"""The versions, command and methods paragraph from which a study can be repeated."""

import platform
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np
lazy import numba
lazy import scipy

from decisionplane._version import __version__
from decisionplane.data.dataset import Dataset
from decisionplane.report.flags import FLAG_BY_PARAMETER
from decisionplane.report.text.audit import describe_audit_method
from decisionplane.report.text.model_description import (
    describe_authenticity,
    describe_averaging,
    describe_batch_audit,
    describe_outcomes,
    describe_priors_and_costs,
    to_cli_value,
)
from decisionplane.studies.options import StudyOptions
from decisionplane.studies.ranking import get_method_title
from decisionplane.studies.result import BaseStudyResult
from decisionplane.utils.formatting import format_count, format_percent
from decisionplane.utils.json_documents import to_json_value
from decisionplane.utils.shell_commands import join_command

# These options have no effect on the results.
_EXECUTION_OPTION_NAMES = {"n_jobs", "progress"}
# These options may have one entry per row.
_COLUMN_OPTION_NAMES = {"groups", "batches", "order", "covariate", "folds"}


def get_library_versions() -> dict[str, str]:
    """Return the versions of decisionplane, Python and the numerical libraries."""
    return {
        "decisionplane": __version__,
        "python": platform.python_version(),
        "numpy": np.__version__,
        "scipy": scipy.__version__,
        "numba": numba.__version__,
    }


def format_reproduction_command(result: BaseStudyResult) -> str:
    """Return the command line that repeats the study, or the Python call if no command line can express it."""
    data = result.data
    options = _collect_options(result.options)
    test_data = options.pop("test", None)
    cli_options = {name: to_cli_value(name, value) for name, value in options.items()}
    has_training_source = data.is_from_file or "example" in data.options
    has_test_source = test_data is None or test_data.is_from_file
    command_line = None
    if has_training_source and has_test_source and None not in cli_options.values():
        command_line = join_command(_list_command_arguments(data, cli_options, test_data))
    return command_line or _format_python_call(data, options, test_data)


def _collect_options(options: StudyOptions) -> dict[str, Any]:
    """Return the keywords of `decisionplane.study` that affect the results and are not None."""
    values = {field.name: getattr(options, field.name) for field in fields(options)}
    return {name: value for name, value in values.items() if value is not None and name not in _EXECUTION_OPTION_NAMES}


def _list_command_arguments(data: Dataset, cli_options: dict[str, Any], test_data: Dataset | None) -> list[str]:
    """Return the arguments of the command: the read options of `data`, then `cli_options`, then the test file."""
    options = {**data.options, **cli_options}
    if test_data:
        options["test"] = test_data.source
    # A separate argument that starts with a hyphen would be parsed as a flag.
    source = f"./{data.source}" if data.source.startswith("-") else data.source
    arguments = [source] if data.is_from_file else []
    for name, value in options.items():
        flag = FLAG_BY_PARAMETER[name]
        items = value if isinstance(value, tuple | list) else [value]
        for text in map(str, items):
            arguments += [f"{flag}={text}"] if text.startswith("-") else [flag, text]
    return ["decisionplane", "study", *arguments]


def _format_python_call(data: Dataset, options: dict[str, Any], test_data: Dataset | None) -> str:
    """Return the call of `dp.study`, with variable names in place of arrays."""
    if data.is_from_file:
        read_arguments = [repr(data.source), *_format_keyword_arguments(data.options)]
        arguments = [f"dp.read({', '.join(read_arguments)})"]
    else:
        arguments = ["X", "y"]
    arguments += _format_keyword_arguments(options)
    if test_data is not None:
        arguments.append("test=test")
    return f"dp.study({', '.join(arguments)})"


def _format_keyword_arguments(options: Mapping[str, Any]) -> list[str]:
    """Return name=value on one line for each option, or name=name if it has one entry per row."""
    arguments = []
    for name, value in options.items():
        if name in _COLUMN_OPTION_NAMES and np.ndim(value):
            expression = name
        else:
            expression = " ".join(repr(to_json_value(value)).split())
        arguments.append(f"{name}={expression}")
    return arguments


def format_methods_paragraph(result: BaseStudyResult) -> str:
    """Return a paragraph for the methods section of a paper."""
    lower, upper = result.interval
    dead_zone_clause = " or in a dead zone" if result.dead_zone else ""
    sentences = [
        _describe_data(result),
        _describe_validation(result),
        "Preprocessing, method and setting were learned without the held-out fold.",
        f"The balanced accuracy was {format_percent(result.balanced_accuracy)} (95 % interval {100 * lower:.1f} "
        f"to {format_percent(upper)}; chance {format_percent(result.chance_level)}).",
        describe_authenticity(result),
        f"A test with {result.permutations:,} permutations of the labels ({result.permutation_scheme}) "
        f"gave p = {result.p_value:.3g}.",
        f"The final model was {result.selection.best_candidate.description} "
        f"after {result.recipe}{describe_averaging(result)}.",
        describe_priors_and_costs(result),
        f"It refuses samples outside its applicability domain{dead_zone_clause}.",
        describe_outcomes(result, result.rejection.counts, "held-out samples"),
        describe_audit_method(result),
        describe_batch_audit(result),
    ]
    if result.test and result.test.confusion_matrix:
        sample_count = round(result.test.confusion_matrix.class_sizes.sum())
        score = format_percent(result.test.confusion_matrix.balanced_accuracy)
        sentences.append(f"On {sample_count:,} independent external samples the balanced accuracy was {score}.")
    return " ".join(filter(None, sentences))


def _describe_data(result: BaseStudyResult) -> str:
    """Return the sentences on the size of the data and on its replicates."""
    size = f"The data were {result.samples:,} measurements of {format_count(result.features, 'variable')}"
    if result.independent_samples == result.samples:
        return f"{size}, in {len(result.classes)} classes."
    return (
        f"{size} on {result.independent_samples:,} independent samples, in {len(result.classes)} classes. "
        "Replicates were kept in one fold and counted once."
    )


def _describe_validation(result: BaseStudyResult) -> str:
    """Return the sentence on the candidates and on the cross-validation that compared them."""
    methods = ", ".join(get_method_title(name) for name in sorted(result.methods))
    recipes = ", ".join(sorted({candidate.recipe for candidate in result.candidates}))
    candidate_count = len(result.candidates)
    subject = f"{candidate_count:,} candidates were compared" if candidate_count > 1 else "one model was assessed"
    repeat_clause = f", repeated {result.repeats} times" if result.repeats > 1 else ""
    return (
        f"With decisionplane {__version__}, {subject} ({methods}; preprocessing: {recipes}) "
        f"by nested {result.folds}-fold cross-validation{repeat_clause} (seed {result.seed})."
    )
