"""Linear and piecewise linear machines, which predict the class whose plane has the highest score."""

from dataclasses import dataclass

import numpy as np

from decisionplane.model.predictors.base import Prediction, Predictor, Rejection
from decisionplane.parallel.threads import acquire_thread_pool
from decisionplane.utils.arrays import (
    Floats,
    Ints,
    Matrix,
    compute_squared_norms,
    is_sparse,
    make_even_slices,
    safe_divide,
)

_BLOCK_CELLS = 1 << 15
_MIN_BLOCK_ROWS = 16
_BLOCKS_PER_TASK = 8
_CELL_COST_NS = 0.5


@dataclass(frozen=True, eq=False)
class LinearPredictor(Predictor):
    """A linear machine, whose scores are (x - centre) @ weights.T + offsets.

    `weights` has shape (n_classes, n_features). Storing `centre` separately preserves the precision of data with a
    large offset. If `is_exclusive` is true, a row is rejected unless exactly one of its scores is positive.
    """

    centre: Floats
    weights: Floats
    offsets: Floats
    is_exclusive: bool = False

    @property
    def is_constant(self) -> bool:
        return bool((self.weights == self.weights[0]).all())

    @property
    def is_linear(self) -> bool:
        return True

    def compute_scores(self, X: Floats) -> Floats:
        scores: Floats = compute_linear_scores(X, self.centre, self.weights) + self.offsets
        return scores

    def predict_details(self, X: Floats) -> Prediction:
        scores = self.compute_scores(X)
        distance = self.compute_signed_distance(scores, scores.argmax(axis=1))
        return Prediction(scores, distance, rejections=self._find_rejections(scores, distance))

    def compute_signed_distance(self, scores: Floats, labels: Ints, label_scores: Floats | None = None) -> Floats:
        """Return each row's distance to the nearest plane that bounds its class in `labels`, positive inside.

        `label_scores` holds the score of that class for each row, and defaults to its entry in `scores`.
        """
        pair_norms = np.sqrt([compute_squared_norms(self.weights - class_weights, 1) for class_weights in self.weights])
        norms = pair_norms[labels]
        if label_scores is None:
            label_scores = np.take_along_axis(scores, labels[:, None], axis=1)[:, 0]
        margins = label_scores[:, None] - scores
        # Classes with equal weights have no plane between them.
        min_distances = safe_divide(margins, norms, fill_value=np.inf).min(axis=1)
        return np.where(norms.any(axis=1), min_distances, 0.0)

    def _find_rejections(self, scores: Floats, distance: Floats) -> tuple[Rejection, ...]:
        """Return the rejections of the rows with these `scores` and boundary distances."""
        if not self.is_exclusive:
            return ()
        is_ambiguous = (scores > 0).sum(axis=1) != 1
        return (Rejection(is_ambiguous, "too_close", "no class, or more than one, passes its threshold"),)


@dataclass(frozen=True, eq=False)
class DeadZoneLinearPredictor(LinearPredictor):
    """A linear machine that rejects the rows within `width` of a decision boundary."""

    width: float = 0.0

    def _find_rejections(self, scores: Floats, distance: Floats) -> tuple[Rejection, ...]:
        return (Rejection(distance <= self.width, "too_close", "it lies in the rejection zone"),)


@dataclass(frozen=True, eq=False)
class PiecewiseLinearPredictor(Predictor):
    """Several planes per class, of which the highest score is the score of the class.

    `plane_labels` holds the class index of each of the `planes`, in ascending order.
    """

    planes: LinearPredictor
    plane_labels: Ints
    includes_training_rows: bool = False

    @property
    def stores_training_rows(self) -> bool:
        return self.includes_training_rows

    def predict_details(self, X: Matrix) -> Prediction:
        linear_scores = self.planes.compute_scores(X)
        best_planes = linear_scores.argmax(axis=1)
        # Only the planes of other classes bound the region of the predicted class.
        is_same_class = self.plane_labels == self.plane_labels[best_planes, None]
        distance = self.planes.compute_signed_distance(
            np.where(is_same_class, -np.inf, linear_scores), best_planes, label_scores=linear_scores.max(axis=1)
        )
        _, class_starts = np.unique(self.plane_labels, return_index=True)
        return Prediction(np.maximum.reduceat(linear_scores, class_starts, axis=1), distance)


def compute_linear_scores(X: Matrix, centre: Floats, weights: Floats) -> Floats:
    """Return (X - centre) @ weights.T, without converting a sparse `X` to a dense array."""
    if is_sparse(X):
        return np.asarray(X @ weights.T - centre @ weights.T)
    # Rows are processed in blocks, so that the centred copy stays in cache.
    blocks = make_even_slices(len(X), max(_BLOCK_CELLS // (X.shape[1] + 1), _MIN_BLOCK_ROWS))
    scores = np.empty((len(X), *weights.shape[:-1]))

    def score_blocks(block_range: slice) -> None:
        for rows in blocks[block_range]:
            scores[rows] = (X[rows] - centre) @ weights.T

    with acquire_thread_pool(X.size * _CELL_COST_NS) as thread_pool:
        thread_pool.map(score_blocks, make_even_slices(len(blocks), _BLOCKS_PER_TASK))
    return scores
