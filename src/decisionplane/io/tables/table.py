"""Construction of a `RawTable` from a table's layout and its column roles."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from decisionplane.data.axis import parse_axis, parse_axis_position
from decisionplane.data.dataset import Dataset
from decisionplane.data.metadata import MetadataColumn, parse_metadata_column
from decisionplane.data.schema import Schema
from decisionplane.data.units import parse_axis_unit, parse_signal_unit
from decisionplane.exceptions import InputError
from decisionplane.io.options import ReadOptions
from decisionplane.io.raw_table import RawTable
from decisionplane.io.tables.body import TableBody, read_body
from decisionplane.io.tables.cells import NumberFormat
from decisionplane.io.tables.column_kinds import find_label_candidates, is_text_column
from decisionplane.io.tables.layout import TableLayout
from decisionplane.io.tables.roles import ColumnRoles
from decisionplane.io.tables.summary_rows import SummaryRowDetector
from decisionplane.utils.arrays import Labels, Mask
from decisionplane.utils.formatting import format_list

_ID_CHECK_ROWS = 250
_MAX_LISTED_COLUMNS = 12
# The columns that describe features in the transposed tables of mass spectrometry software.
_FEATURE_METADATA_PATTERN = re.compile(
    r"(row |average )?(m/?z|rt|retention time|id|npeaks|mass)[ _.]?(min|max|med|\(min\))?", re.IGNORECASE
)


def build_raw_table(
    layout: TableLayout,
    roles: ColumnRoles,
    read_options: ReadOptions,
    is_last_chunk: bool = True,
    summary_detector: SummaryRowDetector | None = None,
) -> RawTable:
    """Parse the body of `layout`, and return its rows with each column in its role.

    The consecutive chunks of a table share one `summary_detector`.
    """
    body = read_body(layout, roles.features, roles.text_indices, read_options)
    for feature_index, column in enumerate(roles.features):
        if not layout.header[column] and not np.isnan(body.numbers[:, feature_index]).all():
            raise InputError(f"{layout.name}: {layout.describe_column(column)} has values but no name. Name it.")

    def format_location(row: int) -> str:
        return layout.format_location(int(body.line_numbers[row]))

    def suggest_label_columns() -> list[str]:
        other_columns = [column for column in range(len(layout.header)) if column != roles.label]
        return [layout.header[column] for column in find_label_candidates(layout, other_columns)]

    row_errors = {
        row: f"{format_location(row)}: {error.message}. {error.hint}" for row, error in body.row_errors.items()
    }
    summary_detector = summary_detector or SummaryRowDetector(uses_format_1_rules=read_options.uses_format_1_rules)
    is_summary = summary_detector.find_rows(body, roles.id, roles.label, is_last_chunk)
    for row in np.flatnonzero(is_summary).tolist():
        row_errors[row] = f"{format_location(row)}: it is a summary of the rows above or a remark, not a sample."
    exclusion_masks = {"of totals, averages or remarks": is_summary}
    if layout.is_transposed and roles.id is not None:
        is_metadata = [bool(_FEATURE_METADATA_PATTERN.fullmatch(name)) for name in body.text_columns[roles.id]]
        exclusion_masks["about the features"] = np.array(is_metadata)
    is_sample = ~np.logical_or.reduce(list(exclusion_masks.values()))
    metadata = _build_metadata(layout, roles, body, is_sample, read_options)
    return RawTable(
        data=_build_dataset(layout, roles, body, row_errors, metadata),
        format_location=format_location,
        misaligned_rows=frozenset(row for row, error in body.row_errors.items() if error.is_ragged),
        exclusion_masks=exclusion_masks,
        sample_types=_get_text_column(body, roles.sample_type),
        structures=_get_text_column(body, roles.smiles),
        suggest_label_columns=suggest_label_columns,
        line_numbers=body.line_numbers,
        has_decimal_comma=body.has_decimal_comma,
    )


def _get_text_column(body: TableBody, column: int | None) -> Labels | None:
    """Return the cells of `column`, or None if `column` is None."""
    return None if column is None else body.text_columns[column]


def _get_display_name(layout: TableLayout, column: int) -> str:
    """Return the name of `column`, or a reference by number if it has none."""
    return layout.header[column] or layout.describe_column(column)


def _build_metadata(
    layout: TableLayout, roles: ColumnRoles, body: TableBody, is_sample: Mask, read_options: ReadOptions
) -> tuple[MetadataColumn, ...]:
    """Return the columns `roles.metadata` that have a value in the rows `is_sample`, apart from IDs that are text."""
    metadata = []
    for column in roles.metadata:
        stated_role = roles.stated_roles.get(column, "batch" if column == roles.batch else None)
        preview_cells = layout.get_preview_cells(column)
        has_decimal_comma = body.has_decimal_comma
        if has_decimal_comma is None:
            has_decimal_comma = layout.cell_source.delimiter != "," and any("," in cell for cell in preview_cells)
        number_format = NumberFormat(has_decimal_comma, is_user_specified=bool(read_options.decimal))
        parse_cells = partial(
            parse_metadata_column,
            _get_display_name(layout, column),
            stated_role=stated_role,
            missing_markers=layout.missing_markers,
            parse_cell=number_format.parse_number,
        )
        cells = body.text_columns[column]
        if column == roles.id and not stated_role:
            first_cells = cells[:_ID_CHECK_ROWS][is_sample[:_ID_CHECK_ROWS]]
            if parse_cells(first_cells).numbers is None:
                continue
        metadata_column = parse_cells(cells if is_sample.all() else np.where(is_sample, cells, ""))
        if (metadata_column.cells != "").any():
            metadata.append(metadata_column)
    return tuple(metadata)


def _format_exclusion_notes(layout: TableLayout, roles: ColumnRoles) -> list[str]:
    """Return the notes on the numeric columns that are not features, although no option excludes them."""
    notes = []
    if roles.set_aside:
        names = [_get_display_name(layout, column) for column in roles.set_aside]
        notes.append(format_set_aside_note(names, "apart from the block of measurements"))
    ignored = set(roles.ignored)
    columns = [column for column in roles.excluded if column not in ignored]
    # If a table has no features, the error that follows must name its columns of text too.
    if roles.features or roles.smiles is not None:
        columns = [
            column for column in columns if any(layout.get_preview_cells(column)) and not is_text_column(layout, column)
        ]
    if columns:
        names = [_get_display_name(layout, column) for column in columns]
        notes.append(f"Not used as features: {format_list(names, _MAX_LISTED_COLUMNS)}. `features` overrides that.")
    return notes


def format_set_aside_note(names: Sequence[str], reason: str) -> str:
    """Return the note that the numeric columns `names` are metadata, with the phrase `reason`."""
    return (
        f"Not used as features ({reason}): {format_list(names, _MAX_LISTED_COLUMNS)}. "
        'To keep such columns, give `features="none"`, or name the features with `features`.'
    )


def _build_dataset(
    layout: TableLayout,
    roles: ColumnRoles,
    body: TableBody,
    row_errors: dict[int, str],
    metadata: tuple[MetadataColumn, ...],
) -> Dataset:
    """Return all rows of `body` as a dataset."""

    def get_name(column: int | None) -> str | None:
        return None if column is None else layout.header[column]

    def get_non_empty_column(column: int | None) -> Labels | None:
        cells = _get_text_column(body, column)
        return None if cells is None or (cells == "").all() else cells

    def make_ids(column: int) -> Labels:
        """Return `column` with each empty cell replaced by its location, so that those rows do not form a group."""
        cells = body.text_columns[column]
        if (cells != "").all():
            return cells
        locations = [f"({layout.format_location(line_number)})" for line_number in body.line_numbers.tolist()]
        return np.where(cells == "", locations, cells)

    notes = list(layout.notes)
    if body.has_decimal_comma:
        notes.append("Numbers were read with decimal commas.")
    notes += roles.notes
    notes += _format_exclusion_notes(layout, roles)
    return Dataset(
        X=body.numbers,
        censored=body.censored,
        y=_get_text_column(body, roles.label),
        groups=get_non_empty_column(roles.group),
        batches=get_non_empty_column(roles.batch),
        ids=None if roles.id is None else make_ids(roles.id),
        other_ids=tuple(map(make_ids, roles.other_ids)),
        folds=_get_text_column(body, roles.folds),
        feature_names=tuple(layout.header[column] for column in roles.features),
        schema=replace(_build_schema(layout, roles, body), structure_column=get_name(roles.smiles)),
        label_name=get_name(roles.label),
        group_name=get_name(roles.group),
        batch_name=get_name(roles.batch),
        source=layout.name,
        notes=tuple(notes),
        row_errors=row_errors,
        ignored_columns=tuple(_get_display_name(layout, column) for column in roles.excluded),
        metadata=metadata,
        user_ignored_columns=tuple(layout.header[column] for column in roles.ignored),
    )


def _build_schema(layout: TableLayout, roles: ColumnRoles, body: TableBody) -> Schema:
    """Return a schema with the units of the features and, if their names are a spectral axis, of that axis."""
    units = [layout.units[column] for column in roles.features]
    names = [layout.header[column] for column in roles.features]
    first_position = None if parse_axis(names) is None else parse_axis_position(names[0])
    if not first_position:
        return Schema(units=tuple(units) if any(units) else ())
    # The units row can describe the axis or the values. A transposed table names the axis unit in its corner cell.
    corner_cell = layout.header[layout.first_column] if layout.is_transposed else ""
    axis_units = first_position.unit or parse_axis_unit(units[0]) or parse_axis_unit(corner_cell)
    max_value = float(np.fmax.reduce(body.numbers, axis=None)) if any(units) else 0
    signal_unit_by_text = {
        text: "" if parse_axis_unit(text) else parse_signal_unit(text, max_value) or text for text in set(units)
    }
    signal_units = tuple(signal_unit_by_text[text] for text in units)
    return Schema(axis_units=axis_units, units=signal_units if any(signal_units) else ())
