"""The rank test of each feature, compared with SciPy and with simulations whose truth is known."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from decisionplane.resampling.design import SampleDesign
from decisionplane.studies.diagnostics.feature_tests import compute_feature_tests


def make_design(labels, groups=None):
    return SampleDesign(np.asarray(labels, int), np.arange(len(labels)) if groups is None else groups)


def compute_normal_scores(X):
    return stats.norm.ppf((stats.rankdata(X, axis=0) - 0.5) / len(X))


@pytest.mark.parametrize("class_count", [2, 5])
def test_results_match_scipy_anova_of_normal_scores(class_count):
    labels = np.arange(60) % class_count
    X = np.random.default_rng(0).lognormal(labels[:, None] * np.linspace(0, 1, 200) ** 3)
    tests = compute_feature_tests(X, make_design(labels))
    scores = compute_normal_scores(X)
    expected = stats.f_oneway(*(scores[labels == label] for label in range(class_count)))
    assert_allclose(tests.statistics, expected.statistic, atol=1e-9)
    assert (tests.p_values >= expected.pvalue * (1 - 1e-9)).all()
    assert_allclose(tests.p_values, expected.pvalue, rtol=0.2, atol=1e-4)
    assert_allclose(tests.q_values, stats.false_discovery_control(tests.p_values))


def test_paired_design_matches_scipy_paired_test():
    rng = np.random.default_rng(0)
    labels, groups = np.arange(40) % 2, np.arange(40) // 2
    X = rng.normal(size=(20, 30))[groups] + 0.1 * rng.normal(size=(40, 30)) + 0.25 * labels[:, None]
    tests = compute_feature_tests(X, make_design(labels, groups))
    scores = compute_normal_scores(X)
    assert_allclose(tests.statistics, stats.ttest_rel(scores[::2], scores[1::2]).statistic ** 2)
    assert (tests.q_values <= 0.05).all()
    assert (compute_feature_tests(X, make_design(labels)).q_values > 0.05).all()


def test_one_mixed_group_does_not_discard_other_samples():
    labels = np.arange(40) % 2
    X = np.random.default_rng(0).normal(2 * labels[:, None], size=(40, 5))
    groups = np.maximum(np.arange(40) - 1, 0)
    assert (compute_feature_tests(X, make_design(labels, groups)).q_values < 0.001).all()


def test_copies_of_rows_change_nothing():
    labels = np.arange(20) % 2
    X = np.random.default_rng(0).normal(size=(20, 50))
    groups = np.repeat(np.arange(20), 3)
    tests = compute_feature_tests(X[groups], make_design(labels[groups], groups))
    assert_allclose(tests, compute_feature_tests(X, make_design(labels)), atol=1e-9)


def test_nuisance_matches_nested_least_squares_models():
    rng = np.random.default_rng(0)
    labels = np.arange(45) % 3
    batch_indicators = np.eye(3)[rng.integers(3, size=45)]
    run_order = rng.permutation(45)
    X = rng.normal(labels[:, None] + 0.1 * run_order[:, None], size=(45, 20))
    timestamps = 1.7e12 + 1000.0 * run_order
    nuisance = np.column_stack([batch_indicators, timestamps, np.full(45, 0.1)])
    tests = compute_feature_tests(X, make_design(labels), nuisance)

    reduced_model = np.column_stack([batch_indicators, run_order])
    full_model = np.column_stack([reduced_model, np.eye(3)[labels, 1:]])
    scores = compute_normal_scores(X)
    reduced_error, full_error = (np.linalg.lstsq(model, scores)[1] for model in (reduced_model, full_model))
    expected_statistics = ((reduced_error - full_error) / 2) / (full_error / (45 - 6))
    assert_allclose(tests.statistics, expected_statistics)
    assert_allclose(np.median(tests.p_values / stats.f.sf(expected_statistics, 2, 45 - 6)), 1)


def test_untestable_features_have_p_value_one():
    labels = np.arange(20) % 2
    X = np.column_stack([np.full(20, 0.3), labels])
    assert_allclose(compute_feature_tests(X, make_design(labels)).p_values, [1, 0], atol=1e-12)
    assert compute_feature_tests(X, make_design(labels), 3.0 * labels[:, None]).p_values.tolist() == [1, 1]


def simulate_null(kind, rng):
    """Return the arguments of `compute_feature_tests` for data in which no feature depends on the class."""
    rows = np.arange(60)
    noise = rng.normal(size=(60, 200))
    match kind:
        case "skewed":
            return np.exp(2 * noise), make_design(rows % 3)
        case "sparse_with_small_class":
            return np.exp(noise) * (rng.random(noise.shape) < 0.03), make_design(rows < 3)
        case "tiny":
            return noise[:8, :5], make_design(rows[:8] % 2)
        case "replicates":
            return noise[rows // 3] + 0.2 * rng.normal(size=noise.shape), make_design(rows // 30, rows // 3)
        case "partly_paired":
            groups = np.where(rows < 30, rows // 2, rows - 15)
            return noise[groups] + 0.3 * rng.normal(size=noise.shape), make_design(rows % 2, groups)
        case "drift":
            return noise + np.outer(rows / 30, rng.normal(size=200)), make_design(rows // 30), rows[:, None]


@pytest.mark.parametrize("kind", ["skewed", "sparse_with_small_class", "tiny", "replicates", "partly_paired", "drift"])
def test_null_data_seldom_give_a_discovery(kind):
    rng = np.random.default_rng(0)
    has_discovery = [compute_feature_tests(*simulate_null(kind, rng)).q_values.min() <= 0.05 for _ in range(100)]
    assert np.mean(has_discovery) <= 0.1


def test_real_markers_are_found_with_few_false_discoveries():
    rng = np.random.default_rng(0)
    labels = np.arange(80) % 2
    is_marker = np.arange(1000) < 10
    false_fractions, powers = [], []
    for _ in range(20):
        X = rng.lognormal(1.2 * np.outer(labels, is_marker))
        is_significant = compute_feature_tests(X, make_design(labels)).q_values <= 0.05
        false_fractions.append(np.mean(~is_marker[is_significant]))
        powers.append(is_significant[is_marker].mean())
    assert np.mean(false_fractions) < 0.09
    assert np.mean(powers) > 0.85
