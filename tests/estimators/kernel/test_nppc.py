"""`NPPC` against its linear systems, a general-purpose optimiser and worked examples."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

import decisionplane as dp
from tests.helpers.oracles import compute_kernel_matrix
from tests.helpers.public_tables import VERSICOLOR
from tests.helpers.synthetic_data import XOR, make_blobs, make_nonlinear_data

pytestmark = pytest.mark.usefixtures("two_blas_threads")

FOUR_POINTS = np.array([[0.0], [1], [3], [4]]), np.array([1, 1, -1, -1])


def get_planes(estimator):
    """Return the planes of the negative and the positive class, as rows (w, b)."""
    return np.column_stack([estimator.normals_, estimator.offsets_])


def build_linear_system(class_rows, other_rows, *, sign, c1, c2, alpha):
    """Return M and r such that the plane of `class_rows` minimises u'Mu / 2 - r'u."""
    H = np.c_[class_rows, np.ones(len(class_rows))]
    G = np.c_[other_rows, np.ones(len(other_rows))]
    return H.T @ H + c2 * G.T @ G + alpha * np.eye(H.shape[1]), sign * (c1 + c2) * G.sum(axis=0)


def test_nppc_solves_four_point_example():
    estimator = dp.NPPC(alpha=0).fit(*FOUR_POINTS)
    assert_allclose(get_planes(estimator), np.array([[-0.3, 1.1], [-0.3, 0.1]]) / 0.3)
    assert estimator.predict([[1.99], [2.01]]).tolist() == [1, -1]
    assert_allclose(get_planes(dp.NPPC(alpha=0, unit_norm=True).fit(*FOUR_POINTS)), [[-1, 2.5], [-1, 1.5]])


def test_nppc_recovers_crossing_lines():
    t = np.array([-1.0, 1, 2, 3])
    estimator = dp.NPPC(c2=1e-6, alpha=0).fit(np.r_[np.c_[t, t], np.c_[t, -t]], [1] * 4 + [-1] * 4)
    projections = get_planes(estimator)[1] @ [[1, 1, 0], [1, -1, 0], [0, 0, 1]]
    assert_allclose(np.abs(projections), [0, np.sqrt(2), 0], atol=1e-5)


def test_nppc_unit_norm_matches_reference_on_versicolor():
    estimator = dp.NPPC(0.7, 1.3, alpha=0.1, unit_norm=True, penalise_intercept=True).fit(*VERSICOLOR)
    assert_allclose(get_planes(estimator)[1], [0.258797, 0.244443, -0.617434, -0.701460, 1.081436], atol=1e-6)


@pytest.mark.parametrize(
    ("kernel", "feature_count", "max_centres"), [("linear", 3, 99), ("linear", 70, 99), ("rbf", 3, 99), ("rbf", 3, 12)]
)
def test_nppc_planes_solve_their_linear_systems(kernel, feature_count, max_centres):
    X, y = make_blobs((25, 15), feature_count)
    options = {"kernel": kernel, "gamma": 0.3, "max_centres": max_centres, "penalise_intercept": True}
    estimator = dp.NPPC((0.5, 0), (0.2, 3), alpha=0.05, **options).fit(X, y)
    features = X if kernel == "linear" else compute_kernel_matrix(kernel, X, X[estimator.centres_], 0.3)
    metric = np.eye(feature_count) if kernel == "linear" else features[estimator.centres_]
    distances = []
    for label, (c1, c2) in enumerate([(0.5, 0.2), (0, 3)]):
        M, r = build_linear_system(
            features[y == label], features[y != label], sign=1 - 2 * label, c1=c1, c2=c2, alpha=0.05
        )
        u = np.linalg.solve(M, r)
        distances.append(np.abs(features @ u[:-1] + u[-1]) / np.sqrt(u[:-1] @ metric @ u[:-1]))
    assert_allclose(estimator.decision_function(X), distances[0] - distances[1], atol=1e-7)


@pytest.mark.parametrize("seed", range(12))
def test_nppc_unit_norm_planes_are_global_minima(seed):
    rng = np.random.default_rng(seed)
    X, y = make_blobs((15, 12), 3, separation=rng.choice([0.01, 3]), seed=seed)
    X = X * rng.choice([0.1, 1, 10], 3)
    if seed % 3 == 0:  # The degenerate case: both classes are centred on the origin.
        X, y = np.r_[X, -X], np.r_[y, y]
    c1, c2 = rng.uniform(0.1, 2, 2)
    plane = get_planes(dp.NPPC(c1, c2, alpha=0.01, unit_norm=True, penalise_intercept=True).fit(X, y))[1]
    M, r = build_linear_system(X[y == 1], X[y == 0], sign=-1, c1=c1, c2=c2, alpha=0.01)

    def compute_objective(u):
        u = np.append(u[:-1] / np.linalg.norm(u[:-1]), u[-1])
        return u @ M @ u / 2 - r @ u

    best_objective = min(minimize(compute_objective, start).fun for start in rng.normal(size=(6, 4)))
    assert np.linalg.norm(plane[:-1]) == pytest.approx(1)
    assert compute_objective(plane) <= best_objective + 1e-8


@pytest.mark.parametrize("unit_norm", [False, True])
@pytest.mark.parametrize("max_centres", [1000, 80])
def test_nppc_with_rbf_kernel_classifies_spirals(unit_norm, max_centres):
    estimator = dp.NPPC(kernel="rbf", gamma=0.15, unit_norm=unit_norm, max_centres=max_centres)
    estimator.fit(*make_nonlinear_data("spirals", 400))
    assert estimator.score(*make_nonlinear_data("spirals", seed=1)) > 0.9


def test_nppc_rejects_equal_centroids_with_valid_hint():
    with pytest.raises(dp.InputError, match="kernel='rbf'"):
        dp.NPPC(alpha=0).fit(*XOR)
    assert dp.NPPC(kernel="rbf").fit(*XOR).score(*XOR) == 1
