"""Gaps in a spectral axis, and spacing that is even up to rounding."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from decisionplane.data.axis_spacing import convert_to_step_units, find_segment_bounds, is_uniform_axis

GRID = np.arange(300.0)


@pytest.mark.parametrize("step", [0.482, 1.0, 1.2, 1.5, 1.9287, 3.857, 10.0])
@pytest.mark.parametrize("number_format", [".0f", ".1f", ".3f", ".4g", ".6g"])
def test_rounded_axis_is_uniform(step, number_format):
    axis = np.array([float(format(point, number_format)) for point in 799.31 + step * GRID])
    has_distinct_points = len(set(axis)) == len(axis)
    assert is_uniform_axis(axis) == is_uniform_axis(axis[::-1]) == has_distinct_points


@pytest.mark.parametrize(
    "axis",
    [
        1e7 / (2498 - 2 * GRID),
        np.round(1e7 / (2498 - 2 * GRID)),
        np.append(400 + GRID / 2, 550 + 8 * GRID),
        np.append(400 + 8 * GRID, 2793 + GRID),
        np.delete(GRID, 150),
        np.delete(2 * GRID, 150),
        GRID + np.random.default_rng(0).uniform(-0.4, 0.4, 300),
        np.random.default_rng(0).exponential(size=100).cumsum(),
    ],
)
def test_uneven_axis_is_one_segment_with_its_own_positions(axis):
    bounds = find_segment_bounds(axis)
    assert bounds.tolist() == [0, len(axis)]
    assert not is_uniform_axis(axis)
    positions = convert_to_step_units(axis, bounds)
    assert_allclose(positions / positions[-1], (axis - axis[0]) / np.ptp(axis))


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("axis", [GRID, np.round(799.31 + 1.9287 * GRID, 1), 1e7 / (2498 - 2 * GRID)])
def test_gaps_are_found_at_any_index(axis, seed):
    rng = np.random.default_rng(seed)
    is_kept = np.ones(300, bool)
    for start in (rng.integers(1, 5), rng.integers(50, 200), rng.integers(270, 280)):
        is_kept[start : start + rng.integers(2, 20)] = False
    expected_starts = np.flatnonzero(np.diff(GRID[is_kept]) > 1) + 1
    assert find_segment_bounds(axis[is_kept]).tolist() == [0, *expected_starts, is_kept.sum()]
