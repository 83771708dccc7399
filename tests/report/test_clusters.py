"""The clustering section of the report."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from decisionplane.report.clusters import cluster_samples, compute_adjusted_rand_index
from tests.helpers.studies import run_single_repeat_study
from tests.helpers.synthetic_data import make_blobs


def test_clusters_match_only_dominant_classes():
    X, y = make_blobs((30, 30, 30), 4, separation=15)
    for labels, expected in ((y, 1), (np.arange(90) % 3, 0)):
        clustering = cluster_samples(run_single_repeat_study(X, labels, "none", method="centroid", n_jobs=1))
        assert clustering.k_means_adjusted_rand == pytest.approx(expected, abs=0.05)
        assert clustering.ward_adjusted_rand == pytest.approx(expected, abs=0.05)


def test_adjusted_rand_index_equals_sklearn():
    labels, cluster_labels = np.random.default_rng(0).integers(3, size=(2, 50))
    contingency_table = np.bincount(3 * labels + cluster_labels).reshape(3, 3)
    assert compute_adjusted_rand_index(contingency_table) == pytest.approx(adjusted_rand_score(labels, cluster_labels))
