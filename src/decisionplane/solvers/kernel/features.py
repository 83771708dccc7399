"""Fitting a kernel's parameters to training rows, and explicit Nystroem coordinates in its feature space."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from decisionplane.model.kernels import Kernel
from decisionplane.model.predictors.kernel_machines import KernelExpansion
from decisionplane.model.transforms import Transform
from decisionplane.parallel.threads import acquire_thread_pool
from decisionplane.solvers.kernel.factory import create_kernel
from decisionplane.utils.arrays import Floats, Ints, centre_columns, make_even_slices

# A centre whose relative squared distance from the span of the others is below this adds only rounding error.
_RANK_TOLERANCE = 1e-11
_MEDIAN_SAMPLE_ROWS = 25
_BLOCK_CELLS = 1 << 21
_MIN_BLOCK_ROWS = 256
_MULTIPLY_ADD_COST_NS = 0.03


def fit_kernel(kernel_name: str, X: Floats, gamma: float | str = 1.0, degree: int = 3, coef0: float = 0.0) -> Kernel:
    """Return the kernel `kernel_name`, with its centre and a numeric gamma derived from the rows of `X`.

    gamma="scale" and "auto" are as in scikit-learn, except that the Laplacian kernel's "scale" uses the standard
    deviation in place of the variance, so that the units of `X` cancel.
    """
    feature_count = X.shape[1]
    centre = np.zeros(feature_count)
    if kernel_name in {"linear", "rbf", "laplacian"}:
        # Use a median: subtracting a mean that includes an extreme outlier would destroy the other rows' digits.
        sample = np.sort(X[:: 1 + len(X) // _MEDIAN_SAMPLE_ROWS], axis=0)
        centre = sample[len(sample) // 2]
    if gamma == "scale":
        dispersion = 1.0
        if kernel_name in {"poly", "rbf", "laplacian"}:
            dispersion = feature_count * float(X.std() if kernel_name == "laplacian" else X.var())
        gamma = 1 / (dispersion or 1)
    elif isinstance(gamma, str):
        gamma = 1 / feature_count
    return create_kernel(kernel_name, centre, gamma=float(gamma), degree=int(degree), coef0=float(coef0))


def sample_centre_indices(row_count: int, max_centres: int, rng: np.random.Generator | np.random.RandomState) -> Ints:
    """Return the sorted indices of `max_centres` rows drawn without replacement, or of all rows if there are fewer."""
    if row_count <= max_centres:
        return np.arange(row_count)
    return np.sort(rng.choice(row_count, max_centres, replace=False))


def compute_pivoted_cholesky(K: Floats) -> tuple[Ints, Floats]:
    """Return the pivot rows, which span the others, and L of shape (n_rows, rank) with LL' = `K`.

    L is lower triangular at the pivot rows. If `K` has rank 0, return row 0 and a column of ones.
    """
    packed, pivots, rank, _ = lapack.dpstrf(K.T, tol=_RANK_TOLERANCE * K.diagonal().max(), lower=True)
    if not rank:
        return np.zeros(1, np.intp), np.ones((len(K), 1))
    return pivots[:rank] - 1, np.tril(packed[:, :rank])[np.argsort(pivots)]


@dataclass(frozen=True, eq=False)
class KernelFeatures(Transform):
    """The Nystroem feature map: orthonormal coordinates on the span of some centres in a kernel's feature space.

    It is exact on the training rows if they are all centres.
    """

    kind = "kernel_features"
    centre_indices: Ints
    expansion: KernelExpansion

    @classmethod
    def from_centres(cls, kernel: Kernel, X: Floats, centre_indices: Ints) -> KernelFeatures:
        """Return the feature map on the rows `X[centre_indices]`, without those that are linearly dependent."""
        vectors = centre_indices[:, None] if kernel.name == "precomputed" else X[centre_indices]
        points = kernel.embed_rows(X[centre_indices])
        pivots, factor = compute_pivoted_cholesky(kernel.compute_matrix(points, kernel.embed_rows(vectors)))
        weights = lapack.dtrtri(factor[pivots].T)[0]
        if kernel.name == "linear":
            # A linear expansion stores directions, from which the kernel's centre has already been subtracted.
            vectors = points
        _, mean = centre_columns(factor)
        expansion = KernelExpansion.from_shared_vectors(kernel, vectors[pivots], np.ascontiguousarray(weights), -mean)
        return cls(centre_indices[pivots], expansion)

    def transform(self, X: Floats) -> Floats:
        """Return the coordinates of the rows of `X`, of shape (n_rows, n_centres)."""
        return self.expansion.compute_values(X)

    def to_centre_coefficients(self, weights: Floats, offsets: Floats) -> tuple[Floats, Floats]:
        """Return the kernel weights (n_centres, n_planes) and offsets of planes given in these coordinates.

        `weights` has shape (n_planes, n_coordinates).
        """
        return self.expansion.weights @ weights.T, offsets + weights @ self.expansion.offsets


def compute_second_moments(
    compute_features: Callable[[Ints], Floats],
    feature_count: int,
    row_indices: Ints,
    sample_weights: Floats | None = None,
) -> Floats:
    """Return [F 1]' W [F 1], where F is `compute_features(row_indices)` and W is diag(sample_weights[row_indices]).

    F is computed in blocks of rows and is never held in full.
    """
    size = feature_count + 1
    blocks = make_even_slices(len(row_indices), max(_BLOCK_CELLS // size, _MIN_BLOCK_ROWS))

    def sum_block_moments(thread_blocks: list[slice]) -> Floats:
        moments = np.zeros((size, size))
        for block in thread_blocks:
            augmented = np.ones((block.stop - block.start, size))
            augmented[:, :-1] = compute_features(row_indices[block])
            if sample_weights is not None:
                augmented *= np.sqrt(sample_weights[row_indices[block], None])
            moments += augmented.T @ augmented
        return moments

    parallel_cost_ns = _MULTIPLY_ADD_COST_NS * len(row_indices) * feature_count**2 if len(blocks) > 1 else 0.0
    with acquire_thread_pool(parallel_cost_ns) as thread_pool:
        thread_count = thread_pool.thread_count
        blocks_by_thread = [blocks[thread::thread_count] for thread in range(thread_count)]
        return np.asarray(sum(thread_pool.map(sum_block_moments, blocks_by_thread)))
