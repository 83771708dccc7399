"""Predictors composed of other predictors: sums, and multiclass combinations of binary predictors.

The margin of a binary predictor is positive for its second class. Pairs of classes are ordered (0, 1), (0, 2), ...,
(1, 2), ...
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from decisionplane.model.predictors.base import MIN_POSITIVE_VALUE, Prediction, Predictor, compute_margin
from decisionplane.utils.arrays import Floats, Ints, Mask, Matrix

# The distance assigned by a binary member that has no decision boundary.
MAX_DISTANCE = 1e100


@dataclass(frozen=True, eq=False)
class CompositePredictor(Predictor):
    """Base class of predictors that combine the outputs of their `members`."""

    members: tuple[Predictor, ...]

    @property
    def accepts_missing(self) -> bool:
        return all(member.accepts_missing for member in self.members)

    @property
    def accepts_sparse(self) -> bool:
        return all(member.accepts_sparse for member in self.members)

    @property
    def stores_training_rows(self) -> bool:
        return any(member.stores_training_rows for member in self.members)


@dataclass(frozen=True, eq=False)
class SumPredictor(CompositePredictor):
    """The sum of the members' scores. The members share no feature space, so the distance is the score margin."""

    @property
    def is_linear(self) -> bool:
        return all(member.is_linear for member in self.members)

    def predict_details(self, X: Matrix) -> Prediction:
        predictions = [member.predict_details(X) for member in self.members]
        scores = np.sum([prediction.scores for prediction in predictions], axis=0)
        return Prediction(scores, compute_margin(scores), _merge_degenerate_masks(predictions))


@dataclass(frozen=True, eq=False)
class MulticlassCombination(CompositePredictor):
    """Base class of multiclass predictors whose members are binary.

    A member's margin is its signed distance if `uses_distance` is true, and otherwise the difference of its scores.
    """

    uses_distance: bool

    def evaluate_members(self, X: Matrix) -> tuple[Floats, Floats, Mask]:
        """Return the margins and signed distances, of shape (n_samples, n_members), and the degenerate row mask."""
        predictions = [member.predict_details(X) for member in self.members]
        differences = np.column_stack([prediction.scores[:, 1] - prediction.scores[:, 0] for prediction in predictions])
        # The lower bounds preserve the sign at a distance of 0, and give a constant member maximal confidence.
        min_distances = [MAX_DISTANCE if member.is_constant else MIN_POSITIVE_VALUE for member in self.members]
        distances = np.column_stack([prediction.distance for prediction in predictions])
        distances = np.sign(differences) * np.maximum(distances, min_distances)
        margins = distances if self.uses_distance else differences
        return margins, distances, _merge_degenerate_masks(predictions)


@dataclass(frozen=True, eq=False)
class OneVsRestPredictor(MulticlassCombination):
    """One member per class. Member k separates class k from the rest, and its margin is the score of class k."""

    def predict_details(self, X: Matrix) -> Prediction:
        margins, distances, is_degenerate = self.evaluate_members(X)
        scores, distance = combine_one_vs_rest(margins, distances)
        return Prediction(scores, distance, is_degenerate)


@dataclass(frozen=True, eq=False)
class PairwisePredictor(MulticlassCombination):
    """One member per pair of classes. The members vote or, if `is_dag` is true, eliminate one class at a time."""

    is_dag: bool

    def predict_details(self, X: Matrix) -> Prediction:
        margins, distances, is_degenerate = self.evaluate_members(X)
        scores, distance = combine_pairwise(margins, distances, "dag" if self.is_dag else "ovo")
        return Prediction(scores, distance, is_degenerate)


def combine_one_vs_rest(margins: Floats, distances: Floats) -> tuple[Floats, Floats]:
    """Return the class scores and the boundary distance, from one-vs-rest margins and signed distances.

    Both inputs have shape (n_samples, n_classes). The boundary distance is half of the amount by which the predicted
    class's signed distance exceeds the largest other one, and at least 0.
    """
    predicted_labels = margins.argmax(axis=1)
    is_predicted = np.arange(margins.shape[1]) == predicted_labels[:, None]
    predicted_distances = distances[np.arange(len(margins)), predicted_labels]
    max_other_distances = np.where(is_predicted, -np.inf, distances).max(axis=1)
    return margins, np.maximum(predicted_distances - max_other_distances, 0) / 2


