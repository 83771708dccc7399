"""LeastSquaresPlane against known values, scikit-learn and NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import RidgeClassifier

import decisionplane as dp
from tests.helpers.public_tables import VERSICOLOR
from tests.helpers.synthetic_data import make_blobs


def test_least_squares_matches_known_plane_on_versicolor():
    model = dp.LeastSquaresPlane().fit(*VERSICOLOR)
    assert_allclose(model.coef_[0], [0.392119, 0.615101, -0.768529, -1.365689], atol=1e-6)
    assert model.intercept_[0] == pytest.approx(1.837278, abs=1e-6)


@pytest.mark.parametrize(("class_sizes", "feature_count"), [((30, 10), 5), ((8, 9, 10), 5), ((8, 12), 60)])
def test_least_squares_ridge_matches_sklearn(class_sizes, feature_count):
    X, y = make_blobs(class_sizes, feature_count)
    model = dp.LeastSquaresPlane(2.5).fit(X, y)
    reference = RidgeClassifier(2.5).fit(X, y)
    # For several classes, scikit-learn's indicators are -1/+1 and these are 0/1.
    scale = 1 if len(class_sizes) == 2 else 2
    assert_allclose(model.coef_.ravel() * scale, reference.coef_.ravel(), atol=1e-10)
    assert_array_equal(model.predict(X), reference.predict(X))


def test_least_squares_returns_minimum_norm_solution():
    X, y = make_blobs(feature_count=4)
    X = np.column_stack([X, 3 * X[:, 0] + X[:, 1]])
    expected = np.linalg.lstsq(X - X.mean(axis=0), 2.0 * y - 1)[0]
    assert_allclose(dp.LeastSquaresPlane().fit(X, y).coef_[0], expected, atol=1e-10)
