"""The headline of a study: the scores of its nested predictions, and the verdict on them."""

from dataclasses import replace

import numpy as np

from decisionplane.metrics.classification import (
    ConfusionMatrix,
    compute_design_effect,
    compute_wilson_interval,
    estimate_variance_inflation,
    widen_for_small_classes,
)
from decisionplane.metrics.roc import ROCCurve, compute_roc_curves
from decisionplane.studies.authenticity import compute_class_rejection_rates
from decisionplane.studies.comparison import CandidateComparison
from decisionplane.studies.inputs import StudyInputs
from decisionplane.studies.rejection import OutOfFoldPredictions
from decisionplane.studies.result_parts import SignificanceResult, StudySummary
from decisionplane.studies.verdict import determine_verdict
from decisionplane.utils.arrays import Floats, Ints


def summarise_performance(
    inputs: StudyInputs,
    comparison: CandidateComparison,
    out_of_fold: OutOfFoldPredictions,
    significance: SignificanceResult,
    multipliers: Floats,
) -> StudySummary:
    """Score the nested predictions `out_of_fold`, which are in the canonical row order, and determine the verdict.

    `multipliers` scale the row weights so that the classes are balanced over the factors of the audit.
    """
    design = inputs.design
    row_weights = design.row_weights * multipliers
    predicted_labels = out_of_fold.predicted_labels
    # These predictions lack the shift of the decision boundary by priors and costs.
    unshifted_labels = out_of_fold.scores.argmax(axis=2)

    def compute_confusion_matrix(predictions: Ints, weights: Floats = row_weights) -> ConfusionMatrix:
        return ConfusionMatrix.from_predictions(design.labels, predictions, weights, design.n_classes)

    unadjusted_matrix = compute_confusion_matrix(predicted_labels, design.row_weights)
    # The inner loop ignores priors and costs, and the difference that they make is not sampling noise.
    accuracy_shift = unadjusted_matrix.balanced_accuracy
    accuracy_shift -= compute_confusion_matrix(unshifted_labels, design.row_weights).balanced_accuracy
    inner_scores = comparison.cv_result.selected_inner_accuracies + accuracy_shift
    fold_inflation = estimate_variance_inflation(
        design, predicted_labels, out_of_fold.fold_indices, inner_scores, unadjusted_matrix
    )
    design_effect = compute_design_effect(design, predicted_labels, multipliers, inputs.series)
    confusion_matrix = replace(compute_confusion_matrix(predicted_labels), variance_inflation=design_effect)
    # Errors that a series shares also show as differences between the folds, so those two factors are not multiplied.
    remaining_inflation = fold_inflation if inputs.series is None else max(1.0, fold_inflation / design_effect)
    sample_size = confusion_matrix.effective_sample_size / remaining_inflation
    interval = compute_wilson_interval(confusion_matrix.balanced_accuracy, sample_size)
    interval = widen_for_small_classes(interval, confusion_matrix)

    repeat_scores = [compute_confusion_matrix(predictions).balanced_accuracy for predictions in predicted_labels]
    unshifted_accuracy = compute_confusion_matrix(unshifted_labels).balanced_accuracy
    rejected_by_class = None
    if inputs.target is not None:
        is_rejected = inputs.classes[predicted_labels[:, inputs.inverse_row_order]] != inputs.target
        rejected_by_class = compute_class_rejection_rates(inputs.original_data, inputs.grouping.codes, is_rejected)
    return StudySummary(
        verdict=determine_verdict(significance, unshifted_accuracy, interval[0], chance_level=1 / len(inputs.classes)),
        confusion_matrix=confusion_matrix,
        interval=interval,
        unadjusted_accuracy=unadjusted_matrix.balanced_accuracy,
        repeat_scores=np.array(repeat_scores),
        roc_curves=_compute_pooled_roc_curves(out_of_fold.scores, design.labels, row_weights),
        rejected_by_class=rejected_by_class,
    )


def _compute_pooled_roc_curves(scores_by_repeat: Floats, labels: Ints, row_weights: Floats) -> list[ROCCurve]:
    """Return the ROC curve of each class, from the scores of all repeats."""
    repeat_count = len(scores_by_repeat)
    scores = np.concatenate(scores_by_repeat)
    return compute_roc_curves(scores, np.tile(labels, repeat_count), np.tile(row_weights, repeat_count))
