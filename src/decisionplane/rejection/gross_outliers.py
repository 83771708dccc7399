"""Detection of gross outliers among the training rows, such as spoiled scans, which would loosen the domain."""

import numpy as np

from decisionplane.data.axis import is_continuous
from decisionplane.preprocessing.fitting import impute_missing
from decisionplane.rejection.domain import choose_axis_count, fit_distances, fit_domain
from decisionplane.resampling.design import SampleDesign
from decisionplane.utils.arrays import Floats, Ints, Mask, compute_column_range, make_row_blocks, safe_divide

_MIN_ROWS = 20
_MIN_SAMPLE_ROWS = 200
_MAX_SAMPLE_CELLS = 200_000
# The fraction trimmed at each end of a column in the first pass, and the fraction of rows that may become candidates.
_TRIM_FRACTION = 0.15
_MAX_CANDIDATE_FRACTION = 0.15
# The candidates' minimum distance in the first pass, as a multiple of the median of their class.
_MIN_CANDIDATE_DISTANCE = 10.0
# If no row has this distance, none is an outlier, and the slower second pass is skipped.
_MIN_LARGEST_DISTANCE = 800.0
_MIN_TYPICAL_DISTANCE = 1e-6
# The minimum distance in the domain of the other rows, as a multiple of its limit. Spoiled scans reach thousands,
# while the extremes of a natural population seldom exceed 20.
_MIN_OUTLIER_DISTANCE = 50.0
_MAX_ITERATIONS = 3

_MIN_SPECTRUM_COLUMNS = 32
# A row that is not a spectrum must leave the range of the other rows in this many columns, and in this fraction.
# An extreme in fewer is usually real, such as a rare descriptor or a high concentration.
_MIN_EXTREME_COLUMNS = 3
_MIN_EXTREME_COLUMN_FRACTION = 0.4
# Outliers that exceed both this number and this fraction of the rows are a subpopulation.
_MAX_OUTLIER_COUNT = 20
_MAX_OUTLIER_FRACTION = 0.02


def find_gross_outliers(X: Floats, design: SampleDesign) -> Mask:
    """Return a mask of the few rows of `X` that lie far outside the domain of all the others.

    Spectra are also tested on their first differences, in which noise and spikes stand out from a varying baseline.
    """
    if len(X) < _MIN_ROWS or X.shape[1] < _MIN_EXTREME_COLUMNS:
        return np.zeros(len(X), bool)
    X = impute_missing(X)
    sample_size = min(len(X), max(_MAX_SAMPLE_CELLS // X.shape[1], _MIN_SAMPLE_ROWS))
    sample_rows = np.random.default_rng(0).choice(len(X), sample_size, replace=False)
    is_candidate = _find_candidates(X, sample_rows, design)
    sample = X[sample_rows[~is_candidate[sample_rows]]]
    if X.shape[1] >= _MIN_SPECTRUM_COLUMNS and is_continuous(sample, np.arange(X.shape[1], dtype=float)):
        differences = np.diff(X, axis=1)
        is_outlier = _confirm_candidates(X, sample_rows, design, is_candidate)
        is_candidate = _find_candidates(differences, sample_rows, design)
        is_outlier |= _confirm_candidates(differences, sample_rows, design, is_candidate)
    else:
        is_candidate[is_candidate] = _has_many_extreme_values(X[is_candidate], sample)
        is_outlier = _confirm_candidates(X, sample_rows, design, is_candidate)
    is_subpopulation = is_outlier.sum() > max(_MAX_OUTLIER_COUNT, _MAX_OUTLIER_FRACTION * len(X))
    return np.zeros(len(X), bool) if is_subpopulation else is_outlier


def _confirm_candidates(X: Floats, sample_rows: Ints, design: SampleDesign, is_candidate: Mask) -> Mask:
    """Return a mask of the candidates that are far outside the domain of the other `sample_rows`.

    All candidates are left out together, so that they cannot mask each other. Those that are not far are then added
    to the domain, and the rest are tested again.
    """
    is_outlier = is_candidate.copy()
    for _ in range(_MAX_ITERATIONS):
        if not is_outlier.any():
            break
        rows = sample_rows[~is_outlier[sample_rows]]
        domain = fit_domain(
            X[rows], design.groups[rows], labels_and_class_count=(design.labels[rows], design.n_classes)
        )
        distances = domain.compute_position(X[is_outlier], design.labels[is_outlier]).relative_domain_distance
        is_far = distances > _MIN_OUTLIER_DISTANCE
        is_outlier[is_outlier] = is_far
        if is_far.all():
            break
    return is_outlier


def _find_candidates(X: Floats, sample_rows: Ints, design: SampleDesign) -> Mask:
    """Return a mask of the rows whose T2, Q or most extreme value is large for their class, under a robust fit."""
    sample = X[sample_rows]
    distances = fit_distances(sample, choose_axis_count(X.shape[1], design.n_groups), _TRIM_FRACTION)
    lower, upper = np.quantile(sample, [_TRIM_FRACTION, 1 - _TRIM_FRACTION], axis=0)
    centre = (lower + upper) / 2
    inverse_widths = safe_divide(1.0, upper - lower)
    statistics = np.empty((len(X), 3))
    with np.errstate(over="ignore", invalid="ignore"):
        for rows in make_row_blocks(len(X)):
            statistics[rows, :2] = distances.transform(X[rows])
            statistics[rows, 2] = np.abs((X[rows] - centre) * inverse_widths).max(axis=1) ** 2
    overall_medians = np.maximum(np.median(statistics, axis=0), _MIN_TYPICAL_DISTANCE)
    for label in np.unique(design.labels):
        is_member = design.labels == label
        statistics[is_member] /= np.maximum(np.median(statistics[is_member], axis=0), overall_medians)
    largest = statistics.max(axis=1)
    if largest.max() < _MIN_LARGEST_DISTANCE:
        return np.zeros(len(X), bool)
    threshold = np.quantile(largest, 1 - _MAX_CANDIDATE_FRACTION, method="higher")
    return np.asarray(largest > max(threshold, _MIN_CANDIDATE_DISTANCE))


def _has_many_extreme_values(X: Floats, reference_rows: Floats) -> Mask:
    """Return a mask of the rows of `X` that leave the range of `reference_rows` in many columns."""
    extreme_counts = np.not_equal(X, X.clip(*compute_column_range(reference_rows))).sum(axis=1)
    return np.asarray(extreme_counts >= max(_MIN_EXTREME_COLUMNS, _MIN_EXTREME_COLUMN_FRACTION * X.shape[1]))
