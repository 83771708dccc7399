"""Fisher's linear discriminant, from a factorisation that does not depend on the labels.

With M the centroids m_k of K classes and N the diagonal matrix of their sizes, the within-class scatter is
W = T - M'NM: a correction of rank K to the total scatter T. So for any C = aT + cI, Woodbury's identity gives

    M (C - a M'NM)^-1 = (I - a M C^-1 M' N)^-1 M C^-1,

which on the principal axes of T is a division and a K x K solve.
"""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from decisionplane.numerics.decomposition import PrincipalBasis
from decisionplane.solvers.linear.class_means import ClassMeans, PlaneBatch, Priors, subtract_reference_class
from decisionplane.utils.arrays import (
    Floats,
    Ints,
    Mask,
    compute_group_means,
    compute_squared_norms,
    has_shared_code,
    safe_divide,
)

type Shrinkage = float | Literal["auto", "ledoit-wolf"]

# Within-class scatter below this fraction of the total scatter counts as 0.
_SCATTER_TOLERANCE = 1e-10
# Keeps the K x K system nonsingular if a direction has no within-class scatter.
_DIAGONAL_SHIFT = 1e-12
_MIN_SHRINKAGE = 1e-6


def compute_discriminant_weights(class_means: ClassMeans, solved_means: Floats, scale: Floats) -> Floats:
    """Return M (C - a M'NM)^-1 by the identity of the module docstring, where a is `scale`.

    `solved_means` is M C^-1, of shape (n_label_sets, n_settings, n_classes, n_coordinates), as is the result.
    """
    products = solved_means @ class_means.means.swapaxes(1, 2)[:, None]
    correction = scale[..., None, None] * products * class_means.class_sizes[:, None, None, :]
    weights: Floats = np.linalg.inv((1 + _DIAGONAL_SHIFT) * np.eye(products.shape[-1]) - correction) @ solved_means
    return weights


def build_gaussian_planes(
    class_means: ClassMeans, weights: Floats, priors: Priors, centroid_noise: Floats | None = None
) -> PlaneBatch:
    """Return planes whose scores are log posteriors up to a constant, given `weights` S^-1 m_k for the covariance S.

    If `centroid_noise` is given, the offset of a class of n_k rows is raised by `centroid_noise` / (2 n_k).
    """
    squared_mahalanobis_norms = np.einsum("bskr,bkr->bsk", weights, class_means.means)
    offsets = class_means.compute_log_priors(priors)[:, None] - squared_mahalanobis_norms / 2
    if centroid_noise is not None:
        offsets += safe_divide(centroid_noise[..., None] / 2, class_means.class_sizes[:, None])
    return class_means.build_plane_batch(subtract_reference_class(weights), offsets)


class DiscriminantFit(NamedTuple):
    """The result of `DiscriminantSolver.fit_discriminant`.

    Attributes
    ----------
    shrinkages : ndarray of shape (n_label_sets, n_settings)
        The shrinkage g.
    weights : ndarray of shape (n_label_sets, n_settings, n_classes, n_coordinates)
        S(g)^-1 m_k for each class.
    centroid_noise : ndarray of shape (n_label_sets, n_settings) or None
        The estimate of trace(S(g)^-1 Sigma), or None without debiasing.
    """

    shrinkages: Floats
    weights: Floats
    centroid_noise: Floats | None


