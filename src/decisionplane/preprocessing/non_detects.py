"""Detection, without class labels, of the columns whose missing values are below a detection limit.

Such values are called non-detects. They are sought only in a table of amounts: many non-negative, continuous
columns that do not sample a curve. There, two kinds of evidence count:

- The other columns predict that the missing values are low. They then lie just below the observed ones.
- The table holds raw intensities, and a column has far more missing values than the table's scattered ones explain.
  Without the first evidence, the compound is taken to be absent rather than scarce, and gets a lower substitute.
"""

import numpy as np

from decisionplane.utils.arrays import Floats, Ints, Mask, normalise_columns, safe_divide

# Substitutes, as fractions of the column's minimum. Half of a logarithm would be far below its other values.
CENSORED_LOGARITHM_FRACTION = 1.0
CENSORED_INTENSITY_FRACTION = 0.5
ABSENT_INTENSITY_FRACTION = 0.2

# In a narrower table, such as clinical findings, an omitted measurement is likelier, and a wrong substitute costs more.
_MIN_COLUMN_COUNT = 15
_MIN_ROW_COUNT = 6
_MAX_SAMPLED_ROWS = 400
_MAX_SAMPLED_COLUMNS = 200
_MAX_PREDICTED_COLUMNS = 100

_MIN_AMOUNT_FRACTION = 0.8
# A continuous column has this many distinct values, or else at least half of its positive values are distinct.
_MIN_DISTINCT_COUNT = 10
# Median correlations of adjacent columns. The second suffices if the missing values form runs, as gaps in a curve do.
_MIN_CURVE_CORRELATION = 0.9
_MIN_NOISY_CURVE_CORRELATION = 0.5
_MIN_GAP_RUN_LENGTH = 8
# Raw intensities vary by ratios: this is the median over columns of the standard deviation of their logarithms.
_MIN_LOG_DEVIATION = 0.15
_MIN_RIGHT_SKEWED_FRACTION = 0.6

_MIN_CONCENTRATED_FRACTION = 0.05
_CONCENTRATION_ALPHA = 0.01
# Limits on how far below the column's mean the missing values are predicted: in standard deviations, and as a z-score.
_MIN_PREDICTED_DEFICIT = 0.25
_MIN_DEFICIT_Z_SCORE = 4.0


def choose_non_detect_fractions(X: Floats) -> Floats:
    """Return the fraction of each column's minimum that replaces NaN, or 0 where NaN is not a non-detect.

    Infinite values in `X` count as neither missing nor observed.
    """
    row_count, column_count = X.shape
    fractions = np.zeros(column_count)
    if column_count < _MIN_COLUMN_COUNT or row_count < _MIN_ROW_COUNT:
        return fractions
    missing_counts = np.isnan(X).sum(axis=0)
    if not missing_counts.any():
        return fractions
    rows = X[_sample_indices(row_count, _MAX_SAMPLED_ROWS)]
    reference_columns = _sample_indices(column_count, _MAX_SAMPLED_COLUMNS)
    reference = rows[:, reference_columns]
    if not _has_amounts(reference) or _is_curve(rows):
        return fractions

    reference_logs = _compute_centred_logs(reference)
    has_raw_intensities = _has_raw_intensities(reference, reference_logs)
    is_finite = np.isfinite(X)
    is_non_negative = is_finite.any(axis=0) & ~(is_finite & (X < 0)).any(axis=0)
    is_candidate = (missing_counts > 0) & is_non_negative
    is_concentrated = is_candidate & _find_concentrated_columns(missing_counts, row_count)
    if has_raw_intensities:
        fractions[is_concentrated] = ABSENT_INTENSITY_FRACTION
    for is_member in (is_concentrated, is_candidate & ~is_concentrated):
        columns = np.flatnonzero(is_member)
        if len(columns) and _are_predicted_low(rows, columns, reference_columns, reference_logs):
            fractions[columns] = CENSORED_INTENSITY_FRACTION if has_raw_intensities else CENSORED_LOGARITHM_FRACTION
    return fractions


def _sample_indices(count: int, max_count: int) -> Ints:
    """Return up to `max_count` evenly spaced indices below `count`."""
    sample_size = min(count, max_count)
    return np.arange(sample_size) * count // sample_size


def _find_positive_cells(X: Floats) -> Mask:
    return np.asarray((X > 0) & np.isfinite(X))


def _has_amounts(X: Floats) -> bool:
    """Return whether most columns of `X` are non-negative and continuous, unlike codes, counts and descriptors."""
    sorted_values = np.sort(np.where(np.isfinite(X), X, np.nan), axis=0)
    distinct_counts = 1 + (sorted_values[1:] > sorted_values[:-1]).sum(axis=0)
    is_continuous = distinct_counts >= np.minimum(_MIN_DISTINCT_COUNT, (sorted_values > 0).sum(axis=0) / 2)
    is_amount = is_continuous & ~(sorted_values[0] < 0)
    return bool(is_amount.mean() >= _MIN_AMOUNT_FRACTION)


