"""The coefficients of a model in the units of the data, if its preprocessing and predictor are affine."""

from typing import NamedTuple

import numpy as np

from decisionplane.model.predictors.base import Predictor, PredictorPipeline
from decisionplane.model.predictors.combinations import SumPredictor
from decisionplane.model.predictors.linear import LinearPredictor
from decisionplane.model.transforms import (
    ColumnSelection,
    Imputation,
    Projection,
    SavitzkyGolayFilter,
    Scaling,
    SegmentedSavitzkyGolayFilter,
    Transform,
    apply_transforms,
)
from decisionplane.studies.result import BaseStudyResult
from decisionplane.utils.arrays import Floats


class Equation(NamedTuple):
    """An affine model whose scores are `X @ coef.T + intercept`.

    There is one score for each class or, with two classes, one score that is positive for the second.

    Attributes
    ----------
    coef : ndarray of shape (1, n_features) or (n_classes, n_features)
        The coefficients, in the units of the data.
    intercept : ndarray of shape (1,) or (n_classes,)
        The intercepts.
    """

    coef: Floats
    intercept: Floats


def compute_equation(result: BaseStudyResult) -> Equation | None:
    """Return the equation of the final model, or None if the model is not affine."""
    coef = _compute_input_weights(result.pipeline, result.features)
    if coef is None:
        return None
    reference_row = result.model.self_test_inputs[:1]
    intercept = result.reject_option_predictor.compute_scores(reference_row)[0] - coef @ reference_row[0]
    if len(coef) == 2:
        return Equation(np.diff(coef, axis=0), np.diff(intercept))
    return Equation(coef, intercept)


def _compute_input_weights(predictor: Predictor, column_count: int) -> Floats | None:
    """Return the weights of `predictor`, of shape (n_classes, column_count), or None if it is not affine."""
    if isinstance(predictor, SumPredictor):
        member_weights = [_compute_input_weights(member, column_count) for member in predictor.members]
        affine_weights = [weights for weights in member_weights if weights is not None]
        return np.sum(affine_weights, axis=0) if len(affine_weights) == len(member_weights) else None
    if isinstance(predictor, PredictorPipeline):
        weights = _compute_input_weights(predictor.predictor, count_output_columns(predictor.transforms, column_count))
        return None if weights is None else map_weights_to_inputs(weights, predictor.transforms, column_count)
    return predictor.weights if isinstance(predictor, LinearPredictor) else None


def count_output_columns(transforms: tuple[Transform, ...], input_column_count: int) -> int:
    """Return the number of columns that `transforms` produce from `input_column_count` columns."""
    return int(apply_transforms(transforms, np.ones((1, input_column_count))).shape[1])


def map_weights_to_inputs(weights: Floats, transforms: tuple[Transform, ...], input_column_count: int) -> Floats | None:
    """Convert `weights` on the outputs of `transforms` to weights on their inputs, or return None unless affine."""
    for index, transform in reversed(list(enumerate(transforms))):
        if isinstance(transform, Scaling):
            weights = weights / transform.scale
        elif isinstance(transform, Projection):
            weights = weights @ transform.components
        elif isinstance(transform, ColumnSelection):
            padded_weights = np.zeros((len(weights), count_output_columns(transforms[:index], input_column_count)))
            padded_weights[:, transform.indices] = weights
            weights = padded_weights
        elif isinstance(transform, SegmentedSavitzkyGolayFilter):
            weights = transform.apply_transpose(weights)
        elif isinstance(transform, SavitzkyGolayFilter):
            weights = _apply_transposed_filter(weights, transform)
        elif not isinstance(transform, Imputation):
            return None
    return weights


def _apply_transposed_filter(weights: Floats, transform: SavitzkyGolayFilter) -> Floats:
    """Convert `weights` on the outputs of a Savitzky-Golay filter to weights on its inputs."""
    half_window = transform.window // 2
    coefficients = transform.weights
    interior_end = weights.shape[1] - half_window
    input_weights = np.array(
        [np.convolve(row[half_window:interior_end], coefficients[:, half_window]) for row in weights]
    )
    input_weights[:, : transform.window] += weights[:, :half_window] @ coefficients[:, :half_window].T
    input_weights[:, -transform.window :] += weights[:, interior_end:] @ coefficients[:, half_window + 1 :].T
    return input_weights
