"""The Gram matrix of a kernel on the training rows, computed on demand or stored."""

from typing import Any

import numpy as np

from decisionplane.exceptions import InputError
from decisionplane.model.kernels import TILE_COLUMNS, TILE_ROWS, Kernel
from decisionplane.parallel.threads import SERIAL, ThreadPool
from decisionplane.solvers.kernel import loops
from decisionplane.utils.arrays import Floats, Ints, make_even_slices

# The cost of copying one entry to its transposed position.
_TRANSPOSE_COST_NS = 1.0
# Single precision is used only for a matrix that takes longer than this to compute, and a tolerance of at least this.
_MIN_FLOAT32_COST_NS = 3e5
_MIN_FLOAT32_TOLERANCE = 1e-4
_EMBEDDING_BLOCK_CELLS = 1 << 15
_MAX_STRIP_ROWS = 4096
# A matrix with fewer rows than this is materialized in thinner strips.
_SMALL_MATRIX_ROWS = 2000
_SMALL_MATRIX_STRIP_ROWS = 160


class GramMatrix:
    """The interface of a Gram matrix, or of its submatrix on a subset of the rows.

    `entry_cost_ns` is the approximate time to obtain one entry. `row_bytes` is the memory that one embedded row takes.
    """

    dtype: Any
    entry_cost_ns: float
    row_bytes = 0

    def __len__(self) -> int:
        raise NotImplementedError

    def take_submatrix(self, row_indices: Ints | slice) -> GramMatrix:
        """Return the Gram matrix of the rows at `row_indices`."""
        raise NotImplementedError

    def compute_block(self, other: Any, out: Floats | None = None) -> Floats:
        """Return the entries (len(self), len(other)) between these rows and another submatrix of the same matrix."""
        raise NotImplementedError

    def to_double_precision(self) -> GramMatrix:
        """Return the same matrix with entries of type float64."""
        raise NotImplementedError

    @property
    def diagonal(self) -> Floats:
        """The entries k(x, x), as float64."""
        raise NotImplementedError

    @property
    def rounding_scales(self) -> Floats:
        """A scale for each row. An entry's rounding error is proportional to the product of its two rows' scales."""
        return np.sqrt(np.abs(self.diagonal))

    @property
    def size_bytes(self) -> int:
        """The size of the materialized matrix."""
        return int(len(self) ** 2 * self.dtype.itemsize)

    def multiply_block(self, other: GramMatrix, weights: Floats, thread_pool: ThreadPool = SERIAL) -> Floats:
        """Return `compute_block(other) @ weights`, computed tile by tile and accumulated in double precision."""
        strip_rows = min(TILE_ROWS * max(1, TILE_COLUMNS // max(len(other), 1)), _MAX_STRIP_ROWS)
        column_tiles = [
            (other.take_submatrix(columns), weights[columns].astype(self.dtype))
            for columns in make_even_slices(len(other), TILE_COLUMNS)
        ]

        def multiply_strip(rows: slice) -> Floats:
            strip = self.take_submatrix(rows)
            products = (strip.compute_block(columns) @ tile_weights for columns, tile_weights in column_tiles)
            return sum(products, np.zeros((len(strip), *weights.shape[1:])))

        return np.concatenate(thread_pool.map(multiply_strip, make_even_slices(len(self), strip_rows)))

    def materialize_matrix(self, thread_pool: ThreadPool = SERIAL, out: Floats | None = None) -> Floats:
        """Return all entries as a square array, which is `out` if that is given."""
        row_count = len(self)
        matrix = np.empty((row_count, row_count), self.dtype) if out is None else out
        use_symmetry = self.entry_cost_ns > _TRANSPOSE_COST_NS
        strip_rows = _SMALL_MATRIX_STRIP_ROWS if row_count < _SMALL_MATRIX_ROWS else TILE_ROWS

        def fill_strip(rows: slice) -> None:
            strip = self.take_submatrix(rows)
            first_column = rows.start if use_symmetry else 0
            for offsets in make_even_slices(row_count - first_column, 2 * TILE_COLUMNS):
                columns = slice(first_column + offsets.start, first_column + offsets.stop)
                tile = strip.compute_block(self.take_submatrix(columns))
                matrix[rows, columns] = tile
                if use_symmetry:
                    matrix[columns, rows] = tile.T

        # Slicing embeds the rows. Do that once here, and not in every thread.
        self.take_submatrix(slice(0))
        thread_pool.map(fill_strip, make_even_slices(row_count, strip_rows))
        return matrix


class ComputedGram(GramMatrix):
    """The Gram matrix of `kernel` on `X[row_indices]`, whose entries are computed on demand in `dtype`."""

    def __init__(self, kernel: Kernel, X: Floats, dtype: Any, row_indices: Ints | None = None) -> None:
        self.kernel = kernel
        self.X = X
        self.dtype = np.dtype(dtype)
        self.entry_cost_ns = kernel.estimate_cost_ns(dtype)
        self.row_indices = np.arange(len(X)) if row_indices is None else row_indices
        self.row_bytes = (X.shape[1] + 2) * self.dtype.itemsize
        self._points: Floats | None = None

    def __len__(self) -> int:
        return len(self.row_indices)

    @property
    def points(self) -> Floats:
        """The rows as `Kernel.embed_rows` returns them, computed on first use."""
        if self._points is None:
            # Embed in blocks, whose temporaries stay in the CPU cache.
            block_rows = 1 + _EMBEDDING_BLOCK_CELLS // self.X.shape[1]
            first_block, *other_blocks = make_even_slices(max(len(self), 1), block_rows)
            with np.errstate(over="ignore"):
                first_points = self.kernel.embed_rows(self.X[self.row_indices[first_block]], self.dtype)
                points = np.empty((len(self), first_points.shape[1]), self.dtype)
                points[first_block] = first_points
                for block in other_blocks:
                    points[block] = self.kernel.embed_rows(self.X[self.row_indices[block]], self.dtype)
            self._points = points
        return self._points

    @property
    def diagonal(self) -> Floats:
        return self.kernel.compute_diagonal(self.points).astype(float)

    @property
    def rounding_scales(self) -> Floats:
        if self.kernel.name == "laplacian":
            return np.asarray(np.sqrt(1 + np.abs(self.points).sum(axis=1)))
        if self.kernel.name == "rbf":
            # This column holds -gamma |x|^2.
            return np.sqrt(1 - self.points[:, -2])
        return super().rounding_scales

    def take_submatrix(self, row_indices: Ints | slice) -> ComputedGram:
        submatrix = type(self)(self.kernel, self.X, self.dtype, self.row_indices[row_indices])
        if self._points is not None or isinstance(row_indices, slice):
            submatrix._points = self.points[row_indices]
        return submatrix

    def compute_block(self, other: ComputedGram, out: Floats | None = None) -> Floats:
        return self.kernel.compute_matrix(self.points, other.points, out)

    def to_double_precision(self) -> ComputedGram:
        return self if self.dtype == np.float64 else ComputedGram(self.kernel, self.X, np.float64, self.row_indices)


class ExponentMatrix(ComputedGram):
    """The matrix of `Kernel.compute_exponent`, which kernels that differ only in gamma share up to a factor."""

    def compute_block(self, other: ComputedGram, out: Floats | None = None) -> Floats:
        return self.kernel.compute_exponent(self.points, other.points, out)


class StoredGram(GramMatrix):
    """The submatrix at `row_indices` of a `matrix` in memory. `source_gram`, if any, is what computed `matrix`."""

    entry_cost_ns = 0.4

    def __init__(self, matrix: Floats, source_gram: GramMatrix | None = None, row_indices: Ints | None = None) -> None:
        self.matrix = matrix
        self.source_gram = source_gram
        self.dtype = matrix.dtype
        self.row_indices = np.arange(len(matrix)) if row_indices is None else row_indices

    def __len__(self) -> int:
        return len(self.row_indices)

    @property
    def diagonal(self) -> Floats:
        return self.matrix.diagonal()[self.row_indices].astype(float)

    @property
    def rounding_scales(self) -> Floats:
        if self.source_gram is None:
            return super().rounding_scales
        return self.source_gram.rounding_scales[self.row_indices]

    def take_submatrix(self, row_indices: Ints | slice) -> StoredGram:
        return StoredGram(self.matrix, self.source_gram, np.ascontiguousarray(self.row_indices[row_indices]))

    def compute_block(self, other: StoredGram, out: Floats | None = None) -> Floats:
        out = np.empty((len(self), len(other)), self.dtype) if out is None else out
        loops.gather_block(self.matrix, self.row_indices, other.row_indices, out)
        return out

    def to_double_precision(self) -> GramMatrix:
        """Return the double-precision form of `source_gram`, or this matrix if it has no source or is float64."""
        if self.dtype == np.float64 or self.source_gram is None:
            return self
        return self.source_gram.to_double_precision().take_submatrix(self.row_indices)


def build_gram_matrix(kernel: Kernel, X: Floats, tolerance: float) -> GramMatrix:
    """Return the Gram matrix of `kernel` on `X`, in single precision if that saves time and suits `tolerance`.

    `tolerance=0` forces double precision. Raise InputError if the kernel values overflow.
    """
    if kernel.name == "precomputed":
        return StoredGram(np.ascontiguousarray(X))
    with np.errstate(all="ignore"):
        float32_cost_ns = len(X) ** 2 * kernel.estimate_cost_ns(np.float32)
        if float32_cost_ns > _MIN_FLOAT32_COST_NS and tolerance >= _MIN_FLOAT32_TOLERANCE:
            float32_gram = ComputedGram(kernel, X, np.float32)
            if _is_within_float32_range(float32_gram):
                return float32_gram
        gram = ComputedGram(kernel, X, np.float64)
        if not (np.abs(gram.diagonal).max() < 1e100 and np.isfinite(gram.points[:, -2:]).all()):
            raise InputError(
                f"The values of kernel={kernel.name!r} overflow. Scale the columns, or lower gamma or degree."
            )
    return gram


def _is_within_float32_range(gram: ComputedGram) -> bool:
    """Return whether the products of two rows' magnitudes neither overflow nor underflow in single precision."""
    kernel_name = gram.kernel.name
    magnitudes = gram.points[:, -1] if kernel_name in {"tanimoto", "minmax"} else gram.rounding_scales.max()
    max_magnitude = 30 if kernel_name in {"rbf", "laplacian"} else 1e7
    return bool(np.min(magnitudes) > 1e-7 and np.max(magnitudes) < max_magnitude)
