"""The options that control reading, a model's input specification, and the columns that options select."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from os import PathLike, fspath
from typing import Any, NamedTuple

import numpy as np

from decisionplane.data.axis import parse_axis_position
from decisionplane.data.columns import find_columns, parse_number
from decisionplane.data.schema import Schema
from decisionplane.exceptions import InputError
from decisionplane.utils.formatting import format_list
from decisionplane.utils.parameters import is_number_between

DEFAULT_LABEL_NAMES = ("class", "label")
_SEQUENCE_OPTIONS = ("ignore", "features", "classes", "missing", "covariate")
_CHOICES_BY_OPTION = {"samples_in": ("rows", "columns"), "decimal": ("point", "comma")}
_MIN_BIN_WIDTH = 1e-5
_MAX_BIN_WIDTH = 1e3
_MAX_SUGGESTION_CANDIDATES = 2000


@dataclass(frozen=True)
class ReadOptions:
    """The validated options of `decisionplane.read`, which documents them.

    `uses_format_1_rules` is not among those. It selects the rows and columns that a certificate of format 1 covers.
    """

    label: str | None = None
    labels: str | None = None
    id: str | None = None
    classes: tuple[str, ...] = ()
    group: str | None = None
    batch: str | None = None
    order: str | None = None
    covariate: tuple[str, ...] = ()
    folds: str | None = None
    features: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    sheet: str | None = None
    samples_in: str | None = None
    decimal: str | None = None
    missing: tuple[str, ...] = ()
    smiles: str | None = None
    fingerprint: str | None = None
    substructure: str | None = None
    bin_width: float | None = None
    uses_format_1_rules: bool = False

    @classmethod
    def from_keywords(cls, **options: Any) -> ReadOptions:
        """Return validated options from the keywords of `decisionplane.read`. None selects an option's default."""
        return cls(**{name: _parse_option(name, value) for name, value in options.items() if value is not None})

    @property
    def user_options(self) -> dict[str, Any]:
        """The options that are set, by keyword of `decisionplane.read`.

        These keys become `Dataset.options` and, in this order, the options of the command that repeats a study.
        """
        options = {
            "label": self.label,
            "labels": self.labels,
            "id": self.id,
            "classes": self.classes,
            "group": self.group,
            "batch": self.batch,
            "order": self.order,
            "covariate": self.covariate,
            "folds": self.folds,
            "features": self.features,
            "ignore": self.ignore,
            "sheet": self.sheet,
            "samples_in": self.samples_in,
            "decimal": self.decimal,
            "missing": self.missing,
            "smiles": self.smiles,
            "fingerprint": self.fingerprint,
            "substructure": self.substructure,
            "bin_width": self.bin_width,
        }
        return {name: value for name, value in options.items() if value}

    @property
    def label_names(self) -> tuple[str, ...]:
        """The names that identify the class column."""
        return (self.label,) if self.label else DEFAULT_LABEL_NAMES

    @property
    def detects_numeric_metadata(self) -> bool:
        """Whether numeric columns that stand apart from the measurements are set aside. Any `features` disables it."""
        return not self.features

    def get_column_patterns(self, role: str) -> tuple[str, ...]:
        """Return the patterns in the option "features" or "covariate", which are none if its value is "none"."""
        patterns: tuple[str, ...] = getattr(self, role)
        return tuple(pattern for pattern in patterns if pattern.lower() != "none")

    def get_column_name(self, role: str) -> str | None:
        """Return the column name in the option called `role`, or None if that option is unset or disabled.

        The value "none" disables every role except "label".
        """
        name: str | None = getattr(self, role)
        if name is None or (role != "label" and name.lower() == "none"):
            return None
        return name

    def check_options_unset(self, source: object, source_description: str, *option_names: str) -> None:
        """Raise InputError if any of `option_names` is set, as they do not apply to `source`."""
        user_options = self.user_options
        for name in option_names:
            if name in user_options:
                raise InputError(f"`{name}` does not apply to {source}, which is {source_description}.", parameter=name)


class ModelInputSpec(NamedTuple):
    """The features that a model needs, their schema, and the names of its training data's label and group columns.

    `needs_metadata` is False if the rows are only predicted, which leaves `Dataset.metadata` empty.
    """

    feature_names: tuple[str, ...]
    schema: Schema
    label_name: str | None = None
    group_name: str | None = None
    needs_metadata: bool = True


