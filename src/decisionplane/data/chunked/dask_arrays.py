"""Validation of Dask arrays, and their conversion to chunked tables."""

import zlib
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
lazy from dask.array import map_blocks

from decisionplane.data.chunked.table import Chunk, ChunkedTable, Partition
from decisionplane.data.dataset import (
    PRECISION_LOSS_MESSAGE,
    Dataset,
    check_column_shape,
    check_labels_present,
    make_shape_error,
    to_column,
)
from decisionplane.exceptions import InputError
from decisionplane.utils.arrays import Floats, Labels, is_dask

_MAX_RECHUNKED_CELLS = 1 << 24
# A float64 represents every integer up to this magnitude.
_MAX_EXACT_INTEGER = 2**53


def build_chunked_table(X: Any, y: Any, *, require_exact: bool = False) -> ChunkedTable:
    """Return a table with one partition per row chunk of the Dask array `X`. `y` is a Dask or in-memory array.

    If `require_exact` is True, loading a chunk raises `InputError` for an integer that a float would round.
    """
    check_labels_present(y)
    X = rechunk_by_rows(resolve_chunk_sizes(X, "X"))
    y = check_labels(X, y)
    row_count, column_count = X.shape
    if not row_count:
        raise make_shape_error(X.shape)
    # Optimising the graphs of X and y separately would compute their shared tasks twice.
    feature_chunks = X.to_delayed(optimize_graph=False).ravel()
    row_ranges = pairwise(np.cumsum([0, *X.chunks[0]]).tolist())
    partitions = []
    if is_dask(y):
        label_chunks = y.rechunk((X.chunks[0],), method="tasks").to_delayed(optimize_graph=False)
        for (start, stop), feature_chunk, label_chunk in zip(row_ranges, feature_chunks, label_chunks, strict=True):
            load = partial(_load_chunk, start=start, stop=stop, require_exact=require_exact)
            partitions.append(Partition(load, (feature_chunk, label_chunk)))
    else:
        for (start, stop), feature_chunk in zip(row_ranges, feature_chunks, strict=True):
            load = partial(_load_chunk, start=start, stop=stop, require_exact=require_exact)
            classes, compressed_codes = _compress_labels(y[start:stop], start)
            load = partial(_load_with_compressed_labels, load, classes, compressed_codes)
            partitions.append(Partition(load, (feature_chunk,)))
    return ChunkedTable(partitions, row_count, metadata=Dataset(np.empty((0, column_count))))


def resolve_chunk_sizes(array: Any, name: str) -> Any:
    """Return the Dask `array` with known chunk sizes. If they are unknown, compute them on a copy, in one pass."""
    _check_dask_array(array, name)
    return array.copy().compute_chunk_sizes() if np.isnan(array.shape).any() else array


def rechunk_by_rows(X: Any) -> Any:
    """Return the Dask matrix `X`, which must be dense and real, with chunks that each span all columns."""
    _check_dask_array(X, "X")
    if X.ndim != 2 or not X.shape[1]:
        raise make_shape_error(X.shape)
    if X.dtype.kind not in "biuf" or not isinstance(X._meta, np.ndarray):
        raise InputError(
            f"A Dask X must hold real numbers in dense NumPy chunks; it has {type(X._meta).__name__} of {X.dtype}.",
            parameter="X",
        )
    if np.isnan(X.shape[1]) or (X.numblocks[1] > 1 and np.isnan(X.shape[0])):
        X = resolve_chunk_sizes(X, "X")
    if X.numblocks[1] == 1:
        return X
    # Merging the column chunks enlarges each chunk, so its rows are split to compensate.
    max_rows = max(1, _MAX_RECHUNKED_CELLS // X.shape[1])
    row_counts = tuple(min(max_rows, size - start) for size in X.chunks[0] for start in range(0, size, max_rows))
    return X.rechunk((row_counts or -1, -1), method="tasks")


def check_labels(X: Any, y: Any) -> Any:
    """Return `y` as a Dask or NumPy vector with one entry per row of `X`, whose row count must be known."""
    y = resolve_chunk_sizes(y, "y") if is_dask(y) else np.asarray(y)
    check_column_shape(y.shape, "y", X.shape[0])
    return y if y.ndim == 1 else y[:, 0]


def map_chunks(function: Callable[[Floats], Any], X: Any) -> Any:
    """Return a lazy Dask array of `function` applied to each row chunk of `X`, with one output entry per row."""
    empty_output = function(np.zeros((1, X.shape[1])))[:0]
    apply_function = partial(_apply_to_chunk, function, empty_output)
    if empty_output.ndim == 2:
        return map_blocks(apply_function, X, meta=empty_output, chunks=(X.chunks[0], empty_output.shape[1:]))
    return map_blocks(apply_function, X, meta=empty_output, drop_axis=1)


def _apply_to_chunk(function: Callable[[Floats], Any], empty_output: Any, X: Floats) -> Any:
    """Return `function(X)` with masked values as NaN, or `empty_output` if `X` has no rows."""
    return function(_fill_masked_values(X)) if len(X) else empty_output


def _fill_masked_values(X: Floats) -> Floats:
    return np.ma.filled(X.astype(float), np.nan) if np.ma.isMA(X) else X


def _check_dask_array(array: Any, name: str) -> None:
    """Raise `InputError` if `array`, the value of the parameter `name`, is another kind of Dask collection."""
    if not hasattr(array, "numblocks"):
        raise InputError(
            f"{name} is a Dask {type(array).__name__}, not an array. Pass {name}.to_dask_array().", parameter=name
        )


def _compress_labels(y: Labels, start: int) -> tuple[Labels, bytes]:
    """Return the classes of `y` and its compressed class codes, since in-memory labels are sent with every pass."""
    classes, codes = np.unique(to_column(y, "y", len(y), first_index=start), return_inverse=True)
    code_bytes = codes.astype(np.min_scalar_type(len(classes))).tobytes()
    return classes, zlib.compress(code_bytes, level=1)


def _load_with_compressed_labels(
    load: Callable[[Floats, Labels], Chunk], classes: Labels, compressed_codes: bytes, X: Floats
) -> Chunk:
    """Return `load(X, y)`, with `y` restored from the result of `_compress_labels`."""
    codes = np.frombuffer(zlib.decompress(compressed_codes), np.min_scalar_type(len(classes)))
    return load(X, classes[codes])


def _load_chunk(X: Floats, y: Labels, *, start: int, stop: int, require_exact: bool) -> Chunk:
    """Return the validated chunk for `X` and `y`, which are the rows `start` to `stop` of the table."""
    X = np.asarray(_fill_masked_values(X))
    if len(X) != stop - start:
        raise InputError(
            f"The chunk of X at row index {start} has {len(X):,} rows, but declares {stop - start:,}.", parameter="X"
        )
    if require_exact and X.dtype.kind in "iu":
        large_values = X[(X > _MAX_EXACT_INTEGER) | (X < -_MAX_EXACT_INTEGER)].tolist()
        if any(value != float(value) for value in large_values):
            raise InputError(PRECISION_LOSS_MESSAGE, parameter="X")
    return Chunk(X, to_column(y, "y", len(X), first_index=start), np.arange(start, stop))
