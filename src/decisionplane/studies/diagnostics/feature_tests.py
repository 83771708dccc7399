"""A rank test of each feature against the class, with control of the false discovery rate."""

from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc, ndtri

from decisionplane.resampling.design import SampleDesign
from decisionplane.resampling.permutations import draw_permutations_within_strata
from decisionplane.utils.arrays import (
    Floats,
    Ints,
    compute_group_means,
    compute_squared_norms,
    encode_values,
    has_shared_code,
    make_even_slices,
    safe_divide,
)
from decisionplane.utils.ranks import rank_columns

# With 200 permutations, ten permuted statistics are expected beyond the threshold for a single discovery at q = 0.05.
_MAX_PERMUTATION_COUNT = 200
_MIN_PERMUTATION_COUNT = 20
_MAX_PERMUTATION_MULTIPLICATIONS = 2e9
_MAX_BLOCK_CELLS = 2_000_000
# A residual below this fraction of the original norm is rounding error.
_RESIDUAL_TOLERANCE = 1e-8
_TIE_TOLERANCE = 1e-10


class FeatureTests(NamedTuple):
    """The test of each feature against the class. A feature that cannot be tested has statistic 0 and p-value 1.

    Attributes
    ----------
    statistics : ndarray of shape (n_features,)
        The F statistic of the classes in an analysis of variance of the normal scores.
    p_values : ndarray of shape (n_features,)
        The tail probability of the statistic under the F distribution or under permutation, whichever is larger.
    q_values : ndarray of shape (n_features,)
        The Benjamini-Hochberg adjustment of `p_values`.
    """

    statistics: Floats
    p_values: Floats
    q_values: Floats


class _NullModel(NamedTuple):
    """The stratum of each sampling unit, and an orthonormal basis of the nuisance variables within the strata."""

    strata: Ints
    nuisance_basis: Floats

    @property
    def residual_degrees_of_freedom(self) -> int:
        """The number of sampling units minus the number of fitted parameters."""
        return len(self.strata) - (int(self.strata.max()) + 1) - int(self.nuisance_basis.shape[1])

    def compute_scaled_residuals(self, values: Floats) -> Floats:
        """Return the least-squares residuals of each column of `values`, scaled to unit norm, or 0 if there is none."""
        residuals = values - compute_group_means(values, self.strata)[self.strata]
        if self.nuisance_basis.size:
            residuals -= self.nuisance_basis @ (self.nuisance_basis.T @ residuals)
        norms = np.sqrt(compute_squared_norms(residuals, axis=0))
        has_residual = norms > _RESIDUAL_TOLERANCE * np.sqrt(compute_squared_norms(values, axis=0))
        residuals *= safe_divide(has_residual.astype(float), norms)
        return residuals

    def compute_residual_basis(self, values: Floats) -> Floats:
        """Return an orthonormal basis of the residuals of the columns of `values`."""
        basis, singular_values, _ = np.linalg.svd(self.compute_scaled_residuals(values), full_matrices=False)
        return basis[:, singular_values > _RESIDUAL_TOLERANCE]


def compute_feature_tests(
    X: Floats, design: SampleDesign, nuisance: Floats | None = None, seed: int = 0
) -> FeatureTests:
    """Test each column of `X` for a difference between the classes.

    The values of a column are replaced by normal scores, which are averaged within each sampling unit. In a group with
    several classes, units are compared only with each other. All other units are compared in one stratum.

    The F distribution understates the tail probability for a small class or a column that is mostly ties. The p-value
    is therefore at least the fraction of permuted statistics, pooled over the columns, that are as large.

    Parameters
    ----------
    X : ndarray of shape (n_rows, n_features)
        The features, without NaN.
    design : SampleDesign
        The class and group of each row.
    nuisance : ndarray of shape (n_rows, n_variables), default=None
        Finite variables to regress out of the scores and the classes, such as batch indicators or the run order. They
        need no intercept, and may be linearly dependent. If they determine the class, every p-value is 1.
    seed : int, default=0
        The seed of the permutations.

    Returns
    -------
    FeatureTests
    """
    feature_count = X.shape[1]
    null_model = _fit_null_model(design, nuisance)
    class_indicators = np.eye(design.n_classes)[design.labels[design.unit_first_rows]]
    class_basis = null_model.compute_residual_basis(class_indicators)
    class_degrees = class_basis.shape[1]
    error_degrees = null_model.residual_degrees_of_freedom - class_degrees
    if min(class_degrees, error_degrees) < 1:
        return FeatureTests(np.zeros(feature_count), np.ones(feature_count), np.ones(feature_count))

    scores = _compute_normal_scores(X)
    if len(design.unit_first_rows) < len(X):
        scores = compute_group_means(scores, design.sampling_unit_ids)
    residuals = null_model.compute_scaled_residuals(scores)
    r_squared = np.minimum(compute_squared_norms(class_basis.T @ residuals, axis=0), 1)
    statistics = safe_divide(r_squared / class_degrees, (1 - r_squared) / error_degrees, np.inf)
    p_values = np.maximum(
        fdtrc(class_degrees, error_degrees, statistics),
        _compute_pooled_p_values(r_squared, residuals, class_basis, null_model, seed),
    )
    return FeatureTests(statistics, p_values, compute_q_values(p_values))


