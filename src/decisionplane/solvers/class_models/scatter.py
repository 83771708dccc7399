"""The mean and scatter matrix of a class, and the ellipsoid that they define."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from decisionplane.model.predictors.class_models import Ellipsoid
from decisionplane.model.transforms import ColumnSelection, Transform
from decisionplane.utils.arrays import Floats, centre_columns, find_varying_columns

# A column counts as linearly dependent if the preceding columns leave at most this fraction of its variance.
_DEPENDENCE_TOLERANCE = 1e-11
# A scatter below this value counts as 0, because distances divided by it would overflow.
MIN_SCATTER = 1e-200


class GaussianDensity(NamedTuple):
    """A mean m and a matrix S, as the quadratic form (x - m)' S^-1 (x - m) and the logarithm of det(S)."""

    ellipsoid: Ellipsoid
    log_determinant: float


def drop_constant_columns(X: Floats) -> tuple[tuple[Transform, ...], Floats]:
    """Return the transforms that drop the constant columns of `X`, and the transformed `X`.

    There is no transform if no column is constant, or if all are.
    """
    varying_columns = find_varying_columns(X)
    if 0 < len(varying_columns) < X.shape[1]:
        return (ColumnSelection(varying_columns),), X[:, varying_columns]
    return (), X


def compute_mean_and_scatter(rows: Floats) -> tuple[Floats, Floats]:
    """Return the mean of `rows`, and the sum of the outer products of their deviations from it."""
    centred_rows, mean = centre_columns(rows)
    return mean, centred_rows.T @ centred_rows


def build_ellipsoid(mean: Floats, scatter: Floats) -> GaussianDensity | None:
    """Return the ellipsoid of `mean` and `scatter` with its log determinant, or None if `scatter` is singular.

    The matrix is scaled to a unit diagonal first, so that the test does not depend on the units of the columns.
    """
    if scatter.diagonal().min() < MIN_SCATTER:
        return None
    scales = 1 / np.sqrt(scatter.diagonal())
    try:
        cholesky_factor = np.linalg.cholesky(scatter * scales * scales[:, None])
    except np.linalg.LinAlgError:
        return None
    if not cholesky_factor.diagonal().min() ** 2 > _DEPENDENCE_TOLERANCE:
        return None
    axes = lapack.dtrtri(cholesky_factor.T)[0].T * scales
    log_determinant = 2 * float(np.log(cholesky_factor.diagonal() / scales).sum())
    return GaussianDensity(Ellipsoid(mean, axes, np.ones(len(mean))), log_determinant)
