"""Random sample designs and folds, for the tests of resampling."""

import numpy as np

from decisionplane.resampling.design import SampleDesign
from decisionplane.resampling.folds import add_inner_folds, assign_folds


def make_random_design(rng, min_class_size):
    """Return a design with 2 to 4 classes, each with at least `min_class_size` groups of 1 to 3 rows."""
    n_classes = rng.integers(2, 5)
    class_sizes = rng.integers(min_class_size, 3 * min_class_size, n_classes)
    group_labels = np.repeat(np.arange(n_classes), class_sizes)
    group_sizes = rng.integers(1, 4, len(group_labels))
    groups = np.repeat(np.arange(len(group_labels)), group_sizes)
    return SampleDesign(group_labels[groups], groups)


def make_fold_factory(design, fold_count, rng):
    """Return a function that assigns nested folds to `design` or a permutation of it, in one random group order."""
    group_order = rng.permutation(design.n_groups)

    def make_folds(permuted_design):
        outer = assign_folds(permuted_design, fold_count, group_order)
        return add_inner_folds(outer, permuted_design, group_order)

    return make_folds


def cross_tabulate(row_codes, column_codes):
    """Return the contingency table of two arrays of integer codes."""
    bin_edges = [np.arange(row_codes.max() + 2), np.arange(column_codes.max() + 2)]
    return np.histogram2d(row_codes, column_codes, bin_edges)[0]
