"""Fitting of the applicability domain."""

import json
from itertools import permutations

import numpy as np
import pandas as pd
import pytest

from decisionplane.model.codec import decode_component, encode_component
from decisionplane.rejection.domain import compute_held_out_distances, fit_distances, fit_domain
from tests.helpers.public_tables import read_shared_frame
from tests.helpers.synthetic_data import make_replicates, make_spectra

MIR_TABLES = ["coffee_mir", "meats_mir", "olive_oil_mir", "strawberry_mir"]
PUBLIC_TABLES = [
    *MIR_TABLES,
    "breast_cancer_wisconsin",
    "bupa",
    "enose_qcm_alcohol",
    "glass",
    "heart_cleveland",
    "ionosphere",
    "letter",
    "magic_gamma",
    "phenyl_ms",
    "pima",
    "qsar_biodeg",
    "sacurine",
    "sonar",
]
FOLD_COUNT = 5
# Each function takes a random generator and a number of rows n, and returns a table.
GENERATORS = {
    "bits": lambda rng, n: 1.0 * (rng.random((n, 400)) < rng.beta(0.15, 3, 400)),
    "peaks": lambda rng, n: (rng.random((n, 300)) < rng.beta(0.15, 3, 300)) * rng.lognormal(3, 1.5, (n, 300)),
    "intensities": lambda rng, n: rng.lognormal(8, 2, 80) * rng.lognormal(0, 1.5, (n, 80)),
    "offset": lambda rng, n: 1e8 + rng.normal(size=(n, 10)),
    "tiny units": lambda rng, n: 1e-9 * rng.normal(5, 1, (n, 10)),
    "one column": lambda rng, n: rng.normal(5, 1, (n, 1)),
    "outliers": lambda rng, n: rng.normal(5, 1, (n, 10)) * np.r_[100, 1e4, 0, np.ones(n - 3)][:, None],
}


def draw_normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def compute_outside_fraction(domain, X):
    return np.mean(domain.compute_position(X).relative_domain_distance > 1)


def simulate_outside_fractions(generate_table, row_count, make_test_tables, run_count=10):
    """Return the fraction of each test table that is outside a domain, averaged over `run_count` random tables.

    Each domain is fitted to `row_count` rows. `make_test_tables` receives 300 further rows of the same table.
    """
    fractions = []
    for seed in range(run_count):
        X = generate_table(np.random.default_rng(seed), row_count + 300)
        domain = fit_domain(X[:row_count], groups=None)
        fractions.append([compute_outside_fraction(domain, X_test) for X_test in make_test_tables(X[row_count:])])
    return np.mean(fractions, axis=0)


def compute_distances_by_svd(X_train, X_test, axis_count):
    """Return T2 and Q of `X_test` from an exact SVD, for positive columns and no trimming."""
    column_max = X_train.max(axis=0)
    log_train = np.arcsinh(10 * X_train / column_max)
    log_test = np.arcsinh(10 * X_test / column_max)
    means = log_train.mean(axis=0)
    widths = np.ptp(log_train, axis=0)
    train = (log_train - means) / widths
    test = (log_test - means) / widths
    weighted_train = train * (train**2).sum(axis=1, keepdims=True)
    axes = np.linalg.svd(weighted_train, full_matrices=False).Vh[:axis_count]
    train_scores = train @ axes.T
    scores = test @ axes.T
    scaled_scores = (2 * scores - train_scores.min(axis=0) - train_scores.max(axis=0)) / np.ptp(train_scores, axis=0)
    excess = np.sort(abs(test - test.clip(train.min(axis=0) - 0.1, train.max(axis=0) + 0.1)))
    q_factor = 1 + excess[:, -1] ** 2 + 100 * (excess[:, :-1] > 0).sum(axis=1) / test.shape[1]
    t2 = (scaled_scores**2).sum(axis=1)
    q = ((test - scores @ axes) ** 2).sum(axis=1) * q_factor
    return np.column_stack([t2, q])


def iterate_grouped_splits(name):
    """Yield X, the mask of held-out rows and the groups of the training rows, for each fold of a public table."""
    frame, _, table = read_shared_frame(name)
    groups = pd.factorize(table["group"])[0] if "group" in table else np.arange(len(table))
    folds = np.random.default_rng(0).permutation(groups.max() + 1)[groups] % FOLD_COUNT
    for fold in range(FOLD_COUNT):
        yield frame.to_numpy(float), folds == fold, groups[folds != fold]


@pytest.mark.parametrize("column_count", [12, 150])
def test_held_out_distances_match_an_svd_without_the_fold(column_count):
    X = 50 + draw_normal(60, 3) @ draw_normal(3, column_count, seed=1) + 0.02 * draw_normal(60, column_count, seed=2)
    folds = np.arange(60) % 4
    distances = compute_held_out_distances(X, folds, axis_count=3, trim_fraction=0.0)
    for fold in range(4):
        expected = compute_distances_by_svd(X[folds != fold], X[folds == fold], axis_count=3)
        assert distances[folds == fold] == pytest.approx(expected, rel=1e-3)
    shifted_distances = fit_distances(X, axis_count=3, trim_fraction=0.0).transform(X + 1)
    assert shifted_distances == pytest.approx(compute_distances_by_svd(X, X + 1, axis_count=3), rel=1e-3)


