"""Detection of the columns at the edges of a table that leak the class: serial numbers, and the outcome itself."""

import re
from dataclasses import replace
from itertools import takewhile

import numpy as np

from decisionplane.data.dataset import Dataset
from decisionplane.data.metadata import build_metadata_column
from decisionplane.io.options import ReadOptions
from decisionplane.io.raw_table import RawTable
from decisionplane.io.tables.blocks import MIN_BLOCK_SIZE, find_name_families
from decisionplane.io.tables.chemical_names import find_symbol_names, is_compound_name
from decisionplane.io.tables.column_kinds import MAX_CATEGORY_LEVELS
from decisionplane.io.tables.profiles import MIN_DIFFERENT_SCORE, are_continuous, compute_profiles, score_differences
from decisionplane.io.tables.roles import MIN_DESCRIPTOR_COUNT
from decisionplane.io.tables.table import format_set_aside_note
from decisionplane.io.training import compute_row_masks
from decisionplane.utils.arrays import Floats, Ints, Labels, Mask, encode_values

# The names under which pandas saves an index. With "index" itself, the values must be distinct too.
_SAVED_INDEX_NAME_PATTERN = re.compile(r"unnamed: ?[\d.]+|level_\d|__index_level_\d__|(?P<ambiguous>index)", re.I)
_MIN_OTHER_FEATURE_COUNT = 3
_EDGE_SIZE = 8
_MIN_ROW_COUNT = 20
_MAX_SAMPLED_ROWS = 2000
_MAX_SAMPLED_COLUMNS = 2000
# Limits on the balanced error of thresholds. Values that were rounded after the cut give a few errors.
_MAX_OUTCOME_ERROR = 0.015
_MIN_OTHER_ERROR = 0.08
# A continuum was cut if this fraction of the rows on each side of a threshold spans little of their quartile ranges.
_BOUNDARY_FRACTION = 0.05
_MAX_BOUNDARY_SPAN = 0.7


def set_aside_leaking_features(raw_table: RawTable, read_options: ReadOptions) -> RawTable:
    """Return `raw_table` with its row numbers and its outcome moved from the features to the metadata."""
    if not (read_options.detects_numeric_metadata and raw_table.data.feature_names):
        return raw_table
    raw_table = _set_aside(raw_table, _find_serial_columns(raw_table), "serial numbers")
    outcome_columns = _find_outcome_columns(raw_table, read_options)
    raw_table = _set_aside(raw_table, outcome_columns, "probably the outcome, as its thresholds reproduce the class")
    feature_count = raw_table.data.X.shape[1]
    if raw_table.structures is None or read_options.substructure or feature_count >= MIN_DESCRIPTOR_COUNT:
        return raw_table
    return _set_aside(raw_table, list(range(feature_count)), "too few to replace the fingerprints")


def _set_aside(raw_table: RawTable, columns: list[int], reason: str) -> RawTable:
    """Return `raw_table` with the features `columns` as metadata, and with a note that gives `reason`."""
    if not columns:
        return raw_table
    data = raw_table.data
    names = [data.column_names[column] for column in columns]
    metadata = [build_metadata_column(data.column_names[column], data.X[:, column]) for column in columns]
    data = replace(
        data.take_columns(np.delete(np.arange(data.X.shape[1]), columns)),
        metadata=(*data.metadata, *metadata),
        ignored_columns=(*data.ignored_columns, *names),
        user_ignored_columns=(*data.user_ignored_columns, *names),
    )
    return replace(raw_table, data=data.add_notes(format_set_aside_note(names, reason)))


def _list_edge_candidates(data: Dataset) -> list[int]:
    """Return the first and the last features, apart from those in a family of names."""
    column_count = data.X.shape[1]
    columns = [column for column in range(column_count) if min(column, column_count - 1 - column) < 2 * _EDGE_SIZE]
    families = find_name_families([data.column_names[column] for column in columns])
    family_columns = {columns[index] for family in families for index in family}
    edge_columns = {*columns[:_EDGE_SIZE], *columns[-_EDGE_SIZE:]}
    return sorted(edge_columns - family_columns)


def _select_outermost(columns: list[int], column_count: int) -> set[int]:
    """Return those `columns` that no other of `column_count` columns separates from an edge."""
    leading_columns = takewhile(columns.__contains__, range(column_count))
    trailing_columns = takewhile(columns.__contains__, reversed(range(column_count)))
    return {*leading_columns, *trailing_columns}


def _find_serial_columns(raw_table: RawTable) -> list[int]:
    """Return the features that are a saved index, or that are at an edge and number the rows."""
    data = raw_table.data
    column_count = data.X.shape[1]
    rows = np.flatnonzero(raw_table.sample_mask)

    def is_serial(column: int) -> bool:
        first_values = data.X[rows[:_MAX_SAMPLED_ROWS], column]
        if len(rows) < _MIN_ROW_COUNT or not _are_distinct_integers(first_values):
            return False
        return bool(compute_profiles(data.X[rows, column][:, None]).is_serial[0])

    columns = _select_outermost(list(filter(is_serial, _list_edge_candidates(data))), column_count)
    if column_count - len(columns) < _MIN_OTHER_FEATURE_COUNT:
        columns.clear()
    for column, name in enumerate(data.column_names):
        if match := _SAVED_INDEX_NAME_PATTERN.fullmatch(name):
            values = data.X[rows, column]
            if _are_distinct_integers(values if match["ambiguous"] else np.unique(values)):
                columns.add(column)
    return sorted(columns) if len(columns) < column_count else []


