"""scikit-learn interoperability, and the behaviour that all closed-form linear classifiers share."""

import numpy as np
import pandas as pd
import pytest
from chemotools.baseline import AirPls
from chemotools.scatter import StandardNormalVariate
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import decisionplane as dp
from tests.helpers.estimator_configurations import CLOSED_FORM_CLASSIFIERS
from tests.helpers.public_tables import WINE
from tests.helpers.synthetic_data import make_blobs, make_spectra

parametrize_classifiers = pytest.mark.parametrize("classifier", CLOSED_FORM_CLASSIFIERS, ids=repr)


def test_grid_search_tunes_pipeline_on_data_frame():
    X = pd.DataFrame(WINE[0]).add_prefix("x")
    y = pd.Series(WINE[1]).map({0: "a", 1: "b", 2: "c"})
    search = GridSearchCV(make_pipeline(dp.Autoscale(), dp.PLSDA()), {"plsda__n_components": [1, 3]}).fit(X, y)
    assert search.best_params_ == {"plsda__n_components": 3}
    assert search.best_score_ > 0.95
    assert_array_equal(dp.to_model(search).predict(X.iloc[:, ::-1]), search.predict(X))


def test_transformers_preserve_column_names():
    X, y = make_spectra()
    pipeline = make_pipeline(dp.SNV(), dp.AxisRange(1020, 1010), dp.Autoscale()).set_output(transform="pandas")
    assert list(pipeline.fit_transform(X, y)) == ["1010", "1012", "1014", "1016", "1018", "1020"]


def test_pipeline_accepts_chemotools_transformers():
    X, y = make_spectra()
    pipeline = make_pipeline(AirPls(), StandardNormalVariate(), dp.PLSDA(4))
    assert pipeline.fit(X, y).score(X, y) > 0.9


@parametrize_classifiers
def test_signed_distance_is_distance_to_projection_on_plane(classifier):
    X, y = make_blobs()
    fitted = clone(classifier).fit(X, y)
    unit_normal = fitted.coef_[0] / np.linalg.norm(fitted.coef_)
    projections = X - fitted.signed_distance(X)[:, None] * unit_normal
    assert_allclose(fitted.decision_function(projections), 0, atol=1e-10)
    assert_allclose(fitted.decision_function(X), X @ fitted.coef_[0] + fitted.intercept_)


def test_signed_distance_has_one_column_per_class():
    classifier = dp.CentroidClassifier().fit([[0.0], [10.0], [30.0]], ["a", "b", "c"])
    assert_allclose(classifier.signed_distance([[8.0]]), [[-3, 3, -12]])


@parametrize_classifiers
def test_larger_prior_increases_predictions_of_its_class(classifier):
    X, y = make_blobs(separation=1.5)
    positive_counts = [
        clone(classifier).set_params(priors={0: 1, 1: prior}).fit(X, y).predict(X).sum() for prior in (0.2, 1, 5)
    ]
    assert positive_counts[0] < positive_counts[1] < positive_counts[2]


@parametrize_classifiers
@pytest.mark.parametrize("priors", ["balanced", [1], [1, 0], {0: 1}, [1, np.nan], None])
def test_fit_rejects_invalid_priors(classifier, priors):
    with pytest.raises(ValueError, match="priors must be"):
        clone(classifier).set_params(priors=priors).fit(*make_blobs())


@parametrize_classifiers
def test_intercept_is_not_penalised(classifier):
    X = np.array([[1000.0], [1001], [1002], [1004], [1005], [1006]])
    y = [0, 0, 0, 1, 1, 1]
    fitted = clone(classifier).fit(X, y)
    assert fitted.score(X, y) == 1
    assert -fitted.intercept_[0] / fitted.coef_[0, 0] == pytest.approx(1003)


@parametrize_classifiers
@pytest.mark.parametrize(("factor", "offset"), [(0.01, 0), (1e-9, 0), (1e4, 0), (1e15, 0), (1, 1e8), (1, 1e12)])
def test_predictions_are_invariant_to_scale_and_offset(classifier, factor, offset):
    X, y = make_blobs(separation=2)
    X = X.round(2)
    X_transformed = X * factor + offset
    expected = clone(classifier).fit(X, y).predict(X)
    assert_array_equal(clone(classifier).fit(X_transformed, y).predict(X_transformed), expected)


@pytest.mark.parametrize("classifier", [dp.FisherLDA(), dp.LeastSquaresPlane()], ids=repr)
def test_scores_are_invariant_to_column_scales(classifier):
    X, y = make_blobs(feature_count=3)
    X_scaled = X * [1e-9, 1, 1e9]
    expected = clone(classifier).fit(X, y).decision_function(X)
    assert_allclose(clone(classifier).fit(X_scaled, y).decision_function(X_scaled), expected)


@pytest.mark.parametrize("noise_column_count", [0, 5])
@pytest.mark.parametrize("classifier", [dp.FisherLDA(), dp.LeastSquaresPlane(), dp.PLSDA(6, rule="lda")], ids=repr)
def test_fit_uses_column_without_within_class_variance(classifier, noise_column_count):
    rng = np.random.default_rng(0)
    y = np.arange(40) % 2
    X_train = np.column_stack([y, rng.normal(size=(40, noise_column_count))])
    X_test = np.column_stack([y, rng.normal(size=(40, noise_column_count))])
    assert clone(classifier).fit(X_train, y).score(X_test, y) == 1


@parametrize_classifiers
def test_fit_handles_fewer_samples_than_features(classifier):
    X, y = make_blobs((30, 30), feature_count=300, separation=12)
    X[y == 0, 0] = 0
    assert clone(classifier).fit(X[::3], y[::3]).score(X, y) > 0.95


@parametrize_classifiers
@pytest.mark.parametrize("feature_count", [4, 80])
def test_scores_are_invariant_to_constant_columns(classifier, feature_count):
    X, y = make_blobs((25, 15), feature_count)
    X_padded = np.hstack([np.zeros((40, 150)), X, np.full((40, 3), 0.1)])
    classifier = clone(classifier).set_params(priors=[1, 2])
    expected = clone(classifier).fit(X, y).decision_function(X)
    assert_allclose(classifier.fit(X_padded, y).decision_function(X_padded), expected, rtol=1e-6)


@pytest.mark.parametrize("estimator", [*CLOSED_FORM_CLASSIFIERS, make_pipeline(dp.Autoscale(), dp.PLSDA())], ids=repr)
def test_numeric_column_names_are_matched_by_name(estimator):
    X, y = make_blobs()
    frame = pd.DataFrame(X, columns=range(900, 906))
    fitted = clone(estimator).fit(frame, y)
    assert_allclose(fitted.decision_function(frame.iloc[:, ::-1]), fitted.decision_function(frame))
    with pytest.raises(ValueError, match="'901'"):
        fitted.predict(frame.rename(columns={901: 999}))


@parametrize_classifiers
def test_fit_warns_and_predicts_one_class_if_centroids_coincide(classifier):
    X = np.array([[1.0, 1], [-1, -1], [1, -1], [-1, 1]])
    with pytest.warns(UserWarning, match="centroids coincide"):
        fitted = clone(classifier).fit(X, [1, 1, 0, 0])
    assert_array_equal(fitted.predict(X), 0)
    assert_array_equal(fitted.signed_distance(X), 0)
