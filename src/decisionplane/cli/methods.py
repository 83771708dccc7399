"""The `methods` command."""

import json
from typing import Any

from decisionplane.model_selection.method import MethodSpec
from decisionplane.model_selection.registry import METHODS


def run_methods_command(*, as_json: bool) -> None:
    """Print the registered methods, one per line or as a JSON list."""
    if as_json:
        print(json.dumps([_encode_method(method) for method in METHODS], indent=1))
        return
    for method in METHODS:
        restriction = ", for two classes" if method.is_binary_only else ""
        setting = f"; {method.name}:X fixes {method.tuning.description}" if method.tuning else ""
        secondary_settings = "".join(f"; a further :X {text}" for text in _describe_secondary_settings(method))
        print(f"{method.name:<22}{method.title}{restriction}{setting}{secondary_settings}")


def _describe_secondary_settings(method: MethodSpec) -> list[str]:
    return [f"{setting.description} ({setting.default} by default)" for setting in method.secondary_settings]


def _encode_method(method: MethodSpec) -> dict[str, Any]:
    return {
        "name": method.name,
        "title": method.title,
        "estimator": method.estimator_name,
        "setting": method.tuning.description if method.tuning else None,
        "secondary_settings": _describe_secondary_settings(method),
        "by_default": method.is_default,
        "two_classes_only": method.is_binary_only,
        "takes_target": method.one_class_parameters is not None,
    }
