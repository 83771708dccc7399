"""The public functions on very small or large values."""

from functools import partial

import pytest
from numpy.testing import assert_array_equal

import decisionplane as dp
from tests.helpers.synthetic_data import make_blobs

X, Y = make_blobs(feature_count=3, separation=12)
FUNCTIONS = {
    "study": dp.study,
    "permutation_test": partial(dp.permutation_test, dp.FisherLDA()),
    "q2_score": partial(dp.q2_score, dp.PLSDA()),
}


@pytest.mark.parametrize("scale", [1e-300, 1e-160, 1e-60, 1e60, 1e300])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_function_refuses_values_out_of_range(name, scale):
    for table in (X * scale, X * [1, scale, 1]):
        with pytest.raises(dp.InputError, match=r"^X (holds|has no absolute value above)"):
            FUNCTIONS[name](table, Y)


@pytest.mark.slow
@pytest.mark.parametrize("scale", [1e-48, 1e-30, 1e47])
def test_study_within_range_is_supported_and_saved(scale, tmp_path):
    result = dp.study(X * scale, Y, repeats=1, permutations=19)
    result.save(tmp_path / "study")
    assert result.verdict == "supported"
    assert_array_equal(dp.load_model(tmp_path / "study").predict(X * scale), Y)


@pytest.mark.parametrize("scale", [1e-300, 1e-160])
def test_separability_has_no_lower_limit(scale):
    assert dp.check_separability(X * scale, Y).verdict == dp.check_separability(X, Y).verdict == "separable"
