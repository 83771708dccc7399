"""Measure out-of-core fits of a 50-column table on two single-threaded Dask workers of 2 GB each (Linux).

Usage: python benchmarks/out_of_core.py [ROW_COUNT]

ROW_COUNT is 20,000,000 by default, and is rounded down to a multiple of 200,000. The table is written to a temporary
directory both as .npy files and as Parquet: 16 GB in all by default.
"""

import os
import re
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import dask.array as da
import numpy as np
import polars as pl
from common import parse_memory_kilobytes, print_header, print_row, read_memory_kilobytes, reset_peak_memory, time_call
from dask import delayed
from distributed import Client, LocalCluster

import decisionplane as dp

COLUMN_COUNT = 50
CHUNK_ROW_COUNT = 200_000
PLANE_NORMAL = np.random.default_rng(11).normal(size=COLUMN_COUNT)
CLUSTER_OPTIONS = {
    "n_workers": 2,
    "threads_per_worker": 1,
    "memory_limit": "2GB",
    "host": "127.0.0.1",
    "dashboard_address": "127.0.0.1:0",
    "scheduler_kwargs": {"dashboard": False},
}
ESTIMATOR_FACTORIES = {
    "LinearSVM": dp.LinearSVM,
    "LinearSVM, squared hinge": partial(dp.LinearSVM, loss="squared_hinge"),
    "LinearProgramClassifier": dp.LinearProgramClassifier,
}
# The command prints its own peak memory, since getrusage includes the peak that a child inherits.
COMMAND_SOURCE = (
    "import atexit; from decisionplane.cli.app import main; "
    "atexit.register(lambda: print(open('/proc/self/status').read())); main()"
)


def write_chunk(directory, chunk_index):
    """Write Gaussian rows with two label columns, from a plane without and with noise."""
    rng = np.random.default_rng([11, chunk_index])
    X = rng.normal(size=(CHUNK_ROW_COUNT, COLUMN_COUNT))
    distances = X @ PLANE_NORMAL / np.linalg.norm(PLANE_NORMAL)
    noisy_distances = distances + 0.7 * rng.normal(size=CHUNK_ROW_COUNT)
    labels = {"separable": (distances > 0.1).astype(np.int8), "overlapping": (noisy_distances > 0.1).astype(np.int8)}
    for name, values in (labels | {"X": X}).items():
        np.save(directory / f"{name}-{chunk_index}.npy", values)
    frame = pl.DataFrame(X, [f"v{column}" for column in range(COLUMN_COUNT)]).with_columns(**labels)
    frame.write_parquet(directory / "table" / f"part-{chunk_index}.parquet", compression="uncompressed")


def open_array(directory, name, chunk_count):
    """Return a Dask array over the .npy files of "X" or of a label column."""
    shape = (CHUNK_ROW_COUNT, COLUMN_COUNT) if name == "X" else (CHUNK_ROW_COUNT,)
    dtype = float if name == "X" else np.int8
    chunks = (delayed(np.load)(directory / f"{name}-{index}.npy") for index in range(chunk_count))
    return da.concatenate([da.from_delayed(chunk, shape, dtype) for chunk in chunks])


def pop_peak_megabytes():
    """Return this process's peak memory since the last call."""
    peak_megabytes = read_memory_kilobytes("VmHWM") // 1024
    reset_peak_memory()
    return peak_megabytes


def measure_job(client, job_name, label_name, job):
    """Print a row for `job`, which returns its result text, its pass count and the client's peak memory in MB."""
    initial_peaks = client.run(pop_peak_megabytes)
    reset_peak_memory()
    seconds, (result, pass_count, client_peak) = time_call(job, run_count=1)
    worker_peaks = client.run(pop_peak_megabytes)
    assert set(worker_peaks) == set(initial_peaks), "a worker was restarted"
    print_row(job_name, label_name, result, pass_count, round(seconds), max(worker_peaks.values()), client_peak)


def run_separability_check(X, y):
    result = dp.check_separability(X, y)
    return result.verdict, result.passes, pop_peak_megabytes()


def run_fit(estimator, X, y):
    estimator.fit(X, y)
    gap = estimator.dual_gap_ if hasattr(estimator, "dual_gap_") else estimator.gap_
    return f"gap {gap:.0e}", estimator.n_passes_, pop_peak_megabytes()


def run_separable_command(arguments):
    output = subprocess.check_output([sys.executable, "-c", COMMAND_SOURCE, "separable", *arguments], text=True)
    verdict = re.search(r"Verdict +(.*)\.", output)[1].lower()
    passes_match = re.search(r"read (\d+) times", output)
    pass_count = passes_match[1] if passes_match else 1  # A table that fits in memory is read once.
    return verdict, pass_count, parse_memory_kilobytes(output, "VmHWM") // 1024


def compare_objectives(X, y):
    """Print each estimator's in-memory objective, and the relative difference of its out-of-core objective."""
    X_in_memory = X.compute(scheduler="threads")
    y_in_memory = y.compute(scheduler="threads")
    print_header(f"{len(y):,} rows", "objective in memory", "relative difference in chunks")
    for name, make_estimator in ESTIMATOR_FACTORIES.items():
        expected = make_estimator().fit(X_in_memory, y_in_memory).objective_
        actual = make_estimator().fit(X, y).objective_
        print_row(name, f"{expected:.10g}", f"{actual / expected - 1:.0e}")


def run_benchmark(directory, client, chunk_count):
    (directory / "table").mkdir()
    client.gather([client.submit(write_chunk, directory, index) for index in range(chunk_count)])
    X = open_array(directory, "X", chunk_count)
    labels = {name: open_array(directory, name, chunk_count) for name in ("separable", "overlapping")}
    print_header("job", "classes", "result", "passes", "seconds", "worker's peak (MB)", "client's peak (MB)")
    for label_name, y in labels.items():
        measure_job(client, "check_separability", label_name, partial(run_separability_check, X, y))
        for name, make_estimator in ESTIMATOR_FACTORIES.items():
            measure_job(client, name, label_name, partial(run_fit, make_estimator(), X, y))
        (ignored_name,) = labels.keys() - {label_name}
        options = ["--label", label_name, "--ignore", ignored_name, "--scheduler", client.scheduler.address]
        job = partial(run_separable_command, [directory / "table", *options])
        measure_job(client, "separable DIRECTORY", label_name, job)
    first_chunks = slice(10 * CHUNK_ROW_COUNT)
    compare_objectives(X[first_chunks], labels["overlapping"][first_chunks])


def main():
    row_count = int(sys.argv[1]) if len(sys.argv) > 1 else 20_000_000
    # With Dask's default, glibc returns every temporary array to the system, and the next one must be paged in again.
    os.environ.update(MALLOC_TRIM_THRESHOLD_="134217728", MALLOC_MMAP_THRESHOLD_="33554432")
    with (
        tempfile.TemporaryDirectory() as directory,
        LocalCluster(**CLUSTER_OPTIONS) as cluster,
        Client(cluster) as client,
    ):
        run_benchmark(Path(directory), client, chunk_count=row_count // CHUNK_ROW_COUNT)


if __name__ == "__main__":
    main()
