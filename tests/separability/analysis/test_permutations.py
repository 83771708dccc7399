"""The fraction of label permutations that are separable, and the work that its estimate takes."""

import numpy as np
import pytest
from scipy.optimize import linprog

from decisionplane.data.dataset import build_dataset
from decisionplane.numerics.reparametrization import reparametrize_whitened
from decisionplane.separability.analysis import permutations
from decisionplane.separability.budget import WorkBudget
from decisionplane.studies.diagnostics.separability import analyse_study_separability


def is_separable_by_highs(X, labels, n_classes):
    points = np.column_stack([X, np.ones(len(X))])
    indicators = np.eye(n_classes)
    constraints = [
        np.kron(indicators[other] - indicators[label], point)
        for point, label in zip(points, labels, strict=True)
        for other in range(n_classes)
        if other != label
    ]
    objective = np.zeros(len(constraints[0]))
    return linprog(objective, A_ub=constraints, b_ub=-np.ones(len(constraints)), bounds=(None, None)).status == 0


def estimate_in_study(row_count, feature_count, n_classes):
    rng = np.random.default_rng(0)
    labels = np.arange(row_count) % n_classes
    X = rng.normal(size=(row_count, feature_count)) + rng.normal(size=(n_classes, feature_count))[labels]
    return analyse_study_separability(
        build_dataset(X, labels), np.arange(n_classes), labels, np.arange(row_count)
    ).shuffled


@pytest.mark.parametrize(("row_count", "feature_count", "n_classes"), [(18, 8, 2), (21, 7, 3), (24, 6, 5)])
@pytest.mark.parametrize("has_ties", [False, True])
def test_floating_point_search_agrees_with_highs(row_count, feature_count, n_classes, has_ties):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(row_count, feature_count))
    if has_ties:
        X = (2 * X).round()
    operator = reparametrize_whitened(X).sample_operator
    label_vectors = [rng.permutation(np.arange(row_count) % n_classes) for _ in range(20)]
    expected = [is_separable_by_highs(X, labels, n_classes) for labels in label_vectors]
    assert set(expected) == {False, True}
    assert [permutations._is_separable(operator, y, n_classes, WorkBudget(10)) for y in label_vectors] == expected


def test_slow_permutations_stop_once_two_are_separable():
    share, permutation_count = estimate_in_study(100, 20, 10)
    assert permutation_count <= 8
    assert round(share * permutation_count) >= 2


def test_overlapping_pairs_decide_permutations_of_many_classes():
    share, permutation_count = estimate_in_study(150, 15, 10)
    assert share == 0
    assert permutation_count >= 19


@pytest.mark.slow
def test_bound_replaces_permutations_beyond_budget():
    assert estimate_in_study(300, 20, 30) == (1.0, 0)
