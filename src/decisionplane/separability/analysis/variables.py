"""The variables responsible for a separation: a small set of columns that separates as much as all columns do."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from decisionplane.separability.analysis.margins import fit_max_margin_plane
from decisionplane.separability.analysis.ties import find_tied_constraints
from decisionplane.separability.budget import BudgetExceededError, WorkBudget
from decisionplane.separability.integers import Integers, to_floats
from decisionplane.separability.problem import SeparabilityProblem, to_coefficient_matrix
from decisionplane.separability.prover.proof import prove_verdict, round_coefficients
from decisionplane.utils.arrays import Floats, Ints, Mask, compute_column_range

# Rounded coefficients are reported only for at most this many columns.
_MAX_EQUATION_COLUMNS = 6
# Elimination can stop at any point, and a long list of columns gains little from being minimal.
_ELIMINATION_BUDGET_SECONDS = 1.5


class SeparatingVariables(NamedTuple):
    """Features that separate as much as all features do.

    Attributes
    ----------
    columns : ndarray of shape (n_selected,)
        The indices of the features.
    names : tuple of str
        Their names.
    minimal : bool
        Whether it is proved that none of them can be left out. Other sets may separate as much.
    coefficient_matrix : ndarray of shape (n_classes, n_selected + 1) or None
        Each class's weights and offset on these features, rounded to few digits. None unless the separation is
        complete, there are at most 6 features, and floats can represent a separating plane.
    """

    columns: Ints
    names: tuple[str, ...]
    minimal: bool
    coefficient_matrix: Floats | None


class SufficientColumns(NamedTuple):
    """Columns with a linear machine that uses only them. If `is_minimal`, none of them can be left out."""

    columns: Ints
    coefficient_matrix: Floats | Integers
    is_minimal: bool


def find_separating_variables(
    problem: SeparabilityProblem,
    coefficient_matrix: Floats | Integers,
    is_tied: Mask | None,
    feature_names: tuple[str, ...],
    budget_seconds: float,
) -> SeparatingVariables:
    """Return a small set of columns that separates as much as `coefficient_matrix` does.

    `is_tied` marks the tied constraints of a quasi-complete separation, and is None for a complete one.
    """
    elimination_budget = WorkBudget(min(budget_seconds / 5, _ELIMINATION_BUDGET_SECONDS))
    selection = _find_sufficient_columns(problem, coefficient_matrix, is_tied, elimination_budget)
    rounded_coefficients = None
    if is_tied is None and len(selection.columns) <= _MAX_EQUATION_COLUMNS:
        with suppress(BudgetExceededError):
            rounded_coefficients = _find_short_coefficients(
                problem.select_columns(selection.columns), selection.coefficient_matrix, WorkBudget(budget_seconds)
            )
    return SeparatingVariables(
        columns=selection.columns,
        names=tuple(feature_names[column] for column in selection.columns),
        minimal=selection.is_minimal,
        coefficient_matrix=rounded_coefficients,
    )


def _find_short_coefficients(
    problem: SeparabilityProblem, coefficient_matrix: Floats | Integers, budget: WorkBudget
) -> Floats | None:
    """Return separating coefficients with few significant digits, or None if floats cannot represent any.

    The maximum-margin plane is preferred to `coefficient_matrix`, because it tolerates the most rounding.
    """
    planes = prove_verdict(problem, budget).planes
    preferred = coefficient_matrix
    if planes is not None and problem.n_classes == 2:
        max_margin_plane = fit_max_margin_plane(problem, planes, budget)
        if max_margin_plane is not None:
            preferred = to_coefficient_matrix(max_margin_plane.planes) / np.abs(max_margin_plane.coef).max()
    if not problem.is_separated_by(preferred, budget):
        preferred = coefficient_matrix
    rounded = round_coefficients(problem, preferred, budget, min_digits=2)
    return None if rounded.dtype == object else rounded


def _find_sufficient_columns(
    problem: SeparabilityProblem, coefficient_matrix: Floats | Integers, is_tied: Mask | None, budget: WorkBudget
) -> SufficientColumns:
    """Return few columns that suffice for a positive margin on every constraint that is not in `is_tied`."""

    def solve_on_columns(columns: Ints) -> Floats | Integers | None:
        subproblem = problem.select_columns(columns)
        proof = prove_verdict(subproblem, budget)
        if is_tied is None:
            return proof.coefficient_matrix
        ties = find_tied_constraints(subproblem, proof, budget)
        return ties.coefficient_matrix if (ties.is_tied == is_tied).all() else None

    if is_tied is None:
        best_column = _find_single_separating_columns(problem)[:1]
        with suppress(BudgetExceededError):
            single_coefficients = solve_on_columns(best_column) if len(best_column) else None
            if single_coefficients is not None:
                return SufficientColumns(best_column, single_coefficients, is_minimal=True)
    column_min, column_max = compute_column_range(problem.X)
    used_columns = np.flatnonzero((coefficient_matrix[:, :-1] != 0).any(axis=0) & (column_min < column_max))
    selection = SufficientColumns(used_columns, coefficient_matrix[:, np.append(used_columns, -1)], is_minimal=False)
    return _eliminate_columns(selection, column_max - column_min, solve_on_columns)


def _find_single_separating_columns(problem: SeparabilityProblem) -> Ints:
    """Return the columns on which the classes' ranges are disjoint, in descending order of relative gap.

    The comparison is exact, because floats have the same order as their shortest decimals.
    """
    ranges = np.array([compute_column_range(problem.X[problem.labels == label]) for label in range(problem.n_classes)])
    class_minima = np.sort(ranges[:, 0], axis=0)
    class_maxima = np.sort(ranges[:, 1], axis=0)
    gaps = (class_minima[1:] - class_maxima[:-1]).min(axis=0)
    columns = np.flatnonzero(gaps > 0)
    relative_gaps = gaps[columns] / (class_maxima[-1] - class_minima[0])[columns]
    return np.asarray(columns[np.argsort(-relative_gaps, kind="stable")])


def _eliminate_columns(
    selection: SufficientColumns, column_ranges: Floats, solve_on_columns: Callable[[Ints], Floats | Integers | None]
) -> SufficientColumns:
    """Return `selection` after backward elimination of its least important columns.

    `solve_on_columns` returns a coefficient matrix, or None if the columns do not suffice. Columns are dropped in
    batches, which are halved after each failure. If the budget runs out, the result is the smallest set so far.
    """
    is_required = np.zeros(len(column_ranges), bool)
    batch_size = len(selection.columns) // 2
    with suppress(BudgetExceededError):
        while len(selection.columns) > 1:
            columns = selection.columns
            candidate_positions = np.flatnonzero(~is_required[columns])
            if not len(candidate_positions):
                break
            weights = to_floats(selection.coefficient_matrix)[:, candidate_positions]
            importance = np.ptp(weights, axis=0) * column_ranges[columns[candidate_positions]]
            drop_count = max(1, min(batch_size, len(columns) // 3))
            dropped_positions = candidate_positions[np.argsort(importance, kind="stable")[:drop_count]]
            remaining_columns = np.delete(columns, dropped_positions)
            coefficient_matrix = solve_on_columns(remaining_columns)
            if coefficient_matrix is not None:
                selection = SufficientColumns(remaining_columns, coefficient_matrix, is_minimal=False)
            else:
                batch_size = len(dropped_positions) // 2
                if batch_size == 0:
                    is_required[columns[dropped_positions]] = True
        return selection._replace(is_minimal=True)
    return selection
