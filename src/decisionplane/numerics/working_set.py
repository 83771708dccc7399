"""A working-set method for hinge problems with many rows.

Newton steps on a smoothed hinge give an approximate solution. The rows nearest its margin form the working set, the
other rows that violate the margin are merged into their weighted mean, and the rest are dropped. That is a relaxation,
so a solution that leaves every row on its expected side of the margin solves the full problem.
"""

from dataclasses import replace

import numpy as np

from decisionplane.numerics.interior_point import (
    HingeProblem,
    HingeSolution,
    build_separating_solution,
    solve_by_interior_point,
)
from decisionplane.numerics.operators import find_smallest_indices
from decisionplane.numerics.smoothed_hinge import SmoothedHingeEstimate, estimate_hinge_solution
from decisionplane.utils.arrays import Floats, Mask

_MIN_BAND_SIZE = 100
# A problem with fewer rows is solved without a working set.
_MIN_ROW_COUNT = 600
# The loss that the relaxation may omit, relative to its objective.
_RELAXATION_TOLERANCE = 1e-10
_MAX_WARM_START_ITERATIONS = 35
_MAX_WARM_START_GAP = 1e-8


def solve_hinge(problem: HingeProblem) -> HingeSolution:
    """Return the solution of `problem` by the interior-point method, on a working set if it has many rows."""
    row_count, unknown_count = problem.operator.shape
    band_size = max(4 * unknown_count, int(0.4 * np.sqrt(row_count * unknown_count)), _MIN_BAND_SIZE)
    if row_count < max(2.5 * band_size, _MIN_ROW_COUNT):
        return solve_by_interior_point(problem, np.zeros(unknown_count))

    estimate = estimate_hinge_solution(problem, band_size)
    iteration_count = estimate.iteration_count
    if problem.is_unpenalised and estimate.margins.min() > 0:
        return build_separating_solution(estimate.parameters, estimate.margins, iteration_count)
    distances = np.abs(1 - estimate.margins)
    is_violated = estimate.margins < 1
    working_mask = np.zeros(row_count, bool)
    working_mask[find_smallest_indices(distances, int(1.4 * band_size))] = True
    working_mask[estimate.high_leverage_rows] = True

    while np.count_nonzero(working_mask) < row_count / 2:
        solution = _solve_relaxation(problem, working_mask, is_violated & ~working_mask, estimate)
        iteration_count += solution.status.iteration_count
        margins = problem.operator.matvec(solution.parameters)
        if problem.is_unpenalised and margins.min() > 0:
            return build_separating_solution(solution.parameters, margins, iteration_count)
        violators = np.flatnonzero(((margins < 1) != is_violated) & ~working_mask)
        violation_sizes = np.abs(1 - margins[violators])
        omitted_loss = float(problem.costs[violators] @ violation_sizes)
        if omitted_loss <= _RELAXATION_TOLERANCE * solution.objective:
            gap = solution.status.gap + omitted_loss / max(solution.objective, 1e-300)
            status = solution.status._replace(iteration_count=iteration_count, gap=gap)
            return solution._replace(objective=problem.compute_objective(solution.parameters, margins), status=status)
        if len(violators) > band_size // 2:
            # The working set was too small to determine the plane, so most violators are uninformative.
            band_size *= 2
            working_mask[find_smallest_indices(distances, band_size)] = True
            violators = violators[find_smallest_indices(-violation_sizes, band_size // 4)]
        working_mask[violators] = True

    solution = solve_by_interior_point(problem, np.zeros(unknown_count))
    iteration_count += solution.status.iteration_count
    return solution._replace(status=solution.status._replace(iteration_count=iteration_count))


def _solve_relaxation(
    problem: HingeProblem, working_mask: Mask, merged_mask: Mask, estimate: SmoothedHingeEstimate
) -> HingeSolution:
    """Return the solution on the rows of `working_mask` and the cost-weighted mean of the rows of `merged_mask`.

    Its multipliers and support mask are expanded to all rows of `problem`.
    """
    working_rows = np.flatnonzero(working_mask)
    operator = problem.operator.take_rows(working_rows)
    costs = problem.costs[working_rows]
    merged_weights = problem.costs * merged_mask
    merged_cost = merged_weights.sum()
    if merged_cost:
        merged_weights /= merged_cost
        operator = operator.append_row(problem.operator.rmatvec(merged_weights))
        costs = np.append(costs, merged_cost)
    relaxation = replace(problem, operator=operator, costs=costs)

    if merged_cost or not problem.is_unpenalised:
        solution = _solve_with_warm_start(relaxation, estimate.parameters, estimate.band_width / 4)
    else:
        # Without a penalty or violated rows, the optimal plane may have many times the norm of the estimate.
        solution = solve_by_interior_point(relaxation, np.zeros(len(estimate.parameters)))

    multipliers = merged_weights * solution.multipliers[-1]
    multipliers[working_rows] = solution.multipliers[: len(working_rows)]
    support_mask = merged_mask.copy()
    support_mask[working_rows] = solution.support_mask[: len(working_rows)]
    return solution._replace(multipliers=multipliers, support_mask=support_mask)


def _solve_with_warm_start(problem: HingeProblem, v: Floats, margin_uncertainty: float) -> HingeSolution:
    """Return the solution started from `v`, or from zero if that one converges slowly and this has a smaller gap."""
    warm_solution = solve_by_interior_point(problem, v, margin_uncertainty, max_iterations=_MAX_WARM_START_ITERATIONS)
    if warm_solution.status.gap > _MAX_WARM_START_GAP:
        # A warm start far from the optimum takes short steps along the boundary of the feasible region.
        cold_solution = solve_by_interior_point(problem, np.zeros(len(v)))
        if cold_solution.status.gap < warm_solution.status.gap:
            return cold_solution
    return warm_solution
