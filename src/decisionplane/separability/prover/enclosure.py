"""A proof that two convex hulls intersect, from rigorous bounds on the rounding errors of a floating-point solution."""

import numpy as np

from decisionplane.utils.arrays import EPS, Floats

# Exceeds any underflow error, and the distance from a subnormal float to its decimal.
_UNDERFLOW_BOUND = 1e-300
_MAX_CONTRACTION = 0.4


def prove_positive_weights(points: Floats, signs: Floats) -> Floats | None:
    """Return provably positive weights under which both classes of `points` have the same mean.

    `points` has shape (d + 2, d), and `signs` is +1 or -1 for each point's class. The weights u solve a square system
    A u = e, where e is the last unit vector. If R approximates the inverse of A and |I - R A| <= c < 1, then A is
    non-singular and the error of any u is at most |R (e - A u)| / (1 - c).

    Return None if some weight is not proved positive, which does not show that the hulls are disjoint.
    """
    point_count = len(points)
    with np.errstate(all="ignore"):
        shifted_points = points - points[0]
        system = np.vstack([(shifted_points * signs[:, None]).T, signs, np.ones(point_count)])
        # Covers each value's distance from its decimal, the rounding of its shift, and its part in any product's error.
        entry_errors = (point_count + 4) * EPS * np.abs(system)
        entry_errors[:-2] += EPS * np.abs(points.T) + _UNDERFLOW_BOUND
        try:
            inverse = np.linalg.inv(system)
        except np.linalg.LinAlgError:
            return None
        weights = inverse[:, -1]
        abs_inverse = np.abs(inverse)
        contraction = np.abs(np.eye(point_count) - inverse @ system).sum(axis=1)
        contraction += abs_inverse @ entry_errors.sum(axis=1)
        residual = np.abs(system @ weights - np.eye(point_count)[-1])
        residual_bound = residual + entry_errors @ np.abs(weights) + _UNDERFLOW_BOUND
        # 1 / (1 - c) is under 2. The other factor of 2 covers the rounding of these bounds themselves.
        is_proved = contraction.max() < _MAX_CONTRACTION and weights.min() > 4 * (abs_inverse @ residual_bound).max()
    return weights if is_proved else None
