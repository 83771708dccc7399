"""A table that is stored as a directory of Parquet files."""

import numpy as np
import polars as pl

from tests.helpers.chunked_tables import ROW_COUNT, make_tall_table


def make_labelled_frame():
    """Return a separable table sorted by its class column "kind", with three quality controls and one unlabelled row.

    The features are "a" to "f". The other columns are a row counter, two that encode the class, and an empty one.
    """
    X, y = make_tall_table("separable")
    order = np.argsort(y, kind="stable")
    labels = np.array(["no", "yes"], object)[y[order]]
    labels[[5, 12_000, 12_001]] = "QC"
    labels[19_000] = None
    columns = {"row": np.arange(ROW_COUNT), "kind": labels.tolist(), "leak": y[order], "year": 2000 + y[order]}
    return pl.DataFrame(X[order], list("abcdef")).with_columns(pl.DataFrame(columns), void=pl.lit(None, pl.Float64))


def write_parquet_directory(frame, directory):
    """Write `frame` as four files, of which one is empty, one has reversed columns and one is in a subdirectory."""
    (directory / "late").mkdir(parents=True)
    frame[:3000].write_parquet(directory / "a2.parquet")
    frame[:0].write_parquet(directory / "a3.parquet")
    frame[3000:17_000].select(reversed(frame.columns)).write_parquet(directory / "a10.pq")
    frame[17_000:].write_parquet(directory / "late" / "b.parquet")
    (directory / "_SUCCESS").touch()
    return directory