def combine_pairwise(margins: Floats, distances: Floats, scheme: str) -> tuple[Floats, Floats]:
    """Return the class scores and the boundary distance, from pairwise margins and signed distances.

    Both inputs have shape (n_samples, n_pairs), and `scheme` is "ovo", "dag" or "weakest". The boundary distance is
    the predicted class's smallest signed distance in its pairs, and at least 0.
    """
    class_count = infer_class_count(margins.shape[1])
    pair_indices, signs = build_class_pairs(class_count)
    if scheme == "weakest":
        scores = compute_min_margins(margins.T).T
    elif scheme == "dag":
        scores = _compute_dag_scores(margins, class_count)
    else:
        scores = _compute_vote_scores(margins)
    predicted_labels = scores.argmax(axis=1)
    pair_distances = np.take_along_axis(distances, pair_indices[predicted_labels], axis=1) * signs[predicted_labels]
    return scores, np.maximum(pair_distances.min(axis=1), 0)


def infer_class_count(pair_count: int) -> int:
    """Return the number of classes that form `pair_count` pairs."""
    return int(np.sqrt(2 * pair_count)) + 1


@cache
def build_class_pairs(n_classes: int) -> tuple[Ints, Floats]:
    """Return the pair index and the sign of each class against each other class.

    Both have shape (n_classes, n_classes - 1). The sign is +1 if the class is the second of the pair, and -1 if not.
    """
    off_diagonal_indices = np.nonzero(~np.eye(n_classes, dtype=bool))
    labels, other_labels = (indices.reshape(n_classes, -1) for indices in off_diagonal_indices)
    pair_indices = _compute_pair_indices(np.minimum(labels, other_labels), np.maximum(labels, other_labels), n_classes)
    return pair_indices, np.sign(labels - other_labels).astype(float)


def compute_min_margins(margins: Floats) -> Floats:
    """Return each class's smallest margin in its pairs, from (..., n_pairs, n_samples) to (..., n_classes, n_samples).

    A class that is preferred in all of its pairs has the highest score. Unlike votes, the scores measure by how much.
    """
    pair_indices, signs = build_class_pairs(infer_class_count(margins.shape[-2]))
    class_margins = margins.take(pair_indices, axis=-2)
    class_margins *= signs[..., None]
    return np.asarray(class_margins.min(axis=-2))


def _compute_vote_scores(margins: Floats) -> Floats:
    """Return each class's vote count, plus its summed margins compressed into (-1/3, 1/3) to break ties."""
    pair_indices, signs = build_class_pairs(infer_class_count(margins.shape[1]))
    class_margins = margins.T[pair_indices]
    margin_sums = np.einsum("kjr,kj->rk", class_margins, signs)
    vote_counts = ((class_margins > 0) == (signs > 0)[..., None]).sum(axis=1, dtype=np.int16).T
    scores: Floats = vote_counts + margin_sums / (3 * (np.abs(margin_sums) + 1))
    return scores


def _compute_dag_scores(margins: Floats, class_count: int) -> Floats:
    """Return the number of elimination rounds that each class passes, of shape (n_samples, class_count).

    Each round compares the first remaining class with the last, and eliminates one of them.
    """
    row_count = len(margins)
    rows = np.arange(row_count)
    scores = np.full((row_count, class_count), class_count - 1.0)
    first_labels = np.zeros(row_count, int)
    last_labels = np.full(row_count, class_count - 1)
    for round_index in range(class_count - 1):
        prefers_last = margins[rows, _compute_pair_indices(first_labels, last_labels, class_count)] > 0
        eliminated_labels = np.where(prefers_last, first_labels, last_labels)
        scores[rows, eliminated_labels] = round_index
        first_labels = first_labels + prefers_last
        last_labels = last_labels - ~prefers_last
    return scores


def _compute_pair_indices(first_labels: Ints, second_labels: Ints, class_count: int) -> Ints:
    """Return the index of each pair of classes, where `first_labels` < `second_labels`."""
    return np.asarray(first_labels * (2 * class_count - first_labels - 3) // 2 + second_labels - 1)


def _merge_degenerate_masks(predictions: list[Prediction]) -> Mask:
    """Return a mask of the rows that are degenerate in any of the `predictions`."""
    masks = [np.broadcast_to(prediction.is_degenerate, len(prediction.scores)) for prediction in predictions]
    return np.asarray(np.any(masks, axis=0))
