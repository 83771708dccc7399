"""Base classes of the estimators: input validation, and prediction with the fitted predictor."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data
lazy from sklearn.metrics import accuracy_score

from decisionplane.data.class_values import parse_priors
from decisionplane.data.columns import get_frame_column_names, match_columns
from decisionplane.data.dataset import MAX_ABS_VALUE, to_column, to_csr
from decisionplane.data.labels import binarise_labels, encode_classes
from decisionplane.data.underflow import check_underflow
from decisionplane.exceptions import InputError
from decisionplane.model.predictors.base import Predictor
from decisionplane.model.predictors.linear import LinearPredictor
from decisionplane.preprocessing.recipe import Stage
from decisionplane.solvers.linear.batched import BatchedPlaneSolver
from decisionplane.solvers.linear.class_means import Priors
from decisionplane.utils.arrays import Floats, Ints, Labels, Matrix, compute_sum_of_squares, is_sparse
from decisionplane.utils.warnings import warn_caller

# Above this limit, squares and their sums overflow. Transformers accept values up to it, so that they can rescale them.
_MAX_TRANSFORMABLE_VALUE = 1e150
# Below this root mean square, a penalty that suits values near 1 can outweigh the data.
_SMALL_SCALE = 1e-2
# A sample of this size usually shows that the predictions vary, without predicting every row.
_SCREENED_ROW_COUNT = 64


class ValidatingEstimator(BaseEstimator):
    """Base class that validates input as scikit-learn does, and also matches column names that are numbers."""

    def _validate_fit_input(self, X: Any, *y: Any, **options: Any) -> Any:
        """Record the column names of `X`, and return the result of `validate_data` in float64."""
        self._column_names = get_frame_column_names(X)
        validated = validate_data(self, X, *y, dtype=np.float64, **options)
        samples = validated[0] if y else validated
        check_value_magnitude("X", samples, _MAX_TRANSFORMABLE_VALUE)
        check_underflow("X", samples, self._column_names)
        return validated

    def _validate_predict_input(self, X: Any, **options: Any) -> Floats:
        """Check that the estimator is fitted, and return `X` in float64 with the columns in their training order."""
        check_is_fitted(self)
        training_names = self._column_names
        if training_names is None and _is_finite_float_matrix(X) and X.shape[1] == self.n_features_in_:
            return np.asarray(X)
        input_names = get_frame_column_names(X)
        # scikit-learn checks the names itself if they are strings, in which case it has set `feature_names_in_`.
        if input_names and training_names and input_names != training_names and not hasattr(self, "feature_names_in_"):
            column_order = match_columns(training_names, input_names, "X")
            X = np.asarray(X)[:, column_order]
        validated: Floats = validate_data(self, X, reset=False, dtype=np.float64, **options)
        return validated


class BaseClassifier(ClassifierMixin, ValidatingEstimator):
    """Base class of classifiers whose `fit` produces a `Predictor`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    rule_ : Predictor
        The fitted predictor, which a model file can store.
    """

    # Whether the scores of different fits are on the same scale.
    has_comparable_scores = True
    _accepts_sparse = False
    classes_: Labels
    rule_: Predictor

    def make_batched_solver(self, classes: Labels) -> BatchedPlaneSolver | None:
        """Return a solver that fits this estimator's planes for many label permutations at once.

        Parameters
        ----------
        classes : ndarray of shape (n_classes,)
            The class labels, sorted.

        Returns
        -------
        solver : BatchedPlaneSolver or None
            None if the estimator has no batched form.
        """
        return None

    def make_batched_stages(self) -> tuple[Stage, ...]:
        """Return the preprocessing that precedes the solver of `make_batched_solver`.

        Returns
        -------
        stages : tuple of callable
            Functions that each fit a transform to the rows, without their labels.
        """
        return ()

    def decision_function(self, X: ArrayLike) -> Floats:
        """Compute the scores of the rows of `X`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The samples.

        Returns
        -------
        scores : ndarray of shape (n_samples,) or (n_samples, n_classes)
            For two classes, the score of `classes_[1]` minus that of `classes_[0]`. Otherwise one score per class.
        """
        return _collapse_binary_axis(self._compute_scores(X))

    def predict(self, X: ArrayLike) -> Labels:
        """Predict the class of each row of `X`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The samples.

        Returns
        -------
        predicted : ndarray of shape (n_samples,)
            The class with the highest score.
        """
        X = self._validate_scoring_input(X)
        predicted_labels = self.rule_.predict_labels(X)
        predicted: Labels = self.classes_[predicted_labels]
        return predicted

    def assign(self, X: ArrayLike) -> Labels:
        """Predict the class of each row of `X`, or None where the row is rejected.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The samples.

        Returns
        -------
        assigned : ndarray of shape (n_samples,), dtype=object
            The class with the highest score, or None if a threshold, a rejection zone or a class limit rejects the row.
        """
        X = self._validate_scoring_input(X)
        prediction = self.rule_.predict_details(X)
        assigned: Labels = self.classes_.astype(object)[prediction.predicted_labels]
        assigned[prediction.is_rejected] = None
        return assigned

    def _validate_training_set(self, X: Any, y: ArrayLike) -> tuple[Matrix, Labels]:
        """Return `X` as a float64 array or CSR matrix, and `y` as an array of class labels."""
        if _is_finite_float_matrix(X) and type(y) is np.ndarray and y.shape == X.shape[:1] and y.dtype.kind in "biU":
            # This input always passes scikit-learn's checks, which take as long as a small fit.
            self.__dict__.pop("feature_names_in_", None)
            self._column_names = None
            self.n_features_in_ = X.shape[1]
            check_underflow("X", X)
            return X, y
        X, targets = self._validate_fit_input(X, y, accept_sparse=self._sparse_format)
        check_classification_targets(targets)
        if is_sparse(X):
            X = to_csr(X)
        return X, targets

    def _warn_if_scale_prevents_fit(self, X: Matrix) -> None:
        """Warn if the training rows `X` have small values, and a penalised `rule_` predicts one class for them all."""
        if not (hasattr(self, "C") or getattr(self, "alpha", None)):
            return
        scale = _compute_root_mean_square(X)
        if not 0 < scale < _SMALL_SCALE:
            return
        sample = X[:: 1 + X.shape[0] // _SCREENED_ROW_COUNT]
        if all(np.ptp(self.rule_.predict_labels(rows)) == 0 for rows in (sample, X)):
            warn_caller(
                f"Every training row gets the same class. The values of X are only about {scale:.0e}, so a penalty "
                "may outweigh them. Put Autoscale() before the classifier."
            )

    def _compute_scores(self, X: ArrayLike) -> Floats:
        """Validate `X`, and return its class scores, of shape (n_samples, n_classes)."""
        X = self._validate_scoring_input(X)
        return self.rule_.compute_scores(X)

    def _validate_scoring_input(self, X: ArrayLike) -> Matrix:
        """Return `X` validated for `rule_`."""
        return self._validate_predict_input(X, accept_sparse=self._sparse_format)

    @property
    def _sparse_format(self) -> str | bool:
        """The value of scikit-learn's `accept_sparse` option."""
        return "csr" if self._accepts_sparse else False

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "rule_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self._accepts_sparse
        return tags


