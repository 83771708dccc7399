"""The findings of the audit as sentences for the reader. Each names its column and a next step."""

from collections.abc import Iterator

import numpy as np

from decisionplane.resampling.design import SampleDesign
from decisionplane.studies.audit.findings import AuditFinding
from decisionplane.studies.audit.structure import get_batch_name
from decisionplane.studies.result import BaseStudyResult
from decisionplane.utils.formatting import format_list

_MAX_LISTED_CLASSES = 4
_REMEDY_BY_ROLE = {
    "batch": "Measure or collect all the classes side by side at each of its levels.",
    "order": "Measure the samples again in a random order.",
    "covariate": "Collect samples that are matched for it between the classes.",
}


def format_factor_name(finding: AuditFinding) -> str:
    """Return a noun phrase for the factor of `finding`."""
    if finding.role == "series":
        return "the analogue series"
    if finding.column is None:
        return "clusters of similar rows"
    return f"'{finding.column}'"


def format_confounder_names(result: BaseStudyResult) -> str:
    """Return a noun phrase for the factors that make the verdict of `result` "confounded"."""
    if result.batches and result.batches.is_fully_confounded:
        return f"'{result.data.batch_name}'" if result.data.batch_name else "the batches"
    return " and ".join(map(format_factor_name, _list_named_confounders(result)))


def _list_named_confounders(result: BaseStudyResult) -> list[AuditFinding]:
    """Return the confounders, without the clusters if a column already accounts for the classes."""
    confounders = result.significance.design_audit.confounders
    return [finding for finding in confounders if finding.column and finding.is_confounding] or confounders


def explain_confounding(result: BaseStudyResult) -> str:
    """Return why the verdict of `result` is "confounded", and what to do."""
    if result.batches and result.batches.is_fully_confounded:
        name = result.data.batch_name or "COLUMN"
        return (
            "No batch holds two classes, so a difference between the batches would look just like one "
            "between the classes. Do not rely on this model; measure all the classes side by side in each batch. "
            f'If each batch is simply one specimen, such as a production lot, use `group="{name}"`.'
        )
    finding = _list_named_confounders(result)[0]
    if not finding.is_confounding:
        names = format_confounder_names(result)
        return (
            f"The classes can be told apart beside each of {names}, but not once all are respected "
            f"together (p = {result.significance.design_audit.joint_p_value:.3g}). Do not rely on this model; collect "
            f"samples in which the classes are balanced over all of them. {suggest_exemption(finding, result)}"
        ).rstrip()
    if finding.role == "unit":
        return (
            f"Each level of '{finding.column}' lies in one class, and some class has only one level, so a difference "
            "between the levels would look just like one between the classes. Do not rely on this model; add further "
            """levels to each class. If they are only kinds of the classes, such as subtypes, use `group="none"`."""
        )
    return f"{_describe_failed_test(finding)} {_suggest_remedy(finding, result)}"


def _describe_failed_test(finding: AuditFinding) -> str:
    evidence = f"(p = {finding.p_value:.3g})"
    if finding.role == "clusters":
        return (
            "Small clusters of similar rows share a class, as replicates of one specimen would. When whole clusters "
            f"are left out, the classes cannot be told apart {evidence}, so the model may only be recognising "
            "specimens."
        )
    if finding.role == "series":
        return (
            f"The classes can be told apart within known analogue series, but not in new ones {evidence}, so the model "
            "may only be recognising the series."
        )
    return (
        f"The classes can be told apart as the data stand, but not once '{finding.column}' is taken into account "
        f"{evidence}, so the model may only be recognising '{finding.column}'."
    )


def _suggest_remedy(finding: AuditFinding, result: BaseStudyResult) -> str:
    if finding.role == "clusters":
        return (
            "Do not rely on it. Add a column that names the specimen of each row, and give it with `group`. If every "
            """row is a specimen of its own, use `group="none"`."""
        )
    if finding.role == "series":
        return (
            "Do not use it for new chemistry; add compounds of other series. For a model of these series alone, use "
            """`group="none"`."""
        )
    remedy = f"Do not rely on it. {_REMEDY_BY_ROLE[finding.role]}"
    return f"{remedy} {suggest_exemption(finding, result)}".rstrip()


def suggest_exemption(finding: AuditFinding, result: BaseStudyResult) -> str:
    """Return the sentence on how to exempt a column whose role was detected, or "" for any other factor."""
    detected_names = {column.name for column in result.data.metadata if not column.stated_role}
    if finding.column not in detected_names or finding.role not in _REMEDY_BY_ROLE:
        return ""
    return f"""If '{finding.column}' is a consequence of the class, use `{finding.role}="none"`."""


def collect_audit_warnings(result: BaseStudyResult) -> Iterator[str]:
    """Yield a warning for each factor that a supported result cannot be told apart from."""
    if result.verdict != "supported":
        return
    for finding in result.audit:
        if finding.is_ambiguous:
            option = "covariate" if finding.level_count is None else "batch"
            yield (
                f"'{finding.column}' follows the class exactly, so their effects cannot be told apart. It was taken as "
                "the class in other words. If it is a circumstance of sampling or measurement, the result may be due "
                f'to it alone: use `{option}="{finding.column}"`.'
            )
    labels = result.design.labels
    factors = [
        adjustment.factor for adjustment in result.significance.design_audit.adjustments if not adjustment.degree
    ]
    levels_by_name = {factor.name: factor.levels for factor in factors}
    if result.batches and result.data.batches is not None:
        levels_by_name[get_batch_name(result.data)] = np.unique(result.data.batches, return_inverse=True)[1]
    for name, levels in levels_by_name.items():
        level_counts = SampleDesign(labels, levels).class_unit_counts
        if (level_counts == 1).any():
            class_names = format_list(result.classes[level_counts == 1], _MAX_LISTED_CLASSES)
            yield (
                f"Class {class_names} lies in one level of '{name}' only, and may be recognised by it. Measure the "
                "class in another before trusting the model on new ones."
            )
