"""Logistic regression: with a ridge penalty, by maximum likelihood, or with Firth's correction."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from decisionplane.model.predictors.linear import LinearPredictor
from decisionplane.numerics.kesler import prepend_reference_class
from decisionplane.numerics.newton import minimise_smooth_loss
from decisionplane.numerics.operators import DesignOperator
from decisionplane.numerics.reparametrization import Reparametrization
from decisionplane.numerics.status import SolverStatus, Termination
from decisionplane.utils.arrays import Floats, Ints, compute_squared_norms, make_row_blocks

_ACCEPTED_GAP = 1e-9
_MAX_FIRTH_ITERATIONS = 500
_FIRTH_STEP_TOLERANCE = 1e-9
_FIRTH_STEP_LENGTHS = 4.0 ** -np.arange(-1, 8)
_ANDERSON_HISTORY_SIZE = 6


class LogisticSolution(NamedTuple):
    """A fitted logistic model. The softmax of the scores of `planes` gives the class probabilities."""

    planes: LinearPredictor
    status: SolverStatus


@dataclass(frozen=True, eq=False)
class BinomialLoss:
    """The `SmoothLoss` sum costs_i ln(1 + exp(-m_i)), whose scores m are the signed margins of two classes."""

    costs: Floats

    def compute_value(self, scores: Floats) -> float:
        return float(self.costs @ (np.log1p(np.exp(-np.abs(scores))) - np.minimum(scores, 0)))

    def compute_gradient(self, scores: Floats) -> Floats:
        # exp overflows just above 709.
        gradient: Floats = -self.costs / (1 + np.exp(np.minimum(scores, 700)))
        return gradient

    def compute_curvature(self, scores: Floats) -> tuple[Floats, None]:
        odds = np.exp(-np.minimum(np.abs(scores), 300))
        return self.costs * odds / (1 + odds) ** 2, None


@dataclass(frozen=True, eq=False)
class MultinomialLoss:
    """The `SmoothLoss` that sums `costs` times the softmax cross-entropy of (n_samples, n_classes) scores."""

    labels: Ints
    costs: Floats

    def compute_value(self, scores: Floats) -> float:
        max_scores = scores.max(axis=1)
        true_scores = scores[np.arange(len(scores)), self.labels]
        log_normalisers = np.log(np.exp(scores - max_scores[:, None]).sum(axis=1))
        return float(self.costs @ (log_normalisers + (max_scores - true_scores)))

    def compute_gradient(self, scores: Floats) -> Floats:
        gradient = compute_softmax(scores)
        true_entries = (np.arange(len(scores)), self.labels)
        # Summing the other classes' probabilities avoids the cancellation in p - 1.
        gradient[true_entries] = 0
        gradient[true_entries] = -gradient.sum(axis=1)
        gradient *= self.costs[:, None]
        return gradient

    def compute_curvature(self, scores: Floats) -> tuple[Floats, Floats]:
        probabilities = compute_softmax(scores)
        return self.costs[:, None] * probabilities, np.sqrt(self.costs)[:, None] * probabilities


def compute_softmax(scores: Floats) -> Floats:
    """Return the softmax of each row of `scores`."""
    probabilities: Floats = np.exp(scores - scores.max(axis=1, keepdims=True))
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    return probabilities


def solve_logistic(
    reparametrization: Reparametrization, labels: Ints, n_classes: int, costs: Floats, ridge: float
) -> LogisticSolution:
    """Return the planes that minimise the sum of `costs` times the negative log-likelihoods, plus ridge |w|^2 / 2."""
    operator = reparametrization.sample_operator
    penalties = ridge * reparametrization.penalty_mask
    if n_classes == 2:
        signed_operator = operator.apply_row_signs(2.0 * labels - 1)
        solution = minimise_smooth_loss(signed_operator, BinomialLoss(costs), penalties, np.zeros(len(penalties)))
        coefficient_matrix = prepend_reference_class(solution.parameters, 2)
    else:
        initial_parameters = np.zeros((len(penalties), n_classes))
        solution = minimise_smooth_loss(operator, MultinomialLoss(labels, costs), penalties, initial_parameters)
        coefficient_matrix = solution.parameters.T
    status = solution.status.with_convergence(solution.status.gap < _ACCEPTED_GAP)
    return LogisticSolution(reparametrization.to_linear_predictor(coefficient_matrix), status)


def solve_firth(reparametrization: Reparametrization, labels: Ints, costs: Floats) -> LogisticSolution:
    """Return the two-class plane that maximises the log-likelihood plus half the log-determinant of the information.

    The method is Fisher scoring with Anderson acceleration. The status's gap is the largest entry of the last scoring
    step, relative to the largest parameter or to 1 if that is greater.
    """
    operator = reparametrization.sample_operator.apply_row_signs(2.0 * labels - 1)
    loss = BinomialLoss(costs)
    rank = reparametrization.rank
    history: deque[tuple[Floats, Floats]] = deque(maxlen=_ANDERSON_HISTORY_SIZE)
    v = np.zeros(operator.shape[1])
    objective, step = _evaluate_firth_objective(operator, loss, rank, v)
    iteration_count = 0
    while True:
        step_size = np.abs(step).max()
        parameter_scale = max(1.0, np.abs(v).max())
        is_converged = step_size < _FIRTH_STEP_TOLERANCE * parameter_scale
        if is_converged or iteration_count >= _MAX_FIRTH_ITERATIONS:
            break
        history.append((v + step, step))
        for trial in _generate_firth_trials(v, step, history):
            trial_objective, trial_step = _evaluate_firth_objective(operator, loss, rank, trial)
            if trial_objective <= objective + 1e-12 * abs(objective):
                break
        v = trial
        objective, step = trial_objective, trial_step
        iteration_count += 1
    termination = Termination.CONVERGED if is_converged else Termination.ITERATION_LIMIT
    status = SolverStatus(termination, iteration_count, float(step_size / parameter_scale))
    return LogisticSolution(reparametrization.to_linear_predictor(prepend_reference_class(v, 2)), status)


def _generate_firth_trials(v: Floats, step: Floats, history: Sequence[tuple[Floats, Floats]]) -> Iterator[Floats]:
    """Yield candidates for the next iterate: Anderson's extrapolation, then `v` plus decreasing multiples of `step`.

    `history` holds the end point and the step of the last iterations. Scoring alone is slow on separated classes.
    """
    end_points, steps = zip(*history, strict=True)
    mixing_coefficients = np.linalg.lstsq(np.diff(steps, axis=0).T, step)[0]
    yield v + step - np.diff(end_points, axis=0).T @ mixing_coefficients
    for step_length in _FIRTH_STEP_LENGTHS:
        yield v + step * step_length


def _evaluate_firth_objective(
    operator: DesignOperator, loss: BinomialLoss, rank: int, v: Floats
) -> tuple[float, Floats]:
    """Return the negative penalised log-likelihood at `v`, and the scoring step from `v`."""
    margins = operator.matvec(v)
    weights, _ = loss.compute_curvature(margins)
    inverse_root, log_determinant = _compute_inverse_root(operator, weights, rank)
    if np.abs(inverse_root).max() > 1e50:
        # The trial is so far out that the information matrix is numerically singular.
        return np.inf, v
    score_variances = [
        compute_squared_norms(operator.take_rows(block).matvec(inverse_root), 1)
        for block in make_row_blocks(len(margins))
    ]
    leverages = weights * np.concatenate(score_variances)
    margin_gradient = loss.compute_gradient(margins) + leverages * np.tanh(margins / 2) / 2
    # Each row's cost is augmented by its leverage. At a leverage of 1, ordinary scoring overshoots twofold and cycles.
    inverse_root, _ = _compute_inverse_root(operator, weights * (1 + leverages / loss.costs), rank)
    step = -inverse_root @ (inverse_root.T @ operator.rmatvec(margin_gradient))
    return loss.compute_value(margins) - log_determinant / 2, step


def compute_standard_errors(reparametrization: Reparametrization, decision_values: Floats, costs: Floats) -> Floats:
    """Return the Wald standard errors of the weights and then of the intercept; NaN if the columns are collinear."""
    parameter_count = len(reparametrization.centre) + 1
    if reparametrization.rank < parameter_count:
        return np.full(parameter_count, np.nan)
    curvature, _ = BinomialLoss(costs).compute_curvature(decision_values)
    inverse_root, _ = _compute_inverse_root(reparametrization.sample_operator, curvature, parameter_count)
    weight_rows = reparametrization.inverse_transform(inverse_root[:-1])
    intercept_row = inverse_root[-1] - reparametrization.centre @ weight_rows
    return np.sqrt(compute_squared_norms(np.vstack([weight_rows, intercept_row]), 1))


def _compute_inverse_root(operator: DesignOperator, weights: Floats, rank: int) -> tuple[Floats, float]:
    """Return S with S S' = (Z' W Z)^-1, and the log-determinant of Z' W Z, from its `rank` largest eigenvalues."""
    eigenvalues, eigenvectors = np.linalg.eigh(operator.compute_sandwich(weights))
    eigenvalues = np.maximum(eigenvalues[-rank:], 1e-300)
    return eigenvectors[:, -rank:] / np.sqrt(eigenvalues), float(np.log(eigenvalues).sum())
