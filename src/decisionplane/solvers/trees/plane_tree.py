"""MSM-Tree: recursive partitioning with the planes of the robust linear program."""

from collections.abc import Callable

import numpy as np

from decisionplane.model.predictors.trees import ObliqueTreePredictor
from decisionplane.numerics.reparametrization import reparametrize_whitened
from decisionplane.solvers.linear.class_means import compute_class_mean_costs
from decisionplane.solvers.linear.linear_program import solve_unpenalised_program
from decisionplane.solvers.trees.builder import SplitPlane, TreeBuilder
from decisionplane.utils.arrays import Floats, Ints, safe_divide, to_dense

# Maps the indices of a node's rows to a split plane, or to None if it finds no valid split.
type SplitFunction = Callable[[TreeBuilder, Ints], SplitPlane | None]


def grow_tree(
    builder: TreeBuilder, max_depth: int, min_split_rows: int, preferred_splitter: SplitFunction | None = None
) -> ObliqueTreePredictor:
    """Return a tree grown on the training set of `builder`, until its leaves are pure or a limit is reached.

    A node is split by `preferred_splitter`, which defaults to the linear program. If that finds no split, the
    fallbacks are a threshold on one feature, and then isolating one row.
    """
    find_split = preferred_splitter or _find_program_split

    def grow_subtree(rows: Ints, depth: int) -> int:
        class_totals = builder.compute_class_totals(rows)
        if depth < max_depth and len(rows) >= min_split_rows and np.count_nonzero(class_totals) > 1:
            split_plane = (
                find_split(builder, rows) or _find_feature_split(builder, rows) or builder.find_farthest_row_split(rows)
            )
            partition = builder.split_rows(rows, split_plane)
            if split_plane and partition:
                lower_child = grow_subtree(partition[0], depth + 1)
                upper_child = grow_subtree(partition[1], depth + 1)
                return builder.add_node(split_plane, lower_child, upper_child)
        return builder.add_leaf(class_totals)

    return builder.build_tree(grow_subtree(np.arange(len(builder.labels)), 0))


def _find_program_split(builder: TreeBuilder, rows: Ints) -> SplitPlane | None:
    """Return the one-vs-rest plane of the robust linear program that leaves the lowest entropy, or None."""
    reparametrization = reparametrize_whitened(builder.X[rows])
    present_classes = np.flatnonzero(builder.compute_class_totals(rows))
    positive_classes = present_classes[1:] if len(present_classes) == 2 else present_classes
    best_plane = None
    min_entropy = np.inf
    for label in positive_classes:
        binary_labels = (builder.labels[rows] == label).astype(np.intp)
        costs = compute_class_mean_costs(binary_labels, builder.sample_weights[rows])
        solution = solve_unpenalised_program(reparametrization, binary_labels, 2, costs)
        split_plane = builder.to_split_plane(solution.planes)
        partition = builder.split_rows(rows, split_plane)
        if partition is None:
            continue
        entropy = float(sum(_compute_entropy(builder.compute_class_totals(child_rows)) for child_rows in partition))
        if entropy < min_entropy:
            best_plane = split_plane
            min_entropy = entropy
    return best_plane


def _find_feature_split(builder: TreeBuilder, rows: Ints) -> SplitPlane | None:
    """Return the threshold on one feature that leaves the lowest entropy, or None if every feature is constant."""
    X = builder.X[rows]
    feature_count = X.shape[1]
    weighted_indicators = np.eye(builder.n_classes)[builder.labels[rows]] * builder.sample_weights[rows, None]
    best_plane = None
    min_entropy = np.inf
    for column in range(feature_count):
        values = to_dense(X[:, [column]])[:, 0] - builder.centre[column]
        order = np.argsort(values)
        values = values[order]
        cumulative_totals = weighted_indicators[order].cumsum(axis=0)
        lower_totals = cumulative_totals[:-1]
        entropies = _compute_entropy(lower_totals) + _compute_entropy(cumulative_totals[-1] - lower_totals)
        entropies = np.where(np.diff(values) > 0, entropies, np.inf)
        index = entropies.argmin()
        if entropies[index] < min_entropy:
            weights = (np.arange(feature_count) == column).astype(float)
            best_plane = SplitPlane(weights, float(values[index : index + 2].mean()))
            min_entropy = entropies[index]
    return best_plane


def _compute_entropy(class_totals: Floats) -> Floats:
    """Return the entropy of `class_totals` along the last axis, multiplied by their sum."""
    fractions = safe_divide(class_totals, class_totals.sum(axis=-1, keepdims=True))
    entropy: Floats = -(class_totals * np.log(np.where(fractions > 0, fractions, 1))).sum(axis=-1)
    return entropy
