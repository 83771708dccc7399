"""`KernelSVR` against worked examples and LIBSVM. The tests of the solver that it shares are in test_svm.py."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.svm import SVR

import decisionplane as dp
from tests.helpers.synthetic_data import make_blobs

pytestmark = [
    pytest.mark.usefixtures("two_blas_threads"),
    pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning"),
]


def test_svr_solves_three_point_example():
    svr = dp.KernelSVR(100, epsilon=0.25, kernel="linear", tol=1e-9).fit([[0], [1], [2]], [0, 1, 2])
    assert_allclose(svr.predict([[0], [1]]), [0.25, 1])
    assert svr.support_.tolist() == [0, 2]
    assert_allclose(svr.dual_coef_, [[-0.375, 0.375]])


def test_svr_is_constant_if_tube_contains_all_targets():
    svr = dp.KernelSVR(epsilon=1).fit([[0], [1], [2]], [0, 1.5, 2])
    assert_allclose(svr.predict([[0], [7]]), 1)
    assert not len(svr.support_)


@pytest.mark.parametrize("row_count", [100, 3000])
def test_svr_matches_libsvm_in_any_units(row_count):
    X, _ = make_blobs((row_count // 2, row_count // 2), 4)
    y = np.sin(X[:, 0]) * X[:, 1] + 0.2 * np.random.default_rng(1).normal(size=row_count)
    svr = dp.KernelSVR(3).fit(X, y)
    assert_allclose(svr.predict(X), SVR(C=3).fit(X, y).predict(X), atol=5e-3)
    rows_inside_tube = np.flatnonzero(np.abs(svr.predict(X) - y) < 0.099)
    assert set(rows_inside_tube).isdisjoint(svr.support_)
    expected = dp.KernelSVR(3).fit(X[:300], y[:300]).predict(X)
    for scale in (1e-9, 1e9):
        scaled_svr = dp.KernelSVR(3 * scale, epsilon=0.1 * scale).fit(X[:300], scale * (y[:300] + 1e3))
        assert_allclose(scaled_svr.predict(X) / scale - 1e3, expected, atol=5e-3)
