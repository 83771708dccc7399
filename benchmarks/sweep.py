"""Time every estimator, function and command on four table shapes, against its fastest peer (Linux).

Usage: python benchmarks/sweep.py [NAME ...]

NAME is an estimator, a function or "commands". ikpls and scikit-learn-intelex run in the peer environment
(`make peers`). A cell is milliseconds, with the peer's time over ours in brackets. Each name runs in its own process.
"Cold" is the time from process start to the first result. "Growth" is the time on the tall table over the time on a
tenth of its rows.
"""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from common import (
    EXECUTABLE,
    measure_process,
    print_header,
    print_row,
    read_memory_kilobytes,
    reset_peak_memory,
    time_sweep_call,
    time_sweep_estimator,
)
from peer_worker import find_peer_interpreter
from sweep_estimators import BINARY_ESTIMATORS, ROW_DIVISORS, make_estimator, make_peer_timers
lazy from sweep_functions import FUNCTION_NAMES, make_function_case, write_csv

lazy import decisionplane as dp

SHAPES = {"small": (150, 12), "wide": (120, 4000), "square": (1500, 500), "tall": (20_000, 30), "tenth": (2000, 30)}
REPORTED_SHAPES = ("small", "wide", "square", "tall")
COMMAND_TEMPLATES = (
    "inspect {shape}.csv",
    "separable {shape}.csv --certificate {shape}.json",
    "verify {shape}.json {shape}.csv",
    "study {shape}.csv --overwrite",
    "predict {shape}-study {shape}.csv",
    "methods",
)


def make_table(shape, class_count, row_divisor=1):
    """Return overlapping classes on correlated columns. `row_divisor` applies to the shapes "tall" and "tenth"."""
    row_count, column_count = SHAPES[shape]
    if shape in {"tall", "tenth"}:
        row_count //= row_divisor
    rng = np.random.default_rng(2027)
    y = np.arange(row_count) % class_count
    factors = rng.normal(size=(row_count, 8)) + 0.6 * rng.normal(size=(class_count, 8))[y]
    X = 0.3 * factors @ rng.normal(size=(8, column_count)) + 0.5 * rng.normal(size=(row_count, column_count))
    return X, y


def measure_added_megabytes(function):
    reset_peak_memory()
    initial_kilobytes = read_memory_kilobytes("VmRSS")
    function()
    added_kilobytes = read_memory_kilobytes("VmHWM") - initial_kilobytes
    return max(round(added_kilobytes / 1024), 0)


def format_cell(seconds, peer_seconds=None):
    """Return milliseconds and the speed-up, in bold if we are slower than the peer and take over 20 ms."""
    text = f"{1e3 * seconds:,.0f}" if seconds > 0.01 else f"{1e3 * seconds:.2g}"
    if peer_seconds is None:
        return text
    speed_up = peer_seconds / seconds
    text += f" ({speed_up:.2g}x)" if speed_up < 99 else f" ({speed_up:,.0f}x)"
    return f"**{text}**" if seconds > max(peer_seconds, 0.02) else text


def benchmark_estimator(name, start_time):
    class_count = 2 if name in BINARY_ESTIMATORS else 3
    tables = {shape: make_table(shape, class_count, ROW_DIVISORS.get(name, 1)) for shape in SHAPES}
    make_estimator(name).fit(*tables["small"])
    cold_seconds = time.time() - start_time
    added_megabytes = measure_added_megabytes(lambda: make_estimator(name).fit(*tables["tall"]))
    timings = {}
    for shape, (X, y) in tables.items():
        try:
            timings[shape] = time_sweep_estimator(make_estimator(name), X, y)
        except dp.InputError:
            timings[shape] = None

    fit_cells = []
    apply_cells = []
    peer_names = set()
    for shape in REPORTED_SHAPES:
        if timings[shape] is None:
            fit_cells.append("refused")
            apply_cells.append("refused")
            continue
        peer_timings = []
        for peer_name, time_peer in make_peer_timers(name, SHAPES[shape]):
            peer_names.add(peer_name)
            peer_timings.append(time_peer(*tables[shape]))
        fit_seconds, apply_seconds = timings[shape]
        peer_fit_seconds, peer_apply_seconds = np.min(peer_timings, axis=0) if peer_timings else (None, None)
        fit_cells.append(format_cell(fit_seconds, peer_fit_seconds))
        apply_cells.append(format_cell(apply_seconds, peer_apply_seconds))
    growth = timings["tall"][0] / timings["tenth"][0]
    peer_cell = ", ".join(sorted(peer_names))
    print_row(name, *fit_cells, *apply_cells, f"{growth:.0f}x", added_megabytes, f"{cold_seconds:.1f}", peer_cell)


