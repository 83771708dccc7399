"""Compiled L-BFGS along a path of ridge penalties, for the logistic and the squared hinge loss.

A study makes thousands of small smooth fits, whose time would otherwise be dominated by Python's overhead.
"""

from collections.abc import Sequence

import numpy as np

from decisionplane.numerics.jit import compile_with_numba, compute_dot_product
from decisionplane.numerics.status import SolverStatus
from decisionplane.utils.arrays import Floats, Ints

_HISTORY_SIZE = 8
_MAX_ITERATIONS = 300
_MAX_LINE_SEARCH_TRIALS = 20
_BLOCK_SIZE = 512


@compile_with_numba
def _approximate_exp(x: float) -> float:
    """Return exp(x) for x <= 0, to within 1e-9, by a Taylor polynomial and squaring, which vectorise."""
    t = max(x, -40.0) / 128
    y = 1 + t * (1 + t * (1 / 2 + t * (1 / 6 + t * (1 / 24 + t * (1 / 120 + t * (1 / 720 + t / 5040))))))
    for _ in range(7):
        y *= y
    return y


@compile_with_numba
def _convert_scores_to_gradient(
    scores: Floats, labels: Ints, costs: Floats, is_logistic: bool, workspace: Floats
) -> tuple[float, float]:
    """Overwrite `scores` (n_outputs, n_rows) with the loss's derivatives. Return their L1 norm and total curvature.

    A single output is the score of the second of two classes; the first class scores 0. `workspace` has two rows.
    """
    output_count = len(scores)
    row_count = len(labels)
    l1_norm = 0.0
    curvature = 0.0
    first_class = int(output_count == 1)
    max_scores = workspace[0]
    normalisers = workspace[1]
    if is_logistic:
        for i in range(row_count):
            max_scores[i] = 0.0 if first_class else -np.inf
        for k in range(output_count):
            for i in range(row_count):
                max_scores[i] = max(max_scores[i], scores[k, i])
        for i in range(row_count):
            normalisers[i] = first_class * _approximate_exp(-abs(max_scores[i]))
        for k in range(output_count):
            for i in range(row_count):
                scores[k, i] = _approximate_exp(scores[k, i] - max_scores[i])
                normalisers[i] += scores[k, i]
        for i in range(row_count):
            normalisers[i] = 1 / normalisers[i]
        for k in range(output_count):
            for i in range(row_count):
                probability = scores[k, i] * normalisers[i]
                scores[k, i] = costs[i] * (probability - (1.0 if labels[i] == k + first_class else 0.0))
                curvature += costs[i] * probability * (1 - probability)
                l1_norm += abs(scores[k, i])
    else:
        for k in range(output_count):
            for i in range(row_count):
                sign = 1.0 if labels[i] == k + first_class else -1.0
                violation = max(1 - sign * scores[k, i], 0.0)
                scores[k, i] = -costs[i] * sign * violation
                curvature += costs[i] if violation > 0 else 0.0
                l1_norm += costs[i] * violation
    return l1_norm, curvature


@compile_with_numba
def _compute_gradient(
    transposed_design: Floats,
    labels: Ints,
    costs: Floats,
    is_logistic: bool,
    ridge: float,
    v: Floats,
    out: Floats,
    workspace: Floats,
) -> tuple[float, float]:
    """Fill `out` with the gradient at `v`. Return a measure of the objective's scale, and the curvature per output.

    `workspace` has shape (n_outputs + 2, `_BLOCK_SIZE`).
    """
    axis_count = len(transposed_design)
    output_count = len(workspace) - 2
    scale = 0.0
    curvature = 0.0
    for p in range(len(v)):
        out[p] = 0.0 if p % axis_count == axis_count - 1 else ridge * v[p]
        scale += out[p] * v[p]
    for start in range(0, len(labels), _BLOCK_SIZE):
        stop = min(start + _BLOCK_SIZE, len(labels))
        row_count = stop - start
        for k in range(output_count):
            scores = workspace[k]
            for i in range(row_count):
                scores[i] = 0.0
            # Unrolled over four axes, to store the scores less often.
            for j in range(0, axis_count - 3, 4):
                x0 = transposed_design[j, start:]
                x1 = transposed_design[j + 1, start:]
                x2 = transposed_design[j + 2, start:]
                x3 = transposed_design[j + 3, start:]
                p = k * axis_count + j
                w0, w1, w2, w3 = v[p], v[p + 1], v[p + 2], v[p + 3]
                for i in range(row_count):
                    scores[i] += w0 * x0[i] + w1 * x1[i] + w2 * x2[i] + w3 * x3[i]
            for j in range(axis_count - axis_count % 4, axis_count):
                x0 = transposed_design[j, start:]
                w0 = v[k * axis_count + j]
                for i in range(row_count):
                    scores[i] += w0 * x0[i]
        block_norm, block_curvature = _convert_scores_to_gradient(
            workspace[:output_count], labels[start:stop], costs[start:stop], is_logistic, workspace[output_count:]
        )
        scale = scale + block_norm
        curvature = curvature + block_curvature
        for j in range(axis_count):
            x0 = transposed_design[j, start:stop]
            for k in range(output_count):
                out[k * axis_count + j] += compute_dot_product(x0, workspace[k])
    return scale, curvature / output_count


