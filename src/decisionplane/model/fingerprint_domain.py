"""The applicability domain of binary fingerprints, which stores principal axes and no training rows."""

from dataclasses import dataclass

import numpy as np

from decisionplane.model.domain import DomainPosition
from decisionplane.utils.arrays import Floats, Ints, compute_squared_norms, make_row_blocks, safe_divide


@dataclass(frozen=True, eq=False)
class FingerprintDomain:
    """Limits on the squared residual of a fingerprint from a subspace, relative to its bit count and in absolute terms.

    The fraction detects small unrelated molecules. The absolute residual detects large ones, many of whose bits occur
    in any diverse training set.

    Attributes
    ----------
    bit_indices : ndarray of shape (n_bits,)
        The columns that are set in any training row. The axes are zero in all others.
    axes : ndarray of shape (n_axes, n_bits)
        The axes of the subspace, which are orthonormal up to rounding.
    limits : ndarray of shape (2,)
        The limits on the two columns of `compute_residuals`.
    """

    bit_indices: Ints
    axes: Floats
    limits: Floats

    def compute_residuals(self, X: Floats) -> Floats:
        """Return each row's squared residual divided by its squared norm, and undivided, of shape (n_samples, 2)."""
        squared_norms = compute_squared_norms(X, 1)
        scores = X.take(self.bit_indices, axis=1) @ self.axes.T
        residuals = np.maximum(squared_norms - compute_squared_norms(scores, 1), 0)
        return np.column_stack([safe_divide(residuals, squared_norms, 1.0), residuals])

    def compute_position(self, X: Floats, predicted_labels: Ints | None = None) -> DomainPosition:
        """Return the position of each row of `X`, of which only the relative distance is defined.

        That distance is infinite for a row that is not binary. `predicted_labels` has no effect.
        """
        distance = self._compute_relative_residuals(X).max(axis=1)
        undefined = np.full(len(X), np.nan)
        return DomainPosition(undefined, undefined, undefined, distance)

    def explain_outliers(self, X: Floats) -> list[str]:
        """Return the cause for each row of `X`, all of which are assumed to be outside the domain."""
        return [_format_reason(relative_fraction) for relative_fraction in self._compute_relative_residuals(X)[:, 0]]

    def _compute_relative_residuals(self, X: Floats) -> Floats:
        """Return `compute_residuals` divided by `limits`, or inf for a row that is not binary. NaN counts as 0."""
        relative_residuals = np.empty((len(X), 2))
        for rows in make_row_blocks(len(X)):
            block = X[rows]
            is_set = block == 1
            is_binary = (is_set | (block == 0) | np.isnan(block)).all(axis=1, keepdims=True)
            residuals = self.compute_residuals(is_set.astype(float))
            relative_residuals[rows] = np.where(is_binary, residuals / self.limits, np.inf)
        return relative_residuals


def _format_reason(relative_fraction: float) -> str:
    """Return the user-facing reason for an outlier whose residual fraction is `relative_fraction` times its limit."""
    if np.isinf(relative_fraction):
        return "it has values other than 0 and 1, so it is not a fingerprint"
    if relative_fraction > 1:
        return "its structure is unlike the training compounds: it shares too few fragments with any series of them"
    return "its structure has more unfamiliar fragments than the training compounds have"
