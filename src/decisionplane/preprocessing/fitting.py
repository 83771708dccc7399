"""Fitting of preprocessing transforms to training rows."""

from dataclasses import replace

import numpy as np

from decisionplane.data.axis_spacing import convert_to_step_units, find_segment_bounds, is_uniform_axis
from decisionplane.exceptions import InputError
from decisionplane.model import transforms
from decisionplane.numerics.decomposition import compute_principal_basis
from decisionplane.preprocessing.non_detects import choose_non_detect_fractions
from decisionplane.utils.arrays import EPS, Floats, centre_columns, compute_squared_norms

# The number of quantiles stored per column. Wide tables have fewer, to limit the size of the model file.
_MAX_KNOTS = 65
_MIN_KNOTS = 9
_TOTAL_KNOT_BUDGET = 50_000
# A column whose standard deviation is below this fraction of its mean is constant up to rounding.
_CONSTANT_TOLERANCE = 8 * EPS
# Relative to a column's mean absolute value. It bounds how far one value near zero separates zeros from the rest.
_MIN_RELATIVE_KNEE = 1e-9


def fit_centre(X: Floats) -> transforms.Scaling:
    """Return the transform that subtracts the column means of `X`."""
    _, means = centre_columns(X)
    return transforms.Scaling(means, np.ones(X.shape[1]))


def fit_autoscale(X: Floats) -> transforms.Scaling:
    """Return the transform to zero mean and unit sample variance. A constant column is only centred."""
    centred, means = centre_columns(X)
    deviations = np.sqrt(compute_squared_norms(centred, axis=0) / max(len(X) - 1, 1))
    is_varying = deviations > _CONSTANT_TOLERANCE * np.abs(means)
    return transforms.Scaling(means, np.where(is_varying, deviations, 1.0))


def fit_pareto(X: Floats) -> transforms.Scaling:
    """Return the transform that centres each column and divides it by the square root of its standard deviation."""
    autoscale = fit_autoscale(X)
    return transforms.Scaling(autoscale.centre, np.sqrt(autoscale.scale))


def fit_log(X: Floats) -> transforms.LogTransform:
    """Return a logarithmic transform whose knee is half of each column's smallest positive value.

    In a column with negative values, the knee is the mean absolute value.
    """
    min_positive = np.where(X > 0, X, np.inf).min(axis=0)
    mean_abs = np.abs(X).mean(axis=0)
    non_negative_knee = np.maximum(min_positive / 2, _MIN_RELATIVE_KNEE * mean_abs)
    knee = np.where(X.min(axis=0) < 0, mean_abs, non_negative_knee)
    return transforms.LogTransform(np.where(mean_abs > 0, knee, 1.0))


