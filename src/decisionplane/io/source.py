"""The public `read` function, which detects the kind of a source and dispatches to its reader."""

import re
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import Literal

import numpy as np

from decisionplane.data.alignment import align_dataset
from decisionplane.data.dataset import Dataset
from decisionplane.data.schema import INVERTED_SPECTRUM_MESSAGE
from decisionplane.exceptions import InputError
from decisionplane.io.options import ModelInputSpec, ReadOptions, select_columns
from decisionplane.io.raw_table import RawTable
from decisionplane.io.spectra.directory import detect_spectrum_format
from decisionplane.io.spectra.source import read_spectra
from decisionplane.io.spectra.two_column import read_two_columns
from decisionplane.io.structures import apply_structure_options
from decisionplane.io.svmlight import is_svmlight_text, read_svmlight
from decisionplane.io.tables.column_kinds import MAX_CATEGORY_LEVELS
from decisionplane.io.tables.leaks import set_aside_leaking_features
from decisionplane.io.tables.source import open_label_table, read_table
from decisionplane.io.text import decode_text, read_bytes, read_text
from decisionplane.io.training import build_training_dataset
from decisionplane.model.model import Model

type SourceKind = Literal["table", "spectra", "svmlight"]

_MAX_INVERTED_FRACTION = 0.9
# Limits on the prefix of a file that is inspected to detect its kind.
_PREFIX_BYTES = 1 << 16
_MAX_PREFIX_LINES = 2000
_MAX_HEADER_LINES = 200
_MAX_HEADER_LINE_LENGTH = 200

_MIN_SPECTRUM_LINES = 15
_MAX_NUMBER_PAIR_LENGTH = 80
_NUMBER_PAIR_PATTERN = re.compile(r'[\s"]*[-+.,\de]*\d"?[\s,;"]+[-+.,\de]*\d[\s,;"]*', re.IGNORECASE)
_CELL_SEPARATOR_PATTERN = re.compile(r'\s*[,;\t"]\s*')


def read(
    path: str | PathLike[str],
    *,
    label: str | None = None,
    labels: str | PathLike[str] | None = None,
    id: str | None = None,
    classes: Sequence[str] = (),
    group: str | None = None,
    batch: str | None = None,
    order: str | None = None,
    covariate: Sequence[str] = (),
    folds: str | None = None,
    features: Sequence[str] = (),
    ignore: Sequence[str] = (),
    sheet: str | None = None,
    samples_in: str | None = None,
    decimal: str | None = None,
    missing: Sequence[str] = (),
    smiles: str | None = None,
    fingerprint: str | None = None,
    substructure: str | None = None,
    bin_width: float | None = None,
    model: Model | None = None,
) -> Dataset:
    """Read a table, a file of spectra or a directory of spectra as a dataset.

    The format, the layout and the role of each column are detected, and the options override the detection.
    docs/input.md describes the rules.

    Parameters
    ----------
    path : str or path-like
        The file or directory to read.
    label : str, default=None
        The column, or field of a spectrum's record, that holds the classes. If None, it is the column named "class"
        or "label", or else the only column that could hold classes.
    labels : str or path-like, default=None
        A separate table, or the name of a sheet of the workbook at `path`, that gives the class of each ID.
    id : str, default=None
        The column of IDs, in the data or in `labels`. If None, it is detected.
    classes : sequence of str, default=()
        The classes to keep, which can include quality controls and blanks. If empty, these two are excluded where
        at least two other classes remain.
    group : str, default=None
        The column or field whose equal values mark replicates. "scaffold" groups structures by their ring systems,
        and "none" takes no group column. If None, a column named "group" is used.
    batch : str, default=None
        The column or field that holds the batches. "none" takes no batch column. If None, a column named "batch" is
        used.
    order : str, default=None
        The column or field that holds the run order, as numbers, dates or times. "none" stops a study from looking
        for one.
    covariate : sequence of str, default=()
        The columns or fields that a study must allow for, such as age or sex, in the notation of `features`. "none"
        stops a study from looking for any.
    folds : str, default=None
        The column or field that assigns the samples to cross-validation folds.
    features : sequence of str, default=()
        The columns to use as features: names, ranges "FIRST..LAST" or patterns with *. If empty, they are detected.
        "none" detects them too, but does not set aside the numeric columns that stand apart from the measurements.
    ignore : sequence of str, default=()
        The columns not to use, in the notation of `features`.
    sheet : str, default=None
        The sheet of a workbook that holds the data. If None, it is the sheet with by far the most numbers.
    samples_in : {"rows", "columns"}, default=None
        The orientation of the table. If None, it is detected.
    decimal : {"point", "comma"}, default=None
        The decimal mark. If None, it is detected.
    missing : sequence of str, default=()
        Additional cell values that mark a missing value or class, such as "-" or "-999".
    smiles : str, default=None
        The column or field that holds the structures. "none" takes no column of structures. If None, it is detected
        by its name.
    fingerprint : str, default=None
        The fingerprint to compute from the structures, as "morgan:RADIUS:BITS".
    substructure : str, default=None
        A SMARTS pattern. The class of a sample is then whether its structure contains the pattern.
    bin_width : float, default=None
        The width of the m/z bins of mass spectra, from 0.00001 to 1000. If None, it is 1.
    model : Model, default=None
        If given, every row is read for prediction, with the features that this model needs.

    Returns
    -------
    data : Dataset
        The samples, with `X` of shape (n_samples, n_features) and the assumptions made in `notes`. Without `model`,
        the rows that have no class are in `unlabelled`. With `model`, the rows that could not be parsed are kept.

    Raises
    ------
    InputError
        If the source cannot be read, is ambiguous, or does not fit the options.
    """
    read_options = ReadOptions.from_keywords(
        label=label,
        labels=labels,
        id=id,
        classes=classes,
        group=group,
        batch=batch,
        order=order,
        covariate=covariate,
        folds=folds,
        features=features,
        ignore=ignore,
        sheet=sheet,
        samples_in=samples_in,
        decimal=decimal,
        missing=missing,
        smiles=smiles,
        fingerprint=fingerprint,
        substructure=substructure,
        bin_width=bin_width,
    )
    return read_dataset(path, read_options, model)


