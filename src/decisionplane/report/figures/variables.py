"""Figures of the importance of each variable. Only those that are significant are marked."""

import numpy as np

from decisionplane.report.figures import drawing
from decisionplane.report.figures.drawing import (
    BLUE,
    RED,
    PlotlySpec,
    build_axis,
    build_figure,
    build_trace,
    escape_label,
    round_significant,
)
from decisionplane.report.figures.samples import build_spectral_axis
from decisionplane.report.weights import compute_weights_by_fold
from decisionplane.studies.diagnostics.markers import MAX_FALSE_DISCOVERY_RATE, Markers
from decisionplane.studies.diagnostics.pls_summary import PLSSummary
from decisionplane.studies.result import BaseStudyResult
from decisionplane.utils.arrays import Floats, Ints, Mask, safe_divide

MAX_PLOTTED_BARS = 25
_MAX_TOTAL_CURVE_POINTS = 6000
_MAX_PANELS = 7
# The S-plot shows this many of the strongest variables, and an even sample of the rest.
_S_PLOT_STRONGEST_COUNT = 500
_DIVERGING_COLOUR_SCALE = [[0, BLUE], [0.5, "#ffffff"], [1, RED]]
_MARKED_NAME = f"q \u2264 {MAX_FALSE_DISCOVERY_RATE}"
_UNMARKED_NAME = f"q > {MAX_FALSE_DISCOVERY_RATE}"
_UNMARKED_COLOUR = "#b4bcc5"
_REGION_COLOUR = "rgba(230, 159, 0, 0.2)"


def plot_weights(result: BaseStudyResult, markers: Markers) -> PlotlySpec | None:
    """Return a plot of the weights with the significant features marked, or None if there are no weights."""
    weights = compute_weights_by_fold(result)
    if weights is None:
        return None
    feature_indices, values = weights
    classes = result.classes
    if len(classes) == 2:
        title = f"Weight (positive: {escape_label(classes[1])})"
        return _plot_feature_values(result, markers, feature_indices, values, ["weight"], title)
    if result.data.axis is not None and len(classes) <= _MAX_PANELS:
        return _plot_feature_values(result, markers, feature_indices, values, classes.tolist(), "Weight")
    return _plot_weight_heatmap(result, markers, feature_indices, values[0])


def _select_largest_columns(magnitudes: Floats, is_marked: Mask, max_count: int = MAX_PLOTTED_BARS) -> Ints:
    """Return the indices of `max_count` columns: the marked ones and then the others, each by falling magnitude."""
    return np.lexsort((-magnitudes, ~is_marked))[:max_count]


def _plot_weight_heatmap(
    result: BaseStudyResult, markers: Markers, feature_indices: Ints, weights: Floats
) -> PlotlySpec:
    """Return a heat map of the largest `weights` by class, with an asterisk before each significant feature."""
    is_marked = markers.is_significant[feature_indices]
    order = _select_largest_columns(np.abs(weights).max(axis=0), is_marked)
    heatmap = {
        "type": "heatmap",
        "name": "weight",
        "z": round_significant(weights[:, order].T),
        "zmid": 0,
        "colorscale": _DIVERGING_COLOUR_SCALE,
        "hoverinfo": "z",
        "colorbar": {"title": {"text": "Weight"}, "thickness": 12},
        "xgap": 1,
        "ygap": 1,
    }
    xaxis = drawing.build_category_axis(result.classes, side="top", range=[-0.5, len(result.classes) - 0.5])
    names = zip(_get_feature_names(result, feature_indices[order]), is_marked[order], strict=True)
    yaxis = drawing.build_category_axis(f"* {name}" if has_mark else name for name, has_mark in names)
    return build_figure([heatmap], xaxis, yaxis, height=110 + 22 * len(order))


def plot_vip(result: BaseStudyResult, markers: Markers) -> PlotlySpec | None:
    """Return a plot of the variable importance in projection, or None if there is no PLS summary."""
    pls_summary = result.diagnostics.pls_summary
    if not pls_summary:
        return None
    values = pls_summary.vip[:, None]
    figure = _plot_feature_values(result, markers, pls_summary.feature_indices, values, ["VIP"], "VIP")
    reference_line = drawing.build_reference_line(1, is_vertical=result.data.axis is None)
    figure["layout"].setdefault("shapes", []).append(reference_line)
    return figure


