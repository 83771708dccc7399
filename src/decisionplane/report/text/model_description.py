"""Sentences that describe the final model of a study, its rejection of samples, and its validation."""

from collections import Counter
from typing import Any

from decisionplane.metrics.rejection import RejectionCounts
from decisionplane.rejection.threshold import REJECT_ALL_WIDTH, REJECTION_ERROR_RATE
from decisionplane.report.equation import Equation
from decisionplane.solvers.kernel.svm_grid import MAX_FINAL_FIT_ROWS
from decisionplane.studies.authenticity import count_one_class_outcomes
from decisionplane.studies.result import BaseStudyResult
from decisionplane.utils.arrays import Floats
from decisionplane.utils.formatting import format_count, format_percent

_MAX_LISTED_CLASSES = 12
# With fewer independent samples, even a perfect sensitivity has a lower 95 % limit under 72 %.
_MIN_RELIABLE_CLASS_SIZE = 10
_CAUSE_BY_STATUS = {
    "not_target": "beyond the class's limit",
    "too_close": "too close to call",
    "outside_domain": "outside the domain",
}


def describe_averaging(result: BaseStudyResult) -> str:
    """Return a clause on the other ensemble members and their recipes, or "" if the model has one member."""
    members = result.selection.members
    if len(members) == 1:
        return ""
    clause = f", averaged with {format_count(len(members) - 1, 'near-equal candidate')}"
    recipe_counts = Counter(member.recipe for member in members)
    if len(recipe_counts) > 1:
        fractions = [f"{recipe} {100 * (count / len(members)):.0f} %" for recipe, count in recipe_counts.most_common()]
        clause += f" (in all: {', '.join(fractions)})"
    return clause


def describe_linear_versus_kernel(result: BaseStudyResult) -> str:
    """Return a sentence that compares the linear and nonlinear candidates, or "" unless both kinds ran."""
    if result.plane_accuracy is None or result.kernel_accuracy is None:
        return ""
    linear_score = format_percent(result.plane_accuracy)
    kernel_score = format_percent(result.kernel_accuracy)
    if result.linear:
        return (
            f"No nonlinear boundary was clearly better: the best one scored {kernel_score}, "
            f"and the best plane {linear_score}."
        )
    return f"A nonlinear boundary was chosen; the best plane would have scored {linear_score}."


def describe_authenticity(result: BaseStudyResult) -> str:
    """Return a sentence with the sensitivity and specificity of a one-class study, or "" for any other."""
    if result.sensitivity is None or result.specificity is None or result.rejected_by_class is None:
        return ""
    class_rates = [
        f"{name} {format_percent(rate)}" for name, rate in result.rejected_by_class.items() if name != result.target
    ]
    details = f": {', '.join(class_rates)}" if 1 < len(class_rates) <= _MAX_LISTED_CLASSES else ""
    return (
        f"Sensitivity {format_percent(result.sensitivity)} ('{result.target}' accepted), "
        f"specificity {format_percent(result.specificity)} (others rejected{details})."
    )


def find_smallest_class(result: BaseStudyResult) -> tuple[str, int]:
    """Return the name of the smallest class, and its number of independent samples."""
    class_sizes = result.summary.confusion_matrix.class_sizes.round()
    return str(result.classes[class_sizes.argmin()]), int(class_sizes.min())


def describe_small_class(result: BaseStudyResult) -> str:
    """Return a caution if the smallest class has too few independent samples for a stable accuracy, or else ""."""
    name, size = find_smallest_class(result)
    if size >= _MIN_RELIABLE_CLASS_SIZE:
        return ""
    return (
        f"Caution: '{name}' has only {format_count(size, 'independent sample')}, and each of them moves the balanced "
        f"accuracy by {100 / (size * len(result.classes)):.1f} points. Measure more before relying on the result "
        "for that class."
    )


def collect_model_notes(result: BaseStudyResult) -> list[str]:
    """Return notes on subsampling in the final fit, and on training rows stored in the model file."""
    notes = []
    if result.method == "kernel-svm" and result.samples > MAX_FINAL_FIT_ROWS:
        notes.append(
            f"Each kernel SVM was trained on at most {MAX_FINAL_FIT_ROWS:,} rows, drawn evenly from the classes."
        )
    if result.model.rule.stores_training_rows:
        notes.append("The model file holds training rows, so share it only as you would the data.")
    return notes


def describe_outcomes(result: BaseStudyResult, rejection_counts: RejectionCounts, sample_description: str) -> str:
    """Return a sentence on how many samples, such as "test samples", the model of `result` accepted and rejected."""
    if result.target is None:
        return _describe_rejection(rejection_counts, sample_description)
    counts_by_status = count_one_class_outcomes(rejection_counts, result.classes, result.target)
    accepted_fraction = rejection_counts.compute_fraction(counts_by_status.pop("accepted"))
    sentence = f"Of the {sample_description}, {format_percent(accepted_fraction)} were accepted as '{result.target}'"
    causes = _format_causes(rejection_counts, counts_by_status)
    return f"{sentence} ({causes})." if causes else f"{sentence}."


def _format_causes(rejection_counts: RejectionCounts, counts_by_status: dict[str, Floats]) -> str:
    """Return the fraction of the samples with each status of `counts_by_status` that occurs, and its meaning."""
    return ", ".join(
        f"{format_percent(rejection_counts.compute_fraction(counts))} {_CAUSE_BY_STATUS[status]}"
        for status, counts in counts_by_status.items()
        if counts.any()
    )


