"""Reading a directory of Parquet files as one chunked table, whose partitions are loaded on each pass."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from decisionplane.data.chunked.summary import MAX_CLASSES
from decisionplane.data.chunked.table import Chunk, ChunkedTable, Partition, RowCounter
from decisionplane.data.dataset import Dataset
from decisionplane.exceptions import InputError
from decisionplane.io.options import ReadOptions
from decisionplane.io.raw_table import RawTable
from decisionplane.io.tables.body import read_text_columns
from decisionplane.io.tables.layout import TableLayout
from decisionplane.io.tables.leaks import set_aside_leaking_features
from decisionplane.io.tables.parquet import FIRST_DATA_LINE, ParquetCells, count_rows, open_parquet
from decisionplane.io.tables.roles import ColumnRoles, assign_training_roles
from decisionplane.io.tables.table import build_raw_table
from decisionplane.io.training import (
    apply_exclusion_masks,
    check_classes,
    compute_row_masks,
    format_empty_columns_note,
    format_exclusion_note,
    make_no_features_error,
)
from decisionplane.utils.arrays import Ints, Labels, make_even_slices
from decisionplane.utils.formatting import format_count, format_list

_SLICE_CELLS = 1 << 23
_SAMPLED_SLICE_COUNT = 16
_SAMPLED_CELLS_PER_SLICE = 1 << 17
_MIN_SAMPLED_ROWS_PER_SLICE = 250
_MAX_DISTINCT_LABELS = 10 * MAX_CLASSES
_UNSUPPORTED_OPTIONS = (
    "labels",
    "substructure",
    "group",
    "batch",
    "folds",
    "sheet",
    "samples_in",
    "fingerprint",
    "bin_width",
    "smiles",
)
# The key of the counter of censored values. Every other key in `Chunk.row_counters` is a reason for excluding rows.
_CENSORED_COUNTER_KEY = "censored"


class _FileSlice(NamedTuple):
    """A range of rows in one Parquet file.

    `relative_path` is the file's path within the directory. `file_offset` and `table_offset` are the index of the
    slice's first row in the file and in the full table.
    """

    path: Path
    relative_path: str
    file_offset: int
    table_offset: int
    row_count: int
    is_last_in_file: bool

    def read_frame(self, column_names: Sequence[str], max_rows: int | None = None) -> pl.DataFrame:
        """Return the columns `column_names` of this slice, or of its first `max_rows` rows."""
        with open_parquet(self.path) as table:
            # Select by index, as Polars interprets a name between ^ and $ as a regular expression.
            index_by_name = {name: index for index, name in enumerate(table.collect_schema())}
            if missing_names := [name for name in column_names if name not in index_by_name]:
                raise InputError(f"{self.path} has lost the column {format_list(missing_names)} since it was opened.")
            rows = table.slice(self.file_offset, min(self.row_count, max_rows or self.row_count))
            return rows.select(pl.nth([index_by_name[name] for name in column_names])).collect()


@dataclass(frozen=True, eq=False)
class _SliceReader:
    """The picklable state that a worker needs to read any slice. `all_labels` are the full table's distinct labels."""

    column_names: list[str]
    roles: ColumnRoles
    read_options: ReadOptions
    all_labels: list[str]

    def read_chunk(self, file_slice: _FileSlice) -> Chunk:
        """Return the training rows of `file_slice`, with counts of the excluded rows and the censored values."""
        layout = _build_layout(str(file_slice.path), file_slice.read_frame(self.column_names), file_slice.file_offset)
        if layout is None:
            return Chunk(np.zeros((0, 0)), np.zeros(0, str), np.zeros(0, np.intp))
        raw_table = build_raw_table(layout, self.roles, self.read_options, is_last_chunk=file_slice.is_last_in_file)
        data = raw_table.data
        assert data.y is not None
        assert raw_table.line_numbers is not None

        is_unlabelled, exclusion_masks = compute_row_masks(raw_table, self.read_options, self.all_labels)
        exclusion_masks["without a class"] = is_unlabelled
        is_included, exclusions = apply_exclusion_masks(exclusion_masks, len(data.X))
        row_counters = {
            reason: RowCounter(len(rows), f"{file_slice.relative_path}, {raw_table.format_location(rows[0])}")
            for reason, rows in exclusions.items()
        }
        if data.censored is not None and (censored_count := np.count_nonzero(data.censored[is_included])):
            row_counters[_CENSORED_COUNTER_KEY] = RowCounter(int(censored_count), file_slice.relative_path)

        row_indices = raw_table.line_numbers - FIRST_DATA_LINE - file_slice.file_offset + file_slice.table_offset
        chunk = Chunk(data.X, data.y, row_indices, data.ids)
        if not is_included.all():
            chunk = chunk.take_rows(is_included)
        return replace(chunk, row_counters=row_counters)


