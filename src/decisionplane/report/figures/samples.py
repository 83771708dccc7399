"""Figures of the samples: spectra, score plots, margins and the dendrogram."""

import numpy as np

from decisionplane.data.dataset import Dataset
from decisionplane.model.transforms import Scaling, apply_transforms
from decisionplane.numerics.decomposition import compute_principal_basis
from decisionplane.preprocessing.fitting import impute_missing
from decisionplane.report.clusters import ClusteringResult
from decisionplane.report.figures import drawing
from decisionplane.report.figures.drawing import (
    PlotlySpec,
    build_axis,
    build_figure,
    build_scatter_traces,
    build_trace,
    escape_label,
    get_colour,
    sample_plotted_rows,
)
from decisionplane.report.text.separability import is_separation_spurious
from decisionplane.studies.result import BaseStudyResult
from decisionplane.utils.arrays import Floats, Ints, Labels, compute_squared_norms, safe_divide

MAX_PLOTTED_SPECTRA = 30
_MAX_POINTS_PER_SPECTRUM = 700
_OUTLIER_COLOUR = "#000"
_MAX_SCORE_PLOT_CELLS = 5e6
_MIN_SCORE_PLOT_ROWS = 200
# With more than `_MAX_FULL_PCA_FEATURES` features, the principal axes are fitted to a sample of the plotted rows.
_MAX_FULL_PCA_FEATURES = 100
_PCA_SAMPLE_SIZE = 300

_AXIS_TITLES = {
    "cm-1": "Wavenumber (cm\u207b\u00b9)",
    "nm": "Wavelength (nm)",
    "ppm": "Chemical shift (ppm)",
    "m/z": "m/z",
}
_LASER_WAVENUMBER = 15798.0
_MIN_WAVENUMBER = 50
_MAX_WAVENUMBER = 13000
_MAX_NIR_WAVELENGTH = 2600
_OCTAVE_TOLERANCE = 0.005


def build_spectral_axis(data: Dataset) -> PlotlySpec:
    """Return the x-axis for the spectra of `data`. Wavenumbers and chemical shifts decrease from left to right."""
    assert data.axis is not None
    unit = data.schema.axis_units
    if not unit and _is_wavenumber_axis(data.axis):
        return build_axis("Wavenumber (cm\u207b\u00b9, presumed)", autorange="reversed", zeroline=False)
    fallback_title = f"Position ({escape_label(unit)})" if unit else "Position on the axis"
    autorange = "reversed" if unit in {"cm-1", "ppm"} else True
    return build_axis(_AXIS_TITLES.get(unit, fallback_title), autorange=autorange, zeroline=False)


def _is_wavenumber_axis(positions: Floats) -> bool:
    """Return whether `positions` have the spacing of an interferometer, or end beyond any NIR wavelength in nm."""
    # The spacing of an interferometer is the wavenumber of its laser divided by a power of two.
    spacing = np.median(np.diff(np.sort(positions)))
    octaves = np.log2(_LASER_WAVENUMBER / spacing)
    if not positions.min() > _MIN_WAVENUMBER:
        return False
    has_interferometer_spacing = abs(octaves - round(octaves)) < _OCTAVE_TOLERANCE
    return bool(has_interferometer_spacing or _MAX_NIR_WAVELENGTH < positions.max() < _MAX_WAVENUMBER)


def plot_raw_spectra(result: BaseStudyResult) -> PlotlySpec | None:
    """Return a plot of a sample of the spectra as read, or None if the data have no spectral axis."""
    data = result.data
    if data.axis is None:
        return None
    rows = _select_spectrum_rows(result)
    units = set(data.schema.units)
    y_title = escape_label(units.pop().capitalize()) if len(units) == 1 else "Value as read"
    return _plot_spectra(result, rows, data.X[rows], data.axis, y_title)


def plot_processed_spectra(result: BaseStudyResult) -> PlotlySpec | None:
    """Return a plot of the same spectra after preprocessing, or None if there are no spectra or no preprocessing.

    A final scaling of the columns is omitted unless it is the only transform, since it hides the shape of a spectrum.
    """
    pls_summary = result.diagnostics.pls_summary
    if result.data.axis is None or not pls_summary or not pls_summary.transforms:
        return None
    transforms = pls_summary.transforms
    recipe_name = pls_summary.recipe_name
    if len(transforms) > 1 and isinstance(transforms[-1], Scaling):
        transforms = transforms[:-1]
        recipe_name = recipe_name.rpartition("+")[0]
    rows = _select_spectrum_rows(result)
    spectra = apply_transforms(transforms, result.data.X_with_censoring[rows])
    positions = result.data.axis[pls_summary.feature_indices]
    return _plot_spectra(result, rows, spectra, positions, f"After {recipe_name}")


