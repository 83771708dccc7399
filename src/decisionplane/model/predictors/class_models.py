"""Predictors based on a row's distance from each class: Gaussian discriminants, SIMCA and CAIMAN."""

import math
from dataclasses import dataclass

import numpy as np

from decisionplane.model.predictors.base import (
    MIN_POSITIVE_VALUE,
    DensePredictor,
    Prediction,
    Rejection,
    compute_margin,
)
from decisionplane.utils.arrays import (
    Floats,
    Ints,
    compute_log_sum_exp,
    compute_squared_norms,
    make_row_blocks,
    safe_divide,
)

_TIE_BREAK_WEIGHT = 1e-9
# Leverages are clipped to this value before they are squared again, to prevent overflow.
_MAX_LEVERAGE = 1e100
# From this value of x on, erfc(sqrt(x)) is close to underflow, and its asymptotic expansion is used.
_ERFC_ASYMPTOTIC_THRESHOLD = 600


@dataclass(frozen=True, eq=False)
class Ellipsoid:
    """A weighted squared distance from `centre`.

    With t = axes @ (x - centre), the distance is sum(weights * t^2), plus `residual_weight` times the squared distance
    from the span of the `axes`. If `residual_weight` is not 0, the axes must be orthonormal.
    """

    centre: Floats
    axes: Floats
    weights: Floats
    residual_weight: float = 0.0

    def __call__(self, X: Floats) -> Floats:
        """Return the squared distance of each row of `X`."""
        return np.concatenate([self._compute_block(X[rows] - self.centre) for rows in make_row_blocks(len(X))])

    def _compute_block(self, centred: Floats) -> Floats:
        """Return the squared distances of a block of centred rows."""
        coordinates = centred @ self.axes.T
        residual_term: Floats | float = 0
        if self.residual_weight:
            residual_term = self.residual_weight * compute_squared_norms(centred - coordinates @ self.axes, 1)
        return np.asarray(coordinates**2 @ self.weights + residual_term)


@dataclass(frozen=True, eq=False)
class GaussianPredictor(DensePredictor):
    """One Gaussian density per class.

    The scores are the log posteriors or, if `costs[true, predicted]` is set, the negative log of the expected cost.
    """

    ellipsoids: tuple[Ellipsoid, ...]
    offsets: Floats
    costs: Floats | None = None

    def compute_log_posteriors(self, X: Floats) -> Floats:
        """Return the log posterior probability of each class, of shape (n_samples, n_classes)."""
        log_densities = self.offsets - _compute_ellipsoid_distances(self.ellipsoids, X) / 2
        return np.asarray(log_densities - compute_log_sum_exp(log_densities))

    def compute_scores(self, X: Floats) -> Floats:
        """Return the log posteriors or, with `costs`, minus the log of each class's expected cost."""
        log_posteriors = self.compute_log_posteriors(X)
        if self.costs is None:
            return log_posteriors
        log_costs = np.log(np.maximum(self.costs.T, MIN_POSITIVE_VALUE))
        return -compute_log_sum_exp(log_posteriors[:, None] + log_costs)[..., 0]

    def predict_details(self, X: Floats) -> Prediction:
        scores = self.compute_scores(X)
        return Prediction(scores, compute_margin(scores))


class ClassModelPredictor(DensePredictor):
    """Base class of predictors in which each class accepts the rows within its limit.

    If `target` is set, only the class with that index is modelled, and every other class means "not the target".
    """

    target: int | None
    n_classes: int

    def compute_distances_and_scores(self, X: Floats) -> tuple[Floats, Floats]:
        """Return the reduced distances (distance / limit) and the scores for a forced choice of class.

        Both have one row per sample and one column per modelled class.
        """
        raise NotImplementedError

    def predict_details(self, X: Floats) -> Prediction:
        reduced_distances, scores = self.compute_distances_and_scores(X)
        if self.target is not None:
            # On a linear scale, a few very distant rows would dominate the range of the scores.
            signed_distance = -np.log(np.maximum(reduced_distances[:, 0], MIN_POSITIVE_VALUE))
            scores = np.where(np.arange(self.n_classes) == self.target, 0.5, -0.5) * signed_distance[:, None]
            rejection = Rejection(~(signed_distance > 0), "not_target", "it lies beyond the limit of the target class")
            return Prediction(scores, np.abs(signed_distance), rejections=(rejection,))
        accepting_class_counts = (reduced_distances <= 1).sum(axis=1)
        rejections = (
            Rejection(accepting_class_counts == 0, "outside_domain", "it fits no class"),
            Rejection(accepting_class_counts > 1, "too_close", "it fits several classes"),
        )
        return Prediction(scores, compute_margin(scores), rejections=rejections)


