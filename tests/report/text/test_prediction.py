"""The summary that follows a batch of predictions."""

import numpy as np

import decisionplane as dp
from decisionplane.report.text.prediction import PredictionSummary
from tests.helpers.overlapping_classes import make_overlapping_classes
from tests.helpers.studies import run_single_repeat_study


def summarise_predictions(model, X, y=None):
    """Return the summary of the predictions of `model` for `X`, on one line."""
    data = dp.Dataset(X, y)
    summary = PredictionSummary(model)
    summary.add_chunk(data, model.assess(data))
    return " ".join(summary.format_lines())


def test_prediction_summary_reports_accuracy_and_drift():
    model = run_single_repeat_study(*make_overlapping_classes(4000), method="lda", recipe="none").model
    X, y = make_overlapping_classes(200, seed=2)
    accuracy = (model.predict(X) == y).mean()
    assert f"balanced accuracy {100 * accuracy:.1f} %" in summarise_predictions(model, X, y.astype(str))
    for row_count in range(2, 400, 7):
        X_undrifted, _ = make_overlapping_classes(row_count, seed=row_count)
        assert "drifted" not in summarise_predictions(model, X_undrifted[::2])
    assert "drifted" in summarise_predictions(model, X + np.array([0, 2.5, 0]))
