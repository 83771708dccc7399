"""Versioned JSON documents (models and certificates), and conversion to JSON types."""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from decisionplane.exceptions import InputError


def format_document(document: Mapping[str, Any]) -> str:
    """Return `document` as JSON text with one line per top-level key."""
    lines = (f' "{key}": {json.dumps(value, allow_nan=False)}' for key, value in document.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def read_document(path: Path, format_name: str, max_version: int, document_kind: str, hint: str) -> dict[str, Any]:
    """Return the JSON object in `path`, whose format must be `format_name` with a version up to `max_version`.

    `document_kind` names the file type in error messages, and `hint` is appended to them.
    """
    try:
        document = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. {hint}") from error
    except (ValueError, RecursionError) as error:
        location = f" at line {error.lineno}, column {error.colno}" if isinstance(error, json.JSONDecodeError) else ""
        raise InputError(
            f"{path} is damaged or not a {document_kind} file: it is not JSON{location}. {hint}"
        ) from error
    if not isinstance(document, dict) or document.get("format") != format_name:
        raise InputError(f"{path} is not a decisionplane {document_kind} file. {hint}")
    version = document.get("format_version", max_version)
    if version not in range(1, max_version + 1):
        raise InputError(
            f"{path} has format version {version}, and this release reads up to version {max_version}. "
            "Upgrade decisionplane, or restore the file from a copy."
        )
    return document


def to_json_value(value: Any) -> Any:
    """Return `value` converted recursively to JSON types, with None for NaN and infinity."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: to_json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json_value(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value
