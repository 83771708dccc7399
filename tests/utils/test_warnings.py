"""Warnings are attributed to the user's call, however deep in the package they are issued."""

import pytest
from sklearn.exceptions import ConvergenceWarning

import decisionplane as dp
from tests.helpers.synthetic_data import make_blobs


@pytest.mark.parametrize("class_sizes", [(30, 30), (20, 20, 20)])
@pytest.mark.parametrize(
    "estimator", [dp.LearningMachine(max_epochs=1), dp.KernelSVM(max_iter=1), dp.KernelSVR(max_iter=1)], ids=repr
)
def test_convergence_warning_points_at_caller(estimator, class_sizes):
    X, y = make_blobs(class_sizes, separation=0.5)
    with pytest.warns(ConvergenceWarning) as records:
        estimator.fit(X, y)
    assert {record.filename for record in records} == {__file__}
