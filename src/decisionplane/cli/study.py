"""The `study` command."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from decisionplane.api.study import study
from decisionplane.cli.messages import translate_parameters
from decisionplane.data.dataset import Dataset, list_input_paths
from decisionplane.io.text import get_uncompressed_name
from decisionplane.model.serialization import MODEL_FILE_NAME
from decisionplane.parallel.dask_client import connect_to_scheduler
from decisionplane.report.study_directory import check_output_directory, lock_output_directory, save_study
from decisionplane.report.study_manifest import REPORT_FILE_NAME, UNLABELLED_PREDICTIONS_FILE_NAME, list_output_names
from decisionplane.report.text.rows import format_path_line
from decisionplane.report.text.summary import format_summary
from decisionplane.utils.directory_updates import lock_unused_directory


def parse_folds_option(text: str | None) -> tuple[str | None, int | None]:
    """Return the value of --folds as (column name, None) or (None, fold count)."""
    if text and text.removeprefix("-").isdecimal():
        return None, int(text)
    return text, None


def run_study_command(
    data: Dataset,
    output_directory: Path | None,
    overwrite: bool,
    test_path: Path | None,
    scheduler: str | None,
    **options: Any,
) -> None:
    """Run a study of `data` with the keywords `options` of `decisionplane.study`, save it, and print its summary."""
    with _reserve_output_directory(output_directory, data.source, overwrite) as output_directory:
        output_names = list_output_names(data, has_test=test_path is not None)
        check_output_directory(output_directory, output_names, overwrite, list_input_paths(data, test_path))
        with connect_to_scheduler(scheduler):
            result = study(data, test=test_path, **options)
        save_study(result, output_directory, overwrite, format_message=translate_parameters)
    print(format_summary(result, format_message=translate_parameters))
    print(format_path_line("Report", output_directory / REPORT_FILE_NAME))
    print(format_path_line("Saved", output_directory / MODEL_FILE_NAME))
    if result.unlabelled:
        print(format_path_line("", output_directory / UNLABELLED_PREDICTIONS_FILE_NAME))


@contextmanager
def _reserve_output_directory(output_directory: Path | None, source: str, overwrite: bool) -> Iterator[Path]:
    """Lock and yield `output_directory`.

    If it is None, that is NAME-study for the file `source` or, if that exists and not `overwrite`, NAME-study-N.
    """
    default_directory = Path(f"{get_uncompressed_name(Path(source).resolve()).stem}-study")
    if output_directory is None and not overwrite:
        with lock_unused_directory(default_directory) as unused_directory:
            yield unused_directory
    else:
        with lock_output_directory(output_directory or default_directory):
            yield output_directory or default_directory
