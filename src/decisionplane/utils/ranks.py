"""Ranks of the values in each column. `scipy.stats.rankdata` gives the same, but importing it is slow."""

import numpy as np

from decisionplane.utils.arrays import Floats, make_even_slices

_MAX_BLOCK_CELLS = 200_000


def rank_columns(X: Floats) -> Floats:
    """Return the rank, from 1, of each value in its column. Ties get their mean rank. `X` must not contain NaN."""
    ranks = np.empty(X.shape[::-1])
    for columns in make_even_slices(X.shape[1], 1 + _MAX_BLOCK_CELLS // len(X)):
        values = np.ascontiguousarray(X[:, columns].T)
        order = values.argsort(axis=1)
        np.put_along_axis(ranks[columns], order, _rank_sorted_rows(np.sort(values, axis=1)), axis=1)
    return ranks.T


def _rank_sorted_rows(sorted_values: Floats) -> Floats:
    """Return the mean rank of each entry within its row, for rows in ascending order."""
    is_run_start = np.ones(sorted_values.shape, bool)
    is_run_start[:, 1:] = sorted_values[:, 1:] != sorted_values[:, :-1]
    run_starts = np.flatnonzero(is_run_start)
    run_lengths = np.diff(run_starts, append=sorted_values.size)
    mean_ranks = run_starts % sorted_values.shape[1] + (run_lengths + 1) / 2
    return np.repeat(mean_ranks, run_lengths).reshape(sorted_values.shape)
