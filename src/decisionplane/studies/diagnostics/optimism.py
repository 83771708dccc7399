"""The optimistically biased scores that validation schemes without nesting give the final model."""

import numpy as np

from decisionplane.metrics.classification import ConfusionMatrix
from decisionplane.model.predictors.base import Predictor
from decisionplane.model_selection.out_of_fold import (
    FoldEvaluator,
    FoldPredictions,
    make_fold_tasks,
    pool_fold_predictions,
)
from decisionplane.rejection.threshold import RejectionThreshold
from decisionplane.resampling.design import SampleDesign
from decisionplane.resampling.folds import assign_folds
from decisionplane.solvers.kernel.grids import select_balanced_subset
from decisionplane.utils.arrays import Ints

_MAX_SCORED_TRAINING_ROWS = 3000
# If a smaller fraction of the rows are replicates, splitting their groups changes the score little.
_MIN_REPLICATE_FRACTION = 0.1


def compute_optimistic_scores(
    evaluator: FoldEvaluator,
    predictor: Predictor,
    rejection_threshold: RejectionThreshold,
    member_indices: list[int],
    member_predictions: list[FoldPredictions],
    outer_folds: Ints,
    within_series_folds: Ints | None,
    seed: int,
) -> dict[str, float]:
    """Return the balanced accuracy of the final ensemble under several validation schemes.

    The key "training" is the score on the training rows, "grouped" that of `member_predictions` on `outer_folds`, and
    "ungrouped" that on folds that ignore the groups. The last is omitted if there are replicates, but only a few.
    If `outer_folds` keep analogue series whole, "within_series" is the score on `within_series_folds`.
    """
    design = evaluator.design
    row_count = len(outer_folds)
    fold_count = len(member_predictions)

    def compute_accuracy(predicted_labels: Ints, rows: Ints | slice = slice(None)) -> float:
        return ConfusionMatrix.from_predictions(
            design.labels[rows], predicted_labels, design.row_weights[rows], design.n_classes
        ).balanced_accuracy

    def compute_cv_accuracy(fold_predictions: list[FoldPredictions], folds: Ints) -> float:
        class_scores, distance, _ = pool_fold_predictions(fold_predictions, folds)
        predicted_labels, _ = rejection_threshold.predict_labels_and_distances(class_scores, distance)
        return compute_accuracy(predicted_labels)

    def cross_validate(folds: Ints) -> float:
        (fold_predictions,) = evaluator.run_tasks(make_fold_tasks([member_indices] * fold_count, folds))
        return compute_cv_accuracy(fold_predictions, folds)

    training_rows = select_balanced_subset(design.labels, _MAX_SCORED_TRAINING_ROWS)
    scores = {
        "training": compute_accuracy(predictor.predict_labels(evaluator.X[training_rows]), training_rows),
        "grouped": compute_cv_accuracy(member_predictions, outer_folds),
    }
    if within_series_folds is not None:
        scores["within_series"] = cross_validate(within_series_folds)
    if design.n_groups == row_count:
        scores["ungrouped"] = scores.get("within_series", scores["grouped"])
    elif design.n_groups < (1 - _MIN_REPLICATE_FRACTION) * row_count:
        ungrouped_design = SampleDesign(design.labels, np.arange(row_count))
        row_order = np.random.default_rng(seed).permutation(row_count)
        scores["ungrouped"] = cross_validate(assign_folds(ungrouped_design, fold_count, row_order))
    return scores
