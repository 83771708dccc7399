"""The batched solver that a study uses for the linear SVM and logistic regression."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import decisionplane as dp
from decisionplane.solvers.linear.batched import fit_planes
from decisionplane.solvers.linear.penalty_path import PenaltyPathSolver
from tests.helpers.synthetic_data import make_blobs


@pytest.mark.parametrize("penalty", [0.1, 1e-4])
@pytest.mark.parametrize(("class_sizes", "feature_count"), [((30, 10), 5), ((400, 300, 100), 7), ((9, 8, 7, 6), 60)])
@pytest.mark.parametrize("loss", ["squared_hinge", "logistic"])
def test_penalty_path_solver_matches_estimators(loss, class_sizes, feature_count, penalty):
    X, y = make_blobs(class_sizes, feature_count, separation=2)
    C = 1 / (penalty * len(X) * X.var(axis=0).sum())
    estimator = dp.LogisticPlane(C) if loss == "logistic" else dp.LinearSVM(C, loss=loss, tol=1e-12)
    estimator.set_params(class_weight="balanced").fit(X, y)
    expected = np.diff(estimator.rule_.compute_scores(X))
    for tolerance, max_relative_error in ((1e-14, 1e-5), (PenaltyPathSolver.tolerance, 0.03)):
        predictor = fit_planes(PenaltyPathSolver(loss, (penalty,), tolerance), X, y, len(class_sizes))
        actual = np.diff(predictor.compute_scores(X))
        assert_allclose(actual, expected, atol=max_relative_error * np.abs(expected).max())
