"""Time linear programs and separability verdicts against HiGHS.

Usage: python benchmarks/highs.py [programs] [verdicts] [tables=DIR/data]

HiGHS gets prebuilt matrices, and the fastest of its formulations, methods and presolve settings counts.
"""

import sys
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
from common import encode_labels, find_tables, make_linear_classes, print_header, print_row, time_call
from scipy import sparse
from scipy.optimize import linprog
from scipy.stats import gmean

import decisionplane as dp

TIMEOUT = 120.0
STATUS_OPTIMAL = 0
STATUS_INFEASIBLE = 2
PROGRAM_SHAPES = ((200, 10), (2000, 50), (20_000, 50), (50_000, 30), (200_000, 100), (5000, 400))
VERDICT_SHAPES = ((2000, 50), (20_000, 50), (200_000, 100), (5000, 400))
TIMING_COLUMNS = ("ours (ms)", "HiGHS (ms)", "its best", "speed-up")


class HighsRun(NamedTuple):
    seconds: float
    settings: str
    objective: float | None


def build_kesler_matrix(X, y):
    """Return a constraint row per sample and other class, with class 0's coefficients fixed at zero."""
    labels = encode_labels(y)
    class_count = labels.max() + 1
    samples, other_classes = np.nonzero(labels[:, None] != np.arange(class_count))
    rows = sparse.csr_array(np.column_stack([X, np.ones(len(X))]))[samples]
    blocks = []
    for label in range(1, class_count):
        signs = (labels[samples] == label).astype(float) - (other_classes == label)
        blocks.append(sparse.diags_array(signs) @ rows)
    return sparse.hstack(blocks, format="csc")


def build_smith_formulations(Z):
    """Return `linprog` arguments by formulation name, for Smith's program on the Kesler matrix `Z`."""
    row_count, column_count = Z.shape
    return {
        "dual": {"c": -np.ones(row_count), "A_eq": Z.T, "b_eq": np.zeros(column_count), "bounds": (0, 1)},
        "primal": {
            "c": np.r_[np.zeros(column_count), np.ones(row_count)],
            "A_ub": -sparse.hstack([Z, sparse.eye_array(row_count)]),
            "b_ub": -np.ones(row_count),
            "bounds": [(None, None)] * column_count + [(0, None)] * row_count,
        },
    }


def build_verdict_formulations(Z):
    """Return `linprog` arguments by formulation name, for the programs that decide separability."""
    row_count, column_count = Z.shape
    return {
        "hulls": {
            "c": np.zeros(row_count),
            "A_eq": sparse.vstack([Z.T, np.ones((1, row_count))]),
            "b_eq": np.r_[np.zeros(column_count), 1],
        },
        "plane": {"c": np.zeros(column_count), "A_ub": -Z, "b_ub": -np.ones(row_count), "bounds": (None, None)},
        "dual": build_smith_formulations(Z)["dual"],
    }


def find_fastest_run(formulations, is_valid):
    """Return the fastest run for which `is_valid(name, solution)` holds. Each run's time limit is the best so far."""
    best = HighsRun(TIMEOUT, "none finished", None)
    for name, presolve, method in product(formulations, (False, True), ("ipm", "ds")):
        settings = f"{name}, {method}, presolve" if presolve else f"{name}, {method}"
        run_count = 3 if best.seconds < 0.5 else 1
        for _ in range(run_count):
            options = {"presolve": presolve, "time_limit": best.seconds}
            solve = partial(linprog, **formulations[name], method=f"highs-{method}", options=options)
            seconds, solution = time_call(solve, run_count=1)
            if seconds < best.seconds and is_valid(name, solution):
                best = HighsRun(seconds, settings, solution.fun)
    return best


def format_timing_cells(seconds, peer_run):
    return 1e3 * seconds, round(1e3 * peer_run.seconds, 1), peer_run.settings, f"{peer_run.seconds / seconds:.0f}x"


def compare_verdicts(name, X, y):
    """Print a row, and return our speed-up."""
    seconds, result = time_call(lambda: dp.check_separability(X, y), run_count=5)
    is_separable = result.verdict == "separable"

    def matches_verdict(formulation, solution):
        if formulation == "dual":
            return solution.status == STATUS_OPTIMAL and (-solution.fun < 1) == is_separable
        is_feasible = is_separable if formulation == "plane" else not is_separable
        return solution.status == (STATUS_OPTIMAL if is_feasible else STATUS_INFEASIBLE)

    peer_run = find_fastest_run(build_verdict_formulations(build_kesler_matrix(X, y)), matches_verdict)
    print_row(name, result.verdict, *format_timing_cells(seconds, peer_run))
    return peer_run.seconds / seconds


def compare_programs(row_count, column_count):
    X, y = make_linear_classes(row_count, column_count, noise=0.7)
    seconds, model = time_call(lambda: dp.LinearProgramClassifier("smith").fit(X, y), run_count=15)
    formulations = build_smith_formulations(build_kesler_matrix(X, y))
    peer_run = find_fastest_run(formulations, lambda _, solution: solution.status == STATUS_OPTIMAL)
    difference = f"{abs(model.objective_ / abs(peer_run.objective) - 1):.0e}" if peer_run.objective else ""
    print_row(f"{row_count:,} x {column_count}", *format_timing_cells(seconds, peer_run), difference)


def benchmark_programs():
    print_header("size", *TIMING_COLUMNS, "objectives differ by")
    for shape in PROGRAM_SHAPES:
        compare_programs(*shape)


def benchmark_verdicts():
    print_header("size", "verdict", *TIMING_COLUMNS)
    speed_ups = []
    for (row_count, column_count), noise in product(VERDICT_SHAPES, (0, 0.7)):
        X, y = make_linear_classes(row_count, column_count, noise)
        speed_ups.append(compare_verdicts(f"{row_count:,} x {column_count}", X, y))
    print(f"\nGeometric mean: {gmean(speed_ups):.0f}x")


def benchmark_tables(data_directory):
    print_header("table", "verdict", *TIMING_COLUMNS)
    for name, path in find_tables(data_directory).items():
        if not name.startswith("tecator"):
            data = dp.read(path)
            compare_verdicts(name, data.X, data.y)


def main():
    for argument in sys.argv[1:] or ["programs", "verdicts"]:
        match argument.split("=", maxsplit=1):
            case ["programs"]:
                benchmark_programs()
            case ["verdicts"]:
                benchmark_verdicts()
            case ["tables", data_directory]:
                benchmark_tables(data_directory)
            case _:
                sys.exit(__doc__)


if __name__ == "__main__":
    main()
