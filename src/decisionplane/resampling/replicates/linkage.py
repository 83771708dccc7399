"""Hierarchical clustering with a limit on the size of a cluster."""

import numpy as np

from decisionplane.utils.arrays import Floats, Ints, encode_values


class MergePath:
    """Average-linkage clustering of a matrix of `similarities`, while two clusters exceed `min_similarity`.

    No cluster exceeds `max_size`.

    Attributes
    ----------
    heights : ndarray of shape (n_merges,)
        The mean similarity of the two clusters of each merge, in decreasing order.
    """

    def __init__(self, similarities: Floats, max_size: int, min_similarity: float = 0.0) -> None:
        linkage = similarities.copy()
        np.fill_diagonal(linkage, -np.inf)
        sizes = np.ones(len(linkage))
        # Upper bounds on the row maxima, which no merge can raise. A bound is refreshed only when it is the largest.
        bounds = linkage.max(axis=1)
        codes = np.arange(len(linkage), dtype=np.int32)
        self._codes_by_step = [codes]
        heights = []
        while bounds[first := bounds.argmax()] > min_similarity:
            second = linkage[first].argmax()
            height = linkage[first, second]
            if height < bounds[first]:
                bounds[first] = height
                continue
            merged_size = sizes[first] + sizes[second]
            merged_row = (sizes[first] * linkage[first] + sizes[second] * linkage[second]) / merged_size
            merged_row[sizes + merged_size > max_size] = -np.inf
            sizes[first] = merged_size
            linkage[first] = linkage[:, first] = merged_row
            linkage[:, second] = bounds[second] = -np.inf
            codes = np.where(codes == second, np.int32(first), codes)
            self._codes_by_step.append(codes)
            heights.append(height)
        self.heights = np.array(heights)

    def get_clusters(self, merge_count: int) -> Ints:
        """Return the cluster of each row after `merge_count` merges, or after all if there are fewer."""
        return encode_values(self._codes_by_step[min(merge_count, len(self.heights))])


def link_nearest_neighbours(neighbours: Ints, similarities: Floats, min_similarity: float, max_size: int) -> Ints:
    """Return single-linkage clusters of at most `max_size` rows, linking the most similar rows first.

    `neighbours` and `similarities`, of shape (n_rows, n_neighbours), list the links that each row may have.
    """
    rows, positions = np.nonzero(similarities >= min_similarity)
    order = np.argsort(-similarities[rows, positions], kind="stable")
    parents = list(range(len(neighbours)))
    sizes = [1] * len(neighbours)

    def find_root(row: int) -> int:
        while parents[row] != row:
            parents[row] = parents[parents[row]]
            row = parents[row]
        return row

    for row, neighbour in zip(rows[order].tolist(), neighbours[rows, positions][order].tolist(), strict=True):
        root, other_root = find_root(row), find_root(neighbour)
        if root != other_root and sizes[root] + sizes[other_root] <= max_size:
            parents[other_root] = root
            sizes[root] += sizes[other_root]
    return encode_values(np.array([find_root(row) for row in range(len(parents))]))
