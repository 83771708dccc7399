"""The closed-form permutation statistic: its level, its power and its draws."""

import numpy as np
import pytest
from scipy.stats import kstest

from decisionplane.model_selection.closed_form import (
    combine_candidate_scores,
    flip_target_signs,
    permute_targets,
    score_best_feature,
    score_ridge_models,
)
from decisionplane.solvers.leave_group_out import BaselineModel, LeaveGroupOutRidge


def compute_p_value(X, labels, groups, rng):
    baseline = BaselineModel.from_covariates(np.zeros((len(X), 0)), groups)
    targets = baseline.compute_residuals(labels[:, None].astype(float))
    if groups.max() + 1 == len(X):
        target_sets = permute_targets(targets, np.zeros(len(X), int), 99, rng)
    else:
        target_sets = flip_target_signs(targets, groups, 99, rng)
    scores = score_ridge_models([LeaveGroupOutRidge.from_features(X, baseline)], target_sets)
    return combine_candidate_scores(np.vstack([scores, score_best_feature(X, baseline, target_sets)])).p_value


@pytest.mark.parametrize("scan_count", [1, 3])
def test_p_value_is_uniform_without_an_effect(scan_count):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(24), scan_count)
    tables = (rng.normal(size=(24, 20))[groups] + 0.5 * rng.normal(size=(len(groups), 20)) for _ in range(200))
    p_values = np.array([compute_p_value(X, groups % 2, groups, rng) for X in tables])
    assert (p_values <= 0.05).mean() <= 0.08
    assert kstest(p_values, "uniform").pvalue > 0.001


@pytest.mark.parametrize(("marker_count", "effect"), [(100, 0.6), (1, 2.5)])
def test_statistic_detects_dense_and_sparse_effects(marker_count, effect):
    rng = np.random.default_rng(1)
    labels = np.arange(50) % 2
    X = rng.normal(size=(50, 1000))
    X[:, :marker_count] += effect * labels[:, None]
    assert compute_p_value(X, labels, np.arange(50), rng) == 0.01


def test_best_feature_score_is_the_largest_correlation():
    rng = np.random.default_rng(2)
    X = np.column_stack([rng.normal(size=(20, 5)), np.full(20, 0.1)])
    y = rng.normal(size=20)
    baseline = BaselineModel.from_covariates(np.zeros((20, 0)), np.arange(20))
    expected = np.abs(np.corrcoef(X[:, :5].T, y)[-1, :-1]).max()
    assert score_best_feature(X, baseline, y[:, None, None]) == pytest.approx([expected], rel=1e-5)


def test_permutations_stay_within_strata():
    strata = np.array([2, 0, 1, 0, 2, 1, 0, 2])
    indices = permute_targets(np.arange(8)[:, None], strata, 50, np.random.default_rng(0))[:, :, 0]
    assert indices[:, 0].tolist() == list(range(8))
    assert (strata[indices] == strata[:, None]).all()
    assert (np.sort(indices, axis=0) == np.arange(8)[:, None]).all()
    assert len(np.unique(indices, axis=1).T) > 20
