"""Column names: extraction from data frames, normalisation and matching."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

from decisionplane.exceptions import InputError
from decisionplane.utils.formatting import format_count, format_list


def get_frame_column_names(X: Any) -> tuple[str, ...] | None:
    """Return the column names of the data frame `X` as strings, or None if `X` is an array."""
    return tuple(map(str, X.columns)) if hasattr(X, "columns") else None


def make_placeholder_names(column_count: int) -> tuple[str, ...]:
    """Return the names x1, x2, ... for `column_count` unnamed columns."""
    return tuple(f"x{number}" for number in range(1, column_count + 1))


def parse_number(name: str) -> float | None:
    """Return `name` as a finite float, with a decimal point or comma, or None if it is not one."""
    try:
        value = float(name.replace(",", "."))
    except ValueError:
        return None
    return value if math.isfinite(value) and "_" not in name else None


def find_duplicates(names: Sequence[str]) -> list[str]:
    """Return the names that occur more than once, in order of first appearance."""
    return [name for name, count in Counter(names).items() if count > 1]


def find_columns(requested_names: Sequence[str], available_names: Sequence[str]) -> list[int | None]:
    """Return the index in `available_names` of each requested name, or None if it is absent.

    A name without an exact match takes the unused column that is equal under `normalise_name`, if that is unique.
    """
    exact_indices = {name: index for index, name in enumerate(available_names)}
    if all(name in exact_indices for name in requested_names):
        return [exact_indices[name] for name in requested_names]
    requested = set(requested_names)
    normalised_indices: dict[object, int | None] = {}
    for index, name in enumerate(available_names):
        if name not in requested:
            key = normalise_name(name)
            normalised_indices[key] = None if key in normalised_indices else index
    return [
        exact_indices[name] if name in exact_indices else normalised_indices.pop(normalise_name(name), None)
        for name in requested_names
    ]


def match_columns(
    requested_names: Sequence[str], available_names: Sequence[str], source: str, required_by: str = "model"
) -> list[int]:
    """Return the index in `available_names` of each requested name.

    Raise `InputError`, which names `source` and `required_by`, if a requested column is absent or duplicated.
    """
    duplicates = set(find_duplicates(available_names)).intersection(requested_names)
    if duplicates:
        raise InputError(f"{source} has more than one column named {format_list(sorted(duplicates))}. Keep one.")
    indices = find_columns(requested_names, available_names)
    absent_names = [name for name, index in zip(requested_names, indices, strict=True) if index is None]
    if absent_names:
        raise InputError(
            f"{source} lacks {format_count(len(absent_names), 'column')} that the {required_by} needs: "
            f"{format_list(absent_names)}. Columns are matched by name, so add or rename them."
        )
    return [index for index in indices if index is not None]


def normalise_name(name: str) -> object:
    """Return a comparison key for `name`: its numeric value, or else its text with case and whitespace normalised.

    The "#" that marks a numeric feature ID is ignored.
    """
    number = parse_number(name.removeprefix("#"))
    return " ".join(name.casefold().split()) if number is None else number
