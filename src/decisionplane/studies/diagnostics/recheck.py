"""Detection of samples whose label or measurement should be checked."""

from typing import NamedTuple

import numpy as np

from decisionplane.studies.result import BaseStudyResult
from decisionplane.utils.arrays import Ints, Mask, encode_values
from decisionplane.utils.row_hashes import group_identical_rows


class FlaggedSamples(NamedTuple):
    """The row indices of suspect samples.

    Attributes
    ----------
    misclassified : ndarray
        The rows that were misclassified in every repeat, the farthest from the boundary first.
    inconsistent_replicates : list of ndarray
        The sets of replicates whose predicted classes differed in more than half of the repeats.
    conflicting_duplicates : list of ndarray
        The sets of identical rows that have different classes.
    outliers : ndarray
        The rows outside the applicability domain, the farthest first.
    """

    misclassified: Ints
    inconsistent_replicates: list[Ints]
    conflicting_duplicates: list[Ints]
    outliers: Ints


def find_flagged_samples(result: BaseStudyResult, max_set_count: int) -> FlaggedSamples:
    """Return the suspect samples of `result`, with at most `max_set_count` sets of replicates and of duplicates."""
    labels = result.design.labels
    predicted_labels = result.out_of_fold.predicted_labels
    misclassified = np.flatnonzero((predicted_labels != labels).all(axis=0))
    mean_distance = result.out_of_fold.relative_distance[:, misclassified].mean(axis=0)

    unit_codes = encode_values(encode_values(result.design.groups) * len(result.classes) + labels)
    is_mixed_by_repeat = [_find_mixed_sets(unit_codes, repeat_labels) for repeat_labels in predicted_labels]
    is_inconsistent = np.mean(is_mixed_by_repeat, axis=0) > 0.5

    duplicate_codes = group_identical_rows(result.data.X)
    is_conflicting = _find_mixed_sets(duplicate_codes, labels)
    return FlaggedSamples(
        misclassified=misclassified[np.argsort(-mean_distance, kind="stable")],
        inconsistent_replicates=_list_set_rows(unit_codes, is_inconsistent, max_set_count),
        conflicting_duplicates=_list_set_rows(duplicate_codes, is_conflicting, max_set_count),
        outliers=result.rejection.domain_distances.outlier_indices,
    )


def _find_mixed_sets(set_codes: Ints, values: Ints) -> Mask:
    """Return a mask, with one entry per set, of the sets whose rows differ in `values`."""
    representative_values = np.empty(set_codes.max() + 1, values.dtype)
    representative_values[set_codes] = values
    return np.bincount(set_codes, values != representative_values[set_codes]) > 0


def _list_set_rows(set_codes: Ints, is_selected: Mask, max_set_count: int) -> list[Ints]:
    """Return the row indices of each of the first `max_set_count` selected sets."""
    return [np.flatnonzero(set_codes == code) for code in np.flatnonzero(is_selected)[:max_set_count]]
