"""The nearest-centroid classifier."""

from dataclasses import dataclass
from typing import Any, Self

from decisionplane.numerics.decomposition import PrincipalBasis
from decisionplane.solvers.linear.class_means import ClassMeans, PlaneBatch, Priors, subtract_reference_class


@dataclass(frozen=True)
class CentroidSolver:
    """Batched solver that scores class k by m_k.x - |m_k|^2 / 2 + v ln(prior_k).

    m_k is the centroid of class k, and v is the mean within-class variance of a column.
    """

    priors: Priors = "equal"
    is_scale_invariant = False

    @property
    def settings(self) -> list[dict[str, Any]]:
        return [{}]

    def select_setting(self, index: int) -> Self:
        """Return this solver, which has a single setting."""
        return self

    def solve_batch(self, class_means: ClassMeans, basis: PrincipalBasis) -> PlaneBatch:
        """Return the planes for each label set, on the axes of `basis`."""
        return self.solve_from_scatter(class_means, float(basis.scatter.sum()), basis.varying_column_count)

    def solve_from_scatter(
        self, class_means: ClassMeans, total_scatter: float, varying_column_count: int
    ) -> PlaneBatch:
        """Return the planes for `class_means` in any orthonormal coordinates, such as the centred columns."""
        within_scatter = class_means.compute_within_scatter(total_scatter)
        variance = within_scatter / (class_means.degrees_of_freedom * max(varying_column_count, 1))
        offsets = variance[:, None] * class_means.compute_log_priors(self.priors) - class_means.squared_norms / 2
        contrasts = subtract_reference_class(class_means.means)
        return class_means.build_plane_batch(contrasts[:, None], offsets[:, None])
