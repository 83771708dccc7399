"""Validation of the JSON types of a model file's entries, other than those of its predictor."""

import json
import sys
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from decisionplane.exceptions import InputError

_MAX_QUOTED_LENGTH = 40


class _EntryType(NamedTuple):
    """A JSON type, with its `description` for error messages."""

    description: str
    is_instance: Callable[[Any], bool]


def _is_finite_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) <= sys.float_info.max


def _make_list_type(description: str, item_type: _EntryType) -> _EntryType:
    return _EntryType(description, lambda value: isinstance(value, list) and all(map(item_type.is_instance, value)))


def _make_nullable_type(entry_type: _EntryType) -> _EntryType:
    return _EntryType(f"{entry_type.description} or null", lambda value: value is None or entry_type.is_instance(value))


_STRING = _EntryType("a string", lambda value: isinstance(value, str))
_BOOLEAN = _EntryType("true or false", lambda value: isinstance(value, bool))
_OBJECT = _EntryType("an object", lambda value: isinstance(value, dict))
_NUMBER = _EntryType("a finite number", _is_finite_number)
_SCALAR = _EntryType("a string or a number", lambda value: isinstance(value, str | int | float))
_STRINGS = _make_list_type("a list of strings", _STRING)
_NUMBERS = _make_list_type("a list of finite numbers", _NUMBER)
_MATRIX = _make_list_type("a list of lists of finite numbers", _NUMBERS)

# An inner dictionary describes a JSON object. Keys that are not listed may have any type.
_TYPE_BY_KEY: dict[str, Any] = {
    "written_by": _STRING,
    "about": {
        "method": _STRING,
        "setting": _OBJECT,
        "recipe": _STRING,
        "verdict": _STRING,
        "balanced_accuracy": _NUMBER,
        "interval": _NUMBERS,
        "seed": _NUMBER,
        "candidates_averaged": _NUMBER,
        "coverage": _NUMBER,
        "usual_reach": _NUMBER,
        "label": _STRING,
        "substructure": _STRING,
        "target": _SCALAR,
    },
    "classes": _make_list_type("a list of strings or numbers", _SCALAR),
    "features": _make_nullable_type(_STRINGS),
    "input": {
        "axis_units": _STRING,
        "units": _STRINGS,
        "bin_width": _make_nullable_type(_NUMBER),
        "fingerprint": _make_nullable_type(_STRING),
        "structures": _make_nullable_type(_STRING),
        "missing": _STRINGS,
        "continuous": _BOOLEAN,
        "shape": _make_nullable_type(_NUMBERS),
    },
    "holds_training_rows": _BOOLEAN,
    "rule": _OBJECT,
    "self_test": {"inputs": _MATRIX, "scores": _MATRIX},
}


def check_entry_types(document: Mapping[str, Any]) -> None:
    """Raise `InputError` for the first entry of the parsed model file `document` that has the wrong type."""
    _check_entries(document, _TYPE_BY_KEY, key_prefix="")


def _check_entries(entries: Mapping[str, Any], type_by_key: Mapping[str, Any], key_prefix: str) -> None:
    """Check those of `entries` that are in `type_by_key`, recursively. `key_prefix` is the path to `entries`."""
    for key, value in entries.items():
        expected_type = type_by_key.get(key)
        if isinstance(expected_type, dict):
            _check_value(value, _OBJECT, key_prefix + key)
            _check_entries(value, expected_type, f"{key_prefix}{key}.")
        elif expected_type is not None:
            _check_value(value, expected_type, key_prefix + key)


def _check_value(value: Any, expected_type: _EntryType, key_path: str) -> None:
    if expected_type.is_instance(value):
        return
    text = json.dumps(value)
    if len(text) > _MAX_QUOTED_LENGTH:
        text = f"{text[:_MAX_QUOTED_LENGTH]}..."
    raise InputError(f"its entry '{key_path}' must be {expected_type.description}; got {text}")
