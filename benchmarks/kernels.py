"""Time the kernel machines against scikit-learn and scikit-learn-intelex, all on every core with a 4 GB cache.

Usage: python benchmarks/kernels.py DIR/data [svm] [small] [svr] [grid] [others] [memory]

The sections svm, svr and grid need the peer environment (`make peers`).
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import combinations
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from common import (
    encode_labels,
    print_header,
    print_row,
    read_memory_kilobytes,
    time_call,
    time_kernel_call,
    time_kernel_machine,
)
from peer_worker import call_in_worker
from sklearn import svm
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale

import decisionplane as dp

CACHE_MEGABYTES = 4000
SVM_PARAMETERS = {"C": 10, "tol": 1e-3, "cache_size": CACHE_MEGABYTES}
CLASSIFICATION_TABLES = (
    "magic_gamma",
    "letter",
    "phenyl_ms",
    "strawberry_mir",
    (5000, 50),
    (20_000, 20),
    (10_000, 300),
)
GRID_SEARCH_TABLES = ("sonar", "glass", "phenyl_ms", "strawberry_mir", (5000, 50), (4000, 10))
REGRESSION_SHAPES = ((1000, 20), (5000, 50), (15_000, 20), (8000, 300))
LEAST_SQUARES_SHAPES = ((300, 50), (2000, 50), (50_000, 20))
LAPLACIAN_SHAPE = (5000, 50)
MEMORY_ROW_COUNT = 200_000
# Row count, column count, class count, kernel.
DEFAULT_PARAMETER_CASES = (
    (20, 3, 2, "rbf"),
    (100, 10, 2, "rbf"),
    (100, 10, 10, "rbf"),
    (100, 2000, 3, "rbf"),
    (400, 5, 2, "rbf"),
    (1500, 20, 50, "rbf"),
    (100, 10, 2, "linear"),
    (5000, 20, 2, "linear"),
    (3000, 20, 3, "poly"),
)
# Row count, class count.
DISTANT_CLASS_CASES = ((1000, 2), (20_000, 2), (10_000, 5))


class Comparison(NamedTuple):
    """One row of a results table."""

    name: str
    seconds: float
    peer_seconds: list[float]
    extra_cells: tuple[str, ...] = ()


def make_regression(row_count, column_count, seed=3):
    """Return Gaussian rows and a noisy quadratic response."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, column_count))
    u, v, w = (X @ rng.normal(size=(column_count, 3))).T / np.sqrt(column_count)
    return X, u + v * w + 0.5 * rng.normal(size=row_count)


def make_classification(row_count, column_count):
    """Return the name, X and y of a table whose class is the sign of `make_regression`'s response."""
    X, response = make_regression(row_count, column_count)
    return f"{row_count:,} x {column_count}", X, (response > 0).astype(int)


def load_tables(data_directory, sources):
    """Yield the name, X and y of each source: the name of a file to autoscale, or the shape of a synthetic table."""
    for source in sources:
        if isinstance(source, tuple):
            yield make_classification(*source)
        else:
            table = pd.read_csv(data_directory / f"{source}.csv.gz")
            X = table.drop(columns=["id", "class", "group"], errors="ignore").to_numpy(float)
            yield source, np.ascontiguousarray(scale(X)), encode_labels(table["class"])


def compute_svc_dual_objective(model, gamma):
    """Return LIBSVM's dual objective, summed over the pairs of classes."""
    classes = range(len(model.n_support_))
    vector_classes = np.repeat(classes, model.n_support_)
    objective = 0
    for first, second in combinations(classes, 2):
        rows = np.flatnonzero((vector_classes == first) | (vector_classes == second))
        coefficients = model.dual_coef_[np.where(vector_classes[rows] == first, second - 1, first), rows]
        gram = rbf_kernel(model.support_vectors_[rows], gamma=gamma)
        objective += np.abs(coefficients).sum() - coefficients @ gram @ coefficients / 2
    return objective


def compute_svr_dual_objective(model, gamma, y):
    coefficients = model.dual_coef_[0]
    linear_term = y[model.support_] @ coefficients - model.epsilon * np.abs(coefficients).sum()
    return linear_term - coefficients @ rbf_kernel(model.support_vectors_, gamma=gamma) @ coefficients / 2