def read_dataset(path: str | PathLike[str], read_options: ReadOptions, model: Model | None = None) -> Dataset:
    """Return the dataset at `path`, as `read` does for the keywords in `read_options`."""
    if model:
        model_read_options, input_spec = derive_model_read_settings(model, read_options)
        data = read_for_prediction(path, model_read_options, input_spec._replace(needs_metadata=True))
    else:
        data = build_training_dataset(_read_raw_table(Path(path), read_options, input_spec=None), read_options)
        data = replace(data, schema=replace(data.schema, missing_markers=read_options.missing))
    return replace(data, is_from_file=True, options=read_options.user_options)


def derive_model_read_settings(model: Model, read_options: ReadOptions) -> tuple[ReadOptions, ModelInputSpec]:
    """Return `read_options` with the substructure and missing-value markers of `model`, and the model's input spec."""
    has_label_option = read_options.label or read_options.labels or read_options.substructure
    if not has_label_option and find_spec("rdkit"):
        read_options = replace(read_options, substructure=model.metadata.get("substructure"))
    read_options = replace(read_options, missing=(*model.schema.missing_markers, *read_options.missing))
    label_name = model.metadata.get("label")
    return read_options, ModelInputSpec(model.column_names, model.schema, label_name, needs_metadata=False)


def read_for_prediction(path: str | PathLike[str], read_options: ReadOptions, input_spec: ModelInputSpec) -> Dataset:
    """Return every row at `path`, aligned to `input_spec`. A row that cannot be parsed gets a `row_errors` entry."""
    training_options = ("features", "ignore", "classes", "fingerprint", "bin_width")
    read_options.check_options_unset(path, "read for a model", *training_options)
    return align_to_input_spec(_read_raw_table(Path(path), read_options, input_spec), input_spec)


def align_to_input_spec(raw_table: RawTable, input_spec: ModelInputSpec, check_inversion: bool = True) -> Dataset:
    """Return the data of `raw_table` with the features of `input_spec`.

    With `check_inversion`, raise InputError if nearly all spectra are inverted relative to the training data.
    """
    data = align_dataset(raw_table.data, input_spec.feature_names, input_spec.schema)
    if check_inversion:
        valid_row_count = max(len(data.X) - len(data.row_errors), 1)
        inverted_count = input_spec.schema.is_inverted(data.X).sum()
        if inverted_count > _MAX_INVERTED_FRACTION * valid_row_count:
            raise InputError(
                f"The spectra in {data.source} are {INVERTED_SPECTRUM_MESSAGE}. "
                "Convert them to the training data's units."
            )
    return replace(data, is_from_file=True)


