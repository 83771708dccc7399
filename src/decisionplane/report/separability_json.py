"""The keys and values of a separability analysis in JSON output."""

from collections.abc import Callable
from typing import Any

from decisionplane.report.text.separability import describe_chance_of_separation, format_headline
from decisionplane.separability.analysis.chance import PermutedSeparability
from decisionplane.separability.analysis.complexity import ComplexityMeasures
from decisionplane.separability.analysis.margins import MarginSummary, MaxMarginPlane
from decisionplane.separability.analysis.variables import SeparatingVariables
from decisionplane.separability.result import PairSeparability, SeparabilityAnalysis
from decisionplane.separability.witness import Witness
from decisionplane.utils.json_documents import to_json_value


def encode_separability(analysis: SeparabilityAnalysis) -> dict[str, Any]:
    """Return `analysis` as JSON values, with samples named by their IDs.

    A part that does not apply, or that was not computed, is None.
    """
    row_names = analysis.data.row_names
    document: dict[str, Any] = {
        "verdict": analysis.verdict,
        "separation": analysis.separation,
        "classes": analysis.classes,
        "samples": analysis.samples,
        "independent_samples": analysis.independent_samples,
        "features": analysis.features,
        "rank": analysis.rank,
        "samples_per_feature": analysis.samples_per_feature,
        "chance_of_separation": analysis.chance_of_separation,
        "shuffled": _encode_optional(analysis.shuffled, _encode_permutations),
        "razor_thin": analysis.razor_thin,
        "coef": analysis.coef,
        "intercept": analysis.intercept,
        "explanation": f"{format_headline(analysis)}. {describe_chance_of_separation(analysis)}",
        "feature_names": analysis.data.column_names,
        "witness": _encode_optional(analysis.witness, _encode_witness),
        "conflicts": None if analysis.conflicts is None else row_names[analysis.conflicts],
        "tied_samples": None if analysis.tied_rows is None else len(analysis.tied_rows),
        "variables": _encode_optional(analysis.variables, _encode_variables),
        "widest": _encode_optional(analysis.widest, _encode_max_margin_plane),
        "margin_distribution": _encode_optional(analysis.margin_distribution, _encode_margin_distribution),
        "complexity": _encode_optional(analysis.complexity, _encode_complexity),
        "suspects": None if analysis.suspects is None else row_names[analysis.suspects],
        "pairs": [_encode_pair(pair) for pair in analysis.pairs] if analysis.pairs else None,
        "against_rest": _encode_optional(analysis.against_rest, _encode_class_verdicts),
    }
    return {key: to_json_value(value) for key, value in document.items()}


def _encode_optional[Part](part: Part | None, encoder: Callable[[Part], dict[str, Any]]) -> dict[str, Any] | None:
    return None if part is None else encoder(part)


def _encode_permutations(permuted: PermutedSeparability) -> dict[str, Any]:
    return {"share": permuted.share, "shuffles": permuted.shuffles}


def _encode_witness(witness: Witness) -> dict[str, Any]:
    return {
        "ids": witness.names,
        "classes": witness.classes,
        "rivals": witness.rivals,
        "weights": witness.weights,
        "point": witness.point,
    }


def _encode_variables(variables: SeparatingVariables) -> dict[str, Any]:
    return {"names": variables.names, "minimal": variables.minimal}


def _encode_max_margin_plane(plane: MaxMarginPlane) -> dict[str, Any]:
    return {"margin": plane.margin, "bound": plane.bound, "coef": plane.coef, "intercept": plane.intercept}


def _encode_margin_distribution(summaries: dict[Any, MarginSummary]) -> dict[str, Any]:
    return {
        str(class_name): {
            "minimum": summary.minimum,
            "lower_quartile": summary.lower_quartile,
            "median": summary.median,
            "upper_quartile": summary.upper_quartile,
            "mean": summary.mean,
            "share_negative": summary.share_negative,
        }
        for class_name, summary in summaries.items()
    }


def _encode_complexity(measures: ComplexityMeasures) -> dict[str, Any]:
    return {"l1": measures.l1, "l2": measures.l2, "l3": measures.l3, "violation": measures.violation}


def _encode_pair(pair: PairSeparability) -> dict[str, Any]:
    return {
        "classes": pair.classes,
        "verdict": pair.verdict,
        "samples": pair.samples,
        "chance_of_separation": pair.chance_of_separation,
        "margin": pair.margin,
        "complexity": _encode_complexity(pair.complexity),
    }


def _encode_class_verdicts(verdicts: dict[Any, Any]) -> dict[str, Any]:
    return {str(class_name): verdict for class_name, verdict in verdicts.items()}
