"""Data generation, measurement and table output for the benchmarks. The Python 3.14 peer worker imports this too."""

import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

EXECUTABLE = str(Path(sys.executable).with_name("decisionplane"))
# A child process inherits its parent's peak memory, so a small intermediate process starts the command.
LAUNCHER_SOURCE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def time_call(function, run_count=3):
    """Return the minimum time in seconds of `run_count` calls of `function`, and the last result."""
    durations = []
    for _ in range(run_count):
        start = time.perf_counter()
        result = function()
        durations.append(time.perf_counter() - start)
    return min(durations), result


def time_sweep_call(function):
    """Return the minimum time in seconds of up to 7 calls of `function`, stopping once they total 1 s."""
    time.sleep(0.05)  # Let BLAS threads stop spinning.
    durations = []
    while len(durations) < 7 and sum(durations) < 1:
        seconds, _ = time_call(function, run_count=1)
        durations.append(seconds)
    return min(durations)


def time_sweep_estimator(estimator, X, y):
    """Return the times in seconds of `fit`, and of `predict` or else `transform`."""
    fit_seconds = time_sweep_call(lambda: estimator.fit(X, y))
    apply = estimator.predict if hasattr(estimator, "predict") else estimator.transform
    return fit_seconds, time_sweep_call(lambda: apply(X))


def time_kernel_call(function):
    """Return the minimum time in seconds of the calls of `function` that fit in 1 to 2 s, and the first result."""
    time.sleep(0.3)  # Let other libraries' threads stop spinning.
    first_seconds, result = time_call(function, run_count=1)
    if first_seconds >= 10:
        return first_seconds, result
    repeat_seconds, _ = time_call(function, run_count=int(np.clip(1 / first_seconds, 1, 30)))
    return min(first_seconds, repeat_seconds), result


def time_kernel_machine(estimator_class, parameters, X, y):
    """Return the times in seconds of `fit` and of `predict` on up to 5,000 rows, and the fitted model."""
    fit_seconds, model = time_kernel_call(lambda: estimator_class(**parameters).fit(X, y))
    predict_seconds, _ = time_kernel_call(lambda: model.predict(X[:5000]))
    return fit_seconds, predict_seconds, model


def measure_process(*arguments, cwd=None):
    """Run a command, and return its wall time in seconds and its peak memory in MB (Linux)."""
    command = [sys.executable, "-S", "-c", LAUNCHER_SOURCE, *map(str, arguments)]
    process = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    if process.returncode:
        raise RuntimeError(process.stderr)
    seconds, peak_megabytes = process.stdout.split()
    return float(seconds), float(peak_megabytes)


def parse_memory_kilobytes(status_text, key):
    """Return the field `key` of the text of a /proc/PID/status file."""
    return int(re.search(rf"{key}:\s*(\d+)", status_text)[1])


def read_memory_kilobytes(key):
    """Return this process's current ("VmRSS") or peak ("VmHWM") resident memory (Linux)."""
    return parse_memory_kilobytes(Path("/proc/self/status").read_text(), key)


def reset_peak_memory():
    Path("/proc/self/clear_refs").write_text("5")


def make_linear_classes(row_count, column_count, noise, seed=11):
    """Return Gaussian rows, labelled by their signed distance from a plane plus noise of standard deviation `noise`."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, column_count))
    normal = rng.normal(size=column_count)
    scores = X @ normal / np.linalg.norm(normal) + noise * rng.normal(size=row_count)
    return X, (scores > 0.1).astype(int)


def encode_labels(labels):
    """Return the index of each label among the sorted distinct labels."""
    return np.unique(labels, return_inverse=True)[1]


def find_tables(data_directory):
    """Return the paths of the .csv.gz files in `data_directory`, sorted and keyed by table name."""
    return {get_table_name(path): path for path in sorted(Path(data_directory).glob("*.csv.gz"))}


def get_table_name(path):
    return path.name.removesuffix(".csv.gz")


def print_header(*column_names):
    """Start a Markdown table."""
    print()
    print_row(*column_names)
    print_row(*["---"] * len(column_names))


def print_row(*cells):
    """Print a Markdown table row, with floats at 3 significant digits."""
    texts = [f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells]
    print("| " + " | ".join(texts) + " |", flush=True)
