"""Class probabilities from the decision values of binary SVMs, consistent with the predicted class."""

import numpy as np
from scipy.special import expit, logsumexp, softmax

from decisionplane.model.predictors.combinations import build_class_pairs, infer_class_count
from decisionplane.solvers.calibration import enforce_predicted_argmax, fit_platt_parameters
from decisionplane.utils.arrays import Floats, Ints

_MAX_ITERATIONS = 100


def fit_platt_slope(decision_values: Floats, signs: Floats, sample_weights: Floats) -> float:
    """Return the slope of Platt's sigmoid, fitted to his smoothed targets for the classes in `signs` (-1 or 1).

    The sigmoid has no offset, so it is 0.5 at a decision value of 0 and never contradicts the predicted class.
    """
    is_positive = signs > 0
    class_totals = np.bincount(is_positive, sample_weights, 2)[is_positive.astype(int)]
    targets = (class_totals + 1) / (class_totals + 2)
    margins = signs * decision_values

    def evaluate_model(parameters: Floats) -> tuple[None, Floats]:
        # The loss is convex and its curvature decreases with the slope, so Newton steps from 0 need no damping.
        return None, expit(parameters[0] * margins)

    def compute_step(parameters: Floats, probabilities: Floats) -> tuple[Floats, bool]:
        negative_gradient = sample_weights @ ((targets - probabilities) * margins)
        curvature = sample_weights @ (probabilities * (1 - probabilities) * margins**2) + 1e-12
        step = negative_gradient / curvature
        slope = parameters[0] + step
        return np.array([-step]), step <= 1e-9 * slope or slope <= 0

    return fit_platt_parameters(evaluate_model, compute_step, np.zeros(1), _MAX_ITERATIONS)[0]


def compute_class_probabilities(log_odds: Floats, is_pairwise: bool, predicted_labels: Ints) -> Floats:
    """Return probabilities (n_rows, n_classes) from `log_odds` (n_rows, n_subproblems), largest at `predicted_labels`.

    Pairwise log-odds are coupled by the formula of Price, Knerr, Personnaz and Dreyfus (1995).
    """
    if is_pairwise:
        subproblems_by_class, signs_by_class = build_class_pairs(infer_class_count(log_odds.shape[1]))
        log_odds_against = [
            logsumexp(-log_odds[:, subproblems] * signs, axis=1)
            for subproblems, signs in zip(subproblems_by_class, signs_by_class, strict=True)
        ]
        log_probabilities = -np.logaddexp(0, np.column_stack(log_odds_against))
    else:
        log_probabilities = -np.logaddexp(0, -log_odds)
    return enforce_predicted_argmax(softmax(log_probabilities, axis=1), predicted_labels)
