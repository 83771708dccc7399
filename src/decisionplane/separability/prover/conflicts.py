"""Equal rows with different classes, which no classifier can distinguish."""

import numpy as np

from decisionplane.separability.problem import SeparabilityProblem
from decisionplane.utils.arrays import Floats, Ints, Matrix, is_sparse, to_dense
from decisionplane.utils.row_hashes import compute_row_hashes, mix_bits


def compute_point_hashes(X: Matrix) -> Ints:
    """Return a 64-bit hash of each row of the dense or CSR matrix `X`. Equal rows have equal hashes."""
    if not is_sparse(X):
        return compute_row_hashes(X)
    entry_hashes = mix_bits(X.data.view(np.uint64) + mix_bits(X.indices.astype(np.uint64)))
    # A stored zero must hash like an absent entry.
    entry_hashes = np.where(X.data == 0, np.uint64(0), entry_hashes)
    row_hashes: Ints = np.diff(np.append(np.uint64(0), entry_hashes.cumsum())[X.indptr])
    return row_hashes


def find_conflicting_pairs(problem: SeparabilityProblem) -> Ints:
    """Return the indices of equal rows with different classes, with shape (n_pairs, 2) and in table order.

    A point that occurs with k classes gives k - 1 pairs.
    """
    X, labels = problem.X, problem.labels
    if not is_sparse(X) and not _may_have_duplicate_rows(X):
        return np.zeros((0, 2), np.intp)
    hashes = compute_point_hashes(X)
    order = np.lexsort((labels, hashes))
    previous_rows, next_rows = order[:-1], order[1:]
    is_conflict = (hashes[next_rows] == hashes[previous_rows]) & (labels[next_rows] != labels[previous_rows])
    pairs: Ints = np.sort([previous_rows[is_conflict], next_rows[is_conflict]], axis=0).T
    # Hashes can collide, so the values are compared too.
    difference_counts = to_dense((X[pairs[:, 0]] != X[pairs[:, 1]]).sum(axis=1)).ravel()
    pairs = pairs[difference_counts == 0]
    return np.asarray(pairs[np.argsort(pairs[:, 0])])


def _may_have_duplicate_rows(X: Floats) -> bool:
    """Return False if a few columns already distinguish all rows, which is much cheaper than hashing all columns."""
    stride = X.shape[1] // 3
    hashes = np.sort(compute_row_hashes(X[:, stride :: max(1, stride)]))
    return bool((hashes[1:] == hashes[:-1]).any())
