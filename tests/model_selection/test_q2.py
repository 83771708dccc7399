"""The cross-validated Q2 of PLS models."""

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline

import decisionplane as dp
from tests.helpers.public_tables import WINE
from tests.helpers.synthetic_data import make_blobs, make_replicates


def test_q2_score_keeps_replicates_together():
    X, y, groups = make_replicates(*make_blobs(feature_count=200, separation=0))
    assert dp.q2_score(dp.PLSDA(), X, y) < 0.2
    with pytest.raises(dp.InputError, match="split 40 groups"):
        dp.q2_score(dp.PLSDA(), X, y, groups=groups, cv=np.arange(120) % 7)


def test_q2_score_names_invalid_parameter():
    X, y = make_blobs()
    with pytest.raises(dp.InputError, match=r"estimator must be .* got FisherLDA"):
        dp.q2_score(dp.FisherLDA(), X, y)
    with pytest.raises(dp.InputError, match=r"convention must be .* got 'simca'"):
        dp.q2_score(dp.PLSDA(), X, y, convention="simca")


def compute_reference_ropls_q2(X, y, component_count):
    """Return the cumulative Q2 with standardised `X` and indicators, from singular vectors and explicit deflation."""

    def fit_component(X, Y):
        weights = np.linalg.svd(X.T @ Y)[0][:, 0]
        scores = X @ weights
        return weights, Y.T @ scores / (scores @ scores)

    X, Y = ((M - M.mean(axis=0)) / M.std(axis=0, ddof=1) for M in (X, np.eye(y.max() + 1)[y]))
    residual_fraction = 1
    for _ in range(component_count):
        press = 0
        for fold in range(7):
            is_test = np.arange(len(X)) % 7 == fold
            weights, y_loadings = fit_component(X[~is_test], Y[~is_test])
            press += ((Y[is_test] - np.outer(X[is_test] @ weights, y_loadings)) ** 2).sum()
        residual_fraction *= press / (Y**2).sum()
        weights, y_loadings = fit_component(X, Y)
        scores = X @ weights
        X = X - np.outer(scores, X.T @ scores / (scores @ scores))
        Y = Y - np.outer(scores, y_loadings)
    return 1 - residual_fraction


@pytest.mark.parametrize("component_count", [1, 2, 3])
@pytest.mark.parametrize("row_count", [130, 138, 178])
def test_ropls_q2_scales_indicators_to_unit_variance(row_count, component_count):
    X, y = (np.asarray(values)[:row_count] for values in WINE)
    q2 = dp.q2_score(make_pipeline(dp.Autoscale(), dp.PLSDA(component_count)), X, y, convention="ropls")
    assert q2 == pytest.approx(compute_reference_ropls_q2(X, y, component_count))
