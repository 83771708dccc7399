"""Time the hinge-loss SVM with C = 1 against LIBLINEAR.

Usage: python benchmarks/liblinear_svm.py [dense] [sparse] [tables=DIR/data]

LIBLINEAR runs through both liblinear-official, with its data converted beforehand, and scikit-learn. It penalises the
intercept, so it is evaluated on its own objective, against the minimum that any run reached. Its tolerance is reduced
step by step, and the fastest run within a relative 1e-6 of that minimum counts.
"""

import sys
import warnings
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from common import encode_labels, make_linear_classes, print_header, print_row, time_call
from liblinear.liblinearutil import problem, train
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

import decisionplane as dp

# The tolerance is not reduced further after a run that takes longer than this.
MAX_RUN_SECONDS = 30.0
DENSE_SHAPES = ((200, 20), (1000, 50), (100, 2000), (300, 300), (500, 5000), (2000, 1000), (20_000, 50), (200_000, 100))
SPARSE_SHAPE = (100_000, 50_000)
TABLE_NAMES = ("sonar", "coffee_mir", "sacurine", "phenyl_ms", "strawberry_mir", "qsar_biodeg", "magic_gamma")


class PeerRun(NamedTuple):
    seconds: float
    objective: float
    reached_max_iter: bool = False


def compute_objective(X, y, weights, intercept):
    """Return LIBLINEAR's primal objective, which penalises the intercept."""
    margins = (2 * y - 1) * (X @ weights + intercept)
    return (weights @ weights + intercept * intercept) / 2 + np.maximum(1 - margins, 0).sum()


def time_peer(function):
    """Return the time and result of `function`, with 3 more runs if the first takes under 0.3 s."""
    seconds, result = time_call(function, run_count=1)
    if seconds < 0.3:
        repeat_seconds, _ = time_call(function, run_count=3)
        seconds = min(seconds, repeat_seconds)
    return seconds, result


def fit_official(converted_problem, tolerance):
    model = train(converted_problem, f"-s 3 -B 1 -q -e {tolerance}")
    weights, intercept = model.get_decfun()
    sign = model.get_labels()[0]
    return sign * np.array(weights), sign * intercept


def run_sklearn(X, y, tolerance, max_iter):
    seconds, model = time_peer(
        lambda: LinearSVC(loss="hinge", tol=tolerance, max_iter=max_iter, random_state=0).fit(X, y)
    )
    objective = compute_objective(X, y, model.coef_[0], model.intercept_[0])
    return PeerRun(seconds, objective, reached_max_iter=model.n_iter_ >= max_iter)


def generate_peer_runs(X, y):
    """Yield the run at scikit-learn's defaults, then runs at decreasing tolerances."""
    converted_problem = problem(2.0 * y - 1, sparse.csr_matrix(X))
    yield run_sklearn(X, y, tolerance=1e-4, max_iter=1000)
    for tolerance in 10.0 ** -np.arange(1, 9):
        seconds, (weights, intercept) = time_peer(partial(fit_official, converted_problem, tolerance))
        yield PeerRun(seconds, compute_objective(X, y, weights, intercept))
        max_iter = 1000
        while True:
            run = run_sklearn(X, y, tolerance, max_iter)
            yield run
            if run.seconds > MAX_RUN_SECONDS:
                return
            if not run.reached_max_iter:
                break
            max_iter *= 4


def compare_svms(name, X, y):
    seconds, model = time_call(lambda: dp.LinearSVM().fit(X, y), run_count=5)
    runs = list(generate_peer_runs(X, y))
    objective = compute_objective(X, y, model.coef_[0], model.intercept_[0])
    min_objective = min(objective, *(run.objective for run in runs))
    converged_seconds = [run.seconds for run in runs if run.objective <= min_objective * (1 + 1e-6)]
    if converged_seconds:
        peer_seconds = min(converged_seconds)
        prefix = ""
    else:
        peer_seconds = max(run.seconds for run in runs)
        prefix = "over "
    default_run = runs[0]
    print_row(
        name,
        1e3 * seconds,
        f"{model.dual_gap_:.0e}",
        f"{prefix}{1e3 * peer_seconds:.1f}",
        f"{prefix}{peer_seconds / seconds:.1f}x",
        f"{1e3 * default_run.seconds:.1f}, {default_run.objective / min_objective - 1:.0e}",
    )


def benchmark_dense():
    for row_count, column_count in DENSE_SHAPES:
        X, y = make_linear_classes(row_count, column_count, noise=0.7)
        compare_svms(f"{row_count:,} x {column_count:,}", X, y)


def benchmark_sparse():
    rng = np.random.default_rng(0)
    row_count, column_count = SPARSE_SHAPE
    for name, entries_per_row, skew in (("word-like", 50, 3), ("even", 20, 1)):
        indices = (column_count * rng.random(row_count * entries_per_row) ** skew).astype(np.int32)
        indptr = np.arange(row_count + 1) * entries_per_row
        X = sparse.csr_matrix((rng.random(len(indices)), indices, indptr), shape=SPARSE_SHAPE)
        X.sum_duplicates()
        if skew > 1:
            X = normalize(X)
        scores = X @ rng.normal(size=column_count)
        y = scores + 0.3 * scores.std() * rng.normal(size=row_count) > np.median(scores)
        compare_svms(f"sparse {row_count:,} x {column_count:,}, {name}", X, y.astype(int))


def benchmark_tables(data_directory):
    for name in TABLE_NAMES:
        data = dp.read(Path(data_directory, f"{name}.csv.gz"))
        compare_svms(f"{name}, autoscaled", dp.Autoscale().fit_transform(data.X), encode_labels(data.y))


def main():
    warnings.filterwarnings("ignore", "Liblinear failed")
    print_header(
        "data", "ours (ms)", "its gap", "LIBLINEAR to 1e-6 (ms)", "speed-up", "LinearSVC's default (ms, excess)"
    )
    for argument in sys.argv[1:] or ["dense", "sparse"]:
        match argument.split("=", maxsplit=1):
            case ["dense"]:
                benchmark_dense()
            case ["sparse"]:
                benchmark_sparse()
            case ["tables", data_directory]:
                benchmark_tables(data_directory)
            case _:
                sys.exit(__doc__)


if __name__ == "__main__":
    main()
