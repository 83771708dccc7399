"""Compiled loops over kernel matrices: Manhattan distances, gather, scatter and weighted sums of rows."""

import numpy as np

from decisionplane.numerics.jit import compile_with_numba
from decisionplane.utils.arrays import Floats, Ints, make_even_slices

# From this many features on, vectorising over the features is faster than vectorising over the rows.
_MIN_WIDE_FEATURE_COUNT = 96
_BLOCK_ROWS = 512


def compute_manhattan_distances(a: Floats, b: Floats, out: Floats) -> None:
    """Set `out[i, j]` to the Manhattan distance between `a[i]` and `b[j]`."""
    if a.shape[1] >= _MIN_WIDE_FEATURE_COUNT:
        _compute_manhattan_wide(np.ascontiguousarray(a), np.ascontiguousarray(b), out)
        return
    writes_in_place = len(b) <= _BLOCK_ROWS and out.flags.c_contiguous
    for block in make_even_slices(len(b), _BLOCK_ROWS):
        distances = out if writes_in_place else np.empty_like(out[:, block], order="C")
        _compute_manhattan_narrow(np.ascontiguousarray(a), np.ascontiguousarray(b[block].T), distances)
        out[:, block] = distances


@compile_with_numba
def _compute_manhattan_wide(a: Floats, b: Floats, out: Floats) -> None:
    """Fill `out` with Manhattan distances, vectorised over the features.

    Rows p and q of `a` are compared with rows u, v, w and x of `b` at once, so that each loaded value is reused.
    `pu` is the distance between p and u. At an edge, the last row repeats.
    """
    zero = a.dtype.type(0)
    last_a, last_b = len(a) - 1, len(b) - 1
    for j in range(0, len(b), 4):
        j1, j2, j3 = min(j + 1, last_b), min(j + 2, last_b), min(j + 3, last_b)
        u, v, w, x = b[j], b[j1], b[j2], b[j3]
        for i in range(0, len(a), 2):
            i1 = min(i + 1, last_a)
            p, q = a[i], a[i1]
            pu = pv = pw = px = qu = qv = qw = qx = zero
            for k in range(len(p)):
                pu, pv, pw, px = (
                    pu + abs(p[k] - u[k]),
                    pv + abs(p[k] - v[k]),
                    pw + abs(p[k] - w[k]),
                    px + abs(p[k] - x[k]),
                )
                qu, qv, qw, qx = (
                    qu + abs(q[k] - u[k]),
                    qv + abs(q[k] - v[k]),
                    qw + abs(q[k] - w[k]),
                    qx + abs(q[k] - x[k]),
                )
            out[i, j], out[i, j1], out[i, j2], out[i, j3] = pu, pv, pw, px
            out[i1, j], out[i1, j1], out[i1, j2], out[i1, j3] = qu, qv, qw, qx


@compile_with_numba
def _compute_manhattan_narrow(a: Floats, b_transposed: Floats, out: Floats) -> None:
    """Fill `out` with Manhattan distances, vectorised over the rows of b.

    p, q, r and s are four features of one row of `a`, and u, v, w and x are those features of all rows of b.
    """
    feature_count, b_row_count = b_transposed.shape
    for i in range(len(a)):
        distances = out[i]
        for j in range(b_row_count):
            distances[j] = 0
        # Four features per pass, to store the distances less often.
        for k in range(0, feature_count - 3, 4):
            p, q, r, s = a[i, k], a[i, k + 1], a[i, k + 2], a[i, k + 3]
            u, v, w, x = b_transposed[k], b_transposed[k + 1], b_transposed[k + 2], b_transposed[k + 3]
            for j in range(b_row_count):
                distances[j] += abs(p - u[j]) + abs(q - v[j]) + abs(r - w[j]) + abs(s - x[j])
        for k in range(feature_count - feature_count % 4, feature_count):
            p, u = a[i, k], b_transposed[k]
            for j in range(b_row_count):
                distances[j] += abs(p - u[j])


@compile_with_numba
def gather_row(row: Floats, column_indices: Ints, out: Floats) -> None:
    """Copy `row[column_indices]` to the start of `out`. The indices must not be negative."""
    for j in range(len(column_indices)):
        out[j] = row[np.uint32(column_indices[j])]


@compile_with_numba
def gather_block(matrix: Floats, row_indices: Ints, column_indices: Ints, out: Floats) -> None:
    """Copy the submatrix at `row_indices` and `column_indices` to `out`.

    The copy runs row by row, so `out` may alias the start of `matrix` if both index arrays are increasing.
    """
    for i in range(len(row_indices)):
        gather_row(matrix[row_indices[i]], column_indices, out[i])


@compile_with_numba
def scatter_block(block: Floats, matrix: Floats, row_indices: Ints, column_start: int) -> None:
    """Copy the leading rows of `block` to the rows of `matrix` at `row_indices`, from column `column_start` on."""
    for i in range(len(row_indices)):
        source = block[i]
        target = matrix[row_indices[i], column_start:]
        for j in range(len(source)):
            target[j] = source[j]


@compile_with_numba
def subtract_weighted_rows(matrix: Floats, row_indices: Ints, weights: Floats, out: Floats) -> None:
    """Subtract `weights @ matrix[row_indices]` from `out`, accumulating in double precision.

    Each pass takes four rows a, b, c and d, with weights p, q, r and s.
    """
    unrolled_count = len(row_indices) - len(row_indices) % 4
    for k in range(0, unrolled_count, 4):
        a = matrix[row_indices[k]]
        b = matrix[row_indices[k + 1]]
        c = matrix[row_indices[k + 2]]
        d = matrix[row_indices[k + 3]]
        p, q, r, s = weights[k], weights[k + 1], weights[k + 2], weights[k + 3]
        for j in range(len(out)):
            out[j] -= p * a[j] + q * b[j] + r * c[j] + s * d[j]
    for k in range(unrolled_count, len(row_indices)):
        a, p = matrix[row_indices[k]], weights[k]
        for j in range(len(out)):
            out[j] -= p * a[j]
