"""Two overlapping normal classes, for which the Bayes decision rule is known."""

import numpy as np


def make_overlapping_classes(row_count, seed=0):
    """Return X and y of two unit normals at -1 and 1 in the first of three columns, so that the log odds are 2 x."""
    y = np.arange(row_count) % 2
    noise = np.random.default_rng(seed).normal(size=(row_count, 3))
    return noise + np.outer(2 * y - 1, [1, 0, 0]), y


def make_axis_points(positions):
    """Return rows at `positions` in the first column, and at 0 in the other two."""
    return np.outer(positions, [1.0, 0, 0])
