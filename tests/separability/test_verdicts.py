"""Verdicts and their proofs, compared with results that are published or known by construction."""

from fractions import Fraction
from itertools import combinations, product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import linprog

import decisionplane as dp
from tests.helpers.markers import mark_slow_except
from tests.helpers.oracles import build_kesler_rows, compute_exact_margins, solve_hinge_with_highs
from tests.helpers.public_tables import IRIS, SETOSA, VERSICOLOR, WDBC, WINE, read_shared_frame
from tests.helpers.separability_cases import make_case
from tests.helpers.synthetic_data import XOR, make_blobs, make_ill_conditioned_data

TABLE_NAMES = (
    "breast_cancer_wisconsin bupa coffee_mir enose_qcm_alcohol glass heart_cleveland ionosphere letter magic_gamma "
    "meats_mir olive_oil_mir phenyl_ms pima qsar_biodeg sacurine sonar strawberry_mir"
)


def make_column(*values):
    return np.array(values, dtype=float)[:, None]


def collapse_whitespace(text):
    return " ".join(text.split())


def make_narrow_gap_data(seed, gap, row_count=60, feature_count=3):
    """Return classes on either side of a rotated plane, with a third of each class at the distance `gap` from it."""
    rng = np.random.default_rng(seed)
    y = np.arange(row_count) % 2
    X = rng.normal(size=(row_count, feature_count))
    X[:, 0] = (2 * y - 1) * np.where(np.arange(row_count) < row_count / 3, gap, 0.1 + np.abs(X[:, 0]))
    rotation, _ = np.linalg.qr(rng.normal(size=(feature_count, feature_count)))
    return X @ rotation, y


def find_strict_constraints_with_highs(Z):
    """Return u from the linear program max sum(u) with Z v >= u and 0 <= u <= 1. It is 0 exactly for tied rows."""
    constraint_count, unknown_count = Z.shape
    solution = linprog(
        np.r_[np.zeros(unknown_count), -np.ones(constraint_count)],
        A_ub=np.c_[-Z, np.eye(constraint_count)],
        b_ub=np.zeros(constraint_count),
        bounds=[(None, None)] * unknown_count + [(0, 1)] * constraint_count,
    )
    return solution.x[unknown_count:]


@pytest.fixture
def check_and_verify(tmp_path):
    """Return a version of `check_separability` that also asserts that the certificate holds."""

    def run_check(X, y):
        result = dp.check_separability(X, y)
        result.save(tmp_path / "certificate.json")
        assert dp.verify_certificate(tmp_path / "certificate.json", X, y)
        return result

    return run_check


@pytest.mark.parametrize("seed", mark_slow_except(range(350), range(70)))
def test_verdict_matches_constructed_edge_cases(seed, check_and_verify):
    X, y, expected_verdict, expected_separation = make_case(seed)
    result = check_and_verify(X, y)
    assert result.verdict == expected_verdict
    assert expected_separation is None or result.separation == expected_separation


@pytest.mark.parametrize("seed", range(24))
def test_separation_matches_linear_program(seed):
    X, y = make_ill_conditioned_data(seed, 60, 6)
    X = X[:, :5]  # A dependent column would hold rounding errors that are below the tolerance of HiGHS.
    if seed % 4 == 0:
        X = X.round()[:, :3]
        y = np.digitize(X[:, 0] + y, [0.5, 1.5])
    Z, _ = build_kesler_rows(X.round(6), y)
    u = find_strict_constraints_with_highs(Z)
    result = dp.check_separability(X.round(6), y)
    assert result.separation == {0: "overlap", len(Z): "complete"}.get(round(u.sum()), "quasi-complete")
    assert_array_equal(result.tied_rows, np.flatnonzero((u < 0.5).reshape(len(y), -1).any(axis=1)))


@pytest.mark.parametrize(
    ("X", "y", "separation", "untied_row_count"),
    [
        (*SETOSA, "complete", 100),
        (*WDBC, "complete", 569),
        (*VERSICOLOR, "overlap", 0),
        (*XOR, "overlap", 0),
        (make_column(0, 1, 1, 2), [0, 0, 1, 1], "quasi-complete", 2),
    ],
)
def test_separation_matches_known_cases(X, y, separation, untied_row_count, check_and_verify):
    result = check_and_verify(X, y)
    assert result.verdict == ("separable" if separation == "complete" else "not_separable")
    assert result.separation == separation
    assert len(X) - len(result.tied_rows) == untied_row_count


def test_witness_point_of_xor_is_origin():
    witness = dp.check_separability(*XOR).witness
    assert_allclose(witness.point, 0, atol=1e-15)
    assert_allclose(witness.weights, 0.5)