@compile_with_numba
def _add_scaled(a: Floats, factor: float, b: Floats, out: Floats) -> None:
    """Fill `out` with a + factor * b."""
    for i in range(len(a)):
        out[i] = a[i] + factor * b[i]


@compile_with_numba
def solve_penalty_path(
    transposed_design: Floats,
    variances: Floats,
    labels: Ints,
    costs: Floats,
    is_logistic: bool,
    ridge_penalties: Floats,
    tolerance: float,
    out: Floats,
) -> tuple[int, float]:
    """Fill `out` (n_penalties, n_outputs, n_axes) with the planes for each penalty, warm-started from the one before.

    `transposed_design` has shape (n_axes, n_rows), and its last axis is the unpenalised offset's. The axes are
    uncorrelated, so their `variances` give a good diagonal initial Hessian. The line search uses only derivatives,
    which avoids the logarithms of the objective.

    Return the maxima over the penalties of the iteration count and of the final relative decrement, for
    `get_path_status`.
    """
    _, output_count, axis_count = out.shape
    parameter_count = output_count * axis_count
    workspace = np.empty((output_count + 2, _BLOCK_SIZE))
    vectors = np.zeros((6, parameter_count))
    vector_history = np.empty((2, _HISTORY_SIZE, parameter_count))
    scalar_history = np.empty((2, _HISTORY_SIZE))
    v, trial_v = vectors[0], vectors[1]
    gradient, trial_gradient = vectors[2], vectors[3]
    direction = vectors[4]
    inverse_diagonal = vectors[5]
    # Ring buffers of the steps s, the gradient changes y, the products s.y, and the two-loop coefficients.
    s_history, y_history = vector_history[0], vector_history[1]
    curvatures, alphas = scalar_history[0], scalar_history[1]
    max_iteration_count = 0
    max_decrement = 0.0
    for penalty_index in range(len(ridge_penalties)):
        ridge = ridge_penalties[penalty_index]
        update_count = 0
        iteration_count = 0
        decrement = 0.0
        scale, curvature = _compute_gradient(
            transposed_design, labels, costs, is_logistic, ridge, v, gradient, workspace
        )
        for _ in range(_MAX_ITERATIONS):
            for k in range(output_count):
                for j in range(axis_count):
                    inverse_diagonal[k * axis_count + j] = 1 / (
                        (curvature + 1e-9) * variances[j] + (ridge if j < axis_count - 1 else 0.0)
                    )

            # The two-loop recursion, applied to the negative gradient.
            _add_scaled(gradient, -2.0, gradient, direction)
            for age in range(min(update_count, _HISTORY_SIZE)):
                m = (update_count - 1 - age) % _HISTORY_SIZE
                alphas[m] = compute_dot_product(s_history[m], direction) / curvatures[m]
                _add_scaled(direction, -alphas[m], y_history[m], direction)
            initial_scaling = 1.0
            if update_count:
                m = (update_count - 1) % _HISTORY_SIZE
                y_squared_norm = 0.0
                for p in range(parameter_count):
                    y_squared_norm += y_history[m, p] ** 2 * inverse_diagonal[p]
                initial_scaling = curvatures[m] / y_squared_norm
            for p in range(parameter_count):
                direction[p] *= initial_scaling * inverse_diagonal[p]
            for age in range(min(update_count, _HISTORY_SIZE) - 1, -1, -1):
                m = (update_count - 1 - age) % _HISTORY_SIZE
                coefficient = alphas[m] - compute_dot_product(y_history[m], direction) / curvatures[m]
                _add_scaled(direction, coefficient, s_history[m], direction)

            slope = compute_dot_product(gradient, direction)
            step_length = 1.0
            slope_change = 0.0
            decrement = -slope / max(scale, 1e-300)
            if not -slope > tolerance * scale:
                break
            iteration_count += 1

            # Backtrack by secant steps while the step overshoots the minimum substantially.
            for _ in range(_MAX_LINE_SEARCH_TRIALS):
                _add_scaled(v, step_length, direction, trial_v)
                scale, curvature = _compute_gradient(
                    transposed_design, labels, costs, is_logistic, ridge, trial_v, trial_gradient, workspace
                )
                slope_change = compute_dot_product(trial_gradient, direction) - slope
                if slope_change < -1.7 * slope:
                    break
                step_length *= max(-slope / slope_change, 0.1)
            if slope_change > 0:
                m = update_count % _HISTORY_SIZE
                update_count += 1
                curvatures[m] = step_length * slope_change
                _add_scaled(trial_v, -1.0, v, s_history[m])
                _add_scaled(trial_gradient, -1.0, gradient, y_history[m])
            v, trial_v = trial_v, v
            gradient, trial_gradient = trial_gradient, gradient
        for p in range(parameter_count):
            out[penalty_index, p // axis_count, p % axis_count] = v[p]
        max_iteration_count = max(max_iteration_count, iteration_count)
        max_decrement = max(max_decrement, decrement)
    return max_iteration_count, max_decrement


def get_path_status(results: Sequence[tuple[int, float]]) -> SolverStatus:
    """Return the worst-case status of several `solve_penalty_path` calls, given their return values."""
    iteration_count = max((count for count, _ in results), default=0)
    gap = max((decrement for _, decrement in results), default=0.0)
    at_limit = iteration_count >= _MAX_ITERATIONS
    return SolverStatus.from_conditions(iteration_count, gap, converged=not at_limit, at_limit=at_limit)
