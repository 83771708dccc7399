"""One estimator's held-out outputs under every label permutation, from a batched solver or by refitting."""

from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.model_selection import cross_val_predict

from decisionplane.data.columns import get_frame_column_names
from decisionplane.estimators.groups import build_group_parameters
from decisionplane.estimators.pipelines import to_batched_solver
from decisionplane.exceptions import InputError
from decisionplane.model_selection.candidates.grids import ContrastScores, LinearGrid, iterate_held_out_scores
from decisionplane.model_selection.fold_plan import TrainingJob, plan_jobs
from decisionplane.parallel.context import RunContext
from decisionplane.preprocessing.recipe import Recipe
from decisionplane.resampling.design import SampleDesign
from decisionplane.resampling.out_of_fold import split_by_fold
from decisionplane.resampling.permutations import LabelPermutations
from decisionplane.utils.arrays import Floats, Ints, Labels

_STAGE = "Permutations"


class HeldOutOutputs:
    """A callable that returns the held-out outputs of an estimator method such as "predict", and caches them.

    `X` is the user's table, and `X_sorted` holds its values with the rows in `row_order`. Outputs have shape
    (n_permutations, n_rows, ...) in that order, and predictions are indices into `classes`.

    Attributes
    ----------
    outputs_by_method : dict
        The outputs that have been computed so far.
    is_fully_batched : bool
        Whether all of them came from a batched solver.
    """

    def __init__(
        self,
        estimator: Any,
        X: Any,
        X_sorted: Floats,
        row_order: Ints,
        design: SampleDesign,
        classes: Labels,
        label_permutations: LabelPermutations,
        context: RunContext,
    ) -> None:
        self._estimator = estimator
        self._X = X
        self._X_sorted = X_sorted
        self._row_order = row_order
        self._design = design
        self._classes = classes
        self._label_permutations = label_permutations
        self._context = context
        self.outputs_by_method: dict[str, Floats] = {}
        self.is_fully_batched = True

    def __call__(self, method: str) -> Floats:
        if method not in self.outputs_by_method:
            self.outputs_by_method[method] = self._compute_outputs(method)
        return self.outputs_by_method[method]

    def _compute_outputs(self, method: str) -> Floats:
        """Return the outputs of `method`, from a batched solver if the estimator and the method allow it."""
        supports_batching = method == "predict" or (method == "decision_function" and len(self._classes) == 2)
        column_names = get_frame_column_names(self._X)
        batched_form = to_batched_solver(self._estimator, self._classes, column_names) if supports_batching else None
        if batched_form is None:
            self.is_fully_batched = False
            return self._compute_by_refitting(method)
        recipe, solver = batched_form
        self._check_missing_values(recipe)
        return self._compute_batched(recipe, LinearGrid("", solver, is_exact=True), method)

    def _check_missing_values(self, recipe: Recipe) -> None:
        """Raise InputError if the table has a missing value that `recipe` does not impute."""
        is_missing = np.isnan(self._X_sorted)
        if not is_missing.any():
            return
        _, X_transformed = recipe.fit_transforms(self._X_sorted)
        if np.isnan(X_transformed).any():
            row, column = np.argwhere(is_missing)[0]
            raise InputError(
                f"X has a missing value at row index {self._row_order[row]}, column index {column}. "
                "Start the pipeline with Impute().",
                parameter="X",
            )

    def _compute_batched(self, recipe: Recipe, grid: LinearGrid, method: str) -> Floats:
        """Return the outputs of `method`, with one factorisation per training set for all permutations."""
        labels = self._label_permutations.labels
        to_output = _predict_labels if method == "predict" else _compute_decision_values
        dtype = np.int16 if method == "predict" else np.float64

        def run_job(job: TrainingJob) -> Floats:
            job_output = np.empty((len(job.permutation_indices), job.held_out_sets[0].row_mask.sum()), dtype)
            for chunk in iterate_held_out_scores(self._X_sorted, recipe, [grid], job, labels, self._design):
                job_output[chunk.permutation_slice, chunk.row_slice] = to_output(chunk.scores)
            return job_output

        jobs = plan_jobs(self._label_permutations.splits, is_nested=False)
        outputs = np.empty(labels.shape, dtype)
        batches = [zip(jobs)]
        with self._context.map_batches(run_job, batches, total=len(jobs), backend="threads", stage=_STAGE) as results:
            for job_output, job in zip(results, jobs, strict=True):
                outputs[np.ix_(job.permutation_indices, ~job.train_mask)] = job_output
        return outputs

    def _compute_by_refitting(self, method: str) -> Floats:
        """Return the outputs of `method` from a separate cross-validation for each permutation."""
        fold_ids_by_permutation = {
            int(index): folds.outer
            for folds, permutation_indices in self._label_permutations.splits
            for index in permutation_indices
        }
        shared_arguments = (self._estimator, self._X, self._design.groups, self._classes, self._row_order)
        tasks = [
            (*shared_arguments, labels, fold_ids_by_permutation[index], method)
            for index, labels in enumerate(self._label_permutations.labels)
        ]
        return np.array(self._context.map(_cross_validate, tasks, backend="processes", stage=_STAGE))


def _compute_decision_values(scores: ContrastScores) -> Floats:
    """Return the second class's score minus the first's for the first setting, with shape (n_permutations, n_rows)."""
    decision_values: Floats = scores.contrasts[:, 0, 0] + np.diff(scores.offsets[:, 0])
    return decision_values


def _predict_labels(scores: ContrastScores) -> Ints:
    """Return the class with the highest score for the first setting, with shape (n_permutations, n_rows)."""
    contrasts = scores.contrasts[:, 0]
    offsets = scores.offsets[:, 0, :, None]
    max_scores = offsets[:, 0]
    predicted_labels = np.zeros(contrasts[:, 0].shape, np.int16)
    # NumPy's argmax is slow along a short middle axis.
    for label in range(1, offsets.shape[1]):
        class_scores = contrasts[:, label - 1] + offsets[:, label]
        np.maximum(predicted_labels, (class_scores > max_scores) * np.int16(label), out=predicted_labels)
        max_scores = np.maximum(max_scores, class_scores)
    return predicted_labels


def _cross_validate(
    estimator: Any, X: Any, groups: Ints, classes: Labels, row_order: Ints, labels: Ints, fold_ids: Ints, method: str
) -> Any:
    """Return the held-out outputs of `method` for one permutation, in `row_order` as the other arrays are.

    `X` is the user's table in its original order, so that a data frame keeps its column names.
    """
    splits = [(row_order[train], row_order[test]) for train, test in split_by_fold(fold_ids)]
    inverse_row_order = np.argsort(row_order)
    y = classes[labels[inverse_row_order]]
    fit_parameters = build_group_parameters(estimator, groups[inverse_row_order])
    with config_context(enable_metadata_routing=False):
        output = cross_val_predict(estimator, X, y, cv=splits, method=method, params=fit_parameters)[row_order]
    return np.searchsorted(classes, output).astype(np.int16) if method == "predict" else output
