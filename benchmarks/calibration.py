"""Simulate studies: the false positive rate on noise, the interval's coverage, and power on small or rare classes.

Usage: python benchmarks/calibration.py [noise] [coverage] [power]
"""

import sys
from typing import NamedTuple

import numpy as np
from common import print_header, print_row
from joblib import Parallel, delayed

import decisionplane as dp
from decisionplane.metrics.classification import compute_wilson_interval


class GaussianDesign(NamedTuple):
    """Unit-variance Gaussian classes, with any two centroids `centroid_distance` apart."""

    class_sizes: tuple[int, ...]
    column_count: int
    centroid_distance: float
    replicate_count: int = 1


SEED_COUNT = 100
POWER_SEED_COUNT = 40
REPLICATE_NOISE = 0.3
NOISE_DESIGNS = {
    "alone": {"replicate_count": 1},
    "alone, groups given": {"replicate_count": 1, "pass_groups": True},
    "triplicates, groups given": {"replicate_count": 3, "pass_groups": True},
    "triplicates, in order": {"replicate_count": 3},
    "triplicates, shuffled": {"replicate_count": 3, "shuffle": True},
}
COVERAGE_DESIGNS = (
    GaussianDesign((20, 20), column_count=50, centroid_distance=0.0),
    GaussianDesign((20, 20), column_count=50, centroid_distance=2.0),
    GaussianDesign((20, 20), column_count=50, centroid_distance=5.0),
    GaussianDesign((20, 20), column_count=500, centroid_distance=3.5),
    GaussianDesign((10, 10), column_count=20, centroid_distance=2.0),
    GaussianDesign((20, 20), column_count=50, centroid_distance=2.0, replicate_count=3),
    GaussianDesign((45, 15), column_count=50, centroid_distance=2.0, replicate_count=3),
    GaussianDesign((90, 10), column_count=20, centroid_distance=2.0),
    GaussianDesign((30, 20, 10), column_count=30, centroid_distance=2.5, replicate_count=2),
    GaussianDesign((100, 100), column_count=10, centroid_distance=1.5),
)
POWER_DESIGNS = (
    GaussianDesign((5, 5), column_count=3, centroid_distance=12.0),
    GaussianDesign((5, 5), column_count=200, centroid_distance=30.0),
    GaussianDesign((180, 20), column_count=20, centroid_distance=2.5),
    GaussianDesign((90, 10), column_count=500, centroid_distance=5.0),
)


def run_trials(run_trial, seed_count, **parameters):
    """Return an array with a row of `run_trial`'s results per seed."""
    tasks = (delayed(run_trial)(seed, **parameters) for seed in range(seed_count))
    return np.array(Parallel(n_jobs=-1)(tasks), dtype=float)


def run_study(X, y, groups, seed, **options):
    return dp.study(X, y, groups, seed=seed, n_jobs=1, progress=False, **options)


def run_noise_trial(seed, replicate_count, pass_groups=False, shuffle=False):
    rng = np.random.default_rng([1, seed])
    groups = np.repeat(np.arange(40), replicate_count)
    if shuffle:
        groups = rng.permutation(groups)
    X = rng.normal(size=(40, 2000))[groups]
    if replicate_count > 1:
        X += 0.5 * rng.normal(size=X.shape)
    result = run_study(X, groups % 2, groups if pass_groups else None, seed)
    return result.balanced_accuracy, result.verdict == "supported", result.independent_samples == 40


def benchmark_noise():
    print_header("40 x 2,000 noise", "mean balanced accuracy", f"supported, of {SEED_COUNT}", "40 samples found")
    for name, parameters in NOISE_DESIGNS.items():
        accuracy, is_supported, is_count_correct = run_trials(run_noise_trial, SEED_COUNT, **parameters).T
        print_row(name, accuracy.mean(), int(is_supported.sum()), int(is_count_correct.sum()))


def add_replicate_noise(rng, X, replicate_count):
    """Return `X`, with noise if `replicate_count` > 1. `rng` advances equally in both cases."""
    noise = REPLICATE_NOISE * rng.normal(size=X.shape)
    return X + noise if replicate_count > 1 else X


def sample_classes(rng, design):
    """Return X, y and the replicate groups. Class k is shifted along column k."""
    class_count = len(design.class_sizes)
    y = np.repeat(np.arange(class_count), design.class_sizes)
    groups = np.repeat(np.arange(len(y)), design.replicate_count)
    centroids = design.centroid_distance / np.sqrt(2) * np.eye(class_count, design.column_count)
    X = rng.normal(size=(len(y), design.column_count)) + centroids[y]
    return add_replicate_noise(rng, X[groups], design.replicate_count), y[groups], groups


def sample_test_set(rng, design, class_size):
    """Return X and y with `class_size` unreplicated samples per class."""
    class_sizes = [class_size] * len(design.class_sizes)
    X, y, _ = sample_classes(rng, design._replace(class_sizes=class_sizes, replicate_count=1))
    return X, y


def compute_recalls(model, X, y):
    is_correct = model.predict(X) == y
    return [is_correct[y == label].mean() for label in np.unique(y)]


def run_coverage_trial(seed, design):
    """Compare the interval with the final model's balanced accuracy on 3,000 new samples per class."""
    rng = np.random.default_rng([2, seed])
    X, y, groups = sample_classes(rng, design)
    result = run_study(X, y, groups, seed, permutations=19)
    X_test, y_test = sample_test_set(rng, design, class_size=3000)
    X_test = add_replicate_noise(rng, X_test, design.replicate_count)
    true_accuracy = np.mean(compute_recalls(result.model, X_test, y_test))
    lower, upper = result.interval
    effective_sample_size = result.summary.confusion_matrix.effective_sample_size
    effective_width = np.ptp(compute_wilson_interval(result.balanced_accuracy, effective_sample_size))
    nominal_width = np.ptp(compute_wilson_interval(result.balanced_accuracy, sum(design.class_sizes)))
    return true_accuracy, lower <= true_accuracy <= upper, upper - lower, effective_width, nominal_width


def format_class_sizes(design):
    return ", ".join(map(str, design.class_sizes))


def benchmark_coverage():
    print_header("class sizes", "features", "replicates", "true accuracy", "covered", "width / Wilson", "at plain n")
    for design in COVERAGE_DESIGNS:
        trials = run_trials(run_coverage_trial, SEED_COUNT, design=design)
        true_accuracy, coverage, width, effective_width, nominal_width = trials.mean(axis=0)
        design_cells = (format_class_sizes(design), design.column_count, design.replicate_count)
        print_row(*design_cells, true_accuracy, f"{coverage:.1%}", width / effective_width, width / nominal_width)


def run_power_trial(seed, design):
    rng = np.random.default_rng([3, seed])
    X, y, _ = sample_classes(rng, design)
    result = run_study(X, y, groups=None, seed=seed)
    X_test, y_test = sample_test_set(rng, design, class_size=1000)
    return result.verdict == "supported", *compute_recalls(result.model, X_test, y_test)


def benchmark_power():
    print_header("class sizes", "features", "centroids apart (sd)", "supported", "recall, first", "recall, second")
    for design in POWER_DESIGNS:
        power, *recalls = run_trials(run_power_trial, POWER_SEED_COUNT, design=design).mean(axis=0)
        print_row(format_class_sizes(design), design.column_count, design.centroid_distance, f"{power:.0%}", *recalls)


def main():
    sections = {"noise": benchmark_noise, "coverage": benchmark_coverage, "power": benchmark_power}
    for name in sys.argv[1:] or sections:
        sections[name]()


if __name__ == "__main__":
    main()
