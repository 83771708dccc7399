"""Stratified, grouped folds."""

import numpy as np
import pytest

from tests.helpers.sample_designs import cross_tabulate, make_fold_factory, make_random_design


@pytest.mark.parametrize("seed", range(12))
def test_folds_are_stratified_and_do_not_split_groups(seed):
    rng = np.random.default_rng(seed)
    design = make_random_design(rng, min_class_size=12)
    make_folds = make_fold_factory(design, fold_count=(2, 5, 12)[seed % 3], rng=rng)
    folds = make_folds(design)
    for fold_indices in (folds.outer, folds.inner):
        folds_per_group = (cross_tabulate(design.groups, fold_indices) > 0).sum(axis=1)
        assert (folds_per_group == 1).all()
    unit_counts = cross_tabulate(design.labels[design.unit_first_rows], folds.outer[design.unit_first_rows])
    assert np.ptp(unit_counts, axis=1).max() <= 1
