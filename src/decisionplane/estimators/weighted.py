"""Base classes of the classifiers that take class or sample weights, and validation of their parameters."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from decisionplane.data.labels import encode_classes
from decisionplane.estimators.base import BaseClassifier, check_value_magnitude
from decisionplane.estimators.convergence import ConvergenceMixin
from decisionplane.exceptions import InputError
from decisionplane.model.predictors.base import Predictor
from decisionplane.solvers.linear.class_means import compute_balancing_factors
from decisionplane.utils.arrays import Floats, Ints, Labels, Matrix
from decisionplane.utils.formatting import format_list
from decisionplane.utils.parameters import MAX_POSITIVE_PARAMETER, check_integer, is_positive


class WeightedClassifier(ConvergenceMixin, BaseClassifier):
    """Base class of classifiers with a `class_weight` parameter. A subclass implements `_fit_weighted_predictor`.

    `class_weight` is None, "balanced", or a dict of positive weights by class, in which an absent class has weight 1.
    """

    _accepts_sparse = True
    class_weight: Any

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
        return self._validate_and_fit(X, y, None)

    def _validate_and_fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None) -> Self:
        """Validate the training set, set `rule_` and `classes_`, and return the estimator."""
        samples, labels, classes, weights = self._prepare_weighted_set(X, y, sample_weight)
        self.rule_ = self._fit_weighted_predictor(samples, labels, classes, weights)
        self.classes_ = classes
        self._warn_if_scale_prevents_fit(samples)
        return self

    def _prepare_weighted_set(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None
    ) -> tuple[Matrix, Ints, Labels, Floats]:
        """Return the rows with a non-zero weight, their labels, the classes, and sample weight times class weight.

        This also sets `_input_row_count`, and the selector `_active_rows` and `_sample_weights` of those rows.
        """
        samples, targets = self._validate_training_set(X, y)
        sample_weights = resolve_sample_weights(sample_weight, len(targets))
        check_value_magnitude("X", samples)
        self._input_row_count = len(targets)
        # A row of weight 0 must have exactly the effect of an absent row.
        self._active_rows = slice(None) if sample_weights.all() else np.flatnonzero(sample_weights)
        classes, labels = encode_classes(targets[self._active_rows])
        self._sample_weights = sample_weights[self._active_rows]
        class_weights = self._resolve_class_weights(classes, np.bincount(labels, self._sample_weights))
        if not isinstance(self._active_rows, slice):
            samples = samples[self._active_rows]
        return samples, labels, classes, self._sample_weights * class_weights[labels]

    def _to_input_indices(self, row_indices: Ints) -> Ints:
        """Convert indices among the rows with a non-zero weight to indices into the `X` passed to `fit`."""
        return row_indices if isinstance(self._active_rows, slice) else self._active_rows[row_indices]

    def _fit_weighted_predictor(self, X: Matrix, labels: Ints, classes: Labels, weights: Floats) -> Predictor:
        """Return the predictor fitted to `X`, to `labels` that index `classes`, and to the positive row `weights`."""
        raise NotImplementedError

    def _resolve_class_weights(self, classes: Labels, class_totals: Floats) -> Floats:
        """Return `class_weight` as one weight per class. `class_totals` holds each class's total sample weight."""
        class_weight = self.class_weight
        if class_weight is None:
            return np.ones(len(classes))
        if isinstance(class_weight, str) and class_weight == "balanced":
            return compute_balancing_factors(class_totals)
        if isinstance(class_weight, Mapping):
            class_names = classes.tolist()
            weights = [class_weight.get(name, 1.0) for name in class_names]
            # As in scikit-learn, an unknown key together with a class that has no weight is treated as a misspelling.
            has_valid_keys = set(class_weight) <= set(class_names) or set(class_weight) >= set(class_names)
            if has_valid_keys and all(map(is_positive, weights)):
                return np.array(weights, dtype=float)
        raise InputError(
            "class_weight must be None, 'balanced', or a dict of positive weights for the classes "
            f"{format_list(classes)}; got {class_weight!r}.",
            parameter="class_weight",
        )


class SampleWeightedClassifier(WeightedClassifier):
    """Base class of weighted classifiers whose `fit` also takes `sample_weight`."""

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the classifier.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training samples. To scale them, put a transformer before the classifier in a pipeline.
        y : array-like of shape (n_samples,)
            The class labels.
        sample_weight : array-like of shape (n_samples,), default=None
            The non-negative weight of each row. A row of weight 2 has the effect of two copies of that row.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        return self._validate_and_fit(X, y, sample_weight)


def resolve_class_counts(name: str, value: Any, classes: Labels, minimum: int = 1) -> Ints:
    """Return one integer of at least `minimum` per class, from a `value` that is one integer or a dict by class."""
    counts = []
    for class_name in classes.tolist():
        count = value.get(class_name) if isinstance(value, Mapping) else value
        counts.append(check_integer(f"{name} for class '{class_name}'", count, minimum))
    return np.array(counts)


def resolve_sample_weights(sample_weight: ArrayLike | None, row_count: int) -> Floats:
    """Return `sample_weight` as a validated array of `row_count` floats, which are all 1 if it is None."""
    weights = np.ones(row_count) if sample_weight is None else np.asarray(sample_weight, dtype=float)
    requirement = f"sample_weight must hold {row_count} finite weights, none negative and not all zero"
    if weights.shape != (row_count,):
        raise InputError(f"{requirement}; got shape {weights.shape}.", parameter="sample_weight")
    if not (weights.max() <= MAX_POSITIVE_PARAMETER and weights.min() >= 0 and weights.any()):
        raise InputError(
            f"{requirement}; got values from {weights.min():g} to {weights.max():g}.", parameter="sample_weight"
        )
    return weights
