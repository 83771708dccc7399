"""The held-out scores against each factor of the design that matters."""

import numpy as np

from decisionplane.report.figures import drawing
from decisionplane.report.figures.drawing import PlotlySpec, build_axis, build_figure, escape_label
from decisionplane.studies.audit.factors import Factor
from decisionplane.studies.result import BaseStudyResult
from decisionplane.utils.arrays import Floats, Ints

_MAX_PLOTTED_FACTORS = 6
_MAX_LABELLED_LEVELS = 24
# The part of the distance between two levels that their points cover.
_LEVEL_WIDTH = 0.7


def list_factor_figure_names(result: BaseStudyResult) -> dict[str, Factor]:
    """Return the factors to plot, by the name of their figure."""
    factors = result.significance.design_audit.notable_factors[:_MAX_PLOTTED_FACTORS]
    return {f"factor_{number}": factor for number, factor in enumerate(factors, start=1)}


def plot_factors(result: BaseStudyResult) -> dict[str, PlotlySpec]:
    """Return the figures "factor_1", "factor_2" and so on."""
    return {name: _plot_factor(result, factor) for name, factor in list_factor_figure_names(result).items()}


def _plot_factor(result: BaseStudyResult, factor: Factor) -> PlotlySpec:
    """Return the plot of the held-out scores against `factor`, coloured by class."""
    rows = drawing.sample_plotted_rows(result.design.labels)
    labels = result.design.labels[rows]
    if factor.is_categorical:
        x, xaxis = _position_levels(factor, rows, labels)
    else:
        assert factor.column.numbers is not None
        origin = factor.distinct_numbers[0] if factor.column.is_time else 0.0
        x = factor.column.numbers[rows] - origin
        xaxis = build_axis(escape_label(factor.name) + (", in days from the first" if factor.column.is_time else ""))
    # The class to show is the one whose rows lie farthest along the factor.
    shown_class = int(np.argmax(np.bincount(labels, factor.levels[rows]) / np.bincount(labels)))
    scores = result.out_of_fold.scores[:, rows].mean(axis=0)
    margins = scores[:, shown_class] - np.delete(scores, shown_class, axis=1).max(axis=1)
    traces = drawing.build_scatter_traces(result.classes, labels, x, margins, result.data.row_names[rows].tolist())
    y_title = f"held-out score for {escape_label(result.classes[shown_class])}"
    return build_figure(traces, xaxis, y_title, shapes=[drawing.build_reference_line(0, is_vertical=False)])


def _position_levels(factor: Factor, rows: Ints, labels: Ints) -> tuple[Floats, PlotlySpec]:
    """Return the horizontal position of each of `rows`, with the classes side by side in each level, and the axis."""
    _, first_indices, levels = np.unique(factor.levels[rows], return_index=True, return_inverse=True)
    jitter = np.random.default_rng(0).uniform(0.15, 0.85, len(rows))
    positions = levels + _LEVEL_WIDTH * ((labels + jitter) / (labels.max() + 1) - 0.5)
    names = [name or "(blank)" for name in factor.column.cells[rows[first_indices]].tolist()]
    xaxis = drawing.build_category_axis(names, range=[-0.5, len(names) - 0.5])
    xaxis |= build_axis(escape_label(factor.name), showticklabels=len(names) <= _MAX_LABELLED_LEVELS)
    return positions, xaxis
