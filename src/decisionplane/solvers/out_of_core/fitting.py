"""The linear programs and the linear SVM, fitted to a chunked table."""

from functools import partial

import numpy as np

from decisionplane.data.chunked.summary import compute_working_set_size
from decisionplane.data.chunked.table import Chunk
from decisionplane.model.predictors.linear import LinearPredictor
from decisionplane.numerics.interior_point import HingeSolution
from decisionplane.numerics.kesler import prepend_reference_class
from decisionplane.numerics.reparametrization import reparametrize_centred, reparametrize_scaled, reparametrize_whitened
from decisionplane.numerics.status import SolverStatus
from decisionplane.solvers.linear.linear_program import (
    LinearProgramSolution,
    check_trivial_solution,
    compute_lasso_penalties,
    unpack_program_parameters,
)
from decisionplane.solvers.linear.svm import HARD_MARGIN_TOLERANCE, SVMSolver
from decisionplane.solvers.linear.svm_objective import SVMSolution, compute_relative_gap
from decisionplane.solvers.out_of_core.descent import solve_chunked_hinge
from decisionplane.solvers.out_of_core.row_sampler import HingeProblemSpec
from decisionplane.solvers.out_of_core.sketch import LowestScoringRows, TableSketch, check_unknown_count
from decisionplane.utils.arrays import Floats, Ints, Labels

_MAX_HARD_MARGIN_PASSES = 10
# A margin within this distance of 1 satisfies the hard-margin constraint.
_MARGIN_TOLERANCE = 1e-9
# The value of each per-row field of a solution, which is not kept for a chunked table.
_EMPTY_ARRAY = np.zeros(0)


def fit_linear_program(sketch: TableSketch, class_costs: Floats, alpha: float) -> LinearProgramSolution:
    """Return the solution of `solve_linear_program` for the table of `sketch`, with one cost per class."""
    X = sketch.clipped_rows
    n_classes = len(class_costs)
    check_unknown_count(X.shape[1], plane_count=n_classes - 1)
    if alpha:
        reparametrization = reparametrize_scaled(X)
        lasso = compute_lasso_penalties(reparametrization, n_classes, alpha)
    else:
        reparametrization = reparametrize_whitened(X)
        lasso = np.zeros((n_classes - 1) * reparametrization.sample_operator.shape[1])
    coordinate_count = reparametrization.sample_operator.shape[1] - 1
    problem_spec = HingeProblemSpec(
        classes=sketch.summary.classes,
        class_targets=np.arange(n_classes),
        class_costs=class_costs,
        centre=reparametrization.centre,
        transform_matrix=reparametrization.inverse_transform(np.eye(coordinate_count)),
        ridge=np.zeros_like(lasso),
        lasso=lasso,
    )
    v, objective, status = solve_chunked_hinge(sketch, problem_spec)
    return check_trivial_solution(
        reparametrization,
        coefficient_matrix=unpack_program_parameters(v, n_classes, is_penalised=bool(alpha)),
        solution=HingeSolution(v, _EMPTY_ARRAY, _EMPTY_ARRAY, objective, status),
        labels=problem_spec.class_targets,
        costs=class_costs * sketch.summary.class_counts,
    )


def fit_soft_margin(
    sketch: TableSketch, class_targets: Ints, class_costs: Floats, *, is_squared_hinge: bool
) -> SVMSolution:
    """Return the soft-margin SVM for the table of `sketch`, without multipliers.

    `class_targets` maps each class to 0 or 1, and `class_costs` holds the cost of a row of each class.
    """
    reparametrization = reparametrize_centred(sketch.clipped_rows)
    ridge = reparametrization.penalty_mask
    problem_spec = HingeProblemSpec(
        classes=sketch.summary.classes,
        class_targets=class_targets,
        class_costs=class_costs,
        centre=reparametrization.centre,
        transform_matrix=np.ones(len(reparametrization.centre)),
        ridge=ridge,
        lasso=np.zeros_like(ridge),
        is_squared_hinge=is_squared_hinge,
    )
    v, objective, status = solve_chunked_hinge(sketch, problem_spec)
    planes = reparametrization.to_linear_predictor(prepend_reference_class(v, 2))
    return SVMSolution(planes, _EMPTY_ARRAY, objective, status)


def fit_hard_margin(
    sketch: TableSketch, class_targets: Ints, working_set: Chunk, separating_planes: LinearPredictor
) -> tuple[SVMSolution, Chunk]:
    """Return the maximum-margin plane for the table of `sketch`, and the rows to which its multipliers belong.

    `separating_planes` must separate the full table, and are returned if the last plane does not. Each iteration solves
    for `working_set` in memory, and then adds the rows with the smallest margins, which takes one pass.
    """
    max_new_rows = compute_working_set_size(working_set.X.shape[1]) // 8
    pass_count = 0
    while pass_count < _MAX_HARD_MARGIN_PASSES:
        solved_rows = working_set
        labels = class_targets[sketch.encode_labels(solved_rows)]
        solution = SVMSolver(solved_rows.X).solve_hard_margin(labels, separating_planes)
        find_violators = partial(
            _find_smallest_margins, sketch.summary.classes, class_targets, solution.planes, max_new_rows
        )
        violators = sketch.table.reduce_chunks(find_violators, LowestScoringRows.merge_rows)
        pass_count += 1
        min_margin = float(violators.scores.min(initial=1))
        if min_margin > 1 - _MARGIN_TOLERANCE:
            break
        working_set = solved_rows.merge_rows(violators.rows)
        if len(working_set) == len(solved_rows):
            break

    at_limit = pass_count == _MAX_HARD_MARGIN_PASSES
    if min_margin <= 0:
        squared_norm = float(np.sum(np.diff(separating_planes.weights, axis=0) ** 2))
        status = SolverStatus.from_conditions(pass_count, 1.0, converged=False, at_limit=at_limit)
        return solution._replace(planes=separating_planes, objective=squared_norm / 2, status=status), solved_rows
    planes = solution.planes
    scaled_planes = LinearPredictor(planes.centre, planes.weights / min_margin, planes.offsets / min_margin)
    objective = solution.objective / min_margin**2
    gap = compute_relative_gap(objective, solution.objective * (1 - solution.status.gap))
    status = SolverStatus.from_conditions(pass_count, gap, converged=gap <= HARD_MARGIN_TOLERANCE, at_limit=at_limit)
    return SVMSolution(scaled_planes, solution.multipliers, objective, status), solved_rows


def _find_smallest_margins(
    classes: Labels, class_targets: Ints, planes: LinearPredictor, max_rows: int, chunk: Chunk
) -> LowestScoringRows:
    """Return the at most `max_rows` rows of `chunk` with the smallest margins, among those with a margin up to 1."""
    signs = 2 * class_targets[np.searchsorted(classes, chunk.y)] - 1
    margins = signs * np.diff(planes.compute_scores(chunk.X))[:, 0]
    return LowestScoringRows.from_scores(max_score=1.0, chunk=chunk, scores=margins, max_rows=max_rows)
