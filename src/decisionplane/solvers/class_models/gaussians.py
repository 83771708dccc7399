"""Quadratic and regularised discriminant analysis (Friedman, 1989), with degrees of freedom for his sample counts.

Let S_k be the scatter matrix of class k and f_k = n_k - 1 its degrees of freedom, and let S and f be their sums over
the classes. With pooling p and shrinkage g, the covariance of class k in d dimensions is

    (1 - g) A_k + g (trace(A_k) / d) I,  where  A_k = ((1 - p) S_k + p S) / ((1 - p) f_k + p f).
"""

import numpy as np

from decisionplane.model.transforms import SubspaceProjection
from decisionplane.numerics.decomposition import compute_principal_basis
from decisionplane.solvers.class_models.scatter import (
    GaussianDensity,
    build_ellipsoid,
    compute_mean_and_scatter,
    drop_constant_columns,
)
from decisionplane.utils.arrays import Floats, Ints, find_varying_columns

# The variance of classes without scatter, relative to the total variance of their means.
_SPHERICAL_VARIANCE_FRACTION = 1e-3


class ClassScatters:
    """The mean and scatter matrix of each class, in the coordinates that `transforms` produce.

    The transforms drop constant columns and, if there are more columns than rows, project onto the span of the rows.
    """

    def __init__(self, X: Floats, labels: Ints) -> None:
        self.transforms, X = drop_constant_columns(X)
        self.class_sizes = np.bincount(labels)
        self.column_count = X.shape[1]
        if self.column_count > len(X) and len(find_varying_columns(X)):
            basis = compute_principal_basis(X)
            self.transforms += (SubspaceProjection(basis.centre, basis.inverse_transform(np.eye(basis.rank))),)
            # The last coordinate represents all dimensions outside the span.
            X = np.column_stack([basis.coordinates, np.zeros(len(X))])
        moments = [compute_mean_and_scatter(X[labels == label]) for label in range(len(self.class_sizes))]
        self.means, self.scatters = zip(*moments, strict=True)

    def fit_gaussians(self, pooling: float, shrinkage: float) -> list[GaussianDensity | None]:
        """Return the density of each class, or None for a class whose regularised covariance is singular."""
        pooled_scatter = np.sum(self.scatters, axis=0)
        degrees_of_freedom = self.class_sizes - 1
        densities = []
        for mean, scatter, class_degrees in zip(self.means, self.scatters, degrees_of_freedom, strict=True):
            blended_degrees = (1 - pooling) * class_degrees + pooling * degrees_of_freedom.sum()
            covariance = ((1 - pooling) * scatter + pooling * pooled_scatter) / (blended_degrees or 1)
            diagonal_shift = shrinkage * covariance.trace() / self.column_count
            density = build_ellipsoid(mean, (1 - shrinkage) * covariance + diagonal_shift * np.eye(len(mean)))
            if density is not None:
                # Each dimension that the projection removed has the variance `diagonal_shift`.
                removed_log_determinant = (self.column_count - len(mean)) * np.log(diagonal_shift or 1)
                density = density._replace(log_determinant=density.log_determinant + removed_log_determinant)
            densities.append(density)
        return densities

    def fit_spherical_gaussians(self) -> list[GaussianDensity | None]:
        """Return narrow spherical densities for classes without any scatter, which favour the nearest centroid."""
        total_variance = float(np.var(self.means, axis=0).sum()) or 1.0
        variance = _SPHERICAL_VARIANCE_FRACTION * total_variance
        return [build_ellipsoid(mean, variance * np.eye(len(mean))) for mean in self.means]
