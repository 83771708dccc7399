"""The canonical order of rows."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from decisionplane.resampling.design import build_canonical_design
from tests.helpers.oracles import is_same_partition


@pytest.mark.parametrize("kind", ["real", "bits"])
def test_canonical_design_is_invariant_to_row_and_column_order(kind):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 40))
    if kind == "bits":
        X = (X.argsort(axis=1) < 8).astype(float)  # Every row has eight bits set.
    labels = np.arange(60) // 30
    groups = np.arange(60) // 2
    rows = rng.permutation(60)
    columns = rng.permutation(40)
    renamed_groups = rng.permutation(30)[groups]
    order, design = build_canonical_design(X, labels, groups)
    shuffled_order, shuffled_design = build_canonical_design(X[rows][:, columns], labels[rows], renamed_groups[rows])
    assert_array_equal(rows[shuffled_order], order)
    assert_array_equal(shuffled_design.groups, design.groups)
    assert is_same_partition(design.groups, groups[order])
