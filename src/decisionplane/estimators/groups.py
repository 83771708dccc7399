"""Routing of replicate groups to the estimators whose `fit` takes them."""

from typing import Any

from sklearn import config_context
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from decisionplane.estimators.base import BaseClassifier


def build_group_parameters(estimator: Any, groups: Any) -> dict[str, Any]:
    """Return the keywords of `estimator.fit` that pass `groups` to each decisionplane classifier in it that takes them.

    The keywords of a pipeline have the form STEP__groups, so scikit-learn's metadata routing must be disabled.
    """
    if isinstance(estimator, Pipeline):
        return {
            f"{step_name}__{name}": groups
            for step_name, step in estimator.steps
            for name in build_group_parameters(step, groups)
        }
    takes_groups = isinstance(estimator, BaseClassifier) and has_fit_parameter(estimator, "groups")
    return {"groups": groups} if takes_groups else {}


def fit_with_groups(estimator: Any, X: Any, y: Any, groups: Any) -> Any:
    """Fit `estimator` in place and return it, with `groups` for each classifier in it that takes them."""
    with config_context(enable_metadata_routing=False):
        return estimator.fit(X, y, **build_group_parameters(estimator, groups))
