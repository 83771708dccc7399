"""The base class of linear classifiers that accept a Dask array without loading it into memory."""

from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from decisionplane.data.chunked.dask_arrays import (
    build_chunked_table,
    check_labels,
    map_chunks,
    rechunk_by_rows,
    resolve_chunk_sizes,
)
from decisionplane.data.underflow import check_column_underflow
from decisionplane.estimators.base import PlaneClassifier
from decisionplane.estimators.weighted import WeightedClassifier
from decisionplane.exceptions import InputError
from decisionplane.model.predictors.linear import LinearPredictor
from decisionplane.parallel.threads import limit_blas_threads
from decisionplane.utils.arrays import Floats, Labels, is_dask
lazy from decisionplane.solvers.out_of_core.sketch import TableSketch, build_table_sketch

# Attributes that are not sent to Dask workers: those that grow with the training set, and the column names, which the
# chunks do not have.
_LOCAL_ATTRIBUTES = (
    "support_",
    "support_vectors_",
    "dual_coef_",
    "_sample_weights",
    "_active_rows",
    "feature_names_in_",
)


class OutOfCoreClassifier(WeightedClassifier, PlaneClassifier):
    """Base class that fits a Dask array in passes over its chunks, and predicts for one lazily.

    Attributes
    ----------
    n_passes_ : int
        The number of passes over the data. Defined only if X was a Dask array.
    """

    def decision_function(self, X: ArrayLike) -> Floats:
        """Return the decision values of the samples.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask array} of shape (n_samples, n_features)
            The samples. A Dask array gives a lazy result.

        Returns
        -------
        scores : ndarray or Dask array of shape (n_samples,) or (n_samples, n_classes)
            For two classes, one value that is positive for `classes_[1]`. Otherwise one score per class.
        """
        return self._map_over_chunks("decision_function", X) if is_dask(X) else super().decision_function(X)

    def predict(self, X: ArrayLike) -> Labels:
        """Return the class with the highest score for each sample.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask array} of shape (n_samples, n_features)
            The samples. A Dask array gives a lazy result.

        Returns
        -------
        y_pred : ndarray or Dask array of shape (n_samples,)
            The predicted labels.
        """
        return self._map_over_chunks("predict", X) if is_dask(X) else super().predict(X)

    def assign(self, X: ArrayLike) -> Labels:
        """Return the labels of `predict` with dtype object. These classifiers reject no sample.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask array} of shape (n_samples, n_features)
            The samples. A Dask array gives a lazy result.

        Returns
        -------
        labels : ndarray or Dask array of shape (n_samples,)
            The predicted labels.
        """
        return self._map_over_chunks("assign", X) if is_dask(X) else super().assign(X)

    def signed_distance(self, X: ArrayLike) -> Floats:
        """Return the signed distance of each sample from the decision boundary, in the units of X.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask array} of shape (n_samples, n_features)
            The samples. A Dask array gives a lazy result.

        Returns
        -------
        distances : ndarray or Dask array of shape (n_samples,) or (n_samples, n_classes)
            For two classes, one distance that is positive for `classes_[1]`. Otherwise column k is the distance from
            the nearest plane between class k and another class, which is positive only for the predicted class.
        """
        return self._map_over_chunks("signed_distance", X) if is_dask(X) else super().signed_distance(X)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy of `predict` on the samples.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask array} of shape (n_samples, n_features)
            The samples.
        y : array-like of shape (n_samples,)
            The true labels.
        sample_weight : array-like of shape (n_samples,), default=None
            The weights of the samples. It must be None if X is a Dask array.

        Returns
        -------
        accuracy : float
            The weighted fraction of samples that are predicted correctly.
        """
        if not is_dask(X):
            return float(super().score(X, y, sample_weight))
        _check_no_sample_weight(sample_weight)
        dask_rows = resolve_chunk_sizes(X, "X")
        return float((self.predict(dask_rows) == check_labels(dask_rows, y)).mean())

    def _validate_and_fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None) -> Self:
        if not is_dask(X):
            self.__dict__.pop("n_passes_", None)
            return super()._validate_and_fit(X, y, sample_weight)
        _check_no_sample_weight(sample_weight)
        # Dask's workers use all cores, and idle BLAS threads would busy-wait on them.
        with limit_blas_threads(np.inf):
            return self._fit_in_passes(X, y)

    def _fit_in_passes(self, X: Any, y: Any) -> Self:
        """Fit to the Dask array `X`, and set the fitted attributes."""
        self._check_parameters()
        table = build_chunked_table(X, y)
        sketch = build_table_sketch(table)
        check_column_underflow("X", sketch.summary.column_min, sketch.summary.column_max)
        check_classification_targets(sketch.rows.y)
        classes = sketch.summary.classes
        class_weights = self._resolve_class_weights(classes, sketch.summary.class_counts.astype(np.float64))
        self.rule_ = self._fit_from_sketch(sketch, class_weights)
        self.classes_ = classes
        self.n_passes_ = table.pass_count
        self.n_features_in_ = sketch.rows.X.shape[1]
        self._column_names = None
        self.__dict__.pop("feature_names_in_", None)
        return self

    def _fit_from_sketch(self, sketch: TableSketch, class_weights: Floats) -> LinearPredictor:
        """Return the planes for the chunked table of `sketch`. `class_weights` has one entry per class."""
        raise NotImplementedError

    def _check_parameters(self) -> None:
        """Raise InputError if a parameter is invalid."""
        raise NotImplementedError

    def _map_over_chunks(self, method_name: str, X: Any) -> Floats:
        """Return a lazy Dask array of the results of the method `method_name` on each chunk of rows of `X`."""
        check_is_fitted(self)
        # A later fit does not affect the copy.
        worker_estimator = copy(self)
        for name in _LOCAL_ATTRIBUTES:
            worker_estimator.__dict__.pop(name, None)
        results: Floats = map_chunks(getattr(worker_estimator, method_name), rechunk_by_rows(X))
        return results


def _check_no_sample_weight(sample_weight: ArrayLike | None) -> None:
    """Raise InputError unless `sample_weight` is None, as a Dask array requires."""
    if sample_weight is not None:
        raise InputError(
            f"sample_weight must be None if X is a Dask array; got a {type(sample_weight).__name__}. "
            "Use class_weight, or load X into memory.",
            parameter="sample_weight",
        )
