"""Savitzky-Golay filters on axes that have gaps, are uneven or are out of order."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.polynomial import Polynomial
from numpy.testing import assert_allclose
from scipy.signal import savgol_filter
from sklearn.pipeline import make_pipeline

import decisionplane as dp
from decisionplane.estimators.pipelines import to_batched_solver
from decisionplane.model.transforms import SavitzkyGolayFilter
from decisionplane.preprocessing.fitting import build_savitzky_golay
from decisionplane.preprocessing.recipe import parse_recipe
from tests.helpers.public_tables import get_shared_table_path
from tests.helpers.studies import run_single_repeat_study
from tests.helpers.synthetic_data import make_spectra

GRID = np.arange(200.0)
FILTER_PARAMETERS = [(5, 2, 0), (7, 2, 1), (11, 3, 2), (15, 4, 3), (1, 0, 0)]
UNEVEN_AXES = [1e7 / (2498 - 6 * GRID), np.append(GRID[:120] / 2, 60 + 4 * GRID[:80])]
X = np.random.default_rng(0).normal(size=(4, 200))


def apply_filter(parameters, axis, rows=X):
    return build_savitzky_golay(*parameters, len(axis), axis).transform(rows)


@pytest.mark.parametrize("axis", [GRID, -GRID, np.round(799.31 + 1.9287 * GRID)])
def test_even_axis_gets_the_plain_filter(axis):
    assert type(build_savitzky_golay(7, 2, 1, 200, axis)) is SavitzkyGolayFilter


@pytest.mark.parametrize("parameters", FILTER_PARAMETERS)
@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("decimals", [0, 4])
def test_each_segment_matches_scipy(parameters, direction, decimals):
    axis = np.round(2000.3 + direction * 1.9287 * np.r_[0:130, 150:180, 185:225], decimals)
    segments = np.split(X, [130, 160], axis=1)
    expected = np.hstack([savgol_filter(segment, *parameters) for segment in segments])
    assert_allclose(apply_filter(parameters, axis), expected, atol=1e-9)


@pytest.mark.parametrize("parameters", FILTER_PARAMETERS[:-1])
@pytest.mark.parametrize("axis", UNEVEN_AXES)
def test_uneven_axis_matches_local_polynomial_fits(parameters, axis):
    window, order, derivative = parameters
    positions = axis / np.polyfit(GRID, axis, 1)[0]
    expected = []
    for index, position in enumerate(positions):
        start = min(max(index - window // 2, 0), 200 - window)
        polynomial = Polynomial.fit(positions[start : start + window], X[0, start : start + window], order)
        expected.append(polynomial.deriv(derivative)(position))
    assert_allclose(apply_filter(parameters, axis)[0], expected, atol=1e-8)


def test_derivative_has_one_unit_in_segments_of_different_spacing():
    axis = np.append(2 * GRID[:150], 400 + 8 * GRID[:50])
    assert_allclose(apply_filter((7, 2, 1), axis, 3 * axis[None]), 6)


@pytest.mark.parametrize(
    ("derivative", "expected"),
    [(0, [1, 4, 9, 16, 5, 8, 7]), (1, [2, 4, 6, 8, 3, 3, 0]), (2, [2, 2, 2, 2, 0, 0, 0])],
)
def test_short_segment_is_one_window(derivative, expected):
    axis = np.r_[0.0:20, 30:34, 40:42, 50, 60:80]
    row = np.r_[X[0, :20], 1, 4, 9, 16, 5, 8, 7, X[0, :20]]
    assert_allclose(apply_filter((7, 2, derivative), axis, row[None])[0, 20:27], expected, atol=1e-12)


def test_shuffled_columns_are_filtered_in_axis_order():
    columns = np.random.default_rng(0).permutation(200)
    expected = savgol_filter(X, 7, 2, 1)[:, columns]
    assert_allclose(apply_filter((7, 2, 1), GRID[columns], X[:, columns]), expected, atol=1e-12)


def test_constant_row_has_a_derivative_of_exactly_zero():
    assert not apply_filter((7, 2, 1), UNEVEN_AXES[0], np.full((1, 200), 0.3)).any()


def test_apply_transpose_matches_the_matrix_of_the_filter():
    axis = np.random.default_rng(0).permutation(UNEVEN_AXES[0] + 500 * (GRID > 90))
    transform = build_savitzky_golay(9, 3, 1, 200, axis)
    assert_allclose(transform.apply_transpose(X), X @ transform.transform(np.eye(200)).T, atol=1e-12)


def make_spectra_with_gap():
    """Return spectra at 1000 to 1118 nm without 1050 to 1068, so with segments of 25 points each, and their labels."""
    frame, y = make_spectra()
    return frame.drop(columns=frame.columns[25:35]), y


def filter_halves(frame, *parameters):
    return np.hstack([savgol_filter(half, *parameters) for half in np.hsplit(frame.to_numpy(), 2)])


@pytest.mark.parametrize("direction", [1, -1])
def test_recipe_filters_each_segment_of_its_range(direction):
    axis = np.r_[0.0:100, 150:250]
    recipe = parse_recipe("range:20:229+savgol:7:2:1", 200, axis[::direction], False)
    _, actual = recipe.fit_transforms(X[:, ::direction])
    assert_allclose(actual, filter_halves(pd.DataFrame(X[:, 20:180]), 7, 2, 1), atol=1e-12)


def test_derivative_of_oils_stops_at_ignored_band():
    data = dp.read(get_shared_table_path("olive_oil_mir"), ignore="1700..1740")
    _, actual = parse_recipe("d1", data.X.shape[1], data.axis, False).fit_transforms(data.X)
    is_below = data.axis < 1720
    expected = np.hstack([savgol_filter(data.X[:, mask], 15, 2, 1) for mask in (is_below, ~is_below)])
    assert_allclose(actual, expected, atol=1e-12)


def test_transformer_takes_axis_from_column_names_or_parameter():
    frame, _ = make_spectra_with_gap()
    expected = filter_halves(frame, 7, 2, 1)
    assert_allclose(dp.SavitzkyGolay(7, 2, 1).fit_transform(frame), expected, atol=1e-12)
    transformer = dp.SavitzkyGolay(7, 2, 1, axis=frame.columns.astype(float))
    assert_allclose(transformer.fit_transform(frame.to_numpy()), expected, atol=1e-12)


@pytest.mark.parametrize("axis", [GRID[:-1], np.zeros(200), np.append(GRID[:-1], np.nan), GRID[None]])
def test_transformer_rejects_invalid_axis(axis):
    with pytest.raises(dp.InputError, match="axis must give a distinct, finite number for each of the 200 columns"):
        dp.SavitzkyGolay(axis=axis).fit(X)


@pytest.mark.parametrize("recipe", ["d1", "d2+pca:5+autoscale"])
def test_equation_and_saved_model_use_the_segments(recipe, tmp_path):
    frame, y = make_spectra_with_gap()
    result = run_single_repeat_study(frame, y, recipe=recipe, method="plsda")
    result.model.save(tmp_path / "model.json")
    scores = dp.load_model(tmp_path).rule.compute_scores(frame.to_numpy())
    coef, intercept = result.equation
    assert_allclose(frame.to_numpy() @ coef.T + intercept, np.diff(scores), atol=1e-8)
    # A derivative removes an offset of one segment.
    assert_allclose(coef[0, :25].sum(), 0, atol=1e-9 * np.abs(coef).max())


def test_default_study_ignores_offsets_between_segments_after_a_derivative():
    frame, y = make_spectra_with_gap()
    frame.iloc[:, :25] += np.random.default_rng(0).normal(0, 5, (len(frame), 1))
    result = run_single_repeat_study(frame, y)
    assert "segmented_savitzky_golay" in result.model.to_json()
    assert result.verdict == "supported"


def test_stored_format_3_filter_matches_scipy():
    path = Path(__file__).parents[1] / "model" / "format_3_segmented_filter.json"
    rows = pd.DataFrame(json.loads(path.read_text())["self_test"]["inputs"])
    actual = dp.load_model(path).rule.transforms[0].transform(rows.to_numpy())
    assert_allclose(actual, filter_halves(rows, 5, 2, 1), atol=1e-12)


def test_pipeline_is_batched_unless_its_filter_needs_the_column_names():
    pipeline = make_pipeline(dp.SavitzkyGolay(7, 2, 1), dp.PLSDA(2))
    assert to_batched_solver(pipeline, np.arange(2), tuple(make_spectra()[0].columns)) is not None
    assert to_batched_solver(pipeline, np.arange(2), tuple(make_spectra_with_gap()[0].columns)) is None
