"""Confusion matrices, Wilson intervals and permutation p-values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from decisionplane.metrics.classification import (
    ConfusionMatrix,
    compute_p_value,
    compute_wilson_interval,
    widen_for_small_classes,
)


def test_confusion_matrix_metrics_match_known_values():
    confusion_matrix = ConfusionMatrix(np.array([[45.0, 5], [4, 6]]))
    assert_allclose(confusion_matrix.sensitivity, [0.9, 0.6])
    assert_allclose(confusion_matrix.specificity, [0.6, 0.9])
    assert_allclose(confusion_matrix.precision, [45 / 49, 6 / 11])
    assert confusion_matrix.balanced_accuracy == pytest.approx(0.75)
    assert confusion_matrix.accuracy == pytest.approx(0.85)


def test_confusion_matrix_of_a_constant_prediction_has_chance_score_and_undefined_precision():
    confusion_matrix = ConfusionMatrix.from_predictions(
        labels=np.array([0, 0, 0, 1, 2]), predicted=np.zeros(5, int), weights=np.ones(5), n_classes=3
    )
    assert confusion_matrix.balanced_accuracy == pytest.approx(1 / 3)
    assert np.isnan(confusion_matrix.precision[1:]).all()


@pytest.mark.parametrize(("class_sizes", "sensitivities"), [([5, 200], [0.6, 0.99]), ([3, 99, 99, 99], [0.5, 1, 1, 1])])
def test_interval_covers_truth_when_small_class_has_lower_sensitivity(class_sizes, sensitivities):
    rng = np.random.default_rng(0)
    covered = []
    for correct_counts in rng.binomial(class_sizes, sensitivities, (300, len(class_sizes))):
        matrix = ConfusionMatrix(np.diag(correct_counts) + np.roll(np.diag(class_sizes - correct_counts), 1, axis=1))
        pooled_interval = compute_wilson_interval(matrix.balanced_accuracy, matrix.effective_sample_size)
        intervals = pooled_interval, widen_for_small_classes(pooled_interval, matrix)
        covered.append([lower <= np.mean(sensitivities) <= upper for lower, upper in intervals])
    pooled_coverage, widened_coverage = np.mean(covered, axis=0)
    assert pooled_coverage < 0.9
    assert widened_coverage >= 0.95


def test_wilson_interval_matches_known_values():
    assert compute_wilson_interval(0.9, 50) == pytest.approx((0.786398, 0.956524), abs=1e-6)
    assert compute_wilson_interval(1, 20) == pytest.approx((0.838875, 1), abs=1e-6)


def test_p_value_counts_ties_and_nan_against_significance():
    assert compute_p_value(np.array([0.3, 0.1 + 0.2, 0.3 - 1e-15, np.nan, 0.2])) == 4 / 5
