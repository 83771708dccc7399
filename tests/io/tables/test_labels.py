"""Joining a separate label table to the data."""

import numpy as np
import pytest

import decisionplane as dp
from tests.helpers.small_tables import NOISE_COLUMNS, SORTED_LABELS, build_labelled_rows, build_rows

PERMUTATION = np.random.default_rng(0).permutation(24)


def test_label_table_joins_ids_as_text_and_lists_unmatched(write_table):
    data_path = write_table("Probe,v\n007,1.5\n7,2.5\n1E5,3.5\n8,4.5\n9,5.5\n")
    label_path = write_table("Probe,kind,batch\n8,b,x\n7,b,x\n007,a,y\n1E5,a,y\n100000,b,x\n", "key.csv")
    data = dp.read(data_path, labels=label_path)
    assert data.y.tolist() == list("abab")
    assert data.batches.tolist() == list("yxyx")
    assert data.feature_names == ("v",)
    assert [note.rpartition(": ")[2] for note in data.notes if note.startswith("No ")] == ["'9'.", "'100000'."]


def test_label_table_joins_specimens_to_their_scans(write_table):
    rows = [[f"oil{specimen}-{scan}", specimen + scan / 10] for specimen in range(4) for scan in (1, 2)]
    label_path = write_table("id,class\noil0,a\noil1,a\noil2,b\noil3,b\n", "key.csv")
    data = dp.read(write_table([["id", "v"], *rows]), labels=label_path)
    assert data.y.tolist() == list("aaaabbbb")


@pytest.mark.parametrize(
    ("content", "message"),
    [("id,class\nq,a\nr,b\n", "No ID in"), ("id,class\ns0x,a\ns0x,b\n", "gives 's0x' the classes 'a', 'b'")],
)
def test_label_table_rejects_unmatched_or_conflicting_keys(write_table, content, message):
    with pytest.raises(dp.InputError, match=message):
        dp.read(write_table(build_labelled_rows()), labels=write_table(content, "key.csv"))


@pytest.mark.parametrize(
    ("counter_name", "id_name", "key_name", "id_format"),
    [
        ("", "Patient", "Patient", "P{}"),
        ("", "Patient", "Patient", "{}"),
        ("No", "Sample", "Sample", "{}"),
        ("", "Sample", "SampleID", "{}"),
    ],
)
def test_label_table_prefers_ids_to_row_numbers(write_table, counter_name, id_name, key_name, id_format):
    ids = np.array([id_format.format(101 + 3 * index) for index in range(24)])
    label_columns = {counter_name: range(1, 25), key_name: ids[PERMUTATION], "Class": SORTED_LABELS[PERMUTATION]}
    label_path = write_table(build_rows(**label_columns), "key.csv")
    data_path = write_table(build_rows(**{counter_name: range(1, 25), id_name: ids}, **NOISE_COLUMNS))
    data = dp.read(data_path, labels=label_path)
    assert data.y.tolist() == SORTED_LABELS.tolist()
    assert data.feature_names == tuple(NOISE_COLUMNS)


def test_label_table_requires_id_when_keys_disagree(write_table):
    tubes = np.array([f"p{index}x" for index in range(24)])
    names = np.array([f"q{index}x" for index in range(24)])
    data_path = write_table(build_rows(tube=tubes, name=names, **NOISE_COLUMNS))
    label_path = write_table(build_rows(tube=tubes, name=names[PERMUTATION], label=SORTED_LABELS), "key.csv")
    with pytest.raises(dp.InputError, match=r"several ways.*`id`"):
        dp.read(data_path, labels=label_path)
    assert dp.read(data_path, labels=label_path, id="tube").y.tolist() == SORTED_LABELS.tolist()
