"""Grouping of the rows that are measurements of one specimen, from user input or by detection.

Each kind of evidence, from IDs or from values, gives a group code per row. The labels can only reject a group:
one that equals a class is a compact class, and a large one with several classes is a batch.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from decisionplane.data.dataset import Dataset, to_column
from decisionplane.exceptions import InputError
from decisionplane.resampling.folds import count_split_groups
from decisionplane.resampling.replicates.ids import group_by_name, group_by_stem
from decisionplane.resampling.replicates.neighbours import group_by_distance
from decisionplane.resampling.replicates.periodicity import group_by_periodicity
from decisionplane.utils.arrays import (
    Floats,
    Ints,
    Labels,
    centre_columns,
    compute_squared_norms,
    encode_values,
    has_shared_code,
    impute_means,
    merge_partitions,
    normalise_columns,
    safe_divide,
)
from decisionplane.utils.formatting import format_count
from decisionplane.utils.row_hashes import group_identical_rows

# The kinds of evidence, as `Grouping.description` names them.
_NUMBERED_IDS = "numbered IDs"
_REPEATED_IDS = "repeated IDs"
_PERIODICITY = "periodicity in the order of rows"
_SIMILAR_ROWS = "near-identical rows"
_IDENTICAL_ROWS = "identical rows"

# If the IDs put this fraction of the rows into groups, similarity and periodicity are not tested.
_SUFFICIENT_ID_COVERAGE = 0.5
# Periodic groups are preferred if they split at most this fraction of the groups of similar rows.
_MAX_SPLIT_FRACTION = 0.1
# Identical rows are attributed to chance if the expected rate is at least this fraction of the observed rate.
_MIN_CHANCE_FRACTION = 0.1


@dataclass(frozen=True, eq=False)
class Grouping:
    """The replicate group of each row, and its origin.

    Attributes
    ----------
    codes : ndarray of shape (n_rows,)
        The group code of each row.
    description : str
        How the groups were obtained, for reports.
    is_user_supplied : bool
        False if the groups were detected.
    warning : str or None
        A caveat about the detected groups.
    names : ndarray of shape (n_rows,) or None
        The user's group name for each row.
    """

    codes: Ints
    description: str
    is_user_supplied: bool = False
    warning: str | None = None
    names: Labels | None = None

    def check_folds(self, outer: Ints) -> str | None:
        """Return a warning if the folds `outer` split detected groups. Raise `InputError` for user-supplied groups."""
        split_count = count_split_groups(outer, self.codes)
        if not split_count:
            return None
        message = (
            f"Your folds split {format_count(split_count, 'group')} of replicates, which makes the score look too "
            "good. Put each group in one fold, or give a number of folds."
        )
        if self.is_user_supplied:
            raise InputError(message)
        return message


def resolve_groups(data: Dataset, labels: Ints, groups: Any) -> Grouping:
    """Return the grouping from `groups`, or else from `data.groups`, or else by detection.

    The value "none", as `groups` or as the reading option of `data`, makes the rows independent.
    """
    if groups is None and data.options.get("group", "").lower() == "none":
        groups = "none"
    if groups is not None:
        return parse_groups(groups, len(labels))
    if data.groups is None:
        return find_replicates(data, labels)
    origin = f"by '{data.group_name}'" if data.group_name else "as given"
    return _build_user_grouping(data.groups, origin)


def parse_groups(groups: Any, row_count: int, selected_rows: Ints | slice = slice(None)) -> Grouping:
    """Return the grouping of `selected_rows`. `groups` is "none", or a name for each of `row_count` rows."""
    if not isinstance(groups, str):
        return _build_user_grouping(to_column(groups, "groups", row_count)[selected_rows], "as given")
    if groups.lower() != "none":
        raise InputError(f"groups must be one entry per row, None or 'none'; got {groups!r}.", parameter="groups")
    selected_count = len(np.arange(row_count)[selected_rows])
    return Grouping(np.arange(selected_count), "Rows were taken as independent, as asked.", is_user_supplied=True)


def _build_user_grouping(names: Labels, origin: str) -> Grouping:
    """Return the grouping for the group name of each row. The phrase `origin` ends its description."""
    codes = encode_values(names)
    description = f"The {len(names):,} rows form {format_count(codes.max() + 1, 'group')}, {origin}."
    return Grouping(codes, description, is_user_supplied=True, names=names)


def find_replicates(data: Dataset, labels: Ints, *, use_periodicity: bool = True) -> Grouping:
    """Return the replicate groups detected from the IDs, the values and, if `use_periodicity`, the order of rows."""
    row_count = len(labels)
    duplicate_codes = group_identical_rows(data.X)
    evidence = _detect_from_ids(data, labels)
    id_coverages = (_compute_coverage(_split_class_sized_groups(codes, labels)) for codes in evidence.values())
    if not any(coverage >= _SUFFICIENT_ID_COVERAGE for coverage in id_coverages):
        evidence |= _detect_from_values(data, duplicate_codes, labels, use_periodicity)

    accepted = {kind: _split_class_sized_groups(codes, labels) for kind, codes in evidence.items()}
    warning = None
    if any(_compute_coverage(accepted[kind]) < _compute_coverage(codes) for kind, codes in evidence.items()):
        warning = (
            "All the rows of a class look like replicates of one specimen. They were taken as separate "
            "samples; if they are not, the result says nothing about new specimens."
        )
    if data.ids is not None:
        other_id_codes = accepted.get(_REPEATED_IDS, np.arange(row_count))
        accepted[_REPEATED_IDS] = merge_partitions([encode_values(data.ids), other_id_codes])
    if not _are_chance_duplicates(data.X, duplicate_codes):
        accepted[_IDENTICAL_ROWS] = duplicate_codes

    partitions = {kind: codes for kind, codes in accepted.items() if _compute_coverage(codes) > 0}
    if not partitions:
        description = "No replicates were found, so rows were taken as independent."
        return Grouping(np.arange(row_count), description, warning=warning)
    merged_codes = merge_partitions(list(partitions.values()))
    description = (
        f"Replicates were found from {' and '.join(partitions)}: the {row_count:,} rows form "
        f"{format_count(merged_codes.max() + 1, 'group')}, each kept in one fold."
    )
    return Grouping(merged_codes, description, warning=warning)


def _detect_from_ids(data: Dataset, labels: Ints) -> dict[str, Ints]:
    """Return group codes by kind of evidence, from IDs with a common stem and from equal secondary IDs."""
    stem_codes = [group_by_stem(ids, labels) for ids in data.id_columns]
    name_codes = [group_by_name(ids) for ids in data.other_ids]
    evidence = {}
    for kind, column_codes in ((_NUMBERED_IDS, stem_codes), (_REPEATED_IDS, name_codes)):
        partitions = [codes for codes in column_codes if codes is not None]
        if partitions:
            evidence[kind] = merge_partitions(partitions)
    return evidence


def _detect_from_values(data: Dataset, duplicate_codes: Ints, labels: Ints, use_periodicity: bool) -> dict[str, Ints]:
    """Return group codes by kind of evidence, from either periodicity or similarity, or an empty dict."""
    X = impute_means(data.X, axis=0)
    scaled = normalise_columns(X)
    periodic_codes = None
    if use_periodicity:
        representations = [scaled]
        if data.axis is not None:
            representations += _compute_spectral_representations(X, data.axis)
        periodic_codes = group_by_periodicity(representations, labels)

    _, distinct_rows = np.unique(duplicate_codes, return_index=True)
    has_duplicates = len(distinct_rows) < len(X)
    similar_codes = group_by_distance(scaled[distinct_rows] if has_duplicates else scaled, labels[distinct_rows])
    if similar_codes is None:
        return {} if periodic_codes is None else {_PERIODICITY: periodic_codes}
    similar_codes = similar_codes[duplicate_codes]

    # Periodicity also covers replicates that are not close, unless unequal group sizes shift its phase.
    if periodic_codes is not None:
        similar_group_count = (np.bincount(similar_codes) > 1).sum()
        if count_split_groups(periodic_codes, similar_codes) <= _MAX_SPLIT_FRACTION * similar_group_count:
            return {_PERIODICITY: periodic_codes}
    return {_SIMILAR_ROWS: similar_codes}


def _compute_spectral_representations(X: Floats, axis: Floats) -> list[Floats]:
    """Return the row-normalised spectra and their first differences, then both with normalised columns."""
    spectra = centre_columns(X[:, np.argsort(axis)].T)[0].T
    spectra *= safe_divide(1.0, np.sqrt(compute_squared_norms(spectra, axis=1)))[:, None]
    differences = np.diff(spectra, axis=1)
    return [spectra, differences, normalise_columns(spectra), normalise_columns(differences)]


def _compute_coverage(codes: Ints) -> float:
    """Return the fraction of rows that are in a group of two or more."""
    return float(has_shared_code(codes).mean())


def _split_class_sized_groups(codes: Ints, labels: Ints) -> Ints:
    """Return the group `codes`, with each group that equals a class split into single rows."""
    pair_codes = encode_values(codes * (labels.max() + 1) + labels)
    intersection_sizes = np.bincount(pair_codes)[pair_codes]
    class_sizes = np.bincount(labels)[labels]
    group_sizes = np.bincount(codes)[codes]
    equals_class = (intersection_sizes == class_sizes) & (intersection_sizes == group_sizes)
    unique_codes = -1 - np.arange(len(codes))
    return encode_values(np.where(equals_class, unique_codes, codes))


def _are_chance_duplicates(X: Floats, duplicate_codes: Ints) -> bool:
    """Return whether independent columns would explain the rate of identical rows, as with few discrete features."""
    observed_rate = _compute_collision_rate(np.bincount(duplicate_codes), len(X))
    min_chance_rate = _MIN_CHANCE_FRACTION * observed_rate
    expected_rate = 1.0
    for column in X.T:
        if observed_rate == 0 or expected_rate < min_chance_rate:
            break
        _, value_counts = np.unique(column, return_counts=True)
        expected_rate *= _compute_collision_rate(value_counts, len(X))
    return expected_rate >= min_chance_rate


def _compute_collision_rate(value_counts: Ints, row_count: int) -> float:
    """Return the fraction of pairs of rows that have equal values, given the count of each distinct value."""
    return float((value_counts * (value_counts - 1)).sum() / (row_count * (row_count - 1)))
