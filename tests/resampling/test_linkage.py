"""Hierarchical clustering with a size limit, against SciPy."""

import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import squareform
from sklearn.metrics import adjusted_rand_score

from decisionplane.resampling.replicates.linkage import MergePath, link_nearest_neighbours


def draw_similarities(seed):
    return np.corrcoef(np.random.default_rng(seed).normal(size=(40, 12)))


@pytest.mark.parametrize("seed", range(5))
def test_merge_path_without_a_limit_equals_average_linkage(seed):
    similarities = draw_similarities(seed)
    tree = linkage(squareform(1 - similarities, checks=False), "average")
    path = MergePath(similarities, max_size=40)
    np.testing.assert_allclose(path.heights, 1 - tree[tree[:, 2] < 1, 2])
    assert adjusted_rand_score(path.get_clusters(25), fcluster(tree, 15, "maxclust")) == 1


@pytest.mark.parametrize("max_size", [2, 3, 7])
def test_no_cluster_exceeds_the_limit(max_size):
    similarities = draw_similarities(0)
    neighbours = np.tile(np.arange(40), (40, 1))
    assert np.bincount(MergePath(similarities, max_size).get_clusters(40)).max() == max_size
    assert np.bincount(link_nearest_neighbours(neighbours, similarities, 0.0, max_size)).max() == max_size


@pytest.mark.parametrize("seed", range(5))
def test_linked_neighbours_are_connected_components(seed):
    similarities = draw_similarities(seed)
    clusters = link_nearest_neighbours(np.tile(np.arange(40), (40, 1)), similarities, 0.55, max_size=40)
    assert adjusted_rand_score(clusters, connected_components(similarities >= 0.55)[1]) == 1
