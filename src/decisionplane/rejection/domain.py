"""Fitting of the applicability domain to training rows.

The domain limits the sum of two distances, each relative to its typical value: T2 within a principal subspace, and
Q, the squared residual from that subspace. It also limits the magnitude of a row, and each single value.
"""

import numpy as np
from scipy.special import ndtri, stdtrit

from decisionplane.model.domain import Domain, DomainDistances, DomainView, apply_views, compute_row_magnitudes
from decisionplane.model.transforms import LogTransform, Scaling
from decisionplane.preprocessing.fitting import fit_imputation
from decisionplane.rejection.column_limits import fit_column_limits
from decisionplane.rejection.views import find_used_columns, is_scale_invariant
from decisionplane.resampling.out_of_fold import predict_out_of_fold
from decisionplane.utils.arrays import (
    Floats,
    Ints,
    Mask,
    centre_columns,
    compute_column_range,
    compute_squared_norms,
    encode_values,
)

# The size of the training subsample. The limit on cells does not reduce it below _MIN_SAMPLE_ROWS.
_MIN_SAMPLE_ROWS = 200
_MAX_SAMPLE_ROWS = 4000
_MAX_SAMPLE_CELLS = 2_000_000
# Rarer classes are oversampled to this fraction, unless they have so few rows that these may be outliers.
_MIN_CLASS_FRACTION = 0.1
_MIN_OVERSAMPLED_CLASS_SIZE = 4

_MAX_NARROW_COLUMNS = 4
_MAX_AXES = 8
_MAX_LOADINGS = 50_000
_MIN_UNITS_PER_AXIS = 5
FOLD_COUNT = 4
_POWER_ITERATIONS = 3

# The fraction of rows trimmed at each end of a range: enough for a few outliers, but less than a class of 5 %.
_TRIM_FRACTION = 0.03
_MIN_ROWS_FOR_TRIMMING = 10
# Scores are trimmed less: outliers are already clipped, and the full fraction would split a small class.
_SCORE_TRIM_FACTOR = 0.4
# The knee of the logarithm, relative to a column's maximum absolute value. A lower one would amplify baseline noise.
_RELATIVE_KNEE = 0.1
_CONSTANT_TOLERANCE = 1e-12
_MIN_RELATIVE_WIDTH = 0.01

# Q alone cannot distinguish noise from a diffuse class, but only noise exceeds the training range in many columns.
_OUT_OF_RANGE_PENALTY = 100.0
# The margins of that range, relative to its width. The second applies across zero, if a column has only one sign.
_RANGE_MARGIN = 0.1
_SIGN_MARGIN = 0.01

# The empirical limit is clipped to these multiples of the ninth decile, to avoid ties and the effect of heavy tails.
_REFERENCE_QUANTILE = 0.9
_MIN_LIMIT_FACTOR = 1.1
_MAX_LIMIT_FACTOR = 3.0
_MAX_CLASS_LIMIT_FACTOR = 5.0
_MIN_ROWS_FOR_CLASS_LIMIT = 10
_MAGNITUDE_MARGIN = 5.0
# The factor from the median that is accepted if the views normalise each row: a dilution, but not a change of units.
_MIN_NORMALISED_MAGNITUDE_MARGIN = 25.0

# Lower bounds on the scale of a score and on the typical T2 and Q, so that rounding error is not amplified.
_MIN_SCORE_SCALE = 1e-3
_MIN_TYPICAL_DISTANCES = (1e-2, 1e-6)


