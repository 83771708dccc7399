"""The areas under ROC curves, and the Matthews correlation of the same scores."""

import numpy as np
import pytest
from sklearn.metrics import matthews_corrcoef, roc_auc_score

from decisionplane.metrics.classification import ConfusionMatrix
from decisionplane.metrics.roc import compute_roc_curves


def test_weighted_roc_areas_and_mcc_equal_sklearn():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=500)
    weights = rng.random(500)
    scores = (np.eye(3)[y] + rng.normal(size=(500, 3))).round(1)
    predicted_labels = scores.argmax(axis=1)
    expected_mcc = matthews_corrcoef(y, predicted_labels, sample_weight=weights)
    assert ConfusionMatrix.from_predictions(y, predicted_labels, weights, 3).mcc == pytest.approx(expected_mcc)
    for label, curve in enumerate(compute_roc_curves(scores, y, weights)):
        margin = scores[:, label] - np.delete(scores, label, axis=1).max(axis=1)
        assert curve.area == pytest.approx(roc_auc_score(y == label, margin, sample_weight=weights))
