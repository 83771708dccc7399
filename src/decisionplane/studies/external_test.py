"""Scoring of the final model on an external test set."""

from typing import NamedTuple

import numpy as np

from decisionplane.data.dataset import Dataset
from decisionplane.data.labels import find_class_codes
from decisionplane.metrics.classification import ConfusionMatrix, compute_wilson_interval, widen_for_small_classes
from decisionplane.metrics.rejection import RejectionCounts
from decisionplane.model.assessment import Assessment
from decisionplane.model.model import Model
from decisionplane.resampling.design import SampleDesign
from decisionplane.resampling.replicates.grouping import Grouping, find_replicates, resolve_groups
from decisionplane.resampling.replicates.ids import group_by_name, match_stems
from decisionplane.studies.audit.factors import Factor
from decisionplane.studies.audit.structure import SampleStructure
from decisionplane.utils.arrays import Floats, Ints, Labels, Mask, merge_partitions
from decisionplane.utils.formatting import format_count, format_list
from decisionplane.utils.row_hashes import compute_row_hashes
from decisionplane.utils.text_arrays import convert_to_text, find_members


class ExternalTestResult(NamedTuple):
    """The performance of the final model on samples that took no part in the study.

    Attributes
    ----------
    data : Dataset
        The test set.
    assessment : Assessment
        The prediction for every row of `data`.
    notes : tuple of str
        Which rows and classes the score omits, and why.
    confusion_matrix : ConfusionMatrix or None
        The counts without rejection. None if no row could be scored, as when `data` has no labels.
    rejection_counts : RejectionCounts or None
        The counts of accepted and rejected samples. None if no row could be scored.
    interval : tuple of (float, float) or None
        The 95 % Wilson interval of the balanced accuracy. None if no row could be scored.
    """

    data: Dataset
    assessment: Assessment
    notes: tuple[str, ...]
    confusion_matrix: ConfusionMatrix | None = None
    rejection_counts: RejectionCounts | None = None
    interval: tuple[float, float] | None = None


def run_external_test(
    model: Model, training_data: Dataset, training_labels: Ints, structure: SampleStructure, test_data: Dataset
) -> ExternalTestResult:
    """Predict `test_data`, and score the rows that are valid, of a known class and absent from `training_data`.

    `training_labels` are the class codes of `training_data`, and `structure` has its replicate groups.
    """
    grouping = structure.grouping
    assessment = model.assess(test_data)
    if test_data.y is None:
        label_name = training_data.label_name or "class"
        note = f"The test set has no column '{label_name}', so it was predicted but not scored."
        return ExternalTestResult(test_data, assessment, (note,))
    X = model.align_input(test_data).X
    labels = find_class_codes(test_data.y, model.classes)
    is_scored = np.ones(len(X), bool)
    notes = list(assessment.notes)

    def exclude_rows(is_excluded: Mask, reason: str) -> None:
        excluded_count = int((is_excluded & is_scored).sum())
        if excluded_count:
            notes.append(f"The test score leaves out {format_count(excluded_count, 'row')} that {reason}.")
        is_scored[is_excluded] = False

    exclude_rows(assessment.status == "bad_input", "could not be scored")
    unknown_classes = np.unique(test_data.y[labels < 0])
    exclude_rows(labels < 0, f"had no class that the model knows ({format_list(unknown_classes)})")
    unit_codes = []
    for training_cells, test_factor in _pair_unit_columns(structure, test_data):
        is_known_unit = np.isin(test_factor.column.cells, np.unique(training_cells)) & ~test_factor.is_missing
        hint = "if the test set numbers its own anew, rename that column there"
        exclude_rows(is_known_unit, f"repeated a training sample's '{test_factor.name}' ({hint})")
        unit_codes.append(test_factor.unit_codes)
    is_repeated = _match_training_names(training_data, grouping, test_data)
    stacked_labels = np.concatenate([training_labels, labels[is_scored]])
    is_repeated[is_scored] |= _match_training_values(training_data, grouping, X[is_scored], stacked_labels)
    exclude_rows(is_repeated, "repeated a training sample, by its values, ID or group")
    if not is_scored.any():
        return ExternalTestResult(test_data, assessment, tuple(notes))

    aligned_data = Dataset(X, ids=test_data.ids, groups=test_data.groups, feature_names=model.feature_names)
    confusion_matrix, rejection_counts = _score_rows(model, aligned_data, labels, assessment, is_scored, unit_codes)
    absent_classes = model.classes[confusion_matrix.class_sizes == 0]
    if len(absent_classes):
        notes.append(f"The test set has no sample of {format_list(absent_classes)}; its score covers the rest.")
    interval = compute_wilson_interval(confusion_matrix.balanced_accuracy, confusion_matrix.effective_sample_size)
    interval = widen_for_small_classes(interval, confusion_matrix)
    return ExternalTestResult(test_data, assessment, tuple(notes), confusion_matrix, rejection_counts, interval)