def fit_domain(
    X: Floats,
    groups: Ints | None,
    outside_fraction: float = 0.02,
    labels_and_class_count: tuple[Ints, int] | None = None,
    views: tuple[DomainView, ...] = (),
) -> Domain:
    """Return the applicability domain of the training rows, with its limit calibrated by cross-validation.

    Parameters
    ----------
    X : ndarray of shape (n_rows, n_features)
        The training rows before preprocessing. They may have missing values.
    groups : ndarray of shape (n_rows,) or None
        The replicate group of each row. The rows of a group are held out together.
    outside_fraction : float, default=0.02
        The approximate fraction of new samples from the same distribution that lie outside.
    labels_and_class_count : (ndarray of shape (n_rows,), int), default=None
        The class codes and the number of classes. They prevent the rejections from concentrating on a rare or
        outlying class, and decide which columns get the tightest limits.
    views : tuple of DomainView, default=()
        The preprocessing after which the rows are compared. The magnitude is measured before it.
    """
    sample_size = min(len(X), _MAX_SAMPLE_ROWS, max(_MAX_SAMPLE_CELLS // X.shape[1], _MIN_SAMPLE_ROWS))
    rows = np.random.default_rng(0).choice(len(X), sample_size, replace=False)
    if labels_and_class_count is not None:
        rows = _oversample_rare_classes(rows, *labels_and_class_count)
    unit_ids = encode_unit_ids(rows, groups)
    unit_count = int(unit_ids.max()) + 1
    folds = unit_ids % FOLD_COUNT
    X = X[rows]
    imputation = fit_imputation(X)
    X = imputation.transform(X)
    trim_fraction = _choose_trim_fraction(len(X))
    magnitude_columns = find_used_columns(views)
    typical_magnitude, min_magnitude, max_magnitude = _fit_magnitude_limits(X, magnitude_columns, trim_fraction)
    if is_scale_invariant(views):
        min_magnitude = min(min_magnitude, 1 / _MIN_NORMALISED_MAGNITUDE_MARGIN)
        max_magnitude = max(max_magnitude, _MIN_NORMALISED_MAGNITUDE_MARGIN)

    X = apply_views(views, X)
    axis_count = choose_axis_count(X.shape[1], unit_count)
    distances = fit_distances(X, axis_count, trim_fraction)
    training_distances = distances.transform(X)
    if unit_count > 1:
        held_out_distances = compute_held_out_distances(X, folds, axis_count, trim_fraction)
    else:
        held_out_distances = training_distances

    # The first sample_size rows are the uniform sample, without the oversampled rows.
    typical_distances = np.maximum(np.median(held_out_distances[:sample_size], axis=0), _MIN_TYPICAL_DISTANCES)
    # Axes that fit noise give training rows a much higher T2 than new rows. Most training rows must also be inside.
    typical_distances[0] *= max(np.median(training_distances[:, 0]) / typical_distances[0], 1) ** 2
    distance_weights = 1 / typical_distances
    limit = max(
        _estimate_limit(held_out_distances[:sample_size] @ distance_weights, unit_count, outside_fraction),
        _estimate_limit(training_distances[:sample_size] @ distance_weights, unit_count, 2 * outside_fraction),
    )
    class_limit_factors = None
    sample_labels = np.zeros(len(rows), np.intp)
    if labels_and_class_count is not None:
        labels, n_classes = labels_and_class_count
        sample_labels = labels[rows]
        relative_distances = held_out_distances @ distance_weights / limit
        class_limit_factors = _compute_class_limit_factors(relative_distances, sample_labels, n_classes)
    return Domain(
        imputation,
        distances,
        typical_values=np.append(typical_distances, typical_magnitude),
        limit=limit,
        min_magnitude=min_magnitude,
        max_magnitude=max_magnitude,
        class_limit_factors=class_limit_factors,
        views=views,
        magnitude_columns=magnitude_columns,
        column_limits=fit_column_limits(X, sample_labels, folds, outside_fraction),
    )


def encode_unit_ids(rows: Ints, groups: Ints | None) -> Ints:
    """Return a code from 0 for the group of each of `rows`, or for the row itself without at least two `groups`."""
    return encode_values(rows if groups is None or np.ptp(groups[rows]) == 0 else groups[rows])


def compute_held_out_distances(X: Floats, folds: Ints, axis_count: int, trim_fraction: float) -> Floats:
    """Return the out-of-fold T2 and Q of each row, of shape (n_rows, 2).

    The scaling is also refitted in each fold: with few rows, it overfits as much as the axes do.
    """

    def compute_fold_distances(train: Ints, test: Ints) -> Floats:
        return fit_distances(X[train], axis_count, trim_fraction).transform(X[test])

    return predict_out_of_fold(compute_fold_distances, folds)


def fit_distances(X: Floats, axis_count: int, trim_fraction: float) -> DomainDistances:
    """Return the transform from a row to its T2 and Q, for a subspace of `X` with `axis_count` axes.

    Columns and scores are scaled by their range without `trim_fraction` of the rows at each end. Unlike the standard
    deviation, that gives a rare bit or a small, distant class the same influence as any other.
    """
    lower, upper = _widen_constant_ranges(*_compute_trimmed_range(X, trim_fraction))
    has_both_signs = (lower < 0) & (upper > 0)
    log_transform = LogTransform(np.maximum(upper, -lower) * np.where(has_both_signs, 1.0, _RELATIVE_KNEE))
    lower = log_transform.transform(lower)
    upper = log_transform.transform(upper)
    widths = upper - lower
    log_values = log_transform.transform(X)
    # Without clipping, a few outliers would determine the axes and the bounds.
    np.clip(log_values, lower - widths / 2, upper + widths / 2, out=log_values)
    scaled, centre = centre_columns(log_values)
    scaled /= widths
    column_scaling = Scaling(centre, widths)

    axes, scores = _compute_principal_axes(scaled, axis_count)
    min_scores, max_scores = _compute_trimmed_range(scores, _SCORE_TRIM_FACTOR * trim_fraction)
    score_centres = (min_scores + max_scores) / 2
    score_scaling = Scaling(score_centres, np.maximum((max_scores - min_scores) / 2, _MIN_SCORE_SCALE))

    minimum, maximum = compute_column_range(log_values)
    return DomainDistances(
        log_transform,
        column_scaling,
        axes,
        score_scaling,
        lower_bounds=column_scaling.transform(_extend_lower_bound(minimum, widths)),
        upper_bounds=column_scaling.transform(-_extend_lower_bound(-maximum, widths)),
        penalty=_OUT_OF_RANGE_PENALTY,
    )


def _oversample_rare_classes(rows: Ints, labels: Ints, n_classes: int) -> Ints:
    """Return `rows` followed by further or repeated rows of each class that trimming would treat as outliers."""
    min_count = int(min(_MIN_CLASS_FRACTION, 1 / n_classes) * len(rows))
    deficits = min_count - np.bincount(labels[rows], minlength=n_classes)
    extra_rows = []
    for label in np.flatnonzero(deficits > 0):
        class_rows = np.flatnonzero(labels == label)
        if len(class_rows) >= _MIN_OVERSAMPLED_CLASS_SIZE:
            extra_rows.append(np.resize(class_rows, deficits[label]))
    return np.concatenate([rows, *extra_rows])


def choose_axis_count(column_count: int, unit_count: int) -> int:
    """Return the dimension of the subspace for `column_count` columns and `unit_count` independent samples."""
    # With few columns, Q would measure a single direction, and reject a small class that lies along it.
    preferred_count = column_count if column_count <= _MAX_NARROW_COLUMNS else column_count // 2
    return max(1, min(preferred_count, _MAX_AXES, _MAX_LOADINGS // column_count, unit_count // _MIN_UNITS_PER_AXIS))


def _choose_trim_fraction(row_count: int) -> float:
    """Return a trim fraction that is an integer number of rows, so that the folds round it as the full table does."""
    min_trim_count = 1 if row_count >= _MIN_ROWS_FOR_TRIMMING else 0
    return max(int(_TRIM_FRACTION * row_count), min_trim_count) / row_count


def _compute_class_limit_factors(relative_distances: Floats, labels: Ints, n_classes: int) -> Floats:
    """Return each class's factor on the limit: the ninth decile of its `relative_distances`, clipped to at least 1."""
    factors = np.ones(n_classes)
    for label in range(n_classes):
        class_distances = relative_distances[labels == label]
        if len(class_distances) >= _MIN_ROWS_FOR_CLASS_LIMIT:
            factors[label] = np.quantile(class_distances, _REFERENCE_QUANTILE)
    return factors.clip(1, _MAX_CLASS_LIMIT_FACTOR)


def _extend_lower_bound(minimum: Floats, widths: Floats) -> Floats:
    """Return each column's `minimum` lowered by a margin, but only slightly below zero if it is not negative."""
    sign_bound = np.where(minimum < 0, -np.inf, -_SIGN_MARGIN * widths)
    return np.maximum(minimum - _RANGE_MARGIN * widths, sign_bound)


def _compute_trimmed_range(X: Floats, trim_fraction: float) -> tuple[Floats, Floats]:
    """Return each column's range without `trim_fraction` of the rows at each end, or untrimmed if its width is 0."""
    sorted_values = np.sort(X, axis=0)
    trim_count = round(trim_fraction * len(X))
    lower, upper = sorted_values[trim_count], sorted_values[-1 - trim_count]
    is_constant = _is_constant_range(lower, upper)
    return np.where(is_constant, sorted_values[0], lower), np.where(is_constant, sorted_values[-1], upper)


def _is_constant_range(lower: Floats, upper: Floats) -> Mask:
    """Return a mask of the ranges whose width is zero up to rounding."""
    return np.asarray(upper - lower <= _CONSTANT_TOLERANCE * np.abs(lower))


def _widen_constant_ranges(lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """Return the ranges, with each constant column widened to the median width of the others.

    For a non-zero constant, the width is clipped to between `_MIN_RELATIVE_WIDTH` and 1 times its absolute value.
    """
    is_constant = _is_constant_range(lower, upper)
    if not is_constant.any():
        return lower, upper
    median_width = 1.0 if is_constant.all() else np.median((upper - lower)[~is_constant])
    magnitudes = np.abs(lower)
    clipped_widths = np.clip(median_width, _MIN_RELATIVE_WIDTH * magnitudes, magnitudes)
    half_widths = is_constant * np.where(magnitudes > 0, clipped_widths, median_width) / 2
    return lower - half_widths, upper + half_widths


def _compute_principal_axes(centred: Floats, axis_count: int) -> tuple[Floats, Floats]:
    """Return weighted principal axes of shape (axis_count, n_features), and the scores of the rows on them.

    The axes come from a few subspace iterations. They need not converge, as the limit is calibrated on axes that are
    computed in the same way.
    """
    # Distant rows have more weight, or a small class that differs in one column would get no axis.
    weights = compute_squared_norms(centred, axis=1)[:, None] ** 2
    scores = np.random.default_rng(0).normal(size=(len(centred), axis_count))
    for _ in range(_POWER_ITERATIONS):
        axes = np.linalg.qr(centred.T @ (weights * scores)).Q
        scores = centred @ axes
    rotation = np.linalg.eigh(scores.T @ (weights * scores)).eigenvectors[:, ::-1]
    return rotation.T @ axes.T, scores @ rotation


def _estimate_limit(distances: Floats, unit_count: int, outside_fraction: float) -> float:
    """Return the distance that `outside_fraction` of new samples exceed, given those of `unit_count` samples.

    Few samples underestimate that quantile, so the result is at least the prediction of a chi-square tail.
    """
    level = min(1.0, (1 - outside_fraction) * (1 + 1 / unit_count))
    median, decile, empirical_limit = np.quantile(distances, [0.5, _REFERENCE_QUANTILE, level])
    # The cube root of a chi-square variable is approximately normal.
    deviation = (np.cbrt(decile) - np.cbrt(median)) / ndtri(_REFERENCE_QUANTILE) * np.sqrt(1 + 1 / unit_count)
    t_quantile = stdtrit(max(unit_count - 1, 2), 1 - outside_fraction)
    parametric_limit = (np.cbrt(median) + deviation * t_quantile) ** 3
    empirical_limit = min(empirical_limit, _MAX_LIMIT_FACTOR * decile)
    return float(max(empirical_limit, parametric_limit, _MIN_LIMIT_FACTOR * decile, 1.0))


def _fit_magnitude_limits(X: Floats, columns: Ints | None, trim_fraction: float) -> tuple[float, float, float]:
    """Return the median non-zero row magnitude, and the lower and upper limits as multiples of it.

    These limits detect a change of units that shrinks a row, which T2 and Q can miss.
    """
    magnitudes = compute_row_magnitudes(X, columns)
    median = float(np.median(magnitudes[magnitudes > 0])) if magnitudes.any() else 1.0
    (lower,), (upper,) = _compute_trimmed_range(magnitudes[:, None] / median, trim_fraction)
    # With few columns, all values of a row can be near zero by chance.
    allows_zero_rows = X.shape[1] <= _MAX_NARROW_COLUMNS and X.min() <= 0
    min_magnitude = 0.0 if allows_zero_rows else float(lower) / _MAGNITUDE_MARGIN
    max_magnitude = max(float(upper), 1.0) * _MAGNITUDE_MARGIN
    return median, min_magnitude, max_magnitude
