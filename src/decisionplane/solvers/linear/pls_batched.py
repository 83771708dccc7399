"""PLS discriminant analysis for many label sets at once."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from decisionplane.numerics.decomposition import PrincipalBasis
from decisionplane.solvers.linear.class_means import ClassMeans, PlaneBatch, Priors, subtract_reference_class
from decisionplane.solvers.linear.discriminant import build_gaussian_planes, compute_discriminant_weights
from decisionplane.utils.arrays import Floats
lazy from decisionplane.solvers.linear.pls_recurrence import fill_pls_directions


@dataclass(frozen=True)
class PLSSolver:
    """Batched solver for PLS on class indicators, with one setting per entry of `component_counts`.

    `assignment_rule` assigns a class by the largest predicted response ("argmax") or by LDA on the scores ("lda").
    """

    component_counts: tuple[int, ...]
    assignment_rule: Literal["argmax", "lda"] = "argmax"
    priors: Priors = "empirical"
    is_scale_invariant = False

    @property
    def settings(self) -> list[dict[str, Any]]:
        return [{"n_components": count, "rule": self.assignment_rule} for count in self.component_counts]

    def select_setting(self, index: int) -> Self:
        """Return the solver for the component count at `index` alone."""
        return replace(self, component_counts=(self.component_counts[index],))

    def solve_batch(self, class_means: ClassMeans, basis: PrincipalBasis) -> PlaneBatch:
        """Return the planes for each label set and component count, on the axes of `basis`."""
        cross_products = class_means.compute_cross_products(self.priors)
        if cross_products.shape[1] == 2:
            # The cross products of two classes are parallel, so their difference suffices.
            cross_products = subtract_reference_class(cross_products)
        max_components = min(max(self.component_counts), basis.rank)
        directions = np.zeros((len(cross_products), max_components, basis.rank))
        fill_pls_directions(cross_products, basis.scatter, directions)
        return self.solve_from_directions(class_means, directions)

    def solve_from_directions(self, class_means: ClassMeans, directions: Floats) -> PlaneBatch:
        """Return the planes for `directions` (n_label_sets, n_components, n_coordinates) with orthonormal scores."""
        label_set_count, component_count, coordinate_count = directions.shape
        setting_count = len(self.component_counts)
        is_included = np.arange(component_count) < np.array(self.component_counts)[:, None, None]
        if self.assignment_rule == "lda":
            targets = class_means.means
        else:
            targets = subtract_reference_class(class_means.compute_cross_products(self.priors))
        target_count = targets.shape[1]

        loadings = (targets @ directions.swapaxes(1, 2))[:, None] * is_included
        coefficients = loadings.reshape(label_set_count, setting_count * target_count, component_count) @ directions
        coefficients = coefficients.reshape(label_set_count, setting_count, target_count, coordinate_count)
        if self.assignment_rule == "argmax":
            return class_means.build_plane_batch(coefficients, class_means.compute_priors(self.priors)[:, None])
        weights = compute_discriminant_weights(class_means, coefficients, scale=np.ones((1, 1)))
        degrees_of_freedom = class_means.degrees_of_freedom[:, None, None, None]
        return build_gaussian_planes(class_means, weights * degrees_of_freedom, self.priors)