def _score_rows(
    model: Model, test_data: Dataset, labels: Ints, assessment: Assessment, is_scored: Mask, unit_codes: list[Ints]
) -> tuple[ConfusionMatrix, RejectionCounts]:
    """Return the confusion matrix and rejection counts of the rows in `is_scored`, counting each group once.

    Rows that are equal in any of `unit_codes` are in one group.
    """
    class_count = len(model.classes)
    labels = labels[is_scored]
    group_codes = resolve_groups(test_data.take_rows(is_scored), labels, None).codes
    group_codes = merge_partitions([group_codes, *(codes[is_scored] for codes in unit_codes)])
    row_weights = SampleDesign(labels, group_codes).row_weights
    predicted_labels = find_class_codes(convert_to_text(assessment.predicted[is_scored]), model.classes)
    status_codes = assessment.status_codes[is_scored]
    return (
        ConfusionMatrix.from_predictions(labels, predicted_labels, row_weights, class_count),
        RejectionCounts.from_predictions(labels, predicted_labels, status_codes, row_weights, class_count),
    )


def _pair_unit_columns(structure: SampleStructure, test_data: Dataset) -> list[tuple[Labels, Factor]]:
    """Return the training cells and the test factor of each column that the study grouped by and `test_data` has."""
    unit_names = {finding.column for finding in structure.findings if finding.action == "grouped"}
    cells_by_name = {factor.name: factor.column.cells for factor in structure.all_factors if factor.name in unit_names}
    return [
        (cells_by_name[column.name], Factor(column)) for column in test_data.metadata if column.name in cells_by_name
    ]


def _match_training_names(training_data: Dataset, grouping: Grouping, test_data: Dataset) -> Mask:
    """Return a mask of the test rows whose group or ID occurs in `training_data`.

    Only names that mark replicates are compared, because sample numbers often restart in a new file.
    """
    is_match = np.zeros(len(test_data.X), bool)
    if test_data.groups is not None and grouping.names is not None:
        is_match |= find_members(convert_to_text(test_data.groups), convert_to_text(grouping.names))
    elif not grouping.is_user_supplied:
        for training_ids, test_ids in zip(training_data.id_columns, test_data.id_columns, strict=False):
            is_match |= match_stems(training_ids, grouping.codes, test_ids)
            group_codes = group_by_name(training_ids)
            # A name that the training set was not grouped by, such as "control", names a class.
            if group_codes is not None and group_codes.max() >= grouping.codes.max():
                is_match |= find_members(test_ids, training_ids)
    return is_match


def _match_training_values(training_data: Dataset, grouping: Grouping, X_test: Floats, stacked_labels: Ints) -> Mask:
    """Return a mask of the rows of `X_test` that are copies or replicates of a training row.

    Replicates are not searched for if the user disabled grouping. `stacked_labels` has the class codes of the training
    rows, followed by those of `X_test`.
    """
    if not len(X_test):
        return np.zeros(0, bool)
    if grouping.is_user_supplied and grouping.names is None:
        return np.isin(compute_row_hashes(X_test), compute_row_hashes(training_data.X))
    stacked_data = Dataset(np.vstack([training_data.X, X_test]), feature_names=training_data.feature_names)
    group_codes = find_replicates(stacked_data, stacked_labels, use_periodicity=False).codes
    training_row_count = len(training_data.X)
    return np.isin(group_codes[training_row_count:], group_codes[:training_row_count])
