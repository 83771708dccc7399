"""The scikit-learn contract of the kernel estimators: persistence, invariances and parameter validation."""

import json
import pickle
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_regressor
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline

import decisionplane as dp
from tests.helpers.estimator_configurations import DEFAULT_KERNEL_ESTIMATORS, PRECISE_KERNEL_ESTIMATORS
from tests.helpers.oracles import compute_kernel_matrix
from tests.helpers.public_tables import IRIS, VERSICOLOR
from tests.helpers.synthetic_data import make_blobs

pytestmark = pytest.mark.usefixtures("two_blas_threads")

parametrize_estimators = pytest.mark.parametrize("estimator", PRECISE_KERNEL_ESTIMATORS, ids=repr)


def compute_outputs(estimator, X):
    """Return a regressor's predictions, or a classifier's decision values."""
    return estimator.predict(X) if is_regressor(estimator) else estimator.decision_function(X)


@pytest.mark.parametrize("data", [VERSICOLOR, IRIS], ids=["binary", "multiclass"])
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "laplacian", "tanimoto", "minmax"])
@parametrize_estimators
def test_saved_model_reproduces_scores(estimator, kernel, data, tmp_path):
    X, y = data
    estimator = clone(estimator).set_params(kernel=kernel)
    if hasattr(estimator, "tol"):
        estimator.set_params(tol=1e-3)
    pipeline = make_pipeline(dp.RankScale(), estimator).fit(X, y)
    model_path = tmp_path / "model.json"
    dp.to_model(pipeline).save(model_path)
    loaded = dp.load_model(model_path)
    scores = loaded.rule.compute_scores(X)
    outputs = np.squeeze(np.diff(scores) if scores.shape[1] == 2 else scores)
    assert_allclose(outputs, compute_outputs(pipeline, X), atol=1e-12)
    assert_array_equal(loaded.predict(X), pipeline.predict(X))
    assert_array_equal(pickle.loads(pickle.dumps(pipeline)).predict(X), pipeline.predict(X))
    assert json.loads(model_path.read_text())["holds_training_rows"] == (kernel != "linear")


@pytest.mark.parametrize("estimator", [PRECISE_KERNEL_ESTIMATORS[index] for index in (0, 3, 4, 5, 7)], ids=repr)
def test_precomputed_kernel_matches_computed_kernel(estimator, tmp_path):
    X, y = make_blobs((20, 25, 15), 3)
    K = compute_kernel_matrix("rbf", X, X, 0.3)
    fit_params = {} if isinstance(estimator, dp.KernelLeastSquares) else {"sample_weight": np.arange(60) % 3}
    precomputed = clone(estimator).set_params(kernel="precomputed").fit(K, y, **fit_params)
    computed = clone(estimator).fit(X, y, **fit_params)
    assert_allclose(compute_outputs(precomputed, K), compute_outputs(computed, X), atol=1e-5)
    assert_allclose(cross_val_predict(precomputed, K, y), cross_val_predict(estimator, X, y), atol=1e-5)
    dp.to_model(precomputed).save(tmp_path / "model.json")
    assert_array_equal(dp.load_model(tmp_path / "model.json").predict(K), precomputed.predict(K))


@parametrize_estimators
def test_fit_is_invariant_to_translation_and_constant_columns(estimator):
    X, y = make_blobs((30, 20, 25), 4)
    X = (X * 1024).round() / 1024
    X_shifted = np.c_[X + 2.0**36, np.zeros(len(X)), np.full(len(X), 0.1)]
    if hasattr(estimator, "cv"):
        estimator = clone(estimator).set_params(cv=[(np.arange(0, 75, 2), np.arange(1, 75, 2))])
    expected = compute_outputs(clone(estimator).fit(X, y), X)
    assert_allclose(compute_outputs(clone(estimator).fit(X_shifted, y), X_shifted), expected, atol=1e-4)


@pytest.mark.parametrize("estimator", [dp.KernelSVM(kernel="linear"), dp.KernelLeastSquares(), dp.NPPC()], ids=repr)
def test_intercept_is_not_penalised(estimator):
    X = np.array([[1000.0], [1001], [1002], [1004], [1005], [1006]])
    y = [0, 0, 0, 1, 1, 1]
    assert estimator.fit(X, y).predict(X).tolist() == y


