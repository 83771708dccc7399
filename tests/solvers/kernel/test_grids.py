"""The grids of kernel models that a study fits together."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.svm import SVC

from decisionplane.solvers.kernel.grids import select_balanced_subset
from decisionplane.solvers.kernel.ridge_grid import RidgeGrid
from decisionplane.solvers.kernel.svm_grid import SVMGrid
from tests.helpers.oracles import compute_kernel_matrix
from tests.helpers.synthetic_data import make_blobs


@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
def test_svm_grid_scores_equal_separate_fits(kernel):
    X, y = make_blobs((50, 20), 3, separation=2)
    X_test, _ = make_blobs((9, 9), 3, seed=1)
    grid = SVMGrid(kernel, (0.25, 4.0), (0.3, 10.0), 100)
    score_rows = grid.build_trainer(X)(np.array([y, y[::-1]]), 2, None)
    contrasts, _ = score_rows(X_test)
    dispersion = X.var(axis=0).sum() if kernel == "rbf" else np.abs(X - X.mean(axis=0)).mean(axis=0).sum()
    for index, setting in enumerate(grid.settings):
        gamma = setting["gamma_factor"] / dispersion
        K_train = compute_kernel_matrix(kernel, X, X, gamma)
        K_test = compute_kernel_matrix(kernel, X_test, X, gamma)
        for labels, actual in zip((y, y[::-1]), contrasts[:, index, 0], strict=True):
            # The squared hinge is a hard margin on a Gram matrix with a ridge.
            ridge = np.diag(np.bincount(labels)[labels] / 35 / setting["C"])
            expected = SVC(C=1e9, kernel="precomputed").fit(K_train + ridge, labels).decision_function(K_test)
            assert_allclose(actual, expected, atol=0.03)
        predictor = grid.select_setting(index).fit_predictor(X, y[::-1], 2, None)
        assert_allclose(predictor.expansion.compute_values(X_test)[:, 0], expected, atol=0.03)


def test_ridge_grid_scores_equal_fitted_predictors():
    X, y = make_blobs((30, 20, 10), 3, separation=2)
    X_test, _ = make_blobs((9, 9), 3, seed=1)
    grid = RidgeGrid("rbf", (0.25, 4.0), (0.1, 1e-3), 100, 25)
    score_rows = grid.build_trainer(X)(y[None], 3, None)
    contrasts, offsets = score_rows(X_test)
    for index in range(4):
        scores = grid.select_setting(index).fit_predictor(X, y, 3, None).compute_scores(X_test)
        actual = contrasts[0, index].T + offsets[0, index, 1:] - offsets[0, index, 0]
        assert_allclose(actual, scores[:, 1:] - scores[:, :1], atol=1e-6)


def test_balanced_subset_keeps_all_rows_of_rare_class():
    labels = np.random.default_rng(0).permutation(np.repeat([0, 1, 2], [900, 10, 300]))
    assert np.bincount(labels[select_balanced_subset(labels, 110)]).tolist() == [50, 10, 50]
