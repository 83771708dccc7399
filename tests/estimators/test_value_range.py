"""Every estimator either fits very small or large values as it fits ordinary ones, or raises `InputError`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import get_tags

import decisionplane as dp
from tests.helpers.synthetic_data import make_blobs

X, Y = make_blobs((22, 18), 4, separation=8)
X += 20
WRAPPER_CLASSES = (dp.OneVsRest, dp.OneVsOne, dp.DecisionDAG, dp.RefusingClassifier)
EXPORTS = [getattr(dp, name) for name in dp.__all__]
ESTIMATORS = [
    *(export() for export in EXPORTS if hasattr(export, "fit") and export not in WRAPPER_CLASSES),
    *(wrapper_class(dp.LinearSVM()) for wrapper_class in WRAPPER_CLASSES),
]
OUT_OF_RANGE_SCALES = [1e-300, 1e-200, 1e-160, 1e-100, 1e-60, 1e160, 1e300]


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_estimator_refuses_values_out_of_range(estimator):
    formats = [np.asarray, sparse.csr_array] if get_tags(estimator).input_tags.sparse else [np.asarray]
    for scale in OUT_OF_RANGE_SCALES:
        for table in (X * scale, X * [1, scale, 1, 1]):
            for convert in formats:
                with pytest.raises(dp.InputError, match=r"^X (holds values beyond|has no absolute value above)"):
                    clone(estimator).fit(convert(table), Y)


@pytest.mark.parametrize("scale", [1e-48, 1e-30, 1e30, 1e47])
@pytest.mark.parametrize(
    "estimator_class",
    [dp.CAIMAN, dp.CART, dp.FisherLDA, dp.GaussianBayes, dp.KernelSVM, dp.NearestNeighbours, dp.PLSDA, dp.SIMCA],
)
def test_scale_invariant_classifier_is_unaffected_within_range(estimator_class, scale, tmp_path):
    X_new = X + np.random.default_rng(1).normal(scale=3, size=X.shape)
    dp.to_model(estimator_class().fit(X * scale, Y)).save(tmp_path / "model.json")
    predicted = dp.load_model(tmp_path / "model.json").predict(X_new * scale)
    assert_array_equal(predicted, estimator_class().fit(X, Y).predict(X_new))


@pytest.mark.parametrize("scale", [1e-48, 1e100, 1e147])
@pytest.mark.parametrize("transformer_class", [dp.Autoscale, dp.SNV, dp.RankScale, dp.SumNormalise])
def test_transformer_rescales_values_within_range(transformer_class, scale):
    assert_allclose(transformer_class().fit_transform(X * scale), transformer_class().fit_transform(X), atol=1e-9)


@pytest.mark.parametrize(
    "estimator", [dp.LogisticPlane(), dp.MultilayerPerceptron(), dp.NPPC(), dp.LeastSquaresPlane(alpha=1)], ids=repr
)
def test_penalty_that_outweighs_small_values_gives_warning(estimator):
    with pytest.warns(UserWarning, match=r"same class\. The values of X are only about 2e-07"):
        clone(estimator).fit(X * 1e-8, Y)


@pytest.mark.parametrize("estimator_class", [dp.SIMCA, dp.GaussianBayes])
def test_class_of_tiny_values_is_modelled_as_zeros(estimator_class, tmp_path):
    X_tiny = np.where(Y[:, None], X, 1e-160 * X)
    dp.to_model(estimator_class().fit(X_tiny, Y)).save(tmp_path / "model.json")
    assert_array_equal(dp.load_model(tmp_path / "model.json").predict(X_tiny), Y)


def test_regression_refuses_small_targets():
    with pytest.raises(dp.InputError, match=r"^y has no absolute value above"):
        dp.KernelSVR().fit(X, 1e-200 * X[:, 0])


def test_out_of_core_fit_refuses_small_column():
    dask_array = pytest.importorskip("dask.array")
    with pytest.raises(dp.InputError, match="in column index 1"):
        dp.LinearSVM().fit(dask_array.from_array(X * [1, 1e-200, 1, 1], chunks=(20, 4)), Y)
