"""Nested cross-validation of every recipe, method and setting, for any number of label permutations."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate, pairwise, product, starmap

import numpy as np

from decisionplane.metrics.classification import round_scores
from decisionplane.model.transforms import apply_transforms
from decisionplane.model_selection.accumulation import accumulate_scores
from decisionplane.model_selection.candidates.grids import (
    Candidate,
    CandidateGrid,
    EstimatorGrid,
    iterate_held_out_scores,
)
from decisionplane.model_selection.fold_plan import TrainingJob, plan_jobs
from decisionplane.model_selection.selection import CVScores, take_candidate_values
from decisionplane.parallel.context import RunContext
from decisionplane.parallel.executor import Backend, Batch
from decisionplane.preprocessing.recipe import Recipe
from decisionplane.resampling.design import SampleDesign
from decisionplane.resampling.folds import Folds
from decisionplane.utils.arrays import Floats, Ints, Mask, safe_divide

type SearchEntry = tuple[Recipe, Sequence[CandidateGrid]]

# Indices along the last axis of the sums from `accumulate_scores`.
LOSS_INDEX = 0
ACCURACY_INDEX = 1

_MAX_REFITS_PER_TASK = 25
# A job with fewer operations runs mostly in Python, so threads would only contend for the GIL.
_MIN_THREADED_OPERATIONS = 1e6


@dataclass(frozen=True, eq=False)
class SearchSpace:
    """The candidates to compare. Each entry pairs a recipe with the grids that are tried on it."""

    entries: Sequence[SearchEntry]

    @property
    def is_batched(self) -> bool:
        """Whether every grid fits many label permutations at once, so that no estimator is refitted."""
        return not any(isinstance(grid, EstimatorGrid) for _, grids in self.entries for grid in grids)

    @property
    def backend(self) -> Backend:
        """Threads for batched solvers, which release the GIL, and processes for refitted estimators."""
        return "threads" if self.is_batched else "processes"

    @cached_property
    def candidates(self) -> list[Candidate]:
        """All candidates, ordered by recipe, then grid, then setting."""
        return [
            Candidate(recipe, grid.select_setting(index))
            for recipe, grids in self.entries
            for grid in grids
            for index in range(len(grid.settings))
        ]

    @property
    def is_nonlinear(self) -> Mask:
        """A mask of the candidates with a non-linear boundary."""
        return np.array([candidate.grid.is_nonlinear for candidate in self.candidates])


@dataclass(frozen=True, eq=False)
class NestedCVResult:
    """The scores of every candidate in the inner and outer loops of nested cross-validation.

    Attributes
    ----------
    inner_cv_scores : CVScores
        The inner-loop scores on which each outer fold selects, with shape (n_permutations, n_folds, n_candidates).
    outer_sums : ndarray of shape (n_permutations, n_folds, n_candidates, 2)
        Sums over each outer fold's held-out rows: the smooth loss at `LOSS_INDEX`, and the fold's contribution to the
        balanced accuracy at `ACCURACY_INDEX`.
    effective_sample_size : float
        The effective number of independent samples in a balanced accuracy on all rows.
    """

    inner_cv_scores: CVScores
    outer_sums: Floats
    effective_sample_size: float

    @property
    def outer_cv_scores(self) -> CVScores:
        """The outer-loop scores, averaged over the permutations, on which the final model is selected."""
        totals = self.outer_sums.sum(axis=1).mean(axis=0)
        fold_count = self.outer_sums.shape[1]
        return self.inner_cv_scores._replace(
            losses=totals[:, LOSS_INDEX] / fold_count,
            errors=1 - totals[:, ACCURACY_INDEX],
            effective_sample_sizes=np.array(self.effective_sample_size),
        )

    @property
    def selected_inner_accuracies(self) -> Floats:
        """The inner-loop balanced accuracy of each fold's selected candidate, with shape (n_permutations, n_folds)."""
        return 1 - take_candidate_values(self.inner_cv_scores.errors, self.inner_cv_scores.selected_indices)

    def compute_nested_scores(self, candidate_mask: Mask | None = None) -> Floats:
        """Return each permutation's held-out balanced accuracy, when every outer fold uses its selected candidate.

        With a `candidate_mask`, each fold selects the candidate with the lowest inner loss within that mask.
        """
        if candidate_mask is None:
            selected_indices = self.inner_cv_scores.selected_indices
        else:
            selected_indices = self.inner_cv_scores.select_best(candidate_mask)
        fold_accuracies = take_candidate_values(self.outer_sums[..., ACCURACY_INDEX], selected_indices)
        return round_scores(fold_accuracies.sum(axis=1))


