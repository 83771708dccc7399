"""The search for one feature that alone gives nearly the whole accuracy."""

from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
import pytest

from decisionplane.report.html import render_report
from decisionplane.studies.diagnostics.single_feature import _fit_interval_rule, find_dominant_feature
from tests.helpers.public_tables import IRIS
from tests.helpers.studies import run_single_repeat_study
from tests.helpers.synthetic_data import make_blobs, make_spectra

OPTIONS = {"method": "lda", "recipe": "autoscale", "groups": "none"}


def get_summary(result):
    return " ".join(repr(result).split())


@pytest.mark.parametrize("seed", range(10))
def test_interval_rule_is_as_accurate_as_exhaustive_search(seed):
    rng = np.random.default_rng(seed)
    values = rng.integers(8, size=30).astype(float)
    labels = rng.integers(3, size=30)
    weights = np.eye(3)[labels] / 30
    rule = _fit_interval_rule(0, values, weights)
    expected_accuracy = max(
        sum(weights[np.searchsorted(cuts, values) == index].sum(axis=0).max() for index in range(len(cuts) + 1))
        for cuts in combinations_with_replacement(np.arange(9) - 0.5, len(rule.thresholds))
    )
    assert rule.training_accuracy == pytest.approx(expected_accuracy)
    assert np.mean(rule.predict_labels(values[:, None]) == labels) == pytest.approx(expected_accuracy)


@pytest.mark.parametrize(
    ("kind", "class_count"), [("skewed", 2), ("skewed", 6), ("blank", 2), ("middle", 2), ("unordered", 4)]
)
def test_leaked_outcome_is_named(kind, class_count):
    X, y = make_blobs([30] * class_count, feature_count=40, separation=3.5)
    rng = np.random.default_rng(1)
    jitter = rng.uniform(0, 0.9, len(y))
    leak = {
        "skewed": 1000 ** (y + jitter),
        "blank": np.where(y == 1, jitter, np.nan),
        "middle": y * rng.choice([-1, 1], len(y)) + jitter,
        "unordered": 3 * y % class_count + jitter,
    }[kind]
    result = run_single_repeat_study(pd.DataFrame(X).add_prefix("peak").assign(potency=leak), y, **OPTIONS)
    feature = find_dominant_feature(result)
    assert (feature.name, feature.runner_up) == ("potency", None)
    assert feature.balanced_accuracy > 0.9
    assert "'potency' alone gives" in get_summary(result)
    assert "not derived from the class" in render_report(result).partition("</header>")[0]


def test_effect_spread_over_many_features_is_not_reported():
    y = np.arange(80) % 2
    result = run_single_repeat_study(np.random.default_rng(0).normal(0.7 * y[:, None], size=(80, 40)), y, **OPTIONS)
    assert result.verdict == "supported"
    assert "alone gives" not in get_summary(result)


def test_feature_that_fits_by_chance_is_not_reported():
    y = np.arange(16) % 2
    rng = np.random.default_rng(0)
    X = rng.normal(0.25 * y[:, None], size=(16, 5000))
    separates_training_rows = X[y == 1].min(axis=0) > X[y == 0].max(axis=0)
    result = run_single_repeat_study(X, y, **OPTIONS)
    assert separates_training_rows.any()
    assert result.verdict == "supported"
    assert find_dominant_feature(result) is None


def test_study_at_chance_names_no_feature():
    result = run_single_repeat_study(*make_blobs(separation=0), **OPTIONS)
    assert result.verdict == "chance"
    assert find_dominant_feature(result) is None


def test_equally_good_features_are_reported_as_usual():
    result = run_single_repeat_study(*IRIS, **OPTIONS)
    feature = find_dominant_feature(result)
    assert {feature.name, feature.runner_up} == {"x3", "x4"}
    assert "That is usual for a strong difference" in get_summary(result)


def test_band_of_spectrum_is_reported_as_usual():
    X, y = make_spectra()
    X += 5 * np.outer(y, np.exp(-(((np.arange(60) - 30) / 4) ** 2)))
    summary = get_summary(run_single_repeat_study(X, y, **OPTIONS))
    assert "as is usual when a whole band differs" in summary
    assert "leave it out" not in summary
