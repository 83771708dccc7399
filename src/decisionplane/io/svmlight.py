"""The svmlight (LIBSVM) format: each line has a class label, then INDEX:VALUE for each non-zero feature."""

import io
import re
from array import array
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from decisionplane.data.dataset import MAX_ABS_VALUE, Dataset
from decisionplane.exceptions import InputError
from decisionplane.io.limits import MAX_COLUMNS, MAX_VALUES, check_limit
from decisionplane.io.options import ModelInputSpec, ReadOptions
from decisionplane.io.raw_table import RawTable
from decisionplane.io.text import read_text
from decisionplane.utils.arrays import Ints
from decisionplane.utils.formatting import format_count
from decisionplane.utils.text_arrays import to_text_array

_LABEL_AND_QID_PATTERN = re.compile(r"(?:([^\s:]+)(?:\s+|$))?(?:qid:(\S+)\s*)?")
_PAIRS_PATTERN = re.compile(r"(?:\d{1,18}:[^\s:_]+(?:\s+|$))*+")
_LEADING_PLUS_PATTERN = re.compile(r"^\+(?=\d)")
_MAX_INSPECTED_LINES = 50
# Indices that no row has become columns of zeros if those hold at most this many values, or half of all values.
_MAX_UNUSED_VALUES = 1_000_000


def is_svmlight_text(text_prefix: str) -> bool:
    """Return whether the lines of `text_prefix` have INDEX:VALUE pairs after their first token."""
    lines = text_prefix.splitlines()[:_MAX_INSPECTED_LINES]
    tokens = [token for line in lines for token in line.partition("#")[0].split()[1:4]]
    # The last token can be truncated.
    return len(tokens) > 1 and all(re.fullmatch(r"(\d+|qid):[^\s:,;]+", token) for token in tokens[:-1])


def check_svmlight_options(path: Path, read_options: ReadOptions) -> None:
    """Raise InputError for an option that does not apply to svmlight, which has no named columns to refer to."""
    column_options = [role for role in ("label", "group", "batch", "folds") if read_options.get_column_name(role)]
    read_options.check_options_unset(path, "svmlight", *column_options, "sheet", "samples_in", "decimal", "bin_width")


def split_lines(text: str) -> Iterable[str]:
    """Return the lines of `text`. Unlike `str.splitlines`, this does not split a comment at a form feed or the like."""
    return io.StringIO(text, newline=None)


def read_svmlight(path: Path, read_options: ReadOptions, input_spec: ModelInputSpec | None) -> RawTable:
    """Return every row of the svmlight file at `path`."""
    check_svmlight_options(path, read_options)
    lines = split_lines(read_text(path))
    raw_table = parse_svmlight(lines, str(path), input_spec, keeps_unused_indices=read_options.uses_format_1_rules)
    if raw_table is None:
        raise InputError(f"{path} has no data.")
    if read_options.group:  # Only "none" passes the check above.
        return raw_table.replace_data(groups=None, group_name=None)
    return raw_table


