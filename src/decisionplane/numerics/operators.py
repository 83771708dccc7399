"""Design operators: the interface through which linear solvers access their data.

An operator represents a matrix Z with one row z per constraint, such that z.v is a margin of the plane v. Solvers use
its four operations, whether the rows are dense, sparse or implicit.
"""

from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np
from scipy import sparse

from decisionplane.utils.arrays import Floats, Ints, Matrix, is_sparse, to_dense

_BLOCK_CELLS = 1 << 17


class DesignOperator(Protocol):
    """A matrix Z of shape (n_constraints, n_parameters)."""

    @property
    def shape(self) -> tuple[int, int]: ...

    def matvec(self, v: Floats) -> Floats:
        """Return Z v."""

    def rmatvec(self, u: Floats) -> Floats:
        """Return Z' u."""

    def compute_sandwich(self, weights: Floats) -> Floats:
        """Return Z' diag(weights) Z as a dense array, for non-negative `weights`. Rows of weight 0 are skipped."""

    def take_rows(self, row_indices: Ints | slice) -> MatrixOperator:
        """Return Z[row_indices], materialised."""


@dataclass(frozen=True, eq=False)
class MatrixOperator:
    """A design operator whose rows are stored in a dense array or a CSR matrix."""

    matrix: Matrix

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape[0], self.matrix.shape[1]

    def matvec(self, v: Floats) -> Floats:
        return _multiply_column_major(self.matrix, v)

    def rmatvec(self, u: Floats) -> Floats:
        product: Floats = self.matrix.T @ u if u.ndim == 1 else (u.T @ self.matrix).T
        return product

    def compute_sandwich(self, weights: Floats) -> Floats:
        active_rows = slice(None) if np.count_nonzero(weights) == len(weights) else np.flatnonzero(weights != 0)
        scaled = scale_rows(self.matrix[active_rows], np.sqrt(weights[active_rows]))
        return to_dense(scaled.T @ scaled)

    def take_rows(self, row_indices: Ints | slice) -> MatrixOperator:
        return MatrixOperator(self.matrix[row_indices])

    def apply_row_signs(self, signs: Floats) -> MatrixOperator:
        """Return the operator with each row multiplied by its entry of `signs`."""
        return MatrixOperator(scale_rows(self.matrix, signs))

    def append_row(self, row: Floats) -> MatrixOperator:
        """Return the operator with the dense vector `row` as an additional last row."""
        if is_sparse(self.matrix):
            return MatrixOperator(sparse.vstack([self.matrix, sparse.csr_array(row[None])], format="csr"))
        return MatrixOperator(np.vstack([self.matrix, row]))


