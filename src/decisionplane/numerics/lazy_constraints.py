"""Lazy constraints for hinge problems with extreme outliers, which would cause cancellation in the other rows."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from decisionplane.model.predictors.linear import LinearPredictor
from decisionplane.utils.arrays import Ints, Mask, Matrix, compute_column_range, is_sparse

_OUTLIER_FACTOR = 1e4
_MAX_OUTLIER_FRACTION = 0.1
_MIN_ROWS = 10
_MAX_SAMPLE_SIZE = 40


class _PlaneSolution(Protocol):
    @property
    def planes(self) -> LinearPredictor: ...


def find_extreme_outliers(X: Matrix) -> Mask | None:
    """Return a mask of the rows with a value over `_OUTLIER_FACTOR` interdecile ranges from its column's first decile.

    The deciles are estimated from a sample of the rows. Return None if `X` is sparse, has fewer than `_MIN_ROWS` rows,
    has no such row, or has more than `_MAX_OUTLIER_FRACTION` of them.
    """
    if is_sparse(X) or len(X) < _MIN_ROWS:
        return None
    stride = 1 + len(X) // _MAX_SAMPLE_SIZE
    sample = np.sort(X[::stride], axis=0)
    trim_count = 1 + len(sample) // 10
    lower, upper = sample[trim_count], sample[-1 - trim_count]
    max_deviation = np.where(upper > lower, _OUTLIER_FACTOR * (upper - lower), np.inf)
    minimum, maximum = compute_column_range(X)
    columns = np.flatnonzero(np.maximum(lower - minimum, maximum - upper) > max_deviation)
    if not len(columns):
        return None
    outlier_mask: Mask = np.asarray((np.abs(X[:, columns] - lower[columns]) > max_deviation[columns]).any(axis=1))
    return outlier_mask if outlier_mask.mean() <= _MAX_OUTLIER_FRACTION else None


def solve_with_lazy_constraints[Solution: _PlaneSolution](
    outlier_mask: Mask, X: Matrix, labels: Ints, solve_subset: Callable[[Mask], Solution]
) -> Solution:
    """Return the solution for all rows, including a row of `outlier_mask` only once it violates its margin.

    `solve_subset` solves the problem on the rows of a mask. An excluded row that satisfies its margin has zero loss,
    so it does not affect the optimum. A class that consists of outliers alone is always included.
    """
    is_excluded = outlier_mask & np.isin(labels, labels[~outlier_mask])
    while True:
        solution = solve_subset(~is_excluded)
        excluded_rows = np.flatnonzero(is_excluded)
        if not len(excluded_rows):
            return solution
        scores = solution.planes.compute_scores(X[excluded_rows])
        margins = np.take_along_axis(scores, labels[excluded_rows, None], axis=1) - scores
        # A row's margin over its true class is 0, so one margin is always below 1.
        is_violated = (margins < 1).sum(axis=1) > 1
        if not is_violated.any():
            return solution
        is_excluded[excluded_rows[is_violated]] = False
