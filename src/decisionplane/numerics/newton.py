"""Newton's method with a line search, for a smooth convex loss of the scores Z v.

    minimise  loss(Z v) + v' diag(ridge) v / 2

Z is the design operator. The parameters v are a vector, or a matrix with one column per class whose columns sum to 0.
"""

from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple, Protocol

import numpy as np

from decisionplane.numerics.hessian import HessianSolver
from decisionplane.numerics.line_search import find_step_length
from decisionplane.numerics.operators import DesignOperator
from decisionplane.numerics.status import SolverStatus
from decisionplane.utils.arrays import Floats

_MAX_ITERATIONS = 200
# The Newton decrement estimates the excess of the objective over its minimum.
_TARGET_GAP = 1e-13
# Below this gap, a step that does not halve the gap is limited by rounding error.
_STALL_GAP = 1e-10
_MAX_CG_TOLERANCE = 0.1


class SmoothLoss(Protocol):
    """A convex loss that is a sum over the rows. Scores have shape (n_rows,) or (n_rows, n_classes)."""

    def compute_value(self, scores: Floats) -> float:
        """Return the total loss."""

    def compute_gradient(self, scores: Floats) -> Floats:
        """Return the derivative of the loss with respect to each score."""

    def compute_curvature(self, scores: Floats) -> tuple[Floats, Floats | None]:
        """Return D and U, shaped as the scores, such that row i's Hessian is diag(D_i) - U_i U_i'. U may be None."""


class SmoothSolution(NamedTuple):
    """An iterate of Newton's method.

    `status` applies if the iteration ends here. Its gap is the Newton decrement relative to the objective.
    """

    parameters: Floats
    scores: Floats
    objective: float
    status: SolverStatus


def minimise_smooth_loss(
    operator: DesignOperator, loss: SmoothLoss, ridge: Floats, v: Floats, max_iterations: int = _MAX_ITERATIONS
) -> SmoothSolution:
    """Return the last of at most `max_iterations` Newton iterates, starting from `v`."""
    iterates = islice(generate_newton_iterates(operator, loss, ridge, v), max_iterations)
    return deque(iterates, maxlen=1)[0]


def generate_newton_iterates(
    operator: DesignOperator, loss: SmoothLoss, ridge: Floats, v: Floats
) -> Iterator[SmoothSolution]:
    """Yield the Newton iterates from `v` until they converge or stall. Each reports the gap of its predecessor."""
    hessian_solver = HessianSolver(operator, ridge)
    broadcast_ridge = ridge if v.ndim == 1 else ridge[:, None]

    def compute_objective(v: Floats, scores: Floats) -> float:
        return loss.compute_value(scores) + float(np.vdot(broadcast_ridge * v, v)) / 2

    scores = operator.matvec(v)
    objective = compute_objective(v, scores)
    gap = 1.0
    for iteration in range(1, _MAX_ITERATIONS + 1):
        negative_gradient = -operator.rmatvec(loss.compute_gradient(scores)) - broadcast_ridge * v
        cg_tolerance = min(_MAX_CG_TOLERANCE, gap**0.5)
        dv = hessian_solver.solve_newton_direction(*loss.compute_curvature(scores), negative_gradient, cg_tolerance)
        decrement = float(np.vdot(dv, negative_gradient))
        previous_gap = gap
        gap = abs(decrement) / max(objective, 1e-300)
        if decrement > 0:
            score_changes = operator.matvec(dv)
            step_length = 1.0
            if gap > _TARGET_GAP:
                step_length = find_step_length(
                    loss.compute_gradient, scores, score_changes, broadcast_ridge, v, dv, newton_decrement=decrement
                )
            v = v + step_length * dv
            scores = scores + step_length * score_changes
            objective = compute_objective(v, scores)
        is_stalled = not decrement > 0 or previous_gap / 2 < gap < _STALL_GAP
        status = SolverStatus.from_conditions(iteration, gap, converged=gap <= _TARGET_GAP, at_limit=not is_stalled)
        yield SmoothSolution(v, scores, objective, status)
        if status.converged or is_stalled:
            return
