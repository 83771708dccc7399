"""PiecewiseLinearMachine, CommitteeMachine and RosenblattPerceptron against their definitions."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist

import decisionplane as dp
from tests.helpers.public_tables import IRIS
from tests.helpers.synthetic_data import XOR, make_blobs

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def test_piecewise_machine_without_training_predicts_nearest_prototype():
    X, y = make_blobs((30, 30, 2), 2, separation=2)
    X_new, _ = make_blobs((50, 50), 2, seed=1)
    model = dp.PiecewiseLinearMachine(3, max_epochs=0).fit(X, y)
    assert model.prototype_classes_.tolist() == [0, 0, 0, 1, 1, 1, 2, 2]
    assert_array_equal(model.predict(X_new), model.prototype_classes_[cdist(X_new, model.prototypes_).argmin(axis=1)])
    assert dp.PiecewiseLinearMachine(2, max_epochs=0).fit(*XOR).score(*XOR) == 1


def test_piecewise_machine_with_one_prototype_has_one_plane_per_class():
    assert dp.PiecewiseLinearMachine(1).fit(*IRIS).rule_.plane_labels.tolist() == [0, 1, 2]


def test_committee_of_three_fits_xor_from_any_start():
    for seed in range(30):
        assert dp.CommitteeMachine(n_starts=1, random_state=seed).fit(*XOR).score(*XOR) == 1
    assert dp.CommitteeMachine(1).fit(*XOR).score(*XOR) == 0.75


def test_committee_rejects_even_member_count():
    with pytest.raises(dp.InputError, match="must be odd"):
        dp.CommitteeMachine(4).fit(*XOR)


@pytest.mark.parametrize("training", ["together", "separately"])
def test_committee_predicts_majority_vote(training):
    X, y = make_blobs((40, 40), 3, separation=2)
    model = dp.CommitteeMachine(5, training=training).fit(X, y)
    assert_array_equal(model.predict(X), (model.rule_.members.compute_scores(X) > 0).sum(axis=1) >= 3)
    assert len(np.unique(model.rule_.members.offsets)) == 5


@pytest.mark.parametrize(("units", "expected_verdict"), [("threshold", "separable"), ("linear", "not_separable")])
def test_perceptron_solves_xor_only_with_threshold_units(units, expected_verdict):
    X, y = XOR
    model = dp.RosenblattPerceptron(units=units).fit(X, y)
    assert dp.check_separability(model.rule_.layers.preprocess_rows(X), y).verdict == expected_verdict
    assert (model.score(X, y) == 1) == (expected_verdict == "separable")


def test_perceptron_association_layer_is_reproducible():
    X, y = XOR
    first_model = dp.RosenblattPerceptron().fit(X, y)
    second_model = dp.RosenblattPerceptron().fit(X, y)
    assert_array_equal(first_model.rule_.layers.preprocess_rows(X), second_model.rule_.layers.preprocess_rows(X))
