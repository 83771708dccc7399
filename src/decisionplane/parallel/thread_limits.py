"""The thread limits of BLAS and OpenMP, and the record of which threads must not start parallel work.

A library's limit applies to the process (OpenBLAS with its own threads) or to the calling thread (MKL, OpenMP), or
threadpoolctl cannot control it (Accelerate). Nesting is therefore tracked here, and not inferred from the limits.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from threading import Lock, local
from typing import Any

lazy from threadpoolctl import get_cached_controller

# In order of precedence. joblib sets both in its worker processes.
_THREAD_COUNT_VARIABLES = ("VECLIB_MAXIMUM_THREADS", "OMP_NUM_THREADS")
# Makes reading and changing the limits one atomic step.
_LIMITS_LOCK = Lock()


class _ThreadState(local):
    """`limit_depth` is the number of `limit_to_one_thread` contexts that are open in the current thread."""

    limit_depth = 0


_THREAD_STATE = _ThreadState()


def get_native_libraries() -> Any:
    """Return the `ThreadpoolController` of the loaded BLAS and OpenMP libraries."""
    return get_cached_controller()


def get_blas_libraries() -> Any:
    """Return the `ThreadpoolController` of the loaded BLAS libraries."""
    return get_native_libraries().select(user_api="blas")


def count_available_threads(blas_libraries: Any) -> int:
    """Return the number of threads that the current thread may use: 1 within `limit_to_one_thread`, else BLAS's."""
    if _THREAD_STATE.limit_depth:
        return 1
    thread_counts: list[int] = [library.num_threads for library in blas_libraries.lib_controllers]
    return min(thread_counts) if thread_counts else _get_default_thread_count()


@contextmanager
def limit_to_one_thread(libraries: Any) -> Iterator[None]:
    """Limit `libraries`, a `ThreadpoolController`, to one thread, and make nested work in this thread serial.

    Only the libraries that have several threads are changed and later restored. A context that overlaps one in another
    thread therefore never restores that context's temporary limit.
    """
    limits = ExitStack()
    _THREAD_STATE.limit_depth += 1
    try:
        with _LIMITS_LOCK:
            paths = [library.filepath for library in libraries.lib_controllers if library.num_threads != 1]
            if paths:
                limits.enter_context(libraries.select(filepath=paths).limit(limits=1))
        yield
    finally:
        _THREAD_STATE.limit_depth -= 1
        with _LIMITS_LOCK:
            limits.close()


def call_with_one_thread[Result](libraries: Any, function: Callable[..., Result], *arguments: Any) -> Result:
    """Return `function(*arguments)`, computed within `limit_to_one_thread`. Worker threads run their tasks so."""
    with limit_to_one_thread(libraries):
        return function(*arguments)


def _get_default_thread_count() -> int:
    """Return the first positive value among `_THREAD_COUNT_VARIABLES`, or else the number of usable cores."""
    for name in _THREAD_COUNT_VARIABLES:
        value = os.environ.get(name, "")
        if value.isdecimal() and int(value) > 0:
            return int(value)
    return os.process_cpu_count() or 1
