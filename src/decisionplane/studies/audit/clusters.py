"""The search for replicates that no column names.

A difference between the classes makes all pairs of one class a little more alike. Replicates make a few pairs much more
alike. If such pairs share a class more often than chance explains, the rows are clustered without their labels, and the
classes are tested again with whole clusters left out.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from decisionplane.model_selection.closed_form import combine_candidate_scores, permute_targets
from decisionplane.numerics.decomposition import compute_principal_basis
from decisionplane.resampling.replicates.linkage import MergePath
from decisionplane.studies.audit.association import compute_label_likelihood, count_labels, encode_indicators
from decisionplane.studies.audit.sample import AuditSample
from decisionplane.utils.arrays import Floats, Ints, compute_group_means, compute_squared_norms, safe_divide

_MIN_UNIT_COUNT = 24
_DRAW_COUNT = 99
_MAX_TARGET_COUNT = 4
_MIN_EVIDENCE_Z_SCORE = 3.0
# The leading singular values are capped at the k-th, so that the class and latent factors do not decide the clusters.
# A small k suits a few large clusters, and a large k many small ones.
_MIN_CAPPED_COUNT = 5
_UNITS_PER_CAPPED_VALUE = 5
# A pair counts as near from this many standard deviations of similarity, and fully at the second figure.
_NEAR_PAIR_RANGE = (1.0, 4.0)
_MIN_SIZE_LIMIT = 4
_MIN_CLUSTER_COUNT_AT_LIMIT = 8
# The test uses clusters of this mean size, but at least this many, unless fewer clusters explain the labels better.
_TESTED_CLUSTER_SIZE = 6
_MIN_TESTED_CLUSTER_COUNT = 16
_MAX_RELATIVE_SIZE = 2
_EVALUATED_STEP_COUNT = 24
# A row is isolated if it is this many times as similar to its own cluster as to any other.
_ISOLATION_RATIO = 2.0
_MIN_ISOLATED_FRACTION = 0.75
_MIN_CLUSTERS_PER_CLASS = 3


@dataclass(frozen=True, eq=False)
class ClusterSearch:
    """The evidence of unnamed replicates in `sample`, and their likely clusters.

    Attributes
    ----------
    sample : AuditSample
        The units to cluster.
    coordinates : ndarray of shape (n_units, rank)
        The principal coordinates of the view with the strongest evidence.
    p_value : float
        The p-value of the hypothesis that near pairs share a class only by chance.
    """

    sample: AuditSample
    coordinates: Floats
    p_value: float

    @cached_property
    def _similarities(self) -> list[Floats]:
        return _compute_similarities(self.coordinates)

    @cached_property
    def _max_size(self) -> int:
        unit_count, dimension = self.coordinates.shape
        # In few dimensions a large cluster is a region, and a model cannot be expected to predict a missing region.
        max_size = max(_MIN_SIZE_LIMIT, min(dimension, unit_count // _MIN_CLUSTER_COUNT_AT_LIMIT))
        return min(max_size, _get_class_size_limit(self.sample.labels))

    @cached_property
    def _paths(self) -> list[MergePath]:
        return self._build_paths(self._max_size)

    def _build_paths(self, max_size: int) -> list[MergePath]:
        return [MergePath(similarities, max_size) for similarities in self._similarities]

    def find_isolated_clusters(self) -> Ints | None:
        """Return the cluster of each unit if the clusters are so distinct that they must be specimens, or None."""
        labels = self.sample.labels
        best_clusters = None
        best_fraction = _MIN_ISOLATED_FRACTION
        for similarities, path in zip(self._similarities, self._paths, strict=True):
            nearest_similarities = np.partition(similarities, -2, axis=1)[:, -2]
            min_height = np.median(nearest_similarities) / _ISOLATION_RATIO
            clusters = path.get_clusters(int((path.heights > min_height).sum()))
            fraction = _compute_isolated_fraction(similarities, clusters)
            cluster_counts = (count_labels(clusters, labels) > 0).sum(axis=0)
            if fraction >= best_fraction and cluster_counts.min() >= _MIN_CLUSTERS_PER_CLASS:
                best_clusters, best_fraction = clusters, fraction
        return best_clusters

    def build_partitions(self) -> list[Ints]:
        """Return the clusters to leave out, for each way of capping the singular values.

        The labels only choose how many clusters there are.
        """
        unit_count = self.sample.unit_count
        step_size = max(1, unit_count // _EVALUATED_STEP_COUNT)
        likelihood_by_merge_count = [
            (compute_label_likelihood(path.get_clusters(merge_count), self.sample.labels), merge_count)
            for path in self._paths
            for merge_count in range(len(path.heights), -1, -step_size)
        ]
        _, best_merge_count = max(likelihood_by_merge_count)
        max_cluster_count = max(unit_count // _TESTED_CLUSTER_SIZE, _MIN_TESTED_CLUSTER_COUNT)
        merge_count = max(best_merge_count, unit_count - max_cluster_count)
        # Specimens have similar numbers of scans, so a cluster far above the mean size is something else.
        max_size = round(_MAX_RELATIVE_SIZE * unit_count / (unit_count - merge_count))
        paths = self._paths if max_size >= self._max_size else self._build_paths(max_size)
        return [path.get_clusters(merge_count) for path in paths]


def search_clusters(sample: AuditSample) -> ClusterSearch | None:
    """Return the search for clusters in `sample`, or None if there is no evidence of unnamed replicates."""
    labels = sample.labels
    if sample.unit_count < _MIN_UNIT_COUNT or not labels.any() or _get_class_size_limit(labels) < 2:
        return None
    if sample.principal_coordinates[0].shape[1] < 2:
        return None
    # With two classes, one column determines the other.
    class_order = np.argsort(-np.bincount(labels), kind="stable")
    target_count = 1 if len(class_order) == 2 else _MAX_TARGET_COUNT
    targets = encode_indicators(labels)[:, class_order[:target_count]]
    targets -= targets.mean(axis=0)
    target_sets = permute_targets(targets, np.zeros_like(labels), _DRAW_COUNT, sample.make_rng())
    scores_by_view = []
    for coordinates in sample.principal_coordinates:
        residuals = coordinates - compute_group_means(coordinates, labels)[labels]
        all_similarities = _compute_similarities(compute_principal_basis(residuals, exact=False).coordinates)
        scores_by_view.append([_score_near_pairs(similarities, target_sets) for similarities in all_similarities])
    z_scores = [max(map(_compute_z_score, scores)) for scores in scores_by_view]
    if max(z_scores) < _MIN_EVIDENCE_Z_SCORE:
        return None
    p_value = combine_candidate_scores(np.vstack(scores_by_view)).p_value
    return ClusterSearch(sample, sample.principal_coordinates[int(np.argmax(z_scores))], p_value)


def _get_class_size_limit(labels: Ints) -> int:
    """Return the largest cluster that leaves a typical class several, so that a tight class is not left out whole."""
    return int(np.median(np.bincount(labels))) // _MIN_CLUSTERS_PER_CLASS


def _compute_z_score(scores: Floats) -> float:
    return combine_candidate_scores(scores[None]).z_score


def _compute_similarities(coordinates: Floats) -> list[Floats]:
    """Return the correlations of the rows of the principal `coordinates`, for each cap on their singular values."""
    unit_count, rank = coordinates.shape
    singular_values = np.sqrt(compute_squared_norms(coordinates, axis=0))
    max_count = min(unit_count // _UNITS_PER_CAPPED_VALUE, rank // 2)
    min_count = min(max_count, _MIN_CAPPED_COUNT)
    all_similarities = []
    for count in sorted({min_count, int(np.sqrt(min_count * max_count)), max_count}):
        capped = coordinates * np.minimum(1, singular_values[count : count + 1] / singular_values)
        capped *= safe_divide(1.0, np.sqrt(compute_squared_norms(capped, axis=1)))[:, None]
        capped = capped.astype(np.float32)
        all_similarities.append(capped @ capped.T)
    return all_similarities


def _score_near_pairs(similarities: Floats, target_sets: Floats) -> Floats:
    """Return, for each draw, the agreement of the targets of near pairs beyond a linear trend in the similarity."""
    is_pair = ~np.eye(len(similarities), dtype=bool)
    values = similarities[is_pair]
    standardised = (values - values.mean()) / (values.std() or 1.0)
    nearness = np.square(np.clip(standardised, *_NEAR_PAIR_RANGE) - _NEAR_PAIR_RANGE[0])
    nearness -= nearness.mean()
    nearness -= standardised * (nearness * standardised).mean()
    weights = np.zeros_like(similarities)
    weights[is_pair] = nearness
    targets = target_sets.reshape(len(weights), -1).astype(np.float32)
    agreements = np.einsum("ij,ij->j", weights @ targets, targets)
    return np.asarray(agreements.reshape(target_sets.shape[1:]).sum(axis=1), float)


def _compute_isolated_fraction(similarities: Floats, clusters: Ints) -> float:
    """Return the fraction of the rows that are `_ISOLATION_RATIO` times as similar to their cluster as to the next."""
    rows = np.arange(len(clusters))
    sizes = np.bincount(clusters)[clusters]
    mean_similarities = compute_group_means(similarities, clusters)
    own_sums = mean_similarities[clusters, rows] * sizes - similarities.diagonal()
    own_similarities = safe_divide(own_sums, sizes - 1)
    mean_similarities[clusters, rows] = 0
    return float((own_similarities > _ISOLATION_RATIO * mean_similarities.max(axis=0)).mean())
