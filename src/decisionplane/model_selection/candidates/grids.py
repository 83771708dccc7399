"""Grids of candidates, and how each kind gets its held-out scores: batched, from shared kernels, or by refitting."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
lazy from sklearn.base import clone

from decisionplane.exceptions import InputError
from decisionplane.model.predictors.base import Predictor, PredictorPipeline, prepend_transforms
from decisionplane.model.predictors.linear import LinearPredictor
from decisionplane.model.transforms import apply_transforms
from decisionplane.model_selection.fold_plan import TrainingJob
from decisionplane.numerics.decomposition import PrincipalBasis, compute_principal_basis
from decisionplane.preprocessing.recipe import Recipe
from decisionplane.resampling.design import SampleDesign
from decisionplane.solvers.kernel.grids import BatchTrainFunction, KernelSolverGrid
from decisionplane.solvers.linear.batched import BatchedPlaneSolver, fit_planes
from decisionplane.solvers.linear.class_means import ClassMeans, subtract_reference_class
from decisionplane.utils.arrays import BLOCK_ROWS, Floats, Ints, Labels, Mask, make_row_blocks
lazy from decisionplane.estimators.pipelines import fit_predictor

# The size of a batch's largest array: large enough for BLAS, and small enough to stay in cache.
_BATCH_ELEMENTS = 1 << 18
# With fewer planes per setting, a pass over the rows is limited by memory bandwidth.
_MIN_PLANES_PER_BATCH = 25


class ContrastScores(NamedTuple):
    """Class scores: ``offsets[..., 0]`` for class 0, and ``offsets[..., k] + contrasts[..., k - 1, row]`` for class k.

    Attributes
    ----------
    contrasts : ndarray of shape (n_permutations, n_settings, n_classes - 1, n_rows)
        The part of each score that depends on the row, relative to the first class.
    offsets : ndarray of shape (n_permutations, n_settings, n_classes)
        The constant part of each score.
    """

    contrasts: Floats
    offsets: Floats


class ScoreChunk(NamedTuple):
    """The scores of one grid, for a slice of a job's permutations and a slice of the rows of one held-out set."""

    permutation_slice: slice
    grid_index: int
    held_out_index: int
    row_slice: slice
    scores: ContrastScores


