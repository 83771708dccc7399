"""A study's grid of kernel SVMs, trained on many label vectors at once."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from decisionplane.model.kernels import Kernel
from decisionplane.model.predictors.combinations import compute_min_margins
from decisionplane.model.predictors.kernel_machines import KernelPredictor
from decisionplane.parallel.threads import acquire_thread_pool
from decisionplane.solvers.kernel.gram import StoredGram, build_gram_matrix
from decisionplane.solvers.kernel.grids import (
    BatchScoreFunction,
    BatchTrainFunction,
    fit_scaled_kernel,
    select_balanced_subset,
)
from decisionplane.solvers.kernel.path import SVMPathSolution, SVMPathSolver, build_kernel_predictor
from decisionplane.solvers.kernel.subproblems import BinarySubproblems
from decisionplane.solvers.linear.class_means import compute_balanced_weights, subtract_reference_class
from decisionplane.utils.arrays import Floats, Ints, make_even_slices

# The maximum number of rows on which a study's final SVM is trained.
MAX_FINAL_FIT_ROWS = 30_000
_TILE_CELLS = 1 << 19
_COLUMN_ORDER_ROWS = 256
_MAX_FLOAT32_COORDINATE = 1e12


@dataclass(frozen=True)
class SVMGrid:
    """One-vs-one squared-hinge SVMs at each gamma factor and C. Implements `KernelSolverGrid`.

    Classes have equal weight, and the replicates of a sample count as one row. During model selection, at most
    `max_rows` rows are used for training.
    """

    kernel_name: str
    gamma_factors: tuple[float, ...]
    C_values: tuple[float, ...]
    max_rows: int

    @property
    def settings(self) -> list[dict[str, Any]]:
        """The hyperparameters at each point of the grid, with C varying fastest."""
        has_gamma = self.kernel_name != "tanimoto"
        gamma_settings = [{"gamma_factor": factor} if has_gamma else {} for factor in self.gamma_factors]
        return [{"kernel": self.kernel_name, **gamma, "C": C} for gamma in gamma_settings for C in self.C_values]

    def select_setting(self, index: int) -> Self:
        """Return the grid that holds only `settings[index]`."""
        gamma_index, C_index = divmod(index, len(self.C_values))
        return replace(self, gamma_factors=(self.gamma_factors[gamma_index],), C_values=(self.C_values[C_index],))

    def build_trainer(self, X: Floats) -> BatchTrainFunction:
        """Return a function that trains every setting on `X`, or on a class-balanced subset of `max_rows` rows."""
        if len(X) <= self.max_rows:
            return partial(self._train_batch, _EmbeddedRows.from_rows(self.kernel_name, X), slice(None))

        def train_on_subsets(labels: Ints, n_classes: int, sampling_unit_ids: Ints | None) -> BatchScoreFunction:
            # The subset depends on the labels, so the label vectors share no work.
            scorers = []
            for label_vector in labels:
                rows = select_balanced_subset(label_vector, self.max_rows)
                embedded = _EmbeddedRows.from_rows(self.kernel_name, X[rows])
                scorers.append(self._train_batch(embedded, rows, label_vector[None], n_classes, sampling_unit_ids))

            def score_rows(X_new: Floats) -> tuple[Floats, Floats]:
                contrasts, offsets = zip(*(scorer(X_new) for scorer in scorers), strict=True)
                return np.concatenate(contrasts), np.concatenate(offsets)

            return score_rows

        return train_on_subsets

    def fit_predictor(self, X: Floats, labels: Ints, n_classes: int, sampling_unit_ids: Ints | None) -> KernelPredictor:
        """Return the mean of the SVMs over `C_values` at the first gamma factor, on up to `MAX_FINAL_FIT_ROWS` rows."""
        rows = select_balanced_subset(labels, MAX_FINAL_FIT_ROWS)
        column_order = _compute_column_order(X)
        X = X[rows]
        subproblems = BinarySubproblems.from_labels(labels[rows], n_classes, "ovo")
        unit_ids = None if sampling_unit_ids is None else sampling_unit_ids[rows]
        sample_weights = compute_balanced_weights(labels[rows], unit_ids)
        X_ordered = X.take(column_order, axis=1)
        kernel = fit_scaled_kernel(self.kernel_name, X_ordered, self.gamma_factors[0])
        solver = SVMPathSolver(
            self.C_values,
            is_squared_hinge=True,
            tolerance=1e-2,
            memory_bytes=60e6,
            max_iterations=10**7,
            rounding_tolerance=1e-2,
        )
        gram = build_gram_matrix(kernel, X_ordered, solver.tolerance)
        with acquire_thread_pool(len(X) ** 2 * gram.entry_cost_ns) as thread_pool:
            path = solver.solve_path(gram, subproblems, sample_weights, thread_pool)
        support_indices, weights = subproblems.pack_coefficients(path.beta.mean(axis=0))
        return build_kernel_predictor(
            subproblems,
            scheme="weakest",
            kernel=replace(kernel, centre=kernel.centre[np.argsort(column_order)]),
            X=X,
            support_indices=support_indices,
            weights=weights,
            solution_stats=path.solution_stats.mean(axis=0),
        )

    def _train_batch(
        self, embedded: _EmbeddedRows, rows: Ints | slice, labels: Ints, n_classes: int, sampling_unit_ids: Ints | None
    ) -> BatchScoreFunction:
        """Train every setting on each label vector `labels[:, rows]`, and return the function that scores new rows."""
        solver = SVMPathSolver(
            self.C_values,
            is_squared_hinge=True,
            tolerance=3e-2,
            memory_bytes=1e9,
            max_iterations=10**5,
            rounding_tolerance=np.inf,
        )
        kernel = embedded.kernel
        exponents = kernel.compute_exponent(embedded.points, embedded.points)
        problems = [BinarySubproblems.from_labels(label_vector[rows], n_classes, "ovo") for label_vector in labels]
        unit_ids = None if sampling_unit_ids is None else sampling_unit_ids[rows]
        weight_vectors = [compute_balanced_weights(subproblems.labels, unit_ids) for subproblems in problems]
        gram_buffer = np.empty_like(exponents)
        paths_by_gamma = []
        for factor in self.gamma_factors:
            gram = StoredGram(kernel.apply_nonlinearity(np.multiply(exponents, np.float32(factor), out=gram_buffer)))
            paths = [
                solver.solve_path(gram, subproblems, sample_weights)
                for subproblems, sample_weights in zip(problems, weight_vectors, strict=True)
            ]
            paths_by_gamma.append(paths)
        return partial(self._score_rows, embedded, problems, paths_by_gamma)

    def _score_rows(
        self,
        embedded: _EmbeddedRows,
        problems: list[BinarySubproblems],
        paths_by_gamma: list[list[SVMPathSolution]],
        X_new: Floats,
    ) -> tuple[Floats, Floats]:
        """Return the contrasts and offsets of `X_new`, shaped as for `BatchScoreFunction`.

        `problems`, and each list in `paths_by_gamma`, have one entry per label vector.
        """
        kernel = embedded.kernel
        n_classes = problems[0].n_classes
        C_count = len(self.C_values)
        new_points = embedded.embed_new_rows(X_new)
        contrasts: Floats = np.empty((len(problems), len(self.gamma_factors), C_count, n_classes - 1, len(X_new)))
        cells_per_row = max(len(embedded.points), C_count * len(problems[0]))
        for block in make_even_slices(len(X_new), 16 + _TILE_CELLS // cells_per_row):
            exponents = kernel.compute_exponent(embedded.points, new_points[block])
            for gamma_index, factor in enumerate(self.gamma_factors):
                cross_gram = kernel.apply_nonlinearity(exponents * np.float32(factor))
                solutions = zip(paths_by_gamma[gamma_index], problems, strict=True)
                margins = np.array([path.compute_decision_values(problem, cross_gram) for path, problem in solutions])
                if n_classes != 2:
                    margins = subtract_reference_class(compute_min_margins(margins))
                contrasts[:, gamma_index, ..., block] = margins
        contrasts = contrasts.reshape(len(problems), -1, *contrasts.shape[3:])
        return contrasts, np.zeros((*contrasts.shape[:2], n_classes))


class _EmbeddedRows(NamedTuple):
    """Training rows as single-precision points of `kernel`, with their columns permuted by `column_order`."""

    kernel: Kernel
    column_order: Ints
    points: Floats

    @classmethod
    def from_rows(cls, kernel_name: str, X: Floats) -> _EmbeddedRows:
        """Return the embedding of `X` for the kernel `kernel_name` at a gamma factor of 1."""
        kernel = fit_scaled_kernel(kernel_name, X)
        points = kernel.embed_rows(X, np.float32)
        column_order = np.append(_compute_column_order(X), np.arange(X.shape[1], points.shape[1]))
        return cls(kernel, column_order, points.take(column_order, axis=1))

    def embed_new_rows(self, X: Floats) -> Floats:
        """Return the rows of `X` as points in the same form as `points`."""
        with np.errstate(over="ignore"):
            points = self.kernel.embed_rows(X, np.float32).take(self.column_order, axis=1)
        # A row that is too large for single precision is replaced by a point far from all training rows.
        overflowing_rows = np.flatnonzero(~(np.abs(points).max(axis=1) < _MAX_FLOAT32_COORDINATE))
        if len(overflowing_rows):
            unit_kernel = replace(self.kernel, centre=np.zeros(X.shape[1]), gamma=1.0)
            points[overflowing_rows] = unit_kernel.embed_rows(np.full((1, X.shape[1]), 1e3))
        return points


def _compute_column_order(X: Floats) -> Ints:
    """Return a permutation of the columns of `X` that is determined by their values.

    SMO's iterates depend on rounding, and would otherwise depend on the order of the columns in the table.
    """
    sample = X[:_COLUMN_ORDER_ROWS]
    sort_keys = np.einsum("i,ij->j", np.sin(np.arange(1.0, len(sample) + 1)), sample)
    return np.argsort(sort_keys, kind="stable")
