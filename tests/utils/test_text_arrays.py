"""Arrays of strings whose memory is proportional to their text."""

import numpy as np
import pytest

from decisionplane.utils.text_arrays import MAX_FIXED_WIDTH, convert_to_text, find_members, to_text_array


@pytest.mark.parametrize("texts", [[], [""], ["a", "Öl", ""], ["a", "b" * MAX_FIXED_WIDTH]])
def test_to_text_array_matches_numpy_for_short_strings(texts):
    assert to_text_array(texts).dtype == np.array(texts, str).dtype
    assert to_text_array(texts).tolist() == texts


def test_long_string_does_not_widen_other_rows():
    texts = ["a"] * 99 + ["b" * 20_000]
    for array in (to_text_array(texts), convert_to_text(np.array(texts, object))):
        assert array.tolist() == texts
        assert array.nbytes == 800


def test_convert_to_text_formats_numbers():
    assert convert_to_text(np.array([1, 20])).tolist() == ["1", "20"]
    assert convert_to_text(np.array([1.5, "a", True], object)).tolist() == ["1.5", "a", "True"]


def test_find_members_compares_across_dtypes():
    assert find_members(np.array(["a", "b", "c"], object), np.array(["c", "a"])).tolist() == [True, False, True]
