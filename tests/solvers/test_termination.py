"""The status of each iterative solver, with enough iterations and with too few."""

import dask.array as da
import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

import decisionplane as dp
from decisionplane.data.chunked.dask_arrays import build_chunked_table
from decisionplane.numerics import lbfgs, newton
from decisionplane.numerics.decomposition import compute_principal_basis
from decisionplane.numerics.interior_point import HingeProblem, solve_by_interior_point
from decisionplane.numerics.reparametrization import reparametrize_centred, reparametrize_whitened
from decisionplane.numerics.status import Termination
from decisionplane.numerics.working_set import solve_hinge
from decisionplane.solvers.kernel import proximal
from decisionplane.solvers.kernel.block_solver import DualProblem, SolverBudget
from decisionplane.solvers.kernel.dual import solve_dual
from decisionplane.solvers.kernel.features import fit_kernel
from decisionplane.solvers.kernel.gram import build_gram_matrix
from decisionplane.solvers.kernel.nppc import fit_linear_proximal_planes
from decisionplane.solvers.kernel.path import SVMPathSolver
from decisionplane.solvers.kernel.subproblems import BinarySubproblems
from decisionplane.solvers.linear import logistic
from decisionplane.solvers.linear.class_means import ClassMeans
from decisionplane.solvers.linear.dual_descent import solve_by_coordinate_descent
from decisionplane.solvers.linear.ho_kashyap import solve_ho_kashyap
from decisionplane.solvers.linear.penalty_path import PenaltyPathSolver
from decisionplane.solvers.linear.separating_plane import find_separating_plane
from decisionplane.solvers.neural.annealing import solve_by_annealing
from decisionplane.solvers.neural.learning_machine import ErrorCorrectionTrainer, TrainingOptions
from decisionplane.solvers.out_of_core import descent
from decisionplane.solvers.out_of_core.fitting import fit_soft_margin
from decisionplane.solvers.out_of_core.sketch import build_table_sketch
from decisionplane.solvers.trees import bilinear
from tests.helpers.synthetic_data import make_blobs

CONVERGED, ITERATION_LIMIT, STALLED = Termination.CONVERGED, Termination.ITERATION_LIMIT, Termination.STALLED
X, LABELS = make_blobs((60, 60), feature_count=4, separation=1.5)
SIGNS = 2.0 * LABELS - 1
WEIGHTS = np.ones(len(LABELS))
# The same labels, with a narrow margin between the classes along the first column.
SEPARABLE_X = np.column_stack([SIGNS * (0.02 + np.abs(X[:, 0]) ** 3), X[:, 1:]])


def make_hinge_problem(X, labels):
    """Return the soft-margin SVM problem with unit costs."""
    reparametrization = reparametrize_centred(X)
    operator = reparametrization.sample_operator.apply_row_signs(2.0 * labels - 1)
    ridge = reparametrization.penalty_mask
    return HingeProblem(operator, costs=np.ones(len(labels)), ridge=ridge, lasso=np.zeros_like(ridge))


def run_newton(max_iterations, monkeypatch):
    problem = make_hinge_problem(X, LABELS)
    loss = logistic.BinomialLoss(WEIGHTS)
    return newton.minimise_smooth_loss(problem.operator, loss, problem.ridge, np.zeros(5), max_iterations).status


def run_interior_point(max_iterations, monkeypatch):
    return solve_by_interior_point(make_hinge_problem(X, LABELS), np.zeros(5), max_iterations=max_iterations).status


def run_logistic(max_iterations, monkeypatch):
    monkeypatch.setattr(newton, "_MAX_ITERATIONS", max_iterations)
    return logistic.solve_logistic(reparametrize_centred(X), LABELS, 2, WEIGHTS, 1.0).status


def run_firth(max_iterations, monkeypatch):
    monkeypatch.setattr(logistic, "_MAX_FIRTH_ITERATIONS", max_iterations)
    return logistic.solve_firth(reparametrize_whitened(X), LABELS, WEIGHTS).status


def run_ho_kashyap(max_iterations, monkeypatch):
    return solve_ho_kashyap(reparametrize_whitened(SEPARABLE_X), LABELS, WEIGHTS, 0.5, max_iterations).status


def run_kernel_dual(max_iterations, monkeypatch):
    gram = build_gram_matrix(fit_kernel("rbf", X), X, 0.0)
    problem = DualProblem(SIGNS, np.minimum(SIGNS, 0), np.maximum(SIGNS, 0), np.zeros(len(X)))
    return solve_dual(gram, problem, 1e-3, SolverBudget(1e8, max_iterations)).status


def run_kernel_path(max_iterations, monkeypatch):
    gram = build_gram_matrix(fit_kernel("rbf", X), X, 0.0)
    solver = SVMPathSolver((1.0,), False, 1e-3, 1e8, max_iterations)
    path = solver.solve_path(gram, BinarySubproblems.from_labels(LABELS, 2, "ovo"), WEIGHTS)
    return solver.get_status(path.solution_stats)


def run_nppc(max_iterations, monkeypatch):
    monkeypatch.setattr(proximal, "_MAX_ITERATIONS", max_iterations)
    solver = proximal.ProximalPlaneSolver((1.0, 1.0), (1.0, 1.0), 1e-3, True)
    return fit_linear_proximal_planes(solver, X, LABELS, WEIGHTS, "ovo", False)[1]


