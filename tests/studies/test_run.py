"""Whole studies: verdicts, intervals, invariances and invalid input."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import decisionplane as dp
from decisionplane.metrics.classification import compute_wilson_interval
from decisionplane.model_selection.registry import METHODS
from tests.helpers.markers import mark_slow_except
from tests.helpers.public_tables import CLASSIFICATION_TABLES, IRIS, WINE, get_shared_table_path
from tests.helpers.studies import run_quick_study, run_single_repeat_study
from tests.helpers.synthetic_data import make_blobs, make_replicates, make_spectra


def test_study_supports_wine_with_default_options():
    X, y = WINE
    result = dp.study(X, y)
    assert (result.verdict, result.p_value, result.linear) == ("supported", 0.001, True)
    assert (result.samples, result.independent_samples, result.features) == (178, 178, 13)
    assert (result.repeats, result.permutations) == (5, 999)
    assert 0.9 < result.interval[0] < result.balanced_accuracy < result.interval[1] <= 1
    expected_scores = [balanced_accuracy_score(y, predicted) for predicted in result.out_of_fold.predicted_labels]
    assert_allclose(result.repeat_scores, expected_scores)
    assert result.balanced_accuracy == pytest.approx(np.mean(expected_scores))
    assert result.warnings == ()


@pytest.mark.parametrize("name", mark_slow_except(CLASSIFICATION_TABLES, {"bupa"}))
def test_study_supports_public_classification_tables(name):
    assert run_single_repeat_study(get_shared_table_path(name)).verdict == "supported"


def test_study_rejects_table_without_class_labels():
    with pytest.raises(dp.InputError, match="no column that looks like class labels"):
        run_quick_study(get_shared_table_path("tecator_nir"))


@pytest.mark.slow
@pytest.mark.parametrize(("replicate_count", "passes_groups"), [(1, False), (3, True), (3, False)])
def test_study_rarely_supports_noise(replicate_count, passes_groups):
    results = []
    for seed in range(12):
        X, y = make_blobs(feature_count=2000, separation=0, seed=seed)
        X, y, groups = make_replicates(X, y, replicate_count, seed=seed)
        results.append(dp.study(X, y, groups if passes_groups else None, seed=seed, repeats=1, permutations=99))
    assert {result.independent_samples for result in results} == {40}
    assert np.mean([result.balanced_accuracy for result in results]) == pytest.approx(0.5, abs=0.08)
    assert sum(result.verdict == "supported" for result in results) <= 2
    assert results[0].chance_of_separation == 1


@pytest.mark.slow
def test_interval_covers_true_accuracy_with_groups_and_unequal_classes():
    covered_count = 0
    relative_widths = []
    for seed in range(30):
        X, y = make_blobs((1030, 1012), feature_count=15, separation=2, seed=seed)
        X, y, groups = make_replicates(X, y, replicate_count=2, seed=seed)
        train = (groups < 30) | (groups >= 2030)
        result = run_quick_study(X[train], y[train], groups[train], seed=seed)
        lower, upper = result.interval
        true_accuracy = balanced_accuracy_score(y[~train], result.model.predict(X[~train]))
        covered_count += lower <= true_accuracy <= upper
        relative_widths.append((upper - lower) / np.ptp(compute_wilson_interval(result.balanced_accuracy, 42)))
    assert covered_count >= 27
    assert np.mean(relative_widths) < 2


@pytest.mark.slow
@pytest.mark.parametrize("feature_count", [2, 300])
def test_study_supports_five_samples_per_class(feature_count):
    result = dp.study(*make_blobs((5, 5), feature_count, separation=40))
    assert (result.verdict, result.balanced_accuracy, result.independent_samples) == ("supported", 1, 10)


@pytest.mark.parametrize("class_sizes", [(2, 2), (3, 3), (2, 4), (2, 2, 2)])
def test_study_reports_too_few_samples(class_sizes):
    X, y, groups = make_replicates(*make_blobs(class_sizes, separation=20))
    assert dp.study(X, y, groups).verdict == "too_few_samples"


@pytest.mark.slow
@pytest.mark.parametrize(("feature_count", "separation"), [(10, 2.5), (300, 5)])
def test_study_recognises_rare_class(feature_count, separation):
    X, y = make_blobs((680, 520), feature_count, separation)
    train = np.r_[:180, 680:700]
    result = run_quick_study(X[train], y[train])
    assert result.summary.confusion_matrix.sensitivity.min() > 0.7
    assert (result.model.predict(X[700:]) == 1).mean() > 0.7


def test_study_counts_each_group_once():
    X, y = make_blobs(separation=1.5)
    groups = np.r_[np.arange(40), np.zeros(30, int)]
    result = run_quick_study(X[groups], y[groups], groups)
    assert_allclose(result.summary.confusion_matrix.class_sizes, [20, 20])


@pytest.mark.slow
@pytest.mark.parametrize("table_kind", ["spectra", "skewed"])
def test_study_is_invariant_to_row_and_column_order(table_kind):
    X, y = make_spectra(24)
    if table_kind == "skewed":
        X = np.exp(3 * X).add_prefix("m")
    groups = np.arange(24)
    rng = np.random.default_rng(0)
    rows, columns = rng.permutation(24), rng.permutation(X.shape[1])
    original = run_quick_study(X, y, groups, seed=3)
    permuted = run_quick_study(X.iloc[rows, columns], y[rows], groups[rows], seed=3)
    assert (original.method, original.recipe, original.setting) == (permuted.method, permuted.recipe, permuted.setting)
    assert_allclose(original.interval, permuted.interval)
    assert_allclose(original.significance.permutation_scores, permuted.significance.permutation_scores)
    assert_array_equal(original.out_of_fold.predicted_labels[:, rows], permuted.out_of_fold.predicted_labels)
    assert_allclose(original.model.assess(X).distance, permuted.model.assess(X).distance, rtol=1e-6)
    assert len(original.repeat_scores) == 5
    reseeded = run_quick_study(X, y, groups, seed=4)
    assert (reseeded.out_of_fold.fold_indices != original.out_of_fold.fold_indices).any()


def test_study_is_invariant_to_class_names_and_worker_count():
    X, y = make_blobs((12, 12, 12), separation=2)
    original = run_quick_study(X, y, n_jobs=1)
    renamed = run_quick_study(X, np.array([2.5, 0.5, 1.5])[y], n_jobs=2)
    assert_allclose(original.repeat_scores, renamed.repeat_scores)
    assert_allclose(original.significance.permutation_scores, renamed.significance.permutation_scores)


def test_out_of_fold_predictions_ignore_labels_and_other_rows_of_same_fold():
    X, y = make_blobs((25, 25), feature_count=20, separation=2)
    X[3, 4] = np.nan
    folds = np.arange(50) % 5
    is_held_out = folds == 0
    X_changed, y_changed = X.copy(), y.copy()
    y_changed[is_held_out] = [1, 1, 1, 0, 1, 1, 0, 1, 1, 1]
    X_changed[0] = 1e3
    options = {"groups": "none", "folds": folds, "recipe": ["msc+autoscale", "rank", "pca:3"]}
    expected = run_quick_study(X, y, **options).out_of_fold.relative_distance[0, is_held_out]
    actual = run_quick_study(X_changed, y_changed, **options).out_of_fold.relative_distance[0, is_held_out]
    assert_allclose(expected[1:], actual[1:])


def test_study_with_one_candidate_equals_cross_val_predict():
    X, y = WINE
    folds = np.arange(178) % 7
    pipeline = make_pipeline(dp.Pareto(), dp.FisherLDA(shrinkage=0.2, priors="equal", debias=True))
    expected = cross_val_predict(pipeline, X, y, cv=PredefinedSplit(folds))
    for options in ({"method": "lda:0.2", "recipe": "pareto"}, {"method": pipeline}):
        result = run_quick_study(X, y, folds=folds, **options)
        assert_array_equal(result.out_of_fold.predicted_labels[0], expected)
        assert result.permutation_statistic == pytest.approx(balanced_accuracy_score(y, expected))
        assert_array_equal(result.model.predict(X), pipeline.fit(X, y).predict(X))


def test_permutation_test_uses_separate_folds_under_leave_one_out():
    result = run_quick_study(*make_blobs((10, 10), separation=8), folds=np.arange(20))
    assert (result.folds, result.balanced_accuracy, result.verdict) == (20, 1, "supported")


def test_study_does_not_support_user_folds_that_split_replicates():
    X, y, groups = make_replicates(*make_blobs(feature_count=200, separation=0))
    result = dp.study(X, y, folds=np.arange(120) % 3)
    assert result.verdict == "chance"
    assert "split 40 groups" in result.warnings[0]
    with pytest.raises(dp.InputError, match="split 40 groups"):
        dp.study(X, y, groups, folds=np.arange(120) % 3)


def test_study_validates_but_does_not_save_third_party_estimator(tmp_path):
    result = run_single_repeat_study(*IRIS, method=KNeighborsClassifier(p=1), n_jobs=1)
    assert result.balanced_accuracy > 0.9
    assert not result.linear
    with pytest.raises(dp.InputError, match="another library"):
        result.model.save(tmp_path / "model.json")
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_default_recipes_depend_on_data():
    def join_recipe_names(X, y):
        candidates = run_single_repeat_study(X, y).candidates
        return "|".join(sorted({candidate.recipe for candidate in candidates}))

    X, y = make_blobs(feature_count=20)
    assert join_recipe_names(X, y) == "autoscale|centre"
    assert join_recipe_names(pd.DataFrame(X, columns=range(50, 70)), y) == "autoscale|centre"
    assert "log" in join_recipe_names(np.exp(X), y)
    assert "snv+d1" in join_recipe_names(*make_spectra())


def test_default_methods_include_linear_svm_and_logistic_regression():
    result = run_single_repeat_study(*make_blobs())
    assert {"linear-svm", "logistic"} <= {candidate.method for candidate in result.candidates}


@pytest.mark.slow
def test_all_methods_share_folds_and_explain_skips(tmp_path):
    X, y = make_blobs((14, 14, 3), 3, separation=4)
    result = run_single_repeat_study(X, y, "none", method="all", n_jobs=1)
    assert set(result.methods) | set(result.skipped) == {method.name for method in METHODS}
    assert "needs two classes" in result.skipped["oplsda"]
    assert "Class '2' has" in result.skipped["caiman"]
    for name in ("knn", "lda"):
        single_method_result = run_single_repeat_study(X, y, "none", method=name, n_jobs=1)
        assert single_method_result.balanced_accuracy == pytest.approx(result.methods[name])
    result.save(tmp_path)
    assert "caiman fails on a training fold" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Skipped" in repr(result)


def test_external_test_scores_only_new_valid_rows():
    X, y = make_blobs((60, 60), separation=2)
    # The last three rows are a training row, a row of an unknown class, and a row without values.
    X_test = np.vstack([X[1::2], X[:1], X[1:2] + 0.5, X[1:2] * np.nan])
    y_test = np.r_[y[1::2], 0, 7, 1]
    result = run_quick_study(X[::2], y[::2], test=(X_test, y_test))
    expected = balanced_accuracy_score(y[1::2], result.model.predict(X[1::2]))
    assert result.test.confusion_matrix.balanced_accuracy == pytest.approx(expected)
    assert result.test.interval == pytest.approx(compute_wilson_interval(expected, 60))
    assert len(result.test.notes) == 3


@pytest.mark.slow
@pytest.mark.parametrize("has_ids", [False, True])
def test_external_test_excludes_replicates_of_training_samples(has_ids):
    X, y, groups = make_replicates(*make_blobs(feature_count=100, separation=0), noise_std=3 if has_ids else 0.1)
    scan_numbers = np.arange(120) % 3
    ids = np.array([f"oil{group}-{scan}" for group, scan in zip(groups, scan_numbers, strict=True)])
    data = dp.Dataset(X, y, ids=ids if has_ids else None)
    result = run_quick_study(data.take_rows(scan_numbers < 2), test=data.take_rows(scan_numbers == 2))
    assert result.test.confusion_matrix is None
    assert "40 rows that repeated a training sample" in result.test.notes[0]


@pytest.mark.slow
def test_study_accepts_polars_and_nullable_pandas_frames():
    X, y = make_blobs()
    X[0, 0] = np.nan
    column_names = list("abcdef")
    expected = run_quick_study(X, y).interval
    polars_frame = pl.DataFrame(X, column_names).fill_nan(None)
    assert run_quick_study(polars_frame, pl.Series(y)).interval == expected
    pandas_frame = pd.DataFrame(X, columns=column_names).astype("Float64")
    assert run_quick_study(pandas_frame, pd.Series(y, dtype="category")).interval == expected


def test_study_handles_rows_sorted_by_class():
    assert run_quick_study(*IRIS, folds=3).balanced_accuracy > 0.93


def test_study_names_class_with_one_sample():
    X, y = make_blobs((10, 10, 1))
    with pytest.raises(dp.InputError, match="'rare' has only 1 independent sample"):
        dp.study(X, np.array(["a", "b", "rare"])[y])


@pytest.mark.slow
def test_study_handles_column_constant_in_one_training_fold():
    X, y = make_blobs(separation=6)
    X[:, 0] = np.arange(40) == 7
    assert run_quick_study(X, y, recipe=["autoscale", "pareto", "log", "rank"]).balanced_accuracy > 0.9


def test_study_selects_smallest_of_tied_component_counts():
    X, y = make_blobs(feature_count=1)
    assert run_quick_study(X * np.arange(1, 9), y, method="plsda").setting["n_components"] == 1


def test_study_warns_of_score_far_below_chance():
    y = np.arange(120) % 2
    folds = np.arange(120) // 60
    X = np.random.default_rng(0).normal(size=(120, 3)) + 5.0 * (y ^ folds)[:, None]
    result = run_quick_study(X, y, "none", folds=folds)
    assert result.verdict == "chance"
    assert "far below chance" in result.warnings[0]


def test_study_warns_of_feature_that_encodes_class():
    X, y = make_blobs()
    assert "'x7' has a single value in each class" in run_quick_study(np.column_stack([X, y]), y).warnings[0]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"y": np.zeros(40)}, "only one class"),
        ({"y": np.zeros(39)}, "one entry for each of the 40 rows"),
        ({"y": [None] + ["a"] * 39}, "missing at index 0"),
        ({"X": np.ones((40, 3))}, "constant"),
        ({"X": np.full((40, 3), np.inf)}, "row index 0, column 'x1'"),
        ({"X": pd.DataFrame({"a": range(40), "site": ["x"] * 40})}, "column 'site' holds 'x'"),
        ({"method": "svm"}, "no method 'svm'"),
        ({"method": "plsda:0.5"}, "number of components"),
        ({"method": dp.PLSDA}, "classifier"),
        ({"recipe": dp.Autoscale()}, "recipe must be text"),
        ({"folds": 1}, "at least 2 folds"),
        ({"folds": np.arange(40) // 20}, "lies in one of your folds"),
        ({"folds": np.arange(40) % 4, "repeats": 2}, "repeats must be 1 with your own folds"),
        ({"test": 3}, "test must be a pair .* got 3"),
        ({"seed": -1}, "seed"),
        ({"permutations": 5}, "at least 19"),
    ],
)
def test_study_rejects_invalid_arguments(overrides, message):
    X, y = make_blobs()
    arguments = {"X": X, "y": y} | overrides
    with pytest.raises(dp.InputError, match=message):
        dp.study(**arguments)


@pytest.mark.slow
@pytest.mark.parametrize("noise_std", [0.01, 0.7])
def test_model_balances_rare_class_with_replicates(noise_std):
    X, y, groups = make_replicates(*make_blobs((590, 510), feature_count=500, separation=5), noise_std=noise_std)
    train = (groups < 90) | (groups >= 1090)
    model = run_quick_study(X[train], y[train], groups[train], method="lda:0.3", recipe="centre").model
    y_test = y[~train]
    is_correct = model.predict(X[~train]) == y_test
    assert abs(is_correct[y_test == 0].mean() - is_correct[y_test == 1].mean()) < 0.15


@pytest.mark.slow
def test_estimator_receives_original_class_and_column_names():
    X, y = make_blobs(separation=0)
    column_selector = make_column_transformer(("passthrough", ["b"]))
    estimator = make_pipeline(column_selector, LogisticRegression(class_weight={1: 100}))
    frame = pd.DataFrame(X, columns=list("abcdef"))
    result = run_single_repeat_study(frame, y + 1, method=estimator, n_jobs=1)
    assert_array_equal(result.model.predict(frame), 1)


@pytest.mark.slow
def test_model_matches_integer_column_names_or_raises():
    X, y = make_blobs()
    frame = pd.DataFrame(X)
    model = run_quick_study(frame, y).model
    assert_array_equal(model.predict(frame.iloc[:, ::-1]), model.predict(X))
    with pytest.raises(dp.InputError, match="no column names"):
        run_quick_study(X, y).model.predict(frame.iloc[:, ::-1])


@pytest.mark.slow
def test_study_does_not_support_batch_effects_under_user_folds():
    folds = np.arange(60) // 10
    y = np.r_[1, folds[1:] % 2]
    for seed in range(8):
        X, _ = make_blobs((10,) * 6, feature_count=30, separation=8, seed=seed)
        assert dp.study(X, y, "none", folds=folds, permutations=99).verdict != "supported"


def test_model_scores_zeroed_region_equally_alone_and_in_batch():
    X, y = make_spectra()
    X.iloc[:, :25] = 0.0
    model = run_quick_study(X, y, recipe="snv+d2+autoscale").model
    single_row_distances = [model.assess(X[row : row + 1] * 1.0000001).distance[0] for row in range(40)]
    assert_allclose(single_row_distances, model.assess(X).distance, rtol=1e-6)


def test_p_value_is_exact_with_few_distinct_permutations():
    X, y = make_blobs((2, 5), separation=50)
    assert {dp.study(X, y, seed=seed, method="centroid").p_value for seed in range(3)} == {0.048}


@pytest.mark.parametrize("factor", [1e-40, 1e48])
def test_study_is_invariant_to_extreme_scaling(factor):
    X, y = make_blobs((12, 12, 12))
    folds = np.arange(36) % 4
    scaled = run_quick_study(X * factor, y, folds=folds)
    unscaled = run_quick_study(X, y, folds=folds)
    assert_array_equal(scaled.out_of_fold.predicted_labels, unscaled.out_of_fold.predicted_labels)
    assert scaled.permutation_statistic == unscaled.permutation_statistic
