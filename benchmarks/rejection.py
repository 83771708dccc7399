"""Measure the fraction of held-out and foreign rows outside the domain, and the dead zone's effect on the error.

Usage: python benchmarks/rejection.py DIR/data

The structures also need RDKit and DIR/regression/esol_smiles.csv.gz.
"""

import sys
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
from common import find_tables, print_header, print_row
from sklearn.model_selection import GroupKFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from unrelated_compounds import SMILES_BY_NAME

import decisionplane as dp
from decisionplane.data.molecules import DEFAULT_FINGERPRINT, Molecules
from decisionplane.model.transforms import StandardNormalVariate
from decisionplane.utils.arrays import encode_values

MAX_UNRELATED_SIMILARITY = 0.25


def compute_rejection_rates(X, y, groups, make_test_sets):
    """Return the fraction outside the domain for each array of `make_test_sets(X_train, X_test)`, over 5 folds."""
    groups = np.arange(len(X)) if groups is None else encode_values(groups)
    shuffled_groups = np.random.default_rng(0).permutation(groups.max() + 1)[groups]
    rates = []
    for train, test in GroupKFold(5).split(X, groups=shuffled_groups):
        classifier = dp.RefusingClassifier(make_pipeline(dp.Autoscale(), dp.FisherLDA()), dead_zone=0)
        classifier.fit(X[train], y[train], groups[train])
        test_sets = make_test_sets(X[train], X[test])
        rates.append([np.mean(classifier.assess(rows).status == "outside_domain") for rows in test_sets])
    return np.mean(rates, axis=0)


def print_percentages(name, fractions):
    print_row(name, *(f"{100 * fraction:.1f}" for fraction in fractions))


def print_rates_and_mean(rates_by_name):
    for name, rates in rates_by_name.items():
        print_percentages(name, rates)
    print_percentages("mean", np.mean(list(rates_by_name.values()), axis=0))


def benchmark_scale_and_noise(tables):
    rng = np.random.default_rng(1)

    def make_test_sets(X_train, X_test):
        noise = rng.normal(size=(200, X_train.shape[1]))
        return X_test, X_test * 100, X_test / 100, noise, X_train.mean() + X_train.std() * noise

    print_header("flagged (%)", "held out", "x100", "/100", "N(0, 1)", "noise of the table's mean and spread")
    rates = {
        name: compute_rejection_rates(data.X, data.y, data.groups, make_test_sets) for name, data in tables.items()
    }
    print_rates_and_mean(rates)


def compute_foreign_rejection_rates(data, foreign_data):
    """Return the rejection rates of held-out rows, and of `foreign_data` interpolated and also rescaled."""
    is_shared = (data.axis >= foreign_data.axis.min()) & (data.axis <= foreign_data.axis.max())
    X_foreign = np.array([np.interp(data.axis[is_shared], foreign_data.axis, row) for row in foreign_data.X])
    X_standardised = StandardNormalVariate().transform(X_foreign)

    def make_test_sets(X_train, X_test):
        return X_test, X_foreign, X_train.mean() + X_train.std(axis=1).mean() * X_standardised

    return compute_rejection_rates(data.X[:, is_shared], data.y, data.groups, make_test_sets)


def benchmark_foreign_materials(tables):
    print_header("flagged (%)", "held out", "foreign", "foreign, rescaled")
    rates = {
        f"{foreign_name} against {name}": compute_foreign_rejection_rates(tables[name], tables[foreign_name])
        for name, foreign_name in permutations(tables, 2)
    }
    print_rates_and_mean(rates)


def compute_fingerprints(smiles):
    return Molecules(smiles).compute_fingerprints(DEFAULT_FINGERPRINT)


def select_unrelated_rows(X, X_train):
    """Return the fingerprints in `X` whose Tanimoto similarity to all of `X_train` is below the threshold."""
    intersections = X @ X_train.T
    similarities = intersections / (X.sum(axis=1)[:, None] + X_train.sum(axis=1) - intersections)
    return X[similarities.max(axis=1) < MAX_UNRELATED_SIMILARITY]


def compute_structure_rejection_rates(X, *foreign_sets):
    """Return the rejection rates of held-out fingerprints, and of the unrelated ones in each of `foreign_sets`."""

    def make_test_sets(X_train, X_test):
        return X_test, *(select_unrelated_rows(X_foreign, X_train) for X_foreign in foreign_sets)

    # A domain of fingerprints does not depend on the labels.
    return compute_rejection_rates(X, np.arange(len(X)) % 2, None, make_test_sets)


def benchmark_structures(data_directory):
    bace = compute_fingerprints(pd.read_csv(data_directory / "bace_smiles.csv.gz")["smiles"])
    esol = compute_fingerprints(pd.read_csv(data_directory.parent / "regression" / "esol_smiles.csv.gz")["smiles"])
    drugs = compute_fingerprints(SMILES_BY_NAME.values())
    print_header("flagged (%)", "held out", "unrelated drugs", "unrelated compounds of the other table")
    print_percentages("bace_smiles", compute_structure_rejection_rates(bace, drugs, esol))
    print_percentages("esol_smiles", compute_structure_rejection_rates(esol, drugs, bace))


def benchmark_dead_zone(tables):
    print_header("new samples (%)", "error", "error if accepted", "coverage", "coverage in the report")
    for name, data in tables.items():
        fractions = []
        for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(data.X, data.y):
            result = dp.study(data.X[train], data.y[train], permutations=19)
            assessment = result.model.assess(data.X[test])
            is_error = assessment.predicted != data.y[test]
            is_accepted = assessment.status == "accepted"
            fractions.append([is_error.mean(), is_error[is_accepted].mean(), is_accepted.mean(), result.coverage])
        print_percentages(name, np.mean(fractions, axis=0))


def main():
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    tables = {name: dp.read(path) for name, path in find_tables(sys.argv[1]).items() if name != "tecator_nir"}
    benchmark_scale_and_noise(tables)
    benchmark_foreign_materials({name: data for name, data in tables.items() if name.endswith("_mir")})
    benchmark_structures(Path(sys.argv[1]))
    benchmark_dead_zone({name: tables[name] for name in ("pima", "qsar_biodeg", "phenyl_ms")})


if __name__ == "__main__":
    main()
