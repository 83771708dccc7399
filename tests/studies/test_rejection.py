"""The dead zone, priors, costs and applicability domain of a study."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm
from sklearn.model_selection import train_test_split
from sklearn.svm import SVC

import decisionplane as dp
from decisionplane.model_selection.out_of_fold import FoldPredictions
from decisionplane.rejection.threshold import PredictionScales, RejectionOptions
from decisionplane.resampling.design import SampleDesign
from decisionplane.studies.rejection import evaluate_rejection
from tests.helpers.overlapping_classes import make_axis_points, make_overlapping_classes
from tests.helpers.public_tables import read_shared_frame
from tests.helpers.studies import run_single_repeat_study
from tests.helpers.synthetic_data import make_blobs, make_spectra


def test_dead_zone_ends_where_bayes_error_is_30_percent():
    result = run_single_repeat_study(*make_overlapping_classes(4000), method="lda", recipe="none")
    expected_width = np.log(7 / 3) / 2
    expected_fraction = norm.cdf(expected_width - 1) - norm.cdf(-expected_width - 1)
    counts = result.rejection.counts
    assert result.dead_zone == pytest.approx(expected_width, rel=0.1)
    assert counts.compute_fraction(counts.too_close) == pytest.approx(expected_fraction, abs=0.03)
    assessment = result.model.assess(make_axis_points([-1, 0.2, 1, 30]))
    assert assessment.status.tolist() == ["accepted", "too_close", "accepted", "outside_domain"]
    assert result.auc == pytest.approx(norm.cdf(np.sqrt(2)), abs=0.01)


@pytest.mark.parametrize("max_error", [0.02, 0.08, 0.4])
def test_max_error_is_attained_on_new_samples(max_error):
    result = run_single_repeat_study(*make_overlapping_classes(4000), method="lda", max_error=max_error)
    X, y = make_overlapping_classes(40_000, seed=1)
    assessment = result.model.assess(X)
    is_accepted = assessment.status == "accepted"
    accepted_error = (assessment.predicted != y)[is_accepted].mean()
    assert accepted_error == pytest.approx(min(max_error, norm.cdf(-1)), abs=0.015)
    assert is_accepted.mean() == pytest.approx(result.coverage, abs=0.05)


def test_dead_zone_width_is_in_units_of_distance():
    result = run_single_repeat_study(*make_overlapping_classes(1000), dead_zone=0.5, method="lda", recipe="none")
    X, _ = make_overlapping_classes(5000, seed=1)
    assessment = result.model.assess(X)
    is_inside = assessment.status != "outside_domain"
    assert_array_equal((assessment.status == "too_close")[is_inside], (assessment.distance < 0.5)[is_inside])
    assert (assessment.status == "accepted").mean() == pytest.approx(result.coverage, abs=0.04)


@pytest.mark.parametrize("options", [{"priors": "0=0.9,1=0.1"}, {"costs": {0: 9}}, {"priors": [3, 1], "costs": "0=3"}])
def test_priors_and_costs_give_bayes_boundary(options, tmp_path):
    result = run_single_repeat_study(*make_overlapping_classes(4000), method="lda", recipe="autoscale", **options)
    result.model.save(tmp_path / "model.json")
    boundary = np.log(9) / 2
    points = make_axis_points([boundary - 0.15, boundary + 0.15])
    assert dp.load_model(tmp_path / "model.json").predict(points).tolist() == [0, 1]
    assert -result.equation.intercept[0] / result.equation.coef[0, 0] == pytest.approx(boundary, abs=0.15)
    expected_sensitivity = [norm.cdf(boundary + 1), norm.cdf(1 - boundary)]
    assert_allclose(result.summary.confusion_matrix.sensitivity, expected_sensitivity, atol=0.05)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_error": 5}, r"max_error must be in \[0, 1\)"),
        ({"max_error": 0.1, "dead_zone": 1}, "not by both"),
        ({"priors": "0=0.5"}, "each of the classes"),
        ({"costs": {"cat": 2}}, "any of the classes"),
        ({"dead_zone": -1}, "0 or more"),
        ({"target": 0, "costs": {0: 5}}, "do not go with a target"),
    ],
)
def test_study_rejects_invalid_rejection_options(options, message):
    with pytest.raises(dp.InputError, match=message):
        run_single_repeat_study(*make_blobs(), **options)


@pytest.mark.parametrize("class_sizes", [(30, 30), (100, 5), (6, 6, 6)])
def test_dead_zone_is_empty_for_well_separated_classes(class_sizes):
    result = run_single_repeat_study(*make_blobs(class_sizes, separation=14))
    assert result.dead_zone == 0
    assert result.rejection.counts.too_close.sum() == 0


def test_dead_zone_ignores_one_distant_mislabelled_row():
    y = np.arange(150) % 3
    noise = np.random.default_rng(0).normal(size=(150, 2)) * [0.05, 1]
    X = np.array([[0, 0], [1, 0], [0, 40.0]])[y] + noise
    y[2] = 0
    result = run_single_repeat_study(X, y, method="lda", recipe="none")
    assert result.rejection.counts.too_close.sum() <= 2


def test_evaluate_rejection_ignores_labels_of_same_fold():
    X, y = make_overlapping_classes(300)
    outer_folds = np.arange(300) // 100
    fold_predictions = [
        FoldPredictions(rows[:, :1] * [0, 1], abs(rows[:, 0]), np.zeros(100, np.int8), PredictionScales(1, 1), None)
        for rows in np.split(X, 3)
    ]

    def compute_status_codes(labels):
        out_of_fold = evaluate_rejection(
            SampleDesign(labels, np.arange(300)),
            fold_predictions=[fold_predictions],
            outer_folds=outer_folds[None],
            relative_domain_distance=np.zeros(300),
            rejection_options=RejectionOptions(),
            distance_scale=1,
        )
        return out_of_fold.status_codes[0]

    original_codes = compute_status_codes(y)
    flipped_codes = compute_status_codes(np.where(outer_folds == 0, 1 - y, y))
    assert_array_equal(original_codes[:100], flipped_codes[:100])
    assert original_codes[100:].sum() < flipped_codes[100:].sum()


@pytest.mark.slow
@pytest.mark.parametrize("method", [None, "knn", "cart", "simca", "thick-plane", SVC()])
def test_domain_rejects_foreign_samples_despite_snv(method):
    X, y = make_spectra(80)
    model = run_single_repeat_study(X[:60], y[:60], method=method, recipe="snv+pca:5").model
    noise = X * 0 + np.random.default_rng(0).normal(X.mean(axis=None), X.std(axis=None), X.shape)
    distorted = X.iloc[:, ::-1].set_axis(X.columns, axis=1) ** 3
    for X_foreign in (100 * X, noise, distorted):
        assert (model.assess(X_foreign).status == "outside_domain").mean() >= 0.95
    assert "100 times the usual size" in model.assess(100 * X.mean().to_frame().T).reason[0]
    assert (model.assess(X[60:]).reach > 1).mean() <= 0.15


def test_domain_does_not_concentrate_rejections_in_one_class():
    y = (np.arange(4000) % 40 == 0).astype(int)
    noise = np.random.default_rng(0).normal(size=(4000, 8))
    X = noise * (1 + 0.7 * y[:, None]) + 9 * y[:, None] * np.eye(8)[0]
    counts = run_single_repeat_study(X, y, method="lda").rejection.counts
    assert (counts.outside_domain / counts.class_sizes).max() < 0.17


@pytest.mark.slow
@pytest.mark.parametrize("name", ["pima", "qsar_biodeg", "phenyl_ms"])
def test_rejection_lowers_error_at_predicted_coverage(name):
    X, y, _ = read_shared_frame(name)
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.4, stratify=y, random_state=0)
    result = run_single_repeat_study(X_train, y_train)
    assessment = result.model.assess(X_test)
    is_accepted = assessment.status == "accepted"
    is_error = assessment.predicted != y_test
    assert is_error[is_accepted].mean() < 0.9 * is_error.mean()
    assert is_accepted.mean() == pytest.approx(result.coverage, abs=0.1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("class_sizes", "feature_count"), [((250, 250, 12), 50), ((1000, 1000, 40), 50), ((980, 20), 20)]
)
def test_domain_accepts_rare_distinct_class(class_sizes, feature_count):
    rng = np.random.default_rng(0)
    centres = 8.0 * (rng.random((len(class_sizes), feature_count)) < 0.35)
    y = np.repeat(np.arange(len(class_sizes)), class_sizes)
    model = run_single_repeat_study(centres[y] + rng.normal(size=(len(y), feature_count)), y, method="lda").model
    X_rare = centres[-1] + rng.normal(size=(300, feature_count))
    assert (model.assess(X_rare).status == "accepted").mean() > 0.85


def test_priors_are_matched_by_name_and_leave_verdict_unchanged():
    X, y = make_overlapping_classes(400)
    X = X / [3, 1, 1] + np.sin(np.arange(400))[:, None] / 2
    result = run_single_repeat_study(X, y, method="lda", priors=pd.Series({1: 0.9999, 0: 0.0001}))
    assert result.verdict == "supported"
    assert result.summary.confusion_matrix.sensitivity.round(1).tolist() == [0, 1]
    assert "seldom calls '0'" in result.warnings[0]


def test_out_of_fold_distances_have_the_scale_of_the_final_model_in_every_fold():
    X, y = make_overlapping_classes(300)
    fold_scales = [PredictionScales(margin=1, distance=distance) for distance in (0.2, 1e6, 30)]
    fold_predictions = [
        FoldPredictions(rows[:, :1] * [0, 1], abs(rows[:, 0]), np.zeros(100, np.int8), scales, None)
        for rows, scales in zip(np.split(X, 3), fold_scales, strict=True)
    ]
    out_of_fold = evaluate_rejection(
        SampleDesign(y, np.arange(300)),
        fold_predictions=[fold_predictions],
        outer_folds=np.arange(300)[None] // 100,
        relative_domain_distance=np.zeros(300),
        rejection_options=RejectionOptions(width=2.0),
        distance_scale=5,
    )
    assert_allclose(out_of_fold.distance[0], 5 * abs(X[:, 0]))
    assert_array_equal(out_of_fold.status_codes[0] != 0, out_of_fold.distance[0] < 2)
