"""Execution of independent tasks on the cores of this machine, with one level of parallelism."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain, starmap
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs

from decisionplane.exceptions import InputError
from decisionplane.parallel.executor import Backend, Batch, Task
from decisionplane.parallel.thread_limits import call_with_one_thread, get_native_libraries
from decisionplane.utils.arrays import Floats

# A worker needs its overhead plus about this many copies of the data.
_COPIES_PER_WORKER = 4
_WORKER_OVERHEAD_BYTES = 10e6
# The total for all workers. It limits the default number of workers, but not to fewer than 2.
_MEMORY_BUDGET_BYTES = 200e6


def resolve_worker_count(n_jobs: int | None, X: Floats) -> int:
    """Return the number of workers for `n_jobs`. For None, use as many cores as the memory budget allows for `X`."""
    if n_jobs == 0:
        raise InputError("n_jobs must be 1 or more, or -1 for every core; got 0.", parameter="n_jobs")
    if n_jobs:
        return int(effective_n_jobs(n_jobs))
    bytes_per_worker = _COPIES_PER_WORKER * X.nbytes + _WORKER_OVERHEAD_BYTES
    max_workers = max(2, int(_MEMORY_BUDGET_BYTES // bytes_per_worker))
    return int(min(effective_n_jobs(-1), max_workers))


@dataclass(frozen=True)
class LocalExecutor:
    """An `Executor` with up to `max_workers` threads or processes."""

    max_workers: int = 1

    @contextmanager
    def map_batches(self, task: Task, batches: Iterable[Batch], backend: Backend) -> Iterator[Iterator[Any]]:
        """Yield an iterator over the results. To save memory, a batch starts when the previous one is consumed."""
        with ExitStack() as stack:
            map_batch = self._open_pool(stack, task, backend)
            yield chain.from_iterable(map(map_batch, batches))

    def submit(self, function: Task, *arguments: Any) -> Any:
        """Return `function(*arguments)`, computed in the calling thread."""
        return function(*arguments)

    def _open_pool(self, stack: ExitStack, task: Task, backend: Backend) -> Callable[[Batch], Iterator[Any]]:
        """Return a function that maps `task` over one batch, on a pool that `stack` shuts down."""
        if self.max_workers == 1 or backend == "serial":
            return lambda batch: starmap(task, batch)
        if backend == "threads":
            # joblib's threads poll for results only every 10 ms, which is longer than many tasks take.
            pool = ThreadPoolExecutor(self.max_workers)
            stack.callback(pool.shutdown, cancel_futures=True)
            libraries = get_native_libraries()
            return lambda batch: pool.map(lambda arguments: call_with_one_thread(libraries, task, *arguments), batch)
        parallel = stack.enter_context(Parallel(self.max_workers, prefer="processes", return_as="generator"))
        return lambda batch: parallel(delayed(task)(*arguments) for arguments in batch)
