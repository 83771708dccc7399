"""The tied constraints, which distinguish quasi-complete separation from overlap.

A constraint is tied if its margin is 0 under every linear machine that has no negative margin. The rows of a witness
are tied, and so is every row in their span. Eliminating that span from the other rows leaves a smaller problem, which
has either a separating plane or a further witness.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from decisionplane.separability.budget import WorkBudget
from decisionplane.separability.integers import (
    Integers,
    compute_bit_length,
    divide_by_gcd,
    find_independent_columns,
    find_pivot_columns,
    from_flint,
    multiply_exactly,
    to_flint,
)
from decisionplane.separability.problem import SeparabilityProblem
from decisionplane.separability.prover.conflicts import find_conflicting_pairs
from decisionplane.separability.prover.exact_search import find_cancelling_rows, solve_exactly
from decisionplane.separability.prover.proof import Proof, prove_verdict, select_worst_violators
from decisionplane.utils.arrays import Ints, Mask, find_varying_columns, safe_divide

# The most constraints that one direction outside the span adds to the working set.
_MAX_ADDED_CONSTRAINTS = 50


class TiedConstraints(NamedTuple):
    """A mask of the tied constraints, and a linear machine that gives all the others a positive margin.

    If all constraints are tied, the classes overlap and `coefficient_matrix` is None.
    """

    is_tied: Mask
    coefficient_matrix: Integers | None


class _RowSpan:
    """The span of some integer rows, in reduced row echelon form. `free_columns` are its non-pivot columns."""

    def __init__(self, rows: Integers, budget: WorkBudget) -> None:
        if len(rows) > 2:
            # If this drops an independent row, the only cost is a further round.
            rows = rows[find_independent_columns(rows.T)]
        budget.charge_elimination(rows.shape, compute_bit_length(rows))
        echelon, denominator, rank = to_flint(rows).rref()
        self._pivot_columns = find_pivot_columns(echelon, rank)
        self.free_columns = np.setdiff1d(np.arange(rows.shape[1]), self._pivot_columns)
        free_block = from_flint(echelon)[:rank, self.free_columns]
        entries = divide_by_gcd(np.array([*free_block.flat, int(denominator)], dtype=object))
        self._free_block = entries[:-1].reshape(rank, len(self.free_columns))
        self._denominator = entries[-1]

    def reduce_rows(self, rows: Integers, budget: WorkBudget) -> Integers:
        """Return `rows` on the free columns after eliminating the pivot columns. A row in the span becomes zero."""
        bit_length = compute_bit_length(self._free_block) + compute_bit_length(rows)
        budget.charge_multiplication((len(rows), len(self._pivot_columns)), len(self.free_columns), bit_length)
        reduced: Integers = rows[:, self.free_columns] * self._denominator
        reduced -= multiply_exactly(rows[:, self._pivot_columns], self._free_block)
        return reduced

    def complete_normal(self, free_weights: Integers) -> Integers:
        """Return the vector that is orthogonal to the span and proportional to `free_weights` on the free columns."""
        normal = np.zeros(len(self.free_columns) + len(self._pivot_columns), dtype=object)
        normal[self.free_columns] = free_weights * self._denominator
        normal[self._pivot_columns] = -multiply_exactly(self._free_block, free_weights)
        return divide_by_gcd(normal)


def find_tied_constraints(problem: SeparabilityProblem, proof: Proof, budget: WorkBudget) -> TiedConstraints:
    """Return the tied constraints of `problem`, given a `proof` that it is not separable.

    The ties are found exactly on a working set of constraints, which grows until the result holds for all of them.
    """
    constraint_count = len(problem.constraints)
    if proof.has_spanning_support or (problem.n_classes > 2 and _is_connected_by_overlaps(problem, budget)):
        return TiedConstraints(np.ones(constraint_count, bool), None)
    pairs = find_conflicting_pairs(problem)
    columns = find_varying_columns(problem.X)
    unknown_count = (problem.n_classes - 1) * (len(columns) + 1)
    conflict_indices = problem.constraints.encode_indices(pairs[:, 0], problem.labels[pairs[:, 1]])
    tied_indices = np.union1d(proof.support, conflict_indices[:unknown_count])
    random_indices = np.random.default_rng(0).permutation(constraint_count)[: 5 * unknown_count + 100]
    working_set = np.union1d(np.union1d(tied_indices, proof.working_set), random_indices)
    while True:
        Z = problem.build_integer_constraints(working_set, columns, budget)
        tied_indices, span, normal = _extend_ties(Z, working_set, tied_indices, budget)
        if normal is None:
            coefficient_matrix = None
            is_tied = np.ones(constraint_count, bool)
        else:
            coefficient_matrix = problem.expand_coefficients(normal, columns)
            signs = problem.compute_margin_signs(coefficient_matrix, budget)
            violators = np.flatnonzero(signs < 0)
            if len(violators):
                worst_violators = select_worst_violators(problem, coefficient_matrix, violators, len(working_set))
                working_set = np.union1d(working_set, worst_violators)
                continue
            is_tied = signs == 0
        is_unverified = is_tied.copy()
        is_unverified[working_set] = False
        outside_indices = _find_constraints_outside_span(problem, span, columns, is_unverified, budget)
        if not len(outside_indices):
            return TiedConstraints(is_tied, coefficient_matrix)
        working_set = np.union1d(working_set, outside_indices)


def _extend_ties(
    Z: Integers, working_set: Ints, tied_indices: Ints, budget: WorkBudget
) -> tuple[Ints, _RowSpan, Integers | None]:
    """Add witnesses to `tied_indices` until the other rows of `Z`, the constraints in `working_set`, are separable.

    Return the tied indices, their span, and a normal that is orthogonal to the span and gives every row outside it a
    positive margin. The normal is None if all rows lie in the span.
    """
    while True:
        span = _RowSpan(Z[np.searchsorted(working_set, tied_indices)], budget)
        reduced = span.reduce_rows(Z, budget)
        nonzero_rows = np.flatnonzero((reduced != 0).any(axis=1))
        if not len(nonzero_rows):
            return tied_indices, span, None
        solution = solve_exactly(reduced[nonzero_rows], budget)
        if solution.normal is not None:
            return tied_indices, span, span.complete_normal(solution.normal)
        tied_indices = np.union1d(tied_indices, working_set[nonzero_rows[solution.support]])
        # A small witness eliminates few dimensions, so many rounds would be needed.
        if len(solution.support) < len(span.free_columns) / 2:
            cancelling_rows = find_cancelling_rows(reduced[nonzero_rows], budget)
            tied_indices = np.union1d(tied_indices, working_set[nonzero_rows[cancelling_rows]])


def _is_connected_by_overlaps(problem: SeparabilityProblem, budget: WorkBudget) -> bool:
    """Return whether all classes are found to be connected by pairs that overlap in every direction.

    The classes of such a pair must have the same plane. Pairs are tried in order of the distance between their means.
    """
    classes = range(problem.n_classes)
    means = np.array([problem.X[problem.labels == label].mean(axis=0) for label in classes])
    means *= safe_divide(1.0, np.ptp(means, axis=0))

    def compute_squared_distance(pair: tuple[int, int]) -> float:
        return float(np.sum((means[pair[0]] - means[pair[1]]) ** 2))

    component_ids = np.arange(problem.n_classes)
    failure_count = 0
    for first_class, second_class in sorted(combinations(classes, 2), key=compute_squared_distance):
        if component_ids[first_class] == component_ids[second_class]:
            continue
        row_mask = np.isin(problem.labels, (first_class, second_class))
        if prove_verdict(problem.select_rows(row_mask), budget).has_spanning_support:
            component_ids[component_ids == component_ids[first_class]] = component_ids[second_class]
        else:
            failure_count += 1
            if failure_count > 3 * problem.n_classes:
                break
    return bool((component_ids == component_ids[0]).all())


def _find_constraints_outside_span(
    problem: SeparabilityProblem, span: _RowSpan, columns: Ints, constraint_mask: Mask, budget: WorkBudget
) -> Ints:
    """Return some of the constraints in `constraint_mask` that lie outside `span`; none only if all lie in it."""
    if not constraint_mask.any():
        return np.zeros(0, np.intp)
    outside_indices: list[int] = []
    free_count = len(span.free_columns)
    for free_index in range(free_count):
        budget.charge_seconds(2e-9 * problem.X.size * problem.n_classes)
        unit_vector = np.zeros(free_count, dtype=object)
        unit_vector[free_index] = 1
        coefficient_matrix = problem.expand_coefficients(span.complete_normal(unit_vector), columns)
        margins, error_bounds = problem.compute_margins(coefficient_matrix)
        nonzero_indices = np.flatnonzero(constraint_mask & (np.abs(margins) > 2 * error_bounds.max()))
        if len(nonzero_indices):
            stride = 1 + len(nonzero_indices) // _MAX_ADDED_CONSTRAINTS
            outside_indices += nonzero_indices[::stride].tolist()
        elif not outside_indices:
            signs = problem.compute_margin_signs(coefficient_matrix, budget, constraint_mask)
            outside_indices += np.flatnonzero(constraint_mask & (signs != 0))[:_MAX_ADDED_CONSTRAINTS].tolist()
    return np.array(outside_indices, np.intp)
