"""64-bit hashes of the rows of a matrix.

All arithmetic is modulo 2**64, so sums are exact and do not depend on the order of their terms.
"""

from collections.abc import Iterator

import numpy as np

from decisionplane.utils.arrays import Floats, Ints, encode_values

_BLOCK_CELLS = 1 << 15
_MAX_REFINEMENTS = 4


def mix_bits(bits: Ints) -> Ints:
    """Return a hash of each uint64 in `bits`, in which every input bit affects all output bits."""
    mixed: Ints = bits ^ (bits >> np.uint64(32))
    mixed *= np.uint64(0x9E3779B97F4A7C15)
    mixed ^= mixed >> np.uint64(29)
    mixed *= np.uint64(0xBF58476D1CE4E5B9)
    mixed ^= mixed >> np.uint64(32)
    return mixed


def compute_invariant_row_hashes(X: Floats) -> Ints:
    """Return a hash of each row of `X` that does not depend on the order of the rows or of the columns."""
    row_hashes = _hash_rows(X, np.ones(X.shape[1], np.uint64))
    # Rows of counts or bits can have the same values in different columns. Each refinement identifies the columns
    # by their contents, which distinguishes more rows.
    previous_count = 0
    for _ in range(_MAX_REFINEMENTS):
        distinct_count = len(np.unique(row_hashes))
        if distinct_count in {previous_count, len(X)}:
            break
        previous_count = distinct_count
        column_hashes = np.zeros(X.shape[1], np.uint64)
        for rows, bits in _iterate_bit_blocks(X):
            column_hashes += mix_bits(bits + row_hashes[rows, None]).sum(axis=0)
        row_hashes = _hash_rows(X, column_hashes)
    return row_hashes


def compute_row_hashes(X: Floats) -> Ints:
    """Return a hash of each row's values and their column indices. Hashes are comparable between tables."""
    column_hashes = mix_bits(np.arange(1, X.shape[1] + 1, dtype=np.uint64))
    return _hash_rows(X, column_hashes)


def group_identical_rows(X: Floats) -> Ints:
    """Return a code for each row of `X`, which is equal for identical rows."""
    return encode_values(compute_row_hashes(X))


def _hash_rows(X: Floats, column_hashes: Ints) -> Ints:
    """Return, for each row, the sum of the hashes of its values, each salted with its entry of `column_hashes`."""
    return np.concatenate([mix_bits(bits + column_hashes).sum(axis=1) for _, bits in _iterate_bit_blocks(X)])


def _iterate_bit_blocks(X: Floats) -> Iterator[tuple[slice, Ints]]:
    """Yield each block's row slice and its values as uint64, with one bit pattern for zero and one for NaN."""
    block_size = max(1, _BLOCK_CELLS // X.shape[1])
    for start in range(0, len(X), block_size):
        rows = slice(start, start + block_size)
        values = X[rows] + 0.0  # Converts -0.0 to 0.0.
        values[np.isnan(values)] = np.nan
        yield rows, values.view(np.uint64)
