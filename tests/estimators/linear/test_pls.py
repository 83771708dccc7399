"""PLSDA and OPLSDA against scikit-learn, the textbook algorithms and published values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm
from sklearn.cross_decomposition import PLSRegression
from sklearn.metrics import recall_score
from sklearn.pipeline import make_pipeline

import decisionplane as dp
from tests.helpers.oracles import predict_textbook_pls
from tests.helpers.public_tables import IRIS, VERSICOLOR, WINE, read_shared_frame
from tests.helpers.synthetic_data import make_blobs


def test_plsda_matches_known_vip_on_versicolor():
    vip = dp.PLSDA(2).fit(*VERSICOLOR).vip_
    assert_allclose(vip, [1.048683, 0.385672, 1.395325, 0.896989], atol=1e-6)
    assert np.mean(vip**2) == pytest.approx(1)


def test_plsda_scores_and_loadings_match_sklearn():
    X, y = WINE
    model = dp.PLSDA(4).fit(X, y)
    reference = PLSRegression(4, scale=False, tol=1e-24, max_iter=5000).fit(X, np.eye(3)[y])
    signs = np.sign((model.x_weights_ * reference.x_weights_).sum(axis=0))
    assert_allclose(model.x_weights_ * signs, reference.x_weights_, atol=1e-6)
    assert_allclose(model.x_scores_ * signs, reference.x_scores_, atol=1e-6)
    assert_allclose(model.x_loadings_ * signs, reference.x_loadings_, atol=1e-6)
    assert_allclose(model.y_loadings_ * signs, reference.y_loadings_, atol=1e-6)
    assert_allclose(model.x_rotations_ * signs, reference.x_rotations_, atol=1e-6)
    assert_allclose(model.transform(X), model.x_scores_, atol=1e-9)
    assert_allclose(model.predict_response(X), reference.predict(X), atol=1e-8)


def test_plsda_matches_textbook_pls_for_several_classes():
    X, y = make_blobs((9, 12, 7, 10, 8), feature_count=90)
    expected = predict_textbook_pls(X, np.eye(5)[y], X + 1, 12)
    assert_allclose(dp.PLSDA(12).fit(X, y).predict_response(X + 1), expected, atol=1e-9)


@pytest.mark.parametrize("column_scales", [[1, 1, 1, 1], [1e-4, 1, 1e4, 1]])
def test_plsda_with_all_components_equals_least_squares(column_scales):
    X, y = IRIS
    X = X * column_scales
    model = dp.PLSDA(50).fit(X, y)
    assert model.n_components_ == 4
    assert_allclose(model.decision_function(X), dp.LeastSquaresPlane().fit(X, y).decision_function(X), atol=1e-7)


def test_plsda_component_count_is_limited_by_rank():
    X, y = make_blobs(feature_count=3)
    X = X @ np.random.default_rng(0).normal(size=(3, 12))
    model = dp.PLSDA(10).fit(X, y)
    assert model.n_components_ == 3
    assert_allclose(model.coef_, dp.LeastSquaresPlane().fit(X, y).coef_, atol=1e-9)


def test_oplsda_matches_deflation_algorithm_and_plsda_predictions():
    X, y = make_blobs(feature_count=9)
    model = dp.OPLSDA(3).fit(X, y)
    X_deflated = X - X.mean(axis=0)
    weights = X_deflated.T @ (y - y.mean())
    weights /= np.linalg.norm(weights)
    for component in (1, 2, 3):
        scores = X_deflated @ weights
        loadings = X_deflated.T @ scores / np.sum(scores**2)
        orthogonal_weights = loadings - (weights @ loadings) * weights
        orthogonal_scores = X_deflated @ orthogonal_weights / np.linalg.norm(orthogonal_weights)
        assert_allclose(model.x_scores_[:, component], orthogonal_scores, atol=1e-8)
        orthogonal_loadings = orthogonal_scores @ X_deflated / (orthogonal_scores @ orthogonal_scores)
        X_deflated = X_deflated - np.outer(orthogonal_scores, orthogonal_loadings)
    assert_allclose(model.transform(X)[:, 0], X_deflated @ weights, atol=1e-8)
    assert_allclose(model.x_scores_[:, 1:].T @ (y - y.mean()), 0, atol=1e-8)
    assert_allclose(model.x_scores_[:, 0] * model.y_loadings_[0, 0], dp.PLSDA(4).fit(X, y).decision_function(X))


@pytest.mark.parametrize(("priors", "positive_prior"), [("empirical", 0.5), ([3, 2], 0.4)])
def test_plsda_bayes_threshold_is_intersection_of_densities(priors, positive_prior):
    X, y = make_blobs((60, 20), separation=2.5)
    X[y == 1] += 0.8 * (X[y == 1] - X[y == 1].mean(axis=0))
    model = dp.PLSDA(rule="bayes", priors=priors).fit(X, y)
    responses = model.predict_response(X)[:, 1]

    def compute_density_at_threshold(label):
        class_responses = responses[y == label]
        return norm.pdf(model.thresholds_[1], class_responses.mean(), class_responses.std(ddof=1))

    expected = (1 - positive_prior) * compute_density_at_threshold(0)
    assert positive_prior * compute_density_at_threshold(1) == pytest.approx(expected)


def test_plsda_lda_assignment_equals_lda_on_scores():
    X, y = WINE
    model = dp.PLSDA(4, rule="lda").fit(X, y)
    reference = dp.FisherLDA().fit(model.x_scores_, y)
    assert_allclose(model.decision_function(X), reference.decision_function(model.x_scores_), atol=1e-7)


def test_plsda_masks_middle_class_except_with_lda_assignment():
    y = np.repeat([0, 1, 2], 30)
    X = 8.0 * y[:, None] + np.random.default_rng(0).normal(size=(90, 3))
    assert recall_score(y, dp.PLSDA().fit(X, y).predict(X), average=None)[1] < 0.6
    assert dp.PLSDA(rule="lda").fit(X, y).score(X, y) == 1

    threshold_model = dp.PLSDA(rule="threshold").fit(X, y)
    is_unassigned = (threshold_model.predict_response(X) > 0.5).sum(axis=1) != 1
    assert is_unassigned.sum() > 20
    assert_array_equal([label is None for label in threshold_model.assign(X)], is_unassigned)
    assert_array_equal(dp.to_model(threshold_model).assess(X).status == "too_close", is_unassigned)

    result = dp.study(X, y, method="plsda", permutations=19)
    assert result.setting["rule"] == "lda"
    assert result.summary.confusion_matrix.sensitivity.tolist() == [1, 1, 1]


def test_plsda_and_oplsda_match_published_values_on_sacurine():
    X, y, _ = read_shared_frame("sacurine")

    def compute_r2x_r2y_q2(model, scaler_class=dp.Autoscale):
        pipeline = make_pipeline(scaler_class(), model).fit(X, y)
        return model.r2x_, model.r2y_, dp.q2_score(pipeline, X, y, convention="ropls")

    pls = dp.PLSDA(3)
    assert_allclose(compute_r2x_r2y_q2(pls), [0.27523, 0.730, 0.58356], atol=5e-4)
    assert pls.vip_[4] == pytest.approx(0.7034828, abs=1e-7)
    assert dp.q2_score(make_pipeline(dp.Autoscale(), pls), X, y) == pytest.approx(0.59079, abs=1e-5)
    assert_allclose(compute_r2x_r2y_q2(dp.OPLSDA(2)), [0.275, 0.730, 0.602], atol=5e-4)
    assert_allclose(compute_r2x_r2y_q2(dp.OPLSDA(1)), [0.185, 0.668, 0.554], atol=5e-4)
    assert compute_r2x_r2y_q2(dp.PLSDA(2), dp.Pareto)[2] == pytest.approx(0.521, abs=5e-4)


@pytest.mark.parametrize("noise_std", [1, 1e-2, 1e-7])
def test_plsda_matches_sklearn_on_tall_collinear_data(noise_std):
    rng = np.random.default_rng(0)
    y = np.arange(600) % 2
    X = (rng.normal(size=(600, 3)) + y[:, None]) @ rng.normal(size=(3, 12)) + noise_std * rng.normal(size=(600, 12))
    model = dp.PLSDA(6).fit(X, y)
    reference = PLSRegression(6, scale=False).fit(X, y)
    assert_allclose(model.predict_response(X)[:, 1], reference.predict(X), atol=1e-6)
    assert_allclose(model.x_scores_, model.transform(X), atol=1e-9)
