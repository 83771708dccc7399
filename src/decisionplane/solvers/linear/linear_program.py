"""Planes that minimise the summed margin violations: Smith's program, the robust one, and their multicategory form.

    minimise  sum costs_i (1 - margin_ik)+  +  alpha sum |w|

The first sum is over each row i and each class k other than its true class, and the second over all weights.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from decisionplane.model.predictors.linear import LinearPredictor
from decisionplane.numerics.interior_point import HingeProblem, HingeSolution, build_separating_solution
from decisionplane.numerics.kesler import (
    KeslerOperator,
    PairwiseConstraints,
    build_margin_operator,
    prepend_reference_class,
)
from decisionplane.numerics.lazy_constraints import find_extreme_outliers, solve_with_lazy_constraints
from decisionplane.numerics.operators import AffineOperator, DesignOperator, MatrixOperator
from decisionplane.numerics.reparametrization import (
    Reparametrization,
    check_factorisation_size,
    reparametrize_scaled,
    reparametrize_whitened,
)
from decisionplane.numerics.status import SolverStatus
from decisionplane.numerics.working_set import solve_hinge
from decisionplane.solvers.linear.separating_plane import find_separating_plane
from decisionplane.utils.arrays import Floats, Ints, Mask, Matrix

_ACCEPTED_GAP = 1e-7
_MAX_NEWTON_ITERATIONS = 80
# Objectives within this relative difference count as equal.
_OBJECTIVE_TOLERANCE = 1e-8
# The lasso penalty is multiplied by this factor to fix a weight at 0.
_ZERO_WEIGHT_PENALTY_FACTOR = 1e6


class LinearProgramSolution(NamedTuple):
    """The solution of a linear program. If `is_trivial`, no plane improves on w = 0, which `planes` then holds."""

    planes: LinearPredictor
    objective: float
    status: SolverStatus
    is_trivial: bool


def solve_linear_program(
    X: Matrix, labels: Ints, n_classes: int, costs: Floats, alpha: float = 0.0
) -> LinearProgramSolution:
    """Return the planes that minimise the rows' violations weighted by `costs`, plus `alpha` times the sum of |w|."""
    outlier_mask = find_extreme_outliers(X)
    if outlier_mask is None:
        return _solve_all_rows(X, labels, n_classes, costs, alpha)

    def solve_subset(row_mask: Mask) -> LinearProgramSolution:
        return _solve_all_rows(X[row_mask], labels[row_mask], n_classes, costs[row_mask], alpha)

    return solve_with_lazy_constraints(outlier_mask, X, labels, solve_subset)


def _solve_all_rows(X: Matrix, labels: Ints, n_classes: int, costs: Floats, alpha: float) -> LinearProgramSolution:
    """Return the solution on whitened coordinates, or on scaled ones if `alpha` penalises the columns' weights."""
    if not alpha:
        return solve_unpenalised_program(reparametrize_whitened(X), labels, n_classes, costs)
    reparametrization = reparametrize_scaled(X)
    lasso = compute_lasso_penalties(reparametrization, n_classes, alpha)
    operator = build_program_operator(reparametrization.sample_operator, labels, n_classes, is_penalised=True)
    solution = _solve_on_operator(operator, costs, lasso)
    coefficient_matrix = unpack_program_parameters(solution.parameters, n_classes, is_penalised=True)
    return check_trivial_solution(reparametrization, coefficient_matrix, solution, labels, costs)


def compute_lasso_penalties(reparametrization: Reparametrization, n_classes: int, alpha: float) -> Floats:
    """Return the lasso penalty of each parameter of `build_program_operator`, in `reparametrize_scaled` coordinates."""
    column_count = len(reparametrization.centre)
    column_scales = reparametrization.inverse_transform(np.ones((column_count, 1)))[:, 0]
    # A constant column has the scale 0, and needs a positive penalty to keep its weight at 0.
    plane_penalties = np.append(np.where(column_scales > 0, alpha * column_scales, 1.0), 0.0)
    if n_classes == 2:
        return plane_penalties
    return np.delete(np.tile(plane_penalties, n_classes), column_count)


def build_program_operator(
    sample_operator: AffineOperator | MatrixOperator, labels: Ints, n_classes: int, is_penalised: bool
) -> DesignOperator:
    """Return the operator that maps the program's parameters to the margin of each pairwise constraint.

    A penalty is not invariant under adding one plane to all classes. With more than two classes, a penalised program
    can therefore fix only the first class's offset at 0, not its weights.
    """
    if n_classes == 2 or not is_penalised:
        return build_margin_operator(sample_operator, labels, n_classes)
    block_size = sample_operator.shape[1]
    free_indices = np.delete(np.arange(n_classes * block_size), block_size - 1)
    return KeslerOperator(sample_operator, PairwiseConstraints(labels, n_classes), free_indices)


