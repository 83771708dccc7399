"""The compiled loop that scores every label permutation and setting on one chunk of held-out rows."""

import numpy as np

from decisionplane.numerics.jit import compile_with_numba
from decisionplane.solvers.linear.class_means import ABSENT_CLASS_SCORE
from decisionplane.utils.arrays import Floats, Ints

# The width of the smoothed step function, as a fraction of the mean absolute margin.
_RELATIVE_STEP_WIDTH = 0.25


@compile_with_numba
def accumulate_scores(
    contrasts: Floats,
    offsets: Floats,
    labels: Ints,
    row_weights: Floats,
    class_totals: Floats,
    class_weights: Floats,
    out: Floats,
) -> None:
    """Fill `out`, of shape (n_permutations, n_settings, 2), with a smooth loss and the weight of the correct rows.

    `contrasts` and `offsets` are those of a `ContrastScores`. `labels` has shape (n_permutations, n_rows), and
    `class_totals`, of shape (n_permutations, n_classes), holds each class's total row weight in the held-out fold.

    A row's margin m is the score of its class minus the highest other score. Error counts are too coarse to rank a
    hundred candidates, so the loss replaces the step at m = 0 by (1 - m / (|m| + h)) / 2. The width h is proportional
    to the candidate's mean absolute margin, which makes methods with different score scales comparable. The loss
    weights the classes by `class_totals`, so it depends on no label outside the fold.
    """
    permutation_count, setting_count, contrast_count, row_count = contrasts.shape
    margins = np.empty(row_count)
    max_other_scores = np.empty(row_count)
    loss_weights = np.empty(row_count)
    accuracy_weights = np.empty(row_count)
    for permutation in range(permutation_count):
        total_weight = 0.0
        for i in range(row_count):
            label = labels[permutation, i]
            accuracy_weights[i] = row_weights[i] * class_weights[label]
            loss_weights[i] = (
                row_weights[i] / class_totals[permutation, label]
                if offsets[permutation, 0, label] > ABSENT_CLASS_SCORE
                else 0.0
            )
            total_weight += loss_weights[i]
        for setting in range(setting_count):
            # Until the subtraction below, `margins` holds the score of each row's class.
            reference_score = offsets[permutation, setting, 0]
            for i in range(row_count):
                margins[i] = reference_score
                max_other_scores[i] = -np.inf if labels[permutation, i] == 0 else reference_score
            for k in range(contrast_count):
                offset = offsets[permutation, setting, k + 1]
                for i in range(row_count):
                    score = contrasts[permutation, setting, k, i] + offset
                    is_true_class = labels[permutation, i] == k + 1
                    max_other_score = max_other_scores[i]
                    margins[i] = score if is_true_class else margins[i]
                    max_other_scores[i] = score if (score > max_other_score) & (not is_true_class) else max_other_score
            abs_margin_sum = 0.0
            correct_weight = 0.0
            for i in range(row_count):
                margin = margins[i] - max_other_scores[i]
                margins[i] = margin
                abs_margin_sum += loss_weights[i] * abs(margin)
                correct_weight += accuracy_weights[i] * (margin > 0)
            soft_sign_sum = -total_weight
            if abs_margin_sum > 0:
                step_width = _RELATIVE_STEP_WIDTH * abs_margin_sum / total_weight
                soft_sign_sum = 0.0
                for i in range(row_count):
                    soft_sign_sum += loss_weights[i] * margins[i] / (abs(margins[i]) + step_width)
            out[permutation, setting, 0] = (total_weight - soft_sign_sum) / (2 * (contrast_count + 1))
            out[permutation, setting, 1] = correct_weight
