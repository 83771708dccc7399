"""Chunked reading of long files for prediction."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import batched, chain
from pathlib import Path

import numpy as np

from decisionplane.data.dataset import Dataset
from decisionplane.io.options import ModelInputSpec, ReadOptions
from decisionplane.io.raw_table import RawTable
from decisionplane.io.source import (
    align_to_input_spec,
    derive_model_read_settings,
    detect_source_kind,
    read_for_prediction,
)
from decisionplane.io.structures import apply_structure_options
from decisionplane.io.svmlight import check_svmlight_options, parse_svmlight, split_lines
from decisionplane.io.tables.cell_source import CellSource
from decisionplane.io.tables.delimited_chunks import iter_delimited_chunks
from decisionplane.io.tables.layout_detection import detect_layout
from decisionplane.io.tables.roles import assign_prediction_roles
from decisionplane.io.tables.source import build_layout_hints, is_parquet
from decisionplane.io.tables.summary_rows import SummaryRowDetector
from decisionplane.io.tables.table import build_raw_table
from decisionplane.io.text import TextChunk, read_bytes, read_text_chunks
from decisionplane.model.model import Model
lazy from decisionplane.io.tables.parquet import read_parquet_chunks

CELLS_PER_CHUNK = 2_000_000
MIN_CHUNK_ROWS = 300
MAX_CHUNK_ROWS = 100_000
_BINARY_CHECK_BYTES = 4096


def read_chunks(path: Path, model: Model, read_options: ReadOptions) -> Iterator[Dataset]:
    """Yield the rows of the file at `path` in chunks, aligned to the features of `model`.

    Rows without IDs are numbered across the chunks. A source that cannot be split, such as a workbook, is one chunk.
    """
    read_options, input_spec = derive_model_read_settings(model, read_options)
    chunk_row_count = int(np.clip(CELLS_PER_CHUNK // len(input_spec.feature_names), MIN_CHUNK_ROWS, MAX_CHUNK_ROWS))
    row_offset = 0
    for raw_table in _iter_raw_chunks(path, read_options, input_spec, chunk_row_count):
        is_first_chunk = row_offset == 0
        raw_table = apply_structure_options(raw_table, read_options, input_spec)
        data = align_to_input_spec(raw_table, input_spec, check_inversion=is_first_chunk)
        ids = data.row_names + row_offset if data.ids is None else data.ids
        # The notes of later chunks would accumulate, and the prediction's reason for each row covers them.
        notes = data.notes if is_first_chunk else ()
        yield replace(data, ids=ids, notes=notes)
        row_offset += len(data.X)
    if row_offset == 0:
        yield read_for_prediction(path, read_options, input_spec)


def _iter_raw_chunks(
    path: Path, read_options: ReadOptions, input_spec: ModelInputSpec, chunk_row_count: int
) -> Iterator[RawTable]:
    """Return an iterator over chunks of about `chunk_row_count` rows, empty if the source must be read in full."""
    if not path.is_file() or read_options.labels or read_options.sheet:
        return iter(())
    source_kind = detect_source_kind(path, read_options, input_spec)
    if source_kind == "table" and is_parquet(path):
        return _iter_table_chunks(read_parquet_chunks(path, chunk_row_count), read_options, input_spec)
    # UTF-16 text and workbooks contain null bytes, and cannot be split at newline bytes.
    if source_kind == "spectra" or b"\0" in read_bytes(path, _BINARY_CHECK_BYTES):
        return iter(())

    text_chunks = read_text_chunks(path, chunk_row_count)
    if source_kind == "svmlight":
        check_svmlight_options(path, read_options)
        return _iter_svmlight_chunks(path, text_chunks, input_spec, chunk_row_count)
    first_chunk = next(text_chunks, None)
    if first_chunk is None or first_chunk.is_last:
        return iter(())
    return _iter_table_chunks(iter_delimited_chunks(path, chain([first_chunk], text_chunks)), read_options, input_spec)


def _iter_svmlight_chunks(
    path: Path, text_chunks: Iterator[TextChunk], input_spec: ModelInputSpec, chunk_row_count: int
) -> Iterator[RawTable]:
    """Yield the rows of `chunk_row_count` lines at a time, as a short line can become a wide row."""
    lines = chain.from_iterable(split_lines(chunk.text) for chunk in text_chunks)
    for chunk_index, chunk_lines in enumerate(batched(lines, chunk_row_count, strict=False)):
        if raw_table := parse_svmlight(chunk_lines, str(path), input_spec, chunk_index * chunk_row_count):
            yield raw_table


def _iter_table_chunks(
    cell_sources: Iterator[CellSource], read_options: ReadOptions, input_spec: ModelInputSpec
) -> Iterator[RawTable]:
    """Yield a raw table for each non-empty cell source, using the layout and column roles of the first.

    Yield nothing if the table is transposed.
    """
    first_source = next(cell_sources, None)
    if first_source is None:
        return
    layout = detect_layout(first_source, build_layout_hints(read_options, input_spec), read_options)
    if layout.is_transposed:
        return
    roles = assign_prediction_roles(layout, read_options, input_spec, key_column=None)
    summary_detector = SummaryRowDetector()
    while True:
        next_source = next(cell_sources, None)
        if layout.preview:
            is_last_chunk = next_source is None
            raw_table = build_raw_table(layout, roles, read_options, is_last_chunk, summary_detector)
            yield raw_table
            layout = replace(layout, has_decimal_comma=raw_table.has_decimal_comma)
        if next_source is None:
            return
        # Every Parquet chunk repeats the header as line 1.
        preview = [record for record in next_source.read_preview() if record.line_number > 1]
        layout = replace(layout, cell_source=next_source, preview=preview)
