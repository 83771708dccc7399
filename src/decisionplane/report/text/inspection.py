"""The description of a dataset that the `inspect` command prints."""

from collections import Counter
from typing import Any

import numpy as np

from decisionplane.data.dataset import Dataset
from decisionplane.report.text.roles import ROLE_TITLES
from decisionplane.report.text.rows import TextRow
from decisionplane.studies.audit.findings import Role
from decisionplane.studies.audit.structure import find_sample_structure, list_column_roles
from decisionplane.utils.formatting import format_count, format_list
from decisionplane.utils.json_documents import to_json_value

_PREVIEW_ROW_COUNT = 3
_PREVIEW_COLUMN_COUNT = 6
_MAX_LISTED_FEATURES = 12
_MAX_LISTED_CLASSES = 30
_MAX_LISTED_COLUMNS = 30
_MAX_LISTED_UNITS = 5


def inspect_dataset(data: Dataset) -> dict[str, Any]:
    """Return the size, classes, column roles, value range, notes and first rows of `data` as JSON values."""
    if data.y is None:
        class_counts = {}
        labels = np.zeros(len(data.X), np.intp)
        notes = [*data.notes, data.unlabelled_reason]
    else:
        class_counts = dict(sorted(Counter(data.y.tolist()).items()))
        labels = np.searchsorted(list(class_counts), data.y)
        notes = list(data.notes)
    grouping = None
    roles = {}
    if len(data.X) > 1:
        structure = find_sample_structure(data, labels, groups=None, seed=0)
        grouping = structure.grouping
        roles = list_column_roles(structure, np.array(list(class_counts)), labels)
    is_censored = np.False_ if data.censored is None else data.censored != 0
    axis = data.axis
    description = {
        "source": data.source,
        "samples": len(data.X),
        "independent_samples": int(grouping.codes.max()) + 1 if grouping else 1,
        "features": data.X.shape[1],
        "classes": list(class_counts),
        "class_counts": class_counts,
        "label": data.label_name,
        "group": data.group_name,
        "batch": data.batch_name,
        "roles": roles,
        "axis": None if axis is None else {"first": axis[0], "last": axis[-1], "units": data.schema.axis_units or None},
        "units": sorted({unit for unit in data.schema.units if unit}),
        "range": [np.fmin.reduce(data.X, axis=None), np.fmax.reduce(data.X, axis=None)],
        "missing_values": (np.isnan(data.X) & ~is_censored).sum(),
        "censored_values": is_censored.sum(),
        "unlabelled": data.unlabelled.row_names if data.unlabelled else [],
        "ignored_columns": data.ignored_columns,
        "grouping": grouping.description if grouping else None,
        "notes": notes,
        "feature_names": data.column_names,
        "first_rows": [
            {"id": data.row_names[row], "class": None if data.y is None else data.y[row], "values": values}
            for row, values in enumerate(data.X[:_PREVIEW_ROW_COUNT, :_PREVIEW_COLUMN_COUNT])
        ],
    }
    return {key: to_json_value(value) for key, value in description.items()}


def build_inspection_rows(description: dict[str, Any]) -> list[TextRow]:
    """Return the terminal rows for a `description` from `inspect_dataset`, without the empty ones."""
    size = f"{format_count(description['samples'], 'row')}, {format_count(description['features'], 'feature')}"
    minimum, maximum = description["range"]
    units = ", ".join(description["units"][:_MAX_LISTED_UNITS])
    roles = description["roles"]
    ignored_columns = [name for name in description["ignored_columns"] if name not in roles]
    rows = [
        ("Data", f"{description['source']}: {size}"),
        ("Classes", _format_class_counts(description)),
        ("Features", _describe_features(description)),
        ("Values", f"from {_format_value(minimum)} to {_format_value(maximum)} {units}"),
        ("Groups", description["grouping"]),
        *_build_section("Columns", _format_roles(roles)),
        ("Ignored", format_list(ignored_columns, _MAX_LISTED_COLUMNS)),
        *_build_section("Rows", _format_preview_rows(description)),
        *_build_section("Notes", description["notes"]),
    ]
    return [(heading, text.strip()) for heading, text in rows if text]


def _format_class_counts(description: dict[str, Any]) -> str:
    """Return text such as "a (12), b (30), from 'class'", cut off after `_MAX_LISTED_CLASSES` classes."""
    classes = [f"{name} ({count:,})" for name, count in description["class_counts"].items()]
    if not classes:
        return "none"
    text = ", ".join(classes[:_MAX_LISTED_CLASSES])
    if len(classes) > _MAX_LISTED_CLASSES:
        text += ", ..."
    if description["label"]:
        text += f", from '{description['label']}'"
    return text


def _format_roles(roles: dict[str, Role]) -> list[str]:
    """Return a line for each role that occurs, with its columns."""
    names_by_role: dict[Role, list[str]] = {}
    for name, role in roles.items():
        names_by_role.setdefault(role, []).append(name)
    return [f"{ROLE_TITLES[role]}: {format_list(names, _MAX_LISTED_COLUMNS)}" for role, names in names_by_role.items()]


def _describe_features(description: dict[str, Any]) -> str:
    axis = description["axis"]
    if axis is None:
        return format_list(description["feature_names"], _MAX_LISTED_FEATURES)
    return f"an axis from {axis['first']:g} to {axis['last']:g} {axis['units'] or ''}"


def _format_preview_rows(description: dict[str, Any]) -> list[str]:
    ellipsis = " ..." if description["features"] > _PREVIEW_COLUMN_COUNT else ""
    lines = []
    for row in description["first_rows"]:
        values = " ".join(map(_format_value, row["values"]))
        lines.append(f"{row['id']} ({row['class'] or 'no class'}): {values}{ellipsis}")
    return lines


def _build_section(heading: str, lines: list[str]) -> list[TextRow]:
    """Return one row per line, with `heading` on the first only."""
    return [(heading if index == 0 else "", line) for index, line in enumerate(lines)]


def _format_value(value: float | None) -> str:
    return "missing" if value is None else f"{value:.6g}"
