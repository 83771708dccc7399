"""Meta-estimators that extend a binary classifier, or a pipeline that ends in one, to several classes."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from decisionplane.data.labels import encode_classes
from decisionplane.estimators.base import BaseClassifier
from decisionplane.estimators.groups import fit_with_groups
from decisionplane.estimators.pipelines import check_classifier, flatten_pipeline, to_predictor
from decisionplane.estimators.sklearn_adapters import SklearnBinaryAdapter, attach_column_names
from decisionplane.exceptions import InputError
from decisionplane.model.predictors.base import Predictor, PredictorPipeline
from decisionplane.resampling.replicates.grouping import parse_groups
from decisionplane.solvers.multiclass import MulticlassScheme, fit_multiclass
from decisionplane.utils.arrays import Ints, Labels


class MulticlassWrapper(BaseClassifier):
    """Base class of the multiclass meta-estimators. With two classes, every scheme is equivalent to `estimator`."""

    _scheme: ClassVar[MulticlassScheme]
    _accepts_sparse = True

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: ArrayLike, y: ArrayLike, groups: Any = None) -> Self:
        """Fit a clone of `estimator` to each binary subproblem.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training samples. They may be sparse if `estimator` accepts sparse input.
        y : array-like of shape (n_samples,)
            The class labels.
        groups : array-like of shape (n_samples,), "none" or None, default=None
            An identifier that is equal for replicates. It is passed on if `estimator`, or its last step, takes it.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        check_classifier(self.estimator)
        samples, targets = self._validate_training_set(X, y)
        classes, labels = encode_classes(targets)
        group_ids = None if groups is None else parse_groups(groups, len(labels)).codes
        self.estimators_: list[Any] = []
        # Only the steps of a pipeline can need the column names.
        column_names = self._column_names if isinstance(self.estimator, Pipeline) else None
        uses_binary_labels = self._scheme == "ovr" and len(classes) > 2

        def fit_binary(rows: Ints | slice, binary_labels: Ints) -> Predictor:
            member_targets = binary_labels if uses_binary_labels else targets[rows]
            member = self._clone_member(classes, np.unique(member_targets))
            member_groups = None if group_ids is None else group_ids[rows]
            member_samples = attach_column_names(samples[rows], column_names)
            member = fit_with_groups(member, member_samples, member_targets, member_groups)
            self.estimators_.append(member)
            predictor = to_predictor(member)
            if predictor is None:
                return SklearnBinaryAdapter(member, column_names)
            if isinstance(predictor, PredictorPipeline) and not predictor.transforms:
                return predictor.predictor
            return predictor

        use_distances = not _has_comparable_scores(self.estimator)
        self.rule_ = fit_multiclass(self._scheme, fit_binary, labels, len(classes), use_distances=use_distances)
        self.classes_ = classes
        return self

    def _clone_member(self, classes: Labels, member_classes: Labels) -> Any:
        """Return a clone of `estimator` without the weights and priors of the classes not in `member_classes`."""
        member = clone(self.estimator)
        absent_classes = set(classes.tolist()) - set(member_classes.tolist())
        for name, value in member.get_params().items():
            if name.endswith(("class_weight", "priors")) and isinstance(value, Mapping) and len(classes) > 2:
                if self._scheme == "ovr":
                    raise InputError(
                        f"The estimator's {name} cannot be a dict in OneVsRest with more than two classes; "
                        f"got {value!r}. Weight the classes equally, or use OneVsOne.",
                        parameter="estimator",
                    )
                weights = {label: weight for label, weight in value.items() if label not in absent_classes}
                member.set_params(**{name: weights})
        return member

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = get_tags(self.estimator).input_tags.sparse
        return tags


class OneVsRest(MulticlassWrapper):
    """Fit each class against all others, and predict the class with the highest score.

    If the estimator's scores have an arbitrary scale, as those of linear programs and trees do, signed distances are
    compared instead. With two classes, this is equivalent to `estimator`.

    Parameters
    ----------
    estimator : estimator object
        A binary classifier, or a pipeline that ends in one. With more than two classes, its `class_weight` and
        `priors` cannot be dicts.

    Attributes
    ----------
    estimators_ : list of estimators
        The fitted clones: one per class, or a single one for two classes.
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    rule_ : Predictor
        The fitted predictor.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The feature names seen during `fit`. Defined only if `X` has column names that are all strings.
    """

    _scheme = "ovr"


class OneVsOne(MulticlassWrapper):
    """Fit each pair of classes, and predict the class with the most votes. The summed scores break ties.

    With two classes, this is equivalent to `estimator`.

    Parameters
    ----------
    estimator : estimator object
        A binary classifier, or a pipeline that ends in one.

    Attributes
    ----------
    estimators_ : list of n_classes * (n_classes - 1) / 2 estimators
        The fitted clones, for the pairs of class indices (0, 1), (0, 2), ..., (1, 2), ...
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    rule_ : Predictor
        The fitted predictor.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The feature names seen during `fit`. Defined only if `X` has column names that are all strings.
    """

    _scheme = "ovo"


class DecisionDAG(MulticlassWrapper):
    """Fit each pair of classes, and predict by eliminating one class at a time.

    Each round compares the first remaining class in sorted order with the last, until one is left. The score of a
    class is the number of rounds that it passes. With two classes, this is equivalent to `estimator`.

    Parameters
    ----------
    estimator : estimator object
        A binary classifier, or a pipeline that ends in one.

    Attributes
    ----------
    estimators_ : list of n_classes * (n_classes - 1) / 2 estimators
        The fitted clones, for the pairs of class indices (0, 1), (0, 2), ..., (1, 2), ...
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    rule_ : Predictor
        The fitted predictor.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The feature names seen during `fit`. Defined only if `X` has column names that are all strings.
    """

    _scheme = "dag"


def _has_comparable_scores(estimator: Any) -> bool:
    """Return whether different fits of `estimator` score on the same scale, which is assumed unless it says not."""
    *_, final_step = flatten_pipeline(estimator)
    # A parameter search forwards the scores of the estimator that it tunes.
    if hasattr(final_step, "refit"):
        return _has_comparable_scores(final_step.estimator)
    return getattr(final_step, "has_comparable_scores", True)
