"""SIMCA's leave-one-out distances against explicit refits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from decisionplane.solvers.class_models.simca import fit_class_model
from tests.helpers.estimator_oracles import compute_pca_distances

pytestmark = pytest.mark.usefixtures("two_blas_threads")


@pytest.mark.parametrize("seed", range(12))
def test_leave_one_out_distances_equal_refits(seed):
    rng = np.random.default_rng(seed)
    row_count = rng.choice([6, 15, 40])
    feature_count = rng.choice([4, 9, 60])
    component_count = rng.integers(1, 4)
    X = rng.normal(size=(row_count, feature_count)) * rng.lognormal(0, seed % 3, feature_count)
    X[0] = X[1:].mean(axis=0) if seed % 2 else 30 * X[0]
    model = fit_class_model(X, component_count, alpha=0.05, limit_method="leave-one-out", outlier_alpha=0.01)
    expected = np.hstack(
        [compute_pca_distances(np.delete(X, index, axis=0), X[[index]], component_count) for index in range(row_count)]
    )
    assert_allclose([model.score_distances, model.orthogonal_distances], expected, rtol=1e-5, atol=1e-7)
