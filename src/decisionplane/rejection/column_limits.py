"""Fitting of the limits on single values, which T2 and Q dilute among the other columns.

Tight limits on thousands of heavy-tailed columns would reject most samples. They therefore go to as many of the most
informative columns as the held-out rows allow, and the limits of the other columns are widened by a common factor.
"""

import numpy as np

from decisionplane.model.domain import ColumnLimits
from decisionplane.resampling.out_of_fold import predict_out_of_fold
from decisionplane.utils.arrays import Floats, Ints, centre_columns, compute_squared_norms, safe_divide

# A tight limit lies this many within-class standard deviations beyond the outermost class mean, or this factor beyond
# the most extreme training value if that is farther. It is then clipped to a number of overall standard deviations,
# but not to less than the last factor times that value.
_WITHIN_CLASS_DEVIATIONS = 5.0
_EXTREME_FACTOR = 1.5
_MAX_OVERALL_DEVIATIONS = 7.0
_MIN_EXTREME_FACTOR = 1.05
# In a large table, one row in this many is ignored at each end of a column.
_ROWS_PER_TRIMMED_ROW = 400
_CONSTANT_TOLERANCE = 1e-12
# With fewer rows, a standard deviation is too uncertain.
_MIN_ROWS = 10
_MIN_TIGHT_COLUMNS = 2

# The common factor is this margin times a held-out quantile, which is clipped to a multiple of the ninth decile.
_FACTOR_MARGIN = 1.15
_OUTSIDE_FRACTION_FACTOR = 0.25
_REFERENCE_QUANTILE = 0.9
_MAX_DECILE_MULTIPLE = 4.0


def fit_column_limits(X: Floats, labels: Ints, folds: Ints, outside_fraction: float) -> ColumnLimits | None:
    """Return limits on the columns of `X` that at most about `outside_fraction` of new rows exceed.

    `labels` and `folds` hold the class code and the fold index of each row. Return None if there are too few rows.
    """
    if len(X) < _MIN_ROWS or np.ptp(folds) == 0:
        return None

    def compute_fold_ratios(train: Ints, test: Ints) -> Floats:
        return _fit_tight_limits(X[train], labels[train]).compute_ratios(X[test])

    limits = _fit_tight_limits(X, labels)
    ratios = predict_out_of_fold(compute_fold_ratios, folds)
    # The rate of a single column is too noisy, so the mean rate decides how many columns keep their tight limit.
    violation_rate = np.mean(ratios > 1)
    if violation_rate * X.shape[1] <= outside_fraction or X.shape[1] <= _MIN_TIGHT_COLUMNS:
        return limits
    tight_count = max(int(outside_fraction / violation_rate), _MIN_TIGHT_COLUMNS) if np.ptp(labels) else 0
    loose_columns = _rank_columns(X, labels)[tight_count:]
    levels = [_REFERENCE_QUANTILE, 1 - _OUTSIDE_FRACTION_FACTOR * outside_fraction]
    decile, quantile = np.quantile(ratios[:, loose_columns].max(axis=1, initial=0), levels)
    factor = _FACTOR_MARGIN * min(quantile, _MAX_DECILE_MULTIPLE * decile)
    limits.inverse_radii[loose_columns] /= max(factor, 1.0)
    return limits


def _rank_columns(X: Floats, labels: Ints) -> Ints:
    """Return the column indices in descending order of the fraction of their variance between the classes."""
    fractions = []
    # A model may use a skewed column as it is or compressed, so the fourth root is assessed too.
    for values in (X, np.sqrt(np.sqrt(X - X.min(axis=0)))):
        centred, _ = centre_columns(values)
        _, between_squares = _compute_class_means(centred, labels)
        fractions.append(safe_divide(between_squares, compute_squared_norms(centred, axis=0)))
    best_ranks = np.argsort(np.argsort(-np.array(fractions), kind="stable")).min(axis=0)
    return np.argsort(best_ranks, kind="stable")


def _compute_class_means(centred: Floats, labels: Ints) -> tuple[Floats, Floats]:
    """Return the means of the classes present in `labels`, and each column's sum of squares between them."""
    is_member = np.unique(labels)[:, None] == labels
    class_sizes = is_member.sum(axis=1)
    class_means = is_member @ centred / class_sizes[:, None]
    return class_means, class_sizes @ class_means**2


def _fit_tight_limits(X: Floats, labels: Ints) -> ColumnLimits:
    """Return the tight limit of each column of `X`. A constant column has none."""
    centred, means = centre_columns(X)
    class_means, between_squares = _compute_class_means(centred, labels)
    total_squares = compute_squared_norms(centred, axis=0)
    deviations = np.sqrt(total_squares / len(X))
    within_deviations = np.sqrt(np.maximum(total_squares - between_squares, 0) / max(len(X) - len(class_means), 1))

    def compute_upper_offset(maximum: Floats, max_class_mean: Floats) -> Floats:
        offset = np.maximum(max_class_mean + _WITHIN_CLASS_DEVIATIONS * within_deviations, _EXTREME_FACTOR * maximum)
        offset = np.minimum(offset, _MAX_OVERALL_DEVIATIONS * deviations)
        return np.asarray(np.maximum(offset, _MIN_EXTREME_FACTOR * maximum))

    trim_count = len(X) // _ROWS_PER_TRIMMED_ROW
    sorted_values = np.sort(centred, axis=0) if trim_count else np.stack([centred.min(axis=0), centred.max(axis=0)])
    upper = compute_upper_offset(sorted_values[-1 - trim_count], class_means.max(axis=0))
    lower = -compute_upper_offset(-sorted_values[trim_count], -class_means.min(axis=0))
    is_varying = deviations > _CONSTANT_TOLERANCE * np.abs(means)
    return ColumnLimits(means + (lower + upper) / 2, is_varying * safe_divide(2.0, upper - lower))
