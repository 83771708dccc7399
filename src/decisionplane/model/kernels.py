"""Kernel functions.

`Kernel.embed_rows` first maps rows to points, between which a block of kernel values costs one matrix product or one
pass of Manhattan distances.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from decisionplane.utils.arrays import Floats, compute_squared_norms, make_even_slices

# Fills its third argument with the Manhattan distances between the rows of the first two.
type ManhattanBackend = Callable[[Floats, Floats, Floats], None]

KERNEL_NAMES = ("linear", "poly", "rbf", "laplacian", "tanimoto", "minmax", "precomputed")
MANHATTAN_KERNEL_NAMES = ("laplacian", "minmax")
# A tile of this many rows and columns stays in a core's cache between the product and the exponential.
TILE_ROWS, TILE_COLUMNS = 256, 512
# The exponential of anything lower is negligible, and subnormal numbers are slow.
_MIN_EXPONENT_BY_ITEMSIZE = {4: -60.0, 8: -600.0}
# Above this value of gamma |x|^2, the product form of a squared distance loses too many digits to cancellation.
_CANCELLATION_THRESHOLD = 1e5
# An affected exponent is recomputed unless it is below the negligible value even after allowing for its error.
_NEGLIGIBLE_EXPONENT = -50
_RELATIVE_PRODUCT_ERROR = 1e-12


def _compute_manhattan_distances(a: Floats, b: Floats, out: Floats) -> None:
    """Fill `out` with the Manhattan distances between the rows of `a` and of `b`, using NumPy alone."""
    out[:] = 0
    buffer = np.empty_like(out)
    for a_column, b_column in zip(a.T, np.ascontiguousarray(b.T), strict=True):
        np.subtract(a_column[:, None], b_column, out=buffer)
        out += np.abs(buffer, out=buffer)


_manhattan_backend: ManhattanBackend = _compute_manhattan_distances


def set_manhattan_backend(backend: ManhattanBackend) -> None:
    """Set the function with which kernels created from now on compute Manhattan distances.

    Backends round differently. The setting is process-wide so that a model loaded after a fit scores exactly as the
    fitted estimator does.
    """
    global _manhattan_backend
    _manhattan_backend = backend


@dataclass(frozen=True, eq=False)
class Kernel:
    """The kernel k(x - centre, x' - centre), where `name` is one of `KERNEL_NAMES`.

    Subtracting `centre` preserves the precision of data with a large offset.
    """

    name: str
    centre: Floats
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 0.0
    # BLAS has no sums of absolute differences. A pickle stores this function; a model file does not.
    compute_manhattan_distances: ManhattanBackend = field(default_factory=lambda: _manhattan_backend, repr=False)

    def embed_rows(self, X: Floats, dtype: Any = np.float64) -> Floats:
        """Return the rows of `X` as the points of type `dtype` that the other methods take.

        Points are centred, and scaled to absorb `gamma`. Three kernels append two columns: (-gamma |x|^2, 1) for
        "rbf", and an indicator of an all-zero row followed by the row's norm for "tanimoto" (squared L2) and "minmax"
        (L1). For "precomputed", `X` is returned unchanged.
        """
        if self.name == "precomputed":
            return X
        centred = X - self.centre
        if self.name == "linear":
            return centred.astype(dtype, copy=False)
        if self.name in {"poly", "laplacian"}:
            centred *= np.sqrt(self.gamma) if self.name == "poly" else self.gamma
            return centred.astype(dtype, copy=False)
        points = np.empty((len(X), X.shape[1] + 2), dtype)
        if self.name == "rbf":
            np.multiply(centred, np.sqrt(2 * self.gamma), out=points[:, :-2], casting="same_kind")
            points[:, -2] = -self.gamma * compute_squared_norms(centred, 1)
            points[:, -1] = 1
        else:
            norms = compute_squared_norms(centred, 1) if self.name == "tanimoto" else np.abs(centred).sum(axis=1)
            # The indicator gives all-zero rows a kernel value of 1 with each other, and of 0 with any other row.
            is_zero_row = norms == 0
            points[:, :-2] = centred
            points[:, -2] = is_zero_row
            points[:, -1] = norms + is_zero_row
        return points

    def compute_matrix(self, a: Floats, b: Floats, out: Floats | None = None) -> Floats:
        """Return the kernel values between the points `a` and `b`, of shape (len(a), len(b))."""
        return self.apply_nonlinearity(self.compute_exponent(a, b, out))

    def compute_exponent(self, a: Floats, b: Floats, out: Floats | None = None) -> Floats:
        """Return the argument of `apply_nonlinearity` for the points `a` and `b`, in `out` if that is passed.

        This is the expensive part of `compute_matrix`. It is proportional to `gamma` for the kernels that use `gamma`.
        For "precomputed", the first column of `b` holds indices of the columns of `a`.
        """
        if out is None:
            out = np.empty((len(a), len(b)), a.dtype)
        if self.name == "precomputed":
            out[:] = a.take(b[:, 0].astype(np.intp), axis=1)
        elif self.name == "rbf":
            _compute_rbf_exponents(a, b, out)
        elif self.name == "laplacian":
            self.compute_manhattan_distances(a, b, out)
            np.negative(out, out=out)
        elif self.name == "tanimoto":
            np.matmul(a[:, :-1], b[:, :-1].T, out=out)
            out /= a[:, -1:] + b[:, -1] - out
        elif self.name == "minmax":
            self.compute_manhattan_distances(a[:, :-1], b[:, :-1], out)
            norm_sums = a[:, -1:] + b[:, -1]
            np.divide(norm_sums - out, norm_sums + out, out=out)
        else:
            np.matmul(a, b.T, out=out)
        return out

    def apply_nonlinearity(self, exponent: Floats) -> Floats:
        """Convert the output of `compute_exponent` to kernel values in place, and return it."""
        if self.name in {"rbf", "laplacian"}:
            min_exponent = _MIN_EXPONENT_BY_ITEMSIZE[exponent.itemsize]
            if exponent.size and exponent.min() < min_exponent:
                np.clip(exponent, min_exponent, 0, out=exponent)
            np.exp(exponent, out=exponent)
        elif self.name == "poly":
            base = exponent + self.coef0
            exponent[:] = 1
            for _ in range(self.degree):  # Many times faster than np.power.
                exponent *= base
        return exponent

    def compute_diagonal(self, points: Floats) -> Floats:
        """Return k(x, x) for each of the `points`."""
        if self.name in {"linear", "poly"}:
            return self.apply_nonlinearity(compute_squared_norms(points, 1))
        return np.ones(len(points))

    def compute_weighted_sums(self, a: Floats, b: Floats, weights: Floats) -> Floats:
        """Return `compute_matrix(a, b) @ weights`, accumulated in float64 one tile at a time."""
        sums = np.zeros((len(a), *weights.shape[1:]))
        tile_width = TILE_ROWS * TILE_COLUMNS // max(len(a), 1) + 1
        for tile in make_even_slices(len(b), tile_width):
            sums += self.compute_matrix(a, b[tile]) @ weights[tile]
        return sums

    def estimate_cost_ns(self, dtype: Any) -> float:
        """Return the approximate time to compute one kernel value of type `dtype`, in nanoseconds."""
        column_cost_ns = 0.03 if self.name in MANHATTAN_KERNEL_NAMES else 0.016
        precision_factor = 2 if dtype == np.float64 else 1
        return (0.5 + len(self.centre) * column_cost_ns) * precision_factor


def _compute_rbf_exponents(a: Floats, b: Floats, out: Floats) -> None:
    """Fill `out` with -|u - v|^2 / 2 for each point (u, -|u|^2 / 2, 1) of `a` and (v, -|v|^2 / 2, 1) of `b`.

    This is one matrix product once the last two columns of either operand are swapped. Nearby pairs far from the
    origin are then recomputed from their differences.
    """
    if len(a) < len(b):
        np.matmul(_swap_norm_columns(a), b.T, out=out)
    else:
        np.matmul(a, _swap_norm_columns(b).T, out=out)
    if out.size and a[:, -2].min() < -_CANCELLATION_THRESHOLD and b[:, -2].min() < -_CANCELLATION_THRESHOLD / 2:
        for row in np.flatnonzero(a[:, -2] < -_CANCELLATION_THRESHOLD):
            neighbours = np.flatnonzero(out[row] > _RELATIVE_PRODUCT_ERROR * a[row, -2] + _NEGLIGIBLE_EXPONENT)
            out[row, neighbours] = -compute_squared_norms(b[neighbours, :-2] - a[row, :-2], 1) / 2


def _swap_norm_columns(points: Floats) -> Floats:
    """Return a copy of the RBF `points` (u, -|u|^2 / 2, 1) as (u, 1, -|u|^2 / 2)."""
    swapped = points.copy()
    swapped[:, -1] = swapped[:, -2]
    swapped[:, -2] = 1
    return swapped