def benchmark_function(name, start_time):
    timings = {}
    cells = []
    peer_name = ""
    with tempfile.TemporaryDirectory() as directory:
        for shape in SHAPES:
            X, y = make_table(shape, class_count=2)
            case = make_function_case(name, X, y, Path(directory, "table.csv"))
            if shape == "small":
                case.call()
                cold_seconds = time.time() - start_time
            elif shape == "tall":
                added_megabytes = measure_added_megabytes(case.call)
            timings[shape] = time_sweep_call(case.call)
            peer_name = case.peer_name or peer_name
            if shape in REPORTED_SHAPES:
                peer_seconds = case.time_peer() if case.time_peer else None
                cells.append(format_cell(timings[shape], peer_seconds))
    growth = timings["tall"] / timings["tenth"]
    print_row(name, *cells, f"{growth:.0f}x", added_megabytes, f"{cold_seconds:.1f}", peer_name)


def benchmark_commands(directory):
    """Time each command. "Cold" is its run on the small table with an empty Numba cache."""

    def measure_command(template, shape):
        return measure_process(EXECUTABLE, *template.format(shape=shape).split(), cwd=directory)

    for shape in SHAPES:
        write_csv(directory / f"{shape}.csv", *make_table(shape, class_count=2))
    print_header("command", *(f"{shape} (s)" for shape in REPORTED_SHAPES), "growth", "peak (MB)", "cold (s)")
    for template in COMMAND_TEMPLATES:
        name = template.split()[0]
        os.environ["NUMBA_CACHE_DIR"] = str(directory / name)
        cold_seconds, _ = measure_command(template, "small")
        del os.environ["NUMBA_CACHE_DIR"]
        timings = {}
        peak_megabytes = {}
        for shape in SHAPES:
            timings[shape], peak_megabytes[shape] = measure_command(template, shape)
        cells = [f"{timings[shape]:.2f}" for shape in REPORTED_SHAPES]
        growth = timings["tall"] / timings["tenth"]
        print_row(name, *cells, f"{growth:.0f}x", round(peak_megabytes["tall"]), f"{cold_seconds:.1f}")


def run_in_subprocesses(kind, names, timing_columns):
    """Print a table with a row per name, each from a new process. `kind` is "estimator" or "function"."""
    if names:
        print_header(kind, *timing_columns, "growth", "added (MB)", "cold (s)", "peer")
    for name in names:
        process = subprocess.run([sys.executable, __file__, f"--{kind}", name, str(time.time())])
        if process.returncode:
            sys.exit(f"The benchmark of {name} exited with status {process.returncode}.")


def run_sweep(requested_names):
    estimator_names = [name for name in dp.__all__ if hasattr(getattr(dp, name), "fit")]
    known_names = {*estimator_names, *FUNCTION_NAMES, "commands"}
    unknown_names = set(requested_names) - known_names
    if unknown_names:
        sys.exit(f"NAME must be an estimator, a function or 'commands'; got {sorted(unknown_names)}.")
    if not requested_names:
        find_peer_interpreter()
        requested_names = known_names
    estimator_columns = [f"{operation}, {shape}" for operation in ("fit", "apply") for shape in REPORTED_SHAPES]
    run_in_subprocesses("estimator", [name for name in estimator_names if name in requested_names], estimator_columns)
    run_in_subprocesses("function", [name for name in FUNCTION_NAMES if name in requested_names], REPORTED_SHAPES)
    if "commands" in requested_names:
        with tempfile.TemporaryDirectory() as directory:
            benchmark_commands(Path(directory))


def main():
    warnings.simplefilter("ignore")
    match sys.argv[1:]:
        case ["--estimator", name, start_time]:
            benchmark_estimator(name, float(start_time))
        case ["--function", name, start_time]:
            benchmark_function(name, float(start_time))
        case requested_names:
            run_sweep(requested_names)


if __name__ == "__main__":
    main()
