"""Fixtures shared by the tests of `Model` and of the model file."""

import pytest
from sklearn.pipeline import make_pipeline

import decisionplane as dp
from tests.helpers.synthetic_data import make_spectra


@pytest.fixture
def model_path(tmp_path):
    """Return the path of a saved PLS-DA model of the default synthetic spectra."""
    pipeline = make_pipeline(dp.SNV(), dp.Autoscale(), dp.PLSDA(3)).fit(*make_spectra())
    path = tmp_path / "model.json"
    dp.to_model(pipeline).save(path)
    return path