def _are_distinct_integers(values: Floats) -> bool:
    """Return whether `values` are integers without a repeat."""
    return bool((values == np.round(values)).all()) and len(np.unique(values)) == len(values)


def _find_outcome_columns(raw_table: RawTable, read_options: ReadOptions) -> list[int]:
    """Return the features near an edge that are the outcome: their thresholds reproduce the class, and no others do."""
    data = raw_table.data
    candidates = _list_edge_candidates(data)
    if data.y is None or not candidates:
        return []
    rows = _sample_labelled_rows(raw_table, read_options)
    labels = encode_values(data.y[rows])
    if len(rows) < _MIN_ROW_COUNT or not 0 < labels.max() < MAX_CATEGORY_LEVELS:
        return []
    errors = [_compute_threshold_error(data.X[rows, column], labels) for column in candidates]
    columns = [column for column, error in zip(candidates, errors, strict=True) if error <= _MAX_OUTCOME_ERROR]
    other_columns = np.delete(np.arange(data.X.shape[1]), columns)[:_MAX_SAMPLED_COLUMNS]
    if not columns or len(other_columns) < _MIN_OTHER_FEATURE_COUNT:
        return []
    other_values = data.X[np.ix_(rows, other_columns)]
    if any(_compute_threshold_error(values, labels) < _MIN_OTHER_ERROR for values in other_values.T):
        return []

    # A perfect marker reproduces the class too, so two of three further signs are needed.
    values = data.X[np.ix_(rows, columns)]
    is_outermost = np.isin(columns, list(_select_outermost(columns, data.X.shape[1])))
    is_cut = [_is_cut_continuum(column_values, labels) for column_values in values.T]
    is_compound = np.array([is_compound_name(data.column_names[column]) for column in columns])
    is_analyte = is_compound | find_symbol_names(data.column_names)[columns]
    # Analytes differ in their units and ranges, so unusual values are no sign in one.
    is_atypical = _find_atypical_columns(values, other_values) & ~is_analyte
    sign_counts = np.sum([is_outermost, is_cut, is_atypical], axis=0)
    # Whatever derives from the outcome, such as a potency on two scales, is set aside with it.
    return columns if sign_counts.max() >= 2 else []


def _find_atypical_columns(values: Floats, other_values: Floats) -> Mask:
    """Return a mask of the columns of `values` that are not further members of a block of `other_values`.

    Fewer other columns than a block has are no evidence either way.
    """
    if other_values.shape[1] < MIN_BLOCK_SIZE:
        return np.zeros(values.shape[1], bool)
    reference = compute_profiles(other_values).drop_constant_columns()
    is_different: Mask = score_differences(compute_profiles(values), reference) >= MIN_DIFFERENT_SCORE
    return is_different | (not are_continuous(reference))


def _sample_labelled_rows(raw_table: RawTable, read_options: ReadOptions) -> Ints:
    """Return the indices of a limited number of evenly spaced rows that have a class and are no controls."""
    data = raw_table.data
    assert data.y is not None
    sample_rows = np.flatnonzero(raw_table.sample_mask)
    rows = sample_rows[:: len(sample_rows) // _MAX_SAMPLED_ROWS + 1]
    sampled_table = RawTable(
        Dataset(np.empty((len(rows), 0)), data.y[rows]),
        raw_table.format_location,
        sample_types=None if raw_table.sample_types is None else raw_table.sample_types[rows],
    )
    is_unlabelled, exclusion_masks = compute_row_masks(sampled_table, ReadOptions(missing=read_options.missing))
    is_excluded: Mask = np.logical_or.reduce([is_unlabelled, *exclusion_masks.values()])
    return rows[~is_excluded]


def _compute_threshold_error(values: Floats, labels: Labels) -> float:
    """Return the balanced error of the best thresholds on `values` between classes that are adjacent by their means.

    Missing values are left out. The error is 1 if they are the majority of a class.
    """
    is_present = ~np.isnan(values)
    class_sizes = np.bincount(labels[is_present], minlength=labels.max() + 1)
    if (2 * class_sizes < np.bincount(labels)).any():
        return 1.0
    levels, ranks = np.unique(values[is_present], return_inverse=True)
    labels = labels[is_present]
    class_order = np.argsort(np.bincount(labels, ranks) / class_sizes)
    # Row k has the fraction of class k at or below each level.
    fractions = np.array([np.bincount(ranks[labels == label], minlength=len(levels)) for label in class_order])
    fractions = fractions.cumsum(axis=1) / class_sizes[class_order, None]
    pair_errors = (1 - fractions[:-1] + fractions[1:]).min(axis=1)
    return float(pair_errors.sum() / len(class_sizes))


def _is_cut_continuum(values: Floats, labels: Labels) -> bool:
    """Return whether `values` are dense at the first threshold between the classes, where a marker has a gap."""
    is_present = ~np.isnan(values)
    order = np.argsort(values[is_present])
    sorted_values = values[is_present][order]
    sorted_labels = labels[is_present][order]
    boundary = int((sorted_labels == sorted_labels[0]).sum())
    margin = max(round(_BOUNDARY_FRACTION * len(order)), 2)
    boundary_values = sorted_values[max(boundary - margin, 0) : boundary + margin]
    # The geometric mean of the two sides is the scale at the threshold, also for skewed values.
    sides = np.split(sorted_values, [boundary])
    scale = np.sqrt([np.ptp(np.quantile(side, [0.25, 0.75])) for side in sides]).prod()
    return bool(np.ptp(boundary_values) < _MAX_BOUNDARY_SPAN * scale)
