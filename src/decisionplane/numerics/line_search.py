"""The line search along a Newton direction, for a convex loss of the scores plus a ridge penalty."""

from collections.abc import Callable

import numpy as np

from decisionplane.utils.arrays import Floats

# The constant of the strong Wolfe curvature condition.
_CURVATURE_TOLERANCE = 0.2
_MAX_TRIALS = 40
# Safeguards on the position of a secant step within the bracket.
_MIN_BRACKET_FRACTION = 0.05
_MAX_BRACKET_FRACTION = 0.9
_MAX_EXPANSION = 4


def find_step_length(
    compute_gradient: Callable[[Floats], Floats],
    scores: Floats,
    score_direction: Floats,
    ridge: Floats,
    v: Floats,
    dv: Floats,
    newton_decrement: float,
) -> float:
    """Return a step length along `dv`, 1 if possible, at which the directional derivative is nearly 0.

    The derivative at length 0 is -`newton_decrement`. `score_direction` is the change of `scores` per unit length,
    and `compute_gradient` maps scores to the gradient of the loss. If no trial is accepted, return the last length at
    which the derivative was negative.
    """
    penalty_slope = float(np.vdot(ridge * v, dv))
    penalty_curvature = float(np.vdot(ridge * dv, dv))
    lower, lower_slope = 0.0, -newton_decrement
    # An upper end of 0 means that the minimum is not bracketed yet.
    upper, upper_slope = 0.0, 0.0
    length = 1.0
    for _ in range(_MAX_TRIALS):
        loss_slope = float(np.vdot(score_direction, compute_gradient(scores + length * score_direction)))
        slope = penalty_slope + length * penalty_curvature + loss_slope
        if abs(slope) <= _CURVATURE_TOLERANCE * newton_decrement:
            return length
        if slope < 0:
            lower, lower_slope = length, slope
        else:
            upper, upper_slope = length, slope
        if upper:
            secant_fraction = lower_slope / (lower_slope - upper_slope)
            length = lower + (upper - lower) * min(max(secant_fraction, _MIN_BRACKET_FRACTION), _MAX_BRACKET_FRACTION)
        else:
            length *= newton_decrement / max(newton_decrement + slope, newton_decrement / _MAX_EXPANSION)
    return lower
