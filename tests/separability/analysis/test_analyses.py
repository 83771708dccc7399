"""The analyses that follow a verdict: margins, variables, complexity and suspect samples."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.svm import SVC

import decisionplane as dp
from tests.helpers.oracles import build_kesler_rows, solve_hinge_with_highs
from tests.helpers.public_tables import IRIS, SETOSA, VERSICOLOR, WDBC, WINE
from tests.helpers.synthetic_data import XOR, make_blobs, make_ill_conditioned_data


def is_separable(X, y):
    """Return whether HiGHS finds a linear machine with a total hinge loss under 1."""
    Z, _ = build_kesler_rows((X - X.mean(axis=0)) / (X.std(axis=0) + 1e-300), y)
    return solve_hinge_with_highs(Z, np.ones(len(Z))) < 1


def test_max_margin_matches_known_value():
    X, y = SETOSA
    result = dp.check_separability(X, y)
    plane = result.widest
    assert plane.margin == pytest.approx(0.81756, abs=1e-5) == plane.bound
    assert plane.support.tolist() == [23, 41, 98]
    assert_allclose(result.margins, y * (X @ plane.coef + plane.intercept))
    assert plane.margin <= np.linalg.norm(X[y > 0].mean(axis=0) - X[y < 0].mean(axis=0)) / 2
    assert (y * (X @ result.coef + result.intercept)).min() / np.linalg.norm(result.coef) <= plane.margin
    assert result.margin_distribution[1].minimum == pytest.approx(plane.margin)
    assert result.margin_distribution[1].median == pytest.approx(np.median(result.margins[y > 0]))


@pytest.mark.parametrize(("scale", "origin"), [(1, 0), (1e-9, 0), (1e12, 0), (1, 1e8)])
@pytest.mark.parametrize("feature_count", [5, 80])
def test_max_margin_matches_libsvm_after_similarity_transform(feature_count, scale, origin):
    X, y = make_blobs(feature_count=feature_count, separation=8)
    expected = 1 / np.linalg.norm(SVC(kernel="linear", C=1e6, tol=1e-9).fit(X, y).coef_)
    rotation, _ = np.linalg.qr(np.random.default_rng(0).normal(size=(feature_count, feature_count)))
    result = dp.check_separability(X @ rotation * scale + origin, y)
    assert result.widest.margin / scale == pytest.approx(expected, rel=1e-5)


def test_max_margin_bound_is_tight_on_unscaled_cancer_data():
    plane = dp.check_separability(*WDBC).widest
    assert 0 < plane.margin <= plane.bound < 1.001 * plane.margin


def test_complexity_matches_known_values():
    assert dp.check_separability(*SETOSA).complexity == (0, 0, 0, 0)
    result = dp.check_separability(*VERSICOLOR)
    assert result.complexity[:2] == pytest.approx((0.010276, 0.02), abs=1e-6)
    assert result.complexity.violation == pytest.approx(5.6)
    assert 0 <= result.complexity.l3 <= 0.04
    assert np.flatnonzero(result.margins < 0).tolist() == sorted(result.suspects)
    assert dp.check_separability(*IRIS).complexity.l1 == pytest.approx(0.010276 / 3, abs=1e-6)


def test_analysis_of_identical_rows_has_no_l1_or_margins():
    result = dp.check_separability(np.ones((4, 2)), [0, 0, 0, 1])
    assert np.isnan(result.complexity.l1)
    assert (result.margins, result.separation, result.rank, result.suspects.tolist()) == (None, "overlap", 0, [3])


def test_variables_exclude_noise_columns():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 12)).round(2)).add_prefix("v")
    y = X.v3 - 2 * X.v7 > 0.105
    result = dp.check_separability(X, y)
    assert (result.variables.names, result.variables.minimal) == (("v3", "v7"), True)
    coefficients = result.variables.coefficient_matrix[1]
    scores = X[["v3", "v7"]] @ coefficients[:2] + coefficients[2]
    assert ((scores > 0) == y).all()


def test_summary_gives_threshold_for_single_variable():
    assert "exactly where [x3] < 2.5" in " ".join(dp.check_separability(*SETOSA).summary().split())


def test_variables_include_category_that_causes_quasi_separation():
    X, y = make_blobs((100, 100), separation=1)
    result = dp.check_separability(np.c_[X, np.arange(200) < 3], y)
    assert (result.separation, result.variables.names) == ("quasi-complete", ("x7",))
    assert result.tied_rows.tolist() == list(range(3, 200))


@pytest.mark.parametrize(("X", "y"), [WINE, WDBC])
def test_variables_are_minimal(X, y):
    columns = dp.check_separability(X, y).variables.columns
    assert is_separable(X[:, columns], y)
    assert not any(is_separable(X[:, np.delete(columns, index)], y) for index in range(len(columns)))


@pytest.mark.parametrize("class_sizes", [(100, 100), (60, 60, 60), (190, 10)])
def test_suspects_are_mislabelled_samples(class_sizes):
    X, y = make_blobs(class_sizes, feature_count=3, separation=12)
    X[[5, 17, -1]] = np.array([X[y == 0].mean(axis=0)] * 2 + [X[y == y[-1]].mean(axis=0)]) + 0.1 * np.eye(3)
    y[[5, 17]] = 1
    y[-1] = 0
    assert sorted(dp.check_separability(X, y).suspects) == [5, 17, len(y) - 1]


@pytest.mark.parametrize(
    ("X", "y"), [VERSICOLOR, IRIS, XOR, *(make_ill_conditioned_data(seed, 70, 3) for seed in range(8))]
)
def test_suspects_are_sufficient_and_minimal(X, y):
    suspects = dp.check_separability(X, y).suspects

    def is_separable_without(rows):
        return len(set(np.delete(y, rows))) == 1 or is_separable(np.delete(X, rows, axis=0), np.delete(y, rows))

    assert is_separable_without(suspects)
    assert not any(is_separable_without(np.delete(suspects, index)) for index in range(len(suspects)))


def test_analysis_ignores_later_changes_to_input_arrays():
    X = SETOSA[0].copy()
    y = SETOSA[1].copy()
    result = dp.check_separability(X, y)
    X *= 2
    y[:5] = -1
    assert pickle.loads(pickle.dumps(result)).widest.margin == pytest.approx(0.81756, abs=1e-5)


def test_chance_of_separation_counts_replicates_once():
    X, y = make_blobs((10, 10), feature_count=15)
    data = dp.Dataset(np.r_[X, X, X], np.tile(y, 3), groups=np.tile(np.arange(20), 3))
    assert dp.check_separability(data).chance_of_separation == dp.chance_of_separation(20, 16)


@pytest.mark.parametrize(("X", "y"), [SETOSA, VERSICOLOR, IRIS, WINE, XOR])
def test_analysis_serialises_to_json(X, y):
    result = dp.check_separability(X, y)
    document = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert (document["coef"] is None) != (document["witness"] is None)
    assert len(document["pairs"]) == len(set(y)) * (len(set(y)) - 1) // 2


@pytest.mark.parametrize(
    ("shape", "positive_count", "replicate_count"),
    [((100, 25), 5, 1), ((200, 20), 1, 1), ((30, 20), 15, 5)],
    ids=["rare", "single", "replicated"],
)
def test_repr_warns_of_chance_separation_in_unbalanced_designs(shape, positive_count, replicate_count):
    X = np.random.default_rng(0).normal(size=shape)
    y = np.arange(shape[0]) < positive_count
    assert "so are random labels" in repr(
        dp.check_separability(X.repeat(replicate_count, axis=0), y.repeat(replicate_count))
    )


def test_summary_warns_of_separation_by_rounding_errors():
    rng = np.random.default_rng(0)
    result = dp.check_separability(rng.normal(size=(50, 3)) @ rng.normal(size=(3, 40)), np.arange(50) % 2)
    assert (result.verdict, result.razor_thin, result.margins) == ("separable", True, None)
    assert result.chance_of_separation > 0.99
    assert "only in the last digits" in result.summary()


@pytest.mark.parametrize("row", [0, 99])
def test_margins_tolerate_instrument_overload_value(row):
    X, y = SETOSA
    X = X.copy()
    X[row, 2] = -9.9e37 * y[row]
    result = dp.check_separability(X, y)
    assert (result.verdict, result.razor_thin) == ("separable", False)
    assert result.margins.min() > 0


@pytest.mark.parametrize("small_value", [1e-160, 1e-310])
def test_analysis_accepts_subnormal_values(small_value):
    result = dp.check_separability([[0, 0], [small_value, 1], [0, 2], [0, 3]], [0, 1, 0, 0])
    assert result.to_dict()["verdict"] == "separable"


def test_separation_of_many_rare_categories_stays_within_budget():
    rng = np.random.default_rng(0)
    X = np.hstack([np.eye(level_count)[rng.integers(level_count, size=300)] for level_count in (5, 20, 40)])
    y = (X @ rng.normal(size=(65, 3)) / 2 + rng.normal(size=(300, 3))).argmax(axis=1)
    assert dp.check_separability(X, y, effort=5).separation == "quasi-complete"


@pytest.mark.parametrize("seed", range(20))
def test_rank_excludes_dependent_columns(seed):
    rng = np.random.default_rng(seed)
    X = np.c_[rng.normal(size=(400, 2)), np.eye(3)[rng.choice(3, 400, p=[0.05, 0.1, 0.85])]]
    X = np.c_[X, X @ rng.normal(size=(5, 3)), np.ones(400)] + rng.choice([0, 100])
    assert dp.check_separability(X, np.arange(400) % 2).rank == 4
