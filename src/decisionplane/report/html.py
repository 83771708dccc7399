"""The report of a study: one HTML file that needs no network."""

import math
from importlib import resources

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from decisionplane.report.clusters import cluster_samples
from decisionplane.report.equation import compute_equation
from decisionplane.report.figures import build_figures
from decisionplane.report.figures.audit import list_factor_figure_names
from decisionplane.report.figures.drawing import MAX_PLOTTED_POINTS
from decisionplane.report.figures.samples import MAX_PLOTTED_SPECTRA
from decisionplane.report.figures.variables import MAX_PLOTTED_BARS
from decisionplane.report.message_format import MessageFormatter
from decisionplane.report.text import audit, features, model_description, provenance, separability
from decisionplane.report.weights import compute_plane_weights
from decisionplane.studies.authenticity import count_one_class_outcomes
from decisionplane.studies.diagnostics.markers import find_markers
from decisionplane.studies.diagnostics.recheck import find_flagged_samples
from decisionplane.studies.result import BaseStudyResult
from decisionplane.studies.verdict import explain_verdict, format_verdict_headline
from decisionplane.utils.arrays import Floats
from decisionplane.utils.formatting import format_percent

_MAX_LISTED_SAMPLES = 15
_MAX_EXPORTED_COEFFICIENTS = 60_000


def render_report(result: BaseStudyResult, format_message: MessageFormatter = str) -> str:
    """Return the content of report.html, with `format_message` applied to its notes, warnings and explanations."""
    template = _create_environment(format_message).get_template("report.html")
    clustering = cluster_samples(result)
    markers = find_markers(result) if result.target is None else None
    return template.render(
        result=result,
        headline=format_verdict_headline(result),
        explanation=explain_verdict(result),
        clustering=clustering,
        flagged_samples=find_flagged_samples(result, _MAX_LISTED_SAMPLES),
        equation=compute_equation(result),
        has_model_weights=compute_plane_weights(result.pipeline, result.features) is not None,
        figures=build_figures(result, clustering, markers),
        markers=markers,
        plotly_script=(resources.files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8"),
        model_description=model_description,
        feature_text=features,
        audit_text=audit,
        plotted_factors=list_factor_figure_names(result),
        provenance=provenance,
        separability_text=separability,
        max_plotted_points=MAX_PLOTTED_POINTS,
        max_plotted_spectra=MAX_PLOTTED_SPECTRA,
        max_plotted_bars=MAX_PLOTTED_BARS,
        max_listed_samples=_MAX_LISTED_SAMPLES,
        max_exported_coefficients=_MAX_EXPORTED_COEFFICIENTS,
    )


def _create_environment(format_message: MessageFormatter) -> Environment:
    """Return a Jinja environment with the filters that the templates use."""

    def format_option(reference: str) -> str:
        # The template sets the option in a <code> element, which replaces the backticks.
        return format_message(reference).replace("`", "")

    environment = Environment(
        loader=PackageLoader("decisionplane.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # The template is rendered once, so optimising it would only take time.
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters |= {
        "percent": format_percent,
        "count": _format_weighted_count,
        "is_whole": _are_whole_numbers,
        "fixed": _format_fixed_point,
        "message": format_message,
        "option": format_option,
    }
    environment.globals["count_one_class_outcomes"] = count_one_class_outcomes
    return environment


def _are_whole_numbers(counts: Floats) -> bool:
    """Return whether every one of the weighted `counts` is an integer, up to rounding error."""
    return bool(np.allclose(counts, np.round(counts), rtol=0, atol=1e-6))


def _format_weighted_count(value: float) -> str:
    """Return `value` with thousands separators and at most one decimal."""
    return f"{round(value, 1):,.10g}"


def _format_fixed_point(value: float) -> str:
    """Return `value` with three decimals and a typographic minus sign, or "n/a" for NaN."""
    if math.isnan(value):
        return "n/a"
    return f"{value:.3f}".replace("-", "\u2212")
