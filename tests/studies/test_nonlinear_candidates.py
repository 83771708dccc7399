"""The nonlinear candidates of a study, and the choice between them and the linear ones."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import decisionplane as dp
from decisionplane.model.predictors.linear import LinearPredictor
from tests.helpers.studies import run_quick_study, run_single_repeat_study
from tests.helpers.synthetic_data import make_blobs, make_nonlinear_data


@pytest.mark.parametrize("kind", ["xor", "spirals", "rings"])
def test_study_selects_kernel_for_nonlinear_classes(kind, tmp_path):
    result = dp.study(*make_nonlinear_data(kind), repeats=2, permutations=199)
    assert (result.verdict, result.p_value, result.linear, result.method) == ("supported", 0.005, False, "kernel-svm")
    assert result.plane_accuracy < 0.7 < 0.9 < result.balanced_accuracy
    result.save(tmp_path)
    X_test, y_test = make_nonlinear_data(kind, seed=1)
    assert (dp.load_model(tmp_path).predict(X_test) == y_test).mean() > 0.9
    for text in (repr(result), (tmp_path / "report.html").read_text(encoding="utf-8")):
        unwrapped_text = " ".join(text.split())
        assert f"plane would have scored {100 * result.plane_accuracy:.1f} %" in unwrapped_text
        assert "holds training rows" in unwrapped_text


def test_study_supports_classical_two_spirals():
    index = np.arange(97)
    angle = index * np.pi / 16
    spiral = (104 - index[:, None]) * np.c_[np.sin(angle), np.cos(angle)]
    result = dp.study(np.r_[spiral, -spiral], np.repeat([0, 1], 97), repeats=1, permutations=99)
    assert (result.verdict, result.linear) == ("supported", False)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("class_sizes", "feature_count", "separation"),
    [
        ((100, 100), 2, 2),
        ((100, 100), 10, 3),
        ((50, 50), 5, 5),
        ((60, 60, 60), 4, 3),
        ((300, 60), 20, 2),
        ((20, 20), 3, 9),
    ],
)
def test_study_selects_linear_model_for_shared_covariance(class_sizes, feature_count, separation):
    X, y = make_blobs(class_sizes, feature_count, separation)
    transform_matrix = np.random.default_rng(1).normal(size=(feature_count, feature_count))
    result = run_quick_study(X @ transform_matrix, y, repeats=3)
    assert result.linear
    assert isinstance(result.pipeline.predictor, LinearPredictor)
    assert not result.model.rule.stores_training_rows


@pytest.mark.parametrize(
    "method", ["kernel-svm", "kernel-least-squares", pytest.param("kernel-nppc", marks=pytest.mark.slow)]
)
def test_requested_kernel_method_is_not_averaged(method):
    result = dp.study(*make_nonlinear_data("rings", 80), method=method, repeats=1, permutations=39)
    assert (result.method, result.p_value, result.linear, result.plane_accuracy) == (method, 0.025, False, None)
    assert sum(candidate.in_model for candidate in result.candidates) == 1


def test_kernel_study_is_invariant_to_class_names_and_order_with_missing_value():
    X, y = make_nonlinear_data("xor", 90)
    rng = np.random.default_rng(0)
    y = y + (X[:, 0] > 0.5) * y
    X = np.c_[X, 0.1 * rng.normal(size=(90, 2))]
    X[5, 3] = np.nan
    rows = rng.permutation(90)
    original = run_single_repeat_study(X, y, "none")
    permuted = run_single_repeat_study(X[rows, ::-1], (2 - y)[rows], "none")
    assert not original.linear
    assert original.balanced_accuracy == pytest.approx(permuted.balanced_accuracy)
    assert_allclose(original.model.assess(X).distance, permuted.model.assess(X[:, ::-1]).distance, rtol=1e-6)


def test_study_supports_nonlinear_boundary_visible_only_after_snv():
    rng = np.random.default_rng(0)
    axis = np.linspace(0, 1, 60)
    amounts = rng.normal(size=(120, 2))
    bands = np.exp(-(((axis - [[0.25], [0.75], [0.5]]) / 0.05) ** 2))
    spectra = np.c_[1 + 0.1 * amounts, np.full(120, 5)] @ bands
    X = spectra * rng.uniform(0.5, 1.5, (120, 1)) + rng.normal(size=(120, 1))
    frame = pd.DataFrame(X + 0.002 * rng.normal(size=X.shape), columns=range(1000, 1060))
    assert dp.study(frame, amounts.prod(axis=1) > 0, repeats=1, permutations=99).verdict == "supported"


@pytest.mark.slow
@pytest.mark.parametrize("method", [None, "kernel-svm", "kernel-least-squares"])
def test_study_handles_training_folds_without_variance(method):
    assert run_quick_study(*make_blobs((2, 2)), method=method).verdict == "too_few_samples"
    assert run_quick_study(np.eye(40, 1), np.arange(40) % 2, "none", method=method).verdict == "chance"


def test_plane_tree_study_supports_linearly_inseparable_classes():
    X = np.random.default_rng(0).uniform(-1, 1, (150, 2))
    result = run_single_repeat_study(X, np.abs(X[:, 0]) < 0.5, "none", method="plane-tree", n_jobs=1)
    assert (result.verdict, result.linear) == ("supported", False)
    assert result.balanced_accuracy > 0.75
