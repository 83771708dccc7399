"""Resampling of spectra from one axis to another."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from decisionplane.data.axis import build_axis_resampler
from decisionplane.exceptions import InputError


@pytest.mark.parametrize("seed", range(20))
def test_axis_resampler_is_exact_for_cubic_inside_and_line_at_ends(seed):
    rng = np.random.default_rng(seed)
    target_axis = rng.permutation(np.arange(30.0))
    source_axis = rng.permutation(np.arange(30) + rng.uniform(-0.9, 0.9) + rng.uniform(-0.05, 0.05, 30))
    resampler = build_axis_resampler(target_axis, source_axis, "it", True)
    cubic = np.polynomial.Polynomial(rng.normal(size=4))
    inside = (target_axis > source_axis.min()) & (target_axis < source_axis.max())
    assert_allclose(resampler.transform(cubic(source_axis)[None])[0, inside], cubic(target_axis[inside]), atol=1e-8)
    assert_allclose(resampler.transform(3 * source_axis[None] + 1)[0], 3 * target_axis + 1)


@pytest.mark.parametrize("shift", [-0.9, -0.4, 0.3, 0.8])
def test_axis_resampler_does_not_interpolate_across_a_gap(shift):
    target_axis = np.r_[0.0:20, 24:26, 30:50]
    source_axis = target_axis + shift
    offsets = np.repeat([0.0, 100.0, -50.0], [20, 2, 20])
    resampler = build_axis_resampler(target_axis, source_axis, "it", True)
    assert_allclose(resampler.transform((3 * source_axis + offsets)[None])[0], 3 * target_axis + offsets, atol=1e-10)


def test_axis_resampler_rejects_a_point_inside_a_gap_of_a_finer_source():
    source_axis = np.r_[-3.0:77, 84:170] + 0.25
    with pytest.raises(InputError, match="it lacks 1 of the 20 points that are needed, between 80 and 80"):
        build_axis_resampler(8 * np.arange(20.0), source_axis, "it", True)
