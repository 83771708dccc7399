"""SHA-256 digests that identify the data of a study for an audit."""

import hashlib
import json
from pathlib import Path

import numpy as np

from decisionplane.data.dataset import Dataset
from decisionplane.utils.text_arrays import convert_to_text


def compute_data_hash(data: Dataset) -> str:
    """Return the SHA-256 of the values, labels and feature names, which does not depend on the file format."""
    X = data.X_with_censoring
    # Zero and NaN each have several bit patterns, of which only one is hashed.
    canonical_values = np.where(np.isnan(X), np.nan, X + 0.0)
    digest = hashlib.sha256(np.ascontiguousarray(canonical_values, "<f8").data)
    labels = convert_to_text(np.asarray(data.y)).tolist()
    digest.update(json.dumps([labels, data.column_names]).encode())
    return digest.hexdigest()


def compute_file_hash(data: Dataset) -> str | None:
    """Return the SHA-256 of the file that `data` was read from, or None if its source is not a single file."""
    if not data.is_from_file:
        return None
    path = Path(data.source)
    if not path.is_file():
        return None
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