def _get_feature_names(result: BaseStudyResult, feature_indices: Ints) -> list[str]:
    column_names = result.data.column_names
    return [column_names[index] for index in feature_indices.tolist()]


def _plot_feature_values(
    result: BaseStudyResult,
    markers: Markers,
    feature_indices: Ints,
    values: Floats,
    series_names: list[object],
    title: str,
) -> PlotlySpec:
    """Return a plot of `values` along the spectral axis or, if there is none, a bar chart of the first series.

    `values` has shape (1 + n_folds, n_series, n_columns), with the fit to all rows first.
    """
    if result.data.axis is None:
        return _plot_largest_values(result, markers, feature_indices, values[:, 0], title)
    positions = result.data.axis[feature_indices]
    is_marked = markers.is_significant[feature_indices]
    max_points = _MAX_TOTAL_CURVE_POINTS // len(series_names)
    traces = []
    for series_index, name in enumerate(series_names):
        series = values[:, series_index]
        if result.model.schema.is_continuous:
            columns = _thin_columns(positions, series[0], np.ones_like(is_marked), max_points)
            traces += _build_band_traces(name, series_index, positions[columns], series[:, columns])
            continue
        columns = _thin_columns(positions, series[0], ~is_marked, max_points)
        traces.append(_build_unmarked_trace(positions[columns], series[0, columns]))
        columns = _thin_columns(positions, series[0], is_marked, max_points)
        traces.append(_build_error_bar_trace(name, series_index, positions[columns], series[:, columns]))
    xaxis = build_spectral_axis(result.data)
    shapes = _build_region_shapes(result, markers)
    if len(series_names) == 1:
        return build_figure(traces, xaxis, title, height=320, shapes=shapes)
    figure = build_figure(traces, xaxis, title, height=80 + 110 * len(series_names), showlegend=False, shapes=shapes)
    _split_into_panels(figure, series_names, value_range=[float(values.min()), float(values.max())])
    return figure


def _thin_columns(positions: Floats, values: Floats, column_mask: Mask, max_points: int) -> Ints:
    """Return about `max_points` of the columns in `column_mask`, in the order of `positions`, with every peak."""
    columns = np.flatnonzero(column_mask)
    columns = columns[np.argsort(positions[columns])]
    return columns[drawing.find_min_max_indices(values[columns], max_points)]


def _build_region_shapes(result: BaseStudyResult, markers: Markers) -> list[PlotlySpec]:
    """Return a shape that shades the significant regions, or none if there are none or the axis is not continuous."""
    axis = result.data.axis
    if axis is None or not result.model.schema.is_continuous or not markers.is_significant.any():
        return []
    half_step = np.median(np.diff(np.sort(axis))) / 2
    bounds = markers.find_regions(axis) + np.array([-half_step, half_step])
    # One path is drawn far faster than a rectangle for each region.
    path = "".join(f"M{low:.7g},0L{high:.7g},0L{high:.7g},1L{low:.7g},1Z" for low, high in bounds.tolist())
    style = {"fillcolor": _REGION_COLOUR, "line": {"width": 0}, "layer": "below"}
    return [{"type": "path", "path": path, "xref": "x", "yref": "paper", **style}]


def _plot_largest_values(
    result: BaseStudyResult, markers: Markers, feature_indices: Ints, values: Floats, title: str
) -> PlotlySpec:
    """Return a bar chart of `values`, of shape (1 + n_folds, n_columns), with error bars on the marked features."""
    order = _select_largest_columns(np.abs(values[0]), markers.is_significant[feature_indices])
    feature_names = _get_feature_names(result, feature_indices[order])
    is_marked = markers.is_significant[feature_indices[order]]
    traces = []
    for name, mask, style in (
        (
            _MARKED_NAME,
            is_marked,
            {"marker": {"color": "#56B4E9"}, "error_x": _build_error_bars(values[:, order[is_marked]])},
        ),
        (_UNMARKED_NAME, ~is_marked, {"marker": {"color": _UNMARKED_COLOUR}}),
    ):
        bar_indices = np.flatnonzero(mask).tolist()
        bars = {
            "type": "bar",
            "orientation": "h",
            "name": escape_label(name),
            "x": round_significant(values[0, order[mask]]),
            "y": bar_indices,
            "text": [escape_label(feature_names[index]) for index in bar_indices],
            "textposition": "none",
            "hoverinfo": "text+x",
        }
        if bar_indices:
            traces.append(bars | style)
    yaxis = drawing.build_category_axis(feature_names)
    return build_figure(traces, title, yaxis, height=100 + 22 * len(order), barmode="overlay", showlegend=True)


