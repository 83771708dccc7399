"""The non-nested cross-validation loop: one fit per fold, with the held-out outputs pooled."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisionplane.utils.arrays import Floats, Ints

# The indices of the training rows and of the test rows.
type Split = tuple[Ints, Ints]


def split_by_fold(folds: Ints) -> list[Split]:
    """Return one split for each distinct value of `folds`, the fold index of each row, in ascending order."""
    return [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in np.unique(folds)]


def predict_out_of_fold(predict_fold: Callable[[Ints, Ints], Floats], folds: Ints) -> Floats:
    """Call ``predict_fold(train, test)`` for each fold, and return its outputs for the test rows in row order."""
    return merge_folds([predict_fold(train, test) for train, test in split_by_fold(folds)], folds)


def merge_folds(outputs: Sequence[NDArray[Any]], folds: Ints, axis: int = 0) -> NDArray[Any]:
    """Return the `outputs` of the folds as one C-contiguous array, in row order along `axis`."""
    rows_by_fold = np.argsort(folds, kind="stable")
    return np.concatenate(outputs, axis).take(np.argsort(rows_by_fold), axis)


def concatenate_folds(outputs: Iterable[tuple[NDArray[Any], ...]]) -> tuple[NDArray[Any], ...]:
    """Concatenate each field of the folds' `outputs`, and return the fields in fold order."""
    return tuple(np.concatenate(field) for field in zip(*outputs, strict=True))
