"""The network classifiers against their definitions and on nonlinear problems."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import decisionplane as dp
from tests.helpers.public_tables import IRIS, VERSICOLOR, WINE
from tests.helpers.synthetic_data import XOR, make_blobs, make_nonlinear_data


def autoscale_dataset(data):
    X, y = data
    return dp.Autoscale().fit_transform(X), y


def test_threshold_network_equals_its_tree():
    X, y = make_blobs((30, 30, 30), 2, separation=1.5)
    X_new = 3 * make_blobs((500, 500), 2, seed=1)[0]
    network = dp.ThresholdNetwork(4).fit(X, y)
    tree = dp.PlaneTree(4).fit(X, y)
    assert_array_equal(network.predict(X_new), tree.predict(X_new))
    assert_allclose(dp.to_model(network).assess(X_new).distance, dp.to_model(tree).assess(X_new).distance)
    plane_outputs, and_outputs, or_outputs = network.layers(X_new)
    assert_array_equal(plane_outputs, np.sign(np.c_[X_new, np.ones(1000)] @ network.planes_.T))
    assert_array_equal(and_outputs, plane_outputs @ network.and_weights_.T > network.and_thresholds_)
    assert (and_outputs.sum(axis=1) == 1).all()
    assert_array_equal(or_outputs, np.eye(3)[tree.predict(X_new)])


def test_threshold_network_with_axes_solves_xor_and_can_reject_unseen_quadrant():
    X, y = XOR
    axes = [[1, 0, 0], [0, 1, 0]]
    assert dp.ThresholdNetwork(planes=axes).fit(X, y).score(X, y) == 1
    assert dp.ThresholdNetwork(planes=axes, unseen="abstain").fit(X[:3], y[:3]).assign(X).tolist() == [1, 1, -1, None]
    assert dp.ThresholdNetwork(planes=axes).fit(X[:3], y[:3]).assign(X).tolist() == [1, 1, -1, 1]


@pytest.mark.parametrize(
    "model", [dp.ThresholdNetwork(), dp.RBFNetwork(8), dp.RosenblattPerceptron(n_inputs=4)], ids=repr
)
def test_network_fits_four_bit_parity(model):
    X = np.array(list(product([0.0, 1], repeat=4)))
    y = X.sum(axis=1).astype(int) % 2
    assert model.fit(X, y).score(X, y) == 1


@pytest.mark.parametrize(
    ("data", "max_error_count"), [(XOR, 0), (IRIS, 6), (autoscale_dataset(WINE), 3)], ids=["xor", "iris", "wine"]
)
def test_minimal_network_fits_with_two_planes(data, max_error_count):
    X, y = data
    model = dp.MinimalNeuralNetwork(2).fit(X, y)
    assert (model.predict(X) != y).sum() <= max_error_count
    assert_array_equal(model.classes_[model.predict_proba(3 * X).argmax(axis=1)], model.predict(3 * X))


def test_minimal_network_stops_growing_without_errors():
    assert dp.MinimalNeuralNetwork(8).fit(*make_blobs(separation=12)).n_planes_ == 1


def test_minimal_network_tree_learns_xor():
    model = dp.MinimalNeuralNetwork(5, tree=True).fit(*make_nonlinear_data("xor"))
    assert model.score(*make_nonlinear_data("xor", seed=1)) > 0.8


def test_annealed_classifier_reports_low_training_error_on_versicolor():
    X, y = autoscale_dataset(VERSICOLOR)
    model = dp.AnnealedClassifier().fit(X, y)
    error_count = (model.predict(X) != y).sum()
    assert error_count == round(100 * model.training_error_)
    assert error_count <= 2


@pytest.mark.parametrize("structure", ["planes", "prototypes", "rbf"])
def test_annealed_classifier_learns_xor(structure):
    model = dp.AnnealedClassifier(structure, n_units=4, cooling=0.7).fit(*make_nonlinear_data("xor"))
    assert model.score(*make_nonlinear_data("xor", seed=1)) > 0.88


def test_rbf_network_matches_definition():
    X, y = make_blobs((30, 20, 3), 3)
    indicators = np.eye(3)[y]
    model = dp.RBFNetwork(alpha=0).fit(X, y)
    centre_distances = np.sort(np.linalg.norm(model.centres_[:, None] - model.centres_, axis=2), axis=1)
    assert_allclose(model.widths_, centre_distances[:, 1:3].mean(axis=1))
    squared_distances = ((X[:, None] - model.centres_) ** 2).sum(axis=2)
    design = np.c_[np.exp(-squared_distances / (2 * model.widths_**2)), np.ones(53)]
    assert design.shape[1] == 5 + 5 + 3 + 1
    assert_allclose(model.outputs(X), design @ np.linalg.lstsq(design, indicators)[0], atol=1e-7)
    assert_allclose(model.outputs(5 * X).sum(axis=1), 1)
    assert_allclose(dp.RBFNetwork(99, width=0.5, alpha=0).fit(X, y).outputs(X), indicators, atol=1e-7)


@pytest.mark.parametrize("estimator_class", [dp.RBFNetwork, dp.PiecewiseLinearMachine])
def test_predictor_declares_prototypes_that_are_training_rows(estimator_class):
    X, y = make_blobs((30, 30), 2, separation=9)
    assert not estimator_class(2).fit(X, y).rule_.stores_training_rows
    assert estimator_class(25).fit(X, y).rule_.stores_training_rows
