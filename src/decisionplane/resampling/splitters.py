"""Parsing of the `cv` parameter, and conversion of its forms to folds."""

import warnings
from collections.abc import Callable, Sequence, Sized
from enum import Enum
from numbers import Integral
from typing import Any, Protocol

import numpy as np

from decisionplane.data.dataset import to_column
from decisionplane.exceptions import InputError
from decisionplane.resampling.design import SampleDesign
from decisionplane.resampling.folds import Folds, assign_folds, encode_user_folds, resolve_fold_count
from decisionplane.resampling.out_of_fold import Split
from decisionplane.utils.arrays import Floats, Ints
from decisionplane.utils.parameters import check_integer


class CVForm(Enum):
    """The forms of `cv`. Each value is the form's description in error messages."""

    FOLD_COUNT = "a number of folds"
    FOLD_PER_ROW = "a fold per row"
    SPLITTER = "a splitter"
    SPLITS = "a list of splits"


class Splitter(Protocol):
    """A scikit-learn cross-validation splitter."""

    def split(self, X: Any, y: Any, groups: Any, /) -> Any: ...


def parse_cv(cv: Any, row_count: int, forms: Sequence[CVForm] = tuple(CVForm)) -> int | Ints | Splitter | list[Split]:
    """Return `cv` as a number of folds, an array with the fold index of each row, a splitter or a list of splits.

    Raises
    ------
    InputError
        If `cv` is invalid, or has none of the accepted `forms`.
    """
    form, value = _identify_form(cv)
    if form not in forms:
        expected = " or ".join(accepted.value for accepted in forms)
        raise InputError(f"cv must be {expected}; got {cv!r}.", parameter="cv")
    if form is CVForm.FOLD_COUNT:
        return parse_fold_count(value)
    if form is CVForm.FOLD_PER_ROW:
        return encode_user_folds(to_column(value, "cv", row_count))
    unchanged: Splitter | list[Split] = value
    return unchanged


def parse_fold_count(cv: Any) -> int:
    """Return `cv` as a number of folds, which must be at least 2."""
    return check_integer("cv", cv, minimum=2)


def run_splitter(splitter: Splitter, X: Floats, labels: Ints, groups: Ints | None) -> list[Split]:
    """Return the splits of `splitter`, without scikit-learn's warning about unused `groups`."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The groups parameter is ignored")
        return list(splitter.split(X, labels, groups))


def _identify_form(cv: Any) -> tuple[CVForm | None, Any]:
    """Return the form of `cv`, or None, and `cv` itself with any iterator read into a list."""
    if isinstance(cv, Integral):
        return CVForm.FOLD_COUNT, cv
    if isinstance(cv, str):
        return None, cv
    if hasattr(cv, "split"):
        return CVForm.SPLITTER, cv
    entries = list(cv) if np.iterable(cv) else []
    if not entries:
        return None, cv
    first = entries[0]
    if isinstance(first, Sized) and not np.isscalar(first) and len(first) == 2:
        return CVForm.SPLITS, entries
    # Iterating over a data frame does not give its rows.
    return CVForm.FOLD_PER_ROW, cv if hasattr(cv, "columns") else entries


def build_fold_factory(
    cv: Any, design: SampleDesign, row_order: Ints, X: Floats, groups: Ints, rng: np.random.Generator
) -> Callable[[SampleDesign], Folds]:
    """Return a function that computes the folds that `cv` specifies for `design` or a permutation of its labels.

    The designs and folds are in the canonical `row_order`. `cv`, `X` and `groups` are in the original order.
    """
    row_count = len(row_order)
    parsed_cv = parse_cv(cv, row_count)
    if isinstance(parsed_cv, int):
        fold_count = resolve_fold_count(design, parsed_cv)
        group_order = rng.permutation(design.n_groups)

        def make_stratified_folds(permuted_design: SampleDesign) -> Folds:
            outer = assign_folds(permuted_design, fold_count, group_order)
            return Folds(outer, outer)

        return make_stratified_folds

    if isinstance(parsed_cv, np.ndarray | list):
        user_folds = parsed_cv if isinstance(parsed_cv, np.ndarray) else _convert_splits_to_folds(parsed_cv, row_count)
        fixed_folds = user_folds[row_order]
        return lambda permuted_design: Folds(fixed_folds, fixed_folds)

    inverse_order = np.argsort(row_order)

    def make_splitter_folds(permuted_design: SampleDesign) -> Folds:
        splits = run_splitter(parsed_cv, X, permuted_design.labels[inverse_order], groups)
        outer = _convert_splits_to_folds(splits, row_count)[row_order]
        return Folds(outer, outer)

    return make_splitter_folds


def _convert_splits_to_folds(splits: Sequence[Split], row_count: int) -> Ints:
    """Return the fold index of each row, or raise `InputError` unless the test sets partition the rows."""
    folds = np.zeros(row_count, np.intp)
    test_counts = np.zeros(row_count, np.intp)
    uses_all_rows = True
    for fold, (train, test) in enumerate(splits):
        folds[test] = fold
        test_counts[test] += 1
        # Indexing gives the sizes for boolean masks as well as for indices.
        uses_all_rows &= len(folds[train]) + len(folds[test]) == row_count
    if not uses_all_rows or (test_counts != 1).any():
        raise InputError(
            "cv must test each row exactly once and train on all the others. Repeated or random splits "
            "cannot be pooled into one valid test.",
            parameter="cv",
        )
    return encode_user_folds(folds)
