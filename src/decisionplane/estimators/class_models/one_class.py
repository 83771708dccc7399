"""Class models, which can reject a sample from every class: SIMCA and CAIMAN."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from decisionplane.data.dataset import Dataset, to_column
from decisionplane.data.labels import binarise_labels, find_target_label, format_complement_label
from decisionplane.estimators.base import TargetClassifier, check_value_magnitude
from decisionplane.estimators.weighted import resolve_class_counts
from decisionplane.exceptions import InputError
from decisionplane.model.predictors.base import PredictorPipeline
from decisionplane.model.predictors.class_models import (
    ClassLimitPredictor,
    ClassModelPredictor,
    Ellipsoid,
    LeveragePredictor,
)
from decisionplane.resampling.design import SampleDesign
from decisionplane.resampling.replicates.grouping import resolve_groups
from decisionplane.solvers.class_models.caiman import (
    compute_training_leverages,
    find_best_leverage_limit,
    fit_leverage_model,
)
from decisionplane.solvers.class_models.scatter import drop_constant_columns
from decisionplane.solvers.class_models.simca import SIMCAClassFit, fit_class_model, fit_robust_class_model
from decisionplane.utils.arrays import Floats, Ints, Labels, Mask, encode_values
from decisionplane.utils.formatting import format_count
from decisionplane.utils.parameters import check_choice, check_number_between

_MIN_ALPHA = 1e-12
_MAX_ALPHA = 0.999
# CAIMAN's limit is this multiple of the class's mean leverage, which is its column count divided by its sample count.
_LEVERAGE_LIMIT_FACTOR = 3


class ClassModelClassifier(TargetClassifier):
    """Base class of classifiers that give each class an acceptance limit.

    If `target` is set or y has one class, only that class is modelled, and `predict` returns it for the samples within
    its limit. For all others it returns the second class if y has exactly two, and otherwise "not TARGET".

    With several modelled classes, `predict` returns the best. `accepts`, `assign` and a saved model apply the limits.
    """

    has_comparable_scores = False
    target: Any
    rule_: PredictorPipeline

    def reduced_distances(self, X: ArrayLike) -> Floats:
        """Return the distance of each sample from each modelled class, divided by the limit of that class.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The samples.

        Returns
        -------
        distances : ndarray of shape (n_samples, n_modelled_classes)
            The reduced distances. A class accepts values up to 1.
        """
        rows = self._validate_predict_input(X)
        assert isinstance(self.rule_.predictor, ClassModelPredictor)
        distances, _ = self.rule_.predictor.compute_distances_and_scores(self.rule_.preprocess_rows(rows))
        return distances

    def accepts(self, X: ArrayLike) -> Mask:
        """Return whether each modelled class accepts each sample.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The samples.

        Returns
        -------
        is_accepted : ndarray of bool of shape (n_samples, n_modelled_classes)
            True where the sample is within the limit of the class.
        """
        return self.reduced_distances(X) <= 1

    def _prepare_training_set(self, X: ArrayLike, y: ArrayLike) -> tuple[Floats, Ints, Labels, int | None]:
        """Return the validated rows, their encoded labels, the classes, and the index of the target class or None.

        This also sets `_binarised_target`.
        """
        rows, class_names = self._validate_training_set(X, y)
        check_value_magnitude("X", rows)
        classes, labels = np.unique(class_names, return_inverse=True)
        self._binarised_target = None
        if self.target is None and len(classes) > 1:
            return rows, labels, classes, None
        target_name = classes[0] if self.target is None else find_target_label(classes, self.target)
        if len(classes) == 2:
            return rows, labels, classes, int(np.searchsorted(classes, target_name))

        self._binarised_target = target_name
        classes = np.unique([str(target_name), format_complement_label(target_name)])
        labels = np.searchsorted(classes, binarise_labels(class_names, target_name))
        target_index = int(np.searchsorted(classes, str(target_name)))
        if self.target is None and not isinstance(target_name, str):
            # scikit-learn requires a classifier of one class to predict that label itself, not its text.
            classes = classes.astype(object)
            classes[target_index] = class_names[:1].item()
        return rows, labels, classes, target_index


class SIMCA(ClassModelClassifier):
    """Soft independent modelling of class analogy: a PCA of each class, with a limit on the distances from its model.

    The limit combines the score distance within the PCA subspace and the orthogonal distance from it. With several
    modelled classes, `predict` returns the best, and `accepts`, `assign` and a saved model also apply the limits.

    Parameters
    ----------
    n_components : int or dict, default=2
        The number of components per class, or a dict of numbers by class. A class gets fewer if that is needed to leave
        a residual.
    alpha : float, default=0.05
        The fraction of its true members that a class should reject.
    limits : {"leave-one-out", "in-sample", "classical"}, default="leave-one-out"
        How the limits are set.

        - "leave-one-out" is data-driven (DD-SIMCA), from the moments of leave-one-out distances. Only this method
          accounts for replicates, and excludes samples at over 50 times the median distance.
        - "in-sample" uses the moments of the fitted distances, as other software does. It rejects far more than `alpha`
          if there are more features than samples.
        - "classical" is an F test of the residual variance.

    outlier_alpha : float, default=0.01
        The probability that any training sample of an uncontaminated class is marked as an outlier.
    target : label or None, default=None
        The only class to model; by default all, which may be one. Beyond the limit of a single modelled class,
        `predict` returns "not TARGET", or the other class if y has exactly two.

    Attributes
    ----------
    score_distances_ : list of ndarray of shape (n_class_samples,)
        For each modelled class, the score distances of its training samples.
    orthogonal_distances_ : list of ndarray of shape (n_class_samples,)
        For each modelled class, the squared residual norms of its training samples.
    outliers_ : list of ndarray of bool of shape (n_class_samples,)
        For each modelled class, whether each of its training samples is an outlier.
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    rule_ : Predictor
        The fitted predictor, in the form that a model file stores.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of the features seen during `fit`. Defined only if they are all strings.
    """

    def __init__(
        self,
        n_components: Any = 2,
        *,
        alpha: float = 0.05,
        limits: str = "leave-one-out",
        outlier_alpha: float = 0.01,
        target: Any = None,
    ) -> None:
        self.n_components = n_components
        self.alpha = alpha
        self.limits = limits
        self.outlier_alpha = outlier_alpha
        self.target = target

    def fit(self, X: ArrayLike, y: ArrayLike, groups: Any = None) -> Self:
        """Fit the model of each class, or of the target class.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training samples. They are not scaled; put any scaling in a pipeline.
        y : array-like of shape (n_samples,)
            The class labels.
        groups : array-like of shape (n_samples,), "none" or None, default=None
            An identifier that is equal for replicates. None detects replicates as a study does, and "none" treats all
            samples as independent. Only `limits="leave-one-out"` uses it.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        rows, labels, classes, target_index = self._prepare_training_set(X, y)
        self.rule_ = self._fit_class_models(rows, labels, classes, target_index, groups)
        self.classes_ = classes
        return self

    def _fit_class_models(
        self, X: Floats, labels: Ints, classes: Labels, target_index: int | None, groups: Any
    ) -> PredictorPipeline:
        """Fit each modelled class, set the attributes of the training rows, and return the predictor."""
        check_choice("limits", self.limits, "leave-one-out", "in-sample", "classical")
        alpha = check_number_between("alpha", self.alpha, _MIN_ALPHA, _MAX_ALPHA)
        outlier_alpha = check_number_between("outlier_alpha", self.outlier_alpha, _MIN_ALPHA, _MAX_ALPHA)
        modelled_labels = np.arange(len(classes)) if target_index is None else np.array([target_index])
        component_counts = resolve_class_counts("n_components", self.n_components, classes[modelled_labels], 0)

        models: list[SIMCAClassFit] = []
        for label, component_count in zip(modelled_labels, component_counts.tolist(), strict=True):
            class_mask = labels == label
            class_rows = X[class_mask]
            if len(class_rows) < 2:
                raise InputError(
                    f"Class '{classes[label]}' has 1 sample, and SIMCA needs at least 2 to estimate its variance."
                )
            if self.limits == "leave-one-out":
                sampling_unit_ids = _resolve_sampling_units(class_rows, class_mask, groups)
                model = fit_robust_class_model(class_rows, sampling_unit_ids, component_count, alpha, outlier_alpha)
            else:
                model = fit_class_model(class_rows, component_count, alpha, self.limits, outlier_alpha)
            models.append(model)

        self.score_distances_ = [model.score_distances for model in models]
        self.orthogonal_distances_ = [model.orthogonal_distances for model in models]
        self.outliers_ = [model.outlier_mask for model in models]
        degrees_of_freedom = np.array([model.degrees_of_freedom for model in models])
        predictor = ClassLimitPredictor(
            ellipsoids=tuple(model.ellipsoid for model in models),
            limits=np.array([model.limit for model in models]),
            degrees_of_freedom=None if self.limits == "classical" else degrees_of_freedom,
            n_classes=len(classes),
            target=target_index,
        )
        return PredictorPipeline((), predictor)


