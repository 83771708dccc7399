"""The limits on single values."""

import numpy as np
import pandas as pd
import pytest

from decisionplane.rejection.column_limits import fit_column_limits
from decisionplane.rejection.domain import fit_domain
from tests.helpers.studies import run_single_repeat_study


def make_table(row_count, column_count, log_deviation, seed):
    """Return X and y, with an effect in column 3. The values are log-normal unless `log_deviation` is 0."""
    y = np.arange(row_count) % 2
    X = np.random.default_rng(seed).normal(size=(row_count, column_count))
    X[:, 3] += 2 * y
    return np.exp(log_deviation * X) if log_deviation else X, y


@pytest.mark.parametrize(
    ("row_count", "column_count", "log_deviation"),
    [(40, 6, 0), (200, 50, 0), (40, 1000, 0), (100, 300, 0.3), (100, 300, 1), (100, 300, 2), (1200, 30, 1)],
)
def test_domain_rejects_ten_deviations_in_an_informative_column_but_few_ordinary_rows(
    row_count, column_count, log_deviation
):
    fractions = []
    for seed in range(5):
        X, y = make_table(row_count + 200, column_count, log_deviation, seed)
        domain = fit_domain(X[:row_count], groups=None, labels_and_class_count=(y[:row_count], 2))
        shift = 10 * X[:row_count, 3].std() * (np.arange(column_count) == 3)
        test_tables = X[row_count:], X[row_count:] + shift, X[row_count:] - shift
        fractions.append([np.mean(domain.compute_position(rows).relative_domain_distance > 1) for rows in test_tables])
    ordinary, raised, lowered = np.mean(fractions, axis=0)
    assert ordinary <= 0.05
    assert min(raised, lowered) >= 0.95


def test_limits_of_gaussian_classes_lie_five_deviations_beyond_the_class_means():
    X, y = make_table(4000, 4, log_deviation=0, seed=0)
    limits = fit_column_limits(X, y, folds=np.arange(4000) // 1000, outside_fraction=0.02)
    assert limits.centre == pytest.approx([0, 0, 0, 1], abs=0.1)
    assert 1 / limits.inverse_radii == pytest.approx([5, 5, 5, 6], abs=0.2)


def test_one_training_typo_does_not_loosen_the_other_columns():
    X, y = make_table(100, 40, log_deviation=0, seed=0)
    X[0, 7] = 1e4
    limits = fit_column_limits(X, y, folds=np.arange(100) // 25, outside_fraction=0.02)
    assert np.delete(1 / limits.inverse_radii, 7).max() < 15


def test_study_names_the_extreme_column():
    X, y = make_table(120, 30, log_deviation=0, seed=0)
    frame = pd.DataFrame(X).add_prefix("analyte\\")
    model = run_single_repeat_study(frame, y, method="centroid").model
    frame["analyte\\3"] += 14
    assessment = model.assess(frame)
    assert set(assessment.status) == {"outside_domain"}
    assert set(assessment.reason) == {"its value in analyte\\3 is far out of range"}