def test_witness_has_few_samples_with_equal_weighted_means():
    X, y = VERSICOLOR
    witness = dp.check_separability(X, y).witness
    assert len(witness.rows) <= 6
    for label in (-1, 1):
        in_class = witness.classes == label
        assert_array_equal(y[witness.rows[in_class]], label)
        assert witness.weights[in_class].sum() == pytest.approx(1)
        assert_allclose(witness.weights[in_class] @ X[witness.rows[in_class]], witness.point)


@pytest.mark.parametrize(("X", "y"), [SETOSA, VERSICOLOR, WINE, IRIS])
def test_verdict_is_invariant_to_affine_maps_and_duplicates(X, y):
    rng = np.random.default_rng(0)
    feature_count = X.shape[1]
    X_mapped = X @ rng.normal(size=(feature_count, feature_count)) + rng.normal(size=feature_count)
    assert dp.check_separability(np.r_[X_mapped, X_mapped], np.r_[y, y]).verdict == dp.check_separability(X, y).verdict


def test_verdicts_on_six_points_match_cover_count():
    X = np.random.default_rng(0).normal(size=(6, 2))
    two_class_labels = [y for y in product((0, 1), repeat=6) if 0 < sum(y) < 6]
    assert 2 + sum(dp.check_separability(X, y).verdict == "separable" for y in two_class_labels) == 32


def test_multiclass_verdict_is_distinct_from_pairs_and_one_versus_rest(check_and_verify):
    wine = check_and_verify(*WINE)
    assert set(wine.against_rest.values()) == {wine.verdict} == {"separable"}
    assert_array_equal((WINE[0] @ wine.coef.T + wine.intercept).argmax(axis=1), WINE[1])

    iris = check_and_verify(*IRIS)
    assert iris.verdict == "not_separable"
    assert [pair.verdict for pair in iris.pairs] == ["separable", "separable", "not_separable"]
    assert iris.against_rest == {0: "separable", 1: "not_separable", 2: "not_separable"}

    collinear = check_and_verify(make_column(0, 1, 2), [0, 1, 2])
    assert (collinear.verdict, collinear.against_rest[1]) == ("separable", "not_separable")


def test_multiclass_verdict_can_fail_with_all_pairs_separable(check_and_verify):
    rotations = np.exp(2j * np.pi * np.arange(3) / 3)
    points = np.outer(rotations, [1 - 1.5j, 1 + 30j]).ravel()
    X = np.c_[points.real, points.imag].round(2)
    y = np.repeat([0, 1, 2], 2)
    assert solve_hinge_with_highs(build_kesler_rows(X, y)[0], np.ones(12)) > 1
    result = check_and_verify(X, y)
    assert {pair.verdict for pair in result.pairs} == {"separable"}
    assert (result.verdict, result.witness.point) == ("not_separable", None)


@pytest.mark.slow
@pytest.mark.parametrize("name", TABLE_NAMES.split())
def test_verdict_is_decided_for_every_pair_of_public_tables(name, check_and_verify):
    frame, y, _ = read_shared_frame(name)
    X = frame.to_numpy()
    assert check_and_verify(X, y).verdict != "undecided"
    for pair in combinations(np.unique(y), 2):
        in_pair = np.isin(y, pair)
        assert dp.check_separability(X[in_pair], y[in_pair]).verdict != "undecided"


def test_verdict_on_sonar_matches_published_result():
    X, y, _ = read_shared_frame("sonar")
    result = dp.check_separability(X, y)
    assert min(compute_exact_margins(result, X.to_numpy(), y)) > 0
    assert result.chance_of_separation < 1e-6


def test_witness_names_conflicting_strawberry_spectra():
    X, y, _ = read_shared_frame("strawberry_mir")
    assert dp.check_separability(X, y).witness.names.tolist() == [366, 844]