class CAIMAN(ClassModelClassifier):
    """Classifier by the leverage of a sample for each class, after Todeschini, Ballabio, Consonni, Mauri and Pavan.

    It is invariant to the units of the features. Each class needs at least two more independent samples than there are
    features, so apply PCA or feature selection first. Leverage favours large classes.

    Parameters
    ----------
    mode : {"discriminant", "modelling", "asymmetric"}, default="discriminant"
        "discriminant" never rejects a sample. "modelling" gives each class a limit, which `assign` and a saved model
        apply. "asymmetric" models only `target`; if y has other classes, its limit is the one that separates them from
        the target with the best balanced accuracy.
    alpha : float, default=0.5
        The weight, in [0, 1], of the hyper-leverage, which is the leverage of a sample's vector of leverages. The
        asymmetric mode does not use it.
    target : label or None, default=None
        The class that `mode="asymmetric"` models, unless y has only one. Beyond its limit, `predict` returns
        "not TARGET", or the other class if y has exactly two.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    rule_ : Predictor
        The fitted predictor, in the form that a model file stores.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of the features seen during `fit`. Defined only if they are all strings.
    """

    def __init__(self, mode: str = "discriminant", *, alpha: float = 0.5, target: Any = None) -> None:
        self.mode = mode
        self.alpha = alpha
        self.target = target

    def fit(self, X: ArrayLike, y: ArrayLike, groups: Any = None) -> Self:
        """Fit the model of each class, or of the target class.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training samples. They are not scaled; put any scaling in a pipeline.
        y : array-like of shape (n_samples,)
            The class labels.
        groups : array-like of shape (n_samples,), "none" or None, default=None
            An identifier that is equal for replicates, which count as one sample and are left out together. None
            detects replicates as a study does, and "none" treats all samples as independent.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        rows, labels, classes, target_index = self._prepare_training_set(X, y)
        check_choice("mode", self.mode, "discriminant", "modelling", "asymmetric")
        if (self.mode == "asymmetric") != (target_index is not None):
            raise InputError(
                f"mode must be 'asymmetric' if and only if target is set or y has one class; got mode={self.mode!r} "
                f"and target={self.target!r}.",
                parameter="mode",
            )
        hyper_weight = check_number_between("alpha", self.alpha, 0, 1)
        transforms, rows = drop_constant_columns(rows)
        class_masks = labels == np.unique(labels)[:, None]
        unit_ids = np.empty(len(rows), np.intp)
        for mask in class_masks:
            unit_ids[mask] = _resolve_sampling_units(rows[mask], mask, groups)
        if target_index is None:
            predictor = _fit_all_leverage_models(rows, class_masks, unit_ids, classes, hyper_weight)
            predictor = replace(predictor, rejects_rows=self.mode == "modelling")
        else:
            predictor = _fit_target_leverage_model(rows, labels == target_index, unit_ids, classes, target_index)
        self.rule_ = PredictorPipeline(transforms, predictor)
        self.classes_ = classes
        return self


def _fit_target_leverage_model(
    X: Floats, target_mask: Mask, unit_ids: Ints, classes: Labels, target_index: int
) -> LeveragePredictor:
    """Return CAIMAN's predictor in the asymmetric mode. `unit_ids` numbers the sampling units within each class."""
    target_unit_ids = unit_ids[target_mask]
    ellipsoid = _fit_leverage_or_raise(X[target_mask], target_unit_ids, classes[target_index])
    if target_mask.all():
        limit = _LEVERAGE_LIMIT_FACTOR * X.shape[1] / (target_unit_ids.max() + 1)
    else:
        leverages = compute_training_leverages(ellipsoid, X, target_mask, target_unit_ids)
        row_weights = SampleDesign(target_mask.astype(np.intp), unit_ids).row_weights
        limit = find_best_leverage_limit(leverages, target_mask, row_weights)
    return LeveragePredictor(
        ellipsoids=(ellipsoid,),
        hyper_ellipsoids=(),
        hyper_weight=0.0,
        limits=np.array([limit]),
        n_classes=len(classes),
        target=target_index,
    )


