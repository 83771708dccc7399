"""Mixed-precision solution of the SVM and SVR dual, with KKT conditions that hold in double precision.

Single precision is used only for the search. Its error is then estimated, and the residual of every row whose KKT
status could be wrong is recomputed in double precision, in which the search continues if necessary.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from decisionplane.numerics.status import SolverStatus
from decisionplane.parallel.threads import SERIAL, ThreadPool
from decisionplane.solvers.kernel import smo
from decisionplane.solvers.kernel.block_solver import BlockSolver, DualProblem, SolverBudget, find_violating_rows
from decisionplane.solvers.kernel.gram import GramMatrix
from decisionplane.utils.arrays import EPS, Floats, Ints

# The search stops at this fraction of the tolerance, which leaves the rest for rounding error.
SEARCH_TOLERANCE_FRACTION = 0.75
_ERROR_SAMPLE_ROWS = 12
# The maximum error over all rows is assumed to be at most this many times the maximum over the sample.
_ERROR_SAFETY_FACTOR = 5
_MAX_PASSES = 60


class DualSolution(NamedTuple):
    """The solution of a `DualProblem`.

    `offset` is the intercept. `objective` is the dual objective in its maximisation form. `status.gap` is the KKT
    violation plus the rounding error of a residual.
    """

    beta: Floats
    residual: Floats
    offset: float
    objective: float
    status: SolverStatus


def solve_dual(
    gram: GramMatrix,
    problem: DualProblem,
    tolerance: float,
    budget: SolverBudget,
    initial_beta: Floats | None = None,
    thread_pool: ThreadPool = SERIAL,
) -> DualSolution:
    """Return the solution of `problem` on `gram`, to a KKT violation of `tolerance`.

    The search starts from the feasible point `initial_beta`, or from 0. `budget` is not modified.
    """
    row_count = len(gram)
    budget = replace(budget)
    beta = np.zeros(row_count)
    residual = problem.targets.copy()
    state = _DualState(gram, problem, beta, residual, error_bounds=np.zeros(row_count), thread_pool=thread_pool)
    if initial_beta is not None:
        beta[:] = initial_beta
        state.refresh_residuals(np.arange(row_count))

    for _ in range(_MAX_PASSES):
        search_tolerance = max(SEARCH_TOLERANCE_FRACTION * tolerance, state.rounding_error)
        if state.violation > search_tolerance and not budget.is_exhausted:
            is_precise = state.run_search(search_tolerance, budget)
            if is_precise or state.gram.dtype == np.float64:
                continue
            state.gram = state.gram.to_double_precision()
            state.refresh_residuals(np.arange(row_count))
        elif state.gram.dtype != np.float64:
            state.estimate_error_bounds()
            if state.error_bounds.max() <= (tolerance - state.violation) / 2:
                break
            state.gram = state.gram.to_double_precision()
        uncertain_rows = state.find_uncertain_rows()
        if len(uncertain_rows):
            state.refresh_residuals(uncertain_rows)
        can_stop = budget.is_exhausted or state.violation <= max(tolerance - state.rounding_error, search_tolerance)
        if can_stop and not len(state.find_uncertain_rows()):
            break

    offset, violation = smo.compute_offset_and_violation(*state.compute_gradients())
    objective = beta @ (problem.targets + residual) / 2 - problem.epsilon * np.abs(beta).sum()
    gap = max(violation, 0) + state.rounding_error
    status = SolverStatus.from_conditions(
        budget.iteration_count, gap, converged=gap <= tolerance, at_limit=budget.is_exhausted
    )
    return DualSolution(beta, residual, offset, float(objective), status)


@dataclass
class _DualState:
    """The iterate of `solve_dual`. `error_bounds` holds an estimated bound on the error of each residual."""

    gram: GramMatrix
    problem: DualProblem
    beta: Floats
    residual: Floats
    error_bounds: Floats
    thread_pool: ThreadPool

    @property
    def violation(self) -> float:
        """The KKT violation at the current residuals."""
        return smo.compute_offset_and_violation(*self.compute_gradients())[1]

    @property
    def rounding_error(self) -> float:
        """The rounding error of a residual in double precision, below which no violation can be resolved."""
        diagonal = np.abs(self.gram.diagonal) if self.gram.dtype == np.float64 else 0.0
        return float(4 * EPS * (1 + np.sqrt(np.max(diagonal) * np.sum(diagonal * self.beta**2))))

    def compute_gradients(self) -> tuple[Floats, Floats]:
        """Return the up and down gradients of all rows, as defined in `smo`."""
        problem = self.problem
        return smo.compute_directional_gradients(
            self.residual, self.beta, problem.lower_bounds, problem.upper_bounds, problem.epsilon
        )

    def run_search(self, tolerance: float, budget: SolverBudget) -> bool:
        """Optimise the rows that nearly violate the KKT conditions, then update the other rows' residuals.

        Return False, and skip that update, if the precision of `gram` was insufficient.
        """
        initial_beta = self.beta.copy()
        active_indices = find_violating_rows(*self.compute_gradients(), self.error_bounds + 100 * tolerance)
        solver = BlockSolver(
            self.gram,
            self.problem,
            beta=self.beta,
            residual=self.residual,
            active_indices=active_indices,
            budget=budget,
            thread_pool=self.thread_pool,
        )
        is_precise = solver.optimise_active_set(tolerance)
        stale_rows = solver.find_inactive_rows()
        del solver  # Frees the row cache.
        changed_rows = np.flatnonzero(self.beta != initial_beta)
        if is_precise and len(stale_rows) and len(changed_rows):
            deltas = (self.beta - initial_beta)[changed_rows]
            self.residual[stale_rows] -= self.gram.take_submatrix(stale_rows).multiply_block(
                self.gram.take_submatrix(changed_rows), deltas, self.thread_pool
            )
            self.residual[stale_rows] -= (self.problem.ridge * (self.beta - initial_beta))[stale_rows]
        if self.gram.dtype == np.float64:
            # Incremental updates accumulate rounding error, which matters when the multipliers are large.
            accumulated_error = 100 * self.rounding_error
            if accumulated_error > (1 - SEARCH_TOLERANCE_FRACTION) * tolerance:
                self.error_bounds += accumulated_error
        return is_precise

    def refresh_residuals(self, row_indices: Ints) -> None:
        """Recompute the residuals at `row_indices` from `beta`, and reset their error bounds to 0."""
        self.residual[row_indices] = self._compute_residuals(self.gram, row_indices)
        self.error_bounds[row_indices] = 0

    def estimate_error_bounds(self) -> None:
        """Set `error_bounds` from the errors of a sample of residuals, relative to double precision.

        The sample holds evenly spaced violating rows, and the rows with the largest rounding scales.
        """
        scales = self.gram.rounding_scales
        violators = find_violating_rows(*self.compute_gradients(), 0.0)
        largest_scale_rows = np.argpartition(-scales, min(_ERROR_SAMPLE_ROWS, len(scales)) - 1)
        sample = np.append(
            violators[:: 1 + len(violators) // _ERROR_SAMPLE_ROWS], largest_scale_rows[: _ERROR_SAMPLE_ROWS // 3]
        )
        errors = np.abs(self._compute_residuals(self.gram.to_double_precision(), sample) - self.residual[sample])
        error_per_scale = np.median(errors / np.maximum(scales[sample], 1e-30))
        self.error_bounds = _ERROR_SAFETY_FACTOR * np.maximum(errors.max(), scales * error_per_scale)

    def find_uncertain_rows(self) -> Ints:
        """Return the indices of the inexact rows that could violate the KKT conditions within their error bounds."""
        rows = find_violating_rows(*self.compute_gradients(), self.error_bounds + self.error_bounds.max())
        return np.asarray(rows[self.error_bounds[rows] > 0])

    def _compute_residuals(self, gram: GramMatrix, row_indices: Ints) -> Floats:
        """Return the residuals at `row_indices`, computed in the precision of `gram`."""
        support = np.flatnonzero(self.beta)
        kernel_sums = gram.take_submatrix(row_indices).multiply_block(
            gram.take_submatrix(support), self.beta[support], self.thread_pool
        )
        return np.asarray((self.problem.targets - self.problem.ridge * self.beta)[row_indices] - kernel_sums)
