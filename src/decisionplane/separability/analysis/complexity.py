"""Ho and Basu's measures of how far two classes are from linear separability."""

from typing import NamedTuple

import numpy as np

from decisionplane.separability.problem import SeparabilityProblem
from decisionplane.solvers.linear.linear_program import LinearProgramSolution
from decisionplane.utils.arrays import Floats, Ints, compute_column_range


class ComplexityMeasures(NamedTuple):
    """Ho and Basu's measures, from Smith's linear program. All are 0 for separable classes.

    Attributes
    ----------
    l1 : float
        `violation`, divided by the number of samples and by the diagonal of their bounding box.
    l2 : float
        The fraction of the samples that the program's plane misclassifies.
    l3 : float
        The fraction that it misclassifies of random points between two samples of one class.
    violation : float
        The optimum of the program. Unlike `l1`, it does not depend on the units of the data.
    """

    l1: float = 0.0
    l2: float = 0.0
    l3: float = 0.0
    violation: float = 0.0


def compute_complexity(problem: SeparabilityProblem, solution: LinearProgramSolution) -> ComplexityMeasures:
    """Return the measures of a two-class `problem`, given the `solution` of Smith's linear program on it."""
    labels = problem.labels
    column_min, column_max = compute_column_range(problem.X)
    diagonal = float(np.hypot.reduce(column_min - column_max, initial=0))
    scores = np.diff(solution.planes.compute_scores(problem.X))[:, 0]
    return ComplexityMeasures(
        l1=solution.objective / (len(labels) * diagonal) if diagonal else float("nan"),
        l2=float(np.mean((scores > 0) != labels)),
        l3=_count_interpolation_errors(scores, labels) / len(labels),
        violation=solution.objective,
    )


def _count_interpolation_errors(scores: Floats, labels: Ints) -> int:
    """Draw one point per sample between two random samples of its class, and return how many are misclassified.

    The score is linear, so interpolating `scores` is equivalent to interpolating the samples.
    """
    rng = np.random.default_rng(0)
    error_count = 0
    for label in (0, 1):
        # Sorting makes the draw independent of the order of the rows.
        class_scores = np.sort(scores[labels == label])
        class_size = len(class_scores)
        fractions = rng.random(class_size)
        first_scores = rng.choice(class_scores, class_size)
        second_scores = rng.choice(class_scores, class_size)
        interpolated = fractions * first_scores + (1 - fractions) * second_scores
        error_count += int(((interpolated > 0) != label).sum())
    return error_count
