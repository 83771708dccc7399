"""Mehrotra's predictor-corrector method for hinge problems.

    minimise   v' diag(ridge) v / 2  +  lasso . |v|  +  sum costs_i (1 - z_i.v)+

Each row z has a surplus s and a violation e, both positive, with z.v + e - s = 1, and their multipliers a and b,
with a + b = cost. The method follows the central path a s = b e = mu towards 0. A lasso term is two more hinges, on
+v_j and -v_j, with a target of 0 instead of 1.

The optimal set of a linear program can be unbounded, as when a rare category occurs in one class only, and the
iterates would then diverge. A ridge proportional to mu bounds them without changing the optimum.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from decisionplane.numerics.normal_equations import NormalEquations, StepFunction, factorise_cholesky
from decisionplane.numerics.operators import DesignOperator, MatrixOperator, scale_columns
from decisionplane.numerics.status import SolverStatus, Termination
from decisionplane.utils.arrays import Floats, Mask, compute_column_max_abs, safe_divide, to_dense

# A separating plane is scaled to this minimum margin, so that no margin falls below 1 after rounding.
SEPARATING_MARGIN = 1.001

_MAX_STALLED_ITERATIONS = 6
# The iterates can recover from a large increase of the objective. Beyond this factor they are heading for overflow.
_DIVERGENCE_FACTOR = 1e100
_TARGET_GAP = 1e-9
# Moving the multipliers to their bounds may raise the gap to this value.
_ACCEPTED_GAP = 10 * _TARGET_GAP
# Ratios of the complementarity to the objective: below the first the gap includes the infeasibility, and below the
# second an iteration that does not reduce the gap counts as stalled.
_NEAR_OPTIMUM_COMPLEMENTARITY = 1e-3
_STALL_COMPLEMENTARITY = 1e-6
_PROXIMAL_REGULARIZATION = 1e-6
# Near convergence, v is assumed to be within this relative distance of an optimum.
_RELATIVE_PARAMETER_ERROR = 1e-3
_REFINEMENT_STEPS = 2
# A change da of the multiplier a changes (a, b) by (da, -da).
_MULTIPLIER_SIGNS = np.array([[1.0], [-1.0]])


@dataclass(frozen=True, eq=False)
class HingeProblem:
    """The problem of the module docstring.

    `costs` has one positive entry per row of `operator`. `ridge` and `lasso` have one entry per parameter.
    """

    operator: DesignOperator
    costs: Floats
    ridge: Floats
    lasso: Floats

    @property
    def is_unpenalised(self) -> bool:
        """Whether both penalties are 0, so that a multiple of any plane with positive margins has objective 0."""
        return not (self.ridge.any() or self.lasso.any())

    def compute_objective(self, v: Floats, margins: Floats) -> float:
        """Return the objective at `v`, given its `margins` Z v."""
        return float(self.costs @ np.maximum(1 - margins, 0) + self.ridge @ v**2 / 2 + self.lasso @ np.abs(v))


class HingeSolution(NamedTuple):
    """The solution of a hinge problem. `support_mask` marks the rows whose multipliers are positive.

    `status.gap` bounds the relative excess of `objective` over the optimum.
    """

    parameters: Floats
    multipliers: Floats
    support_mask: Mask
    objective: float
    status: SolverStatus


class _Iterate(NamedTuple):
    """A primal-dual point. `slacks` is (s, e) and `multipliers` is (a, b), each of shape (2, n_hinges)."""

    parameters: Floats
    slacks: Floats
    multipliers: Floats


class _Residuals(NamedTuple):
    """The optimality measures of an iterate.

    `dual_residual` is ridge v - Z'a, and `complementarity` is the sum of a s + b e. `infeasibility` is the rest of
    the duality gap; it is computed only near the optimum, and is 0 elsewhere.
    """

    dual_residual: Floats
    complementarity: float
    infeasibility: float
    objective: float


def build_separating_solution(v: Floats, margins: Floats, iteration_count: int) -> HingeSolution:
    """Return the solution of an unpenalised problem: `v`, whose `margins` are positive, scaled to zero loss."""
    return HingeSolution(
        parameters=v * (SEPARATING_MARGIN / margins.min()),
        multipliers=np.zeros(len(margins)),
        support_mask=np.zeros(len(margins), bool),
        objective=0.0,
        status=SolverStatus(Termination.CONVERGED, iteration_count, 0.0),
    )


def solve_by_interior_point(
    problem: HingeProblem, v: Floats, margin_uncertainty: float = 30.0, max_iterations: int = 200
) -> HingeSolution:
    """Return the solution of `problem`, starting from `v`.

    `margin_uncertainty` estimates how far the margins of `v` are from their optimal values. An underestimate costs
    far more iterations than an overestimate.
    """
    hinges = _AugmentedHinges(problem)
    violations = hinges.compute_violations(v)
    median_cost = float(np.sort(problem.costs)[len(problem.costs) // 2])
    iterate = _initialise_iterate(v, violations, hinges.costs, mu=margin_uncertainty * median_cost)
    best_iterate = iterate
    best_gap = best_objective = divergence_threshold = np.inf
    iteration_count = stalled_count = 0
    while iteration_count < max_iterations and stalled_count < _MAX_STALLED_ITERATIONS:
        if hinges.is_unpenalised and violations.max() < 0.5:
            return build_separating_solution(iterate.parameters, 1 - violations, iteration_count)
        residuals = _compute_residuals(hinges, iterate, violations)
        _, complementarity, infeasibility, objective = residuals
        if iteration_count == 0:
            divergence_threshold = _DIVERGENCE_FACTOR * (objective + complementarity)
        if objective > divergence_threshold:
            break
        gap = (complementarity + infeasibility) / max(objective, 1e-300)
        is_progressing = gap < 0.9 * best_gap or complementarity > _STALL_COMPLEMENTARITY * objective
        stalled_count = 0 if is_progressing else stalled_count + 1
        if gap < best_gap or complementarity > _NEAR_OPTIMUM_COMPLEMENTARITY * objective:
            best_iterate = iterate
            best_gap = gap
            best_objective = objective
        if not (_TARGET_GAP < gap < np.inf and complementarity > 1e-200):
            break
        iterate = _take_predictor_corrector_step(hinges, iterate, violations, residuals)
        violations = hinges.compute_violations(iterate.parameters)
        iteration_count += 1

    v, multipliers, support_mask, gap = _polish_solution(problem, hinges, best_iterate, best_objective, best_gap)
    status = SolverStatus.from_conditions(
        iteration_count, gap, converged=gap <= _ACCEPTED_GAP, at_limit=iteration_count >= max_iterations
    )
    return HingeSolution(v, multipliers, support_mask, best_objective, status)


def _initialise_iterate(v: Floats, violations: Floats, costs: Floats, mu: float) -> _Iterate:
    """Return the iterate at `v` that meets every central-path condition for `mu` except a zero dual residual."""
    scaled_mu = mu / costs
    half_violations = np.abs(violations) / 2
    smaller_slacks = scaled_mu + scaled_mu**2 / (np.hypot(scaled_mu, half_violations) + half_violations)
    slacks = smaller_slacks + np.maximum([-violations, violations], 0)
    return _Iterate(v, slacks, mu / slacks)


def _compute_residuals(hinges: _AugmentedHinges, iterate: _Iterate, violations: Floats) -> _Residuals:
    """Return the optimality measures of `iterate`, whose hinges have the signed `violations`."""
    v, slacks, multipliers = iterate
    ridge_gradient = hinges.ridge * v
    dual_residual = ridge_gradient - hinges.rmatvec(multipliers[0])
    complementarity = float(np.vdot(slacks, multipliers))
    loss = float(hinges.costs @ np.maximum(violations, 0))
    objective = loss + float(ridge_gradient @ v) / 2
    infeasibility = 0.0
    if complementarity < _NEAR_OPTIMUM_COMPLEMENTARITY * objective:
        # The gap also contains any loss that the slacks do not account for, and the effect of the dual residual.
        unaccounted_loss = max(loss - float(multipliers[0] @ violations) - complementarity, 0)
        infeasibility = unaccounted_loss + _estimate_dual_error(dual_residual, v)
    return _Residuals(dual_residual, complementarity, infeasibility, objective)


def _take_predictor_corrector_step(
    hinges: _AugmentedHinges, iterate: _Iterate, violations: Floats, residuals: _Residuals
) -> _Iterate:
    """Return the next iterate.

    Changes are relative: a full step multiplies a multiplier by 1 + increase and a slack by 1 - decrease. To first
    order, their product is multiplied by t if decrease = 1 + increase - t.
    """
    v, slacks, multipliers = iterate
    dual_residual, complementarity, infeasibility, _ = residuals
    proximal_factor = _PROXIMAL_REGULARIZATION if hinges.is_unpenalised else 0.0
    products = slacks * multipliers
    mu = complementarity / products.size
    signed_reciprocals = _MULTIPLIER_SIGNS / multipliers
    signed_ratios = slacks * signed_reciprocals
    inverse_weights = signed_ratios[0] - signed_ratios[1]
    solve_step = hinges.build_step_solver(1 / inverse_weights, hinges.ridge + proximal_factor * mu)

    # The predictor aims at products of 0. Its progress sets the centring target mu.
    multiplier_increase = signed_reciprocals * solve_step(violations, dual_residual)[1]
    slack_decrease = 1 + multiplier_increase
    primal_length = 1 / max(1.0, slack_decrease.max())
    dual_length = 1 / max(1.0, -multiplier_increase.min())
    remaining_fraction = (
        float(np.vdot(products * (1 - primal_length * slack_decrease), 1 + dual_length * multiplier_increase))
        / complementarity
    )
    mu *= remaining_fraction**3

    # After a short predictor step, the full second-order term of the corrector would overshoot.
    damping = min(1.0, 4 * primal_length * dual_length)
    target_ratios = mu / products + damping * slack_decrease * multiplier_increase
    slack_shifts = target_ratios * slacks
    targets = violations + slack_shifts[0] - slack_shifts[1]
    dual_residual = dual_residual + mu * proximal_factor * v
    dv, da = solve_step(targets, dual_residual)
    if infeasibility > complementarity / 10:
        # Rounding error in the factor may dominate the gap, so apply iterative refinement.
        for _ in range(_REFINEMENT_STEPS):
            dv_correction, da_correction = solve_step(
                targets - hinges.matvec(dv) - inverse_weights * da,
                dual_residual + hinges.ridge * dv - hinges.rmatvec(da),
            )
            dv = dv + dv_correction
            da = da + da_correction

    multiplier_increase = signed_reciprocals * da
    slack_decrease = 1 + multiplier_increase - target_ratios
    boundary_fraction = 1 - min(0.01, max(remaining_fraction, 1e-4))
    primal_length = boundary_fraction / max(boundary_fraction, slack_decrease.max())
    dual_length = boundary_fraction / max(boundary_fraction, -multiplier_increase.min())
    if hinges.has_ridge:
        primal_length = dual_length = min(primal_length, dual_length)
    return _Iterate(
        parameters=v + primal_length * dv,
        slacks=slacks * (1 - primal_length * slack_decrease),
        multipliers=multipliers * (1 + dual_length * multiplier_increase),
    )


def _polish_solution(
    problem: HingeProblem, hinges: _AugmentedHinges, iterate: _Iterate, objective: float, gap: float
) -> tuple[Floats, Floats, Mask, float]:
    """Return the final parameters, row multipliers, support mask and gap for the interior point `iterate`.

    Under a lasso, negligible parameters are set to 0. Otherwise, if there is a ridge or the gap is above its target,
    the multipliers are moved to their bounds, provided that the gap improves or stays acceptable.
    """
    v, slacks, multipliers = iterate
    row_count = len(problem.costs)
    a = np.minimum(multipliers[0], hinges.costs)[:row_count]
    support_mask = a > slacks[0, :row_count] * np.minimum(problem.costs, a.max())
    if hinges.has_lasso:
        return hinges.round_to_exact_zeros(v, multipliers), a, support_mask, gap
    if hinges.has_ridge or gap > _TARGET_GAP:
        ridge = problem.ridge
        on_margin_mask = support_mask & (multipliers[1] > slacks[1] * a)
        rounded = _round_multipliers_to_bounds(problem, v, a, support_mask, on_margin_mask)
        residual = ridge * v - problem.operator.rmatvec(rounded)
        excess = abs(objective - rounded.sum() + ridge @ v**2 / 2) + safe_divide(residual, ridge) @ residual / 2
        rounded_gap = (excess + _estimate_dual_error(residual, v)) / max(objective, 1e-300)
        if rounded_gap < max(gap, _ACCEPTED_GAP):
            return v, rounded, support_mask, float(rounded_gap)
    return v, a, support_mask, gap


def _estimate_dual_error(dual_residual: Floats, v: Floats) -> float:
    """Return an estimate of the error that a nonzero `dual_residual` causes in the dual objective."""
    return abs(float(dual_residual @ v)) + _RELATIVE_PARAMETER_ERROR * float(np.abs(dual_residual) @ np.abs(v))


def _round_multipliers_to_bounds(
    problem: HingeProblem, v: Floats, a: Floats, support_mask: Mask, on_margin_mask: Mask
) -> Floats:
    """Return the multipliers `a`, with those of the rows off the margin set to exactly 0 or their cost.

    Those of the rows on the margin are adjusted, within their bounds, to cancel the dual residual by least squares.
    """
    rounded = np.where(on_margin_mask, a, problem.costs * support_mask)
    free_rows = np.flatnonzero(on_margin_mask)
    if not len(free_rows):
        return rounded
    matrix = problem.operator.take_rows(free_rows).matrix
    column_scales = safe_divide(1.0, compute_column_max_abs(matrix))
    scaled = MatrixOperator(scale_columns(matrix, column_scales))
    is_tall = len(free_rows) > len(v)
    solve_gram = factorise_cholesky(
        scaled.compute_sandwich(np.ones(len(free_rows))) if is_tall else to_dense(scaled.matrix @ scaled.matrix.T)
    )
    for _ in range(_REFINEMENT_STEPS):
        residual = column_scales * (problem.ridge * v - problem.operator.rmatvec(rounded))
        correction = scaled.matvec(solve_gram(residual)) if is_tall else solve_gram(scaled.matvec(residual))
        rounded[free_rows] = np.clip(rounded[free_rows] + correction, 0, problem.costs[free_rows])
    return rounded


class _AugmentedHinges:
    """The hinges of a problem: its rows, then +v_j for each lasso term, then -v_j for each lasso term."""

    def __init__(self, problem: HingeProblem) -> None:
        self._operator = problem.operator
        self._equations = NormalEquations(problem.operator)
        self._row_count = len(problem.costs)
        self._lasso_indices = np.flatnonzero(problem.lasso)
        lasso_costs = problem.lasso[self._lasso_indices]
        self.costs = np.concatenate([problem.costs, lasso_costs, lasso_costs])
        self._targets = (np.arange(len(self.costs)) < self._row_count).astype(float)
        self.ridge = problem.ridge
        self.has_ridge = bool(problem.ridge.any())
        self.has_lasso = len(self._lasso_indices) > 0
        self.is_unpenalised = problem.is_unpenalised

    def matvec(self, v: Floats) -> Floats:
        """Return the margin of each hinge."""
        margins = self._operator.matvec(v)
        if not self.has_lasso:
            return margins
        return np.concatenate([margins, v[self._lasso_indices], -v[self._lasso_indices]])

    def rmatvec(self, u: Floats) -> Floats:
        """Return the sum of the hinges' rows, weighted by `u`."""
        total = self._operator.rmatvec(u[: self._row_count])
        if self.has_lasso:
            total[self._lasso_indices] += np.subtract(*self._get_lasso_pairs(u))
        return total

    def compute_violations(self, v: Floats) -> Floats:
        """Return each hinge's target minus its margin, which is negative where the hinge is inactive."""
        violations: Floats = self._targets - self.matvec(v)
        return violations

    def build_step_solver(self, weights: Floats, ridge: Floats) -> StepFunction:
        """Return the step solver of `NormalEquations` for all hinges. The lasso hinges are folded into the ridge."""
        if not self.has_lasso:
            return self._equations.build_step_solver(weights, ridge)
        indices = self._lasso_indices
        lasso_weights = self._get_lasso_pairs(weights)
        augmented_ridge = ridge.copy()
        augmented_ridge[indices] += lasso_weights.sum(axis=0)
        solve_row_step = self._equations.build_step_solver(weights[: self._row_count], augmented_ridge)

        def solve_step(targets: Floats, residual: Floats) -> tuple[Floats, Floats]:
            lasso_targets = self._get_lasso_pairs(targets)
            reduced_residual = residual.copy()
            reduced_residual[indices] -= np.subtract(*(lasso_weights * lasso_targets))
            dv, row_da = solve_row_step(targets[: self._row_count], reduced_residual)
            lasso_da = lasso_weights * (lasso_targets - [dv[indices], -dv[indices]])
            return dv, np.append(row_da, lasso_da)

        return solve_step

    def round_to_exact_zeros(self, v: Floats, multipliers: Floats) -> Floats:
        """Return `v` with 0 for each lasso parameter that is far closer to 0 than its multipliers are to a bound."""
        distances_to_bound = self._get_lasso_pairs(multipliers.min(axis=0) / self.costs).min(axis=0)
        is_negligible = np.abs(v[self._lasso_indices]) < 1e-3 * distances_to_bound
        rounded = v.copy()
        rounded[self._lasso_indices[is_negligible]] = 0
        return rounded

    def _get_lasso_pairs(self, values: Floats) -> Floats:
        """Return the entries of `values` for the lasso hinges, with shape (2, n_lasso_terms)."""
        return values[self._row_count :].reshape(2, -1)
