"""The binary subproblems of a multiclass scheme, and the packing of their solutions into one kernel expansion."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from decisionplane.model.kernels import Kernel
from decisionplane.model.predictors.combinations import build_class_pairs
from decisionplane.model.predictors.kernel_machines import KernelExpansion
from decisionplane.utils.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class BinarySubproblems:
    """The rows of every binary subproblem, concatenated as in a compressed sparse matrix.

    Subproblem s has the entries from `entry_starts[s]` to `entry_starts[s + 1]`. Each entry is a row's index in
    `row_indices`, and its binary class, -1 or 1, in `signs`.
    """

    labels: Ints
    n_classes: int
    is_pairwise: bool
    entry_starts: Ints
    row_indices: Ints
    signs: Floats

    @classmethod
    def from_labels(cls, labels: Ints, n_classes: int, scheme: str) -> BinarySubproblems:
        """Return one subproblem per class for `scheme="ovr"` with over two classes, and otherwise one per pair.

        The pairs are ordered (0, 1), (0, 2), ..., and the second class of a pair is positive.
        """
        is_pairwise = scheme != "ovr" or n_classes == 2
        if is_pairwise:
            rows_by_class = [np.flatnonzero(labels == label) for label in range(n_classes)]
            segments = [class_rows for pair in combinations(rows_by_class, 2) for class_rows in pair]
            segment_sizes = np.array([len(segment) for segment in segments])
            signs = np.repeat(np.tile([-1.0, 1.0], len(segments) // 2), segment_sizes)
            row_indices = np.concatenate(segments)
            entry_starts = np.append(0, segment_sizes.cumsum()[1::2])
            # Sort each subproblem by row index, an order that does not depend on the class names.
            entry_subproblems = np.repeat(np.arange(len(segments)) // 2, segment_sizes)
            order = np.argsort(entry_subproblems * len(labels) + row_indices, kind="stable")
            signs = signs[order]
            row_indices = row_indices[order]
        else:
            signs = np.where(labels == np.arange(n_classes)[:, None], 1.0, -1.0).ravel()
            row_indices = np.tile(np.arange(len(labels)), n_classes)
            entry_starts = len(labels) * np.arange(n_classes + 1)
        return cls(labels, n_classes, is_pairwise, entry_starts, row_indices, signs)

    def __len__(self) -> int:
        return len(self.entry_starts) - 1

    def get_entry_slice(self, subproblem_index: int) -> slice:
        """Return the slice of `row_indices` and `signs` that belongs to one subproblem."""
        return slice(self.entry_starts[subproblem_index], self.entry_starts[subproblem_index + 1])

    def get_row_indices(self, subproblem_index: int) -> Ints:
        """Return the indices of one subproblem's rows."""
        return self.row_indices[self.get_entry_slice(subproblem_index)]

    def pack_coefficients(self, values: Floats) -> tuple[Ints, Floats]:
        """Return the indices of the rows with a nonzero coefficient, sorted by class, and their coefficients.

        `values` has shape (n_entries, ...). The coefficients have shape (n_support, n_columns, ...), with one column
        for each subproblem that a row takes part in.
        """
        nonzero_entries = np.flatnonzero(values.reshape(len(values), -1).any(axis=1))
        rows = self.row_indices[nonzero_entries]
        entry_subproblems = np.searchsorted(self.entry_starts, nonzero_entries, side="right") - 1
        # An expansion needs at least one vector, even if its weight is 0.
        support = np.unique(rows) if len(rows) else np.zeros(1, np.intp)
        support = support[np.argsort(self.labels[support], kind="stable")]
        support_position = np.zeros(len(self.labels), np.intp)
        support_position[support] = np.arange(len(support))
        if self.is_pairwise:
            # A row's columns are the other classes, in order.
            negative_class, positive_class = np.triu_indices(self.n_classes, 1)
            is_positive = self.signs[nonzero_entries] > 0
            columns = np.where(is_positive, negative_class[entry_subproblems], positive_class[entry_subproblems] - 1)
            column_count = self.n_classes - 1
        else:
            columns = entry_subproblems
            column_count = self.n_classes
        weights = np.zeros((len(support), column_count, *values.shape[1:]))
        weights[support_position[rows], columns] = values[nonzero_entries]
        return support, weights

    def build_expansion(
        self,
        kernel: Kernel,
        X: Floats,
        support_indices: Ints,
        weights: Floats,
        offsets: Floats,
        subset_indices: Ints | None = None,
    ) -> KernelExpansion:
        """Return the expansion for the `support_indices` and `weights` that `pack_coefficients` returned.

        A subproblem may have several functions, along the last axis of `weights` and `offsets`. If the subproblems
        cover only some rows of `X`, `subset_indices` holds the indices of those rows.
        """
        rows = support_indices if subset_indices is None else subset_indices[support_indices]
        flat_weights = weights.reshape(len(weights), -1)
        if not self.is_pairwise or self.n_classes == 2:
            return build_support_expansion(kernel, X, rows, flat_weights, offsets.ravel())
        section_sizes = np.bincount(self.labels[support_indices], minlength=self.n_classes)
        function_indices = np.arange(offsets.size).reshape(len(self), -1)
        subproblems_by_class, _ = build_class_pairs(self.n_classes)
        output_indices = function_indices[subproblems_by_class].reshape(self.n_classes, -1)
        return build_support_expansion(
            kernel, X, rows, flat_weights, offsets.ravel(), section_layout=(section_sizes, output_indices)
        )


def build_support_expansion(
    kernel: Kernel,
    X: Floats,
    support_indices: Ints,
    weights: Floats,
    offsets: Floats,
    section_layout: tuple[Ints, Ints] | None = None,
) -> KernelExpansion:
    """Return the expansion on the rows `X[support_indices]`. A linear one is reduced to one normal per function.

    `section_layout` holds the expansion's `section_sizes` and `output_indices`, if it has several sections.
    """
    vectors = support_indices[:, None] if kernel.name == "precomputed" else X[support_indices]
    if section_layout is None:
        expansion = KernelExpansion.from_shared_vectors(kernel, vectors, weights, offsets)
    else:
        expansion = KernelExpansion(kernel, vectors, weights, offsets, *section_layout)
    if kernel.name != "linear":
        return expansion
    normals = np.zeros((len(offsets), X.shape[1]))
    for rows, output_indices in expansion.sections:
        normals[output_indices] += weights[rows].T @ kernel.embed_rows(vectors[rows])
    return KernelExpansion.from_normals(kernel, normals, offsets)