def _select_spectrum_rows(result: BaseStudyResult) -> Ints:
    """Return the indices of the plotted spectra: a sample from each class, and the gross outliers."""
    outliers = np.flatnonzero(result.rejection.domain_distances.is_gross_outlier)[:MAX_PLOTTED_SPECTRA]
    return np.union1d(sample_plotted_rows(result.design.labels, MAX_PLOTTED_SPECTRA), outliers)


def _plot_spectra(result: BaseStudyResult, rows: Ints, spectra: Floats, positions: Floats, y_title: str) -> PlotlySpec:
    """Return a plot of `spectra`, which are those of `rows`, against `positions`, coloured by class.

    Gross outliers are drawn last, in black, and have one legend entry of their own.
    """
    is_continuous = result.model.schema.is_continuous
    series_names = [*result.classes, "far from all others"]
    outlier_label = len(result.classes)
    is_outlier = result.rejection.domain_distances.is_gross_outlier[rows]
    labels = np.where(is_outlier, outlier_label, result.design.labels[rows])
    column_order = np.argsort(positions)
    traces = []
    labels_in_legend = set[int]()
    for index in np.argsort(labels, kind="stable"):
        label = int(labels[index])
        spectrum = spectra[index, column_order]
        point_indices = drawing.find_min_max_indices(np.nan_to_num(spectrum), _MAX_POINTS_PER_SPECTRUM)
        if not is_continuous:
            point_indices = point_indices[spectrum[point_indices] != 0]
        colour = _OUTLIER_COLOUR if is_outlier[index] else get_colour(label)
        trace = build_trace(
            series_names[label],
            positions[column_order][point_indices],
            spectrum[point_indices],
            mode="lines" if is_continuous else "markers",
            line={"color": colour, "width": 1},
            marker={"size": 4},
            opacity=0.7,
            legendgroup=str(label),
            text=escape_label(result.data.row_names[rows[index]]),
            hoverinfo="text+x+y",
            showlegend=label not in labels_in_legend,
        )
        traces.append(trace)
        labels_in_legend.add(label)
    return build_figure(traces, build_spectral_axis(result.data), y_title, height=320)


def _preprocess_rows(result: BaseStudyResult, rows: Ints) -> Floats:
    """Return `rows` after the preprocessing of the PLS summary, or only imputed if there is no PLS summary."""
    X = result.data.X_with_censoring[rows]
    pls_summary = result.diagnostics.pls_summary
    return apply_transforms(pls_summary.transforms, X) if pls_summary else impute_missing(X)


def _sample_score_plot_rows(result: BaseStudyResult) -> Ints:
    """Return the indices of the rows of a score plot, which are fewer for a table with many features."""
    max_rows = np.clip(_MAX_SCORE_PLOT_CELLS / result.features, _MIN_SCORE_PLOT_ROWS, drawing.MAX_PLOTTED_POINTS)
    return sample_plotted_rows(result.design.labels, int(max_rows))


def plot_principal_components(result: BaseStudyResult) -> dict[str, PlotlySpec]:
    """Return the PCA score plot coloured by class, as "pca", and if there are batches by batch, as "pca_by_batch"."""
    outliers = result.rejection.domain_distances.outlier_indices[: drawing.MAX_LABELLED_OUTLIERS]
    row_names = result.data.row_names
    rows = np.union1d(_sample_score_plot_rows(result), outliers)
    labels = result.design.labels[rows]
    X = _preprocess_rows(result, rows)
    max_fit_rows = _PCA_SAMPLE_SIZE if result.features > _MAX_FULL_PCA_FEATURES else len(rows)
    basis = compute_principal_basis(X[sample_plotted_rows(labels, max_fit_rows)], exact=False)
    X_centred = X - basis.centre
    scores = basis.inverse_transform(np.eye(2, basis.rank)) @ X_centred.T
    percentages = 100 * safe_divide(compute_squared_norms(scores, 1), compute_squared_norms(X_centred, 1).sum())
    x_title, y_title = (f"PC {number} ({percentage:.0f} %)" for number, percentage in enumerate(percentages, 1))
    outlier_x, outlier_y = scores[:, np.searchsorted(rows, outliers)]
    annotations = drawing.build_point_labels(row_names[outliers], outlier_x, outlier_y)

    def plot_scores(category_names: Labels, category_codes: Ints) -> PlotlySpec:
        traces = build_scatter_traces(category_names, category_codes, scores[0], scores[1], row_names[rows].tolist())
        return build_figure(traces, x_title, y_title, height=420, annotations=annotations)

    figures = {"pca": plot_scores(result.classes, labels)}
    if result.batches and result.data.batches is not None:
        batch_codes = np.searchsorted(result.batches.names, result.data.batches[rows])
        figures["pca_by_batch"] = plot_scores(result.batches.names, batch_codes)
    return figures