class TargetClassifier(BaseClassifier):
    """Base class of classifiers that may predict "not TARGET" for all classes other than one."""

    # The target if the other class is "not TARGET", and otherwise None.
    _binarised_target: Any

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy of `predict`, in which "not TARGET" is right for every class other than the target.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The samples.
        y : array-like of shape (n_samples,)
            The true labels.
        sample_weight : array-like of shape (n_samples,), default=None
            The weights of the samples.

        Returns
        -------
        accuracy : float
            The weighted fraction of samples that are predicted correctly.
        """
        check_is_fitted(self)
        if self._binarised_target is None:
            return float(super().score(X, y, sample_weight))
        predicted = self.predict(X).astype(str)
        expected = binarise_labels(to_column(y, "y", len(predicted)), self._binarised_target)
        return float(accuracy_score(expected, predicted, sample_weight=sample_weight))


class PlaneClassifier(BaseClassifier):
    """Base class of linear classifiers.

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        The weights: one plane for two classes, positive towards `classes_[1]`, and otherwise one per class.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        The constant term of each plane.
    """

    rule_: LinearPredictor

    @property
    def coef_(self) -> Floats:
        """The weights, of shape (1, n_features) for two classes and otherwise (n_classes, n_features)."""
        feature_count = len(self.rule_.centre)
        return _collapse_binary_axis(self.rule_.weights.T).T.reshape(-1, feature_count)

    @property
    def intercept_(self) -> Floats:
        """The constant terms, of shape (1,) for two classes and otherwise (n_classes,)."""
        class_intercepts = self.rule_.offsets - self.rule_.weights @ self.rule_.centre
        return np.atleast_1d(_collapse_binary_axis(class_intercepts))

    def signed_distance(self, X: ArrayLike) -> Floats:
        """Compute the signed distance from each row of `X` to the decision boundary, in the units of `X`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The samples.

        Returns
        -------
        distances : ndarray of shape (n_samples,) or (n_samples, n_classes)
            For two classes, the distance to the plane, positive towards `classes_[1]`. Otherwise column k is the
            distance to the nearest plane between class k and another class, and is positive only for the predicted
            class.
        """
        scores = self._compute_scores(X)
        row_count, class_count = scores.shape
        distances = np.column_stack(
            [self.rule_.compute_signed_distance(scores, np.full(row_count, label)) for label in range(class_count)]
        )
        return distances[:, 1] if class_count == 2 else distances


class PriorsClassifier(BaseClassifier):
    """Base class of classifiers with a `priors` parameter. A subclass implements `_fit_predictor`."""

    priors: Any

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the classifier.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training samples. To scale them, put a transformer before the classifier in a pipeline.
        y : array-like of shape (n_samples,)
            The class labels.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        X, targets = self._validate_training_set(X, y)
        classes, labels = encode_classes(targets)
        check_value_magnitude("X", X)
        self.rule_ = self._fit_predictor(X, labels, classes)
        self.classes_ = classes
        self._warn_if_scale_prevents_fit(X)
        return self

    def _fit_predictor(self, X: Matrix, labels: Ints, classes: Labels) -> Predictor:
        """Return the predictor fitted to the validated `X` and to `labels`, which are indices into `classes`."""
        raise NotImplementedError

    def _resolve_priors(self, classes: Labels) -> Priors:
        """Return `priors` as "equal", "empirical", or one probability per class."""
        priors = parse_priors(self.priors, classes, allow_other_keys=True)
        if isinstance(priors, str):
            return priors
        return tuple((priors / priors.sum()).tolist())


class ClassMeansClassifier(PriorsClassifier, PlaneClassifier):
    """Base class of linear classifiers that depend on the labels only through the class means."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the classifier, and warn if the class means coincide.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training samples. To scale them, put a transformer before the classifier in a pipeline.
        y : array-like of shape (n_samples,)
            The class labels.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        super().fit(X, y)
        if not self.rule_.weights.any():
            warn_caller("The class centroids coincide, so every row gets the same class.")
        return self


