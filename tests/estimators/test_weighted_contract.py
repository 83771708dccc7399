"""The behaviour that all iterative and tree classifiers share."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import decisionplane as dp
from tests.helpers.estimator_configurations import ITERATIVE_CLASSIFIERS, MULTICLASS_WRAPPERS, TREE_CLASSIFIERS
from tests.helpers.public_tables import IRIS, VERSICOLOR
from tests.helpers.synthetic_data import make_blobs

pytestmark = [
    pytest.mark.filterwarnings("ignore:(HoKashyap|MultisurfaceClassifier) did not converge"),
    pytest.mark.filterwarnings("ignore:No wedge"),
    pytest.mark.filterwarnings("ignore:The optimum is the trivial"),
]

parametrize_classifiers = pytest.mark.parametrize("classifier", ITERATIVE_CLASSIFIERS + TREE_CLASSIFIERS, ids=repr)


@pytest.mark.parametrize("dataset", [VERSICOLOR, IRIS], ids=["binary", "multiclass"])
@pytest.mark.parametrize(
    "classifier",
    [
        *ITERATIVE_CLASSIFIERS,
        *TREE_CLASSIFIERS,
        *MULTICLASS_WRAPPERS,
        dp.OneVsOne(make_pipeline(dp.PCA(2), dp.PLSDA())),
    ],
    ids=repr,
)
def test_saved_model_reproduces_scores(classifier, dataset, tmp_path):
    X, y = dataset
    pipeline = make_pipeline(dp.Autoscale(), clone(classifier)).fit(X, y)
    dp.to_model(pipeline).save(tmp_path / "model.json")
    model = dp.load_model(tmp_path / "model.json")
    scores = model.rule.compute_scores(X)
    decision_values = np.diff(scores)[:, 0] if scores.shape[1] == 2 else scores
    assert_allclose(decision_values, pipeline.decision_function(X), atol=1e-12)
    assert_array_equal(model.predict(X), pipeline.predict(X))
    assert (model.assess(X).distance >= 0).all()


@pytest.mark.parametrize("classifier", [*TREE_CLASSIFIERS, *MULTICLASS_WRAPPERS], ids=repr)
def test_prediction_is_constant_within_reported_distance(classifier):
    X, y = make_blobs((25, 25, 25), 2, separation=2)
    model = dp.to_model(clone(classifier).fit(X, y))
    assessment = model.assess(X)
    directions = np.random.default_rng(0).normal(size=(20, *X.shape))
    directions /= np.linalg.norm(directions, axis=2, keepdims=True)
    for direction in directions:
        X_perturbed = X + 0.99 * assessment.distance[:, None] * direction
        assert_array_equal(model.predict(X_perturbed), assessment.predicted)


@parametrize_classifiers
def test_intercept_is_not_penalised(classifier):
    X = np.array([[1000.0], [1001], [1002], [1004], [1005], [1006]])
    y = [0, 0, 0, 1, 1, 1]
    assert clone(classifier).fit(X, y).predict(X).tolist() == y


@parametrize_classifiers
@pytest.mark.parametrize("class_size", [30, 4000])
def test_predictions_are_invariant_to_offset_and_constant_columns(classifier, class_size):
    X, y = make_blobs((class_size, class_size), feature_count=10, separation=3)
    X = (X * 1024).round() / 1024  # Multiples of 2**-10 remain exact after the offset is added.
    X_shifted = np.c_[X + 2.0**36, np.zeros(len(X)), np.full(len(X), 0.1)]
    expected = clone(classifier).fit(X, y).predict(X)
    predicted = clone(classifier).fit(X_shifted, y).predict(X_shifted)
    min_agreement = 0.97 if isinstance(classifier, dp.BilinearClassifier | dp.PlaneTree) else 0.999
    assert (predicted == expected).mean() > min_agreement


@parametrize_classifiers
def test_fit_uses_column_without_within_class_variance(classifier):
    y = np.arange(40) % 2
    X = y[:, None]
    assert clone(classifier).fit(X, y).score(X, y) == 1


@parametrize_classifiers
def test_fit_to_constant_data_predicts_one_class(classifier):
    fitted = clone(classifier).fit(np.ones((5, 2)), [0, 0, 1, 1, 1])
    assert len(set(fitted.predict(np.ones((3, 2))))) == 1


@parametrize_classifiers
@pytest.mark.parametrize("class_weight", ["equal", {0: -1}, {"zero": 2}, [1, 2], {0: np.inf}])
def test_fit_rejects_invalid_class_weight(classifier, class_weight):
    with pytest.raises(dp.InputError, match="class_weight must be") as error_info:
        clone(classifier).set_params(class_weight=class_weight).fit(*make_blobs())
    assert error_info.value.parameter == "class_weight"


@pytest.mark.parametrize(
    "classifier",
    [
        dp.LinearProgramClassifier("other"),
        dp.LinearProgramClassifier(alpha=-1),
        dp.LinearSVM(0),
        dp.LinearSVM(np.nan),
        dp.LinearSVM(loss="log"),
        dp.LogisticPlane(penalty="l1"),
        dp.LogisticPlane("1"),
        dp.HoKashyap(1),
        dp.PlaneTree(0),
        dp.PlaneTree(201),
        dp.MultisurfaceClassifier(direction=None),
        dp.BilinearClassifier(0),
    ],
    ids=repr,
)
def test_fit_rejects_invalid_parameters(classifier):
    with pytest.raises(dp.InputError, match="must"):
        classifier.fit(*make_blobs())
