"""Ill-conditioned tables whose separability is known by construction.

Each table is built from integers of at most 15 digits and then scaled by powers of ten, so the shortest decimal
representation of each float is exactly the constructed number.
"""

import numpy as np

# The ground truth of a case. The last two have several classes, which a linear machine does or does not separate.
TRUTHS = ("complete", "quasi-complete", "overlap", "touching", "conflict", "machine", "no machine")


def make_case(seed):
    """Return X, y, the expected verdict, and the expected kind of separation (None where it is not known)."""
    rng = np.random.default_rng(seed)
    truth = TRUTHS[seed % len(TRUTHS)]
    feature_count = int(rng.choice([1, 2, 3, 5, 8, 14, 25]))
    row_count = int(rng.choice([6, 15, 40, 120, 600]))
    magnitude = 10 ** int(rng.choice([1, 2, 5, 9, 12]))
    # Even coordinates make the midpoint of any two rows an integer point.
    points = 2 * rng.integers(-magnitude, magnitude + 1, (row_count, feature_count))
    if "machine" in truth:
        points, y = _build_multiclass_case(rng, points, magnitude, truth)
    else:
        points, y = _build_binary_case(rng, points, magnitude, truth)

    is_separable = truth in {"complete", "machine"}
    X, y = _apply_invariant_transforms(rng, points, y, is_separable)
    if is_separable:
        return X, y, "separable", "complete"
    separation_kind = truth if truth in {"quasi-complete", "overlap"} else None
    return X, y, "not_separable", separation_kind


def _build_binary_case(rng, points, magnitude, truth):
    """Return points and labels on either side of a random plane, with the extra rows that produce `truth`."""
    row_count, feature_count = points.shape
    normal = rng.integers(-3, 4, feature_count - 1)
    y = rng.random(row_count) < rng.choice([0.5, 0.1])
    y[:4] = True, True, False, False

    def shift_to_scores(rows, scores):
        """Return `rows` with the last column set so that their linear scores equal `scores`."""
        return np.column_stack([rows[:, :-1], scores - rows[:, :-1] @ normal])

    # Many rows have a margin of 2, which for the largest magnitude is 1e-12 of their range.
    is_near_plane = rng.random(row_count) < rng.choice([0.1, 0.6, 1])
    margins = np.where(is_near_plane, 2, 2 * rng.integers(1, magnitude + 1, row_count))
    points = shift_to_scores(points, np.where(y, margins, -margins))

    extra_negatives = np.zeros((0, feature_count), int)
    if truth == "touching":
        extra_negatives = (points[:1] + points[1:2]) // 2
    elif truth == "conflict":
        extra_negatives = points[:1]
    elif truth in {"quasi-complete", "overlap"}:
        # Positive rows at opposite offsets from a negative row force a weakly separating plane to contain the offsets.
        identity = np.eye(feature_count, dtype=int)
        offset_scores = identity[-1] if truth == "overlap" else 0
        offsets = shift_to_scores(identity, offset_scores)
        extra_negatives = shift_to_scores(points[:1], 0)
        offset_factor = int(rng.choice([1, magnitude]))
        extra_positives = extra_negatives + np.vstack([offsets * offset_factor, -offsets])
        points = np.vstack([points, extra_positives])
        y = np.append(y, np.ones(len(extra_positives), bool))
    points = np.vstack([points, extra_negatives])
    y = np.append(y, np.zeros(len(extra_negatives), bool))
    return points, y.astype(int)


def _build_multiclass_case(rng, points, magnitude, truth):
    """Return points labelled by their nearest centre. "no machine" adds a row inside another class's convex hull."""
    class_count = int(rng.integers(3, 6))
    points = points[:120, :8]
    centres = 2 * rng.integers(-magnitude, magnitude + 1, (class_count, points.shape[1]))
    centres[:, 0] = 2 * (np.arange(class_count) - class_count // 2) * (magnitude // 3)
    points = np.vstack([centres, points])
    # Python integers do not overflow when squared.
    squared_distances = ((points[:, None] - centres).astype(object) ** 2).sum(axis=2)
    is_nearest = squared_distances == squared_distances.min(axis=1)[:, None]
    has_unique_nearest = is_nearest.sum(axis=1) == 1
    points = points[has_unique_nearest]
    y = squared_distances[has_unique_nearest].argmin(axis=1)
    if truth == "machine":
        return points, y

    largest_class = np.bincount(y).argmax()
    endpoint_indices = np.flatnonzero(y == largest_class)[[0, -1]]
    midpoint = points[endpoint_indices].sum(axis=0) // 2
    other_class = (largest_class + 1) % class_count
    return np.vstack([points, midpoint]), np.append(y, other_class)


def _apply_invariant_transforms(rng, points, y, is_separable):
    """Return float X and y after random changes that preserve the verdict.

    The changes are dependent columns, offsets, scaling, duplicate rows, a row permutation and, if `is_separable`,
    arbitrary extra columns.
    """
    if rng.random() < 0.3:
        closure_column = 100 - points[:, :3].sum(axis=1)
        constant_column = np.full(len(points), 7)
        points = np.column_stack([points, closure_column, constant_column, points[:, 0]])
    if rng.random() < 0.4:
        max_offset = 10 ** int(rng.choice([3, 9, 14]))
        points = points + rng.integers(0, max_offset, points.shape[1])
    assert np.abs(points).max() < 10**15

    X = _scale_by_powers_of_ten(rng, points)
    if is_separable and rng.random() < 0.3:
        rounded_combination = X @ rng.normal(size=X.shape[1]) / 3
        indicator_columns = np.eye(3)[rng.integers(3, size=len(X))]
        X = np.column_stack([X, rounded_combination, indicator_columns])

    duplicate_count = int(rng.choice([0, 5, len(X)]))
    duplicate_indices = rng.integers(len(X), size=duplicate_count)
    row_order = rng.permutation(np.append(np.arange(len(X)), duplicate_indices))
    return X[row_order], y[row_order]


def _scale_by_powers_of_ten(rng, points):
    """Return the floats nearest to `points` times random powers of ten: one per column, one for all, or none."""
    feature_count = points.shape[1]
    exponent_count = feature_count if rng.random() < 0.5 else 1
    exponents = rng.integers(-25, 20, exponent_count)
    if rng.random() >= 0.7:
        exponents[:] = 0
    exponents = np.broadcast_to(exponents, feature_count).tolist()
    rows = []
    for row in points.tolist():
        rows.append([float(f"{value}e{exponent}") for value, exponent in zip(row, exponents, strict=True)])
    return np.array(rows)
