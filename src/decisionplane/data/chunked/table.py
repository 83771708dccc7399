"""A table that is too large for memory, and the map-reduce pass over its chunks."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from pathlib import Path
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np

from decisionplane.data.dataset import Dataset
from decisionplane.exceptions import InputError
from decisionplane.parallel.task_graph import load_partition, map_reduce
from decisionplane.utils.arrays import Floats, Ints, Labels, Mask, make_even_slices

# Partitions are split into chunks of about this size, which bounds the temporaries of a task.
_CHUNK_CELLS = 1 << 20
# The row limit of a chunk is at least this, however wide the table is.
_MIN_CHUNK_ROW_LIMIT = 1024


class RowCounter(NamedTuple):
    """The number of rows that a note applies to, and the location of the first."""

    row_count: int
    first_location: str


@dataclass(frozen=True, eq=False)
class Chunk:
    """Rows of a chunked table that are in memory.

    Attributes
    ----------
    X : ndarray of shape (n_rows, n_features)
    y : ndarray of shape (n_rows,)
    row_indices : ndarray of shape (n_rows,)
        The index of each row in the full table.
    ids : ndarray of shape (n_rows,) or None
    row_counters : mapping of str to RowCounter
        The rows that were excluded while reading, by reason. The methods return chunks without counters.
    """

    X: Floats
    y: Labels
    row_indices: Ints
    ids: Labels | None = None
    row_counters: Mapping[str, RowCounter] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.y)

    def take_rows(self, index: Ints | Mask | slice) -> Chunk:
        """Return the rows that `index` selects."""
        ids = None if self.ids is None else self.ids[index]
        return Chunk(self.X[index], self.y[index], self.row_indices[index], ids)

    def concatenate_rows(self, other: Chunk) -> Chunk:
        """Return the rows of this chunk followed by those of `other`."""
        return Chunk(
            X=np.concatenate([self.X, other.X]),
            y=np.concatenate([self.y, other.y]),
            row_indices=np.concatenate([self.row_indices, other.row_indices]),
            ids=None if self.ids is None or other.ids is None else np.append(self.ids, other.ids),
        )

    def merge_rows(self, other: Chunk) -> Chunk:
        """Return the union of the rows of this chunk and `other`, sorted by row index."""
        concatenated = self.concatenate_rows(other)
        _, first_occurrences = np.unique(concatenated.row_indices, return_index=True)
        return concatenated.take_rows(first_occurrences)


class Partition(NamedTuple):
    """The rows that one task reads, which `load(*inputs)` returns. `inputs` are Dask delayed values."""

    load: Callable[..., Chunk]
    inputs: tuple[Any, ...] = ()


class _PassResult(NamedTuple):
    """The outcome of a pass over some partitions, with one checksum for each.

    `value` is the merged result, None if there were no rows, or the first `InputError`.
    """

    checksums: tuple[int, ...]
    row_counters: Mapping[str, RowCounter]
    value: Any


def _to_row_numbers(row_indices: Ints) -> Labels:
    return row_indices + 1


@dataclass(eq=False)
class ChunkedTable:
    """A table that is read one partition at a time.

    Attributes
    ----------
    partitions : sequence of Partition
    row_count : int
        The number of rows, including those that reading will exclude.
    metadata : Dataset
        The columns, source and notes of the table, without rows.
    make_row_names : callable
        Returns the names of rows without IDs, given their indices.
    format_notes : callable
        Returns the notes for the row counters of the first pass.
    files : sequence of Path
        The files that the partitions read.
    pass_count : int
        The number of completed calls of `reduce_chunks`.
    """

    partitions: Sequence[Partition]
    row_count: int
    metadata: Dataset
    make_row_names: Callable[[Ints], Labels] = _to_row_numbers
    format_notes: Callable[[Mapping[str, RowCounter]], Sequence[str]] = tuple
    files: Sequence[Path] = ()
    pass_count: int = 0
    _checksums: tuple[int, ...] = ()

    def reduce_chunks[Result](
        self, map_chunk: Callable[[Chunk], Result], merge_results: Callable[[Result, Result], Result]
    ) -> Result:
        """Apply `map_chunk` to every chunk on Dask's active scheduler, and return the merged result.

        The order of the merges is fixed, so the result does not depend on the scheduler. Raise `InputError` if the
        table has no usable row, or if its values differ from those of the previous pass.
        """
        checksums, row_counters, value = map_reduce(
            partial(_reduce_partition, map_chunk, merge_results),
            partial(_merge_pass_results, merge_results),
            self.partitions,
        )
        if isinstance(value, Exception):
            raise value
        if value is None:
            raise InputError(f"There is no row with both a class and values in {self.metadata.source}.")
        if not self.pass_count:
            self.metadata = self.metadata.add_notes(*self.format_notes(row_counters))
        elif checksums != self._checksums:
            raise InputError(
                f"The values of {self.metadata.source} changed between two passes. Do not modify the files during a "
                "run, and seed any random numbers."
            )
        self._checksums = checksums
        self.pass_count += 1
        result: Result = value
        return result

    def to_dataset(self, chunk: Chunk) -> Dataset:
        """Return `chunk` as a dataset with the metadata of this table."""
        ids = self.make_row_names(chunk.row_indices) if chunk.ids is None else chunk.ids
        return replace(self.metadata, X=chunk.X, y=chunk.y, ids=ids)

    def iterate_datasets(self) -> Iterator[Dataset]:
        """Yield each chunk as a dataset, loading one partition at a time in this process."""
        for partition in self.partitions:
            yield from map(self.to_dataset, _split_partition(load_partition(partition)))


def _split_partition(partition: Chunk) -> Iterator[Chunk]:
    """Yield the rows of a loaded `partition` in chunks of bounded size, with C-contiguous float64 values."""
    max_rows = max(_CHUNK_CELLS // partition.X.shape[1], _MIN_CHUNK_ROW_LIMIT)
    for rows in make_even_slices(len(partition), max_rows):
        yield replace(partition.take_rows(rows), X=np.ascontiguousarray(partition.X[rows], np.float64))


def _reduce_partition(
    map_chunk: Callable[[Chunk], Any], merge_results: Callable[..., Any], load: Callable[..., Chunk], *inputs: Any
) -> _PassResult:
    """Load one partition, and return its checksum and the merged result of `map_chunk` on its chunks.

    An `InputError` is returned as the value, so that the first one in table order is raised on any scheduler.
    """
    checksum = 0
    value = None
    try:
        partition = load(*inputs)
        for chunk in _split_partition(partition):
            row_sums = chunk.X.view(np.uint64).sum(axis=1)
            checksum = crc32(row_sums.tobytes() + chunk.y.tobytes(), checksum)
            value = _merge_values(merge_results, value, map_chunk(chunk))
    except InputError as error:
        return _PassResult(checksums=(), row_counters={}, value=error)
    return _PassResult((checksum,), partition.row_counters, value)


def _merge_pass_results(merge_results: Callable[..., Any], *results: _PassResult) -> _PassResult:
    """Return `results` merged in order: checksums concatenated, row counters added and values reduced."""
    checksums = tuple(checksum for result in results for checksum in result.checksums)
    row_counters: dict[str, RowCounter] = {}
    for result in results:
        for reason, counter in result.row_counters.items():
            previous = row_counters.get(reason, RowCounter(0, counter.first_location))
            row_counters[reason] = RowCounter(previous.row_count + counter.row_count, previous.first_location)
    value = reduce(partial(_merge_values, merge_results), (result.value for result in results))
    return _PassResult(checksums, row_counters, value)


def _merge_values(merge_results: Callable[..., Any], first: Any, second: Any) -> Any:
    """Return `merge_results(first, second)`, except that None is skipped and the first exception is propagated."""
    if second is None or isinstance(first, Exception):
        return first
    if first is None or isinstance(second, Exception):
        return second
    return merge_results(first, second)
