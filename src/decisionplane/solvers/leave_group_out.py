"""Leave-group-out predictions of ridge regression, for every penalty and target from one factorisation.

With the hat matrix H, the residuals of a group that is left out of the fit are inv(I - H_gg) r_g, where r_g are its
residuals in the fit to all rows. Kernel ridge regression is the same computation on the features of a kernel.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from decisionplane.numerics.decomposition import compute_principal_basis
from decisionplane.utils.arrays import Floats, Ints

# Relative to the largest singular value of the unpenalised columns.
_RANK_TOLERANCE = 1e-9
# Keeps I - H_gg invertible if a group alone determines an unpenalised coefficient.
_BLOCK_REGULARISATION = 1e-10


@dataclass(frozen=True, eq=False)
class BaselineModel:
    """The unpenalised part of a regression, which is an intercept and any covariates, and the groups to leave out.

    Attributes
    ----------
    basis : ndarray of shape (n_rows, rank)
        An orthonormal basis of the unpenalised columns.
    group_rows : list of ndarray of shape (n_groups_of_that_size, size)
        The row indices of the groups, with one array for each group size.
    """

    basis: Floats
    group_rows: list[Ints]

    @classmethod
    def from_covariates(cls, covariates: Floats, groups: Ints) -> BaselineModel:
        """Return the model of an intercept and the columns of `covariates`, for the group code of each row."""
        columns = np.column_stack([np.ones(len(groups)), covariates])
        left_vectors, singular_values, _ = np.linalg.svd(columns, full_matrices=False)
        basis = left_vectors[:, singular_values > _RANK_TOLERANCE * singular_values[0]]
        sizes = np.bincount(groups)
        starts = np.cumsum(sizes) - sizes
        order = np.argsort(groups, kind="stable")
        group_rows = [order[starts[sizes == size, None] + np.arange(size)] for size in np.unique(sizes[sizes > 0])]
        return cls(basis, group_rows)

    def compute_residuals(self, targets: Floats) -> Floats:
        """Return the residuals of the columns of `targets` in the fit to all rows."""
        residuals: Floats = targets - self.basis @ (self.basis.T @ targets)
        return residuals

    def compute_held_out_residuals(self, residuals: Floats, hat_factor: Floats | None = None) -> Floats:
        """Return the leave-group-out residuals, given the `residuals` of the fit to all rows.

        The hat matrix is that of this model, plus `hat_factor @ hat_factor.T` if that is given.
        """
        factor = self.basis if hat_factor is None else np.hstack([self.basis, hat_factor])
        held_out = np.empty_like(residuals)
        for rows in self.group_rows:
            size = rows.shape[1]
            group_factors = factor[rows]
            blocks = (1 + _BLOCK_REGULARISATION) * np.eye(size) - group_factors @ group_factors.mT
            held_out[rows] = residuals[rows] / blocks if size == 1 else np.linalg.inv(blocks) @ residuals[rows]
        return held_out


@dataclass(frozen=True, eq=False)
class LeaveGroupOutRidge:
    """Ridge regression on fixed features, beside the unpenalised columns of `baseline`.

    Attributes
    ----------
    baseline : BaselineModel
        The unpenalised columns and the groups.
    eigenvectors : ndarray of shape (n_rows, rank)
        The eigenvectors of the Gram matrix of the features, after `baseline` is regressed out of them.
    eigenvalues : ndarray of shape (rank,)
        Its eigenvalues.
    """

    baseline: BaselineModel
    eigenvectors: Floats
    eigenvalues: Floats

    @classmethod
    def from_features(cls, X: Floats, baseline: BaselineModel) -> LeaveGroupOutRidge:
        """Return the factorisation for the features `X`."""
        basis = compute_principal_basis(baseline.compute_residuals(X), exact=False)
        return cls(baseline, basis.coordinates / np.sqrt(basis.scatter), basis.scatter)

    def iter_held_out_residuals(self, targets: Floats, penalties: Sequence[float]) -> Iterator[Floats]:
        """Yield the leave-group-out residuals of the columns of `targets` for each of `penalties`.

        A penalty is a fraction of the total sum of squares of the features.
        """
        baseline_residuals = self.baseline.compute_residuals(targets)
        projections = self.eigenvectors.T @ baseline_residuals
        for penalty in penalties:
            shrinkage = self.eigenvalues / (self.eigenvalues + penalty * self.eigenvalues.sum())
            residuals = baseline_residuals - (self.eigenvectors * shrinkage) @ projections
            yield self.baseline.compute_held_out_residuals(residuals, self.eigenvectors * np.sqrt(shrinkage))
