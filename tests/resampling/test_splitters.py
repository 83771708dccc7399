"""Parsing of the `cv` parameter."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import KFold

from decisionplane.exceptions import InputError
from decisionplane.resampling.splitters import CVForm, parse_cv


@pytest.mark.parametrize("convert", [list, iter, np.array, np.vstack, pd.Series, pd.DataFrame])
def test_parse_cv_numbers_the_fold_of_each_row(convert):
    assert_array_equal(parse_cv(convert(["f2", "f1", "f2", "f3"]), 4), [1, 0, 1, 2])


def test_parse_cv_returns_counts_splitters_and_splits():
    splitter = KFold(2)
    assert parse_cv(np.int64(3), 4) == 3
    assert parse_cv(splitter, 4) is splitter
    assert_array_equal(parse_cv(splitter.split(np.zeros(4)), 4), [([2, 3], [0, 1]), ([0, 1], [2, 3])])


@pytest.mark.parametrize("cv", [1, 2.5, "five", None, [], KFold(2)], ids=repr)
def test_parse_cv_rejects_invalid_values_and_other_forms(cv):
    with pytest.raises(InputError, match="cv must be"):
        parse_cv(cv, 4, [CVForm.FOLD_COUNT, CVForm.FOLD_PER_ROW])
