"""The plain-text summary of a study."""

from collections.abc import Iterator

from decisionplane.model_selection.registry import METHODS
from decisionplane.report.message_format import MessageFormatter
from decisionplane.report.text.audit import describe_audit
from decisionplane.report.text.features import describe_dominant_feature
from decisionplane.report.text.model_description import (
    collect_model_notes,
    describe_authenticity,
    describe_averaging,
    describe_batch_audit,
    describe_linear_versus_kernel,
    describe_outcomes,
    describe_priors_and_costs,
    describe_small_class,
    find_smallest_class,
)
from decisionplane.report.text.rows import TextRow, build_data_row, format_rows
from decisionplane.report.text.separability import describe_chance_of_separation, format_headline
from decisionplane.studies.result import BaseStudyResult
from decisionplane.studies.verdict import explain_verdict, format_verdict_headline
from decisionplane.utils.formatting import format_count, format_percent

_MAX_LISTED_CLASSES = 6


def format_summary(result: BaseStudyResult, format_message: MessageFormatter = str) -> str:
    """Return the summary, with `format_message` applied to its notes, warnings and explanations before wrapping."""
    return format_rows(
        [
            *_generate_data_rows(result, format_message),
            *_generate_model_rows(result),
            *_generate_score_rows(result, format_message),
            *_generate_method_rows(result, format_message),
            *_generate_test_rows(result, format_message),
            *_generate_verdict_rows(result, format_message),
        ]
    )


def _generate_data_rows(result: BaseStudyResult, format_message: MessageFormatter) -> Iterator[TextRow]:
    """Yield the size of the data, the notes on how they were read, and their linear separability."""
    yield build_data_row(result.data.source, result.samples, result.features, len(result.classes))
    for note in (result.grouping, *result.data.notes):
        yield "", format_message(note)
    separability = result.separability
    if separability and result.target is None:
        yield "All rows", f"{format_headline(separability)}. {describe_chance_of_separation(separability)}"


def _generate_model_rows(result: BaseStudyResult) -> Iterator[TextRow]:
    """Yield the description of the final model, and the notes on it."""
    yield "Model", f"{result.selection.best_candidate.description}, recipe {result.recipe}{describe_averaging(result)}"
    for note in (
        describe_linear_versus_kernel(result),
        describe_priors_and_costs(result),
        *collect_model_notes(result),
    ):
        if note:
            yield "", note


def _generate_score_rows(result: BaseStudyResult, format_message: MessageFormatter) -> Iterator[TextRow]:
    """Yield the overall and per-class accuracies, any dominant feature, the rejection rates and the audit."""
    accuracy = _format_accuracy(result.balanced_accuracy, result.interval)
    _, smallest_size = find_smallest_class(result)
    size_clause = f"the smallest class has {format_count(smallest_size, 'independent sample')}"
    yield "Accuracy", f"{accuracy}; chance is {format_percent(result.chance_level)}; {size_clause}"
    if caution := describe_small_class(result):
        yield "", caution
    if result.target is not None:
        yield "Target", describe_authenticity(result)
    elif len(result.classes) <= _MAX_LISTED_CLASSES:
        sensitivities = zip(result.classes, result.summary.confusion_matrix.sensitivity, strict=True)
        yield "", ", ".join(f"{name} {format_percent(sensitivity)}" for name, sensitivity in sensitivities)
    outcomes_heading = "Refusal" if result.target is None else ""
    yield outcomes_heading, describe_outcomes(result, result.rejection.counts, "held-out samples")
    if dominant_feature := describe_dominant_feature(result):
        yield "Feature", format_message(dominant_feature)
    if audit_note := describe_audit(result):
        yield "Design", format_message(audit_note)
    if result.batches:
        yield "Batches", describe_batch_audit(result)


def _generate_method_rows(result: BaseStudyResult, format_message: MessageFormatter) -> Iterator[TextRow]:
    """Yield the score of each method if more than the default ones ran, and the methods that were skipped."""
    default_method_count = sum(method.is_default for method in METHODS)
    if len(result.methods) > default_method_count:
        yield "Methods", ", ".join(f"{name} {format_percent(score)}" for name, score in result.methods.items())
    for name, reason in result.skipped.items():
        yield "Skipped", f"{name} {format_message(reason)}"


def _generate_test_rows(result: BaseStudyResult, format_message: MessageFormatter) -> Iterator[TextRow]:
    """Yield the scores and notes of the external test, if there is one."""
    test = result.test
    if not test:
        return
    if test.confusion_matrix and test.interval:
        yield "Test set", _format_accuracy(test.confusion_matrix.balanced_accuracy, test.interval)
    if test.rejection_counts:
        yield "", describe_outcomes(result, test.rejection_counts, "test samples")
    for note in test.notes:
        yield "Warning", format_message(note)


def _generate_verdict_rows(result: BaseStudyResult, format_message: MessageFormatter) -> Iterator[TextRow]:
    """Yield the verdict, its explanation and the warnings."""
    yield "Verdict", f"{format_verdict_headline(result)} ({result.verdict})."
    yield "", format_message(explain_verdict(result))
    for warning in result.warnings:
        yield "Warning", format_message(warning)


def _format_accuracy(balanced_accuracy: float, interval: tuple[float, float]) -> str:
    lower, upper = interval
    return f"{format_percent(balanced_accuracy)} balanced (95 % interval {100 * lower:.1f} to {format_percent(upper)})"
