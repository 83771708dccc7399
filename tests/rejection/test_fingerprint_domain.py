"""The applicability domain of binary fingerprints."""

import json

import numpy as np
import pandas as pd
import pytest

from decisionplane.data.molecules import DEFAULT_FINGERPRINT, Molecules
from decisionplane.model.codec import decode_component, encode_component
from decisionplane.rejection.fingerprint_domain import fit_fingerprint_domain
from decisionplane.report.figures.rejection import plot_applicability_domain
from tests.helpers.public_tables import SHARED_DIRECTORY, get_shared_table_path
from tests.helpers.studies import run_single_repeat_study

BIT_COUNT = 512
UNRELATED_SMILES = ["OCC1OC(O)C(O)C(O)C1O", "OC(=O)" + "C(F)(F)" * 7 + "F", "C" * 16, "CCO"]


def make_series_fingerprints(row_count, seed=0, scaffold_seed=0):
    """Return rows that each have the 30 bits of one of five scaffolds, and about five random bits."""
    scaffolds = np.random.default_rng(scaffold_seed).permuted(np.tile(np.arange(BIT_COUNT) < 30, (5, 1)), axis=1)
    substituents = np.random.default_rng([seed, 1]).random((row_count, BIT_COUNT)) < 0.01
    return 1.0 * (scaffolds[np.arange(row_count) % 5] | substituents)


def compute_outside_fraction(domain, X):
    return np.mean(domain.compute_position(X).relative_domain_distance > 1)


@pytest.mark.parametrize("row_count", [30, 100, 600])
def test_domain_accepts_new_analogues_and_rejects_other_scaffolds(row_count):
    domain = fit_fingerprint_domain(make_series_fingerprints(row_count), groups=None)
    assert compute_outside_fraction(domain, make_series_fingerprints(500, seed=1)) <= 0.05
    assert compute_outside_fraction(domain, make_series_fingerprints(100, scaffold_seed=1)) == 1


def test_residuals_match_least_squares_on_the_axes():
    X = make_series_fingerprints(200)
    domain = fit_fingerprint_domain(X[:40], groups=None)
    axes = np.zeros((len(domain.axes), BIT_COUNT))
    axes[:, domain.bit_indices] = domain.axes
    _, expected, *_ = np.linalg.lstsq(axes.T, X.T)
    assert domain.compute_residuals(X) == pytest.approx(np.c_[expected / X.sum(axis=1), expected], abs=1e-2)


def test_domain_does_not_span_any_training_row():
    X = make_series_fingerprints(20)
    domain = fit_fingerprint_domain(X, groups=None)
    assert len(domain.axes) == 4
    assert domain.compute_residuals(X)[:, 1].min() > 1


def test_replicates_are_held_out_together():
    X = np.repeat(make_series_fingerprints(30), 8, axis=0)
    X_test = make_series_fingerprints(300, seed=1)
    assert compute_outside_fraction(fit_fingerprint_domain(X, groups=np.arange(240) // 8), X_test) <= 0.05
    assert compute_outside_fraction(fit_fingerprint_domain(X, groups=None), X_test) > 0.5


def test_reasons_name_the_cause_after_serialization():
    X = make_series_fingerprints(200)
    domain = decode_component(json.loads(json.dumps(encode_component(fit_fingerprint_domain(X, groups=None)))))
    X_test = np.array([100 * X[0], np.zeros(BIT_COUNT), X[:5].max(axis=0)])
    assert compute_outside_fraction(domain, X_test) == 1
    not_binary, empty, large = domain.explain_outliers(X_test)
    assert "not a fingerprint" in not_binary
    assert "unlike the training compounds" in empty
    assert "more unfamiliar fragments" in large


def test_study_of_structures_rejects_unrelated_compounds_with_a_chemical_reason(tmp_path):
    pytest.importorskip("rdkit")
    substituents = ["C", "CC", "CCC", "OC", "F", "Cl", "Br", "N(C)C"]
    smiles = [f"c1cc({first})ccc1C(=O)Nc1ccc({second})cn1" for first in substituents for second in substituents]
    path = tmp_path / "series.csv"
    pd.DataFrame({"smiles": smiles, "class": np.repeat(["inactive", "active"], 32)}).to_csv(path, index=False)
    result = run_single_repeat_study(path, method="centroid")
    assessment = result.model.assess(UNRELATED_SMILES)
    assert set(assessment.status) == {"outside_domain"}
    assert all("unlike the training compounds" in reason for reason in assessment.reason)
    assert np.mean(result.model.assess(smiles).status == "outside_domain") <= 0.05
    assert "Unfamiliar fragments" in str(plot_applicability_domain(result)["layout"]["xaxis"])


@pytest.mark.slow
def test_domain_of_bace_rejects_unrelated_compounds_and_accepts_its_own():
    pytest.importorskip("rdkit")
    paths = get_shared_table_path("bace_smiles"), SHARED_DIRECTORY / "regression" / "esol_smiles.csv.gz"
    bace, esol = (Molecules(pd.read_csv(path)["smiles"]).compute_fingerprints(DEFAULT_FINGERPRINT) for path in paths)
    is_held_out = np.random.default_rng(0).random(len(bace)) < 0.2
    X = bace[~is_held_out]
    intersections = esol @ X.T
    similarities = intersections / (esol.sum(axis=1)[:, None] + X.sum(axis=1) - intersections)
    domain = fit_fingerprint_domain(X, groups=None)
    assert compute_outside_fraction(domain, bace[is_held_out]) <= 0.05
    assert compute_outside_fraction(domain, esol[similarities.max(axis=1) < 0.25]) >= 0.9
    assert compute_outside_fraction(domain, Molecules(UNRELATED_SMILES).compute_fingerprints(DEFAULT_FINGERPRINT)) == 1
