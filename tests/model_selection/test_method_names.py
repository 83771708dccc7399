"""Several methods in one study, and methods with fixed settings."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.pipeline import make_pipeline

import decisionplane as dp
from decisionplane.model_selection.candidates.search_plan import SearchPlanner
from decisionplane.model_selection.registry import METHODS
from decisionplane.resampling.design import SampleDesign
from tests.helpers.public_tables import WINE
from tests.helpers.synthetic_data import make_blobs

X, Y = make_blobs()
OPTIONS = {"recipe": "autoscale", "repeats": 1, "permutations": 19, "n_jobs": 1}


def build_plan(method, table=X):
    return SearchPlanner(table, SampleDesign(Y, np.arange(40)), None, np.array([0, 1]), "autoscale").build_plan(method)


def list_settings(search_space):
    return [candidate.grid.settings[0] for candidate in search_space.candidates]


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name)
def test_fixed_method_has_one_candidate(method):
    text = f"{method.name}:{method.tuning.grid[-1]}" if method.tuning else method.name
    fingerprints = np.random.default_rng(0).integers(2, size=(40, 64)).astype(float)
    for table in (X, fingerprints):
        plan = build_plan(text, table)
        assert len(plan.search_space.candidates) == 1
        assert list_settings(plan.permutation_space) == list_settings(plan.search_space)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("plsda:3", {"n_components": 3, "rule": "argmax"}),
        ("PLS-DA:3:LDA", {"n_components": 3, "rule": "lda"}),
        ("oplsda:1:lda", {"n_components": 2, "rule": "lda"}),
        ("kernel-svm:10", {"kernel": "rbf", "gamma_factor": 1, "C": 10}),
        ("kernel-svm:10:0.25:laplacian", {"kernel": "laplacian", "gamma_factor": 0.25, "C": 10}),
        ("kernel-least-squares:0.01:4", {"kernel": "rbf", "gamma_factor": 4, "penalty": 0.01}),
        ("rda:0.5", {"shrinkage": 0.5, "pooling": 0}),
        ("rda:0.5:1", {"shrinkage": 0.5, "pooling": 1}),
    ],
)
def test_secondary_settings_follow_further_colons(text, expected):
    plan = build_plan(text)
    assert list_settings(plan.search_space) == list_settings(plan.permutation_space) == [expected]


@pytest.mark.parametrize("rule", ["argmax", "lda"])
def test_fixed_plsda_equals_estimator_for_every_seed(rule):
    X, y = WINE
    X_new = X + np.random.default_rng(0).normal(size=X.shape) * X.std(axis=0)
    expected = make_pipeline(dp.Autoscale(), dp.PLSDA(8, rule=rule, priors="equal")).fit(X, y).predict(X_new)
    for seed in range(3):
        result = dp.study(X, y, method="plsda:8" if rule == "argmax" else "plsda:8:lda", seed=seed, **OPTIONS)
        assert_array_equal(result.model.predict(X_new), expected)


@pytest.mark.parametrize("method", [["plsda", "lda"], ("plsda", "lda", "PLSDA"), "plsda, lda"], ids=str)
def test_each_listed_method_scores_as_it_does_alone(method):
    result = dp.study(X, Y, method=method, **OPTIONS)
    single_results = [dp.study(X, Y, method=name, **OPTIONS) for name in ("plsda", "lda")]
    assert result.methods == pytest.approx(single_results[0].methods | single_results[1].methods)
    assert len(result.candidates) == sum(len(single.candidates) for single in single_results)


def test_list_may_mix_batched_kernel_and_refitted_methods_with_estimators(tmp_path):
    result = dp.study(X, Y, method=["plsda:1", "plsda:2", "kernel-svm:1", "knn:3", dp.GaussianBayes()], **OPTIONS)
    assert set(result.methods) == {"plsda", "kernel-svm", "knn", "GaussianBayes"}
    assert len(result.candidates) == 5
    result.save(tmp_path / "study")
    assert_array_equal(dp.load_model(tmp_path / "study").predict(X), result.model.predict(X))


def test_one_class_study_compares_listed_methods():
    result = dp.study(X[:, :3], Y, method="simca:1,caiman", target=0, **OPTIONS)
    assert set(result.methods) == {"simca", "caiman"}
    with pytest.raises(dp.InputError, match="simca or caiman to model a target class; got 'lda'"):
        dp.study(X, Y, method=["simca", "lda"], target=0)


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ([], "at least one method"),
        ("plsda,", "no method ''"),
        (["plsda", "all"], "'all' takes no setting, and cannot be combined"),
        ("plsda:3:bayes", "'bayes' must be the assignment rule, argmax or lda"),
        ("plsda::lda", "'' must be the number of components"),
        ("kernel-svm:1:nan", "'nan' must be the gamma factor"),
        ("lda:0.1:2", "'lda' has only 1 setting"),
        ("centroid:1:2", "Leave out ':1:2'"),
        (["plsda", 3], "must be a scikit-learn classifier"),
    ],
    ids=str,
)
def test_invalid_method_is_named(method, message):
    with pytest.raises(dp.InputError, match=message):
        build_plan(method)