@dataclass(frozen=True, eq=False)
class ClassLimitPredictor(ClassModelPredictor):
    """The SIMCA predictor, with one ellipsoid and one limit per modelled class.

    If `degrees_of_freedom` is set, the distances are chi-square distributed, and the predicted class has the largest
    tail probability. Otherwise it has the smallest reduced distance.
    """

    ellipsoids: tuple[Ellipsoid, ...]
    limits: Floats
    degrees_of_freedom: Ints | None
    n_classes: int
    target: int | None = None

    def compute_distances_and_scores(self, X: Floats) -> tuple[Floats, Floats]:
        distances = _compute_ellipsoid_distances(self.ellipsoids, X)
        reduced_distances = distances / self.limits
        if self.degrees_of_freedom is None or self.target is not None:
            return reduced_distances, -np.log1p(reduced_distances)
        log_tails = np.column_stack(
            [
                compute_log_chi2_tail(class_distances, int(degrees_of_freedom))
                for class_distances, degrees_of_freedom in zip(distances.T, self.degrees_of_freedom, strict=True)
            ]
        )
        # Near the centres of two classes both tail probabilities round to 1, and the reduced distance breaks the tie.
        return reduced_distances, -np.log1p(_TIE_BREAK_WEIGHT * reduced_distances - log_tails)


@dataclass(frozen=True, eq=False)
class LeveragePredictor(ClassModelPredictor):
    """The CAIMAN predictor, whose scores are the normalised inverses of the blended leverages.

    `ellipsoids` give the leverages, and `hyper_ellipsoids` the leverages of those leverages. The `limits` cause
    rejections only if `rejects_rows` is true.
    """

    ellipsoids: tuple[Ellipsoid, ...]
    hyper_ellipsoids: tuple[Ellipsoid, ...]
    hyper_weight: float
    limits: Floats
    n_classes: int
    target: int | None = None
    rejects_rows: bool = True

    def compute_blended_leverages(self, X: Floats) -> Floats:
        """Return (1 - hyper_weight) * leverage + hyper_weight * hyper-leverage for each row and modelled class."""
        leverages = _compute_ellipsoid_distances(self.ellipsoids, X)
        if not self.hyper_weight:
            return leverages
        hyper_leverages = _compute_ellipsoid_distances(self.hyper_ellipsoids, np.minimum(leverages, _MAX_LEVERAGE))
        return (1 - self.hyper_weight) * leverages + self.hyper_weight * hyper_leverages

    def compute_distances_and_scores(self, X: Floats) -> tuple[Floats, Floats]:
        leverages = np.maximum(self.compute_blended_leverages(X), MIN_POSITIVE_VALUE)
        similarities = safe_divide(leverages.min(axis=1, keepdims=True), leverages)
        return leverages / self.limits, similarities / similarities.sum(axis=1, keepdims=True)

    def predict_details(self, X: Floats) -> Prediction:
        prediction = super().predict_details(X)
        return prediction if self.rejects_rows else prediction._replace(rejections=())


def compute_log_chi2_tail(values: Floats, degrees_of_freedom: int) -> Floats:
    """Return the logarithm of the chi-square survival function at `values`.

    The finite series for integer `degrees_of_freedom` is summed in logarithms, so that values whose tail probability
    underflows can still be compared.
    """
    half_values = np.maximum(values, MIN_POSITIVE_VALUE) / 2
    powers = np.arange(degrees_of_freedom // 2) + degrees_of_freedom % 2 / 2
    log_factorials = [math.lgamma(power + 1) for power in powers]
    log_terms = np.log(half_values)[:, None] * powers - log_factorials - half_values[:, None]
    if degrees_of_freedom % 2:
        log_terms = np.column_stack([log_terms, _compute_log_erfc_sqrt(half_values)])
    return np.minimum(compute_log_sum_exp(log_terms)[:, 0], 0)


def _compute_log_erfc_sqrt(values: Floats) -> Floats:
    """Return log(erfc(sqrt(values))) without underflow."""
    roots = np.sqrt(np.minimum(values, _ERFC_ASYMPTOTIC_THRESHOLD))
    exact = np.log([math.erfc(root) for root in roots.tolist()])
    large_values = np.maximum(values, _ERFC_ASYMPTOTIC_THRESHOLD)
    asymptotic = np.log((1 - 0.5 / large_values) / np.sqrt(np.pi * large_values)) - large_values
    return np.where(values < _ERFC_ASYMPTOTIC_THRESHOLD, exact, asymptotic)


def _compute_ellipsoid_distances(ellipsoids: tuple[Ellipsoid, ...], X: Floats) -> Floats:
    """Return the squared distance of each row of `X` under each ellipsoid, of shape (n_samples, n_ellipsoids)."""
    # The result is column-major, which makes reductions over the classes fast.
    return np.array([ellipsoid(X) for ellipsoid in ellipsoids]).T
