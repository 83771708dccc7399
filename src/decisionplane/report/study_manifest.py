"""The names of the files of a study, and the recognition of the files that an earlier study wrote.

The last line of report.html is a comment with the SHA-256 digest of every file, including the rest of the report.
A study without that manifest (from release 0.4.0 or earlier, or whose report was moved) is recognised by its content.
"""

import csv
import hashlib
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from decisionplane.data.dataset import Dataset
from decisionplane.model.serialization import FORMAT_NAME, MODEL_FILE_NAME
from decisionplane.utils.files import encode_file_text

REPORT_FILE_NAME = "report.html"
RESULTS_FILE_NAME = "results.json"
PREDICTIONS_FILE_NAME = "predictions.csv"
FOLDS_FILE_NAME = "folds.csv"
TEST_PREDICTIONS_FILE_NAME = "test_predictions.csv"
UNLABELLED_PREDICTIONS_FILE_NAME = "unlabelled_predictions.csv"
_COMMON_FILE_NAMES = (REPORT_FILE_NAME, MODEL_FILE_NAME, RESULTS_FILE_NAME, PREDICTIONS_FILE_NAME, FOLDS_FILE_NAME)
_FILE_NAMES = (*_COMMON_FILE_NAMES, TEST_PREDICTIONS_FILE_NAME, UNLABELLED_PREDICTIONS_FILE_NAME)

_MANIFEST_PREFIX = "\n<!-- decisionplane files: "
_HEADER_PATTERN_BY_NAME = {
    PREDICTIONS_FILE_NAME: "id,class,predicted,distance,fold,share_right(,status)?",
    FOLDS_FILE_NAME: r"id,group,fold(,fold_\d+)*",
    TEST_PREDICTIONS_FILE_NAME: "id,(class,)?predicted,distance,status,reason",
    UNLABELLED_PREDICTIONS_FILE_NAME: "id,predicted,distance,status,reason",
}
# What reading a missing or foreign file as a file of a study can raise.
_READ_ERRORS = (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError, csv.Error)


def list_output_names(data: Dataset, has_test: bool) -> list[str]:
    """Return the names of the files that a study of `data` writes."""
    names = list(_COMMON_FILE_NAMES)
    if has_test:
        names.append(TEST_PREDICTIONS_FILE_NAME)
    if data.unlabelled:
        names.append(UNLABELLED_PREDICTIONS_FILE_NAME)
    return names


def add_manifest(files: Mapping[str, str]) -> dict[str, str]:
    """Return `files`, which maps names to text, with the manifest appended to the report."""
    digests = {name: _compute_digest(encode_file_text(Path(name), text)) for name, text in files.items()}
    return {**files, REPORT_FILE_NAME: f"{files[REPORT_FILE_NAME]}{_MANIFEST_PREFIX}{json.dumps(digests)} -->\n"}


def find_study_files(directory: Path) -> dict[str, bool]:
    """Return the name of each file in `directory` that a study wrote, and whether the file is unchanged since."""
    existing_names = [name for name in _FILE_NAMES if (directory / name).is_file()]
    try:
        report, digests = _read_manifest(directory / REPORT_FILE_NAME)
    except _READ_ERRORS:
        return _recognise_study_files(directory, existing_names)
    return {
        name: digests[name] == _compute_digest(report if name == REPORT_FILE_NAME else (directory / name).read_bytes())
        for name in existing_names
        if name in digests
    }


def _read_manifest(report_path: Path) -> tuple[bytes, dict[str, str]]:
    """Return the report without its manifest, and the digests in the manifest."""
    report, manifest = _normalise_newlines(report_path.read_bytes()).rsplit(_MANIFEST_PREFIX.encode(), 1)
    digests, _, remainder = manifest.partition(b"-->")
    return report + remainder.strip(), dict(json.loads(digests))


def _compute_digest(content: bytes) -> str:
    return hashlib.sha256(_normalise_newlines(content)).hexdigest()


def _normalise_newlines(content: bytes) -> bytes:
    """Return `content` with LF line endings, because a checkout on Windows changes them without an edit."""
    return content.replace(b"\r\n", b"\n")


def _recognise_study_files(directory: Path, existing_names: list[str]) -> dict[str, bool]:
    """Return the result of `find_study_files` for a directory without a manifest, from its results.json."""
    try:
        results = json.loads((directory / RESULTS_FILE_NAME).read_bytes())
        is_study = results["written_by"].startswith("decisionplane ") and "balanced_accuracy" in results
    except _READ_ERRORS:
        return {}
    if not is_study:
        return {}
    names = [name for name in existing_names if _is_mentioned_in_results(name, results)]
    return {name: _matches_results(directory / name, results) for name in names}


def _is_mentioned_in_results(name: str, results: dict[str, Any]) -> bool:
    """Return whether the study whose results.json is `results` wrote a file called `name`."""
    if name == TEST_PREDICTIONS_FILE_NAME:
        return bool(results.get("test"))
    if name == UNLABELLED_PREDICTIONS_FILE_NAME:
        return "will only be predicted" in str(results.get("notes"))
    return True


def _matches_results(path: Path, results: dict[str, Any]) -> bool:
    """Return whether the file at `path` has the structure and size that `results` implies."""
    try:
        if path.name == RESULTS_FILE_NAME:
            return True
        if path.name == REPORT_FILE_NAME:
            return results["data_hash"].encode() in path.read_bytes()
        if path.name == MODEL_FILE_NAME:
            model = json.loads(path.read_bytes())
            return bool(model["format"] == FORMAT_NAME and model["about"]["verdict"] == results["verdict"])
        return _matches_table(path, results)
    except _READ_ERRORS:
        return False


def _matches_table(path: Path, results: dict[str, Any]) -> bool:
    """Return whether the CSV file at `path` has the columns that a study writes, and the rows that `results` counts."""
    with path.open(encoding="utf-8-sig", newline="") as stream:
        header, *rows = csv.reader(stream)
    if not re.fullmatch(_HEADER_PATTERN_BY_NAME[path.name], ",".join(header)):
        return False
    if any(len(row) != len(header) for row in rows):
        return False
    if path.name == UNLABELLED_PREDICTIONS_FILE_NAME:
        return True
    section = results["test"] if path.name == TEST_PREDICTIONS_FILE_NAME else results
    return bool(len(rows) == section["samples"])
