"""Counts of accepted and rejected held-out predictions, with each sampling unit counted once."""

from dataclasses import dataclass

import numpy as np

from decisionplane.metrics.classification import ConfusionMatrix
from decisionplane.model.predictors.base import OUTSIDE_DOMAIN, TOO_CLOSE
from decisionplane.utils.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class RejectionCounts:
    """The weighted outcomes of a classifier with a reject option.

    Attributes
    ----------
    accepted : ConfusionMatrix
        The predictions that were not rejected.
    too_close : ndarray of shape (n_classes,)
        The weight of each true class that was rejected in the dead zone.
    outside_domain : ndarray of shape (n_classes,)
        The weight of each true class that was rejected as outside the applicability domain.
    """

    accepted: ConfusionMatrix
    too_close: Floats
    outside_domain: Floats

    @classmethod
    def from_predictions(
        cls, labels: Ints, predicted: Ints, status_codes: Ints, weights: Floats, n_classes: int
    ) -> RejectionCounts:
        """Return the counts for `predicted` and `status_codes`, of shape (n_rows,) or (n_repeats, n_rows).

        A one-class model's "not the target" is an accepted prediction.
        """
        # The two kinds of rejection are counted as additional predicted classes.
        too_close_code = n_classes
        outside_code = n_classes + 1
        outcomes = np.select(
            [status_codes == TOO_CLOSE, status_codes == OUTSIDE_DOMAIN], [too_close_code, outside_code], predicted
        )
        counts = ConfusionMatrix.from_predictions(labels, outcomes, weights, n_classes + 2).counts[:n_classes]
        return cls(
            accepted=ConfusionMatrix(counts[:, :n_classes]),
            too_close=counts[:, too_close_code],
            outside_domain=counts[:, outside_code],
        )

    @property
    def class_sizes(self) -> Floats:
        """The total weight of each true class, accepted or rejected."""
        return np.asarray(self.accepted.class_sizes + self.too_close + self.outside_domain)

    @property
    def coverage(self) -> float:
        """The fraction of the samples that were accepted."""
        return self.compute_fraction(self.accepted.class_sizes)

    def compute_fraction(self, counts: Floats) -> float:
        """Return the sum of `counts` as a fraction of the total weight."""
        return float(counts.sum() / self.class_sizes.sum())
