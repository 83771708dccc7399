"""`KernelLeastSquares` against ridge regression on explicit features."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import decisionplane as dp
from tests.helpers.oracles import compute_kernel_matrix
from tests.helpers.synthetic_data import make_blobs, make_nonlinear_data

pytestmark = pytest.mark.usefixtures("two_blas_threads")


@pytest.mark.parametrize("max_centres", [2000, 25])
@pytest.mark.parametrize("class_sizes", [(40, 20), (30, 20, 25)])
@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "tanimoto"])
def test_least_squares_matches_ridge_on_nystroem_features(kernel, class_sizes, max_centres):
    X, y = make_blobs(class_sizes, 4)
    X_new, _ = make_blobs((5, 5), 4, seed=1)
    estimator = dp.KernelLeastSquares(0.3, kernel=kernel, gamma=0.2, max_centres=max_centres).fit(X, y)
    centres = X[estimator.centres_]
    eigenvalues, eigenvectors = np.linalg.eigh(compute_kernel_matrix(kernel, centres, centres, 0.2))

    def compute_features(rows):
        return compute_kernel_matrix(kernel, rows, centres, 0.2) @ eigenvectors / np.sqrt(eigenvalues)

    indicators = np.eye(len(class_sizes))[y]
    responses = Ridge(0.3).fit(compute_features(X), indicators).predict(compute_features(X_new))
    expected = np.diff(responses)[:, 0] if len(class_sizes) == 2 else responses - responses.mean(axis=1, keepdims=True)
    assert len(centres) == min(max_centres, len(X))
    assert_allclose(estimator.decision_function(X_new), expected, atol=1e-7)


@pytest.mark.parametrize("max_centres", [2000, 30])
def test_least_squares_with_linear_kernel_matches_plane(max_centres):
    X, y = make_blobs((40, 15, 20))
    estimator = dp.KernelLeastSquares(2, kernel="linear", priors="equal", max_centres=max_centres).fit(X + 1e8, y)
    plane = dp.LeastSquaresPlane(2, priors="equal").fit(X, y)
    assert_allclose(estimator.decision_function(X + 1e8), plane.decision_function(X), atol=1e-6)


@pytest.mark.parametrize("max_centres", [2000, 20])
def test_least_squares_batched_permutations_match_refitting(max_centres):
    class UnbatchedLeastSquares(dp.KernelLeastSquares):
        """A subclass, which `permutation_test` refits for every permutation."""

    X, y = make_nonlinear_data("rings", 60)

    def run_permutation_test(estimator_class):
        pipeline = make_pipeline(dp.Autoscale(), estimator_class(0.1, max_centres=max_centres))
        return dp.permutation_test(pipeline, X, y, n_permutations=19, n_jobs=1)

    batched = run_permutation_test(dp.KernelLeastSquares)
    unbatched = run_permutation_test(UnbatchedLeastSquares)
    assert [batched.batched, unbatched.batched] == [True, False]
    assert batched.p_value == 0.05
    assert_allclose(batched.permutation_scores, unbatched.permutation_scores)
