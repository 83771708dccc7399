"""Reading and writing of the model file, which docs/model-format.md specifies."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from decisionplane._version import __version__
from decisionplane.data.schema import Schema
from decisionplane.exceptions import InputError
from decisionplane.model.codec import decode_component, encode_component
from decisionplane.model.entry_types import check_entry_types
from decisionplane.model.predictors.base import Predictor
from decisionplane.utils.arrays import Floats, Labels
from decisionplane.utils.json_documents import format_document, read_document, to_json_value

MODEL_FILE_NAME = "model.json"
FORMAT_NAME = "decisionplane-model"
FORMAT_VERSION = 3
_REQUIRED_KEYS = ("format_version", "about", "classes", "features", "rule", "self_test", "checksum")
# The checksum of a later version covers every key.
_CHECKSUM_KEYS_BY_VERSION = {1: ("classes", "features", "rule"), 2: ("classes", "features", "rule", "input")}
# Relative to the largest score. It allows for another machine's rounding; the checksum detects small edits.
_SELF_TEST_TOLERANCE = 1e-6


class ModelContents(NamedTuple):
    """The values stored in a model file, in the order of the fields of `Model`."""

    predictor: Predictor
    classes: Labels
    feature_names: tuple[str, ...] | None
    self_test_inputs: Floats
    metadata: Mapping[str, Any]
    schema: Schema


def serialize_model(contents: ModelContents) -> str:
    """Return the JSON text of the model file for `contents`, including its self-test and checksum."""
    document = {
        "format": FORMAT_NAME,
        "format_version": FORMAT_VERSION,
        "written_by": f"decisionplane {__version__}",
        # The round trip converts keys to strings, so that the checksum sorts them as it will after loading.
        "about": json.loads(json.dumps(dict(contents.metadata))),
        "classes": contents.classes.tolist(),
        "features": contents.feature_names,
        "input": _encode_schema(contents.schema),
        "holds_training_rows": contents.predictor.stores_training_rows,
        "rule": encode_component(contents.predictor),
        "self_test": {
            "inputs": contents.self_test_inputs.tolist(),
            "scores": contents.predictor.compute_scores(contents.self_test_inputs).tolist(),
        },
    }
    document["checksum"] = _compute_checksum(document)
    return format_document(document)


def read_contents(path: Path) -> ModelContents:
    """Return the verified contents of the model file at `path`, or raise `InputError` if it is invalid."""
    document = read_document(
        path, FORMAT_NAME, FORMAT_VERSION, document_kind="model", hint="Give the model.json that a study wrote."
    )
    try:
        return _decode_document(document)
    except InputError as error:
        detail = str(error)
    except KeyError as error:
        detail = f"the entry {error} is missing"
    except ArithmeticError, AttributeError, IndexError, RecursionError, TypeError, ValueError:
        detail = "its entries are inconsistent"
    raise InputError(f"{path} is damaged: {detail}. Restore it from a copy, or run the study again.")


def _decode_document(document: dict[str, Any]) -> ModelContents:
    """Return the contents of a parsed model file, after verifying its types, checksum and self-test."""
    for key in _REQUIRED_KEYS:
        if key not in document:
            raise KeyError(key)
    check_entry_types(document)
    if document["checksum"] != _compute_checksum(document):
        raise InputError("its checksum does not match, so it was changed after it was saved")
    predictor = decode_component(document["rule"])
    classes = np.array(document["classes"])
    feature_names = document["features"]
    inputs = np.array(document["self_test"]["inputs"], dtype=float)
    expected_scores = np.array(document["self_test"]["scores"], dtype=float)
    schema = _decode_schema(document)
    with np.errstate(all="ignore"):
        # The scores involve neither the domain nor the schema, whose invalid entries would fail only in a prediction.
        predictor.predict_details(inputs)
        schema.is_inverted(inputs)
        scores = predictor.compute_scores(inputs)
        passes_self_test = (
            scores.shape == expected_scores.shape == (len(inputs), len(classes) or 1)
            and (feature_names is None or len(feature_names) == inputs.shape[1])
            and np.abs(scores - expected_scores).max() <= _SELF_TEST_TOLERANCE * np.abs(expected_scores).max()
        )
    if not passes_self_test:
        raise InputError("it fails its self-test, giving other scores than when it was saved")
    return ModelContents(
        predictor=predictor,
        classes=classes,
        feature_names=None if feature_names is None else tuple(feature_names),
        self_test_inputs=inputs,
        metadata=dict(document["about"]),
        schema=schema,
    )


def _encode_schema(schema: Schema) -> Any:
    """Return `schema` as the JSON value of the "input" key."""
    return to_json_value(
        {
            "axis_units": schema.axis_units,
            "units": schema.units,
            "bin_width": schema.bin_width,
            "fingerprint": schema.fingerprint,
            "structures": schema.structure_column,
            "standardised": schema.is_standardised,
            "missing": schema.missing_markers,
            "continuous": schema.is_continuous,
            "shape": schema.reference_spectrum,
        }
    )


def _decode_schema(document: dict[str, Any]) -> Schema:
    """Return the schema stored in `document`, or the default one for format version 1, which stores none."""
    if document["format_version"] == 1:
        return Schema()
    entries = document["input"]
    return Schema(
        axis_units=entries["axis_units"],
        units=tuple(entries["units"]),
        bin_width=entries["bin_width"],
        fingerprint=entries["fingerprint"],
        structure_column=entries["structures"],
        is_standardised=entries.get("standardised", False),
        missing_markers=tuple(entries["missing"]),
        is_continuous=entries["continuous"],
        reference_spectrum=np.array(entries["shape"], dtype=float) if entries["shape"] else None,
    )


def _compute_checksum(document: Mapping[str, Any]) -> str:
    """Return the SHA-256 hex digest of the entries of `document` that its format version covers."""
    checksum_keys = _CHECKSUM_KEYS_BY_VERSION.get(document["format_version"])
    covered_entries: object
    if checksum_keys is None:
        covered_entries = {key: value for key, value in document.items() if key != "checksum"}
    else:
        covered_entries = [document[key] for key in checksum_keys]
    canonical_json = json.dumps(covered_entries, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical_json.encode()).hexdigest()
