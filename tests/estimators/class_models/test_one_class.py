"""SIMCA and CAIMAN against their formulas, known values and nominal acceptance rates."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import decisionplane as dp
from decisionplane.solvers.class_models.caiman import fit_leverage_model
from tests.helpers.estimator_oracles import compute_pca_distances, find_leave_one_out_errors
from tests.helpers.public_tables import IRIS, WINE
from tests.helpers.synthetic_data import make_blobs, make_replicates

pytestmark = pytest.mark.usefixtures("two_blas_threads")


def make_wide_class(row_count, seed):
    """Return rows of 200 columns with two latent components and unit noise."""
    rng = np.random.default_rng(seed)
    return rng.normal(size=(row_count, 2)) @ rng.normal(size=(2, 200)) + rng.normal(size=(row_count, 200))


def estimate_degrees_of_freedom(distances):
    return round(2 * distances.mean() ** 2 / distances.var(ddof=1))


def test_simca_in_sample_matches_formulas_and_ignores_other_classes():
    X, y = IRIS
    class_rows = X[50:100]
    model = dp.SIMCA(limits="in-sample").fit(X, y)
    h = model.score_distances_[1]
    q = model.orthogonal_distances_[1]
    assert h.mean() == pytest.approx(2 * 49 / 50)
    assert q.sum() == pytest.approx(49 * np.linalg.eigvalsh(np.cov(class_rows.T))[:2].sum())

    h_degrees = estimate_degrees_of_freedom(h)
    q_degrees = estimate_degrees_of_freedom(q)
    expected_h, expected_q = compute_pca_distances(class_rows, X, 2)
    total_distances = h_degrees * expected_h / h.mean() + q_degrees * expected_q / q.mean()
    chi2 = stats.chi2(h_degrees + q_degrees)
    assert_allclose(model.reduced_distances(X)[:, 1], total_distances / chi2.ppf(0.95))
    assert_array_equal(model.outliers_[1], total_distances[50:100] > chi2.ppf(0.99 ** (1 / 50)))

    one_class_model = dp.SIMCA(limits="in-sample").fit(class_rows, y[50:100])
    assert_allclose(one_class_model.reduced_distances(X)[:, 0], model.reduced_distances(X)[:, 1])


def test_simca_classical_limit_matches_f_test():
    X, y = IRIS
    _, q = compute_pca_distances(X[:50], X, 1)
    f_statistics = q / (q[:50].sum() / 48)
    model = dp.SIMCA(1, limits="classical").fit(X, y)
    assert_allclose(model.reduced_distances(X)[:, 0], f_statistics / stats.f.ppf(0.95, 3, 144))


@pytest.mark.parametrize(("limits", "expected_rate"), [("in-sample", 0.47), ("leave-one-out", 0.93)])
def test_simca_acceptance_on_wide_data_is_nominal_only_with_leave_one_out(limits, expected_rate):
    acceptance_rates = []
    for seed in range(20):
        X = make_wide_class(230, seed)
        acceptance_rates.append(dp.SIMCA(limits=limits).fit(X[:30], [0] * 30).accepts(X[30:]).mean())
    assert_allclose(np.mean(acceptance_rates), expected_rate, atol=0.06)


@pytest.mark.parametrize("has_groups", [True, False])
def test_simca_acceptance_is_nominal_with_replicates(has_groups):
    acceptance_rates = []
    for seed in range(10):
        X, y, groups = make_replicates(make_wide_class(130, seed), np.zeros(130, int), noise_std=0.2, seed=seed)
        model = dp.SIMCA().fit(X[:90], y[:90], groups[:90] if has_groups else None)
        acceptance_rates.append(model.accepts(X[90:]).mean())
    assert np.mean(acceptance_rates) == pytest.approx(0.93, abs=0.05)


def test_simca_limit_ignores_blank_scan():
    X, y = make_blobs((40, 40), 30, separation=12)
    X += 100
    X[0] = 0
    model = dp.SIMCA(target=0).fit(X, y)
    assert model.outliers_[0][0]
    assert_allclose(model.reduced_distances(X), dp.SIMCA(target=0).fit(X[1:], y[1:]).reduced_distances(X))


def test_simca_status_depends_on_number_of_accepting_classes():
    X, y = IRIS
    X_new = np.vstack([X, 3 * X[:1]])
    model = dp.SIMCA().fit(X, y)
    accepting_counts = model.accepts(X_new).sum(axis=1)
    status_by_count = np.array(["outside_domain", "accepted", "too_close", "too_close"])
    assert_array_equal(dp.to_model(model).assess(X_new).status, status_by_count[accepting_counts])
    assert set(accepting_counts) == {0, 1, 2}
    assert model.score(X, y) > 0.95


@pytest.mark.parametrize("model", [dp.SIMCA(target=0), dp.CAIMAN("asymmetric", target=0)], ids=repr)
@pytest.mark.parametrize(("row_count", "other_label"), [(150, "not 0"), (100, 1), (50, "not 0")])
def test_one_class_model_rejects_other_classes(model, row_count, other_label, tmp_path):
    X, y = IRIS
    dp.to_model(model.fit(X[:row_count], y[:row_count])).save(tmp_path / "model.json")
    assessment = dp.load_model(tmp_path / "model.json").assess(X)
    assert set(assessment.status[50:]) == {"not_target"}
    assert set(assessment.predicted[50:]) == {other_label}
    assert (assessment.status[:50] == "accepted").mean() > 0.9


@pytest.mark.parametrize("has_target", [True, False])
@pytest.mark.parametrize("label", ["Spain", "virgin", 7, 7.0, True])
@pytest.mark.parametrize("model", [dp.SIMCA(), dp.CAIMAN("asymmetric")], ids=repr)
def test_model_fitted_to_one_class_predicts_complement_beyond_limit(model, label, has_target, tmp_path):
    X, _ = IRIS
    model = clone(model).set_params(target=label if has_target else None)
    pipeline = make_pipeline(dp.Autoscale(), model).fit(X[:50], [label] * 50)
    is_accepted = model.accepts(pipeline[0].transform(X))[:, 0]
    assert is_accepted[:50].mean() > 0.9
    assert not is_accepted[50:].any()

    accepted_label = str(label) if has_target else label
    assert pipeline.predict(X).tolist() == [accepted_label if value else f"not {label}" for value in is_accepted]
    assert_array_equal(model.classes_[(pipeline.decision_function(X) > 0).astype(int)], pipeline.predict(X))
    other_label = "Greece" if isinstance(label, str) else type(label)(0)
    assert pipeline.score(X, [label] * 50 + [other_label] * 100) == pytest.approx((is_accepted.sum() + 100) / 150)

    dp.to_model(pipeline).save(tmp_path / "model.json")
    columns = dp.load_model(tmp_path / "model.json").assess(X).to_csv_columns()
    assert_array_equal(columns["predicted"], np.where(is_accepted, str(label), f"not {label}"))


@pytest.mark.parametrize("labels", [[0, 1, 2], ["Spain", "Greece", "Italy"]], ids=str)
@pytest.mark.parametrize("has_reject_option", [False, True])
def test_target_among_several_classes_is_scored_against_their_union(labels, has_reject_option):
    X, y = IRIS
    y = np.array(labels)[y]
    model = make_pipeline(dp.Autoscale(), dp.SIMCA(target=labels[0]))
    if has_reject_option:
        model = dp.RefusingClassifier(model)
    predicted = model.fit(X, y).predict(X)
    assert set(predicted[50:]) == {f"not {labels[0]}"}
    assert model.score(X, y) == pytest.approx((100 + (predicted[:50] == str(labels[0])).sum()) / 150)
    assert model.score(X[50:], y[50:]) == 1
    assert dp.permutation_test(model, X, y, "none", n_permutations=1, n_jobs=1).score > 0.9


def test_reject_option_requires_other_classes():
    X, y = IRIS
    with pytest.raises(dp.InputError, match=r"only the class '0'.*target=0 directly"):
        dp.RefusingClassifier(dp.SIMCA(target=0)).fit(X[:50], y[:50])


@pytest.mark.parametrize("model", [dp.CAIMAN("modelling"), dp.CAIMAN("asymmetric", target=1)], ids=repr)
def test_caiman_counts_copies_of_sample_once(model):
    X, y = make_blobs((25, 20), 4, separation=2)
    groups = np.repeat(np.arange(45), np.random.default_rng(0).integers(1, 5, 45))
    expected = clone(model).fit(X, y, "none").reduced_distances(X)
    assert_allclose(clone(model).fit(X[groups], y[groups], groups).reduced_distances(X), expected)
    assert_allclose(clone(model).fit(X[groups], y[groups]).reduced_distances(X), expected)


def test_caiman_limit_accepts_new_samples_despite_replicates():
    acceptance_rates = {"given": [], "detected": [], "none": []}
    for seed in range(5):
        X, y = make_blobs((216, 16), 10, separation=0, seed=seed)
        X[y == 1] *= 4
        X, y, groups = make_replicates(X[np.argsort(y)], np.sort(y), noise_std=0.05, seed=seed)
        is_training = groups >= 200
        for name, value in {"given": groups[is_training], "detected": None, "none": "none"}.items():
            model = dp.CAIMAN("asymmetric", target=0).fit(X[is_training], y[is_training], value)
            acceptance_rates[name].append(model.accepts(X[~is_training]).mean())
    assert np.mean(acceptance_rates["given"]) > 0.85
    assert np.mean(acceptance_rates["detected"]) > 0.85
    assert np.mean(acceptance_rates["none"]) < np.mean(acceptance_rates["given"]) - 0.05


def test_caiman_requires_enough_independent_samples():
    X, y, groups = make_replicates(*make_blobs((30, 7), 6))
    with pytest.raises(
        dp.InputError, match=r"Class '1' has 7 samples in 21 rows of replicates, and CAIMAN needs 8.*none"
    ):
        dp.CAIMAN().fit(X, y, groups)


@pytest.mark.parametrize(("data", "expected_counts"), [(IRIS, [4, 4, 4]), (WINE, [8, 5, 3])], ids=["iris", "wine"])
def test_caiman_matches_known_leave_one_out_errors(data, expected_counts):
    error_counts = [len(find_leave_one_out_errors(dp.CAIMAN(alpha=alpha), *data)) for alpha in (0, 0.5, 1)]
    assert error_counts == expected_counts


@pytest.mark.parametrize("column_scales", [0.01, [1e-9, 1, 1e9, 1e3]], ids=str)
def test_caiman_is_scale_invariant(column_scales):
    X, y = IRIS
    X_scaled = X * column_scales
    expected = dp.CAIMAN().fit(X, y).decision_function(X)
    assert_allclose(dp.CAIMAN().fit(X_scaled, y).decision_function(X_scaled), expected, atol=1e-7)


def test_caiman_is_affine_invariant_and_modes_differ_only_in_rejection():
    X, y = IRIS
    X_transformed = X @ np.random.default_rng(0).normal(size=(4, 4)) + 100
    discriminant = dp.CAIMAN().fit(X, y)
    modelling = dp.CAIMAN("modelling").fit(X_transformed, y)
    assert_allclose(modelling.decision_function(X_transformed), discriminant.decision_function(X), atol=1e-7)
    assert_allclose(discriminant.decision_function(X).sum(axis=1), 1)
    assert None not in discriminant.assign(X)
    is_rejected = [label is None for label in modelling.assign(X_transformed)]
    assert_array_equal(is_rejected, discriminant.accepts(X).sum(axis=1) != 1)


def test_caiman_limit_is_three_times_mean_leverage():
    X, y = IRIS
    expected = fit_leverage_model(X[:50], np.arange(50))(X) / (3 * 4 / 50)
    assert_allclose(dp.CAIMAN("modelling", alpha=0).fit(X, y).reduced_distances(X)[:, 0], expected)
    assert_allclose(dp.CAIMAN("asymmetric").fit(X[:50], y[:50]).reduced_distances(X)[:, 0], expected)


def test_caiman_names_class_that_it_cannot_model():
    X, y = make_blobs((30, 7), 6)
    with pytest.raises(dp.InputError, match=r"Class '1' has 7 samples, and CAIMAN needs 8\. Put PCA"):
        dp.CAIMAN().fit(X, y)
    X[:30, 0] = np.arange(30) == 4
    with pytest.raises(dp.InputError, match="class '0' is singular, or would be without one of its samples"):
        dp.CAIMAN().fit(X[:, :3], y)
