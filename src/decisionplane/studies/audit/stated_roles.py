"""The roles that the keywords `batches`, `order` and `covariate` of a study state."""

from dataclasses import replace
from typing import Any

import numpy as np

from decisionplane.data.dataset import Dataset, check_column_shape, to_column
from decisionplane.data.metadata import MetadataColumn, StatedRole, build_metadata_column
from decisionplane.exceptions import InputError
from decisionplane.studies.options import StudyOptions
from decisionplane.utils.formatting import format_list


def apply_stated_roles(data: Dataset, options: StudyOptions) -> Dataset:
    """Return `data` with the batches, the order and the covariates of `options`, or with their searches disabled."""
    if _is_disabled(options.batches):
        metadata = tuple(
            replace(column, stated_role=None) if column.stated_role == "batch" else column for column in data.metadata
        )
        data = replace(
            data, batches=None, batch_name=None, metadata=metadata, options={**data.options, "batch": "none"}
        )
    elif isinstance(options.batches, str):
        data = _state_columns(data, [_find_column(data, options.batches, "batch")])
        cells = data.metadata[-1].cells.tolist()
        data = replace(data, batches=to_column(cells, "batches", len(data.X)), batch_name=options.batches)
    elif options.batches is not None:
        data = replace(data, batches=to_column(options.batches, "batches", len(data.X)), batch_name=None)

    values_by_role: dict[StatedRole, Any] = {"order": options.order, "covariate": options.covariate}
    for role, value in values_by_role.items():
        if _is_disabled(value):
            data = replace(data, options={**data.options, role: "none"})
        elif value is not None:
            data = _state_columns(data, _resolve_columns(data, value, role))
    return data


def _is_disabled(value: Any) -> bool:
    return isinstance(value, str) and value.lower() == "none"


def _state_columns(data: Dataset, columns: list[MetadataColumn]) -> Dataset:
    """Return `data` with `columns` as its last metadata columns, in place of any of the same name."""
    names = {column.name for column in columns}
    return replace(data, metadata=(*(column for column in data.metadata if column.name not in names), *columns))


def _resolve_columns(data: Dataset, value: Any, role: StatedRole) -> list[MetadataColumn]:
    """Return the columns that `value` holds or names: a name, a list of names, one column, or columns by name."""
    row_count = len(data.X)
    if isinstance(value, str):
        return [_find_column(data, value, role)]
    if isinstance(value, list | tuple) and len(value) != row_count and all(isinstance(name, str) for name in value):
        return [_find_column(data, name, role) for name in value]
    if isinstance(value, dict) or hasattr(value, "columns"):
        values_by_name = {str(name): value[name] for name in getattr(value, "columns", value)}
    else:
        values_by_name = {str(getattr(value, "name", None) or role): value}
    for values in values_by_name.values():
        check_column_shape(np.shape(values), role, row_count)
    return [build_metadata_column(name, values, role) for name, values in values_by_name.items()]


def _find_column(data: Dataset, name: str, role: StatedRole) -> MetadataColumn:
    """Return the metadata column `name` of `data` with the stated `role`, or raise InputError."""
    for column in data.metadata:
        if column.name == name:
            return build_metadata_column(name, column.cells, role)
    parameter = "batches" if role == "batch" else role
    if name in data.column_names:
        hint = f"'{name}' is a feature; state its role when reading, as in dp.read(path, {role}={name!r})."
    else:
        hint = f"The metadata columns are {format_list([column.name for column in data.metadata]) or 'none'}."
    raise InputError(f"{parameter} must name a metadata column; got {name!r}. {hint}", parameter=parameter)
