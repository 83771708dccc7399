"""The maximum-margin plane, and summaries of the samples' distances to the boundary."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from decisionplane.model.predictors.linear import LinearPredictor
from decisionplane.separability.budget import WorkBudget
from decisionplane.separability.problem import SeparabilityProblem
from decisionplane.solvers.linear.svm import SVMSolver
from decisionplane.utils.arrays import Floats, Ints


class MarginSummary(NamedTuple):
    """Summary statistics of one class's signed distances to the boundary.

    Attributes
    ----------
    minimum, lower_quartile, median, upper_quartile, mean : float
        Statistics of the distances, in the units of the data.
    share_negative : float
        The fraction of the class that lies on the wrong side.
    """

    minimum: float
    lower_quartile: float
    median: float
    upper_quartile: float
    mean: float
    share_negative: float

    @classmethod
    def from_margins(cls, margins: Floats) -> MarginSummary:
        """Return the summary of one class's `margins`."""
        minimum, lower_quartile, median, upper_quartile = np.quantile(margins, [0, 0.25, 0.5, 0.75]).tolist()
        return cls(
            minimum=minimum,
            lower_quartile=lower_quartile,
            median=median,
            upper_quartile=upper_quartile,
            mean=float(margins.mean()),
            share_negative=float(np.mean(margins < 0)),
        )


@dataclass(frozen=True, eq=False)
class MaxMarginPlane:
    """The plane that is furthest from both of two separable classes.

    Attributes
    ----------
    coef : ndarray of shape (n_features,)
        The unit normal, which points towards the second class.
    intercept : float
        The offset, so that ``X @ coef + intercept`` is the signed distance to the plane.
    margin : float
        The distance to the nearest sample, in the units of the data.
    bound : float
        An upper bound on the margin of any plane. It equals `margin` unless a narrow gap or badly scaled columns
        stopped the solver early.
    support : ndarray of shape (n_support,)
        The row indices of the support vectors.
    planes : LinearPredictor
        The plane as a predictor.
    """

    planes: LinearPredictor
    margin: float
    bound: float
    support: Ints

    @property
    def coef(self) -> Floats:
        """The unit normal, which points towards the second class."""
        coef: Floats = self.planes.weights[1]
        return coef

    @property
    def intercept(self) -> float:
        """The offset of the plane in uncentred coordinates."""
        return float(self.planes.offsets[1] - self.coef @ self.planes.centre)


def fit_max_margin_plane(
    problem: SeparabilityProblem, separating_planes: LinearPredictor, budget: WorkBudget
) -> MaxMarginPlane | None:
    """Return the maximum-margin plane of a two-class `problem`, starting from `separating_planes`.

    Return None if the gap is too narrow, or the values too extreme, for floating point to give a positive margin.
    """
    max_rank = min(problem.X.shape)
    budget.charge_factorisation((min(len(problem.labels), 10 * max_rank), max_rank), repeat_count=30)
    budget.charge_seconds(1e-8 * problem.X.size)
    with np.errstate(all="ignore"):
        solution = SVMSolver(problem.X).solve_hard_margin(problem.labels, separating_planes)
        planes = solution.planes
        norm = np.hypot.reduce(planes.weights[1], initial=0)
        unit_planes = LinearPredictor(planes.centre, planes.weights / norm, planes.offsets / norm)
        margin = float(problem.constraints.compute_margins(unit_planes.compute_scores(problem.X)).min())
        gap = solution.status.gap
        bound = float(1 / (norm * np.sqrt(1 - gap))) if gap < 1 else np.inf
    if not margin > 0:
        return None
    return MaxMarginPlane(unit_planes, margin, bound=max(bound, margin), support=np.flatnonzero(solution.multipliers))
