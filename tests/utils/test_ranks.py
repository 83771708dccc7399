"""Ranks of columns."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.stats import rankdata

from decisionplane.utils.ranks import rank_columns


@pytest.mark.parametrize("shape", [(1, 3), (7, 1), (30, 20), (500, 900)])
def test_ranks_equal_scipy_with_ties_and_infinities(shape):
    X = np.random.default_rng(0).normal(size=shape).round(1)
    X[X < -1.5] = -np.inf
    assert_array_equal(rank_columns(X), rankdata(X, axis=0))