@pytest.mark.parametrize(
    ("row_count", "column_count", "min_fraction", "max_fraction"),
    [(3000, 1, 0.01, 0.03), (3000, 6, 0.01, 0.03), (1000, 60, 0.01, 0.03), (30, 200, 0, 0.04), (12, 20, 0, 0.04)],
)
def test_domain_rejects_the_default_fraction_of_gaussian_rows(row_count, column_count, min_fraction, max_fraction):
    (fraction,) = simulate_outside_fractions(
        lambda rng, n: rng.normal(size=(n, column_count)), row_count, lambda X: [X]
    )
    assert min_fraction <= fraction <= max_fraction


@pytest.mark.parametrize("outside_fraction", [0.005, 0.05])
def test_domain_rejects_the_requested_fraction(outside_fraction):
    domain = fit_domain(draw_normal(4000, 10), groups=None, outside_fraction=outside_fraction)
    actual = compute_outside_fraction(domain, draw_normal(20_000, 10, seed=1))
    assert actual == pytest.approx(outside_fraction, rel=0.5)


@pytest.mark.parametrize("kind", GENERATORS)
def test_domain_separates_non_gaussian_tables_from_other_units_and_noise(kind):
    in_distribution, *out_of_distribution = simulate_outside_fractions(
        GENERATORS[kind], 120, lambda X: (X, 100 * X, X / 100, draw_normal(*X.shape)), run_count=5
    )
    assert in_distribution <= 0.05
    assert min(out_of_distribution) >= 0.95


@pytest.mark.parametrize("row_count", [4, 6, 9, 10, 12])
@pytest.mark.parametrize("column_count", [1, 5, 100])
def test_domain_of_a_tiny_table_accepts_new_rows_and_rejects_other_units(row_count, column_count):
    in_distribution, rescaled = simulate_outside_fractions(
        lambda rng, n: rng.normal(5, 1, (n, column_count)), row_count, lambda X: (X, 100 * X), run_count=20
    )
    assert in_distribution <= 0.08
    assert rescaled >= 0.99


@pytest.mark.parametrize(("column_count", "shifted_count"), [(2, 2), (6, 1), (10, 10), (100, 100)])
def test_domain_includes_a_small_distant_class(column_count, shifted_count):
    shift = 30.0 * (np.arange(column_count) < shifted_count)

    def generate_table(rng, row_count):
        is_minority = np.arange(row_count) < 10
        return rng.normal(size=(row_count, column_count)) + shift * is_minority[:, None]

    majority_fraction, minority_fraction = simulate_outside_fractions(generate_table, 200, lambda X: (X, X + shift))
    assert majority_fraction <= 0.03
    assert minority_fraction <= 0.08


@pytest.mark.parametrize("kind", ["bits", "peaks", "intensities"])
def test_domain_includes_the_training_rows_of_a_wide_table(kind):
    X = GENERATORS[kind](np.random.default_rng(0), 300)
    assert compute_outside_fraction(fit_domain(X, groups=None), X) <= 0.05


def test_domain_excludes_one_extreme_value_among_many_columns():
    domain = fit_domain(draw_normal(200, 300), groups=None)
    X_test = draw_normal(100, 300, seed=1) + 100 * np.eye(100, 300)
    assert compute_outside_fraction(domain, X_test) >= 0.95


def test_fit_domain_holds_out_replicates_together():
    X, _, groups = make_replicates(draw_normal(30, 200), np.zeros(30), replicate_count=4, noise_std=0.05)
    X_test = draw_normal(300, 200, seed=1)
    ungrouped_domain = fit_domain(X, groups=None)
    assert compute_outside_fraction(fit_domain(X, groups=1000 - 7 * groups), X_test) <= 0.05
    assert compute_outside_fraction(ungrouped_domain, X_test) > 0.2
    assert encode_component(fit_domain(X, groups=np.zeros_like(groups))) == encode_component(ungrouped_domain)


@pytest.mark.parametrize("value", [0.0, 0.3, -7e5])
@pytest.mark.parametrize("varying_count", [0, 1, 12, 300])
def test_domain_tolerates_only_rounding_in_a_constant_column(value, varying_count):
    domain = fit_domain(np.c_[draw_normal(80, varying_count), np.full(80, value)], groups=None)
    X_test = np.c_[np.full((3, varying_count), 0.5), [value, value * (1 + 1e-7) + 1e-12, 20 * value + 200]]
    assert (domain.compute_position(X_test).relative_domain_distance > 1).tolist() == [False, False, True]