@pytest.mark.parametrize("scale", [1e-30, 1e30])
@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "poly", "tanimoto", "minmax"])
def test_default_gamma_is_invariant_to_units(kernel, scale):
    X, y = make_blobs((500, 500), 4)
    X = np.abs(X + 3)
    estimator = dp.KernelSVM(kernel=kernel, degree=2)
    scaled_scores = estimator.fit(X * scale, y).decision_function(X * scale)
    assert_allclose(scaled_scores, estimator.fit(X, y).decision_function(X), atol=0.02)


@pytest.mark.parametrize("scheme", ["ovo", "ovr", "dag"])
@pytest.mark.parametrize("estimator", [dp.KernelSVM(kernel="linear"), dp.NPPC()], ids=repr)
def test_prediction_is_constant_within_reported_distance(estimator, scheme):
    X, y = make_blobs((25, 25, 25), 2, separation=2)
    model = dp.to_model(estimator.set_params(multiclass=scheme).fit(X, y))
    assessment = model.assess(X)
    directions = np.random.default_rng(0).normal(size=(20, *X.shape))
    for direction in directions / np.linalg.norm(directions, axis=2, keepdims=True):
        assert_array_equal(model.predict(X + 0.99 * assessment.distance[:, None] * direction), assessment.predicted)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "tanimoto"])
@pytest.mark.parametrize("estimator", [*DEFAULT_KERNEL_ESTIMATORS, dp.KernelLeastSquares(max_centres=2)], ids=repr)
def test_fit_accepts_constant_input(estimator, kernel):
    estimator = clone(estimator).set_params(kernel=kernel)
    if hasattr(estimator, "cv"):
        estimator.set_params(cv=[([0, 2], [1, 3])])
    model = dp.to_model(estimator.fit(np.ones((5, 2)), [0, 0, 1, 1, 1]))
    assert len(set(model.predict(np.ones((3, 2))))) == 1


@pytest.mark.parametrize(
    "estimator",
    [
        dp.KernelSVM(0),
        dp.KernelSVM(kernel="sigmoid"),
        dp.KernelSVM(kernel=np.dot),
        dp.KernelSVM(gamma=0),
        dp.KernelSVM(gamma="large"),
        dp.KernelSVM(kernel="poly", degree=2.5),
        dp.KernelSVM(kernel="poly", coef0=-1),
        dp.KernelSVM(multiclass="all"),
        dp.KernelSVM(loss="log"),
        dp.KernelSVM(max_iter=0),
        dp.KernelSVM(cache_size=-1),
        dp.KernelSVR(epsilon=-1),
        dp.KernelSVR(np.inf),
        dp.KernelSVMCV([]),
        dp.KernelSVMCV(gammas=[1, -1]),
        dp.KernelSVMCV(cv=1),
        dp.KernelSVMCV(cv="five"),
        dp.KernelSVMCV(scoring="best"),
        dp.KernelLeastSquares(0),
        dp.KernelLeastSquares(max_centres=0),
        dp.NPPC(c2=0),
        dp.NPPC(c1=(1, 2, 3)),
        dp.NPPC(alpha=0, kernel="rbf"),
    ],
    ids=lambda estimator: re.sub(r" at 0x\w+", "", repr(estimator)),
)
def test_fit_rejects_invalid_parameters(estimator):
    with pytest.raises(dp.InputError, match="must"):
        estimator.fit(*make_blobs())


def test_minmax_kernel_rejects_negative_values():
    X, y = make_blobs()
    with pytest.raises(dp.InputError, match="MinMax kernel is for counts"):
        dp.KernelSVM(kernel="minmax").fit(X, y)
    estimator = dp.KernelSVM(kernel="minmax").fit(np.abs(X), y)
    with pytest.raises(dp.InputError, match="MinMax kernel is for counts"):
        estimator.predict(X)
    assessment = dp.to_model(estimator).assess([np.abs(X[0]), -np.abs(X[0])])
    assert assessment.status.tolist() == ["accepted", "bad_input"]