def compute_q_values(p_values: Floats) -> Floats:
    """Return the Benjamini-Hochberg adjusted `p_values`."""
    order = np.argsort(p_values)
    scaled_p_values = p_values[order] * len(order) / np.arange(1, len(order) + 1)
    q_values = np.empty(len(order))
    q_values[order] = np.minimum.accumulate(scaled_p_values[::-1])[::-1]
    return q_values


def _compute_normal_scores(X: Floats) -> Floats:
    """Return the standard normal quantile at (rank - 0.5) / n_rows for each value, ranked within its column.

    Plain ranks vary most in the middle of a drift, which makes the test too liberal once the run order is removed.
    """
    doubled_ranks = (2 * rank_columns(X)).astype(np.intp)
    quantiles = ndtri(np.arange(1, 2 * len(X)) / (2 * len(X)))
    return np.asarray(quantiles[doubled_ranks - 2])


def _fit_null_model(design: SampleDesign, nuisance: Floats | None) -> _NullModel:
    """Return the model without the classes: a mean for each stratum, and the unit means of `nuisance`."""
    unit_groups = design.groups[design.unit_first_rows]
    strata = encode_values(np.where(has_shared_code(unit_groups), unit_groups, -1))
    strata_model = _NullModel(strata, np.empty((len(strata), 0)))
    if nuisance is None:
        return strata_model
    unit_nuisance = compute_group_means(np.asarray(nuisance, float), design.sampling_unit_ids)
    # Without the shift, the variation of a timestamp could be within the tolerance of its magnitude.
    return _NullModel(strata, strata_model.compute_residual_basis(unit_nuisance - nuisance[0]))


def _compute_pooled_p_values(
    r_squared: Floats, residuals: Floats, class_basis: Floats, null_model: _NullModel, seed: int
) -> Floats:
    """Return the fraction of the R-squared values of all columns and permutations that reach each of `r_squared`."""
    unit_count, feature_count = residuals.shape
    class_degrees = class_basis.shape[1]
    affordable_count = _MAX_PERMUTATION_MULTIPLICATIONS // (class_basis.size * (feature_count + 10 * class_degrees))
    permutation_count = int(np.clip(affordable_count, _MIN_PERMUTATION_COUNT, _MAX_PERMUTATION_COUNT))
    block_length = 1 + _MAX_BLOCK_CELLS // (class_degrees * max(unit_count, feature_count))
    rng = np.random.default_rng(seed)
    exceedance_counts = np.zeros(feature_count)
    for block in make_even_slices(permutation_count, block_length):
        bases = _draw_permuted_bases(class_basis, null_model, block.stop - block.start, rng)
        projections = bases.reshape(-1, unit_count) @ residuals
        permuted_r_squared = np.square(projections).reshape(len(bases), class_degrees, feature_count).sum(axis=1)
        sorted_values = np.sort(permuted_r_squared, axis=None)
        exceedance_counts += len(sorted_values) - np.searchsorted(sorted_values, r_squared - _TIE_TOLERANCE)
    return np.asarray(exceedance_counts / (permutation_count * feature_count))


def _draw_permuted_bases(
    class_basis: Floats, null_model: _NullModel, permutation_count: int, rng: np.random.Generator
) -> Floats:
    """Return `class_basis` permuted within the strata, of shape (permutation_count, n_basis_vectors, n_units)."""
    permutations = draw_permutations_within_strata(null_model.strata, permutation_count, rng)
    bases = class_basis[permutations]
    nuisance_basis = null_model.nuisance_basis
    if nuisance_basis.size:
        # A permutation preserves the orthogonality to the strata, but not that to the nuisance variables.
        residuals = bases - nuisance_basis @ (nuisance_basis.T @ bases)
        bases, singular_values, _ = np.linalg.svd(residuals, full_matrices=False)
        bases *= singular_values[:, None] > _RESIDUAL_TOLERANCE
    return np.asarray(bases.transpose(0, 2, 1))
