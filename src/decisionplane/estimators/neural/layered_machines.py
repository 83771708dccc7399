"""Error-correction machines with nonlinear boundaries: piecewise linear, committee, and Rosenblatt's perceptron."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from decisionplane.estimators.neural.learning_machine import ErrorCorrectionClassifier, enable_shuffling
from decisionplane.estimators.weighted import resolve_class_counts
from decisionplane.exceptions import InputError
from decisionplane.model.predictors.base import Predictor, PredictorPipeline
from decisionplane.model.predictors.linear import LinearPredictor, PiecewiseLinearPredictor
from decisionplane.model.predictors.networks import CommitteePredictor, DenseLayer, NetworkPredictor
from decisionplane.model.transforms import ColumnSelection
from decisionplane.solvers.multiclass import fit_multiclass
from decisionplane.solvers.neural.learning_machine import ErrorCorrectionTrainer, TrainingOptions, TrainingResult
from decisionplane.solvers.neural.prototypes import compute_class_prototypes, contains_training_row
from decisionplane.utils.arrays import Floats, Ints, Labels, centre_columns
from decisionplane.utils.parameters import check_choice, check_integer

# A unit's threshold exceeds the activation of the row that sets it by this multiple of its inputs' standard deviations,
# so that rounding cannot decide the unit's output for that row.
_THRESHOLD_RELATIVE_MARGIN = 1e-9


class PiecewiseLinearMachine(ErrorCorrectionClassifier):
    """Learning machine with several planes per class, which predicts the class of the plane with the highest score.

    The planes are initialised from k-means prototypes, so `max_epochs=0` gives the nearest-prototype classifier. The
    planes with the lowest training error encountered are returned.

    Parameters
    ----------
    n_prototypes : int or dict, default=2
        The number of planes per class, or a dict of numbers by class. A class gets no more than it has distinct
        samples.
    correction : {"reflection", "fractional", "absolute", "fixed"}, default="reflection"
        The update for a misclassified sample, as in `LearningMachine`.
    max_epochs : int, default=200
        The maximum number of passes over the samples.
    class_weight : dict, "balanced" or None, default=None
        Positive factors by class that multiply the errors that the pocket counts. A class that the dict omits has 1.
        "balanced" uses factors inversely proportional to the class totals.
    random_state : int, RandomState instance or None, default=0
        Controls k-means and the shuffling of the samples.

    Attributes
    ----------
    prototypes_ : ndarray of shape (n_planes, n_features)
        The prototypes from which the planes were initialised.
    prototype_classes_ : ndarray of shape (n_planes,)
        The class label of each prototype.
    converged_ : bool
        Whether all training samples are classified correctly. False proves nothing about separability.
    n_iter_ : int
        The total number of epochs.
    n_corrections_ : int
        The total number of corrections.
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    rule_ : Predictor
        The fitted predictor, in the form that a model file stores.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of the features seen during `fit`. Defined only if they are all strings.
    """

    def __init__(
        self,
        n_prototypes: Any = 2,
        *,
        correction: str = "reflection",
        max_epochs: int = 200,
        class_weight: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.n_prototypes = n_prototypes
        self.correction = correction
        self.max_epochs = max_epochs
        self.class_weight = class_weight
        self.random_state = random_state

    def _fit_weighted_predictor(
        self, X: Floats, labels: Ints, classes: Labels, weights: Floats
    ) -> PiecewiseLinearPredictor:
        options = self._make_training_options()
        prototype_counts = resolve_class_counts("n_prototypes", self.n_prototypes, classes)
        rng = check_random_state(self.random_state)
        trainer = ErrorCorrectionTrainer(X, labels, weights)
        prototypes, plane_labels = compute_class_prototypes(trainer.centred_rows, labels, prototype_counts, rng)
        # Rows are often sorted by class, and in that order the corrections for the last class would dominate.
        options = enable_shuffling(options, rng)
        result = trainer.train_planes(trainer.initialise_from_prototypes(prototypes), options, plane_labels)
        self.prototypes_ = prototypes + trainer.centre
        self.prototype_classes_ = classes[plane_labels]
        self._record_convergence([result])
        return PiecewiseLinearPredictor(
            trainer.to_linear_predictor(result.coefficient_matrix),
            plane_labels,
            includes_training_rows=contains_training_row(prototypes, trainer.centred_rows),
        )


class CommitteeMachine(ErrorCorrectionClassifier):
    """Majority vote of an odd number of planes, after Nilsson and after Ablow and Kaylor.

    Several classes are fitted one-vs-one, with a committee for each pair.

    Parameters
    ----------
    n_members : int, default=3
        The number of planes in a committee, which must be odd.
    training : {"together", "separately"}, default="together"
        "together" corrects as many members as a majority needs whenever the vote is incorrect. "separately" trains each
        member independently, from its own initial plane and with its own order of the samples.
    correction : {"reflection", "fractional", "absolute", "fixed"}, default="fixed"
        The update for a misclassified sample, as in `LearningMachine`.
    n_starts : int, default=10
        The maximum number of random initialisations with `training="together"`. The best result is returned.
    max_epochs : int, default=200
        The maximum number of passes over the samples in each training run.
    class_weight : dict, "balanced" or None, default=None
        Positive factors by class that multiply the errors that the pocket counts. A class that the dict omits has 1.
        "balanced" uses factors inversely proportional to the class totals.
    random_state : int, RandomState instance or None, default=0
        Controls the initial planes and the shuffling of the samples.

    Attributes
    ----------
    converged_ : bool
        Whether all training samples are classified correctly. False proves nothing about separability.
    n_iter_ : int
        The total number of epochs.
    n_corrections_ : int
        The total number of corrections.
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    rule_ : Predictor
        The fitted predictor, in the form that a model file stores.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of the features seen during `fit`. Defined only if they are all strings.
    """

    def __init__(
        self,
        n_members: int = 3,
        *,
        training: str = "together",
        correction: str = "fixed",
        n_starts: int = 10,
        max_epochs: int = 200,
        class_weight: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.n_members = n_members
        self.training = training
        self.correction = correction
        self.n_starts = n_starts
        self.max_epochs = max_epochs
        self.class_weight = class_weight
        self.random_state = random_state

    def _fit_weighted_predictor(self, X: Floats, labels: Ints, classes: Labels, weights: Floats) -> Predictor:
        check_choice("training", self.training, "together", "separately")
        member_count = check_integer("n_members", self.n_members, 1)
        if member_count % 2 == 0:
            raise InputError(
                f"n_members must be odd, or the vote could tie; got {member_count}.", parameter="n_members"
            )
        options = self._make_training_options()
        max_starts = check_integer("n_starts", self.n_starts, 1)
        rng = check_random_state(self.random_state)
        all_results: list[TrainingResult] = []
        committee_errors: list[float] = []

        def fit_binary(row_indices: Ints | slice, binary_labels: Ints) -> CommitteePredictor:
            """Return the committee for one pair of classes, and record its training runs and its error."""
            trainer = ErrorCorrectionTrainer(X[row_indices], binary_labels, weights[row_indices])
            if self.training == "together":
                results = _train_with_restarts(trainer, member_count, max_starts, options, rng)
                members = min(results, key=lambda result: result.weighted_error).coefficient_matrix
            else:
                results = [_train_from_random_planes(trainer, 1, options, rng) for _ in range(member_count)]
                members = np.vstack([result.coefficient_matrix for result in results])
            all_results.extend(results)
            # A run of no epochs only counts the errors of the vote.
            committee_errors.append(trainer.train_planes(members, replace(options, max_epochs=0)).weighted_error)
            offsets = members[:, -1] * trainer.bias_input
            return CommitteePredictor(LinearPredictor(trainer.centre, members[:, :-1].copy(), offsets))

        predictor = fit_multiclass("ovo", fit_binary, labels, len(classes), use_distances=True)
        self._record_convergence(all_results, is_converged=not any(committee_errors))
        return predictor


class RosenblattPerceptron(ErrorCorrectionClassifier):
    """Rosenblatt's perceptron: a fixed random association layer, followed by a `LearningMachine`. Autoscale X first.

    Parameters
    ----------
    n_units : int, default=200
        The number of association units.
    n_inputs : int, default=3
        The number of randomly chosen features that each unit sums, with random signs.
    units : {"threshold", "linear"}, default="threshold"
        A "threshold" unit outputs 1 if its sum exceeds that of a random training sample, and 0 otherwise. A "linear"
        unit outputs the sum, so the network can separate only linearly separable classes.
    correction : {"reflection", "fractional", "absolute", "fixed"}, default="reflection"
        The update for a misclassified sample, as in `LearningMachine`.
    max_epochs : int, default=200
        The maximum number of passes over the samples.
    class_weight : dict, "balanced" or None, default=None
        Positive factors by class that multiply the errors that the pocket counts. A class that the dict omits has 1.
        "balanced" uses factors inversely proportional to the class totals.
    random_state : int, RandomState instance or None, default=0
        Controls the association layer and the shuffling of the samples.

    Attributes
    ----------
    converged_ : bool
        Whether all training samples are classified correctly. False proves nothing about separability.
    n_iter_ : int
        The total number of epochs.
    n_corrections_ : int
        The total number of corrections.
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    rule_ : Predictor
        The fitted predictor, in the form that a model file stores.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of the features seen during `fit`. Defined only if they are all strings.
    """

    def __init__(
        self,
        n_units: int = 200,
        *,
        n_inputs: int = 3,
        units: str = "threshold",
        correction: str = "reflection",
        max_epochs: int = 200,
        class_weight: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.n_units = n_units
        self.n_inputs = n_inputs
        self.units = units
        self.correction = correction
        self.max_epochs = max_epochs
        self.class_weight = class_weight
        self.random_state = random_state

    def _fit_weighted_predictor(self, X: Floats, labels: Ints, classes: Labels, weights: Floats) -> NetworkPredictor:
        check_choice("units", self.units, "threshold", "linear")
        options = self._make_training_options()
        rng = check_random_state(self.random_state)
        input_columns, layer = self._draw_association_layer(X, rng)
        trainer = ErrorCorrectionTrainer(layer.transform(X[:, input_columns]), labels, weights)
        result = trainer.train_planes(trainer.initialise_from_centroids("equal"), enable_shuffling(options, rng))
        self._record_convergence([result])
        output_planes = trainer.to_linear_predictor(result.coefficient_matrix)
        return NetworkPredictor(PredictorPipeline((ColumnSelection(input_columns), layer), output_planes))

    def _draw_association_layer(self, X: Floats, rng: np.random.RandomState) -> tuple[Ints, DenseLayer]:
        """Return the indices of the columns of `X` that any unit uses, and a random layer on those columns."""
        row_count, feature_count = X.shape
        unit_count = check_integer("n_units", self.n_units, 1)
        input_count = min(check_integer("n_inputs", self.n_inputs, 1), feature_count)
        unit_inputs = np.argpartition(rng.random((unit_count, feature_count)), input_count - 1, axis=1)[:, :input_count]
        input_columns, input_indices = np.unique(unit_inputs, return_inverse=True)
        input_signs = rng.choice([-1.0, 1.0], unit_inputs.shape)
        unit_weights = np.zeros((unit_count, len(input_columns)))
        np.put_along_axis(unit_weights, input_indices.reshape(unit_inputs.shape), input_signs, axis=1)

        X_centred, centre = centre_columns(X[:, input_columns])
        activations = (X_centred[rng.randint(row_count, size=unit_count)] * unit_weights).sum(axis=1)
        thresholds = activations + _THRESHOLD_RELATIVE_MARGIN * np.abs(unit_weights) @ X_centred.std(axis=0)
        activation, offset_factor = ("step", 1) if self.units == "threshold" else ("identity", 0)
        return input_columns, DenseLayer(LinearPredictor(centre, unit_weights, -thresholds * offset_factor), activation)


def _train_from_random_planes(
    trainer: ErrorCorrectionTrainer, plane_count: int, options: TrainingOptions, rng: np.random.RandomState
) -> TrainingResult:
    """Return the result of training a committee of `plane_count` random planes on shuffled rows."""
    initial_planes = trainer.initialise_random_planes(plane_count, rng)
    return trainer.train_planes(initial_planes, enable_shuffling(options, rng))


def _train_with_restarts(
    trainer: ErrorCorrectionTrainer,
    plane_count: int,
    max_starts: int,
    options: TrainingOptions,
    rng: np.random.RandomState,
) -> list[TrainingResult]:
    """Return the results of up to `max_starts` runs from random planes, ending with the first that has no errors."""
    results = []
    for _ in range(max_starts):
        result = _train_from_random_planes(trainer, plane_count, options, rng)
        results.append(result)
        if not result.weighted_error:
            break
    return results
