"""Measure how `predict` scales with the file's length, and a long study with the number of Dask workers (Linux).

Usage: python benchmarks/scaling.py
"""

import tempfile
from pathlib import Path

import polars as pl
from common import EXECUTABLE, make_linear_classes, measure_process, print_header, print_row, time_call
from distributed import Client, LocalCluster

import decisionplane as dp

STUDY_SHAPE = (1000, 200)
STUDY_OPTIONS = {"repeats": 10, "permutations": 4999}
PREDICT_SHAPE = (250_000, 20)


def time_distributed_study(X, y, worker_count):
    """Return the study's time in seconds on `worker_count` single-threaded workers, and its model as JSON."""
    with (
        LocalCluster(n_workers=worker_count, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster),
    ):
        dp.study(X[:60], y[:60], permutations=19)  # Warm-up: the workers import modules and load compiled code.
        return time_call(lambda: dp.study(X, y, **STUDY_OPTIONS).model.to_json(), run_count=1)


def benchmark_workers():
    X, y = make_linear_classes(*STUDY_SHAPE, noise=0.7)
    print_header("study of {:,} x {}".format(*STUDY_SHAPE), "seconds", "speed-up", "same result")
    runs = {worker_count: time_distributed_study(X, y, worker_count) for worker_count in (1, 2)}
    serial_seconds, serial_model = runs[1]
    for worker_count, (seconds, model) in runs.items():
        print_row(f"workers: {worker_count}", seconds, f"{serial_seconds / seconds:.2f}x", model == serial_model)


def benchmark_streaming(directory):
    X, y = make_linear_classes(*PREDICT_SHAPE, noise=0.7)
    table = pl.DataFrame(X.round(4))
    dp.study(table[:500], y[:500], method="lda").save(directory)
    print_header(f"predict, rows x {X.shape[1]}", "CSV (s)", "peak (MB)", "Parquet (s)", "peak (MB)")
    for copy_count in (4, 40):
        repeated_table = pl.concat([table.lazy()] * copy_count)
        writers = {"new.csv": repeated_table.sink_csv, "new.parquet": repeated_table.sink_parquet}
        cells = []
        for file_name, write_file in writers.items():
            write_file(directory / file_name)
            seconds, peak_megabytes = measure_process(EXECUTABLE, "predict", directory, directory / file_name)
            cells += [seconds, round(peak_megabytes)]
        print_row(f"{copy_count * len(X):,}", *cells)


def main():
    with tempfile.TemporaryDirectory() as directory:
        benchmark_streaming(Path(directory))
    benchmark_workers()


if __name__ == "__main__":
    main()
