"""FisherLDA against known values and the textbook formula."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.covariance import ledoit_wolf_shrinkage
from sklearn.neighbors import NearestCentroid

import decisionplane as dp
from tests.helpers.estimator_oracles import find_leave_one_out_errors
from tests.helpers.public_tables import IRIS, VERSICOLOR, WINE
from tests.helpers.synthetic_data import make_blobs


def compute_class_means(X, y):
    return np.array([X[y == label].mean(axis=0) for label in np.unique(y)])


def test_lda_matches_known_values_on_iris():
    X, y = IRIS
    model = dp.FisherLDA().fit(X, y)
    assert_allclose(model.eigenvalues_, [32.191929, 0.285391], atol=1e-6)
    assert np.flatnonzero(model.predict(X) != y).tolist() == [70, 83, 133]
    variates = model.transform(X)
    residuals = variates - compute_class_means(variates, y)[y]
    assert_allclose(residuals.T @ residuals / 147, np.eye(2), atol=1e-9)
    assert dp.FisherLDA(shrinkage="ledoit-wolf").fit(X, y).shrinkage_ == pytest.approx(0.039859, abs=1e-6)


def test_lda_gives_mahalanobis_distance_on_versicolor():
    X, y = VERSICOLOR
    mean_difference = X[y == 1].mean(axis=0) - X[y == -1].mean(axis=0)
    assert dp.FisherLDA().fit(X, y).coef_[0] @ mean_difference == pytest.approx(14.218886, abs=1e-6)


def test_lda_matches_published_leave_one_out_errors_on_wine():
    assert find_leave_one_out_errors(dp.FisherLDA(), *WINE) == [96, 121]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("shrinkage", ["auto", 0.01, 0.7])
def test_lda_matches_textbook_formula(seed, shrinkage):
    rng = np.random.default_rng(seed)
    class_sizes = rng.integers(4, 15, 2 + seed % 3)
    feature_count = 70 if seed % 2 else 5
    X, y = make_blobs(class_sizes, feature_count, seed=seed)
    X = X * rng.uniform(0.2, 3, feature_count) + rng.normal(size=(len(y), 1))
    model = dp.FisherLDA(shrinkage=shrinkage).fit(X, y)

    means = compute_class_means(X, y)
    residuals = X - means[y]
    g = shrinkage
    if shrinkage == "auto":
        g = 0 if feature_count == 5 else ledoit_wolf_shrinkage(residuals)
    S = residuals.T @ residuals / (len(y) - len(class_sizes))
    weights = np.linalg.solve((1 - g) * S + g * np.trace(S) / feature_count * np.eye(feature_count), means.T)
    scores = X @ weights - (means.T * weights).sum(axis=0) / 2 + np.log(class_sizes)
    assert model.shrinkage_ == pytest.approx(g)
    assert_allclose(model.predict_proba(X), softmax(scores, axis=1), atol=1e-7)


def test_lda_with_full_shrinkage_equals_centroid_classifier():
    X, y = WINE
    lda = dp.FisherLDA(shrinkage=1, priors=[1, 5, 2]).fit(X, y)
    centroid = dp.CentroidClassifier(priors=[1, 5, 2]).fit(X, y)
    assert_allclose(lda.signed_distance(X), centroid.signed_distance(X))


def test_lda_with_one_variate_classifies_by_distance_along_it():
    X, y = IRIS
    model = dp.FisherLDA(1).fit(X, y)
    variate = model.transform(X)
    assert_array_equal(model.predict(X), NearestCentroid().fit(variate, y).predict(variate))


def test_lda_without_shrinkage_rejects_singular_covariance():
    with pytest.raises(ValueError, match="shrinkage='auto'"):
        dp.FisherLDA(shrinkage=0).fit(*make_blobs(feature_count=100))


@pytest.mark.parametrize("shrinkage", [0.01, 0.5, 1])
def test_lda_debiasing_equalises_sensitivity_of_rare_class(shrinkage):
    X, y = make_blobs((1090, 1010), feature_count=500, separation=5)
    train_indices = np.r_[:90, 1090:1100]
    sensitivity_gaps = {}
    for debias in (False, True):
        model = dp.FisherLDA(shrinkage=shrinkage, priors="equal", debias=debias).fit(X[train_indices], y[train_indices])
        sensitivity_gaps[debias] = model.score(X[90:1090], y[90:1090]) - model.score(X[1100:], y[1100:])
    assert sensitivity_gaps[False] > 0.6
    assert abs(sensitivity_gaps[True]) < 0.15
