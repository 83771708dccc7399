"""Sequential minimal optimisation (SMO), on a block that is small enough for full passes to vectorise.

The problem is `block_solver.DualProblem`. Row i's up gradient is the gain in the objective per unit increase of
beta_i, and its down gradient is the loss per unit decrease. Each is the residual plus a shift, which is +-epsilon, or
infinite at a bound. At the optimum no up gradient exceeds any down gradient. Pairs are selected by second-order gain,
after Fan, Chen and Lin (2005).
"""

from typing import Any

import numpy as np

from decisionplane.numerics.jit import compile_with_numba
from decisionplane.solvers.kernel.loops import gather_row
from decisionplane.utils.arrays import Floats, Ints

# The rows of `qp_data`, an array that has one column per training row.
QP_ROW_COUNT = 5
QP_RESIDUAL, QP_DIAGONAL, QP_RIDGE, QP_LOWER, QP_UPPER = range(QP_ROW_COUNT)

# A sort key stores a row's index in its low bits, which limits the size of a block.
_INDEX_BITS = 12
MAX_BLOCK_ROWS = 1 << _INDEX_BITS
_MIN_SORT_KEY = -(2**31)


@compile_with_numba
def _encode_sort_key(value: float, index: int) -> Any:
    """Return an int32 that sorts as `value` does, to three digits, with `index` in its low bits.

    A maximum over such keys vectorises, whereas an argmax does not.
    """
    bits = np.float32(value).view(np.int32)
    return np.int32((np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF)) & -MAX_BLOCK_ROWS) | np.int32(index))


@compile_with_numba
def compute_max_iterations(row_count: int) -> int:
    """Return the number of SMO iterations that take as long as the interior-point method on `row_count` rows."""
    return 30_000 + row_count * min(row_count, 600)


@compile_with_numba
def _compute_up_shift(beta: float, upper_bound: float, epsilon: float) -> float:
    """Return a row's up gradient minus its residual. The down shift is `-_compute_up_shift(-beta, -lower, epsilon)`."""
    if beta >= upper_bound:
        return -np.inf
    return epsilon if beta < 0 else -epsilon


@compile_with_numba
def compute_directional_gradients(
    residual: Floats, beta: Floats, lower_bounds: Floats, upper_bounds: Floats, epsilon: float
) -> tuple[Floats, Floats]:
    """Return the up gradient and the down gradient of each row, as the module docstring defines them."""
    up_gradients, down_gradients = np.empty(len(beta)), np.empty(len(beta))
    for i in range(len(beta)):
        up_gradients[i] = residual[i] + _compute_up_shift(beta[i], upper_bounds[i], epsilon)
        down_gradients[i] = residual[i] - _compute_up_shift(-beta[i], -lower_bounds[i], epsilon)
    return up_gradients, down_gradients


@compile_with_numba
def compute_offset_and_violation(up_gradients: Floats, down_gradients: Floats) -> tuple[float, float]:
    """Return the intercept, and the KKT violation: the maximum up gradient minus the minimum down gradient.

    The intercept is the mean gradient of the free rows or, if there is none, the midpoint of those two extremes.
    """
    max_up, min_down = -np.inf, np.inf
    free_sum, free_count = 0.0, 0
    for i in range(len(up_gradients)):
        max_up, min_down = max(max_up, up_gradients[i]), min(min_down, down_gradients[i])
        if up_gradients[i] == down_gradients[i]:
            free_sum, free_count = free_sum + up_gradients[i], free_count + 1
    return free_sum / free_count if free_count else (max_up + min_down) / 2, max_up - min_down


