"""Grouping the folds of all label permutations by training set, so that each training set is factorised once."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from decisionplane.resampling.folds import Folds
from decisionplane.utils.arrays import Ints, Mask

# The indices of some label permutations, and the outer fold to which their scores contribute.
type _FoldUse = tuple[Ints, int]
# The bytes of a mask of held-out rows, and whether they are an inner fold.
type _HeldOutKey = tuple[bytes, bool]


class HeldOutSet(NamedTuple):
    """Rows that are held out from a training set, as an inner or an outer fold.

    `permutation_indices` are the label permutations that need scores on these rows, and `outer_fold_ids` gives, for
    each of them, the outer fold to which those scores contribute.
    """

    row_mask: Mask
    is_inner: bool
    permutation_indices: Ints
    outer_fold_ids: Ints


@dataclass(frozen=True, eq=False)
class TrainingJob:
    """One training set and its `held_out_sets`. `permutation_indices` is the sorted union of theirs."""

    train_mask: Mask
    permutation_indices: Ints
    held_out_sets: list[HeldOutSet]

    def split_permutations(self, batch_size: int) -> Iterator[TrainingJob]:
        """Yield jobs of at most `batch_size` permutations each, for methods that share no work between permutations."""
        for start in range(0, len(self.permutation_indices), batch_size):
            batch_indices = self.permutation_indices[start : start + batch_size]
            held_out_sets = []
            for held_out in self.held_out_sets:
                in_batch = np.isin(held_out.permutation_indices, batch_indices)
                if in_batch.any():
                    subset = held_out._replace(
                        permutation_indices=held_out.permutation_indices[in_batch],
                        outer_fold_ids=held_out.outer_fold_ids[in_batch],
                    )
                    held_out_sets.append(subset)
            yield replace(self, permutation_indices=batch_indices, held_out_sets=held_out_sets)


def plan_jobs(splits: list[tuple[Folds, Ints]], is_nested: bool) -> list[TrainingJob]:
    """Return one job per distinct training set, the largest first so that workers finish together.

    `splits` pairs each fold assignment with the indices of the label permutations that use it. If `is_nested`, the
    training sets of the inner folds are included.
    """
    uses_by_train_mask: dict[bytes, dict[_HeldOutKey, list[_FoldUse]]] = defaultdict(lambda: defaultdict(list))
    for folds, permutation_indices in splits:
        for outer_fold in range(folds.fold_count):
            for train_mask, held_out_mask, is_inner in _iterate_fold_masks(folds, outer_fold, is_nested):
                uses = uses_by_train_mask[train_mask.tobytes()][held_out_mask.tobytes(), is_inner]
                uses.append((permutation_indices, outer_fold))
    jobs = []
    for train_bytes, uses_by_held_out in uses_by_train_mask.items():
        held_out_sets = [_build_held_out_set(key, uses) for key, uses in uses_by_held_out.items()]
        all_indices = np.unique(np.concatenate([held_out.permutation_indices for held_out in held_out_sets]))
        jobs.append(TrainingJob(np.frombuffer(train_bytes, bool), all_indices, held_out_sets))
    return sorted(jobs, key=lambda job: -int(job.train_mask.sum()))


def _iterate_fold_masks(folds: Folds, outer_fold: int, is_nested: bool) -> Iterator[tuple[Mask, Mask, bool]]:
    """Yield (train_mask, held_out_mask, is_inner) for `outer_fold` and, if `is_nested`, for each of its inner folds."""
    outer_mask = folds.outer == outer_fold
    yield ~outer_mask, outer_mask, False
    if not is_nested:
        return
    disjoint_inner_folds = np.flatnonzero(np.bincount(folds.inner, outer_mask) == 0)
    for inner_fold in disjoint_inner_folds:
        inner_mask = folds.inner == inner_fold
        train_mask = ~(outer_mask | inner_mask)
        if train_mask.any():
            yield train_mask, inner_mask, True


def _build_held_out_set(key: _HeldOutKey, uses: list[_FoldUse]) -> HeldOutSet:
    """Return the held-out set that `key` identifies, with all of its `uses` concatenated."""
    mask_bytes, is_inner = key
    index_arrays, outer_folds = zip(*uses, strict=True)
    return HeldOutSet(
        row_mask=np.frombuffer(mask_bytes, bool),
        is_inner=is_inner,
        permutation_indices=np.concatenate(index_arrays),
        outer_fold_ids=np.repeat(outer_folds, list(map(len, index_arrays))),
    )
