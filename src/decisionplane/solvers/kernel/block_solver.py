"""Block decomposition of the SVM and SVR dual: SMO on blocks of the worst KKT violators, with shrinking."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from decisionplane.numerics.operators import find_smallest_indices
from decisionplane.parallel.threads import ThreadPool
from decisionplane.solvers.kernel import loops, smo
from decisionplane.solvers.kernel.gram import GramMatrix, StoredGram
from decisionplane.solvers.kernel.interior_point import solve_ill_conditioned_block
from decisionplane.solvers.kernel.row_cache import RowCache
from decisionplane.utils.arrays import Floats, Ints

_MIN_BLOCK_ROWS = 256
_MAX_BLOCK_ROWS = 640
# An active set of up to this many rows is solved as a single block. The limit is higher for a stored Gram matrix.
_MAX_SINGLE_BLOCK_ROWS = 1200
_MAX_STORED_SINGLE_BLOCK_ROWS = 2500
# SMO leaves a block when its violation has fallen to this fraction of the active set's.
_BLOCK_VIOLATION_FRACTION = 0.3
# The maximum fraction of a block that is carried over from the previous block.
_MAX_RETAINED_FRACTION = 0.6
# Nanoseconds to read one cached kernel value sequentially, and to gather one by index.
_READ_COST_NS = 0.1
_GATHER_COST_NS = 1.2
# The active set is shrunk only if less than this fraction of it remains.
_SHRINK_FRACTION = 0.7
# Memory that is withheld from the row cache, for the solver's vectors and for tiles of kernel values.
_VECTOR_BYTES_PER_ROW = 300
_TILE_BYTES = 4e6


class DualProblem(NamedTuple):
    """The dual of an SVM or SVR on a Gram matrix K. Each array has one entry per row.

    Minimise beta'(K + diag(ridge)) beta / 2 - targets'beta + epsilon sum |beta|, subject to
    lower_bounds <= beta <= upper_bounds and sum beta = 0. For a classifier, beta is the multiplier signed by class
    and epsilon is 0. The residual is targets - (K + diag(ridge)) beta.
    """

    targets: Floats
    lower_bounds: Floats
    upper_bounds: Floats
    ridge: Floats
    epsilon: float = 0.0


@dataclass
class SolverBudget:
    """Limits on memory and on SMO iterations. Other work counts as the iterations that would take as long."""

    memory_bytes: float
    max_iterations: int
    iteration_count: int = 0

    @property
    def is_exhausted(self) -> bool:
        """Whether `iteration_count` has reached `max_iterations`."""
        return self.iteration_count >= self.max_iterations


class _BlockSolution(NamedTuple):
    """A block's new multipliers. Row i of its Gram matrix is block_gram[row_slots[i]], if beta[i] has changed."""

    beta: Floats
    is_precise: bool
    block_gram: Floats
    row_slots: Ints


def compute_max_block_size(gram: GramMatrix, memory_bytes: float) -> int:
    """Return the maximum number of rows of `gram` that are solved as a single block within `memory_bytes`."""
    rows_in_memory = max(int(np.sqrt(memory_bytes / 4 / gram.dtype.itemsize)), _MIN_BLOCK_ROWS)
    max_rows = _MAX_STORED_SINGLE_BLOCK_ROWS if isinstance(gram, StoredGram) else _MAX_SINGLE_BLOCK_ROWS
    return min(max_rows, rows_in_memory)


def find_violating_rows(up_gradients: Floats, down_gradients: Floats, slack: Floats | float) -> Ints:
    """Return the indices of the rows that are in a KKT-violating pair, or within `slack` of being in one."""
    max_up = up_gradients.max()
    min_down = down_gradients.min()
    may_increase = up_gradients >= min(max_up, min_down) - slack
    may_decrease = down_gradients <= max(max_up, min_down) + slack
    return np.flatnonzero(may_increase | may_decrease)


