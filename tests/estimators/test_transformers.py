"""Each transformer, compared with its definition or with another library."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import savgol_filter
from scipy.stats import rankdata, zscore
from sklearn.decomposition import PCA

import decisionplane as dp
from tests.helpers.synthetic_data import make_spectra

X = make_spectra()[0].to_numpy()
X_TRAIN, X_TEST = X[:30], X[30:]


def test_column_scalers_use_training_statistics():
    centred = X_TEST - X_TRAIN.mean(axis=0)
    standard_deviations = X_TRAIN.std(axis=0, ddof=1)
    assert_allclose(dp.Centre().fit(X_TRAIN).transform(X_TEST), centred)
    assert_allclose(dp.Autoscale().fit(X_TRAIN).transform(X_TEST), centred / standard_deviations)
    assert_allclose(dp.Pareto().fit(X_TRAIN).transform(X_TEST), centred / np.sqrt(standard_deviations))


def test_autoscale_maps_constant_column_to_zero():
    assert_array_equal(dp.Autoscale().fit_transform(np.full((7, 1), 0.1)), 0)


def test_row_normalisers_match_their_definitions():
    assert_allclose(dp.SNV().fit_transform(X), zscore(X, axis=1, ddof=1))
    assert_allclose(dp.SumNormalise().fit_transform(X), X / X.sum(axis=1, keepdims=True))
    quotients = np.median(X_TEST / np.median(X_TRAIN, axis=0), axis=1, keepdims=True)
    assert_allclose(dp.PQN().fit(X_TRAIN).transform(X_TEST), X_TEST / quotients)
    slopes, offsets = np.polyfit(X_TRAIN.mean(axis=0), X_TEST.T, 1)
    assert_allclose(dp.MSC().fit(X_TRAIN).transform(X_TEST), (X_TEST - offsets[:, None]) / slopes[:, None])


def test_pqn_corrects_dilution_of_row_with_many_zeros():
    transformer = dp.PQN().fit([[1.0, 2, 3, 4, 5, 0]])
    assert_allclose(transformer.transform([[0, 0, 0, 40, 50, 70]]), [[0, 0, 0, 4, 5, 7]])


@pytest.mark.parametrize(("window", "order", "derivative"), [(3, 1, 1), (5, 2, 0), (11, 2, 1), (15, 3, 2), (59, 4, 1)])
def test_savitzky_golay_matches_scipy(window, order, derivative):
    filtered = dp.SavitzkyGolay(window, order, derivative).fit_transform(X)
    assert_allclose(filtered, savgol_filter(X, window, order, derivative), atol=1e-8)


def test_log_scale_is_monotonic_and_logarithmic_for_large_values():
    transformer = dp.LogScale().fit([[0.0], [1], [1000]])
    values = transformer.transform([[-1e6], [-1], [0], [1e-9], [1e3], [1e4]])[:, 0]
    assert (np.diff(values) > 0).all()
    assert values[-1] - values[-2] == pytest.approx(np.log(10))


def test_rank_scale_averages_tied_ranks_and_clips_new_values():
    counts = np.random.default_rng(0).poisson(1.0, (50, 4)).astype(float)
    transformer = dp.RankScale().fit(counts)
    ranks = transformer.transform(counts)
    assert_allclose(ranks, (rankdata(counts, axis=0) - 1) / 49)
    assert_array_equal(transformer.transform([[99.0] * 4])[0], ranks.max(axis=0))


def test_impute_uses_training_medians():
    transformer = dp.Impute().fit([[1, np.nan, np.nan], [2, 4, np.nan], [9, 6, np.nan]])
    assert_array_equal(transformer.transform([[np.nan] * 3, [7, 7, 7]]), [[2, 5, 0], [7, 7, 7]])


def test_pca_matches_sklearn():
    expected = PCA(5, svd_solver="full").fit(X_TRAIN).transform(X_TEST)
    assert_allclose(dp.PCA(5).fit(X_TRAIN).transform(X_TEST), expected, atol=1e-9)


@pytest.mark.parametrize(
    "transformer",
    [dp.SavitzkyGolay(4), dp.SavitzkyGolay(61), dp.AxisRange(70, 80), dp.AxisRange(axis=[1, 2]), dp.PCA(0)],
    ids=repr,
)
def test_fit_rejects_invalid_parameters(transformer):
    with pytest.raises(dp.InputError):
        transformer.fit(X)