def time_fit(estimator, X, y):
    return time_kernel_call(lambda: estimator.fit(X, y))[0]


def print_comparisons(title, comparisons, column_names):
    """Print our time in ms and each peer's time over ours, then the geometric means of those ratios."""
    print_header(title, "ours (ms)", *column_names)
    speed_ups = np.array([np.divide(row.peer_seconds, row.seconds) for row in comparisons])
    for row, ratios in zip(comparisons, speed_ups, strict=True):
        print_row(row.name, f"{1e3 * row.seconds:,.1f}", *(f"{ratio:.1f}x" for ratio in ratios), *row.extra_cells)
    geometric_means = np.exp(np.log(speed_ups).mean(axis=0))
    print_row("geometric mean", "", *(f"{ratio:.1f}x" for ratio in geometric_means))


def compare_svms(name, X, y, peer_name):
    """Return the fit and predict comparisons with Intel's and scikit-learn's `peer_name`, "SVC" or "SVR"."""
    gamma = 1 / X.shape[1]
    parameters = SVM_PARAMETERS | {"gamma": gamma}
    if peer_name == "SVR":
        estimator_class = dp.KernelSVR
        parameters["epsilon"] = 0.1
        compute_objective = partial(compute_svr_dual_objective, gamma=gamma, y=y)
    else:
        estimator_class = dp.KernelSVM
        compute_objective = partial(compute_svc_dual_objective, gamma=gamma)
    fit_seconds, predict_seconds, model = time_kernel_machine(estimator_class, parameters, X, y)
    intel_timings = call_in_worker("peer_intelex:time_svm", peer_name, parameters, X, y)
    intel_float32_timings = call_in_worker("peer_intelex:time_svm", peer_name, parameters, X.astype(np.float32), y)
    *libsvm_timings, libsvm_model = time_kernel_machine(getattr(svm, peer_name), parameters, X, y)
    peer_fit_seconds, peer_predict_seconds = np.transpose([intel_timings, intel_float32_timings, libsvm_timings])
    objective_difference = compute_objective(model) / compute_objective(libsvm_model) - 1
    return (
        Comparison(name, fit_seconds, peer_fit_seconds, (f"{objective_difference:.0e}",)),
        Comparison(name, predict_seconds, peer_predict_seconds),
    )


def print_svm_comparisons(tables, peer_name, fit_title, predict_title):
    fits, predictions = zip(*(compare_svms(name, X, y, peer_name) for name, X, y in tables), strict=True)
    peer_columns = ("Intel", "Intel, float32", peer_name)
    print_comparisons(fit_title, fits, (*peer_columns, "dual value over LIBSVM's"))
    print_comparisons(predict_title, predictions, peer_columns)


def benchmark_classification(data_directory):
    tables = load_tables(data_directory, CLASSIFICATION_TABLES)
    print_svm_comparisons(tables, "SVC", fit_title="fit", predict_title="predict up to 5,000 rows")


def benchmark_regression():
    tables = (("{:,} x {}".format(*shape), *make_regression(*shape)) for shape in REGRESSION_SHAPES)
    print_svm_comparisons(tables, "SVR", fit_title="SVR fit", predict_title="SVR predict")


def compare_default_fits(name, X, y, kernel):
    seconds, _ = time_kernel_call(lambda: dp.KernelSVM(kernel=kernel).fit(X, y))
    peer_seconds, _ = time_kernel_call(lambda: svm.SVC(kernel=kernel).fit(X, y))
    return Comparison(name, seconds, [peer_seconds])


def benchmark_default_parameters():
    comparisons = []
    for row_count, column_count, class_count, kernel in DEFAULT_PARAMETER_CASES:
        X, response = make_regression(row_count, column_count)
        ranks = np.argsort(np.argsort(response))
        y = ranks * class_count // row_count
        name = f"{row_count:,} x {column_count:,}, {class_count} classes, {kernel}"
        comparisons.append(compare_default_fits(name, X, y, kernel))
    for row_count, class_count in DISTANT_CLASS_CASES:
        y = np.arange(row_count) % class_count
        X = np.random.default_rng(0).normal(size=(row_count, 5)) + 4 * y[:, None]
        comparisons.append(compare_default_fits(f"{row_count:,} x 5, {class_count} classes far apart", X, y, "rbf"))
    print_comparisons("fit at the defaults", comparisons, ("SVC",))


