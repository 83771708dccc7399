"""The SIMCA model of one class: a PCA, and an acceptance limit on the distances within and from its subspace.

h is the score distance: the sum of a row's squared scores, each divided by the variance of its component.
q is the orthogonal distance: the squared norm of the row's residual.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, fdtri

from decisionplane.model.predictors.class_models import Ellipsoid
from decisionplane.numerics.decomposition import PrincipalBasis, compute_principal_basis
from decisionplane.solvers.class_models.leave_one_out import compute_leave_one_out_distances
from decisionplane.solvers.class_models.scatter import MIN_SCATTER
from decisionplane.utils.arrays import (
    EPS,
    Floats,
    Ints,
    Mask,
    compute_group_means,
    compute_squared_norms,
    encode_values,
)

_MAX_DEGREES_OF_FREEDOM = 250
# A row at this multiple of the median distance is a gross error, such as a blank scan, and would determine the limit.
_GROSS_OUTLIER_FACTOR = 50
_MAX_TRIMMING_ROUNDS = 3
# Trimming must leave at least this number and this fraction of the sampling units.
_MIN_RETAINED_UNIT_COUNT = 5
_MIN_RETAINED_UNIT_FRACTION = 0.8


class SIMCAClassFit(NamedTuple):
    """The model of one class, which accepts a row x if `ellipsoid(x) <= limit`.

    `degrees_of_freedom` are those of the chi-square distribution of `ellipsoid(x)`, or 0 for the classical limit. The
    distances h and q are those of the training rows, as used to set the limit.
    """

    ellipsoid: Ellipsoid
    limit: float
    degrees_of_freedom: int
    score_distances: Floats
    orthogonal_distances: Floats
    outlier_mask: Mask


def fit_robust_class_model(
    class_rows: Floats, sampling_unit_ids: Ints, component_count: int, alpha: float, outlier_alpha: float
) -> SIMCAClassFit:
    """Return the model with a leave-one-out limit, refitted without gross outliers.

    The parameters are those of `fit_class_model`. The distances cover all of `class_rows`: a trimmed row has those of
    the first fit, and is marked as an outlier.
    """

    def fit_rows(rows: Floats, unit_ids: Ints) -> SIMCAClassFit:
        return fit_class_model(rows, component_count, alpha, "leave-one-out", outlier_alpha, unit_ids)

    model = fit_rows(class_rows, sampling_unit_ids)
    h = model.score_distances.copy()
    q = model.orthogonal_distances.copy()
    is_retained = np.ones(len(class_rows), bool)
    min_unit_count = max(_MIN_RETAINED_UNIT_COUNT, _MIN_RETAINED_UNIT_FRACTION * (sampling_unit_ids.max() + 1))
    for _ in range(_MAX_TRIMMING_ROUNDS):
        is_gross_outlier = _find_gross_outliers(model)
        if not is_gross_outlier.any():
            break
        if len(np.unique(sampling_unit_ids[is_retained][~is_gross_outlier])) < min_unit_count:
            break
        is_retained[is_retained] = ~is_gross_outlier
        model = fit_rows(class_rows[is_retained], encode_values(sampling_unit_ids[is_retained]))
    h[is_retained] = model.score_distances
    q[is_retained] = model.orthogonal_distances
    outlier_mask = ~is_retained
    outlier_mask[is_retained] = model.outlier_mask
    return model._replace(score_distances=h, orthogonal_distances=q, outlier_mask=outlier_mask)


def fit_class_model(
    class_rows: Floats,
    component_count: int,
    alpha: float,
    limit_method: str,
    outlier_alpha: float,
    sampling_unit_ids: Ints | None = None,
) -> SIMCAClassFit:
    """Return the model of one class, with at most `component_count` components and fewer if needed to leave a residual.

    `alpha` is the fraction of the class that the limit should reject, and `outlier_alpha` is the probability that any
    row of a clean class is marked as an outlier. `limit_method` is "leave-one-out", "in-sample" or "classical".

    Replicates have equal `sampling_unit_ids`, which count from 0. The PCA is then that of the units' means, and a unit
    is left out with all its rows: a retained replicate would make the others seem much nearer than a new sample is.
    """
    if sampling_unit_ids is not None and 1 < sampling_unit_ids.max() + 1 < len(class_rows):
        replicate_ids = sampling_unit_ids
        unit_means = compute_group_means(class_rows, sampling_unit_ids)
    else:
        replicate_ids = None
        unit_means = class_rows
    unit_count, column_count = unit_means.shape
    basis = compute_principal_basis(unit_means)
    # Leaving out a row removes one dimension from a class that has more columns than rows.
    max_rank = unit_count - 2 if limit_method == "leave-one-out" else unit_count - 1
    rank = int((basis.scatter >= MIN_SCATTER).sum())
    component_count = max(min(component_count, rank - 1, max_rank - 1), 0)

    inverse_variances = 1 / (basis.scatter[:component_count] / (unit_count - 1))
    h = basis.coordinates[:, :component_count] ** 2 @ inverse_variances
    q = compute_squared_norms(basis.coordinates[:, component_count:], 1)
    if component_count:
        axes = basis.inverse_transform(np.eye(component_count, basis.rank))
        h_ellipsoid = Ellipsoid(basis.centre, axes, inverse_variances)
    else:
        # An ellipsoid needs at least one axis.
        h_ellipsoid = Ellipsoid(basis.centre, np.zeros((1, column_count)), np.zeros(1))
    # Below this value, q is rounding error.
    min_q = column_count * (8 * EPS * np.abs(basis.centre).max()) ** 2 + MIN_SCATTER

    if limit_method == "classical":
        return _fit_f_limit(basis, component_count, h_ellipsoid, h, q, min_q, alpha=alpha, outlier_alpha=outlier_alpha)
    if limit_method == "leave-one-out":
        h, q = compute_leave_one_out_distances(basis, component_count)
    if replicate_ids is not None:
        # The PCA has not seen the deviation of each replicate from its unit's mean, so that is added here.
        q_ellipsoid = _combine_distances(h_ellipsoid, h_factor=0.0, q_factor=1.0)
        h = np.maximum((h - h_ellipsoid(unit_means))[replicate_ids] + h_ellipsoid(class_rows), 0)
        q = np.maximum((q - q_ellipsoid(unit_means))[replicate_ids] + q_ellipsoid(class_rows), 0)

    h_factor, h_degrees = _fit_scaled_chi2(h) if component_count else (0.0, 0)
    q_factor, q_degrees = _fit_scaled_chi2(np.maximum(q, min_q))
    degrees_of_freedom = h_degrees + q_degrees
    unit_outlier_alpha = -np.expm1(np.log1p(-outlier_alpha) / unit_count)
    return SIMCAClassFit(
        ellipsoid=_combine_distances(h_ellipsoid, h_factor, q_factor),
        limit=float(chdtri(degrees_of_freedom, alpha)),
        degrees_of_freedom=degrees_of_freedom,
        score_distances=h,
        orthogonal_distances=q,
        outlier_mask=h_factor * h + q_factor * q > chdtri(degrees_of_freedom, unit_outlier_alpha),
    )


def _fit_f_limit(
    basis: PrincipalBasis,
    component_count: int,
    h_ellipsoid: Ellipsoid,
    h: Floats,
    q: Floats,
    min_q: float,
    *,
    alpha: float,
    outlier_alpha: float,
) -> SIMCAClassFit:
    """Return the classical model, an F test of a row's residual variance against that of the class. It ignores h."""
    row_count = len(q)
    column_degrees = max(basis.varying_column_count - component_count, 1)
    row_degrees = row_count - component_count - 1
    q_factor = row_degrees / max(q.sum(), min_q)
    outlier_level = (1 - outlier_alpha) ** (1 / row_count)
    outlier_limit = float(fdtri(column_degrees, row_degrees * column_degrees, outlier_level))
    return SIMCAClassFit(
        ellipsoid=_combine_distances(h_ellipsoid, h_factor=0.0, q_factor=q_factor),
        limit=float(fdtri(column_degrees, row_degrees * column_degrees, 1 - alpha)),
        degrees_of_freedom=0,
        score_distances=h,
        orthogonal_distances=q,
        outlier_mask=q * q_factor > outlier_limit,
    )


