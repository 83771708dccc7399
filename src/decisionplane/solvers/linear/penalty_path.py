"""The linear SVM and logistic regression as candidates of a study: along a path of penalties, on principal axes."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from decisionplane.numerics.decomposition import PrincipalBasis
from decisionplane.numerics.lbfgs import get_path_status, solve_penalty_path
from decisionplane.numerics.status import SolverStatus
from decisionplane.solvers.linear.class_means import (
    ClassMeans,
    PlaneBatch,
    compute_balanced_weights,
    subtract_reference_class,
)


@dataclass(frozen=True)
class PenaltyPathSolver:
    """Batched solver that minimises the class-balanced mean loss plus penalty * total variance * |w|^2 / 2.

    The replicates of a sample count as one row. The squared hinge is one-vs-rest, and the logistic loss is multinomial.
    Unlike the other batched solvers, this one is iterative: it solves the label sets one at a time, by L-BFGS, to a
    `tolerance` that suffices for ranking candidates.
    """

    loss: Literal["squared_hinge", "logistic"]
    penalties: tuple[float, ...]
    tolerance: float = 1e-6

    @property
    def settings(self) -> list[dict[str, Any]]:
        return [{"penalty": penalty} for penalty in self.penalties]

    @property
    def is_scale_invariant(self) -> bool:
        return False

    def select_setting(self, index: int) -> Self:
        """Return the solver for the penalty at `index` alone."""
        return replace(self, penalties=(self.penalties[index],))

    def solve_batch(self, class_means: ClassMeans, basis: PrincipalBasis) -> PlaneBatch:
        """Return the planes for each label set and penalty, on the axes of `basis`."""
        planes, _ = self.solve_with_status(class_means, basis)
        return planes

    def solve_with_status(self, class_means: ClassMeans, basis: PrincipalBasis) -> tuple[PlaneBatch, SolverStatus]:
        """Return the planes, and one worst-case status for all label sets and penalties."""
        label_set_count, n_classes = class_means.class_sizes.shape
        # The last axis is the constant 1 of the offset.
        transposed_design = np.ones((basis.rank + 1, class_means.row_count))
        transposed_design[:-1] = basis.coordinates.T
        variances = np.append(basis.scatter / class_means.row_count, 1)
        total_variance = variances[:-1].sum() or 1
        ridges = np.array(self.penalties) * total_variance
        is_logistic = self.loss == "logistic"

        output_count = 1 if n_classes == 2 else n_classes
        parameters = np.zeros((label_set_count, len(ridges), output_count, basis.rank + 1))
        results = []
        for labels, out in zip(class_means.labels.astype(np.int64), parameters, strict=True):
            costs = compute_balanced_weights(labels, class_means.sampling_unit_ids)
            costs /= costs.sum()
            result = solve_penalty_path(
                transposed_design, variances, labels, costs, is_logistic, ridges, self.tolerance, out
            )
            results.append(result)
        if n_classes == 2:
            parameters = np.concatenate([np.zeros_like(parameters), parameters], axis=2)
        planes = class_means.build_plane_batch(subtract_reference_class(parameters[..., :-1]), parameters[..., -1])
        return planes, get_path_status(results)
