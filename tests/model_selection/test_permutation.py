"""The permutation test of one estimator."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.dummy import DummyClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, log_loss, roc_auc_score
from sklearn.model_selection import GroupKFold, LeaveOneOut, PredefinedSplit, ShuffleSplit, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import decisionplane as dp
from tests.helpers.public_tables import IRIS
from tests.helpers.synthetic_data import make_blobs, make_replicates


class WrappedClassifier(ClassifierMixin, BaseEstimator):
    """Wraps an estimator, so that it is refitted like a third-party classifier."""

    def __init__(self, estimator):
        self.estimator = estimator

    def fit(self, X, y):
        self.estimator_ = clone(self.estimator).fit(X, y)
        self.classes_ = self.estimator_.classes_
        return self

    def predict(self, X):
        return self.estimator_.predict(X)


def run_permutation_test(model, X, y, groups=None, **options):
    defaults = {"n_permutations": 19, "n_jobs": 1}
    return dp.permutation_test(model, X, y, groups, **(defaults | options))


@pytest.mark.parametrize(
    ("class_sizes", "feature_count"), [((14, 9), 60), ((14, 9, 11), 5), ((8, 7, 9, 6), 50), ((4, 5), 3)]
)
@pytest.mark.parametrize(
    "model",
    [
        dp.CentroidClassifier(priors="empirical"),
        dp.LeastSquaresPlane(),
        dp.LeastSquaresPlane(3.0, priors="equal"),
        dp.FisherLDA(),
        dp.FisherLDA(shrinkage=0.5, priors="equal", debias=True),
        dp.PLSDA(3),
        dp.PLSDA(3, rule="lda", priors="equal"),
        make_pipeline(StandardScaler(), dp.PLSDA(priors="equal")),
        make_pipeline(dp.LogScale(), dp.MSC(), dp.FisherLDA(shrinkage=0.3)),
    ],
    ids=repr,
)
def test_batched_scores_match_refitting(model, class_sizes, feature_count):
    X, y = make_blobs(class_sizes, feature_count)
    batched_result = run_permutation_test(model, X, y, cv=3, n_permutations=8)
    refitted_result = run_permutation_test(WrappedClassifier(model), X, y, cv=3, n_permutations=8)
    assert batched_result.batched
    assert not refitted_result.batched
    assert_allclose(batched_result.score, refitted_result.score, atol=1e-12)
    assert_allclose(batched_result.permutation_scores, refitted_result.permutation_scores, atol=1e-12)


def test_score_matches_pooled_sklearn_predictions():
    X, y = make_blobs((25, 15), separation=1.5)
    for model, scoring, method, metric in (
        (dp.OPLSDA(), "balanced_accuracy", "predict", balanced_accuracy_score),
        (dp.PLSDA(), "roc_auc", "decision_function", roc_auc_score),
        (
            dp.FisherLDA(),
            "neg_log_loss",
            "predict_proba",
            lambda labels, probabilities: -log_loss(labels, probabilities),
        ),
    ):
        result = run_permutation_test(model, X, y, scoring=scoring)
        pooled = cross_val_predict(model, X, y, cv=PredefinedSplit(result.folds), method=method)
        assert result.score == pytest.approx(metric(y, pooled))


def test_scores_do_not_depend_on_worker_count():
    X, y = make_blobs()
    serial = run_permutation_test(LogisticRegression(), X, y, n_jobs=1)
    parallel = run_permutation_test(LogisticRegression(), X, y, n_jobs=2)
    assert_array_equal(serial.permutation_scores, parallel.permutation_scores)


def test_p_value_is_one_for_constant_score():
    assert run_permutation_test(DummyClassifier(), *make_blobs()).p_value == 1


def test_permutation_test_refits_subclass():
    class InvertedPLSDA(dp.PLSDA):
        def predict(self, X):
            return 1 - super().predict(X)

    with pytest.warns(UserWarning, match="far below chance"):
        assert run_permutation_test(InvertedPLSDA(), *make_blobs(separation=9), n_permutations=99).score == 0


def test_permutation_test_repeats_feature_selection_in_each_fold():
    model = make_pipeline(SelectKBest(k=20), dp.PLSDA())
    results = [
        run_permutation_test(model, *make_blobs(feature_count=2000, separation=0, seed=seed), n_permutations=1)
        for seed in range(6)
    ]
    assert not results[0].batched
    assert np.mean([result.score for result in results]) < 0.62


@pytest.mark.parametrize("model", [dp.PLSDA(5), KNeighborsClassifier(1)], ids=repr)
def test_permutation_test_keeps_detected_replicates_together(model):
    X, y, groups = make_replicates(*make_blobs(feature_count=300, separation=0))
    assert run_permutation_test(model, X, y, "none", n_permutations=1).score > 0.95
    assert run_permutation_test(model, X, y, n_permutations=1).score < 0.7
    with pytest.warns(UserWarning, match="split 40 groups of replicates"):
        run_permutation_test(model, X, y, cv=np.arange(len(y)) % 3, n_permutations=1)
    with pytest.raises(dp.InputError, match="split 40 groups"):
        run_permutation_test(model, X, y, groups, cv=np.arange(len(y)) % 3)


@pytest.mark.slow
def test_permutation_test_permutes_groups_as_units():
    X, y, groups = make_replicates(*make_blobs(separation=9))
    assert run_permutation_test(dp.PLSDA(), X, y, groups, n_permutations=999).p_value == 0.001
    assert run_permutation_test(dp.PLSDA(), X, y, groups, cv=GroupKFold(4)).p_value == 0.05
    noise_tables = (
        make_replicates(*make_blobs((10, 10), 100, separation=0, seed=seed), seed=seed) for seed in range(200)
    )
    assert (
        sum(run_permutation_test(dp.PLSDA(), *data, n_permutations=99).p_value <= 0.05 for data in noise_tables) <= 16
    )


@pytest.mark.slow
@pytest.mark.parametrize("design", ["tiny", "paired"])
def test_p_value_controls_type_1_error_in_tiny_and_paired_designs(design):
    false_positive_count = 0
    for seed in range(100):
        X, y = make_blobs((5, 5) if design == "tiny" else (12, 12), 20, separation=0, seed=seed)
        groups = np.arange(len(y)) % 12
        X += 3 * np.random.default_rng([seed, 1]).normal(size=(12, 20))[groups]
        result = run_permutation_test(dp.CentroidClassifier(), X, y, groups, n_permutations=39, seed=seed)
        false_positive_count += result.p_value <= 0.05
    assert false_positive_count <= 10


def test_permutation_test_warns_of_leave_one_out_bias():
    X, y = make_blobs((10, 10), separation=0)
    assert run_permutation_test(SVC(C=1e-8, class_weight="balanced"), X, y).p_value > 0.05
    X, y = make_blobs((10, 10), separation=9)
    assert run_permutation_test(dp.LeastSquaresPlane(1.0), X * 1e-4, y).score == 1
    with pytest.warns(UserWarning, match="far below chance"):
        assert run_permutation_test(dp.LeastSquaresPlane(1.0), X * 1e-4, y, cv=LeaveOneOut()).score == 0


def test_f1_score_uses_pooled_predictions():
    assert (
        run_permutation_test(dp.PLSDA(), *make_blobs((8, 8), separation=12), cv=LeaveOneOut(), scoring="f1").score == 1
    )


def test_default_folds_handle_rows_sorted_by_class():
    assert run_permutation_test(dp.FisherLDA(), *IRIS, cv=3).score > 0.95


@pytest.mark.parametrize("cv", [1, "five", ShuffleSplit(3), [], np.zeros(40)], ids=repr)
def test_permutation_test_rejects_invalid_cv(cv):
    with pytest.raises(dp.InputError):
        run_permutation_test(dp.PLSDA(), *make_blobs(), cv=cv)


def test_permutation_test_requires_imputation_for_missing_values():
    X, y = make_blobs(feature_count=100, separation=12)
    X[3, 4] = np.nan
    with pytest.raises(dp.InputError, match="row index 3, column index 4"):
        run_permutation_test(dp.PLSDA(), X, y)
    assert run_permutation_test(make_pipeline(dp.Impute(), dp.PLSDA()), X, y).score == 1
