"""The forms of `priors` that estimators and the reject option accept."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import decisionplane as dp
from decisionplane.data.class_values import parse_priors
from tests.helpers.synthetic_data import make_blobs


@pytest.mark.parametrize(
    "priors",
    [{"0": 0.9, "1": 0.1}, {1: 0.1, 0: 0.9}, "1=0.1,0=0.9", pd.Series([0.9, 0.1])],
    ids=["string keys", "class keys", "text", "series"],
)
def test_priors_forms_are_equivalent_to_a_list(priors):
    X, y = make_blobs()
    actual = dp.CentroidClassifier(priors=priors).fit(X, y)
    expected = dp.CentroidClassifier(priors=[0.9, 0.1]).fit(X, y)
    assert_array_equal(actual.intercept_, expected.intercept_)
    actual = dp.RefusingClassifier(dp.CentroidClassifier(), priors=priors).fit(X, y)
    expected = dp.RefusingClassifier(dp.CentroidClassifier(), priors=[0.9, 0.1]).fit(X, y)
    assert_array_equal(actual.decision_function(X), expected.decision_function(X))


@pytest.mark.parametrize("series", [pd.Series([0.9, 0.1]), pd.Series({"b": 0.1, "a": 0.9})])
def test_parse_priors_reads_a_series_by_name_or_default_index(series):
    assert_array_equal(parse_priors(series, np.array(["a", "b"]), allow_other_keys=True), [0.9, 0.1])


@pytest.mark.parametrize(
    "priors", ["a=1", {"a": 1, "c": 1}, pd.Series({"x": 1, "y": 1}), [1, np.inf], [1e308, 1e308], "12", 3]
)
def test_parse_priors_rejects_invalid_values(priors):
    with pytest.raises(dp.InputError, match="priors must be"):
        parse_priors(priors, np.array(["a", "b"]))


@pytest.mark.parametrize("estimator_class", [dp.CentroidClassifier, dp.FisherLDA, dp.GaussianBayes, dp.PLSDA])
def test_estimator_reads_series_of_priors_by_its_index(estimator_class):
    X, labels = make_blobs((10, 30))
    y = pd.Series(np.array(["a", "b"])[labels])
    # value_counts puts the more frequent class first, which is not the order of the sorted classes.
    from_series = estimator_class(priors=y.value_counts()).fit(X, y)
    from_list = estimator_class(priors=[10, 30]).fit(X, y)
    assert_array_equal(from_series.decision_function(X), from_list.decision_function(X))


def test_estimator_ignores_prior_of_absent_class():
    X, y = make_blobs()
    actual = dp.CentroidClassifier(priors={0: 0.9, 1: 0.1, 2: 0.5}).fit(X, y)
    expected = dp.CentroidClassifier(priors=[0.9, 0.1]).fit(X, y)
    assert_array_equal(actual.intercept_, expected.intercept_)


@pytest.mark.parametrize("priors", [{1: 1, 2: 3, 3: 1}, pd.Series([1, 3])], ids=["absent class", "other index"])
def test_study_rejects_priors_with_unknown_keys(priors):
    X, y = make_blobs()
    with pytest.raises(dp.InputError, match="priors must be"):
        dp.study(X, y + 1, priors=priors)