def _read_raw_table(path: Path, read_options: ReadOptions, input_spec: ModelInputSpec | None) -> RawTable:
    """Return every row of a source of any kind. `input_spec` is None when reading for training."""
    if read_options.substructure:
        read_options.check_options_unset(path, "given its classes by `substructure`", "label", "labels")
    source_kind = detect_source_kind(path, read_options, input_spec)
    if source_kind == "table":
        read_options.check_options_unset(path, "a table", "bin_width")
        raw_table = read_table(path, read_options, input_spec)
        if input_spec is None:
            raw_table = _note_descriptors(set_aside_leaking_features(raw_table, read_options), read_options)
        return apply_structure_options(raw_table, read_options, input_spec)

    label_table = open_label_table(read_options)
    source_options = label_table.remove_resolved_options(read_options) if label_table else read_options
    if source_kind == "svmlight":
        if source_options.get_column_name("order") or source_options.get_column_patterns("covariate"):
            source_options.check_options_unset(path, "in the svmlight format", "order", "covariate")
        raw_table = read_svmlight(path, source_options, input_spec)
    else:
        raw_table = read_spectra(path, source_options, input_spec)
    if label_table:
        raw_table = label_table.join_labels(raw_table)
    return apply_structure_options(_select_features(raw_table, read_options), read_options, input_spec)


def _note_descriptors(raw_table: RawTable, read_options: ReadOptions) -> RawTable:
    """Return `raw_table`, with a note if its numeric columns were preferred to the fingerprints of its structures."""
    data = raw_table.data
    is_stated = read_options.substructure or read_options.get_column_patterns("features")
    if raw_table.structures is None or not data.feature_names or is_stated:
        return raw_table
    name = data.schema.structure_column
    return raw_table.replace_data(
        f"The numeric columns are the features. For fingerprints instead, give `smiles='{name}'`."
    )


def detect_source_kind(path: Path, read_options: ReadOptions, input_spec: ModelInputSpec | None) -> SourceKind:
    """Return whether `path` holds a table, spectra or svmlight data."""
    if path.is_dir():
        return "spectra"
    if path.exists() and not path.is_file():
        return "table"  # A pipe can be read only once.
    text_prefix = decode_text(read_bytes(path, _PREFIX_BYTES))
    if detect_spectrum_format(path, text_prefix):
        return "spectra"
    if is_svmlight_text(text_prefix):
        return "svmlight"
    if read_options.samples_in:
        return "table"
    table_column_names: Sequence[str] = read_options.label_names
    if not read_options.label and input_spec and len(input_spec.feature_names) <= 2:
        table_column_names = input_spec.feature_names
    return "spectra" if _is_two_column_spectrum(path, text_prefix, table_column_names) else "table"


def _is_two_column_spectrum(path: Path, text_prefix: str, table_column_names: Sequence[str]) -> bool:
    """Return whether the file at `path` is one spectrum written as pairs of numbers.

    It is a table if its header has one of `table_column_names`, or if its second column looks like class labels.
    """
    lines = [line for line in text_prefix.splitlines()[:_MAX_PREFIX_LINES] if line.strip()]
    header_lines = [
        line for line in lines if len(line) > _MAX_NUMBER_PAIR_LENGTH or not _NUMBER_PAIR_PATTERN.fullmatch(line)
    ]
    if len(lines) - len(header_lines) < max(_MIN_SPECTRUM_LINES, len(lines) / 4):
        return False
    header_cells = {
        cell
        for line in header_lines[:_MAX_HEADER_LINES]
        for cell in _CELL_SEPARATOR_PATTERN.split(line[:_MAX_HEADER_LINE_LENGTH].strip().lower())
    }
    if any(name.lower() in header_cells for name in table_column_names):
        return False
    try:
        y = read_two_columns(read_text(path), str(path)).y
    except InputError:
        return False
    return len(np.unique(y)) > MAX_CATEGORY_LEVELS or bool((y % 1).any())


def _select_features(raw_table: RawTable, read_options: ReadOptions) -> RawTable:
    """Return `raw_table` with only the columns that the options `features` and `ignore` select."""
    patterns = read_options.get_column_patterns("features")
    if not (patterns or read_options.ignore):
        return raw_table
    data = raw_table.data
    names = data.column_names
    selected = select_columns(names, patterns, "features", data.source) or set(range(len(names)))
    selected -= select_columns(names, read_options.ignore, "ignore", data.source)
    ignored_names = tuple(name for column, name in enumerate(names) if column not in selected)
    data = data.take_columns(np.array(sorted(selected), np.intp))
    return replace(raw_table, data=replace(data, ignored_columns=ignored_names, user_ignored_columns=ignored_names))
