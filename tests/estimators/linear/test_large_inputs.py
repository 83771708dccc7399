"""Memory use and accuracy of the optimising linear classifiers on large matrices and extreme values."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse

import decisionplane as dp
from tests.helpers.synthetic_data import make_blobs

pytestmark = pytest.mark.usefixtures("two_blas_threads")


@pytest.mark.parametrize(
    ("model", "shape"),
    [
        (dp.LinearSVM(), (12_000, 20_000)),
        (dp.LinearSVM(loss="squared_hinge"), (12_000, 20_000)),
        (dp.LogisticPlane(), (12_000, 20_000)),
        (dp.LinearProgramClassifier(), (300, 100_000)),
        (dp.LinearProgramClassifier(), (60_000, 250)),
        (dp.PlaneTree(), (300, 100_000)),
    ],
    ids=repr,
)
def test_classifier_does_not_densify_sparse_matrix(model, shape):
    row_count, feature_count = shape
    rng = np.random.default_rng(0)
    X = sparse.random_array(shape, density=6 / feature_count, format="csr", rng=rng)
    y = X @ rng.normal(size=feature_count) + 0.3 * rng.normal(size=row_count) > 0
    # Loading the compiled loop allocates memory, which must not be counted.
    dp.LinearSVM().fit(X[:200], y[:200])
    tracemalloc.start()
    accuracy = model.fit(X, y).score(X, y)
    assert (dp.to_model(model).predict(X) == model.predict(X)).all()
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    dense_bytes = 8 * row_count * feature_count
    assert accuracy > 0.85
    assert peak_bytes < dense_bytes / 3


def test_classifier_does_not_copy_tall_matrix():
    X, y = make_blobs((30_000, 30_000), feature_count=100, separation=2)
    tracemalloc.start()
    for model in (dp.LinearSVM(), dp.LinearProgramClassifier(), dp.LogisticPlane()):
        model.fit(X, y)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    # The support vectors are stored, and are a third of the rows.
    assert peak_bytes < 0.8 * X.nbytes


@pytest.mark.parametrize("row_count", [300, 5000])
@pytest.mark.parametrize("magnitude", [1e5, 1e9, 1e30])
@pytest.mark.parametrize("model", [dp.LinearProgramClassifier("smith"), dp.LinearSVM()], ids=repr)
def test_objective_ignores_correctly_classified_extreme_outlier(model, magnitude, row_count):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(row_count, 5))
    y = X[:, 0] + rng.normal(size=row_count) > 0
    expected = model.fit(X, y).objective_
    outlier = [magnitude, 0, 0, 0, 0]
    assert model.fit(np.vstack([X, outlier]), np.r_[y, True]).objective_ == pytest.approx(expected, rel=1e-7)
