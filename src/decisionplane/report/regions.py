"""A plot of the decision regions of a fitted classifier."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from decisionplane.data.columns import get_frame_column_names, make_placeholder_names
from decisionplane.data.dataset import to_column, to_matrix
from decisionplane.exceptions import InputError
from decisionplane.io.options import require_column
from decisionplane.preprocessing.fitting import fit_autoscale, fit_pca, impute_missing
from decisionplane.report.figures import drawing
from decisionplane.report.figures.drawing import PlotlySpec
from decisionplane.utils.arrays import Floats, Labels, make_even_slices
from decisionplane.utils.parameters import check_integer

_MAX_CELLS_PER_CHUNK = 2_000_000
_MAX_PCA_ROWS = 1000
_MARGIN_FRACTION = 0.08
_REJECTED_COLOUR = "#808080"


class _PlotPlane(NamedTuple):
    """The plane `origin + coordinates @ directions` in feature space, and the `coordinates` of the rows in it."""

    origin: Floats
    directions: Floats
    coordinates: Floats
    axis_titles: list[str]


def plot_decision_regions(
    classifier: Any, X: Any, y: Any = None, *, features: Sequence[int | str] | None = None, resolution: int = 200
) -> Any:
    """Return a figure of the decision regions of a fitted classifier, with the rows of `X` on it.

    Regions in which the classifier rejects samples are grey. With more than two features the figure shows one slice,
    so the predicted class of a row may differ from that of the region on which it is drawn.

    Parameters
    ----------
    classifier : estimator or Model
        Any fitted object with a `predict` method, such as a pipeline.
    X : array-like or data frame of shape (n_samples, n_features)
        The rows to draw, which also set the range of the axes.
    y : array-like of shape (n_samples,), default=None
        The classes by which to colour the rows. None uses their predicted classes.
    features : sequence of two int or str, default=None
        The columns to plot, by index or name, with the others held at their means. If None and `X` has more than two
        columns, the slice follows the first two principal components after autoscaling.
    resolution : int, default=200
        The number of grid points along each axis.

    Returns
    -------
    plotly.graph_objects.Figure
        A heat map of the predicted classes, and a scatter trace for each class.
    """
    if not hasattr(classifier, "predict"):
        raise InputError(
            f"classifier must be a fitted classifier with a predict method; got {classifier!r}.", parameter="classifier"
        )
    values = impute_missing(to_matrix(X))
    row_count, column_count = values.shape
    resolution = check_integer("resolution", resolution, 2)
    plane = _choose_plot_plane(values, get_frame_column_names(X) or make_placeholder_names(column_count), features)
    x_grid, y_grid = _make_grid_axes(plane.coordinates, resolution)
    grid_points = np.column_stack([np.tile(x_grid, resolution), np.repeat(y_grid, resolution)])
    grid_labels = []
    for chunk in make_even_slices(len(grid_points), 1 + _MAX_CELLS_PER_CHUNK // column_count):
        grid_rows = _convert_like(plane.origin + grid_points[chunk] @ plane.directions, X)
        grid_labels += _predict_class_names(classifier, grid_rows, allow_rejection=True)

    if y is None:
        row_labels = np.array(_predict_class_names(classifier, _convert_like(values, X), allow_rejection=False))
    else:
        row_labels = np.array(to_column(y, "y", row_count))
    row_labels = row_labels.astype(str)
    classes = np.array(sorted({*row_labels.tolist(), *filter(None, grid_labels)}))
    row_codes = np.searchsorted(classes, row_labels)
    plotted_rows = drawing.sample_plotted_rows(row_codes)
    row_names = np.asarray(getattr(X, "index", np.arange(row_count)))[plotted_rows].tolist()
    x_points, y_points = plane.coordinates[plotted_rows].T
    traces = [
        _build_region_heatmap(x_grid, y_grid, grid_labels, classes),
        *drawing.build_scatter_traces(classes, row_codes[plotted_rows], x_points, y_points, row_names),
    ]
    xaxis, yaxis = (
        drawing.build_axis(drawing.escape_label(title), showgrid=False, zeroline=False) for title in plane.axis_titles
    )
    return drawing.to_plotly_figure(drawing.build_figure(traces, xaxis, yaxis, height=480))


def _choose_plot_plane(X: Floats, column_names: Sequence[str], features: Sequence[int | str] | None) -> _PlotPlane:
    """Return the plane of the two `features` or, if None and `X` has more columns, of two principal components."""
    column_count = X.shape[1]
    if features is None and column_count > 2:
        scaling = fit_autoscale(X)
        pca = fit_pca(scaling.transform(X[:: 1 + len(X) // _MAX_PCA_ROWS]), 2)
        return _PlotPlane(
            origin=scaling.centre + pca.centre * scaling.scale,
            directions=pca.components * scaling.scale,
            coordinates=pca.transform(scaling.transform(X)),
            axis_titles=["PC 1", "PC 2"],
        )
    column_indices = [
        require_column(column_names, feature, "features", "X") if isinstance(feature, str) else feature
        for feature in ((0, 1) if features is None else features)
    ]
    if len(column_indices) != 2 or len(set(column_indices) & set(range(column_count))) != 2:
        raise InputError(
            f"features must be two different columns of X, which has {column_count}; got {features!r}.",
            parameter="features",
        )
    directions = (np.array(column_indices)[:, None] == np.arange(column_count)).astype(float)
    return _PlotPlane(
        origin=X.mean(axis=0) * (1 - directions.sum(axis=0)),
        directions=directions,
        coordinates=X[:, column_indices],
        axis_titles=[column_names[index] for index in column_indices],
    )


def _make_grid_axes(coordinates: Floats, resolution: int) -> Floats:
    """Return evenly spaced positions that cover `coordinates` with a margin, of shape (2, resolution)."""
    extent = np.ptp(coordinates, axis=0)
    margin = _MARGIN_FRACTION * np.where(extent > 0, extent, 1)
    return np.asarray(np.linspace(coordinates.min(axis=0) - margin, coordinates.max(axis=0) + margin, resolution).T)


def _convert_like(values: Floats, X: Any) -> Any:
    """Return `values` as a pandas or Polars frame with the columns of `X` if that is one, and else unchanged."""
    if get_frame_column_names(X) is None:
        return values
    if hasattr(X, "iloc"):
        return type(X)(values, columns=list(X.columns))
    return type(X)(values, schema=list(X.columns))


def _predict_class_names(classifier: Any, X: Any, allow_rejection: bool) -> list[str | None]:
    """Return the predicted class of each row as a string, or None if `allow_rejection` and the row is rejected."""
    if hasattr(classifier, "assess"):
        assessment = classifier.assess(X)
        rejected_mask = allow_rejection & ~np.isin(assessment.status, ["accepted", "not_target"])
        return [
            None if is_rejected else str(label)
            for label, is_rejected in zip(assessment.predicted, rejected_mask, strict=True)
        ]
    labels = classifier.assign(X) if allow_rejection and hasattr(classifier, "assign") else classifier.predict(X)
    return [None if label is None else str(label) for label in np.asarray(labels).tolist()]


def _build_region_heatmap(x_grid: Floats, y_grid: Floats, grid_labels: list[str | None], classes: Labels) -> PlotlySpec:
    """Return a heat map of `grid_labels`, with one colour for each class and one for None."""
    codes = [len(classes) if label is None else np.searchsorted(classes, label) for label in grid_labels]
    colours = [*map(drawing.get_colour, range(len(classes))), _REJECTED_COLOUR]
    colour_scale = [[(code + edge) / len(colours), colour] for code, colour in enumerate(colours) for edge in (0, 1)]
    return {
        "type": "heatmap",
        "x": x_grid,
        "y": y_grid,
        "z": np.array(codes).reshape(len(y_grid), len(x_grid)),
        "zmin": -0.5,
        "zmax": len(colours) - 0.5,
        "colorscale": colour_scale,
        "opacity": 0.25,
        "showscale": False,
        "hoverinfo": "skip",
        "showlegend": False,
    }
