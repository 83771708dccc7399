"""Numba compilation of the loops that cannot be expressed as BLAS calls."""

from collections.abc import Callable
from typing import Any, cast

from numba import njit

from decisionplane.utils.arrays import Floats

_NUMBA_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    # Reassociation lets sums vectorise. These flags keep the semantics of infinities and NaN.
    "fastmath": {"reassoc", "contract", "nsz"},
    # A call that is not inlined links to one copy of the callee after compilation, and to another when loaded from
    # the cache. The two copies round their sums differently.
    "forceinline": True,
}


def compile_with_numba[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    """Return `function`, compiled on first use and cached on disk if any cache directory is writable."""
    try:
        return cast(Function, njit(cache=True, **_NUMBA_OPTIONS, **options)(function))
    except RuntimeError:
        return cast(Function, njit(**_NUMBA_OPTIONS, **options)(function))


def compile_without_refcounts[Function: Callable[..., Any]](function: Function) -> Function:
    """Return `function`, compiled without reference counting. It must not allocate arrays.

    Reference counting dominates the cost of a function that is passed arrays once per row.
    """
    return compile_with_numba(function, _nrt=False)


@compile_without_refcounts
def compute_dot_product(a: Floats, b: Floats) -> float:
    """Return the dot product of `a` with the first `len(a)` entries of `b`."""
    total = 0.0
    for k in range(len(a)):
        total += a[k] * b[k]
    return total