class TrainingSet:
    """The preprocessed rows of one job, with cached factorisations, class means and kernels for all grids to share.

    Attributes
    ----------
    X : ndarray of shape (n_training_rows, n_features)
        The training rows.
    held_out_chunks : list of ndarray
        The rows of all held-out sets, in chunks.
    chunk_locations : list of (int, slice)
        For each chunk, the index of its held-out set and its rows within that set.
    n_classes : int
        The number of classes in the full table.
    sampling_unit_ids : ndarray of shape (n_training_rows,) or None
        The sampling unit of each training row; None without replicates.
    """

    def __init__(self, X: Floats, recipe: Recipe, job: TrainingJob, design: SampleDesign, is_exact: bool) -> None:
        transforms, self.X = recipe.fit_transforms(X[job.train_mask])
        self.held_out_chunks: list[Floats] = []
        self.chunk_locations: list[tuple[int, slice]] = []
        for held_out_index, held_out in enumerate(job.held_out_sets):
            X_held_out = apply_transforms(transforms, X[held_out.row_mask])
            for row_slice in make_row_blocks(len(X_held_out)):
                self.held_out_chunks.append(X_held_out[row_slice])
                self.chunk_locations.append((held_out_index, row_slice))
        self.n_classes = design.n_classes
        self.sampling_unit_ids = design.get_replicate_ids(job.train_mask)
        self._is_exact = is_exact
        # These two caches are keyed by `is_scale_invariant`.
        self._factorisations: dict[bool, tuple[PrincipalBasis, list[Floats]]] = {}
        self._class_means: dict[bool, ClassMeans] = {}
        self._trainers: dict[KernelSolverGrid, BatchTrainFunction] = {}

    def get_trainer(self, grid: KernelSolverGrid) -> BatchTrainFunction:
        """Return the cached function that trains the kernel `grid` on these rows for a batch of permutations."""
        if grid not in self._trainers:
            self._trainers[grid] = grid.build_trainer(self.X)
        return self._trainers[grid]

    def get_factorisation(self, is_scale_invariant: bool) -> tuple[PrincipalBasis, list[Floats]]:
        """Return the cached principal basis of the training rows, and the coordinates of each held-out chunk in it."""
        if is_scale_invariant not in self._factorisations:
            basis = compute_principal_basis(self.X, exact=self._is_exact, is_scale_invariant=is_scale_invariant)
            held_out_coordinates = [basis.project_rows(chunk) for chunk in self.held_out_chunks]
            self._factorisations[is_scale_invariant] = basis, held_out_coordinates
        return self._factorisations[is_scale_invariant]

    def get_class_means(self, labels: Ints, is_scale_invariant: bool) -> ClassMeans:
        """Return the class means in the principal basis for each row of `labels`, cached until `labels` changes."""
        class_means = self._class_means.get(is_scale_invariant)
        if class_means is None or class_means.labels is not labels:
            basis, _ = self.get_factorisation(is_scale_invariant)
            class_means = ClassMeans.from_centred_rows(
                basis.coordinates, labels, self.n_classes, self.sampling_unit_ids
            )
            self._class_means[is_scale_invariant] = class_means
        return class_means

    def release_unused_arrays(self, grids: Sequence[CandidateGrid]) -> None:
        """Fill the caches that `grids` need, then delete `X` and `held_out_chunks` unless a grid reads them.

        On large tables, these arrays are half of a worker's memory.
        """
        if any(isinstance(grid, EstimatorGrid) for grid in grids):
            return
        for grid in grids:
            if isinstance(grid, KernelGrid):
                self.get_trainer(grid.solver_grid)
        for grid in grids:
            if isinstance(grid, LinearGrid):
                self.get_factorisation(grid.solver.is_scale_invariant)
        del self.X
        if not self._trainers:
            del self.held_out_chunks


class CandidateGrid(Protocol):
    """One method at one or more settings of its hyperparameters."""

    @property
    def name(self) -> str:
        """The name of the method."""

    @property
    def is_nonlinear(self) -> bool:
        """Whether the method's boundary is non-linear."""

    @property
    def settings(self) -> list[dict[str, Any]]:
        """The hyperparameter values of each setting."""

    def select_setting(self, index: int) -> CandidateGrid:
        """Return a grid with only the setting at `index`."""

    def score_held_out(self, training_set: TrainingSet, labels: Ints) -> Iterator[ContrastScores]:
        """Train every setting on each permutation (a row of `labels`), and yield the scores of each held-out chunk."""

    def fit_predictor(self, X: Floats, labels: Ints, n_classes: int, sampling_unit_ids: Ints | None) -> Predictor:
        """Return the predictor of the first setting, fitted to `X` and `labels`."""


@dataclass(frozen=True)
class LinearGrid:
    """A `CandidateGrid` whose `solver` fits all settings and permutations from one factorisation.

    `is_exact` requests the exact form of `compute_principal_basis`.
    """

    name: str
    solver: BatchedPlaneSolver
    is_exact: bool = False
    is_nonlinear = False

    @property
    def settings(self) -> list[dict[str, Any]]:
        return self.solver.settings

    def select_setting(self, index: int) -> Self:
        """Return a grid with only the setting at `index`."""
        return replace(self, solver=self.solver.select_setting(index))

    def score_held_out(self, training_set: TrainingSet, labels: Ints) -> Iterator[ContrastScores]:
        """Solve for all settings and permutations in one batch, and yield the scores of each held-out chunk."""
        basis, held_out_coordinates = training_set.get_factorisation(self.solver.is_scale_invariant)
        class_means = training_set.get_class_means(labels, self.solver.is_scale_invariant)
        planes = self.solver.solve_batch(class_means, basis)
        for coordinates in held_out_coordinates:
            yield ContrastScores(planes.evaluate_contrasts(coordinates), planes.offsets)

    def fit_predictor(self, X: Floats, labels: Ints, n_classes: int, sampling_unit_ids: Ints | None) -> Predictor:
        """Return the linear predictor of the first setting."""
        return fit_planes(self.solver, X, labels, n_classes, sampling_unit_ids, exact=self.is_exact)


