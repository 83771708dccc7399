"""Cover's probability that random labels are separable."""

import pytest
from scipy.stats import binom

import decisionplane as dp


@pytest.mark.parametrize(
    ("sample_count", "parameter_count", "expected"),
    [(5, 5, 1), (20, 501, 1), (14, 7, 0.5), (4, 3, 0.875), (30, 10, 0.0307142)],
)
def test_chance_of_separation_matches_cover_counts(sample_count, parameter_count, expected):
    assert dp.chance_of_separation(sample_count, parameter_count) == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize(("sample_count", "parameter_count"), [(6, 1), (600, 250), (20_000, 9_900), (900, 12)])
def test_chance_of_separation_matches_binomial_distribution(sample_count, parameter_count):
    expected = binom.cdf(parameter_count - 1, sample_count - 1, 0.5)
    assert dp.chance_of_separation(sample_count, parameter_count) == pytest.approx(expected, rel=1e-8)
