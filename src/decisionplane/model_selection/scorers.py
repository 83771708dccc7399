"""Applying a scikit-learn scorer once to the pooled held-out predictions of each label permutation."""

from collections.abc import Callable
from inspect import signature
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.utils.metaestimators import available_if

from decisionplane.exceptions import InputError
from decisionplane.metrics.classification import round_scores
from decisionplane.resampling.design import SampleDesign
from decisionplane.utils.arrays import Floats, Ints, Labels, make_row_blocks


class _PrecomputedClassifier(ClassifierMixin, BaseEstimator):
    """A proxy for a fitted `estimator`, whose methods ignore `X` and return `get_output(method_name)`."""

    def __init__(self, estimator: Any, classes: Labels, get_output: Callable[[str], Any]) -> None:
        self.estimator = estimator
        self.classes = classes
        self.get_output = get_output
        self.classes_ = classes

    def predict(self, X: Any) -> Any:
        return self.classes_[self.get_output("predict")]

    @available_if(lambda self: hasattr(self.estimator, "decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Any:
        return self.get_output("decision_function")

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        return self.get_output("predict_proba")


def compute_pooled_scores(
    scoring: Any,
    estimator: Any,
    X: Floats,
    classes: Labels,
    design: SampleDesign,
    labels: Ints,
    get_outputs: Callable[[str], Any],
) -> Floats:
    """Return the score of each label permutation, which is a row of `labels`.

    `get_outputs(method)` returns the held-out outputs of that estimator method for all permutations.
    """
    if isinstance(scoring, str) and scoring == "balanced_accuracy":
        return _compute_weighted_accuracies(get_outputs("predict"), labels, design.class_weights, design.row_weights)
    if isinstance(scoring, str) and scoring == "accuracy":
        uniform_weights = np.full(len(classes), 1 / len(design.unit_first_rows))
        return _compute_weighted_accuracies(get_outputs("predict"), labels, uniform_weights, design.row_weights)
    if not callable(scoring) and scoring not in get_scorer_names():
        raise InputError(
            f"scoring must be a scikit-learn scorer or its name, such as 'f1_macro'; got {scoring!r}.",
            parameter="scoring",
        )
    scorer = get_scorer(scoring)
    uses_weights = "sample_weight" in signature(scorer).parameters and (design.row_weights != 1).any()
    scorer_options = {"sample_weight": design.row_weights} if uses_weights else {}

    def score_permutation(index: int) -> Any:
        classifier = _PrecomputedClassifier(estimator, classes, lambda method: get_outputs(method)[index])
        return scorer(classifier, X, classes[labels[index]], **scorer_options)

    return np.array([score_permutation(index) for index in range(len(labels))], dtype=float)


def _compute_weighted_accuracies(
    predicted_labels: Ints, labels: Ints, class_weights: Floats, row_weights: Floats
) -> Floats:
    """Return, for each permutation, the sum of class weight times row weight over the correctly predicted rows."""
    is_correct = predicted_labels == labels
    partial_sums = [
        (is_correct[:, rows] * class_weights[labels[:, rows]]) @ row_weights[rows]
        for rows in make_row_blocks(len(row_weights))
    ]
    return round_scores(np.sum(partial_sums, axis=0))
