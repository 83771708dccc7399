"""Fitting of the applicability domain of binary fingerprints."""

import numpy as np
lazy from scipy.sparse import csr_array

from decisionplane.model.fingerprint_domain import FingerprintDomain
from decisionplane.rejection.domain import FOLD_COUNT, encode_unit_ids
from decisionplane.resampling.out_of_fold import predict_out_of_fold
from decisionplane.utils.arrays import Floats, Ints, Mask, safe_divide

_MIN_FINGERPRINT_BITS = 64
_MAX_SAMPLE_ROWS = 4000
_MAX_AXES = 40
# With as many axes as compounds, the subspace would disclose the training fingerprints.
_MIN_UNITS_PER_AXIS = 5
_POWER_ITERATIONS = 3
# Rounding shortens the model file, and changes a residual fraction by about 1e-5.
_AXIS_DECIMALS = 5
# The parts of `outside_fraction` at which the relative and the absolute residual are limited. Their sum exceeds 1,
# because the two overlap, and because the folds have fewer training rows and so larger residuals.
_OUTSIDE_FRACTION_FACTORS = np.array([1.0, 0.5])
# Lower bounds on the two limits, for training sets whose held-out rows lie in the subspace.
_MIN_LIMITS = (0.1, 3.0)
_LIMIT_TOLERANCE = 1e-3


def is_fingerprint_matrix(X: Floats) -> bool:
    """Return whether `X` has at least `_MIN_FINGERPRINT_BITS` columns and holds only 0 and 1."""
    # The first row rules out most tables without a pass over all values.
    return X.shape[1] >= _MIN_FINGERPRINT_BITS and _is_binary(X[:1]) and _is_binary(X)


def fit_fingerprint_domain(X: Floats, groups: Ints | None, outside_fraction: float = 0.02) -> FingerprintDomain:
    """Return the domain of the binary rows `X`, with limits that about `outside_fraction` of new rows exceed.

    The limits are quantiles of held-out residuals. The rows of one of the `groups` are held out together.
    """
    rows = np.random.default_rng(0).choice(len(X), min(len(X), _MAX_SAMPLE_ROWS), replace=False)
    unit_ids = encode_unit_ids(rows, groups)
    unit_count = int(unit_ids.max()) + 1
    axis_count = int(np.clip(unit_count // _MIN_UNITS_PER_AXIS, 1, _MAX_AXES))
    is_set = (X != 0)[rows]
    bit_indices = np.flatnonzero(is_set.any(axis=0))
    is_set = is_set.take(bit_indices, axis=1)

    def compute_fold_residuals(train: Ints, test: Ints) -> Floats:
        axes = _compute_leading_axes(is_set[train], axis_count)
        return FingerprintDomain(np.arange(len(bit_indices)), axes, np.ones(2)).compute_residuals(1.0 * is_set[test])

    residuals = predict_out_of_fold(compute_fold_residuals, unit_ids % FOLD_COUNT)
    levels = np.minimum((1 - outside_fraction * _OUTSIDE_FRACTION_FACTORS) * (1 + 1 / unit_count), 1)
    limits = np.array([np.quantile(column, level) for column, level in zip(residuals.T, levels, strict=True)])
    limits = np.maximum(limits * (1 + _LIMIT_TOLERANCE), _MIN_LIMITS)
    return FingerprintDomain(bit_indices, _compute_leading_axes(is_set, axis_count).round(_AXIS_DECIMALS), limits)


def _compute_leading_axes(is_set: Mask, axis_count: int) -> Floats:
    """Return orthonormal rows that span about the leading singular vectors of `is_set`, with rows of unit norm.

    The subspace iterations need not converge, as the limits are calibrated on axes that are computed in the same way.
    """
    row_scales = safe_divide(1.0, np.sqrt(is_set.sum(axis=1)))
    normalised = csr_array(is_set).multiply(row_scales[:, None]).tocsr()
    scores = np.random.default_rng(0).normal(size=(len(is_set), axis_count))
    for _ in range(_POWER_ITERATIONS):
        axes = np.linalg.qr(normalised.T @ scores).Q
        scores = normalised @ axes
    return np.ascontiguousarray(axes.T)


def _is_binary(X: Floats) -> bool:
    return bool(((X == 0) | (X == 1)).all())
