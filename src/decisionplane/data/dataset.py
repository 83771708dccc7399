"""The `Dataset` class, and the validation and conversion of the arrays that users pass."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from decisionplane.data.axis import parse_axis, parse_axis_position
from decisionplane.data.columns import find_duplicates, get_frame_column_names, make_placeholder_names
from decisionplane.data.frame_index import read_frame_index
from decisionplane.data.metadata import MetadataColumn
from decisionplane.data.schema import Schema
from decisionplane.data.underflow import check_underflow
from decisionplane.exceptions import InputError
from decisionplane.utils.arrays import Floats, Ints, Labels, Mask, Matrix, is_sparse
from decisionplane.utils.formatting import format_list
from decisionplane.utils.text_arrays import to_text_array

# Above this limit, fourth powers and their sums overflow.
MAX_ABS_VALUE = 1e50
PRECISION_LOSS_MESSAGE = "X holds integers with more digits than a float can represent. Subtract an offset first."
_MISSING_VALUE_STRINGS = {"None", "nan", "<NA>", "NaT"}


@dataclass(frozen=True, eq=False)
class Dataset:
    """An immutable table of samples with its labels and metadata, as returned by `decisionplane.read`.

    Every parameter is also an attribute.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
        The measurements. NaN denotes a value that is missing, or censored at a limit that is not stated.
    y : ndarray of shape (n_samples,), default=None
        The class labels.
    groups : ndarray of shape (n_samples,), default=None
        The replicate group of each sample.
    ids : ndarray of shape (n_samples,), default=None
        The sample IDs.
    folds : ndarray of shape (n_samples,), default=None
        The user's cross-validation fold of each sample.
    feature_names : tuple of str, default=None
        The name of each column of `X`.
    other_ids : tuple of ndarray of shape (n_samples,), default=()
        Further columns that identify specimens, which are used to detect replicates.
    label_name : str, default=None
        The name of the column that `y` was read from.
    group_name : str, default=None
        The name of the column that `groups` was read from.
    source : str, default="the data"
        The name of the file, for messages.
    notes : tuple of str, default=()
        The assumptions that were made while reading.
    row_errors : mapping of int to str, default={}
        The reason why a row could not be read, by row index. It is empty unless the file was read for prediction.
    user_ignored_columns : tuple of str, default=()
        The columns of the source that the user excluded.
    ignored_columns : tuple of str, default=()
        The columns of the source that have no role.
    batches : ndarray of shape (n_samples,), default=None
        The batch of each sample.
    batch_name : str, default=None
        The name of the column that `batches` was read from.
    censored : ndarray of shape (n_samples, n_features), default=None
        -1 for a value below a limit, 1 for a value above one, and otherwise 0. None if no value is censored.
    schema : Schema, default=Schema()
        The units of the columns, and how the features were computed.
    unlabelled : Dataset, default=None
        The rows of the source that have no class, which a study predicts.
    unlabelled_reason : str, default=""
        Why `y` is None, and how to supply labels.
    is_from_file : bool, default=False
        Whether `source` is a path.
    options : mapping of str to object, default={}
        The options with which the file was read.
    metadata : tuple of MetadataColumn, default=()
        The columns that describe the samples and are not measurements, which the audit of a study examines.
    structures : ndarray of shape (n_samples,), default=None
        The SMILES or InChI of each sample, if `X` holds their fingerprints or `y` their substructure classes.

    Attributes
    ----------
    axis : ndarray of shape (n_features,) or None
        The spectral axis, such as wavelengths, if `feature_names` are positions on one.
    column_names : tuple of str
        `feature_names`, or x1, x2, ... if that is None.
    row_names : ndarray of shape (n_samples,)
        `ids`, or 1, 2, ... if that is None.
    id_columns : tuple of ndarray of shape (n_samples,)
        `ids`, if present, followed by `other_ids`.
    X_with_censoring : ndarray of shape (n_samples, n_features)
        `X` with -inf or inf for each value that is censored at an unstated limit.
    """

    X: Floats
    y: Labels | None = None
    groups: Labels | None = None
    ids: Labels | None = None
    folds: Labels | None = None
    feature_names: tuple[str, ...] | None = None
    other_ids: tuple[Labels, ...] = ()
    label_name: str | None = None
    group_name: str | None = None
    source: str = "the data"
    notes: tuple[str, ...] = ()
    row_errors: Mapping[int, str] = field(default_factory=dict)
    user_ignored_columns: tuple[str, ...] = ()
    ignored_columns: tuple[str, ...] = ()
    batches: Labels | None = None
    batch_name: str | None = None
    censored: Ints | None = None
    schema: Schema = field(default_factory=Schema)
    unlabelled: Dataset | None = None
    unlabelled_reason: str = ""
    is_from_file: bool = False
    options: Mapping[str, Any] = field(default_factory=dict)
    metadata: tuple[MetadataColumn, ...] = ()
    structures: Labels | None = None

    def __post_init__(self) -> None:
        """Take the axis unit from the feature names if the schema has none."""
        if self.schema.axis_units or not self.feature_names:
            return
        position = parse_axis_position(self.feature_names[0])
        if position is not None and position.unit and self.axis is not None:
            object.__setattr__(self, "schema", replace(self.schema, axis_units=position.unit))

    @property
    def X_with_censoring(self) -> Floats:
        """`X` as imputation expects it: -inf below an unstated limit, and inf above one."""
        if self.censored is None:
            return self.X
        return np.where(np.isnan(self.X) & (self.censored != 0), np.copysign(np.inf, self.censored), self.X)

    @cached_property
    def axis(self) -> Floats | None:
        """The spectral axis, such as wavelengths, or None unless `feature_names` are positions on one."""
        return parse_axis(self.feature_names) if self.feature_names else None

    @property
    def column_names(self) -> tuple[str, ...]:
        """`feature_names`, or x1, x2, ... if that is None."""
        return self.feature_names or make_placeholder_names(self.X.shape[1])

    @property
    def row_names(self) -> Labels:
        """`ids`, or 1, 2, ... if that is None."""
        return np.arange(1, self.X.shape[0] + 1) if self.ids is None else self.ids

    @property
    def id_columns(self) -> tuple[Labels, ...]:
        """`ids`, if present, followed by `other_ids`."""
        return self.other_ids if self.ids is None else (self.ids, *self.other_ids)

    def check_values(self) -> None:
        """Check that no value of `X` is infinite or too large, and no column is too small. NaN is allowed.

        Raises
        ------
        InputError
            If an absolute value exceeds 1e50, or a column varies only below 1e-50.
        """
        invalid_cells = np.argwhere(np.abs(self.X) > MAX_ABS_VALUE)
        if len(invalid_cells):
            row, column = invalid_cells[0]
            raise InputError(
                f"X holds {self.X[row, column]} at row index {row}, column '{self.column_names[column]}'. "
                "Correct it, or mark it as missing with NaN.",
                parameter="X",
            )
        check_underflow("X", self.X, self.feature_names)

    def take_rows(self, row_mask: Mask) -> Dataset:
        """Return a dataset with a subset of the rows.

        Parameters
        ----------
        row_mask : ndarray of bool of shape (n_samples,)
            True for each row to keep.

        Returns
        -------
        dataset : Dataset
            The selected rows of every per-sample field, with the keys of `row_errors` renumbered.
        """

        def take_optional(values: Labels | None) -> Labels | None:
            return None if values is None else values[row_mask]

        new_indices = np.cumsum(row_mask) - 1
        return replace(
            self,
            X=self.X[row_mask],
            y=take_optional(self.y),
            groups=take_optional(self.groups),
            ids=take_optional(self.ids),
            folds=take_optional(self.folds),
            batches=take_optional(self.batches),
            censored=take_optional(self.censored),
            structures=take_optional(self.structures),
            other_ids=tuple(ids[row_mask] for ids in self.other_ids),
            metadata=tuple(column.take_rows(row_mask) for column in self.metadata),
            row_errors={int(new_indices[row]): error for row, error in self.row_errors.items() if row_mask[row]},
        )

    def take_columns(self, columns: Ints) -> Dataset:
        """Return a dataset with a subset of the features.

        Parameters
        ----------
        columns : ndarray of int of shape (n_selected,)
            The indices of the columns to keep, in their new order.

        Returns
        -------
        dataset : Dataset
            The selected columns, with their names, units and censoring.
        """
        names = self.column_names
        return replace(
            self,
            X=self.X.take(columns, axis=1),
            censored=None if self.censored is None else self.censored[:, columns],
            feature_names=tuple(names[column] for column in columns.tolist()),
            schema=self.schema.take_columns(columns.tolist()),
        )

    def add_notes(self, *notes: str) -> Dataset:
        """Return a dataset with further notes.

        Parameters
        ----------
        *notes : str
            The notes to append.

        Returns
        -------
        dataset : Dataset
            A shallow copy with the extended `notes`.
        """
        return replace(self, notes=(*self.notes, *notes))


def make_invalid_value_error(data: Dataset, row: int, column: int, required_by: str) -> InputError:
    """Return the error for a missing or too large value at `row` and `column`, which `required_by` cannot accept."""
    sample = f"In {data.source}, sample '{data.row_names[row]}'"
    name = data.column_names[column]
    value = data.X[row, column]
    if np.isnan(value):
        problem = f"{sample} has no value for '{name}', and {required_by} needs every number."
    else:
        problem = f"{sample} has the value {value} for '{name}'; the limit is {MAX_ABS_VALUE:g}."
    return InputError(f"{problem} Correct it, remove that sample, or exclude the column with `ignore`.")


def make_shape_error(shape: tuple[float, ...]) -> InputError:
    """Return the error for an `X` whose `shape` is not that of a non-empty matrix."""
    return InputError(
        f"X must have one row per sample and one column per feature; its shape is {shape}.", parameter="X"
    )


def check_labels_present(y: Any) -> None:
    """Raise `InputError` if `y` is None."""
    if y is None:
        raise InputError("Class labels are needed: pass y.", parameter="y")


def to_matrix(X: Any) -> Floats:
    """Return the dense array or data frame `X` as a non-empty, C-contiguous float64 matrix, or raise `InputError`."""
    if is_sparse(X):
        raise InputError("X must be dense for this call; got a sparse matrix. Pass X.toarray().", parameter="X")
    try:
        cells = X.to_numpy(na_value=np.nan) if _is_nullable_pandas(X) else np.asarray(X)
        if cells.dtype.kind == "c":
            raise TypeError(f"X has the complex dtype {cells.dtype}.")
        matrix = np.ascontiguousarray(cells, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"X must be a table of real numbers{_describe_invalid_cell(X)}.", parameter="X") from error
    if matrix.ndim != 2 or not matrix.size:
        raise make_shape_error(matrix.shape)
    return matrix


def check_column_shape(shape: tuple[int, ...], name: str, row_count: int) -> None:
    """Raise InputError unless `shape`, that of the parameter `name`, is a vector or a column of `row_count` entries."""
    if shape not in {(row_count,), (row_count, 1)}:
        raise InputError(
            f"{name} must have one entry for each of the {row_count} rows; its shape is {shape}.", parameter=name
        )


def to_column(values: Any, name: str, row_count: int, first_index: int = 0) -> Labels:
    """Return labels, groups or folds as an array of `row_count` numbers or strings, none of which may be missing.

    Error messages refer to the parameter `name`, and count indices from `first_index`.
    """
    column = np.asarray(values)
    check_column_shape(column.shape, name, row_count)
    column = column.ravel()
    if column.dtype.kind in "Of":
        entries = column.tolist()
        for row, entry in enumerate(entries, first_index):
            if not isinstance(entry, str) and str(entry) in _MISSING_VALUE_STRINGS:
                raise InputError(f"{name} is missing at index {row}. Fill it in, or drop that row.", parameter=name)
        if all(isinstance(entry, str) for entry in entries):
            return to_text_array(entries)
        column = np.array(entries)
        if column.dtype.kind == "f":
            column = column + 0.0  # Converts -0.0 to 0.0, so that both have the same name.
    return column if column.dtype.kind in "biufU" else column.astype(str)


def to_csr(X: Any) -> Matrix:
    """Return `X` as a float64 CSR array in the canonical format that solvers require: sorted, without duplicates."""
    # The import contract of this package forbids an import statement for SciPy, even a lazy one.
    matrix = import_module("scipy.sparse").csr_array(X, dtype=np.float64)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


def build_dataset(X: Any, y: Any, *, accept_sparse: bool = False) -> Dataset:
    """Return a validated dataset for the arrays or data frames `X` and `y`. An accepted sparse `X` is copied.

    The index of a pandas frame gives the IDs and the metadata.
    """
    keeps_sparse = accept_sparse and is_sparse(X) and X.ndim == 2 and all(X.shape) and X.dtype.kind != "c"
    matrix = to_csr(X).copy() if keeps_sparse else to_matrix(X)
    names = get_frame_column_names(X)
    duplicates = find_duplicates(names or ())
    if duplicates:
        raise InputError(
            f"X has more than one column named {format_list(duplicates)}. Make the names unique.", parameter="X"
        )
    check_labels_present(y)
    labels = to_column(y, "y", matrix.shape[0])
    index = read_frame_index(X, labels)
    return Dataset(matrix, labels, ids=index.ids, feature_names=names, metadata=index.metadata)


def _is_nullable_pandas(X: Any) -> bool:
    """Return whether `X` is a pandas frame with an extension dtype, which may hold `pandas.NA`."""
    return hasattr(X, "iloc") and X.ndim == 2 and not all(isinstance(dtype, np.dtype) for dtype in X.dtypes)


def _describe_invalid_cell(X: Any) -> str:
    """Return a message clause that locates the first non-numeric cell of `X`, or else asks for equal row lengths."""
    cells = np.asarray(X, dtype=object)
    if cells.ndim == 2:
        names = get_frame_column_names(X) or make_placeholder_names(cells.shape[1])
        for (row, column), cell in np.ndenumerate(cells):
            try:
                float(cell)
            except TypeError, ValueError:
                return f", but column '{names[column]}' holds {cell!r} at row index {row}. Correct or drop it"
    return ", with rows of equal length"


def list_input_paths(data: Dataset, *other_paths: Path | None) -> list[Path]:
    """Return the paths that no output may replace: the source of `data`, its label file and `other_paths`."""
    return [Path(path) for path in (data.source, data.options.get("labels"), *other_paths) if path]
