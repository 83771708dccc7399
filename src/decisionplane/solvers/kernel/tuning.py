"""Cross-validation of SVMs that reuses distances across gammas, a Gram matrix across folds, and solutions across C."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from decisionplane.model.kernels import TILE_ROWS, Kernel
from decisionplane.parallel.threads import SERIAL, acquire_thread_pool
from decisionplane.resampling.out_of_fold import Split
from decisionplane.solvers.kernel.gram import ComputedGram, ExponentMatrix, GramMatrix, StoredGram, build_gram_matrix
from decisionplane.solvers.kernel.path import SVMPathSolver
from decisionplane.solvers.kernel.path_loops import STAT_VIOLATION
from decisionplane.solvers.kernel.subproblems import BinarySubproblems
from decisionplane.utils.arrays import Floats, Ints, make_even_slices

# A rounding error in a decision value that is too small to change a ranking.
RANKING_ROUNDING_TOLERANCE = 0.02
# For a kernel value that costs less than this, caching its exponent saves no time.
_MIN_CACHED_ENTRY_COST_NS = 1.2
# The fraction of the memory that stored matrices may take. The solver needs the rest.
_MAX_STORED_FRACTION = 0.75
_BLOCK_CELLS = 1 << 20
_MIN_BLOCK_ROWS = 64


def generate_gram_matrices(
    kernels: Sequence[Kernel], X: Floats, tolerance: float, memory_bytes: float
) -> Iterator[tuple[GramMatrix, float]]:
    """Yield the Gram matrix of each of `kernels`, which differ only in gamma, and the bytes left for the solver.

    Stored matrices share one buffer, so each is valid only until the next is requested.
    """
    max_stored_bytes = _MAX_STORED_FRACTION * memory_bytes
    exponents = matrix = None
    for kernel in kernels:
        gram = build_gram_matrix(kernel, X, tolerance)
        if not isinstance(gram, ComputedGram) or gram.size_bytes > max_stored_bytes:
            exponents = matrix = None
            yield gram, memory_bytes
            continue
        caches_exponents = (
            len(kernels) > 1
            and 2 * gram.size_bytes <= max_stored_bytes
            and gram.entry_cost_ns > _MIN_CACHED_ENTRY_COST_NS
        )
        if matrix is None or matrix.dtype != gram.dtype:
            exponents = matrix = None  # Frees both before the allocation.
            matrix = np.empty((len(X), len(X)), gram.dtype)
        with acquire_thread_pool(len(X) ** 2 * gram.entry_cost_ns) as thread_pool:
            if not caches_exponents:
                gram.materialize_matrix(thread_pool, matrix)
            else:
                if exponents is None:
                    exponents = ExponentMatrix(kernel, X, gram.dtype).materialize_matrix(thread_pool)
                    cached_gamma = kernel.gamma
                thread_pool.map(
                    partial(_fill_from_exponents, kernel, exponents, kernel.gamma / cached_gamma, matrix),
                    make_even_slices(len(X), TILE_ROWS // 4),
                )
        stored_matrix_count = 2 if caches_exponents else 1
        yield StoredGram(matrix, gram), memory_bytes - gram.size_bytes * stored_matrix_count


def _fill_from_exponents(kernel: Kernel, exponents: Floats, gamma_ratio: float, out: Floats, rows: slice) -> None:
    """Set `out[rows]` to the kernel values whose exponents are `gamma_ratio * exponents[rows]`."""
    kernel.apply_nonlinearity(np.multiply(exponents[rows], gamma_ratio, out=out[rows]))


def cross_validate_svm_path(
    solver: SVMPathSolver,
    gram: GramMatrix,
    labels: Ints,
    *,
    scheme: str,
    splits: Sequence[Split],
    compute_weights: Callable[[Ints], Floats],
    reduce_decision_values: Callable[[Floats], Floats],
) -> list[tuple[Floats, int]]:
    """Return, for each split, the reduced test decision values and the number of Cs that did not converge.

    `compute_weights` maps the indices of training rows to their weights. `reduce_decision_values` receives blocks of
    shape (n_Cs, n_subproblems, n_test_rows) and must keep the last axis.
    """
    n_classes = int(labels.max()) + 1
    with acquire_thread_pool(len(splits) * len(solver.C_values) * len(gram) ** 2) as thread_pool:
        memory_bytes = solver.memory_bytes
        if not isinstance(gram, StoredGram) and gram.size_bytes <= _MAX_STORED_FRACTION * memory_bytes:
            memory_bytes -= gram.size_bytes
            gram = StoredGram(gram.materialize_matrix(thread_pool), gram)
        outer_pool, inner_pool = (thread_pool, SERIAL) if isinstance(gram, StoredGram) else (SERIAL, thread_pool)
        solver = replace(
            solver, memory_bytes=memory_bytes / outer_pool.thread_count, rounding_tolerance=RANKING_ROUNDING_TOLERANCE
        )

        def evaluate_split(split: Split) -> tuple[Floats, int]:
            train, test = split
            train_gram = gram.take_submatrix(train)
            subproblems = BinarySubproblems.from_labels(labels[train], n_classes, scheme)
            path = solver.solve_path(train_gram, subproblems, compute_weights(train), inner_pool)

            def score_block(block: slice) -> Floats:
                cross_gram = train_gram.compute_block(gram.take_submatrix(test[block]))
                return reduce_decision_values(path.compute_decision_values(subproblems, cross_gram))

            block_rows = max(_BLOCK_CELLS // len(train), _MIN_BLOCK_ROWS) if len(train) else len(test)
            outputs = inner_pool.map(score_block, make_even_slices(len(test), block_rows))
            is_unconverged = path.solution_stats[..., STAT_VIOLATION] > solver.tolerance + solver.rounding_tolerance
            return np.concatenate(outputs, axis=-1), int(is_unconverged.any(axis=1).sum())

        return outer_pool.map(evaluate_split, splits)
