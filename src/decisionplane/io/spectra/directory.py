"""Format detection for spectrum files, and reading of all spectra in a file or a directory tree."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from decisionplane.exceptions import InputError
from decisionplane.io.limits import MAX_FILES, check_limit
from decisionplane.io.spectra.jcamp import read_jcamp
from decisionplane.io.spectra.mass import is_mgf_text, is_msp_text, read_mgf, read_msp
from decisionplane.io.spectra.spectrum import Spectrum
from decisionplane.io.spectra.two_column import read_two_columns
from decisionplane.io.text import get_uncompressed_name, read_text
from decisionplane.model.serialization import MODEL_FILE_NAME
from decisionplane.utils.formatting import format_count, format_list

_SPECTRUM_SUFFIXES = frozenset(
    {".csv", ".tsv", ".txt", ".dpt", ".asc", ".prn", ".xy", ".dat", ".jdx", ".dx", ".jcm", ".jcamp", ".msp", ".mgf"}
)
_FORMAT_BY_SUFFIX = {".jdx": "jcamp", ".dx": "jcamp", ".jcm": "jcamp", ".msp": "msp", ".mgf": "mgf", ".dpt": "columns"}
_READER_BY_FORMAT: dict[str, Callable[[str, str], list[Spectrum]]] = {
    "jcamp": read_jcamp,
    "msp": read_msp,
    "mgf": read_mgf,
}
_DETECTION_PREFIX_LENGTH = 20_000
_NON_SPECTRUM_STEM_PATTERN = re.compile(
    r"(read[ _]?me|notes?|licen[cs]e|labels?|classes|meta[ _]?data|predictions)", re.I
)
_STUDY_FILE_NAMES = {MODEL_FILE_NAME, "results.json"}


class SpectrumEntry(NamedTuple):
    """A spectrum, or the `error_message` that says why it could not be read.

    `location` names its file or record in messages. `subdirectories` is the path from the top directory to its file.
    """

    id: str
    location: str
    spectrum: Spectrum | None
    error_message: str = ""
    subdirectories: tuple[str, ...] = ()

    @property
    def has_no_peak(self) -> bool:
        """Whether the spectrum is a peak list without a positive intensity."""
        return self.spectrum is not None and self.spectrum.is_peak_list and not (self.spectrum.y > 0).any()


def detect_spectrum_format(path: Path, text_prefix: str) -> str | None:
    """Return "jcamp", "mgf", "msp" or "columns", from the start of a file or else its suffix; None if neither shows."""
    if re.search(r"^[ \t]*##[ \t]*JCAMP[-_ ]?DX[ \t]*=", text_prefix, re.I | re.M):
        return "jcamp"
    if is_mgf_text(text_prefix):
        return "mgf"
    if is_msp_text(text_prefix):
        return "msp"
    return _FORMAT_BY_SUFFIX.get(get_uncompressed_name(path).suffix.lower())


def read_file_entries(path: Path, display_name: str, default_id: str) -> list[SpectrumEntry]:
    """Return the spectra in one file. A single curve gets `default_id`; the records of a library get their titles."""
    text = read_text(path)
    format_name = detect_spectrum_format(path, text[:_DETECTION_PREFIX_LENGTH]) or "columns"
    if format_name == "columns":
        return [SpectrumEntry(default_id, f"file {display_name}", read_two_columns(text, str(path)))]
    spectra = _READER_BY_FORMAT[format_name](text, str(path))
    if not spectra:
        raise InputError(f"{path} holds no spectrum.")
    if format_name == "jcamp" and len(spectra) == 1:
        return [SpectrumEntry(default_id, f"file {display_name}", spectra[0])]
    return [
        SpectrumEntry(spectrum.name or f"{default_id} #{number}", f"record {number} of {display_name}", spectrum)
        for number, spectrum in enumerate(spectra, 1)
    ]


def read_directory_entries(directory: Path, labels_path: str | None) -> tuple[list[SpectrumEntry], list[str]]:
    """Return the spectra below `directory` in natural order of their paths, and notes on the files read and skipped."""
    files, skipped_files = _list_files(directory, Path(labels_path).resolve() if labels_path else None)
    if not files:
        raise _make_empty_directory_error(directory, skipped_files)
    stems = [get_uncompressed_name(file).stem for file in files]
    # Equal IDs would make replicates of files that only have the same name.
    has_unique_stems = len(set(stems)) == len(stems)
    entries = []
    for file, stem in zip(files, stems, strict=True):
        file_id = stem if has_unique_stems else (file.parent / stem).as_posix()
        try:
            file_entries = read_file_entries(directory / file, file.as_posix(), file_id)
        except InputError as error:
            file_entries = [SpectrumEntry(file_id, f"file {file.as_posix()}", None, error_message=str(error))]
        for entry in file_entries:
            entry_id = file_id if len(file_entries) == 1 else entry.id
            entries.append(entry._replace(id=entry_id, subdirectories=file.parent.parts))
    notes = [f"Read {format_count(len(files), 'file')} of spectra."]
    if skipped_files:
        notes.append(f"Skipped {format_count(len(skipped_files), 'other file')}: {format_list(skipped_files)}.")
    return entries, notes


def find_parquet_files(directory: Path) -> list[Path]:
    """Return the relative paths of the Parquet files below `directory`, if they outnumber its spectrum files."""
    spectrum_files, other_files = _list_files(directory, None)
    parquet_files = [Path(file) for file in other_files if file.lower().endswith((".parquet", ".pq"))]
    # Parquet writers keep their metadata under names that start with an underscore.
    data_files = [file for file in parquet_files if not any(part.startswith("_") for part in file.parts)]
    if len(data_files) <= len(spectrum_files):
        return []
    return sorted(data_files, key=_make_natural_sort_key)


def _make_empty_directory_error(directory: Path, skipped_files: list[str]) -> InputError:
    if find_parquet_files(directory):
        return InputError(f"{directory} is a directory of Parquet files, which only 'separable' and 'verify' take.")
    skipped = f", only {format_list(skipped_files, 4)}" if skipped_files else ""
    suffixes = ", ".join(sorted(_SPECTRUM_SUFFIXES))
    return InputError(f"{directory} has no spectrum files{skipped}. They must end in {suffixes}.")


def _list_files(directory: Path, labels_path: Path | None) -> tuple[list[Path], list[str]]:
    """Return the relative paths of the spectrum files and of the other files, except hidden ones and the labels."""
    spectrum_files: list[Path] = []
    other_files: list[str] = []
    visited_paths: set[str] = set()
    for parent, subdirectories, file_names in os.walk(directory, onerror=_raise_read_error, followlinks=True):
        # Symbolic links may form a cycle, and the output of a study may be saved among its data.
        real_path = os.path.realpath(parent)
        if real_path in visited_paths or _STUDY_FILE_NAMES.issubset(file_names):
            subdirectories.clear()
            continue
        visited_paths.add(real_path)
        subdirectories[:] = sorted(name for name in subdirectories if not name.startswith((".", "__MACOSX")))
        relative_parent = Path(parent).relative_to(directory)
        for file_name in file_names:
            if file_name.startswith((".", "~$")):
                continue
            file = relative_parent / file_name
            has_labels_name = labels_path is not None and labels_path.name == file_name
            if _has_spectrum_name(file):
                is_labels_file = has_labels_name and (directory / file).resolve() == labels_path
                if not is_labels_file:
                    spectrum_files.append(file)
            elif not has_labels_name:
                other_files.append(file.as_posix())
        check_limit(directory, len(spectrum_files) + len(other_files), MAX_FILES, "or more files")
    return sorted(spectrum_files, key=_make_natural_sort_key), sorted(other_files)


def _has_spectrum_name(file: Path) -> bool:
    name = get_uncompressed_name(file)
    return name.suffix.lower() in _SPECTRUM_SUFFIXES and not _NON_SPECTRUM_STEM_PATTERN.fullmatch(name.stem)


def _raise_read_error(error: OSError) -> None:
    raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from error


def _make_natural_sort_key(file: Path) -> tuple[list[str | int], str]:
    """Return a key that compares runs of digits as numbers, so that s2 sorts before s10."""
    parts = re.split(r"([0-9]+)", file.as_posix().casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], str(file)
