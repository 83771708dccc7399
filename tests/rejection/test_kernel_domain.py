"""The applicability domain of saved kernel estimators."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline

import decisionplane as dp
from tests.helpers.public_tables import read_shared_frame
from tests.helpers.synthetic_data import make_replicates, make_spectra


def make_sine_wave(X):
    """Return one row that oscillates about the mean of the array `X`, with about the amplitude of its rows."""
    return X.mean() + X.std(axis=1).mean() * np.sin(np.arange(X.shape[1]) / 3)[None]


@pytest.mark.parametrize(
    "steps",
    [
        [dp.KernelSVR()],
        [dp.KernelSVR(kernel="linear")],
        [dp.Autoscale(), dp.KernelSVR()],
        [dp.SNV(), dp.Autoscale(), dp.KernelSVR(kernel="poly")],
        [dp.Autoscale(), dp.KernelSVM()],
        [dp.Autoscale(), dp.KernelLeastSquares()],
        [dp.Autoscale(), dp.NPPC(kernel="rbf")],
    ],
    ids=repr,
)
def test_saved_model_rejects_a_sine_wave_and_accepts_new_spectra(steps, tmp_path):
    frame, y = make_spectra(400)
    X = frame.to_numpy()
    pipeline = make_pipeline(*steps).fit(X[:100], y[:100])
    dp.to_model(pipeline).save(tmp_path / "model.json")
    model = dp.load_model(tmp_path / "model.json")
    assert model.assess(make_sine_wave(X)).status.tolist() == ["outside_domain"]
    assert np.mean(model.assess(X[100:]).status == "accepted") >= 0.95
    assert_allclose(model.predict(X), pipeline.predict(X), atol=1e-9)


def test_replicates_do_not_narrow_the_domain():
    samples = np.random.default_rng(0).normal(size=(230, 100))
    X, _, _ = make_replicates(samples[:30], np.zeros(30), replicate_count=4, noise_std=0.05)
    model = dp.to_model(dp.KernelSVR().fit(X, X[:, 0]))
    assert np.mean(model.assess(samples[30:]).status == "accepted") >= 0.97


def test_reason_names_an_input_column_only_if_the_domain_sees_it():
    frame = pd.DataFrame(np.random.default_rng(0).normal(10, 1, (100, 4)), columns=["a", "b", "c", "d"])
    reasons = []
    for transformer in (dp.Autoscale(), dp.LogScale()):
        model = dp.to_model(make_pipeline(transformer, dp.KernelSVR()).fit(frame, frame["a"]))
        reasons.append(model.assess(np.array([[10, 10, 50, 10]])).reason[0])
    assert reasons == ["its value in c is far out of range", "its value in one preprocessed column is far out of range"]


def test_regression_of_tecator_rejects_a_sine_wave():
    frame, fat, _ = read_shared_frame("tecator_nir")
    X = frame.to_numpy()
    model = dp.to_model(make_pipeline(dp.Autoscale(), dp.KernelSVR(C=100)).fit(X[::2], fat[::2]))
    assert model.assess(make_sine_wave(X)).status.tolist() == ["outside_domain"]
    assert np.mean(model.assess(X[1::2]).status == "accepted") >= 0.95
