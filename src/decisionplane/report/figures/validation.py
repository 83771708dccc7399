"""Figures of the cross-validation and the permutation test."""

import numpy as np

from decisionplane.report.figures import drawing
from decisionplane.report.figures.drawing import (
    BLUE,
    GREY,
    RED,
    PlotlySpec,
    build_axis,
    build_figure,
    build_reference_line,
    build_trace,
    escape_label,
    round_significant,
)
from decisionplane.report.text.model_description import list_scores_by_validation_scheme
from decisionplane.studies.result import BaseStudyResult

_ACCURACY_TITLE = "Balanced accuracy (%)"
_ERROR_AXIS = build_axis("Balanced error (%)", rangemode="tozero")
_DASH_STYLES = ("solid", "dash", "dot", "dashdot")
# A larger value of one of these makes a model less flexible.
_REGULARISING_HYPERPARAMETERS = {"penalty", "shrinkage", "alpha", "n_neighbors", "pooling"}
_MIN_LOG_AXIS_RATIO = 20
# The most histogram bins over the permutation scores alone, and over the range that includes the true score.
_MAX_SCORE_BINS = 25
_MAX_TOTAL_BINS = 120


def plot_roc_curves(result: BaseStudyResult) -> PlotlySpec:
    """Return the ROC curve of each class against the rest; with two classes, that of the target or the second."""
    labels = np.arange(len(result.classes))
    if result.target is not None:
        labels = labels[result.classes == result.target]
    elif len(labels) == 2:
        labels = labels[1:]
    traces = []
    for label in labels.tolist():
        curve = result.summary.roc_curves[label]
        dash = _DASH_STYLES[label // len(drawing.COLOURS) % len(_DASH_STYLES)]
        trace = build_trace(
            f"{result.classes[label]} (area {curve.area:.3f})",
            100 * curve.false_positive_rate,
            100 * curve.true_positive_rate,
            line={"color": drawing.get_colour(label), "width": 2, "dash": dash},
            hoverlabel={"namelength": -1},
        )
        traces.append(trace)
    diagonal_style = {"color": GREY, "width": 1, "dash": "dot"}
    diagonal = {"type": "line", "x0": 0, "y0": 0, "x1": 100, "y1": 100, "line": diagonal_style}
    xaxis = build_axis("Others taken for the class (%)", range=[-2, 102], constrain="domain", constraintoward="left")
    yaxis = build_axis("Sensitivity (%)", range=[-2, 102], scaleanchor="x", constrain="domain")
    return build_figure(traces, xaxis, yaxis, shapes=[diagonal], showlegend=True, height=380, legend={"x": 0.52})


def plot_optimism(result: BaseStudyResult) -> PlotlySpec:
    """Return a bar chart of the balanced accuracy under each validation scheme."""
    titles, scores = zip(*list_scores_by_validation_scheme(result), strict=True)
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": round_significant(100 * np.array(scores)),
        "y": list(range(len(titles))),
        "text": list(titles),
        "hoverinfo": "text+x",
        "texttemplate": "%{x:.1f} %",
        "textposition": "outside",
        "marker": {"color": [drawing.LIGHT_GREY] * (len(titles) - 1) + [BLUE]},
        "cliponaxis": False,
        "name": "accuracy",
    }
    chance_line = build_reference_line(100 * result.chance_level, is_vertical=True)
    ticks = list(range(0, 101, 20))
    xaxis = build_axis(f"{_ACCURACY_TITLE}; the dashed line is chance", range=[0, 110], tickvals=ticks)
    yaxis = drawing.build_category_axis(titles)
    return build_figure([bars], xaxis, yaxis, height=90 + 36 * len(titles), shapes=[chance_line])


def plot_error_by_components(result: BaseStudyResult) -> PlotlySpec | None:
    """Return a plot of the PLS-DA errors against the number of components, or None if there is no PLS summary."""
    pls_summary = result.diagnostics.pls_summary
    if not pls_summary:
        return None
    component_counts = np.arange(1, len(pls_summary.q2) + 1)
    traces = [
        build_trace(name, component_counts, 100 * errors, mode="lines+markers", line={"color": colour, "dash": dash})
        for name, errors, colour, dash in (
            ("held out", pls_summary.held_out_error, BLUE, "solid"),
            ("training", pls_summary.training_error, GREY, "dot"),
        )
    ]
    selected_line = build_reference_line(pls_summary.component_count, is_vertical=True)
    return build_figure(traces, build_axis("PLS components", dtick=1), _ERROR_AXIS, height=300, shapes=[selected_line])