def _combine_distances(h_ellipsoid: Ellipsoid, h_factor: float, q_factor: float) -> Ellipsoid:
    """Return the ellipsoid that computes `h_factor * h + q_factor * q`, given the one that computes h."""
    return Ellipsoid(h_ellipsoid.centre, h_ellipsoid.axes, h_factor * h_ellipsoid.weights, q_factor)


def _find_gross_outliers(model: SIMCAClassFit) -> Mask:
    """Return a mask of the training rows whose h or q exceeds `_GROSS_OUTLIER_FACTOR` times the median."""
    max_h = _GROSS_OUTLIER_FACTOR * max(np.median(model.score_distances), 1)
    max_q = _GROSS_OUTLIER_FACTOR * np.median(model.orthogonal_distances)
    return np.asarray((model.orthogonal_distances > max_q) | (model.score_distances > max_h))


def _fit_scaled_chi2(distances: Floats) -> tuple[float, int]:
    """Return the factor that makes `distances` chi-square, and the degrees of freedom, by the method of moments."""
    mean = distances.mean() or 1.0
    relative_variance = (distances / mean).var(ddof=1)
    degrees_of_freedom = 1
    if relative_variance > 1e-20:
        degrees_of_freedom = int(np.clip(round(2 / relative_variance), 1, _MAX_DEGREES_OF_FREEDOM))
    return float(degrees_of_freedom / mean), degrees_of_freedom
