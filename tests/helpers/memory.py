"""Measurement of the memory that Python and NumPy allocate."""

import tracemalloc


def measure_peak_bytes(function):
    """Return the result of `function()`, and the peak of the bytes that it had allocated."""
    tracemalloc.start()
    try:
        return function(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
