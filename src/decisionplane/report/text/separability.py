"""The text of a separability analysis, for the terminal and for the report."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from decisionplane.report.text.rows import TextRow, build_data_row
from decisionplane.separability.analysis.removal import MAX_MISLABELLED_FRACTION
from decisionplane.separability.chunked_result import ChunkedSeparabilityAnalysis
from decisionplane.separability.result import SeparabilityAnalysis
from decisionplane.utils.arrays import Floats
from decisionplane.utils.formatting import format_count, format_list, format_percent

# A separation that random labels achieve with at least this probability is no evidence of a difference.
_SPURIOUS_PROBABILITY = 0.05
_NEGLIGIBLE_PROBABILITY = 0.001
_NEAR_CERTAIN_PROBABILITY = 0.999
# The rule of thumb in chemometrics is to distrust a plane with fewer samples than this per parameter.
_MIN_SAMPLES_PER_PARAMETER = 3
# The maximum margin is stated without "at least" if its upper bound is within this factor.
_TIGHT_BOUND_FACTOR = 1.001
_MAX_LISTED_NAMES = 12
_NOT_COMPUTED = "Not worked out within the limit on effort."


def is_separation_spurious(analysis: SeparabilityAnalysis) -> bool:
    """Return whether the classes are separable, but only as random labels or rounding errors would be."""
    probability = analysis.shuffled.share if analysis.shuffled else analysis.chance_of_separation
    return analysis.verdict == "separable" and (probability >= _SPURIOUS_PROBABILITY or analysis.razor_thin)


def format_headline(analysis: SeparabilityAnalysis) -> str:
    """Return the verdict in words, with a qualification if a separation is weak evidence."""
    if analysis.verdict == "undecided":
        return "Undecided"
    if analysis.verdict == "not_separable":
        return "Not separable"
    if analysis.razor_thin:
        return "Separable only in the last digits of the numbers, which has no practical meaning"
    if is_separation_spurious(analysis):
        return "Separable, but so are random labels: that is no evidence of a difference"
    min_sample_count = max(_MIN_SAMPLES_PER_PARAMETER * (analysis.rank + 1), analysis.features + 1)
    if analysis.independent_samples < min_sample_count:
        return "Separable, but with too few samples per feature to trust the plane"
    return "Separable"


def build_verdict_rows(analysis: SeparabilityAnalysis) -> list[TextRow]:
    """Return the rows for the verdict, its proof and the chance of separation."""
    return [
        ("Verdict", f"{format_headline(analysis)}."),
        ("Proof", _describe_proof(analysis)),
        ("Chance", describe_chance_of_separation(analysis)),
    ]


def build_overview_rows(analysis: SeparabilityAnalysis, notes: Iterable[str]) -> list[TextRow]:
    """Return the rows for the data, the `notes` on how they were read, and the verdict."""
    data_row = build_data_row(analysis.data.source, analysis.samples, analysis.features, len(analysis.classes))
    note_rows = [("", note) for note in notes]
    return [data_row, *note_rows, *build_verdict_rows(analysis)]


def build_detail_rows(analysis: SeparabilityAnalysis, include_not_computed: bool = True) -> list[TextRow]:
    """Return the rows for the kind of separation, the variables, the margin, the overlap and the suspect samples."""
    if analysis.verdict == "undecided":
        return []
    # Each function returns "" if its part does not apply, and None if the part was not computed.
    parts = [
        ("Kind", _describe_separation_kind(analysis), f"Quasi-complete separation or overlap? {_NOT_COMPUTED}"),
        ("Variables", _describe_variables(analysis), _NOT_COMPUTED),
        ("Margin", _describe_margin(analysis), _NOT_COMPUTED),
        ("Overlap", _describe_complexity(analysis), _NOT_COMPUTED),
        ("Re-check", _describe_suspects(analysis), _NOT_COMPUTED),
    ]
    if include_not_computed:
        return [(heading, text or placeholder) for heading, text, placeholder in parts if text != ""]
    return [(heading, text) for heading, text, _ in parts if text]


def build_analysis_rows(analysis: SeparabilityAnalysis) -> list[TextRow]:
    """Return all rows that follow the verdict. This computes every further analysis."""
    if isinstance(analysis, ChunkedSeparabilityAnalysis):
        return _build_chunked_rows(analysis)
    return build_detail_rows(analysis) + _build_distance_rows(analysis) + build_multiclass_rows(analysis)


def build_multiclass_rows(analysis: SeparabilityAnalysis) -> list[TextRow]:
    """Return the rows for the pairs of classes and for each class against the rest; none for two classes."""
    if len(analysis.classes) == 2:
        return []
    pairs_text = _describe_pairs(analysis)
    classes_text = _NOT_COMPUTED
    if analysis.against_rest:
        classes_text = f"Each class against all others. {_summarise_verdicts(analysis.against_rest, 'class')}"
    return [("Pairs", pairs_text), ("Classes", classes_text)]


def describe_chance_of_separation(analysis: SeparabilityAnalysis) -> str:
    """Return sentences on how likely a plane is to separate random or permuted labels of these samples."""
    probability = analysis.chance_of_separation
    if probability > _NEAR_CERTAIN_PROBABILITY:
        clause = "a plane can separate almost any labels, so only held-out results count"
    else:
        clause = f"the chance that a plane separates two classes of random labels is {_format_probability(probability)}"
    rounded_ratio = float(f"{analysis.samples_per_feature:.3g}")
    noun = "sample" if rounded_ratio == 1 else "samples"
    text = f"With {rounded_ratio:,.10g} independent {noun} per feature, {clause}"

    permuted = analysis.shuffled
    if permuted is None or min(permuted.share, probability) > _NEAR_CERTAIN_PROBABILITY:
        return f"{text}."
    # Without permutations, `share` is an upper bound.
    is_bound = permuted.shuffles == 0
    if is_bound and max(permuted.share, probability) < _NEGLIGIBLE_PROBABILITY:
        return f"{text}, as it is for permutations of these labels."
    text += ". That is for two equal classes of unrelated samples; "
    if is_bound:
        qualifier = "at most " if permuted.share >= _NEGLIGIBLE_PROBABILITY else ""
        return f"{text}for a permutation of these labels it is {qualifier}{_format_probability(permuted.share)}."
    separable_count = round(permuted.share * permuted.shuffles)
    return f"{text}{separable_count} of {permuted.shuffles} permutations of these labels were separable."


def describe_boundary(analysis: SeparabilityAnalysis) -> str:
    """Return a noun phrase for the planes from which `analysis.margins` are measured."""
    if len(analysis.classes) > 2:
        return "the nearest of the planes between its class and another"
    return "the widest plane" if analysis.verdict == "separable" else "a plane that gets few samples wrong"


def _build_chunked_rows(analysis: ChunkedSeparabilityAnalysis) -> list[TextRow]:
    rows = build_detail_rows(analysis, include_not_computed=False)
    omitted = "Variables, distances, ties, measures of overlap, samples to re-check and pairs need it in memory."
    return [*rows, ("Passes", f"The table was read {analysis.passes} times, in chunks. {omitted}")]


def _build_distance_rows(analysis: SeparabilityAnalysis) -> list[TextRow]:
    """Return a row per class that summarises the signed distances of its samples to the boundary."""
    if not analysis.margin_distribution or len(analysis.classes) > _MAX_LISTED_NAMES:
        return []
    rows = [("Distances", f"From each sample to {describe_boundary(analysis)}; negative on the wrong side.")]
    for class_name, margins in analysis.margin_distribution.items():
        statistics = f"minimum {margins.minimum:.3g}, median {margins.median:.3g}, mean {margins.mean:.3g}"
        rows.append(("", f"{class_name}: {statistics}, {format_percent(margins.share_negative)} negative"))
    return rows


def _describe_pairs(analysis: SeparabilityAnalysis) -> str:
    if not analysis.pairs:
        return _NOT_COMPUTED
    verdicts = {" / ".join(map(str, pair.classes)): pair.verdict for pair in analysis.pairs}
    text = _summarise_verdicts(verdicts, "pair")
    separable_pairs = [pair for pair in analysis.pairs if pair.verdict == "separable"]
    spurious_count = sum(pair.chance_of_separation >= _SPURIOUS_PROBABILITY for pair in separable_pairs)
    if spurious_count:
        text += f" Random labels could well separate too in {spurious_count} of the separable ones."
    return text


def _describe_proof(analysis: SeparabilityAnalysis) -> str:
    """Return what proves the verdict: a plane, two conflicting samples or a larger witness, or that nothing does."""
    if analysis.verdict == "undecided":
        return "Neither a plane nor a witness was proved within the limit on effort, which says nothing either way."
    classifier = "plane" if len(analysis.classes) == 2 else "linear machine (a plane per class)"
    witness = analysis.witness
    if witness is None:
        return f"A {classifier} puts every sample on its own side."
    names = format_list(dict.fromkeys(witness.names.tolist()), _MAX_LISTED_NAMES)
    if len(witness.rows) == 2:
        text = f"Samples {names} have the same values but different classes ({format_list(witness.classes)})."
        other_pair_count = 0 if analysis.conflicts is None else len(analysis.conflicts) - 1
        if other_pair_count > 0:
            text += f" So do {format_count(other_pair_count, 'other pair')}."
        return text
    if witness.point is None:
        return f"No {classifier} gets even these {len(set(witness.rows))} samples right: {names}."
    classes = np.unique(witness.classes)
    return (
        f"A weighted mean of samples of '{classes[0]}' equals one of '{classes[1]}', so no plane separates even "
        f"these {len(witness.rows)}: {names}."
    )


def _describe_separation_kind(analysis: SeparabilityAnalysis) -> str | None:
    """Return whether the separation is complete, quasi-complete or an overlap, or None if that was not computed."""
    if analysis.separation == "overlap":
        return "Overlap: every plane has some sample on its wrong side, or passes through them all."
    if analysis.separation is None or analysis.tied_rows is None:
        return None
    consequence = "Unpenalised logistic regression has no finite estimate."
    if analysis.separation == "complete":
        return f"Complete separation. {consequence}"
    if len(analysis.classes) > 2:
        return f"Quasi-complete separation: planes can part some samples from some classes without error. {consequence}"
    separated = format_count(analysis.samples - len(analysis.tied_rows), "sample")
    return (
        f"Quasi-complete separation: a plane has {separated} on the right side and passes through the other "
        f"{len(analysis.tied_rows):,}. {consequence}"
    )


def _describe_variables(analysis: SeparabilityAnalysis) -> str:
    """Return which variables suffice for the separation, with their inequality for two classes."""
    variables = analysis.variables
    if variables is None:
        return ""
    variable_count = len(variables.columns)
    if variable_count == analysis.features > 1:
        return "All are needed." if variables.minimal else ""
    names = format_list(variables.names, _MAX_LISTED_NAMES)
    if variable_count == 1:
        text = f"{names} does this alone."
    elif variables.minimal:
        text = f"{names} do this alone; none can be spared, though other sets may do too."
    else:
        text = f"{names} do this alone; fewer may do."
    if variables.coefficient_matrix is not None and len(analysis.classes) == 2:
        inequality = _format_inequality(variables.coefficient_matrix[1], list(variables.names))
        text += f" The class is '{analysis.classes[1]}' exactly where {inequality}."
    if variable_count > 1 and analysis.features > analysis.independent_samples:
        text += " Among so many features, a few may do so by chance."
    return text


def _format_inequality(coefficients: Floats, names: list[str]) -> str:
    """Return weights . x + offset > 0 in terms of `names`. `coefficients` holds the weights and then the offset."""
    *weights, offset = coefficients.tolist()
    if len(weights) == 1 and abs(weights[0]) == 1:
        operator = ">" if weights[0] > 0 else "<"
        return f"[{names[0]}] {operator} {_format_exact(-offset * weights[0])}"
    terms = [f"{_format_exact(weight)} * [{name}]" for weight, name in zip(weights, names, strict=True)]
    left_side = " + ".join(terms).replace("+ -", "- ")
    return f"{left_side} > {_format_exact(-offset)}"


def _describe_margin(analysis: SeparabilityAnalysis) -> str:
    plane = analysis.widest
    if plane is None:
        return ""
    qualifier = "" if plane.bound <= _TIGHT_BOUND_FACTOR * plane.margin else "at least "
    return f"The widest plane keeps {qualifier}{plane.margin:.4g} from either class, in the units of the data."


def _describe_complexity(analysis: SeparabilityAnalysis) -> str | None:
    """Return Ho and Basu's measures of overlap in words, or None if they were not computed."""
    if analysis.verdict == "separable":
        return "None: Ho and Basu's L1, L2 and L3 are all 0."
    measures = analysis.complexity
    if measures is None:
        return None
    averaging = ", averaged over the pairs" if len(analysis.classes) > 2 else ""
    text = (
        f"The plane that violates least gets {format_percent(measures.l2)} of the samples wrong (Ho and Basu's L2) and "
        f"{format_percent(measures.l3)} of points between them (L3){averaging}."
    )
    if np.isfinite(measures.l1):
        text += f" L1 is {measures.l1:.3g}."
    return text