class BlockSolver:
    """Optimises a `DualProblem` over the rows at `active_indices`, with all other multipliers fixed.

    `beta` is updated in place, and so is `residual` at the rows that stay active. The residuals of the rows that
    `find_inactive_rows` returns are left stale.
    """

    def __init__(
        self,
        gram: GramMatrix,
        problem: DualProblem,
        beta: Floats,
        residual: Floats,
        active_indices: Ints,
        budget: SolverBudget,
        thread_pool: ThreadPool,
    ) -> None:
        self._epsilon = problem.epsilon
        self._beta = beta
        self._residual = residual
        self._budget = budget
        self._thread_pool = thread_pool
        self._active_indices = active_indices
        self._initial_beta = beta[active_indices]
        qp_rows = (residual, gram.diagonal, problem.ridge, problem.lower_bounds, problem.upper_bounds)
        self._qp_data = np.array([values[active_indices] for values in qp_rows])

        active_count = len(active_indices)
        if active_count != len(gram):
            gram = gram.take_submatrix(active_indices)
        self._max_block_size = compute_max_block_size(gram, budget.memory_bytes)
        self._block_size = min(max(active_count // 4, _MIN_BLOCK_ROWS), _MAX_BLOCK_ROWS, self._max_block_size)
        block_bytes = 2 * gram.dtype.itemsize * self._max_block_size**2
        vector_bytes = (_VECTOR_BYTES_PER_ROW + 2 * gram.row_bytes) * len(beta)
        cache_bytes = budget.memory_bytes - block_bytes - vector_bytes - _TILE_BYTES
        self._cache = RowCache(gram, cache_bytes if active_count > self._max_block_size else 0)

    def optimise_active_set(self, tolerance: float) -> bool:
        """Iterate until the active rows' KKT violation is at most `tolerance`, or the budget is exhausted.

        Return False if the precision of the Gram matrix prevents further progress.
        """
        retained_rows = np.zeros(0, np.intp)
        accumulated_cost_ns = 0.0
        is_precise = True
        while is_precise and not self._budget.is_exhausted:
            beta = self._beta[self._active_indices]
            residual, _, ridge, lower, upper = self._qp_data
            up_gradients, down_gradients = smo.compute_directional_gradients(
                residual, beta, lower, upper, self._epsilon
            )
            violation = up_gradients.max() - down_gradients.min()
            if not violation > tolerance:
                break
            if len(beta) <= self._max_block_size:
                is_precise = self._solve_as_single_block(beta, tolerance)
                break
            # A removed row's residual must be recomputed later, so shrink only once updating it has cost as much.
            entry_cost_ns = self._cache.gram.entry_cost_ns
            if accumulated_cost_ns > entry_cost_ns * np.count_nonzero(beta != self._initial_beta):
                violators = find_violating_rows(up_gradients, down_gradients, 0.0)
                if len(violators) < _SHRINK_FRACTION * len(beta):
                    self._shrink_active_set(violators)
                    retained_rows = retained_rows[:0]
                    continue

            block = self._select_block(up_gradients, down_gradients, retained_rows)
            block_tolerance = max(0.9 * tolerance, _BLOCK_VIOLATION_FRACTION * violation)
            # Dropping the rest of the solution frees the block's Gram matrix.
            block_beta, is_precise = self._solve_block(block, beta[block], block_tolerance)[:2]
            deltas = block_beta - beta[block]
            self._beta[self._active_indices[block]] = block_beta
            changed = np.flatnonzero(deltas)
            if not len(changed):
                is_precise = False
                break

            is_free = up_gradients == down_gradients
            is_free[block] = (block_beta != 0) & (block_beta != lower[block]) & (block_beta != upper[block])
            rows = block[changed]
            deltas = deltas[changed]
            miss_count = self._cache.subtract_weighted_rows(rows, deltas, is_free, residual, self._thread_pool)
            residual[rows] -= ridge[rows] * deltas
            read_cost_ns = len(rows) * _READ_COST_NS * self._thread_pool.thread_count
            accumulated_cost_ns += miss_count * entry_cost_ns + read_cost_ns
            retained_rows = rows[is_free[rows]]
        self._residual[self._active_indices] = self._qp_data[smo.QP_RESIDUAL]
        return is_precise

    def find_inactive_rows(self) -> Ints:
        """Return the indices of the rows outside the current active set."""
        return np.delete(np.arange(len(self._beta)), self._active_indices)

    def _shrink_active_set(self, retained_rows: Ints) -> None:
        """Restrict the active set and the row cache to `retained_rows`, which index the current active set."""
        self._active_indices = self._active_indices[retained_rows]
        self._initial_beta = self._initial_beta[retained_rows]
        self._qp_data = self._qp_data.take(retained_rows, axis=1)
        self._cache.restrict_to_rows(retained_rows)

    def _select_block(self, up_gradients: Floats, down_gradients: Floats, retained_rows: Ints) -> Ints:
        """Return the next block: the worst violators in each direction, and some of `retained_rows`.

        `retained_rows` are the free rows that changed in the previous block. Including them prevents zigzagging.
        """
        is_selected = np.zeros(len(up_gradients), bool)
        stride = 1 + int(len(retained_rows) / (_MAX_RETAINED_FRACTION * self._block_size))
        is_selected[retained_rows[::stride]] = True
        rows_per_direction = (self._block_size - int(is_selected.sum())) // 2
        is_selected[find_smallest_indices(-up_gradients, rows_per_direction)] = True
        is_selected[find_smallest_indices(down_gradients, rows_per_direction)] = True
        return np.flatnonzero(is_selected)

    def _solve_as_single_block(self, beta: Floats, tolerance: float) -> bool:
        """Optimise the entire active set at once. Return whether precision sufficed and a multiplier changed."""
        solution = self._solve_block(np.arange(len(beta)), beta, tolerance)
        changed = np.flatnonzero(solution.beta != beta)
        deltas = solution.beta - beta
        residual = self._qp_data[smo.QP_RESIDUAL]
        loops.subtract_weighted_rows(solution.block_gram, solution.row_slots[changed], deltas[changed], residual)
        residual -= self._qp_data[smo.QP_RIDGE] * deltas
        self._beta[self._active_indices] = solution.beta
        return solution.is_precise and len(changed) > 0

    def _solve_block(self, block: Ints, initial_beta: Floats, tolerance: float) -> _BlockSolution:
        """Optimise the rows in `block` by SMO, and by the interior-point method if SMO is too slow."""
        gram = self._cache.gram
        budget = self._budget
        size = len(block)
        submatrix = gram if size == len(gram) else gram.take_submatrix(block)
        if isinstance(submatrix, StoredGram):
            source_gram = submatrix.matrix
            source_rows = source_columns = submatrix.row_indices
        else:
            source_gram = self._cache.matrix
            source_rows = self._cache.slots[block] if gram.entry_cost_ns > _GATHER_COST_NS else np.full(size, -1)
            source_columns = block

        # Rows that `source_gram` lacks are computed now. SMO gathers the others on first use.
        missing_rows = np.flatnonzero(source_rows < 0)
        row_slots = np.full(size, -1)
        row_slots[missing_rows] = np.arange(len(missing_rows))
        if len(missing_rows) == size:
            block_gram = submatrix.materialize_matrix(self._thread_pool)
        else:
            block_gram = np.empty((size, size), gram.dtype)
            submatrix.take_submatrix(missing_rows).compute_block(submatrix, block_gram[: len(missing_rows)])

        beta = initial_beta.copy()
        qp_data = self._qp_data.take(block, axis=1)
        max_iterations = min(smo.compute_max_iterations(size), budget.max_iterations - budget.iteration_count)
        iteration_count = smo.run_smo(
            block_gram=block_gram,
            row_slots=row_slots,
            source_gram=source_gram,
            source_rows=source_rows,
            source_columns=source_columns,
            qp_data=qp_data,
            beta=beta,
            epsilon=self._epsilon,
            tolerance=tolerance,
            max_iterations=max_iterations,
        )
        budget.iteration_count += iteration_count
        if iteration_count < max_iterations or budget.is_exhausted:
            return _BlockSolution(beta, is_precise=True, block_gram=block_gram, row_slots=row_slots)
        if gram.dtype != np.float64:
            return _BlockSolution(initial_beta, is_precise=False, block_gram=block_gram, row_slots=row_slots)
        block_gram = submatrix.materialize_matrix(self._thread_pool)
        beta = solve_ill_conditioned_block(
            block_gram, qp_data, initial_beta=initial_beta, best_beta=beta, epsilon=self._epsilon, tolerance=tolerance
        )
        budget.iteration_count += max_iterations
        return _BlockSolution(beta, is_precise=True, block_gram=block_gram, row_slots=np.arange(size))
