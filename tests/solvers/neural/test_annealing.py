"""The free energy and its gradient against known values and finite differences."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime, minimize
from scipy.special import softmax

from decisionplane.solvers.neural.annealing import UnitLayer, compute_free_energy
from tests.helpers.synthetic_data import make_blobs


def test_free_energy_of_equal_scores_matches_closed_form():
    error_indicators = (np.arange(3)[:, None] != np.arange(6) % 3).astype(float)
    free_energy, _ = compute_free_energy(np.zeros((3, 6)), error_indicators, np.full(6, 1 / 6), temperature=0.4)
    assert free_energy == pytest.approx(2 / 3 - 0.4 * np.log(3))


def test_free_energy_has_known_minimiser_for_two_points():
    def compute_objective(scores):
        return compute_free_energy(scores.reshape(2, 2), 1 - np.eye(2), np.full(2, 0.5), temperature=0.5)[0]

    best_scores = minimize(compute_objective, np.zeros(4), tol=1e-10).x
    assert_allclose(softmax(best_scores.reshape(2, 2), axis=0).diagonal(), 0.880797, atol=1e-5)


@pytest.mark.parametrize(("uses_prototypes", "parameter_count"), [(False, 16), (True, 13)])
def test_unit_layer_gradient_matches_finite_differences(uses_prototypes, parameter_count):
    X, y = make_blobs((8, 8), 3)
    parameters = 0.3 * np.random.default_rng(0).normal(size=parameter_count)
    compute_objective = partial(
        UnitLayer(X, unit_count=4, uses_prototypes=uses_prototypes).compute_objective,
        error_indicators=(np.array([0, 0, 1, 1])[:, None] != y).astype(float),
        normalised_weights=np.full(16, 1 / 16),
        temperature=0.3,
    )
    expected = approx_fprime(parameters, lambda point: compute_objective(point)[0])
    assert_allclose(compute_objective(parameters)[1], expected, atol=1e-6)
