"""Label permutations and their folds."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from decisionplane.resampling.design import SampleDesign
from decisionplane.resampling.permutations import permute_labels
from tests.helpers.sample_designs import cross_tabulate, make_fold_factory, make_random_design


@pytest.mark.parametrize("seed", range(8))
def test_permute_labels_keeps_groups_intact_and_folds_stratified(seed):
    rng = np.random.default_rng(seed)
    design = make_random_design(rng, min_class_size=(2, 8)[seed % 2])
    make_folds = make_fold_factory(design, fold_count=2, rng=rng)
    permutations = permute_labels(design, make_folds, permutation_count=60, rng=rng)
    assert_array_equal(permutations.labels[permutations.draw_indices[0]], design.labels)
    for folds, label_set_indices in permutations.splits:
        for labels in permutations.labels[label_set_indices]:
            unit_labels = labels[design.unit_first_rows]
            assert_array_equal(labels, unit_labels[design.groups])
            unit_counts = cross_tabulate(unit_labels, folds.outer[design.unit_first_rows])
            assert_array_equal(unit_counts.sum(axis=1), design.class_unit_counts)
            assert np.ptp(unit_counts, axis=1).max() <= 1


def test_permute_labels_permutes_a_paired_design_within_pairs():
    rng = np.random.default_rng(0)
    design = SampleDesign(labels=np.tile([0, 1], 12), groups=np.repeat(np.arange(12), 2))
    make_folds = make_fold_factory(design, fold_count=4, rng=rng)
    permutations = permute_labels(design, make_folds, permutation_count=200, rng=rng)
    assert (permutations.labels.reshape(201, 12, 2).sum(axis=2) == 1).all()
    assert permutations.min_p_value == pytest.approx(2 / 2**12)


@pytest.mark.parametrize(
    ("class_sizes", "expected"), [((3, 3), 2 / 20), ((3, 4), 1 / 35), ((5, 5), 2 / 252), ((2, 2, 2), 6 / 90)]
)
def test_permute_labels_reports_the_minimum_p_value(class_sizes, expected):
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(len(class_sizes)), class_sizes)
    design = SampleDesign(labels, groups=np.arange(len(labels)))
    make_folds = make_fold_factory(design, fold_count=min(class_sizes), rng=rng)
    assert permute_labels(design, make_folds, permutation_count=19, rng=rng).min_p_value == pytest.approx(expected)
