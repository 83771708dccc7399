"""One-class studies, which model a target class and measure how often the other classes are rejected."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from decisionplane.data.dataset import Dataset
from decisionplane.data.labels import binarise_labels, find_target_label
from decisionplane.exceptions import InputError
from decisionplane.metrics.rejection import RejectionCounts
from decisionplane.model_selection.method_names import find_method, is_all_methods, split_methods
from decisionplane.model_selection.registry import METHODS
from decisionplane.resampling.design import SampleDesign
from decisionplane.utils.arrays import Floats, Ints, Labels


class AcceptanceScores(NamedTuple):
    """The fraction of the samples that were accepted, their balanced accuracy, and their confusion counts."""

    coverage: float
    balanced_accuracy: float
    counts: Floats


def resolve_one_class_method(method: Any, target: str) -> Any:
    """Return the list of one-class methods in `method`: each name, and a copy with `target` of each estimator."""
    return [_resolve_single_method(item, target) for item in split_methods(method)]


def _resolve_single_method(method: Any, target: str) -> Any:
    """Return the name of a one-class method or, if `method` is a one-class estimator, a copy of it with `target`."""
    if hasattr(method, "accepts") and not isinstance(method, type):
        parameters = method.get_params() | {"target": target}
        return type(method)(**parameters)
    one_class_names = [entry.name for entry in METHODS if entry.one_class_parameters is not None]
    if method is None:
        return one_class_names[0]
    if not isinstance(method, str) or is_all_methods(method) or find_method(method)[0].name not in one_class_names:
        raise InputError(
            f"method must be {' or '.join(one_class_names)} to model a target class; got {method!r}.",
            parameter="method",
        )
    return method


def resolve_target_label(data: Dataset, target: object) -> str:
    """Return the name of the class of `data` that `target` refers to. Raise InputError if it is the only class."""
    assert data.y is not None
    if (data.y == data.y[0]).all():
        raise InputError(
            "A study needs some samples of other classes too, to measure what the model rejects. "
            "In Python, SIMCA can be fitted to one class alone."
        )
    return str(find_target_label(data.y, target))


def to_one_class_dataset(data: Dataset, target: str) -> Dataset:
    """Return `data` with every class other than `target` merged into one."""
    if data.y is None:
        return data
    return replace(data, y=binarise_labels(data.y, target))


def compute_class_rejection_rates(data: Dataset, groups: Ints, is_rejected: Ints) -> dict[str, float]:
    """Return the fraction of each class of `data` that was rejected out of fold, counting each group once.

    `is_rejected` has shape (n_repeats, n_rows).
    """
    assert data.y is not None
    class_names, labels = np.unique(data.y, return_inverse=True)
    row_weights = SampleDesign(labels, groups).row_weights
    rates = np.bincount(labels, row_weights * is_rejected.mean(axis=0)) / np.bincount(labels, row_weights)
    return dict(zip(map(str, class_names.tolist()), rates.tolist(), strict=True))


def count_one_class_outcomes(counts: RejectionCounts, classes: Labels, target: str) -> dict[str, Floats]:
    """Return the weight of each true class that got each status, by the name of the status.

    `counts.accepted` holds every prediction that was not refused, so it includes those with the status "not_target".
    """
    is_target = classes == target
    return {
        "accepted": counts.accepted.counts[:, is_target].sum(axis=1),
        "not_target": counts.accepted.counts[:, ~is_target].sum(axis=1),
        "too_close": counts.too_close,
        "outside_domain": counts.outside_domain,
    }


def score_accepted_samples(counts: RejectionCounts, classes: Labels, target: str | None) -> AcceptanceScores:
    """Return the scores of the samples with the status "accepted", in a study with or without a `target`.

    A one-class model predicts `target` for all of them, so their balanced accuracy is undefined.
    """
    if target is None:
        return AcceptanceScores(counts.coverage, counts.accepted.balanced_accuracy, counts.accepted.counts)
    accepted_counts = counts.accepted.counts * (classes == target)
    return AcceptanceScores(counts.compute_fraction(accepted_counts), np.nan, accepted_counts)
