"""The compiled loops of `path`: setting up and summarising an SVM dual, and solving many small ones in one call."""

import numpy as np

from decisionplane.numerics.jit import compile_with_numba
from decisionplane.solvers.kernel import smo
from decisionplane.solvers.kernel.loops import subtract_weighted_rows
from decisionplane.solvers.kernel.smo import QP_DIAGONAL, QP_LOWER, QP_RESIDUAL, QP_RIDGE, QP_ROW_COUNT, QP_UPPER
from decisionplane.utils.arrays import EPS, Floats, Ints

# The entries of `solution_stats`: intercept, KKT violation, SMO iterations, dual objective, and |w|^2.
STAT_COUNT = 5
STAT_OFFSET, STAT_VIOLATION, STAT_ITERATION_COUNT, STAT_OBJECTIVE, STAT_SQUARED_NORM = range(STAT_COUNT)


@compile_with_numba
def compute_max_multiplier(max_diagonal: float, tolerance: float) -> float:
    """Return the multiplier at which rounding error reaches `tolerance`, for a Gram diagonal up to `max_diagonal`."""
    return max(tolerance, 1e-4) / (16 * EPS * max(max_diagonal, 1e-200))


@compile_with_numba
def set_ridge_and_bounds(
    signs: Floats, sample_weights: Floats, C: float, is_squared_hinge: bool, tolerance: float, qp_data: Floats
) -> None:
    """Fill the ridge and bound rows of `qp_data` for the penalty `C`. Its diagonal row must already be set.

    The squared hinge has no upper bound, but one follows from the objective at w = 0. An infinite `C` is bounded by
    `compute_max_multiplier`.
    """
    total_weight = 0.0
    max_diagonal = 0.0
    for i in range(len(signs)):
        total_weight = total_weight + sample_weights[i]
        max_diagonal = max(max_diagonal, qp_data[QP_DIAGONAL, i])
    for i in range(len(signs)):
        bound = 2 * C * np.sqrt(sample_weights[i] * total_weight) if is_squared_hinge else C * sample_weights[i]
        bound = compute_max_multiplier(max_diagonal, tolerance) if np.isinf(C) else bound
        qp_data[QP_RIDGE, i] = 1 / (C * sample_weights[i]) if is_squared_hinge else 0.0
        qp_data[QP_LOWER, i], qp_data[QP_UPPER, i] = (0.0, bound) if signs[i] > 0 else (-bound, 0.0)


@compile_with_numba
def scale_warm_start(beta: Floats, signs: Floats, solution_stats: Floats, qp_data: Floats) -> float:
    """Scale `beta` in place by the factor that is optimal within the bounds of `qp_data`, and return that factor.

    `beta` and `solution_stats` are the solution at the previous C.
    """
    linear_term = 0.0
    curvature = solution_stats[STAT_SQUARED_NORM]
    max_factor = np.inf
    for i in range(len(beta)):
        if beta[i]:
            linear_term = linear_term + signs[i] * beta[i]
            curvature = curvature + qp_data[QP_RIDGE, i] * beta[i] ** 2
            max_factor = min(max_factor, (qp_data[QP_UPPER, i] - qp_data[QP_LOWER, i]) / abs(beta[i]))
    factor = min(linear_term / curvature if curvature > 0 else np.inf, max_factor) if linear_term else 0.0
    for i in range(len(beta)):
        # Scaling would leave a multiplier that belongs on its bound a rounding error away from it.
        bound = qp_data[QP_LOWER, i] + qp_data[QP_UPPER, i]
        beta[i] = bound if abs(factor * beta[i]) > abs(bound) * (1 - 1e-13) else factor * beta[i]
    return factor


@compile_with_numba
def fill_solution_stats(beta: Floats, signs: Floats, residual: Floats, qp_data: Floats, solution_stats: Floats) -> None:
    """Write the offset, KKT violation, objective and squared norm of the solution `beta` to `solution_stats`."""
    up_gradients, down_gradients = smo.compute_directional_gradients(
        residual, beta, qp_data[QP_LOWER], qp_data[QP_UPPER], 0.0
    )
    offset, violation = smo.compute_offset_and_violation(up_gradients, down_gradients)
    # If one class has no rows, the offset is infinite. Predict the other class.
    solution_stats[STAT_OFFSET], solution_stats[STAT_VIOLATION] = (
        (offset, violation) if np.isfinite(offset) else (signs[0], 0.0)
    )
    objective = 0.0
    squared_norm = 0.0
    for i in range(len(beta)):
        objective += beta[i] * (signs[i] + residual[i]) / 2
        squared_norm += beta[i] * (signs[i] - residual[i] - qp_data[QP_RIDGE, i] * beta[i])
    solution_stats[STAT_OBJECTIVE] = objective
    solution_stats[STAT_SQUARED_NORM] = max(squared_norm, 0.0)


