"""The domain accepts the changes that a model's preprocessing removes, and no others."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline

import decisionplane as dp
from decisionplane.model.predictors.base import PredictorPipeline
from decisionplane.model.predictors.combinations import SumPredictor
from decisionplane.model.predictors.linear import LinearPredictor
from decisionplane.preprocessing.recipe import parse_recipe
from decisionplane.rejection.domain import fit_domain
from decisionplane.rejection.views import find_views
from tests.helpers.domain_cases import AXIS, make_precise_spectra
from tests.helpers.public_tables import read_shared_frame
from tests.helpers.studies import run_single_repeat_study

RANGE_RECIPE = "range:900:1500+snv+savgol:15:2:1"


def make_changed_spectra(X, axis):
    """Return copies of the spectra `X` on `axis`, by the name of the change."""
    noise = 0.02 * np.random.default_rng(0).normal(size=X.shape)
    return {
        "offset": X + 0.005,
        "gain": 1.05 * X,
        "slope": X + np.linspace(0, 0.05, len(axis)),
        "noise above 1800": X + 10 * noise * (axis > 1800),
        "noise": X + noise,
        "times 100": 100 * X,
        "divided by 100": X / 100,
        "inverted": np.max(X) - X,
    }


def make_ensemble(recipes, X):
    """Return the sum of one arbitrary linear member for each of `recipes`."""
    members = []
    for recipe in recipes:
        transforms, transformed = parse_recipe(recipe, len(AXIS), AXIS, has_missing=False).fit_transforms(X)
        planes = LinearPredictor(transformed.mean(axis=0), transformed[:2], np.zeros(2))
        members.append(PredictorPipeline(transforms, planes))
    return PredictorPipeline((), SumPredictor(tuple(members)))


@pytest.mark.parametrize(
    ("recipes", "expected_accepted"),
    [
        ([RANGE_RECIPE], {"offset", "gain", "noise above 1800"}),
        (["range:900:1500+autoscale"], {"noise above 1800"}),
        (["snv+range:900:1500"], {"offset", "gain"}),
        (["impute+msc+pca:3"], {"offset", "gain"}),
        (["d2+autoscale"], {"offset", "slope"}),
        (["sum+log"], {"gain"}),
        (["snv", "snv+d1+autoscale"], {"offset", "gain"}),
        (["snv", "d1+autoscale", "d2"], {"offset"}),
        (["snv", "centre"], set()),
        (["pca:2"], set()),
    ],
)
def test_domain_accepts_only_what_every_member_removes(recipes, expected_accepted):
    X = make_precise_spectra()[0].to_numpy()
    X_test = make_precise_spectra(seed=1)[0].to_numpy()
    predictor = make_ensemble(recipes, X)
    domain = fit_domain(X, groups=None, views=find_views(predictor))
    changed_spectra = make_changed_spectra(X_test, AXIS)
    changed_spectra["other material"] = make_precise_spectra(band_shift=30)[0].to_numpy()
    for name, X_changed in changed_spectra.items():
        outside_fraction = np.mean(domain.compute_position(X_changed).relative_domain_distance > 1)
        if name in expected_accepted:
            assert outside_fraction <= 0.06, name
            assert_allclose(predictor.compute_scores(X_changed), predictor.compute_scores(X_test), atol=1e-6)
        else:
            assert outside_fraction >= 0.9, name


@pytest.mark.parametrize("recipe", ["sum", "pqn+log+autoscale"])
def test_saved_study_accepts_diluted_peak_tables_but_not_other_units(recipe, tmp_path):
    rng = np.random.default_rng(0)
    y = np.arange(300) % 2
    X = rng.lognormal(8, 1, 40) * rng.lognormal(0.5 * y[:, None] * (np.arange(40) < 5), 0.2, (300, 40))
    run_single_repeat_study(X[:100], y[:100], recipe=recipe, method="centroid").model.save(tmp_path / "model.json")
    model = dp.load_model(tmp_path / "model.json")
    expected = model.assess(X[100:]).status
    assert np.mean(expected == "outside_domain") <= 0.06
    for factor in (0.1, 0.5, 3):
        assert model.assess(factor * X[100:]).status.tolist() == expected.tolist()
    assert all("check the units" in reason for reason in model.assess(100 * X[100:]).reason)


def test_refusing_classifier_accepts_what_its_pipeline_removes():
    X, y = make_precise_spectra()
    pipeline = make_pipeline(dp.AxisRange(900, 1500), dp.SNV(), dp.Autoscale(), dp.PLSDA(3))
    classifier = dp.RefusingClassifier(pipeline, dead_zone=0).fit(X, y)
    changed_spectra = make_changed_spectra(make_precise_spectra(seed=1)[0], AXIS)
    fractions = {name: np.mean(classifier.assess(X).status == "outside_domain") for name, X in changed_spectra.items()}
    assert max(fractions["offset"], fractions["gain"], fractions["noise above 1800"]) <= 0.06
    assert min(fractions["times 100"], fractions["inverted"], fractions["noise"]) == 1


@pytest.mark.slow
def test_study_of_oils_accepts_what_its_recipe_removes():
    frame, y, table = read_shared_frame("olive_oil_mir")
    is_test = table["group"].factorize()[0] % 4 == 0
    model = run_single_repeat_study(
        frame[~is_test], y[~is_test], groups=table["group"][~is_test], recipe=RANGE_RECIPE
    ).model
    changed_spectra = make_changed_spectra(frame[is_test].to_numpy(), frame.columns.to_numpy(float))
    fractions = {name: np.mean(model.assess(X).status == "outside_domain") for name, X in changed_spectra.items()}
    assert max(fractions["offset"], fractions["gain"], fractions["noise above 1800"]) <= 0.07
    assert min(fractions["times 100"], fractions["inverted"], fractions["noise"]) == 1
