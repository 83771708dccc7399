"""The `slow` marker for some of the cases of a parametrized test."""

import pytest


def mark_slow_except(values, fast_values):
    """Return `values` as cases for one parameter of `parametrize`, with those not in `fast_values` marked slow."""
    return [value if value in fast_values else pytest.param(value, marks=pytest.mark.slow) for value in values]
