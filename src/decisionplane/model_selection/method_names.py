"""Parsing of the `method` option: one or several names, each with optional fixed settings, or classifiers."""

import re
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from decisionplane.exceptions import InputError
from decisionplane.model_selection.method import MethodSpec
from decisionplane.model_selection.registry import METHODS
from decisionplane.utils.formatting import format_count


class NamedMethod(NamedTuple):
    """A registered method, and the values that the user fixed.

    Attributes
    ----------
    spec : MethodSpec
        The method.
    setting : float or None
        The value of its `tuning` hyperparameter, or None if all its hyperparameters are tuned.
    secondary_values : mapping
        The value of each of its `secondary_settings` by name. It is empty if `setting` is None.
    """

    spec: MethodSpec
    setting: float | None = None
    secondary_values: Mapping[str, Any] = MappingProxyType({})


def split_methods(method: Any) -> list[Any]:
    """Return the names and classifiers in `method`, which is one of them or a list. Commas also separate names."""
    items = []
    for item in method if isinstance(method, list | tuple) else [method]:
        if isinstance(item, str):
            items += [name.strip() for name in item.split(",")]
        else:
            items.append(item)
    if not items:
        raise InputError(f"method must name at least one method; got {method!r}.", parameter="method")
    return items


def is_all_methods(method: Any) -> bool:
    """Return whether the `method` option is "all" alone, ignoring case and surrounding spaces."""
    return all(isinstance(item, str) and item.lower() == "all" for item in split_methods(method))


def parse_methods(method: Any) -> list[Any]:
    """Return a `NamedMethod` for each name in the `method` option, and each classifier unchanged, without repeats."""
    methods = []
    for item in split_methods(method):
        parsed = find_method(item) if isinstance(item, str) else item
        if parsed not in methods:
            methods.append(parsed)
    return methods


def find_method(text: str) -> NamedMethod:
    """Return the method that `text` names, as in "plsda", "plsda:3" or "plsda:3:lda".

    The name is that of a method or of its estimator class. Case and characters other than letters are ignored.
    """
    name, *value_texts = text.removesuffix(":").split(":")
    method = _find_method_by_name(name)
    if not value_texts:
        return NamedMethod(method)
    setting_text, *secondary_texts = value_texts
    if method.tuning is None:
        raise InputError(f"method '{method.name}' has no setting. Leave out '{text[len(name) :]}'.", parameter="method")
    if len(secondary_texts) > len(method.secondary_settings):
        setting_count = format_count(1 + len(method.secondary_settings), "setting")
        raise InputError(f"method '{text}' is invalid: '{method.name}' has only {setting_count}.", parameter="method")

    def parse_value(value_text: str, value_type: type, is_valid: Callable[[Any], bool], description: str) -> Any:
        try:
            value = value_type(value_text.strip().lower())
        except ValueError:
            value = float("nan")
        if not is_valid(value):
            raise InputError(f"method '{text}' is invalid: '{value_text}' must be {description}.", parameter="method")
        return value

    setting = parse_value(setting_text, float, method.tuning.is_valid, method.tuning.description)
    secondary_values = {secondary.parameter_name: secondary.default for secondary in method.secondary_settings}
    for secondary, value_text in zip(method.secondary_settings, secondary_texts, strict=False):
        value = parse_value(value_text, type(secondary.default), secondary.is_valid, secondary.description)
        secondary_values[secondary.parameter_name] = value
    return NamedMethod(method, setting, secondary_values)


def _find_method_by_name(name: str) -> MethodSpec:
    """Return the first method whose name or estimator class matches `name`, or raise InputError."""
    key = _normalise_name(name)
    for method in METHODS:
        if key in {_normalise_name(method.name), _normalise_name(method.estimator_name)}:
            return method
    if key == "all":
        raise InputError("method 'all' takes no setting, and cannot be combined with others.", parameter="method")
    method_names = ", ".join(method.name for method in METHODS)
    raise InputError(f"There is no method '{name}'. Choose from {method_names}, or all.", parameter="method")


def _normalise_name(name: str) -> str:
    return re.sub(r"[^a-z]", "", name.lower())
