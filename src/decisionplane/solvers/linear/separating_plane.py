"""The search for a separating plane by Newton's method on the squared hinge loss."""

from collections.abc import Callable

import numpy as np

from decisionplane.numerics.newton import SmoothSolution, generate_newton_iterates
from decisionplane.numerics.operators import DesignOperator
from decisionplane.solvers.linear.svm_objective import SquaredHingeLoss
from decisionplane.utils.arrays import Floats

_MIN_MARGIN = 0.1


def find_separating_plane(
    operator: DesignOperator, ridge: Floats, initial_parameters: Floats, should_stop: Callable[[SmoothSolution], bool]
) -> SmoothSolution:
    """Return the first iterate whose margins all exceed `_MIN_MARGIN`, or else the last one.

    The status is converged only in the first case. `should_stop` is called with each iterate that does not separate.
    """
    loss = SquaredHingeLoss(np.ones(operator.shape[0]))
    for iterate in generate_newton_iterates(operator, loss, ridge, initial_parameters):
        is_separating = iterate.scores.min() > _MIN_MARGIN
        if is_separating or should_stop(iterate):
            break
    return iterate._replace(status=iterate.status.with_convergence(is_separating))
