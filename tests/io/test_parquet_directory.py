"""Reading a directory of Parquet files as one chunked table."""

import numpy as np
import polars as pl
import pytest

import decisionplane as dp
from decisionplane.api.inputs import open_chunked_table
from decisionplane.io import parquet_directory
from tests.helpers.parquet_directories import make_labelled_frame, write_parquet_directory

pytestmark = pytest.mark.usefixtures("small_working_sets")


def test_parquet_directory_matches_single_file(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet_directory, "_SLICE_CELLS", 50_000)
    frame = make_labelled_frame()
    frame.write_parquet(tmp_path / "one.parquet")
    directory = write_parquet_directory(frame, tmp_path / "many")
    for options in ({"label": "kind", "ignore": "leak"}, {"label": "kind", "features": "a..c", "classes": "QC,yes"}):
        expected = dp.read(tmp_path / "one.parquet", **options)
        table = open_chunked_table(directory, None, **options)
        chunks = list(table.iterate_datasets())
        assert table.metadata.feature_names == expected.feature_names
        assert table.metadata.user_ignored_columns == expected.user_ignored_columns
        assert (np.concatenate([chunk.X for chunk in chunks]) == expected.X).all()
        assert (np.concatenate([chunk.y for chunk in chunks]) == expected.y).all()
        assert (np.concatenate([chunk.ids for chunk in chunks]) == expected.ids).all()


def test_parquet_directory_rejects_unsupported_options(tmp_path):
    directory = write_parquet_directory(make_labelled_frame().drop("leak", "row"), tmp_path)
    for options, message in [({"group": "year"}, "`group` does not apply"), ({"label": "a"}, "names or measurements")]:
        with pytest.raises(dp.InputError, match=message):
            open_chunked_table(directory, None, **options)
    with pytest.raises(dp.InputError, match="only 'separable' and 'verify'"):
        dp.read(directory)


def test_parquet_directory_error_names_invalid_file(tmp_path):
    frame = make_labelled_frame().drop("leak", "row")
    directory = write_parquet_directory(frame, tmp_path)
    invalid_path = directory / "z.parquet"
    for invalid_frame, message in [
        (frame.rename({"b": "B2"}), "z.parquet does not have the columns of a2.parquet: it lacks 'b' and adds 'B2'"),
        (frame.with_columns(c=None), "'z.parquet row 2' has no value for 'c'"),
        (frame.with_columns(c=pl.lit("oops")), r"z\.parquet, row 2: column 'c' holds 'oops'"),
        (frame.with_columns(kind=pl.lit("YES")), "both 'YES' and 'yes'"),
    ]:
        invalid_frame[:3].write_parquet(invalid_path)
        with pytest.raises(dp.InputError, match=message):
            dp.check_separability(directory)
    invalid_path.write_bytes(invalid_path.read_bytes()[:-20])
    with pytest.raises(dp.InputError, match=r"z\.parquet is a damaged"):
        dp.check_separability(directory)
