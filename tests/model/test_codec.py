"""The codec's key table, and compatibility with stored model files of every format version."""

import json
import re
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import decisionplane as dp
from decisionplane.model.codec import _FORMAT_BY_KIND, _FORMAT_BY_TYPE, _FORMATS
from decisionplane.model.kernels import Kernel
from tests.helpers.oracles import compute_kernel_matrix

FIXTURE_DIRECTORY = Path(__file__).parent
# The Manhattan backend is a function, which the loading process selects.
UNSTORED_FIELDS_BY_TYPE = {Kernel: ["compute_manhattan_distances"]}
IRIS_MODEL_NAMES = [
    "tree",
    "against_rest",
    "vote",
    "dag",
    "kernel_vote",
    "proximal",
    "sum",
    "thick",
    "pieces",
    "committee",
    "layers",
    "radial",
    "regions",
    "fuzzy_cells",
    "column_tree",
    "neighbours",
    "gaussians",
    "class_limits",
    "influence",
]


@pytest.mark.parametrize("kind", _FORMAT_BY_KIND)
def test_key_table_covers_every_field_once(kind):
    _, component_type, attribute_by_key = _FORMAT_BY_KIND[kind]
    covered_names = [*attribute_by_key.values(), *UNSTORED_FIELDS_BY_TYPE.get(component_type, [])]
    assert sorted(covered_names) == sorted(field.name for field in fields(component_type))
    assert "kind" not in attribute_by_key


def test_key_table_has_unique_kinds_and_types():
    assert len(_FORMAT_BY_KIND) == len(_FORMAT_BY_TYPE) == len(_FORMATS)


def test_stored_files_cover_every_kind_and_reproduce_their_scores():
    stored_kinds = set()
    for path in FIXTURE_DIRECTORY.glob("format_*.json"):
        text = path.read_text()
        stored_kinds.update(re.findall(r'"kind": "(\w+)"', text))
        self_test = json.loads(text)["self_test"]
        scores = dp.load_model(path).rule.compute_scores(np.array(self_test["inputs"]))
        assert_allclose(scores, self_test["scores"], rtol=1e-8, atol=1e-12)
    assert stored_kinds == set(_FORMAT_BY_KIND)


def test_format_1_linear_model_matches_documented_formula():
    model = dp.load_model(FIXTURE_DIRECTORY / "format_1.json")
    # The scaled row is (1, -1), and its scores are -(1 * 3 - 1 * 4 + 0.5) and the negative of that.
    # The weights of the two classes differ by (6, 8).
    assessment = model.assess([[3.0, 6.0]])
    assert assessment.predicted[0] == "low"
    assert assessment.score[0] == 0.5
    assert assessment.distance[0] == 0.1


def test_format_1_transforms_reproduce_stored_scores():
    path = FIXTURE_DIRECTORY / "format_1_every_step.json"
    model = dp.load_model(path)
    self_test = json.loads(path.read_text())["self_test"]
    assert len({type(transform) for transform in model.rule.transforms}) == 11
    assert_allclose(model.rule.compute_scores(np.array(self_test["inputs"])), self_test["scores"], rtol=1e-9)


def test_format_1_subspace_model_predicts_both_classes():
    model = dp.load_model(FIXTURE_DIRECTORY / "format_1_span.json")
    assert model.predict([[0, 1, 0, 0, 2], [5, 5, 4, 0, 0]]).tolist() == [0, 1]


@pytest.mark.parametrize("name", IRIS_MODEL_NAMES)
def test_format_1_predictor_classifies_iris_petals(name):
    model = dp.load_model(FIXTURE_DIRECTORY / f"format_1_{name}.json")
    assert model.predict([[1.5, 0.2], [4.2, 1.3], [6, 2.2]]).tolist() == [0, 1, 2]


@pytest.mark.parametrize("kernel_name", ["linear", "poly", "rbf", "laplacian", "tanimoto", "minmax", "precomputed"])
def test_format_1_kernel_regression_matches_documented_formula(kernel_name):
    path = FIXTURE_DIRECTORY / f"format_1_regression_{kernel_name}.json"
    expansion = json.loads(path.read_text())["rule"]["rule"]["expansion"]
    kernel = expansion["kernel"]
    vectors = np.array(expansion["vectors"])
    X = np.array([[1.0, 2, 0.5], [0, 3, 1]])
    if kernel_name == "precomputed":
        kernel_matrix = X[:, vectors[:, 0]]
    else:
        rows = X - kernel["centre"] if kernel_name == "linear" else X
        kernel_matrix = compute_kernel_matrix(
            kernel_name, rows, vectors, gamma=kernel["gamma"], degree=kernel["degree"], coef0=kernel["coef0"]
        )
    expected = (kernel_matrix @ expansion["weights"] + expansion["offsets"])[:, 0]
    assert_allclose(dp.load_model(path).predict(X), expected)


def test_format_2_reject_option_reproduces_statuses():
    model = dp.load_model(FIXTURE_DIRECTORY / "format_2_guarded.json")
    assessment = model.assess([[1.5, np.nan], [4.2, 1.3], [4.85, 1.62], [600, 220]])
    assert assessment.status.tolist()[1:] == ["accepted", "too_close", "outside_domain"]
    assert assessment.predicted[1] == 1
    assert assessment.reason[0] != ""


def test_format_3_domain_with_a_view_reproduces_statuses():
    model = dp.load_model(FIXTURE_DIRECTORY / "format_3_view.json")
    X = np.c_[[[10, 20, 30], [2, 4, 6], [1000, 2000, 3000], [30, 20, 10]], np.full((4, 17), 1e6)]
    assert model.assess(X).status.tolist() == ["accepted", "accepted", "outside_domain", "outside_domain"]


def test_format_3_fingerprint_domain_reproduces_statuses():
    model = dp.load_model(FIXTURE_DIRECTORY / "format_3_fingerprints.json")
    X = 1.0 * (np.arange(64) // 6 == np.arange(3)[:, None])
    assert model.assess(X).status.tolist() == ["accepted", "accepted", "outside_domain"]
