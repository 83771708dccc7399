"""The operations on a solver status."""

import numpy as np
import pytest

from decisionplane.numerics.status import SolverStatus, Termination, combine_statuses

CONVERGED, ITERATION_LIMIT, STALLED = Termination.CONVERGED, Termination.ITERATION_LIMIT, Termination.STALLED


@pytest.mark.parametrize(
    ("termination", "gap", "expected"),
    [(ITERATION_LIMIT, 0.1, CONVERGED), (ITERATION_LIMIT, 0.2, ITERATION_LIMIT), (CONVERGED, np.nan, STALLED)],
)
def test_with_gap_applies_the_tolerance(termination, gap, expected):
    assert SolverStatus(termination, 3, 0.5).with_gap(gap, 0.1).termination is expected


def test_combine_statuses_returns_the_worst_case():
    statuses = [SolverStatus(CONVERGED, 9, 0.0), SolverStatus(STALLED, 2, 0.5), SolverStatus(ITERATION_LIMIT, 5, 0.1)]
    assert combine_statuses(statuses[:1]) == (CONVERGED, 9, 0.0)
    assert combine_statuses(statuses[:2]) == (STALLED, 9, 0.5)
    assert combine_statuses(statuses) == (ITERATION_LIMIT, 9, 0.5)
