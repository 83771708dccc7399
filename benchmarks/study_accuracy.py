"""Compare the balanced error of the model that `study` returns with a scikit-learn baseline, on its outer folds.

Usage: python benchmarks/study_accuracy.py DIR [TABLE ...]

DIR contains baseline.py, and in data/ the default tables. TABLE is the path of a table to use instead.
"""

import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from common import find_tables, get_table_name, print_header, print_row
from sklearn.metrics import balanced_accuracy_score

import decisionplane as dp

# Two tables that are too large for the baseline, a regression, and a table whose class is only a train/test flag.
EXCLUDED_TABLES = ("letter", "magic_gamma", "tecator_nir", "bupa")


def cross_validate_study(baseline, path):
    """Return the balanced error in percent, and the number of folds whose model is nonlinear."""
    table = pd.read_csv(path)
    X = table.drop(columns=["id", "class", "group"], errors="ignore")
    _, y, groups = baseline["load"](path)
    predicted = np.empty_like(y)
    nonlinear_count = 0
    for train, test in baseline["folds"](y, groups, seed=0):
        train_groups = groups[train] if "group" in table else None
        # The permutation test does not affect the model.
        result = dp.study(X.iloc[train], y[train], train_groups, permutations=19)
        predicted[test] = result.model.predict(X.iloc[test])
        if not result.linear:
            nonlinear_count += 1
    return 100 * (1 - balanced_accuracy_score(y, predicted)), nonlinear_count


def main():
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    directory, *paths = map(Path, sys.argv[1:])
    baseline = runpy.run_path(str(directory / "baseline.py"))
    if not paths:
        paths = [path for name, path in find_tables(directory / "data").items() if name not in EXCLUDED_TABLES]
    print_header("table", "study (%)", "script (%)", "folds with a kernel, of 5")
    errors = []
    for path in paths:
        study_error, nonlinear_count = cross_validate_study(baseline, path)
        baseline_error = baseline["balanced_error"](*baseline["load"](path))
        errors.append((study_error, baseline_error))
        print_row(get_table_name(path), f"{study_error:.1f}", f"{baseline_error:.1f}", nonlinear_count)
    print_row("mean", *(f"{error:.2f}" for error in np.mean(errors, axis=0)), "")


if __name__ == "__main__":
    main()
