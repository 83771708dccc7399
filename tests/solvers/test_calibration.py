"""Calibration of class scores."""

import numpy as np
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression

from decisionplane.solvers.calibration import fit_softmax_calibration
from tests.helpers.overlapping_classes import make_overlapping_classes


def test_softmax_calibration_equals_logistic_regression():
    X, y = make_overlapping_classes(20_000)
    slope, offsets = fit_softmax_calibration(X[:, :1] * [0, 1], y, np.ones(len(y)), 1e-6)
    reference = LogisticRegression(alpha=1e-9, tol=1e-10).fit(X[:, :1], y)
    assert_allclose([slope, np.diff(offsets)[0]], [reference.coef_[0, 0], reference.intercept_[0]], atol=2e-3)