def _describe_suspects(analysis: SeparabilityAnalysis) -> str | None:
    """Return which samples prevent a separation, or None if they were not computed."""
    if analysis.verdict == "separable":
        return ""
    suspect_rows = analysis.suspects
    if suspect_rows is None:
        return None
    remaining_classes = np.unique(np.delete(analysis.problem.labels, suspect_rows))
    if len(remaining_classes) < len(analysis.classes):
        return "No way was found to separate the classes short of removing all of one."
    text = f"Without {format_count(len(suspect_rows), 'sample')} the classes are separable"
    if len(suspect_rows) > max(MAX_MISLABELLED_FRACTION * analysis.samples, 3):
        percentage = format_percent(len(suspect_rows) / analysis.samples)
        return f"{text}. That is {percentage}: a real overlap rather than a few wrong labels."
    names = format_list(analysis.data.row_names[suspect_rows], _MAX_LISTED_NAMES)
    return f"{text}: {names}. Check the labels, but do not drop a sample merely for being here."


def _summarise_verdicts(verdicts: dict[Any, Any], noun: str) -> str:
    """Return how many of `verdicts` are "separable", and name whichever of the two kinds is the smaller."""
    separable_names = [name for name, verdict in verdicts.items() if verdict == "separable"]
    other_names = [name for name, verdict in verdicts.items() if verdict != "separable"]
    text = f"Separable: {len(separable_names):,} of {format_count(len(verdicts), noun)}"
    if not separable_names or not other_names:
        return f"{text}."
    if len(separable_names) <= len(other_names):
        return f"{text}, namely {format_list(separable_names)}."
    return f"{text}; not {format_list(other_names)}."


def _format_probability(probability: float) -> str:
    return "below 0.1 %" if probability < _NEGLIGIBLE_PROBABILITY else format_percent(probability)


def _format_exact(value: float) -> str:
    """Return the shortest decimal that identifies `value`. Adding 0.0 turns -0.0 into 0.0."""
    return repr(value + 0.0).removesuffix(".0")