def parse_svmlight(
    lines: Iterable[str],
    source: str,
    input_spec: ModelInputSpec | None,
    line_offset: int = 0,
    *,
    keeps_unused_indices: bool = False,
) -> RawTable | None:
    """Return the rows in `lines`, which follow `line_offset` lines of `source`, or None if there are none.

    Index 7 becomes the feature "x7", the qid becomes the group, and a trailing comment becomes the ID. With
    `keeps_unused_indices`, an index that no row has is a column of zeros, however many there are.
    """
    row_metadata = []
    pair_counts = []
    indices = array("q")
    values = array("d")
    for line_number, line in enumerate(lines, line_offset + 1):
        content, _, comment = line.partition("#")
        content = content.strip()
        if not content or not (prefix := _LABEL_AND_QID_PATTERN.match(content)):
            continue
        tokens = content[prefix.end() :].replace(":", " ").split()
        try:
            line_indices = list(map(int, tokens[::2]))
            values.extend(map(float, tokens[1::2]))
            if not _PAIRS_PATTERN.fullmatch(content, prefix.end()) or len(set(line_indices)) < len(line_indices):
                raise ValueError
        except ValueError:
            raise InputError(f"{source}, row {line_number}: write each feature once, as INDEX:VALUE.") from None
        indices.extend(line_indices)
        pair_counts.append(len(line_indices))
        label, qid = prefix.groups("")
        row_metadata.append((line_number, _LEADING_PLUS_PATTERN.sub("", label), qid, comment.strip()))
    if not row_metadata:
        return None

    line_numbers, y, groups, ids = zip(*row_metadata, strict=True)
    row_count = len(line_numbers)
    entry_indices = np.asarray(indices)
    entry_values = np.asarray(values)
    entry_rows = np.repeat(np.arange(row_count), pair_counts)
    check_limit(source, entry_indices.max(initial=1), MAX_COLUMNS, "columns")
    feature_indices, selection_notes = _select_feature_indices(
        entry_indices, row_count, source, input_spec, keeps_unused_indices
    )
    check_limit(source, len(feature_indices) * row_count, MAX_VALUES, "values, zeros included")
    column_by_index = np.full(max(entry_indices.max(initial=1), feature_indices[-1]) + 1, -1, np.int32)
    column_by_index[feature_indices] = np.arange(len(feature_indices))
    entry_columns = column_by_index[entry_indices]
    is_selected = entry_columns >= 0
    X = np.zeros((row_count, len(feature_indices)))
    X[entry_rows[is_selected], entry_columns[is_selected]] = entry_values[is_selected]
    overflow_rows = entry_rows[np.abs(entry_values) > MAX_ABS_VALUE].tolist()
    data = Dataset(
        X,
        y=to_text_array(y) if any(y) else None,
        groups=to_text_array(groups) if any(groups) else None,
        ids=to_text_array(ids) if all(ids) else None,
        feature_names=tuple(f"x{index}" for index in feature_indices.tolist()),
        group_name="qid" if any(groups) else None,
        source=source,
        notes=("It was read as svmlight; a feature that a row leaves out is 0.", *selection_notes),
        row_errors={row: f"row {line_numbers[row]}: a value is too large." for row in overflow_rows},
    )
    return RawTable(data, format_location=lambda row: f"row {line_numbers[row]}")


def _select_feature_indices(
    entry_indices: Ints, row_count: int, source: str, input_spec: ModelInputSpec | None, keeps_unused_indices: bool
) -> tuple[Ints, list[str]]:
    """Return the ascending indices that become columns, and a note if others are left out.

    They are the model's if it has any. Otherwise they are the range that covers 1 and `entry_indices`, or only those
    indices if the range would be large and mostly unused.
    """
    # With x1 among them, the names are never taken for a spectral axis, and they show where the numbering starts.
    is_used = np.bincount(entry_indices, minlength=2) > 0
    is_used[1] = True
    used_indices = np.flatnonzero(is_used)
    model_feature_names = input_spec.feature_names if input_spec else ()
    model_indices = [int(name[1:]) for name in model_feature_names if re.fullmatch(r"x\d{1,7}", name)]
    if model_indices:
        if is_used[0] and min(model_indices) == 1:
            raise InputError(f"{source} numbers its features from 0, and the model's start at x1. Write it one-based.")
        return np.unique([1, *model_indices]), []
    unused_count = used_indices[-1] - used_indices[0] + 1 - len(used_indices)
    if keeps_unused_indices or unused_count <= len(used_indices) or unused_count * row_count <= _MAX_UNUSED_VALUES:
        return np.arange(used_indices[0], used_indices[-1] + 1), []
    note = f"Left out {format_count(int(unused_count), 'feature')} below x{used_indices[-1]} that no row has."
    return used_indices, [note]
