"""The `separable` command."""

import json
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from decisionplane.api.inputs import load_exact_dataset, open_chunked_table
from decisionplane.api.separability import SeparabilityResult, check_separability
from decisionplane.cli.inputs import load_dataset
from decisionplane.cli.messages import translate_parameters
from decisionplane.data.chunked.table import ChunkedTable
from decisionplane.data.dataset import Dataset, list_input_paths
from decisionplane.data.labels import encode_classes
from decisionplane.exceptions import InputError
from decisionplane.report.text.rows import format_path_line, format_rows
from decisionplane.report.text.separability import build_analysis_rows, build_overview_rows
from decisionplane.resampling.replicates.grouping import resolve_groups
from decisionplane.separability.certificate import FORMAT
from decisionplane.utils.files import check_file_type, check_not_input, check_writable, write_file


def open_input_table(
    path: Path | None, example: str | None, read_options: dict[str, Any], scheduler: str | None
) -> Dataset | ChunkedTable:
    """Return a chunked table for a directory of Parquet files, and a dataset in memory for any other input."""
    table = open_chunked_table(path, None, **read_options) if example is None else None
    if table is not None:
        return table
    if scheduler is not None:
        raise InputError(
            "--scheduler is for a directory of Parquet files. Leave it out, or put the table in such a directory."
        )
    return load_dataset(path, example, read_options)


def run_separable_command(
    data: Dataset | ChunkedTable, *, as_json: bool, certificate_path: Path | None, overwrite: bool, effort: float
) -> None:
    """Print the separability analysis of `data`, and save its certificate unless the verdict is undecided."""
    if certificate_path:
        check_writable(certificate_path.absolute().parent)
        input_paths = data.files if isinstance(data, ChunkedTable) else list_input_paths(data)
        check_not_input(certificate_path, "--certificate", input_paths)
        if not overwrite:
            check_file_type(certificate_path, FORMAT, "a certificate")
    if isinstance(data, Dataset):
        data = _add_replicate_groups(load_exact_dataset(data, None))
    result = check_separability(data, effort=effort)
    is_decided = result.verdict != "undecided"
    saved_path = certificate_path if is_decided else None
    if saved_path:
        write_file(saved_path, result.to_json(), overwrite=overwrite)
    notes = [translate_parameters(note) for note in result.data.notes]
    if as_json:
        print(json.dumps(result.to_dict() | {"notes": notes}, indent=1, allow_nan=False))
    else:
        _print_summary(result, notes, saved_path)
    if not is_decided:
        prefix = "No certificate was written. " if certificate_path else ""
        print(f"{prefix}Try a larger --effort.", file=sys.stderr)


def _print_summary(result: SeparabilityResult, notes: list[str], certificate_path: Path | None) -> None:
    # The verdict is flushed first, because the further analyses can take longer than it did.
    print(format_rows(build_overview_rows(result, notes)), flush=True)
    analysis_rows = build_analysis_rows(result)
    if analysis_rows:
        print(format_rows(analysis_rows))
    if certificate_path:
        print(format_path_line("Saved", certificate_path))


def _add_replicate_groups(data: Dataset) -> Dataset:
    """Return `data` with the groups that its IDs and values show. They affect the chance of separation only."""
    assert data.y is not None
    _, labels = encode_classes(data.y)
    grouping = resolve_groups(data, labels, None)
    group_count = int(grouping.codes.max()) + 1
    notes = data.notes
    if group_count < len(data.X):
        notes += (f"The {len(data.X):,} rows are replicates of {group_count:,} samples.",)
    return replace(data, groups=grouping.codes, notes=notes)
