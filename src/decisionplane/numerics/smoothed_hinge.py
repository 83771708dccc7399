"""An approximate solution of a hinge problem, by Newton's method on a smoothed hinge loss.

The loss is quadratic in a band of margins around 1, and the band narrows as the iteration proceeds.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from decisionplane.numerics.interior_point import HingeProblem
from decisionplane.numerics.line_search import find_step_length
from decisionplane.numerics.normal_equations import NormalEquations
from decisionplane.numerics.operators import find_smallest_indices
from decisionplane.utils.arrays import Floats, Ints

_MAX_ITERATIONS = 30
_MIN_BAND_WIDTH = 1e-9
_MAX_BAND_WIDTH = 2.0
_BAND_SHRINK_FACTOR = 0.35
_SUBSAMPLE_STRIDE = 8
# The Hessian is estimated from about this many rows of the band per unknown.
_ROWS_PER_UNKNOWN = 10
# A ridge for linear programs, whose smoothed optimum may otherwise lie at infinity.
_PROXIMAL_REGULARIZATION = 0.03
# A row has high leverage if a step changes its margin by this multiple of the mean absolute change.
_HIGH_LEVERAGE_FACTOR = 8
# A step is recomputed if it changes the margin of a new high-leverage row by this multiple of the mean.
_REJECT_STEP_FACTOR = 5 * _HIGH_LEVERAGE_FACTOR


class SmoothedHingeEstimate(NamedTuple):
    """An approximate solution. The final band contains the rows whose margins are within `band_width` of 1.

    `high_leverage_rows` indexes the rows, such as outliers and rare categories, whose margins change far more per step
    than the others. They can become active from well outside the band.
    """

    parameters: Floats
    margins: Floats
    band_width: float
    high_leverage_rows: Ints
    iteration_count: int


def estimate_hinge_solution(problem: HingeProblem, band_row_count: int) -> SmoothedHingeEstimate:
    """Return an approximate solution of `problem`, narrowing the band until it contains `band_row_count` rows."""
    operator = problem.operator
    costs = problem.costs
    row_count, unknown_count = operator.shape
    v, margins, band_size = _initialise_estimate(problem, band_row_count)
    equations = NormalEquations(operator)
    proximal_ridge = _PROXIMAL_REGULARIZATION * float(costs.mean()) if problem.is_unpenalised else 0.0
    high_leverage_rows = np.zeros(0, np.intp)
    width = _MAX_BAND_WIDTH
    iteration_count = 0
    while iteration_count < _MAX_ITERATIONS and not (problem.is_unpenalised and margins.min() > 0):
        iteration_count += 1
        distances = np.abs(1 - margins)
        if band_size < row_count:
            target_width = float(np.partition(distances, band_size)[band_size])
            width = min(max(target_width, width / 100, _MIN_BAND_WIDTH), _MAX_BAND_WIDTH)

        curvature, sampled_rows = _estimate_curvature(
            costs, distances, width, high_leverage_rows, sample_size=_ROWS_PER_UNKNOWN * unknown_count
        )
        # The lasso term is approximated by a ridge that is reweighted at each iterate.
        ridge = problem.ridge + problem.lasso / (np.abs(v) + 0.03 * min(width, 1)) + proximal_ridge * width
        compute_gradient = partial(_compute_smoothed_gradient, costs, width)
        negative_gradient = -operator.rmatvec(compute_gradient(margins)) - ridge * v
        dv = equations.build_solver(curvature, ridge)(negative_gradient)
        decrement = float(dv @ negative_gradient)
        if not decrement > 0:
            break

        changes = operator.matvec(dv)
        if len(high_leverage_rows) < band_row_count:
            new_rows = _find_high_leverage_rows(changes, high_leverage_rows, max_rows=band_row_count // 2)
            high_leverage_rows = np.concatenate([high_leverage_rows, new_rows])
            if len(new_rows) and np.abs(changes[new_rows]).max() > _REJECT_STEP_FACTOR * np.abs(changes).mean():
                continue

        step_length = find_step_length(compute_gradient, margins, changes, ridge, v, dv, newton_decrement=decrement)
        v = v + step_length * dv
        margins = margins + step_length * changes
        rms_change = float(np.linalg.norm(changes[sampled_rows])) / len(sampled_rows) ** 0.5
        if band_size == band_row_count and step_length * rms_change < 0.3 * width and step_length > 0.2:
            break
        if step_length * rms_change < width:
            band_size = max(band_row_count, int(band_size * _BAND_SHRINK_FACTOR))
    return SmoothedHingeEstimate(v, margins, width, high_leverage_rows, iteration_count)


def _initialise_estimate(problem: HingeProblem, band_row_count: int) -> tuple[Floats, Floats, int]:
    """Return the initial parameters, their margins, and the initial number of rows in the band.

    A problem with many rows per unknown starts from the estimate for a subsample, and any other from zero.
    """
    row_count, unknown_count = problem.operator.shape
    if row_count <= _SUBSAMPLE_STRIDE * _ROWS_PER_UNKNOWN * unknown_count:
        return np.zeros(unknown_count), np.zeros(row_count), row_count
    # One row per stride, at a random offset: a fixed offset could alias with a periodic order of the classes.
    row_indices = np.arange(0, row_count - _SUBSAMPLE_STRIDE, _SUBSAMPLE_STRIDE)
    row_indices += np.random.default_rng(0).integers(_SUBSAMPLE_STRIDE, size=len(row_indices))
    subproblem = replace(
        problem, operator=problem.operator.take_rows(row_indices), costs=problem.costs[row_indices] * _SUBSAMPLE_STRIDE
    )
    v = estimate_hinge_solution(subproblem, max(len(row_indices) // 4, 4 * unknown_count)).parameters
    band_size = max(band_row_count, min(row_count // 4, 4 * band_row_count))
    return v, problem.operator.matvec(v), band_size


def _estimate_curvature(
    costs: Floats, distances: Floats, band_width: float, high_leverage_rows: Ints, sample_size: int
) -> tuple[Floats, Ints]:
    """Return each row's curvature, and the indices of the roughly `sample_size` rows that represent the band.

    `distances` holds |1 - margin|. A high-leverage row gets the curvature that stops a Newton step at its hinge.
    """
    band_rows = np.flatnonzero(distances <= max(band_width, distances.min()))
    stride = max(1, round(len(band_rows) / sample_size))
    sampled_rows = band_rows[::stride]
    curvature = np.zeros(len(costs))
    curvature[sampled_rows] = costs[sampled_rows] * (len(band_rows) / len(sampled_rows) / (2 * band_width))
    effective_widths = np.maximum(distances[high_leverage_rows], band_width)
    curvature[high_leverage_rows] = costs[high_leverage_rows] / (2 * effective_widths)
    return curvature, sampled_rows


def _find_high_leverage_rows(margin_changes: Floats, excluded_rows: Ints, max_rows: int) -> Ints:
    """Return the indices of at most `max_rows` rows, outside `excluded_rows`, whose margins change exceptionally."""
    magnitudes = np.abs(margin_changes)
    magnitudes[excluded_rows] = 0
    row_indices = np.flatnonzero(magnitudes > _HIGH_LEVERAGE_FACTOR * magnitudes.mean())
    if len(row_indices) <= max_rows:
        return row_indices
    return row_indices[find_smallest_indices(-magnitudes[row_indices], max_rows)]


def _compute_smoothed_gradient(costs: Floats, band_width: float, margins: Floats) -> Floats:
    """Return the derivative of each row's smoothed hinge loss with respect to its margin."""
    gradient: Floats = margins - (1 + band_width)
    gradient.clip(-2 * band_width, 0, out=gradient)
    gradient *= costs
    gradient *= 0.5 / band_width
    return gradient
