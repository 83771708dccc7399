"""Execution of a study's tasks on the workers of the active Dask client."""

import sys
import warnings
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from distributed import Client, Future, KilledWorker
lazy from distributed.client import ClosedClientError
lazy from distributed.comm import CommClosedError
lazy from distributed.worker import thread_state

from decisionplane._version import __version__
from decisionplane.exceptions import InputError
from decisionplane.parallel.executor import Backend, Batch, Task
from decisionplane.parallel.shared_argument import SharedArgument
from decisionplane.parallel.threads import limit_blas_threads
from decisionplane.utils.formatting import format_list


# Dask names a task by its repr, which would format all of its arrays.
@dataclass(frozen=True, eq=False, repr=False)
class _RemoteCall:
    """A call of `function` whose arguments at `shared_indices` are stored on the cluster and passed in by Dask.

    The object is opaque to Dask, which therefore does not traverse the other `arguments`.
    """

    function: Task
    arguments: tuple[Any, ...]
    shared_indices: tuple[int, ...] = ()

    def __call__(self, *shared_values: Any) -> Any:
        arguments = list(self.arguments)
        for index, value in zip(self.shared_indices, shared_values, strict=True):
            arguments[index] = value
        with limit_blas_threads(np.inf):
            return self.function(*arguments)


class DaskExecutor:
    """An `Executor` that runs tasks on the workers of `client`.

    Each matrix and `SharedArgument` is sent once. The scheduler retains them, so after the loss of a worker only its
    running tasks are repeated.
    """

    def __init__(self, client: Any) -> None:
        self._client = client
        self._uploads_by_id: dict[int, tuple[Any, Any]] = {}

    def submit(self, function: Task, *arguments: Any) -> Any:
        """Return a future for `function(*arguments)`."""
        futures = {index: self._upload(value) for index, value in enumerate(arguments) if _is_shared(value)}
        inline_arguments = tuple(None if index in futures else value for index, value in enumerate(arguments))
        call = _RemoteCall(function, inline_arguments, shared_indices=tuple(futures))
        return self._submit_call(call, *futures.values())

    @contextmanager
    def map_batches(self, task: Task, batches: Iterable[Batch], backend: Backend) -> Iterator[Iterator[Any]]:
        """Submit all batches at once, and yield an iterator over the results. `backend` is ignored."""
        futures = deque(self.submit(task, *arguments) for batch in batches for arguments in batch)
        try:
            yield (futures.popleft().result() for _ in range(len(futures)))
        finally:
            # The scheduler discards a task when its last future is released.
            futures.clear()

    def _submit_call(self, call: _RemoteCall, *futures: Any) -> Any:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(call, *futures, pure=False)

    def _upload(self, value: Any) -> Any:
        """Return a future for `value`, which is sent to the cluster on its first use."""
        if isinstance(value, Future):
            return value
        if id(value) not in self._uploads_by_id:
            future = self._submit_call(_RemoteCall(_return_argument, (value,)))
            # The reference to the value prevents the reuse of its id.
            self._uploads_by_id[id(value)] = value, future
        _, future = self._uploads_by_id[id(value)]
        return future


@contextmanager
def use_dask_executor(enabled: bool) -> Iterator[DaskExecutor | None]:
    """Yield an executor for the active Dask client, or None. Raise cluster failures as `InputError`."""
    client = _get_active_client() if enabled else None
    if client is None:
        yield None
        return
    _check_worker_versions(client)
    try:
        yield DaskExecutor(client)
    except KilledWorker as error:
        raise InputError("Several workers died on one task. Give them more memory, or fewer threads each.") from error
    except (CancelledError, CommClosedError, ClosedClientError) as error:
        raise InputError("The Dask scheduler was lost. Start it again, and rerun the study.") from error


def _is_shared(value: Any) -> bool:
    """Return whether the task argument `value` is stored on the cluster rather than sent with each task."""
    return isinstance(value, SharedArgument | Future) or (isinstance(value, np.ndarray) and value.ndim == 2)


def _return_argument(value: Any) -> Any:
    return value


def _get_active_client() -> Any:
    """Return the current synchronous Dask client, or None. Do not import Dask if the user has not.

    Inside a Dask task, return None: tasks that wait for other tasks could deadlock the workers.
    """
    if sys.modules.get("distributed") is None:
        return None
    try:
        client = Client.current()
    except ValueError:
        return None
    is_inside_task = hasattr(thread_state, "key")
    return None if is_inside_task or client.asynchronous else client


def _check_worker_versions(client: Any) -> None:
    """Raise `InputError` unless every worker has this version of decisionplane, as results depend on it."""
    # A lambda is pickled by value, so it also runs on a worker that lacks the package.
    versions = client.run(lambda: __import__("decisionplane").__version__, on_error="return")
    mismatched_addresses = [address for address, version in versions.items() if version != __version__]
    if mismatched_addresses:
        workers = format_list(mismatched_addresses, max_items=3)
        raise InputError(f"The workers {workers} lack decisionplane {__version__}. Install it there.")
