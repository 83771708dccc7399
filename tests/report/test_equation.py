"""The equation and the weights of a linear model."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from decisionplane.report.weights import compute_plane_weights
from tests.helpers.studies import run_quick_study, run_single_repeat_study
from tests.helpers.synthetic_data import make_spectra


@pytest.mark.parametrize(
    ("recipe", "method"),
    [("autoscale", "plsda"), ("range:1020:1100+d2+pca:6+autoscale", "plsda"), (["centre", "d1+pareto"], None)],
)
def test_equation_gives_model_scores_from_raw_values(recipe, method):
    frame, y = make_spectra()
    result = run_single_repeat_study(frame.iloc[:, ::-1], y, recipe=recipe, method=method)
    X = frame.to_numpy()[:, ::-1]
    coef, intercept = result.equation
    assert_allclose(X @ coef.T + intercept, np.diff(result.model.rule.compute_scores(X)), atol=1e-8)


def test_equation_is_none_after_snv():
    assert run_single_repeat_study(*make_spectra(), recipe="snv").equation is None


def test_plane_weights_map_to_input_columns():
    result = run_quick_study(*make_spectra(), recipe="range:1020:1080+pca:5+autoscale")
    weights = compute_plane_weights(result.pipeline, feature_count=60)
    predictor = result.model.rule
    score_gradients = predictor.compute_scores(np.eye(60)) - predictor.compute_scores(np.zeros((1, 60)))
    expected = np.diff(score_gradients, axis=1)[:, 0]
    assert weights.feature_indices.tolist() == list(range(10, 41))
    assert_allclose(np.diff(weights.values, axis=0)[0], expected[10:41], atol=1e-9)
