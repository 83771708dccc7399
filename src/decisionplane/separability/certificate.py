"""Writing, reading and checking the certificate file that docs/certificate-format.md describes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from flint import fmpz

from decisionplane._version import __version__
from decisionplane.data.alignment import align_fingerprints, align_substructure_labels
from decisionplane.data.columns import match_columns
from decisionplane.data.dataset import Dataset
from decisionplane.exceptions import InputError
from decisionplane.separability.checker import InvalidCertificateError, Sample, check_planes, check_witness
from decisionplane.utils.arrays import Floats, Ints, make_row_blocks, to_dense
from decisionplane.utils.formatting import format_count, format_list
from decisionplane.utils.json_documents import format_document, read_document

FORMAT = "decisionplane-certificate"
FORMAT_VERSION = 2

_MAX_LISTED_FEATURES = 4
_MAX_LISTED_SAMPLES = 12


@dataclass(frozen=True)
class Verification:
    """The result of `verify_certificate`. Its truth value is that of `holds`.

    Attributes
    ----------
    holds : bool
        Whether the certificate proves its verdict for the data.
    verdict : str
        The verdict that the certificate states: "separable" or "not_separable", unless the file is invalid.
    reason : str
        What was proved, or why the proof fails.
    """

    holds: bool
    verdict: str
    reason: str

    def __bool__(self) -> bool:
        return self.holds


class ChunkReader(NamedTuple):
    """A table of `sample_count` rows. Each call of `read_chunks` iterates over its chunks from the start."""

    read_chunks: Callable[[], Iterable[Dataset]]
    sample_count: int

    def read_row_names(self, row_indices: Sequence[int]) -> list[Any]:
        """Return the names of the rows at `row_indices`, which must be in ascending order."""
        names: list[Any] = []
        start = 0
        for chunk in self.read_chunks():
            stop = start + chunk.X.shape[0]
            local_indices = [index - start for index in row_indices if start <= index < stop]
            names += chunk.row_names[local_indices].tolist()
            if stop > row_indices[-1]:
                break
            start = stop
        return names


def serialize_planes_certificate(data: Dataset, classes: Sequence[str], coefficient_matrix: Floats) -> str:
    """Return the JSON certificate of separability, given one row of weights and an offset for each of `classes`."""
    planes = []
    for class_name, coefficients in zip(classes, coefficient_matrix.tolist(), strict=True):
        *weights, offset = map(_format_number, coefficients)
        planes.append({"class": class_name, "weights": weights, "offset": offset})
    return _serialize_certificate(data, "separable", planes=planes)


def serialize_witness_certificate(
    data: Dataset, points: Floats, classes: Sequence[str], other_classes: Sequence[str]
) -> str:
    """Return the JSON certificate of non-separability, given each witness point's class and competing class."""
    witness = [
        {"class": class_name, "rival": other_class, "values": list(map(repr, values))}
        for class_name, other_class, values in zip(classes, other_classes, points.tolist(), strict=True)
    ]
    return _serialize_certificate(data, "not_separable", witness=witness)


def read_certificate(path: Path) -> dict[str, Any]:
    """Return the certificate at `path` after checking its format, its version and its column names."""
    hint = "Give the file that the separability check saved as its `certificate`."
    document = read_document(path, FORMAT, FORMAT_VERSION, "certificate", hint)
    if not _has_column_names(document):
        raise InputError(f"{path} is damaged: it does not name its columns. Restore it, or make it again.")
    return document


def check_certificate(
    certificate: dict[str, Any], data: Dataset, chunk_reader: ChunkReader | None = None
) -> Verification:
    """Return whether `certificate` proves its verdict for `data`.

    If `chunk_reader` is given, it supplies the rows, and `data` only describes the columns.
    """
    verdict = str(certificate.get("verdict"))
    standardise = certificate.get("standardised") is True
    data = align_substructure_labels(data, standardise=standardise)
    data = align_fingerprints(data, standardise=standardise)
    if chunk_reader is None:
        chunk_reader = ChunkReader(lambda: [data], data.X.shape[0])
    try:
        return Verification(holds=True, verdict=verdict, reason=_check_proof(certificate, verdict, data, chunk_reader))
    except InvalidCertificateError as error:
        reason = str(error)
        if error.row_index is not None:
            row_name = chunk_reader.read_row_names([error.row_index])[0]
            reason = f"sample '{row_name}': {reason}"
    except InputError as error:
        reason = str(error).rstrip(".")
    except ArithmeticError, KeyError, TypeError, ValueError:
        reason = "its proof is missing, or holds something that is not a number"
    return Verification(holds=False, verdict=verdict, reason=reason)


