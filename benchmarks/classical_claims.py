"""Test the classical claims about learning machines on two public tables.

Usage: python benchmarks/classical_claims.py DIR/data
"""

import sys
import warnings
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from common import encode_labels, print_header, print_row, time_call
from sklearn.base import clone
from sklearn.model_selection import RepeatedStratifiedKFold

import decisionplane as dp

TABLE_NAMES = ("phenyl_ms", "sonar")
ROW_ORDER_COUNT = 10
MAX_EPOCHS = 100_000


class FoldScores(NamedTuple):
    """Fractions of the test rows, with an element per fold."""

    correct: np.ndarray
    correct_and_accepted: np.ndarray
    accepted: np.ndarray


def fit_shuffled(X, y, seed, **parameters):
    order = np.random.default_rng(seed).permutation(len(y))
    return dp.LearningMachine(max_epochs=MAX_EPOCHS, pocket=False, **parameters).fit(X[order], y[order])


def compare_correction_rules(tables):
    cases = list(product(tables, ("zero", "centroids")))
    print_header("median corrections (runs converged)", *(f"{name}, from {start}" for name, start in cases))
    for correction in ("fixed", "absolute", "fractional", "reflection"):
        cells = []
        for name, start in cases:
            X, y = tables[name]
            models = [fit_shuffled(X, y, seed, correction=correction, start=start) for seed in range(ROW_ORDER_COUNT)]
            median_corrections = np.median([model.n_corrections_ for model in models])
            converged_count = sum(model.converged_ for model in models)
            cells.append(f"{median_corrections:,.0f} ({converged_count})")
        print_row(correction, *cells)


def add_mislabelled_midpoint(X, y):
    """Append the midpoint of two rows of class 0 as class 1, which makes the classes inseparable."""
    X = (X * 256).round() / 256  # The midpoint is exact on this grid.
    midpoint = X[y == 0][:2].mean(axis=0)
    return np.vstack([X, midpoint]), np.append(y, 1)


def time_separability_methods(name, X, y):
    proof_seconds, verdict = time_call(lambda: dp.check_separability(X, y).verdict)
    program_seconds, _ = time_call(lambda: dp.LinearProgramClassifier().fit(X, y))
    machine_seconds, machine = time_call(lambda: fit_shuffled(X, y, seed=0), run_count=1)
    outcome = "converged" if machine.converged_ else f"no answer in {MAX_EPOCHS:,} epochs"
    print_row(
        name,
        verdict,
        f"{1e3 * proof_seconds:,.1f}",
        f"{1e3 * program_seconds:,.1f}",
        outcome,
        f"{1e3 * machine_seconds:,.1f}",
    )


def compare_separability_methods(tables):
    print_header("labels", "check_separability", "its ms", "LinearProgramClassifier (ms)", "reflection", "its ms")
    for name, (X, y) in tables.items():
        time_separability_methods(name, X, y)
    for name, (X, y) in tables.items():
        time_separability_methods(f"{name}, with a midpoint mislabelled", *add_mislabelled_midpoint(X, y))


def cross_validate(estimator, X, y):
    fractions = []
    for train, test in RepeatedStratifiedKFold(n_repeats=5, random_state=0).split(X, y):
        scaler = dp.Autoscale().fit(X[train])
        model = clone(estimator).fit(scaler.transform(X[train]), y[train])
        X_test = scaler.transform(X[test])
        assigned = model.assign(X_test)
        is_accepted = np.not_equal(assigned, None)
        fractions.append([model.score(X_test, y[test]), np.mean(assigned == y[test]), np.mean(is_accepted)])
    return FoldScores(*np.transpose(fractions))


def format_accuracy(scores, baseline_scores):
    text = f"{100 * scores.correct.mean():.1f}"
    gains = scores.correct - baseline_scores.correct
    if gains.any():
        text += f" ({100 * gains.mean():+.1f})"
    return text


def format_accepted_accuracy(scores):
    accuracy = scores.correct_and_accepted.sum() / scores.accepted.sum()
    return f"{100 * accuracy:.1f}, on {100 * scores.accepted.mean():.0f} % of rows"


def compare_accuracy(tables):
    estimators = {
        "bare plane": dp.LearningMachine(shuffle=True),
        "maximised thickness": dp.LearningMachine(thickness="max", shuffle=True, rejection="thickness"),
        "committee of 3": dp.CommitteeMachine(),
        "piecewise-linear, 3 planes per class": dp.PiecewiseLinearMachine(3),
        "minimal network, up to 3 planes": dp.MinimalNeuralNetwork(),
    }
    print_header("held-out accuracy (%)", *tables)
    scores = {}
    for name, estimator in estimators.items():
        scores[name] = [cross_validate(estimator, X, y) for X, y in tables.values()]
        print_row(name, *map(format_accuracy, scores[name], scores["bare plane"], strict=True))
    print_row("maximised thickness, outside its zone", *map(format_accepted_accuracy, scores["maximised thickness"]))


def main():
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    warnings.simplefilter("ignore")
    tables = {}
    for name in TABLE_NAMES:
        data = dp.read(Path(sys.argv[1], f"{name}.csv.gz"))
        tables[name] = dp.Autoscale().fit_transform(data.X), encode_labels(data.y)
    compare_correction_rules(tables)
    compare_separability_methods(tables)
    compare_accuracy(tables)


if __name__ == "__main__":
    main()
