"""Detection of the label, ID, group and feature columns."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import decisionplane as dp
from tests.helpers.small_tables import NOISE_COLUMNS, SORTED_LABELS, build_labelled_rows, build_rows

pytestmark = pytest.mark.usefixtures("two_blas_threads")


@pytest.mark.parametrize(("name", "values"), [("variety", "aabb"), ("Group", "aabb"), ("active", "0011")])
def test_read_infers_only_plausible_label_column(write_table, name, values):
    data = dp.read(write_table(build_rows(sample="wxyz", v=[0.1, 0.2, 0.3, 0.4], **{name: values})))
    assert data.label_name == name
    assert data.feature_names == ("v",)
    assert data.groups is None


def test_read_considers_group_column_as_label(write_table):
    with pytest.raises(dp.InputError, match="`label`: 'Group', 'Sex'"):
        dp.read(write_table(build_rows(Group=SORTED_LABELS, Sex="FM" * 12, **NOISE_COLUMNS)))
    rows = build_rows(Type=["Unknown"] * 21 + ["QC"] * 3, Group=[*SORTED_LABELS[:21], "", "", ""], **NOISE_COLUMNS)
    data = dp.read(write_table(rows))
    assert data.y.tolist() == SORTED_LABELS[:21].tolist()
    assert data.unlabelled is None


@pytest.mark.parametrize(
    "name",
    [
        "",
        "Unnamed: 0",
        "No.",
        "Sample",
        "sample_no",
        "index",
        "run order",
        "batch",
        "Sample #",
        "Lot",
        "Year",
        "class_code",
    ],
)
def test_read_excludes_counters_from_features(write_table, name):
    rows = build_rows(**{name: range(1, 7)}, label="aaabbb", nO=[2, 0, 1, 1, 3, 0], dose=range(6))
    assert dp.read(write_table(rows)).feature_names == ("nO", "dose")


@pytest.mark.parametrize("numbers", [[*range(1, 11)] * 2, [*range(101, 111), *range(201, 211)], np.arange(20.0)])
def test_read_uses_restarting_or_jumping_counter_as_neither_feature_nor_group(write_table, numbers):
    rows = build_rows(**{"class": "a" * 10 + "b" * 10}, v=np.sin(np.arange(20)), Nr=numbers)
    data = dp.read(write_table(rows))
    assert data.feature_names == ("v",)
    if data.ids is None:
        assert data.ignored_columns == ("Nr",)
    else:
        assert data.ignored_columns == ()
        assert len(set(data.ids)) == 20


@pytest.mark.parametrize(
    "name", ["Lab No.", "MouseID", "CaseNo", "InjectionOrder", "N°", "Sample (no.)", "Unnamed: 0.1", "X.1"]
)
def test_read_excludes_named_counter_with_gaps_from_features(write_table, name):
    numbers = 4000 + np.random.default_rng(0).integers(1, 8, 24).cumsum()
    rows = build_rows(label=SORTED_LABELS, **NOISE_COLUMNS, **{name: numbers})
    assert dp.read(write_table(rows)).feature_names == tuple(NOISE_COLUMNS)


def test_read_uses_leading_counter_with_any_name_as_id(write_table):
    data = dp.read(write_table(build_rows(Probe=range(1, 13), label="a" * 6 + "b" * 6, v=[0.5] * 12)))
    assert data.feature_names == ("v",)
    assert data.notes == ("The IDs were taken from column 'Probe'.",)


def test_read_keeps_measurements_named_like_counters(write_table):
    rows = build_rows(label="aabb", N=[90, 41, 7, 60], **{"Retention index": [800, 951, 1200, 1800]})
    assert dp.read(write_table(rows)).feature_names == ("N", "Retention index")


def test_read_distinguishes_notes_and_dates_from_measurements_with_missing_markers(write_table):
    columns = {
        "Remark 1": ["rerun"] + [""] * 23,
        "Datum": ["01.01.2024"] * 24,
        "Pb": ["N/F", "trace"] * 11 + [1.5, 2.5],
    }
    path = write_table(build_rows(label=SORTED_LABELS, **NOISE_COLUMNS, **columns))
    assert dp.read(path, missing=["N/F", "trace"]).feature_names == (*NOISE_COLUMNS, "Pb")


def test_read_excludes_and_lists_metadata_beside_axis(write_table):
    spectra = {str(900 + index): [index, 0.5] for index in range(20)}
    data = dp.read(write_table(build_rows(label="ab", Year=[2025, 2026], **spectra)))
    assert_array_equal(data.axis, range(900, 920))
    assert "'Year'" in data.notes[0]


def test_read_finds_no_axis_in_numbered_columns(write_table):
    columns = {f"X{number}": [number, 1, 2.5, 3] for number in range(1, 30)}
    data = dp.read(write_table(build_labelled_rows(age=[30, 41, 52, 29], **columns)))
    assert data.axis is None
    assert data.feature_names == tuple(columns)


@pytest.mark.parametrize(
    ("options", "expected_names"),
    [
        ({}, [str(900 + index) for index in range(20)]),
        ({"features": ["Protein,Year", "903..901"]}, ["Year", "Protein", "901", "902", "903"]),
        ({"features": "91*", "ignore": "912..919"}, ["910", "911"]),
        ({"features": "Year..900"}, ["Year", "Protein", "900"]),
    ],
)
def test_read_applies_features_and_ignore(write_table, options, expected_names):
    spectra = {str(900 + index): [index, 1, 2.5, 3] for index in range(20)}
    rows = build_labelled_rows(Year=[1, 2, 3, 4], Protein=[0.5] * 4, **spectra)
    data = dp.read(write_table(rows), **options)
    assert list(data.feature_names) == expected_names
    assert {*data.ignored_columns, *expected_names} == set(rows[0][2:])


@pytest.mark.parametrize("name", ["Sample ID", "lot"])
def test_specimen_column_identifies_replicates(write_table, name):
    rng = np.random.default_rng(0)
    specimens = rng.permutation(np.arange(60) // 3)
    ids = [f"scan{index}" for index in range(60)]
    rows = build_rows(id=ids, label=specimens % 2, v=rng.normal(size=60), **{name: specimens})
    assert dp.study(write_table(rows), permutations=19).independent_samples == 20


def test_empty_ids_do_not_identify_replicates(write_table):
    rows = build_rows(id=["", "", "", *"abcde"], label="abababab", v=[0.3, 9, 1.2, 7, 0.1, 8.5, 2.4, 11])
    assert dp.study(write_table(rows), permutations=19).independent_samples == 8