@dataclass(frozen=True)
class KernelGrid:
    """A `CandidateGrid` whose settings and permutations share the kernel matrices of `solver_grid`."""

    name: str
    solver_grid: KernelSolverGrid
    is_nonlinear = True

    @property
    def settings(self) -> list[dict[str, Any]]:
        return self.solver_grid.settings

    def select_setting(self, index: int) -> Self:
        """Return a grid with only the setting at `index`."""
        return replace(self, solver_grid=self.solver_grid.select_setting(index))

    def score_held_out(self, training_set: TrainingSet, labels: Ints) -> Iterator[ContrastScores]:
        """Train all settings and permutations on the cached kernels, and yield the scores of each held-out chunk."""
        train_batch = training_set.get_trainer(self.solver_grid)
        score_rows = train_batch(labels, training_set.n_classes, training_set.sampling_unit_ids)
        for chunk in training_set.held_out_chunks:
            yield ContrastScores(*score_rows(chunk))

    def fit_predictor(self, X: Floats, labels: Ints, n_classes: int, sampling_unit_ids: Ints | None) -> Predictor:
        """Return the kernel predictor that `solver_grid` fits."""
        return self.solver_grid.fit_predictor(X, labels, n_classes, sampling_unit_ids)


@dataclass(frozen=True, eq=False)
class EstimatorGrid:
    """A `CandidateGrid` for any scikit-learn classifier, which is cloned and fitted for every setting and permutation.

    Attributes
    ----------
    name : str
        The name of the method.
    estimator : classifier
        The unfitted estimator.
    classes : ndarray of shape (n_classes,)
        The user's class labels, with which the estimator is fitted.
    column_names : tuple of str or None
        The user's column names, if the estimator is to see them.
    parameter_grid : tuple of dict
        The parameters of each setting.
    ignores_failures : bool, default=False
        Whether warnings are suppressed, and an InputError in one fold counts as misclassifying its held-out rows. It is
        true for the registry's methods.
    is_nonlinear : bool, default=False
        Whether the estimator's boundary is non-linear.
    default_index : int, default=0
        The index of the setting that the permutation test uses.
    """

    name: str
    estimator: Any
    classes: Labels
    column_names: tuple[str, ...] | None
    parameter_grid: tuple[dict[str, Any], ...] = ({},)
    ignores_failures: bool = False
    is_nonlinear: bool = False
    default_index: int = 0

    @property
    def settings(self) -> list[dict[str, Any]]:
        return list(self.parameter_grid)

    def select_setting(self, index: int) -> Self:
        """Return a grid with only the setting at `index`."""
        return replace(self, parameter_grid=(self.parameter_grid[index],), default_index=0)

    def score_held_out(self, training_set: TrainingSet, labels: Ints) -> Iterator[ContrastScores]:
        """Fit the estimator for each permutation and setting, and yield the scores of each held-out chunk."""
        single_grids = [self.select_setting(index) for index in range(len(self.parameter_grid))]
        predictors_by_permutation = [
            [grid._fit_with_fallback(training_set, permuted_labels) for grid in single_grids]
            for permuted_labels in labels
        ]
        for chunk in training_set.held_out_chunks:
            scores = np.array(
                [
                    [predictor.compute_scores(chunk).T for predictor in predictors]
                    for predictors in predictors_by_permutation
                ]
            )
            contrasts = np.ascontiguousarray(subtract_reference_class(scores))
            yield ContrastScores(contrasts, offsets=np.zeros(scores.shape[:3]))

    def fit_predictor(self, X: Floats, labels: Ints, n_classes: int, sampling_unit_ids: Ints | None) -> Predictor:
        """Fit a clone of the estimator with the first setting, and return it as a predictor."""
        estimator = clone(self.estimator)
        if self.parameter_grid[0]:
            estimator.set_params(**self.parameter_grid[0])
        with warnings.catch_warnings(action="ignore") if self.ignores_failures else nullcontext():
            return fit_predictor(estimator, X, labels, self.classes, self.column_names, sampling_unit_ids)

    def _fit_with_fallback(self, training_set: TrainingSet, labels: Ints) -> Predictor:
        """Return the fitted predictor or, after a failure that is ignored, one that scores every class 0."""
        n_classes = training_set.n_classes
        try:
            return self.fit_predictor(training_set.X, labels, n_classes, training_set.sampling_unit_ids)
        except InputError:
            if not self.ignores_failures:
                raise
        # Tied scores count as errors.
        feature_count = training_set.X.shape[1]
        return LinearPredictor(np.zeros(feature_count), np.zeros((n_classes, feature_count)), np.zeros(n_classes))


