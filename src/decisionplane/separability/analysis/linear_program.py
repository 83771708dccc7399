"""Smith's linear program on a separability problem, charged to a work budget."""

import numpy as np

from decisionplane.model.predictors.linear import LinearPredictor
from decisionplane.separability.budget import WorkBudget
from decisionplane.separability.problem import SeparabilityProblem
from decisionplane.solvers.linear.class_means import compute_class_mean_costs
from decisionplane.solvers.linear.linear_program import LinearProgramSolution, solve_linear_program
from decisionplane.utils.arrays import Floats


def solve_smith_program(
    problem: SeparabilityProblem, budget: WorkBudget, costs: Floats | None = None
) -> LinearProgramSolution:
    """Return the planes that minimise the sum of margin violations, weighted by `costs` (by default 1 per sample)."""
    constraint_count = len(problem.constraints)
    unknown_count = (min(problem.X.shape) + 1) * (problem.n_classes - 1)
    budget.charge_factorisation((min(constraint_count, 10 * unknown_count), unknown_count), repeat_count=25)
    budget.charge_seconds(1e-8 * problem.X.size + 5e-7 * constraint_count * (1 if problem.n_classes == 2 else 3))
    if costs is None:
        costs = np.ones(len(problem.labels))
    return solve_linear_program(problem.X, problem.labels, problem.n_classes, costs)


def fit_min_violation_planes(problem: SeparabilityProblem, budget: WorkBudget) -> LinearPredictor:
    """Return the planes of Smith's program or, if they are trivial, those of the robust (class-weighted) program."""
    solution = solve_smith_program(problem, budget)
    if solution.is_trivial:
        solution = solve_smith_program(problem, budget, costs=compute_class_mean_costs(problem.labels))
    return solution.planes
