"""LogisticPlane against scikit-learn, closed forms and its optimality conditions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import decisionplane as dp
from tests.helpers.public_tables import IRIS, SETOSA, VERSICOLOR, WINE
from tests.helpers.synthetic_data import make_blobs, make_ill_conditioned_data


@pytest.mark.parametrize("C", [0.01, 100])
@pytest.mark.parametrize(
    ("X", "y"),
    [
        VERSICOLOR,
        IRIS,
        WINE,
        make_blobs((9, 9, 9), 200),
        make_blobs((80, 80), 200),
        make_blobs((9000, 3000), 30),
        make_blobs((5000,) * 3, 30),
    ],
)
def test_logistic_ridge_matches_sklearn(X, y, C):
    sample_weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    reference = LogisticRegression(alpha=1 / C, solver="newton-cholesky", tol=1e-11, max_iter=500).fit(
        X, y, sample_weights
    )
    for matrix in (X, sparse.csr_array(X)):
        model = dp.LogisticPlane(C).fit(matrix, y, sample_weights)
        assert_allclose(model.predict_proba(matrix), reference.predict_proba(X), atol=1e-6)
        assert_allclose(model.coef_, reference.coef_, atol=1e-5 * np.abs(reference.coef_).max())


@pytest.mark.parametrize(("X", "y"), [VERSICOLOR, make_blobs((50, 40, 30), 3, separation=0.3)])
def test_logistic_maximum_likelihood_solves_score_equations(X, y):
    residuals = dp.LogisticPlane(penalty="none").fit(X, y).predict_proba(X) - (y[:, None] == np.unique(y))
    assert_allclose(np.c_[X, np.ones(len(X))].T @ residuals, 0, atol=1e-8)


def test_logistic_standard_errors_match_information_matrix():
    X, y = VERSICOLOR
    model = dp.LogisticPlane(np.inf).fit(X, y)
    design = np.c_[X, np.ones(100)]
    information = design.T * model.predict_proba(X).prod(axis=1) @ design
    assert_allclose(np.r_[model.coef_se_[0], model.intercept_se_], np.sqrt(np.linalg.inv(information).diagonal()))
    assert np.isnan(dp.LogisticPlane(np.inf).fit(np.c_[X, X], y).coef_se_).all()


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (pd.DataFrame(SETOSA[0], columns=list("abcd")), SETOSA[1], " complete separation, by 'c'.*firth"),
        ([[1], [2], [3], [3], [4], [5]], [0, 0, 0, 1, 1, 1], "quasi-complete separation, by 'x1'"),
        (*IRIS, "quasi-complete"),
    ],
)
def test_logistic_maximum_likelihood_rejects_separated_classes(X, y, message):
    with pytest.raises(ValueError, match=f"does not exist.*{message}"):
        dp.LogisticPlane(penalty="none").fit(X, y)


def test_logistic_firth_adds_half_to_each_contingency_cell():
    x = np.repeat([0, 1], 5)
    model = dp.LogisticPlane(penalty="firth").fit(x[:, None], x)
    assert_allclose([model.intercept_[0], model.coef_[0, 0]], [-np.log(11), 2 * np.log(11)], rtol=1e-8)


@pytest.mark.parametrize("seed", [0, 1, 2, 3, 5, 6, 7])
def test_logistic_firth_estimate_is_not_improved_by_nelder_mead(seed):
    X, y = make_ill_conditioned_data(seed, 50, 4)
    design = np.c_[X, np.ones(50)]
    model = dp.LogisticPlane(penalty="firth").fit(X, y)

    def compute_objective(parameters):
        scores = design @ parameters
        information = design.T * expit(scores) * expit(-scores) @ design
        return np.logaddexp(0, (1 - 2 * y) * scores).sum() - np.linalg.slogdet(information)[1] / 2

    estimate = np.r_[model.coef_[0], model.intercept_]
    assert minimize(compute_objective, estimate, method="Nelder-Mead").fun >= compute_objective(estimate) - 1e-9


def test_logistic_firth_rejects_wide_data_and_suggests_ridge():
    with pytest.raises(ValueError, match="Use penalty='ridge'"):
        dp.LogisticPlane(penalty="firth").fit(*make_blobs(feature_count=40))


@pytest.mark.parametrize("penalty", ["ridge", "firth"])
def test_logistic_predicts_most_probable_class(penalty):
    X, y = make_blobs((4, 4, 4), feature_count=2, separation=1)
    X_new = 5 * np.random.default_rng(0).normal(size=(300, 2))
    model = dp.LogisticPlane(penalty=penalty).fit(X, y)
    assert_array_equal(model.predict_proba(X_new).argmax(axis=1), model.predict(X_new))
