"""The acceptance plot of a one-class model."""

from dataclasses import replace

import numpy as np

from decisionplane.model.predictors.base import MIN_POSITIVE_VALUE
from decisionplane.model.predictors.class_models import ClassLimitPredictor, ClassModelPredictor
from decisionplane.report.figures import drawing
from decisionplane.report.figures.drawing import PlotlySpec, build_axis, build_figure, build_trace
from decisionplane.report.figures.samples import plot_class_strips
from decisionplane.studies.result import BaseStudyResult

_LIMIT_CURVE_POINT_COUNT = 40


def plot_acceptance(result: BaseStudyResult) -> PlotlySpec | None:
    """Return a plot of the training rows against the limit of the final model, or None unless it models one class."""
    predictor = result.pipeline.predictor
    if not isinstance(predictor, ClassModelPredictor) or predictor.target is None:
        return None
    if isinstance(predictor, ClassLimitPredictor) and predictor.ellipsoids[0].residual_weight:
        return _plot_score_and_orthogonal_distances(result, predictor)
    return _plot_reduced_distances(result, predictor)


def _plot_score_and_orthogonal_distances(result: BaseStudyResult, predictor: ClassLimitPredictor) -> PlotlySpec:
    """Return SIMCA's two distances as fractions of the limit, with the curve on which they sum to 1."""
    rows = drawing.sample_plotted_rows(result.design.labels)
    X = result.pipeline.preprocess_rows(result.data.X_with_censoring[rows])
    (ellipsoid,) = predictor.ellipsoids
    score_distance = replace(ellipsoid, residual_weight=0.0)(X) / predictor.limits[0]
    orthogonal_distance = replace(ellipsoid, weights=np.zeros_like(ellipsoid.weights))(X) / predictor.limits[0]
    traces = drawing.build_scatter_traces(
        result.classes,
        result.design.labels[rows],
        np.log1p(score_distance),
        np.log1p(orthogonal_distance),
        result.data.row_names[rows].tolist(),
    )
    fractions = np.linspace(0, 1, _LIMIT_CURVE_POINT_COUNT)
    line = {"color": drawing.RED, "width": 1.5, "dash": "dash"}
    traces.append(build_trace("limit", np.log1p(fractions), np.log1p(1 - fractions), line=line, hoverinfo="name"))
    xaxis = build_axis("ln(1 + score distance / limit)", rangemode="tozero")
    yaxis = build_axis("ln(1 + orthogonal distance / limit)", rangemode="tozero")
    return build_figure(traces, xaxis, yaxis, height=440)


def _plot_reduced_distances(result: BaseStudyResult, predictor: ClassModelPredictor) -> PlotlySpec:
    """Return a strip for each class of the logarithm of the distance over the limit, with a line at the limit."""
    X = result.pipeline.preprocess_rows(result.data.X_with_censoring)
    reduced_distances = predictor.compute_distances_and_scores(X)[0][:, 0]
    log_distances = np.log(np.maximum(reduced_distances, MIN_POSITIVE_VALUE))
    axis_title = "ln(distance / limit); negative is within the limit"
    figure = plot_class_strips(result, log_distances, axis_title, predictor.predict_labels(X))
    figure["layout"]["shapes"] = [drawing.build_reference_line(0, is_vertical=True, color=drawing.RED, width=1.5)]
    return figure
