"""The output directory of a study."""

import os
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from decisionplane.data.dataset import list_input_paths
from decisionplane.exceptions import InputError
from decisionplane.model.serialization import MODEL_FILE_NAME
from decisionplane.report.html import render_report
from decisionplane.report.message_format import MessageFormatter
from decisionplane.report.study_files import (
    format_assessment_csv,
    format_folds_csv,
    format_predictions_csv,
    format_results_json,
)
from decisionplane.report.study_manifest import (
    FOLDS_FILE_NAME,
    PREDICTIONS_FILE_NAME,
    REPORT_FILE_NAME,
    RESULTS_FILE_NAME,
    TEST_PREDICTIONS_FILE_NAME,
    UNLABELLED_PREDICTIONS_FILE_NAME,
    add_manifest,
    find_study_files,
    list_output_names,
)
from decisionplane.studies.result import BaseStudyResult
from decisionplane.utils.directory_updates import lock_directory, update_directory
from decisionplane.utils.file_locks import LockHeldError
from decisionplane.utils.files import is_among_files, translate_write_errors
from decisionplane.utils.warnings import warn_caller


@contextmanager
def lock_output_directory(output_directory: Path) -> Iterator[None]:
    """Reserve `output_directory` for this thread, or raise InputError if another study has reserved it."""
    with ExitStack() as stack:
        try:
            stack.enter_context(lock_directory(output_directory))
        except LockHeldError as error:
            raise InputError(
                f"Another study is writing to {output_directory}. Wait for it to finish, or choose another directory."
            ) from error
        yield


def check_output_directory(
    output_directory: Path, output_names: Collection[str], overwrite: bool, input_paths: list[Path]
) -> list[str]:
    """Return the names of the existing files that a study with `output_names` replaces or deletes.

    Raise InputError unless `overwrite` is True and an earlier study wrote each of them, which is unchanged and not
    among `input_paths`.
    """
    with translate_write_errors(output_directory):
        is_unchanged_by_name = find_study_files(output_directory)
    existing_names = [name for name in output_names if os.path.lexists(output_directory / name)]
    replaced_names = list(dict.fromkeys([*existing_names, *is_unchanged_by_name]))
    if is_unchanged_by_name and not overwrite:
        raise InputError(
            f"{output_directory} already holds {next(iter(is_unchanged_by_name))}. Choose another directory, or "
            "replace the earlier study with `overwrite=True`."
        )
    for name in replaced_names:
        path = output_directory / name
        if is_among_files(path, input_paths):
            reason = "is one of its inputs"
        elif name not in is_unchanged_by_name:
            reason = "is not part of an earlier study"
        elif not is_unchanged_by_name[name]:
            reason = "has changed since the earlier study wrote it"
        else:
            # On Windows this fails for a file that is open in Excel, before the study is computed.
            with translate_write_errors(path):
                path.open("r+b").close()
            continue
        raise InputError(f"The study would replace {path}, which {reason}. Move it, or choose another directory.")
    return replaced_names


def save_study(
    result: BaseStudyResult, output_directory: Path, overwrite: bool, format_message: MessageFormatter = str
) -> None:
    """Write the files of `result`, with `format_message` applied to the notes, warnings and explanations in them."""
    input_paths = list_input_paths(result.data)
    if result.test:
        input_paths += list_input_paths(result.test.data)
    output_names = list_output_names(result.data, has_test=result.test is not None)
    with lock_output_directory(output_directory):
        files = add_manifest(_format_files(result, format_message))
        replaced_names = check_output_directory(output_directory, output_names, overwrite, input_paths)
        # A stale file of the earlier study would be mistaken for a result of this one.
        stale_names = [name for name in replaced_names if name not in files]
        update_directory(output_directory, files, stale_names)


def _format_files(result: BaseStudyResult, format_message: MessageFormatter) -> dict[str, str]:
    """Return the text of each file of `result` by its name. A warning replaces a model that cannot be saved."""
    files = {}
    try:
        files[MODEL_FILE_NAME] = result.model.to_json()
    except InputError as error:
        warning = f"No {MODEL_FILE_NAME} was saved. {error}"
        warn_caller(warning)
        result = replace(result, warnings=(*result.warnings, warning))
    files |= {
        REPORT_FILE_NAME: render_report(result, format_message),
        PREDICTIONS_FILE_NAME: format_predictions_csv(result),
        FOLDS_FILE_NAME: format_folds_csv(result),
        RESULTS_FILE_NAME: format_results_json(result, format_message),
    }
    if result.test:
        files[TEST_PREDICTIONS_FILE_NAME] = format_assessment_csv(
            result.test.data, result.test.assessment, format_message
        )
    if result.data.unlabelled and result.unlabelled:
        files[UNLABELLED_PREDICTIONS_FILE_NAME] = format_assessment_csv(
            result.data.unlabelled, result.unlabelled, format_message
        )
    return files
