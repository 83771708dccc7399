"""The classes and replicate groups of the rows, and a canonical row order that depends only on their values."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from decisionplane.exceptions import InputError
from decisionplane.parallel.shared_argument import SharedArgument
from decisionplane.utils.arrays import Floats, Ints, Labels, Mask, encode_values
from decisionplane.utils.formatting import format_list
from decisionplane.utils.row_hashes import compute_invariant_row_hashes, mix_bits


@dataclass(frozen=True, eq=False)
class SampleDesign(SharedArgument):
    """The class code and the group code of each row.

    A *sampling unit* is the set of rows of one class within one group. It counts once in a score, and its rows keep
    a common label in a permutation. If no group has several classes, the units are the groups.
    """

    labels: Ints
    groups: Ints

    @cached_property
    def n_classes(self) -> int:
        return int(self.labels.max()) + 1

    @cached_property
    def n_groups(self) -> int:
        return int(self.groups.max()) + 1

    @cached_property
    def sampling_unit_ids(self) -> Ints:
        """The sampling unit of each row, numbered in order of first appearance."""
        return encode_values(self.groups * self.n_classes + self.labels)

    @cached_property
    def unit_first_rows(self) -> Ints:
        """The index of the first row of each sampling unit."""
        return np.unique(self.sampling_unit_ids, return_index=True)[1]

    def get_replicate_ids(self, rows: Mask | Ints | slice) -> Ints | None:
        """Return the sampling unit of each of `rows`, or None if the design has no replicates."""
        has_replicates = len(self.unit_first_rows) < len(self.sampling_unit_ids)
        return self.sampling_unit_ids[rows] if has_replicates else None

    @cached_property
    def class_unit_counts(self) -> Ints:
        """The number of sampling units in each class."""
        return np.bincount(self.labels[self.unit_first_rows])

    @cached_property
    def row_weights(self) -> Floats:
        """The weight of each row, such that the rows of each sampling unit sum to 1."""
        return 1 / np.bincount(self.sampling_unit_ids)[self.sampling_unit_ids]

    @cached_property
    def class_weights(self) -> Floats:
        """The weight of one sampling unit of each class, such that classes count equally and all units sum to 1."""
        return np.reciprocal(self.class_unit_counts * float(self.n_classes))


def build_canonical_design(X: Floats, labels: Ints, groups: Ints) -> tuple[Ints, SampleDesign]:
    """Return a row order that is invariant to permutations of the rows and columns, and the design in that order."""
    row_hashes = compute_invariant_row_hashes(X)
    group_hashes = np.zeros(groups.max() + 1, np.uint64)
    np.add.at(group_hashes, groups, mix_bits(row_hashes))
    # Groups with equal values may differ in class. The labels are used only to break such ties.
    labelled_group_hashes = np.zeros_like(group_hashes)
    np.add.at(labelled_group_hashes, groups, mix_bits(row_hashes + labels.astype(np.uint64)))
    order = np.lexsort((labels, row_hashes, groups, labelled_group_hashes[groups], group_hashes[groups]))
    return order, SampleDesign(labels[order], encode_values(groups[order]))


def check_two_samples_per_class(design: SampleDesign, classes: Labels) -> None:
    """Raise `InputError` if a class has one sampling unit, and so cannot be in both a training and a test set."""
    is_singleton = design.class_unit_counts < 2
    if not is_singleton.any():
        return
    has_replicates = np.bincount(design.labels)[is_singleton].max() > 1
    hint = ' (replicates count as one; `groups="none"` keeps them apart)' if has_replicates else ""
    names = format_list(classes[is_singleton])
    subject = f"Class {names} has" if is_singleton.sum() == 1 else f"Classes {names} each have"
    raise InputError(
        f"{subject} only 1 independent sample{hint}. Validation needs at least 2 per class: add samples, merge the "
        "class with another, or remove it."
    )
