"""A metadata column as a statistical factor: its levels, the shape of its values, and its regression columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from decisionplane.data.metadata import MetadataColumn
from decisionplane.utils.arrays import Floats, Ints, Mask

# Numbers are levels if this many samples share one on average, and if they are integers or at most this many.
_MIN_NUMERIC_LEVEL_SIZE = 4
_MAX_NUMERIC_LEVELS = 12
# Rarer levels share one regression column.
_MAX_ENCODED_LEVELS = 100
_MIN_SEQUENCE_LENGTH = 10
_MAX_SEQUENCE_LEVEL_SIZE = 1.25
# In a sequence, this fraction of the steps is within the tolerance of the median step. Random values give 0.2.
_MIN_REGULAR_STEP_FRACTION = 0.6
_STEP_TOLERANCE = 0.3
_MIN_THRESHOLD_ACCURACY = 0.98
_MAX_UNKNOWN_FRACTION = 0.45


@dataclass(frozen=True, eq=False)
class Factor:
    """A metadata `column`, with the properties of its values. Arrays are in the order of the input rows.

    `unit_count` is the number of sampling units, if rows are grouped. Replicates do not make their age a level.
    """

    column: MetadataColumn
    unit_count: int | None = None

    @property
    def mean_level_size(self) -> float:
        """The number of sampling units per distinct value."""
        return (self.unit_count or len(self.levels)) / self.level_count

    @property
    def name(self) -> str:
        return self.column.name

    @cached_property
    def is_missing(self) -> Mask:
        numbers = self.column.numbers
        return np.asarray(self.column.cells == "" if numbers is None else np.isnan(numbers))

    @cached_property
    def levels(self) -> Ints:
        """The rank of each row's value among the distinct values. Missing values are one level."""
        numbers = self.column.numbers
        return np.unique(self.column.cells if numbers is None else numbers, return_inverse=True)[1]

    @cached_property
    def level_count(self) -> int:
        return int(self.levels.max()) + 1

    @cached_property
    def unit_codes(self) -> Ints:
        """`levels`, with a code of its own for each missing value, which does not name a specimen."""
        return np.where(self.is_missing, self.level_count + np.cumsum(self.is_missing), self.levels)

    @cached_property
    def distinct_numbers(self) -> Floats:
        """The sorted distinct numbers, of which a column of text has none."""
        numbers = self.column.numbers
        return np.zeros(0) if numbers is None else np.unique(numbers[~self.is_missing])

    @property
    def is_numeric(self) -> bool:
        return self.column.numbers is not None

    @cached_property
    def is_discrete(self) -> bool:
        """Whether the values are text, integers or dates without a time, and so could be the names of levels."""
        return bool((self.distinct_numbers % 1 == 0).all())

    @cached_property
    def is_categorical(self) -> bool:
        """Whether the values are best taken as unordered levels rather than as a quantity."""
        if not self.is_numeric or self.column.stated_role == "batch":
            return True
        if self.column.stated_role == "order":
            return False
        has_large_levels = self.mean_level_size >= _MIN_NUMERIC_LEVEL_SIZE
        return has_large_levels and (self.is_discrete or self.level_count <= _MAX_NUMERIC_LEVELS)

    @cached_property
    def is_sequence(self) -> bool:
        """Whether the values are times, or advance in regular steps as a run order does."""
        values = self.distinct_numbers
        if len(values) < _MIN_SEQUENCE_LENGTH:
            return False
        if self.column.is_time:
            return True
        # Any rounded quantity has regular steps once its values repeat.
        if not self.is_discrete and self.mean_level_size > _MAX_SEQUENCE_LEVEL_SIZE:
            return False
        steps = np.diff(values)
        is_regular = np.abs(steps / np.median(steps) - 1) <= _STEP_TOLERANCE
        return bool(is_regular.mean() >= _MIN_REGULAR_STEP_FRACTION)

    @property
    def is_row_counter(self) -> bool:
        """Whether the values are integers that rise from row to row."""
        numbers = self.column.numbers
        return numbers is not None and self.is_discrete and bool((np.diff(numbers) > 0).all())

    @cached_property
    def is_unknown(self) -> Mask:
        """A mask of the rows whose value was not recorded. In a column of flags or rare remarks, a blank is a value."""
        has_gaps = self.level_count > 2 and self.is_missing.mean() <= _MAX_UNKNOWN_FRACTION
        return self.is_missing & has_gaps

    @cached_property
    def scaled_ranks(self) -> Floats:
        """The mean rank of each row's number, scaled to [-1, 1]; 0 for a missing value."""
        counts = np.bincount(self.levels, ~self.is_missing)
        mean_ranks = (np.cumsum(counts) - counts / 2) / counts.sum()
        return np.where(self.is_missing, 0.0, 2 * mean_ranks[self.levels] - 1)

    @cached_property
    def _scaled_numbers(self) -> Floats:
        """The numbers, scaled to a maximum magnitude of 1 about their median; 0 for a missing value."""
        assert self.column.numbers is not None
        centred = np.where(self.is_missing, 0.0, self.column.numbers - np.median(self.distinct_numbers))
        return np.asarray(centred / (np.abs(centred).max() or 1.0))

    @cached_property
    def _frequent_levels(self) -> Ints:
        return np.argsort(-np.bincount(self.levels), kind="stable")[:_MAX_ENCODED_LEVELS]

    def encode_levels(self, rows: Ints) -> Floats:
        """Return an indicator column for each level, for `rows`."""
        return np.asarray(self.levels[rows, None] == self._frequent_levels, float)

    def encode_trend(self, rows: Ints, degree: int) -> Floats:
        """Return the Legendre polynomials of the ranks, from the first to `degree`, for `rows`."""
        return np.polynomial.legendre.legvander(self.scaled_ranks[rows], degree)[:, 1:]

    def encode_rows(self, rows: Ints, degree: int | None) -> Floats:
        """Return the regression columns for `rows`: the levels if `degree` is None, and otherwise a trend."""
        if degree is None:
            return self.encode_levels(rows)
        return np.column_stack([self.encode_trend(rows, degree), self._scaled_numbers[rows], self.is_missing[rows]])

    def has_class_thresholds(self, labels: Ints) -> bool:
        """Return whether the classes occupy separate ranges of the numbers. A missing value is the highest."""
        if not self.is_numeric:
            return False
        class_sizes = np.bincount(labels)
        class_order = np.argsort(np.bincount(labels, self.levels) / class_sizes)
        # Each level takes the class at its middle position, once the classes are laid out in that order.
        level_sizes = np.bincount(self.levels)
        middle_positions = np.cumsum(level_sizes) - level_sizes / 2
        level_labels = class_order[np.searchsorted(np.cumsum(class_sizes[class_order]), middle_positions)]
        sensitivities = np.bincount(labels, level_labels[self.levels] == labels) / class_sizes
        return bool(sensitivities.mean() >= _MIN_THRESHOLD_ACCURACY)


@dataclass(frozen=True, eq=False)
class Adjustment:
    """A `factor` to regress out: as levels if `degree` is None, and otherwise as a polynomial trend of that degree."""

    factor: Factor
    degree: int | None

    def encode_rows(self, rows: Ints) -> Floats:
        """Return the regression columns for `rows`."""
        return self.factor.encode_rows(rows, self.degree)


def find_unknown_rows(adjustments: Sequence[Adjustment], rows: Ints) -> Mask:
    """Return a mask of the `rows` that cannot be adjusted, because the value of some factor is unknown."""
    is_unknown = np.zeros(len(rows), bool)
    for adjustment in adjustments:
        is_unknown |= adjustment.factor.is_unknown[rows]
    return is_unknown
