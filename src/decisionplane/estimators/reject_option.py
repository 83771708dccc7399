"""The meta-estimator that adds a dead zone and an applicability domain to any classifier."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.utils import get_tags

from decisionplane.data.dataset import Dataset
from decisionplane.data.labels import encode_classes, find_target_label
from decisionplane.estimators.base import TargetClassifier
from decisionplane.estimators.pipelines import check_classifier, fit_predictor, get_target, merge_non_target_classes
from decisionplane.exceptions import InputError
from decisionplane.model.assessment import Assessment
from decisionplane.model.model import Model
from decisionplane.rejection.domain_fitter import DomainFitter
from decisionplane.rejection.threshold import (
    PredictionScales,
    RejectionOptions,
    RejectionThreshold,
    fit_rejection_threshold,
)
from decisionplane.resampling.design import SampleDesign
from decisionplane.resampling.folds import make_stratified_splits
from decisionplane.resampling.out_of_fold import concatenate_folds
from decisionplane.resampling.replicates.grouping import resolve_groups
from decisionplane.resampling.splitters import parse_fold_count
from decisionplane.utils.arrays import Floats, Ints, Labels, Matrix
from decisionplane.utils.parameters import is_number_between

_MIN_OUTSIDE_FRACTION = 1e-4
_MAX_OUTSIDE_FRACTION = 0.2


class RefusingClassifier(MetaEstimatorMixin, TargetClassifier):
    """Add a reject option to a classifier or pipeline.

    A row is rejected if it lies in the dead zone around a decision boundary, or outside the applicability domain.
    `predict` always returns the class with the highest score, while `assign` and `assess` report rejections.

    Parameters
    ----------
    estimator : estimator object
        The classifier or pipeline.
    max_error : float, default=None
        Widen the dead zone until at most this fraction of the accepted held-out rows is misclassified. In [0, 1), and
        mutually exclusive with `dead_zone`.
    dead_zone : float, default=None
        The width of the dead zone, in the units of `assess(X).distance`; 0 disables it. If this and `max_error` are
        both None, the zone covers the predictions whose error probability is at least 30 %.
    outside : float or None, default=0.02
        The fraction of new samples from the training distribution that should fall outside the domain, in
        [0.0001, 0.2]. None disables the domain.
    priors : {"equal", "empirical"}, array-like of shape (n_classes,) or dict, default=None
        The prior probability of each class.
    costs : array-like of shape (n_classes,) or dict, default=None
        The cost of misclassifying a sample of each class.
    cv : int, default=5
        The number of folds whose held-out scores determine the dead zone.

    Attributes
    ----------
    estimator_ : estimator object
        The clone of `estimator` fitted to all rows.
    dead_zone_ : float
        The width of the dead zone.
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    rule_ : Predictor
        The fitted predictor.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The feature names seen during `fit`. Defined only if `X` has column names that are all strings.
    """

    def __init__(
        self,
        estimator: Any,
        *,
        max_error: float | None = None,
        dead_zone: float | None = None,
        outside: float | None = 0.02,
        priors: Any = None,
        costs: Any = None,
        cv: int = 5,
    ) -> None:
        self.estimator = estimator
        self.max_error = max_error
        self.dead_zone = dead_zone
        self.outside = outside
        self.priors = priors
        self.costs = costs
        self.cv = cv

    def fit(self, X: ArrayLike, y: ArrayLike, groups: Any = None) -> Self:
        """Fit the dead zone by cross-validation, and the classifier and the domain to all rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training samples.
        y : array-like of shape (n_samples,)
            The class labels.
        groups : array-like of shape (n_samples,) or "none", default=None
            The group of each row; the rows of a group are replicates, and are held out together. None detects
            replicates from the data, and "none" treats all rows as independent. The groups are passed on if
            `estimator`, or its last step, takes them.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        check_classifier(self.estimator)
        self._check_outside_fraction()
        samples, targets = self._validate_training_set(X, y)
        self._check_other_classes_present(targets)
        original_classes, original_labels = encode_classes(targets)
        grouping = resolve_groups(Dataset(samples, feature_names=self._column_names), original_labels, groups)
        classes, labels = encode_classes(merge_non_target_classes(self.estimator, targets))
        is_merged = len(classes) < len(original_classes)
        design = SampleDesign(labels, grouping.codes)
        rejection_options = self._resolve_rejection_options(classes, design)
        threshold = self._fit_threshold(samples, classes, design, rejection_options)

        self.estimator_ = clone(self.estimator)
        predictor = fit_predictor(self.estimator_, samples, labels, classes, self._column_names, design.groups)
        domain = None
        if self.outside is not None:
            fitter = DomainFitter.from_training_set(samples, design, predictor)
            domain = fitter.fit_rows(np.ones(len(samples), bool), self.outside)
        scales = PredictionScales.from_predictor(predictor, samples, np.arange(len(samples)))
        rejecting_predictor = threshold.wrap_predictor(predictor, scales, rejection_options, domain)

        self._binarised_target = find_target_label(targets, get_target(self.estimator)) if is_merged else None
        self.rule_ = rejecting_predictor
        self.dead_zone_ = rejecting_predictor.width
        self.classes_ = classes
        return self

    def assess(self, X: ArrayLike) -> Assessment:
        """Score each row of `X`, and report whether its prediction is accepted.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The samples.

        Returns
        -------
        assessment : Assessment
            The predicted class, distance, status and reason of each row.
        """
        samples = self._validate_scoring_input(X)
        model = Model(self.rule_, self.classes_, feature_names=None, self_test_inputs=np.nan_to_num(samples[:1]))
        return model.assess(samples)

    def _check_other_classes_present(self, y: Labels) -> None:
        """Raise `InputError` if `estimator` models a target class, and `y` has no other class to set the dead zone."""
        target = get_target(self.estimator)
        if target is not None and (y == y[0]).all():
            raise InputError(
                f"y has only the class '{y[0]}', and a dead zone needs samples of other classes too. Fit the estimator "
                f"with target={target!r} directly: it rejects the samples beyond its limit.",
                parameter="y",
            )

    def _check_outside_fraction(self) -> None:
        """Raise `InputError` unless `outside` is None or within its bounds."""
        if self.outside is None or is_number_between(self.outside, _MIN_OUTSIDE_FRACTION, _MAX_OUTSIDE_FRACTION):
            return
        raise InputError(
            f"outside must be None or in [{_MIN_OUTSIDE_FRACTION}, {_MAX_OUTSIDE_FRACTION}]; got {self.outside!r}.",
            parameter="outside",
        )

    def _resolve_rejection_options(self, classes: Labels, design: SampleDesign) -> RejectionOptions:
        """Return the validated `max_error`, `dead_zone`, `priors` and `costs`."""
        rejection_options = RejectionOptions.from_parameters(
            classes,
            design.class_unit_counts,
            max_error=self.max_error,
            width=self.dead_zone,
            priors=self.priors,
            costs=self.costs,
        )
        if get_target(self.estimator) is not None:
            rejection_options.check_one_class_support()
        return rejection_options

    def _fit_threshold(
        self, X: Floats, classes: Labels, design: SampleDesign, rejection_options: RejectionOptions
    ) -> RejectionThreshold:
        """Return the threshold fitted to held-out predictions, which a fixed width without priors does not need."""
        fold_count = parse_fold_count(self.cv)
        if rejection_options.width is not None and rejection_options.cost_weighted_priors is None:
            return RejectionThreshold(None, 0.0)
        labels = design.labels

        def score_fold(train: Ints, test: Ints) -> tuple[Floats, Floats, Ints]:
            predictor = fit_predictor(
                clone(self.estimator), X[train], labels[train], classes, self._column_names, design.groups[train]
            )
            scales = PredictionScales.from_predictor(predictor, X, train)
            scores, distance = scales.normalise_prediction(predictor.predict_details(X[test]))
            return scores, distance, test

        splits = make_stratified_splits(X, labels, design.groups, fold_count)
        if not splits:
            raise InputError(
                'All rows are replicates of 1 sample, so none can be held out. Pass `groups="none"`.',
                parameter="groups",
            )
        scores, distance, rows = concatenate_folds(score_fold(train, test) for train, test in splits)
        return fit_rejection_threshold(scores, distance, labels[rows], design.row_weights[rows], rejection_options)

    def _validate_fit_input(self, X: Any, *y: Any, **options: Any) -> Any:
        return super()._validate_fit_input(X, *y, ensure_all_finite=self._finiteness_policy, **options)

    def _validate_scoring_input(self, X: ArrayLike) -> Matrix:
        return self._validate_predict_input(X, ensure_all_finite=self._finiteness_policy)

    @property
    def _finiteness_policy(self) -> bool | str:
        """The value of scikit-learn's `ensure_all_finite` option."""
        # The tags of a pipeline do not say whether it imputes.
        allows_nan = get_tags(self).input_tags.allow_nan or hasattr(self.estimator, "steps")
        return "allow-nan" if allows_nan else True

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        has_tags = hasattr(self.estimator, "__sklearn_tags__")
        tags.input_tags.allow_nan = has_tags and get_tags(self.estimator).input_tags.allow_nan
        return tags
