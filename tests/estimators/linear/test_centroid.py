"""CentroidClassifier against scikit-learn's NearestCentroid."""

import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.neighbors import NearestCentroid

import decisionplane as dp
from tests.helpers.public_tables import IRIS, WINE


@pytest.mark.parametrize(("data", "expected_error_count"), [(IRIS, 11), (WINE, 49)])
def test_centroid_matches_sklearn(data, expected_error_count):
    X, y = data
    model = dp.CentroidClassifier().fit(X, y)
    reference = NearestCentroid().fit(X, y)
    assert_array_equal(model.predict(X), reference.predict(X))
    assert_allclose(model.centroids_, reference.centroids_)
    assert (model.predict(X) != y).sum() == expected_error_count
