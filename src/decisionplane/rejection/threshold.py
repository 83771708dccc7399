"""Fitting of the dead zone, and of the score offsets for priors and costs, to held-out predictions.

Scores and distances are *normalised* by the `PredictionScales` of their predictor, so that folds can be pooled.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from decisionplane.data.class_values import parse_costs, parse_priors
from decisionplane.exceptions import InputError
from decisionplane.model.domain import Domain
from decisionplane.model.fingerprint_domain import FingerprintDomain
from decisionplane.model.predictors.base import Prediction, Predictor, compute_margin
from decisionplane.model.predictors.reject_option import RejectOptionPredictor
from decisionplane.solvers.calibration import fit_softmax_calibration
from decisionplane.utils.arrays import Floats, Ints, Labels, Mask, safe_divide
from decisionplane.utils.parameters import is_number_between

# By default, a prediction is rejected if its estimated probability of error is at least REJECTION_ERROR_RATE, and
# the observed error rate in the dead zone is at least _MIN_OBSERVED_ERROR_RATE.
REJECTION_ERROR_RATE = 0.3
_MIN_OBSERVED_ERROR_RATE = 0.25
REJECT_ALL_WIDTH = 1e100
# Normalised values are clipped for calibration, so that one distant misclassified row does not reduce the slope.
_MAX_NORMALISED_DISTANCE = 4.0
_MAX_SCALE_ROWS = 200
_MAX_CALIBRATION_ROWS = 20_000
_CLASS_OFFSET_PENALTY = 1.0
# On a decision boundary the odds of an error are about even, so this offset is shrunk more strongly to zero.
_ERROR_OFFSET_PENALTY = 4.0


@dataclass(frozen=True, eq=False)
class RejectionOptions:
    """The validated user options of the reject option.

    Attributes
    ----------
    max_error : float or None
        The maximum error rate among the accepted predictions.
    width : float or None
        A fixed width of the dead zone, from the parameter `dead_zone`.
    cost_weighted_priors : ndarray of shape (n_classes,) or None
        Each class's prior times its misclassification cost, normalised to sum to 1.
    """

    max_error: float | None = None
    width: float | None = None
    cost_weighted_priors: Floats | None = None

    @classmethod
    def from_parameters(
        cls, classes: Labels, class_sizes: Floats, max_error: Any, width: Any, priors: Any, costs: Any
    ) -> RejectionOptions:
        """Return the options for the user's parameters, or raise `InputError`. `class_sizes` are empirical priors."""
        if max_error is not None and not (is_number_between(max_error, 0, 1) and max_error < 1):
            raise InputError(f"max_error must be in [0, 1), such as 0.05; got {max_error!r}.", parameter="max_error")
        if width is not None and not is_number_between(width, 0, REJECT_ALL_WIDTH):
            raise InputError(f"dead_zone must be a width of 0 or more; got {width!r}.", parameter="dead_zone")
        if max_error is not None and width is not None:
            raise InputError(
                f"Set the dead zone by `max_error` or by `dead_zone`, not by both; got {max_error!r} and {width!r}."
            )
        if priors is None and costs is None:
            return cls(max_error, width)
        class_weights = parse_priors("equal" if priors is None else priors, classes)
        if isinstance(class_weights, str):
            class_weights = np.ones(len(classes)) if class_weights == "equal" else class_sizes
        if costs is not None:
            class_weights = class_weights * parse_costs(costs, classes)
        return cls(max_error, width, class_weights / class_weights.sum())

    def check_one_class_support(self) -> None:
        """Raise `InputError` if priors or costs are set, which a one-class model does not support."""
        if self.cost_weighted_priors is not None:
            raise InputError(
                "`priors` and `costs` do not go with a target, whose class limit decides what is accepted."
            )


