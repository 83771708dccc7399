"""Fitting of the final model of a study, and of the models of its outer folds."""

from dataclasses import dataclass

import numpy as np

from decisionplane.model.predictors.reject_option import RejectOptionPredictor
from decisionplane.model_selection.blending import fit_ensemble
from decisionplane.model_selection.out_of_fold import FoldPredictions, make_fold_tasks, pool_fold_predictions
from decisionplane.rejection.threshold import RejectionOptions, RejectionThreshold
from decisionplane.studies.comparison import CandidateComparison
from decisionplane.studies.ranking import select_ensemble_members
from decisionplane.studies.rejection import (
    OutOfFoldDomainDistances,
    OutOfFoldPredictions,
    cross_validate_domain,
    evaluate_rejection,
    fit_rejection,
)


@dataclass(frozen=True, eq=False)
class FinalModel:
    """The predictor fitted to all rows, and the out-of-fold predictions that assess it, in the canonical row order.

    Attributes
    ----------
    predictor : RejectOptionPredictor
        The ensemble, with its dead zone and applicability domain.
    rejection_threshold : RejectionThreshold
        The threshold from which the dead zone of `predictor` was derived.
    distance_scale : float
        The typical distance to the decision boundary of `predictor`.
    member_predictions : list of FoldPredictions
        The predictions of the final ensemble members for each outer fold of the first repeat. They are not nested.
    out_of_fold : OutOfFoldPredictions
        The nested predictions, by the members that the inner loop of each outer fold selected.
    domain_distances : OutOfFoldDomainDistances
        The position of each row in a domain that was fitted without it.
    """

    predictor: RejectOptionPredictor
    rejection_threshold: RejectionThreshold
    distance_scale: float
    member_predictions: list[FoldPredictions]
    out_of_fold: OutOfFoldPredictions
    domain_distances: OutOfFoldDomainDistances


def fit_final_model(comparison: CandidateComparison, rejection_options: RejectionOptions) -> FinalModel:
    """Fit the selected ensemble to all rows, and the ensemble of each outer fold, with their dead zones and domains."""
    evaluator = comparison.evaluator
    resampling_plan = comparison.resampling_plan
    outer_folds = np.array([folds.outer for folds in resampling_plan.folds_by_repeat])
    member_tasks = make_fold_tasks([comparison.member_indices] * resampling_plan.fold_count, outer_folds[0])
    nested_tasks = [
        make_fold_tasks(_select_members_by_fold(comparison, repeat), repeat_folds)
        for repeat, repeat_folds in enumerate(outer_folds)
    ]
    member_predictions, *nested_predictions = evaluator.run_tasks(member_tasks, *nested_tasks)

    members = [evaluator.search_space.candidates[index] for index in comparison.member_indices]
    pipeline = fit_ensemble(members, evaluator.X, evaluator.design, slice(None))
    scores, _, _ = pool_fold_predictions(nested_predictions[0], outer_folds[0])
    # The domain is meant to accept analogues of the training compounds, so whole series are not held out from it.
    domain_folds = resampling_plan.within_series_folds
    if domain_folds is None:
        domain_folds = outer_folds[0]
    domain, domain_distances = cross_validate_domain(evaluator, pipeline, scores.argmax(axis=1), domain_folds)
    predictor, rejection_threshold, distance_scale = fit_rejection(
        evaluator,
        pipeline,
        fold_predictions=[member_predictions, *nested_predictions],
        outer_folds=[outer_folds[0], *outer_folds],
        domain=domain,
        rejection_options=rejection_options,
    )
    out_of_fold = evaluate_rejection(
        evaluator.design,
        fold_predictions=nested_predictions,
        outer_folds=outer_folds,
        relative_domain_distance=domain_distances.relative_domain_distance,
        rejection_options=rejection_options,
        distance_scale=distance_scale,
    )
    return FinalModel(
        predictor=predictor,
        rejection_threshold=rejection_threshold,
        distance_scale=distance_scale,
        member_predictions=member_predictions,
        out_of_fold=out_of_fold,
        domain_distances=domain_distances,
    )


def _select_members_by_fold(comparison: CandidateComparison, repeat: int) -> list[list[int]]:
    """Return the indices of the ensemble members that the inner loop selects, for each outer fold of `repeat`."""
    return [
        select_ensemble_members(
            comparison.search_plan.search_space,
            comparison.cv_result.inner_cv_scores.get_entry((repeat, fold)),
            row_count=len(comparison.evaluator.X),
            allow_averaging=comparison.search_plan.uses_ensemble,
        )
        for fold in range(comparison.resampling_plan.fold_count)
    ]
