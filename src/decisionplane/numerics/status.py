"""The status that an iterative solver returns with its solution."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple


class Termination(Enum):
    """Why a solver stopped. `STALLED` means that it stopped before its iteration limit, without converging."""

    CONVERGED = auto()
    ITERATION_LIMIT = auto()
    STALLED = auto()


class SolverStatus(NamedTuple):
    """How a solver ended.

    `gap` is the solver's measure of the distance from a solution, such as a relative duality gap, a KKT violation
    or a residual. Each solver documents its measure.
    """

    termination: Termination
    iteration_count: int
    gap: float

    @classmethod
    def from_conditions(cls, iteration_count: int, gap: float, *, converged: bool, at_limit: bool) -> SolverStatus:
        """Return the status for a solver's stopping conditions. `converged` takes precedence over `at_limit`."""
        if converged:
            return cls(Termination.CONVERGED, iteration_count, gap)
        return cls(Termination.ITERATION_LIMIT if at_limit else Termination.STALLED, iteration_count, gap)

    @property
    def converged(self) -> bool:
        return self.termination is Termination.CONVERGED

    @property
    def at_limit(self) -> bool:
        return self.termination is Termination.ITERATION_LIMIT

    def with_convergence(self, converged: bool) -> SolverStatus:
        """Return the status under the caller's convergence criterion, whose outcome is `converged`."""
        return self.from_conditions(self.iteration_count, self.gap, converged=converged, at_limit=self.at_limit)

    def with_gap(self, gap: float, tolerance: float) -> SolverStatus:
        """Return the status with a recomputed `gap`. It is converged if `gap` is at most `tolerance`."""
        return self._replace(gap=gap).with_convergence(gap <= tolerance)


def combine_statuses(statuses: Sequence[SolverStatus]) -> SolverStatus:
    """Return the worst case of independent subproblems: converged only if all are, with the maximum count and gap."""
    return SolverStatus.from_conditions(
        max(status.iteration_count for status in statuses),
        max(status.gap for status in statuses),
        converged=all(status.converged for status in statuses),
        at_limit=any(status.at_limit for status in statuses),
    )
