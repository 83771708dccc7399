"""Class leverages and their limits, after Todeschini, Ballabio, Consonni, Mauri and Pavan (2007).

The leverage of x for a class is (x - m)' S^-1 (x - m), where m is the class mean and S is its scatter matrix.
Replicates have equal `sampling_unit_ids`, which count from 0. The rows of a sampling unit share a weight of 1 in m and
S, and are left out together.
"""

import numpy as np

from decisionplane.model.predictors.class_models import Ellipsoid
from decisionplane.solvers.class_models.scatter import build_ellipsoid
from decisionplane.utils.arrays import Floats, Ints, Mask, centre_columns

# The scatter matrix is singular without a sampling unit if it then keeps at most this fraction in some direction.
_MIN_REMAINING_SCATTER = 1e-9


def fit_leverage_model(class_rows: Floats, sampling_unit_ids: Ints) -> Ellipsoid | None:
    """Return the ellipsoid that computes leverages for the class of `class_rows`.

    Return None if the scatter matrix is singular, or would be without one of the sampling units.
    """
    row_weights = 1 / np.bincount(sampling_unit_ids)[sampling_unit_ids]
    deviations, unweighted_mean = centre_columns(class_rows)
    shift = row_weights @ deviations / row_weights.sum()
    deviations -= shift
    deviations *= np.sqrt(row_weights)[:, None]
    density = build_ellipsoid(unweighted_mean + shift, deviations.T @ deviations)
    if density is None:
        return None
    held_out_leverages = _compute_held_out_leverages(density.ellipsoid, class_rows, sampling_unit_ids)
    return density.ellipsoid if np.isfinite(held_out_leverages).all() else None


def compute_training_leverages(model: Ellipsoid, X: Floats, class_mask: Mask, sampling_unit_ids: Ints) -> Floats:
    """Return the leverage of each row of `X`, with held-out values for the class's training rows, `class_mask`.

    `sampling_unit_ids` has one entry per row of the class.
    """
    leverages = model(X)
    leverages[class_mask] = _compute_held_out_leverages(model, X[class_mask], sampling_unit_ids)
    return leverages


def _compute_held_out_leverages(model: Ellipsoid, class_rows: Floats, sampling_unit_ids: Ints) -> Floats:
    """Return each row's leverage under the model of the other sampling units, or inf if that model is singular."""
    unit_sizes = np.bincount(sampling_unit_ids)
    unit_count = len(unit_sizes)
    # A unit of one row is a rank-one downdate, which has a closed form.
    downdate_factor = unit_count / (unit_count - 1)
    fitted_leverages = model(class_rows)
    leverages = _divide_by_scatter(downdate_factor**2 * fitted_leverages, 1 - downdate_factor * fitted_leverages)
    rows_by_unit = np.argsort(sampling_unit_ids, kind="stable")
    sizes_by_unit = unit_sizes[sampling_unit_ids[rows_by_unit]]
    for size in np.unique(unit_sizes[unit_sizes > 1]):
        rows = rows_by_unit[sizes_by_unit == size].reshape(-1, size)
        whitened = (class_rows[rows] - model.centre) @ model.axes.T
        leverages[rows] = _compute_replicate_leverages(whitened, unit_count)
    return leverages


def _compute_replicate_leverages(whitened: Floats, unit_count: int) -> Floats:
    """Return the held-out leverages of units of equal size, of shape (n_units, n_replicates).

    `whitened` has shape (n_units, n_replicates, n_features), in coordinates in which the class of `unit_count` units
    has the mean 0 and the identity as its scatter matrix.
    """
    # Leaving out a unit changes the scatter matrix only in the span of its rows.
    coordinates = np.linalg.qr(whitened.mT, mode="r").mT
    _, replicate_count, dimension = coordinates.shape
    remaining_mean = -coordinates.mean(axis=1, keepdims=True) / (unit_count - 1)
    remaining_scatter = np.eye(dimension) - coordinates.mT @ coordinates / replicate_count
    remaining_scatter -= (unit_count - 1) * remaining_mean.mT @ remaining_mean
    eigenvalues, eigenvectors = np.linalg.eigh(remaining_scatter)
    squared_scores = ((coordinates - remaining_mean) @ eigenvectors) ** 2
    return np.asarray(_divide_by_scatter(squared_scores, eigenvalues[:, None]).sum(axis=2))


def _divide_by_scatter(squared_scores: Floats, remaining_scatter: Floats) -> Floats:
    """Return `squared_scores / remaining_scatter`, with inf where the scatter is at most `_MIN_REMAINING_SCATTER`."""
    quotients = squared_scores / np.maximum(remaining_scatter, _MIN_REMAINING_SCATTER)
    return np.where(remaining_scatter > _MIN_REMAINING_SCATTER, quotients, np.inf)


def find_best_leverage_limit(leverages: Floats, class_mask: Mask, row_weights: Floats) -> float:
    """Return the limit that accepts the rows of `class_mask` and rejects the others with the best balanced accuracy.

    It is the geometric mean of two consecutive leverages, or twice the largest.
    """
    order: Ints = np.argsort(leverages)
    sorted_leverages = np.maximum(leverages[order], 1e-300)
    next_leverages = np.append(sorted_leverages[1:], 4 * sorted_leverages[-1])
    # Youden's index is the true positive rate minus the false positive rate.
    signed_totals = np.where(class_mask, row_weights[class_mask].sum(), -row_weights[~class_mask].sum())
    youden_indices = (row_weights / signed_totals)[order].cumsum()
    best_index = int(np.where(next_leverages > sorted_leverages, youden_indices, -np.inf).argmax())
    return float(np.sqrt(sorted_leverages[best_index]) * np.sqrt(next_leverages[best_index]))
