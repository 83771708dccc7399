"""The floating-point search for a normal v with Z v > 0, or for weights u >= 0 with Z' u = 0. It proves nothing.

Few rows of Z determine either solution, so the search solves on a working set, adds the rows that the solution
violates, and repeats. Newton's method on the squared hinge loss finds a normal quickly. If it finds none, non-negative
least squares on [Z'; 1'] u = (0, 1) gives the weights, or else the maximum-margin normal.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

# Many tables never need this module, and importing it takes longer than proving their verdict.
lazy from scipy.optimize import nnls

from decisionplane.numerics.newton import SmoothSolution
from decisionplane.numerics.operators import DesignOperator, find_smallest_indices
from decisionplane.separability.budget import BudgetExceededError, WorkBudget
from decisionplane.solvers.linear.separating_plane import find_separating_plane
from decisionplane.utils.arrays import Floats, Ints, compute_squared_norms, safe_divide, to_dense

_MAX_NEWTON_ITERATIONS = 40
_NEWTON_GAP_TOLERANCE = 0.02
_NEWTON_RIDGE = 1e-9
_MAX_MATRIX_ELEMENTS = 2e8
# With at most this many unknowns, least squares alone is faster than Newton's method.
_MAX_NNLS_UNKNOWNS = 24


class FloatSolution(NamedTuple):
    """An approximate `normal` v; or None, and the `support` rows and `weights` of an approximate witness.

    `working_set` holds the indices of the rows that determined the solution.
    """

    normal: Floats | None
    support: Ints
    weights: Floats
    working_set: Ints


def find_float_solution(operator: DesignOperator, budget: WorkBudget) -> FloatSolution:
    """Return an approximate normal or witness for the matrix Z that `operator` represents."""
    row_count, unknown_count = operator.shape
    initial_size = max(8 * unknown_count, 200)
    if row_count < 2 * initial_size:
        working_set = np.arange(row_count)
    else:
        working_set = np.random.default_rng(0).choice(row_count, initial_size, replace=False)
    warm_start = np.zeros(unknown_count)

    def solve_subproblem(suboperator: DesignOperator) -> FloatSolution:
        nonlocal warm_start
        if unknown_count <= _MAX_NNLS_UNKNOWNS:
            return _solve_by_nnls(suboperator, budget)
        solution = _solve_by_newton(suboperator, warm_start, budget)
        if solution.normal is not None:
            warm_start = solution.normal
        return solution

    return _solve_on_working_sets(operator, working_set, initial_size // 2, solve_subproblem)


def _solve_on_working_sets(
    operator: DesignOperator,
    working_set: Ints,
    max_added_rows: int,
    solve_subproblem: Callable[[DesignOperator], FloatSolution],
) -> FloatSolution:
    """Return a solution for all rows of `operator`, adding the rows of smallest margin to `working_set` as needed."""
    row_count, unknown_count = operator.shape
    while True:
        has_all_rows = len(working_set) == row_count
        if not has_all_rows and len(working_set) * unknown_count > _MAX_MATRIX_ELEMENTS:
            raise BudgetExceededError
        working_set = np.sort(working_set)
        solution = solve_subproblem(operator if has_all_rows else operator.take_rows(working_set))
        solution = solution._replace(
            support=working_set[solution.support], working_set=working_set[solution.working_set]
        )
        if solution.normal is None or has_all_rows:
            return solution
        margins = operator.matvec(solution.normal)
        min_working_margin = margins[working_set].min()
        margins[working_set] = np.inf
        if margins.min() > min_working_margin / 10:
            return solution
        added_rows = find_smallest_indices(margins, min(max_added_rows, row_count - len(working_set)))
        working_set = np.concatenate([working_set, added_rows])


def _solve_by_newton(operator: DesignOperator, warm_start: Floats, budget: WorkBudget) -> FloatSolution:
    """Return a normal from Newton's method on the squared hinge loss, or else the least-squares solution."""
    unknown_count = operator.shape[1]
    budget.charge_factorisation(operator.shape)

    def should_stop(iterate: SmoothSolution) -> bool:
        """Return whether to end the search. If not, charge the next factorisation to `budget`."""
        active_count = int((iterate.scores < 1).sum())
        if iterate.status.iteration_count == _MAX_NEWTON_ITERATIONS:
            return True
        if iterate.status.gap < _NEWTON_GAP_TOLERANCE and active_count > 2 * unknown_count:
            return True
        budget.charge_factorisation((max(active_count, unknown_count), unknown_count))
        return False

    solution = find_separating_plane(operator, np.full(unknown_count, _NEWTON_RIDGE), warm_start, should_stop)
    margins = solution.scores
    working_set_size = 3 * unknown_count
    if solution.status.converged:
        return FloatSolution(
            normal=solution.parameters,
            support=np.zeros(0, np.intp),
            weights=np.zeros(0),
            working_set=find_smallest_indices(margins, working_set_size),
        )
    # At the minimum, the active rows overlap. If there are many, those nearest the plane are mixed most evenly.
    has_many_active_rows = (margins < 1).sum() > working_set_size
    working_set = find_smallest_indices(np.abs(margins) if has_many_active_rows else margins, working_set_size)
    return _solve_on_working_sets(operator, working_set, unknown_count, partial(_solve_by_nnls, budget=budget))


def _solve_by_nnls(operator: DesignOperator, budget: WorkBudget) -> FloatSolution:
    """Return a normal or witness from non-negative least squares on [Z'; 1'] u = (0, 1), with unit rows in Z."""
    row_count, unknown_count = operator.shape
    budget.charge_factorisation(operator.shape, repeat_count=min(operator.shape) / 100 + 3)
    if row_count * unknown_count > _MAX_MATRIX_ELEMENTS:
        raise BudgetExceededError
    Z = to_dense(operator.take_rows(slice(None)).matrix)
    all_rows = np.arange(row_count)
    inverse_norms = safe_divide(1.0, np.sqrt(compute_squared_norms(Z, 1)))
    unit_rows = Z * inverse_norms[:, None]
    right_hand_side = np.append(np.zeros(unknown_count), 1)
    try:
        weights, _ = nnls(np.vstack([unit_rows.T, np.ones(row_count)]), right_hand_side, maxiter=20 * row_count)
    except RuntimeError:
        return FloatSolution(normal=None, support=all_rows[:1], weights=np.ones(1), working_set=all_rows)
    support = np.flatnonzero(weights > 0)
    normal = weights @ unit_rows
    if (Z @ normal).min() <= 0 and len(support) <= unknown_count:
        # Across a narrow gap the normal is mostly rounding error, but its support still determines the plane.
        normal = np.linalg.lstsq(unit_rows[support], np.ones(len(support)), rcond=1e-15)[0]
    margins = Z @ normal
    is_separating = (margins * inverse_norms).min() > 1e-14 * np.linalg.norm(normal)
    return FloatSolution(
        normal=normal / margins.min() if is_separating else None,
        support=support,
        weights=(weights * inverse_norms)[support],
        working_set=all_rows,
    )
