"""Detection of replicates as blocks of k consecutive rows, where every k-th step between rows is large.

Step i is the squared distance from row i to row i + 1. A *boundary* is the index of a step between two blocks.
"""

import numpy as np

from decisionplane.resampling.replicates.sizes import DEFAULT_MAX_GROUP_SIZE, compute_max_group_size
from decisionplane.utils.arrays import Floats, Ints, compute_squared_norms

_MIN_Z_SCORE = 3.09  # One-sided p = 0.001.
# Stricter for multiple comparisons: over the many large block sizes, or over the positions of a short block.
_MIN_SEARCHED_Z_SCORE = 4.0
_MIN_BLOCK_COUNT = 3
_MAX_HARMONIC = 8
_HARMONIC_RANK_FRACTION = 0.55


def group_by_periodicity(representations: list[Floats], labels: Ints) -> Ints | None:
    """Return the block index of each row, or None if no block size is significant in a rank-sum test of the steps.

    The blocks have the highest z-score in any of `representations`, which are transforms of the same rows.
    """
    row_count = len(labels)
    max_size = min(compute_max_group_size(row_count), row_count // _MIN_BLOCK_COUNT)
    class_boundaries = np.flatnonzero(np.diff(labels))
    best_z_score = 0.0
    best_boundaries = None
    for X in representations:
        ranks = _compute_centred_ranks(compute_squared_norms(np.diff(X, axis=0), axis=1))
        if not ranks.any():
            continue
        for size in range(2, max_size + 1):
            boundaries = _find_boundaries(ranks, size)
            z_score = _compute_rank_sum_z_score(ranks, boundaries)
            is_large = size > DEFAULT_MAX_GROUP_SIZE
            min_z_score = _MIN_SEARCHED_Z_SCORE if is_large or row_count % size else _MIN_Z_SCORE
            if z_score <= max(best_z_score, min_z_score) or _is_harmonic(ranks[boundaries]):
                continue
            # Large blocks that contain several classes are batches.
            if is_large and len(np.setdiff1d(class_boundaries, boundaries)) >= len(boundaries) / 2:
                continue
            best_z_score = z_score
            best_boundaries = boundaries
    return None if best_boundaries is None else np.searchsorted(best_boundaries, np.arange(row_count))


def _compute_centred_ranks(values: Floats) -> Floats:
    """Return the ranks of `values` minus their mean. Tied values have their average rank."""
    _, inverse, tie_counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks: Floats = (np.cumsum(tie_counts) - tie_counts / 2)[inverse] - len(values) / 2
    return ranks


def _compute_rank_sum_z_score(ranks: Floats, indices: Ints) -> float:
    """Return the sum of the centred `ranks` at `indices`, divided by its standard deviation for random indices."""
    standard_deviation = ranks.std(ddof=1) * np.sqrt(len(indices) * (1 - len(indices) / len(ranks)))
    return float(ranks[indices].sum() / standard_deviation)


def _find_boundaries(ranks: Floats, size: int) -> Ints:
    """Return the boundaries of blocks of `size` rows, given the `ranks` of the steps.

    If `size` does not divide the row count, one block is short, at the position that maximises the rank sum.
    """
    unshifted = np.arange(size - 1, len(ranks), size)
    remainder = (len(ranks) + 1) % size
    if not remainder:
        return unshifted
    shifted = unshifted - (size - remainder)
    gains = np.concatenate([[0], np.cumsum(ranks[unshifted] - ranks[shifted])])
    short_block = int(np.argmax(gains))
    return np.concatenate([unshifted[:short_block], shifted[short_block:]])


def _is_harmonic(boundary_ranks: Floats) -> bool:
    """Return whether only every n-th boundary is a large step, so that the true blocks are n times as large."""
    threshold = _HARMONIC_RANK_FRACTION * boundary_ranks.mean()
    return any(
        np.delete(boundary_ranks, slice(period - 1, None, period)).mean() < threshold
        for period in range(2, _MAX_HARMONIC + 1)
    )