def fit_rank(X: Floats) -> transforms.RankTransform:
    """Return the transform of each column to its rank in [0, 1], with knots at evenly spaced quantiles of `X`."""
    row_count, column_count = X.shape
    knot_count = min(row_count, _MAX_KNOTS, max(_MIN_KNOTS, _TOTAL_KNOT_BUDGET // column_count))
    ranks = np.linspace(0, row_count - 1, knot_count).round().astype(np.intp)
    knots = np.sort(X.T, axis=1)[:, ranks]
    # Each run of tied knots has the mean of its first and last rank.
    is_increase = np.diff(knots, axis=1) > 0
    true_column = np.ones((column_count, 1), bool)
    is_run_start = np.hstack([true_column, is_increase])
    is_run_end = np.hstack([is_increase, true_column])
    first_ranks = np.maximum.accumulate(np.where(is_run_start, ranks, 0), axis=1)
    last_ranks = np.minimum.accumulate(np.where(is_run_end, ranks, row_count)[:, ::-1], axis=1)[:, ::-1]
    relative_ranks = (first_ranks + last_ranks) / (2 * max(row_count - 1, 1))
    return transforms.RankTransform(np.ascontiguousarray(knots), relative_ranks)


def fit_imputation(X: Floats) -> transforms.Imputation:
    """Return the transform of `fit_median_imputation`, but with a low value for NaN where it means "below detection".

    `choose_non_detect_fractions` selects those columns, and the value as a fraction of their minimum.
    """
    imputation = fit_median_imputation(X)
    fractions = choose_non_detect_fractions(X)
    columns = np.flatnonzero(fractions)
    values = X[:, columns]
    minima = values.min(axis=0, where=np.isfinite(values), initial=np.inf)
    fill_values = imputation.fill_values.copy()
    fill_values[columns] = fractions[columns] * minima
    return replace(imputation, fill_values=fill_values)


def fit_median_imputation(X: Floats) -> transforms.Imputation:
    """Return the transform that replaces missing and censored values, column by column.

    NaN becomes the median, -inf half of the finite minimum (the minimum itself if negative), and inf the finite
    maximum. In a column without finite values, all become 0.
    """
    sorted_values = np.sort(X, axis=0)
    left_censored_counts = np.isneginf(X).sum(axis=0)
    finite_counts = np.isfinite(X).sum(axis=0)
    present_counts = (~np.isnan(X)).sum(axis=0)
    minimum_indices = left_censored_counts
    maximum_indices = left_censored_counts + finite_counts - 1
    median_indices = (present_counts - 1) // 2, present_counts // 2
    indices = np.stack([minimum_indices, maximum_indices, *median_indices]).clip(0, len(X) - 1)
    order_statistics = np.where(finite_counts > 0, np.take_along_axis(sorted_values, indices, axis=0), 0.0)
    minimum, maximum, *middle_values = order_statistics
    left_censored_values = np.minimum(minimum / 2, minimum)
    medians = np.clip(middle_values, left_censored_values, maximum).mean(axis=0)
    return transforms.Imputation(medians, left_censored_values, maximum)


def impute_missing(X: Floats) -> Floats:
    """Return `X` with its non-finite values replaced as by `fit_imputation`, or `X` itself if it has none."""
    return X if np.isfinite(X).all() else fit_imputation(X).transform(X)


def fit_msc(X: Floats) -> transforms.ScatterCorrection:
    """Return the multiplicative scatter correction whose reference is the mean row of `X`."""
    return transforms.ScatterCorrection(X.mean(axis=0))


def fit_pqn(X: Floats) -> transforms.ProbabilisticQuotient:
    """Return the probabilistic quotient normalisation whose reference is the median row of `X`."""
    return transforms.ProbabilisticQuotient(np.median(X, axis=0))


def fit_pca(X: Floats, n_components: int) -> transforms.Projection:
    """Return the projection onto up to `n_components` principal components. Those beyond the rank are zero."""
    if n_components < 1:
        raise InputError(f"n_components of PCA must be at least 1; got {n_components}.", parameter="n_components")
    basis = compute_principal_basis(X)
    components = basis.inverse_transform(np.eye(min(n_components, X.shape[1]), basis.rank))
    return transforms.Projection(basis.centre, normalise_signs(components))


def normalise_signs(directions: Floats) -> Floats:
    """Return the rows of `directions`, each with the sign that makes its entry of largest magnitude positive."""
    dominant_indices = np.abs(directions).argmax(axis=1)
    dominant_entries = np.take_along_axis(directions, dominant_indices[:, None], axis=1)
    return np.where(dominant_entries < 0, -directions, directions)


def build_savitzky_golay(
    window: int, order: int, derivative: int, column_count: int, axis: Floats | None = None
) -> transforms.SavitzkyGolayFilter:
    """Return a Savitzky-Golay filter, or raise `InputError` if its parameters are invalid for `column_count`.

    `axis` holds the distinct position of each column. If it is None, the columns are evenly spaced and in order.
    Derivatives are per column step, so they run in the direction of the columns if `axis` descends.
    """
    if window % 2 == 0 or not 0 <= derivative <= order < window:
        raise InputError(
            "Savitzky-Golay needs an odd window, and derivative <= order < window; "
            f"got window {window}, order {order}, derivative {derivative}."
        )
    if window > column_count:
        raise InputError(
            f"A Savitzky-Golay window of {window} is too long for {column_count} feature(s).", parameter="window"
        )
    if axis is None or is_uniform_axis(axis):
        return transforms.SavitzkyGolayFilter(window, order, derivative)
    if (np.diff(axis) < 0).all():
        axis = -axis
    points, ranks = np.unique(axis, return_inverse=True)
    segment_bounds = find_segment_bounds(points)
    positions = convert_to_step_units(points, segment_bounds)[ranks]
    return transforms.SegmentedSavitzkyGolayFilter(window, order, derivative, positions, segment_bounds)


def select_axis_range(axis: Floats, low: float, high: float) -> transforms.ColumnSelection:
    """Return the selection of the columns whose position on `axis` is between `low` and `high`, in either order."""
    columns = np.flatnonzero((axis >= min(low, high)) & (axis <= max(low, high)))
    if not len(columns):
        raise InputError(
            f"No column lies between {low:g} and {high:g}: the axis runs from {axis.min():g} to {axis.max():g}."
        )
    return transforms.ColumnSelection(columns)
