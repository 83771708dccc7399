"""The PLS summary, optimistic scores and flagged samples of a study."""

import numpy as np
from numpy.testing import assert_allclose
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict

import decisionplane as dp
from decisionplane.studies.diagnostics.recheck import find_flagged_samples
from tests.helpers.public_tables import WINE
from tests.helpers.studies import run_quick_study, run_single_repeat_study
from tests.helpers.synthetic_data import make_blobs, make_replicates


def test_pls_summary_r2y_and_q2_equal_sklearn():
    X, y = WINE
    result = run_single_repeat_study(X, y, method="plsda:3", recipe="centre")
    Y = np.eye(3)[y]
    reference = PLSRegression(3, scale=False, tol=1e-14)
    total_sum_of_squares = ((Y - Y.mean(axis=0)) ** 2).sum()
    Y_held_out = cross_val_predict(reference, X, Y, cv=PredefinedSplit(result.out_of_fold.fold_indices[0]))
    Y_fitted = reference.fit(X, Y).predict(X)
    expected = [1 - ((Y_predicted - Y) ** 2).sum() / total_sum_of_squares for Y_predicted in (Y_fitted, Y_held_out)]
    assert_allclose([result.r2y, result.q2], expected, atol=1e-5)
    assert_allclose(result.diagnostics.pls_summary.vip[0], dp.PLSDA(3).fit(X, y).vip_)


def test_optimistic_scores_show_leakage_of_replicates():
    X, y, groups = make_replicates(*make_blobs(feature_count=300, separation=0))
    result = run_single_repeat_study(X, y, groups, method="plsda:4")
    assert result.other_scores["training"] > 0.95
    assert result.other_scores["ungrouped"] > 0.95
    assert result.balanced_accuracy < 0.7


def test_find_flagged_samples_lists_injected_errors():
    X, y, groups = make_replicates(*make_blobs((20, 20), separation=12), replicate_count=2)
    y[:2] = 1
    X[10] = X[70]
    X[20] *= 60
    result = run_quick_study(X, y, groups, method="lda", recipe="rank", repeats=3)
    flagged = find_flagged_samples(result, max_set_count=10)
    assert {0, 1, 10} <= set(flagged.misclassified)
    assert [rows.tolist() for rows in flagged.conflicting_duplicates] == [[10, 70]]
    assert flagged.outliers[0] == 20
    assert [10, 11] in [rows.tolist() for rows in flagged.inconsistent_replicates]