def run_error_correction(max_iterations, monkeypatch):
    trainer = ErrorCorrectionTrainer(SEPARABLE_X, LABELS, WEIGHTS)
    return trainer.train_planes(trainer.initialise_zeros(), TrainingOptions(max_epochs=max_iterations)).status


def run_annealing(max_iterations, monkeypatch):
    rng = np.random.RandomState(0)
    solution = solve_by_annealing(X, LABELS, WEIGHTS, np.ones(2, int), False, 0.5, max_iterations, rng)[0]
    return solution.status


@pytest.mark.parametrize(
    "run_solver",
    [
        run_newton,
        run_interior_point,
        run_logistic,
        run_firth,
        run_ho_kashyap,
        run_kernel_dual,
        run_kernel_path,
        run_nppc,
        run_error_correction,
        run_annealing,
    ],
)
def test_solver_reports_iteration_limit_and_convergence(run_solver, monkeypatch):
    truncated = run_solver(1, monkeypatch)
    complete = run_solver(100_000, monkeypatch)
    assert (truncated.termination, truncated.iteration_count) == (ITERATION_LIMIT, 1)
    assert complete.termination is CONVERGED
    assert complete.iteration_count < 100_000
    assert truncated.gap > 0
    assert complete.gap >= 0


def test_dual_descent_reports_iteration_limit_and_convergence():
    truncated = solve_by_coordinate_descent(X, SIGNS, WEIGHTS, False, 1e-6, 1).status
    complete = solve_by_coordinate_descent(X, SIGNS, WEIGHTS, False, 1e-6, 100_000).status
    assert (truncated.termination, complete.termination) == (ITERATION_LIMIT, CONVERGED)
    assert complete.gap <= 1e-6 < truncated.gap


def test_working_set_reports_convergence():
    status = solve_hinge(make_hinge_problem(*make_blobs((1500, 1500), feature_count=4))).status
    assert status.converged
    assert status.gap < 1e-7


def test_lbfgs_reports_convergence():
    basis = compute_principal_basis(X)
    class_means = ClassMeans.from_centred_rows(basis.coordinates, LABELS[None], 2)
    _, status = PenaltyPathSolver("logistic", (0.1, 0.01)).solve_with_status(class_means, basis)
    assert status.converged
    assert status.iteration_count > 0
    assert status.gap <= 1e-6


def test_lbfgs_reports_iteration_limit():
    status = lbfgs.get_path_status([(3, 1e-9), (lbfgs._MAX_ITERATIONS, 0.1)])
    assert status == (ITERATION_LIMIT, lbfgs._MAX_ITERATIONS, 0.1)


@pytest.mark.usefixtures("small_working_sets")
@pytest.mark.parametrize(("max_iterations", "expected"), [(1, ITERATION_LIMIT), (25, CONVERGED)])
def test_out_of_core_descent_reports_termination(max_iterations, expected, monkeypatch):
    monkeypatch.setattr(descent, "_MAX_PASSES", max_iterations)
    rows, labels = make_blobs((3000, 3000), feature_count=4, separation=1.5)
    table = build_chunked_table(da.from_array(rows, chunks=(2000, -1)), da.from_array(labels, chunks=2000))
    status = fit_soft_margin(build_table_sketch(table), np.arange(2), np.ones(2), is_squared_hinge=False).status
    assert status.termination is expected
    assert 1 <= status.iteration_count <= max_iterations


@pytest.mark.parametrize(
    ("rows", "max_iterations", "expected"), [(X, 1, ITERATION_LIMIT), (X, 50, STALLED), (SEPARABLE_X, 50, CONVERGED)]
)
def test_bilinear_reports_termination(rows, max_iterations, expected, monkeypatch):
    monkeypatch.setattr(bilinear, "_MAX_ITERATIONS", max_iterations)
    _, solution = bilinear.solve_bilinear(rows, LABELS, WEIGHTS, 1, np.random.RandomState(0))
    assert solution.status == (expected, len(solution.objective_history), solution.objective_history[-1])


@pytest.mark.parametrize(
    ("rows", "max_iterations", "expected"),
    [(SEPARABLE_X, 1, ITERATION_LIMIT), (X, 80, STALLED), (SEPARABLE_X, 80, CONVERGED)],
)
def test_find_separating_plane_converges_only_if_it_separates(rows, max_iterations, expected):
    operator = reparametrize_centred(rows).sample_operator.apply_row_signs(SIGNS)
    solution = find_separating_plane(
        operator, np.zeros(5), np.zeros(5), lambda iterate: iterate.status.iteration_count == max_iterations
    )
    assert solution.status.termination is expected
    assert (solution.scores.min() > 0.1) == (expected is CONVERGED)


@pytest.mark.parametrize("estimator", [dp.HoKashyap(max_iter=1), dp.KernelSVR(max_iter=1)], ids=repr)
def test_convergence_warning_points_at_the_caller_of_fit(estimator):
    with pytest.warns(ConvergenceWarning, match=f"{type(estimator).__name__} did not converge") as warnings:
        estimator.fit(SEPARABLE_X, LABELS)
    assert estimator.n_iter_ == 1
    assert warnings[0].filename == __file__