def test_domain_is_invariant_to_the_units_and_order_of_columns():
    X = np.exp(draw_normal(140, 20))
    factors = -np.exp(5 * draw_normal(20, seed=1))
    transformed = (X * factors)[:, ::-1]
    expected = fit_domain(X[:100], groups=None).compute_position(X[100:])
    actual = fit_domain(transformed[:100], groups=None).compute_position(transformed[100:])
    assert actual.t2 == pytest.approx(expected.t2)
    assert actual.q == pytest.approx(expected.q)


def test_domain_distance_is_computed_per_row_and_is_linear_in_t2_and_q():
    domain = fit_domain(draw_normal(100, 12), groups=None)
    X = 1.3 * draw_normal(1500, 12, seed=1)
    t2, q, _, distances = domain.compute_position(X)
    column_distances = domain.column_limits.compute_ratios(X).max(axis=1) ** 2
    expected = np.maximum((t2 + q) / domain.limit, np.where(column_distances > 1, column_distances, 0))
    assert distances == pytest.approx(expected)
    assert domain.compute_position(X[-1:]).relative_domain_distance == pytest.approx(distances[-1:])
    assert domain.explain_outliers(X[:0]) == []


def test_domain_imputes_medians_and_excludes_overflow():
    X = 5 + draw_normal(60, 8)
    X[::7, 2] = np.nan
    X[:, 5] = np.nan
    domain = fit_domain(X, groups=None)
    medians = np.array([0 if column == 5 else np.nanmedian(X[:, column]) for column in range(8)])
    X_test = np.array([np.full(8, np.nan), medians, np.full(8, 1.7e308)])
    distances = domain.compute_position(X_test).relative_domain_distance
    assert distances[0] == pytest.approx(distances[1])
    assert distances[0] < 1
    assert distances[2] == np.inf


def test_explain_outliers_names_the_cause():
    X = 50 + draw_normal(200, 1) + 0.01 * draw_normal(200, 30, seed=1)
    domain = fit_domain(X, groups=None)
    X_test = 50 * np.array([100, 0.001, 0, 1e200, 1])[:, None] * np.ones(30)
    X_test[-1, ::2] += 1
    assert (domain.compute_position(X_test).relative_domain_distance > 1).all()
    assert domain.explain_outliers(X_test) == [
        "its values are about 100 times the usual size, so check the units",
        "its values are about 1/1,000 of the usual size, so check the units",
        "all its values are zero",
        "its values are far too large, so check the units",
        "it has a pattern that no training sample has",
    ]
    assert fit_domain(X[:, :1], groups=None).explain_outliers(np.array([[54.0], [60.0]])) == [
        "it is an extreme of the usual variation",
        "its value in column 1 is far out of range",
    ]


@pytest.mark.parametrize("column_count", [1, 60])
def test_domain_is_unchanged_by_serialization(column_count):
    X = make_spectra()[0].to_numpy()[:, :column_count]
    domain = fit_domain(X, groups=None)
    loaded = decode_component(json.loads(json.dumps(encode_component(domain), allow_nan=False)))
    expected = np.array(domain.compute_position(1.1 * X))
    assert np.array(loaded.compute_position(1.1 * X)) == pytest.approx(expected, rel=1e-9)


def test_fit_domain_limits_the_loadings_of_a_very_wide_table():
    assert fit_domain(draw_normal(40, 20_000), groups=None).distances.axes.size <= 50_000


@pytest.mark.slow
def test_domain_separates_public_tables_from_other_units_and_noise():
    fractions = []
    for name in PUBLIC_TABLES:
        for X, is_held_out, groups in iterate_grouped_splits(name):
            domain = fit_domain(X[~is_held_out], groups)
            X_test = X[is_held_out]
            noise = draw_normal(100, X.shape[1])
            test_tables = X_test, 100 * X_test, X_test / 100, noise, X.mean() + X.std() * noise
            fractions.append([compute_outside_fraction(domain, table) for table in test_tables])
    fractions_by_table = np.reshape(fractions, (len(PUBLIC_TABLES), FOLD_COUNT, -1)).mean(axis=1)
    assert fractions_by_table[:, 0].mean() <= 0.035
    assert fractions_by_table[:, 1:4].min() >= 0.95
    assert fractions_by_table[:, 4].mean() >= 0.95


def test_domain_excludes_another_material_even_when_rescaled():
    frames = [read_shared_frame(name)[0] for name in MIR_TABLES]
    for train_frame, test_frame in permutations(frames, 2):
        train_axis = train_frame.columns.to_numpy(float)
        test_axis = test_frame.columns.to_numpy(float)
        is_common = (train_axis >= test_axis.min()) & (train_axis <= test_axis.max())
        X = train_frame.to_numpy()[:, is_common]
        X_test = np.array([np.interp(train_axis[is_common], test_axis, row) for row in test_frame.values])
        standardised = (X_test - X_test.mean(axis=1, keepdims=True)) / X_test.std(axis=1, keepdims=True)
        rescaled = X.mean() + X.std(axis=1).mean() * standardised
        domain = fit_domain(X, groups=None)
        assert compute_outside_fraction(domain, X_test) >= 0.95
        assert compute_outside_fraction(domain, rescaled) >= 0.95
