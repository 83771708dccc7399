"""Time PLS-DA's permutation test against ikpls, with 10 components, 7 folds and 999 permutations.

Usage: python benchmarks/permutation.py

ikpls runs in the peer environment (`make peers`) with the same folds, all of its modes and all cores.
Its fastest time counts, extrapolated from 20 permutations per core.
"""

from itertools import product

import numpy as np
from common import print_header, print_row, time_call
from peer_worker import call_in_worker, find_peer_interpreter

import decisionplane as dp

COMPONENT_COUNT = 10
FOLD_COUNT = 7
PERMUTATION_COUNT = 999
SHAPES = ((200, 2000), (1000, 200), (60, 700), (3000, 60))


def compare_permutation_tests(row_count, column_count, class_count):
    rng = np.random.default_rng(row_count + class_count)
    y = np.arange(row_count) % class_count
    X = rng.normal(size=(row_count, column_count)) + 0.1 * rng.normal(size=(class_count, column_count))[y]
    model = dp.PLSDA(COMPONENT_COUNT)
    seconds, result = time_call(lambda: dp.permutation_test(model, X, y, cv=FOLD_COUNT, progress=False), run_count=5)
    seconds_per_permutation, peer_mode, peer_predictions = call_in_worker(
        "peer_ikpls:time_permutation_test", X, y, result.folds, COMPONENT_COUNT
    )
    peer_score = np.mean([np.mean(peer_predictions[y == label] == label) for label in range(class_count)])
    assert abs(peer_score - result.score) < 1e-9, f"ikpls scores {peer_score}; expected {result.score}"
    peer_seconds = seconds_per_permutation * (PERMUTATION_COUNT + 1)
    size = f"{row_count:,} x {column_count:,}"
    print_row(size, class_count, seconds, peer_seconds, peer_mode, f"{peer_seconds / seconds:.0f}x")


def main():
    find_peer_interpreter()
    print_header("size", "classes", "ours (s)", "ikpls (s)", "its best mode", "speed-up")
    for shape, class_count in product(SHAPES, (2, 5)):
        compare_permutation_tests(*shape, class_count)


if __name__ == "__main__":
    main()
