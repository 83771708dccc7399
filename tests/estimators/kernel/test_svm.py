"""`KernelSVM`, and the solver it shares with `KernelSVR`, against independently computed KKT conditions and LIBSVM."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.svm import SVC

import decisionplane as dp
from tests.helpers.markers import mark_slow_except
from tests.helpers.oracles import compute_kernel_matrix
from tests.helpers.public_tables import IRIS, SETOSA, VERSICOLOR, read_shared_frame
from tests.helpers.synthetic_data import XOR, make_blobs, make_ill_conditioned_data, make_nonlinear_data

pytestmark = [
    pytest.mark.usefixtures("two_blas_threads"),
    pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning"),
]


def compute_kernel_sums(estimator, X):
    """Return the multipliers beta of a binary classifier or a regressor, and K @ beta. Assert that they sum to 0."""
    beta = np.zeros(len(X))
    beta[estimator.support_] = estimator.dual_coef_[0]
    if estimator.kernel == "linear":
        X = X - X[0]
    K = compute_kernel_matrix(
        estimator.kernel, X, X[estimator.support_], estimator.gamma_, estimator.degree, estimator.coef0
    )
    assert abs(beta.sum()) <= 1e-11 * np.abs(beta).sum()
    return beta, K @ estimator.dual_coef_[0]


def compute_kkt_violation(estimator, X, y, sample_weights=1.0):
    """Return LIBSVM's measure of the KKT violation, in double precision. Assert that the bounds hold."""
    beta, kernel_sums = compute_kernel_sums(estimator, X)
    C = estimator.C * sample_weights
    if isinstance(estimator, dp.KernelSVR):
        assert (np.abs(beta) <= C * (1 + 1e-14)).all()
        up_gradients = y - kernel_sums - np.where(beta < 0, -1, 1) * estimator.epsilon
        down_gradients = y - kernel_sums + np.where(beta > 0, -1, 1) * estimator.epsilon
        return up_gradients[beta < C * (1 - 1e-14)].max() - down_gradients[beta > -C * (1 - 1e-14)].min()
    signs = np.where(y == estimator.classes_[1], 1, -1)
    alpha = signs * beta
    residual = signs - kernel_sums
    upper_bound = C
    if estimator.loss == "squared_hinge":
        residual -= beta / C
        upper_bound = np.inf
    assert ((alpha >= 0) & (alpha <= upper_bound)).all()
    can_increase = np.where(signs > 0, alpha < upper_bound, alpha > 0)
    can_decrease = np.where(signs > 0, alpha > 0, alpha < upper_bound)
    return residual[can_increase].max() - residual[can_decrease].min()


def test_svm_solves_xor_with_quadratic_kernel():
    svm = dp.KernelSVM(np.inf, kernel="polynomial", degree=2, gamma=1, coef0=1, tol=1e-10).fit(*XOR)
    assert_allclose(np.abs(svm.dual_coef_), np.full((1, 4), 1 / 8))
    assert_allclose(svm.intercept_, 0, atol=1e-9)
    X_new = np.random.default_rng(0).normal(size=(9, 2))
    assert_allclose(svm.decision_function(X_new), X_new.prod(axis=1), atol=1e-8)


def test_hard_margin_matches_reference_on_setosa():
    X, y = SETOSA
    svm = dp.KernelSVM(np.inf, kernel="linear", tol=1e-9).fit(X, y)
    assert sorted(svm.support_) == [23, 41, 98]
    normal = svm.dual_coef_[0] @ svm.support_vectors_
    assert np.abs(svm.dual_coef_).sum() == pytest.approx(normal @ normal)
    assert dp.to_model(svm).assess(X).distance.min() == pytest.approx(1 / np.linalg.norm(normal))


def test_squared_hinge_matches_reference_on_versicolor():
    svm = dp.KernelSVM(2, kernel="linear", loss="squared_hinge", tol=1e-9).fit(*VERSICOLOR)
    scores = svm.decision_function(np.vstack([np.zeros(4), np.eye(4)]))
    intercept = scores[0]
    normal = scores[1:] - intercept
    assert_allclose([*normal, intercept], [0.5354, 0.6425, -1.6182, -1.8264, 5.7807], atol=6e-5)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_svm_has_zero_duality_gap_and_depends_only_on_support_vectors(loss):
    X, y = VERSICOLOR
    svm = dp.KernelSVM(3, gamma=0.7, loss=loss, tol=1e-9).fit(X, y)
    beta, kernel_sums = compute_kernel_sums(svm, X)
    slack = np.maximum(1 - y * svm.decision_function(X), 0)
    losses = slack if loss == "hinge" else slack**2 / 2
    assert beta @ kernel_sums / 2 + 3 * losses.sum() == pytest.approx(svm.objective_)
    refitted = dp.KernelSVM(3, gamma=0.7, loss=loss, tol=1e-9).fit(X[svm.support_], y[svm.support_])
    assert_allclose(refitted.decision_function(X), svm.decision_function(X), atol=1e-6)


