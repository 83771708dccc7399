"""The fraction of label permutations that are separable, for designs to which Cover's formula does not apply."""

from contextlib import suppress
from itertools import combinations

import numpy as np

from decisionplane.numerics.kesler import build_margin_operator
from decisionplane.numerics.operators import AffineOperator, MatrixOperator
from decisionplane.parallel.threads import limit_blas_threads
from decisionplane.separability.analysis.chance import (
    PermutedSeparability,
    bound_permuted_separability,
    chance_of_separation,
    is_balanced_binary,
)
from decisionplane.separability.budget import BudgetExceededError, WorkBudget
from decisionplane.separability.problem import SeparabilityProblem
from decisionplane.separability.prover.float_search import find_float_solution
from decisionplane.separability.prover.proof import whiten_within_budget
from decisionplane.utils.arrays import Ints

_MIN_PERMUTATIONS = 19
_MAX_PERMUTATIONS = 99
# Fewer than `_MIN_PERMUTATIONS` suffice if this many are separable: the fraction is then over 5 % whatever follows.
_MIN_SEPARABLE_COUNT = 2
_MAX_BUDGET_SECONDS = 10.0
# Once the outcomes suffice, further permutations are tested only until this fraction of the budget has been spent.
_SOFT_BUDGET_FRACTION = 0.15
_SEARCH_OVERHEAD_SECONDS = 3e-4
# A pair of classes is not searched on its own if Cover's probability of its separation exceeds this.
_MAX_PAIR_PROBABILITY = 0.99
# A bound below this value is returned without testing any permutation.
_NEGLIGIBLE_PROBABILITY = 0.001


def estimate_permuted_separability(
    problem: SeparabilityProblem, sampling_unit_ids: Ints, rank: int, budget_seconds: float
) -> PermutedSeparability | None:
    """Return the fraction of random label permutations that are separable, or an upper bound on it.

    The rows of one sampling unit share a class and are permuted together. `rank` is that of the centred table. Return
    None for two balanced classes with one row per unit, where Cover's formula applies. The permutations may use
    `budget_seconds` of a `WorkBudget`, up to `_MAX_BUDGET_SECONDS`.
    """
    _, first_rows = np.unique(sampling_unit_ids, return_index=True)
    unit_labels = problem.labels[first_rows]
    class_sizes = np.sort(np.bincount(unit_labels)).tolist()
    row_count = len(sampling_unit_ids)
    if is_balanced_binary(class_sizes) and len(unit_labels) == row_count:
        return None
    if rank + 1 >= row_count:
        return PermutedSeparability(share=1.0, shuffles=0)
    # A permutation is separable only if its two largest classes are, even with one row per unit.
    bound = bound_permuted_separability(class_sizes[-1], class_sizes[-2], rank + 1)
    if bound >= _NEGLIGIBLE_PROBABILITY:
        outcomes = _test_permutations(problem, unit_labels, sampling_unit_ids, min(budget_seconds, _MAX_BUDGET_SECONDS))
        if _are_sufficient(outcomes):
            return PermutedSeparability(share=float(np.mean(outcomes)), shuffles=len(outcomes))
    return PermutedSeparability(share=bound, shuffles=0)


def _are_sufficient(outcomes: list[bool]) -> bool:
    """Return whether `outcomes` decide if more than 5 % of the first `_MIN_PERMUTATIONS` permutations are separable."""
    return len(outcomes) >= _MIN_PERMUTATIONS or sum(outcomes) >= _MIN_SEPARABLE_COUNT


def _test_permutations(
    problem: SeparabilityProblem, unit_labels: Ints, sampling_unit_ids: Ints, budget_seconds: float
) -> list[bool]:
    """Return whether each random permutation of `unit_labels` is separable, for as many as the budget allows."""
    outcomes: list[bool] = []
    budget = WorkBudget(budget_seconds)
    rng = np.random.default_rng(0)
    with suppress(BudgetExceededError), limit_blas_threads(np.inf):
        operator = whiten_within_budget(problem.X, budget).sample_operator
        while len(outcomes) < _MAX_PERMUTATIONS:
            spent_seconds = budget_seconds - budget.remaining_seconds
            if _are_sufficient(outcomes) and spent_seconds >= _SOFT_BUDGET_FRACTION * budget_seconds:
                break
            permuted_labels = rng.permutation(unit_labels)[sampling_unit_ids]
            outcomes.append(_is_separable(operator, permuted_labels, problem.n_classes, budget))
    return outcomes


def _is_separable(operator: AffineOperator | MatrixOperator, labels: Ints, n_classes: int, budget: WorkBudget) -> bool:
    """Return whether a floating-point search separates `labels`. An estimate of a fraction needs no exact proof."""
    if n_classes > 2 and _has_overlapping_pair(operator, labels, budget):
        return False
    # More classes take more Newton steps, each of which loops over the classes.
    budget.charge_seconds(_SEARCH_OVERHEAD_SECONDS * min(n_classes - 1, 10) ** 2)
    return find_float_solution(build_margin_operator(operator, labels, n_classes), budget).normal is not None


def _has_overlapping_pair(operator: AffineOperator | MatrixOperator, labels: Ints, budget: WorkBudget) -> bool:
    """Return whether a pair of classes that is likely to overlap does so. That costs far less than a joint search."""
    class_sizes = np.bincount(labels)
    for first_class, second_class in combinations(np.argsort(-class_sizes, kind="stable"), 2):
        pair_size = class_sizes[first_class] + class_sizes[second_class]
        if chance_of_separation(pair_size, operator.shape[1]) > _MAX_PAIR_PROBABILITY:
            return False
        rows = np.flatnonzero((labels == first_class) | (labels == second_class))
        binary_labels = (labels[rows] == second_class).astype(np.intp)
        if not _is_separable(operator.take_rows(rows), binary_labels, 2, budget):
            return True
    return False
