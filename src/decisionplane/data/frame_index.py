"""The sample IDs and the metadata in the index of a pandas data frame."""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from decisionplane.data.metadata import MetadataColumn, build_metadata_column
from decisionplane.utils.arrays import Ints, Labels
from decisionplane.utils.text_arrays import to_text_array


class FrameIndex(NamedTuple):
    """The ID of each row, or None if the index does not identify specimens, and the levels that are metadata."""

    ids: Labels | None = None
    metadata: tuple[MetadataColumn, ...] = ()


def read_frame_index(X: Any, y: Labels) -> FrameIndex:
    """Return the IDs and the metadata in the index of `X`, which are empty unless `X` is a pandas frame.

    A level that repeats the class labels `y` is not metadata.
    """
    if not hasattr(X, "iloc"):
        return FrameIndex()
    index = X.index
    if index.nlevels == 1 and _holds_row_numbers(index):
        numbers = index.to_numpy()
        is_default = np.array_equal(numbers, np.arange(len(numbers)))
        return FrameIndex(ids=numbers if index.is_unique and not is_default else None)

    levels = [index.get_level_values(level) for level in range(index.nlevels)]
    columns = [
        build_metadata_column(f"index level {number}" if level.name is None else str(level.name), level)
        for number, level in enumerate(levels, 1)
    ]
    # Few values with many rows each are categories, such as sites, which the audit examines.
    has_ids = len(index.unique()) ** 2 > len(index) and not _repeats_labels(index, y)
    is_time = index.nlevels == 1 and columns[0].is_time
    has_ids &= index.is_unique or not is_time
    metadata = tuple(
        column
        for level, column in zip(levels, columns, strict=True)
        if not (_holds_row_numbers(level) or _repeats_labels(level, y))
        and (index.nlevels > 1 or column.numbers is not None or not has_ids)
    )
    return FrameIndex(_format_ids(levels) if has_ids else None, metadata)


def _holds_row_numbers(level: Any) -> bool:
    """Return whether the index `level` is what shuffling, filtering and concatenation leave of default indices."""
    if not (isinstance(level.dtype, np.dtype) and level.dtype.kind in "iu"):
        return False
    numbers: Ints = level.to_numpy().astype(np.int64)
    increments = np.diff(numbers)
    if level.name is not None:
        # A saved default index can be read back under a name.
        return bool(numbers[0] == 0 and 3 * (increments == 1).sum() > 2 * len(increments))
    has_adjacent_repeats = 3 * (increments == 0).sum() > len(increments)
    return bool(level.is_unique or not (has_adjacent_repeats or numbers.min() > len(numbers)))


def _repeats_labels(level: Any, y: Labels) -> bool:
    """Return whether the index `level` has the values of `y`."""
    return bool(level.tolist() == y.tolist())


def _format_ids(levels: list[Any]) -> Labels:
    """Return the values of `levels` as one ID per row, joined by slashes. A row without a value gets its number."""
    if len(levels) == 1 and isinstance(levels[0].dtype, np.dtype) and levels[0].dtype.kind in "iu":
        return np.asarray(levels[0])
    names = ["/".join(map(str, values)) for values in zip(*levels, strict=True)]
    is_missing = reduce(np.logical_or, (level.isna() for level in levels))
    names = [f"(row {row + 1})" if is_missing[row] or not name else name for row, name in enumerate(names)]
    return to_text_array(names)
