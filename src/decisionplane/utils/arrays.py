"""Array type aliases, and array operations that every package uses."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# NumPy's stubs lose the dtype in most expressions, so these aliases only document it.
type Floats = NDArray[Any]
type Ints = NDArray[Any]
type Mask = NDArray[Any]
type Labels = NDArray[Any]
# A NumPy array or a SciPy CSR matrix.
type Matrix = Any

EPS = float(np.finfo(np.float64).eps)
BLOCK_ROWS = 1024
_REDUCTION_WIDTH = 1024


def is_sparse(X: Any) -> bool:
    """Return whether `X` is a SciPy sparse matrix or array, without importing SciPy."""
    return hasattr(X, "tocsr")


def is_dask(X: Any) -> bool:
    """Return whether `X` is a Dask collection, without importing Dask."""
    return type(X).__module__.startswith("dask") and hasattr(X, "__dask_graph__")


def to_dense(X: Matrix) -> Floats:
    """Return `X` as a NumPy array. Intended for small matrices, such as a product or a few rows."""
    array: Floats = X.toarray() if is_sparse(X) else X
    return array


def compute_column_range(X: Matrix) -> tuple[Floats, Floats]:
    """Return the minimum and the maximum of each column of `X`."""
    if is_sparse(X):
        return to_dense(X.min(axis=0)).ravel(), to_dense(X.max(axis=0)).ravel()
    # NumPy reduces short rows slowly, so consecutive rows are viewed as one row of about _REDUCTION_WIDTH values.
    row_count, column_count = X.shape
    group_size = max(1, min(row_count, _REDUCTION_WIDTH // column_count)) if X.flags.c_contiguous else 1
    wide_rows = X[: row_count // group_size * group_size].reshape(-1, group_size * column_count)
    last_rows = X[-group_size:]
    minima = np.vstack([wide_rows.min(axis=0).reshape(group_size, -1), last_rows])
    maxima = np.vstack([wide_rows.max(axis=0).reshape(group_size, -1), last_rows])
    return minima.min(axis=0), maxima.max(axis=0)


def find_varying_columns(X: Matrix) -> Ints:
    """Return the indices of the columns of `X` that are not constant."""
    minimum, maximum = compute_column_range(X)
    return np.flatnonzero(minimum < maximum)


def compute_column_max_abs(X: Matrix) -> Floats:
    """Return the maximum absolute value of each column of `X`."""
    minimum, maximum = compute_column_range(X)
    max_abs: Floats = np.maximum(maximum, -minimum)
    return max_abs


def centre_columns(X: Floats) -> tuple[Floats, Floats]:
    """Return `X` minus its column means, and those means. A constant column becomes exactly zero."""
    centred = X - X[0]
    shift = centred.mean(axis=0)
    centred -= shift
    return centred, X[0] + shift


def compute_squared_norms(X: Floats, axis: int) -> Floats:
    """Return the sums of squares of the matrix `X` along `axis`, without a temporary of the size of `X`."""
    squared_norms: Floats = np.einsum("ij,ij->j" if axis == 0 else "ij,ij->i", X, X)
    return squared_norms


def compute_sum_of_squares(X: Floats) -> float:
    """Return the sum of the squares of all entries of `X`."""
    values = X.ravel("K")
    # BLAS is avoided: its threads busy-wait after a call, and would occupy a core during the next computation.
    return float(np.einsum("i,i->", values, values))


def compute_squared_distances(A: Floats, B: Floats) -> Floats:
    """Return the squared Euclidean distances between the rows of `A` and `B`, of shape (len(A), len(B)).

    Both should be centred near the origin, or the result loses precision by cancellation.
    """
    distances: Floats = A @ (-2 * B.T)
    distances += compute_squared_norms(A, axis=1)[:, None]
    distances += compute_squared_norms(B, axis=1)
    return np.maximum(distances, 0, out=distances)


def compute_log_sum_exp(values: Floats) -> Floats:
    """Return log(sum(exp(values))) along the last axis, which is kept with length 1."""
    maximum = values.max(axis=-1, keepdims=True)
    return np.asarray(maximum + np.log(np.exp(values - maximum).sum(axis=-1, keepdims=True)))


def safe_divide(numerator: Floats | float, denominator: Floats, fill_value: float = 0.0) -> Floats:
    """Return `numerator / denominator`, with `fill_value` where the denominator is zero."""
    shape = np.broadcast_shapes(np.shape(numerator), np.shape(denominator))
    quotient = np.full(shape, fill_value, dtype=float)
    np.divide(numerator, denominator, out=quotient, where=denominator != 0)
    return quotient


def impute_means(X: Floats, axis: int) -> Floats:
    """Return `X` with each NaN replaced by the mean along `axis`, or by 0 where all values are NaN."""
    is_missing = np.isnan(X)
    if not is_missing.any():
        return X
    means = safe_divide(np.nansum(X, axis, keepdims=True), (~is_missing).sum(axis, keepdims=True))
    return np.where(is_missing, means, X)


def make_row_blocks(row_count: int) -> list[slice]:
    """Return slices of at most `BLOCK_ROWS` rows, so that the temporaries of each block stay in cache."""
    return make_even_slices(row_count, BLOCK_ROWS)


def make_even_slices(item_count: int, max_length: int) -> list[slice]:
    """Return the minimum number of slices of at most `max_length` that cover `item_count` items.

    All slices but the last have the same length, which is as small as possible.
    """
    if not item_count:
        return []
    slice_count = -(-item_count // max_length)
    length = -(-item_count // slice_count)
    return [slice(start, min(start + length, item_count)) for start in range(0, item_count, length)]


def encode_values(values: Labels) -> Ints:
    """Return a code 0, 1, ... for each of `values`, with distinct values numbered in order of first appearance."""
    _, first_indices, sorted_codes = np.unique(values, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first_indices))[sorted_codes]


def compute_group_means(X: Floats, codes: Ints) -> Floats:
    """Return the mean row of `X` for each code 0, 1, ... in `codes`."""
    sizes = np.bincount(codes)
    starts = sizes.cumsum() - sizes
    order = np.argsort(codes, kind="stable")
    return np.asarray(np.add.reduceat(X[order], starts) / sizes[:, None])


def has_shared_code(codes: Ints) -> Mask:
    """Return a mask of the entries of `codes` whose value occurs more than once."""
    is_shared: Mask = np.bincount(codes)[codes] > 1
    return is_shared


def normalise_columns(X: Floats) -> Floats:
    """Return the columns of `X` centred and scaled to unit norm, so that their dot products are correlations."""
    centred, _ = centre_columns(X)
    centred *= safe_divide(1.0, np.sqrt(compute_squared_norms(centred, axis=0)))
    return centred


def merge_partitions(partitions: list[Ints]) -> Ints:
    """Return the connected component of each row, where rows with equal codes in any partition are connected."""
    row_count = len(partitions[0])
    components = np.arange(row_count)
    while True:
        previous_components = components
        for codes in partitions:
            min_component = np.full(codes.max() + 1, row_count)
            np.minimum.at(min_component, codes, components)
            components = min_component[codes]
        if (components == previous_components).all():
            return encode_values(components)
