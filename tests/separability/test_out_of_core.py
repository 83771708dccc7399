"""Verdicts on Dask arrays and Parquet directories, verified by the independent checker."""

import json

import numpy as np
import pytest

import decisionplane as dp
from tests.helpers.chunked_tables import ROW_COUNT, make_tall_table, to_dask_array
from tests.helpers.parquet_directories import make_labelled_frame, write_parquet_directory

pytestmark = pytest.mark.usefixtures("small_working_sets")

TABLE_KINDS = (
    "separable",
    "overlapping",
    "one wrong label",
    "few distinct rows",
    "rare class",
    "rare direction",
    "three separable",
    "three overlapping",
    "ill-conditioned 4",
)


@pytest.mark.parametrize("kind", TABLE_KINDS)
def test_chunked_analysis_matches_in_memory_analysis(kind, tmp_path):
    X, y = make_tall_table(kind)
    result = dp.check_separability(to_dask_array(X), to_dask_array(y))
    expected = dp.check_separability(X, y)
    assert result.verdict == expected.verdict
    assert result.samples == expected.samples
    assert result.independent_samples == expected.independent_samples
    assert result.rank == expected.rank
    assert result.razor_thin == expected.razor_thin
    assert result.separation in {None, expected.separation}
    result.save(tmp_path / "proof.json")
    assert dp.verify_certificate(tmp_path / "proof.json", X, y)
    if result.witness:
        assert (y[result.witness.rows] == result.witness.classes).all()
        assert dp.check_separability(X[result.witness.rows], y[result.witness.rows]).verdict == result.verdict
    if result.widest:
        assert result.widest.margin == pytest.approx(expected.widest.margin, rel=1e-6)
        assert set(result.widest.support) == set(expected.widest.support)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["conflicts"] is None
    assert f"read {result.passes} times" in result.summary()
    assert result.passes < 15


@pytest.mark.parametrize(("gap_ulps", "verdict"), [(0, "not_separable"), (1, "separable")])
def test_chunked_verdict_depends_on_one_last_digit(gap_ulps, verdict, tmp_path):
    X = np.random.default_rng(0).uniform(1, 2, (ROW_COUNT, 1))
    y = X[:, 0] > 1.5
    boundary_rows = [17, ROW_COUNT - 17]
    X[boundary_rows, 0] = (1.5, 1.5 + gap_ulps * 2.0**-52)
    y[boundary_rows] = (False, True)
    result = dp.check_separability(to_dask_array(X), y)
    assert (result.verdict, result.razor_thin) == (verdict, bool(gap_ulps))
    result.save(tmp_path / "proof.json")
    assert dp.verify_certificate(tmp_path / "proof.json", to_dask_array(X), y)
    assert result.summary()


def test_chunked_verdict_is_undecided_when_budget_is_exceeded():
    X, y = make_tall_table("separable")
    assert "Undecided" in dp.check_separability(to_dask_array(X), y, effort=1e-6).summary()


def test_chunked_analysis_rejects_integers_beyond_float_precision():
    _, y = make_tall_table("separable")
    with pytest.raises(dp.InputError, match="more digits"):
        dp.check_separability(to_dask_array(2**60 + np.arange(ROW_COUNT)[:, None]), y)


def test_parquet_directory_verdict_is_proved_and_verified(tmp_path):
    frame = make_labelled_frame().drop("leak", "row")
    certificate_path = tmp_path / "proof.json"
    directory = write_parquet_directory(frame, tmp_path / "many")
    result = dp.check_separability(directory)
    assert (result.verdict, result.samples, result.features) == ("separable", ROW_COUNT - 4, 6)
    notes = " ".join(result.data.notes)
    assert "3 rows of quality controls or blanks (`classes` keeps them), the first at a2.parquet, row 7" in notes
    assert "1 row without a class, the first at late/b.parquet, row 2002" in notes
    result.save(certificate_path)
    assert dp.verify_certificate(certificate_path, directory)

    frame[18_000, "kind"] = "no"
    mislabelled_directory = write_parquet_directory(frame, tmp_path / "mislabelled")
    assert "'late/b.parquet row 1002'" in dp.verify_certificate(certificate_path, mislabelled_directory).reason
    result = dp.check_separability(mislabelled_directory)
    result.save(certificate_path)
    assert "late/b.parquet row 1002" in result.witness.names
    assert dp.verify_certificate(certificate_path, mislabelled_directory)


def test_small_parquet_directory_gets_in_memory_analysis(tmp_path):
    make_labelled_frame().drop("leak")[::50].write_parquet(tmp_path / "only.parquet")
    result = dp.check_separability(tmp_path)
    assert (result.passes, len(result.margins)) == (1, result.samples)