def _describe_rejection(rejection_counts: RejectionCounts, sample_description: str) -> str:
    """Return the sentence of `describe_outcomes` for a model of several classes."""
    counts_by_status = {"too_close": rejection_counts.too_close, "outside_domain": rejection_counts.outside_domain}
    causes = _format_causes(rejection_counts, counts_by_status)
    if not causes:
        return f"None of the {sample_description} was refused."
    if not rejection_counts.coverage:
        return f"Of the {sample_description}, all were refused ({causes})."
    return (
        f"Of the {sample_description}, {format_percent(rejection_counts.coverage)} were accepted ({causes}), "
        f"with a balanced accuracy of {format_percent(rejection_counts.accepted.balanced_accuracy)}."
    )


def describe_dead_zone(result: BaseStudyResult) -> str:
    """Return a sentence with the width of the dead zone and the reason for it."""
    if result.dead_zone >= REJECT_ALL_WIDTH:
        return "No distance from the boundary made calls reliable, so the model accepts no sample."
    if not result.dead_zone:
        return "The model has no dead zone."
    criterion = f"A sample is too close if its distance is under {result.dead_zone:.3g}"
    if result.options.max_error is not None:
        reason = f"that keeps the error among accepted samples under {format_percent(result.options.max_error)}"
    elif result.options.dead_zone is None:
        reason = f"there, a call is at least {100 * REJECTION_ERROR_RATE:.0f} % likely to be wrong"
    else:
        return f"{criterion}, as was asked."
    if result.reject_option_predictor.offsets is not None:
        reason += ", with samples weighted by their priors and costs"
    return f"{criterion}: {reason}."


def to_cli_value(option_name: str, value: Any) -> Any:
    """Return `value` in the form that the command line accepts for `option_name`, or None if there is none."""
    if hasattr(value, "items") and option_name in {"priors", "costs"}:
        return ",".join(f"{class_name}={class_value}" for class_name, class_value in value.items())
    if isinstance(value, str | int | float) or option_name == "recipe":
        return value
    return None


def describe_priors_and_costs(result: BaseStudyResult) -> str:
    """Return a sentence with the user's priors and costs, or "" if there are none."""
    options = {"priors": result.options.priors, "costs": result.options.costs}
    phrases = [
        f"the {name} {to_cli_value(name, value) or value}" for name, value in options.items() if value is not None
    ]
    return f"Decisions were shifted for {' and '.join(phrases)}." if phrases else ""


def describe_batch_audit(result: BaseStudyResult) -> str:
    """Return sentences on the association of batches with classes and on left-out batches, or "" without batches."""
    audit = result.batches
    if not audit:
        return ""
    sentences = [f"The samples came from {len(audit.names):,} batches."]
    if audit.is_fully_confounded:
        sentences.append("None holds two classes.")
    elif audit.p_within is None:
        sentences.append("No batch favours a class enough to explain the result.")
    else:
        sentences.append(f"Some favour a class; with labels permuted only within batches, p = {audit.p_within:.3g}.")
    if audit.left_out_accuracy is not None:
        sentences.append(
            f"Refitted without each batch, the model scored {format_percent(audit.left_out_accuracy)} on it."
        )
    elif not audit.has_single_batch_class:
        sentences.append("No batch could be left out, as the samples have replicates in the others.")
    return " ".join(sentences)


def describe_pls_summary(result: BaseStudyResult) -> str:
    """Return a phrase that names the PLS-DA model behind R2Y, Q2 and VIP, or "" if there is none."""
    pls_summary = result.diagnostics.pls_summary
    if not pls_summary:
        return ""
    return f"PLS-DA with {format_count(pls_summary.component_count, 'component')} after '{pls_summary.recipe_name}'"


def list_scores_by_validation_scheme(result: BaseStudyResult) -> list[tuple[str, float]]:
    """Return (title, balanced accuracy) for each validation scheme, from the training score to the nested one."""
    scores = result.other_scores
    titled_scores = [("On the training samples", scores["training"])]
    if "within_series" in scores:
        titled_scores.append(("Cross-validation within known series", scores["within_series"]))
        titled_scores.append(("Cross-validation on new series", scores["grouped"]))
        nested_title = "New series, nested"
    elif result.independent_samples == result.samples:
        titled_scores.append(("Plain cross-validation", scores["grouped"]))
        nested_title = "Nested"
    else:
        if "ungrouped" in scores:
            titled_scores.append(("Cross-validation, ungrouped", scores["ungrouped"]))
        titled_scores.append(("Cross-validation, grouped", scores["grouped"]))
        nested_title = "Grouped and nested"
    if result.significance.design_audit.adjustments:
        titled_scores.append((nested_title, result.unadjusted_accuracy))
        nested_title = "Reweighted for the design"
    return [*titled_scores, (f"{nested_title} (the headline)", result.balanced_accuracy)]


def build_equation_table(result: BaseStudyResult, equation: Equation) -> dict[str, Any]:
    """Return the class names and the columns of the CSV file of `equation` that the report offers."""
    value_columns = [
        [intercept, *coefficients]
        for intercept, coefficients in zip(equation.intercept.tolist(), equation.coef.tolist(), strict=True)
    ]
    class_names = list(map(str, result.classes.tolist()))[-len(value_columns) :]
    return {"names": class_names, "columns": [["(intercept)", *result.data.column_names], *value_columns]}
