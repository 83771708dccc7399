"""The figures of the report, as Plotly specifications."""

from decisionplane.report.clusters import ClusteringResult, cluster_samples
from decisionplane.report.figures import acceptance, audit, rejection, samples, validation, variables
from decisionplane.report.figures.drawing import PlotlySpec
from decisionplane.studies.diagnostics.markers import Markers, find_markers
from decisionplane.studies.result import BaseStudyResult


def build_figures(
    result: BaseStudyResult, clustering: ClusteringResult | None = None, markers: Markers | None = None
) -> dict[str, PlotlySpec]:
    """Return the figures that apply to `result`, by name. `clustering` and `markers` are computed if they are None."""
    figures = {
        "raw_spectra": samples.plot_raw_spectra(result),
        "processed_spectra": samples.plot_processed_spectra(result),
        **audit.plot_factors(result),
        "acceptance": acceptance.plot_acceptance(result),
        "roc": validation.plot_roc_curves(result),
        "optimism": validation.plot_optimism(result),
        "distances": rejection.plot_boundary_distances(result),
        "complexity": validation.plot_error_by_complexity(result),
        "permutations": validation.plot_permutation_scores(result),
        "candidates": validation.plot_candidate_scores(result),
        "domain": rejection.plot_applicability_domain(result),
        **samples.plot_principal_components(result),
        "dendrogram": samples.plot_dendrogram(result, clustering or cluster_samples(result)),
    }
    if result.target is None:
        figures |= _build_discriminant_figures(result, markers or find_markers(result))
    return {name: figure for name, figure in figures.items() if figure}


def _build_discriminant_figures(result: BaseStudyResult, markers: Markers) -> dict[str, PlotlySpec | None]:
    """Return the figures of a boundary between the classes, which a one-class model does not have."""
    return {
        "scores": samples.plot_pls_scores(result),
        "components": validation.plot_error_by_components(result),
        "margins": samples.plot_margins(result),
        "weights": variables.plot_weights(result, markers),
        "vip": variables.plot_vip(result, markers),
        "s_plot": variables.plot_s_plot(result, markers),
        "coverage": rejection.plot_accuracy_by_coverage(result),
    }
