"""Spectral axes (wavelengths, wavenumbers, masses): parsing from column names, and resampling between axes."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np

from decisionplane.data.axis_spacing import find_segment_bounds
from decisionplane.data.columns import parse_number
from decisionplane.data.units import AXIS_UNIT_PATTERN, parse_axis_unit
from decisionplane.exceptions import InputError
from decisionplane.utils.arrays import Floats, Ints, normalise_columns

MIN_AXIS_POINTS = 15
# The groups are the prefix, the number and the unit.
_POSITION_PATTERN = re.compile(
    rf"(m/z|[a-z]{{1,10}})?[ _.]?(-?\d+(?:[.,]\d*)?(?:e[-+]?\d+)?)[ _.]?[(\[]?({AXIS_UNIT_PATTERN})?[)\]]?", re.I
)
# Integers after the prefix "x" that start below this value are column numbers.
_MIN_X_PREFIXED_POSITION = 10
_MIN_PREFIXED_POSITION = 190
_MIN_NEIGHBOUR_CORRELATION = 0.5
# Limits on the offset of the nearest source point, in steps of the target axis.
_MAX_EQUAL_OFFSET = 1e-3
_MAX_ROUNDING_OFFSET = 0.5
_MAX_INTERPOLATION_OFFSET = 0.65
_MAX_EXTRAPOLATION_OFFSET = 0.99
# The mean of rounding errors is below this fraction of their maximum.
_MAX_ROUNDING_BIAS = 0.3
_MAX_ROUNDED_DECIMALS = 6
_NODE_COUNT = 4


class AxisPosition(NamedTuple):
    """A column name parsed into a position on an axis, a lower-case prefix and a unit."""

    value: float
    prefix: str = ""
    unit: str = ""


def parse_axis_position(name: str) -> AxisPosition | None:
    """Return the position in a column name such as "950", "X950" or "950 nm", or None if it has none."""
    value = parse_number(name)
    if value is not None:
        return AxisPosition(value)
    match = _POSITION_PATTERN.fullmatch(name)
    if not match:
        return None
    prefix, number, unit = match.groups(default="")
    value = parse_number(number)
    if value is None:
        return None
    return AxisPosition(value, prefix.lower(), parse_axis_unit(unit or prefix))


def find_axes(names: Sequence[str]) -> list[dict[int, AxisPosition]]:
    """Return each axis in `names` as a mapping from column index to position. An axis has one prefix and unit."""
    candidates: defaultdict[tuple[str, str], dict[int, AxisPosition]] = defaultdict(dict)
    for column, name in enumerate(names):
        position = parse_axis_position(name)
        if position is not None:
            candidates[position.prefix, position.unit][column] = position
    return [
        positions
        for (prefix, unit), positions in candidates.items()
        if _is_axis(prefix, unit, {position.value for position in positions.values()})
    ]


def _is_axis(prefix: str, unit: str, values: set[float]) -> bool:
    """Return whether names with this `prefix`, `unit` and these `values` are an axis, unlike X1, X2, ..."""
    if len(values) < MIN_AXIS_POINTS:
        return False
    if not prefix or unit:
        return True
    if prefix == "x":
        are_integers = all(value.is_integer() for value in values)
        return not (are_integers and min(values) < _MIN_X_PREFIXED_POSITION)
    # Other prefixes also occur in the IDs of compounds and genes, so the values must be large and evenly spaced.
    if min(values) < _MIN_PREFIXED_POSITION:
        return False
    steps = np.diff(sorted(values))
    median_step = np.median(steps)
    return bool(np.median(np.abs(steps / median_step - 1)) < 0.1 and steps.min() > 0.5 * median_step)


def parse_axis(names: Sequence[str]) -> Floats | None:
    """Return the position of each of `names`, or None unless all are distinct positions on one axis."""
    if not names or parse_axis_position(names[0]) is None:
        return None
    axes = find_axes(names)
    if not axes:
        return None
    values = [position.value for position in axes[0].values()]
    return np.array(values) if len(set(values)) == len(names) else None


def format_axis_names(axis: Floats) -> tuple[str, ...]:
    """Return a column name for each position in `axis`."""
    return tuple(f"{value:.12g}" for value in axis.tolist())


def is_continuous(X: Floats, axis: Floats | None) -> bool:
    """Return whether adjacent columns on `axis` are correlated, as in a spectrum and unlike masses or bins."""
    if axis is None:
        return False
    normalised = normalise_columns(X[:, np.argsort(axis)])
    correlations = np.einsum("ij,ij->j", normalised[:, 1:], normalised[:, :-1])
    return bool(np.median(correlations) > _MIN_NEIGHBOUR_CORRELATION)


class AxisResampler(NamedTuple):
    """A linear map from source columns to target columns.

    Attributes
    ----------
    nearest_indices : ndarray of shape (n_targets,)
        The nearest source column, which is copied if `weights` is None.
    neighbour_indices, weights : ndarray of shape (n_targets, n_neighbours), or None
        The source columns and the coefficients of the interpolation.
    """

    nearest_indices: Ints
    neighbour_indices: Ints | None = None
    weights: Floats | None = None

    def transform(self, X: Floats) -> Floats:
        """Return the rows of `X` on the target axis."""
        if self.neighbour_indices is None or self.weights is None:
            return X.take(self.nearest_indices, axis=1)
        terms = zip(self.neighbour_indices.T, self.weights.T, strict=True)
        return np.asarray(sum(X.take(columns, axis=1) * weights for columns, weights in terms))


def build_axis_resampler(
    target_axis: Floats, source_axis: Floats, source: str, is_continuous_curve: bool
) -> AxisResampler:
    """Return a resampler that selects the points of `target_axis`, or interpolates them if `is_continuous_curve`.

    No value is interpolated across a gap in `source_axis`.
    Raise `InputError`, which names `source`, if a target point has no point of `source_axis` close enough.
    """
    source_order = np.argsort(source_axis)
    source_points = source_axis[source_order]
    target_ranks = np.argsort(np.argsort(target_axis))
    target_steps = np.diff(np.sort(target_axis))
    left_steps = np.append(target_steps[0], target_steps)
    right_steps = np.append(target_steps, target_steps[-1])
    local_steps = np.minimum(left_steps, right_steps)[target_ranks]

    right_indices = np.searchsorted(source_points, target_axis).clip(1, len(source_points) - 1)
    is_left_nearer = target_axis - source_points[right_indices - 1] < source_points[right_indices] - target_axis
    nearest_indices = right_indices - is_left_nearer
    nearest_points = source_points[nearest_indices]
    offsets = np.abs(nearest_points - target_axis) / local_steps
    max_offset = offsets.max()
    if max_offset <= _MAX_EQUAL_OFFSET or (
        max_offset < _MAX_ROUNDING_OFFSET and _is_rounded_copy(target_axis, nearest_points)
    ):
        return AxisResampler(source_order[nearest_indices])

    segment_bounds = find_segment_bounds(source_points)
    segment_indices = np.searchsorted(segment_bounds, nearest_indices, side="right") - 1
    first_indices = segment_bounds[segment_indices]
    last_indices = segment_bounds[segment_indices + 1] - 1
    is_outside = (target_axis < source_points[first_indices]) | (target_axis > source_points[last_indices])
    if is_continuous_curve:
        is_absent = offsets > np.where(is_outside, _MAX_EXTRAPOLATION_OFFSET, _MAX_INTERPOLATION_OFFSET)
        # A finer source is not extrapolated into a gap by more than its own step either.
        is_in_gap = is_outside & (target_axis > source_points[0]) & (target_axis < source_points[-1])
        inner_indices = np.where(target_axis < nearest_points, nearest_indices + 1, nearest_indices - 1)
        source_steps = np.abs(source_points[inner_indices.clip(first_indices, last_indices)] - nearest_points)
        is_too_far = np.abs(target_axis - nearest_points) > _MAX_EXTRAPOLATION_OFFSET * source_steps
        is_absent |= is_in_gap & is_too_far & (offsets > _MAX_EQUAL_OFFSET)
    else:
        is_absent = offsets > _MAX_EQUAL_OFFSET
    if is_absent.any():
        absent_points = target_axis[is_absent]
        raise InputError(
            f"{source} lacks {len(absent_points):,} of the {len(target_axis):,} points that are needed, between "
            f"{absent_points.min():g} and {absent_points.max():g}. It runs from {_describe_axis(source_points)}, "
            f"against {_describe_axis(np.sort(target_axis))}. Measure the same range, at the same resolution."
        )
    neighbour_indices, weights = _compute_lagrange_weights(
        target_axis, source_points, right_indices, first_indices, last_indices
    )
    return AxisResampler(source_order[nearest_indices], source_order[neighbour_indices], weights)


def _describe_axis(sorted_points: Floats) -> str:
    return f"{sorted_points[0]:g} to {sorted_points[-1]:g} in steps of {np.median(np.diff(sorted_points)):.3g}"


def _is_rounded_copy(first: Floats, second: Floats) -> bool:
    """Return whether one axis equals the other rounded to fewer decimals."""
    differences = first - second
    max_difference = np.abs(differences).max()
    # Rounding errors have a mean near zero, unlike a shift.
    is_unbiased = abs(differences.mean()) < _MAX_ROUNDING_BIAS * max_difference
    return bool(is_unbiased) and any(
        max_difference <= 0.5001 * 10.0**-decimals and np.array_equal(axis.round(decimals), axis)
        for decimals in range(_MAX_ROUNDED_DECIMALS + 1)
        for axis in (first, second)
    )


def _compute_lagrange_weights(
    target_axis: Floats, source_points: Floats, right_indices: Ints, first_indices: Ints, last_indices: Ints
) -> tuple[Ints, Floats]:
    """Return the indices and weights of four `source_points`, from `first_indices` to `last_indices`, for each target.

    Interpolation is cubic, which attenuates a peak less than linear interpolation. A target beyond its segment is
    extrapolated linearly from the two nearest points. An unused entry repeats an index, with the weight 0.
    """
    is_outside = (target_axis < source_points[first_indices]) | (target_axis > source_points[last_indices])
    node_counts = np.minimum(np.where(is_outside, 2, _NODE_COUNT), last_indices - first_indices + 1)
    start_indices = (right_indices - node_counts // 2).clip(first_indices, last_indices + 1 - node_counts)
    is_used = np.arange(_NODE_COUNT) < node_counts[:, None]
    indices = start_indices[:, None] + np.arange(_NODE_COUNT) * is_used
    nodes = source_points[indices]
    weights = is_used.astype(float)
    for node, other_node in permutations(range(_NODE_COUNT), 2):
        rows = is_used[:, node] & is_used[:, other_node]
        other_points = nodes[rows, other_node]
        weights[rows, node] *= (target_axis[rows] - other_points) / (nodes[rows, node] - other_points)
    return indices, weights
