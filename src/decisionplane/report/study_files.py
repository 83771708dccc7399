"""The results of a study as JSON and CSV."""

import json
from typing import Any

import numpy as np

from decisionplane._version import __version__
from decisionplane.data.dataset import Dataset
from decisionplane.metrics.classification import ConfusionMatrix
from decisionplane.metrics.rejection import RejectionCounts
from decisionplane.model.assessment import Assessment
from decisionplane.model.predictors.base import STATUSES
from decisionplane.report.message_format import MessageFormatter
from decisionplane.report.separability_json import encode_separability
from decisionplane.report.text.provenance import format_reproduction_command, get_library_versions
from decisionplane.studies.audit.batches import BatchAudit
from decisionplane.studies.audit.findings import AuditFinding
from decisionplane.studies.authenticity import score_accepted_samples
from decisionplane.studies.diagnostics.single_feature import find_dominant_feature
from decisionplane.studies.external_test import ExternalTestResult
from decisionplane.studies.ranking import RankedCandidate
from decisionplane.studies.result import BaseStudyResult
from decisionplane.studies.verdict import explain_verdict
from decisionplane.utils.arrays import Ints, Labels
from decisionplane.utils.csv_format import format_csv, format_number_cells, format_text_cells
from decisionplane.utils.json_documents import to_json_value


def encode_study_result(result: BaseStudyResult, format_message: MessageFormatter = str) -> dict[str, Any]:
    """Return the content of results.json, with `format_message` applied to its notes, warnings and explanations."""
    document = _encode_properties(result, format_message)
    document |= _encode_scores(result.summary.confusion_matrix, result.rejection.counts, result)
    document |= {
        "explanation": format_message(explain_verdict(result)),
        "source": result.data.source,
        "notes": list(map(format_message, result.data.notes)),
        "test": _encode_external_test(result.test, result, format_message) if result.test else None,
        "separability": encode_separability(result.separability) if result.separability else None,
        "candidates": [_encode_candidate(candidate) for candidate in result.candidates],
        "audit": [_encode_audit_finding(finding) for finding in result.audit],
        "dominant_feature": _encode_dominant_feature(result),
        "batches": _encode_batch_audit(result.batches) if result.batches else None,
        "command": format_reproduction_command(result),
        "versions": get_library_versions(),
        "written_by": f"decisionplane {__version__}",
    }
    return {key: to_json_value(value) for key, value in document.items()}


def format_results_json(result: BaseStudyResult, format_message: MessageFormatter = str) -> str:
    """Return the text of results.json."""
    return json.dumps(encode_study_result(result, format_message), indent=1, allow_nan=False) + "\n"


def format_predictions_csv(result: BaseStudyResult) -> str:
    """Return predictions.csv: the out-of-fold predictions of the first repeat, and each row's accuracy over all."""
    out_of_fold = result.out_of_fold
    labels = result.design.labels
    class_cells = np.array(format_text_cells(result.classes.tolist()), dtype=object)
    row_accuracies = (out_of_fold.predicted_labels == labels).mean(axis=0)
    return format_csv(
        {
            "id": format_text_cells(result.data.row_names.tolist()),
            "class": class_cells[labels].tolist(),
            "predicted": class_cells[out_of_fold.predicted_labels[0]].tolist(),
            "distance": format_number_cells(out_of_fold.distance[0].tolist()),
            "fold": _format_fold_cells(result.design.fold_names, out_of_fold.fold_indices[0]),
            "share_right": format_number_cells(row_accuracies.tolist()),
            "status": np.array(STATUSES)[out_of_fold.status_codes[0]].tolist(),
        }
    )


def format_folds_csv(result: BaseStudyResult) -> str:
    """Return folds.csv: the group of each row, and its outer fold in each repeat."""
    columns: dict[str, list[Any]] = {
        "id": format_text_cells(result.data.row_names.tolist()),
        "group": format_text_cells(result.design.groups.tolist()),
    }
    for repeat, fold_indices in enumerate(result.out_of_fold.fold_indices, start=1):
        column_name = "fold" if repeat == 1 else f"fold_{repeat}"
        columns[column_name] = _format_fold_cells(result.design.fold_names, fold_indices)
    return format_csv(columns)


def format_assessment_csv(data: Dataset, assessment: Assessment, format_message: MessageFormatter = str) -> str:
    """Return a CSV table of the ID, the true class if `data` has one, and the assessment of each row."""
    columns = {"id": format_text_cells(data.row_names.tolist())}
    if data.y is not None:
        columns["class"] = format_text_cells(data.y.tolist())
    columns |= assessment.to_csv_columns()
    columns["reason"] = [format_message(reason) for reason in columns["reason"]]
    return format_csv(columns)


def _format_fold_cells(fold_names: Labels, fold_indices: Ints) -> list[str]:
    """Return the name of the fold of each row, as CSV cells."""
    fold_cells = format_text_cells(fold_names.tolist())
    return [fold_cells[index] for index in fold_indices.tolist()]


