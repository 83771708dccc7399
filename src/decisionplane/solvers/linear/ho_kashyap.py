"""The Ho-Kashyap procedure: weighted least squares for Z v = b, with target margins b that can only increase.

Z has one signed row per sample. The targets start at 1, and increase wherever a margin exceeds its target.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from decisionplane.model.predictors.linear import LinearPredictor
from decisionplane.numerics.kesler import prepend_reference_class
from decisionplane.numerics.normal_equations import NormalEquations
from decisionplane.numerics.operators import DesignOperator
from decisionplane.numerics.reparametrization import Reparametrization
from decisionplane.numerics.status import SolverStatus, Termination
from decisionplane.utils.arrays import Floats, Ints

type SeparabilityClaim = Literal["separable", "not_separable", "undecided"]

_ROUNDING_TOLERANCE = 1e-8


class HoKashyapSolution(NamedTuple):
    """The last iterate of the procedure. `claim` is its floating-point verdict, which is not a proof.

    `status` is converged unless `claim` is "undecided". Its gap is the largest excess of a margin over its target.
    """

    planes: LinearPredictor
    claim: SeparabilityClaim
    status: SolverStatus


def generate_ho_kashyap_iterates(
    operator: DesignOperator, sample_weights: Floats, learning_rate: float
) -> Iterator[tuple[Floats, Floats, Floats]]:
    """Yield, without end, each iterate's parameters v, margins Z v and errors Z v - b."""
    solve_normal_equations = NormalEquations(operator).build_solver(sample_weights, ridge=np.zeros(operator.shape[1]))
    targets = np.ones(len(sample_weights))
    while True:
        v = solve_normal_equations(operator.rmatvec(sample_weights * targets))
        margins = operator.matvec(v)
        errors = margins - targets
        yield v, margins, errors
        targets += 2 * learning_rate * np.maximum(errors, 0)


def solve_ho_kashyap(
    reparametrization: Reparametrization,
    labels: Ints,
    sample_weights: Floats,
    learning_rate: float,
    max_iterations: int,
) -> HoKashyapSolution:
    """Return the first iterate that decides whether two classes are separable, or else iterate `max_iterations`."""
    operator = reparametrization.sample_operator.apply_row_signs(2.0 * labels - 1)
    iterates = generate_ho_kashyap_iterates(operator, sample_weights, learning_rate)
    claim: SeparabilityClaim = "undecided"
    iteration_count = 0
    while claim == "undecided" and iteration_count < max_iterations:
        v, margins, errors = next(iterates)
        claim = _assess_separability(margins, errors)
        iteration_count += 1
    termination = Termination.ITERATION_LIMIT if claim == "undecided" else Termination.CONVERGED
    status = SolverStatus(termination, iteration_count, max(float(errors.max()), 0.0))
    return HoKashyapSolution(reparametrization.to_linear_predictor(prepend_reference_class(v, 2)), claim, status)


def _assess_separability(margins: Floats, errors: Floats) -> SeparabilityClaim:
    """Return "separable" if all margins are positive, "not_separable" if no error is, and else "undecided"."""
    if margins.min() > _ROUNDING_TOLERANCE:
        return "separable"
    if errors.max() <= -_ROUNDING_TOLERANCE * errors.min():
        return "not_separable"
    return "undecided"
