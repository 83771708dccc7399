"""Arrays of strings whose memory is proportional to their text."""

from collections.abc import Sequence

import numpy as np

from decisionplane.utils.arrays import Labels, Mask

# A fixed-width array takes four bytes per character of its longest string, in every row.
MAX_FIXED_WIDTH = 64


def to_text_array(texts: Sequence[str]) -> Labels:
    """Return `texts` as a fixed-width string array, or with the object dtype if one exceeds `MAX_FIXED_WIDTH`."""
    width = max(map(len, texts), default=0)
    return np.array(texts, object if width > MAX_FIXED_WIDTH else f"U{max(width, 1)}")


def convert_to_text(values: Labels) -> Labels:
    """Return the vector `values` as strings. Unlike `astype(str)`, this does not pad all of them to a long one."""
    if values.dtype == object:
        return to_text_array(list(map(str, values.tolist())))
    return values.astype(str)


def find_members(values: Labels, candidates: Labels) -> Mask:
    """Return a mask of the `values` among `candidates`. `np.isin` takes quadratic time for the object dtype."""
    candidate_set = set(candidates.tolist())
    return np.array([value in candidate_set for value in values.tolist()], bool)
