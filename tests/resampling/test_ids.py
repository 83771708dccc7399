"""Replicates and serial numbers in a column of IDs."""

from datetime import date, timedelta
from itertools import product

import numpy as np
import pytest

from decisionplane.resampling.replicates.ids import group_by_stem, match_stems
from decisionplane.utils.arrays import encode_values
from tests.helpers.oracles import is_same_partition
from tests.helpers.public_tables import read_shared_frame

DATES = [date(2024, 1, 1) + timedelta(days=day) for day in range(300)]
ORIGINS = ["Spain", "Italy", "Greece", "Portugal", "Tunisia"]
WELLS = list(product("ABCDEFGH", range(1, 13)))
RANDOM_NUMBERS = np.random.default_rng(0).choice(90_000, 120, replace=False).tolist()

SERIAL_IDS = {
    "one counter": [f"CPD_{number}" for number in range(1, 301)],
    "few rows": [f"CPD_{number}" for number in range(1, 7)],
    "no separator": [f"S{number:03}" for number in range(1, 121)],
    "two counters": [f"{prefix}_{number}" for prefix in "AB" for number in range(1, 151)],
    "classes": [f"{prefix}_{number}" for prefix in ("control", "case") for number in range(1, 41)],
    "classes with a replicate word": [f"{prefix}_rep{number}" for prefix in ("wt", "ko") for number in range(1, 21)],
    "classes and sexes": [
        f"{prefix}_{sex}_{number}" for prefix in ("wt", "ko") for sex in "MF" for number in range(15)
    ],
    "years": [f"{year}-{number:03}" for year in (2023, 2024) for number in range(1, 61)],
    "scans": [f"scan_{number}.csv" for number in range(200)],
    "CHEMBL": [f"CHEMBL{number}" for number in RANDOM_NUMBERS],
    "gaps": [f"HU_{number:03}" for number in range(1, 400, 3)],
    "accession numbers": [f"{index % 30}-{number}" for index, number in enumerate(RANDOM_NUMBERS)],
    "wells": [f"{row}{column:02}" for row, column in WELLS],
    "wells with a separator": [f"{row}-{column}" for row, column in WELLS],
    "wells by column": [f"{column}{row}" for row, column in WELLS],
    "wells of plates": [f"plate{plate}_{row}{column:02}" for plate in range(8) for row, column in WELLS],
    "ISO dates": [day.isoformat() for day in DATES],
    "dates with a prefix": [f"milk_{day:%d.%m.%Y}" for day in DATES],
    "times": [f"{day} 10:{minute}:00" for day in DATES[:20] for minute in range(10, 16)],
    "sexes": [f"{number}{sex}" for sex in "MF" for number in range(30)],
    "names of pandas": ["S", *(f"S.{number}" for number in range(1, 60))],
}
REPLICATE_FORMATS = [
    "oil{unit:02}_{scan:03}",
    "P{unit:02}_scan{scan}",
    "P{unit}scan{scan}",
    "S{unit:02}_rep{scan}.mzML",
    "S{unit:02}_rep{scan}.mzML Peak area",
    "Area: S{unit:02}-{scan}.raw (F{row})",
    "S{unit:02}_{scan} Peak area",
    "S{unit:02}_{scan}_785nm",
    "oil{unit}.{scan}",
    "{unit} ({scan})",
    "oil{unit:02}_{row:03}",
    "oil{unit:02}_{run}",
    "P{unit:02}_spot{spot}_scan{scan}",
    "P{unit:02}_{day}",
    "{name}_{scan}",
]
NAMES = ["Abe", "Berg", "Cruz", "Diaz", "Eze", "Fox", "Gao", "Holm", "Ito", "Jung", "Kim", "Lee"]


def make_replicate_ids(id_format, group_sizes):
    """Return IDs in `id_format` for units with `group_sizes` rows, and the unit of each row."""
    pairs = [(unit, scan) for unit, size in enumerate(group_sizes) for scan in range(size)]
    ids = [
        id_format.format(
            unit=unit + 1, scan=scan, row=row, run=4500 + row, spot=scan % 2, day=DATES[scan], name=NAMES[unit]
        )
        for row, (unit, scan) in enumerate(pairs)
    ]
    return np.array(ids), np.array([unit for unit, _ in pairs])


