"""Statistics that describe the kind of values in numeric columns, and a score of how two kinds differ."""

from typing import NamedTuple

import numpy as np

from decisionplane.utils.arrays import Floats, Ints, Mask

MIN_DIFFERENT_SCORE = 2
# Distinct integers are a numbering if independent values in their range would have this many equal pairs.
_MIN_EXPECTED_TIE_COUNT = 7
_MAX_DISCRETE_DISTINCT_FRACTION = 0.75
_MAX_CATEGORY_COUNT = 8
_MAX_CATEGORICAL_COLUMN_FRACTION = 0.1
_MIN_RELATIVE_SPREAD = 1e-6
# A statistic scores a point for each of these distances beyond the range of a reference that it exceeds. Those of the
# magnitude are multiples of the width of that range, which has a lower limit.
_MAGNITUDE_STEPS = (0.25, 1.0)
_MIN_MAGNITUDE_RANGE = np.log(4)
_SPREAD_STEPS = (np.log(1.3), np.log(1.8))
_DISTINCT_STEPS = (0.125, 0.5)
_NEGATIVE_STEPS = (0.0, 0.25)


class ValueProfiles(NamedTuple):
    """Statistics of numeric columns, as arrays with one entry per column.

    Attributes
    ----------
    log_magnitude : ndarray
        The logarithm of the mean absolute value.
    log_spread : ndarray
        The logarithm of the standard deviation divided by the mean absolute value.
    level_count : ndarray
        The number of distinct values.
    distinct_fraction : ndarray
        The fraction of distinct values among those above the minimum, which can be a zero or a detection limit.
    negative_fraction : ndarray
        The fraction of negative values.
    is_integer, is_binary, is_serial : ndarray of bool
        Whether all values are integers, whether all are 0 or 1, and whether they number the rows in some order.
    """

    log_magnitude: Floats
    log_spread: Floats
    level_count: Ints
    distinct_fraction: Floats
    negative_fraction: Floats
    is_integer: Mask
    is_binary: Mask
    is_serial: Mask

    @property
    def is_discrete(self) -> Mask:
        """A mask of the columns that hold codes, counts or serial numbers."""
        has_ties = self.distinct_fraction <= _MAX_DISCRETE_DISTINCT_FRACTION
        return np.asarray(self.is_serial | (self.is_integer & has_ties))

    @property
    def is_categorical(self) -> Mask:
        """A mask of the discrete columns with a few values, such as flags, plate numbers and small counts."""
        return np.asarray(self.is_discrete & (self.level_count > 1) & (self.level_count <= _MAX_CATEGORY_COUNT))

    def drop_constant_columns(self) -> ValueProfiles:
        """Return the profiles of the columns that vary, or all if none does. A constant one widens every range."""
        is_varying = self.level_count > 1
        return self.take_columns(is_varying) if is_varying.any() else self

    def take_columns(self, columns: Ints | Mask) -> ValueProfiles:
        """Return the profiles of `columns`."""
        return ValueProfiles._make(statistic[columns] for statistic in self)


def compute_profiles(X: Floats) -> ValueProfiles:
    """Return the profiles of the columns of `X`, in which NaN is a missing value."""
    sorted_values = np.sort(X, axis=0)
    is_present = ~np.isnan(sorted_values)
    counts = np.maximum(is_present.sum(axis=0), 1)
    values = np.where(is_present, sorted_values, 0.0)
    minima = values[0]
    maxima = values[counts - 1, np.arange(X.shape[1])]
    magnitudes = np.maximum(np.abs(values).sum(axis=0) / counts, np.finfo(float).tiny)
    scaled = values / magnitudes
    deviations = np.where(is_present, scaled - scaled.sum(axis=0) / counts, 0.0)
    spreads = np.sqrt((deviations**2).sum(axis=0) / counts)
    step_counts = (np.diff(sorted_values, axis=0) > 0).sum(axis=0)
    is_integer = (values == np.round(values)).all(axis=0)
    is_dense = counts * (counts - 1) / 2 >= _MIN_EXPECTED_TIE_COUNT * (maxima - minima + 1)
    return ValueProfiles(
        log_magnitude=np.log(magnitudes),
        log_spread=np.log(np.maximum(spreads, _MIN_RELATIVE_SPREAD)),
        level_count=step_counts + 1,
        distinct_fraction=step_counts / np.maximum((sorted_values > minima).sum(axis=0), 1),
        negative_fraction=(values < 0).sum(axis=0) / counts,
        is_integer=is_integer,
        is_binary=is_integer & (minima >= 0) & (maxima <= 1),
        is_serial=is_integer & is_dense & (step_counts == counts - 1),
    )


def score_differences(profiles: ValueProfiles, reference: ValueProfiles) -> Ints:
    """Return a score for each of `profiles`: 0 if it is like the `reference` columns, and more the more it differs.

    From `MIN_DIFFERENT_SCORE` on, it is of another kind. A large spread scores nothing, as strong markers have one.
    """
    magnitudes = reference.log_magnitude
    distances = np.maximum(magnitudes.min() - profiles.log_magnitude, profiles.log_magnitude - magnitudes.max())
    scores: Ints = np.searchsorted(_MAGNITUDE_STEPS, distances / max(np.ptp(magnitudes), _MIN_MAGNITUDE_RANGE))
    scores += np.searchsorted(_SPREAD_STEPS, reference.log_spread.min() - profiles.log_spread)
    scores += np.searchsorted(_DISTINCT_STEPS, reference.distinct_fraction.min() - profiles.distinct_fraction)
    if not reference.negative_fraction.any():
        scores += np.searchsorted(_NEGATIVE_STEPS, profiles.negative_fraction)
    has_fewer_levels = 2 * profiles.level_count < reference.level_count.min()
    scores += MIN_DIFFERENT_SCORE * (profiles.is_categorical & has_fewer_levels)
    scores += profiles.is_integer & ~reference.is_integer.any()
    scores += ~profiles.is_integer & reference.is_integer.all()
    scores += MIN_DIFFERENT_SCORE * (profiles.is_serial & ~reference.is_serial.any())
    return scores


def are_continuous(profiles: ValueProfiles) -> bool:
    """Return whether nearly all of `profiles` are continuous, unlike those of mixed descriptors."""
    return bool(profiles.is_categorical.mean() <= _MAX_CATEGORICAL_COLUMN_FRACTION)
