"""Deterministic annealing on the error count, after Miller, Rao, Rose and Gersho (1996).

Each row is assigned to a unit at random, with probabilities given by the softmax of the units' scores. The objective
is the free energy J = (expected error) - temperature * (entropy of the assignment). It is minimised at each of a
decreasing sequence of temperatures, starting from the previous minimiser.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from decisionplane.numerics.status import SolverStatus, Termination
from decisionplane.solvers.neural.prototypes import compute_class_prototypes
from decisionplane.utils.arrays import Floats, Ints, compute_squared_norms

_RIDGE_PENALTY = 1e-6
# The standard deviation of the noise that is added to the parameters at each temperature.
_PERTURBATION_SCALE = 1e-3
_INITIAL_TEMPERATURE = 1.0
_RESTART_TEMPERATURE = 0.2
_MIN_TEMPERATURE = 1e-3
# Bounds on arguments of exp, which prevent underflow and overflow.
_MIN_LOGIT = -600
_MAX_LOG_BETA = 50


def compute_free_energy(
    scores: Floats, error_indicators: Floats, normalised_weights: Floats, temperature: float
) -> tuple[float, Floats]:
    """Return the free energy J and its gradient with respect to `scores`.

    `scores` and `error_indicators` have shape (n_units, n_rows). An indicator is 1 where the unit's class differs from
    the row's. `normalised_weights` has one weight per row and sums to 1.
    """
    logits = scores - scores.max(axis=0)
    probabilities = np.exp(np.maximum(logits, _MIN_LOGIT))
    normalisers = probabilities.sum(axis=0)
    probabilities /= normalisers
    losses = error_indicators + temperature * (logits - np.log(normalisers))
    expected_losses = np.einsum("ur,ur->r", probabilities, losses)
    gradient = probabilities * (losses - expected_losses) * normalised_weights
    return float(expected_losses @ normalised_weights), gradient


@dataclass(frozen=True)
class UnitLayer:
    """The map from a flat parameter vector to the scores of `unit_count` units on the training `rows`.

    A unit is a plane (w, b) or, if `uses_prototypes`, a point p with the score -beta |x - p|^2. The last parameter is
    then ln(beta).
    """

    rows: Floats
    unit_count: int
    uses_prototypes: bool

    def compute_initial_parameters(self, points: Floats) -> Floats:
        """Return the parameters that assign each row to the nearest of `points`, of shape (n_units, n_features)."""
        beta = 2 / np.sqrt(points.shape[1])
        if self.uses_prototypes:
            return np.append(points, np.log(beta))
        return np.asarray(beta * np.column_stack([2 * points, -compute_squared_norms(points, 1)]).ravel())

    def unpack_planes(self, parameters: Floats) -> tuple[Floats, Floats]:
        """Return the weights, of shape (n_units, n_features), and the offsets of the planes equivalent to the units."""
        if not self.uses_prototypes:
            planes = parameters.reshape(self.unit_count, -1)
            return planes[:, :-1], planes[:, -1]
        points = parameters[:-1].reshape(self.unit_count, -1)
        beta = _extract_beta(parameters)
        return 2 * beta * points, -beta * compute_squared_norms(points, 1)

    def compute_scores(self, parameters: Floats) -> Floats:
        """Return the units' scores, of shape (n_units, n_rows)."""
        weights, offsets = self.unpack_planes(parameters)
        return np.asarray(weights @ self.rows.T + offsets[:, None])

    def compute_objective(
        self, parameters: Floats, error_indicators: Floats, normalised_weights: Floats, temperature: float
    ) -> tuple[float, Floats]:
        """Return the free energy, plus a ridge penalty for planes, and its gradient with respect to `parameters`."""
        free_energy, score_gradient = compute_free_energy(
            self.compute_scores(parameters), error_indicators, normalised_weights, temperature
        )
        weight_gradient = score_gradient @ self.rows
        offset_gradient = score_gradient.sum(axis=1)
        if not self.uses_prototypes:
            penalty = _RIDGE_PENALTY * float(parameters @ parameters) / 2
            gradient = np.column_stack([weight_gradient, offset_gradient]).ravel() + _RIDGE_PENALTY * parameters
            return free_energy + penalty, gradient
        weights, offsets = self.unpack_planes(parameters)
        point_gradient = 2 * _extract_beta(parameters) * weight_gradient - offset_gradient[:, None] * weights
        log_beta_gradient = (weight_gradient * weights).sum() + offset_gradient @ offsets
        return free_energy, np.append(point_gradient, log_beta_gradient)