def open_parquet_directory(directory: Path, files: Sequence[Path], **options: Any) -> ChunkedTable:
    """Return the Parquet `files`, given relative to `directory`, as one chunked table.

    `options` are keywords of `decisionplane.read`. Column roles are inferred from the first rows of slices that are
    spread evenly over the table.
    """
    read_options = ReadOptions.from_keywords(**options)
    user_options = read_options.user_options
    enabled_options = [name for name in _UNSUPPORTED_OPTIONS if str(user_options.get(name)).lower() != "none"]
    read_options.check_options_unset(directory, "a directory of Parquet files", *enabled_options)
    read_options = replace(read_options, smiles="none")

    column_names, file_slices = _split_files(directory, files)
    layout = _sample_layout(directory, column_names, file_slices)
    roles = assign_training_roles(layout, read_options)
    if roles.label is None:
        raise InputError(
            f"{directory} has no column that looks like class labels among {format_list(column_names)}. Give `label`."
        )
    sample_table = build_raw_table(layout, roles, read_options, is_last_chunk=False)
    sample_table = set_aside_leaking_features(sample_table, read_options)
    sample_data = sample_table.data

    notes = [*sample_data.notes, f"Read {format_count(len(files), 'Parquet file')}. Replicates are not looked for."]
    empty_names = _find_empty_columns(sample_table, list(sample_data.feature_names or ()), file_slices)
    if empty_names:
        notes.append(format_empty_columns_note(empty_names))
    feature_names = set(sample_data.column_names).difference(empty_names)
    # The slices are read for their features, classes and IDs alone.
    roles.features = [column for column in roles.features if column_names[column] in feature_names]
    roles.metadata = []
    if not roles.features:
        raise make_no_features_error(sample_data)

    metadata = Dataset(
        np.empty((0, len(roles.features))),
        feature_names=tuple(layout.header[column] for column in roles.features),
        label_name=sample_data.label_name,
        source=str(directory),
        notes=tuple(notes),
        user_ignored_columns=sample_data.user_ignored_columns,
        options=user_options,
    )
    row_count = file_slices[-1].table_offset + file_slices[-1].row_count
    all_labels = _read_distinct_labels(directory, column_names[roles.label], file_slices)
    check_classes(sample_table, all_labels, read_options, row_count)

    reader = _SliceReader(column_names, roles, read_options, all_labels)
    partitions = [Partition(partial(reader.read_chunk, file_slice)) for file_slice in file_slices]
    format_row_names = partial(_format_row_names, file_slices)
    paths = [directory / file for file in files]
    return ChunkedTable(partitions, row_count, metadata, format_row_names, _format_counter_notes, paths)


