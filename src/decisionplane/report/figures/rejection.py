"""Figures of the dead zone and the applicability domain."""

import numpy as np

from decisionplane.metrics.rejection import RejectionCounts
from decisionplane.report.figures import drawing
from decisionplane.report.figures.drawing import BLUE, GREY, RED, PlotlySpec, build_axis, build_figure, build_trace
from decisionplane.report.figures.samples import plot_class_strips
from decisionplane.studies.result import BaseStudyResult
from decisionplane.utils.arrays import Floats

# The axes of the domain plot are logarithmic, so distances are clipped to these multiples of the limit.
_MIN_PLOTTED_DISTANCE = 1e-3
_MAX_PLOTTED_DISTANCE = 1e6
_LIMIT_CURVE_POINT_COUNT = 60

_COVERAGE_POINT_COUNT = 30
_MIN_ACCEPTED_SAMPLES = 10
_MAX_REJECTED_FRACTION = 0.9


def plot_boundary_distances(result: BaseStudyResult) -> PlotlySpec | None:
    """Return a strip plot of the out-of-fold distances of the first repeat, or None if the model gives no distance."""
    relative_distance = result.out_of_fold.relative_distance[0]
    if np.isnan(relative_distance).any():
        return None
    predicted_labels = result.out_of_fold.predicted_labels[0]
    signed_distance = np.where(predicted_labels == result.design.labels, 1, -1) * relative_distance
    axis_title = "Relative distance to the boundary (negative: a wrong call)"
    figure = plot_class_strips(result, signed_distance, axis_title, predicted_labels)
    width = min(result.dead_zone / result.rejection.distance_scale, float(np.abs(signed_distance).max()))
    if width:
        rectangle = {
            "type": "rect",
            "x0": -width,
            "x1": width,
            "y0": 0,
            "y1": 1,
            "yref": "paper",
            "layer": "below",
            "fillcolor": "#e3e7eb",
            "line": {"width": 0},
        }
        label = drawing.build_annotation("dead zone", x=0, y=1, xref="x", xanchor="center", yanchor="bottom")
        figure["layout"] |= {"shapes": [rectangle], "annotations": [label]}
    return figure


def plot_applicability_domain(result: BaseStudyResult) -> PlotlySpec:
    """Return a plot of the out-of-fold Q against T-squared, with the limit and the names of the farthest outliers.

    A domain of fingerprints has a single distance, which is plotted for each class.
    """
    distances = result.rejection.domain_distances
    if distances.is_fingerprint:
        return _plot_fingerprint_distances(result)
    labels = result.design.labels
    row_names = result.data.row_names
    outliers = distances.outlier_indices[: drawing.MAX_LABELLED_OUTLIERS]
    rows = np.union1d(drawing.sample_plotted_rows(labels), outliers)
    t2, q = np.clip([distances.t2, distances.q], _MIN_PLOTTED_DISTANCE, _MAX_PLOTTED_DISTANCE)
    is_outside = distances.relative_domain_distance > 1
    hover_texts = [f"{row_names[row]}{', outside' if is_outside[row] else ''}" for row in rows]
    traces = drawing.build_scatter_traces(result.classes, labels[rows], t2[rows], q[rows], hover_texts)
    traces.append(_build_limit_trace(t2[rows], q[rows]))
    annotations = drawing.build_point_labels(row_names[outliers], np.log10(t2[outliers]), np.log10(q[outliers]))
    xaxis = _build_log_axis("T\u00b2", t2[rows])
    yaxis = _build_log_axis("Q", q[rows])
    return build_figure(traces, xaxis, yaxis, height=420, annotations=annotations)


def _plot_fingerprint_distances(result: BaseStudyResult) -> PlotlySpec:
    """Return a strip plot of the out-of-fold domain distances, with the limit at 1."""
    axis_title = "Unfamiliar fragments, as a fraction of the limit"
    distance = result.rejection.domain_distances.relative_domain_distance
    figure = plot_class_strips(result, distance, axis_title, predicted_labels=None)
    figure["layout"]["shapes"] = [drawing.build_reference_line(1, is_vertical=True, color=RED, dash="dash")]
    return figure


def _build_limit_trace(t2: Floats, q: Floats) -> PlotlySpec:
    """Return the curve t2 + q = 1, extended past the smallest plotted values."""
    min_t2 = min(0.8 * float(t2.min()), 0.3)
    min_q = min(0.8 * float(q.min()), 0.3)
    limit_t2 = 1 / (1 + np.geomspace(1 / min_t2 - 1, min_q / (1 - min_q), _LIMIT_CURVE_POINT_COUNT))
    line = {"color": RED, "width": 1.5, "dash": "dash"}
    return build_trace("limit", limit_t2, 1 - limit_t2, line=line, hoverinfo="name")


def _build_log_axis(name: str, values: Floats) -> PlotlySpec:
    """Return a logarithmic axis with two ticks per decade, or one if `values` reach 100."""
    mantissas = (1, 3) if values.max() < 100 else (1,)
    ticks = [mantissa * 10.0**exponent for exponent in range(-3, 7) for mantissa in mantissas]
    tick_labels = [f"{tick:g}" for tick in ticks]
    return build_axis(f"{name}, as a fraction of the limit", type="log", tickvals=ticks, ticktext=tick_labels)


def plot_accuracy_by_coverage(result: BaseStudyResult) -> PlotlySpec | None:
    """Return a plot of accuracy against coverage as the dead zone widens, or None if the model gives no distance."""
    relative_distance = result.out_of_fold.relative_distance
    if np.isnan(relative_distance).any():
        return None
    design = result.design
    is_inside = result.rejection.domain_distances.relative_domain_distance <= 1
    max_quantile = min(max(1 - _MIN_ACCEPTED_SAMPLES / result.independent_samples, 0), _MAX_REJECTED_FRACTION)
    widths = np.unique(np.quantile(relative_distance, np.linspace(0, max_quantile, _COVERAGE_POINT_COUNT)))
    points = []
    for width in widths:
        is_rejected = (relative_distance < width) | ~is_inside
        counts = RejectionCounts.from_predictions(
            design.labels, result.out_of_fold.predicted_labels, is_rejected, design.row_weights, len(design.classes)
        )
        points.append((counts.coverage, counts.accepted.balanced_accuracy, counts.accepted.accuracy))
    coverage, balanced_accuracy, accuracy = 100 * np.array(points).T
    model_marker = {"color": RED, "size": 12, "symbol": "diamond"}
    traces = [
        build_trace("balanced accuracy", coverage, balanced_accuracy, line={"color": BLUE}),
        build_trace("plain accuracy", coverage, accuracy, line={"color": GREY, "dash": "dot"}),
        build_trace(
            "this model", [100 * result.coverage], [100 * result.accepted_accuracy], mode="markers", marker=model_marker
        ),
    ]
    xaxis = build_axis("Coverage: samples accepted (%)", range=[-2, 102])
    return build_figure(traces, xaxis, "Accuracy if accepted (%)", height=320)
