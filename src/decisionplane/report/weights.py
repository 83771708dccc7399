"""The weights of a model on its preprocessed features, and their variation between folds."""

from typing import NamedTuple

import numpy as np

from decisionplane.model.predictors.base import Predictor, PredictorPipeline
from decisionplane.model.predictors.combinations import SumPredictor
from decisionplane.model.predictors.linear import LinearPredictor
from decisionplane.model.transforms import Projection, Transform, apply_transforms
from decisionplane.report.equation import count_output_columns, map_weights_to_inputs
from decisionplane.studies.diagnostics.pls_summary import trace_input_columns
from decisionplane.studies.result import BaseStudyResult
from decisionplane.utils.arrays import Floats, Ints

# Standard deviations are estimated from a subsample of about this many cells.
_MAX_SAMPLED_CELLS = 2e6


class FeatureWeights(NamedTuple):
    """The weights of the final model and of the model of each fold.

    Attributes
    ----------
    feature_indices : ndarray of shape (n_columns,)
        The input feature of each preprocessed column.
    values : ndarray of shape (1 + n_folds, 1 or n_classes, n_columns)
        The weights. If the data have no spectral axis they are per standard deviation, since their ranking would
        otherwise reflect only the units.
    """

    feature_indices: Ints
    values: Floats


class PlaneWeights(NamedTuple):
    """The weights `values` of a linear predictor on the outputs of `transforms`, and the input feature of each."""

    transforms: tuple[Transform, ...]
    feature_indices: Ints
    values: Floats


def compute_weights_by_fold(result: BaseStudyResult) -> FeatureWeights | None:
    """Return the weights of the model if it is linear, or else those of PLS-DA, or None if neither exists."""
    pls_summary = result.diagnostics.pls_summary
    model_weights = compute_plane_weights(result.pipeline, result.features)
    if model_weights is not None:
        transforms = model_weights.transforms
        feature_indices = model_weights.feature_indices
        fold_weights = [
            compute_plane_weights(pipeline, result.features) for pipeline in result.diagnostics.fold_pipelines
        ]
        values = np.array([weights.values for weights in (model_weights, *fold_weights) if weights is not None])
    elif pls_summary:
        transforms = pls_summary.transforms
        feature_indices = pls_summary.feature_indices
        values = pls_summary.coefficients
    else:
        return None
    values = np.diff(values, axis=1) if values.shape[1] == 2 else values - values.mean(axis=1, keepdims=True)
    if result.data.axis is None:
        row_stride = 1 + int(result.data.X.size // _MAX_SAMPLED_CELLS)
        values = values * apply_transforms(transforms, result.data.X_with_censoring[::row_stride]).std(axis=0)
    # The scale of each fit is arbitrary, so all are rescaled to the norm of the final model.
    norms = np.sqrt((values**2).sum(axis=(1, 2), keepdims=True))
    return FeatureWeights(feature_indices, values * norms[0] / np.where(norms > 0, norms, 1))


def compute_plane_weights(pipeline: PredictorPipeline, feature_count: int) -> PlaneWeights | None:
    """Return the weights of `pipeline` on its columns before any projection; for a linear sum, of its first member.

    Return None if the predictor is not linear, or if a transform that is not affine follows a projection.
    """
    member: Predictor = pipeline
    if isinstance(pipeline.predictor, SumPredictor) and pipeline.is_linear:
        member = pipeline.predictor.members[0]
    if not (isinstance(member, PredictorPipeline) and isinstance(member.predictor, LinearPredictor)):
        return None
    projection_indices = (
        index for index, transform in enumerate(member.transforms) if isinstance(transform, Projection)
    )
    projection_index = next(projection_indices, len(member.transforms))
    leading_transforms = member.transforms[:projection_index]
    column_count = count_output_columns(leading_transforms, feature_count)
    values = map_weights_to_inputs(member.predictor.weights, member.transforms[projection_index:], column_count)
    if values is None:
        return None
    return PlaneWeights(leading_transforms, trace_input_columns(leading_transforms, column_count), values)