@pytest.mark.parametrize("row_count", [150, 900, 3500])
@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear"])
def test_svm_matches_libsvm(kernel, row_count):
    X, y = make_blobs((row_count // 3, row_count - row_count // 3), 8, separation=2)
    options = {"C": 2, "kernel": kernel, "coef0": 1, "degree": 2, "class_weight": "balanced"}
    svm = dp.KernelSVM(**options).fit(X, y)
    libsvm = SVC(**options).fit(X, y)
    beta = libsvm.dual_coef_[0]
    K = compute_kernel_matrix(kernel, libsvm.support_vectors_, libsvm.support_vectors_, svm.gamma_, 2, 1)
    assert svm.objective_ == pytest.approx(np.abs(beta).sum() - beta @ K @ beta / 2, rel=1e-5)
    assert_allclose(svm.decision_function(X), libsvm.decision_function(X), atol=0.02)


@pytest.mark.parametrize("seed", mark_slow_except(range(48), range(12)))
def test_solver_meets_kkt_conditions_on_ill_conditioned_data(seed):
    rng = np.random.default_rng(seed)
    X, y = make_ill_conditioned_data(seed, rng.choice([12, 200, 700, 1800]), rng.choice([2, 6, 25]))
    kernel = rng.choice(["rbf", "rbf", "laplacian", "linear", "poly", "tanimoto", "minmax"])
    if kernel == "minmax":
        X, y = np.abs(X[:700]), y[:700]
    weights = rng.choice([0.1, 1, 3], len(X))
    options = {"kernel": kernel, "degree": 2, "tol": rng.choice([1e-3, 1e-3, 1e-6]), "cache_size": rng.choice([1, 500])}
    C = rng.choice([0.01, 1, 100])
    svm = dp.KernelSVM(C, loss=rng.choice(["hinge", "squared_hinge"]), **options).fit(X, y, weights)
    assert compute_kkt_violation(svm, X, y, weights) <= svm.tol
    targets = 3 * y + rng.normal(size=len(y))
    svr = dp.KernelSVR(C, epsilon=rng.choice([0, 0.5]), **options).fit(X, targets, weights)
    assert compute_kkt_violation(svr, X, targets, weights) <= svr.tol


@pytest.mark.slow
@pytest.mark.parametrize("cache_size", [0.1, 12, 500])
def test_svm_converges_within_cache_size(cache_size):
    X, y = make_blobs((4000, 4000), 5, separation=2)
    svm = dp.KernelSVM(5, cache_size=cache_size)
    svm.fit(X[::2], y[::2])  # Compiles the Numba functions before memory is traced.
    tracemalloc.start()
    svm.fit(X, y)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < max(cache_size, 6) * 1e6 + 3 * X.nbytes
    assert compute_kkt_violation(svm, X, y) <= 1e-3


@pytest.mark.slow
@pytest.mark.parametrize("copy_count", [1, 8])
@pytest.mark.parametrize(("kernel", "gamma"), [("rbf", "scale"), ("rbf", 1e-3), ("linear", 1)])
def test_solver_converges_on_raw_spectra_with_large_penalty(kernel, gamma, copy_count):
    frame, fat, _ = read_shared_frame("tecator_nir")
    X = np.tile(frame.to_numpy(), (copy_count, 1))
    fat = np.tile(fat, copy_count)
    if copy_count > 1:
        X += 1e-4 * np.random.default_rng(0).normal(size=X.shape)
    y = fat > np.median(fat)
    svm = dp.KernelSVM(1e6, kernel=kernel, gamma=gamma).fit(X, y)
    assert compute_kkt_violation(svm, X, y) <= 1e-3
    svr = dp.KernelSVR(1e6, kernel=kernel, gamma=gamma).fit(X[:215], fat[:215])
    assert compute_kkt_violation(svr, X[:215], fat[:215]) <= 1e-3


@pytest.mark.parametrize("class_size", [50, 1500])
@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "linear"])
def test_svm_is_invariant_to_translation(kernel, class_size):
    X, y = make_blobs((class_size, class_size), 20, separation=3)
    shifted_svm = dp.KernelSVM(10, kernel=kernel).fit(X + 1e8, y)
    assert compute_kkt_violation(shifted_svm, X + 1e8, y) <= 1e-3
    expected = dp.KernelSVM(10, kernel=kernel).fit(X, y).decision_function(X)
    assert_allclose(shifted_svm.decision_function(X + 1e8), expected, atol=0.03)