def plot_error_by_complexity(result: BaseStudyResult) -> PlotlySpec | None:
    """Return a plot of the held-out error against the last numeric hyperparameter of the selected candidate.

    Return None for PLS, which has its own plot, and if fewer than two values were tried.
    """
    best = result.selection.best_candidate
    numeric_names = [name for name, value in best.setting.items() if isinstance(value, int | float)]
    if not numeric_names or best.is_pls:
        return None
    name = numeric_names[-1]
    points = []
    for candidate in result.candidates:
        if (candidate.method, candidate.recipe) != (best.method, best.recipe):
            continue
        has_equal_other_settings = candidate.setting | {name: 0} == best.setting | {name: 0}
        if has_equal_other_settings and isinstance(candidate.setting[name], int | float):
            points.append((candidate.setting[name], candidate.balanced_accuracy))
    if len(points) < 2:
        return None
    values, accuracies = np.array(sorted(points)).T
    xaxis = build_axis(
        f"{escape_label(name)} (more flexible to the right)",
        tickvals=values.tolist(),
        ticktext=[f"{value:g}" for value in values],
        type="log" if values[0] > 0 and values[-1] > _MIN_LOG_AXIS_RATIO * values[0] else "linear",
        autorange="reversed" if name in _REGULARISING_HYPERPARAMETERS else True,
    )
    trace = build_trace("held out", values, 100 * (1 - accuracies), mode="lines+markers", line={"color": BLUE})
    selected_line = build_reference_line(best.setting[name], is_vertical=True)
    return build_figure([trace], xaxis, _ERROR_AXIS, height=300, shapes=[selected_line])


def plot_permutation_scores(result: BaseStudyResult) -> PlotlySpec:
    """Return a histogram of the scores with permuted labels, with a line at the score with the true labels."""
    scores = 100 * result.significance.permutation_scores
    true_score = 100 * result.permutation_statistic
    lower = min(true_score, scores.min())
    upper = max(true_score, scores.max())
    # The scores are discrete, so the bin width is a multiple of their spacing; otherwise some bins would stay empty.
    distinct_scores = np.unique(scores.round(6))
    spacing = float(np.median(np.diff(distinct_scores))) if len(distinct_scores) > 1 else 1.0
    min_bin_width = max(np.ptp(scores) / _MAX_SCORE_BINS, (upper - scores.min()) / _MAX_TOTAL_BINS, spacing)
    bin_width = spacing * np.ceil(min_bin_width / spacing)
    histogram = {
        "type": "histogram",
        "name": "permuted",
        "x": round_significant(scores),
        "hoverinfo": "x+y",
        "marker": {"color": "#8a97a3"},
        "xbins": {"start": float(distinct_scores[0] - spacing / 2), "size": float(bin_width)},
    }
    margin = 0.08 * (upper - lower) + bin_width
    xaxis = build_axis(_ACCURACY_TITLE, range=[float(lower - margin), float(upper + margin)], zeroline=False)
    true_line = build_reference_line(true_score, is_vertical=True, color=RED, width=3, dash="solid")
    label = drawing.build_annotation("real labels", x=true_score, y=1, xref="x", xanchor="right", xshift=-4)
    return build_figure([histogram], xaxis, "Permutations", height=280, shapes=[true_line], annotations=[label])


def plot_candidate_scores(result: BaseStudyResult) -> PlotlySpec | None:
    """Return a strip plot of the accuracy of every candidate by method, or None if there is only one candidate."""
    if len(result.candidates) < 2:
        return None
    method_names = list(result.methods)
    jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(result.candidates)).round(2)
    x = np.array([100 * candidate.balanced_accuracy for candidate in result.candidates])
    y = np.array([method_names.index(candidate.method) for candidate in result.candidates]) + jitter
    hover_texts = [escape_label(f"{candidate.description}, {candidate.recipe}") for candidate in result.candidates]
    is_member = np.array([candidate.in_model for candidate in result.candidates])
    traces = []
    for name, mask, marker in (
        ("others", ~is_member, {"color": "#9aa5b1", "size": 5, "opacity": 0.6}),
        ("in the model", is_member, {"color": BLUE, "size": 8, "symbol": "diamond"}),
    ):
        text = [hover_texts[index] for index in np.flatnonzero(mask)]
        traces.append(build_trace(name, x[mask], y[mask], mode="markers", marker=marker, text=text, hoverinfo="text+x"))
    yaxis = drawing.build_category_axis(method_names)
    return build_figure(traces, _ACCURACY_TITLE, yaxis, height=110 + 30 * len(method_names))
