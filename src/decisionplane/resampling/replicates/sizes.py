"""Limits on the number of rows in a detected replicate group."""

import numpy as np

DEFAULT_MAX_GROUP_SIZE = 6
_ABSOLUTE_MAX_GROUP_SIZE = 20
_MIN_LARGE_GROUP_COUNT = 8


def compute_max_group_size(row_count: int) -> int:
    """Return the maximum size of a replicate group among `row_count` rows.

    It exceeds the default only if the table can hold many such groups, because a few large groups are clusters.
    """
    return int(np.clip(row_count // _MIN_LARGE_GROUP_COUNT, DEFAULT_MAX_GROUP_SIZE, _ABSOLUTE_MAX_GROUP_SIZE))
