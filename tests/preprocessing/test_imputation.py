"""Imputation of missing values (NaN) and of censored values (infinite, with the sign of their side)."""

import numpy as np
from numpy import inf, nan
from numpy.testing import assert_array_equal

from decisionplane.preprocessing.fitting import fit_imputation


def test_fit_imputation_matches_hand_calculation():
    X = np.array([[4, -inf, nan, 8, inf, 6], [-3, -inf, -inf, -inf, 5, nan], [nan, -inf] * 3]).T
    expected = [[4, 2, 6, 8, 8, 6], [-3, -3, -3, -3, 5, -3], [0] * 6]
    assert_array_equal(fit_imputation(X).transform(X).T, expected)
