"""Assignment of a role to each column of a table: label, ID, group, feature and so on."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain

from decisionplane.data.alignment import select_columns_to_read
from decisionplane.data.axis import find_axes
from decisionplane.data.columns import find_columns, find_duplicates
from decisionplane.data.metadata import StatedRole
from decisionplane.exceptions import InputError
from decisionplane.io.options import DEFAULT_LABEL_NAMES, ModelInputSpec, ReadOptions, require_column, select_columns
from decisionplane.io.tables.blocks import (
    are_unrelated_to_structures,
    find_columns_outside_block,
    select_unused_metadata,
)
from decisionplane.io.tables.column_kinds import (
    BATCH_NAME_PATTERN,
    GROUP_NAME_PATTERN,
    SAMPLE_TYPE_NAME_PATTERN,
    SMILES_NAME_PATTERN,
    find_counter_columns,
    find_label_candidates,
    has_control_markers,
    has_counter_name,
    has_few_large_groups,
    has_id_name,
    has_matching_name,
    has_specimen_name,
    is_metadata_column,
    is_restarting_counter,
    is_text_column,
)
from decisionplane.io.tables.layout import TableLayout
from decisionplane.io.tables.summary_rows import list_preview_ids
from decisionplane.utils.formatting import format_list

# With this many numeric columns, a table holds descriptors, and its SMILES only identify the rows.
MIN_DESCRIPTOR_COUNT = 10
# More label candidates than this suggest that the table is transposed.
_MAX_PLAUSIBLE_LABEL_CANDIDATES = 3


@dataclass
class ColumnRoles:
    """The column index for each role, or None if no column has that role.

    `other_ids` are further columns that can identify specimens. `excluded` are the non-blank columns that are neither
    features nor the label, ID, group, batch, folds or SMILES. `ignored` are the columns that the user's options
    removed from the features. `set_aside` are the numeric columns that stand apart from the measurements. `metadata`
    are the columns of `Dataset.metadata`, and `stated_roles` has the order and the covariates among them. `notes` are
    the assumptions made.
    """

    label: int | None = None
    id: int | None = None
    group: int | None = None
    batch: int | None = None
    folds: int | None = None
    smiles: int | None = None
    sample_type: int | None = None
    other_ids: list[int] = field(default_factory=list)
    features: list[int] = field(default_factory=list)
    excluded: list[int] = field(default_factory=list)
    ignored: list[int] = field(default_factory=list)
    set_aside: list[int] = field(default_factory=list)
    metadata: list[int] = field(default_factory=list)
    stated_roles: dict[int, StatedRole] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def text_indices(self) -> list[int]:
        """The sorted indices of the columns that are read as text."""
        columns = (self.label, self.id, self.group, self.batch, self.folds, self.smiles, self.sample_type)
        all_columns = (*columns, *self.other_ids, *self.metadata, *self.stated_roles)
        return sorted({column for column in all_columns if column is not None})


def assign_training_roles(
    layout: TableLayout, read_options: ReadOptions, key_column: int | None = None, has_labels: bool = True
) -> ColumnRoles:
    """Return the column roles of a training table: those in `read_options`, and the others by detection.

    `key_column` is the ID column, if it is known. If `has_labels` is False, the classes come from another source.
    """
    header = layout.header
    roles = _resolve_user_roles(layout, read_options, key_column)
    user_ignored = select_columns(header, read_options.ignore, "ignore", layout.name)
    user_features = select_columns(header, read_options.get_column_patterns("features"), "features", layout.name)
    if has_labels and roles.label is None:
        roles.label = _find_default_label_column(layout, user_ignored)

    unassigned = sorted(set(range(len(header))).difference(user_ignored, roles.text_indices))
    candidates = [column for column in unassigned if not has_id_name(layout, column)]
    counters = find_counter_columns(layout, candidates)
    candidates = [column for column in candidates if column not in counters]
    if read_options.smiles is None:
        roles.smiles = _find_column_by_pattern(layout, unassigned, SMILES_NAME_PATTERN)
    if has_labels and roles.label is None:
        reserved = {roles.smiles, *user_features}
        roles.label = _infer_label_column(layout, [column for column in candidates if column not in reserved])
        if roles.label is not None:
            roles.notes.append(f"'{header[roles.label]}' was taken as the class; `label` chooses another.")
    elif roles.label is not None and roles.label in {roles.group, roles.folds, roles.batch}:
        raise InputError(f"'{header[roles.label]}' is the class, so it cannot also give the groups, batches or folds.")
    elif roles.label in roles.stated_roles:
        raise InputError(f"'{header[roles.label]}' is the class, so it cannot also be the order or a covariate.")
    available = [column for column in unassigned if column != roles.label and column not in user_features]
    _assign_metadata_roles(layout, roles, available, read_options)

    assigned = set(roles.text_indices)
    measurements = [
        column
        for column in candidates
        if not (column in assigned or is_metadata_column(layout, column))
        and not is_text_column(layout, column, annotations_are_text=read_options.uses_format_1_rules)
    ]
    numeric_columns = sorted([*measurements, *_find_measurement_candidates(layout, user_ignored - assigned)])
    outside_columns = find_columns_outside_block(layout, numeric_columns)
    if user_features:
        roles.features = sorted(user_features - assigned - user_ignored)
        user_ignored |= set(measurements) - user_features
    else:
        _assign_default_features(layout, roles, measurements, outside_columns, read_options)
    id_candidates = set(unassigned).difference(measurements, assigned, user_features)
    id_candidates.update(column for column in roles.stated_roles if has_id_name(layout, column))
    _assign_ids(layout, roles, sorted(id_candidates), counters)
    if duplicates := find_duplicates([header[column] for column in roles.features if header[column]]):
        raise InputError(
            f"{layout.name} has more than one column named {format_list(duplicates)}. Rename or remove one."
        )
    _assign_unused_columns(layout, roles, user_ignored, read_options)
    unused_columns = sorted(set(numeric_columns).difference(roles.features, outside_columns))
    unused_metadata = select_unused_metadata(layout, unused_columns, roles.features, user_ignored)
    _assign_metadata_columns(layout, roles, set(unused_columns).difference(unused_metadata))
    return roles


def assign_prediction_roles(
    layout: TableLayout, read_options: ReadOptions, input_spec: ModelInputSpec, key_column: int | None
) -> ColumnRoles:
    """Return the column roles of a table to predict: the features of `input_spec`, and its label and group if present.

    `key_column` is the ID column, if it is known.
    """
    roles = _resolve_user_roles(layout, read_options, key_column)
    needs_structures = bool(input_spec.schema.fingerprint)
    if not needs_structures:
        roles.features = select_columns_to_read(input_spec.feature_names, layout.header, layout.name)
    unassigned = sorted(set(range(len(layout.header))).difference(roles.features, roles.text_indices))

    def find_unassigned_column(*names: str | None) -> int | None:
        columns = (find_columns([name], layout.header)[0] for name in names if name)
        return next((column for column in columns if column in unassigned), None)

    if roles.label is None:
        roles.label = find_unassigned_column(input_spec.label_name, *DEFAULT_LABEL_NAMES)
    roles.group = find_unassigned_column(input_spec.group_name)
    if roles.smiles is None and (needs_structures or read_options.substructure):
        roles.smiles = find_unassigned_column(input_spec.schema.structure_column)
        if roles.smiles is None:
            roles.smiles = _find_column_by_pattern(layout, unassigned, SMILES_NAME_PATTERN)
        if roles.smiles is None and needs_structures:
            raise InputError(f"The model needs structures, and {layout.name} has no column 'smiles'. Give `smiles`.")
    id_candidates = [column for column in unassigned if column not in {roles.label, roles.smiles}]
    _assign_ids(layout, roles, id_candidates, find_counter_columns(layout, id_candidates))
    if input_spec.needs_metadata:
        unused_columns = _find_measurement_candidates(layout, set(id_candidates))
        unused_metadata = select_unused_metadata(layout, unused_columns, roles.features, user_ignored=set())
        _assign_metadata_columns(layout, roles, set(unused_columns).difference(unused_metadata))
    return roles


def _resolve_user_roles(layout: TableLayout, read_options: ReadOptions, key_column: int | None) -> ColumnRoles:
    """Return the ID, label, group, batch, order, covariate, fold and SMILES columns that `read_options` names.

    The ID defaults to `key_column`.
    """

    def resolve_column(role: str) -> int | None:
        """Return the index of the column named for `role`, or None. Raise InputError if it does not exist."""
        name = read_options.get_column_name(role)
        if name is None:
            return None
        # Without a column of that name, scaffolds are computed from the structures.
        if role == "group" and name.lower() == "scaffold" and not layout.has_column(name):
            return None
        return require_column(layout.header, name, role, layout.name)

    covariates = select_columns(layout.header, read_options.get_column_patterns("covariate"), "covariate", layout.name)
    stated_roles: dict[int, StatedRole] = dict.fromkeys(sorted(covariates), "covariate")
    if (order_column := resolve_column("order")) is not None:
        stated_roles[order_column] = "order"
    id_column = resolve_column("id")
    return ColumnRoles(
        id=key_column if id_column is None else id_column,
        label=resolve_column("label"),
        group=resolve_column("group"),
        batch=resolve_column("batch"),
        folds=resolve_column("folds"),
        smiles=resolve_column("smiles"),
        stated_roles=stated_roles,
    )


def _find_measurement_candidates(layout: TableLayout, columns: set[int]) -> list[int]:
    """Return the sorted numeric `columns` whose names are not those of IDs, counters or other metadata."""
    return [
        column
        for column in sorted(columns)
        if not (has_id_name(layout, column) or has_counter_name(layout, column) or is_metadata_column(layout, column))
        and not is_text_column(layout, column)
    ]


def _find_column_by_pattern(layout: TableLayout, columns: Iterable[int], pattern: re.Pattern[str]) -> int | None:
    """Return the first of `columns` whose name matches `pattern`, or None."""
    return next((column for column in columns if has_matching_name(layout, column, pattern)), None)


def _find_default_label_column(layout: TableLayout, ignored: set[int]) -> int | None:
    """Return the column named "class" or "label" that is not `ignored`, or None. Raise InputError for several."""
    columns = [
        column
        for column, name in enumerate(layout.header)
        if name.lower() in DEFAULT_LABEL_NAMES and column not in ignored
    ]
    if len(columns) > 1:
        names = format_list(layout.header[column] for column in columns)
        raise InputError(f"{layout.name} has several class columns: {names}. Choose one with `label`.")
    return columns[0] if columns else None


def _infer_label_column(layout: TableLayout, columns: list[int]) -> int | None:
    """Return the only one of `columns` that could hold class labels, or None. Raise InputError for several."""
    header = layout.header
    all_candidates = find_label_candidates(layout, columns)
    # A column such as "class name", or a "group" of replicates, is the label only if no other column can be.
    candidates = [
        column
        for column in all_candidates
        if not is_metadata_column(layout, column)
        or (header[column].lower().startswith("group") and has_few_large_groups(layout, column))
    ]
    if not candidates:
        prefixes = ("group", *DEFAULT_LABEL_NAMES)
        candidates = [column for column in all_candidates if header[column].lower().startswith(prefixes)]
    candidates = [column for column in candidates if not has_control_markers(layout, column)] or candidates
    if len(candidates) > 1:
        names = format_list((header[column] for column in candidates), 15)
        message = f"{layout.name} has no column named 'class' or 'label'. Choose one with `label`: {names}."
        if len(candidates) > _MAX_PLAUSIBLE_LABEL_CANDIDATES:
            message += ' If its samples are columns, give `samples_in="columns"`.'
        raise InputError(message)
    if len(header) == 1 and not has_matching_name(layout, 0, SMILES_NAME_PATTERN):
        raise InputError(f"{layout.name} reads as a single column. Separate its columns by commas, semicolons or tabs.")
    return candidates[0] if candidates else None


def _assign_metadata_roles(
    layout: TableLayout, roles: ColumnRoles, columns: list[int], read_options: ReadOptions
) -> None:
    """Set the group, batch and sample type in `roles` by the names of `columns`, unless an option sets them."""
    if read_options.group is None:
        roles.group = _find_column_by_pattern(layout, columns, GROUP_NAME_PATTERN)
    if read_options.batch is None:
        batch_candidates = columns if roles.folds is None else [*columns, roles.folds]
        roles.batch = _find_column_by_pattern(layout, batch_candidates, BATCH_NAME_PATTERN)
    for column in columns:
        if has_matching_name(layout, column, SAMPLE_TYPE_NAME_PATTERN) and is_text_column(layout, column):
            roles.sample_type = column
            break


def _assign_default_features(
    layout: TableLayout,
    roles: ColumnRoles,
    measurements: list[int],
    outside_columns: set[int],
    read_options: ReadOptions,
) -> None:
    """Set `roles.features` to the columns `measurements`, apart from the `outside_columns` of their block.

    Leave it empty if fingerprints are to be the features.
    """
    if roles.smiles is not None and not read_options.substructure:
        if read_options.smiles or read_options.fingerprint or len(measurements) < MIN_DESCRIPTOR_COUNT:
            return
        if read_options.detects_numeric_metadata and are_unrelated_to_structures(layout, measurements, roles.smiles):
            roles.set_aside = measurements
            return
    roles.features = _restrict_to_axes(layout, measurements)
    set_aside = outside_columns.intersection(roles.features)
    if read_options.detects_numeric_metadata and 0 < len(set_aside) < len(roles.features):
        roles.set_aside = sorted(set_aside)
        roles.features = _restrict_to_axes(layout, [column for column in measurements if column not in set_aside])


def _restrict_to_axes(layout: TableLayout, columns: list[int]) -> list[int]:
    """Return those `columns` that are on a spectral axis if they are the majority, and otherwise all."""
    axes = find_axes([layout.header[column] for column in columns])
    axis_columns = sorted(columns[index] for axis in axes for index in axis)
    return axis_columns if 2 * len(axis_columns) > len(columns) else columns


def _assign_ids(layout: TableLayout, roles: ColumnRoles, columns: list[int], counters: list[int]) -> None:
    """Set `roles.id`, unless it is set, and `roles.other_ids` from `columns`.

    The order of preference is: a column named like an ID, unique text, unique specimen names, and one of `counters`.
    """
    id_columns = [column for column in columns if has_id_name(layout, column)]
    id_columns.sort(key=lambda column: layout.header[column].lower() != "id")
    counters = [column for column in counters if column in columns and not is_restarting_counter(layout, column)]
    specimen_columns = [column for column in columns if has_specimen_name(layout, column)]

    def is_unique(column: int) -> bool:
        cells = list_preview_ids(layout, column)
        return len(set(cells)) == len(cells)

    if roles.id is None:
        unique_text_columns = (
            column
            for column in columns
            if not is_metadata_column(layout, column) and is_text_column(layout, column) and is_unique(column)
        )
        roles.id = next(chain(id_columns, unique_text_columns, filter(is_unique, specimen_columns), counters), None)
        if roles.id is not None and not id_columns:
            roles.notes.append(f"The IDs were taken from {layout.describe_column(roles.id)}.")
    if roles.id is None and roles.group is not None and has_id_name(layout, roles.group):
        roles.id = roles.group
    roles.other_ids = [column for column in chain(id_columns, specimen_columns, counters) if column != roles.id]


def _assign_unused_columns(
    layout: TableLayout, roles: ColumnRoles, user_ignored: set[int], read_options: ReadOptions
) -> None:
    """Set `roles.excluded` and `roles.ignored`, once every other role is assigned."""
    used = {*roles.features, roles.label, roles.id, roles.group, roles.batch, roles.folds, roles.smiles}
    roles.excluded = [
        column for column in range(len(layout.header)) if column not in used and not layout.is_blank_column(column)
    ]
    # A certificate lists the ignored columns, so that verification does not read a numeric group as a feature.
    ignored = {*user_ignored, *roles.set_aside, *roles.stated_roles}
    if roles.group is not None and read_options.get_column_name("group"):
        ignored.add(roles.group)
    if roles.batch is not None and read_options.get_column_name("batch"):
        ignored.add(roles.batch)
    roles.ignored = sorted(ignored)


def _assign_metadata_columns(layout: TableLayout, roles: ColumnRoles, unused_measurements: set[int]) -> None:
    """Set `roles.metadata` to the non-blank columns that are no measurements, and have no role that excludes it."""
    fingerprint_column = None if roles.features else roles.smiles
    other_columns = {*roles.features, *unused_measurements, roles.label, roles.group, roles.folds, fingerprint_column}
    other_columns -= {roles.batch, *roles.stated_roles}
    columns = range(len(layout.header))
    roles.metadata = [column for column in columns if not (column in other_columns or layout.is_blank_column(column))]
