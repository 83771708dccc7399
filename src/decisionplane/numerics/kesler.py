"""Kesler's construction, which reduces a multiclass linear machine to a single plane in a larger space."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy import sparse

from decisionplane.numerics.operators import AffineOperator, DesignOperator, MatrixOperator
from decisionplane.utils.arrays import Floats, Ints, Mask, Matrix, is_sparse

# Rows that exceed both limits are mostly zeros, and are materialised as a sparse matrix.
_MAX_DENSE_CLASSES = 5
_MAX_DENSE_CELLS = 1e7


@dataclass(frozen=True, eq=False)
class PairwiseConstraints:
    """One constraint for each sample and each class other than its true class, indexed sample by sample.

    A constraint is satisfied if the sample's true class scores higher than the other class.
    """

    labels: Ints
    n_classes: int

    def __len__(self) -> int:
        return len(self.labels) * (self.n_classes - 1)

    def decode_indices(self, constraint_indices: Ints | slice) -> tuple[Ints, Ints, Ints]:
        """Return the sample index, the true class and the other class of each constraint."""
        if isinstance(constraint_indices, slice):
            constraint_indices = np.arange(len(self))[constraint_indices]
        sample_indices, offsets = np.divmod(constraint_indices, self.n_classes - 1)
        true_classes = self.labels[sample_indices]
        other_classes = offsets + (offsets >= true_classes)
        return sample_indices, true_classes, other_classes

    def encode_indices(self, sample_indices: Ints, other_classes: Ints) -> Ints:
        """Return the index of the constraint for each pair of a sample and another class."""
        follows_true_class = other_classes > self.labels[sample_indices]
        constraint_indices: Ints = sample_indices * (self.n_classes - 1) + other_classes - follows_true_class
        return constraint_indices

    def compute_margins(self, scores: Floats) -> Floats:
        """Return the true class's score minus the other class's per constraint, from (n_samples, n_classes) scores."""
        true_scores = scores[np.arange(len(scores)), self.labels, None]
        margins: Floats = (true_scores - scores)[self.other_class_mask]
        return margins

    def to_class_matrix(self, values: Floats) -> Floats:
        """Return one value per constraint as a (n_samples, n_classes) matrix, with 0 for each true class."""
        matrix = np.zeros((len(self.labels), self.n_classes))
        matrix[self.other_class_mask] = values
        return matrix

    @cached_property
    def other_class_mask(self) -> Mask:
        """A mask of shape (n_samples, n_classes) that is False for each sample's true class."""
        mask: Mask = self.labels[:, None] != np.arange(self.n_classes)
        return mask

    def materialize_rows(self, sample_rows: Matrix, constraint_indices: Ints | slice) -> Matrix:
        """Return the Kesler row of each constraint, given its sample in the same row of `sample_rows`.

        A Kesler row has one block per class: the sample in the true class's block, and its negative in the other's.
        """
        _, true_classes, other_classes = self.decode_indices(constraint_indices)
        row_count, block_size = sample_rows.shape
        if is_sparse(sample_rows):
            true_blocks = self._shift_to_class_blocks(sample_rows, true_classes)
            other_blocks = self._shift_to_class_blocks(sample_rows, other_classes)
            return true_blocks - other_blocks
        blocks = np.zeros((row_count, self.n_classes, block_size), sample_rows.dtype)
        blocks[np.arange(row_count), true_classes] = sample_rows
        blocks[np.arange(row_count), other_classes] = -sample_rows
        return blocks.reshape(row_count, -1)

    def _shift_to_class_blocks(self, sample_rows: Matrix, classes: Ints) -> Matrix:
        """Return a CSR matrix with each row of the CSR matrix `sample_rows` in the block of its entry of `classes`."""
        row_count, block_size = sample_rows.shape
        column_indices = sample_rows.indices + np.repeat(classes * block_size, np.diff(sample_rows.indptr))
        shape = (row_count, self.n_classes * block_size)
        return sparse.csr_array((sample_rows.data, column_indices, sample_rows.indptr), shape)


