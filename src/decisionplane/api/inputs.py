"""Conversion of the `X` and `y` arguments of the public functions to a dataset or a chunked table."""

from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from decisionplane.data.dataset import (
    MAX_ABS_VALUE,
    PRECISION_LOSS_MESSAGE,
    Dataset,
    build_dataset,
    make_invalid_value_error,
)
from decisionplane.exceptions import InputError
from decisionplane.utils.arrays import compute_column_max_abs, is_dask, is_sparse, to_dense
lazy from decisionplane.data.chunked.dask_arrays import build_chunked_table
lazy from decisionplane.data.chunked.table import ChunkedTable
lazy from decisionplane.io.options import ReadOptions
lazy from decisionplane.io.parquet_directory import open_parquet_directory
lazy from decisionplane.io.source import read_dataset
lazy from decisionplane.io.spectra.directory import find_parquet_files

# float64 represents every integer up to this magnitude exactly.
_MAX_EXACT_INTEGER = 2**53


def load_labelled_dataset(X: Any, y: Any, *, accept_sparse: bool = False, **read_options: Any) -> Dataset:
    """Return a labelled dataset from arrays `X` and `y`, from a `Dataset`, or from a path read with `read_options`."""
    if not isinstance(X, str | PathLike | Dataset):
        return build_dataset(X, y, accept_sparse=accept_sparse)
    if y is not None:
        raise InputError(
            f"y must be None when X is a path or a Dataset, which has its own labels; got a {type(y).__name__}.",
            parameter="y",
        )
    data = X if isinstance(X, Dataset) else read_dataset(X, ReadOptions.from_keywords(**read_options))
    if data.y is None:
        raise InputError(data.unlabelled_reason or f"{data.source} has no class labels.")
    return data


def load_exact_dataset(X: Any, y: Any, **read_options: Any) -> Dataset:
    """Return a labelled dataset for a proof: every value is finite, and the conversion to float64 changed none."""
    data = load_labelled_dataset(X, y, accept_sparse=True, **read_options)
    column_max_abs = compute_column_max_abs(data.X)
    # The negated comparisons are also true for NaN.
    invalid_columns = np.flatnonzero(~(column_max_abs <= MAX_ABS_VALUE))
    if len(invalid_columns):
        values = to_dense(data.X[:, invalid_columns[:1]])[:, 0]
        invalid_rows = np.flatnonzero(~(np.abs(values) <= MAX_ABS_VALUE))
        raise make_invalid_value_error(data, int(invalid_rows[0]), int(invalid_columns[0]), "a proof")
    is_array_input = y is not None
    if is_array_input and column_max_abs.max() > _MAX_EXACT_INTEGER and _has_inexact_integer(X):
        raise InputError(PRECISION_LOSS_MESSAGE)
    return data


def open_chunked_table(X: Any, y: Any, **read_options: Any) -> ChunkedTable | None:
    """Return a chunked table for a Dask array or a directory of Parquet files, and None for any other `X`."""
    if is_dask(X):
        return build_chunked_table(X, y, require_exact=True)
    is_directory = isinstance(X, str | PathLike) and Path(X).is_dir()
    if y is not None or not is_directory:
        return None
    parquet_files = find_parquet_files(Path(X))
    if not parquet_files:
        return None
    return open_parquet_directory(Path(X), parquet_files, **read_options)


def _has_inexact_integer(X: Any) -> bool:
    """Return whether `X` holds an integer that float64 cannot represent."""
    dtype = getattr(X, "dtype", None)
    if getattr(dtype, "kind", None) == "f":
        return False
    values = np.asarray(X.tocsr().data if is_sparse(X) else X, dtype=object)
    return any(isinstance(value, Integral) and int(value) != float(value) for value in values.flat)
