"""Replicate groups reach every estimator that takes them, through pipelines and meta-estimators."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.pipeline import make_pipeline
from sklearn.utils.validation import has_fit_parameter

import decisionplane as dp
from decisionplane.utils.arrays import encode_values
from tests.helpers.synthetic_data import make_blobs, make_replicates

X, Y, GROUPS = make_replicates(*make_blobs((20, 20, 20), 3, separation=8), noise_std=0.01)
GROUP_BY_FIRST_VALUE = dict(zip(X[:, 0], GROUPS, strict=True))
WRAPPERS = [dp.OneVsRest, dp.OneVsOne, dp.DecisionDAG, dp.RefusingClassifier]
CONSUMERS = [dp.SIMCA, dp.CAIMAN, dp.KernelSVMCV]


def nest_in_pipelines(estimator):
    return make_pipeline(dp.Impute(), make_pipeline("passthrough", estimator))


def record_fits(monkeypatch, estimator_class):
    """Return a list that receives the true groups and the `groups` argument of each fit of `estimator_class`."""
    calls = []
    original_fit = estimator_class.fit

    def fit(self, X, y, groups=None):
        calls.append(([GROUP_BY_FIRST_VALUE[value] for value in np.asarray(X)[:, 0]], groups))
        return original_fit(self, X, y, groups=groups)

    monkeypatch.setattr(estimator_class, "fit", fit)
    return calls


def assert_true_groups_received(calls, min_call_count):
    assert len(calls) >= min_call_count
    for expected, received in calls:
        assert_array_equal(encode_values(received), encode_values(expected))


def test_every_estimator_with_groups_is_covered():
    exports = [getattr(dp, name) for name in dp.__all__]
    assert {export for export in exports if has_fit_parameter(export, "groups")} == {*WRAPPERS, *CONSUMERS}


@pytest.mark.parametrize("groups", [GROUPS, None], ids=["given", "detected"])
@pytest.mark.parametrize("estimator_class", CONSUMERS)
def test_reject_option_passes_groups_to_folds_and_final_fit(estimator_class, groups, monkeypatch):
    calls = record_fits(monkeypatch, estimator_class)
    dp.RefusingClassifier(nest_in_pipelines(estimator_class()), cv=3).fit(X, Y, groups=groups)
    assert_true_groups_received(calls, min_call_count=4)


@pytest.mark.parametrize("has_metadata_routing", [False, True])
@pytest.mark.parametrize("wrapper_class", WRAPPERS)
def test_nested_wrappers_pass_groups(wrapper_class, has_metadata_routing, monkeypatch):
    calls = record_fits(monkeypatch, dp.SIMCA)
    estimator = nest_in_pipelines(wrapper_class(nest_in_pipelines(dp.SIMCA())))
    with config_context(enable_metadata_routing=has_metadata_routing):
        dp.RefusingClassifier(estimator, cv=3).fit(X, Y, groups=GROUPS)
    assert_true_groups_received(calls, min_call_count=12)


@pytest.mark.parametrize("groups", [GROUPS, None], ids=["given", "detected"])
def test_permutation_test_passes_groups(groups, monkeypatch):
    calls = record_fits(monkeypatch, dp.SIMCA)
    dp.permutation_test(nest_in_pipelines(dp.SIMCA()), X, Y, groups, cv=3, n_permutations=2, n_jobs=1)
    assert_true_groups_received(calls, min_call_count=9)


@pytest.mark.parametrize("groups", [GROUPS, None], ids=["given", "detected"])
def test_study_passes_groups(groups, monkeypatch):
    calls = record_fits(monkeypatch, dp.CAIMAN)
    method = nest_in_pipelines(dp.CAIMAN(alpha=0))
    dp.study(X, Y, groups, method=method, folds=3, repeats=1, permutations=19, n_jobs=1)
    assert_true_groups_received(calls, min_call_count=60)


@pytest.mark.parametrize("groups", [GROUPS // 2, "none"], ids=["pairs", "none"])
@pytest.mark.parametrize("estimator_class", [dp.SIMCA, dp.CAIMAN])
def test_wrapped_class_model_equals_direct_fit_with_groups(estimator_class, groups):
    wrapper = dp.RefusingClassifier(make_pipeline(dp.Autoscale(), estimator_class())).fit(X, Y, groups=groups)
    X_scaled = dp.Autoscale().fit_transform(X)
    expected = estimator_class().fit(X_scaled, Y, groups).reduced_distances(X_scaled)
    assert_allclose(wrapper.estimator_[-1].reduced_distances(X_scaled), expected)
    assert not np.allclose(estimator_class().fit(X_scaled, Y).reduced_distances(X_scaled), expected)