@dataclass(frozen=True, eq=False)
class KeslerOperator:
    """The design operator with one implicit Kesler row per constraint.

    Its parameters are the entries `free_indices` of the flattened coefficient matrix, which has one plane on
    `sample_operator` per class. The other entries are fixed at 0.
    """

    sample_operator: DesignOperator
    constraints: PairwiseConstraints
    free_indices: Ints

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.constraints), len(self.free_indices)

    def to_coefficient_matrix(self, v: Floats) -> Floats:
        """Return the matrix with one plane per class for the free parameters `v`."""
        coefficient_matrix = np.zeros((self.constraints.n_classes, self.sample_operator.shape[1]))
        coefficient_matrix.flat[self.free_indices] = v
        return coefficient_matrix

    def matvec(self, v: Floats) -> Floats:
        scores = self.sample_operator.matvec(self.to_coefficient_matrix(v).T)
        return self.constraints.compute_margins(scores)

    def rmatvec(self, u: Floats) -> Floats:
        class_weights = -self.constraints.to_class_matrix(u)
        class_weights[np.arange(len(class_weights)), self.constraints.labels] = -class_weights.sum(axis=1)
        return self.sample_operator.rmatvec(class_weights).T.ravel()[self.free_indices]

    def compute_sandwich(self, weights: Floats) -> Floats:
        """Return Z' diag(weights) Z, assembled from one product of the samples per pair of classes."""
        n_classes = self.constraints.n_classes
        block_size = self.sample_operator.shape[1]
        class_weights = self.constraints.to_class_matrix(weights)
        class_rows = [np.flatnonzero(self.constraints.labels == k) for k in range(n_classes)]
        blocks = np.zeros((n_classes, block_size, n_classes, block_size))
        for k, j in combinations(range(n_classes), 2):
            pair_weights = np.concatenate([class_weights[class_rows[k], j], class_weights[class_rows[j], k]])
            nonzero = np.flatnonzero(pair_weights)
            if not len(nonzero):
                continue
            pair_rows = np.concatenate([class_rows[k], class_rows[j]])[nonzero]
            block = self.sample_operator.take_rows(pair_rows).compute_sandwich(pair_weights[nonzero])
            blocks[k, :, k] += block
            blocks[j, :, j] += block
            blocks[k, :, j] = blocks[j, :, k] = -block
        sandwich = blocks.reshape(n_classes * block_size, -1)
        return sandwich.take(self.free_indices, axis=0).take(self.free_indices, axis=1)

    def take_rows(self, row_indices: Ints | slice) -> MatrixOperator:
        """Return these constraints as an explicit matrix, which is sparse if it has many classes and cells."""
        sample_indices, _, _ = self.constraints.decode_indices(row_indices)
        sample_rows = self.sample_operator.take_rows(sample_indices).matrix
        cell_count = sample_rows.shape[0] * len(self.free_indices)
        if self.constraints.n_classes > _MAX_DENSE_CLASSES and cell_count > _MAX_DENSE_CELLS:
            sample_rows = sparse.csr_array(sample_rows)
        matrix = self.constraints.materialize_rows(sample_rows, row_indices)
        if is_sparse(matrix):
            return MatrixOperator(matrix[:, self.free_indices])
        return MatrixOperator(matrix.take(self.free_indices, axis=1))


def build_margin_operator(
    sample_operator: AffineOperator | MatrixOperator, labels: Ints, n_classes: int
) -> DesignOperator:
    """Return the operator that maps parameters to the margin of each pairwise constraint.

    Margins depend only on differences between planes, so the first class's plane is fixed at 0.
    """
    if n_classes == 2:
        return sample_operator.apply_row_signs(2.0 * labels - 1)
    block_size = sample_operator.shape[1]
    free_indices = np.arange(block_size, n_classes * block_size)
    return KeslerOperator(sample_operator, PairwiseConstraints(labels, n_classes), free_indices)


def prepend_reference_class(v: Floats, n_classes: int) -> Floats:
    """Return one plane per class, the first of them 0, for the parameters `v` of `build_margin_operator`."""
    other_planes = v.reshape(n_classes - 1, -1)
    coefficient_matrix = np.zeros((n_classes, other_planes.shape[1]))
    coefficient_matrix[1:] = other_planes
    return coefficient_matrix
