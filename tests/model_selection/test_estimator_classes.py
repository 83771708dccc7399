"""The lookup from a registered method to its estimator class."""

import decisionplane as dp
from decisionplane.model_selection.estimator_classes import load_estimator_class
from decisionplane.model_selection.registry import METHODS


def test_load_estimator_class_returns_the_exported_class_of_every_method():
    for method in METHODS:
        assert load_estimator_class(method.estimator_name) is getattr(dp, method.estimator_name)
