"""Platt scaling: calibration of held-out scores into class probabilities."""

from collections.abc import Callable

import numpy as np

from decisionplane.utils.arrays import Floats, Ints, compute_log_sum_exp

_MAX_ITERATIONS = 30
_MIN_SLOPE = 1e-3
_MIN_STEP = 1e-9
_SLOPE_PENALTY = 1e-6
# The amount by which the predicted class's probability is raised to break a tie.
_TIE_BREAK = 1e-12


def fit_platt_parameters(
    evaluate_model: Callable[[Floats], tuple[float | None, Floats]],
    compute_step: Callable[[Floats, Floats], tuple[Floats, bool]],
    parameters: Floats,
    max_iterations: int,
) -> tuple[float, Floats]:
    """Return the slope, at least `_MIN_SLOPE`, and the offsets that minimise a Platt loss, by damped Newton steps.

    `parameters` is the starting point: the slope, then any offsets. `evaluate_model(parameters)` returns the loss, or
    None if steps need no damping, and the probabilities. `compute_step(parameters, probabilities)` returns the step
    to subtract, and whether it is the last.
    """
    loss, probabilities = evaluate_model(parameters)
    for _ in range(max_iterations):
        step, is_last = compute_step(parameters, probabilities)
        if is_last:
            parameters = parameters - step
            break
        trial_loss, probabilities = evaluate_model(parameters - step)
        while loss is not None and trial_loss is not None and trial_loss > loss and np.abs(step).max() > _MIN_STEP:
            step /= 2
            trial_loss, probabilities = evaluate_model(parameters - step)
        parameters = parameters - step
        loss = trial_loss
    return max(float(parameters[0]), _MIN_SLOPE), parameters[1:]


def fit_softmax_calibration(
    scores: Floats, labels: Ints, sample_weights: Floats, offset_penalty: float
) -> tuple[float, Floats]:
    """Return the slope and offsets that minimise the cross-entropy of softmax(slope * scores + offsets).

    `scores` has shape (n_rows, n_classes). `sample_weights` are sample counts. `offset_penalty` is a ridge penalty on
    the offsets. The targets are smoothed away from 0 and 1, after Platt, so that the slope is finite even if no row is
    misclassified.
    """
    class_count = scores.shape[1]
    smoothing = 1 / (sample_weights.sum() + 2)
    targets = np.where(labels[:, None] == np.arange(class_count), 1 - smoothing, smoothing / (class_count - 1))
    penalties = np.append(_SLOPE_PENALTY, np.full(class_count, offset_penalty))

    def evaluate_model(parameters: Floats) -> tuple[float, Floats]:
        log_probabilities = parameters[0] * scores + parameters[1:]
        log_probabilities -= compute_log_sum_exp(log_probabilities)
        log_likelihood = np.einsum("i,ik,ik->", sample_weights, targets, log_probabilities)
        return float(penalties @ parameters**2 / 2 - log_likelihood), np.exp(log_probabilities)

    def compute_step(parameters: Floats, probabilities: Floats) -> tuple[Floats, bool]:
        weighted = sample_weights[:, None] * probabilities
        centred_scores = scores - np.einsum("ik,ik->i", probabilities, scores)[:, None]
        residuals = weighted - sample_weights[:, None] * targets
        gradient = np.append(np.vdot(residuals, scores), residuals.sum(axis=0)) + penalties * parameters
        hessian = np.diag(penalties + np.append(np.vdot(weighted, centred_scores**2), weighted.sum(axis=0)))
        hessian[0, 1:] = hessian[1:, 0] = (weighted * centred_scores).sum(axis=0)
        hessian[1:, 1:] -= weighted.T @ probabilities
        step = np.linalg.solve(hessian, gradient)
        if gradient @ step < 1e-10 * sample_weights.sum():
            return np.zeros_like(step), True
        return step, False

    initial_parameters = np.append(1.0, np.zeros(class_count))
    return fit_platt_parameters(evaluate_model, compute_step, initial_parameters, _MAX_ITERATIONS)


def enforce_predicted_argmax(probabilities: Floats, predicted_labels: Ints) -> Floats:
    """Modify `probabilities` in place so that each row's argmax is its entry in `predicted_labels`, and return it."""
    for row in np.flatnonzero(probabilities.argmax(axis=1) != predicted_labels):
        _pool_with_higher_classes(probabilities[row], predicted_labels[row])
    return probabilities


def _pool_with_higher_classes(probabilities: Floats, predicted_label: int) -> None:
    """Make `predicted_label` the argmax of one row by the smallest change: averaging it with the highest classes."""
    other_classes = np.delete(np.arange(len(probabilities)), predicted_label)
    other_classes = other_classes[np.argsort(-probabilities[other_classes])]
    pooled_sums = probabilities[predicted_label] + probabilities[other_classes].cumsum()
    pooled_means = pooled_sums / np.arange(2, len(probabilities) + 1)
    next_probabilities = np.append(probabilities[other_classes[1:]], 0)
    pooled_count = 1 + int(np.argmax(pooled_means >= next_probabilities))
    mean = pooled_means[pooled_count - 1]
    probabilities[other_classes[:pooled_count]] = mean - _TIE_BREAK / pooled_count
    probabilities[predicted_label] = mean + _TIE_BREAK
