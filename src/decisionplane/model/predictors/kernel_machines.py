"""Kernel expansions, and the classification and regression predictors based on them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from decisionplane.model.kernels import TILE_ROWS, Kernel
from decisionplane.model.predictors.base import Prediction, Predictor, Rejection
from decisionplane.model.predictors.combinations import MAX_DISTANCE, combine_one_vs_rest, combine_pairwise
from decisionplane.parallel.threads import acquire_thread_pool
from decisionplane.utils.arrays import Floats, Ints, Mask, Matrix, make_even_slices, safe_divide, to_dense

# With fewer kernel values than this, a first pass in float32 saves no time.
_MIN_FLOAT32_KERNEL_VALUES = 30_000
# Up to this many linear functions share one section, whose weights are an identity matrix.
_MAX_SHARED_NORMALS = 500
# The fixed cost per row, in units of one kernel value.
_ROW_OVERHEAD_VALUES = 30
# An expansion with fewer vectors than this takes proportionally more rows per block.
_REFERENCE_VECTOR_COUNT = 256


@dataclass(frozen=True, eq=False)
class KernelExpansion:
    """Functions f(x) = offset + sum(weight * k(x, vector)) that share their kernel values.

    Attributes
    ----------
    vectors : ndarray of shape (n_vectors, n_features)
        The expansion vectors. For the linear kernel they are directions, which are not centred. For a precomputed
        kernel they are column indices.
    weights : ndarray of shape (n_vectors, n_section_outputs)
        In section s, column c contributes to the function `output_indices[s, c]`. With one machine per pair of K
        classes, the vectors of a class contribute to only K - 1 functions.
    offsets : ndarray of shape (n_functions,)
        The constant terms.
    section_sizes : ndarray of shape (n_sections,)
        The lengths of the consecutive sections into which `vectors` is divided.
    output_indices : ndarray of shape (n_sections, n_section_outputs)
        The functions to which each section contributes.
    """

    kernel: Kernel
    vectors: Floats
    weights: Floats
    offsets: Floats
    section_sizes: Ints
    output_indices: Ints

    @classmethod
    def from_shared_vectors(cls, kernel: Kernel, vectors: Floats, weights: Floats, offsets: Floats) -> KernelExpansion:
        """Return an expansion with one section, in which every vector contributes to every function."""
        return cls(
            kernel=kernel,
            vectors=vectors,
            weights=weights,
            offsets=offsets,
            section_sizes=np.array([len(vectors)]),
            output_indices=np.arange(len(offsets))[None],
        )

    @classmethod
    def from_normals(cls, kernel: Kernel, normals: Floats, offsets: Floats) -> KernelExpansion:
        """Return a linear-kernel expansion that stores one normal per function, and no training rows."""
        function_count = len(offsets)
        if function_count <= _MAX_SHARED_NORMALS:
            return cls.from_shared_vectors(kernel, normals, np.eye(function_count), offsets)
        return cls(
            kernel=kernel,
            vectors=normals,
            weights=np.ones((function_count, 1)),
            offsets=offsets,
            section_sizes=np.ones(function_count, int),
            output_indices=np.arange(function_count)[:, None],
        )

    @property
    def stores_training_rows(self) -> bool:
        """Whether the `vectors` are training samples."""
        return self.kernel.name not in {"linear", "precomputed"}

    @cached_property
    def sections(self) -> list[tuple[slice, Ints]]:
        """The slice of `vectors` and the output indices of each section."""
        boundaries = [0, *np.cumsum(self.section_sizes).tolist()]
        slices = [slice(start, stop) for start, stop in pairwise(boundaries)]
        return list(zip(slices, self.output_indices, strict=True))

    def compute_values(self, X: Matrix) -> Floats:
        """Return the function values at the rows of `X`, of shape (n_samples, n_functions)."""
        return np.concatenate(self.map_row_blocks(self.compute_block_values, X))

    def find_rejections(self, X: Matrix) -> tuple[Rejection, ...]:
        """Return the rejection of rows with negative values for the MinMax kernel, and none for other kernels."""
        if self.kernel.name != "minmax":
            return ()
        has_negative_value = to_dense(X.min(axis=1)).ravel() < 0
        return (Rejection(has_negative_value, "bad_input", "the MinMax kernel takes no negative values"),)

    def map_row_blocks[Result](self, function: Callable[[Floats], Result], X: Matrix) -> list[Result]:
        """Apply `function` to dense blocks of the rows of `X` on the thread pool, and return the results in order."""
        row_count = X.shape[0]
        vector_count = len(self.vectors)
        cost_ns = row_count * (vector_count + _ROW_OVERHEAD_VALUES) * self.kernel.estimate_cost_ns(np.float64)
        with acquire_thread_pool(cost_ns) as thread_pool:
            max_block_size = TILE_ROWS * max(1, _REFERENCE_VECTOR_COUNT // vector_count)
            rows_per_thread = -(-row_count // thread_pool.thread_count)
            blocks = make_even_slices(row_count, min(max_block_size, rows_per_thread))
            return thread_pool.map(lambda rows: function(to_dense(X[rows])), blocks)

    def compute_block_values(self, X: Floats) -> Floats:
        """Return the function values at one dense block of rows, computed on the calling thread."""
        values, _ = self._sum_sections(self.kernel.embed_rows(X), self._embedded_vectors, self.weights)
        return values

    def compute_float32_values(self, X: Floats) -> tuple[Floats, Floats]:
        """Return the values of an RBF expansion from float32 kernel values, and an error bound for each row."""
        with np.errstate(all="ignore"):
            points = self.kernel.embed_rows(X, np.float32)
            values, error_sums = self._sum_sections(points, *self._float32_operands)
            error_bounds = error_sums * (1 - points[:, -2]) * np.finfo(np.float32).eps * (16 + np.sqrt(X.shape[1]))
            return values, error_bounds

    @cached_property
    def _embedded_vectors(self) -> Floats:
        return self.vectors if self.kernel.name == "linear" else self.kernel.embed_rows(self.vectors)

    @cached_property
    def _float32_operands(self) -> tuple[Floats, Floats]:
        """The embedded vectors and the weights in float32, with an extra weight column for the error bound.

        The rounding error of an exponent grows with the squared norms of both points. The extra column accumulates
        the vectors' part of it.
        """
        error_weights = np.abs(self.weights).max(axis=1) * (1 - self._embedded_vectors[:, -2]) + 1e-30
        weights = np.column_stack([self.weights, error_weights])
        return self._embedded_vectors.astype(np.float32), weights.astype(np.float32)

    def _sum_sections(self, points: Floats, embedded_vectors: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """Return the function values at `points`, and the kernel sums for any extra column of `weights`."""
        values = np.tile(self.offsets[:, None], len(points))
        extra_sums = np.zeros(len(points))
        for section, output_indices in self.sections:
            sums = self.kernel.compute_weighted_sums(points, embedded_vectors[section], weights[section]).T
            values[output_indices] += sums[: len(output_indices)]
            extra_sums += sums[len(output_indices) :].sum(axis=0)
        return values.T, extra_sums


@dataclass(frozen=True, eq=False)
class KernelPredictor(Predictor):
    """Binary kernel machines that share one expansion, combined by the `scheme` "ovr", "ovo", "dag" or "weakest".

    A machine's margin is one function of the expansion or, if `is_proximal` is true, |f| - |g| for two consecutive
    functions. Divided by the machine's entry in `weight_norms`, it is a distance in the kernel's feature space.
    """

    expansion: KernelExpansion
    weight_norms: Floats
    scheme: str
    is_proximal: bool = False

    @property
    def is_constant(self) -> bool:
        return not self.expansion.weights.any()

    @property
    def stores_training_rows(self) -> bool:
        return self.expansion.stores_training_rows

    def predict_details(self, X: Matrix) -> Prediction:
        block_results = self.expansion.map_row_blocks(self._score_block, X)
        scores, distance = map(np.concatenate, zip(*block_results, strict=True))
        return Prediction(scores, distance, rejections=self.expansion.find_rejections(X))

    def predict_labels(self, X: Matrix) -> Ints:
        """Return the index of the class with the highest score for each row of `X`.

        A large RBF problem is first evaluated in float32, which takes half the time. The rows whose label rounding
        could have changed are recomputed in float64.
        """
        kernel_value_count = X.shape[0] * len(self.expansion.vectors)
        if self.expansion.kernel.name != "rbf" or kernel_value_count < _MIN_FLOAT32_KERNEL_VALUES:
            return super().predict_labels(X)
        block_results = self.expansion.map_row_blocks(self._predict_float32_block, X)
        labels, is_certain = map(np.concatenate, zip(*block_results, strict=True))
        uncertain_rows = np.flatnonzero(~is_certain)
        if len(uncertain_rows):
            labels[uncertain_rows] = super().predict_labels(X[uncertain_rows])
        return np.asarray(labels)

    def _score_block(self, X: Floats) -> tuple[Floats, Floats]:
        """Return the class scores and boundary distances of one dense block of rows."""
        margins = self._compute_margins(self.expansion.compute_block_values(X))
        zero_norm_factor = MAX_DISTANCE if len(self.weight_norms) > 1 else 0
        distances = margins * safe_divide(1.0, self.weight_norms, zero_norm_factor)
        return combine_margins(self.scheme, margins, distances)

    def _predict_float32_block(self, X: Floats) -> tuple[Ints, Mask]:
        """Return the float32 labels of one dense block of rows, and a mask of those that rounding cannot change."""
        values, error_bounds = self.expansion.compute_float32_values(X)
        functions_per_margin = 2 if self.is_proximal else 1
        with np.errstate(all="ignore"):
            margins = self._compute_margins(values)
            scores, boundary_margins = combine_margins(self.scheme, margins, distances=margins)
            return scores.argmax(axis=1), boundary_margins > error_bounds * functions_per_margin

    def _compute_margins(self, values: Floats) -> Floats:
        """Return the margin of each machine from the function `values` of the expansion."""
        if self.is_proximal:
            return np.abs(values[:, ::2]) - np.abs(values[:, 1::2])
        return values


@dataclass(frozen=True, eq=False)
class RegressionPredictor(Predictor):
    """A kernel regression. Its single score is the predicted value, and its distance is NaN."""

    expansion: KernelExpansion

    @property
    def stores_training_rows(self) -> bool:
        return self.expansion.stores_training_rows

    def compute_scores(self, X: Matrix) -> Floats:
        return self.expansion.compute_values(X)

    def predict_details(self, X: Matrix) -> Prediction:
        distance = np.full(X.shape[0], np.nan)
        return Prediction(self.compute_scores(X), distance, rejections=self.expansion.find_rejections(X))


def combine_margins(scheme: str, margins: Floats, distances: Floats) -> tuple[Floats, Floats]:
    """Return the class scores and the boundary distance, from the margins and signed distances of binary machines.

    Both inputs have shape (n_samples, n_machines). A single machine scores (-margin / 2, margin / 2) in any `scheme`.
    """
    if margins.shape[1] == 1:
        return margins * [-0.5, 0.5], np.abs(distances[:, 0])
    if scheme == "ovr":
        return combine_one_vs_rest(margins, distances)
    return combine_pairwise(margins, distances, scheme)
