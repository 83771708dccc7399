"""Mangasarian's multisurface method: pairs of parallel planes, each passing the mixed slab between them to the next."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from decisionplane.model.predictors.trees import ObliqueTreePredictor
from decisionplane.numerics.operators import scale_columns, scale_rows
from decisionplane.numerics.reparametrization import compute_centred_matrix
from decisionplane.solvers.linear.class_means import compute_class_mean_costs
from decisionplane.solvers.linear.linear_program import solve_linear_program
from decisionplane.solvers.trees.builder import SCORE_TIE_TOLERANCE, SplitPlane, TreeBuilder
from decisionplane.utils.arrays import Floats, Ints, Mask, Matrix, safe_divide

# A direction along which the scores span less than this fraction of the largest value is degenerate.
_MIN_SCORE_RANGE = 1e-6


class MultisurfaceStage(NamedTuple):
    """The outcome of one stage of the multisurface method.

    Attributes
    ----------
    gap : float
        The minimum score of the second class minus the maximum score of the first. It is positive if the stage
        separates the classes, and otherwise minus the thickness of the mixed slab.
    rows_passed_on : int
        The number of rows left for the next stage, or 0 if they all have one class.
    """

    gap: float
    rows_passed_on: int


def solve_multisurface(
    builder: TreeBuilder, *, use_narrowest_slab: bool, autoscale: bool, max_stages: int
) -> tuple[ObliqueTreePredictor, list[MultisurfaceStage]]:
    """Return the tree and its stages, for the two-class training set of `builder`.

    Each direction comes from the robust linear program or, with `use_narrowest_slab`, from two linear programs per
    feature. `autoscale` normalises a direction in units of the columns' standard deviations.
    """
    X, labels = builder.X, builder.labels
    column_scales = _compute_inverse_deviations(X) if autoscale else np.ones(X.shape[1])
    rows = np.arange(len(labels))
    stages: list[MultisurfaceStage] = []
    planes_with_leaves: list[tuple[SplitPlane, int]] = []
    while len(stages) < max_stages and builder.compute_class_totals(rows).all():
        is_positive = labels[rows] == 1
        direction = _find_robust_direction(builder, rows, column_scales)
        if use_narrowest_slab:
            direction = _find_narrowest_direction(X[rows], is_positive, column_scales, fallback=direction)
        split_planes, gap = _find_slab_planes(direction, builder.compute_linear_scores(rows, direction), is_positive)
        if not split_planes and (fallback_plane := builder.find_farthest_row_split(rows)):
            split_planes = [fallback_plane]

        previous_row_count = len(rows)
        for split_plane in split_planes:
            if partition := builder.split_rows(rows, split_plane):
                rows, leaf_rows = partition
                leaf = builder.add_leaf(builder.compute_class_totals(leaf_rows))
                planes_with_leaves.append((split_plane, leaf))
        is_mixed = builder.compute_class_totals(rows).all()
        stages.append(MultisurfaceStage(gap, rows_passed_on=len(rows) if is_mixed else 0))
        if len(rows) == previous_row_count:
            break

    root = builder.add_leaf(builder.compute_class_totals(rows))
    for split_plane, leaf in reversed(planes_with_leaves):
        root = builder.add_node(split_plane, lower_child=root, upper_child=leaf)
    return builder.build_tree(root), stages


def _find_slab_planes(direction: Floats, scores: Floats, is_positive: Mask) -> tuple[list[SplitPlane], float]:
    """Return up to two planes that each have rows of only one class above them, and the gap between the classes.

    `scores` are the rows' scores along `direction`. If they separate the classes, one plane is returned.
    """
    min_positive = scores[is_positive].min()
    max_negative = scores[~is_positive].max()
    tolerance = SCORE_TIE_TOLERANCE * np.ptp(scores)
    boundaries = [(1, max_negative)]
    if not min_positive > max_negative + tolerance:
        boundaries.append((-1, -min_positive))
    split_planes = []
    for sign, boundary in boundaries:
        signed_scores = sign * scores
        outside_scores = signed_scores[signed_scores > boundary + tolerance]
        if len(outside_scores):
            # Halfway to the nearest row outside the slab, so that rounding cannot move a row across the plane.
            split_planes.append(SplitPlane(sign * direction, float(boundary + outside_scores.min()) / 2))
    return split_planes, float(min_positive - max_negative)


def _compute_inverse_deviations(X: Matrix) -> Floats:
    """Return the reciprocal of each column's standard deviation, or 0 for a constant column."""
    matrix = compute_centred_matrix(X)
    variances = (matrix * matrix).mean(axis=0) - matrix.mean(axis=0) ** 2
    return safe_divide(1.0, np.sqrt(np.maximum(variances, 0)))


def _find_robust_direction(builder: TreeBuilder, row_indices: Ints, column_scales: Floats) -> Floats:
    """Return the robust linear program's normal w on `row_indices`, scaled so that max |w / column_scales| = 1."""
    labels = builder.labels[row_indices]
    solution = solve_linear_program(builder.X[row_indices], labels, 2, compute_class_mean_costs(labels))
    weights = builder.to_split_plane(solution.planes).weights
    direction: Floats = weights / (np.abs(safe_divide(weights, column_scales)).max() or 1)
    return direction


def _find_narrowest_direction(X: Matrix, is_positive: Mask, column_scales: Floats, fallback: Floats) -> Floats:
    """Return the direction w with max |w / column_scales| = 1 that maximises the gap between the classes.

    One linear program is solved for each entry fixed at 1 and at -1. Its variables are the direction, the minimum
    positive score and the maximum negative score. `fallback` is returned if it separates the classes by a wider gap
    than those programs find.
    """
    feature_count = len(column_scales)
    matrix = scale_columns(compute_centred_matrix(X), column_scales)
    max_abs = float(abs(matrix).max()) or 1.0
    boundary_columns = sparse.csr_array(np.column_stack([is_positive, -1.0 * ~is_positive]))
    row_factors = (1 - 2.0 * is_positive) / max_abs
    constraints = sparse.hstack([sparse.csr_array(scale_rows(matrix, row_factors)), boundary_columns])
    objective = np.append(np.zeros(feature_count), [-1, 1])

    fallback_scores = matrix @ safe_divide(fallback, column_scales) / max_abs
    fallback_gap = fallback_scores[is_positive].min() - fallback_scores[~is_positive].max()
    best_direction = fallback
    best_gap = fallback_gap if fallback_gap > 0 else -np.inf
    # A constant column would give a slab of zero width that contains every row.
    for column in np.flatnonzero(abs(matrix).sum(axis=0) > 0):
        for sign in (1, -1):
            weight_bounds = [(sign, sign) if index == column else (-1, 1) for index in range(feature_count)]
            bounds = [*weight_bounds, (None, None), (None, None)]
            result = linprog(objective, A_ub=constraints, b_ub=np.zeros(len(is_positive)), bounds=bounds)
            if not (result.success and -result.fun > best_gap + SCORE_TIE_TOLERANCE):
                continue
            weights = result.x[:feature_count]
            if np.ptp(matrix @ weights) > _MIN_SCORE_RANGE * max_abs:
                best_direction = weights * column_scales
                best_gap = -result.fun
    return best_direction