@dataclass(frozen=True)
class DiscriminantSolver:
    """Batched solver for LDA with the pooled covariance S of d columns shrunk to S(g) = (1 - g) S + g (trace(S) / d) I.

    Each entry of `shrinkages` is a value of g, "ledoit-wolf", or "auto", which is 0 if S has full rank and else
    "ledoit-wolf".

    The sampling error of a centroid of n_k rows adds about trace(S(g)^-1 Sigma) / n_k to its squared distance from a
    new row, where Sigma is the true covariance. With many features that suppresses a rare class; `debias` subtracts it.
    """

    shrinkages: tuple[Shrinkage, ...]
    priors: Priors = "empirical"
    debias: bool = False

    @property
    def settings(self) -> list[dict[str, Any]]:
        return [{"shrinkage": shrinkage} for shrinkage in self.shrinkages]

    @property
    def is_scale_invariant(self) -> bool:
        return all(shrinkage in {"auto", 0} for shrinkage in self.shrinkages)

    def select_setting(self, index: int) -> Self:
        """Return the solver for the shrinkage at `index` alone."""
        return replace(self, shrinkages=(self.shrinkages[index],))

    def solve_batch(self, class_means: ClassMeans, basis: PrincipalBasis) -> PlaneBatch:
        """Return the planes for each label set and shrinkage, on the axes of `basis`."""
        fit = self.fit_discriminant(class_means, basis)
        return build_gaussian_planes(class_means, fit.weights, self.priors, fit.centroid_noise)

    def resolve_shrinkages(self, class_means: ClassMeans, basis: PrincipalBasis) -> Floats:
        """Return g for each label set and setting. It is 1 for a label set without within-class scatter."""
        total_scatter = float(basis.scatter.sum())
        shrinkages = [_resolve_shrinkage(shrinkage, class_means, basis) for shrinkage in self.shrinkages]
        is_degenerate = class_means.compute_within_scatter(total_scatter) <= _SCATTER_TOLERANCE * total_scatter
        return np.where(is_degenerate[:, None], 1.0, np.stack(shrinkages, axis=1))

    def fit_discriminant(self, class_means: ClassMeans, basis: PrincipalBasis) -> DiscriminantFit:
        """Return the shrinkages, the weights and, with `debias`, the centroid noise of each label set and setting."""
        shrinkages = self.resolve_shrinkages(class_means, basis)
        total_scatter = float(basis.scatter.sum())
        within_scatter = class_means.compute_within_scatter(total_scatter)
        within_scatter = np.maximum(within_scatter, _SCATTER_TOLERANCE * total_scatter)[:, None]
        degrees_of_freedom = class_means.degrees_of_freedom[:, None]

        # These are a, c and the diagonal of C^-1 in the module docstring.
        scale = (1 - shrinkages) / degrees_of_freedom
        ridge = shrinkages * within_scatter / (degrees_of_freedom * max(basis.varying_column_count, 1))
        inverse_diagonal = 1 / (scale[..., None] * basis.scatter + ridge[..., None])
        solved_means = class_means.means[:, None] * inverse_diagonal[:, :, None]
        weights = compute_discriminant_weights(class_means, solved_means, scale)
        if not self.debias:
            return DiscriminantFit(shrinkages, weights, centroid_noise=None)

        # trace(S(g)^-1 W), minus the part of W between replicates, which is not independent noise.
        trace = inverse_diagonal @ basis.scatter - ridge * _sum_class_products(class_means, solved_means, weights)
        if class_means.sampling_unit_ids is not None:
            deviations, replicate_count = _compute_replicate_deviations(
                basis.coordinates, class_means.sampling_unit_ids
            )
            correction = _sum_class_products(class_means, solved_means @ deviations.T, weights @ deviations.T)
            trace -= inverse_diagonal @ compute_squared_norms(deviations, 0) + scale * correction
            degrees_of_freedom = np.maximum(degrees_of_freedom - replicate_count, 1)
        # Extrapolate from training rows to new rows, as generalised cross-validation does.
        residual_degrees = np.maximum(degrees_of_freedom - scale * trace, _SCATTER_TOLERANCE * degrees_of_freedom)
        return DiscriminantFit(shrinkages, weights, centroid_noise=np.maximum(trace, 0) / residual_degrees)


def _sum_class_products(class_means: ClassMeans, left: Floats, right: Floats) -> Floats:
    """Return the sum over classes of the class size times left_k.right_k, for each label set and setting."""
    return np.asarray(np.einsum("bskr,bskr,bk->bs", left, right, class_means.class_sizes))


def _compute_replicate_deviations(rows: Floats, sampling_unit_ids: Ints) -> tuple[Floats, int]:
    """Return each replicated row minus the mean of its sampling unit, and the number of rows minus that of units."""
    is_replicated = has_shared_code(sampling_unit_ids)
    unit_ids, codes = np.unique(sampling_unit_ids[is_replicated], return_inverse=True)
    replicated_rows = rows[is_replicated]
    deviations = replicated_rows - compute_group_means(replicated_rows, codes)[codes]
    return deviations, len(codes) - len(unit_ids)


