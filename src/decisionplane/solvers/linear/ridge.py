"""Ridge regression on class indicators."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from decisionplane.numerics.decomposition import PrincipalBasis
from decisionplane.solvers.linear.class_means import ClassMeans, PlaneBatch, Priors, subtract_reference_class
from decisionplane.utils.arrays import Floats

# The normal equations are accurate if the penalty exceeds this fraction of the total sum of squares.
_MIN_RELATIVE_PENALTY = 1e-8


@dataclass(frozen=True)
class RidgeSolver:
    """Batched solver that minimises |Y - X W' - b|^2 + penalty |W|^2, which on principal axes is a division.

    Y holds the class indicators, W the weights and b the offsets. With `is_relative_penalty`, `penalties` are fractions
    of the total sum of squares, so that one grid suits any data.
    """

    penalties: tuple[float, ...]
    priors: Priors = "empirical"
    is_relative_penalty: bool = False

    @property
    def settings(self) -> list[dict[str, Any]]:
        return [{"penalty": penalty} for penalty in self.penalties]

    @property
    def is_scale_invariant(self) -> bool:
        return not any(self.penalties)

    def select_setting(self, index: int) -> Self:
        """Return the solver for the penalty at `index` alone."""
        return replace(self, penalties=(self.penalties[index],))

    def solve_batch(self, class_means: ClassMeans, basis: PrincipalBasis) -> PlaneBatch:
        """Return the planes for each label set and penalty, on the axes of `basis`."""
        penalty_scale = basis.scatter.sum() if self.is_relative_penalty else 1.0
        penalties = np.array(self.penalties) * penalty_scale
        inverse_diagonal = 1 / (basis.scatter + penalties[:, None, None])
        cross_products = subtract_reference_class(class_means.compute_cross_products(self.priors))
        offsets = class_means.compute_priors(self.priors)
        return class_means.build_plane_batch(cross_products[:, None] * inverse_diagonal, offsets[:, None])

    def solve_normal_equations(self, class_means: ClassMeans, X_centred: Floats) -> PlaneBatch | None:
        """Return the planes for one label set and one penalty, on the columns of `X_centred`.

        This is several times faster than computing the principal axes. Return None if the penalty is relative, or too
        small for the normal equations to be accurate.
        """
        (penalty,) = self.penalties
        if self.is_relative_penalty or penalty <= _MIN_RELATIVE_PENALTY * np.vdot(X_centred, X_centred):
            return None
        is_wide = X_centred.shape[1] > len(X_centred)
        gram = X_centred @ X_centred.T if is_wide else X_centred.T @ X_centred
        gram[np.diag_indices_from(gram)] += penalty
        responses = class_means.compute_responses(self.priors)[0]
        if is_wide:
            contrasts = np.linalg.solve(gram, responses.T).T @ X_centred
        else:
            contrasts = np.linalg.solve(gram, (responses @ X_centred).T).T
        offsets = class_means.compute_priors(self.priors)
        return class_means.build_plane_batch(contrasts[None, None], offsets[:, None])
