"""The objective of the linear support vector machine with an unpenalised offset, and its dual bound.

    minimise  |w|^2 / 2 + sum costs_i e_i    or, squared,    |w|^2 / 2 + sum costs_i e_i^2 / 2,

where e_i = (1 - y_i (w.x_i + b))+ and y_i is the sign of row i. The dual of the squared loss adds a `diagonal_shift`
of 1 / cost to each row's diagonal entry of the Gram matrix.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from decisionplane.model.predictors.linear import LinearPredictor
from decisionplane.numerics.status import SolverStatus
from decisionplane.utils.arrays import Floats


class SVMSolution(NamedTuple):
    """A fitted linear SVM. `multipliers` are 0 except for the support vectors.

    `status.gap` is the duality gap relative to `objective`.
    """

    planes: LinearPredictor
    multipliers: Floats
    objective: float
    status: SolverStatus


@dataclass(frozen=True, eq=False)
class SquaredHingeLoss:
    """The `SmoothLoss` sum costs_i (1 - m_i)+^2 / 2, whose scores m are signed margins."""

    costs: Floats

    def compute_value(self, scores: Floats) -> float:
        return float(self.costs @ np.minimum(scores - 1, 0) ** 2) / 2

    def compute_gradient(self, scores: Floats) -> Floats:
        gradient: Floats = self.costs * np.minimum(scores - 1, 0)
        return gradient

    def compute_curvature(self, scores: Floats) -> tuple[Floats, None]:
        return self.costs * (scores < 1), None


def balance_multipliers(multipliers: Floats, signs: Floats) -> Floats:
    """Return `multipliers` with those of one class scaled down to satisfy the dual constraint sum a_i y_i = 0."""
    imbalance = multipliers @ signs
    is_in_excess = signs * imbalance > 0
    reduction = 2 * abs(imbalance) / max(multipliers.sum() + abs(imbalance), 1e-300)
    balanced: Floats = multipliers * (1 - is_in_excess * reduction)
    return balanced


def compute_dual_objective(w: Floats, multipliers: Floats, diagonal_shift: Floats | None) -> float:
    """Return the dual objective of the `multipliers` a, given w = sum a_i y_i x_i."""
    shift_term = 0 if diagonal_shift is None else diagonal_shift @ multipliers**2
    return float(multipliers.sum() - (w @ w + shift_term) / 2)


def compute_relative_gap(primal_objective: float, dual_objective: float) -> float:
    """Return the duality gap as a non-negative fraction of `primal_objective`."""
    return float(max(primal_objective - dual_objective, 0) / max(primal_objective, 1e-300))
