"""RefusingClassifier."""

import json

import pytest
from numpy.testing import assert_array_equal
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import decisionplane as dp
from tests.helpers.overlapping_classes import make_axis_points, make_overlapping_classes
from tests.helpers.synthetic_data import make_blobs, make_replicates


@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(dp.Autoscale(), dp.FisherLDA()),
        SVC(kernel="linear"),
        LogisticRegression(),
        RandomForestClassifier(30, min_samples_leaf=20, random_state=0),
    ],
)
def test_refusing_classifier_wraps_any_classifier(estimator):
    X, y = make_overlapping_classes(1500)
    X_test = make_axis_points([-1.5, 0, 1.5, 40])
    classifier = dp.RefusingClassifier(estimator).fit(X, y)
    assert_array_equal(classifier.predict(X), classifier.estimator_.predict(X))
    assert classifier.assign(X_test).tolist() == [0, None, 1, None]
    assert classifier.assess(X_test).status.tolist() == ["accepted", "too_close", "accepted", "outside_domain"]
    cost_sensitive_classifier = dp.RefusingClassifier(estimator, costs={0: 20}).fit(X, y)
    assert cost_sensitive_classifier.predict(make_axis_points([0.7]))[0] == 0


def test_refusing_classifier_groups_replicates_and_can_be_saved(tmp_path):
    X, y, groups = make_replicates(*make_blobs((20, 20), feature_count=200, separation=0))
    classifier = dp.RefusingClassifier(dp.PLSDA(5)).fit(X, y, groups)
    ungrouped_classifier = dp.RefusingClassifier(dp.PLSDA(5)).fit(X, y, "none")
    assert ungrouped_classifier.dead_zone_ < 1 < classifier.dead_zone_
    model_path = tmp_path / "model.json"
    dp.to_model(classifier).save(model_path)
    assert_array_equal(dp.load_model(model_path).assess(X).status, classifier.assess(X).status)
    assert json.loads(model_path.read_text())["rule"]["rule"]["kind"] == "guarded"
