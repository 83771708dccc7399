"""The checker accepts valid certificates and rejects all others."""

import ast
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import decisionplane as dp
from decisionplane.separability import checker
from tests.helpers.public_tables import IRIS, SETOSA, VERSICOLOR, WINE
from tests.helpers.synthetic_data import XOR

TEST_DIRECTORY = Path(__file__).parent


@pytest.fixture
def verify_document(tmp_path):
    """Return a function that writes a certificate from a dict and verifies it on `X` and `y`."""

    def write_and_verify(document, X, y):
        path = tmp_path / "certificate.json"
        path.write_text(json.dumps(document))
        return dp.verify_certificate(path, X, y)

    return write_and_verify


def make_certificate(X, y):
    return json.loads(dp.check_separability(X, y).to_json())


def test_checker_is_short_and_independent():
    source = Path(checker.__file__).read_text()
    imports = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Import | ast.ImportFrom)]
    assert {node.module for node in imports} == {"collections.abc", "decimal", "operator", "typing", "flint"}
    assert len(source.splitlines()) < 80


@pytest.mark.parametrize(("name", "X", "y"), [("planes", *WINE), ("witness", *IRIS)])
def test_verify_accepts_format_1(name, X, y):
    assert dp.verify_certificate(TEST_DIRECTORY / f"format_1_{name}.json", X, y)
    assert not dp.verify_certificate(TEST_DIRECTORY / f"format_1_{name}.json", X, y[::-1])


@pytest.mark.parametrize(("X", "y"), [SETOSA, VERSICOLOR, WINE])
def test_verify_ignores_order_of_rows_and_named_columns(X, y, verify_document):
    frame = pd.DataFrame(X).add_prefix("v")
    assert verify_document(make_certificate(frame, y), frame.iloc[::-1, ::-1], y[::-1])


def test_verify_names_sample_with_changed_label(verify_document):
    X, y = SETOSA
    result = verify_document(make_certificate(X, y), X, np.where(np.arange(100) == 70, 1, y))
    assert not result
    assert "sample '71'" in result.reason


def test_verify_rejects_sample_exactly_on_plane(verify_document):
    X = np.array([[0.1, 0.1], [0.1, 0.2]])
    y = [0, 1]
    document = make_certificate(X, y)
    document["planes"][1] |= {"weights": ["1", "1"], "offset": "-0.3"}
    assert X[1].sum() - 0.3 > 0  # A floating-point check would accept it.
    assert not verify_document(document, X, y)
    document["planes"][1]["offset"] = "-0." + "2" + "9" * 40
    assert verify_document(document, X, y)


@pytest.mark.parametrize("offset", ["NaN", "Infinity", "1e999999999", "1/2", "", None, [1]])
def test_verify_rejects_invalid_numbers(offset, verify_document):
    document = make_certificate(*SETOSA)
    document["planes"][1]["offset"] = offset
    assert not verify_document(document, *SETOSA)


@pytest.mark.parametrize(
    "corrupt_document",
    [
        lambda document: document["planes"].pop(),
        lambda document: document["planes"].clear(),
        lambda document: document["planes"][1]["weights"].pop(),
        lambda document: document["planes"][1].update(weights=["0"] * 4, offset="0"),
        lambda document: document["planes"].append(document["planes"][0] | {"class": "other", "offset": "-1e9"}),
        lambda document: document.update(verdict="not_separable"),
        lambda document: document.update(verdict="undecided"),
        lambda document: document.update(planes="none"),
    ],
)
def test_verify_rejects_corrupted_planes(corrupt_document, verify_document):
    document = make_certificate(*SETOSA)
    corrupt_document(document)
    assert not verify_document(document, *SETOSA)


@pytest.mark.parametrize(
    "corrupt_document",
    [
        lambda document: document["witness"].pop(),
        lambda document: document["witness"].clear(),
        lambda document: document["witness"][0]["values"].__setitem__(0, "1.0000001"),
        lambda document: document["witness"][0].update(rival=document["witness"][0]["class"]),
        lambda document: document["witness"][0].update(rival="nobody"),
        lambda document: document.update(witness=[document["witness"][0]] * 2),
        lambda document: document.update(witness=[document["witness"][0] | {"rival": document["witness"][0]["class"]}]),
        lambda document: document.update(verdict="separable"),
    ],
)
def test_verify_rejects_corrupted_witness(corrupt_document, verify_document):
    document = make_certificate(*XOR)
    corrupt_document(document)
    assert not verify_document(document, *XOR)


@pytest.mark.parametrize("seed", range(30))
def test_verify_rejects_witness_from_separable_classes(seed, verify_document):
    X, y = SETOSA
    rows = np.random.default_rng(seed).choice(100, 6, replace=False)
    witness = [{"class": str(y[row]), "rival": str(-y[row]), "values": list(map(str, X[row]))} for row in rows]
    assert not verify_document(make_certificate(*VERSICOLOR) | {"witness": witness}, X, y)


def test_verify_rejects_witness_for_different_columns(verify_document):
    X, y = XOR
    frame = pd.DataFrame(X, columns=["a", "b"])
    document = make_certificate(frame, y)
    assert "'ab'" in verify_document(document, frame.assign(ab=frame.a * frame.b), y).reason
    assert "lacks 1 column" in verify_document(document, frame[["a"]], y).reason


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"format": "other"}, "not a decisionplane certificate"),
        ({"format_version": 3}, "Upgrade"),
        ({"label": 3}, "damaged"),
    ],
)
def test_verify_raises_for_invalid_header(overrides, message, verify_document):
    with pytest.raises(dp.InputError, match=message):
        verify_document(make_certificate(*XOR) | overrides, *XOR)
