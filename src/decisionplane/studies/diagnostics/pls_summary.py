"""PLS-DA after the selected recipe of a study, which gives R2Y, Q2, VIP and the score plot for any final model."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from decisionplane.metrics.regression import compute_q2
from decisionplane.model.transforms import ColumnSelection, Scaling, Transform, apply_transforms
from decisionplane.preprocessing.recipe import Recipe
from decisionplane.resampling.design import SampleDesign
from decisionplane.resampling.out_of_fold import merge_folds, split_by_fold
from decisionplane.solvers.linear.class_means import compute_class_mean_costs
from decisionplane.solvers.linear.pls import PLSComponents, compute_opls_components, compute_pls_components
from decisionplane.utils.arrays import Floats, Ints, centre_columns, compute_squared_norms, safe_divide

_MAX_COMPONENT_COUNT = 10
_MAX_ROW_COUNT = 10_000
_Q2_TOLERANCE = 0.01


@dataclass(frozen=True, eq=False)
class PLSSummary:
    """A PLS-DA model and its cross-validation. Columns are those after preprocessing.

    Attributes
    ----------
    recipe_name : str
        The name of the preprocessing recipe.
    component_count : int
        The number of components on which `vip` and `coefficients` are based.
    r2y, q2 : ndarray of shape (max_components,)
        The explained fraction of the variance of the class indicators, in training and out of fold, with 1, 2, ...
        components.
    training_error, held_out_error : ndarray of shape (max_components,)
        The balanced error with 1, 2, ... components.
    transforms : tuple of Transform
        The fitted preprocessing.
    feature_indices : ndarray of shape (n_columns,)
        The input feature of each column.
    centre : ndarray of shape (n_columns,)
        The mean of each column.
    rotations : ndarray of shape (at most 2, n_columns)
        The matrix that maps centred rows to the scores of the first two components.
    vip : ndarray of shape (1 + n_folds, n_columns)
        The variable importance in projection, fitted to all rows and then to the training rows of each fold.
    coefficients : ndarray of shape (1 + n_folds, n_classes, n_columns)
        The regression coefficients of the same fits.
    covariance, correlation : ndarray of shape (n_columns,)
        Of each column, before any final scaling, with the predictive score; for more than two classes, with the
        first score.
    """

    recipe_name: str
    component_count: int
    r2y: Floats
    q2: Floats
    training_error: Floats
    held_out_error: Floats
    transforms: tuple[Transform, ...]
    feature_indices: Ints
    centre: Floats
    rotations: Floats
    vip: Floats
    coefficients: Floats
    covariance: Floats
    correlation: Floats


class _PLSFit(NamedTuple):
    """The preprocessing and PLS components fitted to one training set."""

    transforms: tuple[Transform, ...]
    centre: Floats
    class_fractions: Floats
    components: PLSComponents

    def predict_responses(self, X: Floats, component_count: int) -> Floats:
        """Return the responses with 1, 2, ... components, of shape (component_count, n_rows, n_classes)."""
        scores = (apply_transforms(self.transforms, X) - self.centre) @ self.components.rotations.T
        contributions = np.zeros((component_count, len(X), len(self.class_fractions)))
        contributions[: scores.shape[1]] = scores.T[:, :, None] * self.components.y_loadings[:, None]
        return np.asarray(contributions.cumsum(axis=0) + self.class_fractions)

    def assign_labels(self, responses: Floats) -> Ints:
        """Return the class with the largest response relative to its fraction, of shape (component_count, n_rows)."""
        return np.asarray(safe_divide(responses, self.class_fractions).argmax(axis=2))

    def truncate_components(self, component_count: int) -> PLSComponents:
        """Return the first `component_count` components."""
        return PLSComponents(*(array[:component_count] for array in self.components))


def compute_pls_summary(
    X: Floats, design: SampleDesign, outer_folds: Ints, recipe: Recipe, component_count: int | None
) -> PLSSummary | None:
    """Return PLS-DA of the first `_MAX_ROW_COUNT` rows after `recipe`, or None if PLS extracts no component.

    If `component_count` is None, use the smallest count whose Q2 is within `_Q2_TOLERANCE` of the best.
    """
    X = X[:_MAX_ROW_COUNT]
    labels = design.labels[:_MAX_ROW_COUNT]
    outer_folds = outer_folds[:_MAX_ROW_COUNT]
    Y = np.eye(design.n_classes)[labels]
    recipe = recipe.truncate_before_projection(impute=not np.isfinite(X).all())
    stateless_transforms, stateful_recipe = recipe.split_stateless_prefix()
    X = apply_transforms(stateless_transforms, X)

    full_fit, X_centred = _fit_pls(X, Y, slice(None), stateful_recipe, max(_MAX_COMPONENT_COUNT, component_count or 0))
    max_components = len(full_fit.components.weights)
    if not max_components:
        return None
    fold_fits, held_out_responses, held_out_labels = _cross_validate_pls(
        X, Y, outer_folds, stateful_recipe, max_components
    )
    training_responses = full_fit.predict_responses(X, max_components)
    Y_centred = Y - full_fit.class_fractions
    q2 = compute_q2(Y, held_out_responses, Y_centred)
    row_costs = compute_class_mean_costs(labels, design.row_weights[:_MAX_ROW_COUNT])

    component_count = min(component_count or _select_component_count(q2), max_components)
    components_by_fit = [fit.truncate_components(component_count) for fit in (full_fit, *fold_fits)]
    transforms = (*stateless_transforms, *full_fit.transforms)
    score = _compute_predictive_score(Y_centred, components_by_fit[0])
    covariance, correlation = _compute_covariance_and_correlation(score, X_centred, transforms)
    return PLSSummary(
        recipe_name=recipe.name,
        component_count=component_count,
        r2y=compute_q2(Y, training_responses, Y_centred),
        q2=q2,
        training_error=(full_fit.assign_labels(training_responses) != labels) @ row_costs / row_costs.sum(),
        held_out_error=(held_out_labels != labels) @ row_costs / row_costs.sum(),
        transforms=transforms,
        feature_indices=trace_input_columns(transforms, X_centred.shape[1]),
        centre=full_fit.centre,
        rotations=full_fit.components.rotations[:2],
        vip=np.array([components.vip for components in components_by_fit]),
        coefficients=np.array([components.y_loadings.T @ components.rotations for components in components_by_fit]),
        covariance=covariance,
        correlation=correlation,
    )


def _fit_pls(X: Floats, Y: Floats, rows: Ints | slice, recipe: Recipe, max_components: int) -> tuple[_PLSFit, Floats]:
    """Return `recipe` and PLS fitted to `rows`, and those rows of `X` after preprocessing and centring."""
    transforms, X_preprocessed = recipe.fit_transforms(X[rows])
    X_centred, centre = centre_columns(X_preprocessed)
    Y_centred, class_fractions = centre_columns(Y[rows])
    components = compute_pls_components(X_centred, Y_centred, max_components)
    return _PLSFit(transforms, centre, class_fractions, components), X_centred


def _cross_validate_pls(
    X: Floats, Y: Floats, outer_folds: Ints, recipe: Recipe, max_components: int
) -> tuple[list[_PLSFit], Floats, Ints]:
    """Return the fit of each fold, and the out-of-fold responses and labels with 1 to `max_components` components."""
    fits = []
    responses_by_fold = []
    labels_by_fold = []
    for train, test in split_by_fold(outer_folds):
        fit = _fit_pls(X, Y, train, recipe, max_components)[0]
        responses = fit.predict_responses(X[test], max_components)
        fits.append(fit)
        responses_by_fold.append(responses)
        labels_by_fold.append(fit.assign_labels(responses))
    return fits, merge_folds(responses_by_fold, outer_folds, axis=1), merge_folds(labels_by_fold, outer_folds, axis=1)


def _select_component_count(q2: Floats) -> int:
    """Return the smallest number of components whose Q2 is within `_Q2_TOLERANCE` of the best."""
    is_within_tolerance = q2 >= np.nanmax(q2) - _Q2_TOLERANCE
    return int(is_within_tolerance.argmax()) + 1


def _compute_predictive_score(Y_centred: Floats, components: PLSComponents) -> Floats:
    """Return the predictive OPLS score for two classes, or else the first PLS score, rising towards the last class."""
    is_binary = Y_centred.shape[1] == 2
    score = compute_opls_components(components).scores[0] if is_binary else components.scores[0]
    return np.asarray(np.copysign(1, score @ Y_centred[:, -1]) * score)


def _compute_covariance_and_correlation(
    score: Floats, X_centred: Floats, transforms: tuple[Transform, ...]
) -> tuple[Floats, Floats]:
    """Return the covariance and correlation of each column with `score`, undoing a final scaling in `transforms`."""
    cross_products = score @ X_centred
    covariance = cross_products / (len(score) - 1)
    if transforms and isinstance(transforms[-1], Scaling):
        covariance = covariance * transforms[-1].scale
    correlation = safe_divide(cross_products, np.sqrt(compute_squared_norms(X_centred, 0) * (score @ score)))
    return covariance, correlation


def trace_input_columns(transforms: tuple[Transform, ...], output_column_count: int) -> Ints:
    """Return the index of the input column from which `transforms` derive each output column."""
    column_indices = np.arange(output_column_count)
    for transform in reversed(transforms):
        if isinstance(transform, ColumnSelection):
            column_indices = transform.indices[column_indices]
    return column_indices