@pytest.mark.parametrize("scale", [100, 10_000])
def test_svm_converges_on_overlapping_classes_with_large_values(scale):
    X, y = make_blobs((50, 50), 2, separation=1.5)
    X = X * scale
    assert compute_kkt_violation(dp.KernelSVM(kernel="linear").fit(X, y), X, y) <= 1e-3


def test_hard_margin_finds_narrow_gap():
    X, _ = make_blobs((40, 40), 2, separation=0.1)
    y = X[:, 0] > 0
    X[:, 0] += np.where(y, 5e-4 - X[y, 0].min(), -5e-4 - X[~y, 0].max())
    assert dp.KernelSVM(np.inf, kernel="linear").fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("estimator", [dp.KernelSVM(100, max_iter=50), dp.KernelSVR(100, max_iter=50)], ids=repr)
@pytest.mark.parametrize("class_size", [60, 2000])
def test_solver_warns_at_iteration_limit(estimator, class_size):
    with pytest.warns(ConvergenceWarning, match=r"did not converge.*max_iter"):
        estimator.fit(*make_blobs((class_size, class_size), separation=1))
    assert not estimator.converged_
    assert np.max(estimator.n_iter_) == 50


def test_svm_warns_when_precision_is_insufficient():
    X, y = make_blobs((30, 30), 2, separation=1)
    with pytest.warns(ConvergenceWarning, match="Scale the columns"):
        dp.KernelSVM(kernel="linear").fit(X * 1e9, y)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "tanimoto"])
def test_hard_margin_reports_duplicate_rows_with_different_labels(kernel):
    X, y = make_blobs(separation=12)
    X[31] = X[4]
    with pytest.raises(dp.InputError, match="index 4, 31 overlap"):
        dp.KernelSVM(np.inf, kernel=kernel).fit(X, y)


@pytest.mark.parametrize(("kernel", "gamma"), [("linear", 1), ("poly", 1), ("rbf", 1e-6)])
def test_hard_margin_rejects_overlapping_classes(kernel, gamma):
    with pytest.raises(dp.InputError, match=r"overlap\. Use a finite C"):
        dp.KernelSVM(np.inf, kernel=kernel, gamma=gamma, coef0=1).fit(*make_blobs((100, 100), 2, separation=1))


def test_hard_margin_with_rbf_kernel_separates_spirals():
    X, y = make_nonlinear_data("spirals")
    margins = np.where(y, 1, -1) * dp.KernelSVM(np.inf, gamma=0.2).fit(X, y).decision_function(X)
    assert margins.min() > 0.999


@pytest.mark.parametrize(("scheme", "wrapper"), [("ovo", dp.OneVsOne), ("ovr", dp.OneVsRest), ("dag", dp.DecisionDAG)])
@pytest.mark.parametrize(
    "estimator", [dp.KernelSVM(tol=1e-9), dp.NPPC(alpha=0.1), dp.NPPC(alpha=0.1, unit_norm=True)], ids=repr
)
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_multiclass_scheme_matches_separate_binary_fits(kernel, estimator, scheme, wrapper):
    X, y = make_blobs((20, 30, 12, 25), 3, separation=2)
    rng = np.random.default_rng(0)
    order = rng.permutation(len(y))
    X_new = 2 * rng.normal(size=(50, 3))
    binary_estimator = clone(estimator).set_params(gamma=0.4, kernel=kernel)
    joint = clone(binary_estimator).set_params(multiclass=scheme).fit(X[order], y[order])
    separate = wrapper(binary_estimator).fit(X, y)
    assert_allclose(joint.decision_function(X_new), separate.decision_function(X_new), atol=1e-4)


