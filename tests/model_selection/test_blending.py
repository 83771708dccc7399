"""The choice of ensemble members, and their averaging."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from decisionplane.model_selection.blending import fit_ensemble
from decisionplane.model_selection.candidates.search_plan import SearchPlanner
from decisionplane.model_selection.selection import CVScores
from decisionplane.resampling.design import SampleDesign
from tests.helpers.synthetic_data import make_spectra


def test_ensemble_averages_members_scaled_to_unit_mean_margin():
    frame, y = make_spectra()
    X = frame.to_numpy()
    design = SampleDesign(y, np.arange(len(y)))
    candidates = SearchPlanner(X, design, tuple(frame), np.arange(2)).build_plan(None).search_space.candidates
    linear_candidates = [candidate for candidate in candidates if candidate.grid.name != "kernel-svm"]
    members = linear_candidates[3::17] + candidates[-1:]
    pipelines = [member.fit_pipeline(X, design, slice(None)) for member in members]
    margins = np.array([np.diff(pipeline.compute_scores(X))[:, 0] for pipeline in pipelines])
    expected = (margins / np.abs(margins).mean(axis=1)[:, None]).mean(axis=0)
    ensemble = fit_ensemble(members, X, design, slice(None))
    assert len(ensemble.predictor.members) == 6  # The seven recipes give five feature spaces for linear members.
    assert_allclose(np.diff(ensemble.compute_scores(X))[:, 0], expected, atol=1e-8)


@pytest.mark.parametrize(
    ("losses", "errors", "expected_members"),
    [
        ([0.2, 0.21, 0.19, 0.3], [0.2, 0.2, 0.19, 0.3], [0, 1]),
        ([0.2, 0.21, 0.1, 0.3], [0.2, 0.2, 0.195, 0.3], [0, 1]),
        ([0.2, 0.3, 0.17, 0.18], [0.2, 0.2, 0.17, 0.3], [2, 3]),
        ([0.5, 0.6, 0.4, 0.6], [0.5, 0.6, 0.4, 0.6], [0]),
        ([0.03, 0.2, 0.02, 0.3], [0.01, 0.2, 0.0, 0.3], [0]),
    ],
)
def test_nonlinear_members_need_clearly_lower_loss_and_error(losses, errors, expected_members):
    is_nonlinear = np.array([False, False, True, True])
    cv_scores = CVScores(np.array(losses), np.array(errors), np.array(100.0), is_nonlinear, 0.5)
    assert_array_equal(cv_scores.select_within_tolerance(), expected_members)
