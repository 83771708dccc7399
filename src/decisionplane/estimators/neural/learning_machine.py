"""The linear learning machine, and the base class of all classifiers that are trained by error correction."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from decisionplane.estimators.base import PlaneClassifier, PriorsClassifier
from decisionplane.estimators.weighted import WeightedClassifier
from decisionplane.exceptions import InputError
from decisionplane.model.predictors.linear import DeadZoneLinearPredictor, LinearPredictor
from decisionplane.numerics.status import combine_statuses
from decisionplane.solvers.neural.error_correction import CORRECTION_RULES
from decisionplane.solvers.neural.learning_machine import ErrorCorrectionTrainer, TrainingOptions, TrainingResult
from decisionplane.utils.arrays import Floats, Ints, Labels
from decisionplane.utils.parameters import (
    check_choice,
    check_integer,
    check_number_between,
    check_positive_number,
    is_number_between,
)

_DEFAULT_STEP_SIZE = 1.0
_DEFAULT_FRACTIONAL_STEP_SIZE = 1.5
_MAX_FRACTIONAL_STEP_SIZE = 2
_MAX_DISTANCE = 1e100
# The `step_fraction` of `maximise_thickness` for each search that `thickness` can name. None is bisection.
_STEP_FRACTION_BY_SEARCH = {"max": None, "steps": 0.02}
_DEAD_ZONE_RELATIVE_MARGIN = 1e-9


class ErrorCorrectionClassifier(WeightedClassifier):
    """Base class of classifiers trained by error correction. `class_weight` weights the errors that the pocket counts.

    Attributes
    ----------
    converged_ : bool
        Whether all training samples are classified correctly. False proves nothing about separability.
    n_iter_ : int
        The total number of epochs.
    n_corrections_ : int
        The total number of corrections.
    """

    has_comparable_scores = False
    _accepts_sparse = False
    correction: str
    max_epochs: int
    random_state: Any

    def _make_training_options(self, step_size: float | None = None) -> TrainingOptions:
        """Validate `correction`, `max_epochs` and `step_size`, and return them as options. None is the default step."""
        check_choice("correction", self.correction, *CORRECTION_RULES)
        is_fractional = self.correction == "fractional"
        if step_size is None:
            step_size = _DEFAULT_FRACTIONAL_STEP_SIZE if is_fractional else _DEFAULT_STEP_SIZE
        step_size = check_positive_number("step", step_size)
        if is_fractional and step_size > _MAX_FRACTIONAL_STEP_SIZE:
            raise InputError(
                f"step must be at most {_MAX_FRACTIONAL_STEP_SIZE} with correction='fractional'; got {step_size!r}.",
                parameter="step",
            )
        return TrainingOptions(self.correction, step_size, max_epochs=check_integer("max_epochs", self.max_epochs, 0))

    def _record_convergence(self, results: list[TrainingResult], is_converged: bool | None = None) -> None:
        """Set the fitted attributes from the `results` of all training runs, and warn if training did not converge.

        `is_converged`, unless it is None, overrides the statuses of the runs.
        """
        status = combine_statuses([result.status for result in results])
        if is_converged is not None:
            status = status.with_convergence(is_converged)
        self.n_iter_ = sum(result.status.iteration_count for result in results)
        self.n_corrections_ = sum(result.correction_count for result in results)
        self.converged_ = status.converged
        if self.max_epochs:
            self._check_convergence(
                status,
                f"some training rows are still misclassified after {self.n_iter_:,} epochs. That proves nothing about "
                "separability; check_separability does.",
            )


def enable_shuffling(options: TrainingOptions, rng: np.random.RandomState) -> TrainingOptions:
    """Return `options` with a seed drawn from `rng`, so that the rows are shuffled in each epoch."""
    return replace(options, seed=int(rng.randint(2**31 - 1)))


class LearningMachine(ErrorCorrectionClassifier, PriorsClassifier, PlaneClassifier):
    """Linear learning machine, which visits the samples in turn and corrects the plane at each misclassified one.

    Several classes have one plane each, and the highest score gives the prediction. The result depends on the order of
    the samples.

    Parameters
    ----------
    correction : {"reflection", "fractional", "absolute", "fixed"}, default="reflection"
        The update for a misclassified sample.

        - "reflection" reflects the weight vector, so that the sample's margin changes sign.
        - "fractional" moves it by `step` times the amount that would put the sample on the plane.
        - "absolute" adds the smallest integer multiple of the sample that classifies it correctly.
        - "fixed" adds `step` times the sample.

    step : float or None, default=None
        The step size. None is 1.5 for "fractional", where the maximum is 2, and 1 for "fixed".
    start : {"centroids", "zero"}, default="centroids"
        The initial plane: the perpendicular bisector of the class centroids, shifted by `priors`; or zero weights.
    priors : {"empirical", "equal"}, array-like of shape (n_classes,) or dict, default="equal"
        The class priors: the class frequencies, equal values, or a positive weight for each class.
        They affect only the initial plane of `start="centroids"`.
    thickness : float or {"max", "steps"}, default=0.0
        The half-thickness: the distance that every sample must have from the boundary, on its correct side and in the
        units of X. A negative value is the distance by which a sample may lie on the incorrect side. "max" finds the
        largest value by bisection, and "steps" by increments of 2 % of its range. If the value found is negative, the
        plane minimises the largest violation, and may have many errors.
    rejection : float, "thickness" or None, default=None
        The distance from the boundary within which `assign` and a saved model reject a sample. "thickness" is the
        absolute value of `thickness_`.
    subsets : bool, default=False
        Whether to follow each pass with cycles over only the misclassified samples.
    feedback : float, default=0.0
        The fraction, in [0, 1], by which a correctly classified sample's margin is increased; 0.01 is typical. With
        feedback, training may not terminate before `max_epochs`.
    pocket : bool, default=True
        Whether to return the plane with the lowest training error encountered, instead of the last.
    shuffle : bool, default=False
        Whether to shuffle the samples in each epoch.
    constant : float or None, default=None
        The value appended to each sample to carry the intercept. None centres X and uses the root mean square norm of
        the samples.
    max_epochs : int, default=1000
        The maximum number of passes over the samples.
    class_weight : dict, "balanced" or None, default=None
        Positive factors by class that multiply the errors that the pocket counts. A class that the dict omits has 1.
        "balanced" uses factors inversely proportional to the class totals.
    random_state : int, RandomState instance or None, default=0
        Controls the shuffling, and the initial plane of a thickness search that would start from zero.

    Attributes
    ----------
    thickness_ : float
        The half-thickness that was requested or found.
    converged_ : bool
        Whether all training samples are classified correctly. False proves nothing about separability.
    n_iter_ : int
        The total number of epochs.
    n_corrections_ : int
        The total number of corrections.
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        The weights: one plane for two classes, positive towards `classes_[1]`, and otherwise one per class.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        The intercepts of the planes.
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
        correction: str = "reflection",
        *,
        step: float | None = None,
        start: str = "centroids",
        priors: Any = "equal",
        thickness: float | str = 0.0,
        rejection: float | str | None = None,
        subsets: bool = False,
        feedback: float = 0.0,
        pocket: bool = True,
        shuffle: bool = False,
        constant: float | None = None,
        max_epochs: int = 1000,
        class_weight: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.correction = correction
        self.step = step
        self.start = start
        self.priors = priors
        self.thickness = thickness
        self.rejection = rejection
        self.subsets = subsets
        self.feedback = feedback
        self.pocket = pocket
        self.shuffle = shuffle
        self.constant = constant
        self.max_epochs = max_epochs
        self.class_weight = class_weight
        self.random_state = random_state

    def _check_parameters(self) -> None:
        """Raise InputError if `start`, `thickness` or `rejection` is invalid."""
        check_choice("start", self.start, "centroids", "zero")
        is_search = isinstance(self.thickness, str) and self.thickness in _STEP_FRACTION_BY_SEARCH
        if not is_search and not is_number_between(self.thickness, -_MAX_DISTANCE, _MAX_DISTANCE):
            raise InputError(
                f"thickness must be a number, 'max' or 'steps'; got {self.thickness!r}.", parameter="thickness"
            )
        if self.rejection not in (None, "thickness") and not is_number_between(self.rejection, 0, _MAX_DISTANCE):
            raise InputError(
                f"rejection must be None, 'thickness' or a non-negative number; got {self.rejection!r}.",
                parameter="rejection",
            )

    def _fit_weighted_predictor(self, X: Floats, labels: Ints, classes: Labels, weights: Floats) -> LinearPredictor:
        self._check_parameters()
        rng = check_random_state(self.random_state)
        options = replace(
            self._make_training_options(self.step),
            use_error_subsets=bool(self.subsets),
            use_pocket=bool(self.pocket),
            feedback=check_number_between("feedback", self.feedback, 0, 1),
        )
        if self.shuffle:
            options = enable_shuffling(options, rng)
        bias_input = None if self.constant is None else check_positive_number("constant", self.constant)
        trainer = ErrorCorrectionTrainer(X, labels, weights, bias_input)
        if self.start == "zero":
            initial_planes = trainer.initialise_zeros()
        else:
            initial_planes = trainer.initialise_from_centroids(self._resolve_priors(classes))

        if isinstance(self.thickness, str):
            # The search starts from the margin of the initial planes, which zero weights do not define.
            if not initial_planes[:, :-1].any():
                initial_planes = trainer.initialise_random_planes(len(initial_planes), rng)
            step_fraction = _STEP_FRACTION_BY_SEARCH[self.thickness]
            result, self.thickness_ = trainer.maximise_thickness(initial_planes, options, step_fraction)
            self._record_convergence([result], is_converged=self.thickness_ > 0)
        else:
            self.thickness_ = float(self.thickness)
            result = trainer.train_planes(initial_planes, replace(options, thickness=self.thickness_))
            self._record_convergence([result])
        return self._add_dead_zone(trainer.to_linear_predictor(result.coefficient_matrix))

    def _add_dead_zone(self, planes: LinearPredictor) -> LinearPredictor:
        """Return `planes` with the dead zone that `rejection` specifies, if any."""
        if self.rejection is None:
            return planes
        if self.rejection == "thickness":
            # The rows that determine the thickness lie on the edge of the zone. The margin puts them outside it if they
            # are classified correctly, and inside it otherwise.
            width = abs(self.thickness_) - _DEAD_ZONE_RELATIVE_MARGIN * self.thickness_
        else:
            width = float(self.rejection)
        return DeadZoneLinearPredictor(planes.centre, planes.weights, planes.offsets, width=width)
