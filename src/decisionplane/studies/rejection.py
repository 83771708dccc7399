"""Fitting of the dead zone and applicability domain of a study, and their evaluation on the outer folds."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from decisionplane.model.domain import Domain
from decisionplane.model.fingerprint_domain import FingerprintDomain
from decisionplane.model.predictors.base import OUTSIDE_DOMAIN, TOO_CLOSE, PredictorPipeline
from decisionplane.model.predictors.reject_option import RejectOptionPredictor
from decisionplane.model_selection.out_of_fold import FoldEvaluator, FoldPredictions, pool_fold_predictions
from decisionplane.rejection.domain_fitter import DomainFitter
from decisionplane.rejection.threshold import (
    PredictionScales,
    RejectionOptions,
    RejectionThreshold,
    fit_rejection_threshold,
)
from decisionplane.resampling.design import SampleDesign
from decisionplane.resampling.out_of_fold import concatenate_folds, merge_folds
from decisionplane.utils.arrays import Floats, Ints, Mask

# Scores are stored as float32, so they are clipped to a value that it can represent.
_MIN_STORED_SCORE = -1e30
_TYPICAL_DISTANCE_QUANTILE = 0.75


class OutOfFoldPredictions(NamedTuple):
    """The prediction for each row by the model that was fitted without its outer fold.

    Attributes
    ----------
    fold_indices : ndarray of shape (n_repeats, n_rows)
        The outer fold of each row.
    predicted_labels : ndarray of shape (n_repeats, n_rows)
        The predicted class codes.
    distance : ndarray of shape (n_repeats, n_rows)
        The distance to the decision boundary, in the units of the final model.
    relative_distance : ndarray of shape (n_repeats, n_rows)
        `distance` divided by the typical distance of that fold's model.
    status_codes : ndarray of shape (n_repeats, n_rows)
        Indices into `STATUSES`.
    scores : ndarray of shape (n_repeats, n_rows, n_classes)
        The class scores.
    """

    fold_indices: Ints
    predicted_labels: Ints
    distance: Floats
    relative_distance: Floats
    status_codes: Ints
    scores: Floats

    def take_rows(self, row_indices: Ints) -> OutOfFoldPredictions:
        """Return the predictions for `row_indices`, in that order."""
        return OutOfFoldPredictions(*(array[:, row_indices] for array in self))


class OutOfFoldDomainDistances(NamedTuple):
    """The distances of each row in a domain that was fitted without its outer fold, as fractions of the limit.

    Attributes
    ----------
    t2 : ndarray of shape (n_rows,)
        The T-squared distance. It is NaN for fingerprints, as is `q`.
    q : ndarray of shape (n_rows,)
        The Q residual.
    relative_domain_distance : ndarray of shape (n_rows,)
        The overall distance. A row is outside the domain if it exceeds 1.
    is_gross_outlier : ndarray of shape (n_rows,)
        True for the rows that were excluded from the fit of every domain.
    """

    t2: Floats
    q: Floats
    relative_domain_distance: Floats
    is_gross_outlier: Mask

    @property
    def is_fingerprint(self) -> bool:
        """Whether the distances are those of a domain of fingerprints, which has no T2 and Q."""
        return bool(np.isnan(self.t2).all())

    @property
    def outlier_indices(self) -> Ints:
        """The indices of the rows outside the domain, the farthest first."""
        row_indices = np.flatnonzero(self.relative_domain_distance > 1)
        return row_indices[np.argsort(-self.relative_domain_distance[row_indices], kind="stable")]

    def take_rows(self, row_indices: Ints) -> OutOfFoldDomainDistances:
        """Return the distances of `row_indices`, in that order."""
        return OutOfFoldDomainDistances(*(array[row_indices] for array in self))


def cross_validate_domain(
    evaluator: FoldEvaluator, pipeline: PredictorPipeline, predicted_labels: Ints, outer_folds: Ints
) -> tuple[Domain | FingerprintDomain, OutOfFoldDomainDistances]:
    """Return the domain of the final `pipeline`, and the out-of-fold domain distances for the split `outer_folds`.

    `predicted_labels` are the held-out predictions of all rows. The distances of one split are used for all repeats.
    No limit depends on `outer_folds`, as each domain is calibrated on folds of its own.
    """
    fitter = DomainFitter.from_training_set(evaluator.X, evaluator.design, pipeline)
    tasks: list[tuple[DomainFitter, Mask, Ints | None]] = [(fitter, np.zeros(len(outer_folds), bool), None)]
    for fold in range(outer_folds.max() + 1):
        test_mask = outer_folds == fold
        tasks.append((fitter, test_mask, predicted_labels[test_mask]))
    (domain, _), *fold_results = evaluator.context.map(_fit_and_apply_domain, tasks, backend="threads")
    t2, q, distance = merge_folds([fold_distances for _, fold_distances in fold_results], outer_folds, axis=1)
    return domain, OutOfFoldDomainDistances(t2, q, distance, fitter.is_gross_outlier)


def _fit_and_apply_domain(
    fitter: DomainFitter, test_mask: Mask, predicted_labels: Ints | None
) -> tuple[Domain | FingerprintDomain, Floats]:
    """Return the domain of the rows outside `test_mask`, and the distances of those in it, of shape (3, n_test)."""
    domain = fitter.fit_rows(~test_mask)
    t2, q, _, relative_distance = domain.compute_position(fitter.X[test_mask], predicted_labels)
    if isinstance(domain, Domain):
        t2, q = t2 / domain.limit, q / domain.limit
    return domain, np.array([t2, q, relative_distance])


def fit_rejection(
    evaluator: FoldEvaluator,
    pipeline: PredictorPipeline,
    fold_predictions: list[list[FoldPredictions]],
    outer_folds: list[Ints],
    domain: Domain | FingerprintDomain,
    rejection_options: RejectionOptions,
) -> tuple[RejectOptionPredictor, RejectionThreshold, float]:
    """Return `pipeline` with a reject option, its rejection threshold, and its typical distance to the boundary.

    The threshold is fitted to the pooled out-of-fold predictions. `fold_predictions` and `outer_folds` have one entry
    for each split.
    """
    split_count = len(outer_folds)
    scores, distance, _ = concatenate_folds(map(pool_fold_predictions, fold_predictions, outer_folds, strict=True))
    labels = np.tile(evaluator.design.labels, split_count)
    row_weights = np.tile(evaluator.design.row_weights, split_count) / split_count
    threshold = fit_rejection_threshold(scores, distance, labels, row_weights, rejection_options)
    scales = PredictionScales.from_predictor(pipeline, evaluator.X, np.arange(len(evaluator.X)))
    predictor = threshold.wrap_predictor(pipeline, scales, rejection_options, domain)
    return predictor, threshold, scales.get_distance_scale(rejection_options)


def evaluate_rejection(
    design: SampleDesign,
    fold_predictions: list[list[FoldPredictions]],
    outer_folds: Ints,
    relative_domain_distance: Floats,
    rejection_options: RejectionOptions,
    distance_scale: float,
) -> OutOfFoldPredictions:
    """Return the out-of-fold predictions, with the dead zone of each fold fitted to the other folds only.

    `outer_folds` has shape (n_repeats, n_rows). `distance_scale` is the typical distance of the final model.
    """
    repeats = [
        _evaluate_repeat(design, repeat_predictions, repeat_folds, rejection_options, distance_scale)
        for repeat_predictions, repeat_folds in zip(fold_predictions, outer_folds, strict=True)
    ]
    predicted_labels, relative_distance, status_codes, scores = map(np.array, zip(*repeats, strict=True))
    domain_status_codes = np.int8(OUTSIDE_DOMAIN) * (relative_domain_distance > 1)
    return OutOfFoldPredictions(
        fold_indices=outer_folds,
        predicted_labels=predicted_labels,
        distance=relative_distance * distance_scale,
        relative_distance=relative_distance,
        status_codes=np.maximum(status_codes, domain_status_codes),
        scores=scores,
    )


def _evaluate_repeat(
    design: SampleDesign,
    fold_predictions: list[FoldPredictions],
    outer_folds: Ints,
    rejection_options: RejectionOptions,
    distance_scale: float,
) -> list[Floats]:
    """Return the predicted labels, relative distances, status codes and scores of one repeat."""
    scores, pooled_distance, status_codes = pool_fold_predictions(fold_predictions, outer_folds)
    predicted_labels = np.empty(len(outer_folds), np.intp)
    relative_distance = np.empty(len(outer_folds))
    for fold, predictions in enumerate(fold_predictions):
        test, train = outer_folds == fold, outer_folds != fold
        threshold = fit_rejection_threshold(
            scores[train], pooled_distance[train], design.labels[train], design.row_weights[train], rejection_options
        )
        predicted_labels[test], relative_distance[test] = threshold.predict_labels_and_distances(
            predictions.scores, predictions.distances
        )
        width = threshold.width if rejection_options.width is None else rejection_options.width / distance_scale
        is_too_close = relative_distance[test] < width
        status_codes[test] = np.maximum(predictions.status_codes, TOO_CLOSE * is_too_close)
    stored_scores = np.maximum(scores, _MIN_STORED_SCORE).astype(np.float32)
    return [predicted_labels, relative_distance, status_codes, stored_scores]


def adapt_rejection_to_one_class(rejection_options: RejectionOptions) -> RejectionOptions:
    """Return the options with no dead zone unless one was requested, as a class model has its own acceptance limit."""
    rejection_options.check_one_class_support()
    if rejection_options.max_error is None and rejection_options.width is None:
        return replace(rejection_options, width=0.0)
    return rejection_options


def compute_typical_domain_distance(design: SampleDesign, relative_domain_distance: Floats) -> float:
    """Return the largest upper quartile of `relative_domain_distance` in any class, at most 1.

    It is the reference for detecting drift in a new batch.
    """
    quartiles = [
        np.quantile(np.minimum(relative_domain_distance[design.labels == label], 1), _TYPICAL_DISTANCE_QUANTILE)
        for label in range(design.n_classes)
    ]
    return float(max(quartiles))