def plot_pls_scores(result: BaseStudyResult) -> PlotlySpec | None:
    """Return the plot of the first two PLS scores of the training rows, or None if there is no PLS summary."""
    pls_summary = result.diagnostics.pls_summary
    if not pls_summary:
        return None
    rows = _sample_score_plot_rows(result)
    X_centred = _preprocess_rows(result, rows) - pls_summary.centre
    # The second row is zero if there is only one component.
    rotations = np.eye(2, len(pls_summary.rotations)) @ pls_summary.rotations
    x, y = rotations @ X_centred.T
    hover_texts = result.data.row_names[rows].tolist()
    traces = build_scatter_traces(result.classes, result.design.labels[rows], x, y, hover_texts)
    caveat = drawing.build_annotation(
        "training data, not predictions", y=1, yanchor="bottom", font={"color": drawing.RED}
    )
    return build_figure(traces, "PLS component 1", "PLS component 2", height=420, annotations=[caveat])


def plot_margins(result: BaseStudyResult) -> PlotlySpec | None:
    """Return a strip plot of the training margins, or None if there are none or random labels would separate too."""
    separability = result.separability
    if not separability or separability.margins is None or is_separation_spurious(separability):
        return None
    axis_title = "Distance in the units of the data (negative: on the wrong side)"
    return plot_class_strips(result, separability.margins, axis_title, predicted_labels=None)


def plot_class_strips(
    result: BaseStudyResult, signed_distance: Floats, axis_title: str, predicted_labels: Ints | None
) -> PlotlySpec:
    """Return a jittered strip of `signed_distance` for each class, with crosses for misclassified rows.

    If `predicted_labels` is None, a row is misclassified if its distance is negative.
    """
    rows = sample_plotted_rows(result.design.labels)
    labels = result.design.labels[rows]
    hover_texts = result.data.row_names[rows].tolist()
    if predicted_labels is None:
        is_correct = signed_distance[rows] >= 0
    else:
        is_correct = predicted_labels[rows] == labels
        hover_texts = [
            f"{row_name}: predicted {result.classes[predicted_label]}"
            for row_name, predicted_label in zip(hover_texts, predicted_labels[rows], strict=True)
        ]
    jitter = np.random.default_rng(0).uniform(-0.3, 0.3, len(rows)).round(2)
    traces = build_scatter_traces(result.classes, labels, signed_distance[rows], labels + jitter, hover_texts)
    for label, trace in enumerate(traces):
        trace["marker"]["symbol"] = np.where(is_correct[labels == label], "circle", "x").tolist()
    class_count = len(result.classes)
    strip_height = max(20, min(70, 420 // class_count))
    xaxis = build_axis(axis_title, zerolinecolor="#222", rangemode="tozero")
    yaxis = drawing.build_category_axis(result.classes)
    return build_figure(traces, xaxis, yaxis, height=100 + strip_height * class_count, showlegend=False)


def plot_dendrogram(result: BaseStudyResult, clustering: ClusteringResult) -> PlotlySpec:
    """Return Ward's dendrogram, with a marker for the class of each leaf."""
    dendrogram = clustering.dendrogram
    link_trace = build_trace(
        "links",
        _join_polylines(dendrogram["icoord"]),
        _join_polylines(dendrogram["dcoord"]),
        hoverinfo="skip",
        showlegend=False,
        line={"color": drawing.GREY, "width": 1},
    )
    leaf_rows = clustering.row_indices[dendrogram["leaves"]]
    labels = result.design.labels[leaf_rows]
    tree_height = float(np.max(dendrogram["dcoord"])) or 1.0
    # SciPy puts the leaves at 5, 15, 25, ... Each class gets its own level, so that it is not shown by colour alone.
    leaf_x = 10 * np.arange(len(labels)) + 5.0
    leaf_y = -tree_height * (0.03 + labels * min(0.05, 0.3 / len(result.classes)))
    hover_texts = result.data.row_names[leaf_rows].tolist()
    leaf_traces = build_scatter_traces(result.classes, labels, leaf_x, leaf_y, hover_texts)
    for trace in leaf_traces:
        trace["marker"]["size"] = 5
    yaxis = build_axis("Ward distance", zeroline=False, showgrid=False, showticklabels=False)
    return build_figure([link_trace, *leaf_traces], {"visible": False}, yaxis)


def _join_polylines(coordinates: list[list[float]]) -> Floats:
    """Return the rows of `coordinates` as one vector, each followed by NaN, which breaks a plotted line."""
    return np.column_stack([coordinates, np.full(len(coordinates), np.nan)]).ravel()