def run_nested_cv(
    X: Floats,
    search_space: SearchSpace,
    design: SampleDesign,
    labels: Ints,
    splits: list[tuple[Folds, Ints]],
    *,
    context: RunContext,
    stage: str | None = None,
    is_nested: bool = True,
) -> NestedCVResult:
    """Score every candidate on every outer fold and, if `is_nested`, every inner fold of every label permutation.

    `labels` has shape (n_permutations, n_rows), and `splits` pairs each fold assignment with the indices of the
    permutations that use it. `stage` names this work in progress reports.
    """
    jobs = plan_jobs(splits, is_nested)
    backend = search_space.backend
    if not search_space.is_batched:
        jobs = [subjob for job in jobs for subjob in job.split_permutations(_MAX_REFITS_PER_TASK)]
    elif _estimate_job_operations(X, search_space, jobs) < _MIN_THREADED_OPERATIONS:
        backend = "serial"

    def build_batch(recipe: Recipe, grids: Sequence[CandidateGrid]) -> Batch:
        stateless_transforms, remaining_recipe = recipe.split_stateless_prefix()
        X_prepared = context.executor.submit(apply_transforms, stateless_transforms, X) if stateless_transforms else X
        return ((X_prepared, remaining_recipe, grids, job, design, labels) for job in jobs)

    shape = (len(labels), max(folds.fold_count for folds, _ in splits))
    outer_sums, inner_sums = np.zeros((2, *shape, len(search_space.candidates), 2))
    candidate_counts = [sum(len(grid.settings) for grid in grids) for _, grids in search_space.entries]
    candidate_slices = _make_consecutive_slices(candidate_counts)
    batches = starmap(build_batch, search_space.entries)
    task_count = len(jobs) * len(search_space.entries)
    with context.map_batches(_score_job, batches, total=task_count, backend=backend, stage=stage) as results:
        for job_sums, (candidate_slice, job) in zip(results, product(candidate_slices, jobs), strict=True):
            for held_out, held_out_sums in zip(job.held_out_sets, job_sums, strict=True):
                sums = inner_sums if held_out.is_inner else outer_sums
                positions = np.searchsorted(job.permutation_indices, held_out.permutation_indices)
                sums[held_out.permutation_indices, held_out.outer_fold_ids, candidate_slice] += held_out_sums[positions]

    inner_weights, inner_fold_counts = _sum_inner_fold_weights(jobs, design, labels, shape)
    effective_sample_size = float(1 / (design.class_weights**2 @ design.class_unit_counts))
    inner_cv_scores = CVScores(
        losses=safe_divide(inner_sums[..., LOSS_INDEX], inner_fold_counts),
        errors=1 - safe_divide(inner_sums[..., ACCURACY_INDEX], inner_weights, fill_value=np.nan),
        effective_sample_sizes=np.maximum(effective_sample_size * inner_weights[..., 0], 1),
        is_nonlinear=search_space.is_nonlinear,
        chance_error=1 - 1 / design.n_classes,
    )
    return NestedCVResult(inner_cv_scores, outer_sums, effective_sample_size)


def _make_consecutive_slices(lengths: Sequence[int]) -> list[slice]:
    return list(starmap(slice, pairwise(accumulate(lengths, initial=0))))


def _estimate_job_operations(X: Floats, search_space: SearchSpace, jobs: list[TrainingJob]) -> float:
    """Return a rough count of the floating-point operations in one batched job."""
    mean_permutation_count = sum(len(job.permutation_indices) for job in jobs) / len(jobs)
    operation_count = float(len(X) * min(X.shape) * (X.shape[1] + 20 * mean_permutation_count))
    if search_space.is_nonlinear.any():
        operation_count += 100 * len(X) ** 2
    return operation_count


def _sum_inner_fold_weights(
    jobs: list[TrainingJob], design: SampleDesign, labels: Ints, shape: tuple[int, int]
) -> tuple[Floats, Floats]:
    """Return the total class-balanced weight of each outer fold's inner folds, and the number of those folds.

    `shape` is (n_permutations, n_folds), and both results have shape (n_permutations, n_folds, 1).
    """
    weights, fold_counts = np.zeros((2, *shape, 1))
    for job in jobs:
        for held_out in job.held_out_sets:
            if not held_out.is_inner:
                continue
            # Permuting preserves the weight of every fold, so one permutation represents all those of its split.
            class_weights = design.class_weights[labels[held_out.permutation_indices[0], held_out.row_mask]]
            index = (held_out.permutation_indices, held_out.outer_fold_ids)
            weights[index] += class_weights @ design.row_weights[held_out.row_mask]
            fold_counts[index] += 1
    return weights, fold_counts


def _score_job(
    X: Floats, recipe: Recipe, grids: Sequence[CandidateGrid], job: TrainingJob, design: SampleDesign, labels: Ints
) -> Floats:
    """Return the loss and accuracy sums of `job`, with shape (n_held_out_sets, n_permutations, n_candidates, 2)."""
    setting_counts = [len(grid.settings) for grid in grids]
    candidate_slices = _make_consecutive_slices(setting_counts)
    sums = np.zeros((len(job.held_out_sets), len(job.permutation_indices), sum(setting_counts), 2))
    held_out_rows = [np.flatnonzero(held_out.row_mask) for held_out in job.held_out_sets]

    # All grids are scored on one slice of permutations before the next, so one entry per held-out set suffices.
    @lru_cache(len(job.held_out_sets))
    def get_targets(start: int, stop: int, held_out_index: int) -> tuple[Ints, Floats, Floats]:
        """Return the labels, row weights and class totals of one held-out set, for a slice of the permutations."""
        rows = held_out_rows[held_out_index]
        true_labels = labels[job.permutation_indices[start:stop]].take(rows, axis=1)
        row_weights = design.row_weights[rows]
        class_totals = [np.einsum("br,r->b", true_labels == label, row_weights) for label in range(design.n_classes)]
        return true_labels, row_weights, np.column_stack(class_totals)

    for chunk in iterate_held_out_scores(X, recipe, grids, job, labels, design):
        permutations = chunk.permutation_slice
        true_labels, row_weights, class_totals = get_targets(
            permutations.start, permutations.stop, chunk.held_out_index
        )
        chunk_sums = np.empty((*chunk.scores.offsets.shape[:2], 2))
        accumulate_scores(
            contrasts=chunk.scores.contrasts,
            offsets=np.ascontiguousarray(chunk.scores.offsets),
            labels=true_labels[:, chunk.row_slice].astype(np.int16),
            row_weights=row_weights[chunk.row_slice],
            class_totals=class_totals,
            class_weights=design.class_weights,
            out=chunk_sums,
        )
        sums[chunk.held_out_index, permutations, candidate_slices[chunk.grid_index]] += chunk_sums
    return sums
