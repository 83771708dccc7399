"""The `inspect` command."""

import json

from decisionplane.cli.messages import translate_parameters
from decisionplane.data.dataset import Dataset
from decisionplane.report.text.inspection import build_inspection_rows, inspect_dataset
from decisionplane.report.text.rows import format_rows


def run_inspect_command(data: Dataset, *, as_json: bool) -> None:
    """Print how `data` was read, as text or as JSON."""
    description = inspect_dataset(data)
    description["notes"] = [translate_parameters(note) for note in description["notes"]]
    if as_json:
        print(json.dumps(description, indent=1, allow_nan=False))
    else:
        print(format_rows(build_inspection_rows(description)))
