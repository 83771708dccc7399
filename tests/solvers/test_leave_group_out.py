"""Closed-form leave-group-out ridge regression, against refitting without each group."""

import numpy as np
import pytest

from decisionplane.solvers.leave_group_out import BaselineModel, LeaveGroupOutRidge


def refit_without_each_group(X, covariates, Y, groups, alpha):
    """Return the held-out residuals of ridge regression with an unpenalised intercept and `covariates`."""
    columns = np.column_stack([np.ones(len(X)), covariates, X])
    penalty = np.diag(np.r_[np.zeros(1 + covariates.shape[1]), np.full(X.shape[1], alpha)])
    residuals = np.empty_like(Y)
    for group in np.unique(groups):
        train = groups != group
        coefficients = np.linalg.solve(columns[train].T @ columns[train] + penalty, columns[train].T @ Y[train])
        residuals[~train] = Y[~train] - columns[~train] @ coefficients
    return residuals


@pytest.mark.parametrize("seed", range(12))
def test_held_out_residuals_equal_refitting(seed):
    rng = np.random.default_rng(seed)
    row_count = 30
    X = rng.normal(size=(row_count, rng.choice([3, 80])))
    covariates = rng.normal(size=(row_count, rng.integers(0, 3)))
    Y = rng.normal(size=(row_count, 2))
    groups = rng.integers(0, rng.choice([6, 40]), row_count)
    baseline = BaselineModel.from_covariates(covariates, groups)
    ridge = LeaveGroupOutRidge.from_features(X, baseline)
    total_scatter = np.square(baseline.compute_residuals(X)).sum()
    penalties = (1.0, 1e-3)
    for penalty, residuals in zip(penalties, ridge.iter_held_out_residuals(Y, penalties), strict=True):
        expected = refit_without_each_group(X, covariates, Y, groups, penalty * total_scatter)
        np.testing.assert_allclose(residuals, expected, atol=1e-6)


def test_baseline_ignores_dependent_covariates():
    indicators = np.eye(3)[np.arange(12) % 3]
    assert BaselineModel.from_covariates(indicators, np.arange(12)).basis.shape == (12, 3)
