"""The interface of the objects that run independent tasks."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from typing import Any, Literal, Protocol

type Backend = Literal["serial", "threads", "processes"]
type Task = Callable[..., Any]
# The positional arguments of each call of a task.
type Batch = Iterable[tuple[Any, ...]]


class Executor(Protocol):
    """Runs tasks on this machine or on a cluster."""

    def map_batches(
        self, task: Task, batches: Iterable[Batch], backend: Backend
    ) -> AbstractContextManager[Iterator[Any]]:
        """Return a context manager for an iterator over the results of `task`, in the order of its arguments.

        Exiting the context discards the tasks that have not started. `backend` applies to local execution only.
        """

    def submit(self, function: Task, *arguments: Any) -> Any:
        """Return `function(*arguments)`, or a future for it, for use as an argument in `map_batches`."""
