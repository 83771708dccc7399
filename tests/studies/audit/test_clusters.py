"""Replicates that no column names, and analogue series."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

import decisionplane as dp
from tests.helpers import study_designs as designs
from tests.helpers.studies import run_single_repeat_study


def test_distinct_clusters_become_groups():
    rng = np.random.default_rng(0)
    specimens = rng.permutation(90) // 3
    latent_variation = rng.normal(size=(90, 4)) @ rng.normal(size=(4, 300))
    X = rng.normal(size=(30, 300))[specimens] + rng.normal(size=(90, 300)) + latent_variation
    result = run_single_repeat_study(X, specimens % 2, method="centroid")
    assert [(finding.role, finding.action) for finding in result.audit] == [("clusters", "grouped")]
    assert adjusted_rand_score(result.design.groups, specimens) > 0.95


@pytest.mark.parametrize(("specimen_count", "scan_count", "feature_count"), [(15, 8, 100), (30, 4, 20)])
def test_overlapping_replicates_are_seldom_supported(study_frame, specimen_count, scan_count, feature_count):
    shape = {"specimen_count": specimen_count, "scan_count": scan_count, "feature_count": feature_count}
    frames = (designs.simulate_specimen_peaks(np.random.default_rng(seed), **shape) for seed in range(10))
    assert sum(study_frame(frame).verdict == "supported" for frame in frames) <= 2


def test_group_none_disables_the_search(study_frame):
    frame = designs.simulate_specimen_peaks(np.random.default_rng(0))
    result = study_frame(frame, {"group": "none"})
    assert (result.verdict, result.audit) == ("supported", [])


@pytest.mark.parametrize("seed", range(3))
def test_nonlinear_effect_survives_the_test_on_clusters(seed):
    X = np.random.default_rng(seed).normal(size=(120, 3))
    result = run_single_repeat_study(X, X[:, 0] * X[:, 1] > 0)
    assert [(finding.role, finding.action) for finding in result.audit] == [("clusters", "tested")]
    assert (result.verdict, result.independent_samples) == ("supported", 120)


def test_series_that_are_only_recognised_are_confounded(study_frame):
    result = study_frame(designs.simulate_analogue_series(np.random.default_rng(0)))
    assert result.verdict == "confounded"
    assert result.other_scores["within_series"] > 0.95
    assert result.interval[0] < 0.5


def test_analogues_stay_in_one_fold_and_both_accuracies_are_stated(study_frame):
    frame = designs.simulate_analogue_series(np.random.default_rng(0), effect=1)
    result = study_frame(frame, repeats=2)
    has_adamantane = frame["smiles"].str.contains("C2CC3CC1CC", regex=False).to_numpy()
    assert all(len(set(folds[has_adamantane])) == 1 for folds in result.out_of_fold.fold_indices)
    assert result.warnings == ()
    explanation = result.to_dict()["explanation"]
    assert "On new series" in explanation
    assert "On further analogues" in explanation


def test_test_rows_of_a_training_unit_are_not_scored(write_frame):
    frame = designs.simulate_specimen_peaks(np.random.default_rng(0), effect=2, column="zorple", noise=1.5)
    is_new_specimen = frame["zorple"].isin(frame["zorple"].unique()[:6])
    is_test = is_new_specimen | (frame.index >= 66)
    test_path = write_frame(frame[is_test], "test.csv")
    result = dp.study(write_frame(frame[~is_test]), method="centroid", repeats=1, permutations=19, test=test_path)
    assert result.test.confusion_matrix.class_sizes.sum() == pytest.approx(6)