class Candidate(NamedTuple):
    """A preprocessing `recipe` with a `grid` of a single setting."""

    recipe: Recipe
    grid: CandidateGrid

    def fit_pipeline(self, X: Floats, design: SampleDesign, train_mask: Mask | slice) -> PredictorPipeline:
        """Return the recipe's transforms and the method's predictor, fitted to the rows in `train_mask`."""
        transforms, X_train = self.recipe.fit_transforms(X[train_mask])
        sampling_unit_ids = design.get_replicate_ids(train_mask)
        predictor = self.grid.fit_predictor(X_train, design.labels[train_mask], design.n_classes, sampling_unit_ids)
        return prepend_transforms(transforms, predictor)


def iterate_held_out_scores(
    X: Floats, recipe: Recipe, grids: Sequence[CandidateGrid], job: TrainingJob, labels: Ints, design: SampleDesign
) -> Iterator[ScoreChunk]:
    """Yield all held-out scores of `job`, ordered by batch of permutations, then grid, then chunk of rows.

    `labels` has shape (n_permutations, n_rows) and covers all permutations and rows, not only those of `job`.
    """
    is_exact = any(isinstance(grid, LinearGrid) and grid.is_exact for grid in grids)
    training_set = TrainingSet(X, recipe, job, design, is_exact)
    batch_size = _choose_batch_size(training_set, grids)
    training_set.release_unused_arrays(grids)
    for start in range(0, len(job.permutation_indices), batch_size):
        permutation_slice = slice(start, start + batch_size)
        batch_labels = labels[job.permutation_indices[permutation_slice]].compress(job.train_mask, axis=1)
        for grid_index, grid in enumerate(grids):
            chunk_scores = grid.score_held_out(training_set, batch_labels)
            for (held_out_index, row_slice), scores in zip(training_set.chunk_locations, chunk_scores, strict=True):
                yield ScoreChunk(permutation_slice, grid_index, held_out_index, row_slice, scores)


def _choose_batch_size(training_set: TrainingSet, grids: Sequence[CandidateGrid]) -> int:
    """Return the number of permutations to fit at once, so that the largest array has about `_BATCH_ELEMENTS`."""
    planes_per_permutation = training_set.n_classes - 1
    max_vector_length = max(min(training_set.X.shape), *map(len, training_set.held_out_chunks))
    max_setting_count = max(len(grid.settings) for grid in grids)
    elements_per_plane = max(max_vector_length * max_setting_count, min(len(training_set.X), BLOCK_ROWS))
    cache_batch_size = _BATCH_ELEMENTS // (planes_per_permutation * elements_per_plane)
    return max(cache_batch_size, _MIN_PLANES_PER_BATCH // planes_per_permutation, 1)