def benchmark_grid_search(data_directory):
    comparisons = []
    cv = StratifiedKFold(5, shuffle=True, random_state=0)
    for name, X, y in load_tables(data_directory, GRID_SEARCH_TABLES):
        grid = {"C": [0.1, 1, 10, 100, 1000], "gamma": list(4.0 ** np.arange(-2, 3) / X.shape[1])}
        search = dp.KernelSVMCV(
            Cs=grid["C"], gammas=grid["gamma"], cv=cv, scoring="accuracy", cache_size=CACHE_MEGABYTES
        )
        seconds = time_fit(search, X, y)
        peer_seconds, peer_score = call_in_worker(
            "peer_intelex:time_grid_search", X, y, grid=grid, splits=list(cv.split(X, y)), cache_size=CACHE_MEGABYTES
        )
        scores = (f"{search.best_score_:.4f}", f"{peer_score:.4f}")
        comparisons.append(Comparison(name, seconds, [peer_seconds], scores))
    print_comparisons("5 x 5 grid, 5 folds", comparisons, ("GridSearchCV over Intel", "our best score", "its best"))


def benchmark_other_machines():
    comparisons = []
    for shape in LEAST_SQUARES_SHAPES:
        name, X, y = make_classification(*shape)
        gamma = 1 / X.shape[1]
        if len(X) <= 2000:
            peer_name = "KernelRidge"
            peer = KernelRidge(kernel="rbf", gamma=gamma)
        else:
            peer_name = "Nystroem, ridge"
            peer = make_pipeline(Nystroem(gamma=gamma, n_components=2000), RidgeClassifier())
        seconds = time_fit(dp.KernelLeastSquares(gamma=gamma), X, y)
        comparisons.append(Comparison(f"KernelLeastSquares, {name}", seconds, [time_fit(peer, X, y)], (peer_name,)))
    name, X, y = make_classification(*LAPLACIAN_SHAPE)
    seconds, _ = time_kernel_call(lambda: dp.KernelSVM(kernel="laplacian").fit(X, y))
    peer_seconds, _ = time_kernel_call(lambda: svm.SVC(kernel=laplacian_kernel).fit(X, y))
    comparisons.append(Comparison(f"Laplacian SVM, {name}", seconds, [peer_seconds], ("SVC",)))
    print_comparisons("fit", comparisons, ("speed-up", "peer"))


def benchmark_memory():
    """Run each fit in its own process. The data count towards the added memory (Linux)."""
    print_header(f"{MEMORY_ROW_COUNT:,} x 20, cache (MB)", "seconds", "peak memory added (MB)", "cache + 3x data")
    data_megabytes = MEMORY_ROW_COUNT * 20 * 8e-6
    for cache_size in (200, 1000):
        with ProcessPoolExecutor(max_workers=1, mp_context=get_context("spawn")) as pool:
            seconds, added_megabytes = pool.submit(measure_large_fit, MEMORY_ROW_COUNT, cache_size).result()
        print_row(cache_size, seconds, added_megabytes, round(cache_size + 3 * data_megabytes))


def measure_large_fit(row_count, cache_size):
    """Return the fit's time in seconds and the peak memory in MB that it adds after a warm-up fit."""
    model = dp.KernelSVM(gamma=0.05, cache_size=cache_size)
    X, response = make_regression(3000, 20)
    model.fit(X, response > 0)
    initial_kilobytes = read_memory_kilobytes("VmRSS")
    X, response = make_regression(row_count, 20)
    seconds, _ = time_call(lambda: model.fit(X, response > 0), run_count=1)
    assert model.converged_
    return seconds, round((read_memory_kilobytes("VmHWM") - initial_kilobytes) * 1024e-6)


def main():
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    data_directory = Path(sys.argv[1])
    sections = {
        "svm": partial(benchmark_classification, data_directory),
        "small": benchmark_default_parameters,
        "svr": benchmark_regression,
        "grid": partial(benchmark_grid_search, data_directory),
        "others": benchmark_other_machines,
        "memory": benchmark_memory,
    }
    for name in sys.argv[2:] or sections:
        sections[name]()


if __name__ == "__main__":
    main()