@pytest.mark.parametrize("cache_size", [5, 500])
def test_multiclass_svm_matches_libsvm(cache_size):
    X, y = make_blobs((400, 300, 500, 900, 200), 6, separation=3)
    svm = dp.KernelSVM(5, cache_size=cache_size).fit(X, y)
    libsvm = SVC(C=5, decision_function_shape="ovo").fit(X, y)
    assert len(svm.intercept_) == 10
    assert_allclose(svm.rule_.expansion.compute_values(X), -libsvm.decision_function(X), atol=0.01)


@pytest.mark.parametrize("scheme", ["ovo", "ovr", "dag"])
@pytest.mark.parametrize("class_sizes", [(3, 2), (1, 9), (4, 3, 2, 5), (60, 40, 50, 30)])
def test_probabilities_agree_with_predictions(class_sizes, scheme):
    X, y = make_blobs(class_sizes, 2, separation=1.5)
    svm = dp.KernelSVM(10, multiclass=scheme, probability=True).fit(X, y)
    X_new = 2 * np.random.default_rng(1).normal(size=(2000, 2))
    probabilities = svm.predict_proba(X_new)
    assert_array_equal(probabilities.argmax(axis=1), svm.predict(X_new))
    assert_allclose(probabilities.sum(axis=1), 1)


@pytest.mark.parametrize("class_sizes", [(2000, 2000), (3400, 600), (1500, 1500, 1500)])
def test_probabilities_match_log_loss_of_platt_scaling(class_sizes):
    X, y = make_blobs(class_sizes, 3, separation=2)
    svm = dp.KernelSVM(gamma=0.05, probability=True).fit(X[::4], y[::4])
    platt = CalibratedClassifierCV(SVC(gamma=0.05), ensemble=False).fit(X[::4], y[::4])
    assert log_loss(y, svm.predict_proba(X)) < 1.02 * log_loss(y, platt.predict_proba(X))


def test_probabilities_are_invariant_to_weight_normalisation():
    X, y = make_blobs((100, 100), separation=3)
    normalised = dp.KernelSVM(200, probability=True).fit(X, y, np.full(200, 1 / 200))
    assert_allclose(normalised.predict_proba(X), dp.KernelSVM(probability=True).fit(X, y).predict_proba(X), atol=1e-2)


def test_tanimoto_kernel_accepts_boolean_integer_and_sparse_input():
    bits = np.random.default_rng(0).random((60, 700)) < 0.6
    y = bits[:, 0] & bits[:, 1]
    K = compute_kernel_matrix("tanimoto", bits, bits)
    expected = SVC(kernel="precomputed", tol=1e-9).fit(K, y).decision_function(K)
    svm = dp.KernelSVM(kernel="tanimoto", tol=1e-9)
    for X in (bits, bits.astype(np.uint8), sparse.csr_array(bits)):
        assert_allclose(svm.fit(X, y).decision_function(X), expected, atol=1e-6)


def test_precomputed_kernel_rejects_invalid_matrices():
    X, y = IRIS
    K = compute_kernel_matrix("rbf", X, X)
    svm = dp.KernelSVM(kernel="precomputed")
    for matrix, message in ((K[:, 1:], "square"), (np.triu(K), "symmetric"), (1 - K, "negative eigenvalues")):
        with pytest.raises(dp.InputError, match=message):
            svm.fit(matrix, y)
    assert svm.fit(K.round(5), y).score(K, y) > 0.95


@pytest.mark.parametrize("outlier", [1e5, 1e14, 9.9e37])
@pytest.mark.parametrize("class_size", [100, 1000])
def test_solver_converges_with_extreme_outlier(class_size, outlier):
    X, y = make_blobs((class_size, class_size), 5, separation=2)
    targets = np.where(np.arange(len(y)) == 3, outlier, X[:, 0])
    assert compute_kkt_violation(dp.KernelSVR().fit(X, targets), X, targets) <= 1e-3
    X[0, 0] = outlier
    assert compute_kkt_violation(dp.KernelSVM(gamma=0.2).fit(X, y), X, y) <= 1e-3


def test_squared_hinge_is_not_slowed_by_tiny_weight():
    X, y = make_blobs((300, 300), separation=2)
    weights = np.where(np.arange(600) == 5, 1e-20, 1)
    weighted = dp.KernelSVM(loss="squared_hinge").fit(X, y, weights)
    unweighted = dp.KernelSVM(loss="squared_hinge").fit(X, y)
    assert weighted.n_iter_ < 3 * unweighted.n_iter_
