"""Hinge problems on a chunked table, solved in a few passes.

Each pass gives two small problems for the in-memory solvers. In the *model*, the sampled rows have importance weights
that represent the other rows, and one more row makes the gradient at the current plane exact; its solution is the next
plane. In the *relaxation*, the sampled rows have their true costs and the others are merged into their means, as in
`numerics.working_set`. Its optimum is a lower bound, so the iteration ends when a plane's objective reaches it.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from decisionplane.data.chunked.summary import compute_sample_hashes, compute_working_set_size
from decisionplane.numerics.interior_point import SEPARATING_MARGIN, HingeProblem, HingeSolution
from decisionplane.numerics.operators import DesignOperator, StackedOperator
from decisionplane.numerics.status import SolverStatus, Termination
from decisionplane.solvers.linear.linear_program import find_separating_solution, solve_hinge_with_exact_zeros
from decisionplane.solvers.linear.svm import solve_squared_hinge
from decisionplane.solvers.linear.svm_objective import SquaredHingeLoss, compute_relative_gap
from decisionplane.solvers.out_of_core.row_sampler import HingeProblemSpec, RowSampler, SampledRows, SamplingResult
from decisionplane.solvers.out_of_core.sketch import TableSketch
from decisionplane.utils.arrays import Floats, safe_divide

_MAX_PASSES = 25
_MAX_STALLED_PASSES = 4
_TARGET_GAP = 1e-8
_SQUARED_HINGE_TARGET_GAP = 1e-12
_MAX_SAMPLE_GROWTH = 4
_BACKTRACKING_FACTOR = 0.1
# A row is an outlier if its margin exceeds this multiple of the median absolute margin.
_OUTLIER_MARGIN_RATIO = 1e3


class ChunkedHingeSolution(NamedTuple):
    """The best plane of all passes. An iteration of `status` is one pass.

    `status.gap` bounds the relative excess of `objective` over the optimum.
    """

    parameters: Floats
    objective: float
    status: SolverStatus


class _ProposedStep(NamedTuple):
    """The next plane, the objective that the model predicts for it, and a lower bound on the optimum."""

    parameters: Floats
    expected_objective: float
    lower_bound: float


def solve_chunked_hinge(sketch: TableSketch, problem_spec: HingeProblemSpec) -> ChunkedHingeSolution:
    """Return the solution of `problem_spec` on the table of `sketch`, in at most `_MAX_PASSES` passes."""
    sampled_rows, importance_weights = _build_initial_sample(sketch)
    sampler = _build_initial_sampler(sketch, problem_spec, sampled_rows)
    max_sample_size = _MAX_SAMPLE_GROWTH * sampler.sample_size
    propose_step = _propose_squared_hinge_step if problem_spec.is_squared_hinge else _propose_hinge_step
    tolerance = _SQUARED_HINGE_TARGET_GAP if problem_spec.is_squared_hinge else _TARGET_GAP
    best_v = sampler.parameters
    best_objective = np.inf
    lower_bounds: list[float] = []
    stalled_count = 0
    for pass_count in range(1, _MAX_PASSES + 1):
        sampler = replace(sampler, seed=pass_count).calibrate_sampling_rate(sampled_rows, importance_weights)
        v = sampler.parameters
        result = sketch.table.reduce_chunks(sampler.sample_chunk, sampler.merge_results)
        if result.min_margin > 0 and problem_spec.is_unpenalised:
            status = SolverStatus(Termination.CONVERGED, pass_count, 0.0)
            return ChunkedHingeSolution(v * (SEPARATING_MARGIN / result.min_margin), 0.0, status)
        objective = result.loss + problem_spec.compute_penalty(v)
        sampled_rows = result.sampled_rows
        importance_weights = 1 / np.minimum(result.sampling_rate * sampled_rows.sampling_scores, 1)
        next_v, expected_objective, new_bound = propose_step(sampler, result, importance_weights)

        is_worse = objective > best_objective * (1 + _TARGET_GAP)
        if objective < best_objective:
            best_v = v
            best_objective = objective
        if problem_spec.is_squared_hinge:
            # This model gives no true bound, but near the optimum it estimates the gap, as the Newton decrement does.
            lower_bounds = [] if is_worse else [new_bound]
        else:
            lower_bounds.append(new_bound)
        lower_bound = _select_lower_bound(lower_bounds, best_objective)
        gap = compute_relative_gap(best_objective, lower_bound)
        is_stalled = abs(objective - expected_objective) <= _TARGET_GAP * objective
        stalled_count = stalled_count + 1 if is_stalled else 0
        if gap <= tolerance or stalled_count == _MAX_STALLED_PASSES:
            break

        is_within_bounds = lower_bound * (1 - _TARGET_GAP) <= expected_objective <= best_objective * (1 + _TARGET_GAP)
        if is_worse and not is_within_bounds:
            next_v = best_v + _BACKTRACKING_FACTOR * (v - best_v)
        if is_worse or is_stalled:
            # The sample was too small to determine the plane, or to bound its objective.
            sampler = replace(sampler, sample_size=min(2 * sampler.sample_size, max_sample_size))
        pinned_hashes = np.union1d(sampler.pinned_hashes, result.violator_hashes)
        sampler = replace(sampler, parameters=next_v, previous_parameters=v, pinned_hashes=pinned_hashes)
    status = SolverStatus.from_conditions(
        pass_count, gap, converged=gap <= tolerance, at_limit=stalled_count < _MAX_STALLED_PASSES
    )
    return ChunkedHingeSolution(best_v, best_objective, status)


def _select_lower_bound(lower_bounds: list[float], best_objective: float) -> float:
    """Return the largest of `lower_bounds` that does not exceed `best_objective`, or 0 if there is none.

    A bound above an attained objective comes from a subproblem that was not solved accurately.
    """
    max_valid_bound = best_objective * (1 + 10 * _TARGET_GAP)
    return max((bound for bound in lower_bounds if bound <= max_valid_bound), default=0.0)


def _build_initial_sample(sketch: TableSketch) -> tuple[SampledRows, Floats]:
    """Return the rows of `sketch`, weighted to match the table's class counts, and their importance weights.

    An importance weight estimates the number of distinct rows that a row represents. High-leverage rows, and rows that
    are duplicated within the sample, represent only themselves.
    """
    labels = sketch.encode_labels(sketch.rows)
    is_random = np.ones(len(labels))
    is_random[sketch.high_leverage_indices] = 0
    represented_counts = sketch.summary.class_counts - np.bincount(labels, 1 - is_random)
    class_weights = represented_counts / np.bincount(labels, is_random)
    hashes = compute_sample_hashes(sketch.rows.X, labels)
    multiplicities = np.where(is_random, class_weights[labels], 1)
    sampled_rows = SampledRows(sketch.rows, hashes, multiplicities, sampling_scores=is_random).merge_duplicates()
    _, duplicate_counts = np.unique(hashes, return_counts=True)
    return sampled_rows, np.where(duplicate_counts > 1, 1, sampled_rows.multiplicities)


def _build_initial_sampler(
    sketch: TableSketch, problem_spec: HingeProblemSpec, sampled_rows: SampledRows
) -> RowSampler:
    """Return the sampler of the first pass, at the plane that is optimal for `sampled_rows`."""
    operator, costs = _build_sample_constraints(problem_spec, sampled_rows)
    if problem_spec.is_squared_hinge:
        v = solve_squared_hinge(operator, SquaredHingeLoss(costs), problem_spec.ridge).parameters
    else:
        problem = HingeProblem(operator, costs, problem_spec.ridge, problem_spec.lasso)
        v = solve_hinge_with_exact_zeros(problem).parameters

    # A row's importance is its fraction of the total cost, plus its weight if all target labels had equal weight.
    class_counts = sketch.summary.class_counts
    cost_fractions = problem_spec.class_costs / (problem_spec.class_costs @ class_counts)
    target_sizes = np.bincount(problem_spec.class_targets, class_counts)[problem_spec.class_targets]
    balanced_weights = 1 / (target_sizes * (problem_spec.constraints_per_row + 1))

    sample_size = compute_working_set_size(len(problem_spec.centre), problem_spec.constraints_per_row)
    high_leverage_rows = sketch.rows.take_rows(sketch.high_leverage_indices)
    if len(high_leverage_rows):
        hashes = compute_sample_hashes(high_leverage_rows.X, sketch.encode_labels(high_leverage_rows))
        pinned_hashes = hashes[: sample_size // 4]
    else:
        pinned_hashes = np.zeros(0, np.uint64)

    column_norms = np.sqrt(operator.compute_sandwich(np.ones(operator.shape[0])).diagonal())
    return RowSampler(
        problem_spec=problem_spec,
        leverage_model=sketch.leverage_model,
        class_importance=cost_fractions + balanced_weights,
        column_scales=safe_divide(1.0, column_norms),
        sample_size=sample_size,
        parameters=v,
        previous_parameters=v,
        pinned_hashes=pinned_hashes,
        violation_bin_edges=np.zeros(0),
    )


def _build_sample_constraints(
    problem_spec: HingeProblemSpec, sampled_rows: SampledRows
) -> tuple[DesignOperator, Floats]:
    """Return the materialised operator of the constraints of `sampled_rows`, and their costs."""
    operator = problem_spec.build_operator(sampled_rows.chunk, materialize=True)
    costs = problem_spec.compute_constraint_costs(sampled_rows.chunk, sampled_rows.multiplicities)
    return operator, costs


def _propose_hinge_step(sampler: RowSampler, result: SamplingResult, importance_weights: Floats) -> _ProposedStep:
    """Return the step for the hinge loss: the lower bound from the relaxation, and the plane from the model."""
    problem_spec = sampler.problem_spec
    v = sampler.parameters
    operator, costs = _build_sample_constraints(problem_spec, result.sampled_rows)
    unsampled_sums = np.vstack([result.on_margin_sums, result.violated_sums])
    relaxation = _build_problem_with_means(problem_spec, operator, costs, unsampled_sums)
    separating_solution = find_separating_solution(relaxation)
    if separating_solution is not None:
        return _ProposedStep(separating_solution.parameters, expected_objective=0.0, lower_bound=0.0)
    relaxed_solution = _solve_subproblem(relaxation, v)
    lower_bound = relaxed_solution.objective * (1 - relaxed_solution.status.gap)

    # The costs of the rows that the sampled rows represent. If none is expected to cross, the relaxation is the model.
    represented_costs = costs * (importance_weights - 1).repeat(problem_spec.constraints_per_row)
    margins = operator.matvec(v)
    occupied_bins = np.flatnonzero(result.on_margin_sums[:, -1])
    if not len(occupied_bins):
        has_crossed = (operator.matvec(relaxed_solution.parameters) < 1) != (margins < 1)
        if not represented_costs[has_crossed].any():
            return _ProposedStep(relaxed_solution.parameters, relaxed_solution.objective, lower_bound)

    # The negative gradient of the rows that were not sampled, minus its estimate from the importance weights.
    estimated_violated_sums, estimated_on_margin_sums = sampler.compute_constraint_sums(
        operator, represented_costs, 1 - margins
    )
    bin_multipliers = relaxed_solution.multipliers[len(costs) :][: len(occupied_bins)]
    active_fractions = bin_multipliers / result.on_margin_sums[occupied_bins, -1]
    on_margin_error = active_fractions @ (result.on_margin_sums - estimated_on_margin_sums)[occupied_bins]
    correction = (result.violated_sums - estimated_violated_sums + on_margin_error)[:-1]

    # The correction is a linear term, expressed as a hinge that stays violated over any possible decrease.
    objective = result.loss + problem_spec.compute_penalty(v)
    correction_sums = np.append(correction, max(correction @ v, 0) + objective)[None]
    model = _build_problem_with_means(problem_spec, operator, costs + represented_costs, correction_sums)
    solution = _solve_subproblem(model, v)
    expected_objective = objective + solution.objective - model.compute_objective(v, model.operator.matvec(v))
    return _ProposedStep(solution.parameters, expected_objective, lower_bound)


def _solve_subproblem(problem: HingeProblem, v: Floats) -> HingeSolution:
    """Return the solution of `problem`, first trying reduced costs for the rows with extremely large margins at `v`.

    Such outliers can stall the solver. As long as they satisfy the margin, their costs do not affect the optimum.
    """
    margins = problem.operator.matvec(v)
    typical_margin = max(float(np.median(np.abs(margins))), 1)
    margin_ratios = np.maximum(margins / typical_margin, 1)
    is_outlier = margin_ratios > _OUTLIER_MARGIN_RATIO
    if is_outlier.any():
        reduced_costs = problem.costs / np.where(is_outlier, margin_ratios, 1)
        solution = solve_hinge_with_exact_zeros(replace(problem, costs=reduced_costs))
        if problem.operator.matvec(solution.parameters)[is_outlier].min() >= 1:
            return solution
    return solve_hinge_with_exact_zeros(problem)


def _build_problem_with_means(
    problem_spec: HingeProblemSpec, operator: DesignOperator, costs: Floats, sums: Floats
) -> HingeProblem:
    """Return the problem on `operator` and `costs`, with one more constraint per row of `sums` with a positive cost.

    A row of `sums` is a sum of cost * (z, 1). Its constraint is the weighted mean of z, with the total cost.
    """
    sums = sums[sums[:, -1] > 0]
    stacked_operator = StackedOperator(operator, sums[:, :-1] / sums[:, -1:])
    return HingeProblem(stacked_operator, np.append(costs, sums[:, -1]), problem_spec.ridge, problem_spec.lasso)


@dataclass(frozen=True, eq=False)
class _AugmentedSquaredHingeLoss(SquaredHingeLoss):
    """The squared hinge loss of the first len(costs) scores, plus half the squared error of the rest from `targets`."""

    targets: Floats

    def compute_value(self, scores: Floats) -> float:
        margins, predictions = np.split(scores, [len(self.costs)])
        return super().compute_value(margins) + float(np.sum((predictions - self.targets) ** 2)) / 2

    def compute_gradient(self, scores: Floats) -> Floats:
        margins, predictions = np.split(scores, [len(self.costs)])
        return np.append(super().compute_gradient(margins), predictions - self.targets)

    def compute_curvature(self, scores: Floats) -> tuple[Floats, None]:
        hinge_curvature, _ = super().compute_curvature(scores[: len(self.costs)])
        return np.append(hinge_curvature, np.ones(len(self.targets))), None


def _propose_squared_hinge_step(
    sampler: RowSampler, result: SamplingResult, importance_weights: Floats
) -> _ProposedStep:
    """Return the step for the squared hinge loss. Its lower bound is only an estimate: the expected objective.

    The loss of the violated rows that were not sampled is a quadratic form, which the rows of its square root
    reproduce as a least-squares term.
    """
    problem_spec = sampler.problem_spec
    v = sampler.parameters
    sampled_rows = result.sampled_rows
    column_norms = np.sqrt(result.violated_sums.diagonal())
    inverse_norms = safe_divide(1.0, column_norms)
    eigenvalues, eigenvectors = np.linalg.eigh(result.violated_sums * inverse_norms * inverse_norms[:, None])
    square_root = (eigenvectors * np.sqrt(np.maximum(eigenvalues, 0))).T * column_norms
    least_squares_rows = square_root[:, :-1]

    operator = problem_spec.build_operator(sampled_rows.chunk, materialize=True)
    # The quadratic form covers all other violated rows, so a violated row represents only itself.
    row_weights = np.where(operator.matvec(v) < 1, 1, importance_weights)
    costs = problem_spec.compute_constraint_costs(sampled_rows.chunk, sampled_rows.multiplicities * row_weights)
    stacked_operator = StackedOperator(operator, least_squares_rows)
    loss = _AugmentedSquaredHingeLoss(costs, targets=least_squares_rows @ v + square_root[:, -1])
    solution = solve_squared_hinge(stacked_operator, loss, problem_spec.ridge, initial_parameters=v)
    expected_objective = solution.objective - loss.compute_value(stacked_operator.matvec(v)) + result.loss
    return _ProposedStep(solution.parameters, expected_objective, lower_bound=expected_objective)