@pytest.mark.parametrize("kind", ["low rank", "closed", "closed and rounded", "one-hot", "integer"])
@pytest.mark.parametrize("shape", [(25, 40), (70, 40), (400, 40)])
def test_separation_is_decided_for_degenerate_tables(kind, shape, check_and_verify):
    rng = np.random.default_rng(1)
    row_count, feature_count = shape
    amounts = rng.random(shape)
    tables = {
        "low rank": rng.normal(size=(row_count, 4)) @ rng.normal(size=(4, feature_count)),
        "closed": 100 * amounts / amounts.sum(axis=1, keepdims=True),
        "closed and rounded": rng.multinomial(1000, np.ones(feature_count) / feature_count, row_count) / 10,
        "one-hot": np.hstack([np.eye(4)[rng.integers(4, size=row_count)] for _ in range(feature_count // 4)]),
        "integer": rng.poisson(0.3, shape),
    }
    assert check_and_verify(tables[kind], rng.integers(2, size=row_count)).separation is not None


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("gap", [1e-3, 1e-7, 1e-9, 1e-12])
def test_verdict_resolves_narrow_gaps(gap, seed):
    X, y = make_narrow_gap_data(seed, gap)
    result = dp.check_separability(X, y)
    assert result.verdict == "separable"
    assert min(compute_exact_margins(result, X, y)) > 0


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("scale", "origin"),
    [(1e-9, 0), ([1e-9, 1, 1e9], 0), (1, 1e3), (1, 1e9), (1, 1e12), (1e15, 0), (1e40, 1e42), (1e-290, 0)],
)
def test_verdict_is_invariant_to_extreme_scales_and_origins(scale, origin, seed, check_and_verify):
    X, y = make_narrow_gap_data(seed, 0.05)
    X_scaled = X * scale + origin
    assert min(compute_exact_margins(check_and_verify(X_scaled, y), X_scaled, y)) > 0
    y[-1] = 1 - y[-1]
    assert check_and_verify(X_scaled, y).verdict == dp.check_separability(X, y).verdict


def test_plane_allows_either_sign_of_weight_and_intercept():
    for y in ([0, 0, 1, 1], [1, 1, 0, 0]):
        result = dp.check_separability(make_column(1, 2, 3, 4), y)
        assert 2 < -result.intercept / result.coef[0] < 3


def test_witness_names_equal_rows_with_different_labels():
    X, y = make_blobs(separation=12)
    X[31] = X[4]
    result = dp.check_separability(X, y)
    assert result.witness.rows.tolist() == result.conflicts[0].tolist() == [4, 31]
    assert "'5', '32' have the same values" in collapse_whitespace(repr(result))


def test_separation_of_touching_hulls_is_quasi_complete():
    result = dp.check_separability(make_column(1, 2, 3, 3, 4, 5), [0, 0, 0, 1, 1, 1])
    assert (result.verdict, result.separation) == ("not_separable", "quasi-complete")


def test_verdict_on_wide_noise_is_separable_with_warning():
    result = dp.check_separability(np.random.default_rng(0).normal(size=(20, 500)), np.arange(20) % 2)
    assert (result.verdict, result.chance_of_separation, result.samples_per_feature) == ("separable", 1, 0.04)
    assert "so are random labels" in repr(result)


def test_verdict_uses_shortest_decimals(check_and_verify):
    # As decimals, the middle point lies on the line through the others. As binary fractions, it does not.
    X = np.array([[0.1, 0.7], [0.2, 0.8], [0.3, 0.9]])
    y = [0, 1, 0]
    assert Fraction(X[0, 0]) + Fraction(X[2, 0]) != 2 * Fraction(X[1, 0])
    assert check_and_verify(X, y).verdict == "not_separable"
    X[1, 0] = np.nextafter(0.2, 1)
    assert "last digits" in collapse_whitespace(repr(check_and_verify(X, y)))


@pytest.mark.parametrize("seed", mark_slow_except(range(12), range(1, 4)))
@pytest.mark.parametrize("shape", [(200, 8), (30, 60)])
def test_analysis_of_sparse_table_matches_dense(shape, seed, check_and_verify):
    X, y = make_ill_conditioned_data(seed, *shape)
    X = np.where(np.abs(X) < 0.7, 0, X).round(3)
    if seed % 3 == 0:
        X[-1] = X[0]
    if seed % 4 == 0:
        y[-1] = 2
    result = check_and_verify(sparse.coo_matrix(X), y)
    expected = dp.check_separability(X, y)
    assert (result.verdict, result.separation) == (expected.verdict, expected.separation)
    assert result.rank >= expected.rank
    assert result.independent_samples == expected.independent_samples
    assert result.to_dict()["complexity"]["violation"] == pytest.approx(expected.complexity.violation, rel=1e-6)


def test_verdict_is_undecided_when_budget_is_exceeded(tmp_path):
    result = dp.check_separability(*WDBC, effort=1e-9)
    assert (result.verdict, result.coef, result.witness, result.separation) == ("undecided", None, None, None)
    assert "says nothing either way" in collapse_whitespace(result.summary())
    with pytest.raises(dp.InputError, match="no certificate"):
        result.save(tmp_path / "certificate.json")


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (make_column(1, np.nan, 3), [0, 1, 1], "sample '2' has no value for 'x1'"),
        (make_column(1, 2, -np.inf), [0, 1, 1], "sample '3' has the value -inf"),
        (make_column(1, 2), [1, 1], "only one class"),
        (make_column(1, 2), None, "labels are needed"),
        (np.array([[2**60], [2**60 + 1]]), [0, 1], "more digits"),
        ([[2**60], [2**60 + 1]], [0, 1], "more digits"),
        (sparse.eye(10_001), np.arange(10_001) % 2, "at most 10,000"),
    ],
)
def test_check_separability_rejects_invalid_input(X, y, message):
    with pytest.raises(dp.InputError, match=message):
        dp.check_separability(X, y)
