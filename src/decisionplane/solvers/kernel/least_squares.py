"""Ridge regression of class indicators in a kernel's feature space, exact or on Nystroem features."""

from typing import NamedTuple

import numpy as np

from decisionplane.model.kernels import Kernel
from decisionplane.model.predictors.kernel_machines import KernelPredictor
from decisionplane.numerics.normal_equations import factorise_cholesky
from decisionplane.parallel.threads import acquire_thread_pool
from decisionplane.solvers.kernel.features import KernelFeatures, compute_second_moments
from decisionplane.solvers.kernel.gram import build_gram_matrix
from decisionplane.solvers.kernel.subproblems import build_support_expansion
from decisionplane.solvers.linear.class_means import ClassMeans, Priors, subtract_reference_class
from decisionplane.utils.arrays import Floats, Ints


class _RidgeSolution(NamedTuple):
    """Score functions: `weights` has shape (n_support, n_functions), and `squared_norms` holds each one's |w|^2."""

    support_indices: Ints
    weights: Floats
    offsets: Floats
    squared_norms: Floats


def fit_kernel_least_squares(
    kernel: Kernel, X: Floats, labels: Ints, n_classes: int, penalty: float, priors: Priors, centre_indices: Ints
) -> KernelPredictor:
    """Return the kernel ridge classifier with a free intercept, as an expansion on the rows at `centre_indices`.

    The solution is exact if every row is a centre.
    """
    class_sizes = np.bincount(labels, minlength=n_classes)[None].astype(float)
    class_means = ClassMeans(labels[None], class_sizes, np.zeros((1, n_classes, 0)))
    solve_ridge = _solve_exact if len(centre_indices) == len(X) else _solve_low_rank
    solution = solve_ridge(kernel, X, class_means, penalty, priors, centre_indices)
    expansion = build_support_expansion(
        kernel, X, solution.support_indices, np.ascontiguousarray(solution.weights), solution.offsets
    )
    max_norm = np.sqrt(max(solution.squared_norms.max(), 0))
    return KernelPredictor(expansion, np.full(len(solution.offsets), max_norm), "ovr")


def _solve_exact(
    kernel: Kernel, X: Floats, class_means: ClassMeans, penalty: float, priors: Priors, centre_indices: Ints
) -> _RidgeSolution:
    """Return the dual solution, from a Cholesky factorisation of the centred Gram matrix of all rows."""
    gram = build_gram_matrix(kernel, X, tolerance=0.0)
    with acquire_thread_pool(len(X) ** 2 * gram.entry_cost_ns) as thread_pool:
        K = gram.materialize_matrix(thread_pool)
    column_means = K.mean(axis=0)
    K -= column_means
    # Centring puts the constant vector in the null space. The responses are orthogonal to that vector, so giving it
    # a positive eigenvalue does not change the solution.
    K -= (column_means - column_means.mean() - np.abs(K.diagonal()).mean() / len(K))[:, None]
    solve_system = factorise_cholesky(K, penalty)
    responses = class_means.compute_responses(priors)[0]
    contrasts = np.array([solve_system(response) for response in responses])
    weights, offsets = _to_score_functions(class_means, contrasts - contrasts.mean(axis=1, keepdims=True), priors)
    fitted_values = _to_score_functions(class_means, responses, priors)[0] - penalty * weights
    squared_norms = np.einsum("kr,kr->k", weights, fitted_values)
    return _RidgeSolution(centre_indices, weights.T, offsets - weights @ column_means, squared_norms)


def _solve_low_rank(
    kernel: Kernel, X: Floats, class_means: ClassMeans, penalty: float, priors: Priors, centre_indices: Ints
) -> _RidgeSolution:
    """Return the primal solution, from the normal equations of all rows on the centres' Nystroem features."""
    features = KernelFeatures.from_centres(kernel, X, centre_indices)
    feature_count = len(features.centre_indices)
    total_moments = np.zeros((feature_count, feature_count))
    class_sums = []
    for label in range(class_means.class_sizes.shape[1]):
        class_rows = np.flatnonzero(class_means.labels[0] == label)
        moments = compute_second_moments(lambda rows: features.transform(X[rows]), feature_count, class_rows)
        total_moments += moments[:-1, :-1]
        class_sums.append(moments[-1, :-1].copy())
    mean = np.sum(class_sums, axis=0) / len(X)
    centroids = class_sums / np.maximum(class_means.class_sizes.T, 1) - mean
    class_means = ClassMeans(class_means.labels, class_means.class_sizes, centroids[None])

    solve_system = factorise_cholesky(total_moments - len(X) * np.outer(mean, mean), penalty)
    cross_products = subtract_reference_class(class_means.compute_cross_products(priors))[0]
    contrasts = np.array([solve_system(cross_product) for cross_product in cross_products])
    normals, offsets = _to_score_functions(class_means, contrasts, priors)
    weights, offsets = features.to_centre_coefficients(normals, offsets - normals @ mean)
    return _RidgeSolution(features.centre_indices, weights, offsets, (normals**2).sum(axis=1))


def _to_score_functions(class_means: ClassMeans, contrasts: Floats, priors: Priors) -> tuple[Floats, Floats]:
    """Return the weights and offsets of each class's score, or with two classes of the scores' difference."""
    batch = class_means.build_plane_batch(contrasts[None, None], class_means.compute_priors(priors)[:, None])
    if len(contrasts) == 1:
        return contrasts, np.diff(batch.offsets[0, 0])
    predictor = batch.extract_first_predictor(np.zeros(0))
    return predictor.weights, predictor.offsets
