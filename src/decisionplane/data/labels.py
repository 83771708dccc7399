"""Encoding of class labels as integer codes, and lookup of classes by name."""

from typing import Any

import numpy as np

from decisionplane.data.columns import find_columns
from decisionplane.exceptions import InputError
from decisionplane.utils.arrays import Ints, Labels, Mask
from decisionplane.utils.formatting import format_list
from decisionplane.utils.text_arrays import to_text_array

_MAX_COUNTED_LABEL = 999
# A longer class name is accepted only if one copy per row stays within the total length.
_MAX_CLASS_NAME_LENGTH = 1000
_MAX_TOTAL_NAME_LENGTH = 50_000_000
_SHOWN_NAME_LENGTH = 40


def encode_classes(y: Labels) -> tuple[Labels, Ints]:
    """Return the sorted classes of `y` and the class index of each row. At least two classes are required."""
    if y.dtype.kind == "i" and y.min() >= -1 and y.max() <= _MAX_COUNTED_LABEL:
        # Counting is several times faster than sorting.
        shifted = y.astype(np.intp) + 1
        is_present = np.bincount(shifted) > 0
        classes = (np.flatnonzero(is_present) - 1).astype(y.dtype)
        labels = (is_present.cumsum() - 1)[shifted]
    else:
        classes, labels = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise InputError(f"There is only one class, {format_list(classes)}. At least two are needed.", parameter="y")
    return classes, labels


def check_class_name_length(classes: Labels, row_count: int) -> None:
    """Raise InputError if one of `classes` is too long to be written as the prediction of `row_count` rows."""
    name = max(map(str, classes.tolist()), key=len)
    if len(name) > max(_MAX_CLASS_NAME_LENGTH, _MAX_TOTAL_NAME_LENGTH // row_count):
        raise InputError(
            f"The class that starts with '{name[:_SHOWN_NAME_LENGTH]}' has a name of {len(name):,} characters, which "
            f"the predictions would repeat in up to {row_count:,} rows. Shorten it to {_MAX_CLASS_NAME_LENGTH:,}.",
            parameter="y",
        )


def find_class_codes(names: Labels, classes: Labels) -> Ints:
    """Return the index in `classes` of each of `names`, or -1 for an unknown name."""
    distinct_names, inverse = np.unique(names, return_inverse=True)
    indices = [_find_class_index(name, classes) for name in distinct_names.tolist()]
    return np.array([-1 if index is None else index for index in indices])[inverse]


def find_class_rows(y: Labels, name: object) -> Mask:
    """Return a mask of the rows of the class `name`, matched by value, or as text in any case or number format."""
    classes = np.unique(y)
    index = _find_class_index(name, classes)
    return np.asarray(y == (name if index is None else classes[index]))


def find_target_label(y: Labels, target: object) -> Any:
    """Return the label in `y` that matches `target`, or raise `InputError`."""
    is_target = find_class_rows(y, target)
    if not is_target.any():
        raise InputError(
            f"There is no class '{target}' to model. The classes are {format_list(np.unique(y))}.", parameter="target"
        )
    return y[is_target.argmax()]


def binarise_labels(y: Labels, target: object) -> Labels:
    """Return the label "TARGET" for each row of the class `target`, and "not TARGET" for the others."""
    names = to_text_array([format_complement_label(target), str(target)])
    return names[find_class_rows(y, target).astype(np.intp)]


def format_complement_label(target: object) -> str:
    """Return the label of all samples that are not of the class `target`."""
    return f"not {target}"


def _find_class_index(name: object, classes: Labels) -> int | None:
    """Return the index of the class whose text matches `name` by the rules of `find_columns`, or None."""
    (index,) = find_columns([str(name)], list(map(str, classes.tolist())))
    return index
