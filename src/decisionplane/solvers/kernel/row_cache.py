"""A fixed-size cache of the Gram matrix's rows on the active set."""

import numpy as np

from decisionplane.model.kernels import TILE_COLUMNS, TILE_ROWS
from decisionplane.parallel.threads import ThreadPool
from decisionplane.solvers.kernel import loops
from decisionplane.solvers.kernel.gram import GramMatrix
from decisionplane.utils.arrays import Floats, Ints, Mask, make_even_slices


class RowCache:
    """Rows of `gram` in at most `memory_bytes`. Row i is `matrix[slots[i]]`, or is not cached if that slot is negative.

    The solver revisits its rows cyclically, so evicting the oldest row would evict the next one needed. A full cache
    therefore evicts only rows whose multipliers are at a bound, and otherwise admits no more.
    """

    def __init__(self, gram: GramMatrix, memory_bytes: float) -> None:
        self.gram = gram
        self.slots = np.full(len(gram), -1)
        max_entries = max(int(memory_bytes) // gram.dtype.itemsize, 0)
        self._buffer = np.empty(min(len(gram) ** 2, max_entries), gram.dtype)
        self.matrix = self._reshape_buffer(len(gram))

    def subtract_weighted_rows(
        self, row_indices: Ints, weights: Floats, free_mask: Mask, out: Floats, thread_pool: ThreadPool
    ) -> int:
        """Subtract `weights @ K[row_indices]` from `out`, and return the number of cache misses.

        `free_mask` marks the active rows whose multipliers are not at a bound. Those are admitted first.
        """
        is_cached = self.slots[row_indices] >= 0
        loops.subtract_weighted_rows(self.matrix, self.slots[row_indices[is_cached]], weights[is_cached], out)
        misses = np.flatnonzero(~is_cached)
        if not len(misses):
            return 0
        misses = misses[np.argsort(~free_mask[row_indices[misses]], kind="stable")]
        missing_gram = self.gram.take_submatrix(row_indices[misses])
        missing_weights = weights[misses].astype(self.gram.dtype)
        new_slots = self._allocate_slots(row_indices[misses], free_mask)

        def process_tile(columns: slice) -> None:
            tile = missing_gram.compute_block(self.gram.take_submatrix(columns))
            out[columns] -= missing_weights @ tile
            loops.scatter_block(tile, self.matrix, new_slots, columns.start)

        tile_columns = max(TILE_ROWS * TILE_COLUMNS // len(misses), TILE_COLUMNS)
        columns_per_thread = -(-len(out) // thread_pool.thread_count)
        thread_pool.map(process_tile, make_even_slices(len(out), min(tile_columns, columns_per_thread)))
        return len(misses)

    def restrict_to_rows(self, row_indices: Ints) -> None:
        """Compact the cache in place to the rows and columns at the increasing `row_indices`."""
        slots = self.slots[row_indices]
        compacted = self._reshape_buffer(len(row_indices))
        cached_rows = np.flatnonzero(slots >= 0)
        cached_rows = cached_rows[np.argsort(slots[cached_rows])]
        loops.gather_block(self.matrix, slots[cached_rows], row_indices, compacted)
        slots[cached_rows] = np.arange(len(cached_rows))
        self.gram = self.gram.take_submatrix(row_indices)
        self.slots = slots
        self.matrix = compacted

    def _reshape_buffer(self, column_count: int) -> Floats:
        """Return a view of the buffer with `column_count` columns and as many rows as fit, up to a square."""
        row_count = min(len(self._buffer) // column_count, column_count)
        return self._buffer[: row_count * column_count].reshape(row_count, column_count)

    def _allocate_slots(self, row_indices: Ints, free_mask: Mask) -> Ints:
        """Assign slots to as many of the leading `row_indices` as fit, and return those slots."""
        cached_rows = np.flatnonzero(self.slots >= 0)
        deficit = len(cached_rows) + len(row_indices) - len(self.matrix)
        if deficit > 0:
            eviction_count = max(deficit - np.count_nonzero(~free_mask[row_indices]), 0)
            evicted_rows = cached_rows[~free_mask[cached_rows]][:eviction_count]
            unused_slots = np.arange(len(cached_rows), len(self.matrix))
            slots = np.append(unused_slots, self.slots[evicted_rows])[: len(row_indices)]
            self.slots[evicted_rows] = -1
        else:
            slots = np.arange(len(cached_rows), len(cached_rows) + len(row_indices))
        self.slots[row_indices[: len(slots)]] = slots
        return slots