class AnnealingSolution(NamedTuple):
    """The units as planes, their weighted error rate, and the temperature at which they were reached.

    `status` is that of L-BFGS at `temperature`. Its gap is the maximum norm of the gradient.
    """

    weights: Floats
    offsets: Floats
    weighted_error: float
    temperature: float
    status: SolverStatus


@dataclass(frozen=True)
class AnnealingSolver:
    """An annealing problem and its cooling schedule. `max_iterations` limits L-BFGS at each temperature."""

    layer: UnitLayer
    unit_classes: Ints
    labels: Ints
    sample_weights: Floats
    cooling_factor: float
    max_iterations: int
    rng: np.random.RandomState

    def run_schedule(self, parameters: Floats, temperature: float) -> AnnealingSolution:
        """Cool from `temperature` and return the first solution with the lowest weighted error of hard assignment."""
        error_indicators = (self.unit_classes[:, None] != self.labels).astype(float)
        normalised_weights = self.sample_weights / self.sample_weights.sum()
        options: dict[str, float] = {"maxiter": self.max_iterations}
        if len(self.unit_classes) > self.unit_classes.max() + 1:
            # Coincident units of one class are at a saddle point, where the default tolerances would stop at once.
            options |= {"ftol": 1e-12, "gtol": 1e-8}

        status = SolverStatus(Termination.STALLED, 0, np.inf)
        best_solution = AnnealingSolution(*self.layer.unpack_planes(parameters), np.inf, temperature, status)
        while temperature >= _MIN_TEMPERATURE and best_solution.weighted_error:
            result = minimize(
                self.layer.compute_objective,
                parameters + _PERTURBATION_SCALE * self.rng.normal(size=len(parameters)),
                args=(error_indicators, normalised_weights, temperature),
                method="L-BFGS-B",
                jac=True,
                options=options,
            )
            parameters = result.x
            predicted_labels = self.unit_classes[self.layer.compute_scores(parameters).argmax(axis=0)]
            weighted_error = float(normalised_weights @ (predicted_labels != self.labels))
            if weighted_error < best_solution.weighted_error:
                status = SolverStatus.from_conditions(
                    result.nit,
                    float(np.abs(result.jac).max()),
                    converged=result.success,
                    at_limit=result.nit >= self.max_iterations,
                )
                weights, offsets = self.layer.unpack_planes(parameters)
                best_solution = AnnealingSolution(weights, offsets, weighted_error, temperature, status)
            temperature *= self.cooling_factor
        return best_solution


def solve_by_annealing(
    rows: Floats,
    labels: Ints,
    sample_weights: Floats,
    unit_counts: Ints,
    uses_prototypes: bool,
    cooling_factor: float,
    max_iterations: int,
    rng: np.random.RandomState,
) -> tuple[AnnealingSolution, Ints]:
    """Anneal `unit_counts[k]` units for each class k, and return the solution and the class of each unit.

    Prototypes start at their class centroids, and planes at 0. The units of a class often remain coincident, so if a
    class has several and errors remain, a second run starts from k-means centres at a lower temperature.
    """
    unit_classes = np.repeat(np.arange(len(unit_counts)), unit_counts)
    layer = UnitLayer(rows, len(unit_classes), uses_prototypes)
    solver = AnnealingSolver(layer, unit_classes, labels, sample_weights, cooling_factor, max_iterations, rng)

    centroids, _ = compute_class_prototypes(rows, labels, np.ones_like(unit_counts), rng)
    parameters = layer.compute_initial_parameters(centroids[unit_classes])
    if not uses_prototypes:
        parameters = np.zeros_like(parameters)
    solution = solver.run_schedule(parameters, _INITIAL_TEMPERATURE)

    if solution.weighted_error and unit_counts.max() > 1:
        prototypes, prototype_classes = compute_class_prototypes(rows, labels, unit_counts, rng)
        # A class with fewer distinct rows than units repeats its prototypes.
        points = [
            np.resize(prototypes[prototype_classes == label], (unit_count, rows.shape[1]))
            for label, unit_count in enumerate(unit_counts)
        ]
        restart_solution = solver.run_schedule(
            layer.compute_initial_parameters(np.vstack(points)), _RESTART_TEMPERATURE
        )
        if restart_solution.weighted_error < solution.weighted_error:
            solution = restart_solution
    return solution, unit_classes


def _extract_beta(parameters: Floats) -> float:
    """Return the prototypes' scale factor beta, whose logarithm is the last parameter."""
    return float(np.exp(min(parameters[-1], _MAX_LOG_BETA)))
