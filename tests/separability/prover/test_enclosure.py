"""The rounding-error bounds that prove that two convex hulls intersect."""

import numpy as np
import pytest

from decisionplane.separability.prover.enclosure import prove_positive_weights


@pytest.mark.parametrize("origin", [0, 1e6])
@pytest.mark.parametrize("edge_offset", [-1e-3, -1e-15, -1e-17, 0])
def test_prove_positive_weights_accepts_only_interior_points(edge_offset, origin):
    signs = np.array([1.0, 1, 1, -1])
    triangle = [[0.1, 0.7], [0.3, 0.9], [0.1, 5]]
    assert prove_positive_weights(np.array([*triangle, [0.2, 0.8 + edge_offset]]) + origin, signs) is None
    assert prove_positive_weights(np.array([*triangle, [0.2, 0.81]]) + origin, signs) is not None
