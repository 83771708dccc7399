"""The linear SVM by coordinate descent on its dual (after Hsieh and others, 2008), for data too large to factorise.

The dual variables are the multipliers a, and v is the weights w = sum a_i y_i x_i followed by the offset. An
unpenalised offset adds the constraint sum a_i y_i = 0, which no single-coordinate step can preserve. It is enforced
by the method of multipliers: an augmented Lagrangian whose dual variable, the offset, is updated after every pass.
"""

from typing import NamedTuple

import numpy as np

from decisionplane.model.predictors.linear import LinearPredictor
from decisionplane.numerics.jit import compile_with_numba
from decisionplane.numerics.kesler import prepend_reference_class
from decisionplane.numerics.reparametrization import centre_fully_stored_columns
from decisionplane.numerics.status import SolverStatus, Termination
from decisionplane.solvers.linear.svm_objective import (
    SquaredHingeLoss,
    SVMSolution,
    balance_multipliers,
    compute_dual_objective,
    compute_relative_gap,
)
from decisionplane.utils.arrays import Floats, Ints, Matrix, compute_squared_norms, is_sparse

_INITIAL_GRADIENT_TOLERANCE = 0.1
# The constants of the 64-bit linear congruential generator that shuffles the rows.
_LCG_MULTIPLIER = 6364136223846793005
_LCG_INCREMENT = 1442695040888963407


class _PackedRows(NamedTuple):
    """The rows of a matrix as CSR arrays, with their squared norms. `column_indices` is None for a dense matrix."""

    values: Floats
    column_indices: Ints | None
    row_starts: Ints
    squared_norms: Floats


def solve_by_coordinate_descent(
    X: Matrix, signs: Floats, costs: Floats, is_squared_hinge: bool, tolerance: float, max_passes: int
) -> SVMSolution:
    """Return the SVM at a relative duality gap of `tolerance`, or after `max_passes` times len(X) coordinate steps."""
    if is_sparse(X):
        X_centred, centre = centre_fully_stored_columns(X)
    else:
        centre = X.mean(axis=0)
        X_centred = np.subtract(X, centre, order="C")
    packed_rows = _pack_rows(X_centred)
    row_count = len(signs)
    diagonal_shift = 1 / costs if is_squared_hinge else np.zeros_like(costs)
    upper_bounds = np.full(row_count, np.inf) if is_squared_hinge else costs

    a = np.zeros(row_count)
    v = np.zeros(len(centre) + 1)
    order = np.arange(row_count)
    active_count = row_count
    remaining_steps = max_passes * row_count
    gradient_tolerance = _INITIAL_GRADIENT_TOLERANCE
    while True:
        remaining_steps = _run_descent_passes(
            *packed_rows,
            signs=signs,
            upper_bounds=upper_bounds,
            diagonal_shift=diagonal_shift,
            a=a,
            v=v,
            order=order,
            active_count=active_count,
            gradient_tolerance=gradient_tolerance,
            remaining_steps=remaining_steps,
        )
        w, offset = v[:-1], v[-1]
        margins = signs * (X_centred @ w + offset)
        loss = (
            SquaredHingeLoss(costs).compute_value(margins) if is_squared_hinge else costs @ np.maximum(1 - margins, 0)
        )
        objective = float(w @ w) / 2 + loss
        balanced = balance_multipliers(a, signs)
        dual_objective = compute_dual_objective(X_centred.T @ (signs * balanced), balanced, diagonal_shift)
        gap = compute_relative_gap(objective, dual_objective)
        if gap <= tolerance or remaining_steps <= 0:
            break
        # Rebuild the active set from all rows, and tighten the tolerance according to the remaining gap.
        gradient = margins - 1 + diagonal_shift * a
        is_shrunk = (a == 0) & (gradient > gradient_tolerance)
        is_shrunk |= (a == upper_bounds) & (gradient < -gradient_tolerance)
        order = np.argsort(is_shrunk, kind="stable")
        active_count = int((~is_shrunk).sum())
        gradient_tolerance *= min(max(0.5 * tolerance / gap, 0.01), 0.5)

    planes = LinearPredictor(centre, prepend_reference_class(w, 2), np.array([0, offset]))
    termination = Termination.CONVERGED if gap <= tolerance else Termination.ITERATION_LIMIT
    pass_count = max_passes - remaining_steps // row_count
    return SVMSolution(planes, a, float(objective), SolverStatus(termination, pass_count, gap))