def _resolve_shrinkage(shrinkage: Shrinkage, class_means: ClassMeans, basis: PrincipalBasis) -> Floats:
    """Return the shrinkage intensity g of each label set: the number `shrinkage`, or the Ledoit-Wolf estimate.

    "auto" gives 0 where the within-class scatter has full rank.
    """
    label_set_count = len(class_means.class_sizes)
    if not isinstance(shrinkage, str):
        return np.full(label_set_count, float(shrinkage))
    is_unshrunk = _has_full_rank_within_scatter(class_means, basis) & (shrinkage == "auto")
    if is_unshrunk.all():
        return np.zeros(label_set_count)
    return np.where(is_unshrunk, 0.0, np.maximum(_compute_ledoit_wolf_shrinkage(class_means, basis), _MIN_SHRINKAGE))


def _has_full_rank_within_scatter(class_means: ClassMeans, basis: PrincipalBasis) -> Mask:
    """Return, for each label set, whether W is nonsingular on the columns that are not constant."""
    if basis.rank < basis.varying_column_count:
        return np.zeros(len(class_means.class_sizes), bool)
    whitened_means = class_means.means * np.sqrt(class_means.class_sizes[..., None] / basis.scatter)
    max_between_fractions = np.linalg.eigvalsh(whitened_means @ whitened_means.swapaxes(1, 2))[:, -1]
    has_full_rank: Mask = max_between_fractions < 1 - _SCATTER_TOLERANCE
    return has_full_rank


def _compute_ledoit_wolf_shrinkage(class_means: ClassMeans, basis: PrincipalBasis) -> Floats:
    """Return Ledoit and Wolf's shrinkage for each label set's within-class residuals, without forming them."""
    row_count = class_means.row_count
    labels = class_means.labels
    scatter = basis.scatter
    centroid_products = np.take_along_axis(class_means.means @ basis.coordinates.T, labels[:, None], axis=1)[:, 0]
    centroid_squared_norms = np.take_along_axis(class_means.squared_norms, labels, axis=1)
    squared_residuals = compute_squared_norms(basis.coordinates, 1) - 2 * centroid_products + centroid_squared_norms

    # The squared Frobenius norms of the between-class scatter and of the covariance W / n.
    weighted_means = class_means.means * np.sqrt(class_means.class_sizes)[..., None]
    between_norm = ((weighted_means @ weighted_means.swapaxes(1, 2)) ** 2).sum(axis=(1, 2))
    cross_term = 2 * (weighted_means**2).sum(axis=1) @ scatter
    covariance_norm = (scatter @ scatter - cross_term + between_norm) / row_count**2

    target_norm = squared_residuals.mean(axis=1) ** 2 / max(basis.varying_column_count, 1)
    dispersion = np.maximum(covariance_norm - target_norm, 0)
    sampling_variance = (squared_residuals**2).mean(axis=1) - covariance_norm
    return np.clip(safe_divide(sampling_variance, row_count * dispersion, fill_value=1.0), 0, 1)


class CanonicalVariates(NamedTuple):
    """The discriminant directions of one label set.

    Attributes
    ----------
    directions : ndarray of shape (n_variates, n_coordinates)
        The directions, each with unit within-class variance.
    eigenvalues : ndarray of shape (n_variates,)
        The ratio of between-class to within-class scatter along each direction, in decreasing order.
    """

    directions: Floats
    eigenvalues: Floats


def compute_canonical_variates(class_means: ClassMeans, weights: Floats) -> CanonicalVariates:
    """Return the solutions of B u = l W u for the first label set, given its `weights` S^-1 m_k, with B = M'NM."""
    n_classes, coordinate_count = weights.shape
    root_sizes = np.sqrt(class_means.class_sizes[0])[:, None]
    scaled_weights = root_sizes * weights
    products = scaled_weights @ (root_sizes * class_means.means[0]).T
    eigenvalues, eigenvectors = np.linalg.eigh((products + products.T) / 2)
    positive_indices = np.flatnonzero(eigenvalues > 1e-12 * max(eigenvalues[-1], 0))
    kept_indices = positive_indices[::-1][: min(n_classes - 1, coordinate_count)]
    directions = (eigenvectors[:, kept_indices] / np.sqrt(eigenvalues[kept_indices])).T @ scaled_weights
    return CanonicalVariates(directions, eigenvalues[kept_indices] / class_means.degrees_of_freedom[0])
