"""The commands, their arguments and the entry point.

Each command's implementation is a lazy import, so that --help does not load NumPy.
"""

import atexit
import gc
import os
import sys
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from decisionplane._version import __version__
from decisionplane.cli.messages import format_error
from decisionplane.cli.options import PREDICTION_READ_OPTIONS, READ_OPTIONS, STUDY_OPTIONS, add_options
from decisionplane.cli.path_arguments import expand_path_arguments
from decisionplane.cli.repeated_options import SingleValueCommand
from decisionplane.exceptions import InputError
from decisionplane.separability.budget import DEFAULT_BUDGET_SECONDS
lazy from decisionplane.cli.inputs import load_dataset
lazy from decisionplane.cli.inspect import run_inspect_command
lazy from decisionplane.cli.methods import run_methods_command
lazy from decisionplane.cli.predict import run_predict_command
lazy from decisionplane.cli.separable import open_input_table, run_separable_command
lazy from decisionplane.cli.study import parse_folds_option, run_study_command
lazy from decisionplane.cli.verify import run_verify_command
lazy from decisionplane.parallel.dask_client import connect_to_scheduler

EXIT_VERIFICATION_FAILED = 1
EXIT_BAD_INPUT = 2
EXIT_INTERRUPTED = 130

# Plain assignments, because Typer does not look into `type` aliases.
DataArgument = Annotated[Path | None, Argument(help="A table, a file of spectra, or a directory of them.")]
ExampleOption = Annotated[str | None, Option(metavar="NAME", help="Use a bundled table instead: wine.")]
JsonOption = Annotated[bool, Option("--json", help="Print everything as JSON.")]
OverwriteOption = Annotated[bool, Option("--overwrite", help="Replace that file, whatever it holds.")]

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


def _show_version(is_requested: bool) -> None:
    if is_requested:
        print(f"decisionplane {__version__}")
        raise typer.Exit


@app.callback()
def handle_global_options(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Honestly validated classifiers for spectra and descriptors. Try: decisionplane study --example wine"""


@app.command("study", cls=SingleValueCommand)
@add_options("read_options", READ_OPTIONS)
@add_options("study_options", STUDY_OPTIONS)
def handle_study(
    read_options: dict[str, Any],
    study_options: dict[str, Any],
    data: DataArgument = None,
    example: ExampleOption = None,
    test: Annotated[Path | None, Option(metavar="FILE", help="An external test set for the final model.")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="The output directory; else a new NAME-study.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an earlier study in that directory.")] = False,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Use the workers of this Dask scheduler.")] = None,
) -> None:
    """Find and validate a classifier; write a report and a model."""
    if scheduler is not None and "n_jobs" in study_options:
        raise InputError("--jobs is for this machine's cores, so it does not go with --scheduler.")
    if "method" in study_options:
        study_options["method"] = ",".join(study_options["method"])
    fold_column, fold_count = parse_folds_option(study_options.get("folds"))
    study_options["folds"] = fold_count
    if fold_column:
        read_options["folds"] = fold_column
    dataset = load_dataset(data, example, read_options)
    run_study_command(
        dataset, output_directory=out, overwrite=overwrite, test_path=test, scheduler=scheduler, **study_options
    )


@app.command("predict", cls=SingleValueCommand)
@add_options("read_options", PREDICTION_READ_OPTIONS)
def handle_predict(
    read_options: dict[str, Any],
    model: Annotated[Path, Argument(help="A model.json, or the study directory that holds it.")],
    data: Annotated[Path, Argument(help="New samples, in any form that 'study' reads.")],
    out: Annotated[Path | None, Option(metavar="FILE", help="Write the CSV here, not to standard output.")] = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Classify new samples with a saved model."""
    run_predict_command(model, data, output_path=out, overwrite=overwrite, read_options=read_options)


@app.command("separable", cls=SingleValueCommand)
@add_options("read_options", READ_OPTIONS)
def handle_separable(
    read_options: dict[str, Any],
    data: DataArgument = None,
    example: ExampleOption = None,
    as_json: JsonOption = False,
    certificate: Annotated[Path | None, Option(metavar="FILE", help="Save the proof, for 'verify'.")] = None,
    overwrite: OverwriteOption = False,
    effort: Annotated[
        float, Option(metavar="SECONDS", help="Roughly how long each part may take before it is left undecided.")
    ] = DEFAULT_BUDGET_SECONDS,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="A Dask scheduler whose workers read a directory of Parquet files.")
    ] = None,
) -> None:
    """Say whether a plane separates the classes, with a proof."""
    table = open_input_table(data, example, read_options, scheduler)
    with connect_to_scheduler(scheduler):
        run_separable_command(table, as_json=as_json, certificate_path=certificate, overwrite=overwrite, effort=effort)


@app.command("verify", cls=SingleValueCommand)
@add_options("read_options", READ_OPTIONS)
def handle_verify(
    read_options: dict[str, Any],
    certificate: Annotated[Path, Argument(help="A file that 'separable --certificate' wrote.")],
    data: Annotated[Path, Argument(help="The table that it is about.")],
) -> None:
    """Check a certificate in exact arithmetic; exit 1 if it fails."""
    if not run_verify_command(certificate, data, read_options):
        raise typer.Exit(EXIT_VERIFICATION_FAILED)


@app.command("inspect", cls=SingleValueCommand)
@add_options("read_options", READ_OPTIONS)
def handle_inspect(
    read_options: dict[str, Any], data: DataArgument = None, example: ExampleOption = None, as_json: JsonOption = False
) -> None:
    """Show what is read from a file or directory, and every guess."""
    run_inspect_command(load_dataset(data, example, read_options), as_json=as_json)


@app.command("methods", cls=SingleValueCommand)
def handle_methods(as_json: Annotated[bool, Option("--json", help="Print a JSON list.")] = False) -> None:
    """List the names that --method takes."""
    run_methods_command(as_json=as_json)


def main() -> None:
    """Run the command in `sys.argv`. Invalid input prints one line on standard error and exits with status 2."""
    # Numba and SciPy load so many objects that garbage collection, during the run and at exit, slows a small study.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # A name that the terminal cannot encode must not raise an error after the result has been computed.
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    # After Ctrl-C, joblib warns about the tasks whose results were not consumed.
    warnings.filterwarnings("ignore", module="joblib")
    try:
        # Typer does not expand arguments that are passed explicitly.
        app(expand_path_arguments(sys.argv[1:]), prog_name="decisionplane")
    except (InputError, OSError) as error:
        print(f"Error: {format_error(error)}", file=sys.stderr)
        sys.exit(EXIT_BAD_INPUT)
    except MemoryError:
        print("Error: there is not enough memory for this table. Try --jobs 1, or fewer rows.", file=sys.stderr)
        sys.exit(EXIT_BAD_INPUT)
    except SystemExit as exit_request:
        if exit_request.code == EXIT_INTERRUPTED:
            print("Interrupted.", file=sys.stderr, flush=True)
            # Worker threads may be inside a BLAS call, which crashes if the interpreter is finalised meanwhile.
            os._exit(EXIT_INTERRUPTED)
        raise
