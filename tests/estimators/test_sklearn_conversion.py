"""Conversion of scikit-learn's nearest-neighbour, tree and MLP classifiers to models."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.base import clone
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier

import decisionplane as dp
from tests.helpers.synthetic_data import make_blobs

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

SKLEARN_CLASSIFIERS = [
    KNeighborsClassifier(4),
    KNeighborsClassifier(weights="distance"),
    DecisionTreeClassifier(),
    DecisionTreeClassifier(ccp_alpha=9),
    *(MLPClassifier((5, 3), activation=name, max_iter=30) for name in ("relu", "tanh", "logistic", "identity")),
]


@pytest.mark.parametrize("class_sizes", [(40, 30), (30, 20, 25)])
@pytest.mark.parametrize("classifier", SKLEARN_CLASSIFIERS, ids=repr)
def test_converted_model_matches_source_classifier(classifier, class_sizes, tmp_path):
    X, y = make_blobs(class_sizes, 3, separation=2)
    X_new = np.vstack([X, make_blobs((99, 99), 3, seed=1)[0]])
    fitted = clone(classifier).fit(X, y)
    dp.to_model(fitted).save(tmp_path / "model.json")
    model = dp.load_model(tmp_path / "model.json")
    scores = model.rule.compute_scores(X_new)
    probabilities = softmax(scores, axis=1) if isinstance(fitted, MLPClassifier) else scores
    assert_allclose(probabilities, fitted.predict_proba(X_new), atol=1e-7)
    assert_array_equal(model.predict(X_new), fitted.predict(X_new))
    assert model.rule.stores_training_rows == isinstance(fitted, KNeighborsClassifier)


def test_to_model_rejects_non_euclidean_metric():
    with pytest.raises(dp.InputError, match="cannot be saved"):
        dp.to_model(KNeighborsClassifier(p=1).fit(*make_blobs()))
