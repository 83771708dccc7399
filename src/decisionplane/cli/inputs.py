"""Loading of a command's input data."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from decisionplane.data.dataset import Dataset
from decisionplane.exceptions import InputError
from decisionplane.io.examples import load_example
from decisionplane.io.source import read
from decisionplane.report.flags import FLAG_BY_PARAMETER


def load_dataset(path: Path | None, example: str | None, read_options: dict[str, Any]) -> Dataset:
    """Return the dataset in the file at `path`, or the bundled `example`. Exactly one of them must be set."""
    if path is not None and example is None:
        return read(path, **read_options)
    if path is not None or example is None:
        raise InputError("Give either a data file or --example wine.")
    for name, value in read_options.items():
        entries = value if isinstance(value, list) else [value]
        if any(entry and str(entry).lower() != "none" for entry in entries):
            raise InputError(f"{FLAG_BY_PARAMETER[name]} is about your own file, so it does not go with --example.")
    return replace(load_example(example), options=read_options | {"example": example})
