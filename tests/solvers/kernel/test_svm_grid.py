"""The kernel SVM candidates of a study."""

import numpy as np
from numpy.testing import assert_allclose
from sklearn.svm import SVC

from decisionplane.solvers.kernel.svm_grid import SVMGrid
from tests.helpers.oracles import compute_kernel_matrix


def test_tanimoto_grid_matches_libsvm():

    bits = (np.random.default_rng(0).random((90, 70)) < 0.2).astype(float)
    y = np.arange(60) % 2
    gram = compute_kernel_matrix("tanimoto", bits, bits[:60])
    # The squared hinge is the hard margin with a ridge on the kernel.
    expected = SVC(kernel="precomputed", C=1e6).fit(gram[:60] + np.eye(60) / 3, y).decision_function(gram[60:])
    grid = SVMGrid("tanimoto", (1.0,), (3.0,), 100)
    assert_allclose(
        np.diff(grid.fit_predictor(bits[:60], y, 2, None).compute_scores(bits[60:]))[:, 0], expected, atol=0.03
    )
    assert_allclose(grid.build_trainer(bits[:60])(y[None], 2, None)(bits[60:])[0].ravel(), expected, atol=0.06)
