"""The predictor that adds a dead zone and an applicability domain to another predictor."""

from dataclasses import dataclass

import numpy as np

from decisionplane.model.domain import Domain
from decisionplane.model.fingerprint_domain import FingerprintDomain
from decisionplane.model.predictors.base import (
    STATUSES,
    Prediction,
    Predictor,
    PredictorWrapper,
    Rejection,
    compute_margin,
)
from decisionplane.utils.arrays import Floats


@dataclass(frozen=True, eq=False)
class RejectOptionPredictor(PredictorWrapper):
    """Reject the rows that are outside `domain`, or closer than `width` to a decision boundary of `predictor`.

    `offsets` encode priors and costs. If set, they are added to the scores, and the distance is the score margin.
    """

    predictor: Predictor
    width: float
    domain: Domain | FingerprintDomain | None
    offsets: Floats | None = None

    @property
    def accepts_missing(self) -> bool:
        return self.predictor.accepts_missing

    @property
    def accepts_sparse(self) -> bool:
        return self.domain is None and self.predictor.accepts_sparse

    def compute_scores(self, X: Floats) -> Floats:
        if self.offsets is None:
            return self.predictor.compute_scores(X)
        return self.predictor.predict_details(X).scores + self.offsets

    def predict_details(self, X: Floats) -> Prediction:
        prediction = self.predictor.predict_details(X)
        if self.offsets is not None:
            scores = prediction.scores + self.offsets
            prediction = prediction._replace(scores=scores, distance=compute_margin(scores))
        rejections = [Rejection(prediction.distance < self.width, "too_close", "another class is plausible too")]
        if self.domain is not None:
            domain_distance = self.domain.compute_position(X, prediction.predicted_labels).relative_domain_distance
            prediction = prediction._replace(relative_domain_distance=domain_distance)
            is_outside = domain_distance > 1
            reasons = np.full(len(is_outside), "", dtype=object)
            reasons[is_outside] = self.domain.explain_outliers(X[is_outside])
            rejections.append(Rejection(is_outside, "outside_domain", reasons))
        rejections.extend(prediction.rejections)
        # A later rejection overrides an earlier one, so the most severe status goes last.
        rejections.sort(key=lambda rejection: STATUSES.index(rejection.status))
        return prediction._replace(rejections=tuple(rejections))
