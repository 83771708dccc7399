"""The components shared by the oblique tree solvers: a split plane, and a builder that assembles the tree."""

from typing import NamedTuple

import numpy as np

from decisionplane.model.predictors.linear import LinearPredictor, compute_linear_scores
from decisionplane.model.predictors.trees import ObliqueTreePredictor
from decisionplane.numerics.reparametrization import compute_centred_matrix
from decisionplane.utils.arrays import Floats, Ints, Matrix, centre_columns, is_sparse, to_dense

_CENTRE_SAMPLE_ROWS = 1000
# Scores that differ by less than this fraction of their range are tied.
SCORE_TIE_TOLERANCE = 1e-9


class SplitPlane(NamedTuple):
    """The plane `(x - centre) @ weights = threshold`, where `centre` is that of the tree."""

    weights: Floats
    threshold: float


class TreeBuilder:
    """Assembles an oblique tree on the training set `X`, from the leaves to the root.

    Rows are identified by their indices in `X`. A leaf has a negative id, and an internal node a non-negative one.
    No split may leave a child with less than `min_leaf_fraction` of the total weight.
    """

    def __init__(
        self, X: Matrix, labels: Ints, n_classes: int, sample_weights: Floats, min_leaf_fraction: float = 0.0
    ) -> None:
        self.X = X
        self.labels = labels
        self.n_classes = n_classes
        self.sample_weights = sample_weights
        if is_sparse(X):
            self.centre = np.zeros(X.shape[1])
        else:
            _, self.centre = centre_columns(X[:: 1 + len(X) // _CENTRE_SAMPLE_ROWS])
        self._min_leaf_weight = min_leaf_fraction * sample_weights.sum()
        self._split_planes: list[SplitPlane] = []
        self._children: list[tuple[int, int]] = []
        self._leaf_probabilities: list[Floats] = []

    def compute_linear_scores(self, row_indices: Ints, weights: Floats) -> Floats:
        """Return `(X[row_indices] - centre) @ weights`."""
        return compute_linear_scores(self.X[row_indices], self.centre, weights)

    def split_rows(self, row_indices: Ints, split_plane: SplitPlane | None) -> tuple[Ints, Ints] | None:
        """Return the rows below and above `split_plane`, or None if either set is empty or has too little weight."""
        if split_plane is None:
            return None
        is_above = self.compute_linear_scores(row_indices, split_plane.weights) > split_plane.threshold
        partition = row_indices[~is_above], row_indices[is_above]
        if all(len(rows) and self.sample_weights[rows].sum() >= self._min_leaf_weight for rows in partition):
            return partition
        return None

    def to_split_plane(self, predictor: LinearPredictor) -> SplitPlane:
        """Return the decision boundary of a binary `predictor`, with its second class above the plane."""
        score_at_centre = float(np.diff(predictor.compute_scores(self.centre[None]))[0, 0])
        return SplitPlane(predictor.weights[1] - predictor.weights[0], -score_at_centre)

    def find_farthest_row_split(self, row_indices: Ints) -> SplitPlane | None:
        """Return a plane that isolates the row farthest from the mean and its duplicates. None if all are identical."""
        matrix = compute_centred_matrix(self.X[row_indices])
        mean = matrix.mean(axis=0)
        farthest_row = int(np.argmax((matrix * matrix).sum(axis=1) - 2 * (matrix @ mean)))
        weights = to_dense(matrix[[farthest_row]])[0] - mean
        scores = self.compute_linear_scores(row_indices, weights)
        lower_scores = scores[scores < scores.max() - SCORE_TIE_TOLERANCE * np.ptp(scores)]
        if not weights.any() or not len(lower_scores):
            return None
        return SplitPlane(weights, float(scores.max() + lower_scores.max()) / 2)

    def compute_class_totals(self, row_indices: Ints) -> Floats:
        """Return the total weight of each class among the rows at `row_indices`."""
        return np.bincount(self.labels[row_indices], self.sample_weights[row_indices], self.n_classes)

    def add_leaf(self, class_totals: Floats) -> int:
        """Add a leaf whose class probabilities are proportional to `class_totals`, and return its id."""
        self._leaf_probabilities.append(class_totals / class_totals.sum())
        return -len(self._leaf_probabilities)

    def add_node(self, split_plane: SplitPlane, lower_child: int, upper_child: int) -> int:
        """Add an internal node with the children for rows below and above `split_plane`, and return its id."""
        self._split_planes.append(split_plane)
        self._children.append((lower_child, upper_child))
        return len(self._split_planes) - 1

    def build_tree(self, root: int) -> ObliqueTreePredictor:
        """Return the finished tree. `root` is the id of the last node added, or of the only leaf."""
        if root < 0:
            # A predictor needs at least one internal node.
            self.add_node(SplitPlane(np.zeros(len(self.centre)), 0.0), root, root)
        weights = np.array([plane.weights for plane in self._split_planes])
        thresholds = np.array([plane.threshold for plane in self._split_planes])
        return ObliqueTreePredictor(
            self.centre, weights, -thresholds, np.array(self._children), np.array(self._leaf_probabilities)
        )
