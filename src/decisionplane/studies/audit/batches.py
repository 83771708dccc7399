"""The classes in each of the batches that the user named, and the accuracy on a batch that the model has not seen."""

from dataclasses import dataclass, replace

import numpy as np

from decisionplane.metrics.classification import ConfusionMatrix
from decisionplane.model_selection.out_of_fold import FitTask, FoldEvaluator
from decisionplane.rejection.threshold import RejectionThreshold
from decisionplane.resampling.design import SampleDesign
from decisionplane.utils.arrays import Floats, Ints, Labels, encode_values

_MAX_FIT_COUNT = 10


@dataclass(frozen=True, eq=False)
class BatchAudit:
    """The association between batches and classes, and its effect on the model.

    Attributes
    ----------
    names : ndarray of shape (n_batches,)
        The batch labels.
    table : ndarray of shape (n_batches, n_classes)
        The number of independent samples of each class in each batch.
    left_out_accuracy : float or None
        The balanced accuracy of the model on batches that it was not fitted to. None if that would leave some class
        untrained or untested.
    p_within : float or None
        The p-value with labels permuted only within batches. None unless batches and classes are associated and some
        batch has more than one class.
    """

    names: Labels
    table: Floats
    left_out_accuracy: float | None
    p_within: float | None

    @property
    def is_fully_confounded(self) -> bool:
        """Whether every batch has exactly one class."""
        class_counts = (self.table > 0).sum(axis=1)
        return bool((class_counts == 1).all())

    @property
    def has_single_batch_class(self) -> bool:
        """Whether some class occurs in only one batch."""
        batch_counts = (self.table > 0).sum(axis=0)
        return bool((batch_counts == 1).any())


def audit_batches(
    evaluator: FoldEvaluator,
    batch_labels: Labels,
    member_indices: list[int],
    rejection_threshold: RejectionThreshold,
    p_within: float | None,
) -> BatchAudit | None:
    """Return the audit of `batch_labels`, or None if there is one batch or each batch is one independent sample."""
    design = evaluator.design
    names, batch_codes = np.unique(batch_labels, return_inverse=True)
    batch_group_pair_count = len(np.unique(batch_codes * design.n_groups + design.groups))
    if len(names) == 1 or batch_group_pair_count == len(names):
        return None
    table = np.zeros((len(names), design.n_classes))
    np.add.at(table, (batch_codes, design.labels), design.row_weights)

    tasks = _make_leave_batch_out_tasks(design, encode_values(batch_codes), member_indices)
    left_out_accuracy = _compute_left_out_accuracy(evaluator, tasks, rejection_threshold) if tasks else None
    audit = BatchAudit(names, table, left_out_accuracy, p_within)
    return replace(audit, p_within=None) if audit.is_fully_confounded else audit


def _make_leave_batch_out_tasks(design: SampleDesign, batch_codes: Ints, member_indices: list[int]) -> list[FitTask]:
    """Return tasks that each test on whole batches, or no task if some class would never be tested.

    With more than `_MAX_FIT_COUNT` batches, a task tests on several. Replicates of a test row are not trained on.
    """
    tasks = []
    is_tested = np.zeros(len(batch_codes), bool)
    for fold in range(min(batch_codes.max() + 1, _MAX_FIT_COUNT)):
        test_mask = batch_codes % _MAX_FIT_COUNT == fold
        train_mask = ~np.isin(design.groups, design.groups[test_mask])
        if len(np.unique(design.labels[train_mask])) == design.n_classes:
            tasks.append(FitTask(member_indices, train_mask, test_mask))
            is_tested |= test_mask
    return tasks if len(np.unique(design.labels[is_tested])) == design.n_classes else []


def _compute_left_out_accuracy(
    evaluator: FoldEvaluator, tasks: list[FitTask], rejection_threshold: RejectionThreshold
) -> float:
    """Run `tasks`, and return the balanced accuracy of their pooled predictions."""
    design = evaluator.design
    (task_predictions,) = evaluator.run_tasks(tasks)
    row_indices = np.concatenate([np.flatnonzero(task.test_mask) for task in tasks])
    labels_by_task = [
        rejection_threshold.predict_labels_and_distances(predictions.scores, predictions.distances)[0]
        for predictions in task_predictions
    ]
    confusion_matrix = ConfusionMatrix.from_predictions(
        design.labels[row_indices], np.concatenate(labels_by_task), design.row_weights[row_indices], design.n_classes
    )
    return confusion_matrix.balanced_accuracy
