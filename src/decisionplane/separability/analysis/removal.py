"""A heuristic for a small set of rows whose removal makes the classes separable. Finding the smallest is NP-hard."""

from contextlib import suppress

import numpy as np

from decisionplane.model.predictors.linear import LinearPredictor
from decisionplane.separability.analysis.linear_program import fit_min_violation_planes
from decisionplane.separability.budget import BudgetExceededError, WorkBudget
from decisionplane.separability.problem import SeparabilityProblem, to_coefficient_matrix
from decisionplane.separability.prover.proof import prove_verdict
from decisionplane.utils.arrays import Floats, Ints, Mask

# A larger fraction of suspect rows indicates overlapping classes and not labelling errors.
MAX_MISLABELLED_FRACTION = 0.05
# Removed rows are restored one at a time only if there are at most this many.
_MAX_RETRIED_ROWS = 200
_RESTORE_BUDGET_SECONDS = 2.0
_MIN_RESTORE_MARGIN = 1e-6


def find_rows_to_remove(problem: SeparabilityProblem, budget: WorkBudget) -> Ints:
    """Return the indices of rows whose removal makes `problem` separable, the most suspect first.

    Each round removes the worst violators of Smith's linear program. Rows are then restored where that keeps the
    classes separable.
    """
    is_kept = np.ones(len(problem.labels), bool)
    removed_rows: list[int] = []
    subproblem = problem.select_rows(is_kept)
    while subproblem.n_classes > 1:
        planes = fit_min_violation_planes(subproblem, budget)
        violators, is_final = _select_violators(subproblem, planes, len(is_kept), budget)
        if not len(violators):
            break
        rows = np.flatnonzero(is_kept)[violators]
        is_kept[rows] = False
        removed_rows += rows.tolist()
        if is_final:
            return np.array(removed_rows)
        subproblem = problem.select_rows(is_kept)

    restore_budget = WorkBudget(min(budget.remaining_seconds, _RESTORE_BUDGET_SECONDS))
    with suppress(BudgetExceededError):
        if subproblem.n_classes == problem.n_classes:
            is_correct = _compute_row_margins(problem, planes) > _MIN_RESTORE_MARGIN
            _try_restore_rows(problem, is_kept, np.flatnonzero(~is_kept & is_correct), restore_budget)
        if (~is_kept).sum() <= _MAX_RETRIED_ROWS:
            for row in reversed(removed_rows):
                if not is_kept[row]:
                    _try_restore_rows(problem, is_kept, np.array([row], np.intp), restore_budget)
    return np.array([row for row in removed_rows if not is_kept[row]], np.intp)


def _select_violators(
    problem: SeparabilityProblem, planes: LinearPredictor, total_row_count: int, budget: WorkBudget
) -> tuple[Ints, bool]:
    """Return the rows of `problem` to remove in this round, worst first, and whether the search ends with them.

    There are no such rows if `problem` is separable. `total_row_count` includes the rows removed in earlier rounds.
    """
    margins = _compute_row_margins(problem, planes)
    violator_count = int((margins <= 0).sum())
    if not violator_count:
        if _is_separated(problem, planes, budget):
            return np.zeros(0, np.intp), False
        proof = prove_verdict(problem, budget)
        if proof.verdict == "separable":
            return np.zeros(0, np.intp), False
        max_weight_rows, _, _ = problem.constraints.decode_indices(proof.support[[proof.weights.argmax()]])
        return max_weight_rows, False

    # Among equal margins, rows of the smaller class come first, because that class is exhausted sooner.
    order = np.lexsort((np.bincount(problem.labels)[problem.labels], margins))
    if violator_count <= max(_MAX_RETRIED_ROWS, MAX_MISLABELLED_FRACTION * total_row_count):
        return order[: max(violator_count // 5, 1)], False
    # A list of this length is too long to inspect, so it need not be minimal: remove all violators at once.
    is_correct = margins > 0
    remainder = SeparabilityProblem(problem.X[is_correct], problem.labels[is_correct], problem.n_classes)
    return order[:violator_count], _is_separated(remainder, planes, budget)


def _is_separated(problem: SeparabilityProblem, planes: LinearPredictor, budget: WorkBudget) -> bool:
    """Return whether `problem` has rows and `planes` separates them exactly."""
    return len(problem.labels) > 0 and problem.is_separated_by(to_coefficient_matrix(planes), budget)


def _compute_row_margins(problem: SeparabilityProblem, planes: LinearPredictor) -> Floats:
    """Return each row's smallest margin over the other classes."""
    margins = problem.constraints.compute_margins(planes.compute_scores(problem.X))
    row_margins: Floats = margins.reshape(len(problem.labels), -1).min(axis=1)
    return row_margins


def _try_restore_rows(problem: SeparabilityProblem, is_kept: Mask, rows: Ints, budget: WorkBudget) -> None:
    """Set `is_kept` to True at `rows`, in place, if the kept rows remain separable with them."""
    if not len(rows):
        return
    trial_mask = is_kept.copy()
    trial_mask[rows] = True
    subproblem = problem.select_rows(trial_mask)
    if subproblem.n_classes == 1 or prove_verdict(subproblem, budget).verdict == "separable":
        is_kept[rows] = True
