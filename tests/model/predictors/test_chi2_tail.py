"""The log chi-square tail of the class-model predictors against SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from decisionplane.model.predictors.class_models import compute_log_chi2_tail


@pytest.mark.parametrize("degrees_of_freedom", [1, 2, 7, 250, 499])
def test_log_chi2_tail_matches_scipy_and_decreases_for_extreme_values(degrees_of_freedom):
    values = np.array([0, 0.3, 5, 240, 600, 1300])
    expected = stats.chi2.logsf(values, degrees_of_freedom)
    assert_allclose(compute_log_chi2_tail(values, degrees_of_freedom), expected, rtol=1e-7, atol=1e-12)
    assert (np.diff(compute_log_chi2_tail(np.array([1e4, 1e8, 1e90]), degrees_of_freedom)) < 0).all()
