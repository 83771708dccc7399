"""A thread pool with as many threads as BLAS may use, during whose use BLAS is limited to one thread.

A nested request, from the calling thread or from a worker, runs serially.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any

from decisionplane.parallel.thread_limits import (
    call_with_one_thread,
    count_available_threads,
    get_blas_libraries,
    limit_to_one_thread,
)

# Waking a thread and limiting BLAS take about 0.1 ms.
_MIN_PARALLEL_COST_NS = 5e5


class ThreadPool:
    """Maps a function over items on `thread_count` threads: the calling thread and those of a shared executor.

    `blas_libraries` is the `ThreadpoolController` of the libraries that each worker limits to one thread.
    """

    def __init__(self, thread_count: int = 1, blas_libraries: Any = None) -> None:
        self.thread_count = thread_count
        self._blas_libraries = blas_libraries

    def map[Item, Result](self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Return `function(item)` for each item, in order. An exception or Ctrl-C discards the pending items."""
        if self.thread_count == 1 or len(items) < 2:
            return [function(item) for item in items]
        results: dict[int, Result] = {}
        pending_indices = iter(range(len(items)))

        def process_items() -> None:
            try:
                for index in pending_indices:
                    results[index] = function(items[index])
            finally:
                # Exhausting the shared iterator stops the other threads after an exception.
                list(pending_indices)

        worker_count = min(self.thread_count, len(items)) - 1
        executor = _get_executor(self.thread_count - 1, os.getpid())
        futures = [
            executor.submit(call_with_one_thread, self._blas_libraries, process_items) for _ in range(worker_count)
        ]
        process_items()
        for future in futures:
            # A future that is still queued has no items left. Waiting for it would deadlock a worker of `executor`.
            if not future.cancel():
                future.result()
        return [results[index] for index in range(len(items))]


SERIAL = ThreadPool()


@contextmanager
def acquire_thread_pool(estimated_cost_ns: float) -> Iterator[ThreadPool]:
    """Yield a pool for work that takes `estimated_cost_ns` on one core, with BLAS limited to one thread.

    Below `_MIN_PARALLEL_COST_NS`, yield `SERIAL` and leave BLAS unchanged.
    """
    if estimated_cost_ns < _MIN_PARALLEL_COST_NS:
        yield SERIAL
        return
    blas_libraries = get_blas_libraries()
    thread_count = count_available_threads(blas_libraries)
    with limit_to_one_thread(blas_libraries):
        yield ThreadPool(thread_count, blas_libraries)


def limit_blas_threads(estimated_cost_ns: float) -> AbstractContextManager[ThreadPool]:
    """Return a context that limits BLAS to one thread, unless `estimated_cost_ns` is too small to justify it.

    Intended for loops that alternate between NumPy's BLAS and SciPy's, whose threads would contend for the cores.
    """
    return acquire_thread_pool(estimated_cost_ns)


@cache
def _get_executor(worker_count: int, process_id: int) -> ThreadPoolExecutor:
    """Return a cached executor, because a new thread often starts on a busy core.

    `process_id` is only a cache key: a forked process does not inherit the threads.
    """
    return ThreadPoolExecutor(worker_count, thread_name_prefix="decisionplane")
