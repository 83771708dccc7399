"""The spacing of a spectral axis: its gaps, and whether its points are evenly spaced up to rounding."""

from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from decisionplane.utils.arrays import Floats, Ints

# A gap exceeds this multiple of the nearby steps. One absent point doubles a step, and so can a rounded header.
_MIN_GAP_RATIO = 2.5
# On an irregular axis, that multiple grows by this factor times the median |log ratio| of consecutive steps.
_IRREGULARITY_FACTOR = 8.0
_NEARBY_STEP_COUNT = 5

# Limits on the range of an even axis's deviations from a straight line: in steps, and in units of its last digit.
_MAX_DEVIATION_IN_STEPS = 0.04
_MAX_DEVIATION_IN_DIGITS = 1.5
_MAX_DECIMALS = 6
_ROUNDING_SAMPLE_SIZE = 8
_MIN_ROUNDED_STEP_COUNT = 3


def is_uniform_axis(axis: Floats) -> bool:
    """Return whether `axis` ascends or descends in steps that are equal up to rounding, and so has no gap."""
    points = axis if axis[0] <= axis[-1] else axis[::-1]
    if not (np.diff(points) > 0).all():
        return False
    return _is_even(points, _fit_step(points)) and len(find_segment_bounds(points)) == 2


def find_segment_bounds(points: Floats) -> Ints:
    """Return the first index of each contiguous segment of the ascending `points`, followed by their number.

    A change of spacing, as between two detectors, is not a gap.
    """
    steps = np.diff(points)
    if len(steps) < 2:
        return np.array([0, len(points)])
    # The median step stands for the steps beyond the two ends.
    padded_steps = np.pad(steps, _NEARBY_STEP_COUNT, constant_values=np.median(steps))
    window_medians = np.median(sliding_window_view(padded_steps, _NEARBY_STEP_COUNT), axis=1)
    nearby_steps = np.maximum(window_medians[: len(steps)], window_medians[-len(steps) :])
    irregularity = np.median(np.abs(np.diff(np.log(steps))))
    is_gap = steps > (_MIN_GAP_RATIO + _IRREGULARITY_FACTOR * irregularity) * nearby_steps
    return np.concatenate([[0], np.flatnonzero(is_gap) + 1, [len(points)]])


def convert_to_step_units(points: Floats, segment_bounds: Ints) -> Floats:
    """Return the ascending `points` in units of the mean step of their longest segment, starting at 0.

    The points of a segment that is even up to rounding become exactly even, and integers if it has that mean step.
    """
    segments = [points[start:stop] for start, stop in pairwise(segment_bounds)]
    unit = _fit_step(max(segments, key=len))
    converted_segments = []
    for segment in segments:
        relative_points = (segment - segment[0]) / unit
        for step in (unit, _fit_step(segment)):
            if _is_even(segment, step):
                relative_points = step / unit * np.arange(len(segment))
                break
        converted_segments.append(relative_points + (segment[0] - points[0]) / unit)
    return np.concatenate(converted_segments)


def _fit_step(points: Floats) -> float:
    """Return the least-squares slope of `points` against their indices, or 1 for a single point."""
    if len(points) == 1:
        return 1.0
    centred_indices = np.arange(len(points)) - (len(points) - 1) / 2
    return float(centred_indices @ (points - points[0]) / (centred_indices @ centred_indices))


def _is_even(points: Floats, step: float) -> bool:
    """Return whether `points` are `step` apart, up to the rounding of their column names."""
    deviations = points - step * np.arange(len(points))
    tolerance = max(_MAX_DEVIATION_IN_STEPS * step, _MAX_DEVIATION_IN_DIGITS * _estimate_rounding_unit(points))
    return bool(np.ptp(deviations) <= tolerance)


def _estimate_rounding_unit(points: Floats) -> float:
    """Return the value, at most 1, of the last decimal digit of `points`, or 0 if they do not appear to be rounded."""
    # With a fixed number of significant digits, the largest points have the fewest decimals.
    largest_points = np.sort(np.abs(points))[-_ROUNDING_SAMPLE_SIZE:]
    for decimals in range(_MAX_DECIMALS + 1):
        if np.array_equal(largest_points.round(decimals), largest_points):
            unit = 10.0**-decimals
            # Where nearly every step is one unit, a longer one is an absent point rather than a rounding error.
            long_step_count = (np.diff(points) > 1.5 * unit).sum()
            return 0.0 if 0 < long_step_count < _MIN_ROUNDED_STEP_COUNT else unit
    return 0.0
