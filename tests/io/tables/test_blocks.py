"""Numeric columns that stand apart from the block of measurements."""

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets

import decisionplane as dp
from tests.helpers.metadata_tables import (
    ROW_COUNT,
    build_class_column,
    draw_concentrations,
    draw_descriptors,
    draw_metadata,
    draw_word,
    get_metadata_names,
    read_frames,
)
from tests.helpers.public_tables import CLASSIFICATION_TABLES, get_shared_table_path, read_shared_frame

NAME_MAKERS = {
    "xcms": lambda index: f"M{100 + index // 4}T{30 + index}",
    "mass_and_time": lambda index: f"{123.4567 + 7.1 * index:.4f}_{index % 9}.6",
    "numbered": lambda index: f"V{index + 1}",
    "wavelengths": lambda index: str(900 + 2 * index),
    "accessions": lambda index: f"HMDB{123 + 17 * index:07}",
    "families": lambda index: f"{'pos' if index % 2 else 'neg'}_{index}",
}
METADATA_KINDS = list(draw_metadata(np.random.default_rng(0)))


def arrange_frames(position, metadata, block):
    labels = build_class_column()
    return {
        "before": (labels, metadata, block),
        "after": (labels, block, metadata),
        "apart": (metadata, labels, block),
    }[position]


@pytest.mark.parametrize("position", ["before", "after", "apart"])
@pytest.mark.parametrize("naming", [*NAME_MAKERS, "free_text"])
@pytest.mark.parametrize("block_size", [10, 40])
def test_many_metadata_columns_are_set_aside(tmp_path, position, naming, block_size):
    rng = np.random.default_rng(block_size)
    if naming == "free_text":
        block = draw_concentrations(rng, column_count=20 + block_size)
    else:
        block = draw_concentrations(rng, list(map(NAME_MAKERS[naming], range(block_size))))
    metadata = draw_metadata(rng).rename(columns=lambda _: draw_word(rng))
    data = read_frames(tmp_path, *arrange_frames(position, metadata, block))
    assert data.feature_names == tuple(block)
    assert get_metadata_names(data) == list(metadata)
    assert all(name in " ".join(data.notes) for name in metadata)


@pytest.mark.parametrize("kind", METADATA_KINDS)
@pytest.mark.parametrize("is_named", [True, False])
def test_single_metadata_column_is_set_aside(tmp_path, kind, is_named):
    rng = np.random.default_rng(1)
    block = draw_concentrations(rng, [f"feature_{index}" for index in range(12)] if is_named else None)
    metadata = draw_metadata(rng)[[kind]].rename(columns={kind: "zork"})
    data = read_frames(tmp_path, build_class_column(), metadata, block)
    assert data.feature_names == tuple(block)
    assert data.metadata[0].numbers == pytest.approx(metadata["zork"].to_numpy())


def test_numbered_metadata_columns_are_not_a_family_of_measurements(tmp_path):
    rng = np.random.default_rng(0)
    block = draw_concentrations(rng, [f"V{index}" for index in range(10)])
    metadata = draw_metadata(rng).set_axis([f"extra{index}" for index in range(11)], axis=1)
    assert read_frames(tmp_path, build_class_column(), metadata, block).feature_names == tuple(block)


def test_empty_and_constant_columns_do_not_affect_the_search(tmp_path):
    rng = np.random.default_rng(0)
    block = draw_concentrations(rng, [f"V{index}" for index in range(20)]).round()
    block["V3"] = 0
    trailing_separator = pd.DataFrame({"": [""] * ROW_COUNT})
    assert read_frames(tmp_path, build_class_column(), block, trailing_separator).notes == ()
    metadata = draw_metadata(rng)[["smoker", "hospital", "stage"]]
    data = read_frames(tmp_path, build_class_column(), metadata, block, trailing_separator)
    assert data.feature_names == tuple(block)
    assert get_metadata_names(data) == list(metadata)


def test_identified_peaks_beside_numbered_ones_stay_features(tmp_path):
    rng = np.random.default_rng(0)
    block = draw_concentrations(
        rng, [*(draw_word(rng) for _ in range(8)), *(f"Unknown {index}" for index in range(60))]
    )
    data = read_frames(tmp_path, build_class_column(), draw_metadata(rng)[["age", "smoker"]], block)
    assert data.feature_names == tuple(block)


@pytest.mark.parametrize("seed", range(5))
def test_tables_without_metadata_or_without_a_block_keep_every_feature(tmp_path, seed):
    rng = np.random.default_rng(seed)
    few_analytes = pd.concat([draw_metadata(rng)[["age", "smoker"]], draw_concentrations(rng, column_count=6)], axis=1)
    for frame in (draw_concentrations(rng), draw_descriptors(rng), few_analytes):
        data = read_frames(tmp_path, build_class_column(), frame)
        assert (data.feature_names, data.notes) == (tuple(frame), ())


def test_features_option_overrides_the_search(tmp_path):
    rng = np.random.default_rng(0)
    block = draw_concentrations(rng, [f"V{index}" for index in range(12)])
    frames = (build_class_column(), draw_metadata(rng)[["age", "potency"]], block)
    assert read_frames(tmp_path, *frames, features="none").feature_names == ("age", "potency", *block)
    data = read_frames(tmp_path, *frames, features=["age", "V0..V9"])
    assert data.feature_names == ("age", *block.columns[:10])
    assert get_metadata_names(data) == ["potency"]


@pytest.mark.parametrize("has_descriptors", [True, False])
def test_ten_columns_beside_structures_are_descriptors_only_if_related_to_them(tmp_path, has_descriptors):
    rng = np.random.default_rng(0)
    carbon_counts = rng.integers(1, 30, ROW_COUNT)
    structures = pd.DataFrame({"smiles": ["C" * count + "O" for count in carbon_counts]})
    columns = draw_descriptors(rng, 12)
    if has_descriptors:
        columns.iloc[:, 0] = 14.0 * carbon_counts + 18
    data = read_frames(tmp_path, build_class_column(), structures, columns)
    assert (data.feature_names == tuple(columns)) == has_descriptors
    assert get_metadata_names(data) == (["smiles"] if has_descriptors else list(columns))


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits"])
def test_bundled_tables_keep_every_feature(tmp_path, name):
    frame = getattr(datasets, f"load_{name}")(as_frame=True).frame
    frame.to_csv(tmp_path / "table.csv", index=False)
    for classes in ((), ("0", "1")):
        assert dp.read(tmp_path / "table.csv", label="target", classes=classes).feature_names == tuple(frame)[:-1]


@pytest.mark.slow
@pytest.mark.parametrize("name", [*CLASSIFICATION_TABLES, "cachexia_nmr", "cox2_descriptors", "oslo_plants_elements"])
def test_shared_tables_keep_every_feature(name):
    X, _, _ = read_shared_frame(name)
    assert dp.read(get_shared_table_path(name)).feature_names == tuple(X)