def _fit_all_leverage_models(
    X: Floats, class_masks: Mask, unit_ids: Ints, classes: Labels, hyper_weight: float
) -> LeveragePredictor:
    """Return CAIMAN's predictor of all classes. `unit_ids` numbers the sampling units within each class."""
    ellipsoids = [
        _fit_leverage_or_raise(X[mask], unit_ids[mask], name) for mask, name in zip(class_masks, classes, strict=True)
    ]
    hyper_ellipsoids = []
    if hyper_weight:
        leverage_columns = [
            compute_training_leverages(ellipsoid, X, mask, unit_ids[mask])
            for ellipsoid, mask in zip(ellipsoids, class_masks, strict=True)
        ]
        leverages = np.column_stack(leverage_columns)
        hyper_ellipsoids = [
            _fit_leverage_or_raise(leverages[mask], unit_ids[mask], name, hint="Use alpha=0.")
            for mask, name in zip(class_masks, classes, strict=True)
        ]
    blended_column_count = (1 - hyper_weight) * X.shape[1] + hyper_weight * len(classes)
    unit_counts = np.array([unit_ids[mask].max() + 1 for mask in class_masks])
    return LeveragePredictor(
        ellipsoids=tuple(ellipsoids),
        hyper_ellipsoids=tuple(hyper_ellipsoids),
        hyper_weight=hyper_weight,
        limits=_LEVERAGE_LIMIT_FACTOR * blended_column_count / unit_counts,
        n_classes=len(classes),
    )


