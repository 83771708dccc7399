"""Detection of replicates as small groups of rows that are much closer to each other than to any other row.

The *span* of a group is its diameter divided by the distance to the nearest row outside it.
"""

import numpy as np

from decisionplane.resampling.replicates.sizes import DEFAULT_MAX_GROUP_SIZE, compute_max_group_size
from decisionplane.utils.arrays import Floats, Ints, compute_squared_norms, encode_values, safe_divide

_MIN_ROWS = 12
_NEIGHBOUR_COUNT = 21
_SCREENING_ROW_COUNT = 128
_BLOCK_CELLS = 1 << 21
_ISOLATED_SPAN = 0.8
# Each criterion is (maximum span, maximum volume fraction, minimum fraction of rows in groups). The volume fraction
# is span ** dimension. A limit on the span alone accepts chance groups in 2 dimensions, and misses real ones in 200.
_CRITERIA = ((0.95, _ISOLATED_SPAN**8, 0.5), (0.3, 1e-3, 0.1))
# The full search runs if the screened rows reach this fraction of a criterion's coverage.
_SCREENING_FACTOR = 0.8


def group_by_distance(X: Floats, labels: Ints) -> Ints | None:
    """Return group codes for the isolated groups of mutual nearest neighbours among the distinct rows `X`.

    Return None unless the groups cover half of the rows, or a tenth if they are far too compact to be chance.
    """
    if len(X) < _MIN_ROWS:
        return None
    squared_norms = compute_squared_norms(X, axis=1)
    max_size = compute_max_group_size(len(X))
    # Screening a subset avoids the quadratic search on large tables. It is chosen by norm, independent of row order.
    stride = max(1, len(X) // _SCREENING_ROW_COUNT)
    distances, _ = _find_nearest_neighbours(X, squared_norms, np.argsort(squared_norms)[::stride])
    dimension = _estimate_intrinsic_dimension(distances, X.shape[1])
    distance_ratios = safe_divide(distances[:, 1:max_size], distances[:, 2 : max_size + 1], fill_value=1.0)
    min_ratios = distance_ratios.min(axis=1)
    all_neighbours = None
    for max_span, max_volume_fraction, min_coverage in _CRITERIA:
        span_limit = min(max_span, max_volume_fraction ** (1 / dimension))
        if (min_ratios < span_limit).mean() >= _SCREENING_FACTOR * min_coverage:
            if all_neighbours is None:
                all_neighbours = _find_nearest_neighbours(X, squared_norms, np.arange(len(X)))
            codes, spans = _find_isolated_groups(*all_neighbours, labels, span_limit)
            if (spans < 1).mean() >= min_coverage:
                return encode_values(codes)
    return None


def _find_isolated_groups(distances: Floats, neighbours: Ints, labels: Ints, span_limit: float) -> tuple[Ints, Floats]:
    """Return each row's group code and that group's span, which is below `span_limit`, or 1 for an ungrouped row.

    `distances` and `neighbours` are the result of `_find_nearest_neighbours` for all rows.
    """
    row_count = len(labels)
    codes = np.arange(row_count)
    accepted_spans = np.ones(row_count)
    class_sizes = np.bincount(labels)
    for size in range(2, compute_max_group_size(row_count) + 1):
        members = np.sort(neighbours[:, :size], axis=1)
        member_hashes = members @ np.random.default_rng(0).integers(1 << 40, size=size)
        is_mutual = (member_hashes[members] == member_hashes[:, None]).all(axis=1)
        diameters = distances[members, size - 1].max(axis=1)
        outside_distances = distances[members, size].min(axis=1)
        spans = safe_divide(diameters, outside_distances, fill_value=1.0)
        is_single_class = (labels[members] == labels[:, None]).all(axis=1)
        member_spans = accepted_spans[members]
        if size > DEFAULT_MAX_GROUP_SIZE:
            # A large group is a batch if it has several classes, and a cluster if it has more compact subgroups.
            can_merge = is_single_class & (spans < _ISOLATED_SPAN) & (spans < np.median(member_spans, axis=1))
        else:
            # A group replaces more compact subgroups only if it is clearly isolated and is not an entire class.
            equals_class = is_single_class & (class_sizes[labels] == size)
            max_member_spans = member_spans.max(axis=1)
            is_isolated = spans < np.maximum(max_member_spans, _ISOLATED_SPAN)
            can_merge = (max_member_spans == 1) | (~equals_class & is_isolated)
        is_accepted = is_mutual & (spans < span_limit) & can_merge
        codes = np.where(is_accepted, members[:, 0], codes)
        accepted_spans = np.where(is_accepted, spans, accepted_spans)
    return codes, accepted_spans


def _find_nearest_neighbours(X: Floats, squared_norms: Floats, rows: Ints) -> tuple[Floats, Ints]:
    """Return the distances and indices of the nearest rows of `X` to each of `rows`, ascending from the row itself."""
    count = min(_NEIGHBOUR_COUNT + 1, len(X))
    block_count = min(len(rows), -(-len(rows) * len(X) // _BLOCK_CELLS))
    distances = []
    indices = []
    for block in np.array_split(rows, block_count):
        # The squared norm of the query row does not affect the order, so it is added after the selection.
        partial_distances = (-2 * X[block]) @ X.T
        partial_distances += squared_norms
        partial_distances[np.arange(len(block)), block] = -np.inf
        nearest = np.argpartition(partial_distances, count - 1, axis=1)[:, :count]
        order = np.take_along_axis(partial_distances, nearest, axis=1).argsort(axis=1)
        nearest = np.take_along_axis(nearest, order, axis=1)
        squared_distances = np.take_along_axis(partial_distances, nearest, axis=1) + squared_norms[block, None]
        distances.append(np.sqrt(np.maximum(squared_distances, 0)))
        indices.append(nearest)
    return np.concatenate(distances), np.concatenate(indices)


def _estimate_intrinsic_dimension(distances: Floats, column_count: int) -> float:
    """Return the local dimension, in [1, `column_count`], from the growth of the sorted neighbour `distances` d.

    In m dimensions, j log(d[j + 1] / d[j]) is exponential with mean 1 / m. Its median is robust to the one large
    ratio at the boundary of a replicate group.
    """
    log_ratios = np.log(safe_divide(distances[:, 2:], distances[:, 1:-1], fill_value=1.0))
    median = np.median(log_ratios * np.arange(1, distances.shape[1] - 1))
    dimension = safe_divide(np.log(2), np.asarray(median), fill_value=column_count)
    return float(np.clip(dimension, 1, column_count))