@compile_with_numba
def run_smo(
    block_gram: Floats,
    row_slots: Ints,
    source_gram: Floats,
    source_rows: Ints,
    source_columns: Ints,
    qp_data: Floats,
    beta: Floats,
    epsilon: float,
    tolerance: float,
    max_iterations: int,
) -> int:
    """Update `beta` in place until the KKT violation is at most `tolerance`, and return the number of iterations.

    Row i of the block's Gram matrix is `block_gram[row_slots[i]]`. If that slot is negative, the row is gathered on
    first use from `source_gram[source_rows[i], source_columns]`. `qp_data` has the rows `QP_RESIDUAL` to `QP_UPPER`,
    and its residual is not updated. Each iteration increases beta[i] and decreases beta[j] by the same step.
    """
    row_count = len(beta)
    real = block_gram.dtype.type
    next_slot = 0
    ridge, lower, upper = qp_data[QP_RIDGE], qp_data[QP_LOWER], qp_data[QP_UPPER]
    workspace = np.empty((4, row_count), block_gram.dtype)
    residual, up_shift, down_shift, curvature = workspace[0], workspace[1], workspace[2], workspace[3]
    min_curvature = real(1e-30)
    # Residuals are stored relative to the intercept, where single precision is most accurate.
    up_gradients, down_gradients = compute_directional_gradients(qp_data[QP_RESIDUAL], beta, lower, upper, epsilon)
    offset, violation = compute_offset_and_violation(up_gradients, down_gradients)
    best_key = np.int32(_MIN_SORT_KEY)
    if not violation > tolerance:
        return 0
    offset = offset if abs(offset) < 1e3 * (1 + epsilon) else 0.0
    for k in range(row_count):
        residual[k], curvature[k] = qp_data[QP_RESIDUAL, k] - offset, qp_data[QP_DIAGONAL, k] + ridge[k]
        up_shift[k] = _compute_up_shift(beta[k], upper[k], epsilon)
        down_shift[k] = -_compute_up_shift(-beta[k], -lower[k], epsilon)
        best_key = max(best_key, _encode_sort_key(residual[k] + up_shift[k], k))
        next_slot = max(next_slot, row_slots[k] + 1)
        min_curvature = max(min_curvature, real(qp_data[QP_DIAGONAL, k] * np.finfo(block_gram.dtype).eps * 8))

    for iteration in range(max_iterations):
        # Select i by the largest up gradient, then j by the largest second-order gain.
        i = best_key & (MAX_BLOCK_ROWS - 1)
        if row_slots[i] < 0:
            gather_row(source_gram[source_rows[i]], source_columns, block_gram[next_slot])
            row_slots[i] = next_slot
            next_slot += 1
        row_i = block_gram[row_slots[i]]
        gradient_i = residual[i] + up_shift[i]
        curvature_i = curvature[i]
        best_key = np.int32(_MIN_SORT_KEY)
        max_gap_bits = np.int32(0)
        zero, two = real(0), real(2)
        for k in range(row_count):
            gap = max(gradient_i - (residual[k] + down_shift[k]), zero)
            gain = gap * gap / max(curvature_i + curvature[k] - two * row_i[k], min_curvature)
            best_key = max(best_key, np.int32((np.float32(gain).view(np.int32) & -MAX_BLOCK_ROWS) | np.int32(k)))
            max_gap_bits = max(max_gap_bits, np.float32(gap).view(np.int32))
        j = best_key & (MAX_BLOCK_ROWS - 1)
        if np.int32(max_gap_bits).view(np.float32) <= tolerance or not gradient_i > residual[j] + down_shift[j]:
            return iteration
        if row_slots[j] < 0:
            gather_row(source_gram[source_rows[j]], source_columns, block_gram[next_slot])
            row_slots[j] = next_slot
            next_slot += 1
        row_j = block_gram[row_slots[j]]

        # The gradient is discontinuous at 0, so a step stops there as it does at a bound.
        max_beta_i = 0.0 if beta[i] < 0 else upper[i]
        min_beta_j = 0.0 if beta[j] > 0 else lower[j]
        # Use the rounded rows: between near duplicates, the nominal curvature would overshoot indefinitely.
        pair_curvature = (row_i[i] - row_i[j]) + (row_j[j] - row_j[i]) + ridge[i] + ridge[j]
        step = (gradient_i - (residual[j] + down_shift[j])) / max(pair_curvature, min_curvature)
        step = min(np.float64(step), max_beta_i - beta[i], beta[j] - min_beta_j)
        beta[i] = max_beta_i if step >= max_beta_i - beta[i] else beta[i] + step
        beta[j] = min_beta_j if step >= beta[j] - min_beta_j else beta[j] - step
        rounded_step = real(step)

        # The intercept lies between the pair's new gradients. Recentre on the one nearer to 0, since the other may
        # belong to an outlying target.
        new_gradient_i = gradient_i - rounded_step * (row_i[i] + ridge[i] - row_j[i])
        new_gradient_j = residual[j] + down_shift[j] - rounded_step * (row_i[j] - ridge[j] - row_j[j])
        # Splitting this expression changes how the compiler reassociates the sums, and so the rounding.
        offset_step = real(
            (new_gradient_i if abs(new_gradient_i) < abs(new_gradient_j) else new_gradient_j)
            if abs(gradient_i) > 8 * tolerance
            else 0
        )
        residual[i] -= step * ridge[i]
        residual[j] += step * ridge[j]
        for m in (i, j):
            up_shift[m] = _compute_up_shift(beta[m], upper[m], epsilon)
            down_shift[m] = -_compute_up_shift(-beta[m], -lower[m], epsilon)
        best_key = np.int32(_MIN_SORT_KEY)
        for k in range(row_count):
            new_residual = residual[k] - offset_step - rounded_step * (row_i[k] - row_j[k])
            residual[k] = new_residual
            best_key = max(best_key, _encode_sort_key(new_residual + up_shift[k], k))
    return max_iterations
