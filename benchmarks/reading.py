"""Time `read` against Polars.

Usage: python benchmarks/reading.py
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from common import print_header, print_row, time_call

import decisionplane as dp

TALL_ROW_COUNT = 1_000_000
WIDE_COLUMN_COUNTS = (5_000, 50_000)
SPECTRUM_COUNTS = (200, 2000)


def make_frame(row_count, column_count, decimals=5):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(row_count, column_count)).round(decimals)
    features = pl.DataFrame(values, [str(400 + index) for index in range(column_count)])
    metadata = {"id": [f"sample{index}" for index in range(row_count)], "class": rng.choice(["oil", "fat"], row_count)}
    return pl.DataFrame(metadata).hstack(features)


def write_spectra(directory, spectrum_count, point_count=2000):
    """Write a file per spectrum, alternating between the class subdirectories "a" and "b"."""
    rng = np.random.default_rng(0)
    for index in range(spectrum_count):
        class_directory = directory / "ab"[index % 2]
        class_directory.mkdir(parents=True, exist_ok=True)
        spectrum = pl.DataFrame({"cm-1": 4000 - 1.5 * np.arange(point_count), "A": rng.random(point_count).round(5)})
        spectrum.write_csv(class_directory / f"s{index}.csv")


def time_readers(name, path, peer_reader=None):
    seconds = time_call(lambda: dp.read(path))[0]
    if peer_reader is None:
        print_row(name, f"{seconds:.2f}", "", "")
        return
    peer_seconds = time_call(lambda: peer_reader(path))[0]
    print_row(name, f"{seconds:.2f}", f"{peer_seconds:.2f}", f"{seconds / peer_seconds:.2f}")


def benchmark_tall_tables(directory):
    csv_path = directory / "table.csv"
    parquet_path = directory / "table.parquet"
    frame = make_frame(TALL_ROW_COUNT, 50)
    frame.write_csv(csv_path)
    time_readers(f"CSV, {TALL_ROW_COUNT:,} x 50, 5 decimals", csv_path, pl.read_csv)
    frame.write_parquet(parquet_path)
    time_readers("the same as Parquet", parquet_path, pl.read_parquet)
    dialect = {"separator": ";", "decimal_comma": True}
    frame.write_csv(csv_path, **dialect)
    time_readers("the same with decimal commas", csv_path, partial(pl.read_csv, **dialect))
    make_frame(TALL_ROW_COUNT, 50, decimals=17).drop("id").write_csv(csv_path)
    time_readers(f"CSV, {TALL_ROW_COUNT:,} x 50, all digits", csv_path, pl.read_csv)


def benchmark_wide_tables(directory):
    path = directory / "table.csv"
    for column_count in WIDE_COLUMN_COUNTS:
        frame = make_frame(200, column_count)
        frame.write_csv(path)
        time_readers(f"CSV, 200 x {column_count:,}", path, pl.read_csv)
    frame.transpose(include_header=True).write_csv(path, include_header=False)
    time_readers("the same with samples in columns", path)


def benchmark_spectrum_files(directory):
    for spectrum_count in SPECTRUM_COUNTS:
        spectra_directory = directory / str(spectrum_count)
        write_spectra(spectra_directory, spectrum_count)
        time_readers(f"directory of {spectrum_count:,} spectra of 2,000 points", spectra_directory)


def main():
    print_header("file", "`dp.read`, s", "Polars, s", "ratio")
    with tempfile.TemporaryDirectory() as directory:
        benchmark_tall_tables(Path(directory))
        benchmark_wide_tables(Path(directory))
        benchmark_spectrum_files(Path(directory))


if __name__ == "__main__":
    main()
