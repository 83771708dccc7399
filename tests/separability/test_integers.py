"""The conversion of floats to exact integers."""

from fractions import Fraction

import numpy as np
import pytest

from decisionplane.separability.integers import scale_to_integers


@pytest.mark.parametrize("seed", range(20))
def test_scale_to_integers_is_proportional_to_shortest_decimals(seed):
    rng = np.random.default_rng(seed)
    values = (rng.normal(size=30) * 10.0 ** rng.integers(-3, 15)).round(rng.integers(0, 18))
    if seed % 4 == 0:
        values = values * 10.0 ** rng.integers(-300, 30, 30)
    values = np.append(values, 1)
    integers = scale_to_integers(values).tolist()
    expected = [Fraction(repr(value)) for value in values.tolist()]
    assert [Fraction(integer, integers[-1]) for integer in integers] == expected
