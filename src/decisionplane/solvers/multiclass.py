"""Reduction of a multiclass problem to binary problems, for any binary training function."""

from collections.abc import Callable
from itertools import combinations
from typing import Literal

import numpy as np

from decisionplane.model.predictors.base import Predictor
from decisionplane.model.predictors.combinations import MAX_DISTANCE, OneVsRestPredictor, PairwisePredictor
from decisionplane.model.predictors.linear import LinearPredictor
from decisionplane.utils.arrays import Ints, compute_squared_norms, safe_divide

type MulticlassScheme = Literal["ovr", "ovo", "dag"]
# Maps a selection of rows, and their labels 0 and 1, to a fitted predictor.
type BinaryFitFunction = Callable[[Ints | slice, Ints], Predictor]


def fit_multiclass(
    scheme: MulticlassScheme, fit_binary: BinaryFitFunction, labels: Ints, n_classes: int, *, use_distances: bool
) -> Predictor:
    """Return the predictor that combines one result of `fit_binary` for each binary problem of `scheme`.

    `use_distances` compares distances in place of scores, for methods whose scores have an arbitrary scale. Linear
    one-vs-rest predictors are merged into a single `LinearPredictor`.
    """
    if n_classes == 2:
        return fit_binary(slice(None), labels)
    if scheme == "ovr":
        members = [fit_binary(slice(None), (labels == label).astype(np.intp)) for label in range(n_classes)]
        linear_members = [member for member in members if isinstance(member, LinearPredictor)]
        if len(linear_members) == len(members):
            return _stack_linear_predictors(linear_members, use_distances)
        return OneVsRestPredictor(tuple(members), use_distances)
    members = []
    for negative_class, positive_class in combinations(range(n_classes), 2):
        rows = np.flatnonzero((labels == negative_class) | (labels == positive_class))
        members.append(fit_binary(rows, (labels[rows] == positive_class).astype(np.intp)))
    return PairwisePredictor(tuple(members), use_distances, scheme == "dag")


def _stack_linear_predictors(members: list[LinearPredictor], use_distances: bool) -> LinearPredictor:
    """Return one predictor whose score for class k is the decision value, or signed distance, of `members[k]`."""
    centre = members[0].centre
    weights = np.array([member.weights[1] - member.weights[0] for member in members])
    offsets = np.array([np.diff(member.compute_scores(centre[None]))[0, 0] for member in members])
    if use_distances:
        scales = safe_divide(1.0, np.sqrt(compute_squared_norms(weights, 1)), fill_value=MAX_DISTANCE)
    else:
        scales = np.ones(len(members))
    return LinearPredictor(centre, weights * scales[:, None], offsets * scales)