def _is_curve(X: Floats) -> bool:
    """Return whether adjacent columns of `X` are correlated as in a spectrum."""
    is_missing = np.isnan(X)
    run_count = is_missing[:, 0].sum() + (is_missing[:, 1:] > is_missing[:, :-1]).sum()
    has_gaps = is_missing.sum() > _MIN_GAP_RUN_LENGTH * run_count
    columns = _sample_indices(X.shape[1] - 1, _MAX_SAMPLED_COLUMNS // 4)
    pairs = np.stack([X[:, columns], X[:, columns + 1]])
    is_observed = np.isfinite(pairs).all(axis=0)
    left, right = (normalise_columns(_centre_observed(values, is_observed)) for values in pairs)
    correlations = np.einsum("ij,ij->j", left, right)
    return bool(np.median(correlations) > (_MIN_NOISY_CURVE_CORRELATION if has_gaps else _MIN_CURVE_CORRELATION))


def _centre_observed(X: Floats, is_observed: Mask) -> Floats:
    """Return `X` minus the column means of its observed cells, with 0 in the other cells."""
    values = np.where(is_observed, X, 0.0)
    means = safe_divide(values.sum(axis=0), is_observed.sum(axis=0))
    return np.asarray((values - means) * is_observed)


def _compute_centred_logs(X: Floats) -> Floats:
    """Return the centred logarithms of the finite, positive cells of `X`, with 0 in the other cells."""
    is_positive = _find_positive_cells(X)
    return _centre_observed(np.log(np.where(is_positive, X, 1.0)), is_positive)


def _has_raw_intensities(X: Floats, centred_logs: Floats) -> bool:
    """Return whether the columns of `X` vary by ratios and are skewed to the right, unlike their logarithms."""
    is_positive = _find_positive_cells(X)
    log_variances = safe_divide((centred_logs**2).sum(axis=0), is_positive.sum(axis=0))
    # Ratios to the geometric mean have the skewness of `X` at any scale of `X`.
    ratios = np.exp(np.minimum(centred_logs, 100))
    is_right_skewed = (_centre_observed(ratios, is_positive) ** 3).sum(axis=0) > 0
    has_large_ratios = np.median(log_variances) >= _MIN_LOG_DEVIATION**2
    return bool(has_large_ratios and is_right_skewed.mean() >= _MIN_RIGHT_SKEWED_FRACTION)


def _find_concentrated_columns(missing_counts: Ints, row_count: int) -> Mask:
    """Return a mask of the columns with significantly more missing values than the table's background rate gives."""
    # The cap keeps the columns that are sought from raising the background.
    lower_quartile = np.sort(missing_counts)[len(missing_counts) // 4]
    expected_count = np.minimum(missing_counts, 2 * lower_quartile + 3).mean()
    counts = np.maximum(missing_counts, expected_count)
    # Chernoff's bound on the Poisson tail, with Bonferroni's correction.
    log_p_values = counts - expected_count - counts * np.log(counts / expected_count)
    is_significant = log_p_values < np.log(_CONCENTRATION_ALPHA / len(missing_counts))
    return np.asarray(is_significant & (missing_counts >= _MIN_CONCENTRATED_FRACTION * row_count))


def _are_predicted_low(X: Floats, columns: Ints, reference_columns: Ints, reference_logs: Floats) -> bool:
    """Return whether the missing values of `X[:, columns]`, taken together, are predicted to be low.

    Each column is predicted by the sum of the standardised `reference_logs`, weighted by their correlations with it.
    """
    columns = columns[_sample_indices(len(columns), _MAX_PREDICTED_COLUMNS)]
    targets = X[:, columns]
    reference = normalise_columns(reference_logs)
    correlations = reference.T @ normalise_columns(_compute_centred_logs(targets))
    correlations[reference_columns[:, None] == columns] = 0
    # Cubing suppresses the many chance correlations.
    predictions = normalise_columns(reference @ (correlations * correlations * correlations)) * np.sqrt(len(X))
    is_missing = np.isnan(targets)
    row_deficits = -(predictions * is_missing).sum(axis=1)
    total_deficit = row_deficits.sum()
    # The cells of one row are not independent, so the standard error comes from the row totals.
    standard_error = np.linalg.norm(row_deficits)
    return bool(total_deficit > max(_MIN_PREDICTED_DEFICIT * is_missing.sum(), _MIN_DEFICIT_Z_SCORE * standard_error))
