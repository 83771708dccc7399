"""The class statistics that batched solvers take, the planes that they return, and class-balancing weights.

A label set is one assignment of class labels to the training rows, such as the true labels or a permutation of them.
"""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from decisionplane.model.predictors.linear import LinearPredictor
from decisionplane.utils.arrays import Floats, Ints, make_row_blocks, safe_divide

# The class frequencies of the training rows, equal probabilities, or one probability per class.
type Priors = Literal["empirical", "equal"] | tuple[float, ...]

# The offset of a class without training rows. It is finite so that differences of scores are not NaN.
ABSENT_CLASS_SCORE = -1e200


class PlaneBatch(NamedTuple):
    """Planes for each label set and setting, on centred coordinates.

    Attributes
    ----------
    contrasts : ndarray of shape (n_label_sets, n_settings, n_classes - 1, n_coordinates)
        Each later class's weights minus the first class's. Predictions depend only on these differences.
    offsets : ndarray of shape (n_label_sets, n_settings, n_classes)
        Each class's offset.
    """

    contrasts: Floats
    offsets: Floats

    def evaluate_contrasts(self, points: Floats) -> Floats:
        """Return the contrasts' dot products with `points`, as (n_label_sets, n_settings, n_classes - 1, n_points)."""
        *batch_shape, coordinate_count = self.contrasts.shape
        products = self.contrasts.reshape(math.prod(batch_shape), coordinate_count) @ points.T
        return np.asarray(products).reshape(*batch_shape, len(points))

    def extract_first_predictor(self, centre: Floats) -> LinearPredictor:
        """Return the predictor of the first label set and setting, shifted so that its class scores have mean 0."""
        contrasts = self.contrasts[0, 0]
        offsets = self.offsets[0, 0]
        weights = np.vstack([np.zeros(contrasts.shape[1]), contrasts])
        mean_offset = offsets[offsets > ABSENT_CLASS_SCORE].mean()
        return LinearPredictor(centre, weights - weights.mean(axis=0), offsets - mean_offset)


