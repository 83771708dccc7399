"""Saving and loading of model files, and detection of damaged ones."""

import hashlib
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer, StandardScaler

import decisionplane as dp
from tests.helpers.commands import run_command
from tests.helpers.synthetic_data import make_spectra

X, y = make_spectra()
FIXTURE_DIRECTORY = Path(__file__).parent
EDITED_VALUES = [None, 7, "text", [7], {"key": 7}, True, float("nan"), 10**400]
TRANSFORMERS = [
    dp.Centre(),
    dp.Pareto(),
    dp.LogScale(),
    dp.RankScale(),
    dp.SNV(),
    dp.MSC(),
    dp.SumNormalise(),
    dp.PQN(),
    dp.Impute(),
    dp.PCA(4),
    dp.SavitzkyGolay(7, 2, 1),
    dp.AxisRange(1010, 1080),
    StandardScaler(),
]


@pytest.mark.parametrize("transformer", TRANSFORMERS, ids=repr)
def test_saved_model_reproduces_transformer(transformer, tmp_path):
    pipeline = make_pipeline(transformer, dp.FisherLDA(shrinkage=0.1)).fit(X, np.array(["Öl", "007"])[y])
    dp.to_model(pipeline).save(tmp_path / "model.json")
    model = dp.load_model(tmp_path)
    X_new = 1.1 * X - 0.6
    assert_array_equal(model.predict(X_new), pipeline.predict(X_new))

    batch_distances = model.assess(X_new.iloc[:, ::-1]).distance
    expected_distances = np.abs(pipeline[-1].signed_distance(pipeline[0].transform(X_new)))
    assert_allclose(batch_distances, expected_distances, rtol=1e-12)
    single_row_distances = [model.assess(X_new[row : row + 1]).distance[0] for row in range(40)]
    assert_allclose(single_row_distances, batch_distances, rtol=1e-9)


def test_saved_self_test_contains_no_training_value(tmp_path):
    path = tmp_path / "model.json"
    dp.study(X, y, permutations=19).model.save(path)
    self_test_inputs = np.array(json.loads(path.read_text())["self_test"]["inputs"])
    assert len(self_test_inputs) == 3
    assert not np.isin(self_test_inputs, X).any()


def test_to_model_rejects_unsupported_transformer():
    pipeline = make_pipeline(QuantileTransformer(n_quantiles=9), dp.PLSDA()).fit(X, y)
    with pytest.raises(dp.InputError, match="QuantileTransformer cannot be saved"):
        dp.to_model(pipeline)


@pytest.mark.parametrize(
    ("corrupt_document", "expected_message"),
    [
        (lambda document: document.update(format_version=4), "format version 4"),
        (lambda document: document.pop("format"), "not a decisionplane model"),
        (lambda document: document.pop("rule"), "'rule' is missing"),
        (lambda document: document["classes"].reverse(), "checksum"),
        (lambda document: document["rule"]["rule"]["weights"].reverse(), "checksum"),
        (lambda document: document["self_test"]["scores"].reverse(), "checksum"),
        (lambda document: document["about"].update(balanced_accuracy=0.99), "checksum"),
        (lambda document: document.update(format_version=2), "checksum"),
        (lambda document: document["self_test"].update(inputs=[]), "damaged"),
        (lambda document: document.update(about=3), "damaged"),
    ],
)
def test_load_model_rejects_damaged_file(model_path, corrupt_document, expected_message):
    document = json.loads(model_path.read_text())
    corrupt_document(document)
    model_path.write_text(json.dumps(document))
    with pytest.raises(dp.InputError, match=expected_message):
        dp.load_model(model_path)


def test_load_model_rejects_every_changed_byte_that_affects_predictions(model_path):
    original_bytes = model_path.read_bytes()
    expected_distances = dp.load_model(model_path).assess(X).distance
    rng = np.random.default_rng(0)
    offsets = rng.integers(len(original_bytes), size=300)
    replacements = rng.choice(list(b'019-e",]x\xff'), 300)
    rejection_count = 0
    for offset, byte in zip(offsets, replacements, strict=True):
        model_path.write_bytes(original_bytes[:offset] + bytes([byte]) + original_bytes[offset + 1 :])
        try:
            assert_array_equal(dp.load_model(model_path).assess(X).distance, expected_distances)
        except dp.InputError:
            rejection_count += 1
    assert rejection_count > 150


