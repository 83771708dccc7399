"""The `Predictor` interface, its result types, and the pipeline that applies transforms before a predictor."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from decisionplane.model.transforms import Imputation, RowNormaliser, Transform, apply_transforms
from decisionplane.utils.arrays import Floats, Ints, Labels, Mask

# In order of increasing severity.
STATUSES = ("accepted", "too_close", "outside_domain", "not_target", "bad_input")
ACCEPTED, TOO_CLOSE, OUTSIDE_DOMAIN = range(3)
# The lower bound on a value that is used as a divisor or as the argument of a logarithm.
MIN_POSITIVE_VALUE = 1e-300


class Rejection(NamedTuple):
    """The rows that a predictor rejects with one status.

    Attributes
    ----------
    row_mask : ndarray of shape (n_samples,)
        True for the rejected rows.
    status : str
        One of `STATUSES`.
    reason : str or ndarray of shape (n_samples,)
        The user-facing explanation, either shared by the rows or one per row.
    """

    row_mask: Mask
    status: str
    reason: str | Labels


class Prediction(NamedTuple):
    """The output of `Predictor.predict_details`.

    Attributes
    ----------
    scores : ndarray of shape (n_samples, n_classes)
        The class scores. The predicted class has the highest, and ties go to the lowest index.
    distance : ndarray of shape (n_samples,)
        The distance to the boundary of the predicted class's region.
    is_degenerate : ndarray of shape (n_samples,) or False
        True for a row that cannot be normalised because its divisor is 0.
    rejections : tuple of Rejection
        The rejected rows. A later rejection overrides an earlier one.
    relative_domain_distance : ndarray of shape (n_samples,) or None
        The distance in the applicability domain, whose limit is 1. None if the predictor has no domain.
    """

    scores: Floats
    distance: Floats
    is_degenerate: Mask | np.bool = np.False_
    rejections: tuple[Rejection, ...] = ()
    relative_domain_distance: Floats | None = None

    @property
    def status_codes(self) -> Ints:
        """The index of each row's status in `STATUSES`."""
        codes = np.zeros(len(self.scores), np.int8)
        for rejection in self.rejections:
            codes[rejection.row_mask] = STATUSES.index(rejection.status)
        return codes

    @property
    def is_rejected(self) -> Mask:
        """A mask of the rows in any of the `rejections`."""
        return np.asarray(self.status_codes != ACCEPTED)

    @property
    def predicted_labels(self) -> Ints:
        """The index of each row's highest score."""
        labels: Ints = self.scores.argmax(axis=1)
        return labels


class Predictor:
    """Base class of fitted maps from rows to class scores.

    A subclass implements `predict_details`, and overrides the other methods where it has a faster path.
    """

    def compute_scores(self, X: Floats) -> Floats:
        """Return the class scores of the rows of `X`, of shape (n_samples, n_classes)."""
        return self.predict_details(X).scores

    def predict_details(self, X: Floats) -> Prediction:
        """Return the scores, boundary distances and rejections of the rows of `X`."""
        raise NotImplementedError

    def predict_labels(self, X: Floats) -> Ints:
        """Return the index of the class with the highest score for each row of `X`."""
        labels: Ints = self.compute_scores(X).argmax(axis=1)
        return labels

    @property
    def stores_training_rows(self) -> bool:
        """Whether training samples can be recovered from the predictor."""
        return False

    @property
    def accepts_missing(self) -> bool:
        """Whether the input may contain missing values."""
        return False

    @property
    def accepts_sparse(self) -> bool:
        """Whether the input may be a sparse matrix."""
        return True

    @property
    def is_constant(self) -> bool:
        """Whether the predictor is known to predict the same class for every row."""
        return False

    @property
    def is_linear(self) -> bool:
        """Whether the scores are linear in the preprocessed features."""
        return False


class DensePredictor(Predictor):
    """Base class of predictors that require dense input."""

    @property
    def accepts_sparse(self) -> bool:
        return False


class PredictorWrapper(Predictor):
    """Base class of predictors that wrap one `predictor` and forward its properties."""

    predictor: Predictor

    @property
    def stores_training_rows(self) -> bool:
        return self.predictor.stores_training_rows

    @property
    def is_linear(self) -> bool:
        return self.predictor.is_linear


@dataclass(frozen=True, eq=False)
class PredictorPipeline(PredictorWrapper):
    """A sequence of `transforms`, followed by a `predictor`."""

    transforms: tuple[Transform, ...]
    predictor: Predictor

    @property
    def accepts_missing(self) -> bool:
        if not self.transforms:
            return self.predictor.accepts_missing
        return any(isinstance(transform, Imputation) for transform in self.transforms)

    @property
    def accepts_sparse(self) -> bool:
        return not self.transforms and self.predictor.accepts_sparse

    @property
    def is_constant(self) -> bool:
        return self.predictor.is_constant

    def preprocess_rows(self, X: Floats) -> Floats:
        """Return `X` after all of the `transforms`."""
        return apply_transforms(self.transforms, X)

    def compute_scores(self, X: Floats) -> Floats:
        return self.predictor.compute_scores(self.preprocess_rows(X))

    def predict_details(self, X: Floats) -> Prediction:
        is_degenerate = np.zeros(X.shape[0], bool)
        for transform in self.transforms:
            if isinstance(transform, RowNormaliser):
                is_degenerate |= transform.find_degenerate_rows(X)
            X = transform.transform(X)
        prediction = self.predictor.predict_details(X)
        return prediction._replace(is_degenerate=is_degenerate | prediction.is_degenerate)


def compute_margin(scores: Floats) -> Floats:
    """Return each row's highest score minus its second highest, which replaces a distance where there is none."""
    top_two_scores = np.sort(scores, axis=1)[:, -2:]
    return np.asarray(np.ptp(top_two_scores, axis=1))


def prepend_transforms(transforms: Sequence[Transform], predictor: Predictor) -> PredictorPipeline:
    """Return a pipeline of `transforms` followed by `predictor`, which is flattened if it is a pipeline itself."""
    if isinstance(predictor, PredictorPipeline):
        return PredictorPipeline((*transforms, *predictor.transforms), predictor.predictor)
    return PredictorPipeline(tuple(transforms), predictor)
