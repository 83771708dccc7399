"""An interior-point method for dual blocks on which SMO is slow, as with a large C on nearly collinear rows."""

import numpy as np

from decisionplane.numerics.normal_equations import factorise_cholesky
from decisionplane.solvers.kernel import smo
from decisionplane.utils.arrays import EPS, Floats

_MAX_ITERATIONS = 80
# A step covers at most this fraction of the distance to the boundary.
_BOUNDARY_FRACTION = 0.995
# The maximum number of multipliers that are adjusted to restore the equality constraint.
_MAX_ADJUSTED_ROWS = 20
_POLISH_ITERATIONS_PER_ROW = 20


def solve_ill_conditioned_block(
    K: Floats, qp_data: Floats, initial_beta: Floats, best_beta: Floats, epsilon: float, tolerance: float
) -> Floats:
    """Return the interior-point solution of a block, polished by SMO, or `best_beta` if that is better.

    `K` is the block's Gram matrix. `qp_data` is as in `smo.run_smo`, with the residual at `initial_beta`.
    """
    residual, _, ridge, lower, upper = qp_data
    hessian = K + np.diag(ridge)

    def compute_objective(beta: Floats) -> float:
        delta = beta - initial_beta
        return float(delta @ (hessian @ delta / 2 - residual) + epsilon * np.abs(beta).sum())

    with np.errstate(all="ignore"):
        beta = _run_predictor_corrector(
            hessian, residual, initial_beta, lower=lower, upper=upper, epsilon=epsilon, tolerance=tolerance
        )
    if not np.isfinite(beta).all():
        return best_beta
    # Rounding multipliers to their bounds has changed their sum. Restore it with those farthest from any bound.
    bound_distances = np.minimum(np.abs(beta), np.minimum(upper - beta, beta - lower))
    for row in np.argsort(-bound_distances)[:_MAX_ADJUSTED_ROWS]:
        beta[row] = np.clip(beta[row] + initial_beta.sum() - beta.sum(), lower[row], upper[row])
        if abs(beta.sum() - initial_beta.sum()) <= 4 * EPS * np.abs(beta).sum():
            all_rows = np.arange(len(K))
            smo.run_smo(
                block_gram=K,
                row_slots=all_rows,
                source_gram=K,
                source_rows=all_rows,
                source_columns=all_rows,
                qp_data=np.vstack([residual - hessian @ (beta - initial_beta), qp_data[1:]]),
                beta=beta,
                epsilon=epsilon,
                tolerance=tolerance,
                max_iterations=_POLISH_ITERATIONS_PER_ROW * len(K),
            )
            return min(beta, best_beta, key=compute_objective)
    return best_beta


def _run_predictor_corrector(
    hessian: Floats,
    residual: Floats,
    initial_beta: Floats,
    *,
    lower: Floats,
    upper: Floats,
    epsilon: float,
    tolerance: float,
) -> Floats:
    """Return the multipliers that Mehrotra's predictor-corrector method finds, rounded to their active bounds.

    The variables are the positive and negative parts of beta. `slacks` and `duals` have shape (2, n_variables): row 0
    is for the bound at 0, and row 1 for the bound at `caps`. `offset` is the multiplier of the equality constraint.
    """
    row_count = len(hessian)
    is_negative, variable_rows = np.nonzero(np.array([upper > 0, lower < 0]))
    signs = 1 - 2.0 * is_negative
    caps = np.where(is_negative, -lower[variable_rows], upper[variable_rows])
    curvatures = np.maximum(hessian.diagonal(), EPS * hessian.diagonal().max())[variable_rows]

    def sum_by_row(values: Floats) -> Floats:
        return np.bincount(variable_rows, values, row_count)

    start = np.minimum(caps / 2, np.maximum(np.abs(initial_beta).max(), 1e6 / curvatures))
    slacks = np.array([start, caps - start])
    start_residual = residual - hessian @ (sum_by_row(signs * start) - initial_beta)
    duals = (np.abs(start_residual).max() + tolerance) * start / slacks
    offset = 0.0
    best_error = np.inf
    best_iterate = slacks, duals
    for _ in range(_MAX_ITERATIONS):
        beta = sum_by_row(signs * slacks[0])
        gradient = signs * (hessian @ (beta - initial_beta) - residual + offset)[variable_rows] + epsilon
        mean_gap = (slacks * duals).mean()
        infeasibility = beta.sum() - initial_beta.sum()
        # At a solution, each bound has a negligible slack or a negligible dual variable.
        error = max(np.minimum(slacks * curvatures, duals).max(), np.abs(gradient - duals[0] + duals[1]).max())
        if error < best_error:
            best_error = error
            best_iterate = slacks, duals
        if error < 0.01 * tolerance or not error < 1e3 * best_error:
            break

        # Without the EPS term, nothing would bound a step between duplicate rows.
        inverse_diagonal = 1 / ((duals / slacks).sum(axis=0) + 10 * EPS * curvatures)
        row_totals = sum_by_row(inverse_diagonal)
        solve_system = factorise_cholesky(hessian.copy(), 1 / row_totals)
        offset_direction = solve_system(np.ones(row_count))
        target_gaps = np.zeros_like(slacks)
        for is_corrector in (False, True):
            rhs = target_gaps[0] / slacks[0] - target_gaps[1] / slacks[1] - gradient
            row_rhs = sum_by_row(signs * inverse_diagonal * rhs) / row_totals
            beta_step = solve_system(row_rhs)
            offset_step = (beta_step.sum() + infeasibility) / offset_direction.sum()
            beta_step -= offset_step * offset_direction
            step = inverse_diagonal * (rhs - signs * row_rhs[variable_rows])
            step += signs * inverse_diagonal / row_totals[variable_rows] * beta_step[variable_rows]
            slack_steps = np.array([step, -step])
            dual_steps = (target_gaps - duals * slack_steps) / slacks - duals
            step_size = _compute_step_size(slack_steps / slacks, dual_steps / duals)
            if not is_corrector:
                predicted_gap = ((slacks + step_size * slack_steps) * (duals + step_size * dual_steps)).mean()
                centring = max((predicted_gap / mean_gap) ** 3, 1e-3)
                target_gaps = mean_gap * centring - slack_steps * dual_steps * step_size
        slacks = slacks + step_size * slack_steps
        duals = duals + step_size * dual_steps
        offset = offset + step_size * offset_step
    return sum_by_row(signs * _round_to_active_bounds(*best_iterate, curvatures, caps))


def _compute_step_size(relative_slack_steps: Floats, relative_dual_steps: Floats) -> float:
    """Return the step size, at most 1, that keeps all slacks and dual variables strictly positive."""
    slack_ratio = -relative_slack_steps.min() / _BOUNDARY_FRACTION
    dual_ratio = -relative_dual_steps.min() / _BOUNDARY_FRACTION
    return float(1 / max(1.0, slack_ratio, dual_ratio))


def _round_to_active_bounds(slacks: Floats, duals: Floats, curvatures: Floats, caps: Floats) -> Floats:
    """Return the variables, each set to its nearer bound if that bound's dual variable exceeds its scaled slack."""
    at_zero, at_cap = (slacks * curvatures < duals) & (slacks <= slacks[::-1])
    return np.where(at_zero, 0, np.where(at_cap, caps, np.clip(slacks[0], 0, caps)))