def _pack_rows(X: Matrix) -> _PackedRows:
    """Return the arrays through which the compiled loop reads `X`, a CSR matrix or a C-contiguous array."""
    if not is_sparse(X):
        row_starts = np.arange(len(X) + 1) * X.shape[1]
        return _PackedRows(X.ravel(), None, row_starts, compute_squared_norms(X, 1))
    # With unsigned indices, the compiled loop needs no check for negative ones.
    column_indices = X.indices.astype(np.uint32, copy=False)
    squared_norms = np.add.reduceat(np.append(X.data**2, 0), X.indptr[:-1]) * (np.diff(X.indptr) > 0)
    return _PackedRows(X.data, column_indices, X.indptr.astype(np.int64), squared_norms)


@compile_with_numba
def _run_descent_passes(
    values: Floats,
    column_indices: Ints | None,
    row_starts: Ints,
    squared_norms: Floats,
    signs: Floats,
    upper_bounds: Floats,
    diagonal_shift: Floats,
    a: Floats,
    v: Floats,
    order: Ints,
    active_count: int,
    gradient_tolerance: float,
    remaining_steps: int,
) -> int:
    """Update the multipliers `a` and the plane `v` in place, and return what is left of `remaining_steps`.

    Each pass visits the first `active_count` rows of `order` in random order, and removes those that are likely to
    stay at a bound. Passes end when no active row's projected gradient exceeds `gradient_tolerance`. The first four
    parameters are the fields of `_PackedRows`.
    """
    augmented_lagrangian_penalty = squared_norms.mean() / 10 + 1e-300
    imbalance = 0.0
    for i in range(len(a)):
        imbalance += a[i] * signs[i]
    offset = v[-1]
    shrinking_threshold = np.inf
    random_state = np.uint64(remaining_steps)
    while remaining_steps > 0:
        for position in range(active_count - 1, 0, -1):
            random_state = random_state * np.uint64(_LCG_MULTIPLIER) + np.uint64(_LCG_INCREMENT)
            swap_position = ((random_state >> np.uint64(32)) * np.uint64(position + 1)) >> np.uint64(32)
            order[position], order[swap_position] = order[swap_position], order[position]
        remaining_steps -= active_count + 1
        max_gradient = 0.0
        kept_count = 0
        for position in range(active_count):
            i = order[position]
            row = values[row_starts[i] : row_starts[i + 1]]
            score = 0.0
            if column_indices is None:
                for j in range(len(row)):
                    score += row[j] * v[j]
            else:
                row_columns = column_indices[row_starts[i] : row_starts[i + 1]]
                for j in range(len(row)):
                    score += row[j] * v[row_columns[j]]
            gradient = signs[i] * (score + offset) - 1 + diagonal_shift[i] * a[i]
            is_at_bound = (a[i] == 0 and gradient > 0) or (a[i] == upper_bounds[i] and gradient < 0)
            if not (is_at_bound and abs(gradient) > shrinking_threshold):
                order[position], order[kept_count] = order[kept_count], i
                kept_count += 1
            if is_at_bound:
                continue
            max_gradient = max(max_gradient, abs(gradient))
            curvature = squared_norms[i] + diagonal_shift[i] + augmented_lagrangian_penalty
            new_multiplier = min(max(a[i] - gradient / curvature, 0.0), upper_bounds[i])
            change = (new_multiplier - a[i]) * signs[i]
            a[i] = new_multiplier
            imbalance += change
            offset += augmented_lagrangian_penalty * change
            if column_indices is None:
                for j in range(len(row)):
                    v[j] += change * row[j]
            else:
                for j in range(len(row)):
                    v[row_columns[j]] += change * row[j]
        active_count = kept_count
        shrinking_threshold = max_gradient
        if max(max_gradient, abs(augmented_lagrangian_penalty * imbalance)) <= gradient_tolerance:
            break
        offset += augmented_lagrangian_penalty * imbalance
    v[-1] = offset
    return remaining_steps
