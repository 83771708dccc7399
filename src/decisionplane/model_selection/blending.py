"""Fitting several candidates of near-equal loss as one ensemble, in which all members have equal weight."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from decisionplane.model.predictors.base import PredictorPipeline
from decisionplane.model.predictors.combinations import SumPredictor
from decisionplane.model.predictors.kernel_machines import KernelPredictor
from decisionplane.model.predictors.linear import LinearPredictor
from decisionplane.model.transforms import Scaling
from decisionplane.model_selection.candidates.grids import Candidate, CandidateGrid, KernelGrid, LinearGrid
from decisionplane.numerics.decomposition import compute_principal_basis
from decisionplane.preprocessing.recipe import Recipe
from decisionplane.resampling.design import SampleDesign
from decisionplane.solvers.kernel.grids import select_balanced_subset
from decisionplane.solvers.kernel.svm_grid import SVMGrid
from decisionplane.solvers.linear.batched import BatchedPlaneSolver
from decisionplane.solvers.linear.class_means import ClassMeans, compute_class_mean_costs
from decisionplane.utils.arrays import Floats, Ints, Mask, safe_divide

# The range of the limit on the ensemble size, before it is reduced for large tables.
_MIN_SIZE_LIMIT = 10
_MAX_SIZE_LIMIT = 50
# Beyond this many rows, selection is reliable enough, and fits are expensive enough, to use fewer members.
_MAX_SMALL_TABLE_ROWS = 2000
# Each kernel stores a separate copy of the support vectors.
_MAX_KERNELS = 4
# The number of training rows on which a member's mean absolute margin is estimated.
_SCALE_SAMPLE_SIZE = 400


@dataclass(frozen=True, eq=False)
class _MemberFitter:
    """Fits ensemble members to one training set, each scaled to a mean absolute margin of 1 / `member_count`.

    The margins are measured on the training rows at `sample_rows`.
    """

    labels: Ints
    n_classes: int
    sampling_unit_ids: Ints | None
    sample_rows: Ints
    member_count: int

    def fit_linear_sum(self, X: Floats, solvers: Sequence[BatchedPlaneSolver]) -> LinearPredictor:
        """Return the scaled sum of the planes of `solvers`, which share one factorisation of `X`."""
        basis = compute_principal_basis(X, exact=False)
        class_means = ClassMeans.from_centred_rows(
            basis.coordinates, self.labels[None], self.n_classes, self.sampling_unit_ids
        )
        predictors = [
            solver.solve_batch(class_means, basis).extract_first_predictor(np.zeros(basis.rank)) for solver in solvers
        ]
        sample = basis.coordinates[self.sample_rows]
        scales = [self._compute_scale(predictor.compute_scores(sample)) for predictor in predictors]
        weights = np.tensordot(scales, [predictor.weights for predictor in predictors], 1)
        offsets = np.tensordot(scales, [predictor.offsets for predictor in predictors], 1)
        return LinearPredictor(basis.centre, basis.inverse_transform(weights), offsets)

    def fit_kernel_sum(self, X: Floats, svm_grid: SVMGrid) -> KernelPredictor:
        """Return the predictor of `svm_grid`, scaled to count as one member for each of its values of C."""
        predictor = svm_grid.fit_predictor(X, self.labels, self.n_classes, self.sampling_unit_ids)
        scale = len(svm_grid.C_values) * self._compute_scale(predictor.compute_scores(X[self.sample_rows]))
        expansion = predictor.expansion
        expansion = replace(expansion, weights=scale * expansion.weights, offsets=scale * expansion.offsets)
        return replace(predictor, expansion=expansion, weight_norms=scale * predictor.weight_norms)

    def _compute_scale(self, sample_scores: Floats) -> float:
        """Return the factor for a member with these scores on `sample_rows`; 0 if all its margins are 0."""
        mean_margin = _compute_mean_abs_margin(sample_scores, self.labels[self.sample_rows])
        return float(safe_divide(1 / self.member_count, np.array(mean_margin)))


def limit_ensemble_size(
    candidates: Sequence[Candidate], ranking: Ints, row_count: int, effective_sample_size: float
) -> list[int]:
    """Return the ensemble's members: the first indices of `ranking`, with at most `_MAX_KERNELS` distinct kernels."""
    # With few samples, almost all candidates seem near-equal, and the poorer ones would dilute the best.
    size_limit = np.clip(effective_sample_size / 3, _MIN_SIZE_LIMIT, _MAX_SIZE_LIMIT)
    size_limit *= min(1, _MAX_SMALL_TABLE_ROWS / row_count) ** 2
    member_indices = []
    kernels: list[tuple[Recipe, SVMGrid]] = []
    for index in ranking[: max(1, int(size_limit))].tolist():
        recipe, grid = candidates[index]
        if isinstance(grid, KernelGrid):
            kernel = (recipe, _make_kernel_key(grid))
            if kernel not in kernels:
                if len(kernels) == _MAX_KERNELS:
                    continue
                kernels.append(kernel)
        member_indices.append(index)
    return member_indices


