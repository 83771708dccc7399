"""Validation and alignment of the input of `Model`."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.pipeline import make_pipeline

import decisionplane as dp
from tests.helpers.synthetic_data import make_blobs, make_spectra

X, y = make_spectra()


def test_assess_rejects_invalid_rows_individually(model_path):
    model = dp.load_model(model_path)
    X_new = X[:6].copy()
    X_new.iloc[1, 2] = np.nan
    X_new.iloc[2, 0] = np.inf
    X_new.iloc[3] = 0.7
    X_new.iloc[4, 5] = 1e308
    assessment = model.assess(X_new)
    assert assessment.status.tolist() == ["accepted", *["bad_input"] * 4, "accepted"]
    assert "'1004'" in assessment.reason[1]
    assert "'1000'" in assessment.reason[2]
    assert "flat" in assessment.reason[3]
    assert assessment.predicted.tolist() == [y[0], None, None, None, None, y[5]]
    with pytest.raises(dp.InputError, match="4 rows cannot be scored"):
        model.predict(X_new)


def test_assess_imputes_and_reports_few_missing_values():
    samples, labels = make_blobs()
    model = dp.to_model(make_pipeline(dp.Impute(), dp.PLSDA()).fit(samples, labels))
    samples[0, :1] = np.nan
    samples[1, :5] = np.nan
    assessment = model.assess(samples[:2])
    assert assessment.status.tolist() == ["accepted", "bad_input"]
    assert "1 missing value filled" in assessment.reason[0]


def test_predict_matches_columns_by_name(model_path):
    model = dp.load_model(model_path)
    assert_array_equal(model.predict(X.rename(columns=float).assign(note="text")), model.predict(X))
    with pytest.raises(dp.InputError, match="lacks 2 of the 60 points that are needed, between 1002 and 1004"):
        model.predict(X.drop(columns=["1002", "1004"]))
    with pytest.raises(dp.InputError, match="needs 60"):
        model.predict(np.ones((1, 59)))
