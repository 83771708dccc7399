"""LinearSVM against LIBSVM, known values and its optimality conditions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC

import decisionplane as dp
from tests.helpers.estimator_oracles import compute_hinge_violations
from tests.helpers.public_tables import SETOSA, VERSICOLOR, WINE
from tests.helpers.synthetic_data import make_blobs, make_ill_conditioned_data

pytestmark = pytest.mark.usefixtures("two_blas_threads")
allow_trivial_solution = pytest.mark.filterwarnings("ignore:The optimum is the trivial")


def compute_duality_gap(model, X, y, costs):
    """Return the relative duality gap from the public attributes, after checking dual feasibility and `objective_`."""
    signed_multipliers = model.dual_coef_[0]
    multipliers = np.abs(signed_multipliers)
    support_costs = costs[model.support_]
    assert abs(signed_multipliers.sum()) <= 1e-5 * multipliers.sum()
    assert_array_equal(signed_multipliers > 0, y[model.support_])

    w = signed_multipliers @ (X - X.mean(axis=0))[model.support_]
    dual_objective = multipliers.sum() - w @ w / 2
    losses = compute_hinge_violations(model, X, y)
    if model.loss == "squared_hinge":
        losses = losses**2 / 2
        dual_objective -= np.sum(multipliers**2 / support_costs) / 2
    else:
        assert (multipliers <= support_costs * (1 + 1e-12)).all()
    primal_objective = np.sum(model.coef_**2) / 2 + costs @ losses
    assert primal_objective == pytest.approx(model.objective_, rel=1e-7)
    return 1 - dual_objective / primal_objective


@pytest.mark.parametrize("C", [1, 1e4])
def test_svm_multipliers_reproduce_plane_on_unscaled_columns(C):
    X, y = make_blobs((3000, 2000), separation=1.5)
    model = dp.LinearSVM(C).fit(X * [1, 10, 100, 0.1, 1, 50] + 200, y)
    assert_allclose(model.dual_coef_ @ model.support_vectors_, model.coef_, atol=1e-4 * np.abs(model.coef_).max())


def test_svm_warns_of_trivial_solution():
    with pytest.warns(UserWarning, match="trivial solution w = 0.*balanced"):
        dp.LinearSVM().fit(np.random.default_rng(0).normal(size=(300, 2)), np.arange(300) < 8)


def test_svm_converges_on_large_sparse_matrix_with_unscaled_column():
    rng = np.random.default_rng(0)
    X = sparse.random_array((10_500, 10_500), density=1e-3, format="csr", rng=rng)
    y = X @ rng.normal(size=10_500) > 0
    X = sparse.hstack([X, rng.uniform(0, 1000, (10_500, 1))])
    assert dp.LinearSVM(loss="squared_hinge").fit(X, y).dual_gap_ < 1e-6


@allow_trivial_solution
@pytest.mark.parametrize("seed", range(6))
def test_svm_and_linear_program_are_optimal_with_working_sets(seed):
    X, y = make_ill_conditioned_data(seed, 12_000, 10)
    # With a vanishing ridge penalty, the SVM's multipliers bound the linear program from below.
    linear_program = dp.LinearProgramClassifier("smith").fit(X, y)
    svm = dp.LinearSVM(1e3).fit(X, y)
    assert compute_duality_gap(svm, X, y, np.full(len(y), 1e3)) < 1e-6
    assert compute_hinge_violations(linear_program, X, y).sum() <= compute_hinge_violations(svm, X, y).sum() + 1e-6
    assert svm.objective_ * (1 - 1e-8) <= 1e3 * linear_program.objective_ + np.sum(linear_program.coef_**2) / 2


@allow_trivial_solution
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("shape", [(40, 3), (25, 60), (900, 8), (150, 400)])
def test_svm_primal_and_dual_objectives_agree(shape, seed, loss):
    X, y = make_ill_conditioned_data(seed, *shape)
    rng = np.random.default_rng(seed)
    C = 10.0 ** rng.integers(-2, 3)
    sample_weights = rng.uniform(0.5, 2, len(y))
    for matrix in (X, sparse.csc_matrix(X)):
        model = dp.LinearSVM(C, loss=loss, class_weight={1: 3}).fit(matrix, y, sample_weight=sample_weights)
        assert model.dual_gap_ <= 1e-6
        assert abs(compute_duality_gap(model, X, y, C * sample_weights * (1 + 2 * y))) < 1e-5


@pytest.mark.parametrize("C", [1e-4, 0.1, 10])
def test_svm_plane_and_support_vectors_match_libsvm(C):
    X, y = make_blobs((60, 60), separation=2)
    model = dp.LinearSVM(C).fit(X, y)
    reference = SVC(kernel="linear", C=C, tol=1e-10).fit(X, y)
    assert_allclose(model.decision_function(X), reference.decision_function(X), atol=1e-4)
    assert_array_equal(model.support_, np.sort(reference.support_))


def test_svm_depends_only_on_support_vectors():
    X, y = VERSICOLOR
    model = dp.LinearSVM().fit(X, y)
    assert_allclose(dp.LinearSVM().fit(model.support_vectors_, y[model.support_]).coef_, model.coef_, atol=1e-6)


def test_svm_hard_margin_matches_known_values():
    model = dp.LinearSVM(np.inf).fit(*SETOSA)
    assert model.support_.tolist() == [23, 41, 98]
    assert model.margin_[0] == pytest.approx(0.81756, abs=1e-5)
    assert np.abs(model.dual_coef_).sum() == pytest.approx(model.margin_[0] ** -2)
    assert dp.LinearSVM(np.inf).fit(*WINE).score(*WINE) == 1


def test_svm_hard_margin_rejects_overlapping_classes():
    with pytest.raises(ValueError, match="Use a finite C"):
        dp.LinearSVM(np.inf).fit(*VERSICOLOR)


def test_svm_squared_hinge_matches_known_plane():
    model = dp.LinearSVM(2, loss="squared_hinge").fit(*VERSICOLOR)
    assert_allclose(np.r_[model.coef_[0], model.intercept_], [0.5354, 0.6425, -1.6182, -1.8264, 5.7807], atol=1e-4)


def test_svm_reports_input_indices_despite_zero_weights():
    model = dp.LinearSVM(np.inf).fit(*SETOSA, sample_weight=np.arange(100) >= 10)
    assert model.support_.tolist() == [23, 41, 98]
    with pytest.raises(ValueError, match="index 1, 2 overlap"):
        dp.LinearSVM(np.inf).fit([[0], [1], [1]], [0, 0, 1], sample_weight=[0, 1, 1])


@pytest.mark.parametrize("scale", [100, 1e4, 1e8])
def test_svm_iteration_count_is_bounded_for_large_values(scale):
    X, y = make_blobs((100, 100), separation=1.5)
    model = dp.LinearSVM().fit(X * scale, y)
    assert model.n_iter_ < 40
    assert model.objective_ == pytest.approx(dp.LinearProgramClassifier("smith").fit(X, y).objective_, rel=1e-4)


def test_svm_warns_if_tolerance_is_not_reached():
    with pytest.warns(ConvergenceWarning, match="duality gap"):
        dp.LinearSVM(tol=1e-30).fit(*VERSICOLOR)
