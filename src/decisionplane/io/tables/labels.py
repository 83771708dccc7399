"""Joining classes, groups, batches and folds from a separate label table to the data."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from decisionplane.data.columns import find_columns
from decisionplane.data.dataset import Dataset
from decisionplane.data.metadata import MetadataColumn
from decisionplane.exceptions import InputError
from decisionplane.io.options import ReadOptions
from decisionplane.io.raw_table import RawTable
from decisionplane.io.tables.body import read_text_columns
from decisionplane.io.tables.cell_source import CellSource, InMemoryCells, Record
from decisionplane.io.tables.column_kinds import (
    find_counter_columns,
    has_id_name,
    has_specimen_name,
    is_integer_column,
    is_text_column,
)
from decisionplane.io.tables.keys import match_ids
from decisionplane.io.tables.layout import TableLayout
from decisionplane.io.tables.layout_detection import detect_layout
from decisionplane.io.tables.orientation import LayoutHints
from decisionplane.io.tables.roles import assign_training_roles
from decisionplane.io.tables.table import build_raw_table
from decisionplane.utils.arrays import Ints, Labels
from decisionplane.utils.formatting import format_count, format_list
from decisionplane.utils.text_arrays import find_members, to_text_array

_ROLES = ("id", "label", "group", "batch", "order", "folds")
_KEY_SEARCH_COLUMNS = 12
_ROW_NUMBER_CHECK_LENGTH = 50
_MAX_LISTED_IDS = 50


class _JoinRank(NamedTuple):
    """The criteria for preferring one pair of join columns to another, in order of priority. Greater is better.

    Any table can number its rows, so row numbers are the key only if nothing else is.
    """

    are_both_named: bool
    has_no_row_numbers: bool
    has_equal_names: bool
    non_row_number_count: int
    has_unique_ids: bool
    has_unique_keys: bool


class _JoinCandidate(NamedTuple):
    """A column of the data and one of the label table, with the rows of the label table that match each ID."""

    data_column: int
    key_column: int
    rank: _JoinRank
    matches: list[list[int]]


class LabelTable:
    """A table that maps sample IDs to classes and, optionally, to groups, batches and folds.

    Several of its columns can be candidates for the join key. `find_key_column` and `join_labels` keep the one that
    matches the data best.
    """

    def __init__(self, cell_source: CellSource, read_options: ReadOptions) -> None:
        layout = detect_layout(_add_missing_header(cell_source), LayoutHints(read_options.label_names), ReadOptions())
        user_options = read_options.user_options
        role_options = {role: user_options[role] for role in _ROLES if role in user_options}
        resolved_options = {role: name for role, name in role_options.items() if layout.has_column(name)}
        disabled_options = {role: name for role, name in role_options.items() if not read_options.get_column_name(role)}
        table_options = resolved_options | disabled_options | {"label": read_options.label, "smiles": "none"}
        covariates, self._other_covariates = _split_covariates(layout, read_options.covariate)
        roles = assign_training_roles(layout, ReadOptions.from_keywords(**table_options, covariate=covariates))

        columns = [column for column in range(len(layout.header)) if not layout.is_blank_column(column)]
        if roles.label is None and len(columns) == 2:
            roles.label = columns[0] if columns[1] == roles.id else columns[1]
        if "id" in table_options and roles.id is not None:
            key_columns = [roles.id]
        else:
            key_columns = _find_key_candidates(layout, label_column=roles.label)
        if not key_columns or roles.label is None:
            raise InputError(
                f"{layout.name} needs a column of IDs and one of classes. Name them with `id` and `label`."
            )

        # A label table has no measurements, so its numeric columns are metadata too.
        metadata = sorted({*roles.metadata, *roles.features, *roles.excluded} - {roles.label})
        roles = replace(roles, features=[], excluded=[], set_aside=[], metadata=metadata)
        raw_table = build_raw_table(layout, roles, read_options)
        for row in sorted(raw_table.misaligned_rows):
            if raw_table.sample_mask[row]:
                raise InputError(f"{layout.name}, {raw_table.data.row_errors[row]}")

        self._layout = layout
        self._raw_table = raw_table
        self._resolved_options = resolved_options
        self._covariates = covariates
        self._user_id_name = read_options.id
        self._data_key_description = "the IDs"
        key_cells = read_text_columns(layout, key_columns)
        self._keys_by_column: dict[int, list[str]] = {column: cells.tolist() for column, cells in key_cells.items()}

    @property
    def all_ids(self) -> list[str]:
        """The values of every candidate key column."""
        return [key for keys in self._keys_by_column.values() for key in keys]

    def find_key_column(self, layout: TableLayout) -> int | None:
        """Return the index of the column of the data's `layout` to join on, or None if no column matches."""
        user_column = find_columns([self._user_id_name], layout.header)[0] if self._user_id_name else None
        if user_column is None:
            key_names = [self._layout.header[column] for column in self._keys_by_column]
            same_name_columns = [column for column in find_columns(key_names, layout.header) if column is not None]
            columns = sorted({*_find_key_candidates(layout, label_column=None), *same_name_columns})
        else:
            columns = [user_column]
        data_column = self._select_key({column: layout.get_preview_cells(column) for column in columns}, layout.header)
        if data_column is not None:
            self._data_key_description = layout.describe_column(data_column)
        return data_column

    def _select_key(self, ids_by_column: Mapping[int, Sequence[str]], data_header: Sequence[str]) -> int | None:
        """Keep only the key column of the best join, and return that join's data column; None if there is no join.

        Raise InputError if equally ranked joins disagree.
        """
        header = self._layout.header
        candidates = []
        for data_column, ids in ids_by_column.items():
            for key_column, keys in self._keys_by_column.items():
                matches = match_ids(ids, keys)
                if 2 * sum(map(bool, matches)) > min(len(ids), len(keys)):
                    rank = _rank_join(data_header[data_column], ids, header[key_column], keys)
                    candidates.append(_JoinCandidate(data_column, key_column, rank, matches))
        if not candidates:
            return None
        best = max(candidates, key=lambda candidate: candidate.rank)
        for candidate in candidates:
            if candidate.rank == best.rank and _has_conflict(best.matches, candidate.matches):
                names = [header[best.key_column], header[candidate.key_column], data_header[best.data_column]]
                raise InputError(
                    f"{self._layout.name} can be joined in several ways, by {format_list(dict.fromkeys(names))}. "
                    "Choose with `id`."
                )
        self._keys_by_column = {best.key_column: self._keys_by_column[best.key_column]}
        return best.data_column

    def remove_resolved_options(self, read_options: ReadOptions, layout: TableLayout | None = None) -> ReadOptions:
        """Return `read_options` without `label` and the other options that name a column of this table.

        Columns of the data's `layout` with the same names are added to `ignore`, so that they do not become features.
        """
        names = [name for role, name in self._resolved_options.items() if role != "id"]
        names += [*self._covariates, self._raw_table.data.label_name or ""]
        duplicate_names = [name for name in names if name and layout is not None and layout.has_column(name)]
        options = read_options.user_options
        for role in (*self._resolved_options, "label"):
            options.pop(role, None)
        options["ignore"] = (*read_options.ignore, *duplicate_names)
        options["covariate"] = self._other_covariates
        return ReadOptions.from_keywords(**options)

    def join_labels(self, raw_table: RawTable) -> RawTable:
        """Return `raw_table` left-joined to this table by its IDs. An unmatched row gets the empty label."""
        data = raw_table.data
        label_data = self._raw_table.data
        if data.ids is None:
            raise InputError(f"{data.source} has no column of IDs to join {label_data.source} by. Name it with `id`.")
        ids = data.ids.tolist()
        self._select_key({0: ids}, data_header=["id"])
        key_column, key_list = max(
            self._keys_by_column.items(), key=lambda item: sum(map(bool, match_ids(ids, item[1])))
        )
        keys = to_text_array(key_list)
        label_rows = self._find_label_rows(ids, key_list)
        is_unmatched = label_rows < 0
        if is_unmatched.all():
            raise InputError(
                f"No ID in {label_data.source} ({format_list(keys, 3)}) is one of those in {data.source} "
                f"({format_list(ids, 3)}). Spell them alike (a spreadsheet may have dropped leading zeros), or give "
                "`id` or `samples_in`."
            )

        notes = [
            f"Classes come from '{label_data.label_name}' in {label_data.source}, "
            f"joined by its {self._layout.describe_column(key_column)} to {self._data_key_description}."
        ]
        unmatched_ids = data.ids[is_unmatched & raw_table.sample_mask]
        if len(unmatched_ids):
            notes.append(_format_unmatched_note("label", unmatched_ids, data.source))
        unmatched_keys = keys[~find_members(keys, keys[label_rows[~is_unmatched]]) & self._raw_table.sample_mask]
        if len(unmatched_keys):
            notes.append(_format_unmatched_note("data", unmatched_keys, label_data.source))

        specimen_ids = [
            np.where(is_unmatched, data.ids, column[label_rows]) for column in (*label_data.id_columns, keys)
        ]
        raw_table = raw_table.replace_data(
            *notes,
            **self._take_dataset_fields(label_rows),
            other_ids=(*data.other_ids, *specimen_ids),
            metadata=self._join_metadata(data, label_rows, key_column),
        )
        if self._raw_table.sample_types is not None:
            raw_table = replace(raw_table, sample_types=_take_cells(self._raw_table.sample_types, label_rows))
        return replace(raw_table, suggest_label_columns=self._raw_table.suggest_label_columns)

    def _find_label_rows(self, ids: list[str], keys: list[str]) -> Ints:
        """Return this table's row for each of `ids`, or -1. Raise InputError if an ID has several classes."""
        matches = match_ids(ids, keys)
        y = np.asarray(self._raw_table.data.y)
        for sample_id, rows in zip(ids, matches, strict=True):
            if len(rows) > 1:
                classes = sorted(set(y[rows].tolist()))
                if len(classes) > 1:
                    raise InputError(
                        f"{self._layout.name} gives '{sample_id}' the classes {format_list(classes)}. Keep one."
                    )
        return np.array([rows[0] if rows else -1 for rows in matches])

    def _join_metadata(self, data: Dataset, label_rows: Ints, key_column: int) -> tuple[MetadataColumn, ...]:
        """Return the metadata of `data`, and that of this table indexed by `label_rows`.

        A column of this table replaces the data's column of the same name, unless only that one has a stated role.
        """
        label_data = self._raw_table.data
        role_names = {label_data.label_name, label_data.group_name}
        columns = {column.name: column for column in data.metadata if column.name not in role_names}
        if label_data.batches is not None and data.batch_name in columns:
            columns[data.batch_name] = replace(columns[data.batch_name], stated_role=None)
        key_name = self._layout.header[key_column]
        for column in label_data.metadata:
            data_column = columns.get(column.name)
            has_priority = data_column is not None and (data_column.stated_role or column.name == key_name)
            if column.stated_role or not has_priority:
                numbers = (
                    None if column.numbers is None else np.where(label_rows < 0, np.nan, column.numbers[label_rows])
                )
                columns[column.name] = replace(column, cells=_take_cells(column.cells, label_rows), numbers=numbers)
        return tuple(columns.values())

    def _take_dataset_fields(self, label_rows: Ints) -> dict[str, Any]:
        """Return the `Dataset` fields that this table provides, with each column indexed by `label_rows`."""
        data = self._raw_table.data
        assert data.y is not None
        fields: dict[str, Any] = {"y": _take_cells(data.y, label_rows), "label_name": data.label_name}
        if data.groups is not None:
            fields |= {"groups": _take_cells(data.groups, label_rows), "group_name": data.group_name}
        if data.batches is not None:
            fields |= {"batches": _take_cells(data.batches, label_rows), "batch_name": data.batch_name}
        if data.folds is not None:
            fields["folds"] = _take_cells(data.folds, label_rows)
        return fields


