"""Readers for libraries of mass spectra in the MSP and MGF formats."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from decisionplane.exceptions import InputError
from decisionplane.io.limits import MAX_SPECTRUM_POINTS, check_limit
from decisionplane.io.spectra.spectrum import Spectrum

_PEAK_COUNT_PATTERN = re.compile(r"num[ _]?peaks\s*:\s*(?P<count>\d{1,18})?(?P<peaks>.*)", re.I)
_FIELD_PATTERN = re.compile(r"(?P<name>[A-Za-z][^:]{0,60}):(?P<value>.*)")
_ANNOTATION_PATTERN = re.compile(r'"[^"\n]*"')
_DECIMAL_COMMA_PATTERN = re.compile(r"\d+,\d+\s+\d+(,\d+)?|\d+\s+\d+,\d+")
# A structure inside a comment field, written as "name=value" or as name="value".
_COMMENT_STRUCTURE_PATTERN = re.compile(
    r'"(?:computed )?(smiles|inchi|inchikey)=([^"]+)"|(?<!\S)(smiles|inchi|inchikey)="?([^\s"]+)', re.I
)
_SEPARATORS_TO_SPACES = str.maketrans(":;,()[]{}", " " * 9)
_EMPTY_VALUES = frozenset({"", "n/a", "na", "none", "null", "-"})


@dataclass
class _Record:
    """The unparsed text of one spectrum: (name, value) for each field, and (line number, text) for each peak line."""

    fields: list[tuple[str, str]] = field(default_factory=list)
    peak_lines: list[tuple[int, str]] = field(default_factory=list)


def is_msp_text(text_prefix: str) -> bool:
    """Return whether the start of a file has the "Num Peaks" line of the MSP format."""
    return bool(re.search(r"^[ \t]*num[ _]?peaks[ \t]*:", text_prefix, re.I | re.M))


def is_mgf_text(text_prefix: str) -> bool:
    """Return whether the start of a file has the "BEGIN IONS" line of the MGF format."""
    return bool(re.search(r"^[ \t]*begin ions[ \t]*\r?$", text_prefix, re.I | re.M))


def read_msp(text: str, source: str) -> list[Spectrum]:
    """Return the spectra in an MSP file. Each must have the number of peaks that it declares."""
    spectra = []
    for record_number, record in enumerate(_split_msp_records(text, source), 1):
        line_number, count_line = record.peak_lines[0]
        location = f"{source}, record {record_number} (line {line_number})"
        count_match = _PEAK_COUNT_PATTERN.fullmatch(count_line)
        if not count_match or count_match["count"] is None:
            raise InputError(f"{location}: 'Num Peaks' is not followed by a number.")
        declared_count = int(count_match["count"])
        check_limit(location, declared_count, MAX_SPECTRUM_POINTS, "declared peaks")
        # Peaks may follow the count on its line.
        record.peak_lines[0] = line_number, count_match["peaks"].strip()
        spectrum = _parse_record(record, source, allows_several_per_line=True)
        if len(spectrum.x) != declared_count:
            raise InputError(f"{location} declares {declared_count} peaks and has {len(spectrum.x)}. Export it again.")
        spectra.append(spectrum)
    return spectra


def read_mgf(text: str, source: str) -> list[Spectrum]:
    """Return the spectra in an MGF file. Text outside BEGIN IONS and END IONS is ignored."""
    spectra = []
    record = _Record()
    is_in_record = False
    for line_number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if is_in_record and line[:1].isdigit():
            record.peak_lines.append((line_number, line))
        elif line.upper() in {"BEGIN IONS", "END IONS"}:
            if is_in_record != (line.upper() == "END IONS"):
                raise InputError(f"{source}, line {line_number}: BEGIN IONS and END IONS do not alternate.")
            if is_in_record:
                spectra.append(_parse_record(record, source, allows_several_per_line=False))
            record = _Record()
            is_in_record = not is_in_record
        elif is_in_record and line and line[0] not in "#;!/":
            name, equals_sign, value = line.partition("=")
            if not equals_sign:
                raise _make_unknown_line_error(source, line_number, line)
            record.fields.append((name, value))
    if is_in_record:
        raise InputError(f"{source} ends without END IONS, so it is incomplete. Copy it again.")
    return spectra


def _split_msp_records(text: str, source: str) -> Iterator[_Record]:
    """Yield the records of an MSP file, each with its "Num Peaks" line as the first of its `peak_lines`.

    A record is a run of fields, the count, and then peaks. The next field starts the next record.
    """
    record = _Record()
    for line_number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if not line or line[0] == "#":
            continue
        is_after_count = bool(record.peak_lines)
        is_peak_line = not line[0].isalpha() if is_after_count else _PEAK_COUNT_PATTERN.match(line)
        if is_peak_line:
            record.peak_lines.append((line_number, line))
        elif field_match := _FIELD_PATTERN.match(line):
            if is_after_count:
                yield record
                record = _Record()
            if field_match["name"].lower() == "name" and any(name.lower() == "name" for name, _ in record.fields):
                raise InputError(f"{source}, line {line_number}: the record before this one has no 'Num Peaks'.")
            record.fields.append((field_match["name"], field_match["value"]))
        elif is_after_count:
            raise _make_unknown_line_error(source, line_number, line)
    if not record.peak_lines:
        raise InputError(f"{source} ends in a record without 'Num Peaks', so it is incomplete. Copy it again.")
    yield record


def _make_unknown_line_error(source: str, line_number: int, line: str) -> InputError:
    return InputError(f"{source}, line {line_number}: '{line[:40]}' is neither a peak nor a field.")


def _parse_record(record: _Record, source: str, *, allows_several_per_line: bool) -> Spectrum:
    """Return the peak list and the fields of `record` as a spectrum."""
    values: list[float] = []
    for line_number, line in record.peak_lines:
        try:
            values += _parse_peak_line(line, allows_several_per_line)
        except ValueError:
            raise InputError(f"{source}, line {line_number}: '{line[:40]}' is not a mass and an intensity.") from None
    x, y = np.array(values).reshape(-1, 2).T
    fields = _parse_fields(record)
    name = fields.get("name") or fields.get("title", "")
    return Spectrum(name, x, y, x_label="m/z", is_peak_list=True, fields=fields)


def _parse_fields(record: _Record) -> dict[str, str]:
    """Return the first non-empty value of each field by lower-case name, with any structure in the comments."""
    fields: dict[str, str] = {}
    for name, raw_value in record.fields:
        value = raw_value.strip()
        if value.lower() not in _EMPTY_VALUES:
            fields.setdefault(name.strip().lower(), value)
    comments = fields.get("comments", fields.get("comment", ""))
    for match in _COMMENT_STRUCTURE_PATTERN.finditer(comments):
        name = match[1] or match[3]
        fields.setdefault(name.lower(), match[2] or match[4])
    return fields


def _parse_peak_line(line: str, allows_several_per_line: bool) -> list[float]:
    """Return alternating masses and intensities, or raise ValueError.

    Whatever follows the only peak on a line, such as a charge or a formula, is an annotation.
    """
    if '"' in line:
        line = _ANNOTATION_PATTERN.sub(" ", line).strip()
    if "," in line and _DECIMAL_COMMA_PATTERN.fullmatch(line):
        line = line.replace(",", ".")
    words = line.translate(_SEPARATORS_TO_SPACES).split()
    has_several_peaks = allows_several_per_line and len(words) > 3 and not re.search(r"[^-+.\deE]", "".join(words))
    if not has_several_peaks:
        words = words[:2]
    # float() accepts underscores between digits, which no file means as part of a number.
    if len(words) % 2 or "_" in "".join(words):
        raise ValueError(line)
    return list(map(float, words))
