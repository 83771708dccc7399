"""Adapters that give other libraries' fitted estimators the `Transform` or `Predictor` interface.

A model file cannot store an adapter.
"""

from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np
lazy import pandas as pd  # type: ignore[import-untyped, import-not-found, unused-ignore]
lazy import polars as pl

from decisionplane.model.predictors.base import Prediction, Predictor, compute_margin
from decisionplane.model.transforms import Transform
from decisionplane.utils.arrays import Floats, Labels, Matrix

# Added to each probability, so that its logarithm is finite.
_PROBABILITY_OFFSET = 1e-3


@dataclass(frozen=True, eq=False)
class SklearnTransformAdapter(Transform):
    """Adapter for a fitted `transformer`."""

    transformer: Any

    def transform(self, X: Floats) -> Floats:
        return np.asarray(self.transformer.transform(X))


@dataclass(frozen=True, eq=False)
class SklearnClassifierAdapter(Predictor):
    """Base class of adapters for a fitted classifier. It restores `column_names`, and subclasses define the scores."""

    estimator: Any
    column_names: tuple[str, ...] | None

    def predict(self, X: Matrix) -> Labels:
        """Return the predicted class of each row."""
        return np.asarray(self.estimator.predict(attach_column_names(X, self.column_names)))

    def compute_probabilities(self, X: Matrix) -> Floats:
        """Return the output of `predict_proba`."""
        return np.asarray(self.estimator.predict_proba(attach_column_names(X, self.column_names)))

    def compute_decision_values(self, X: Matrix) -> Floats:
        """Return the output of `decision_function`."""
        return np.asarray(self.estimator.decision_function(attach_column_names(X, self.column_names)))


@dataclass(frozen=True, eq=False)
class SklearnBinaryAdapter(SklearnClassifierAdapter):
    """Adapter for a binary classifier. The distance is the absolute difference of the two scores."""

    def compute_scores(self, X: Matrix) -> Floats:
        if hasattr(self.estimator, "decision_function"):
            return np.outer(self.compute_decision_values(X), [0, 1])
        return self.compute_probabilities(X)

    def predict_details(self, X: Matrix) -> Prediction:
        scores = self.compute_scores(X)
        return Prediction(scores, np.abs(scores[:, 1] - scores[:, 0]))


@dataclass(frozen=True, eq=False)
class SklearnAdapter(SklearnClassifierAdapter):
    """Adapter for any classifier, which may have been fitted to a subset of `classes`."""

    classes: Labels

    @property
    def accepts_sparse(self) -> bool:
        return False

    def compute_scores(self, X: Floats) -> Floats:
        """Return the one-hot encoding of `predict`, which every classifier has and which defines its decision."""
        return np.asarray(self.predict(X)[:, None] == self.classes, dtype=float)

    def predict_details(self, X: Floats) -> Prediction:
        """Return the estimator's continuous scores, with the class from `predict` raised just above the maximum.

        If the estimator has no score per class, the scores are one-hot and the distance is NaN.
        """
        one_hot_scores = self.compute_scores(X)
        fitted_classes = getattr(self.estimator, "classes_", ())
        continuous_scores = self._compute_continuous_scores(X)
        if len(fitted_classes) < 2 or continuous_scores.shape[1] != len(fitted_classes):
            return Prediction(one_hot_scores, np.full(len(X), np.nan))
        # A class that was absent from the training set scores below every other class.
        scores = np.tile(continuous_scores.min(axis=1, keepdims=True) - 1, len(self.classes))
        scores[:, np.searchsorted(self.classes, fitted_classes)] = continuous_scores
        top_scores = np.nextafter(scores.max(axis=1, keepdims=True), np.inf)
        scores = np.where(one_hot_scores > 0, top_scores, scores)
        return Prediction(scores, compute_margin(scores))

    def _compute_continuous_scores(self, X: Floats) -> Floats:
        """Return the log probabilities, else the decision values, else an array with no columns."""
        if hasattr(self.estimator, "predict_proba"):
            return np.log(self.compute_probabilities(X) + _PROBABILITY_OFFSET)
        if not hasattr(self.estimator, "decision_function"):
            return np.empty((len(X), 0))
        decision_values = self.compute_decision_values(X)
        return decision_values[:, None] * [-0.5, 0.5] if decision_values.ndim == 1 else decision_values


def attach_column_names(X: Floats, column_names: tuple[str, ...] | None) -> Any:
    """Return `X` as a data frame for pipeline steps that select columns by name, or unchanged without `column_names`.

    The frame is a pandas one if pandas is installed, and otherwise a Polars one.
    """
    if column_names is None:
        return X
    if find_spec("pandas"):
        return pd.DataFrame(X, columns=column_names)
    return pl.DataFrame(X, column_names, orient="row")
