"""Out-of-fold predictions of selected candidates, which are fitted in the same way as the final model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from decisionplane.exceptions import InputError
from decisionplane.model.predictors.base import PredictorPipeline
from decisionplane.model_selection.blending import fit_ensemble
from decisionplane.model_selection.candidates.grids import Candidate
from decisionplane.model_selection.nested_cv import SearchSpace
from decisionplane.parallel.context import RunContext
from decisionplane.rejection.threshold import PredictionScales
from decisionplane.resampling.design import SampleDesign
from decisionplane.resampling.out_of_fold import merge_folds
from decisionplane.utils.arrays import Floats, Ints, Mask

type _TaskKey = tuple[tuple[int, ...], bytes, bytes]


class FitTask(NamedTuple):
    """The members of an ensemble, as indices into the search space's candidates, with its training and test rows."""

    candidate_indices: list[int]
    train_mask: Mask
    test_mask: Mask


class FoldPredictions(NamedTuple):
    """The predictions of one `FitTask` on its test rows.

    Attributes
    ----------
    scores : ndarray of shape (n_test_rows, n_classes)
        The class scores, normalised by `scales`.
    distance : ndarray of shape (n_test_rows,)
        The distances to the boundary, normalised by `scales`.
    status : ndarray of shape (n_test_rows,)
        The status codes that the predictor itself assigns.
    scales : PredictionScales
        The scales of the predictor's margins and distances on its training rows.
    linear_predictor : PredictorPipeline or None
        The fitted predictor, if it is linear.
    """

    scores: Floats
    distances: Floats
    status_codes: Ints
    scales: PredictionScales
    linear_predictor: PredictorPipeline | None


@dataclass(frozen=True, eq=False)
class FoldEvaluator:
    """Runs `FitTask`s for the candidates of `search_space` on one table."""

    X: Floats
    design: SampleDesign
    search_space: SearchSpace
    context: RunContext

    def run_tasks(self, *task_lists: Sequence[FitTask]) -> list[list[FoldPredictions]]:
        """Return the predictions of each task in each list. A task that occurs more than once is run once."""
        distinct_tasks = {_make_task_key(task): task for tasks in task_lists for task in tasks}
        candidates = self.search_space.candidates
        arguments = []
        for task in distinct_tasks.values():
            members = [candidates[index] for index in task.candidate_indices]
            arguments.append((self.X, self.design, members, task.train_mask, task.test_mask))
        results = self.context.map(_predict_fold, arguments, backend=self.search_space.backend, stage="Predictions")
        predictions_by_key = dict(zip(distinct_tasks, results, strict=True))
        return [[predictions_by_key[_make_task_key(task)] for task in tasks] for tasks in task_lists]


def make_fold_tasks(candidates_by_fold: Sequence[list[int]], outer_fold_ids: Ints) -> list[FitTask]:
    """Return one task per outer fold, which fits that fold's candidates to the other folds."""
    return [
        FitTask(candidate_indices, train_mask=outer_fold_ids != fold, test_mask=outer_fold_ids == fold)
        for fold, candidate_indices in enumerate(candidates_by_fold)
    ]


def pool_fold_predictions(fold_predictions: list[FoldPredictions], outer_fold_ids: Ints) -> tuple[Floats, Floats, Ints]:
    """Return the scores, distances and status codes of all folds, in the order of the rows."""
    scores = merge_folds([predictions.scores for predictions in fold_predictions], outer_fold_ids)
    distances = merge_folds([predictions.distances for predictions in fold_predictions], outer_fold_ids)
    status_codes = merge_folds([predictions.status_codes for predictions in fold_predictions], outer_fold_ids)
    return scores, distances, status_codes


def _make_task_key(task: FitTask) -> _TaskKey:
    return tuple(task.candidate_indices), task.train_mask.tobytes(), task.test_mask.tobytes()


def _predict_fold(
    X: Floats, design: SampleDesign, members: list[Candidate], train_mask: Mask, test_mask: Mask
) -> FoldPredictions:
    """Fit the ensemble of `members` to the training rows, and return its predictions on the test rows."""
    try:
        pipeline = fit_ensemble(members, X, design, train_mask)
    except InputError as error:
        raise InputError(f"{members[0].grid.name} fails on a training fold: {error}") from error
    prediction = pipeline.predict_details(X[test_mask])
    scales = PredictionScales.from_predictor(pipeline, X, np.flatnonzero(train_mask))
    scores, distances = scales.normalise_prediction(prediction)
    return FoldPredictions(
        scores=scores,
        distances=distances,
        status_codes=prediction.status_codes,
        scales=scales,
        linear_predictor=pipeline if pipeline.is_linear else None,
    )