def compute_documented_checksum(document):
    entries = {key: value for key, value in document.items() if key != "checksum"}
    return hashlib.sha256(json.dumps(entries, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def generate_edits(value, key_path=()):
    """Yield the path of each key and of each list's first item in `value`, with copies in which it is replaced."""
    keys = value if isinstance(value, dict) else range(min(len(value), 1)) if isinstance(value, list) else ()
    for key in keys:
        item_path = (*key_path, key)
        edits = [(item_path, item) for item in EDITED_VALUES if json.dumps(item) != json.dumps(value[key])]
        for edited_path, item in [*edits, *generate_edits(value[key], item_path)]:
            edited_value = value.copy()
            edited_value[key] = item
            yield edited_path, edited_value


def load_document(document, directory):
    (directory / "edited.json").write_text(json.dumps(document))
    return dp.load_model(directory / "edited.json")


@pytest.fixture
def study_document():
    """Return the format 3 document of a study's model that has every key of `about`."""
    model = dp.load_model(FIXTURE_DIRECTORY / "format_2_guarded.json")
    metadata = {**model.metadata, "label": "species", "substructure": "Br", "target": "1"}
    return json.loads(replace(model, metadata=metadata).to_json())


def test_checksum_matches_documented_formula(study_document):
    assert study_document["format_version"] == 3
    assert study_document["checksum"] == compute_documented_checksum(study_document)


def test_format_3_rejects_every_edit(study_document, tmp_path):
    for _, document in generate_edits(study_document):
        with pytest.raises(dp.InputError, match=r"edited\.json"):
            load_document(document, tmp_path)


def test_format_3_accepts_reformatted_file_with_custom_metadata(model_path):
    replace(dp.load_model(model_path), metadata={"wells": {10: "Öl", 9: None}}).save(model_path)
    document = json.loads(model_path.read_text())
    model_path.write_text(json.dumps(dict(reversed(document.items())), indent=4, ensure_ascii=False), encoding="utf-8")
    assert dp.load_model(model_path).metadata == {"wells": {"10": "Öl", "9": None}}


def test_self_test_rejects_other_scores_with_valid_checksum(study_document, tmp_path):
    study_document["self_test"]["scores"].reverse()
    study_document["checksum"] = compute_documented_checksum(study_document)
    with pytest.raises(dp.InputError, match="self-test"):
        load_document(study_document, tmp_path)


def test_edit_with_valid_checksum_fails_on_loading_or_not_at_all(study_document, tmp_path):
    rejected_paths = set()
    for key_path, document in generate_edits(study_document):
        document["checksum"] = compute_documented_checksum(document)
        try:
            model = load_document(document, tmp_path)
        except dp.InputError:
            rejected_paths.add(key_path)
        else:
            assert len(model.assess([[4.2, 1.3], [np.nan, 1], [600, 220]]).status) == 3
    assert {("rule", "domain", "limit"), ("rule", "width"), ("input", "shape")} <= rejected_paths


@pytest.mark.parametrize("name", ["format_1.json", "format_2_guarded.json"])
def test_earlier_format_rejects_edit_or_predicts_as_before(name, study_document, tmp_path):
    original = json.loads((FIXTURE_DIRECTORY / name).read_text()) | {"about": study_document["about"]}
    rows = original["self_test"]["inputs"]
    expected_scores = load_document(original, tmp_path).assess(rows).score
    accepted_edits = []
    for key_path, document in generate_edits(original):
        try:
            model = load_document(document, tmp_path)
        except dp.InputError:
            continue
        assert_array_equal(model.assess(rows).score, expected_scores)
        accepted_edits.append((key_path, model.metadata))
    assert [about["label"] for path, about in accepted_edits if path == ("about", "label")] == ["text"]
    assert [about["usual_reach"] for path, about in accepted_edits if path == ("about", "usual_reach")] == [7]
    assert not {path[0] for path, _ in accepted_edits} & {"classes", "features", "input", "rule", "checksum"}


@pytest.mark.parametrize(
    ("key", "value", "expected_message"),
    [
        ("usual_reach", None, "'about.usual_reach' must be a finite number; got null"),
        ("label", 3, "'about.label' must be a string; got 3"),
    ],
)
def test_predict_command_names_entry_of_wrong_type(key, value, expected_message, tmp_path):
    path = Path(shutil.copy(FIXTURE_DIRECTORY / "format_2_guarded.json", tmp_path / "model.json"))
    document = json.loads(path.read_text())
    document["about"][key] = value
    path.write_text(json.dumps(document))
    (tmp_path / "new.csv").write_text("x1,x2\n4.2,1.3\n")
    process = run_command("predict", "model.json", "new.csv", cwd=tmp_path)
    assert process.returncode == 2
    assert expected_message in process.stderr
