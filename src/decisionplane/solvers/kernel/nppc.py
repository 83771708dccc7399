"""Multiclass NPPC: a pair of proximal planes per binary subproblem, from moments that are summed once per class."""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from decisionplane.model.kernels import Kernel
from decisionplane.model.predictors.combinations import build_class_pairs
from decisionplane.model.predictors.kernel_machines import KernelExpansion
from decisionplane.numerics.decomposition import compute_principal_basis
from decisionplane.numerics.status import SolverStatus, combine_statuses
from decisionplane.parallel.threads import acquire_thread_pool
from decisionplane.solvers.kernel.features import compute_second_moments
from decisionplane.solvers.kernel.gram import build_gram_matrix
from decisionplane.solvers.kernel.proximal import ProximalPlaneSolver
from decisionplane.solvers.kernel.subproblems import BinarySubproblems
from decisionplane.utils.arrays import Floats, Ints

_SUBPROBLEM_COST_NS = 1e5


def fit_linear_proximal_planes(
    solver: ProximalPlaneSolver, X: Floats, labels: Ints, sample_weights: Floats, scheme: str, penalise_intercept: bool
) -> tuple[KernelExpansion, SolverStatus]:
    """Return a linear expansion with two planes per subproblem of `scheme`, and the worst-case status."""
    # A penalised intercept depends on the origin, which may lie outside the affine span of the rows.
    basis = compute_principal_basis(np.vstack([X, np.zeros(X.shape[1])]) if penalise_intercept else X)
    intercept_vector = np.append(basis.coordinates[-1], 1) if penalise_intercept else None
    # Only the number and order of the subproblems are needed, so they are built without rows.
    subproblems = BinarySubproblems.from_labels(np.zeros(0, np.intp), labels.max() + 1, scheme)
    get_moments = _build_moment_lookup(
        lambda rows: basis.coordinates[rows],
        feature_count=basis.rank,
        labels=labels,
        sample_weights=sample_weights,
        subproblems=subproblems,
        feature_indices=[np.arange(basis.rank)] * len(subproblems),
    )
    solutions = [
        solver.solve_plane_pair(get_moments(subproblem), metric=None, intercept_vector=intercept_vector)
        for subproblem in range(len(subproblems))
    ]
    plane_pairs, statuses = zip(*solutions, strict=True)
    planes = np.vstack(plane_pairs)
    normals = basis.inverse_transform(planes[:, :-1])
    expansion = KernelExpansion.from_normals(Kernel("linear", basis.centre), normals, planes[:, -1].copy())
    return expansion, combine_statuses(statuses)


def fit_kernel_proximal_planes(
    solver: ProximalPlaneSolver,
    kernel: Kernel,
    X: Floats,
    labels: Ints,
    sample_weights: Floats,
    scheme: str,
    penalise_intercept: bool,
    centre_indices: Ints,
) -> tuple[KernelExpansion, SolverStatus]:
    """Return a kernel expansion with two planes per subproblem of `scheme`, and the worst-case status.

    A subproblem's features are the kernel values at those rows of `centre_indices` that belong to its classes.
    """
    gram = build_gram_matrix(kernel, X, tolerance=0.0)
    subproblems = BinarySubproblems.from_labels(labels[centre_indices], labels.max() + 1, scheme)
    centre_gram = gram.take_submatrix(centre_indices)
    metric = centre_gram.materialize_matrix()
    # Moments about a point near the features' mean avoid cancellation.
    origin = metric.mean(axis=0)

    def compute_features(rows: Ints) -> Floats:
        all_rows_are_centres = len(centre_indices) == len(X)
        features = metric[rows] if all_rows_are_centres else gram.take_submatrix(rows).compute_block(centre_gram)
        features -= origin
        return features

    feature_indices = [subproblems.get_row_indices(subproblem) for subproblem in range(len(subproblems))]
    get_moments = _build_moment_lookup(
        compute_features,
        feature_count=len(centre_indices),
        labels=labels,
        sample_weights=sample_weights,
        subproblems=subproblems,
        feature_indices=feature_indices,
    )

    def solve_subproblem(subproblem: int) -> tuple[Floats, SolverStatus]:
        columns = feature_indices[subproblem]
        intercept_vector = np.append(-origin[columns], 1) if penalise_intercept else None
        planes, status = solver.solve_plane_pair(
            get_moments(subproblem), metric=metric[np.ix_(columns, columns)], intercept_vector=intercept_vector
        )
        planes[:, -1] -= planes[:, :-1] @ origin[columns]
        return planes, status

    with acquire_thread_pool(_SUBPROBLEM_COST_NS * (len(subproblems) - 1)) as thread_pool:
        plane_pairs, statuses = zip(*thread_pool.map(solve_subproblem, range(len(subproblems))), strict=True)
    support_indices, weights = subproblems.pack_coefficients(np.hstack([pair[:, :-1] for pair in plane_pairs]).T)
    offsets = np.array([pair[:, -1] for pair in plane_pairs])
    expansion = subproblems.build_expansion(kernel, X, support_indices, weights, offsets, subset_indices=centre_indices)
    return expansion, combine_statuses(statuses)


def _build_moment_lookup(
    compute_features: Callable[[Ints], Floats],
    *,
    feature_count: int,
    labels: Ints,
    sample_weights: Floats,
    subproblems: BinarySubproblems,
    feature_indices: list[Ints],
) -> Callable[[int], tuple[Floats, Floats]]:
    """Return a function that maps a subproblem's index to the second moments of its negative and positive class.

    The moments of pairwise subproblem s are restricted to the features at `feature_indices[s]` and the constant.
    """

    def compute_moments(rows: Ints) -> Floats:
        return compute_second_moments(compute_features, feature_count, rows, sample_weights)

    if not subproblems.is_pairwise:
        total_moments = compute_moments(np.arange(len(labels)))

        def compute_one_vs_rest_moments(label: int) -> tuple[Floats, Floats]:
            class_moments = compute_moments(np.flatnonzero(labels == label))
            return total_moments - class_moments, class_moments

        return compute_one_vs_rest_moments

    n_classes = subproblems.n_classes
    class_pairs = list(combinations(range(n_classes), 2))
    subproblems_by_class, _ = build_class_pairs(n_classes)
    moments = {}
    for label in range(n_classes):
        class_moments = compute_moments(np.flatnonzero(labels == label))
        for subproblem in subproblems_by_class[label].tolist():
            columns = np.append(feature_indices[subproblem], feature_count)
            has_all_features = len(columns) > feature_count
            moments[subproblem, label] = class_moments if has_all_features else class_moments[np.ix_(columns, columns)]

    def get_pairwise_moments(subproblem: int) -> tuple[Floats, Floats]:
        negative_class, positive_class = class_pairs[subproblem]
        return moments[subproblem, negative_class], moments[subproblem, positive_class]

    return get_pairwise_moments
