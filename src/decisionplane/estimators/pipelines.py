"""Conversion of estimators and pipelines to predictors, models and batched solvers."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from sklearn import decomposition, impute, preprocessing
from sklearn.base import MetaEstimatorMixin, clone, is_regressor
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from decisionplane.data.axis import parse_axis
from decisionplane.data.axis_spacing import is_uniform_axis
from decisionplane.data.labels import binarise_labels, find_target_label
from decisionplane.estimators.base import BaseClassifier, ValidatingEstimator
from decisionplane.estimators.groups import fit_with_groups
from decisionplane.estimators.linear.stepwise import StepwiseLDA
from decisionplane.estimators.sklearn_adapters import SklearnAdapter, SklearnTransformAdapter, attach_column_names
from decisionplane.estimators.sklearn_conversion import convert_classifier
from decisionplane.estimators.transformers import AxisRange, BaseTransformer, SavitzkyGolay
from decisionplane.exceptions import InputError
from decisionplane.model.model import Model, generate_self_test_inputs
from decisionplane.model.predictors.base import Predictor, PredictorPipeline, prepend_transforms
from decisionplane.model.predictors.kernel_machines import KernelPredictor, RegressionPredictor
from decisionplane.model.predictors.reject_option import RejectOptionPredictor
from decisionplane.model.transforms import ColumnSelection, Scaling, Transform
from decisionplane.preprocessing.recipe import Recipe
from decisionplane.rejection.kernel_domain import add_kernel_domain
from decisionplane.solvers.linear.batched import BatchedPlaneSolver
from decisionplane.utils.arrays import Floats, Ints, Labels

_UNSUPERVISED_TRANSFORMER_TYPES = (
    decomposition.PCA,
    impute.SimpleImputer,
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.Normalizer,
    preprocessing.RobustScaler,
    preprocessing.StandardScaler,
)


def fit_predictor(
    estimator: Any,
    X: Floats,
    labels: Ints,
    classes: Labels,
    column_names: tuple[str, ...] | None,
    group_ids: Ints | None,
) -> Predictor:
    """Fit `estimator` in place, with the user's class and column names, and return it as a predictor.

    Each decisionplane classifier in it that takes `groups` receives `group_ids`, or "none" if that is None. If `labels`
    holds a single class, a constant classifier is fitted instead. The result is an adapter if a class is absent or a
    step cannot be converted.
    """
    present_class_count = len(np.unique(labels))
    if present_class_count <= 1:
        estimator = DummyClassifier()
    groups = "none" if group_ids is None else group_ids
    fitted = fit_with_groups(estimator, attach_column_names(X, column_names), classes[labels], groups)
    if len(getattr(fitted, "classes_", ())) not in {0, present_class_count}:
        raise InputError("The estimator merges classes. If it has a target, give that to the study instead.")
    predictor = to_predictor(fitted) if present_class_count == len(classes) else None
    return SklearnAdapter(fitted, column_names, classes) if predictor is None else predictor


def get_target(estimator: Any) -> Any:
    """Return the `target` of the class model in which `estimator` ends, through any reject option, or None."""
    *_, final_step = flatten_pipeline(estimator)
    if not isinstance(final_step, BaseClassifier):
        return None
    if isinstance(final_step, MetaEstimatorMixin):
        return get_target(final_step.estimator)
    return getattr(final_step, "target", None)


def merge_non_target_classes(estimator: Any, y: Labels) -> Labels:
    """Return `y` in the labels that `estimator` predicts: with a target, several other classes become "not TARGET"."""
    target = get_target(estimator)
    if target is None or len(np.unique(y)) <= 2:
        return y
    return binarise_labels(y, find_target_label(y, target))


def check_classifier(estimator: Any) -> None:
    """Raise `InputError` unless `estimator` is an instance that has `fit` and `predict` and is not a regressor."""
    is_estimator = hasattr(estimator, "fit") and hasattr(estimator, "predict") and not isinstance(estimator, type)
    if not is_estimator or is_regressor(estimator):
        raise InputError(
            f"estimator must be a scikit-learn classifier such as PLSDA(); got {estimator!r}.", parameter="estimator"
        )


def flatten_pipeline(estimator: Any) -> Iterator[Any]:
    """Yield the steps of a possibly nested pipeline in order, omitting None and "passthrough".

    A fitted parameter search yields the steps of its best estimator, and any other estimator yields itself.
    """
    if hasattr(estimator, "best_estimator_"):
        yield from flatten_pipeline(estimator.best_estimator_)
    elif type(estimator) is Pipeline:
        for _, step in estimator.steps:
            yield from flatten_pipeline(step)
    elif estimator is not None and not isinstance(estimator, str):
        yield estimator


def to_batched_solver(
    estimator: Any, classes: Labels, column_names: tuple[str, ...] | None = None
) -> tuple[Recipe, BatchedPlaneSolver] | None:
    """Return a recipe and a batched solver that together are equivalent to `estimator`.

    Return None if a transformer may depend on the labels or on `column_names`, or the classifier has no batched solver.
    """
    *transformers, classifier = flatten_pipeline(clone(estimator))
    are_batchable = all(_is_batchable(transformer, column_names) for transformer in transformers)
    if not (is_native_instance(classifier, BaseClassifier) and are_batchable):
        return None
    solver = classifier.make_batched_solver(classes)
    transformer_stages = [partial(_fit_transformer, transformer) for transformer in transformers]
    stages = (*transformer_stages, *classifier.make_batched_stages())
    if solver is None:
        return None
    return Recipe("pipeline", stages), solver


def to_predictor(estimator: Any) -> Predictor | None:
    """Return the fitted `estimator` as a predictor, or None if one of its steps cannot be converted."""
    *transformers, final_step = flatten_pipeline(estimator)
    transforms = [transform for transform in map(_to_transform, transformers) if transform is not None]
    if is_native_instance(final_step, ValidatingEstimator):
        predictor = getattr(final_step, "rule_", None)
    else:
        predictor = convert_classifier(final_step)
    if predictor is None or len(transforms) < len(transformers):
        return None
    return prepend_transforms(transforms, predictor)


def to_model(estimator: Any, feature_names: Sequence[Any] | None = None) -> Model:
    """Convert a fitted estimator, pipeline or grid search to a `Model`, which can be saved.

    Parameters
    ----------
    estimator : estimator object
        The fitted estimator. Every step must be one of decisionplane's, or scikit-learn's `StandardScaler`, Euclidean
        `KNeighborsClassifier`, `DecisionTreeClassifier` or `MLPClassifier`.
    feature_names : sequence of length n_features, default=None
        A distinct name for each input column. If None, the names that the first step recorded are used, if any.

    Returns
    -------
    model : Model
        A model that makes the same predictions as `estimator`. That of a kernel estimator also has an applicability
        domain, which `Model.assess` applies.

    Raises
    ------
    InputError
        If a step cannot be converted, or `feature_names` does not hold one distinct name per column.
    """
    check_is_fitted(estimator)
    steps = list(flatten_pipeline(estimator))
    predictor = to_predictor(estimator)
    if predictor is None:
        unsupported_type = type(next((step for step in steps[:-1] if _to_transform(step) is None), steps[-1]))
        raise InputError(
            f"{unsupported_type.__module__}.{unsupported_type.__name__} cannot be saved: a model file stores only "
            "decisionplane's own transformers and classifiers, and scikit-learn's StandardScaler, Euclidean "
            "KNeighborsClassifier, DecisionTreeClassifier and MLPClassifier.",
            parameter="estimator",
        )
    domain_rows = getattr(steps[-1], "_domain_rows", None)
    return Model(
        rule=predictor if domain_rows is None else add_kernel_domain(predictor, domain_rows),
        classes=getattr(steps[-1], "classes_", np.zeros(0)),
        feature_names=_resolve_feature_names(steps[0], feature_names),
        self_test_inputs=_build_self_test_inputs(predictor, steps[0].n_features_in_),
    )


def is_native_instance(estimator: Any, base_class: type) -> bool:
    """Return whether `estimator` is a `base_class` whose type decisionplane defines.

    A user's subclass does not count, because it may override how the estimator fits or predicts.
    """
    return isinstance(estimator, base_class) and type(estimator).__module__.startswith("decisionplane.")


def _resolve_feature_names(first_step: Any, feature_names: Sequence[Any] | None) -> tuple[str, ...] | None:
    """Return `feature_names` as strings or, if that is None, any names that `first_step` recorded."""
    if feature_names is None:
        names = getattr(first_step, "feature_names_in_", getattr(first_step, "_column_names", None))
    else:
        names = list(map(str, feature_names))
    if names is None:
        return None
    feature_count = first_step.n_features_in_
    if not len(names) == len(set(names)) == feature_count:
        raise InputError(
            f"feature_names must be {feature_count} different names, one per column; "
            f"got {len(names)}, of which {len(set(names))} are different.",
            parameter="feature_names",
        )
    return tuple(names)


def _build_self_test_inputs(predictor: Predictor, feature_count: int) -> Floats:
    """Return self-test rows near the training data if `predictor` stores their location, and otherwise in [1, 3].

    Far from the training data a kernel expansion returns only its offset, which would make the self-test trivial.
    """
    first_component: Transform | Predictor = predictor
    if isinstance(predictor, PredictorPipeline):
        first_component = predictor.transforms[0] if predictor.transforms else predictor.predictor
    if isinstance(first_component, RejectOptionPredictor):
        return _build_self_test_inputs(first_component.predictor, feature_count)
    if isinstance(first_component, Scaling):
        return generate_self_test_inputs(first_component.centre, first_component.scale)
    if isinstance(first_component, KernelPredictor | RegressionPredictor) and first_component.stores_training_rows:
        vectors = first_component.expansion.vectors
        return generate_self_test_inputs(vectors.mean(axis=0), vectors.std(axis=0))
    return generate_self_test_inputs(np.full(feature_count, 2.0), np.ones(feature_count))


def _is_batchable(transformer: Any, column_names: tuple[str, ...] | None) -> bool:
    """Return whether `transformer` is known to need neither labels nor column names, which a batched stage lacks."""
    if isinstance(transformer, AxisRange) and transformer.axis is None:
        return False
    if isinstance(transformer, SavitzkyGolay) and transformer.axis is None:
        axis = parse_axis(column_names or ())
        if axis is not None and not is_uniform_axis(axis):
            return False
    return is_native_instance(transformer, BaseTransformer) or type(transformer) in _UNSUPERVISED_TRANSFORMER_TYPES


def _fit_transformer(transformer: Any, X: Floats) -> Transform:
    """Fit a clone of `transformer` to `X`, and return it as a `Transform`."""
    fitted = clone(transformer).fit(X)
    transform = _to_transform(fitted)
    return SklearnTransformAdapter(fitted) if transform is None else transform


def _to_transform(transformer: Any) -> Transform | None:
    """Return the fitted `transformer` as a transform that a model file can store, or None if there is none."""
    if type(transformer) is preprocessing.StandardScaler:
        centre = transformer.mean_ if transformer.with_mean else np.zeros(transformer.n_features_in_)
        scale = transformer.scale_ if transformer.with_std else np.ones(transformer.n_features_in_)
        return Scaling(centre, scale)
    if type(transformer) is StepwiseLDA:
        return ColumnSelection(np.sort(transformer.selected_))
    return transformer.step_ if is_native_instance(transformer, BaseTransformer) else None
