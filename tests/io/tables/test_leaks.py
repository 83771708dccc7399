"""Serial numbers, saved indices and outcomes at the edges of a table."""

import numpy as np
import pandas as pd
import pytest

import decisionplane as dp
from tests.helpers.metadata_tables import (
    IS_CASE,
    ROW_COUNT,
    build_class_column,
    draw_concentrations,
    draw_descriptors,
    draw_metadata,
    get_metadata_names,
    read_frames,
    write_frames,
)


@pytest.mark.parametrize("kind", ["potency", "stage"])
@pytest.mark.parametrize("seed", range(3))
def test_outcome_and_serial_number_beside_descriptors_are_set_aside(tmp_path, kind, seed):
    rng = np.random.default_rng(seed)
    descriptors = draw_descriptors(rng)
    serial_numbers = pd.DataFrame({"uid": np.sort(rng.permutation(ROW_COUNT + 9)[:ROW_COUNT])})
    data = read_frames(tmp_path, build_class_column(), draw_metadata(rng)[[kind]], descriptors, serial_numbers)
    assert data.feature_names == tuple(descriptors)
    assert sorted(get_metadata_names(data)) == [kind, "uid"]
    assert any("outcome" in note and f"'{kind}'" in note and 'features="none"' in note for note in data.notes)


def test_outcome_is_found_with_labels_from_another_file_and_with_unlabelled_rows(tmp_path):
    rng = np.random.default_rng(0)
    descriptors = draw_descriptors(rng)
    labels = build_class_column()
    labels.loc[:5, "class"] = "unknown"
    labels_path = write_frames(tmp_path, labels).rename(tmp_path / "labels.csv")
    data = read_frames(tmp_path, descriptors, draw_metadata(rng)[["potency"]], labels=labels_path)
    assert data.feature_names == data.unlabelled.feature_names == tuple(descriptors)


@pytest.mark.parametrize("marker_index", [0, 3, 30, 59])
@pytest.mark.parametrize("has_pattern", [True, False])
def test_perfect_marker_in_a_block_stays_a_feature(tmp_path, marker_index, has_pattern):
    rng = np.random.default_rng(marker_index)
    block = draw_concentrations(rng, [f"V{index}" for index in range(60)] if has_pattern else None)
    block.iloc[:, marker_index] = np.exp(3 + 0.3 * (rng.normal(size=ROW_COUNT) + 7 * IS_CASE)).round(3)
    assert read_frames(tmp_path, build_class_column(), block).feature_names == tuple(block)


def test_perfect_marker_among_few_analytes_stays_a_feature(tmp_path):
    rng = np.random.default_rng(0)
    analytes = draw_concentrations(rng, column_count=5)
    analytes.iloc[:, -1] = rng.normal(size=ROW_COUNT) + 8 * IS_CASE
    assert read_frames(tmp_path, build_class_column(), analytes).feature_names == tuple(analytes)


@pytest.mark.parametrize("name", ["Unnamed: 0", "index", "level_0", "__index_level_0__"])
def test_saved_index_of_a_subset_is_not_a_feature(tmp_path, name):
    rng = np.random.default_rng(0)
    index = pd.DataFrame({name: rng.permutation(50_000)[:ROW_COUNT]})
    analytes = draw_concentrations(rng, column_count=2)
    assert read_frames(tmp_path, index, analytes, build_class_column()).feature_names == tuple(analytes)


@pytest.fixture(params=["block", "descriptors", "structures"])
def leaking_table(request, tmp_path):
    """Return the path of a table that its column "potency" separates."""
    rng = np.random.default_rng(0)
    if request.param == "block":
        frames = [draw_concentrations(rng, [f"V{index}" for index in range(12)])]
    else:
        frames = [draw_descriptors(rng, 9)]
    if request.param == "structures":
        frames[0].iloc[:, 0] = np.arange(ROW_COUNT) % 7 * 14.5
        frames.append(pd.DataFrame({"smiles": ["C" * (row % 7 + 1) for row in range(ROW_COUNT)]}))
    return write_frames(tmp_path, build_class_column(), draw_metadata(rng)[["potency"]], *frames)


@pytest.mark.parametrize(("features", "expected"), [((), "not_separable"), ("none", "separable")])
def test_certificate_verifies_with_or_without_the_search(leaking_table, tmp_path, features, expected):
    result = dp.check_separability(dp.read(leaking_table, features=features))
    assert result.verdict == expected
    result.save(tmp_path / "proof.json")
    assert dp.verify_certificate(tmp_path / "proof.json", leaking_table)
    frame = pd.read_csv(leaking_table)
    frame.sample(frac=1, axis=1, random_state=0).to_csv(leaking_table, index=False)
    assert dp.verify_certificate(tmp_path / "proof.json", leaking_table)


def test_model_that_uses_a_metadata_column_still_predicts(leaking_table):
    training_data = dp.read(leaking_table, features="none")
    model = dp.study(training_data, method="lda", recipe="autoscale", permutations=19, repeats=1).model
    data = dp.read(leaking_table, model=model)
    assert data.feature_names[0] == "potency"
    assert model.predict(data).tolist() == model.predict(training_data).tolist()