@dataclass(frozen=True, eq=False)
class AffineOperator:
    """A design operator with the implicit row sign * ((x - centre) @ transform_matrix, 1) for each row x of `X`.

    `transform_matrix` is a matrix, or the diagonal of one. With `is_far_from_origin`, `X` is centred block by block
    before each product, since subtracting the centre afterwards would cause cancellation.
    """

    X: Matrix
    centre: Floats
    transform_matrix: Floats
    is_far_from_origin: bool
    row_signs: Floats | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return self.X.shape[0], self.transform_matrix.shape[-1] + 1

    def inverse_transform(self, v: Floats) -> Floats:
        """Return the weights on the columns of `X` that are equivalent to the weights `v` on the coordinates."""
        if self.transform_matrix.ndim == 2:
            weights: Floats = self.transform_matrix @ v
        else:
            weights = (self.transform_matrix * v.T).T
        return weights

    def matvec(self, v: Floats) -> Floats:
        weights = self.inverse_transform(v[:-1])
        if self.is_far_from_origin:
            blocks = self._make_row_blocks(self.X.shape[0])
            product = np.concatenate([self._centre_block(block) @ weights for block in blocks])
            product += v[-1]
        else:
            product = _multiply_column_major(self.X, weights)
            product += v[-1] - self.centre @ weights
        if self.row_signs is not None:
            product *= self.row_signs
        return product

    def rmatvec(self, u: Floats) -> Floats:
        if self.row_signs is not None:
            u = u * self.row_signs
        total = u.sum(axis=0)
        column_sums: Any
        if self.is_far_from_origin:
            blocks = self._make_row_blocks(self.X.shape[0])
            column_sums = sum(u[block].T @ self._centre_block(block) for block in blocks)
        else:
            column_sums = u.T @ self.X - np.multiply.outer(total, self.centre)
        return np.concatenate([self._transform_rows(column_sums).T, total[None]])

    def compute_sandwich(self, weights: Floats) -> Floats:
        active_rows = np.flatnonzero(weights != 0)
        sandwich = np.zeros((self.shape[1], self.shape[1]))
        for block in self._make_row_blocks(len(active_rows)):
            row_indices = active_rows[block]
            rows = self._materialize_rows(row_indices, np.sqrt(weights[row_indices]))
            sandwich += rows.T @ rows
        return sandwich

    def take_rows(self, row_indices: Ints | slice) -> MatrixOperator:
        signs = None if self.row_signs is None else self.row_signs[row_indices]
        return MatrixOperator(self._materialize_rows(row_indices, signs))

    def apply_row_signs(self, signs: Floats) -> Self:
        """Return the operator with `signs` as its row signs."""
        return replace(self, row_signs=signs)

    def _centre_block(self, block: slice) -> Floats:
        """Return the rows `block` of `X` minus the centre, as a new dense array."""
        centred: Floats = to_dense(self.X[block]) - self.centre
        return centred

    def _materialize_rows(self, row_indices: Ints | slice, row_scales: Floats | None) -> Floats:
        """Return the unsigned rows `row_indices` as a dense array, multiplied by `row_scales` unless that is None."""
        rows = to_dense(self.X[row_indices])
        if isinstance(row_indices, slice):
            # The rows may be a view of X, which must not be overwritten.
            coordinates = self._transform_rows(rows - self.centre)
        else:
            coordinates = self._transform_rows(np.subtract(rows, self.centre, out=rows))
        rows = np.empty((len(coordinates), self.shape[1]))
        rows[:, :-1] = coordinates
        rows[:, -1] = 1
        if row_scales is not None:
            rows *= row_scales[:, None]
        return rows

    def _transform_rows(self, rows: Floats) -> Floats:
        """Return `rows` times the transform matrix. If that is diagonal, `rows` is overwritten."""
        if self.transform_matrix.ndim == 2:
            transformed: Floats = rows @ self.transform_matrix
        else:
            transformed = np.multiply(rows, self.transform_matrix, out=rows)
        return transformed

    def _make_row_blocks(self, row_count: int) -> list[slice]:
        """Return slices that cover `row_count` rows in blocks of about `_BLOCK_CELLS` cells."""
        column_count = self.X.shape[1]
        # A wide block needs enough rows to amortise the accumulation of its square product.
        min_block_size = min(4 * column_count, 2048)
        block_size = max(_BLOCK_CELLS // column_count, min_block_size)
        return [slice(start, start + block_size) for start in range(0, row_count, block_size)]


@dataclass(frozen=True, eq=False)
class StackedOperator:
    """A design operator with the rows of `upper_operator`, followed by the dense `lower_rows`."""

    upper_operator: DesignOperator
    lower_rows: Floats

    @property
    def shape(self) -> tuple[int, int]:
        upper_count, column_count = self.upper_operator.shape
        return upper_count + len(self.lower_rows), column_count

    def matvec(self, v: Floats) -> Floats:
        return np.concatenate([self.upper_operator.matvec(v), self.lower_rows @ v])

    def rmatvec(self, u: Floats) -> Floats:
        upper_count = self.upper_operator.shape[0]
        product: Floats = self.upper_operator.rmatvec(u[:upper_count]) + u[upper_count:] @ self.lower_rows
        return product

    def compute_sandwich(self, weights: Floats) -> Floats:
        upper_count = self.upper_operator.shape[0]
        upper_sandwich = self.upper_operator.compute_sandwich(weights[:upper_count])
        sandwich: Floats = upper_sandwich + MatrixOperator(self.lower_rows).compute_sandwich(weights[upper_count:])
        return sandwich

    def take_rows(self, row_indices: Ints | slice) -> MatrixOperator:
        row_indices = np.arange(self.shape[0])[row_indices]
        upper_count = self.upper_operator.shape[0]
        is_upper = row_indices < upper_count
        rows = np.empty((len(row_indices), self.shape[1]))
        if is_upper.any():
            rows[is_upper] = to_dense(self.upper_operator.take_rows(row_indices[is_upper]).matrix)
        rows[~is_upper] = self.lower_rows[row_indices[~is_upper] - upper_count]
        return MatrixOperator(rows)


def _multiply_column_major(matrix: Matrix, v: Floats) -> Floats:
    """Return `matrix @ v` with contiguous columns, since NumPy's loops are slow along the short class axis."""
    product: Floats = matrix @ v if v.ndim == 1 else np.asfortranarray((v.T @ matrix.T).T)
    return product


def scale_rows(matrix: Matrix, factors: Floats) -> Matrix:
    """Return a dense or CSR `matrix` with each row multiplied by its entry of `factors`."""
    if is_sparse(matrix):
        values = matrix.data * np.repeat(factors, np.diff(matrix.indptr))
        return sparse.csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)
    return matrix * factors[:, None]


def scale_columns(matrix: Matrix, factors: Floats) -> Matrix:
    """Return a dense or CSR `matrix` with each column multiplied by its entry of `factors`."""
    if is_sparse(matrix):
        values = matrix.data * factors[matrix.indices]
        return sparse.csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)
    return matrix * factors


def find_smallest_indices(values: Floats, count: int) -> Ints:
    """Return the indices of the `count` smallest `values`, in arbitrary order."""
    return np.argpartition(values, count)[:count] if count < len(values) else np.arange(len(values))
