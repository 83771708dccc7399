"""LinearProgramClassifier against known values and HiGHS."""

import numpy as np
import pytest
from scipy import sparse
from threadpoolctl import threadpool_limits

import decisionplane as dp
from tests.helpers.chunked_tables import make_tall_table, to_dask_array
from tests.helpers.estimator_oracles import compute_hinge_violations
from tests.helpers.oracles import build_kesler_rows, solve_hinge_with_highs
from tests.helpers.public_tables import IRIS, SETOSA, VERSICOLOR, WINE, read_shared_frame
from tests.helpers.synthetic_data import XOR, make_blobs, make_ill_conditioned_data

pytestmark = pytest.mark.usefixtures("two_blas_threads")
allow_trivial_solution = pytest.mark.filterwarnings("ignore:The optimum is the trivial")

FIVE_POINTS = np.array([[1.0], [2], [-1], [0], [4]]), np.array([1, 1, 0, 0, 0])


@allow_trivial_solution
@pytest.mark.parametrize(
    ("data", "smith_objective", "robust_objective"),
    [(SETOSA, 0, 0), (VERSICOLOR, 5.6, 0.112), (XOR, 4, 2), (FIVE_POINTS, 4, 5 / 3), (IRIS, 5.6, 0.112), (WINE, 0, 0)],
)
def test_linear_program_matches_known_objectives(data, smith_objective, robust_objective):
    assert dp.LinearProgramClassifier("smith").fit(*data).objective_ == pytest.approx(smith_objective, rel=1e-8)
    assert dp.LinearProgramClassifier("robust").fit(*data).objective_ == pytest.approx(robust_objective, rel=1e-8)


def test_linear_program_reports_trivial_smith_solution_that_robust_avoids():
    with pytest.warns(UserWarning, match="trivial solution w = 0.*robust"):
        smith = dp.LinearProgramClassifier("smith").fit(*FIVE_POINTS)
    assert smith.useless_
    assert (smith.coef_[0, 0], smith.intercept_[0]) == (0, -1)
    robust = dp.LinearProgramClassifier().fit(*FIVE_POINTS)
    assert not robust.useless_
    assert robust.coef_[0, 0] > 0


@pytest.mark.parametrize("n_classes", [2, 3, 4])
def test_linear_program_objective_is_maximal_for_equal_centroids(n_classes):
    X = np.array([[radius * sign] for radius in range(1, n_classes + 1) for sign in (1.0, -1)])
    y = np.arange(n_classes).repeat(2)
    with pytest.warns(UserWarning, match="centroids coincide"):
        assert dp.LinearProgramClassifier().fit(X, y).objective_ == pytest.approx(n_classes * (n_classes - 1))


def test_linear_program_separates_three_collinear_classes():
    X = [[0], [1], [2]]
    model = dp.LinearProgramClassifier().fit(X, [0, 1, 2])
    assert model.objective_ == 0
    assert model.predict(X).tolist() == [0, 1, 2]


@allow_trivial_solution
@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("shape", [(40, 3), (25, 60), (900, 8)])
def test_linear_program_objective_matches_highs(shape, seed):
    X, y = make_ill_conditioned_data(seed, *shape)
    formulation = "smith" if seed < 6 else "robust"
    alpha = 0.02 if seed % 5 < 2 else 0.0
    costs = 1 / np.bincount(y)[y] if formulation == "robust" else np.ones(len(y))
    Z = np.c_[X - X.mean(axis=0), np.ones(len(X))] * (2 * y - 1)[:, None]
    expected = solve_hinge_with_highs(Z, costs, np.r_[np.full(X.shape[1], alpha), 0])
    expected = pytest.approx(expected, rel=1e-7, abs=1e-10)
    for matrix in (X, sparse.csr_matrix(X)):
        model = dp.LinearProgramClassifier(formulation, alpha=alpha).fit(matrix, y)
        assert costs @ compute_hinge_violations(model, X, y) + alpha * np.abs(model.coef_).sum() == expected
        assert model.objective_ == expected


