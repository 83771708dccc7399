"""Validation of scalar parameters."""

from numbers import Integral, Real
from typing import Any

from decisionplane.exceptions import InputError
from decisionplane.utils.formatting import format_list

# The range of a weight or other positive parameter.
MIN_POSITIVE_PARAMETER = 1e-100
MAX_POSITIVE_PARAMETER = 1e100


def check_integer(name: str, value: Any, minimum: int) -> int:
    """Return `value` as an int, or raise `InputError` unless it is an integer of at least `minimum`.

    `name` is the parameter's name, optionally followed by a qualifier such as "for class 'a'".
    """
    if not isinstance(value, Integral) or int(value) < minimum:
        parameter, _, _ = name.partition(" ")
        raise InputError(f"{name} must be an integer of at least {minimum}; got {value!r}.", parameter=parameter)
    return int(value)


def is_number_between(value: Any, minimum: float, maximum: float) -> bool:
    """Return whether `value` is a real number in [`minimum`, `maximum`]."""
    return isinstance(value, Real) and minimum <= float(value) <= maximum


def is_positive(value: Any) -> bool:
    """Return whether `value` is a number in the range of a positive parameter."""
    return is_number_between(value, MIN_POSITIVE_PARAMETER, MAX_POSITIVE_PARAMETER)


def check_positive_number(name: str, value: Any) -> float:
    """Return the `value` of the parameter `name` as a float, or raise `InputError` unless it is positive and finite."""
    if not is_positive(value):
        raise InputError(f"{name} must be a positive, finite number; got {value!r}.", parameter=name)
    return float(value)


def check_number_between(name: str, value: Any, minimum: float, maximum: float) -> float:
    """Return the `value` of the parameter `name` as a float, or raise `InputError` if outside [minimum, maximum]."""
    if not is_number_between(value, minimum, maximum):
        raise InputError(f"{name} must be a number from {minimum:g} to {maximum:g}; got {value!r}.", parameter=name)
    return float(value)


def check_choice(name: str, value: Any, *choices: str) -> None:
    """Raise `InputError` unless the `value` of the parameter `name` is one of `choices`."""
    if not (isinstance(value, str) and value in choices):
        raise InputError(f"{name} must be one of {format_list(choices)}; got {value!r}.", parameter=name)
