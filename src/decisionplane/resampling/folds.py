"""Stratified cross-validation folds that do not split groups."""

from dataclasses import dataclass

import numpy as np

from decisionplane.exceptions import InputError
from decisionplane.resampling.design import SampleDesign, build_canonical_design
from decisionplane.resampling.out_of_fold import split_by_fold
from decisionplane.utils.arrays import Floats, Ints, Labels, encode_values

DEFAULT_FOLD_COUNT = 5
_MAX_INNER_FOLD_COUNT = 10
# With two outer folds, each is subdivided into this many inner folds.
_SUBFOLD_COUNT = 3


@dataclass(frozen=True, eq=False)
class Folds:
    """The outer and the inner fold index of each row.

    The inner cross-validation of an outer fold uses the inner folds that have no row in that outer fold.
    """

    outer: Ints
    inner: Ints

    @property
    def fold_count(self) -> int:
        """The number of outer folds."""
        return int(self.outer.max()) + 1


def resolve_fold_count(design: SampleDesign, requested_count: int | None) -> int:
    """Return `requested_count`, or the default if None, limited to the sampling units of the smallest class."""
    if requested_count is not None and requested_count < 2:
        raise InputError(f"folds must specify at least 2 folds; got {requested_count}.", parameter="folds")
    return min(requested_count or DEFAULT_FOLD_COUNT, int(design.class_unit_counts.min()))


def assign_folds(design: SampleDesign, fold_count: int, group_order: Ints) -> Ints:
    """Return the fold of each row. Groups are assigned round-robin, class by class, in the order `group_order`."""
    has_class = np.zeros((design.n_groups, design.n_classes), bool)
    has_class[design.groups, design.labels] = True
    has_class = has_class[group_order]
    # A group with several classes is stratified by the rarest of them. Equally frequent classes are ranked by their
    # first position in group_order, so that the result does not depend on the class names.
    class_ranks = np.argsort(np.lexsort((has_class.argmax(axis=0), has_class.sum(axis=0))))
    strata = np.where(has_class, class_ranks, design.n_classes).min(axis=1)
    stratified_order = group_order[np.argsort(strata, kind="stable")]
    group_folds = np.empty(design.n_groups, np.intp)
    group_folds[stratified_order] = np.arange(design.n_groups) % fold_count
    return group_folds[design.groups]


def assign_block_folds(design: SampleDesign, blocks: Ints, fold_count: int, rng: np.random.Generator) -> Ints | None:
    """Return the fold of each row, for `blocks` of whole groups that differ widely in size and mix the classes.

    Larger blocks tend to come first, and each joins the fold that has the least of its classes. Return None if that
    leaves a fold empty or a class in one fold.
    """
    class_fractions = np.zeros((blocks.max() + 1, design.n_classes))
    np.add.at(class_fractions, (blocks, design.labels), design.row_weights / design.class_unit_counts[design.labels])
    # The random factor makes the repeats differ.
    priorities = class_fractions.sum(axis=1) * rng.uniform(1, 2, len(class_fractions))
    fold_fractions = np.zeros((fold_count, design.n_classes))
    block_folds = np.empty(len(class_fractions), np.intp)
    for block in np.argsort(-priorities).tolist():
        fold = block_folds[block] = (fold_fractions @ class_fractions[block]).argmin()
        fold_fractions[fold] += class_fractions[block]
    is_present = fold_fractions > 0
    return block_folds[blocks] if is_present.any(axis=1).all() and is_present.sum(axis=0).min() > 1 else None


def make_stratified_splits(X: Floats, labels: Ints, groups: Ints, fold_count: int) -> list[tuple[Ints, Ints]]:
    """Return the training and test indices of up to `fold_count` folds, independent of the order of the rows.

    The list is empty if all rows are in one fold.
    """
    order, design = build_canonical_design(X, labels, groups)
    folds = assign_folds(design, fold_count, np.arange(design.n_groups))[np.argsort(order)]
    return split_by_fold(folds) if folds.any() else []


def add_inner_folds(outer: Ints, design: SampleDesign, group_order: Ints) -> Folds:
    """Return the folds `outer` with inner folds. Where possible they are equal, so that training sets are reused."""
    fold_count = outer.max() + 1
    if fold_count == 2:
        subfolds = assign_folds(design, _SUBFOLD_COUNT, group_order)
        return Folds(outer, encode_values(outer * _SUBFOLD_COUNT + subfolds))
    if fold_count <= _MAX_INNER_FOLD_COUNT:
        return Folds(outer, outer)
    return Folds(outer, outer % DEFAULT_FOLD_COUNT)


def encode_user_folds(fold_names: Labels) -> Ints:
    """Return the index of each row's fold among the sorted `fold_names`. At least two folds are required."""
    distinct_names, folds = np.unique(fold_names, return_inverse=True)
    if len(distinct_names) < 2:
        raise InputError("Every row is in the same fold. Cross-validation needs at least 2 folds.")
    return folds


def count_split_groups(outer: Ints, groups: Ints) -> int:
    """Return the number of `groups` that have rows in more than one of the folds `outer`."""
    fold_count = outer.max() + 1
    group_fold_pairs = np.unique(groups * fold_count + outer)
    folds_per_group = np.bincount(group_fold_pairs // fold_count)
    return int((folds_per_group > 1).sum())