def check_value_magnitude(name: str, X: Matrix, limit: float = MAX_ABS_VALUE) -> None:
    """Raise `InputError` for the parameter `name` if the root mean square of `X` is above `limit`."""
    if _compute_root_mean_square(X) > limit:
        raise InputError(f"{name} holds values beyond {limit:g}. Correct them, or change their units.", parameter=name)


def _compute_root_mean_square(X: Matrix) -> float:
    """Return the root mean square of the stored values of `X`, in which NaN counts as 0."""
    values = X.data if is_sparse(X) else X.ravel("K")
    sum_of_squares = compute_sum_of_squares(values)
    if math.isnan(sum_of_squares):
        sum_of_squares = compute_sum_of_squares(values[~np.isnan(values)])
    return math.sqrt(sum_of_squares / max(values.size, 1))


def _is_finite_float_matrix(X: Any) -> bool:
    """Return whether `X` is a non-empty, C-contiguous float64 matrix whose sum of squares is finite."""
    is_contiguous_matrix = type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.flags.c_contiguous
    return is_contiguous_matrix and X.dtype == np.float64 and bool(np.isfinite(compute_sum_of_squares(X)))


def _collapse_binary_axis(class_values: Floats) -> Floats:
    """Return second minus first along the last axis if its length is 2, and otherwise `class_values` unchanged."""
    if class_values.shape[-1] != 2:
        return class_values
    differences: Floats = class_values[..., 1] - class_values[..., 0]
    return differences
