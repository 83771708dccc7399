"""`KernelSVMCV` against a grid search over separate fits, by LIBSVM and by `KernelSVM`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, LeaveOneOut, ShuffleSplit, StratifiedKFold
from sklearn.svm import SVC

import decisionplane as dp
from tests.helpers.markers import mark_slow_except
from tests.helpers.synthetic_data import make_blobs, make_nonlinear_data, make_replicates

pytestmark = pytest.mark.usefixtures("two_blas_threads")

GRID = {"C": [0.1, 3, 100], "gamma": [0.003, 0.03, 0.3]}


@pytest.mark.parametrize("cache_size", [0.01, 1000])
@pytest.mark.parametrize("scoring", ["accuracy", "balanced_accuracy"])
@pytest.mark.parametrize(
    ("class_sizes", "feature_count"),
    [((70, 30), 4), ((30, 50, 20), 4), pytest.param((500, 300), 60, marks=pytest.mark.slow)],
)
def test_svm_cv_scores_match_grid_search(class_sizes, feature_count, scoring, cache_size):
    X, y = make_blobs(class_sizes, feature_count, separation=2)
    cv = StratifiedKFold(4, shuffle=True, random_state=0)
    svc = SVC(class_weight="balanced", break_ties=True, tol=1e-6)
    expected = GridSearchCV(svc, GRID, cv=cv, scoring=scoring).fit(X, y).cv_results_
    search = dp.KernelSVMCV(
        GRID["C"], GRID["gamma"], cv=cv, scoring=scoring, class_weight="balanced", tol=1e-4, cache_size=cache_size
    ).fit(X, y)
    assert search.cv_results_["params"] == expected["params"]
    assert_allclose(search.cv_results_["mean_test_score"], expected["mean_test_score"], atol=3e-3)
    refitted = dp.KernelSVM(**search.best_params_, class_weight="balanced", tol=1e-4).fit(X, y)
    assert_allclose(search.decision_function(X), refitted.decision_function(X), atol=1e-3)


@pytest.mark.parametrize(
    "options", [{"loss": "squared_hinge"}, {"multiclass": "ovr"}, {"kernel": "laplacian"}], ids=str
)
@pytest.mark.parametrize("class_size", mark_slow_except([40, 1300], {40}))
def test_svm_cv_warm_starts_match_cold_starts(options, class_size):
    X, y = make_blobs((class_size,) * 3, 3, separation=3)
    cv = ShuffleSplit(1, test_size=0.25, random_state=0)
    cold = GridSearchCV(dp.KernelSVM(**options), GRID, cv=cv, scoring="accuracy", refit=False).fit(X, y)
    warm = dp.KernelSVMCV(GRID["C"], GRID["gamma"], cv=cv, scoring="accuracy", **options).fit(X, y)
    assert_allclose(warm.cv_results_["mean_test_score"], cold.cv_results_["mean_test_score"], atol=3e-3)


@pytest.mark.parametrize("kind", ["xor", "spirals", "rings"])
def test_svm_cv_default_grid_fits_nonlinear_boundaries(kind):
    search = dp.KernelSVMCV().fit(*make_nonlinear_data(kind, 300))
    assert search.score(*make_nonlinear_data(kind, seed=1)) > 0.94


def test_svm_cv_keeps_replicates_in_one_fold():
    X, y, groups = make_replicates(*make_blobs((30, 30), 30, separation=1e-9))
    assert dp.KernelSVMCV().fit(X, y, groups="none").best_score_ > 0.9
    assert dp.KernelSVMCV().fit(X, y).best_score_ < 0.72
    assert dp.KernelSVMCV(cv=GroupKFold(3)).fit(X, y, groups=groups).best_score_ < 0.72
    with pytest.raises(dp.InputError, match="splits groups"):
        dp.KernelSVMCV(cv=KFold(shuffle=True)).fit(X, y, groups=groups)


@pytest.mark.parametrize("cache_size", [0.001, 1000])
def test_svm_cv_never_predicts_class_absent_from_training_fold(cache_size):
    X, y = make_blobs((10, 10, 10), separation=20)
    assert dp.KernelSVMCV(cv=KFold(3), cache_size=cache_size).fit(X, y).scores_.max() == 0


def test_svm_cv_folds_are_invariant_to_row_order():
    X, y = make_blobs((30, 30), separation=1.5)
    order = np.random.default_rng(0).permutation(60)
    shuffled_scores = dp.KernelSVMCV(tol=1e-7).fit(X[order], y[order]).scores_
    assert_allclose(shuffled_scores, dp.KernelSVMCV(tol=1e-7).fit(X, y).scores_)


def test_svm_cv_leave_one_out_does_not_leak_labels():
    search = dp.KernelSVMCV(cv=LeaveOneOut(), class_weight="balanced").fit(*make_blobs(separation=1e-9))
    assert search.best_score_ < 0.75


def test_svm_cv_warns_about_unconverged_search_fits():
    with pytest.warns(ConvergenceWarning, match="fits in the search did not reach tol"):
        dp.KernelSVMCV(max_iter=300).fit(*make_blobs((150, 150), separation=2))
