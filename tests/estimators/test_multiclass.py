"""`OneVsRest`, `OneVsOne` and `DecisionDAG`."""

from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import decisionplane as dp
from tests.helpers.public_tables import IRIS, VERSICOLOR, WINE
from tests.helpers.synthetic_data import make_blobs

FIVE_CLASSES = make_blobs((30,) * 5, feature_count=3, separation=2)


@pytest.mark.parametrize("wrapper_type", [dp.OneVsRest, dp.OneVsOne, dp.DecisionDAG])
@pytest.mark.parametrize("estimator", [dp.LinearSVM(), dp.PlaneTree(2), dp.FisherLDA()], ids=repr)
def test_wrapper_equals_estimator_for_two_classes(wrapper_type, estimator):
    X, y = VERSICOLOR
    expected = clone(estimator).fit(X, y).decision_function(X)
    assert_allclose(wrapper_type(estimator).fit(X, y).decision_function(X), expected)


@pytest.mark.parametrize(
    ("wrapper_type", "sklearn_type"), [(dp.OneVsRest, OneVsRestClassifier), (dp.OneVsOne, OneVsOneClassifier)]
)
@pytest.mark.parametrize("estimator", [dp.LinearSVM(), SVC(), make_pipeline(dp.Autoscale(), dp.PLSDA())], ids=repr)
def test_wrapper_scores_match_sklearn(wrapper_type, sklearn_type, estimator):
    X, y = FIVE_CLASSES
    expected = sklearn_type(estimator).fit(X, y).decision_function(X)
    assert_allclose(wrapper_type(estimator).fit(X, y).decision_function(X), expected, atol=1e-9)


def test_one_vs_rest_compares_distances_if_score_scale_is_arbitrary():
    X, y = WINE
    wrapper = dp.OneVsRest(dp.LinearProgramClassifier()).fit(X, y)
    expected = np.column_stack([member.signed_distance(X) for member in wrapper.estimators_])
    assert_allclose(wrapper.decision_function(X), expected)


def test_decision_dag_eliminates_first_or_last_class_in_each_round():
    X, y = FIVE_CLASSES
    wrapper = dp.DecisionDAG(GaussianNB()).fit(X, y)
    predictions_by_pair = {tuple(member.classes_): member.predict(X) for member in wrapper.estimators_}
    for row, predicted in enumerate(wrapper.predict(X)):
        remaining = list(range(5))
        while len(remaining) > 1:
            prefers_last = predictions_by_pair[remaining[0], remaining[-1]][row] == remaining[-1]
            remaining.pop(0 if prefers_last else -1)
        assert remaining == [predicted]


def test_decision_dag_predicts_unanimous_class_in_any_class_order():
    X, y = make_blobs((30,) * 4, feature_count=2, separation=1.5)
    votes = dp.OneVsOne(dp.FisherLDA()).fit(X, y).decision_function(X)
    is_unanimous = votes.max(axis=1) > 2.5
    for class_names in map(np.array, permutations(range(4))):
        predicted = dp.DecisionDAG(dp.FisherLDA()).fit(X, class_names[y]).predict(X)
        expected = class_names[votes.argmax(axis=1)]
        assert_array_equal(predicted[is_unanimous], expected[is_unanimous])


def test_one_vs_one_passes_class_weights_to_members():
    X, y = FIVE_CLASSES
    unweighted = dp.OneVsOne(dp.LinearSVM()).fit(X, y)
    weighted = dp.OneVsOne(dp.LinearSVM(class_weight={0: 20})).fit(X, y)
    assert (weighted.predict(X) == 0).sum() > (unweighted.predict(X) == 0).sum()


def test_save_rejects_members_from_another_library(tmp_path):
    with pytest.raises(dp.InputError, match="another library"):
        dp.to_model(dp.OneVsOne(SVC()).fit(*IRIS)).save(tmp_path / "model.json")


@pytest.mark.filterwarnings("ignore:The optimum is the trivial", "ignore:No wedge")
@pytest.mark.parametrize(
    "estimator", [dp.LinearProgramClassifier("smith"), make_pipeline(dp.Centre(), dp.LinearProgramClassifier("smith"))]
)
def test_one_vs_rest_never_predicts_class_of_constant_member(estimator):
    X, y = make_blobs((40, 40), 2, separation=3)
    X = np.r_[X, [X.mean(axis=0)]]
    y = np.r_[y, 2]
    for factor in (1e-6, 1e6):
        assert 2 not in dp.OneVsRest(estimator).fit(X * factor, y).predict(X * factor)


def test_one_vs_rest_compares_grid_search_as_its_estimator():
    X, y = FIVE_CLASSES
    search = GridSearchCV(dp.PlaneTree(), {"max_depth": [2]}, cv=2)
    expected = dp.OneVsRest(dp.PlaneTree(2)).fit(X, y).predict(X)
    assert_array_equal(dp.OneVsRest(search).fit(X, y).predict(X), expected)
