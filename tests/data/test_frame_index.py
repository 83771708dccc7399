"""IDs and metadata from the index of a pandas frame."""

import numpy as np
import pandas as pd
import pytest

import decisionplane as dp
from decisionplane.data.dataset import build_dataset
from decisionplane.resampling.replicates.grouping import find_replicates

ROW_COUNT = 60
LABELS = np.repeat([0, 1], 30)
SPECIMENS = np.arange(ROW_COUNT) // 3


def build_frame(index):
    return pd.DataFrame(np.random.default_rng(0).normal(size=(ROW_COUNT, 8)), index=index)


def count_groups(index):
    return find_replicates(build_dataset(build_frame(index), LABELS), LABELS).codes.max() + 1


def test_study_shows_the_index_and_finds_replicates_in_it():
    ids = [f"oil{specimen:02}-{row % 3 + 1}" for row, specimen in enumerate(SPECIMENS)]
    test_frame = build_frame([f"new{row}" for row in range(ROW_COUNT)]) + 1
    result = dp.study(build_frame(ids), LABELS, test=(test_frame, LABELS), method="lda", permutations=19, repeats=1)
    assert result.data.row_names.tolist() == ids
    assert result.independent_samples == 20
    assert result.test.data.row_names.tolist() == test_frame.index.tolist()


@pytest.mark.parametrize("index", [pd.Index(SPECIMENS), pd.Index(SPECIMENS + 1000, name="MRN")])
def test_repeated_patient_numbers_are_groups(index):
    assert count_groups(index) == 20


def test_default_index_gives_no_ids():
    data = build_dataset(build_frame(None), LABELS)
    assert (data.ids, data.metadata) == (None, ())


@pytest.mark.parametrize("seed", range(3))
def test_shuffled_or_filtered_row_numbers_are_ids_without_replicates(seed):
    index = np.random.default_rng(seed).permutation(150)[:ROW_COUNT]
    data = build_dataset(build_frame(index), LABELS)
    assert data.ids.tolist() == index.tolist()
    assert data.metadata == ()
    assert count_groups(index) == ROW_COUNT


@pytest.mark.parametrize("form", ["plain", "named", "shuffled", "filtered"])
def test_index_of_concatenated_frames_is_not_a_patient_number(form):
    rng = np.random.default_rng(0)
    index = pd.Index(np.tile(np.arange(30), 2), name="row" if form == "named" else None)
    if form == "shuffled":
        index = index[rng.permutation(ROW_COUNT)]
    if form == "filtered":
        index = np.tile(np.arange(40), 2)[np.sort(rng.permutation(80)[:ROW_COUNT])]
    assert build_dataset(build_frame(index), LABELS).metadata == ()
    assert count_groups(index) == ROW_COUNT


def test_levels_of_a_multi_index_are_metadata():
    sites = np.tile(["north", "south"], 30)
    index = pd.MultiIndex.from_arrays([sites, SPECIMENS + 100, LABELS], names=["site", "patient", "class"])
    site, patient = build_dataset(build_frame(index), LABELS).metadata
    assert (site.name, site.cells.tolist()) == ("site", sites.tolist())
    assert (patient.name, patient.numbers.tolist()) == ("patient", (SPECIMENS + 100).tolist())


def test_keys_of_concatenated_frames_are_metadata():
    index = pd.MultiIndex.from_product([["May", "June", "July"], range(20)])
    data = build_dataset(build_frame(index), LABELS)
    assert [column.name for column in data.metadata] == ["index level 1"]
    assert data.ids[21] == "June/1"
    assert count_groups(index) == ROW_COUNT


def test_index_of_categories_or_times_is_metadata_without_replicates():
    for index in (pd.Index(np.tile(["north", "south"], 30)), pd.date_range("2024-01-01", periods=ROW_COUNT)):
        (column,) = build_dataset(build_frame(index), LABELS).metadata
        assert column.is_time == isinstance(index, pd.DatetimeIndex)
        assert count_groups(index) == ROW_COUNT
