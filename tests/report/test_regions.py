"""plot_decision_regions."""

import numpy as np
import pandas as pd
from numpy.testing import assert_array_equal
from sklearn.svm import SVC

import decisionplane as dp
from tests.helpers.public_tables import WINE
from tests.helpers.studies import run_single_repeat_study
from tests.helpers.synthetic_data import make_nonlinear_data


def test_decision_regions_equal_classifier_predictions():
    X, y = make_nonlinear_data("rings")
    classifier = SVC().fit(X, y)
    heatmap = dp.plot_decision_regions(classifier, X, y, resolution=30).data[0]
    grid_points = np.stack(np.meshgrid(heatmap.x, heatmap.y), -1).reshape(-1, 2)
    assert_array_equal(np.ravel(heatmap.z), classifier.predict(grid_points))


def test_decision_regions_slice_frame_by_components_or_named_features():
    X, y = WINE
    frame = pd.DataFrame(X).add_prefix("v")
    model = run_single_repeat_study(frame, y, method="lda").model
    for features in (None, ["v0", "v6"]):
        heatmap = dp.plot_decision_regions(model, frame, features=features).data[0]
        assert set(np.ravel(heatmap.z)) >= {0, 1}
