"""The float32 fast path of `KernelPredictor`, compared with its float64 scores."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import decisionplane as dp
from tests.helpers.synthetic_data import make_blobs

pytestmark = pytest.mark.usefixtures("two_blas_threads")


def bisect_boundary(predictor, inside, outside):
    """Return pairs of rows that closely bracket a decision boundary between `inside` and `outside`."""
    for _ in range(35):
        midpoints = (inside + outside) / 2
        midpoint_labels = predictor.compute_scores(midpoints).argmax(axis=1)
        inside_labels = predictor.compute_scores(inside).argmax(axis=1)
        is_inside = (midpoint_labels == inside_labels)[:, None]
        inside = np.where(is_inside, midpoints, inside)
        outside = np.where(is_inside, outside, midpoints)
    return inside, outside


@pytest.mark.parametrize("scheme", ["ovo", "ovr", "dag"])
@pytest.mark.parametrize("class_sizes", [(150, 150), (100, 100, 100)])
@pytest.mark.parametrize("estimator", [dp.KernelSVM(1e4), dp.NPPC(kernel="rbf")], ids=repr)
def test_predict_matches_scores_near_boundary(estimator, class_sizes, scheme):
    X, y = make_blobs(class_sizes, 4, separation=2)
    predictor = estimator.set_params(multiclass=scheme).fit(X, y).rule_
    inside, outside = bisect_boundary(predictor, X[: class_sizes[0]], X[-class_sizes[0] :])
    offsets = 1e3 * (outside - inside)
    rows = np.vstack([inside - offsets, outside + offsets, X, 1e30 * X])
    assert_array_equal(estimator.predict(rows), predictor.compute_scores(rows).argmax(axis=1))
