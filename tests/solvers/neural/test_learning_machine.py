"""ErrorCorrectionTrainer against the geometry of its corrections and Kesler's construction."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import decisionplane as dp
from decisionplane.solvers.neural.learning_machine import ErrorCorrectionTrainer, TrainingOptions
from tests.helpers.estimator_oracles import train_by_error_correction
from tests.helpers.oracles import build_kesler_rows
from tests.helpers.public_tables import IRIS
from tests.helpers.synthetic_data import make_blobs


def test_reflection_preserves_norm_and_negates_margin():
    initial_plane = np.array([-1, 0.25, 0.1])
    trainer = ErrorCorrectionTrainer(np.array([[1.0, 2]]), np.ones(1, int), np.ones(1), bias_input=1)
    result = trainer.train_planes(initial_plane[None], TrainingOptions(max_epochs=1, use_pocket=False))
    (plane,) = result.coefficient_matrix
    assert np.linalg.norm(plane) == pytest.approx(np.linalg.norm(initial_plane))
    assert plane @ [1, 2, 1] == pytest.approx(-initial_plane @ [1, 2, 1])


@pytest.mark.parametrize("correction", ["fixed", "reflection"])
def test_multiclass_training_equals_one_plane_on_kesler_rows(correction):
    X, y = make_blobs((6, 6, 6), 4, separation=2)
    initial_planes = np.random.default_rng(0).normal(size=(3, 5))
    trainer = ErrorCorrectionTrainer(X, y, np.ones(18), bias_input=1)
    options = TrainingOptions(correction, max_epochs=3, use_pocket=False)
    planes = trainer.train_planes(initial_planes, options).coefficient_matrix
    assert_allclose(planes.sum(axis=0), initial_planes.sum(axis=0))

    Z, sample_indices = build_kesler_rows(X, y)
    expected = initial_planes.ravel()
    for sample_index in np.tile(np.arange(18), 3):
        sample_rows = Z[sample_indices == sample_index]
        min_margin_row = sample_rows[np.argmin(sample_rows @ expected)]
        expected = train_by_error_correction(min_margin_row[None], expected, correction, epoch_count=1)
    assert_allclose(planes.ravel(), expected)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_training_from_centroid_prototypes_equals_learning_machine():
    X, y = IRIS
    trainer = ErrorCorrectionTrainer(X, y, np.ones(150))
    centroids = dp.CentroidClassifier().fit(X, y).centroids_
    initial_planes = trainer.initialise_from_prototypes(centroids - trainer.centre)
    planes = trainer.train_planes(initial_planes, TrainingOptions(max_epochs=5)).coefficient_matrix
    predicted_labels = trainer.to_linear_predictor(planes).compute_scores(X).argmax(axis=1)
    assert_array_equal(predicted_labels, dp.LearningMachine(max_epochs=5).fit(X, y).predict(X))
