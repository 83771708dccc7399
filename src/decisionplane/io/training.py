"""Selection and validation of the rows and columns of a source that are used for training."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from decisionplane.data.columns import find_columns, normalise_name
from decisionplane.data.dataset import Dataset
from decisionplane.exceptions import InputError
from decisionplane.io.options import ReadOptions, require_column
from decisionplane.io.raw_table import CONTROL_SAMPLE_PATTERN, RawTable
from decisionplane.preprocessing import non_detects
from decisionplane.utils.arrays import Floats, Ints, Labels, Mask, compute_sum_of_squares
from decisionplane.utils.formatting import format_count, format_list

_MISSING_LABEL_MARKERS = frozenset({"", "?", "#n/a", "#nv"})
_UNKNOWN_LABEL_PATTERN = re.compile(r"unknowns?|unlabell?ed", re.IGNORECASE)
_EMPTY_ROW_REASON = "without any value"
# This many classes are accepted however few rows there are.
_ALWAYS_ACCEPTED_CLASS_COUNT = 5
_LABEL_SAMPLE_SIZE = 1000
_MIN_CLASSES_FOR_SORTING = 8
_SUBSTITUTE_BY_FRACTION = {
    non_detects.CENSORED_LOGARITHM_FRACTION: "its",
    non_detects.CENSORED_INTENSITY_FRACTION: "half its",
    non_detects.ABSENT_INTENSITY_FRACTION: "a fifth of its",
}


class _LabelCategories(NamedTuple):
    """A table's distinct labels, by meaning.

    `non_missing` excludes the missing-value markers. Among those, `unknown` mean that the class is not known,
    `controls` name quality controls or blanks, and `selected` are the classes to train on.
    """

    non_missing: list[str]
    unknown: list[str]
    controls: list[str]
    selected: list[str]


def build_training_dataset(raw_table: RawTable, read_options: ReadOptions) -> Dataset:
    """Return the training rows of `raw_table`, without empty columns, and with the unlabelled rows in `unlabelled`."""
    data = raw_table.data
    is_unlabelled, exclusion_masks = compute_row_masks(raw_table, read_options)
    has_missing_values = _EMPTY_ROW_REASON in exclusion_masks
    is_included, exclusions = apply_exclusion_masks(exclusion_masks, len(data.X))
    notes = [
        format_exclusion_note(len(rows), reason, raw_table.format_location(rows[0]))
        for reason, rows in exclusions.items()
    ]
    is_unlabelled &= is_included
    unlabelled_rows = np.flatnonzero(is_unlabelled)
    if len(unlabelled_rows):
        notes.append(
            f"{format_count(len(unlabelled_rows), 'row')} without a class, the first at "
            f"{raw_table.format_location(unlabelled_rows[0])}, will only be predicted."
        )

    is_training = is_included & ~is_unlabelled
    if data.y is not None:
        _check_labels(raw_table, _find_distinct_labels(data.y, is_training), int(is_training.sum()))
        _check_folds_and_groups(raw_table, is_training)
        if (data.y[is_training] == "NA").any():
            notes.append("'NA' was taken as a class. If it means that the class is not known, give `missing=\"NA\"`.")

    data, empty_names = _drop_empty_columns(data, is_training, has_missing_values=has_missing_values)
    if empty_names:
        notes.append(format_empty_columns_note(empty_names))
    unlabelled_data = None
    if len(unlabelled_rows):
        if data.ids is None:
            ids = np.array([raw_table.format_location(row) for row in unlabelled_rows.tolist()])
        else:
            ids = data.ids[unlabelled_rows]
        unlabelled_data = replace(data.take_rows(is_unlabelled), y=None, ids=ids, notes=())
    if not is_training.all():
        data = data.take_rows(is_training)
    if has_missing_values or data.censored is not None:
        notes += _format_imputation_notes(data)
    return replace(data, unlabelled=unlabelled_data).add_notes(*notes)


def compute_row_masks(
    raw_table: RawTable, read_options: ReadOptions, all_labels: list[str] | None = None
) -> tuple[Mask, dict[str, Mask]]:
    """Return a mask of the unlabelled rows, and masks of the rows to exclude from training, by reason.

    If `raw_table` is part of a larger table, `all_labels` are that table's distinct labels. Raise InputError for the
    first row with a parse error that could be a training row.
    """
    data = raw_table.data
    exclusion_masks = dict(raw_table.exclusion_masks)
    is_sample = raw_table.sample_mask
    is_unlabelled = np.zeros(len(data.X), bool)
    if data.y is not None:
        all_labels = all_labels or _find_distinct_labels(data.y, is_sample)
        is_unlabelled, is_control, is_other_class = _compute_label_masks(raw_table, data.y, all_labels, read_options)
        exclusion_masks["of quality controls or blanks (`classes` keeps them)"] = is_control
        exclusion_masks["of other classes"] = is_other_class
        is_unlabelled &= is_sample
    for row in sorted(data.row_errors):
        is_unused = is_unlabelled[row] or any(mask[row] for mask in exclusion_masks.values())
        if is_sample[row] and (row in raw_table.misaligned_rows or not is_unused):
            raise InputError(f"{data.source}, {data.row_errors[row]}")
    # The sum of squares detects NaN without a temporary array.
    if not np.isfinite(compute_sum_of_squares(data.X)):
        is_empty = np.asarray(~_compute_observed_mask(data).any(axis=1))
        is_empty[list(data.row_errors)] = False
        exclusion_masks[_EMPTY_ROW_REASON] = is_empty
    return is_unlabelled, exclusion_masks


def apply_exclusion_masks(exclusion_masks: dict[str, Mask], row_count: int) -> tuple[Mask, dict[str, Ints]]:
    """Return a mask of the rows in none of `exclusion_masks`, and the excluded rows by their first reason."""
    is_included = np.ones(row_count, bool)
    exclusions = {}
    for reason, mask in exclusion_masks.items():
        excluded_rows = np.flatnonzero(mask & is_included)
        if len(excluded_rows):
            exclusions[reason] = excluded_rows
        is_included &= ~mask
    return is_included, exclusions


def check_classes(raw_table: RawTable, labels: list[str], read_options: ReadOptions, total_row_count: int) -> None:
    """Validate the distinct `labels` of a table with `total_row_count` rows, of which `raw_table` is a sample."""
    classes = _categorise_labels(labels, read_options, raw_table.data.source).selected
    _check_labels(raw_table, classes, total_row_count)


def format_exclusion_note(row_count: int, reason: str, first_location: str) -> str:
    """Return the note that `row_count` rows, described by the phrase `reason`, were excluded."""
    return f"Left out {format_count(row_count, 'row')} {reason}, the first at {first_location}."


def format_empty_columns_note(column_names: Sequence[str]) -> str:
    """Return the note that `column_names` were excluded because they have no values."""
    return f"Left out {format_count(len(column_names), 'column')} without a number: {format_list(column_names)}."


def make_no_features_error(data: Dataset) -> InputError:
    """Return the error for a source without features. It includes the notes, which list the excluded columns."""
    return InputError(f"{data.source} has no numeric column to use as a feature. {' '.join(data.notes)}".strip())


def _drop_empty_columns(
    data: Dataset, is_training: Mask, *, has_missing_values: bool
) -> tuple[Dataset, tuple[str, ...]]:
    """Return `data` without the columns that are NaN in every training row, and the names of those that have one."""
    if has_missing_values:
        has_values = np.asarray(~np.isnan(data.X[is_training]).all(axis=0))
    else:
        has_values = np.full(data.X.shape[1], is_training.any())
    if not has_values.any():
        raise make_no_features_error(data)
    if has_values.all():
        return data, ()
    empty_names = tuple(
        name for name, is_used in zip(data.column_names, has_values, strict=True) if name and not is_used
    )
    data = replace(data.take_columns(np.flatnonzero(has_values)), ignored_columns=data.ignored_columns + empty_names)
    return data, empty_names


def _find_distinct_labels(y: Labels, row_mask: Mask) -> list[str]:
    """Return the sorted distinct values of `y[row_mask]`."""
    labels = y if row_mask.all() else y[row_mask]
    # The first rows usually contain every class. With few classes, a membership test is faster than a sort.
    first_labels = sorted(set(labels[:_LABEL_SAMPLE_SIZE].tolist()))
    if len(first_labels) < _MIN_CLASSES_FOR_SORTING:
        return sorted({*first_labels, *labels[~np.isin(labels, first_labels)].tolist()})
    return list(np.unique(labels).tolist())


def _compute_observed_mask(data: Dataset) -> Mask:
    """Return a mask, shaped like `data.X`, of the cells that hold a number or a censored value."""
    is_observed: Mask = ~np.isnan(data.X)
    if data.censored is not None:
        is_observed |= data.censored != 0
    return is_observed


def _categorise_labels(labels: list[str], read_options: ReadOptions, source: str) -> _LabelCategories:
    """Return the distinct `labels` of `source` by meaning.

    Unless the option `classes` is set, controls and then unknowns are selected only if fewer than two classes remain.
    """
    missing_markers = _MISSING_LABEL_MARKERS.union(marker.strip().lower() for marker in read_options.missing)
    non_missing = [label for label in labels if label.lower() not in missing_markers]
    unknown = list(filter(_UNKNOWN_LABEL_PATTERN.fullmatch, non_missing))
    controls = list(filter(CONTROL_SAMPLE_PATTERN.fullmatch, non_missing))
    if read_options.classes:
        selected = _resolve_class_names(read_options.classes, non_missing, source)
    else:
        selected = [label for label in non_missing if label not in unknown + controls]
        if len(selected) < 2:
            selected += controls
        if len(selected) < 2:
            selected += unknown
    return _LabelCategories(non_missing, unknown, controls, selected)


def _resolve_class_names(requested_classes: Sequence[str], labels: list[str], source: str) -> list[str]:
    """Return the `labels` that `requested_classes` name. An entry that is not a label is split at its commas."""
    names = []
    for entry in requested_classes:
        is_label = find_columns([entry], labels) != [None]
        names += [entry] if is_label else entry.split(",")
    return [labels[require_column(labels, name, "classes", source, "class")] for name in names]


def _compute_label_masks(
    raw_table: RawTable, y: Labels, all_labels: list[str], read_options: ReadOptions
) -> tuple[Mask, Mask, Mask]:
    """Return masks of the unlabelled rows, the controls, and the rows of classes that were not selected.

    A control is identified by its label, by its sample type or, if it has no label, by its ID.
    """
    categories = _categorise_labels(all_labels, read_options, raw_table.data.source)
    non_missing, unknown, controls, selected = map(set, categories)

    def has_label_in(labels: set[str]) -> Mask:
        return np.isin(y, list(labels)) if labels else np.zeros(len(y), bool)

    is_unlabelled = has_label_in((set(all_labels) - non_missing) | (unknown - selected))
    is_control = has_label_in(controls - selected)
    ids = raw_table.data.ids
    if ids is not None and is_unlabelled.any():
        unlabelled_ids = ids[is_unlabelled].tolist()
        is_control[is_unlabelled] = [bool(CONTROL_SAMPLE_PATTERN.fullmatch(name)) for name in unlabelled_ids]
    sample_types = raw_table.sample_types
    if sample_types is not None:
        control_types = list(filter(CONTROL_SAMPLE_PATTERN.fullmatch, set(sample_types.tolist())))
        exempt_labels = selected if read_options.classes else controls & selected
        is_control |= np.isin(sample_types, control_types) & ~has_label_in(exempt_labels)
    is_other_class = has_label_in(non_missing - selected - unknown - controls)
    return is_unlabelled & ~is_control, is_control, is_other_class


def _format_imputation_notes(data: Dataset) -> list[str]:
    """Return a note for each kind of missing or censored value in `data`, with its count and its substitute."""
    is_nan = np.isnan(data.X)
    sides = np.zeros(is_nan.shape, np.int8) if data.censored is None else data.censored
    is_missing = is_nan & (sides == 0)
    fractions = non_detects.choose_non_detect_fractions(data.X_with_censoring)
    policies = (
        (is_missing & (fractions == 0), "missing value", ": each takes its column's training median, fold by fold"),
        *(
            (is_missing & (fractions == fraction), "missing value", _describe_non_detects(data, fractions, fraction))
            for fraction in _SUBSTITUTE_BY_FRACTION
        ),
        (~is_nan & (sides < 0), "value", " below a stated limit: each is half that limit"),
        (
            is_nan & (sides < 0),
            "value",
            " below detection: each is half its column's least training value, fold by fold",
        ),
        (~is_nan & (sides > 0), "value", " above a stated limit: each is that limit"),
        (is_nan & (sides > 0), "value", " above the range: each is its column's greatest training value, fold by fold"),
    )
    notes = []
    for cell_mask, noun, policy in policies:
        if count := int(cell_mask.sum()):
            notes.append(f"{format_count(count, noun)}{policy}.")
    return notes


def _describe_non_detects(data: Dataset, fractions: Floats, fraction: float) -> str:
    """Return the end of the note on the columns whose entry in `fractions` is `fraction`."""
    names = compress(data.column_names, fractions == fraction)
    return (
        f" in {format_list(names)}, taken as below detection: each is {_SUBSTITUTE_BY_FRACTION[fraction]} column's "
        "least training value, unless `recipe` has impute:median. Each fold decides this anew, without the classes"
    )


def _check_folds_and_groups(raw_table: RawTable, is_training: Mask) -> None:
    """Raise InputError if a training row has an empty cell in the column of folds or of groups."""
    data = raw_table.data
    for column, description in ((data.folds, "the folds"), (data.groups, f"'{data.group_name}'")):
        if column is None:
            continue
        empty_rows = np.flatnonzero(is_training & (column == ""))
        if len(empty_rows):
            raise InputError(
                f"{data.source}, {raw_table.format_location(empty_rows[0])}: the column of {description} is empty. "
                "Fill it in for every row; a merged cell is saved to CSV in its first row only."
            )


def _check_labels(raw_table: RawTable, classes: list[str], row_count: int) -> None:
    """Raise InputError if `classes` is empty, includes the header, is too many for `row_count` or is inconsistent."""
    source = raw_table.data.source
    label_name = raw_table.data.label_name or "class"
    if not classes:
        raise InputError(f"{source}: no row has both a '{label_name}' and values. Give each sample its class.")
    if label_name in classes:
        raise InputError(f"{source}: '{label_name}' is both a column name and a class. The file needs one header row.")
    if len(classes) > max(row_count / 2, _ALWAYS_ACCEPTED_CLASS_COUNT):
        if suggestions := raw_table.suggest_label_columns():
            hint = f"Did you mean `label` {format_list(suggestions)}?"
        else:
            hint = "Name the class column with `label`."
        raise InputError(
            f"{source}: '{label_name}' has {len(classes):,} different values in {row_count:,} rows, so it "
            f"holds names or measurements, not classes. {hint}"
        )
    spelling_by_normalised_name: dict[object, str] = {}
    for spelling in classes:
        first_spelling = spelling_by_normalised_name.setdefault(normalise_name(spelling), spelling)
        are_integers = spelling.isdecimal() and first_spelling.isdecimal()
        # Labels of one or two characters, such as genotypes, can differ by case alone.
        if first_spelling != spelling and len(spelling) > 2 and not are_integers:
            raise InputError(
                f"{source}: '{label_name}' has both '{first_spelling}' and '{spelling}'. If they are one class, spell "
                "them alike; if they are two, give them clearly different names."
            )
