"""The iterates and separability verdicts of the Ho-Kashyap procedure."""

from itertools import islice

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

import decisionplane as dp
from decisionplane.numerics.operators import MatrixOperator
from decisionplane.solvers.linear.ho_kashyap import generate_ho_kashyap_iterates
from tests.helpers.public_tables import SETOSA, VERSICOLOR, WDBC
from tests.helpers.synthetic_data import XOR


def test_ho_kashyap_starts_at_least_squares_and_never_increases_error():
    X, y = VERSICOLOR
    signed_design = MatrixOperator(np.c_[X, np.ones(100)] * y[:, None])
    iterates = list(islice(generate_ho_kashyap_iterates(signed_design, np.ones(100), 0.5), 200))
    initial_weights, _, _ = iterates[0]
    assert_allclose(initial_weights, [0.392119, 0.615101, -0.768529, -1.365689, 1.837278], atol=1e-6)
    error_norms = [np.linalg.norm(errors) for _, _, errors in iterates]
    assert (np.diff(error_norms) <= 1e-12).all()


@pytest.mark.parametrize(
    ("dataset", "expected_verdict", "expected_iteration_count"),
    [(XOR, "not_separable", 1), (SETOSA, "separable", 1), (VERSICOLOR, "not_separable", 5700)],
)
def test_ho_kashyap_matches_reference_verdict(dataset, expected_verdict, expected_iteration_count):
    classifier = dp.HoKashyap().fit(*dataset)
    assert classifier.verdicts_ == [expected_verdict]
    assert classifier.n_iter_ == pytest.approx(expected_iteration_count, rel=0.03)


def test_ho_kashyap_is_undecided_at_iteration_limit():
    with pytest.warns(ConvergenceWarning, match="proves nothing"):
        classifier = dp.HoKashyap(max_iter=5000).fit(*WDBC)
    assert classifier.verdicts_ == ["undecided"]
