"""Bilinear separation: two planes that enclose one class, by alternating linear programs (Bennett and Mangasarian).

With every row of the inner class scoring at least 1 on both planes, minimise the sum over the other rows of the
product of their two margin violations. An objective of 0 proves separation; any other value is inconclusive.
"""

from typing import NamedTuple

import numpy as np

from decisionplane.model.predictors.trees import ObliqueTreePredictor
from decisionplane.numerics.interior_point import HingeProblem
from decisionplane.numerics.kesler import prepend_reference_class
from decisionplane.numerics.reparametrization import Reparametrization, reparametrize_whitened
from decisionplane.numerics.status import SolverStatus
from decisionplane.numerics.working_set import solve_hinge
from decisionplane.solvers.trees.builder import TreeBuilder
from decisionplane.utils.arrays import Floats, Ints, Mask, Matrix

_MAX_ITERATIONS = 50
_MIN_RELATIVE_DECREASE = 1e-6
_MIN_VIOLATION = 1e-7


class BilinearSolution(NamedTuple):
    """Two planes in whitened coordinates, whose positive sides intersect in the region assigned to `inner_class`.

    `objective_history` holds the objective after each linear program. `weighted_error` is the total weight of the
    misclassified rows. `is_trivial` means that the region contains every row. `status.gap` is the final objective,
    and only 0 counts as converged.
    """

    planes: list[Floats]
    inner_class: int
    objective_history: list[float]
    weighted_error: float
    is_trivial: bool
    status: SolverStatus


def solve_bilinear(
    X: Matrix, labels: Ints, sample_weights: Floats, start_count: int, rng: np.random.RandomState
) -> tuple[ObliqueTreePredictor, BilinearSolution]:
    """Return the tree and the solution with the smallest weighted error, for `labels` 0 and 1.

    Each class is tried as the inner class from `start_count` random planes, until an objective of 0 is reached.
    """
    reparametrization = reparametrize_whitened(X)
    solutions = []
    for start in range(2 * start_count):
        initial_plane = rng.normal(size=reparametrization.sample_operator.shape[1])
        inner_class = 1 - start % 2
        solution = _alternate_programs(reparametrization, labels, inner_class, sample_weights, initial_plane)
        solutions.append(solution)
        if not solution.objective_history[-1]:
            break
    best = min(solutions, key=lambda solution: (solution.weighted_error, solution.objective_history[-1]))

    builder = TreeBuilder(X, labels, 2, sample_weights)
    root = builder.add_leaf(np.eye(2)[best.inner_class])
    if best.is_trivial:
        return builder.build_tree(root), best
    outer_leaf = builder.add_leaf(np.eye(2)[1 - best.inner_class])
    for plane in best.planes:
        predictor = reparametrization.to_linear_predictor(prepend_reference_class(plane, 2))
        root = builder.add_node(builder.to_split_plane(predictor), lower_child=outer_leaf, upper_child=root)
    return builder.build_tree(root), best


def _alternate_programs(
    reparametrization: Reparametrization, labels: Ints, inner_class: int, sample_weights: Floats, initial_plane: Floats
) -> BilinearSolution:
    """Return the local solution reached by optimising each plane in turn, with the other fixed."""
    is_inner = labels == inner_class
    no_penalty = np.zeros(len(initial_plane))
    signed_operator = reparametrization.sample_operator.apply_row_signs(2.0 * is_inner - 1)
    planes = [_shift_to_unit_margin(reparametrization, is_inner, initial_plane)] * 2
    objective_history: list[float] = []
    previous_objective = np.inf
    while len(objective_history) < _MAX_ITERATIONS:
        costs = sample_weights * _compute_violations(reparametrization, is_inner, planes[1])
        if not costs.any():
            planes[0] = planes[1]
            objective_history.append(0.0)
            break
        # The inner rows' multipliers sum to the outer rows', so this cost on an inner row acts as a hard constraint.
        rows = np.flatnonzero(is_inner | (costs > 0))
        row_costs = np.where(is_inner, 2 * costs.sum(), costs)[rows]
        problem = HingeProblem(signed_operator.take_rows(rows), row_costs, ridge=no_penalty, lasso=no_penalty)
        new_plane = _shift_to_unit_margin(reparametrization, is_inner, solve_hinge(problem).parameters)
        planes = [planes[1], new_plane]
        objective = float(costs @ _compute_violations(reparametrization, is_inner, new_plane))
        objective_history.append(objective)
        if not 0 < objective < previous_objective * (1 - _MIN_RELATIVE_DECREASE):
            break
        previous_objective = objective

    is_enclosed = (reparametrization.sample_operator.matvec(np.array(planes).T) > 0).all(axis=1)
    iteration_count = len(objective_history)
    final_objective = objective_history[-1]
    return BilinearSolution(
        planes=planes,
        inner_class=inner_class,
        objective_history=objective_history,
        weighted_error=float(sample_weights @ (is_enclosed != is_inner)),
        is_trivial=bool(is_enclosed.all()),
        status=SolverStatus.from_conditions(
            iteration_count, final_objective, converged=not final_objective, at_limit=iteration_count >= _MAX_ITERATIONS
        ),
    )


def _shift_to_unit_margin(reparametrization: Reparametrization, is_inner: Mask, plane: Floats) -> Floats:
    """Return `plane` with its intercept shifted so that the minimum score of the inner rows is 1."""
    min_score = reparametrization.sample_operator.matvec(plane)[is_inner].min()
    return np.append(plane[:-1], plane[-1] + 1 - min_score)


def _compute_violations(reparametrization: Reparametrization, is_inner: Mask, plane: Floats) -> Floats:
    """Return the amount by which each outer row's score exceeds -1, and 0 for the inner rows."""
    violations = 1 + reparametrization.sample_operator.matvec(plane)
    return np.where(is_inner | (violations < _MIN_VIOLATION), 0, violations)
