"""Scores of continuous predictions."""

import numpy as np

from decisionplane.utils.arrays import Floats


def compute_q2(observed: Floats, predicted: Floats, centred: Floats) -> Floats:
    """Return 1 - PRESS / SS. For training predictions, that is R2Y.

    Parameters
    ----------
    observed : ndarray of shape (n_samples, n_targets)
    predicted : ndarray of shape (..., n_samples, n_targets)
        The result has one value for each index of the leading axes.
    centred : ndarray of shape (n_samples, n_targets)
        `observed` minus its column means.
    """
    press = ((predicted - observed) ** 2).sum(axis=(-2, -1))
    return np.asarray(1 - compute_residual_fraction(press, centred))


def compute_residual_fraction(press: Floats | float, centred: Floats) -> Floats:
    """Return `press`, a residual sum of squares, divided by the sum of squares of the `centred` targets."""
    return np.asarray(press / (centred**2).sum())
