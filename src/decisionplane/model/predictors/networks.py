"""Predictors with a hidden layer: feed-forward networks, committee machines, and partitions by planes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from decisionplane.model.predictors.base import DensePredictor, Prediction, PredictorPipeline, Rejection
from decisionplane.model.predictors.linear import LinearPredictor
from decisionplane.model.transforms import Transform
from decisionplane.utils.arrays import Floats, Ints, compute_squared_distances, compute_squared_norms, safe_divide

# The exponential of anything lower is negligible, and subnormal numbers are slow.
_MIN_EXPONENT = -600


def _compute_logistic(logits: Floats) -> Floats:
    """Return the logistic function of `logits`, in a form that cannot overflow."""
    return np.asarray((1 + np.tanh(logits / 2)) / 2)


# Model files store these keys.
_ACTIVATIONS: dict[str, Callable[[Floats], Floats]] = {
    "identity": lambda scores: scores,
    "step": lambda scores: (scores > 0).astype(float),
    "relu": lambda scores: np.maximum(scores, 0),
    "tanh": np.tanh,
    "logistic": _compute_logistic,
}


@dataclass(frozen=True, eq=False)
class DenseLayer(Transform):
    """A fully connected layer, which applies the named `activation` to the scores of `planes`."""

    planes: LinearPredictor
    activation: str

    def transform(self, X: Floats) -> Floats:
        activate = _ACTIVATIONS[self.activation]
        return np.asarray(activate(self.planes.compute_scores(X)))


@dataclass(frozen=True, eq=False)
class RadialLayer(Transform):
    """A radial basis layer, which computes exp(-|x - origin - centre|^2 / (2 width^2)) for each centre."""

    origin: Floats
    centres: Floats
    widths: Floats
    includes_training_rows: bool = False

    def transform(self, X: Floats) -> Floats:
        exponents = compute_squared_distances(X - self.origin, self.centres) / (-2 * self.widths**2)
        return np.asarray(np.exp(np.maximum(exponents, _MIN_EXPONENT)))


@dataclass(frozen=True, eq=False)
class NetworkPredictor(DensePredictor):
    """A feed-forward network.

    The transforms of `layers` are hidden layers, which count as part of the classifier and not as preprocessing.
    Distances are measured in the space of the last hidden layer.
    """

    layers: PredictorPipeline

    @property
    def stores_training_rows(self) -> bool:
        return any(isinstance(layer, RadialLayer) and layer.includes_training_rows for layer in self.layers.transforms)

    def compute_scores(self, X: Floats) -> Floats:
        return self.layers.compute_scores(X)

    def predict_details(self, X: Floats) -> Prediction:
        return self.layers.predict_details(X)


@dataclass(frozen=True, eq=False)
class CommitteePredictor(DensePredictor):
    """A majority vote of an odd number of planes.

    The margin is the median of the signed distances to the planes, which has the sign of the majority.
    """

    members: LinearPredictor

    def predict_details(self, X: Floats) -> Prediction:
        margins = np.median(_compute_plane_distances(self.members, X), axis=1)
        return Prediction(np.outer(margins, [-0.5, 0.5]), np.abs(margins))


@dataclass(frozen=True, eq=False)
class RegionPredictor(DensePredictor):
    """A threshold network, in which a class is a union of regions and a region is an intersection of half-spaces.

    Region r belongs to the class `region_labels[r]`, and requires the sign `signs[r, j]` from plane j unless that is
    0. A class scores minus the smallest number of sign mismatches over its regions. If `rejects_rows` is true, a row
    that lies in no region is rejected.
    """

    planes: LinearPredictor
    signs: Ints
    region_labels: Ints
    n_classes: int
    rejects_rows: bool

    def compute_signs(self, X: Floats) -> Floats:
        """Return +1 where a plane's score is positive and -1 elsewhere, of shape (n_samples, n_planes)."""
        return np.where(self.planes.compute_scores(X) > 0, 1.0, -1.0)

    def count_sign_mismatches(self, X: Floats) -> Floats:
        """Return the number of planes between each row and each region, of shape (n_samples, n_regions)."""
        constraint_counts = np.abs(self.signs).sum(axis=1)
        return np.asarray((constraint_counts - self.compute_signs(X) @ self.signs.T) / 2)

    def predict_details(self, X: Floats) -> Prediction:
        mismatch_counts = self.count_sign_mismatches(X)
        # A class without a region scores below any class that has one.
        absent_class_mismatches = self.signs.shape[1] + 1
        class_mismatch_counts = [
            mismatch_counts[:, self.region_labels == label].min(axis=1, initial=absent_class_mismatches)
            for label in range(self.n_classes)
        ]
        scores = -np.column_stack(class_mismatch_counts)
        is_bounding_plane = self.signs[mismatch_counts.argmin(axis=1)] != 0
        distance = np.where(is_bounding_plane, np.abs(_compute_plane_distances(self.planes, X)), np.inf).min(axis=1)
        is_in_no_region = mismatch_counts.min(axis=1) > 0
        distance = np.where(is_in_no_region | np.isinf(distance), 0, distance)
        if not self.rejects_rows:
            return Prediction(scores, distance)
        rejection = Rejection(is_in_no_region, "outside_domain", "no training sample lay in its region")
        return Prediction(scores, distance, rejections=(rejection,))


@dataclass(frozen=True, eq=False)
class FuzzyCellPredictor(DensePredictor):
    """A soft partition into cells by planes with unit normals. Bit j of a cell's index is set above plane j.

    The scores are the cells' `class_fractions`, weighted by the row's membership of each cell, plus 1 for the majority
    class of the cell that contains the row. `majority_labels` is -1 for a cell without training rows, which adds
    nothing.
    """

    planes: LinearPredictor
    temperatures: Floats
    class_fractions: Floats
    majority_labels: Ints

    def compute_probabilities(self, X: Floats) -> Floats:
        """Return the membership-weighted class fractions, of shape (n_samples, n_classes)."""
        logits = self.planes.compute_scores(X).T / self.temperatures[:, None]
        return np.asarray(compute_memberships(logits).T @ self.class_fractions)

    def predict_details(self, X: Floats) -> Prediction:
        linear_scores = self.planes.compute_scores(X)
        cell_indices = compute_cell_indices(linear_scores.T)
        is_majority_class = self.majority_labels[cell_indices, None] == np.arange(self.class_fractions.shape[1])
        return Prediction(self.compute_probabilities(X) + is_majority_class, np.abs(linear_scores).min(axis=1))


def compute_memberships(logits: Floats) -> Floats:
    """Return the cell memberships, of shape (2**n_planes, n_samples), from `logits` of shape (n_planes, n_samples)."""
    memberships = np.ones((1, logits.shape[1]))
    for probability_above in _compute_logistic(logits):
        memberships = np.vstack([memberships * (1 - probability_above), memberships * probability_above])
    return memberships


def compute_cell_indices(linear_scores: Floats) -> Ints:
    """Return the index of each sample's cell, from `linear_scores` of shape (n_planes, n_samples)."""
    bit_values = 2 ** np.arange(len(linear_scores))
    return np.asarray(bit_values @ (linear_scores > 0))


def _compute_plane_distances(planes: LinearPredictor, X: Floats) -> Floats:
    """Return the signed distance of each row of `X` to each of the `planes`, of shape (n_samples, n_planes)."""
    inverse_norms = safe_divide(1.0, np.sqrt(compute_squared_norms(planes.weights, 1)), fill_value=1.0)
    return np.asarray(planes.compute_scores(X) * inverse_norms)
