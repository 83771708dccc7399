"""Detection of replicates from IDs, values and the order of rows."""

import numpy as np
import pytest

import decisionplane as dp
from decisionplane.resampling.replicates.grouping import find_replicates
from tests.helpers.oracles import is_same_partition
from tests.helpers.public_tables import read_shared_frame
from tests.helpers.synthetic_data import make_blobs, make_replicates


def detect_groups(X, y, ids=None, feature_names=None):
    """Return the group code that `find_replicates` assigns to each row."""
    data = dp.Dataset(np.asarray(X, float), ids=None if ids is None else np.array(ids), feature_names=feature_names)
    _, labels = np.unique(y, return_inverse=True)
    return find_replicates(data, labels).codes


def count_groups(codes):
    return codes.max() + 1


@pytest.mark.parametrize("name", ["meats_mir", "olive_oil_mir", "enose_qcm_alcohol"])
def test_find_replicates_recovers_real_groups_without_ids(name):
    X, y, table = read_shared_frame(name)
    assert is_same_partition(detect_groups(X, y, feature_names=tuple(X)), table["group"])


@pytest.mark.parametrize("name", ["meats_mir", "olive_oil_mir"])
def test_find_replicates_tolerates_one_missing_scan(name):
    X, y, table = read_shared_frame(name)
    row_mask = np.arange(len(y)) != 61
    codes = detect_groups(X[row_mask], y[row_mask], feature_names=tuple(X))
    assert count_groups(codes) == 60
    assert len(set(zip(codes, table["group"][row_mask], strict=True))) <= 62


@pytest.mark.parametrize("name", ["coffee_mir", "sacurine", "sonar", "pima", "heart_cleveland", "phenyl_ms"])
def test_find_replicates_finds_none_in_independent_tables(name):
    X, y, table = read_shared_frame(name)
    assert count_groups(detect_groups(X, y, ids=table.get("id"), feature_names=tuple(X))) == len(y)


@pytest.mark.parametrize("id_format", ["oil{:02}-{}", "S{}_rep{}", "lot {}.{}", "a{} ({})", "{}"])
def test_find_replicates_uses_ids_when_values_are_independent(id_format):
    X, y = make_blobs((30, 30))
    order = np.random.default_rng(0).permutation(60)
    ids = [id_format.format(row // 3, row % 3 + 1) for row in order]
    assert is_same_partition(detect_groups(X, y[order], ids=ids), order // 3)


def test_find_replicates_accepts_many_scans_of_few_units():
    X, y = make_blobs((150, 150))
    ids = [f"P{row // 25:02}_{row % 25 + 1}" for row in range(300)]
    assert is_same_partition(detect_groups(X, y, ids=ids), np.arange(300) // 25)


@pytest.mark.parametrize("class_size", [5, 40, 150])
def test_find_replicates_ignores_samples_numbered_within_a_class(class_size):
    X, y = make_blobs((class_size, class_size))
    ids = [f"{name}_{index + 1}" for name in ("control", "treated") for index in range(class_size)]
    assert count_groups(detect_groups(X, y, ids=ids)) == 2 * class_size


@pytest.mark.parametrize(("column_count", "noise_std"), [(2000, 0.3), (2000, 1.5), (30, 0.2), (4, 0.01)])
def test_find_replicates_recovers_shuffled_groups_of_unequal_size(column_count, noise_std):
    rng = np.random.default_rng(0)
    groups = rng.permutation(np.repeat(np.arange(30), rng.integers(1, 6, 30)))
    X = rng.normal(size=(30, column_count))[groups] + noise_std * rng.normal(size=(len(groups), column_count))
    assert is_same_partition(detect_groups(X, groups % 2), groups)


@pytest.mark.parametrize("column_count", [1, 2, 3, 10, 500])
def test_find_replicates_rarely_groups_independent_rows(column_count):
    false_detection_count = 0
    for class_size in range(6, 56):
        X, y = make_blobs((class_size, class_size), column_count, seed=class_size)
        false_detection_count += count_groups(detect_groups(X, y)) < len(y)
    assert false_detection_count <= 1


@pytest.mark.parametrize("class_sizes", [(5, 5), (6, 6), (4,) * 10, (3, 3, 3, 3, 30)])
def test_find_replicates_does_not_group_small_compact_classes(class_sizes):
    X, y = make_blobs(class_sizes, feature_count=50, separation=60)
    assert count_groups(detect_groups(X, y)) == len(y)


def test_find_replicates_recovers_groups_inside_small_compact_classes():
    X, y = make_blobs((3, 3, 3, 3), feature_count=50, separation=60)
    X, y, groups = make_replicates(X, y, replicate_count=2, noise_std=0.1)
    order = np.random.default_rng(0).permutation(len(y))
    codes = detect_groups(X[order], y[order])
    assert len(set(zip(codes, groups[order], strict=True))) == 12
    assert all(len(set(codes[y[order] == label])) > 1 for label in range(4))


def test_find_replicates_groups_duplicates_unless_chance_explains_them():
    X, y = make_blobs()
    X[31] = X[2]
    codes = detect_groups(X, y)
    assert codes[31] == codes[2]
    assert count_groups(codes) == 39
    bits = np.random.default_rng(0).integers(0, 2, (40, 3))
    assert count_groups(detect_groups(bits, y)) == 40


@pytest.mark.parametrize("is_shuffled", [False, True])
@pytest.mark.parametrize("group_sizes", [[7], [10], [12], [20], [3, 8, 5, 10], [1, 1, 1, 3]])
def test_find_replicates_recovers_large_and_occasional_groups(group_sizes, is_shuffled):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(20), np.resize(group_sizes, 20))
    if is_shuffled:
        groups = rng.permutation(groups)
    X = rng.normal(size=(20, 100))[groups] + 0.1 * rng.normal(size=(len(groups), 100))
    assert is_same_partition(detect_groups(X, groups % 2), groups)


@pytest.mark.parametrize(("n_classes", "class_size"), [(20, 8), (15, 10), (20, 24), (12, 30), (20, 25)])
def test_find_replicates_ignores_the_periodicity_of_sorted_classes(n_classes, class_size):
    for seed in range(5):
        X, y = make_blobs((class_size,) * n_classes, feature_count=30, separation=8, seed=seed)
        assert count_groups(detect_groups(X, y)) == len(y)


def test_find_replicates_ignores_batches_with_both_classes():
    X, _ = make_blobs((12,) * 10, feature_count=30, separation=30)
    assert count_groups(detect_groups(X, np.arange(120) % 2)) == 120
