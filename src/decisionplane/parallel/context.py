"""The executor, progress callback and cancellation event of one run."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import Event
from typing import Any

import numpy as np

from decisionplane.parallel.executor import Backend, Batch, Executor, Task
from decisionplane.parallel.progress import ProgressCallback
from decisionplane.parallel.thread_limits import get_native_libraries, limit_to_one_thread

_MAX_TEMPORARY_BYTES = 16 << 20


class RunCancelledError(Exception):
    """Raised in the thread of a run whose `cancel_event` is set."""


@dataclass(frozen=True, eq=False)
class RunContext:
    """Where the tasks of a run are executed, and how the run is observed and cancelled.

    Attributes
    ----------
    executor : Executor
        Runs the tasks.
    on_progress : callable, optional
        Called in the thread of the run as ``on_progress(stage, completed, total)``: with ``completed == 0`` when a
        stage starts, then after each task. A stage name can recur within a run.
    cancel_event : threading.Event
        Any thread may set it. The run then raises `RunCancelledError` once its current tasks have finished.
    """

    executor: Executor
    on_progress: ProgressCallback | None = None
    cancel_event: Event = field(default_factory=Event)

    def raise_if_cancelled(self) -> None:
        """Raise `RunCancelledError` if `cancel_event` is set."""
        if self.cancel_event.is_set():
            raise RunCancelledError("The run was cancelled.")

    def map(
        self, task: Task, arguments: Sequence[tuple[Any, ...]], *, backend: Backend, stage: str | None = None
    ) -> list[Any]:
        """Return the result of `task` for each tuple in `arguments`, in order."""
        with self.map_batches(task, [arguments], total=len(arguments), backend=backend, stage=stage) as results:
            return list(results)

    @contextmanager
    def map_batches(
        self, task: Task, batches: Iterable[Batch], *, total: int, backend: Backend, stage: str | None = None
    ) -> Iterator[Iterator[Any]]:
        """Yield an iterator over the results of `task`, in order, with BLAS limited to one thread.

        Parameters
        ----------
        task : callable
            The function to call.
        batches : iterable of iterables of tuples
            The arguments of each call. A local executor holds only one batch in memory at a time.
        total : int
            The number of calls in all batches.
        backend : {"serial", "threads", "processes"}
            How a local executor runs the calls. Threads suit tasks that release the GIL.
        stage : str, optional
            The name passed to `on_progress`. If None, progress is not reported.
        """
        self._report_and_check_cancellation(stage, 0, total)
        # After it frees a block this large, glibc reuses smaller blocks, which avoids repeated page faults.
        np.empty(_MAX_TEMPORARY_BYTES, np.uint8)
        with limit_to_one_thread(get_native_libraries()), self.executor.map_batches(task, batches, backend) as results:
            yield self._monitor_results(results, stage, total)

    def _monitor_results(self, results: Iterator[Any], stage: str | None, total: int) -> Iterator[Any]:
        for completed, result in enumerate(results, start=1):
            self._report_and_check_cancellation(stage, completed, total)
            yield result

    def _report_and_check_cancellation(self, stage: str | None, completed: int, total: int) -> None:
        """Report progress, then raise `RunCancelledError` if the run is cancelled."""
        if stage is not None and self.on_progress is not None:
            self.on_progress(stage, completed, total)
        self.raise_if_cancelled()
