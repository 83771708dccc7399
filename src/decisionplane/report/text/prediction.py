"""The summary printed after a batch of predictions: status counts, drift and accuracy."""

import math

import numpy as np

from decisionplane.data.dataset import Dataset
from decisionplane.data.labels import binarise_labels, find_class_codes
from decisionplane.metrics.classification import ConfusionMatrix
from decisionplane.model.assessment import Assessment
from decisionplane.model.model import Model
from decisionplane.model.predictors.base import OUTSIDE_DOMAIN, STATUSES, TOO_CLOSE
from decisionplane.utils.formatting import format_count, format_list, format_percent
from decisionplane.utils.text_arrays import convert_to_text

# Upper bounds, for a batch without drift, on the fractions of rows beyond the typical domain distance and the limit.
_MAX_ATYPICAL_FRACTION = 0.4
_MAX_OUTSIDE_FRACTION = 0.1
# Drift is reported if the probability of the observed count is below 1 / 1000.
_DRIFT_LOG_ODDS = math.log(1000)
_MAX_LISTED_CLASSES = 12
_MAX_UNKNOWN_CLASSES = 100


class PredictionSummary:
    """Counts accumulated over the chunks of one batch of predictions by `model`."""

    def __init__(self, model: Model) -> None:
        class_count = len(model.classes)
        self._model = model
        self._status_counts = np.zeros(len(STATUSES), int)
        self._atypical_count = 0
        self._outside_count = 0
        self._confusion_counts = np.zeros((class_count, class_count))
        self._accepted_confusion_counts = np.zeros((class_count, class_count))
        self._unknown_classes: set[str] = set()
        # A dictionary is used as an ordered set.
        self._notes: dict[str, None] = {}

    def add_chunk(self, data: Dataset, assessment: Assessment) -> None:
        """Add the rows of `data`, and the model's `assessment` of them, to the counts."""
        typical_distance = self._model.metadata.get("usual_reach", 1)
        self._notes |= dict.fromkeys(data.notes)
        self._status_counts += np.bincount(assessment.status_codes, minlength=len(STATUSES))
        self._atypical_count += int((assessment.reach > typical_distance).sum())
        self._outside_count += int((assessment.reach > 1).sum())
        self._add_labelled_rows(data, assessment)

    def format_lines(self) -> list[str]:
        """Return the summary of all chunks added so far, one paragraph per entry."""
        status_counts = zip(STATUSES, self._status_counts, strict=True)
        statuses = ", ".join(f"{count:,} {status}" for status, count in status_counts if count)
        lines = [
            *self._notes,
            f"{format_count(self._status_counts.sum(), 'row')}: {statuses}.",
            self._describe_drift(),
            self._describe_accuracy(),
        ]
        if self._unknown_classes:
            lines.append(f"Not scored, as the model lacks their class: {format_list(sorted(self._unknown_classes))}.")
        verdict = self._model.metadata.get("verdict", "supported")
        if verdict != "supported":
            lines.append(f"Warning: this model's study ended in '{verdict}', so these predictions may be guesses.")
        return [line for line in lines if line]

    def _add_labelled_rows(self, data: Dataset, assessment: Assessment) -> None:
        """Add the valid rows that have a label to the two confusion matrices."""
        classes = self._model.classes
        if data.y is None or not len(classes):
            return
        is_scored = (assessment.status != "bad_input") & (data.y != "")
        if not is_scored.any():
            return
        y = data.y[is_scored]
        if "target" in self._model.metadata:
            y = binarise_labels(y, self._model.metadata["target"])
        true_labels = find_class_codes(y, classes)
        predicted_labels = find_class_codes(convert_to_text(assessment.predicted[is_scored]), classes)
        is_known = true_labels >= 0
        remaining_capacity = _MAX_UNKNOWN_CLASSES - len(self._unknown_classes)
        self._unknown_classes.update(np.unique(y[~is_known])[:remaining_capacity].tolist())
        is_accepted = is_known & ~np.isin(assessment.status_codes[is_scored], [TOO_CLOSE, OUTSIDE_DOMAIN])
        np.add.at(self._confusion_counts, (true_labels[is_known], predicted_labels[is_known]), 1)
        np.add.at(self._accepted_confusion_counts, (true_labels[is_accepted], predicted_labels[is_accepted]), 1)

    def _describe_drift(self) -> str:
        """Return a warning if significantly many rows are far from the training data, and else an empty string."""
        # The last status is "bad_input", whose rows have no domain distance.
        scored_count = int(self._status_counts[:-1].sum())
        has_many_atypical = _exceeds_binomial_bound(self._atypical_count, scored_count, _MAX_ATYPICAL_FRACTION)
        has_many_outside = _exceeds_binomial_bound(self._outside_count, scored_count, _MAX_OUTSIDE_FRACTION)
        if not (has_many_atypical or has_many_outside):
            return ""
        atypical = format_percent(self._atypical_count / scored_count)
        outside = format_percent(self._outside_count / scored_count)
        return (
            f"This batch has drifted from the training data: {atypical} of its rows lie far out in the model's domain "
            f"or beyond, and {outside} outside it. Check the instrument and the preparation, and test the model on a "
            "few known samples."
        )

    def _describe_accuracy(self) -> str:
        """Return the accuracy against the labels in the file, or an empty string if it has none."""
        label_count = int(self._confusion_counts.sum())
        if label_count == 0:
            return ""
        confusion = ConfusionMatrix(self._confusion_counts)
        text = f"Against the file's {format_count(label_count, 'label')}: "
        text += f"balanced accuracy {format_percent(confusion.balanced_accuracy)}"
        if len(self._model.classes) <= _MAX_LISTED_CLASSES:
            class_results = zip(self._model.classes, confusion.sensitivity, confusion.class_sizes, strict=True)
            by_class = [f"{name} {format_percent(sensitivity)}" for name, sensitivity, size in class_results if size]
            text += f" ({', '.join(by_class)})"
        accepted_count = self._accepted_confusion_counts.sum()
        text += f". {format_percent(accepted_count / label_count)} were not refused"
        if accepted_count:
            accepted_accuracy = ConfusionMatrix(self._accepted_confusion_counts).accuracy
            text += f", and {format_percent(accepted_accuracy)} of those are right"
        return f"{text}."


def _exceeds_binomial_bound(count: int, trial_count: int, probability: float) -> bool:
    """Return whether `count` is significantly above Binomial(`trial_count`, `probability`), by Chernoff's bound."""
    if count <= probability * trial_count:
        return False
    divergence = count * math.log(count / (trial_count * probability))
    failure_count = trial_count - count
    if failure_count:
        divergence += failure_count * math.log(failure_count / (trial_count * (1 - probability)))
    return divergence > _DRIFT_LOG_ODDS