def _encode_properties(result: BaseStudyResult, format_message: MessageFormatter) -> dict[str, Any]:
    """Return the leading keys of results.json, which are properties of `result`, in the order of the file."""
    return {
        "verdict": result.verdict,
        "balanced_accuracy": result.balanced_accuracy,
        "interval": result.interval,
        "unadjusted_accuracy": result.unadjusted_accuracy,
        "chance_level": result.chance_level,
        "p_value": result.p_value,
        "method": result.method,
        "setting": result.setting,
        "recipe": result.recipe,
        "linear": result.linear,
        "plane_accuracy": result.plane_accuracy,
        "kernel_accuracy": result.kernel_accuracy,
        "methods": result.methods,
        "skipped": {name: format_message(reason) for name, reason in result.skipped.items()},
        "target": result.target,
        "auc": result.auc,
        "r2y": result.r2y,
        "q2": result.q2,
        "other_scores": result.other_scores,
        "dead_zone": result.dead_zone,
        "data_hash": result.data_hash,
        "file_hash": result.file_hash,
        "sensitivity": result.sensitivity,
        "specificity": result.specificity,
        "rejected_by_class": result.rejected_by_class,
        "samples": result.samples,
        "independent_samples": result.independent_samples,
        "features": result.features,
        "samples_per_feature": result.samples_per_feature,
        "chance_of_separation": result.chance_of_separation,
        "folds": result.folds,
        "repeats": result.repeats,
        "repeat_scores": result.repeat_scores,
        "permutations": result.permutations,
        "permutation_statistic": result.permutation_statistic,
        "permutation_scheme": result.permutation_scheme,
        "seed": result.seed,
        "grouping": format_message(result.grouping),
        "warnings": list(map(format_message, result.warnings)),
        "classes": result.classes,
    }


def _encode_scores(
    confusion_matrix: ConfusionMatrix, rejection_counts: RejectionCounts, result: BaseStudyResult
) -> dict[str, Any]:
    """Return the overall and per-class scores, which the cross-validation and the external test both report."""
    acceptance = score_accepted_samples(rejection_counts, result.classes, result.target)
    per_class_columns = {
        "class": result.classes,
        "independent_samples": confusion_matrix.class_sizes.round().astype(int),
        "sensitivity": confusion_matrix.sensitivity,
        "specificity": confusion_matrix.specificity,
        "precision": confusion_matrix.precision,
        "sensitivity_interval": confusion_matrix.confidence_intervals[:, 0],
        "specificity_interval": confusion_matrix.confidence_intervals[:, 1],
        "too_close": rejection_counts.too_close,
        "outside_domain": rejection_counts.outside_domain,
    }
    per_class_rows = zip(*per_class_columns.values(), strict=True)
    return {
        "balanced_accuracy": confusion_matrix.balanced_accuracy,
        "accuracy": confusion_matrix.accuracy,
        "mcc": confusion_matrix.mcc,
        "coverage": acceptance.coverage,
        "accepted_accuracy": acceptance.balanced_accuracy,
        "per_class": [dict(zip(per_class_columns, row, strict=True)) for row in per_class_rows],
        "confusion": confusion_matrix.counts,
        "accepted_confusion": acceptance.counts,
    }


def _encode_external_test(
    test: ExternalTestResult, result: BaseStudyResult, format_message: MessageFormatter
) -> dict[str, Any]:
    scores: dict[str, Any] = {"balanced_accuracy": None}
    if test.confusion_matrix and test.rejection_counts:
        scores = _encode_scores(test.confusion_matrix, test.rejection_counts, result)
    return {
        "source": test.data.source,
        "samples": len(test.data.X),
        **scores,
        "interval": test.interval,
        "notes": list(map(format_message, test.notes)),
    }


def _encode_candidate(candidate: RankedCandidate) -> dict[str, Any]:
    return {
        "recipe": candidate.recipe,
        "method": candidate.method,
        "setting": candidate.setting,
        "loss": candidate.loss,
        "balanced_accuracy": candidate.balanced_accuracy,
        "times_chosen": candidate.times_chosen,
        "in_model": candidate.in_model,
    }


def _encode_dominant_feature(result: BaseStudyResult) -> dict[str, Any] | None:
    feature = find_dominant_feature(result)
    return {"name": feature.name, "balanced_accuracy": feature.balanced_accuracy} if feature else None


def _encode_audit_finding(finding: AuditFinding) -> dict[str, Any]:
    return {
        "column": finding.column,
        "role": finding.role,
        "action": finding.action,
        "p_value": finding.p_value,
        "class_p_value": finding.class_p_value,
        "feature_p_value": finding.feature_p_value,
        "levels": finding.level_count,
        "confounding": finding.is_confounding,
    }


def _encode_batch_audit(batch_audit: BatchAudit) -> dict[str, Any]:
    return {
        "names": batch_audit.names,
        "table": batch_audit.table,
        "left_out_accuracy": batch_audit.left_out_accuracy,
        "p_within": batch_audit.p_within,
    }
