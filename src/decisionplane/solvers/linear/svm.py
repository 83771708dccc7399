"""The linear SVM of `svm_objective`, solved by the algorithm that suits the shape of the table."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from decisionplane.model.predictors.linear import LinearPredictor
from decisionplane.numerics.interior_point import HingeProblem
from decisionplane.numerics.kesler import prepend_reference_class
from decisionplane.numerics.lazy_constraints import find_extreme_outliers, solve_with_lazy_constraints
from decisionplane.numerics.newton import SmoothSolution, minimise_smooth_loss
from decisionplane.numerics.operators import DesignOperator
from decisionplane.numerics.reparametrization import MAX_FACTORISATION_SIZE, Reparametrization, reparametrize_centred
from decisionplane.numerics.working_set import solve_hinge
from decisionplane.solvers.linear.svm_objective import (
    SquaredHingeLoss,
    SVMSolution,
    balance_multipliers,
    compute_dual_objective,
    compute_relative_gap,
)
from decisionplane.utils.arrays import Floats, Ints, Mask, Matrix, compute_squared_norms, is_sparse, to_dense

# Lazy, so that only the tables that need coordinate descent load Numba.
lazy from decisionplane.solvers.linear.dual_descent import solve_by_coordinate_descent

HARD_MARGIN_TOLERANCE = 1e-9

# Up to this smaller dimension, or this number of cells, a factorisation is too fast to be worth avoiding.
_ALWAYS_FACTORISE_SIZE = 80
_ALWAYS_FACTORISE_CELLS = 50_000
_MAX_DESCENT_PASSES = 3000
_MAX_SPARSE_SQUARED_HINGE_PASSES = 200
# Newton's method switches to continuation in the ridge if the gap is above this after `_DIRECT_NEWTON_ITERATIONS`.
_CONTINUATION_GAP = 1e-10
_DIRECT_NEWTON_ITERATIONS = 20
_CONTINUATION_ITERATIONS = 8
_FINAL_NEWTON_ITERATIONS = 200
_CURVATURE_SAMPLE_SIZE = 20


@dataclass(frozen=True, eq=False)
class SVMSolver:
    """Solver of two-class linear SVMs on `X`, which caches what does not depend on the labels."""

    X: Matrix

    @cached_property
    def _reparametrization(self) -> Reparametrization:
        return reparametrize_centred(self.X)

    @cached_property
    def _outlier_mask(self) -> Mask | None:
        return find_extreme_outliers(self.X)

    def solve_soft_margin(
        self, labels: Ints, costs: Floats, *, is_squared_hinge: bool, tolerance: float
    ) -> SVMSolution:
        """Return the SVM for `labels` in {0, 1} and one cost per row. `tolerance` is the relative duality gap."""
        if self._outlier_mask is None:
            return self._solve_all_rows(labels, costs, is_squared_hinge, tolerance)

        def solve_subset(row_mask: Mask) -> SVMSolution:
            solver = SVMSolver(self.X[row_mask])
            solution = solver._solve_all_rows(labels[row_mask], costs[row_mask], is_squared_hinge, tolerance)
            multipliers = np.zeros_like(costs)
            multipliers[row_mask] = solution.multipliers
            return solution._replace(multipliers=multipliers)

        return solve_with_lazy_constraints(self._outlier_mask, self.X, labels, solve_subset)

    def solve_hard_margin(self, labels: Ints, separating_planes: LinearPredictor) -> SVMSolution:
        """Return the maximum-margin plane, given any `separating_planes` for `labels`.

        The optimal multipliers sum to the squared norm of the maximum-margin plane. The squared norm of any other plane
        with unit margin is therefore a cost at which the soft-margin problem has the same solution.
        """
        initial_planes = self._scale_to_unit_margin(separating_planes, labels)
        cost = _compute_squared_weight_norm(initial_planes)
        solution = self.solve_soft_margin(
            labels, np.full(len(labels), cost), is_squared_hinge=False, tolerance=HARD_MARGIN_TOLERANCE
        )
        planes = self._scale_to_unit_margin(solution.planes, labels)
        is_separating = planes is not solution.planes
        squared_norm = _compute_squared_weight_norm(planes)
        if not (is_separating and squared_norm <= cost):
            planes = initial_planes
            squared_norm = cost
        objective = squared_norm / 2
        gap = compute_relative_gap(objective, solution.objective * (1 - solution.status.gap))
        status = solution.status.with_gap(gap, HARD_MARGIN_TOLERANCE)
        return solution._replace(planes=planes, objective=objective, status=status)

    def _solve_all_rows(self, labels: Ints, costs: Floats, is_squared_hinge: bool, tolerance: float) -> SVMSolution:
        """Return the SVM by coordinate descent if that suits `X` and converges, and else by a second-order method."""
        signs = 2.0 * labels - 1
        if _is_suited_to_descent(self.X):
            max_passes = _compute_descent_pass_limit(self.X, is_squared_hinge)
            solution = solve_by_coordinate_descent(self.X, signs, costs, is_squared_hinge, tolerance, max_passes)
            has_fallback = is_squared_hinge or min(self.X.shape) <= MAX_FACTORISATION_SIZE
            if solution.status.converged or not has_fallback:
                return solution
        if is_squared_hinge:
            return self._solve_by_newton(signs, costs, tolerance)
        return self._solve_by_interior_point(signs, costs, tolerance)

    def _solve_by_newton(self, signs: Floats, costs: Floats, tolerance: float) -> SVMSolution:
        """Return the SVM with the squared hinge loss."""
        operator = self._reparametrization.sample_operator.apply_row_signs(signs)
        solution = solve_squared_hinge(operator, SquaredHingeLoss(costs), self._reparametrization.penalty_mask)
        multipliers = costs * np.maximum(1 - solution.scores, 0)
        dual_objective = _compute_dual_bound(operator, signs, multipliers, diagonal_shift=1 / costs)
        gap = min(solution.status.gap, compute_relative_gap(solution.objective, dual_objective))
        planes = self._build_predictor(solution.parameters)
        return SVMSolution(planes, multipliers, solution.objective, solution.status.with_gap(gap, tolerance))

    def _solve_by_interior_point(self, signs: Floats, costs: Floats, tolerance: float) -> SVMSolution:
        """Return the SVM with the hinge loss."""
        operator = self._reparametrization.sample_operator.apply_row_signs(signs)
        ridge = self._reparametrization.penalty_mask
        problem = HingeProblem(operator, costs, ridge, lasso=np.zeros_like(ridge))
        v, multipliers, support_mask, objective, status = solve_hinge(problem)
        gap = compute_relative_gap(objective, _compute_dual_bound(operator, signs, multipliers, diagonal_shift=None))
        multipliers *= support_mask
        if np.allclose(multipliers, costs * support_mask, rtol=1e-7, atol=0):
            v = _centre_offset(operator, signs, v, support_mask)
        return SVMSolution(self._build_predictor(v), multipliers, objective, status.with_gap(gap, tolerance))

    def _scale_to_unit_margin(self, planes: LinearPredictor, labels: Ints) -> LinearPredictor:
        """Return `planes` scaled to a minimum margin of 1, or the same object if that margin is not positive."""
        margins = (2 * labels - 1) * np.diff(planes.compute_scores(self.X))[:, 0]
        min_margin = float(margins.min())
        if min_margin > 1e-100:
            return LinearPredictor(planes.centre, planes.weights / min_margin, planes.offsets / min_margin)
        return planes

    def _build_predictor(self, v: Floats) -> LinearPredictor:
        """Return the two-class predictor on the original columns for the parameters `v`."""
        return self._reparametrization.to_linear_predictor(prepend_reference_class(v, 2))


def solve_squared_hinge(
    operator: DesignOperator, loss: SquaredHingeLoss, ridge: Floats, initial_parameters: Floats | None = None
) -> SmoothSolution:
    """Return the minimiser of `loss` plus the ridge penalty, by Newton's method.

    Under a weak ridge, each step changes the active set by only a few rows. If convergence is slow, the solver
    therefore follows a path of decreasing ridges, each a tenth of the one before.
    """
    if initial_parameters is None:
        initial_parameters = np.zeros(len(ridge))
    solution = minimise_smooth_loss(operator, loss, ridge, initial_parameters, _DIRECT_NEWTON_ITERATIONS)
    if solution.status.gap > _CONTINUATION_GAP:
        sample = to_dense(operator.take_rows(slice(_CURVATURE_SAMPLE_SIZE)).matrix)
        row_curvature = float(loss.costs.mean() * compute_squared_norms(sample, 1).mean())
        for exponent in range(int(np.log10(max(row_curvature, 1))), -1, -1):
            max_iterations = _CONTINUATION_ITERATIONS if exponent else _FINAL_NEWTON_ITERATIONS
            solution = minimise_smooth_loss(operator, loss, ridge * 10.0**exponent, solution.parameters, max_iterations)
    return solution


def _is_suited_to_descent(X: Matrix) -> bool:
    """Return whether to try coordinate descent first: `X` is large, and sparse, not tall or too large to factorise."""
    row_count, column_count = X.shape
    min_dimension = min(row_count, column_count)
    if min_dimension <= _ALWAYS_FACTORISE_SIZE or row_count * column_count <= _ALWAYS_FACTORISE_CELLS:
        return False
    return bool(is_sparse(X) or row_count < 3 * column_count or min_dimension > MAX_FACTORISATION_SIZE)


def _compute_descent_pass_limit(X: Matrix, is_squared_hinge: bool) -> int:
    """Return the number of coordinate descent passes that take about as long as a second-order method on `X`."""
    row_count = X.shape[0]
    pass_cost = 10 * X.nnz + 100 * row_count if is_sparse(X) else X.size
    second_order_cost = (1 if is_squared_hinge else 3) * row_count * min(X.shape) ** 2
    max_passes = min(_MAX_DESCENT_PASSES, 50 + second_order_cost / pass_cost)
    if is_squared_hinge and is_sparse(X):
        # Newton's method needs no factorisation here either.
        max_passes = min(max_passes, _MAX_SPARSE_SQUARED_HINGE_PASSES)
    return int(max_passes)


def _compute_squared_weight_norm(planes: LinearPredictor) -> float:
    """Return |w|^2, where w is the difference between the weights of the two classes."""
    return float(compute_squared_norms(np.diff(planes.weights, axis=0), 1)[0])


def _compute_dual_bound(
    operator: DesignOperator, signs: Floats, multipliers: Floats, diagonal_shift: Floats | None
) -> float:
    """Return a lower bound on the optimum: the dual objective of `multipliers`, after they are made feasible."""
    balanced = balance_multipliers(multipliers, signs)
    return compute_dual_objective(operator.rmatvec(balanced)[:-1], balanced, diagonal_shift)


def _centre_offset(operator: DesignOperator, signs: Floats, v: Floats, support_mask: Mask) -> Floats:
    """Return `v` with its offset at the midpoint of the interval that is optimal when no row is on the margin.

    If the interval is unbounded, return `v` unchanged.
    """
    centred_v = np.append(v[:-1], 0)
    # The offset at which each row would lie on the margin.
    offset_bounds = signs * (1 - operator.matvec(centred_v))
    is_lower_bound = (signs > 0) != support_mask
    if is_lower_bound.all() or not is_lower_bound.any():
        return v
    centred_v[-1] = (offset_bounds[is_lower_bound].max() + offset_bounds[~is_lower_bound].min()) / 2
    return centred_v
