"""`Model`, which validates and scores new samples, and `load_model`."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from decisionplane.data.alignment import align_dataset, select_columns_to_read
from decisionplane.data.columns import get_frame_column_names, make_placeholder_names
from decisionplane.data.dataset import MAX_ABS_VALUE, Dataset, to_matrix
from decisionplane.data.molecules import Molecules
from decisionplane.data.schema import INVERTED_SPECTRUM_MESSAGE, Schema
from decisionplane.exceptions import InputError
from decisionplane.model.assessment import Assessment
from decisionplane.model.domain import insert_column_name
from decisionplane.model.predictors.base import Prediction, Predictor, PredictorPipeline, Rejection
from decisionplane.model.serialization import (
    FORMAT_NAME,
    MODEL_FILE_NAME,
    ModelContents,
    read_contents,
    serialize_model,
)
from decisionplane.utils.arrays import Floats, Labels, Mask, Matrix, compute_sum_of_squares, is_sparse, to_dense
from decisionplane.utils.files import check_file_type, write_file
from decisionplane.utils.formatting import format_count, format_list
from decisionplane.utils.warnings import warn_caller

_MAX_MISSING_FRACTION = 0.5
_MAX_LISTED_COLUMNS = 3
_SELF_TEST_ROW_COUNT = 3
_SPARSE_BLOCK_CELLS = 1 << 20
# Wide enough for the longest status, "outside_domain".
_STATUS_DTYPE = "U14"


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A fitted predictor with the names of its input columns and classes.

    `study`, `to_model` and `load_model` create models.

    Attributes
    ----------
    rule : Predictor
        The fitted predictor, including its preprocessing.
    classes : ndarray of shape (n_classes,)
        The class names, in the order of the scores. Empty for a regression, which predicts numbers.
    feature_names : tuple of str or None
        The names of the input columns. None if the model was trained on an array, in which case it accepts only
        input without column names.
    self_test_inputs : ndarray of shape (n_rows, n_features)
        Synthetic rows, whose scores a saved model must reproduce when it is loaded.
    metadata : mapping of str to object
        How the model was created. It has no effect on predictions.
    schema : Schema
        The units of the input, and how the input is derived from spectra or structures.
    """

    rule: Predictor
    classes: Labels
    feature_names: tuple[str, ...] | None
    self_test_inputs: Floats
    metadata: Mapping[str, Any] = field(default_factory=dict)
    schema: Schema = field(default_factory=Schema)

    @property
    def column_names(self) -> tuple[str, ...]:
        """`feature_names`, or placeholder names if the model has none."""
        return self.feature_names or make_placeholder_names(self._feature_count)

    @property
    def _feature_count(self) -> int:
        return int(self.self_test_inputs.shape[1])

    def predict(self, X: Any) -> Labels:
        """Return the class with the highest score for each row of `X`.

        Each of the notes that `assess` would return is issued as a warning.

        Parameters
        ----------
        X : {array-like, sparse matrix, dataframe} of shape (n_samples, n_features), Dataset or list of str
            The samples, as for `assess`.

        Returns
        -------
        predicted : ndarray of shape (n_samples,)
            The predicted classes, or the predicted values of a regression.

        Raises
        ------
        InputError
            If the columns do not match the model's, or a row cannot be scored. `assess` scores the other rows.
        """
        assessment = self.assess(X)
        invalid_rows = np.flatnonzero(assessment.status == "bad_input")
        if len(invalid_rows):
            first_row = invalid_rows[0]
            raise InputError(
                f"{format_count(len(invalid_rows), 'row')} cannot be scored; at index {first_row}: "
                f"{assessment.reason[first_row]}. Use assess() to score the others."
            )
        for note in assessment.notes:
            warn_caller(note)
        return assessment.predicted.astype(self.classes.dtype if len(self.classes) else float)

    def assess(self, X: Any) -> Assessment:
        """Score each row of `X`, and report whether its prediction is accepted.

        Parameters
        ----------
        X : {array-like, sparse matrix, dataframe} of shape (n_samples, n_features), Dataset or list of str
            The samples. Named columns are matched by name, and others by position. A model trained on structures
            also accepts a list of SMILES.

        Returns
        -------
        assessment : Assessment
            One entry per row. A row that cannot be scored has the status "bad_input".

        Raises
        ------
        InputError
            If the columns do not match the model's.
        """
        if is_sparse(X) and X.ndim == 2 and X.shape[0]:
            return self._assess_sparse(X.tocsr())
        dataset = self.align_input(X)
        is_invalid, reasons = self._find_invalid_rows(dataset)
        for row, message in dataset.row_errors.items():
            is_invalid[row] = True
            reasons[row] = message
        assessment = self._assess_matrix(dataset.X_with_censoring, is_invalid, reasons)
        return replace(assessment, notes=dataset.notes)

    def align_input(self, X: Any) -> Dataset:
        """Convert `X` to a dataset that has the model's columns, in the model's order.

        Parameters
        ----------
        X : {array-like, dataframe} of shape (n_samples, n_features), Dataset or list of str
            The samples, as for `assess`.

        Returns
        -------
        dataset : Dataset
            The aligned samples. Its notes describe the alignment only.

        Raises
        ------
        InputError
            If the columns do not match the model's.
        """
        if self.schema.fingerprint and not isinstance(X, Dataset) and np.ndim(X) == 1:
            return _build_fingerprint_dataset(list(map(str, X)), self.schema.fingerprint, self.schema.is_standardised)
        input_names = X.feature_names if isinstance(X, Dataset) else get_frame_column_names(X)
        if input_names and self.feature_names:
            dataset = X if isinstance(X, Dataset) else _convert_frame(X, input_names, self.feature_names)
            return align_dataset(replace(dataset, notes=()), self.feature_names, self.schema)
        if input_names and input_names not in {self.column_names, tuple(map(str, range(len(input_names))))}:
            raise InputError(
                "This model has no column names, so it cannot check the order of named columns. Pass an array "
                "in the training order, or make the model from a data frame or with feature_names."
            )
        dataset = replace(X, notes=()) if isinstance(X, Dataset) else Dataset(to_matrix(X))
        column_count = dataset.X.shape[1]
        if column_count != self._feature_count:
            raise InputError(
                f"X has {format_count(column_count, 'column')}; the model needs {self._feature_count}.", parameter="X"
            )
        return dataset

    def to_json(self) -> str:
        """Serialize the model.

        Returns
        -------
        text : str
            The contents of the model file.

        Raises
        ------
        InputError
            If the model wraps an estimator from another library.
        """
        contents = ModelContents(
            predictor=self.rule,
            classes=self.classes,
            feature_names=self.feature_names,
            self_test_inputs=self.self_test_inputs,
            metadata=self.metadata,
            schema=self.schema,
        )
        return serialize_model(contents)

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write the model to a JSON file, which `load_model` reads.

        Parameters
        ----------
        path : str or path-like
            The file to write. An earlier model is replaced.
        overwrite : bool, default=False
            Whether to replace a file that is not a model.

        Raises
        ------
        InputError
            If the model wraps an estimator from another library, or if `path` is another kind of file and `overwrite`
            is False.
        """
        if not overwrite:
            check_file_type(Path(path), FORMAT_NAME, "a model")
        write_file(Path(path), self.to_json())

    def __repr__(self) -> str:
        outputs = f"classes {format_list(self.classes)}" if len(self.classes) else "regression"
        return f"<Model: {format_count(self._feature_count, 'feature')}, {outputs}>"

    def _assess_sparse(self, X: Matrix) -> Assessment:
        """Return the assessment of a CSR matrix, without converting all of it to a dense array."""
        row_count, column_count = X.shape
        if self.rule.accepts_sparse and column_count == self._feature_count and (np.abs(X.data) <= MAX_ABS_VALUE).all():
            return self._assess_matrix(X, np.zeros(row_count, bool), np.full(row_count, "", dtype=object))
        # Transforms such as centring make rows dense, so one block of rows is converted at a time.
        block_size = max(1, _SPARSE_BLOCK_CELLS // max(column_count, 1))
        block_arrays = [
            self.assess(to_dense(X[start : start + block_size])).row_arrays for start in range(0, row_count, block_size)
        ]
        return Assessment(*map(np.concatenate, zip(*block_arrays, strict=True)))  # type: ignore[arg-type]

    def _assess_matrix(self, X: Matrix, is_invalid: Mask, reasons: Labels) -> Assessment:
        """Return the assessment of the aligned rows `X`, updating `is_invalid` and `reasons` in place."""
        with np.errstate(all="ignore"):
            # A self-test row replaces each invalid row, so that the predictor receives valid input only.
            prediction = self.rule.predict_details(
                np.where(is_invalid[:, None], self.self_test_inputs[0], X) if is_invalid.any() else X
            )
        statuses = self._assign_statuses(X, prediction, is_invalid, reasons)
        predicted_labels = prediction.predicted_labels
        classes = self.classes.astype(object)
        predicted = classes[predicted_labels] if len(classes) else prediction.scores[:, 0].astype(object)
        predicted[is_invalid] = None
        top_scores = np.take_along_axis(prediction.scores, predicted_labels[:, None], axis=1)[:, 0]
        domain_distance = prediction.relative_domain_distance
        return Assessment(
            predicted=predicted,
            score=np.where(is_invalid, np.nan, top_scores),
            distance=np.where(is_invalid, np.nan, prediction.distance),
            status=statuses,
            reason=reasons,
            reach=np.where(is_invalid, np.nan, np.nan if domain_distance is None else domain_distance),
        )

    def _assign_statuses(self, X: Matrix, prediction: Prediction, is_invalid: Mask, reasons: Labels) -> Labels:
        """Return the status of each row, and add the rejections and scoring failures to `is_invalid` and `reasons`."""
        statuses = np.full(len(is_invalid), "accepted", dtype=_STATUS_DTYPE)
        inversion = Rejection(self.schema.is_inverted(X), "outside_domain", f"it is {INVERTED_SPECTRUM_MESSAGE}")
        for row_mask, status, reason in (*prediction.rejections, inversion):
            statuses[row_mask] = status
            is_rejected_valid_row = row_mask & ~is_invalid
            reasons[is_rejected_valid_row] = reason if isinstance(reason, str) else reason[is_rejected_valid_row]
        self._insert_column_names(reasons, (statuses == "outside_domain") & ~is_invalid)
        is_invalid |= statuses == "bad_input"
        for has_failed, reason in (
            (prediction.is_degenerate, "the row is flat or all zeros, so it cannot be normalised"),
            (~np.isfinite(prediction.scores).all(axis=1), "its values are too extreme to give a score"),
        ):
            reasons[has_failed & ~is_invalid] = reason
            is_invalid |= has_failed
        return np.where(is_invalid, "bad_input", statuses)

    def _insert_column_names(self, reasons: Labels, is_outside: Mask) -> None:
        """Replace the column references in the `reasons` of the rows in `is_outside`, in place."""
        # A domain that follows the transforms of a pipeline does not refer to the input columns.
        is_preprocessed = isinstance(self.rule, PredictorPipeline) and bool(self.rule.transforms)
        if is_preprocessed or self.feature_names:
            column_names = None if is_preprocessed else self.feature_names
            reasons[is_outside] = [insert_column_name(reason, column_names) for reason in reasons[is_outside]]

    def _find_invalid_rows(self, dataset: Dataset) -> tuple[Mask, Labels]:
        """Return a mask of the rows with out-of-range values or missing values that cannot be imputed, and reasons.

        A valid row has a reason too if some of its values will be imputed.
        """
        X = dataset.X
        is_invalid = np.zeros(len(X), bool)
        reasons = np.full(len(X), "", dtype=object)
        if compute_sum_of_squares(X) <= MAX_ABS_VALUE**2:
            return is_invalid, reasons
        is_in_range = (X.max(axis=1) <= MAX_ABS_VALUE) & (X.min(axis=1) >= -MAX_ABS_VALUE)
        column_names = np.array(self.column_names)

        def format_columns(column_mask: Mask) -> str:
            return format_list(column_names[column_mask], _MAX_LISTED_COLUMNS)

        for row in np.flatnonzero(~is_in_range):
            is_nan = np.isnan(X[row])
            is_extreme = np.abs(X[row]) > MAX_ABS_VALUE
            is_missing = is_nan if dataset.censored is None else is_nan & (dataset.censored[row] == 0)
            if is_extreme.any():
                is_invalid[row] = True
                reasons[row] = f"infinite or impossibly large value in {format_columns(is_extreme)}"
            elif self.rule.accepts_missing and is_missing.mean() <= _MAX_MISSING_FRACTION and not is_nan.all():
                reasons[row] = _format_imputation_reason(is_missing, is_censored=is_nan & ~is_missing)
            elif is_missing.any():
                is_invalid[row] = True
                reasons[row] = f"no value in {format_columns(is_missing)}"
            else:
                is_invalid[row] = True
                reasons[row] = f"beyond a limit that is not stated in {format_columns(is_nan)}"
        return is_invalid, reasons


def _format_imputation_reason(is_missing: Mask, is_censored: Mask) -> str:
    """Return the reason that states how many missing and censored values of one row are imputed."""
    masks_by_noun = {"missing value": is_missing, "censored value": is_censored}
    counts = " and ".join(format_count(mask.sum(), noun) for noun, mask in masks_by_noun.items() if mask.any())
    return f"{counts} filled in from the training data"


def _build_fingerprint_dataset(smiles: list[str], fingerprint: str, standardise: bool) -> Dataset:
    """Return the fingerprints of `smiles` as a dataset, with a row error for each invalid structure."""
    molecules = Molecules(smiles)
    invalid_rows = np.flatnonzero(~molecules.is_valid).tolist()
    row_errors = {row: f"'{smiles[row]}' is not a valid SMILES" for row in invalid_rows}
    return Dataset(molecules.compute_fingerprints(fingerprint, standardise=standardise), row_errors=row_errors)


def _convert_frame(frame: Any, column_names: tuple[str, ...], feature_names: tuple[str, ...]) -> Dataset:
    """Return the columns of a pandas or Polars `frame` that are needed for `feature_names`, as a dataset."""
    if column_names != feature_names:
        column_indices = select_columns_to_read(feature_names, column_names, "X")
        if column_indices is not None:
            frame = getattr(frame, "iloc", frame)[:, column_indices]
    return Dataset(to_matrix(frame), feature_names=get_frame_column_names(frame), source="X")


def generate_self_test_inputs(centre: Floats, scale: Floats) -> Floats:
    """Return reproducible random rows within `centre` +/- `scale`, which disclose no training sample."""
    noise = np.random.default_rng(0).uniform(-1, 1, (_SELF_TEST_ROW_COUNT, len(centre)))
    rows: Floats = centre + scale * noise
    return rows


def load_model(path: str | PathLike[str]) -> Model:
    """Read a model file, and verify its checksum and self-test.

    Parameters
    ----------
    path : str or path-like
        A model file, or a directory that contains `model.json`, such as the output directory of a study.

    Returns
    -------
    model : Model
        The saved model.

    Raises
    ------
    InputError
        If the file cannot be read, is damaged, or has a newer format version than this release supports.
    """
    model_path = Path(path)
    if model_path.is_dir():
        model_path /= MODEL_FILE_NAME
    return Model(*read_contents(model_path))