def _build_unmarked_trace(x: Floats, y: Floats, size: int = 4, **properties: object) -> PlotlySpec:
    """Return grey markers for features that are not significant."""
    return build_trace(_UNMARKED_NAME, x, y, "markers", marker={"color": _UNMARKED_COLOUR, "size": size}, **properties)


def _build_band_traces(name: object, series_index: int, positions: Floats, values: Floats) -> list[PlotlySpec]:
    """Return a curve of `values[0]` inside a band from the minimum to the maximum of the rows of `values`."""
    colour = drawing.get_colour(series_index)
    red, green, blue = bytes.fromhex(colour[1:])
    fill_colour = f"rgba({red}, {green}, {blue}, 0.22)"
    legend_group = str(series_index)
    style: PlotlySpec = {"line": {"width": 0}, "showlegend": False, "hoverinfo": "skip", "legendgroup": legend_group}
    return [
        build_trace(f"{name}, lowest", positions, values.min(axis=0), **style),
        build_trace(f"{name}, highest", positions, values.max(axis=0), **style, fill="tonexty", fillcolor=fill_colour),
        build_trace(name, positions, values[0], line={"color": colour, "width": 1.3}, legendgroup=legend_group),
    ]


def _build_error_bar_trace(name: object, series_index: int, positions: Floats, values: Floats) -> PlotlySpec:
    """Return markers at `values[0]`, with translucent error bars over the rows of `values`."""
    colour = drawing.get_colour(series_index)
    error_bars = _build_error_bars(values) | {"color": colour + "70", "width": 0}
    marker = {"color": colour, "size": 6}
    trace_name = f"{name}, {_MARKED_NAME}"
    return build_trace(trace_name, positions, values[0], mode="markers", marker=marker, error_y=error_bars)


def _build_error_bars(values: Floats) -> PlotlySpec:
    """Return error bars around `values[0]`, from the minimum to the maximum of the rows of `values`."""
    return {
        "type": "data",
        "symmetric": False,
        "color": "#222",
        "thickness": 1,
        "width": 3,
        "array": round_significant(values.max(axis=0) - values[0]),
        "arrayminus": round_significant(values[0] - values.min(axis=0)),
    }


def _split_into_panels(figure: PlotlySpec, series_names: list[object], value_range: list[float]) -> None:
    """Give each series of `figure` its own panel over `value_range`, in place, with the first series at the top."""
    traces, layout = figure["data"], figure["layout"]
    panel_count = len(series_names)
    traces_per_panel = len(traces) // panel_count
    # Plotly names the y-axes y, y2, y3, ... from the bottom.
    axis_suffixes = ["", *map(str, range(2, panel_count + 1))]
    for index, trace in enumerate(traces):
        trace["yaxis"] = f"y{axis_suffixes[panel_count - 1 - index // traces_per_panel]}"
    for level, name in enumerate(reversed(series_names)):
        domain = [level / panel_count, (level + 0.92) / panel_count]
        axis = build_axis(escape_label(name), domain=domain, range=value_range, nticks=4)
        layout[f"yaxis{axis_suffixes[level]}"] = layout["yaxis"] | axis


def plot_s_plot(result: BaseStudyResult, markers: Markers) -> PlotlySpec | None:
    """Return the S-plot, drawn along the spectral axis if there is one, or None if there is no PLS summary."""
    pls_summary = result.diagnostics.pls_summary
    if not pls_summary:
        return None
    if result.data.axis is None:
        return _plot_correlation_by_covariance(result, markers, pls_summary)
    return _plot_covariance_spectrum(result, markers, pls_summary, result.data.axis[pls_summary.feature_indices])


