"""Decision trees with oblique or axis-aligned splits."""

from dataclasses import dataclass

import numpy as np

from decisionplane.model.predictors.base import DensePredictor, Prediction, Predictor
from decisionplane.model.predictors.linear import compute_linear_scores
from decisionplane.utils.arrays import Floats, Ints, Matrix


@dataclass(frozen=True, eq=False)
class ObliqueTreePredictor(Predictor):
    """A binary decision tree with one plane per internal node.

    Node j sends a row to `children[j, 1]` if (x - centre) @ weights[j] + offsets[j] > 0, and otherwise to
    `children[j, 0]`. The last node is the root. A negative child c is a leaf, whose scores are `leaf_scores[-c - 1]`.
    The distance is to the nearest plane on the row's path.
    """

    centre: Floats
    weights: Floats
    offsets: Floats
    children: Ints
    leaf_scores: Floats

    @property
    def is_constant(self) -> bool:
        return not self.weights.any()

    def predict_details(self, X: Matrix) -> Prediction:
        row_count = X.shape[0]
        scores = np.empty((row_count, self.leaf_scores.shape[1]))
        distance = np.full(row_count, np.inf)
        root = len(self.offsets) - 1
        stack = [(root, np.arange(row_count))]
        while stack:
            node, rows = stack.pop()
            if node < 0:
                scores[rows] = self.leaf_scores[~node]
            elif len(rows):
                weights = self.weights[node]
                margins = compute_linear_scores(X if node == root else X[rows], self.centre, weights)
                margins += self.offsets[node]
                weight_norm = np.hypot.reduce(weights, initial=0) or 1
                distance[rows] = np.minimum(distance[rows], np.abs(margins) / weight_norm)
                is_above = margins > 0
                stack.extend(zip(self.children[node], (rows[~is_above], rows[is_above]), strict=True))
        return Prediction(scores, distance)


@dataclass(frozen=True, eq=False)
class AxisAlignedTreePredictor(DensePredictor):
    """A binary decision tree whose node j tests x[columns[j]] > thresholds[j].

    `children`, `leaf_scores` and the distance are as in `ObliqueTreePredictor`.
    """

    columns: Ints
    thresholds: Floats
    children: Ints
    leaf_scores: Floats

    def predict_details(self, X: Floats) -> Prediction:
        row_count, feature_count = X.shape
        flat_values = X.ravel()
        leaf_indices = np.empty(row_count, np.intp)
        distance = np.empty(row_count)
        # These three arrays describe the rows that are not yet in a leaf, which all descend one level per iteration.
        row_offsets = feature_count * np.arange(row_count)
        nodes = np.full(row_count, len(self.children) - 1)
        min_distances = np.full(row_count, np.inf)
        while len(row_offsets):
            margins = flat_values.take(row_offsets + self.columns.take(nodes)) - self.thresholds.take(nodes)
            nodes = self.children.take(2 * nodes + (margins > 0))
            min_distances = np.minimum(min_distances, np.abs(margins))
            finished = np.flatnonzero(nodes < 0)
            if len(finished):
                finished_rows = row_offsets[finished] // feature_count
                leaf_indices[finished_rows] = ~nodes[finished]
                distance[finished_rows] = min_distances[finished]
                active = np.flatnonzero(nodes >= 0)
                row_offsets = row_offsets.take(active)
                nodes = nodes.take(active)
                min_distances = min_distances.take(active)
        return Prediction(self.leaf_scores.take(leaf_indices, axis=0), distance)
