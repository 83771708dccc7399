"""Stepwise selection of columns by Wilks' lambda, det(W) / det(T) on the selected columns.

W is the within-class and T the total scatter matrix. The sweeps use only their rows for the selected columns.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from decisionplane.solvers.linear.class_means import ClassMeans
from decisionplane.utils.arrays import Floats, Ints, compute_squared_norms, normalise_columns, safe_divide

# A column is redundant if the selected columns explain all but this fraction of its sum of squares.
_REDUNDANCY_TOLERANCE = 1e-8
# A residual within-class scatter below this fraction of the column's sum of squares counts as 0.
_WITHIN_SCATTER_TOLERANCE = 1e-12


class StepwiseMove(NamedTuple):
    """The entry or removal of a column, with Wilks' lambda after the move, and the move's partial F test."""

    column: int
    entered: bool
    wilks: float
    F: float
    p_value: float


class _SweptMatrix:
    """A symmetric matrix M swept on the selected columns Q.

    `inverse` is the inverse of M_QQ, and `residual_diagonal` is the diagonal of M - M_:Q M_QQ^-1 M_Q:.
    """

    def __init__(self, diagonal: Floats, max_columns: int) -> None:
        self.inverse = np.zeros((0, 0))
        self.residual_diagonal = diagonal.copy()
        # The leading rows hold the regression coefficients M_QQ^-1 M_Q:.
        self._coefficients = np.empty((max_columns, len(diagonal)))
        self._workspace = np.empty_like(self._coefficients)

    def add_column(self, column: int, matrix_row: Floats, selected: list[int]) -> None:
        """Sweep on `column`, given its row of M and the columns that are already `selected`."""
        count = len(selected)
        coefficients = self._coefficients[:count]
        update = np.append(coefficients[:, column], -1)
        residual_row = matrix_row - matrix_row[selected] @ coefficients
        pivot = residual_row[column]
        new_coefficients = residual_row / pivot
        self._coefficients[count] = new_coefficients
        coefficients -= np.multiply.outer(update[:-1], new_coefficients, out=self._workspace[:count])
        self.residual_diagonal -= residual_row * new_coefficients
        self.inverse = np.pad(self.inverse, (0, 1)) + np.outer(update, update / pivot)

    def remove_column(self, index: int) -> None:
        """Reverse the sweep on the selected column at position `index` in the order of entry."""
        count = len(self.inverse)
        pivot = self.inverse[index, index]
        update = self.inverse[index] / pivot
        removed_coefficients = self._coefficients[index].copy()
        is_kept = np.arange(count) != index
        self.residual_diagonal += removed_coefficients**2 / pivot
        kept_coefficients = self._coefficients[:count][is_kept]
        self._coefficients[: count - 1] = kept_coefficients - np.outer(update[is_kept], removed_coefficients)
        self.inverse = (self.inverse - np.outer(self.inverse[index], update))[np.ix_(is_kept, is_kept)]


class _WilksSelection:
    """The state of a stepwise selection: the `selected` columns, and T and W swept on them.

    A column's partial lambda is the factor by which it multiplies Wilks' lambda when it joins the other columns.
    """

    def __init__(self, X: Floats, labels: Ints, n_classes: int, max_columns: int) -> None:
        self.selected: list[int] = []
        self._n_classes = n_classes
        self._degrees_of_freedom = len(X) - n_classes
        self._X = normalise_columns(X)
        class_means = ClassMeans.from_centred_rows(self._X, labels[None], n_classes)
        self._weighted_means = class_means.means[0] * np.sqrt(class_means.class_sizes.T)
        total_diagonal = compute_squared_norms(self._X, 0)
        within_diagonal = total_diagonal - compute_squared_norms(self._weighted_means, 0)
        self._total = _SweptMatrix(total_diagonal, max_columns)
        self._within = _SweptMatrix(within_diagonal, max_columns)
        # With few columns, forming all of T at once is cheaper than forming a row for each column that enters.
        self._gram = self._X.T @ self._X if X.shape[1] <= min(10 * max_columns, len(X)) else None

    def find_weakest_selected(self) -> tuple[int, float]:
        """Return the position in `selected` of the column with the largest partial lambda, and that lambda."""
        partial_lambdas = self._total.inverse.diagonal() / self._within.inverse.diagonal()
        index = int(partial_lambdas.argmax())
        return index, partial_lambdas[index]

    def find_strongest_candidate(self) -> tuple[int, float]:
        """Return the column with the smallest partial lambda, and that lambda; infinite if all are redundant."""
        total = self._total.residual_diagonal
        within = self._within.residual_diagonal
        ratios = safe_divide(within * (within > _WITHIN_SCATTER_TOLERANCE), total)
        partial_lambdas = np.where(total > _REDUNDANCY_TOLERANCE, ratios, np.inf)
        column = int(partial_lambdas.argmin())
        return column, partial_lambdas[column]

    def compute_f_test(self, partial_lambda: float, other_column_count: int) -> tuple[float, float]:
        """Return F and its p-value for a column with `partial_lambda`, given `other_column_count` other columns."""
        numerator_degrees = self._n_classes - 1
        denominator_degrees = self._degrees_of_freedom - other_column_count
        F = max(denominator_degrees / numerator_degrees * (1 / partial_lambda - 1), 0) if partial_lambda else np.inf
        return F, float(fdtrc(numerator_degrees, denominator_degrees, F))

    def add_column(self, column: int) -> None:
        """Add `column` to the selection."""
        total_row = self._X[:, column] @ self._X if self._gram is None else self._gram[column]
        within_row = total_row - self._weighted_means[:, column] @ self._weighted_means
        self._total.add_column(column, total_row, self.selected)
        self._within.add_column(column, within_row, self.selected)
        self.selected.append(column)

    def remove_column(self, index: int) -> int:
        """Remove the column at position `index` of `selected`, and return it."""
        self._total.remove_column(index)
        self._within.remove_column(index)
        return self.selected.pop(index)


def select_columns_stepwise(
    X: Floats, labels: Ints, n_classes: int, p_enter: float, p_stay: float, max_columns: int
) -> tuple[list[int], list[StepwiseMove]]:
    """Return at most `max_columns` selected columns in the order of their entry, and every move.

    Each move removes the weakest column if its p-value exceeds `p_stay`, and else enters the strongest candidate if its
    p-value is below `p_enter`. The search ends when neither applies, a selection recurs, or Wilks' lambda reaches 0.
    """
    max_columns = max(min(max_columns, len(X) - n_classes - 1, X.shape[1]), 0)
    selection = _WilksSelection(X, labels, n_classes, max_columns)
    selected = selection.selected
    moves: list[StepwiseMove] = []
    visited: set[frozenset[int]] = set()
    wilks = 1.0
    while frozenset(selected) not in visited:
        visited.add(frozenset(selected))
        if selected:
            index, partial_lambda = selection.find_weakest_selected()
            F, p_value = selection.compute_f_test(partial_lambda, len(selected) - 1)
            if p_value > p_stay:
                column = selection.remove_column(index)
                wilks /= partial_lambda
                moves.append(StepwiseMove(column, entered=False, wilks=wilks, F=F, p_value=p_value))
                continue

        if len(selected) == max_columns:
            break
        column, partial_lambda = selection.find_strongest_candidate()
        if np.isinf(partial_lambda):
            break
        F, p_value = selection.compute_f_test(partial_lambda, len(selected))
        if not p_value < p_enter:
            break
        wilks *= partial_lambda
        moves.append(StepwiseMove(column, entered=True, wilks=wilks, F=F, p_value=p_value))
        if partial_lambda == 0:
            # W is singular with this column, so it cannot be swept.
            return [*selected, column], moves
        selection.add_column(column)
    return selected, moves
