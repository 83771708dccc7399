"""`NearestNeighbours`, `CART` and `MultilayerPerceptron`."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

import decisionplane as dp
from tests.helpers.synthetic_data import make_blobs

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.mark.parametrize("class_names", [["a", "b"], ["b", "a"]])
def test_nearest_neighbours_breaks_tie_by_distance(class_names):
    classifier = dp.NearestNeighbours(2).fit([[1.0], [-29]], class_names)
    assert classifier.predict([[0]])[0] == class_names[0]


@pytest.mark.parametrize(
    "classifier", [dp.NearestNeighbours(), dp.CART(), dp.MultilayerPerceptron(max_iter=10)], ids=repr
)
def test_predictions_are_invariant_to_offset(classifier):
    X, y = make_blobs((50, 50), 20, separation=4)
    expected = classifier.fit(X[::2], y[::2]).predict(X)
    assert_array_equal(classifier.fit(X[::2] + 1e8, y[::2]).predict(X + 1e8), expected)


@pytest.mark.parametrize(
    "classifier", [dp.NearestNeighbours(15), dp.CART(2), dp.MultilayerPerceptron(alpha=5)], ids=repr
)
def test_balanced_class_weight_increases_minority_recall(classifier):
    X, y = make_blobs((900, 100), 2, separation=1.5)

    def compute_minority_recall(class_weight):
        fitted = clone(classifier).set_params(class_weight=class_weight).fit(X, y)
        return fitted.predict(X[y == 1]).mean()

    assert compute_minority_recall(None) < 0.55
    assert compute_minority_recall("balanced") > 0.65


@pytest.mark.parametrize(
    ("scale", "outlier_factor", "min_match_fraction"), [(1, 1, 1.0), (1e-25, 1, 1.0), (1e22, 1, 1.0), (1, 1e6, 0.99)]
)
def test_float32_search_finds_exact_neighbours(scale, outlier_factor, min_match_fraction):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 4))
    y = rng.integers(3, size=900)
    X_new = rng.normal(size=(300, 4))
    X[450:] = X[:450] + 1e-7 * rng.normal(size=(450, 4))
    X[0] *= outlier_factor
    squared_distances = ((X_new[:, None] - X) ** 2).sum(axis=2)
    neighbours = np.argsort(squared_distances, axis=1)[:, :3]
    expected = np.eye(3)[y[neighbours]].mean(axis=1)
    probabilities = dp.NearestNeighbours(3).fit(scale * X, y).predict_proba(scale * X_new)
    is_match = np.abs(probabilities - expected).max(axis=1) < 1e-5
    assert is_match.mean() >= min_match_fraction
