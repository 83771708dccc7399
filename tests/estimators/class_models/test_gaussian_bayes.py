"""GaussianBayes against known values, SciPy's densities and LDA."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import softmax

import decisionplane as dp
from tests.helpers.estimator_oracles import find_leave_one_out_errors
from tests.helpers.public_tables import IRIS, WINE
from tests.helpers.synthetic_data import make_blobs

pytestmark = pytest.mark.usefixtures("two_blas_threads")


def test_gaussian_bayes_matches_known_errors_on_iris_and_wine():
    X, y = IRIS
    assert (dp.GaussianBayes().fit(X, y).predict(X) != y).sum() == 3
    assert len(find_leave_one_out_errors(dp.GaussianBayes(), X, y)) == 4
    assert find_leave_one_out_errors(dp.GaussianBayes(), *WINE) == [81]


@pytest.mark.parametrize(
    ("feature_count", "pooling", "shrinkage"), [(4, 0, 0), (4, 0.5, 0), (4, 0.25, 0.75), (60, 0, 0.3), (60, 0.6, 0.1)]
)
def test_gaussian_bayes_matches_regularised_formula(feature_count, pooling, shrinkage):
    X, y = make_blobs((20, 9, 14), feature_count, separation=2)
    X_new, _ = make_blobs((5, 5), feature_count, seed=1)
    rows_by_class = [X[y == label] for label in range(3)]
    scatters = [np.cov(rows.T) * (len(rows) - 1) for rows in rows_by_class]
    log_densities = []
    for rows, scatter in zip(rows_by_class, scatters, strict=True):
        degrees_of_freedom = (1 - pooling) * (len(rows) - 1) + pooling * 40
        pooled = ((1 - pooling) * scatter + pooling * sum(scatters)) / degrees_of_freedom
        covariance = (1 - shrinkage) * pooled + shrinkage * np.trace(pooled) / feature_count * np.eye(feature_count)
        log_densities.append(stats.multivariate_normal(rows.mean(axis=0), covariance).logpdf(X_new) + np.log(len(rows)))
    model = dp.GaussianBayes(pooling, shrinkage).fit(X, y)
    assert_allclose(model.predict_proba(X_new), softmax(log_densities, axis=0).T, rtol=1e-6)


@pytest.mark.parametrize("shrinkage", [0, 0.3])
def test_gaussian_bayes_with_full_pooling_equals_lda(shrinkage):
    X, y = IRIS
    expected = dp.FisherLDA(shrinkage=shrinkage).fit(X, y).predict_proba(X)
    assert_allclose(dp.GaussianBayes(1, shrinkage).fit(X, y).predict_proba(X), expected, atol=1e-8)


def test_gaussian_bayes_minimises_expected_cost():
    X, y = make_blobs((30, 30, 30), 2, separation=1.5)
    costs = np.array([[0, 1, 1], [9, 0, 4], [1, 2, 0]])
    model = dp.GaussianBayes(costs=costs).fit(X, y)
    assert_array_equal(model.predict(X), (model.predict_proba(X) @ costs).argmin(axis=1))
    assert (model.predict(X) != model.predict_proba(X).argmax(axis=1)).any()


@pytest.mark.parametrize("column_scales", [0.01, [1e-9, 1, 1e9, 1e3]], ids=str)
def test_gaussian_bayes_without_regularisation_is_scale_invariant(column_scales):
    X, y = IRIS
    X_scaled = X * column_scales
    expected = dp.GaussianBayes(0, 0).fit(X, y).decision_function(X)
    assert_allclose(dp.GaussianBayes(0, 0).fit(X_scaled, y).decision_function(X_scaled), expected, atol=1e-7)


@pytest.mark.parametrize("feature_count", [4, 200])
def test_gaussian_bayes_regularises_or_names_singular_class(feature_count):
    X, y = make_blobs((30, 30), feature_count, separation=12)
    X[y == 1, 0] = 0
    class_names = np.array(["oil", "fat"])[y]
    model = dp.GaussianBayes().fit(X[::2], class_names[::2])
    assert (model.pooling_, model.shrinkage_) == (0.5, 0.25)
    assert model.score(X, class_names) == 1
    with pytest.raises(dp.InputError, match=r"'fat'.* is singular.*pooling=0\.5 with shrinkage=0\.25"):
        dp.GaussianBayes(0, 0).fit(X, class_names)