def _plot_covariance_spectrum(
    result: BaseStudyResult, markers: Markers, pls_summary: PLSSummary, positions: Floats
) -> PlotlySpec:
    """Return each column's covariance with the score against `positions`. Marked ones are coloured by correlation."""
    covariance = pls_summary.covariance
    is_marked = markers.is_significant[pls_summary.feature_indices]
    if result.model.schema.is_continuous:
        columns = _thin_columns(positions, covariance, np.ones_like(is_marked), drawing.MAX_PLOTTED_POINTS)
        line = {"color": _UNMARKED_COLOUR, "width": 1}
        traces = [build_trace("variable", positions[columns], covariance[columns], line=line)]
    else:
        columns = _thin_columns(positions, covariance, ~is_marked, drawing.MAX_PLOTTED_POINTS)
        traces = [_build_unmarked_trace(positions[columns], covariance[columns])]
    if is_marked.any():
        columns = _thin_columns(positions, covariance, is_marked, drawing.MAX_PLOTTED_POINTS)
        correlation = pls_summary.correlation[columns]
        marker = {
            "color": round_significant(np.abs(correlation), 3),
            "colorscale": "Viridis",
            "cmin": 0,
            "cmax": 1,
            "size": 5,
            "colorbar": {"title": {"text": "Correlation (absolute)", "side": "right"}, "thickness": 12},
        }
        text = [f"r = {value:.2f}" for value in correlation.tolist()]
        traces.append(
            build_trace(_MARKED_NAME, positions[columns], covariance[columns], "markers", marker=marker, text=text)
        )
    shapes = _build_region_shapes(result, markers)
    xaxis = build_spectral_axis(result.data)
    return build_figure(traces, xaxis, "Covariance with the score", showlegend=False, shapes=shapes)


def _plot_correlation_by_covariance(result: BaseStudyResult, markers: Markers, pls_summary: PLSSummary) -> PlotlySpec:
    """Return a plot of each column's correlation with the score against its Pareto-scaled covariance."""
    # Pareto scaling is conventional: raw covariances follow the units, and autoscaled ones give a straight line.
    scale = np.abs(safe_divide(pls_summary.covariance, pls_summary.correlation, 1.0))
    x = pls_summary.covariance / np.sqrt(scale + 1e-300)
    y = pls_summary.correlation
    is_marked = markers.is_significant[pls_summary.feature_indices]
    order = _select_largest_columns(np.abs(x * y), is_marked, max_count=len(x))
    strongest_ranks = np.arange(min(len(order), _S_PLOT_STRONGEST_COUNT))
    sampled_ranks = np.arange(0, len(order), 1 + len(order) // drawing.MAX_PLOTTED_POINTS)
    columns = order[np.union1d(strongest_ranks, sampled_ranks)]
    marked_columns = columns[is_marked[columns]]
    unmarked_columns = columns[~is_marked[columns]]
    size = 7 if len(columns) < 200 else 5

    def get_names(column_indices: Ints) -> list[str]:
        return _get_feature_names(result, pls_summary.feature_indices[column_indices])

    def build_hover_properties(column_indices: Ints) -> PlotlySpec:
        return {"text": list(map(escape_label, get_names(column_indices))), "hoverinfo": "text+x+y"}

    hover = build_hover_properties(unmarked_columns)
    traces = [_build_unmarked_trace(x[unmarked_columns], y[unmarked_columns], size, **hover)]
    annotations = []
    if len(marked_columns):
        style = build_hover_properties(marked_columns) | {"marker": {"color": BLUE, "size": size + 2, "opacity": 0.8}}
        traces.append(build_trace(_MARKED_NAME, x[marked_columns], y[marked_columns], "markers", **style))
        signed_strength = (x * abs(y))[marked_columns]
        extremes = np.unique(marked_columns[[signed_strength.argmax(), signed_strength.argmin()]])
        annotations = drawing.build_point_labels(get_names(extremes), x[extremes], y[extremes])
    yaxis = build_axis("Correlation with the score", range=[-1.1, 1.1])
    xaxis = "Covariance with the score (Pareto scale)"
    return build_figure(traces, xaxis, yaxis, annotations=annotations, showlegend=True)
