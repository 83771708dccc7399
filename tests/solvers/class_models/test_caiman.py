"""Class leverages against Mahalanobis distances and refits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from decisionplane.solvers.class_models.caiman import compute_training_leverages, fit_leverage_model
from tests.helpers.public_tables import IRIS

CLASS_ROWS = IRIS[0][:50]
SINGLE_ROW_UNITS = np.arange(50)


def test_leverages_are_scaled_mahalanobis_distances():
    leverages = fit_leverage_model(CLASS_ROWS, SINGLE_ROW_UNITS)(CLASS_ROWS)
    centred_rows = CLASS_ROWS - CLASS_ROWS.mean(axis=0)
    squared_distances = np.einsum("ij,ij->i", centred_rows @ np.linalg.inv(np.cov(CLASS_ROWS.T)), centred_rows)
    assert_allclose(leverages, squared_distances / 49)
    assert leverages.sum() == pytest.approx(4)


def test_training_leverage_equals_leave_one_out_refit():
    model = fit_leverage_model(CLASS_ROWS, SINGLE_ROW_UNITS)
    leverage = compute_training_leverages(model, CLASS_ROWS, np.ones(50, bool), SINGLE_ROW_UNITS)[0]
    expected = fit_leverage_model(CLASS_ROWS[1:], np.arange(49))(CLASS_ROWS[:1])[0]
    assert leverage == pytest.approx(expected)
    assert expected == pytest.approx(0.009634, abs=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_training_leverage_equals_weighted_refit_without_sampling_unit(seed):
    unit_sizes = [1, 1, 1, 2, 2, 3, 3, 3, 4, 5, 7, 18]
    unit_ids = np.random.default_rng(seed).permutation(np.repeat(np.arange(12), unit_sizes))
    model = fit_leverage_model(CLASS_ROWS, unit_ids)
    leverages = compute_training_leverages(model, CLASS_ROWS, np.ones(50, bool), unit_ids)
    for unit_id in range(12):
        is_held_out = unit_ids == unit_id
        weights = 1 / np.take(unit_sizes, unit_ids[~is_held_out])
        deviations = CLASS_ROWS[is_held_out] - np.average(CLASS_ROWS[~is_held_out], axis=0, weights=weights)
        scatter = 11 * np.cov(CLASS_ROWS[~is_held_out].T, aweights=weights, bias=True)
        assert_allclose(leverages[is_held_out], np.diag(deviations @ np.linalg.solve(scatter, deviations.T)))


def test_model_is_none_if_column_varies_only_in_one_sampling_unit():
    rows = np.column_stack([CLASS_ROWS, np.arange(50) < 2])
    assert fit_leverage_model(rows, SINGLE_ROW_UNITS) is not None
    assert fit_leverage_model(rows, SINGLE_ROW_UNITS // 2) is None