def _resolve_sampling_units(class_rows: Floats, class_mask: Mask, groups: Any) -> Ints:
    """Return codes from 0 that are equal for replicates among `class_rows`, given the `groups` of `fit`."""
    if not isinstance(groups, str | None):
        groups = to_column(groups, "groups", len(class_mask))[class_mask]
    grouping = resolve_groups(Dataset(class_rows), np.zeros(len(class_rows), np.intp), groups)
    return encode_values(grouping.codes)


def _fit_leverage_or_raise(
    class_rows: Floats, unit_ids: Ints, class_name: Any, hint: str = "Put PCA or a selection first, or add samples."
) -> Ellipsoid:
    """Return the leverage ellipsoid of `class_rows`, or raise an InputError that names the class and ends in `hint`."""
    row_count, column_count = class_rows.shape
    unit_count = unit_ids.max() + 1
    min_unit_count = column_count + 2
    if unit_count < min_unit_count:
        samples = format_count(unit_count, "sample")
        if unit_count < row_count:
            samples += f" in {row_count:,} rows of replicates"
            hint += ' If the rows are independent samples, give `groups="none"`.'
        raise InputError(f"Class '{class_name}' has {samples}, and CAIMAN needs {min_unit_count}. {hint}")
    ellipsoid = fit_leverage_model(class_rows, unit_ids)
    if ellipsoid is None:
        raise InputError(
            f"The scatter matrix of class '{class_name}' is singular, or would be without one of its samples. {hint}"
        )
    return ellipsoid
