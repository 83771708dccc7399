"""Missing values that mean "below detection", and those that do not."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_breast_cancer
from sklearn.pipeline import make_pipeline

import decisionplane as dp
from decisionplane.model_selection.candidates.recipes import choose_default_recipes
from decisionplane.preprocessing.fitting import impute_missing
from tests.helpers.markers import mark_slow_except
from tests.helpers.public_tables import read_shared_frame

ROW_COUNT = 80
IS_CONTROL = np.arange(ROW_COUNT) % 2 == 0
LABELS = np.where(IS_CONTROL, "control", "case")


def make_peak_areas(rng, column_count=200):
    """Return log-normal columns, each of which shares one of six latent factors."""
    factors = rng.normal(size=(ROW_COUNT, 6))[:, np.arange(column_count) % 6]
    noise = rng.normal(size=(ROW_COUNT, column_count))
    return np.exp(rng.uniform(6, 12, column_count) + 0.35 * factors + 0.35 * noise)


def make_absent_markers(seed, marker_count=5, missing_fraction=0.9, column_count=200):
    """Return peak areas whose first columns are missing in most controls."""
    rng = np.random.default_rng(seed)
    X = make_peak_areas(rng, column_count)
    X[:, :marker_count][IS_CONTROL[:, None] & (rng.random((ROW_COUNT, marker_count)) < missing_fraction)] = np.nan
    return X


def fit_fill_values(X, **parameters):
    return dp.Impute(**parameters).fit(X).step_.fill_values


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("marker_count", "missing_fraction", "column_count"), [(3, 0.7, 2000), (10, 0.95, 30)])
def test_concentrated_blanks_are_low_and_scattered_ones_are_medians(seed, marker_count, missing_fraction, column_count):
    X = make_absent_markers(seed, marker_count, missing_fraction, column_count)
    X[np.random.default_rng(seed + 100).random(X.shape) < 0.02] = np.nan
    expected = np.nanmedian(X, axis=0)
    expected[:marker_count] = np.nanmin(X[:, :marker_count], axis=0) / 5
    assert_allclose(fit_fill_values(X), expected)
    assert_allclose(impute_missing(X), np.where(np.isnan(X), expected, X))


@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
def test_left_censoring_of_every_column_is_detected(scale):
    X = scale * make_peak_areas(np.random.default_rng(0))
    X[np.quantile(X, 0.15, axis=0) > X] = np.nan
    assert_allclose(fit_fill_values(X), np.nanmin(X, axis=0) / 2)


def test_censored_logarithms_take_the_minimum():
    X = np.log10(make_peak_areas(np.random.default_rng(0)))
    X[np.quantile(X, 0.15, axis=0) > X] = np.nan
    assert_allclose(fit_fill_values(X), np.nanmin(X, axis=0))


@pytest.mark.parametrize("missing_fraction", [0.002, 0.02, 0.1, 0.3])
@pytest.mark.parametrize("seed", range(5))
def test_scattered_blanks_take_the_median(seed, missing_fraction):
    rng = np.random.default_rng(seed)
    X = make_peak_areas(rng)
    X[rng.random(X.shape) < missing_fraction] = np.nan
    assert_allclose(fit_fill_values(X), np.nanmedian(X, axis=0))


@pytest.mark.parametrize("kind", ["narrow", "signed", "counts", "symmetric", "spectra", "noisy spectra"])
def test_concentrated_blanks_take_the_median_outside_peak_tables(kind):
    rng = np.random.default_rng(0)
    curves = np.exp(0.4 * rng.normal(size=(ROW_COUNT, 1)) + np.sin(np.arange(100) / 9))
    X = {
        "narrow": make_peak_areas(rng, 12),
        "signed": rng.normal(size=(ROW_COUNT, 100)),
        "counts": rng.poisson(2, (ROW_COUNT, 100)).astype(float),
        "symmetric": rng.normal(100, 5, (ROW_COUNT, 100)),
        "spectra": curves * rng.lognormal(0, 0.01, curves.shape),
        "noisy spectra": curves * rng.lognormal(0, 0.25, curves.shape),
    }[kind]
    X[:30, 1:11] = np.nan
    assert_allclose(fit_fill_values(X), np.nanmedian(X, axis=0))


@pytest.mark.parametrize("name", ["pima", "heart_cleveland", "qsar_biodeg", "sacurine", "coffee_mir"])
def test_public_tables_with_omitted_measurements_take_the_median(name):
    X = read_shared_frame(name)[0].to_numpy(float, copy=True)
    X[:, 1:4][np.random.default_rng(0).random((len(X), 3)) < 0.4] = np.nan
    assert_allclose(fit_fill_values(X), np.nanmedian(X, axis=0))


def test_rows_with_scattered_blanks_stay_inside_the_domain():
    X, y = load_breast_cancer(return_X_y=True)
    X_missing = np.where(np.random.default_rng(0).random(X.shape) < 0.02, np.nan, X)
    model = dp.study(X_missing[::2], y[::2], method="least-squares", permutations=19, repeats=1).model
    assert (model.assess(X_missing[1::2]).status == "outside_domain").mean() < 0.06


def test_median_can_be_requested():
    X = make_absent_markers(0)
    assert_allclose(fit_fill_values(X, strategy="median"), np.nanmedian(X, axis=0))
    result = dp.study(X, LABELS, method="least-squares", recipe="log+impute:median", permutations=19, repeats=1)
    assert result.recipe == "impute:median+log"
    assert_allclose(result.pipeline.transforms[0].fill_values, np.nanmedian(X, axis=0))
    with pytest.raises(dp.InputError, match="strategy must be one of"):
        dp.Impute("mean").fit(X)


def test_saved_model_treats_new_blanks_as_below_detection(tmp_path):
    X = make_absent_markers(0)
    pipeline = make_pipeline(dp.Impute(), dp.LogScale(), dp.PLSDA(2)).fit(X, LABELS)
    dp.to_model(pipeline).save(tmp_path / "model.json")
    model = dp.load_model(tmp_path)
    X_filled = np.where(np.isnan(X), np.nanmin(X, axis=0) / 5, X)
    assert_allclose(model.assess(X).score, model.assess(X_filled).score)


def test_unscaled_logarithm_is_tried_only_with_non_detects():
    X = make_absent_markers(0)
    assert "log+centre" in choose_default_recipes(X, None)
    assert "log+centre" in choose_default_recipes(np.nan_to_num(X, nan=-np.inf), None)
    assert "log+centre" not in choose_default_recipes(X[:, 5:], None)


def test_notes_distinguish_non_detects_from_other_blanks(tmp_path):
    X = make_absent_markers(0, marker_count=2)
    non_detect_count = np.isnan(X).sum()
    X[3, 50] = np.nan
    pd.DataFrame(X).add_prefix("peak_").assign(**{"class": LABELS}).to_csv(tmp_path / "peaks.csv", index=False)
    notes = " ".join(dp.read(tmp_path / "peaks.csv").notes)
    assert (
        f"{non_detect_count} missing values in 'peak_0', 'peak_1', taken as below detection: each is a fifth" in notes
    )
    assert "1 missing value: each takes its column's training median" in notes


@pytest.mark.parametrize("design", mark_slow_except([(3, 0.7, 60), (5, 0.9, 300), (5, 0.7, 2000)], [(3, 0.7, 60)]))
def test_study_finds_absent_markers(design):
    result = dp.study(make_absent_markers(1, *design), LABELS, permutations=39, repeats=1)
    assert result.verdict == "supported"
    assert result.balanced_accuracy > 0.75
