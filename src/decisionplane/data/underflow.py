"""The check for columns whose values are so small that a fit would underflow."""

from collections.abc import Sequence

import numpy as np

from decisionplane.exceptions import InputError
from decisionplane.utils.arrays import Floats, Matrix, compute_column_range, compute_squared_norms, is_sparse

# Below this limit, fourth powers and their products underflow.
MIN_COLUMN_MAGNITUDE = 1e-50
# Magnitudes that fall to the limit in steps of at most this ratio are the tail of a computed peak, and stand for zeros.
_MAX_TAIL_RATIO = 1e20
_SCREENED_ROW_COUNT = 8


def check_underflow(name: str, X: Matrix, column_names: Sequence[str] | None = None) -> None:
    """Raise `InputError` for the parameter `name` if a column of `X` fails `check_column_underflow`. NaN is ignored."""
    if not _may_have_small_column(X):
        return
    minima, maxima = compute_column_range(X) if is_sparse(X) else (np.fmin.reduce(X), np.fmax.reduce(X))
    check_column_underflow(name, minima, maxima, column_names)


def _may_have_small_column(X: Matrix) -> bool:
    """Return False if a quick test shows that every column of `X` is zero or reaches `MIN_COLUMN_MAGNITUDE`."""
    if is_sparse(X):
        return bool((np.abs(X.data) < MIN_COLUMN_MAGNITUDE).any())
    if (np.abs(X[:_SCREENED_ROW_COUNT]) >= MIN_COLUMN_MAGNITUDE).any(axis=0).all():
        return False
    is_large = compute_squared_norms(X, axis=0) >= len(X) * MIN_COLUMN_MAGNITUDE**2
    return bool(X.compress(~is_large, axis=1).any())


def check_column_underflow(
    name: str, minima: Floats, maxima: Floats, column_names: Sequence[str] | None = None
) -> None:
    """Raise `InputError` for the parameter `name` if a column varies only below `MIN_COLUMN_MAGNITUDE`.

    `minima` and `maxima` hold the range of each column. The tail of a computed peak is allowed.
    """
    magnitudes = np.where(minima < maxima, np.maximum(maxima, -minima), 0)
    is_too_small = (magnitudes > 0) & (magnitudes < MIN_COLUMN_MAGNITUDE)
    if not is_too_small.any():
        return
    tail_magnitude = magnitudes[magnitudes >= MIN_COLUMN_MAGNITUDE].min(initial=np.inf)
    small_columns = np.flatnonzero(is_too_small)
    for column in small_columns[np.argsort(-magnitudes[small_columns])]:
        if magnitudes[column] * _MAX_TAIL_RATIO < tail_magnitude:
            location = f"column '{column_names[column]}'" if column_names else f"column index {column}"
            raise InputError(
                f"{name} has no absolute value above {magnitudes[column]:.3g} in {location}, and a fit underflows "
                f"below {MIN_COLUMN_MAGNITUDE:g}. Change the units, or drop the column.",
                parameter=name,
            )
        tail_magnitude = magnitudes[column]
