"""Builders of Plotly's JSON specifications. Writing them directly avoids the cost of Plotly's import and validation."""

import math
from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

import numpy as np
lazy from plotly.graph_objects import Figure

from decisionplane.solvers.kernel.grids import select_balanced_subset
from decisionplane.utils.arrays import Floats, Ints, Labels

type PlotlySpec = dict[str, Any]

# Okabe and Ito's colours, which stay distinct to colour-blind readers. Symbols differ too, for print.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000")
_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "cross", "triangle-down", "star", "x")
BLUE = COLOURS[0]
RED = COLOURS[5]
GREY = "#6b7682"
LIGHT_GREY = "#d5dbe1"

MAX_PLOTTED_POINTS = 3000
MAX_LABELLED_OUTLIERS = 5
_MAX_VERTICAL_LEGEND_ENTRIES = 12
_MAX_CATEGORY_LABEL_LENGTH = 40

# In pixels.
_LEGEND_WIDTH = 700
_LEGEND_SYMBOL_WIDTH = 55
_LEGEND_CHARACTER_WIDTH = 7
_LEGEND_LINE_HEIGHT = 21
_POINT_LABEL_OFFSETS = ((-34, -18), (34, -18), (-34, 18), (34, 18), (0, -34), (0, 34))


def build_figure(
    traces: list[PlotlySpec], xaxis: PlotlySpec | str, yaxis: PlotlySpec | str, **layout: Any
) -> PlotlySpec:
    """Return a figure of `traces`. An axis is a specification or a title, and `layout` overrides the defaults."""
    legend_names = [trace["name"] for trace in traces if trace.get("showlegend", True)]
    default_layout: PlotlySpec = {
        "xaxis": _apply_axis_defaults(xaxis),
        "yaxis": _apply_axis_defaults(yaxis),
        "height": 360,
        "plot_bgcolor": "white",
        "font": {"family": "system-ui, sans-serif", "size": 13, "color": "#222"},
        "margin": {"l": 60, "r": 20, "t": 20, "b": 50},
        "showlegend": len(legend_names) > 1,
        "legend": {"itemsizing": "constant"},
        "hovermode": "closest",
    }
    layout = default_layout | layout
    if layout["showlegend"] and len(legend_names) > _MAX_VERTICAL_LEGEND_ENTRIES:
        # A legend that scrolls would be cut off in print and in an exported figure.
        layout["legend"] = {
            "itemsizing": "constant",
            "orientation": "h",
            "y": 1.02,
            "yanchor": "bottom",
            "maxheight": 0.8,
        }
        entry_width = _LEGEND_SYMBOL_WIDTH + _LEGEND_CHARACTER_WIDTH * max(map(len, legend_names))
        entries_per_line = max(1, _LEGEND_WIDTH // entry_width)
        layout["height"] += _LEGEND_LINE_HEIGHT * math.ceil(len(legend_names) / entries_per_line)
    return {"data": traces, "layout": layout}


def _apply_axis_defaults(axis: PlotlySpec | str) -> PlotlySpec:
    if isinstance(axis, str):
        axis = build_axis(axis)
    return {"automargin": True, "gridcolor": "#eceff2", "zerolinecolor": LIGHT_GREY} | axis


def build_axis(title: str, **properties: Any) -> PlotlySpec:
    """Return an axis with `title`, which is not escaped."""
    return {"title": {"text": title, "standoff": 8}, **properties}


def build_category_axis(names: Iterable[object], **properties: Any) -> PlotlySpec:
    """Return an axis with `names` at 0, 1, ... from the top, so that equal or numeric names stay apart and in order."""
    labels = [escape_label(_truncate_label(str(name))) for name in names]
    return {
        "tickvals": list(range(len(labels))),
        "ticktext": labels,
        "range": [len(labels) - 0.5, -0.5],
        "zeroline": False,
        "showgrid": False,
        "ticks": "outside",
        "tickcolor": "white",
        **properties,
    }


def _truncate_label(label: str) -> str:
    if len(label) <= _MAX_CATEGORY_LABEL_LENGTH:
        return label
    return f"{label[: _MAX_CATEGORY_LABEL_LENGTH - 2]}\u2026"


def build_trace(name: object, x: Any, y: Any, mode: str = "lines", **properties: Any) -> PlotlySpec:
    """Return a scatter trace, with `x` and `y` rounded to keep the report small."""
    return {
        "type": "scatter",
        "mode": mode,
        "name": escape_label(name),
        "x": round_significant(x, 7),
        "y": round_significant(y),
        **properties,
    }


def get_colour(series_index: int) -> str:
    """Return the colour of a series. The palette repeats."""
    return COLOURS[series_index % len(COLOURS)]


def build_scatter_traces(
    category_names: Labels, category_codes: Ints, x: Floats, y: Floats, hover_texts: Sequence[str]
) -> list[PlotlySpec]:
    """Return a marker trace for each class or batch that occurs in `category_codes`."""
    marker_size = _choose_marker_size(len(x))
    traces = []
    for code, name in enumerate(category_names.tolist()):
        rows = np.flatnonzero(category_codes == code)
        if not len(rows):
            continue
        symbol = _SYMBOLS[code % len(_SYMBOLS)]
        trace = build_trace(
            name,
            x[rows],
            y[rows],
            mode="markers",
            text=[escape_label(hover_texts[row]) for row in rows.tolist()],
            hoverinfo="text+name",
            marker={"color": get_colour(code), "symbol": symbol, "size": marker_size, "opacity": 0.75},
            hoverlabel={"namelength": -1},
        )
        traces.append(trace)
    return traces


def _choose_marker_size(point_count: int) -> int:
    if point_count < 300:
        return 8
    return 6 if point_count < 1200 else 4


def sample_plotted_rows(labels: Ints, max_rows: int = MAX_PLOTTED_POINTS) -> Ints:
    """Return the sorted indices of a fixed random sample of at most `max_rows` rows, with all rows of small classes."""
    order = np.random.default_rng(0).permutation(len(labels))
    return np.sort(order[select_balanced_subset(labels[order], max_rows)])


def build_reference_line(position: float, *, is_vertical: bool, **line_properties: Any) -> PlotlySpec:
    """Return a line across the plot at `position`, grey and dashed unless `line_properties` override that."""
    endpoints: PlotlySpec
    if is_vertical:
        endpoints = {"x0": position, "x1": position, "y0": 0, "y1": 1, "yref": "paper"}
    else:
        endpoints = {"y0": position, "y1": position, "x0": 0, "x1": 1, "xref": "paper"}
    return {"type": "line", **endpoints, "line": {"color": GREY, "width": 1, "dash": "dash"} | line_properties}


def build_annotation(text: str, x: float = 0.01, y: float = 0.99, **properties: Any) -> PlotlySpec:
    """Return a text annotation, by default anchored at its top left and positioned in fractions of the plot."""
    return {
        "x": x,
        "y": y,
        "xref": "paper",
        "yref": "paper",
        "xanchor": "left",
        "yanchor": "top",
        "text": text,
        "showarrow": False,
        "bgcolor": "rgba(255,255,255,0.8)",
        **properties,
    }


def build_point_labels(names: Iterable[object], x: Iterable[float], y: Iterable[float]) -> list[PlotlySpec]:
    """Return annotations for up to six points, each offset in a different direction so that they seldom overlap."""
    style = {"font": {"size": 11}, "arrowcolor": GREY, "arrowwidth": 1, "arrowhead": 0, "standoff": 4}
    return [
        {"text": escape_label(name), "x": float(point_x), "y": float(point_y), "ax": x_offset, "ay": y_offset} | style
        for name, point_x, point_y, (x_offset, y_offset) in zip(names, x, y, _POINT_LABEL_OFFSETS, strict=False)
    ]


def find_min_max_indices(values: Floats, max_points: int) -> Ints:
    """Return indices that downsample a curve to the minimum and maximum of each bin, which keeps every peak."""
    if len(values) <= max_points:
        return np.arange(len(values))
    bin_width = math.ceil(2 * len(values) / max_points)
    bins = np.pad(values, (0, -len(values) % bin_width), "edge").reshape(-1, bin_width)
    bin_starts = bin_width * np.arange(len(bins))
    indices = np.concatenate([bin_starts + bins.argmin(axis=1), bin_starts + bins.argmax(axis=1)])
    return np.unique(indices.clip(max=len(values) - 1))


def escape_label(label: object) -> str:
    """Return `label` as HTML-escaped text, because Plotly interprets a subset of HTML in every label."""
    return escape(str(label), quote=False)


def round_significant(values: Any, significant_digits: int = 5) -> Any:
    """Return `values` as nested lists rounded to `significant_digits`, with None for NaN and infinities."""
    values = np.asarray(values, float)
    if values.ndim > 1:
        return [round_significant(row, significant_digits) for row in values]
    number_format = f"%.{significant_digits}g"
    return [float(number_format % value) if math.isfinite(value) else None for value in values.tolist()]


def to_plotly_figure(figure_spec: PlotlySpec) -> Any:
    """Return `figure_spec` as a `plotly.graph_objects.Figure`, without Plotly's default template."""
    return Figure({"data": figure_spec["data"], "layout": figure_spec["layout"] | {"template": "none"}})
