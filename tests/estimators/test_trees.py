"""`MultisurfaceClassifier`, `PlaneTree` and `BilinearClassifier`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone

import decisionplane as dp
from decisionplane.solvers.trees.bilinear import solve_bilinear
from tests.helpers.public_tables import IRIS, SETOSA, VERSICOLOR, WDBC
from tests.helpers.synthetic_data import XOR, make_blobs, make_ill_conditioned_data


def test_multisurface_matches_reference_stages():
    (stages,) = dp.MultisurfaceClassifier(autoscale=False).fit(*VERSICOLOR).stages_
    first_stage, second_stage = stages
    assert first_stage == (pytest.approx(-0.114955, abs=1e-6), 8)
    assert second_stage.gap > 0
    assert second_stage.rows_passed_on == 0
    assert dp.MultisurfaceClassifier(autoscale=False).fit(*XOR).stages_[0][0].gap == pytest.approx(-2)


@pytest.mark.parametrize("dataset", [SETOSA, WDBC, make_blobs(feature_count=100)])
def test_separable_classes_need_one_stage_or_split(dataset):
    assert len(dp.MultisurfaceClassifier().fit(*dataset).stages_[0]) == 1
    assert dp.PlaneTree().fit(*dataset).n_leaves_ == 2


@pytest.mark.parametrize(
    "classifier",
    [dp.MultisurfaceClassifier(200), dp.MultisurfaceClassifier(200, direction="robust"), dp.PlaneTree(200)],
    ids=repr,
)
@pytest.mark.parametrize(("X", "y"), [XOR, IRIS, *(make_ill_conditioned_data(seed, 50, 3) for seed in range(6))])
def test_deep_tree_fits_all_distinct_training_rows(X, y, classifier):
    X, unique_indices = np.unique(X, axis=0, return_index=True)
    y = y[unique_indices]
    for samples in (X, sparse.csr_array(X)):
        assert clone(classifier).fit(samples, y).score(samples, y) == 1


@pytest.mark.parametrize("classifier", [dp.MultisurfaceClassifier(), dp.PlaneTree()], ids=repr)
def test_conflicting_rows_get_weighted_majority_class(classifier):
    X = np.array([[0.0], [1], [1], [1], [2]])
    y = [1, 0, 0, 1, 1]
    assert clone(classifier).fit(X, y).predict(X).tolist() == [1, 0, 0, 0, 1]
    assert clone(classifier).set_params(class_weight={1: 3}).fit(X, y).predict(X).tolist() == [1] * 5


def test_plane_tree_predicts_leaf_class_frequencies():
    X, y = VERSICOLOR
    tree = dp.PlaneTree(1).fit(X, y)
    leaf_ids = dp.LinearProgramClassifier().fit(X, y).predict(X)
    expected = [np.mean(y[leaf_ids == leaf_id] == 1) for leaf_id in leaf_ids]
    assert_allclose(tree.predict_proba(X)[:, 1], expected)


@pytest.mark.parametrize("seed", range(10))
def test_bilinear_classifier_fits_xor_from_every_start(seed):
    classifier = dp.BilinearClassifier(1, random_state=seed).fit(*XOR)
    assert classifier.objective_ == 0
    assert classifier.score(*XOR) == 1


@pytest.mark.parametrize("is_positive_class_inside", [False, True])
def test_bilinear_classifier_finds_wedge_around_either_class(is_positive_class_inside):
    X = np.random.default_rng(0).uniform(-1, 1, (400, 3))
    is_in_wedge = (X[:, 0] > 0) & (X[:, 1] > X[:, 2])
    y = is_in_wedge == is_positive_class_inside
    classifier = dp.BilinearClassifier().fit(X[:300], y[:300])
    assert classifier.objective_ == 0
    assert classifier.score(X[:300], y[:300]) == 1
    assert classifier.score(X[300:], y[300:]) > 0.93


@pytest.mark.parametrize("seed", range(5))
def test_bilinear_objective_never_increases(seed):
    X, y = make_blobs((40, 40), 3, separation=1.5, seed=seed)
    _, solution = solve_bilinear(X, y, np.ones(80), start_count=1, rng=np.random.RandomState(seed))
    objectives = solution.objective_history
    assert len(objectives) > 1
    assert (np.diff(objectives) <= 1e-7 * objectives[0]).all()


@pytest.mark.parametrize(
    ("classifier", "expected_message"),
    [(dp.BilinearClassifier(2), "No wedge"), (dp.MultisurfaceClassifier(3), "still inside the slab")],
)
def test_fit_warns_if_predictions_are_nearly_constant(classifier, expected_message):
    with pytest.warns(UserWarning, match=expected_message):
        classifier.fit(*make_blobs((400, 400), 2, separation=0.1))
