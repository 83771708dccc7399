"""Measure the `study` and `predict` commands on tables of very different shapes, file I/O included (Linux).

Usage: python benchmarks/table_shapes.py
"""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from common import EXECUTABLE, measure_process, print_header, print_row

# Shape, class count, distribution of the values.
CASES = (
    ((10, 500), 2, "spectra"),
    ((180, 2000), 3, "spectra"),
    ((80, 5000), 2, "skewed"),
    ((100, 50_000), 2, "skewed"),
    ((600, 100), 40, "normal"),
    ((2000, 1000), 2, "normal"),
    ((200_000, 50), 2, "normal"),
    ((1_000_000, 5), 2, "normal"),
)


def write_table(path, shape, class_count, distribution):
    row_count, column_count = shape
    rng = np.random.default_rng(row_count)
    y = np.arange(row_count) % class_count
    X = rng.normal(size=shape) + rng.normal(size=(class_count, column_count))[y] * 3 / np.sqrt(column_count)
    if distribution == "spectra":
        X = X.cumsum(axis=1)
    elif distribution == "skewed":
        X = np.exp(X)
    prefix = "" if distribution == "spectra" else "v"
    column_names = [f"{prefix}{400 + column}" for column in range(column_count)]
    pl.DataFrame(X.round(6), column_names, orient="row").with_columns(pl.Series("class", y)).write_csv(path)


def main():
    print_header("size", "classes", "values", "study (s)", "memory (MB)", "500 MB + 10x data", "predict (s)")
    with tempfile.TemporaryDirectory() as directory:
        table_path = Path(directory, "table.csv")
        study_directory = Path(directory, "study")
        for shape, class_count, distribution in CASES:
            write_table(table_path, shape, class_count, distribution)
            study_seconds, peak_megabytes = measure_process(
                EXECUTABLE, "study", table_path, "--out", study_directory, "--overwrite"
            )
            predict_seconds, _ = measure_process(EXECUTABLE, "predict", study_directory, table_path)
            row_count, column_count = shape
            data_megabytes = 8 * row_count * column_count / 2**20
            memory_budget = round(500 + 10 * data_megabytes)
            case_cells = (f"{row_count:,} x {column_count:,}", class_count, distribution)
            print_row(*case_cells, study_seconds, round(peak_megabytes), memory_budget, predict_seconds)


if __name__ == "__main__":
    main()
