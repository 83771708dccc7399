"""The regularisation path of a multiclass SVM: every binary subproblem at increasing values of C, warm-started."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from decisionplane.model.kernels import Kernel
from decisionplane.model.predictors.kernel_machines import KernelPredictor
from decisionplane.numerics.status import SolverStatus
from decisionplane.parallel.threads import SERIAL, ThreadPool
from decisionplane.solvers.kernel.block_solver import DualProblem, SolverBudget, compute_max_block_size
from decisionplane.solvers.kernel.dual import SEARCH_TOLERANCE_FRACTION, solve_dual
from decisionplane.solvers.kernel.gram import GramMatrix, StoredGram
from decisionplane.solvers.kernel.path_loops import (
    STAT_COUNT,
    STAT_ITERATION_COUNT,
    STAT_OFFSET,
    STAT_SQUARED_NORM,
    STAT_VIOLATION,
    accumulate_decision_values,
    fill_solution_stats,
    scale_warm_start,
    set_ridge_and_bounds,
    solve_small_subproblems,
)
from decisionplane.solvers.kernel.smo import QP_DIAGONAL, QP_LOWER, QP_RIDGE, QP_ROW_COUNT, QP_UPPER
from decisionplane.solvers.kernel.subproblems import BinarySubproblems
from decisionplane.utils.arrays import Floats, Ints, Mask, make_even_slices

# The Gram matrix is stored only if it takes less than this fraction of the memory.
_MAX_STORED_FRACTION = 0.9
# With more subproblems than this, the first one is solved alone to decide whether to store the Gram matrix.
_MAX_SUBPROBLEMS_WITHOUT_TRIAL = 3
# The cost of writing one entry to newly allocated memory.
_WRITE_COST_NS = 0.4
# The Python overhead of a subproblem that takes few blocks, and of one that takes many.
_FEW_BLOCKS_OVERHEAD_NS = 3e5
_MANY_BLOCKS_OVERHEAD_NS = 2e6
_MIN_MANY_BLOCKS_SUPPORT = 40


class SVMPathSolution(NamedTuple):
    """The signed multipliers (n_Cs, n_entries) and statistics (n_Cs, n_subproblems, STAT_COUNT) of a path."""

    beta: Floats
    solution_stats: Floats

    def compute_decision_values(self, subproblems: BinarySubproblems, cross_gram: Floats) -> Floats:
        """Return decision values (n_Cs, n_subproblems, n_new_rows), for `cross_gram` (n_training_rows, n_new_rows)."""
        values = np.repeat(self.solution_stats[..., STAT_OFFSET, None], cross_gram.shape[1], axis=2)
        accumulate_decision_values(cross_gram, subproblems.entry_starts, subproblems.row_indices, self.beta, values)
        return values


@dataclass(frozen=True)
class SVMPathSolver:
    """Solves binary SVMs at each of the increasing `C_values`, to a KKT violation of `tolerance`.

    `max_iterations` applies to one subproblem at one C. `rounding_tolerance` is the rounding error that is accepted
    beyond `tolerance`, for decision values that are only ranked.
    """

    C_values: tuple[float, ...]
    is_squared_hinge: bool
    tolerance: float
    memory_bytes: float
    max_iterations: int
    rounding_tolerance: float = 0.0

    def solve_path(
        self, gram: GramMatrix, subproblems: BinarySubproblems, sample_weights: Floats, thread_pool: ThreadPool = SERIAL
    ) -> SVMPathSolution:
        """Return the solution of every subproblem at every C. `sample_weights` multiplies C for each row."""
        # Solve each subproblem with its first row positive, so that the result does not depend on the class names.
        first_signs = np.append(subproblems.signs, 1)[subproblems.entry_starts[:-1]]
        entry_flips = np.repeat(first_signs, np.diff(subproblems.entry_starts))
        oriented = replace(subproblems, signs=subproblems.signs * entry_flips)
        beta, solution_stats = self._solve_subproblems(gram, oriented, sample_weights, thread_pool)
        solution_stats[..., STAT_OFFSET] *= first_signs
        return SVMPathSolution(beta * entry_flips, solution_stats)

    def get_status(self, solution_stats: Floats) -> SolverStatus:
        """Return the worst-case status of the solutions in `solution_stats`. Its gap is the largest KKT violation."""
        iteration_count = int(solution_stats[..., STAT_ITERATION_COUNT].max())
        gap = float(solution_stats[..., STAT_VIOLATION].max())
        at_limit = iteration_count >= self.max_iterations
        return SolverStatus.from_conditions(iteration_count, gap, converged=gap <= self.tolerance, at_limit=at_limit)

    def _solve_subproblems(
        self, gram: GramMatrix, subproblems: BinarySubproblems, sample_weights: Floats, thread_pool: ThreadPool
    ) -> SVMPathSolution:
        """Return the path, from the compiled loop where the subproblems are small and otherwise from `solve_dual`."""
        C_count = len(self.C_values)
        path = SVMPathSolution(
            beta=np.zeros((C_count, len(subproblems.row_indices))),
            solution_stats=np.zeros((C_count, len(subproblems), STAT_COUNT)),
        )
        is_unsolved = np.ones((C_count, len(subproblems)), bool)
        memory_bytes = self.memory_bytes
        solve_subproblem = partial(
            self._solve_by_blocks, subproblems=subproblems, sample_weights=sample_weights, path=path
        )

        if not isinstance(gram, StoredGram) and gram.size_bytes < _MAX_STORED_FRACTION * memory_bytes:
            should_store = len(gram) <= compute_max_block_size(gram, memory_bytes)
            if not should_store and len(subproblems) > _MAX_SUBPROBLEMS_WITHOUT_TRIAL:
                # The first subproblem's support shows how much of the matrix the others will need.
                solve_subproblem(
                    0, gram=gram, is_unsolved=is_unsolved, memory_bytes=memory_bytes, thread_pool=thread_pool
                )
                is_unsolved[:, 0] = False
                first_beta = path.beta[-1, subproblems.get_entry_slice(0)]
                should_store = _is_storing_faster(gram, len(subproblems), first_beta, memory_bytes)
            if should_store:
                memory_bytes -= gram.size_bytes
                gram = StoredGram(gram.materialize_matrix(thread_pool), gram)

        max_row_count = np.diff(subproblems.entry_starts).max()
        if isinstance(gram, StoredGram) and max_row_count <= compute_max_block_size(gram, self.memory_bytes):
            self._solve_in_compiled_loop(gram, subproblems, sample_weights, path, thread_pool)
            is_unsolved = self._find_inexact_solutions(gram, subproblems, path)

        remaining = np.flatnonzero(is_unsolved.any(axis=0)).tolist()
        # Many subproblems run on one thread each. A few run one after another, on all threads.
        has_many = len(remaining) >= 2 * thread_pool.thread_count
        outer_pool, inner_pool = (thread_pool, SERIAL) if has_many else (SERIAL, thread_pool)
        solve_remaining = partial(
            solve_subproblem,
            gram=gram,
            is_unsolved=is_unsolved,
            memory_bytes=memory_bytes / outer_pool.thread_count,
            thread_pool=inner_pool,
        )
        outer_pool.map(solve_remaining, remaining)
        return path

    def _solve_by_blocks(
        self,
        subproblem: int,
        *,
        gram: GramMatrix,
        subproblems: BinarySubproblems,
        sample_weights: Floats,
        path: SVMPathSolution,
        is_unsolved: Mask,
        memory_bytes: float,
        thread_pool: ThreadPool,
    ) -> None:
        """Solve one subproblem with `solve_dual` at each C that `is_unsolved` marks, and update `path`."""
        entries = subproblems.get_entry_slice(subproblem)
        rows = subproblems.row_indices[entries]
        signs = subproblems.signs[entries]
        submatrix = gram.take_submatrix(rows)
        has_one_class = abs(signs.sum()) == len(signs)
        if has_one_class:
            path.solution_stats[:, subproblem, STAT_OFFSET] = np.sign(signs.sum())
            return
        for C_index in np.flatnonzero(is_unsolved[:, subproblem]):
            stats = path.solution_stats[C_index, subproblem]
            qp_data = np.empty((QP_ROW_COUNT, len(signs)))
            qp_data[QP_DIAGONAL] = submatrix.diagonal
            C = self.C_values[C_index]
            set_ridge_and_bounds(signs, sample_weights[rows], C, self.is_squared_hinge, self.tolerance, qp_data)
            # Continue from the compiled loop's result at this C, or else from the solution at the previous C.
            initial_beta = None
            if stats[STAT_ITERATION_COUNT]:
                initial_beta = path.beta[C_index, entries]
            elif C_index:
                initial_beta = path.beta[C_index - 1, entries].copy()
                scale_warm_start(initial_beta, signs, path.solution_stats[C_index - 1, subproblem], qp_data)
            problem = DualProblem(
                targets=signs, lower_bounds=qp_data[QP_LOWER], upper_bounds=qp_data[QP_UPPER], ridge=qp_data[QP_RIDGE]
            )
            budget = SolverBudget(memory_bytes, self.max_iterations, iteration_count=int(stats[STAT_ITERATION_COUNT]))
            solution = solve_dual(submatrix, problem, self.tolerance, budget, initial_beta, thread_pool)
            path.beta[C_index, entries] = solution.beta
            fill_solution_stats(solution.beta, signs, solution.residual, qp_data, stats)
            stats[STAT_VIOLATION] = solution.status.gap
            stats[STAT_ITERATION_COUNT] = solution.status.iteration_count

    def _solve_in_compiled_loop(
        self,
        gram: StoredGram,
        subproblems: BinarySubproblems,
        sample_weights: Floats,
        path: SVMPathSolution,
        thread_pool: ThreadPool,
    ) -> None:
        """Solve every subproblem as a single SMO block, and update `path`."""
        entry_rows = gram.row_indices[subproblems.row_indices]
        entry_weights = sample_weights[subproblems.row_indices]
        C_values = np.array(self.C_values)

        def solve_batch(batch: slice) -> None:
            solve_small_subproblems(
                gram_matrix=gram.matrix,
                entry_starts=subproblems.entry_starts,
                entry_rows=entry_rows,
                entry_signs=subproblems.signs,
                entry_weights=entry_weights,
                C_values=C_values,
                is_squared_hinge=self.is_squared_hinge,
                tolerance=self.tolerance,
                smo_tolerance=SEARCH_TOLERANCE_FRACTION * self.tolerance,
                max_iterations=self.max_iterations,
                subproblem_start=batch.start,
                subproblem_stop=batch.stop,
                betas=path.beta,
                solution_stats=path.solution_stats,
            )

        # One batch for a single thread, and eight more for each further thread, to balance the load.
        batch_count = 8 * thread_pool.thread_count - 7
        thread_pool.map(solve_batch, make_even_slices(len(subproblems), 1 + len(subproblems) // batch_count))

    def _find_inexact_solutions(self, gram: StoredGram, subproblems: BinarySubproblems, path: SVMPathSolution) -> Mask:
        """Return a mask (n_Cs, n_subproblems) of the solutions that need more iterations or more precision."""
        if self.rounding_tolerance == np.inf:
            return np.zeros(path.solution_stats.shape[:2], bool)
        scales = gram.rounding_scales[subproblems.row_indices]
        first_entries = np.minimum(subproblems.entry_starts[:-1], len(subproblems.row_indices) - 1)
        # A sum of magnitudes bounds the rounding error even if all terms err in one direction, as duplicate rows do.
        magnitudes = np.add.reduceat(np.abs(path.beta) * scales, first_entries, axis=1)
        errors = np.finfo(gram.dtype).eps * magnitudes * np.maximum.reduceat(scales, first_entries) / 4
        return np.asarray(path.solution_stats[..., STAT_VIOLATION] + errors > self.tolerance + self.rounding_tolerance)


def build_kernel_predictor(
    subproblems: BinarySubproblems,
    *,
    scheme: str,
    kernel: Kernel,
    X: Floats,
    support_indices: Ints,
    weights: Floats,
    solution_stats: Floats,
    subset_indices: Ints | None = None,
) -> KernelPredictor:
    """Return the predictor at one C, from its `solution_stats` (n_subproblems, STAT_COUNT) and packed multipliers.

    `support_indices`, `weights` and `subset_indices` are as in `BinarySubproblems.build_expansion`.
    """
    offsets = solution_stats[:, STAT_OFFSET].copy()
    expansion = subproblems.build_expansion(kernel, X, support_indices, weights, offsets, subset_indices)
    weight_norms = np.sqrt(solution_stats[:, STAT_SQUARED_NORM])
    if not subproblems.is_pairwise:
        # One-vs-rest scores are compared unscaled, so their distances must share one scale.
        weight_norms = np.full_like(weight_norms, weight_norms.max())
    return KernelPredictor(expansion, weight_norms, scheme)


def _is_storing_faster(gram: GramMatrix, subproblem_count: int, first_beta: Floats, memory_bytes: float) -> bool:
    """Return whether storing `gram` costs less than computing its entries on demand for every subproblem.

    The cost of a subproblem is estimated from `first_beta`, the solution of the first one.
    """
    row_count = len(first_beta)
    support_count = np.count_nonzero(first_beta)
    is_single_block = row_count <= compute_max_block_size(gram, memory_bytes)
    entry_count = row_count * (row_count if is_single_block else 3 * support_count)
    has_few_blocks = is_single_block or support_count < _MIN_MANY_BLOCKS_SUPPORT
    overhead_ns = _FEW_BLOCKS_OVERHEAD_NS if has_few_blocks else _MANY_BLOCKS_OVERHEAD_NS
    storing_cost_ns = len(gram) ** 2 * (gram.entry_cost_ns + _WRITE_COST_NS)
    return bool(storing_cost_ns < subproblem_count * (entry_count * gram.entry_cost_ns + overhead_ns))
