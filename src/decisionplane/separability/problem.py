"""The separability problem of a labelled table, and rigorous tests of a given linear machine on it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from decisionplane.model.predictors.linear import LinearPredictor
from decisionplane.numerics.kesler import PairwiseConstraints
from decisionplane.separability.budget import WorkBudget
from decisionplane.separability.integers import (
    Integers,
    compute_bit_length,
    multiply_exactly,
    scale_to_integers,
    to_floats,
)
from decisionplane.utils.arrays import (
    EPS,
    Floats,
    Ints,
    Mask,
    Matrix,
    compute_column_max_abs,
    find_varying_columns,
    to_dense,
)

# Exceeds the total error from underflow, given the limit on a table's values.
_UNDERFLOW_BOUND = 1e-200
_MAX_CHUNK_ELEMENTS = 1 << 20


@dataclass(frozen=True, eq=False)
class SeparabilityProblem:
    """The problem of finding a linear machine that gives every pairwise constraint a positive margin.

    There is one constraint for each sample and each other class. Its margin is the score of the sample's class minus
    the score of the other class.

    A linear machine is passed as a `coefficient_matrix` of shape (n_classes, n_features + 1), with each class's weights
    followed by its offset. It holds either floats, each of which represents its shortest decimal, or integers.
    """

    X: Matrix
    labels: Ints
    n_classes: int

    @cached_property
    def constraints(self) -> PairwiseConstraints:
        return PairwiseConstraints(self.labels, self.n_classes)

    @cached_property
    def _augmented_max_abs(self) -> Floats:
        """The largest absolute value of each column, followed by 1 for the offset."""
        return np.append(compute_column_max_abs(self.X), 1)

    def select_rows(self, rows: Ints | Mask) -> SeparabilityProblem:
        """Return the problem on `rows` only, with the classes that occur in them renumbered from 0."""
        present_classes, labels = np.unique(self.labels[rows], return_inverse=True)
        return SeparabilityProblem(self.X[rows], labels, len(present_classes))

    def select_columns(self, columns: Ints) -> SeparabilityProblem:
        """Return the problem on `columns` only."""
        return SeparabilityProblem(self.X[:, columns], self.labels, self.n_classes)

    def build_augmented_rows(self, rows: Ints, columns: Ints) -> Floats:
        """Return the dense submatrix of `rows` and `columns`, with a column of ones appended."""
        return np.column_stack([to_dense(self.X[rows][:, columns]), np.ones(len(rows))])

    def find_varying_columns(self, constraint_indices: Ints) -> Ints:
        """Return the columns that vary among the samples of these constraints. The offset can replace the others."""
        rows, _, _ = self.constraints.decode_indices(constraint_indices)
        return find_varying_columns(self.X[rows])

    def build_integer_constraints(self, constraint_indices: Ints, columns: Ints, budget: WorkBudget) -> Integers:
        """Return the exact Kesler rows of these constraints on `columns`, with the first class's plane fixed at zero.

        The shape is (len(constraint_indices), (n_classes - 1) * (len(columns) + 1)).
        """
        budget.charge_conversion(len(constraint_indices) * len(columns) * (self.n_classes + 3))
        rows, _, _ = self.constraints.decode_indices(constraint_indices)
        integer_rows = scale_to_integers(self.build_augmented_rows(rows, columns))
        kesler_rows = self.constraints.materialize_rows(integer_rows, constraint_indices)
        free_part: Integers = kesler_rows[:, len(columns) + 1 :].astype(object)
        return free_part

    def expand_coefficients(self, v: Integers, columns: Ints) -> Integers:
        """Return the coefficient matrix for a normal `v` of the rows from `build_integer_constraints` on `columns`."""
        coefficient_matrix = np.zeros((self.n_classes, self.X.shape[1] + 1), dtype=object)
        coefficient_matrix[1:, np.append(columns, -1)] = v.reshape(self.n_classes - 1, -1)
        return coefficient_matrix

    def round_to_planes(self, coefficient_matrix: Integers) -> LinearPredictor:
        """Return an exact linear machine as a floating-point predictor.

        The predictor is centred on the sample whose score has the smallest terms, so that the offsets stay precise.
        """
        magnitudes = abs(self.X) @ np.abs(to_floats(coefficient_matrix)[:, :-1]).sum(axis=0)
        centre = self.build_augmented_rows(magnitudes.argmin(keepdims=True), np.arange(self.X.shape[1]))[0]
        integer_centre = scale_to_integers(centre).astype(object)
        weights = coefficient_matrix[:, :-1] * integer_centre[-1]
        offsets = coefficient_matrix @ integer_centre
        rounded = to_floats(np.column_stack([weights, offsets]))
        rounded /= np.abs(rounded[:, :-1]).max() or 1
        return LinearPredictor(centre[:-1], rounded[:, :-1], rounded[:, -1])

    def compute_margins(self, coefficient_matrix: Floats | Integers) -> tuple[Floats, Floats]:
        """Return the floating-point margin of each constraint, and for each class a bound on the error of its score.

        The error of a sum of d + 1 products, in any order, is under (d + 1) eps / 2 times the sum of their magnitudes,
        and each factor is within eps / 2 of its decimal. The bound is twice that, which also covers its own rounding.
        """
        coefficients = to_floats(coefficient_matrix)
        max_abs = self._augmented_max_abs
        with np.errstate(all="ignore"):
            error_bounds = (len(max_abs) + 4) * EPS * (np.abs(coefficients) @ max_abs)
            error_bounds += _UNDERFLOW_BOUND * (1 + np.abs(coefficients).sum(axis=1) * 1e-100)
            if self.n_classes == 2 and not coefficients[0].any():
                margins = (self.X @ coefficients[1, :-1] + coefficients[1, -1]) * (2 * self.labels - 1)
            else:
                margins = self.constraints.compute_margins(self.X @ coefficients[:, :-1].T + coefficients[:, -1])
        return margins, error_bounds

    def compute_margin_signs(
        self, coefficient_matrix: Floats | Integers, budget: WorkBudget, constraint_mask: Mask | None = None
    ) -> Ints:
        """Return the sign of each constraint's margin. It is exact within `constraint_mask`, by default everywhere."""
        margins, error_bounds = self.compute_margins(coefficient_matrix)
        signs = (margins > 0).astype(np.int8) - (margins < 0)
        is_uncertain = ~(np.isfinite(margins) & (np.abs(margins) > _bound_margin_error(error_bounds)))
        if constraint_mask is not None:
            is_uncertain &= constraint_mask
        uncertain_indices = np.flatnonzero(is_uncertain)
        if len(uncertain_indices):
            signs[uncertain_indices] = self._compute_exact_signs(coefficient_matrix, uncertain_indices, budget)
        return signs

    def is_separated_by(self, coefficient_matrix: Floats | Integers, budget: WorkBudget) -> bool:
        """Return whether every margin is strictly positive in exact arithmetic."""
        if coefficient_matrix.dtype != object and not np.isfinite(coefficient_matrix).all():
            return False
        margins, error_bounds = self.compute_margins(coefficient_matrix)
        min_margin = margins.min()
        max_error = _bound_margin_error(error_bounds)
        if np.isfinite(margins.max()) and abs(min_margin) > max_error:
            return bool(min_margin > 0)
        return bool((self.compute_margin_signs(coefficient_matrix, budget) > 0).all())

    def has_negligible_margin(self, coefficient_matrix: Floats | Integers) -> bool:
        """Return whether some margin is comparable to the rounding error of its sample's values."""
        margins, error_bounds = self.compute_margins(coefficient_matrix)
        small_indices = np.flatnonzero(~(margins > 4 * error_bounds.max()))
        rows, _, _ = self.constraints.decode_indices(small_indices)
        max_coefficients = np.abs(to_floats(coefficient_matrix)).max(axis=0)
        magnitudes = abs(self.X[rows]) @ max_coefficients[:-1] + max_coefficients[-1]
        return bool((margins[small_indices] <= 16 * EPS * magnitudes).any())

    def _compute_exact_signs(
        self, coefficient_matrix: Floats | Integers, constraint_indices: Ints, budget: WorkBudget
    ) -> Ints:
        """Return the sign of the margin of each of these constraints, computed in integer arithmetic."""
        columns = np.flatnonzero((coefficient_matrix[:, :-1] != 0).any(axis=0))
        planes = coefficient_matrix[:, np.append(columns, -1)]
        if planes.dtype != object:
            planes = scale_to_integers(planes)
        chunk_size = max(1, _MAX_CHUNK_ELEMENTS // (len(columns) + 1))
        signs = []
        for start in range(0, len(constraint_indices), chunk_size):
            rows, labels, other_classes = self.constraints.decode_indices(
                constraint_indices[start : start + chunk_size]
            )
            integer_rows = scale_to_integers(self.build_augmented_rows(rows, columns))
            work = integer_rows.size * 5 if integer_rows.dtype == object else integer_rows.size // 10
            budget.charge_conversion(work, compute_bit_length(planes))
            scores = np.column_stack(
                [multiply_exactly(integer_rows, plane) if plane.any() else np.zeros_like(rows) for plane in planes]
            )
            positions = np.arange(len(rows))
            signs.append(np.sign(scores[positions, labels] - scores[positions, other_classes]))
        return np.concatenate(signs)


def to_coefficient_matrix(planes: LinearPredictor) -> Floats:
    """Return the weights and uncentred offsets of `planes`, with shape (n_classes, n_features + 1)."""
    with np.errstate(all="ignore"):
        return np.column_stack([planes.weights, planes.offsets - planes.weights @ planes.centre])


def _bound_margin_error(score_error_bounds: Floats) -> float:
    """Return a bound on the error of a difference of two scores: the sum of the two largest per-class bounds."""
    return float(np.sort(score_error_bounds)[-2:].sum())
