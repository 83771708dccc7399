"""LearningMachine against known values, convergence bounds and a direct implementation of its corrections."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Perceptron

import decisionplane as dp
from tests.helpers.estimator_oracles import train_by_error_correction
from tests.helpers.public_tables import IRIS, SETOSA, VERSICOLOR, WINE
from tests.helpers.synthetic_data import XOR, make_blobs

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

TEXTBOOK_OPTIONS = {"start": "zero", "constant": 1, "pocket": False}


def get_plane(model):
    """Return the weights of a two-class `model`, followed by its intercept."""
    return np.append(model.coef_, model.intercept_)


def test_learning_machine_matches_known_solution_for_logical_and():
    model = dp.LearningMachine("fixed", **TEXTBOOK_OPTIONS).fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 0, 0, 1])
    assert model.n_corrections_ == 18
    assert get_plane(model).tolist() == [3, 2, -4]
    assert model.converged_


@pytest.mark.parametrize(
    "options", [{}, {"thickness": 0.2}, {"thickness": -0.1}, {"subsets": True}, {"feedback": 0.01}], ids=str
)
@pytest.mark.parametrize("correction", ["fixed", "absolute", "fractional", "reflection"])
def test_learning_machine_corrections_match_formulas(correction, options):
    X, y = make_blobs((15, 15), 8, separation=2.5)
    order = np.random.default_rng(0).permutation(30)
    X, y = X[order], y[order]
    model = dp.LearningMachine(correction, max_epochs=2, **TEXTBOOK_OPTIONS, **options).fit(X, y)
    Z = (2 * y[:, None] - 1) * np.c_[X, np.ones(30)]
    expected = train_by_error_correction(Z, np.zeros(9), correction, epoch_count=2, **options)
    assert_allclose(get_plane(model), expected, atol=1e-9)


def test_learning_machine_fixed_increment_matches_sklearn_perceptron():
    X, y = make_blobs((40, 40), 5, separation=1)
    model = dp.LearningMachine("fixed", max_epochs=7, **TEXTBOOK_OPTIONS).fit(X, y)
    reference = Perceptron(max_iter=7, tol=None, shuffle=False).fit(X, y)
    assert_allclose(get_plane(model), get_plane(reference))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("margin_fraction", [0, 0.5])
def test_learning_machine_correction_count_is_within_convergence_bound(seed, margin_fraction):
    X, y = make_blobs((20, 20), 3, separation=7, seed=seed)
    svm = dp.LinearSVM(np.inf).fit(X, y)
    max_margin = svm.margin_[0]
    thickness = margin_fraction * max_margin
    model = dp.LearningMachine("fixed", thickness=thickness, max_epochs=10**5, **TEXTBOOK_OPTIONS).fit(X, y)
    max_row_norm = np.linalg.norm(np.c_[X, np.ones(40)], axis=1).max()
    plane_norm_squared = 1 + (svm.intercept_[0] * max_margin) ** 2
    assert model.converged_
    assert model.n_corrections_ <= (max_row_norm + thickness) ** 2 * plane_norm_squared / (max_margin - thickness) ** 2
    assert ((2 * y - 1) * model.signed_distance(X)).min() > thickness
    assert not dp.LearningMachine("fixed", thickness=1.001 * max_margin, **TEXTBOOK_OPTIONS).fit(X, y).converged_


@pytest.mark.parametrize(("priors", "prior_odds"), [("equal", 1), ({-1: 1, 1: 9}, 9)])
def test_learning_machine_starts_from_centroid_plane(priors, prior_odds):
    X, y = VERSICOLOR
    positive_rows, negative_rows = X[y > 0], X[y < 0]
    w = positive_rows.mean(axis=0) - negative_rows.mean(axis=0)
    variance = (positive_rows.var(axis=0, ddof=1) + negative_rows.var(axis=0, ddof=1)).mean() / 2
    expected = np.append(w, -w @ X.mean(axis=0) + variance * np.log(prior_odds))
    assert_allclose(get_plane(dp.LearningMachine(max_epochs=0, priors=priors).fit(X, y)), expected)


@pytest.mark.parametrize(("search", "min_thickness"), [("max", 0.80), ("steps", 0.75)])
def test_learning_machine_thickness_search_approaches_maximum_margin(search, min_thickness):
    assert min_thickness < dp.LearningMachine(thickness=search).fit(*SETOSA).thickness_ <= 0.81756


@pytest.mark.parametrize("search", ["max", "steps"])
def test_learning_machine_negative_thickness_rejects_all_training_errors(search):
    X, y = VERSICOLOR
    model = dp.LearningMachine(thickness=search, rejection="thickness").fit(X, y)
    assert -0.2 < model.thickness_ < 0
    assessment = dp.to_model(model).assess(X)
    is_accepted = assessment.status == "accepted"
    assert 0.6 < is_accepted.mean() < 1
    assert_array_equal(assessment.predicted[is_accepted], y[is_accepted])
    assert_array_equal([label is None for label in model.assign(X)], ~is_accepted)
    assert set(assessment.status[~is_accepted]) == {"too_close"}


def test_learning_machine_positive_thickness_rejects_no_training_row():
    X, y = SETOSA
    assert_array_equal(dp.LearningMachine(thickness="max", rejection="thickness").fit(X, y).assign(X), y)


def test_learning_machine_pocket_error_never_increases():
    X, y = make_blobs((60, 60), 3, separation=1.5)
    error_rates = [
        1 - dp.LearningMachine("fixed", shuffle=True, max_epochs=max_epochs).fit(X, y).score(X, y)
        for max_epochs in (0, 1, 3, 30, 100)
    ]
    assert error_rates == sorted(error_rates, reverse=True)
    assert error_rates[-1] < error_rates[0]
    assert dp.LearningMachine("fixed", shuffle=True).fit(*XOR).score(*XOR) <= 0.75


def test_learning_machine_warns_that_non_convergence_proves_nothing():
    X, _ = make_blobs((200, 200), 2, separation=0.1)
    y = X[:, 0] > X[:, 1]
    # Shift the classes so that they are separable by a small margin.
    X[:, 0] += np.where(y, 5e-4 - (X[y] @ [1, -1]).min(), -5e-4 - (X[~y] @ [1, -1]).max())
    with pytest.warns(ConvergenceWarning, match="proves nothing about separability"):
        assert not dp.LearningMachine("fixed", max_epochs=3).fit(X, y).converged_
    assert dp.check_separability(X, y).verdict == "separable"


def test_learning_machine_converges_only_on_separable_multiclass_data():
    X, y = WINE
    X = dp.Autoscale().fit_transform(X)
    assert dp.LearningMachine().fit(X, y).score(X, y) == 1
    thick_model = dp.LearningMachine(thickness="max").fit(X, y)
    assert thick_model.signed_distance(X)[np.arange(len(y)), y].min() == pytest.approx(thick_model.thickness_)
    assert thick_model.thickness_ > 0.3
    assert not dp.LearningMachine().fit(*IRIS).converged_
