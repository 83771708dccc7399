"""The fuzzy entropy and its derivatives against known values and finite differences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime

from decisionplane.model.predictors.networks import compute_memberships
from decisionplane.solvers.neural.minimal_network import (
    NetworkBuilder,
    compute_entropy_and_gradient,
    compute_temperature_derivative,
)
from tests.helpers.synthetic_data import XOR, make_blobs


def make_class_weight_matrix(labels):
    return (labels == np.unique(labels)[:, None]) / len(labels)


def compute_entropy(logits, labels):
    return compute_entropy_and_gradient(logits, make_class_weight_matrix(labels))[0]


def test_fuzzy_entropy_matches_known_values():
    X, y = XOR
    assert compute_entropy(np.array([[-1.0, 1]]), np.arange(2)) == pytest.approx(0.582203, abs=1e-6)
    assert compute_entropy(X.T, y) == pytest.approx(0.670168, abs=1e-6)


def test_temperature_derivative_has_known_maximum_for_two_points():
    temperatures = np.linspace(0.1, 1, 9001)
    derivatives = compute_temperature_derivative(np.array([-1.0, 1]), np.ones((1, 2)), np.eye(2) / 2, temperatures)
    assert temperatures[derivatives.argmax()] == pytest.approx(0.308, abs=1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_fuzzy_entropy_is_bounded_and_derivatives_match_finite_differences(seed):
    X, y = make_blobs((7, 9, 5), 4, seed=seed)
    rng = np.random.default_rng(seed)
    builder = NetworkBuilder(
        X, y, make_class_weight_matrix(y), planes=rng.normal(size=(3, 5)), temperatures=rng.uniform(0.5, 2, 3)
    )
    parameters = builder.planes.ravel()
    expected_gradient = approx_fprime(parameters, lambda point: builder.compute_objective(point)[0])
    assert_allclose(builder.compute_objective(parameters)[1], expected_gradient, atol=1e-6)

    scores = builder.linear_scores
    class_fractions = np.bincount(y) / len(y)
    high_temperature_entropy = compute_entropy(1e-6 * scores, y)
    assert 0 < compute_entropy(scores, y) < high_temperature_entropy
    assert high_temperature_entropy == pytest.approx(-class_fractions @ np.log(class_fractions))

    temperature = np.array([0.7])
    expected_derivative = approx_fprime(temperature, lambda point: compute_entropy(scores / [point, [1], [1]], y))
    derivative = compute_temperature_derivative(
        scores[0], compute_memberships(scores[1:]), builder.class_weight_matrix, temperature
    )
    assert_allclose(derivative, expected_derivative, atol=1e-6)
