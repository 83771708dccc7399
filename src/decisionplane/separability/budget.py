"""A work budget based on operation counts, so that the same data give the same result on every machine."""

from dataclasses import dataclass
from math import prod

type Shape = tuple[int, ...]

DEFAULT_BUDGET_SECONDS = 60.0


class BudgetExceededError(Exception):
    """Raised before an operation whose estimated cost exceeds the remaining `WorkBudget`."""


@dataclass
class WorkBudget:
    """The remaining work, in seconds as estimated for an ordinary laptop.

    An operation is charged before it runs. Each method raises BudgetExceededError if the charge exceeds
    `remaining_seconds`.
    """

    remaining_seconds: float

    def charge_seconds(self, seconds: float) -> None:
        """Subtract `seconds` from the budget."""
        if seconds > self.remaining_seconds:
            raise BudgetExceededError
        self.remaining_seconds -= seconds

    def charge_factorisation(self, shape: Shape, repeat_count: float = 1) -> None:
        """Charge for `repeat_count` passes over a float matrix of this `shape`, with one factorisation each."""
        self.charge_seconds(repeat_count * (1e-4 + prod(shape) * (1e-9 + 3e-11 * min(shape))))

    def charge_conversion(self, element_count: int, bit_length: int = 64) -> None:
        """Charge for processing `element_count` integers of `bit_length` bits one at a time."""
        self.charge_seconds(element_count * (2e-7 + 1e-9 * bit_length))

    def charge_multiplication(self, shape: Shape, column_count: int, bit_length: int) -> None:
        """Charge for the exact product of an integer matrix of this `shape` and one with `column_count` columns."""
        row_count, inner_size = shape
        self.charge_conversion((row_count + column_count) * inner_size + row_count * column_count, bit_length)
        self.charge_seconds(row_count * inner_size * column_count * 3e-10 * (bit_length / 64) ** 1.3)

    def charge_elimination(self, shape: Shape, bit_length: int) -> None:
        """Charge for exact Gaussian elimination on an integer matrix of this `shape`."""
        self.charge_conversion(prod(shape), bit_length)
        self.charge_seconds(prod(shape) * min(shape) * 1.5e-8 * (0.1 + bit_length / 64) ** 1.7)