def _split_covariates(layout: TableLayout, entries: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the names in the option `covariate` that are columns of `layout`, and the entries that remain."""
    own_names = []
    other_entries = []
    for entry in entries:
        names = [entry] if layout.has_column(entry) else [name.strip() for name in entry.split(",")]
        found_names = list(filter(layout.has_column, names))
        own_names += found_names
        other_entries += [name for name in names if name not in found_names] if found_names else [entry]
    return own_names, other_entries


def _take_cells(column: Labels, rows: Ints) -> Labels:
    """Return `column[rows]`, with "" where `rows` is -1."""
    return np.where(rows < 0, "", column[rows])


def _format_unmatched_note(missing_item: str, ids: Labels, source: str) -> str:
    """Return the note that the `ids` of `source` have no `missing_item`, which is "label" or "data"."""
    return f"No {missing_item} for {format_count(len(ids), 'ID')} in {source}: {format_list(ids, _MAX_LISTED_IDS)}."


def _rank_join(id_name: str, ids: Sequence[str], key_name: str, keys: Sequence[str]) -> _JoinRank:
    """Return the rank of joining the data's column of `ids` to the label table's column of `keys`."""
    row_number_count = _are_row_numbers(ids) + _are_row_numbers(keys)
    return _JoinRank(
        are_both_named=bool(id_name and key_name),
        has_no_row_numbers=row_number_count == 0,
        has_equal_names=id_name.lower() == key_name.lower(),
        non_row_number_count=2 - row_number_count,
        has_unique_ids=len(set(ids)) == len(ids),
        has_unique_keys=len(set(keys)) == len(keys),
    )


def _has_conflict(matches: list[list[int]], other_matches: list[list[int]]) -> bool:
    """Return whether two results of `match_ids` give one sample different rows."""
    pairs = zip(matches, other_matches, strict=False)
    return any(rows and other_rows and rows != other_rows for rows, other_rows in pairs)


def _are_row_numbers(cells: Sequence[str]) -> bool:
    """Return whether the first `cells` are consecutive integers from 0 or 1."""
    first_cells = list(cells[:_ROW_NUMBER_CHECK_LENGTH])
    return any(first_cells == list(map(str, range(start, start + len(first_cells)))) for start in (0, 1))


def _find_key_candidates(layout: TableLayout, label_column: int | None) -> list[int]:
    """Return the indices of the leading columns, other than `label_column`, that could be a join key."""
    columns = range(min(len(layout.header), _KEY_SEARCH_COLUMNS))
    return [column for column in columns if column != label_column and _is_key_candidate(layout, column)]


def _is_key_candidate(layout: TableLayout, column: int) -> bool:
    """Return whether `column` is first, is named like an ID, or has text or integers that seldom repeat.

    After the first two columns, integers are measurements unless the column is a counter.
    """
    if column == layout.first_column or has_id_name(layout, column) or has_specimen_name(layout, column):
        return True
    cells = list(filter(None, layout.get_preview_cells(column)))
    has_integer_ids = is_integer_column(layout, column) and (
        column <= layout.first_column + 1 or bool(find_counter_columns(layout, [column]))
    )
    return len(set(cells)) ** 2 > len(cells) and (has_integer_ids or is_text_column(layout, column))


def _add_missing_header(cell_source: CellSource) -> CellSource:
    """Return `cell_source`, preceded by the header "id", "class" if it is a two-column table without one.

    The first row is not a header if its second cell occurs again in a later row.
    """
    rows = [[cell for cell in cells if cell] for _, cells in cell_source.read_preview()]
    if not rows or len(rows[0]) != 2 or any(len(cells) > 2 for cells in rows):
        return cell_source
    if not any(cells[1:] == rows[0][1:] for cells in rows[1:]):
        return cell_source
    records = [Record(0, ["id", "class"]), *cell_source.iter_records()]
    return InMemoryCells(cell_source.name, records, cell_source.delimiter)
