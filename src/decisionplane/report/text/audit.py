"""The audit of a study's design, as the rows of a table and as sentences."""

from typing import NamedTuple

from decisionplane.report.text.roles import ROLE_TITLES
from decisionplane.studies.audit.findings import AuditFinding
from decisionplane.studies.audit_messages import format_factor_name, suggest_exemption
from decisionplane.studies.result import BaseStudyResult
from decisionplane.utils.formatting import format_count, format_list, format_percent

AUDIT_LIMIT = (
    "No audit can see what the file does not record: if the classes were collected, stored, prepared or measured "
    "differently and no column says so, that difference passes for an effect of the class."
)
_MAX_LISTED_COLUMNS = 8


class AuditRow(NamedTuple):
    """The cells of one factor in the table of the report."""

    factor: str
    role: str
    outcome: str
    p_value: str
    is_confounding: bool


def build_audit_rows(result: BaseStudyResult) -> list[AuditRow]:
    """Return a row for each factor that was examined, and one for the test of several together."""
    rows = [
        AuditRow(
            factor=_get_factor_title(finding),
            role=ROLE_TITLES[finding.role],
            outcome=_describe_outcome(finding),
            p_value="" if finding.p_value is None else f"{finding.p_value:.3g}",
            is_confounding=finding.is_confounding,
        )
        for finding in result.audit
    ]
    design_audit = result.significance.design_audit
    if design_audit.joint_p_value is not None:
        outcome = "The classes were tested once more, with all the factors that matter respected at once."
        rows.append(
            AuditRow("All together", "", outcome, f"{design_audit.joint_p_value:.3g}", design_audit.fails_jointly)
        )
    return rows


def describe_audit(result: BaseStudyResult) -> str:
    """Return the sentences of the summary on the factors that matter, or "" if none does."""
    sentences = []
    adjusted = [finding for finding in result.audit if finding.action == "adjusted"]
    if result.verdict != "confounded":
        sentences += [
            f"The classes are unbalanced in {format_factor_name(finding)}; "
            f"with that respected, p = {finding.p_value:.3g}."
            for finding in adjusted
        ]
    sentences.append(describe_reweighting(result))
    if result.verdict != "confounded" and result.interval[1] < result.unadjusted_accuracy:
        sentences += [suggest_exemption(finding, result) for finding in adjusted]
    return " ".join(filter(None, sentences))


def describe_reweighting(result: BaseStudyResult) -> str:
    """Return the sentence on how the headline was balanced over the factors, or "" if that changed nothing."""
    unadjusted_accuracy = format_percent(result.unadjusted_accuracy)
    if unadjusted_accuracy == format_percent(result.balanced_accuracy):
        return ""
    names = " and ".join(format_factor_name(finding) for finding in result.audit if finding.action == "adjusted")
    return (
        f"The accuracy is weighted as if the classes were balanced in {names}; unweighted, it is {unadjusted_accuracy}."
    )


def describe_audit_method(result: BaseStudyResult) -> str:
    """Return the sentences on the audit for the methods section of a paper, or "" if it examined nothing."""
    sentences = []
    columns = [finding.column for finding in result.audit if finding.column and finding.role != "series"]
    if columns:
        sentences.append(f"The design was audited for confounding by {format_list(columns, _MAX_LISTED_COLUMNS)}.")
    for finding in result.audit:
        if finding.role == "series" and finding.action == "grouped":
            sentences.append(f"Each of {finding.level_count:,} analogue series was kept in one fold.")
        if finding.p_value is not None and (finding.action != "grouped" or finding.role == "series"):
            sentences.append(f"With {format_factor_name(finding)} respected, p = {finding.p_value:.3g}.")
    return " ".join([*sentences, describe_reweighting(result)]).strip()


def _get_factor_title(finding: AuditFinding) -> str:
    if finding.role == "series":
        return "Analogue series"
    return "Similar rows" if finding.column is None else finding.column


def _describe_outcome(finding: AuditFinding) -> str:
    """Return what was found for one factor, and what the study did about it."""
    level_count = finding.level_count or 0
    match finding.role, finding.action:
        case ("identifier" | "constant", _):
            return "It cannot stand in for the class."
        case ("outcome", _) if finding.is_ambiguous:
            return "It follows the class exactly, so their effects cannot be told apart. It is not a feature."
        case ("outcome", _):
            return "It follows from the class, so it is neither a feature nor a confounder."
        case ("series", "grouped"):
            return f"Each of the {level_count:,} series stayed in one fold."
        case (_, "grouped"):
            return f"The rows of each of {format_count(level_count, 'group')} stayed in one fold."
        case ("clusters" | "series", _):
            return f"The classes were tested again, with each of {format_count(level_count, 'cluster')} left out whole."
        case ("unit", _):
            return "Its levels each lie in one class, and are too few to validate across."
        case (_, "adjusted"):
            return "The classes are unbalanced in it, so they were tested again and the accuracy was reweighted."
        case (_, "tested"):
            return "The classes are somewhat unbalanced in it, so they were tested again."
    if finding.feature_p_value is None:
        return "The classes are balanced in it."
    return "It has too little to do with both the class and the measurements to explain the result."
