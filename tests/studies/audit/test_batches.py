"""The audit of confounding between batches and classes."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

import decisionplane as dp

ROW_INDICES = np.arange(120)
LABELS = ROW_INDICES % 2
PAIR_GROUPS = ROW_INDICES // 2
# Four batches, each with five sixths of its rows in one class.
UNBALANCED_BATCHES = np.where(ROW_INDICES % 12 < 2, 1 - LABELS, LABELS) + 2 * (ROW_INDICES >= 60)


def make_features(batches, class_effect, batch_effect, seed=0):
    """Return noise with a class effect in the first column, and a random offset for each batch in the others."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(len(LABELS), 10))
    X[:, 0] += class_effect * LABELS
    X[:, 1:] += batch_effect * rng.normal(size=(batches.max() + 1, 9))[batches]
    return X


def run_batch_study(X, batches, method="lda", **options):
    return dp.study(X, LABELS, batches=batches, method=method, repeats=1, permutations=199, **options)


def test_audit_reports_single_class_batches_as_confounded():
    batches = LABELS + 2 * (ROW_INDICES // 40)
    result = run_batch_study(make_features(batches, class_effect=5, batch_effect=0), batches)
    assert result.verdict == "confounded"
    assert result.batches.table.max(axis=1).tolist() == [20] * 6
    assert '`group="COLUMN"`' in str(result)


@pytest.mark.slow
def test_audit_detects_pure_batch_effect():
    verdicts = []
    for seed in range(20):
        X = make_features(UNBALANCED_BATCHES, class_effect=0, batch_effect=2, seed=seed)
        verdicts.append(run_batch_study(X, UNBALANCED_BATCHES, seed=seed).verdict)
    assert verdicts.count("confounded") >= 17


@pytest.mark.parametrize("method", ["lda", None])
def test_audit_supports_class_effect_in_unbalanced_batches(method):
    X = make_features(UNBALANCED_BATCHES, class_effect=4, batch_effect=2)
    result = run_batch_study(X, UNBALANCED_BATCHES, method=method)
    assert result.verdict == "supported"
    assert result.batches.p_within <= 0.005


def test_audit_reports_noise_in_unbalanced_batches_as_chance():
    X = make_features(UNBALANCED_BATCHES, class_effect=0, batch_effect=0)
    assert run_batch_study(X, UNBALANCED_BATCHES).verdict == "chance"


def test_left_out_accuracy_equals_sklearn_leave_one_group_out(tmp_path):
    batches = ROW_INDICES // 30
    X = make_features(batches, class_effect=2, batch_effect=3)
    pd.DataFrame(X).add_prefix("v").assign(label=LABELS, Batch=batches).to_csv(tmp_path / "t.csv", index=False)
    result = dp.study(tmp_path / "t.csv", method="centroid", recipe="none", permutations=19)
    expected = cross_val_predict(dp.CentroidClassifier(), X, LABELS, groups=batches, cv=LeaveOneGroupOut())
    assert result.batches.left_out_accuracy == pytest.approx(balanced_accuracy_score(LABELS, expected))
    assert result.batches.p_within is None
    assert "pca_by_batch" in result.figures


@pytest.mark.parametrize("batches", [np.zeros(120), np.arange(120)])
def test_audit_is_skipped_for_one_batch_or_one_per_sample(batches):
    result = run_batch_study(make_features(LABELS, class_effect=4, batch_effect=0), batches)
    assert (result.verdict, result.batches) == ("supported", None)


def test_audit_reports_pairs_split_across_days_as_confounded():
    days = LABELS.copy()
    days[:2] = 0
    X = make_features(days, class_effect=0, batch_effect=3)
    assert run_batch_study(X, days, groups=PAIR_GROUPS).verdict == "confounded"


def test_audit_supports_pairs_within_days_and_samples_on_every_day():
    days = ROW_INDICES // 40
    paired = run_batch_study(make_features(days, class_effect=3, batch_effect=1), days, groups=PAIR_GROUPS)
    assert paired.verdict == "supported"
    crossed = run_batch_study(make_features(days, class_effect=4, batch_effect=1), days, groups=ROW_INDICES % 40)
    assert (crossed.verdict, crossed.warnings) == ("supported", ())


def test_audit_uses_batch_column_that_also_gives_folds(tmp_path):
    batches = ROW_INDICES % 12
    frame = pd.DataFrame(make_features(batches, class_effect=0, batch_effect=3)).add_prefix("v")
    frame.assign(label=LABELS, batch=batches).to_csv(tmp_path / "t.csv", index=False)
    data = dp.read(tmp_path / "t.csv", folds="batch")
    assert dp.study(data, method="lda", permutations=19).verdict == "confounded"