@dataclass(frozen=True, eq=False)
class ClassMeans:
    """The class sizes and centroids of centred rows, for a batch of label sets.

    Attributes
    ----------
    labels : ndarray of shape (n_label_sets, n_samples)
        The class index of each row.
    class_sizes : ndarray of shape (n_label_sets, n_classes)
        The number of rows of each class.
    means : ndarray of shape (n_label_sets, n_classes, n_coordinates)
        The centroid of each class, or 0 for a class without rows.
    sampling_unit_ids : ndarray of shape (n_samples,) or None
        A code that replicate rows share. None means that all rows are independent.
    """

    labels: Ints
    class_sizes: Floats
    means: Floats
    sampling_unit_ids: Ints | None = None

    @classmethod
    def from_centred_rows(
        cls, X_centred: Floats, labels: Ints, n_classes: int, sampling_unit_ids: Ints | None = None
    ) -> ClassMeans:
        """Return the statistics of `X_centred`, whose columns must sum to 0, for each row of `labels`."""
        label_set_count, row_count = labels.shape
        sums = np.zeros((label_set_count, n_classes, X_centred.shape[1]))
        class_sizes = np.zeros((label_set_count, n_classes))
        later_classes = np.arange(1, n_classes, dtype=labels.dtype)[:, None]
        for block in make_row_blocks(row_count):
            indicators = (labels[:, None, block] == later_classes).astype(float)
            indicators = indicators.reshape(label_set_count * len(later_classes), -1)
            sums[:, 1:] += (indicators @ X_centred[block]).reshape(sums[:, 1:].shape)
            class_sizes[:, 1:] += (indicators @ np.ones(indicators.shape[1])).reshape(label_set_count, -1)
        # The rows are centred, so the first class's sum is minus that of the other classes.
        sums[:, 0] = -sums[:, 1:].sum(axis=1)
        class_sizes[:, 0] = row_count - class_sizes[:, 1:].sum(axis=1)
        sums *= safe_divide(1.0, class_sizes)[..., None]
        return cls(labels, class_sizes, means=sums, sampling_unit_ids=sampling_unit_ids)

    @property
    def row_count(self) -> int:
        return int(self.labels.shape[1])

    @property
    def degrees_of_freedom(self) -> Floats:
        """The within-class degrees of freedom of each label set, at least 1."""
        degrees_of_freedom: Floats = np.maximum(self.row_count - (self.class_sizes > 0).sum(axis=1), 1)
        return degrees_of_freedom

    @property
    def squared_norms(self) -> Floats:
        """The squared norm of each centroid, of shape (n_label_sets, n_classes)."""
        squared_norms: Floats = np.einsum("bkr,bkr->bk", self.means, self.means)
        return squared_norms

    def compute_within_scatter(self, total_scatter: float) -> Floats:
        """Return the trace of each label set's within-class scatter matrix, given that of the total scatter matrix."""
        between_scatter = (self.class_sizes * self.squared_norms).sum(axis=1)
        within_scatter: Floats = np.maximum(total_scatter - between_scatter, 0)
        return within_scatter

    def compute_priors(self, priors: Priors) -> Floats:
        """Return the prior probabilities, of shape (n_label_sets, n_classes), with 0 for a class without rows."""
        if priors == "empirical":
            weights = self.class_sizes
        elif priors == "equal":
            weights = np.array(1.0)
        else:
            weights = np.array(priors)
        weights = weights * (self.class_sizes > 0)
        probabilities: Floats = weights / weights.sum(axis=1, keepdims=True)
        return probabilities

    def compute_log_priors(self, priors: Priors) -> Floats:
        """Return the logarithms of the prior probabilities, with 0 for a class without rows."""
        return np.log(np.where(self.class_sizes > 0, self.compute_priors(priors), 1.0))

    def compute_cross_products(self, priors: Priors) -> Floats:
        """Return Y'X, shaped as `means`, where Y holds the class indicators times prior / class frequency."""
        cross_products: Floats = self.means * (self.row_count * self.compute_priors(priors))[..., None]
        return cross_products

    def compute_responses(self, priors: Priors) -> Floats:
        """Return the centred Y of `compute_cross_products`, as contrasts (n_label_sets, n_classes - 1, n_samples)."""
        class_priors = self.compute_priors(priors)[..., None]
        classes = np.arange(self.class_sizes.shape[1])[:, None]
        class_weights = safe_divide(class_priors * self.row_count, self.class_sizes[..., None])
        return subtract_reference_class((self.labels[:, None] == classes) * class_weights - class_priors)

    def build_plane_batch(self, contrasts: Floats, offsets: Floats) -> PlaneBatch:
        """Return a `PlaneBatch` in which each class without rows has the offset `ABSENT_CLASS_SCORE`."""
        offsets = np.broadcast_to(offsets, (*contrasts.shape[:2], self.class_sizes.shape[1]))
        return PlaneBatch(contrasts, np.where(self.class_sizes[:, None] > 0, offsets, ABSENT_CLASS_SCORE))


def subtract_reference_class(class_rows: Floats) -> Floats:
    """Return each later class's row minus the first class's, for `class_rows` of shape (..., n_classes, n_columns)."""
    contrasts: Floats = class_rows[..., 1:, :] - class_rows[..., :1, :]
    return contrasts


def compute_balancing_factors(class_totals: Floats) -> Floats:
    """Return a factor per class that equalises the nonzero `class_totals` and preserves their sum."""
    return safe_divide(class_totals.sum() / np.count_nonzero(class_totals), class_totals)


def compute_balanced_weights(labels: Ints, sampling_unit_ids: Ints | None) -> Floats:
    """Return row weights under which replicates count once and classes equally. They sum to the number of units."""
    if sampling_unit_ids is None:
        weights = np.ones(len(labels))
    else:
        weights = 1 / np.bincount(sampling_unit_ids)[sampling_unit_ids]
    return np.asarray(weights * compute_balancing_factors(np.bincount(labels, weights))[labels])


def compute_class_mean_costs(labels: Ints, sample_weights: Floats | None = None) -> Floats:
    """Return row costs that sum to 1 in each class, so that its losses are averaged, as in the robust program."""
    weights = 1 if sample_weights is None else sample_weights
    costs: Floats = weights / np.bincount(labels, sample_weights)[labels]
    return costs
