"""The check for columns that are too small to fit."""

import numpy as np
import pytest
from scipy import sparse

import decisionplane as dp
from decisionplane.data.underflow import check_underflow
from tests.helpers.synthetic_data import make_blobs

parametrize_formats = pytest.mark.parametrize("convert", [np.asarray, np.asfortranarray, sparse.csr_array])


@parametrize_formats
@pytest.mark.parametrize("scale", [1e-320, -1e-160, 1e-60])
def test_error_names_small_column(convert, scale):
    X, _ = make_blobs()
    X[:, 4] = scale * np.abs(X[:, 4])
    X[:20, 4] = 0
    with pytest.raises(dp.InputError, match=r"X has no absolute value above .* in column 'e', .* below 1e-50"):
        check_underflow("X", convert(X), "abcdef")


def test_missing_values_do_not_hide_small_column():
    X = np.array([[np.nan, np.nan, 1], [np.nan, 1e-200, 2], [np.nan, 2e-200, 3]])
    with pytest.raises(dp.InputError, match="above 2e-200 in column index 1"):
        check_underflow("X", X)


@parametrize_formats
def test_isolated_and_constant_small_values_do_not_affect_fit(convert):
    X, y = make_blobs()
    X[:30, 0] = X[:, 1] = X[:, 2] = 0
    expected = dp.LogisticPlane().fit(X, y).decision_function(X)
    X[:30, 0] = X[:, 1] = 1e-300
    assert dp.LogisticPlane().fit(convert(X), y).decision_function(X) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("width", [1, 3])
def test_tail_of_computed_peak_is_accepted(width):
    y = np.arange(20) % 2
    heights = np.random.default_rng(0).uniform(1, 2, 20) + 3 * y
    X = np.outer(heights, np.exp(-0.5 * (np.arange(150) / width) ** 2))
    assert dp.PLSDA(1).fit(X, y).score(X, y) == 1
    with pytest.raises(dp.InputError, match="column index 0"):
        dp.PLSDA(1).fit(1e-60 * X, y)
