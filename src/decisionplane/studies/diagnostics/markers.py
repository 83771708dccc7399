"""The features of a study that differ between its classes, at a controlled false discovery rate."""

from typing import NamedTuple

import numpy as np

from decisionplane.model.transforms import apply_transforms
from decisionplane.preprocessing.fitting import impute_missing
from decisionplane.resampling.design import SampleDesign, build_canonical_design
from decisionplane.studies.diagnostics.feature_tests import compute_feature_tests
from decisionplane.studies.result import BaseStudyResult
from decisionplane.utils.arrays import Floats, Ints, Mask, encode_values

MAX_FALSE_DISCOVERY_RATE = 0.05
_MAX_TESTED_ROWS = 10_000
# A step on the spectral axis of more than this multiple of the median step ends a region.
_MAX_RELATIVE_STEP = 3


class Markers(NamedTuple):
    """The tests of the input features. One that the recipe drops has statistic 0 and q-value 1.

    Attributes
    ----------
    statistics, q_values : ndarray of shape (n_features,)
        As in `FeatureTests`.
    tested_count : int
        The number of features that the recipe keeps.
    """

    statistics: Floats
    q_values: Floats
    tested_count: int

    @property
    def is_significant(self) -> Mask:
        """A mask of the features whose q-value is at most `MAX_FALSE_DISCOVERY_RATE`."""
        return self.q_values <= MAX_FALSE_DISCOVERY_RATE

    @property
    def significant_indices(self) -> Ints:
        """The indices of the significant features, the largest statistic first."""
        indices = np.flatnonzero(self.is_significant)
        return indices[np.argsort(-self.statistics[indices], kind="stable")]

    def find_regions(self, axis: Floats) -> Floats:
        """Return the first and last position of each run of significant points on `axis`, of shape (n_regions, 2)."""
        order = np.argsort(axis)
        positions = axis[order]
        is_significant = self.is_significant[order]
        steps = np.diff(positions)
        is_joined = is_significant[:-1] & is_significant[1:] & (steps <= _MAX_RELATIVE_STEP * np.median(steps))
        is_first = is_significant & ~np.append(False, is_joined)
        is_last = is_significant & ~np.append(is_joined, False)
        return np.column_stack([positions[is_first], positions[is_last]])


def find_markers(result: BaseStudyResult) -> Markers:
    """Test each feature after the leading recipe, up to any projection, in at most `_MAX_TESTED_ROWS` rows."""
    X = result.data.X_with_censoring
    row_order, design = build_canonical_design(X, result.design.labels, encode_values(result.design.groups))
    rows = row_order[:_MAX_TESTED_ROWS]
    design = SampleDesign(design.labels[:_MAX_TESTED_ROWS], design.groups[:_MAX_TESTED_ROWS])
    pls_summary = result.diagnostics.pls_summary
    if pls_summary:
        X = apply_transforms(pls_summary.transforms, X[rows])
        feature_indices = pls_summary.feature_indices
    else:
        X = impute_missing(X[rows])
        feature_indices = np.arange(result.features)
    tests = compute_feature_tests(
        X, design, nuisance=result.significance.design_audit.encode_nuisance(rows), seed=result.seed
    )
    statistics = np.zeros(result.features)
    statistics[feature_indices] = tests.statistics
    q_values = np.ones(result.features)
    q_values[feature_indices] = tests.q_values
    return Markers(statistics, q_values, len(feature_indices))
