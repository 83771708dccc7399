"""Receiver operating characteristic (ROC) curves of each class against the rest."""

from typing import NamedTuple

import numpy as np

from decisionplane.utils.arrays import Floats, Ints, Mask, safe_divide

_MAX_POINTS = 200


class ROCCurve(NamedTuple):
    """Up to `_MAX_POINTS` points of a ROC curve, and the area under the full curve."""

    false_positive_rate: Floats
    true_positive_rate: Floats
    area: float


def compute_roc_curves(scores: Floats, labels: Ints, weights: Floats) -> list[ROCCurve]:
    """Return a weighted ROC curve for each class, with rows ranked by its margin over the best other class.

    `scores` has shape (n_rows, n_classes).
    """
    second_best, best = np.sort(scores, axis=1)[:, -2:].T
    curves = []
    for label, class_scores in enumerate(scores.T):
        margins = class_scores - np.where(class_scores == best, second_best, best)
        curves.append(_compute_roc_curve(margins, labels == label, weights))
    return curves


def _compute_roc_curve(margins: Floats, is_positive: Mask, weights: Floats) -> ROCCurve:
    """Return the curve with a threshold at each distinct margin, subsampled evenly along its length if it is long."""
    order = np.argsort(-margins)
    is_last_of_tie = np.diff(margins[order], append=-np.inf) < 0

    def compute_rates(row_mask: Mask) -> Floats:
        totals = np.append(0, (weights * row_mask)[order].cumsum()[is_last_of_tie])
        return safe_divide(totals, totals[-1:], np.nan)

    false_positive_rate = compute_rates(~is_positive)
    true_positive_rate = compute_rates(is_positive)
    area = float(np.trapezoid(true_positive_rate, false_positive_rate))
    point_count = len(false_positive_rate)
    if point_count <= _MAX_POINTS:
        return ROCCurve(false_positive_rate, true_positive_rate, area)
    path_lengths = false_positive_rate + true_positive_rate
    indices = np.searchsorted(path_lengths, np.linspace(0, 2, _MAX_POINTS))
    indices = np.unique(indices.clip(max=point_count - 1))
    return ROCCurve(false_positive_rate[indices], true_positive_rate[indices], area)
