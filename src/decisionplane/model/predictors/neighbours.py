"""The k-nearest-neighbours predictor."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from decisionplane.model.predictors.base import MIN_POSITIVE_VALUE, DensePredictor, Prediction, compute_margin
from decisionplane.parallel.threads import acquire_thread_pool
from decisionplane.utils.arrays import Floats, Ints, compute_squared_norms, make_even_slices

_BLOCK_CELLS = 1 << 19
_BASE_BLOCK_ROWS = 128
_TIE_BREAK_WEIGHT = 1e-6
# The search selects among the minima of buckets of this many training rows first.
_BUCKET_SIZE = 16
# With fewer training rows than this, a first pass in float32 saves no time.
_MIN_FLOAT32_ROWS = 500
# Outside this range of the error bound, float32 distances may have underflowed or overflowed.
_MIN_FLOAT32_ERROR = 1e-25
_MAX_FLOAT32_ERROR = 1e25


@dataclass(frozen=True, eq=False)
class NeighboursPredictor(DensePredictor):
    """Score each class by its fraction of the weighted votes of the `neighbour_count` nearest training rows.

    `training_rows` have had `centre` subtracted. A vote's weight is its class's entry in `class_weights`, divided by
    the distance if `weights_by_distance` is true. If `breaks_ties_by_distance` is true, a tie goes to the class with
    the nearest row instead of the class with the lowest index.
    """

    centre: Floats
    training_rows: Floats
    labels: Ints
    neighbour_count: int
    class_weights: Floats
    weights_by_distance: bool
    breaks_ties_by_distance: bool

    @property
    def stores_training_rows(self) -> bool:
        return True

    def predict_details(self, X: Floats) -> Prediction:
        training_row_count = len(self.training_rows)
        pair_cost_ns = 3 + 0.03 * X.shape[1]
        with acquire_thread_pool(len(X) * training_row_count * pair_cost_ns) as thread_pool:
            max_block_size = _BASE_BLOCK_ROWS + _BLOCK_CELLS // training_row_count
            rows_per_thread = -(-len(X) // thread_pool.thread_count)
            blocks = make_even_slices(len(X), min(max_block_size, rows_per_thread))
            scores = np.concatenate(thread_pool.map(lambda rows: self._score_block(X[rows] - self.centre), blocks))
        return Prediction(scores, compute_margin(scores))

    @cached_property
    def _search_points(self) -> Floats:
        """The point (-2 t, |t|^2) for each training row t, whose product with (x, 1) is |x - t|^2 - |x|^2.

        Points at the maximum distance pad the array to a multiple of `_BUCKET_SIZE` rows.
        """
        row_count, feature_count = self.training_rows.shape
        bucket_count = -(-row_count // _BUCKET_SIZE)
        points = np.zeros((bucket_count * _BUCKET_SIZE, feature_count + 1))
        points[:, -1] = np.finfo(float).max
        points[:row_count] = np.column_stack([-2 * self.training_rows, compute_squared_norms(self.training_rows, 1)])
        return points

    @cached_property
    def _float32_search_points(self) -> Floats:
        with np.errstate(over="ignore"):
            return self._search_points.astype(np.float32).clip(max=np.finfo(np.float32).max)

    def _find_neighbours(self, X: Floats) -> Ints:
        """Return the indices of the training rows nearest to the centred rows `X`, shape (n_samples, neighbour_count).

        A large training set is searched in float32, and again in float64 for the rows where rounding could have
        changed the result.
        """
        training_row_count = len(self.training_rows)
        if training_row_count < _MIN_FLOAT32_ROWS or self.neighbour_count >= training_row_count:
            neighbours, _ = _search_nearest(X, self._search_points, self.neighbour_count)
            return neighbours
        with np.errstate(all="ignore"):
            # One extra neighbour gives the gap between the selected training rows and all others.
            neighbours, distances = _search_nearest(
                X.astype(np.float32), self._float32_search_points, self.neighbour_count + 1
            )
            gaps = distances[:, -1] - distances[:, :-1].max(axis=1)
            max_training_norm = np.sqrt(self._search_points[:training_row_count, -1].max())
            max_distances = np.sqrt(compute_squared_norms(X, 1)) + max_training_norm
            errors = (X.shape[1] + 4) * float(np.finfo(np.float32).eps) * max_distances**2
            is_certain = (gaps > errors) & (errors > _MIN_FLOAT32_ERROR) & (errors < _MAX_FLOAT32_ERROR)
        if not is_certain.all():
            exact_neighbours, _ = _search_nearest(X[~is_certain], self._search_points, self.neighbour_count)
            neighbours[~is_certain, :-1] = exact_neighbours
        return neighbours[:, :-1]

    def _score_block(self, X: Floats) -> Floats:
        """Return the class scores of the centred rows `X`."""
        neighbours = self._find_neighbours(X)
        squared_distances = [compute_squared_norms(X - self.training_rows[indices], 1) for indices in neighbours.T]
        distances = np.sqrt(np.column_stack(squared_distances))
        neighbour_labels = self.labels[neighbours]
        votes = np.eye(len(self.class_weights))[neighbour_labels]
        weights = self.class_weights[neighbour_labels]
        if self.weights_by_distance:
            min_distances = distances.min(axis=1, keepdims=True)
            ratios = min_distances / np.maximum(distances, MIN_POSITIVE_VALUE)
            weights = weights * np.where(distances == min_distances, 1, ratios)
        scores = np.einsum("rn,rnk->rk", weights / weights.sum(axis=1, keepdims=True), votes)
        if self.breaks_ties_by_distance:
            class_distances = np.where(votes > 0, distances[..., None], np.inf).min(axis=1)
            farther_class_fractions = (class_distances[:, :, None] < class_distances[:, None, :]).mean(axis=2)
            scores += _TIE_BREAK_WEIGHT * farther_class_fractions
        return np.asarray(scores)


def _search_nearest(X: Floats, points: Floats, neighbour_count: int) -> tuple[Ints, Floats]:
    """Return the indices of the search `points` nearest to each row x of `X`, and their squared distances less |x|^2.

    The farthest of the `neighbour_count` points comes last. They all lie in the `neighbour_count` buckets with the
    smallest minima, which are much faster to find.
    """
    distances = np.column_stack([X, np.ones(len(X), X.dtype)]) @ points.T
    bucket_count = distances.shape[1] // _BUCKET_SIZE
    bucket_minima = distances.reshape(len(X), _BUCKET_SIZE, bucket_count).min(axis=1)
    best_buckets = _select_smallest(bucket_minima, min(neighbour_count, bucket_count))
    candidates = (best_buckets[:, None] + bucket_count * np.arange(_BUCKET_SIZE)[:, None]).reshape(len(X), -1)
    best_candidates = _select_smallest(np.take_along_axis(distances, candidates, axis=1), neighbour_count)
    neighbours = np.take_along_axis(candidates, best_candidates, axis=1)
    return neighbours, np.take_along_axis(distances, neighbours, axis=1)


def _select_smallest(values: Floats, count: int) -> Ints:
    """Return the column indices of the `count` smallest `values` in each row, with the largest of them last."""
    return np.argpartition(values, count - 1, axis=1)[:, :count]
