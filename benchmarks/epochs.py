"""Time an epoch of the learning machine against one of scikit-learn's perceptron.

Usage: python benchmarks/epochs.py
"""

import warnings

from common import make_linear_classes, print_header, print_row, time_call
from sklearn.linear_model import Perceptron

import decisionplane as dp

SHAPES = ((200, 2000), (20_000, 50), (2000, 200))
EPOCH_COUNT = 200


def compare_epoch_times(row_count, column_count):
    X, y = make_linear_classes(row_count, column_count, noise=1)
    # Duplicate rows with opposite labels prevent early convergence.
    X[-10:] = X[:10]
    y[-10:] = 1 - y[:10]
    seconds, model = time_call(lambda: dp.LearningMachine("fixed", max_epochs=EPOCH_COUNT).fit(X, y))
    peer_seconds, peer = time_call(lambda: Perceptron(max_iter=EPOCH_COUNT, tol=None, shuffle=False).fit(X, y))
    assert model.n_iter_ == peer.n_iter_
    size = f"{row_count:,} x {column_count:,}"
    print_row(size, 1e3 * seconds / EPOCH_COUNT, 1e3 * peer_seconds / EPOCH_COUNT, f"{peer_seconds / seconds:.1f}x")


def main():
    warnings.simplefilter("ignore")
    print_header("size", "ours (ms per epoch)", "Perceptron", "speed-up")
    for shape in SHAPES:
        compare_epoch_times(*shape)


if __name__ == "__main__":
    main()
