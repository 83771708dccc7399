"""StepwiseLDA against known values and explicit determinants."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import decisionplane as dp
from tests.helpers.public_tables import IRIS
from tests.helpers.synthetic_data import make_blobs

pytestmark = pytest.mark.usefixtures("two_blas_threads")


def compute_scatter(rows):
    return np.atleast_2d(np.cov(rows.T, ddof=0) * len(rows))


def compute_wilks_lambda(X, y, columns):
    within_scatter = sum(compute_scatter(X[y == label][:, columns]) for label in np.unique(y))
    return np.linalg.det(within_scatter) / np.linalg.det(compute_scatter(X[:, columns]))


def test_stepwise_matches_known_values_on_iris():
    columns, entered, lambdas, f_statistics, _ = zip(*dp.StepwiseLDA().fit(*IRIS).steps_, strict=True)
    assert columns == (2, 1, 3, 0)
    assert all(entered)
    assert_allclose(lambdas, [0.058628, 0.036884, 0.024976, 0.023439], atol=1e-6)
    assert_allclose(f_statistics, [1180.161, 43.035, 34.569, 4.721], atol=1e-3)
    assert lambdas[0] == pytest.approx(1 - 43710.28 / 46432.54)
    assert lambdas[-1] == pytest.approx(np.prod(1 / (1 + dp.FisherLDA().fit(*IRIS).eigenvalues_)))


def test_stepwise_steps_match_determinants():
    removal_count = 0
    for seed in range(20):
        X, y = make_blobs((20, 15, 15), 8 + 4 * seed, separation=4, seed=seed)
        X[:, 0] = X[:, 1:4].sum(axis=1) + np.random.default_rng(seed).normal(size=50)
        model = dp.StepwiseLDA(max_features=12).fit(X, y)
        selected = []
        previous_lambda = 1
        for column, entered, wilks_lambda, f_statistic, p_value in model.steps_:
            other_columns = [index for index in selected if index != column]
            if entered:
                candidates = set(range(X.shape[1])) - set(selected)
                assert column == min(candidates, key=lambda index: compute_wilks_lambda(X, y, [*other_columns, index]))
                selected = [*other_columns, column]
            else:
                selected = other_columns
                removal_count += 1
            residual_degrees = 47 - len(other_columns)
            lambda_ratio = max(previous_lambda, wilks_lambda) / min(previous_lambda, wilks_lambda)
            assert wilks_lambda == pytest.approx(compute_wilks_lambda(X, y, selected))
            assert f_statistic == pytest.approx(residual_degrees / 2 * (lambda_ratio - 1))
            assert p_value == pytest.approx(stats.f.sf(f_statistic, 2, residual_degrees))
            assert (p_value < 0.15) == entered
            previous_lambda = wilks_lambda
        reference = dp.FisherLDA().fit(X[:, selected], y)
        assert_allclose(model.decision_function(X), reference.decision_function(X[:, selected]), atol=1e-6)
    assert removal_count > 3


def test_stepwise_skips_duplicate_and_constant_columns():
    X, y = make_blobs((30, 10), 3)
    assert len(dp.StepwiseLDA(1, 1).fit(np.c_[X, X, np.ones(40)], y).selected_) == 3


def test_stepwise_stops_at_perfectly_separating_column():
    X, y = make_blobs((30, 10), 3)
    assert dp.StepwiseLDA().fit(np.c_[X, y], y).selected_.tolist() == [3]


def test_stepwise_with_empty_selection_predicts_priors():
    X, y = make_blobs((30, 10), 3)
    assert_allclose(dp.StepwiseLDA(1e-30, 1e-30).fit(X, y).predict_proba(X[:1]), [[0.75, 0.25]])


@pytest.mark.parametrize("column_scales", [0.01, [1e-9, 1, 1e9, 1e3]], ids=str)
def test_stepwise_is_scale_invariant(column_scales):
    X, y = IRIS
    X_scaled = X * column_scales
    expected = dp.StepwiseLDA().fit(X, y).decision_function(X)
    assert_allclose(dp.StepwiseLDA().fit(X_scaled, y).decision_function(X_scaled), expected, atol=1e-7)


def test_stepwise_pipeline_reselects_in_each_fold_and_converts_to_model():
    X, y = make_blobs((20, 20), 2000, separation=1e-9)
    pipeline = make_pipeline(dp.StepwiseLDA(max_features=10), dp.PLSDA())
    assert pipeline.fit(X, y).score(X, y) == 1
    assert cross_val_score(pipeline, X, y).mean() < 0.7
    X_new = X[::-1] + 1
    assert_array_equal(dp.to_model(pipeline).predict(X_new), pipeline.predict(X_new))