@compile_with_numba
def solve_small_subproblems(
    gram_matrix: Floats,
    entry_starts: Ints,
    entry_rows: Ints,
    entry_signs: Floats,
    entry_weights: Floats,
    C_values: Floats,
    is_squared_hinge: bool,
    tolerance: float,
    smo_tolerance: float,
    max_iterations: int,
    subproblem_start: int,
    subproblem_stop: int,
    betas: Floats,
    solution_stats: Floats,
) -> None:
    """Solve subproblems `subproblem_start` to `subproblem_stop` at every C, each as one warm-started SMO block.

    The `entry_*` arrays are laid out as in `BinarySubproblems`, and `entry_rows` indexes `gram_matrix`. The results
    go to `betas` (n_Cs, n_entries) and `solution_stats` (n_Cs, n_subproblems, STAT_COUNT).
    """
    max_row_count = 0
    for subproblem in range(subproblem_start, subproblem_stop):
        max_row_count = max(max_row_count, entry_starts[subproblem + 1] - entry_starts[subproblem])
    gram_buffer = np.empty(max_row_count * max_row_count, gram_matrix.dtype)
    for subproblem in range(subproblem_start, subproblem_stop):
        start, stop = entry_starts[subproblem], entry_starts[subproblem + 1]
        row_count = stop - start
        rows, signs = entry_rows[start:stop], entry_signs[start:stop]
        if not row_count:
            continue
        block_gram = gram_buffer[: row_count * row_count].reshape((row_count, row_count))
        row_slots = np.empty(row_count, np.int64)
        workspace = np.empty((QP_ROW_COUNT + 3, row_count))
        changed_slots = np.empty(row_count, np.int64)
        qp_data = workspace[:QP_ROW_COUNT]
        beta = workspace[QP_ROW_COUNT]
        initial_beta = workspace[QP_ROW_COUNT + 1]
        # Holds K @ beta before SMO, and the changes of beta after it.
        scratch = workspace[QP_ROW_COUNT + 2]
        for i in range(row_count):
            row_slots[i] = -1
            qp_data[QP_RESIDUAL, i] = signs[i]
            qp_data[QP_DIAGONAL, i] = gram_matrix[rows[i], rows[i]]
            qp_data[QP_RIDGE, i] = 0
            beta[i] = 0
        for C_index in range(len(C_values)):
            for i in range(row_count):
                scratch[i] = signs[i] - qp_data[QP_RESIDUAL, i] - qp_data[QP_RIDGE, i] * beta[i]
            weights = entry_weights[start:stop]
            set_ridge_and_bounds(signs, weights, C_values[C_index], is_squared_hinge, tolerance, qp_data)
            factor = scale_warm_start(beta, signs, solution_stats[max(C_index - 1, 0), subproblem], qp_data)
            for i in range(row_count):
                initial_beta[i] = beta[i]
                qp_data[QP_RESIDUAL, i] = signs[i] - factor * scratch[i] - qp_data[QP_RIDGE, i] * beta[i]
            iteration_limit = min(max_iterations, smo.compute_max_iterations(row_count))
            iteration_count = smo.run_smo(
                block_gram, row_slots, gram_matrix, rows, rows, qp_data, beta, 0.0, smo_tolerance, iteration_limit
            )
            changed_count = 0
            for i in range(row_count):
                betas[C_index, start + i] = beta[i]
                if beta[i] != initial_beta[i]:
                    changed_slots[changed_count], scratch[changed_count] = row_slots[i], beta[i] - initial_beta[i]
                    qp_data[QP_RESIDUAL, i] -= qp_data[QP_RIDGE, i] * scratch[changed_count]
                    changed_count += 1
            residual = qp_data[QP_RESIDUAL]
            subtract_weighted_rows(block_gram, changed_slots[:changed_count], scratch[:changed_count], residual)
            fill_solution_stats(beta, signs, residual, qp_data, solution_stats[C_index, subproblem])
            solution_stats[C_index, subproblem, STAT_ITERATION_COUNT] = iteration_count


@compile_with_numba
def accumulate_decision_values(
    cross_gram: Floats, entry_starts: Ints, entry_rows: Ints, betas: Floats, decision_values: Floats
) -> None:
    """Add each subproblem's kernel expansion at each C to `decision_values` (n_Cs, n_subproblems, n_new_rows).

    `cross_gram` has shape (n_training_rows, n_new_rows), and `betas` has shape (n_Cs, n_entries).
    """
    support = np.empty(len(cross_gram), np.int64)
    weights = np.empty(len(cross_gram))
    for subproblem in range(len(entry_starts) - 1):
        for C_index in range(len(betas)):
            support_count = 0
            for entry in range(entry_starts[subproblem], entry_starts[subproblem + 1]):
                if betas[C_index, entry]:
                    support[support_count] = entry_rows[entry]
                    weights[support_count] = -betas[C_index, entry]
                    support_count += 1
            out = decision_values[C_index, subproblem]
            subtract_weighted_rows(cross_gram, support[:support_count], weights[:support_count], out)
