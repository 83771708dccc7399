"""Parsing of the parameters that give one positive number per class: `priors` and `costs`."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, Literal

import numpy as np

from decisionplane.data.columns import find_columns
from decisionplane.exceptions import InputError
from decisionplane.utils.arrays import Floats, Labels
from decisionplane.utils.formatting import format_list

_MAX_VALUE = 1e100


def parse_priors(
    priors: Any, classes: Labels, *, allow_other_keys: bool = False
) -> Literal["equal", "empirical"] | Floats:
    """Return "equal", "empirical", or the unnormalised weight of each class.

    Weights are a sequence in the order of `classes`, a mapping keyed by the classes or by their names as strings, or
    a string such as "a=0.9,b=0.1". With `allow_other_keys`, a mapping may also name classes that are not in `classes`,
    as when an estimator is fitted to a subset, and a series indexed from 0 is read by position.
    """
    if isinstance(priors, str) and priors in {"equal", "empirical"}:
        return "equal" if priors == "equal" else "empirical"
    readers: list[Callable[[Any, Labels], Floats]] = [_read_by_name]
    if allow_other_keys:
        readers.append(_read_by_key)
    for read_values in readers:
        with suppress(KeyError, TypeError, ValueError):
            weights = read_values(priors, classes)
            if _are_valid(weights, classes):
                return weights
    raise InputError(
        f"priors must be 'equal', 'empirical', or a positive weight for each of the classes {format_list(classes)} "
        f"({_describe_forms(classes)}); got {priors!r}.",
        parameter="priors",
    )


def parse_costs(costs: Any, classes: Labels) -> Floats:
    """Return the misclassification cost of each class. A class that a mapping or string omits has cost 1."""
    with suppress(TypeError, ValueError):
        values = _read_by_name(costs, classes, default=1.0)
        if _are_valid(values, classes):
            return values
    raise InputError(
        f"costs must give a positive number for any of the classes {format_list(classes)} "
        f"({_describe_forms(classes)}); got {costs!r}.",
        parameter="costs",
    )


def _read_by_name(user_values: Any, classes: Labels, default: float = np.nan) -> Floats:
    """Return the values of a sequence, or of a string or mapping whose keys all match class names as strings."""
    if isinstance(user_values, str):
        user_values = dict(assignment.rsplit("=", 1) for assignment in user_values.split(","))
    if not hasattr(user_values, "items"):
        return np.array(user_values, dtype=float)
    value_by_name = dict(user_values.items())
    names = [str(name).strip() for name in value_by_name]
    indices = find_columns(names, list(map(str, classes.tolist())))
    values = np.full(len(classes), default)
    # An unknown name has the index None, which raises TypeError here.
    values[np.array(indices, np.intp)] = list(value_by_name.values())
    return values


def _read_by_key(user_values: Any, classes: Labels) -> Floats:
    """Return the value of each class in a mapping that may have other keys, or those of a series indexed from 0."""
    if isinstance(user_values, Mapping):
        return np.array([user_values[key] for key in classes.tolist()], dtype=float)
    if not hasattr(user_values, "items"):
        raise TypeError(f"user_values must be a mapping or a series; got {type(user_values).__name__}.")
    value_by_index = dict(user_values.items())
    return np.array([value_by_index[index] for index in range(len(user_values))], dtype=float)


def _are_valid(values: Floats, classes: Labels) -> bool:
    """Return whether `values` has one entry per class, each in the open interval (0, `_MAX_VALUE`)."""
    return values.shape == classes.shape and bool(((values > 0) & (values < _MAX_VALUE)).all())


def _describe_forms(classes: Labels) -> str:
    return f"a list in that order, a dict, or text such as {classes[0]}=0.9,{classes[-1]}=0.1"