@pytest.mark.parametrize("kind", SERIAL_IDS)
def test_group_by_stem_finds_no_replicates_in_serial_ids(kind):
    ids = np.array(SERIAL_IDS[kind])
    rows = np.arange(len(ids))
    for labels in (rows % 2, 2 * rows // len(ids)):
        assert group_by_stem(ids, labels) is None


def test_group_by_stem_uses_the_classes_to_tell_units_from_classes_and_batches():
    ids, stems = make_replicate_ids("{name}_{scan}", [25] * 12)
    assert is_same_partition(group_by_stem(ids, stems % 2), stems)
    assert group_by_stem(ids, stems) is None
    assert group_by_stem(ids, (stems == 0).astype(int)) is None
    assert group_by_stem(ids, np.arange(300) % 2) is None
    origin_ids = np.array([f"{origin}_{number}" for origin in ORIGINS for number in range(1, 13)])
    assert group_by_stem(origin_ids, np.arange(60) // 12) is None


@pytest.mark.parametrize("id_format", REPLICATE_FORMATS)
def test_group_by_stem_finds_units_with_any_number_of_rows(id_format):
    rng = np.random.default_rng(0)
    for group_sizes in ([3] * 12, [25] * 12, [200] * 12, rng.integers(1, 40, 12), [2] * 11 + [60]):
        ids, units = make_replicate_ids(id_format, group_sizes)
        order = rng.permutation(len(ids))
        assert is_same_partition(group_by_stem(ids[order], units[order] % 3), units[order])


@pytest.mark.parametrize("letters", ["ab", "ABC", "abcdefghij"])
def test_group_by_stem_accepts_letters_as_counters(letters):
    units = np.repeat(np.arange(14), len(letters))
    ids = np.array([f"{unit}{letter}" for unit in range(14) for letter in letters])
    assert is_same_partition(group_by_stem(ids, units % 2), units)


@pytest.mark.parametrize(("id_format", "size"), [("P{unit}_{scan}", 2), ("P{unit}_scan{scan}", 50)])
def test_group_by_stem_finds_units_that_span_the_classes(id_format, size):
    ids, units = make_replicate_ids(id_format, [size] * 12)
    assert is_same_partition(group_by_stem(ids, np.arange(len(ids)) % 2), units)


def test_group_by_stem_separates_serial_ids_from_replicates_in_one_column():
    ids, units = make_replicate_ids("S{unit}_{scan}", [2] * 12)
    serial_ids = [f"REF_{number}" for number in range(40)]
    codes = group_by_stem(np.array([*ids, *serial_ids]), np.array([*(units % 2), *[0] * 40]))
    assert is_same_partition(codes, [*units, *range(12, 52)])


def test_group_by_stem_finds_one_repeated_sample_among_serial_ids():
    ids = np.array([*SERIAL_IDS["classes"], "control_7_rep2"])
    codes = group_by_stem(ids, np.array([0] * 40 + [1] * 40 + [0]))
    assert is_same_partition(codes, [*range(80), 6])


@pytest.mark.parametrize("name", ["bacteria_sers", "cachexia_nmr", "enose_qcm_alcohol", "meats_mir", "olive_oil_mir"])
def test_group_by_stem_recovers_the_groups_of_public_tables(name):
    _, y, table = read_shared_frame(name)
    assert is_same_partition(group_by_stem(table["id"].to_numpy(str), encode_values(y)), table["group"])


@pytest.mark.parametrize("name", ["bace_smiles", "coffee_mir", "propolis_nmr", "sacurine"])
def test_group_by_stem_finds_no_replicates_in_public_serial_ids(name):
    _, y, table = read_shared_frame(name)
    assert group_by_stem(table["id"].to_numpy(str), encode_values(y)) is None


def test_match_stems_finds_further_scans_only_if_the_stems_are_groups():
    ids, units = make_replicate_ids("P{unit:02}_{scan}.csv", [25] * 12)
    new_ids = np.array(["P07_26.csv", "P13_1.csv"])
    assert match_stems(ids, units, new_ids).tolist() == [True, False]
    assert match_stems(ids, np.arange(300), new_ids).tolist() == [False, False]