def _format_number(number: float) -> str:
    # FLINT prints integers of any length, whereas Python limits the number of digits.
    return repr(number) if isinstance(number, float) else str(fmpz(number))


def _serialize_certificate(data: Dataset, verdict: str, **proof: Any) -> str:
    """Return the JSON text of a certificate: the header, the columns of `data`, then the keys in `proof`."""
    header = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "written_by": f"decisionplane {__version__}",
        "verdict": verdict,
        "label": data.label_name,
        "features": data.feature_names,
        "ignored": data.user_ignored_columns,
    }
    if data.schema.is_standardised:
        header["standardised"] = True
    return format_document(header | proof)


def _has_column_names(document: dict[str, Any]) -> bool:
    """Return whether "label", "features" and "ignored" are present and hold names. The first two may be null."""
    if not {"label", "features", "ignored"} <= document.keys():
        return False
    return (
        isinstance(document["label"], str | None)
        and (document["features"] is None or _is_string_list(document["features"]))
        and _is_string_list(document["ignored"])
    )


def _is_string_list(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _check_proof(certificate: dict[str, Any], verdict: str, data: Dataset, chunk_reader: ChunkReader) -> str:
    """Check the proof of `verdict` and return a description of what it shows, or raise InvalidCertificateError."""
    columns = _match_certificate_columns(certificate["features"], verdict, data)
    description = _describe_table(certificate, data, chunk_reader.sample_count, len(columns))
    samples = _iterate_samples(chunk_reader, columns)
    if verdict == "separable":
        check_planes(certificate["planes"], samples)
        return f"each of the {description} lies strictly on its own class's side"
    if verdict != "not_separable":
        raise InvalidCertificateError("its verdict is neither 'separable' nor 'not_separable'")
    rows = sorted(set(check_witness(certificate["witness"], samples)))
    row_names = format_list(chunk_reader.read_row_names(rows), _MAX_LISTED_SAMPLES)
    return f"of the {description}, no plane separates even these {len(rows)}: {row_names}"


def _match_certificate_columns(feature_names: list[str] | None, verdict: str, data: Dataset) -> Ints:
    """Return the index in `data` of each of `feature_names`, or all columns if either side has no names."""
    if feature_names is None or not data.feature_names:
        return np.arange(data.X.shape[1])
    columns = np.array(match_columns(feature_names, data.feature_names, data.source, "certificate"), np.intp)
    # An extra column cannot undo a separation, but it can create one.
    if verdict != "separable":
        extra_names = np.delete(np.array(data.feature_names), columns)
        if len(extra_names):
            count = format_count(len(extra_names), "further feature")
            names = format_list(extra_names, _MAX_LISTED_FEATURES)
            raise InvalidCertificateError(f"it says nothing of the {count} {names}")
    return columns


def _describe_table(certificate: dict[str, Any], data: Dataset, sample_count: int, feature_count: int) -> str:
    """Return text such as "100 samples on 4 features (classes from 'species')"."""
    size = f"{format_count(sample_count, 'sample')} on {format_count(feature_count, 'feature')}"
    details = []
    if data.label_name:
        details.append(f"classes from '{data.label_name}'")
    if certificate["ignored"]:
        details.append(f"ignoring {format_list(certificate['ignored'])}")
    return f"{size} ({'; '.join(details)})" if details else size


def _iterate_samples(chunk_reader: ChunkReader, columns: Ints) -> Iterator[Sample]:
    """Yield each row as its class name and its values in `columns`."""
    for chunk in chunk_reader.read_chunks():
        assert chunk.y is not None
        for rows in make_row_blocks(len(chunk.y)):
            class_names = map(str, chunk.y[rows].tolist())
            yield from zip(class_names, to_dense(chunk.X[rows])[:, columns].tolist(), strict=True)
