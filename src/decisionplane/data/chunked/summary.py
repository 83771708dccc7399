"""The first pass over a chunked table, which validates it and collects its classes, column ranges and a sample."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple
from zlib import crc32

import numpy as np

from decisionplane.data.chunked.table import Chunk, ChunkedTable
from decisionplane.data.dataset import MAX_ABS_VALUE, make_invalid_value_error
from decisionplane.data.labels import encode_classes
from decisionplane.exceptions import InputError
from decisionplane.utils.arrays import Floats, Ints, Labels, compute_column_range
from decisionplane.utils.row_hashes import compute_row_hashes, mix_bits

WORKING_SET_CELLS = 1 << 22
MAX_CLASSES = 100
_OVERHEAD_CELLS_PER_PLANE = 20
_MIN_ROWS_PER_UNKNOWN = 40
_MIN_SAMPLED_ROWS_PER_CLASS = 100
# The number of smallest hashes that are kept to count the distinct rows.
_HASH_SKETCH_SIZE = 1 << 16
# An estimated count above this fraction of the rows is within sampling error of all rows.
_ALL_DISTINCT_FRACTION = 0.985


class _PartialSummary(NamedTuple):
    """The statistics of some chunks. `smallest_hashes` holds up to `_HASH_SKETCH_SIZE` distinct hashes, sorted."""

    classes: Labels
    class_counts: Ints
    column_min: Floats
    column_max: Floats
    sample: Chunk
    smallest_hashes: Ints


@dataclass(frozen=True, eq=False)
class TableSummary:
    """The statistics of a chunked table.

    Attributes
    ----------
    table : ChunkedTable
    classes, class_counts : ndarray of shape (n_classes,)
        The sorted classes and the number of rows in each.
    column_min, column_max : ndarray of shape (n_features,)
    sample : Chunk
        Rows drawn uniformly within each class.
    distinct_row_count : int
        The number of distinct labelled rows. Above 65,536 it is an estimate, accurate to about 1 %.
    """

    table: ChunkedTable
    classes: Labels
    class_counts: Ints
    column_min: Floats
    column_max: Floats
    sample: Chunk
    distinct_row_count: int

    @property
    def is_fully_sampled(self) -> bool:
        """Whether `sample` holds every row of the table."""
        return len(self.sample) == int(self.class_counts.sum())


def compute_working_set_size(column_count: int, plane_count: int = 1) -> int:
    """Return the number of rows in a working set: as many as fit in memory, but enough for the unknown weights."""
    rows_in_budget = WORKING_SET_CELLS // (column_count + _OVERHEAD_CELLS_PER_PLANE * plane_count)
    min_rows = _MIN_ROWS_PER_UNKNOWN * plane_count * (column_count + 1)
    return max(rows_in_budget, min_rows)


def summarise_table(table: ChunkedTable) -> TableSummary:
    """Return the summary of `table` from one pass. Raise `InputError` for invalid values or numbers of classes."""
    sampling_rate = compute_working_set_size(table.metadata.X.shape[1]) / max(table.row_count, 1)
    # The tasks need the names of rows and columns for error messages, but not the partitions.
    empty_table = ChunkedTable(partitions=(), row_count=0, metadata=table.metadata, make_row_names=table.make_row_names)
    summary = table.reduce_chunks(
        partial(_summarise_chunk, empty_table, sampling_rate), partial(_merge_summaries, sampling_rate)
    )
    encode_classes(summary.classes)  # Raises for a single class.
    return TableSummary(
        table=table,
        classes=summary.classes,
        class_counts=summary.class_counts,
        column_min=summary.column_min,
        column_max=summary.column_max,
        sample=summary.sample,
        distinct_row_count=_estimate_distinct_count(summary.smallest_hashes, int(summary.class_counts.sum())),
    )


def hash_to_uniform(keys: Ints, seed: int = 0) -> Floats:
    """Return a pseudo-random number in (0, 1] for each of `keys`, which depends only on the key and `seed`."""
    hashes = mix_bits(mix_bits(keys.astype(np.uint64) + np.uint64(1)) + np.uint64(seed))
    return ((hashes >> np.uint64(11)) + 1.0) / 2.0**53


def compute_sample_hashes(X: Floats, labels: Ints) -> Ints:
    """Return a hash of each row of `X` together with its label."""
    return mix_bits(compute_row_hashes(X) + labels.astype(np.uint64))


def _summarise_chunk(empty_table: ChunkedTable, sampling_rate: float, chunk: Chunk) -> _PartialSummary:
    """Return the statistics of `chunk`, or raise `InputError` for its first missing or too large value."""
    column_min, column_max = compute_column_range(chunk.X)
    # The negated comparison is also true for NaN.
    if not np.maximum(column_max, -column_min).max() <= MAX_ABS_VALUE:
        row = int((np.abs(chunk.X) <= MAX_ABS_VALUE).all(axis=1).argmin())
        invalid_row = empty_table.to_dataset(chunk.take_rows(slice(row, row + 1)))
        column = int((np.abs(invalid_row.X[0]) <= MAX_ABS_VALUE).argmin())
        raise make_invalid_value_error(invalid_row, row=0, column=column, required_by="this method")
    classes, labels, class_counts = np.unique(chunk.y, return_inverse=True, return_counts=True)
    _check_class_count(classes)
    # Class indices differ between chunks, so classes are identified by a hash of their names.
    class_hashes = np.array([crc32(str(name).encode()) for name in classes.tolist()])
    smallest_hashes = _select_smallest_hashes(compute_sample_hashes(chunk.X, class_hashes[labels]))
    return _PartialSummary(
        classes=classes,
        class_counts=class_counts,
        column_min=column_min,
        column_max=column_max,
        sample=_sample_rows(chunk, classes, sampling_rate),
        smallest_hashes=smallest_hashes,
    )


def _merge_summaries(sampling_rate: float, first: _PartialSummary, second: _PartialSummary) -> _PartialSummary:
    """Return the statistics of the rows of `first` and `second` together."""
    classes, class_indices = np.unique(np.concatenate([first.classes, second.classes]), return_inverse=True)
    _check_class_count(classes)
    class_counts = np.bincount(class_indices, np.concatenate([first.class_counts, second.class_counts]))
    return _PartialSummary(
        classes=classes,
        class_counts=class_counts.astype(np.int64),
        column_min=np.minimum(first.column_min, second.column_min),
        column_max=np.maximum(first.column_max, second.column_max),
        sample=_sample_rows(first.sample.concatenate_rows(second.sample), classes, sampling_rate),
        smallest_hashes=_select_smallest_hashes(np.concatenate([first.smallest_hashes, second.smallest_hashes])),
    )


def _select_smallest_hashes(hashes: Ints) -> Ints:
    """Return the `_HASH_SKETCH_SIZE` smallest distinct `hashes`, sorted."""
    hashes = np.sort(hashes)
    is_first = np.append(True, hashes[1:] != hashes[:-1])
    smallest_hashes: Ints = hashes[is_first][:_HASH_SKETCH_SIZE].copy()
    return smallest_hashes


def _estimate_distinct_count(smallest_hashes: Ints, row_count: int) -> int:
    """Return the number of distinct rows: exact if the sketch is not full, or else from the density of its hashes."""
    if len(smallest_hashes) < _HASH_SKETCH_SIZE:
        return len(smallest_hashes)
    estimate = int(_HASH_SKETCH_SIZE * 2.0**64 / float(smallest_hashes[-1]))
    return row_count if estimate > _ALL_DISTINCT_FRACTION * row_count else estimate


def _check_class_count(classes: Labels) -> None:
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"The labels have more than {MAX_CLASSES} different values, the limit for a table that is read in chunks.",
            parameter="y",
        )


def _sample_rows(chunk: Chunk, classes: Labels, sampling_rate: float) -> Chunk:
    """Return each row with probability `sampling_rate`, and up to `_MIN_SAMPLED_ROWS_PER_CLASS` of any rare class."""
    variates = hash_to_uniform(chunk.row_indices)
    is_sampled = variates <= sampling_rate
    for name in classes:
        class_rows = np.flatnonzero(chunk.y == name)
        if np.count_nonzero(is_sampled[class_rows]) < _MIN_SAMPLED_ROWS_PER_CLASS:
            order = np.argsort(variates[class_rows])
            is_sampled[class_rows[order[:_MIN_SAMPLED_ROWS_PER_CLASS]]] = True
    return chunk.take_rows(is_sampled)
