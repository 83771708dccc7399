"""The driver of the error-correction loop: row layout, initial planes, and the search for the maximum thickness."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from decisionplane.model.predictors.linear import LinearPredictor
from decisionplane.numerics.status import SolverStatus, Termination
from decisionplane.solvers.linear.centroid import CentroidSolver
from decisionplane.solvers.linear.class_means import ClassMeans, Priors
from decisionplane.solvers.neural.error_correction import CORRECTION_RULES, allocate_workspace, run_error_correction
from decisionplane.utils.arrays import Floats, Ints, centre_columns, compute_squared_norms, compute_sum_of_squares

# Planes without classes vote by sign.
_COMMITTEE_UNIT_CLASSES = np.zeros(0, np.int64)
_CENTRE_SAMPLE_SIZE = 2000
_MAX_EPOCHS_PER_THICKNESS = 200
_MAX_THICKNESS_TRIALS = 1000
_THICKNESS_RELATIVE_TOLERANCE = 1e-3

# Counts of float64 values.
_CACHE_LINE_LENGTH = 8
_UNROLLED_LOOP_LENGTH = 32
_MAX_SHORT_ROW_LENGTH = 40


class TrainingResult(NamedTuple):
    """The trained planes, one per row of `coefficient_matrix`, and how training ended.

    `weighted_error` sums the weights of the rows that are misclassified or within the thickness. An iteration of
    `status` is one epoch. Its gap is `weighted_error` or, from `maximise_thickness`, the width of the final bracket.
    """

    coefficient_matrix: Floats
    correction_count: int
    weighted_error: float
    status: SolverStatus


@dataclass(frozen=True)
class TrainingOptions:
    """The settings of `run_error_correction`. A negative `seed` keeps the rows in order."""

    correction_rule: str = "reflection"
    step_size: float = 1.0
    thickness: float = 0.0
    feedback: float = 0.0
    max_epochs: int = 1000
    use_error_subsets: bool = False
    use_pocket: bool = True
    seed: int = -1


class ErrorCorrectionTrainer:
    """A training set stored as rows (x - centre, bias_input), and the operations that train planes on it.

    If `bias_input` is None, the rows are centred and it is set to their root mean square norm. Otherwise the centre is
    0. A coefficient matrix `V` has shape (n_planes, n_features + 1), with the coefficient of `bias_input` last.
    """

    def __init__(self, X: Floats, labels: Ints, sample_weights: Floats, bias_input: float | None = None) -> None:
        row_count, feature_count = X.shape
        self.labels = labels.astype(np.int64)
        self.sample_weights = np.ascontiguousarray(sample_weights)
        self.n_classes = int(labels.max()) + 1
        self.unit_classes = _COMMITTEE_UNIT_CLASSES if self.n_classes == 2 else np.arange(self.n_classes)
        self.parameter_count = feature_count + 1
        if bias_input:
            self.centre = np.zeros(feature_count)
        else:
            stride = 1 + row_count // _CENTRE_SAMPLE_SIZE
            self.centre = X[0] + (X[::stride] - X[0]).mean(axis=0)
        # The zeros that pad each row to full cache lines lie between the features and the constant.
        self.augmented_rows = _allocate_aligned_zeros(row_count, self.parameter_count)
        self.centred_rows = np.subtract(X, self.centre, out=self.augmented_rows[:, :feature_count])
        self.bias_input = bias_input or float(np.sqrt(compute_sum_of_squares(self.augmented_rows) / row_count)) or 1.0
        self.augmented_rows[:, -1] = self.bias_input

    def train_planes(self, V: Floats, options: TrainingOptions, unit_classes: Ints | None = None) -> TrainingResult:
        """Run the error-correction loop from the planes `V`, which are not modified.

        `unit_classes` gives the class of each plane. By default, the planes vote if there are two classes, and
        otherwise there is one for each class.
        """
        coefficient_columns = np.append(np.arange(self.parameter_count - 1), -1)
        padded_planes = _allocate_aligned_zeros(len(V), self.parameter_count)
        padded_planes[:, coefficient_columns] = V
        pocket = _allocate_aligned_zeros(len(V), self.parameter_count)
        correction_index = CORRECTION_RULES.index(options.correction_rule)
        epoch_count, correction_count, weighted_error = run_error_correction(
            Z=self.augmented_rows,
            labels=self.labels,
            sample_weights=self.sample_weights,
            V=padded_planes,
            unit_classes=self.unit_classes if unit_classes is None else unit_classes,
            settings=np.array([correction_index, options.step_size, options.thickness, options.feedback], float),
            max_epochs=options.max_epochs,
            use_error_subsets=options.use_error_subsets,
            use_pocket=options.use_pocket,
            seed=options.seed,
            pocket=pocket,
            workspace=allocate_workspace(padded_planes, len(self.augmented_rows)),
        )
        status = SolverStatus.from_conditions(
            epoch_count, weighted_error, converged=not weighted_error, at_limit=epoch_count == options.max_epochs
        )
        return TrainingResult(pocket[:, coefficient_columns], correction_count, weighted_error, status)

    def to_linear_predictor(self, V: Floats) -> LinearPredictor:
        """Return a predictor with one score per row of `V`. A single plane becomes a score for each of two classes."""
        if len(V) == 1:
            V = V * [[-0.5], [0.5]]
        return LinearPredictor(self.centre, V[:, :-1].copy(), V[:, -1] * self.bias_input)

    def initialise_zeros(self) -> Floats:
        """Return zero coefficients: one plane for two classes, else one per class."""
        return np.zeros((max(len(self.unit_classes), 1), self.parameter_count))

    def initialise_random_planes(self, plane_count: int, rng: np.random.RandomState) -> Floats:
        """Return `plane_count` planes with Gaussian coefficients and a norm of about `bias_input`."""
        coefficients = rng.normal(size=(plane_count, self.parameter_count))
        return np.asarray(coefficients * self.bias_input / np.sqrt(self.parameter_count))

    def initialise_from_prototypes(self, prototypes: Floats) -> Floats:
        """Return one plane per centred prototype, such that the nearest prototype has the highest score."""
        return np.column_stack([prototypes, compute_squared_norms(prototypes, 1) / (-2 * self.bias_input)])

    def initialise_from_centroids(self, priors: Priors) -> Floats:
        """Return the planes of the nearest-centroid classifier: one for two classes, else one per class."""
        X_centred, mean = centre_columns(self.centred_rows)
        class_means = ClassMeans.from_centred_rows(X_centred, self.labels[None], self.n_classes)
        column_scatter = compute_squared_norms(X_centred, 0)
        plane_batch = CentroidSolver(priors).solve_from_scatter(
            class_means, column_scatter.sum(), int(np.count_nonzero(column_scatter))
        )
        planes = plane_batch.extract_first_predictor(mean)
        V = np.column_stack([planes.weights, (planes.offsets - planes.weights @ mean) / self.bias_input])
        return np.diff(V, axis=0) if self.n_classes == 2 else V

    def compute_min_margin(self, V: Floats) -> float:
        """Return the minimum signed distance of a training row from the boundary of its class."""
        planes = replace(self.to_linear_predictor(V), centre=np.zeros(len(self.centre)))
        return float(planes.compute_signed_distance(planes.compute_scores(self.centred_rows), self.labels).min())

    def maximise_thickness(
        self, V: Floats, options: TrainingOptions, step_fraction: float | None
    ) -> tuple[TrainingResult, float]:
        """Return the thickest planes that training reaches, and their half-thickness, negative if the classes overlap.

        The initial bracket runs from the minimum margin of `V` to half the distance between the nearest centroids. It
        is bisected if `step_fraction` is None. Otherwise the half-thickness is raised by that fraction of the upper
        bound until training fails.
        """
        upper_bound = self._compute_min_centroid_distance() / 2
        lower_bound = self.compute_min_margin(V)
        scale = upper_bound or abs(lower_bound)
        tolerance = _THICKNESS_RELATIVE_TOLERANCE * scale
        options = replace(options, max_epochs=min(options.max_epochs, _MAX_EPOCHS_PER_THICKNESS), use_pocket=False)
        epoch_count = 0
        correction_count = 0
        for _ in range(_MAX_THICKNESS_TRIALS):
            if not upper_bound - lower_bound > tolerance:
                break
            if step_fraction is None:
                thickness = (lower_bound + upper_bound) / 2
            else:
                thickness = lower_bound + step_fraction * scale
            result = self.train_planes(V, replace(options, thickness=thickness))
            epoch_count += result.status.iteration_count
            correction_count += result.correction_count
            if result.weighted_error:
                upper_bound = thickness if step_fraction is None else lower_bound
            else:
                V = result.coefficient_matrix
                lower_bound = self.compute_min_margin(V)
        bracket_width = float(upper_bound - lower_bound)
        termination = Termination.ITERATION_LIMIT if bracket_width > tolerance else Termination.CONVERGED
        status = SolverStatus(termination, epoch_count, max(bracket_width, 0.0))
        return TrainingResult(V, correction_count, 0.0, status), lower_bound

    def _compute_min_centroid_distance(self) -> float:
        """Return the distance between the two nearest class centroids."""
        means = np.array([self.centred_rows[self.labels == label].mean(axis=0) for label in range(self.n_classes)])
        distances = [np.sqrt(compute_squared_norms(means[:k] - means[k], 1).min()) for k in range(1, len(means))]
        return float(min(distances))


def _allocate_aligned_zeros(row_count: int, min_width: int) -> Floats:
    """Return a zero matrix of at least `min_width` columns whose rows start on cache lines.

    Rows that are not short are padded to a multiple of the length of an unrolled vector loop.
    """
    block_length = _UNROLLED_LOOP_LENGTH if min_width > _MAX_SHORT_ROW_LENGTH else _CACHE_LINE_LENGTH
    width = -(-min_width // block_length) * block_length
    buffer = np.zeros(row_count * width + _CACHE_LINE_LENGTH)
    start = -buffer.ctypes.data // buffer.itemsize % _CACHE_LINE_LENGTH
    return buffer[start : start + row_count * width].reshape(row_count, width)
