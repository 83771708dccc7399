"""The verdict of a study, and its explanation for the reader."""

from decisionplane.metrics.classification import SIGNIFICANCE_LEVEL
from decisionplane.studies.audit_messages import explain_confounding, format_confounder_names
from decisionplane.studies.external_test import ExternalTestResult
from decisionplane.studies.result import BaseStudyResult
from decisionplane.studies.result_parts import SignificanceResult, StudySummary, Verdict

_HEADLINES = {
    "supported": "The classes can be told apart",
    "chance": "No better than chance",
    "too_few_samples": "Too few samples to tell",
    "not_reproduced": "The external test did not reproduce the result",
}

_P_VALUE_TOLERANCE = 1e-12
_MAX_CLEAR_P_VALUE = 0.01
_ACCURACY_TOLERANCE = 1e-9
# With larger groups than this on average, the group column may not mark replicates.
_MAX_PLAUSIBLE_GROUP_SIZE = 10
# An external test that is significantly worse refutes a study if it loses this much of the lead over chance.
_MAX_LOST_FRACTION = 0.25


def determine_verdict(
    significance: SignificanceResult, balanced_accuracy: float, lower_limit: float, chance_level: float
) -> Verdict:
    """Return the verdict before any external test. `lower_limit` is that of the interval of the headline."""
    if significance.min_p_value > SIGNIFICANCE_LEVEL + _P_VALUE_TOLERANCE:
        return "too_few_samples"
    if significance.batch_audit and significance.batch_audit.is_fully_confounded:
        return "confounded"
    if significance.p_value > SIGNIFICANCE_LEVEL:
        return "chance"
    if significance.design_audit.confounders:
        return "confounded"
    if _is_marginal_on_inferred_groups(significance, lower_limit, chance_level):
        return "chance"
    return "supported" if balanced_accuracy > chance_level + _ACCURACY_TOLERANCE else "chance"


def _is_marginal_on_inferred_groups(significance: SignificanceResult, lower_limit: float, chance_level: float) -> bool:
    """Return whether the audit inferred the groups, and neither the p-value nor the interval is clear of chance.

    A replicate that such groups miss favours the classes, so they need more evidence than groups that the user gave.
    """
    findings = significance.design_audit.findings
    has_inferred_groups = any(finding.action == "grouped" and finding.role != "series" for finding in findings)
    return has_inferred_groups and significance.p_value > _MAX_CLEAR_P_VALUE and lower_limit <= chance_level


def contradicts_study(test: ExternalTestResult, summary: StudySummary) -> bool:
    """Return whether the external `test` scores clearly below the study, and loses much of its lead over chance."""
    if not test.confusion_matrix or not test.interval:
        return False
    test_lower, test_upper = test.interval
    accuracy = summary.confusion_matrix.balanced_accuracy
    chance_level = 1 / len(summary.confusion_matrix.counts)
    loss = accuracy - test.confusion_matrix.balanced_accuracy
    if test_upper < summary.interval[0] and loss > _MAX_LOST_FRACTION * (accuracy - chance_level):
        return True
    return test_lower <= chance_level and test_upper < accuracy


def format_verdict_headline(result: BaseStudyResult) -> str:
    """Return the verdict as a heading."""
    if result.verdict == "confounded":
        return f"The classes are confounded with {format_confounder_names(result)}"
    return _HEADLINES[result.verdict]


def explain_verdict(result: BaseStudyResult) -> str:
    """Return the evidence for the verdict and the recommended next step, with parameters named in backticks."""
    if result.verdict == "too_few_samples":
        return _explain_too_few_samples(result)
    if result.verdict == "confounded":
        return explain_confounding(result)
    if result.verdict == "not_reproduced":
        return _explain_failed_test(result)
    return _explain_permutation_test(result)


def _explain_too_few_samples(result: BaseStudyResult) -> str:
    permuted_count = result.significance.permuted_sample_count
    if permuted_count < result.independent_samples:
        unit = "folds of one class each"
        hint = "Use folds that mix the classes, or more of them."
    else:
        unit = "independent samples"
        hint = "Measure six or more separate specimens per class; replicates add none."
    unit_columns = [finding.column for finding in result.audit if finding.column and finding.action == "grouped"]
    has_large_groups = result.samples > _MAX_PLAUSIBLE_GROUP_SIZE * result.independent_samples
    if unit_columns or (result.data.group_name and has_large_groups):
        group_name = unit_columns[-1] if unit_columns else result.data.group_name
        hint += f""" If '{group_name}' does not mark replicates, use `groups="none"`."""
    return (
        f"With {permuted_count} {unit}, even a perfect score could be luck: no p-value of 0.05 can be reached. {hint}"
    )


def _explain_failed_test(result: BaseStudyResult) -> str:
    return (
        f"{_describe_test_score(result)}, against {100 * result.balanced_accuracy:.0f} % in cross-validation. Do not "
        "rely on this model. Check that the test set's labels and units match the training set's. If they do, the "
        "model has learned something peculiar to the training samples, such as their batch; train on more varied ones."
    )


def _describe_test_score(result: BaseStudyResult) -> str:
    """Return a clause with the score on the external test set, or "" if there is none."""
    test = result.test
    if not test or not test.confusion_matrix or not test.interval:
        return ""
    lower, upper = test.interval
    return (
        f"On the test set the model got {100 * test.confusion_matrix.balanced_accuracy:.0f} % right "
        f"(95 % interval {100 * lower:.0f} to {100 * upper:.0f} %)"
    )


def _describe_expected_accuracy(result: BaseStudyResult) -> str:
    """Return the sentences on what to expect of a supported model."""
    expectation = f"expect about {100 * result.balanced_accuracy:.0f} % right, averaged over the classes."
    within_series_accuracy = result.other_scores.get("within_series")
    if within_series_accuracy is None:
        sentences = [f"On new samples like these, {expectation}"]
    else:
        sentences = [
            f"On new series of compounds, {expectation}",
            f"On further analogues of these series, expect about {100 * within_series_accuracy:.0f} %.",
        ]
    if test_score := _describe_test_score(result):
        sentences.append(f"{test_score}.")
    return " ".join(sentences)


def _explain_permutation_test(result: BaseStudyResult) -> str:
    """Return the explanation of the verdicts "supported" and "chance"."""
    lower, upper = result.interval
    exceedance_count = round(result.p_value * (result.permutations + 1)) - 1
    evidence = (
        f"Permuted labels did as well in {exceedance_count:,} of {result.permutations:,} tries "
        f"(p = {result.p_value:.3g})"
    )
    if result.verdict == "supported":
        return f"{evidence}. {_describe_expected_accuracy(result)}"
    if result.p_value > SIGNIFICANCE_LEVEL and lower > result.chance_level:
        return (
            f"{evidence}, although the model's own interval lies above chance. The test has fewer candidates, and may "
            "have missed what the model found. Confirm it on new samples."
        )
    is_significant = result.p_value <= SIGNIFICANCE_LEVEL
    if is_significant and _is_marginal_on_inferred_groups(result.significance, lower, result.chance_level):
        return (
            f"{evidence}, but the interval includes chance and the replicates had to be inferred, so that is too "
            "little evidence. Add independent samples, or state the column of specimens with `group`."
        )
    if is_significant:
        evidence += ", but the model itself did not beat chance"
    return (
        f"{evidence}. That does not show the classes to be alike: an accuracy of up to {100 * upper:.0f} % "
        "fits these data. Do not use this model; check the labels, add independent samples, or measure something else."
    )