@pytest.mark.parametrize("alpha", [0, 0.05])
@pytest.mark.parametrize(
    ("class_sizes", "feature_count"), [((30, 20, 10), 3), ((150, 150, 100, 50), 4), ((6, 6, 6), 30)]
)
def test_linear_program_multiclass_objective_matches_highs(class_sizes, feature_count, alpha):
    X, y = make_blobs(class_sizes, feature_count, separation=2)
    Z, sample_indices = build_kesler_rows(X, y)
    l1_penalties = np.tile(np.r_[np.full(feature_count, alpha), 0], len(class_sizes))
    costs = 1 / np.bincount(y)[y[sample_indices]]
    expected = solve_hinge_with_highs(Z, costs, l1_penalties)
    for matrix in (X, sparse.csr_array(X)):
        model = dp.LinearProgramClassifier(alpha=alpha).fit(matrix, y)
        parameters = np.c_[model.coef_, model.intercept_].ravel()
        objective = costs @ np.maximum(1 - Z @ parameters, 0) + l1_penalties @ np.abs(parameters)
        assert objective == pytest.approx(expected, rel=1e-7, abs=1e-10)


def test_linear_program_objective_matches_highs_on_collinear_spectra():
    spectra, fat_content, _ = read_shared_frame("tecator_nir")
    X = spectra.to_numpy()[:, ::2]
    is_flipped = np.arange(len(X)) % 4 == 0
    y = ((fat_content > 20) ^ is_flipped).astype(int)
    Z = np.linalg.qr(np.c_[X, np.ones(len(X))])[0] * (2 * y - 1)[:, None]
    expected = solve_hinge_with_highs(Z, np.ones(len(y)))
    for matrix in (X, sparse.csr_array(X)):
        model = dp.LinearProgramClassifier("smith").fit(matrix, y)
        assert compute_hinge_violations(model, X, y).sum() == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize("row_count", [300, 30_000])
@pytest.mark.parametrize("to_matrix", [np.asarray, sparse.csr_array])
def test_linear_program_uses_tiny_difference_between_columns(to_matrix, row_count):
    factors = np.random.default_rng(0).normal(size=(row_count, 4))
    X = to_matrix(np.c_[factors[:, 0], factors[:, 0] + 1e-10 * factors[:, 1], factors[:, 2]])
    y = factors[:, 1] + 0.3 * factors[:, 3] > 0
    assert dp.LinearProgramClassifier().fit(X, y).score(X, y) > 0.88


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("formulation", "expected"), [("smith", 2), ("robust", 2 / 632)])
def test_linear_program_objective_counts_single_conflict_on_strawberry_data(formulation, expected):
    X, y, _ = read_shared_frame("strawberry_mir")
    assert dp.LinearProgramClassifier(formulation).fit(X, y).objective_ == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize(("scales", "offset"), [(1e-9, 0), ([1e-9, 1, 1e9, 1], 0), (1e15, 0), (10, 1e12)])
@pytest.mark.parametrize("copy_count", [1, 300])
def test_linear_program_objective_is_invariant_to_scale_and_offset(scales, offset, copy_count):
    X = np.tile(VERSICOLOR[0] * scales + offset, (copy_count, 1))
    y = np.tile(VERSICOLOR[1], copy_count)
    assert dp.LinearProgramClassifier("smith").fit(X, y).objective_ == pytest.approx(5.6 * copy_count, rel=1e-8)


@pytest.mark.parametrize("row_count", [60, 3000])
def test_linear_program_l1_penalty_gives_exact_zeros(row_count):
    X = np.random.default_rng(0).normal(size=(row_count, 100))
    model = dp.LinearProgramClassifier(alpha=0.45).fit(X, X[:, 3] > X[:, 7])
    assert {3, 7} <= set(np.flatnonzero(model.coef_))
    assert np.count_nonzero(model.coef_) < 10


def test_linear_program_counts_misclassified_extreme_outlier():
    rng = np.random.default_rng(0)
    X = np.vstack([rng.normal(size=(200, 2)), [1e5, 0]])
    y = np.arange(201) % 2
    X[:200] += y[:200, None]
    expected = solve_hinge_with_highs(np.c_[X, np.ones(201)] * (2 * y - 1)[:, None], np.ones(201))
    assert dp.LinearProgramClassifier("smith").fit(X, y).objective_ == pytest.approx(expected, rel=1e-6)


def test_linear_program_abandons_diverging_warm_start_before_overflow():
    X, y = make_tall_table("few distinct rows")
    expected = dp.LinearProgramClassifier(alpha=0.01).fit(to_dask_array(X), y).objective_
    # The warm start of one reduced problem diverges with the rounding of single-threaded BLAS.
    with threadpool_limits(1), np.errstate(over="raise"):
        actual = dp.LinearProgramClassifier(alpha=0.01).fit(X, y).objective_
    assert actual == pytest.approx(expected, rel=1e-7)
