"""Clustering of the rows of a study by k-means and by Ward's method, without their labels.

SciPy's routines are used, since importing scikit-learn would lengthen a small study by a sixth.
"""

import warnings
from typing import Any, NamedTuple

import numpy as np
from scipy.cluster import hierarchy, vq

from decisionplane.numerics.decomposition import compute_principal_basis
from decisionplane.preprocessing.fitting import impute_missing
from decisionplane.studies.result import BaseStudyResult
from decisionplane.utils.arrays import Floats, Ints, compute_squared_norms, normalise_columns
from decisionplane.utils.row_hashes import compute_invariant_row_hashes

_MAX_ROW_COUNT = 300
_RANDOM_START_COUNT = 5
_K_MEANS_ITERATION_COUNT = 20


class ClusteringResult(NamedTuple):
    """The agreement of two clusterings with the classes.

    Attributes
    ----------
    row_indices : ndarray of shape (n_clustered_rows,)
        The rows that were clustered.
    k_means_contingency : ndarray of shape (n_classes, n_clusters)
        The number of rows of each class in each k-means cluster.
    k_means_adjusted_rand, ward_adjusted_rand : float
        The adjusted Rand index between the classes and each clustering.
    dendrogram : dict
        The layout of Ward's tree, as `scipy.cluster.hierarchy.dendrogram` returns it.
    """

    row_indices: Ints
    k_means_contingency: Ints
    k_means_adjusted_rand: float
    ward_adjusted_rand: float
    dendrogram: dict[str, Any]


def cluster_samples(result: BaseStudyResult) -> ClusteringResult:
    """Cluster at most `_MAX_ROW_COUNT` autoscaled rows into as many clusters as there are classes."""
    # The order of the hashes is pseudo-random, and does not depend on the order of the input rows.
    row_indices = np.argsort(compute_invariant_row_hashes(result.data.X), kind="stable")[:_MAX_ROW_COUNT]
    class_count = len(result.classes)
    X = impute_missing(result.data.X_with_censoring[row_indices])
    X_scaled = normalise_columns(X) * np.sqrt(len(X) - 1)
    coordinates = compute_principal_basis(X_scaled, exact=False).coordinates
    points = np.column_stack([coordinates, np.zeros(len(X))])

    linkage = hierarchy.linkage(points, "ward")
    with warnings.catch_warnings(action="ignore"):
        ward_labels = hierarchy.fcluster(linkage, class_count, "maxclust") - 1
        k_means_labels = _run_k_means(points, class_count, ward_labels, result.seed)
    labels = result.design.labels[row_indices]
    k_means_table = _build_contingency_table(labels, k_means_labels, class_count)
    ward_table = _build_contingency_table(labels, ward_labels, class_count)
    cluster_order = np.lexsort((-k_means_table.max(axis=0), k_means_table.argmax(axis=0)))
    return ClusteringResult(
        row_indices=row_indices,
        k_means_contingency=k_means_table[:, cluster_order],
        k_means_adjusted_rand=compute_adjusted_rand_index(k_means_table),
        ward_adjusted_rand=compute_adjusted_rand_index(ward_table),
        dendrogram=hierarchy.dendrogram(linkage, no_plot=True),
    )


def _run_k_means(points: Floats, cluster_count: int, ward_labels: Ints, seed: int) -> Ints:
    """Return the k-means labels with the lowest inertia, from random starts and from the Ward centroids."""
    rng = np.random.default_rng(seed)
    starts = [points[rng.choice(len(points), cluster_count)] for _ in range(_RANDOM_START_COUNT)]
    starts.append(np.array([points[ward_labels == label].mean(axis=0) for label in np.unique(ward_labels)]))
    solutions = [vq.kmeans2(points, start, _K_MEANS_ITERATION_COUNT, minit="matrix") for start in starts]

    def compute_inertia(solution: tuple[Floats, Ints]) -> float:
        centroids, labels = solution
        return float(compute_squared_norms(points - centroids[labels], 1).sum())

    _, best_labels = min(solutions, key=compute_inertia)
    return np.asarray(best_labels)


def _build_contingency_table(labels: Ints, cluster_labels: Ints, class_count: int) -> Ints:
    """Return the number of rows of each class in each cluster, of shape (class_count, class_count)."""
    return np.bincount(labels * class_count + cluster_labels, minlength=class_count**2).reshape(class_count, -1)


def compute_adjusted_rand_index(contingency_table: Floats) -> float:
    """Return the adjusted Rand index of the two partitions that `contingency_table` cross-tabulates."""
    same_cell_pairs = _count_ordered_pairs(contingency_table)
    same_column_pairs = _count_ordered_pairs(contingency_table.sum(axis=0))
    same_row_pairs = _count_ordered_pairs(contingency_table.sum(axis=1))
    expected = same_column_pairs * same_row_pairs / _count_ordered_pairs(contingency_table.sum())
    maximum = (same_column_pairs + same_row_pairs) / 2
    return (same_cell_pairs - expected) / (maximum - expected or 1)


def _count_ordered_pairs(set_sizes: Floats) -> float:
    """Return the number of ordered pairs of distinct items within sets of these sizes."""
    return float(np.sum(set_sizes * (set_sizes - 1)))
