"""Planes that jointly minimise the class entropy of their fuzzy cells, after Harrington.

A row's membership of the positive side of a plane is the logistic function of its logit, which is its signed distance
divided by the plane's temperature. Its membership of a cell is the product over all planes. The objective H is the
conditional entropy of the class given the cell.

Rows are centred, and scaled to a root mean square norm of 1. `class_weight_matrix` has shape (n_classes, n_rows) and
sums to 1: it holds each row's weight in the entry of the row's class.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from decisionplane.model.predictors.linear import LinearPredictor
from decisionplane.model.predictors.networks import FuzzyCellPredictor, compute_cell_indices, compute_memberships
from decisionplane.utils.arrays import (
    Floats,
    Ints,
    centre_columns,
    compute_squared_norms,
    compute_sum_of_squares,
    safe_divide,
)

_TEMPERATURE_GRID = np.geomspace(0.01, 1, 41)
_TEMPERATURE_RELATIVE_TOLERANCE = 0.01
_MAX_ALTERNATIONS = 10
_MAX_LBFGS_ITERATIONS = 50
# A new plane bisects two centroids or, if they coincide, one of this many random pairs of rows.
_RANDOM_PAIR_COUNT = 9
_MIN_PAIR_DISTANCE = 1e-9


def compute_entropy_and_gradient(logits: Floats, class_weight_matrix: Floats) -> tuple[float, Floats]:
    """Return the entropy H and its gradient with respect to `logits`, of shape (n_planes, n_rows)."""
    memberships = compute_memberships(logits)
    class_totals = memberships @ class_weight_matrix.T
    log_fractions = _compute_log_fractions(class_totals)
    entropy = float(-(class_totals * log_fractions).sum())
    gradient_terms = memberships * (log_fractions @ class_weight_matrix)
    # Entry (j, c) is 1 if cell c lies on the positive side of plane j.
    cell_bits = (np.arange(len(memberships)) >> np.arange(len(logits))[:, None]) & 1
    return entropy, _compute_sigmoid(logits) * gradient_terms.sum(axis=0) - cell_bits @ gradient_terms


def compute_temperature_derivative(
    linear_scores: Floats, other_memberships: Floats, class_weight_matrix: Floats, temperatures: Floats
) -> Floats:
    """Return the derivative of H with respect to one plane's temperature, at each of `temperatures`.

    `linear_scores` are the signed distances from that plane. `other_memberships`, of shape (n_cells, n_rows), are the
    memberships of the cells that the other planes form.
    """
    logits = linear_scores / temperatures[:, None]
    memberships = _compute_sigmoid(logits)
    cell_class_weights = (other_memberships[:, None] * class_weight_matrix).reshape(-1, len(linear_scores))
    shape = (len(temperatures), len(other_memberships), len(class_weight_matrix))
    positive_totals = (memberships @ cell_class_weights.T).reshape(shape)
    negative_totals = np.maximum(cell_class_weights.sum(axis=1).reshape(shape[1:]) - positive_totals, 0)
    # The weight that moves to the negative side per unit of log temperature.
    transfer_rates = ((memberships * (1 - memberships) * logits) @ cell_class_weights.T).reshape(shape)
    log_ratios = _compute_log_fractions(positive_totals) - _compute_log_fractions(negative_totals)
    return np.asarray((transfer_rates * log_ratios).sum(axis=(1, 2)) / temperatures)


@dataclass
class NetworkBuilder:
    """A network during its growth. `planes` has rows (w, b) with |w| = 1, and `temperatures` has one entry for each."""

    rows: Floats
    labels: Ints
    class_weight_matrix: Floats
    planes: Floats
    temperatures: Floats

    @property
    def linear_scores(self) -> Floats:
        """The signed distances of the rows from the planes, of shape (n_planes, n_rows)."""
        return np.asarray(self.planes[:, :-1] @ self.rows.T + self.planes[:, -1:])

    @property
    def hard_class_totals(self) -> Floats:
        """The weight of each class in each cell at temperature 0, of shape (n_cells, n_classes)."""
        cell_indices = compute_cell_indices(self.linear_scores)
        cell_count = 2 ** len(self.planes)
        return np.column_stack([np.bincount(cell_indices, weights, cell_count) for weights in self.class_weight_matrix])

    def add_plane(self, rng: np.random.RandomState) -> bool:
        """Add a plane between the two largest classes of the cell with the most error.

        Return False if no cell with errors can be split.
        """
        class_totals = self.hard_class_totals
        cell_indices = compute_cell_indices(self.linear_scores)
        cell_errors = np.sort(class_totals, axis=1)[:, :-1].sum(axis=1)
        impure_cells = np.argsort(-cell_errors, kind="stable")[: np.count_nonzero(cell_errors)]
        for cell in impure_cells:
            first_class, second_class = np.argsort(-class_totals[cell], kind="stable")[:2]
            first_rows = self.rows[(cell_indices == cell) & (self.labels == first_class)]
            second_rows = self.rows[(cell_indices == cell) & (self.labels == second_class)]
            first_sample = first_rows[rng.randint(len(first_rows), size=_RANDOM_PAIR_COUNT)]
            second_sample = second_rows[rng.randint(len(second_rows), size=_RANDOM_PAIR_COUNT)]
            centroid_pair = (first_rows.mean(axis=0), second_rows.mean(axis=0))
            for a, b in [centroid_pair, *zip(first_sample, second_sample, strict=True)]:
                distance = np.linalg.norm(b - a)
                if distance > _MIN_PAIR_DISTANCE:
                    bisector = np.append(b - a, (a - b) @ (a + b) / 2) / distance
                    self.planes = np.vstack([self.planes, bisector])
                    self.temperatures = np.append(self.temperatures, distance / 4)
                    return True
        return False

    def optimise_planes(self) -> None:
        """Alternately minimise H over all planes and update their temperatures, until the temperatures converge."""
        for _ in range(_MAX_ALTERNATIONS):
            result = minimize(
                self.compute_objective,
                self.planes.ravel(),
                jac=True,
                method="L-BFGS-B",
                options={"maxiter": _MAX_LBFGS_ITERATIONS},
            )
            self.planes = result.x.reshape(self.planes.shape)
            self.planes[:, :-1] /= np.sqrt(compute_squared_norms(self.planes[:, :-1], 1))[:, None]
            previous_temperatures = self.temperatures.copy()
            self._update_temperatures()
            if np.abs(self.temperatures / previous_temperatures - 1).max() < _TEMPERATURE_RELATIVE_TOLERANCE:
                break

    def compute_objective(self, parameters: Floats) -> tuple[float, Floats]:
        """Return H and its gradient for the flattened planes `parameters`, whose weights are normalised first."""
        planes = parameters.reshape(self.planes.shape)
        temperatures = self.temperatures[:, None]
        norms = np.sqrt(compute_squared_norms(planes[:, :-1], 1))[:, None]
        normals = planes[:, :-1] / norms
        logits = (normals @ self.rows.T + planes[:, -1:]) / temperatures
        entropy, logit_gradient = compute_entropy_and_gradient(logits, self.class_weight_matrix)
        normal_gradient = logit_gradient @ self.rows / temperatures
        # The normalisation removes the gradient's component along each normal.
        weight_gradient = (normal_gradient - normals * (normal_gradient * normals).sum(axis=1, keepdims=True)) / norms
        offset_gradient = logit_gradient.sum(axis=1) / self.temperatures
        return entropy, np.column_stack([weight_gradient, offset_gradient]).ravel()

    def _update_temperatures(self) -> None:
        """Move each temperature in turn, by a factor of at most 2, towards the maximum of dH/dt.

        Minimising H instead would drive the temperatures to 0, where the gradient vanishes.
        """
        linear_scores = self.linear_scores
        for index in range(len(self.temperatures)):
            other_logits = np.delete(linear_scores / self.temperatures[:, None], index, axis=0)
            derivatives = compute_temperature_derivative(
                linear_scores[index], compute_memberships(other_logits), self.class_weight_matrix, _TEMPERATURE_GRID
            )
            best_temperature = _TEMPERATURE_GRID[derivatives.argmax()]
            temperature = self.temperatures[index]
            self.temperatures[index] = np.clip(best_temperature, temperature / 2, temperature * 2)


def grow_network(
    X: Floats, labels: Ints, sample_weights: Floats, n_classes: int, max_planes: int, rng: np.random.RandomState
) -> FuzzyCellPredictor:
    """Add and optimise planes until there are `max_planes` or no cell can be split, and return the predictor."""
    X_centred, centre = centre_columns(X)
    scale = np.sqrt(compute_sum_of_squares(X_centred) / len(X)) or 1.0
    class_weight_matrix = (labels == np.arange(n_classes)[:, None]) * (sample_weights / sample_weights.sum())
    builder = NetworkBuilder(
        X_centred / scale, labels, class_weight_matrix, planes=np.zeros((0, X.shape[1] + 1)), temperatures=np.zeros(0)
    )
    while len(builder.planes) < max_planes and builder.add_plane(rng):
        builder.optimise_planes()
    if not len(builder.planes):
        builder.planes = np.zeros((1, X.shape[1] + 1))
        builder.temperatures = np.ones(1)

    fuzzy_totals = compute_memberships(builder.linear_scores / builder.temperatures[:, None]) @ class_weight_matrix.T
    # An empty cell takes the class fractions of the training set, and has no majority class.
    class_fractions = np.where(
        fuzzy_totals.any(axis=1, keepdims=True),
        safe_divide(fuzzy_totals, fuzzy_totals.sum(axis=1, keepdims=True)),
        class_weight_matrix.sum(axis=1),
    )
    hard_totals = builder.hard_class_totals
    majority_labels = np.where(hard_totals.any(axis=1), hard_totals.argmax(axis=1), -1)
    planes = LinearPredictor(centre, builder.planes[:, :-1].copy(), builder.planes[:, -1] * scale)
    return FuzzyCellPredictor(planes, builder.temperatures * scale, class_fractions, majority_labels)


def _compute_sigmoid(logits: Floats) -> Floats:
    """Return the logistic function of `logits`, in a form that cannot overflow."""
    return np.asarray((1 + np.tanh(logits / 2)) / 2)


def _compute_log_fractions(totals: Floats) -> Floats:
    """Return the logarithm of `totals` normalised along the last axis. The result is finite where a total is 0."""
    return np.asarray(np.log(np.maximum(totals, 1e-300) / np.maximum(totals.sum(axis=-1, keepdims=True), 1e-300)))