def _parse_option(name: str, value: Any) -> Any:
    """Return `value` converted to the type of the `ReadOptions` field `name`, or raise InputError."""
    if name == "order" and np.ndim(value):
        raise InputError(f"order must be the name of one column; got a {type(value).__name__}.", parameter=name)
    if name in _SEQUENCE_OPTIONS:
        return (str(value),) if np.ndim(value) == 0 else tuple(map(str, value))
    if name in _CHOICES_BY_OPTION:
        choice = str(value).lower()
        if choice not in _CHOICES_BY_OPTION[name]:
            choices = " or ".join(map(repr, _CHOICES_BY_OPTION[name]))
            raise InputError(f"{name} must be {choices}; got {value!r}.", parameter=name)
        return choice
    if name == "uses_format_1_rules":
        return bool(value)
    if name == "bin_width":
        if not is_number_between(value, _MIN_BIN_WIDTH, _MAX_BIN_WIDTH):
            raise InputError(f"bin_width must lie between 0.00001 and 1000; got {value!r}.", parameter="bin_width")
        return value
    return fspath(value) if isinstance(value, PathLike) else str(value)


def require_column(
    column_names: Sequence[str], name: str, option_name: str, source: str, item_kind: str = "column"
) -> int:
    """Return the index of `name` in `column_names`, or raise InputError if it is absent or duplicated.

    The message calls `name` an `item_kind` of `source`, and refers to the parameter `option_name`.
    """
    (column,) = find_columns([name.strip()], column_names)
    if column is None:
        close_matches = difflib.get_close_matches(name, column_names[:_MAX_SUGGESTION_CANDIDATES], n=3)
        if close_matches:
            hint = f"Did you mean {format_list(close_matches)}?"
        else:
            hint = f"It has {format_list(column_names) or 'none'}."
        raise InputError(f"{source} has no {item_kind} '{name}' for `{option_name}`. {hint}")
    if column_names.count(column_names[column]) > 1:
        raise InputError(f"{source} has more than one {item_kind} named '{name}'. Rename or remove one.")
    return column


def select_columns(column_names: Sequence[str], patterns: Sequence[str], option_name: str, source: str) -> set[int]:
    """Return the indices of the columns that match any of `patterns`.

    A pattern is a name, a range FIRST..LAST, a glob with *, or a comma-separated list of these. A pattern without a
    match raises the InputError of `require_column`.
    """
    selected: set[int] = set()
    exact_matches = find_columns([pattern.strip() for pattern in patterns], column_names)
    for pattern, exact_match in zip(patterns, exact_matches, strict=True):
        if exact_match is not None:
            selected |= {column for column, name in enumerate(column_names) if name == column_names[exact_match]}
        elif "," in pattern:
            selected |= select_columns(column_names, pattern.split(","), option_name, source)
        else:
            selected |= _match_pattern(column_names, pattern, option_name, source)
    return selected


def _match_pattern(column_names: Sequence[str], pattern: str, option_name: str, source: str) -> set[int]:
    """Return the indices of the columns that match `pattern`, tried as a range, then a glob, then a name."""
    if ".." in pattern and (range_matches := _match_range(column_names, pattern, option_name, source)):
        return range_matches
    glob = pattern.strip().lower().replace("[", "[[]")
    glob_matches = {column for column, name in enumerate(column_names) if fnmatchcase(name.lower(), glob)}
    return glob_matches or {require_column(column_names, pattern, option_name, source)}


def _match_range(column_names: Sequence[str], pattern: str, option_name: str, source: str) -> set[int]:
    """Return the indices in the inclusive range FIRST..LAST, whose endpoints are axis positions or column names."""
    endpoints = pattern.split("..", 1)
    bounds = [value for value in map(parse_number, endpoints) if value is not None]
    if len(bounds) == 2:
        positions = enumerate(map(parse_axis_position, column_names))
        return {column for column, position in positions if position and min(bounds) <= position.value <= max(bounds)}
    first, last = sorted(require_column(column_names, endpoint, option_name, source) for endpoint in endpoints)
    return set(range(first, last + 1))