def fit_ensemble(
    members: Sequence[Candidate], X: Floats, design: SampleDesign, train_mask: Mask | slice
) -> PredictorPipeline:
    """Fit `members` to the rows in `train`, and return the mean of their scores as one predictor.

    Each member is first scaled to a mean absolute margin of 1, unless it is the only one. Linear members whose recipes
    differ at most in a final scaling are merged into one linear predictor.
    """
    if len(members) == 1:
        return members[0].fit_pipeline(X, design, train_mask)
    grids_by_recipe = defaultdict[Recipe, list[CandidateGrid]](list)
    for recipe, grid in members:
        grids_by_recipe[recipe].append(grid)
    labels = design.labels[train_mask]
    fitter = _MemberFitter(
        labels=labels,
        n_classes=design.n_classes,
        sampling_unit_ids=design.get_replicate_ids(train_mask),
        sample_rows=select_balanced_subset(labels, _SCALE_SAMPLE_SIZE),
        member_count=len(members),
    )
    pipelines_by_space: dict[Any, PredictorPipeline] = {}
    for recipe, grids in grids_by_recipe.items():
        transforms, X_train = recipe.fit_transforms(X[train_mask])
        solvers = [grid.solver for grid in grids if isinstance(grid, LinearGrid)]
        if solvers:
            pipeline = PredictorPipeline(transforms, fitter.fit_linear_sum(X_train, solvers))
            feature_space = recipe.stages_before_scaling
            if feature_space in pipelines_by_space:
                pipeline = _add_linear_pipelines(pipelines_by_space[feature_space], pipeline)
            pipelines_by_space[feature_space] = pipeline
        for svm_grid in _merge_grids_by_kernel(grids):
            predictor = fitter.fit_kernel_sum(X_train, svm_grid)
            pipelines_by_space[recipe, svm_grid] = PredictorPipeline(transforms, predictor)
    pipelines = tuple(pipelines_by_space.values())
    return pipelines[0] if len(pipelines) == 1 else PredictorPipeline((), SumPredictor(pipelines))


def _make_kernel_key(grid: KernelGrid) -> SVMGrid:
    """Return the SVM grid of `grid` without its values of C, which identifies the kernel and its width."""
    assert isinstance(grid.solver_grid, SVMGrid)
    return replace(grid.solver_grid, C_values=())


def _merge_grids_by_kernel(grids: Sequence[CandidateGrid]) -> list[SVMGrid]:
    """Return one SVM grid for each kernel among the single-setting `grids`, with all of its values of C."""
    C_values_by_kernel = defaultdict[SVMGrid, list[float]](list)
    for grid in grids:
        if isinstance(grid, KernelGrid):
            C_values_by_kernel[_make_kernel_key(grid)].append(grid.settings[0]["C"])
    return [replace(kernel, C_values=tuple(sorted(C_values))) for kernel, C_values in C_values_by_kernel.items()]


def _compute_mean_abs_margin(scores: Floats, labels: Ints) -> float:
    """Return the mean absolute margin of `scores`, of shape (n_rows, n_classes), with equal weight for each class."""
    is_true_class = np.arange(scores.shape[1]) == labels[:, None]
    margins = scores[is_true_class] - np.where(is_true_class, -np.inf, scores).max(axis=1)
    row_weights = compute_class_mean_costs(labels)
    return float(np.abs(margins) @ row_weights / row_weights.sum())


def _add_linear_pipelines(first: PredictorPipeline, second: PredictorPipeline) -> PredictorPipeline:
    """Return the sum of two linear pipelines that differ at most in a final scaling, with the transforms of `first`."""
    first_planes, first_scaling = _get_planes_and_scaling(first)
    second_planes, second_scaling = _get_planes_and_scaling(second)
    # The centre of the first predictor, in the coordinates of the second.
    centre = second_scaling.transform(first_planes.centre * first_scaling.scale + first_scaling.centre)
    weights = first_planes.weights + second_planes.weights * (first_scaling.scale / second_scaling.scale)
    offsets = first_planes.offsets + second_planes.compute_scores(centre[None])[0]
    return PredictorPipeline(first.transforms, LinearPredictor(first_planes.centre, weights, offsets))


def _get_planes_and_scaling(pipeline: PredictorPipeline) -> tuple[LinearPredictor, Scaling]:
    """Return the predictor of a linear `pipeline` and its final scaling, which is the identity if it has none."""
    assert isinstance(pipeline.predictor, LinearPredictor)
    last_transform = pipeline.transforms[-1] if pipeline.transforms else None
    if isinstance(last_transform, Scaling):
        return pipeline.predictor, last_transform
    feature_count = len(pipeline.predictor.centre)
    return pipeline.predictor, Scaling(np.zeros(feature_count), np.ones(feature_count))