def unpack_program_parameters(v: Floats, n_classes: int, is_penalised: bool) -> Floats:
    """Return one plane per class for the parameters `v` of `build_program_operator`."""
    if n_classes == 2 or not is_penalised:
        return prepend_reference_class(v, n_classes)
    first_offset_index = len(v) // n_classes
    return np.insert(v, first_offset_index, 0).reshape(n_classes, -1)


def solve_unpenalised_program(
    reparametrization: Reparametrization, labels: Ints, n_classes: int, costs: Floats
) -> LinearProgramSolution:
    """Return the solution for alpha = 0, on coordinates that several label sets can share."""
    solution = _solve_on_operator(build_margin_operator(reparametrization.sample_operator, labels, n_classes), costs)
    coefficient_matrix = prepend_reference_class(solution.parameters, n_classes)
    return check_trivial_solution(reparametrization, coefficient_matrix, solution, labels, costs)


def _solve_on_operator(operator: DesignOperator, sample_costs: Floats, lasso: Floats | None = None) -> HingeSolution:
    """Return the solution for the constraints of `operator`, each of which has the cost of its sample."""
    constraint_count, unknown_count = operator.shape
    check_factorisation_size(constraint_count, unknown_count)
    costs = sample_costs.repeat(constraint_count // len(sample_costs))
    if lasso is None:
        lasso = np.zeros(unknown_count)
    return solve_hinge_with_exact_zeros(HingeProblem(operator, costs, ridge=np.zeros(unknown_count), lasso=lasso))


def find_separating_solution(problem: HingeProblem) -> HingeSolution | None:
    """Return a solution with zero loss, or None if `problem` is penalised or no separating plane is found.

    The search is Newton's method on the squared hinge, which, unlike the interior-point method, does not stall when
    many rows lie close to the separating plane.
    """
    if not problem.is_unpenalised:
        return None
    iterate = find_separating_plane(
        problem.operator,
        problem.ridge,
        np.zeros(len(problem.ridge)),
        should_stop=lambda iterate: iterate.status.iteration_count == _MAX_NEWTON_ITERATIONS,
    )
    if not iterate.status.converged:
        return None
    return build_separating_solution(iterate.parameters, iterate.scores, iterate.status.iteration_count)


def solve_hinge_with_exact_zeros(problem: HingeProblem) -> HingeSolution:
    """Return the solution of `problem`. Under a lasso, its objective is that of the weights after rounding to 0.

    Without a lasso, a solve that does not converge is followed by a search for a separating plane.
    """
    solution = solve_hinge(problem)
    if not problem.lasso.any():
        if solution.status.gap > _ACCEPTED_GAP:
            return find_separating_solution(problem) or solution
        return solution

    v = solution.parameters
    objective = problem.compute_objective(v, problem.operator.matvec(v))
    if objective > solution.objective * (1 + 1e-9):
        # Rounding the smallest weights to 0 changed the margins. Fix them at 0 by a large penalty, and solve again.
        fixing_lasso = problem.lasso * np.where(v == 0, _ZERO_WEIGHT_PENALTY_FACTOR, 1)
        refitted_v = solve_hinge(replace(problem, lasso=fixing_lasso)).parameters
        refitted_objective = problem.compute_objective(refitted_v, problem.operator.matvec(refitted_v))
        if refitted_objective < objective:
            v = refitted_v
            objective = refitted_objective
    gap = solution.status.gap + max(1 - solution.objective / objective, 0)
    return solution._replace(parameters=v, objective=objective, status=solution.status.with_gap(gap, _ACCEPTED_GAP))


def check_trivial_solution(
    reparametrization: Reparametrization,
    coefficient_matrix: Floats,
    solution: HingeSolution,
    labels: Ints,
    costs: Floats,
) -> LinearProgramSolution:
    """Return the planes `coefficient_matrix`, or the best planes with w = 0 if `solution` does not improve on those.

    Planes with w = 0 have an objective of at least twice the smallest total cost of a class, so they are computed only
    if `solution` reaches that value.
    """
    class_costs = np.bincount(labels, costs)
    n_classes = len(coefficient_matrix)
    is_trivial = False
    if solution.objective >= 2 * class_costs.min() * (1 - _OBJECTIVE_TOLERANCE):
        offsets_only = build_margin_operator(MatrixOperator(np.ones((n_classes, 1))), np.arange(n_classes), n_classes)
        trivial_solution = _solve_on_operator(offsets_only, class_costs)
        is_trivial = bool(solution.objective >= trivial_solution.objective * (1 - _OBJECTIVE_TOLERANCE))
        if is_trivial:
            coefficient_matrix = np.zeros_like(coefficient_matrix)
            coefficient_matrix[1:, -1] = trivial_solution.parameters.round(6)
    planes = reparametrization.to_linear_predictor(coefficient_matrix)
    return LinearProgramSolution(planes, solution.objective, solution.status, is_trivial)