class PredictionScales(NamedTuple):
    """A predictor's typical margin and distance on its training rows, which make different fits comparable."""

    margin: float
    distance: float

    @classmethod
    def from_predictor(cls, predictor: Predictor, X: Floats, rows: Ints) -> PredictionScales:
        """Return the means over a subsample of `X[rows]`, winsorised at the ninth decile, or 1 where not positive."""
        stride = 1 + len(rows) // _MAX_SCALE_ROWS
        prediction = predictor.predict_details(X[rows[::stride]])
        values = np.column_stack([compute_margin(prediction.scores), prediction.distance])
        values = np.nan_to_num(values, posinf=0)
        ninth_deciles = np.sort(values, axis=0)[len(values) * 9 // 10]
        means = np.minimum(values, ninth_deciles).mean(axis=0)
        margin, distance = np.where(means > 0, means, 1.0).tolist()
        return cls(margin, distance)

    def normalise_prediction(self, prediction: Prediction) -> tuple[Floats, Floats]:
        """Return the scores minus each row's maximum, divided by `margin`, and the distances divided by `distance`."""
        scores = np.nan_to_num(prediction.scores, posinf=REJECT_ALL_WIDTH, neginf=-REJECT_ALL_WIDTH)
        normalised_scores = (scores - scores.max(axis=1, keepdims=True)) / self.margin
        return normalised_scores, prediction.distance / self.distance

    def get_distance_scale(self, rejection_options: RejectionOptions) -> float:
        """Return the typical distance of the wrapped predictor, which is the margin if its scores have offsets."""
        return self.distance if rejection_options.cost_weighted_priors is None else self.margin


class RejectionThreshold(NamedTuple):
    """The offset of each class's score, or None, and the width of the dead zone, both in normalised units."""

    offsets: Floats | None
    width: float

    def predict_labels_and_distances(self, scores: Floats, distance: Floats) -> tuple[Ints, Floats]:
        """Return the predicted class codes and their distances. With offsets, these are the shifted scores' margins."""
        if self.offsets is None:
            return scores.argmax(axis=1), distance
        shifted_scores = scores + self.offsets
        return shifted_scores.argmax(axis=1), compute_margin(shifted_scores)

    def wrap_predictor(
        self,
        predictor: Predictor,
        scales: PredictionScales,
        rejection_options: RejectionOptions,
        domain: Domain | FingerprintDomain | None,
    ) -> RejectOptionPredictor:
        """Return `predictor` with `domain` and this threshold, converted to its units by `scales`."""
        width = rejection_options.width
        if width is None:
            width = min(self.width * scales.get_distance_scale(rejection_options), REJECT_ALL_WIDTH)
        offsets = None if self.offsets is None else self.offsets * scales.margin
        return RejectOptionPredictor(predictor, float(width), domain, offsets)


def fit_rejection_threshold(
    scores: Floats, distance: Floats, labels: Ints, weights: Floats, rejection_options: RejectionOptions
) -> RejectionThreshold:
    """Return the score offsets and the width of the dead zone. The width is 0 if the options fix it.

    Parameters
    ----------
    scores : ndarray of shape (n_rows, n_classes)
        The normalised held-out scores.
    distance : ndarray of shape (n_rows,)
        The normalised held-out distances, or NaN if the classifier has none.
    labels : ndarray of shape (n_rows,)
        The true class codes.
    weights : ndarray of shape (n_rows,)
        Row weights under which each sampling unit counts once.
    rejection_options : RejectionOptions
    """
    max_error = rejection_options.max_error
    priors = rejection_options.cost_weighted_priors
    balanced_weights = _balance_weights(labels, weights, n_classes=scores.shape[1])
    if priors is None:
        offsets = None
        error_weights = balanced_weights
    else:
        offsets = _fit_score_offsets(scores, labels, balanced_weights, priors)
        error_weights = balanced_weights * priors[labels]
        error_weights *= balanced_weights.sum() / error_weights.sum()
    threshold = RejectionThreshold(offsets, width=0.0)
    predicted_labels, distance = threshold.predict_labels_and_distances(scores, distance)
    lacks_distances = np.isnan(distance).any()
    if lacks_distances and (rejection_options.width or max_error is not None):
        raise InputError("A dead zone needs a classifier with predict_proba or decision_function.")
    if rejection_options.width is not None or lacks_distances:
        return threshold

    order = np.argsort(distance, kind="stable")
    sorted_distances = distance[order]
    is_error = (predicted_labels != labels)[order]
    error_weights = error_weights[order]
    if max_error is None:
        return RejectionThreshold(offsets, _fit_default_width(sorted_distances, is_error, error_weights))
    # Without priors, max_error must hold both for equally weighted classes and for the training proportions.
    weightings = [error_weights, weights[order]] if priors is None else [error_weights]
    return RejectionThreshold(offsets, _find_min_width(sorted_distances, is_error, weightings, max_error))


def _balance_weights(labels: Ints, weights: Floats, n_classes: int) -> Floats:
    """Return `weights` rescaled so that all classes have equal totals, which sum to the effective sample size."""
    class_sizes = np.bincount(labels, weights, minlength=n_classes)
    balanced: Floats = weights * safe_divide(1.0, class_sizes)[labels]
    balanced *= balanced.sum() / (balanced @ (balanced / weights))
    return balanced


def _select_calibration_rows(row_count: int) -> slice:
    """Return a slice of at most `_MAX_CALIBRATION_ROWS` evenly spaced rows."""
    return slice(None, None, 1 + row_count // _MAX_CALIBRATION_ROWS)


def _fit_score_offsets(scores: Floats, labels: Ints, balanced_weights: Floats, priors: Floats) -> Floats:
    """Return the class offsets with which the highest score has the highest calibrated posterior under `priors`."""
    rows = _select_calibration_rows(len(labels))
    clipped_scores = np.maximum(scores[rows], -_MAX_NORMALISED_DISTANCE)
    slope, intercepts = fit_softmax_calibration(
        clipped_scores, labels[rows], balanced_weights[rows], offset_penalty=_CLASS_OFFSET_PENALTY
    )
    return np.asarray((intercepts + np.log(priors)) / slope)


def _find_min_width(sorted_distances: Floats, is_error: Mask, weightings: list[Floats], max_error: float) -> float:
    """Return the width that rejects the fewest rows while the error rate is at most `max_error` in all `weightings`.

    Return infinity if there is none.
    """
    meets_limit = np.all([_compute_tail_error_rates(is_error, weights) <= max_error for weights in weightings], axis=0)
    is_first_of_tie = np.diff(sorted_distances, prepend=-np.inf) > 0
    feasible_counts = np.flatnonzero(meets_limit & is_first_of_tie)
    if not len(feasible_counts):
        return np.inf
    return _compute_cutoff(sorted_distances, int(feasible_counts[0]))


def _compute_tail_error_rates(is_error: Mask, weights: Floats) -> Floats:
    """Return, for each index, the weighted error rate of the rows from that index to the end."""
    return safe_divide((weights * is_error)[::-1].cumsum(), weights[::-1].cumsum())[::-1]


def _compute_cutoff(sorted_distances: Floats, rejected_count: int) -> float:
    """Return the width that rejects the first `rejected_count` rows: midway to the next distance, or 0 or infinity."""
    if rejected_count == len(sorted_distances):
        return np.inf
    if rejected_count == 0:
        return 0.0
    return float(sorted_distances[rejected_count - 1 : rejected_count + 1].mean())


def _fit_default_width(sorted_distances: Floats, is_error: Mask, weights: Floats) -> float:
    """Return the distance at which a logistic model's probability of error falls to `REJECTION_ERROR_RATE`.

    The result is limited to the widest dead zone whose observed error rate is at least `_MIN_OBSERVED_ERROR_RATE`.
    """
    head_error_rates = safe_divide((weights * is_error).cumsum(), weights.cumsum())
    is_last_of_tie = np.diff(sorted_distances, append=np.inf) > 0
    supported_ends = np.flatnonzero((head_error_rates >= _MIN_OBSERVED_ERROR_RATE) & is_last_of_tie)
    if not len(supported_ends):
        return 0.0
    max_width = _compute_cutoff(sorted_distances, supported_ends[-1] + 1)

    # Logistic regression as a two-class softmax: "correct" has the distance as its score, and "error" has 0.
    rows = _select_calibration_rows(len(sorted_distances))
    scores = np.minimum(sorted_distances[rows], _MAX_NORMALISED_DISTANCE)[:, None] * [1.0, 0.0]
    slope, intercepts = fit_softmax_calibration(
        scores, is_error[rows].astype(np.intp), weights[rows], offset_penalty=_ERROR_OFFSET_PENALTY
    )
    width = (np.log(1 / REJECTION_ERROR_RATE - 1) + intercepts[1] - intercepts[0]) / slope
    return float(np.clip(width if width < _MAX_NORMALISED_DISTANCE else np.inf, 0, max_width))