def _split_files(directory: Path, files: Sequence[Path]) -> tuple[list[str], list[_FileSlice]]:
    """Return the column names that all `files` have, and slices of at most `_SLICE_CELLS` cells that cover them."""
    column_names: list[str] = []
    file_slices = []
    preceding_row_count = 0
    for file in files:
        path = directory / file
        with open_parquet(path) as table:
            file_column_names = table.collect_schema().names()
            row_count = count_rows(table)
        column_names = column_names or file_column_names
        _check_same_columns(path, set(file_column_names), files[0], set(column_names))
        max_slice_rows = max(_SLICE_CELLS // max(len(file_column_names), 1), 1)
        for rows in make_even_slices(row_count, max_slice_rows):
            file_slice = _FileSlice(
                path=path.absolute(),  # Workers can have another working directory.
                relative_path=file.as_posix(),
                file_offset=rows.start,
                table_offset=preceding_row_count + rows.start,
                row_count=rows.stop - rows.start,
                is_last_in_file=rows.stop == row_count,
            )
            file_slices.append(file_slice)
        preceding_row_count += row_count
    if not file_slices:
        raise InputError(f"The Parquet files in {directory} have no rows.")
    return column_names, file_slices


def _check_same_columns(path: Path, column_names: set[str], first_file: Path, expected_names: set[str]) -> None:
    """Raise InputError if the `column_names` of the file at `path` differ from the `expected_names` of `first_file`."""
    differences = []
    if missing_names := expected_names - column_names:
        differences.append(f"lacks {format_list(sorted(missing_names))}")
    if extra_names := column_names - expected_names:
        differences.append(f"adds {format_list(sorted(extra_names))}")
    if differences:
        raise InputError(
            f"{path} does not have the columns of {first_file}: it {' and '.join(differences)}. "
            "Give every file the same columns, or move this one out of the directory."
        )


def _build_layout(name: str, frame: pl.DataFrame, row_offset: int = 0) -> TableLayout | None:
    """Return the layout of `frame`, whose header is its column names, or None if every cell is empty."""
    cell_source = ParquetCells(name, frame, row_offset)
    header, *preview = cell_source.read_preview()
    if not preview:
        return None
    return TableLayout(cell_source, header=header.cells, units=[""] * frame.width, preview=preview)


def _sample_layout(directory: Path, column_names: list[str], file_slices: Sequence[_FileSlice]) -> TableLayout:
    """Return the layout of a table made of the first rows of evenly spaced slices."""
    slice_indices = np.unique(np.linspace(0, len(file_slices) - 1, _SAMPLED_SLICE_COUNT).round().astype(int))
    max_rows = max(_SAMPLED_CELLS_PER_SLICE // len(column_names), _MIN_SAMPLED_ROWS_PER_SLICE)
    frames = [file_slices[index].read_frame(column_names, max_rows) for index in slice_indices.tolist()]
    try:
        layout = _build_layout(str(directory), pl.concat(frames, how="vertical_relaxed"))
    except pl.exceptions.PolarsError as error:
        raise InputError(f"The files in {directory} disagree on the type of a column: {error}") from error
    if layout is None:
        raise InputError(f"The Parquet files in {directory} start with nothing but empty rows.")
    return layout


def _find_empty_columns(
    sample_table: RawTable, feature_names: list[str], file_slices: Sequence[_FileSlice]
) -> list[str]:
    """Return the names of the features without a value in any slice. Only those empty in `sample_table` are read."""
    empty_names = [feature_names[column] for column in np.flatnonzero(np.isnan(sample_table.data.X).all(axis=0))]
    for file_slice in file_slices:
        if not empty_names:
            break
        empty_names = [column.name for column in file_slice.read_frame(empty_names) if _is_empty_column(column)]
    return empty_names


def _is_empty_column(column: pl.Series) -> bool:
    """Return whether every value in `column` is null or NaN."""
    if column.dtype.is_float():
        column = column.fill_nan(None)
    return column.is_null().all()


def _read_distinct_labels(directory: Path, label_name: str, file_slices: Sequence[_FileSlice]) -> list[str]:
    """Return the sorted distinct values of the column `label_name` over all slices.

    They are needed before the first pass, because which rows are controls depends on the full set of classes.
    """
    labels: set[str] = set()
    for file_slice in file_slices:
        frame = file_slice.read_frame([label_name]).unique().head(_MAX_DISTINCT_LABELS + 1)
        # The index column prevents a row with an empty label from being skipped as blank.
        layout = _build_layout(file_slice.relative_path, frame.select(label=pl.nth(0)).with_row_index())
        if layout is not None:
            labels.update(read_text_columns(layout, [1])[1].tolist())
        if len(labels) > _MAX_DISTINCT_LABELS:
            raise InputError(
                f"{directory}: '{label_name}' has over {_MAX_DISTINCT_LABELS:,} different values, so it holds names or "
                "measurements, not classes. Name the class column with `label`."
            )
    return sorted(labels)


def _format_row_names(file_slices: Sequence[_FileSlice], row_indices: Ints) -> Labels:
    """Return "FILE row N" for each of the table's `row_indices`. As in a single file, the header is row 1."""
    table_offsets = [file_slice.table_offset for file_slice in file_slices]
    slice_indices = np.searchsorted(table_offsets, row_indices, side="right") - 1
    row_names = []
    for slice_index, row_index in zip(slice_indices, row_indices.tolist(), strict=True):
        file_slice = file_slices[slice_index]
        line_number = row_index - file_slice.table_offset + file_slice.file_offset + FIRST_DATA_LINE
        row_names.append(f"{file_slice.relative_path} row {line_number}")
    return np.array(row_names)


def _format_counter_notes(row_counters: Mapping[str, RowCounter]) -> list[str]:
    """Return a note for each counter of excluded rows or censored values."""
    notes = []
    for reason, (count, first_location) in row_counters.items():
        if reason == _CENSORED_COUNTER_KEY:
            notes.append(
                f"{format_count(count, 'value')} beyond a stated limit: "
                "one below it is half that limit, one above is that limit."
            )
        else:
            notes.append(format_exclusion_note(count, reason, first_location))
    return notes
