"""Affine changes of coordinates that improve the conditioning of linear solvers, and their inverse transforms."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from decisionplane.exceptions import InputError
from decisionplane.model.predictors.linear import LinearPredictor
from decisionplane.numerics.decomposition import compute_principal_basis
from decisionplane.numerics.operators import AffineOperator, MatrixOperator, scale_columns
from decisionplane.utils.arrays import (
    EPS,
    Floats,
    Matrix,
    centre_columns,
    compute_column_max_abs,
    compute_column_range,
    compute_squared_norms,
    is_sparse,
    safe_divide,
    to_dense,
)

# Direct methods factorise a square matrix whose order is the smaller dimension of the table.
MAX_FACTORISATION_SIZE = 10_000
_MAX_MATERIALIZED_CELLS = 1 << 16
# Above this ratio of the extreme eigenvalues of X'X, scaling the columns suffices without a rotation.
_WELL_CONDITIONED_RATIO = 1e-3
# Above this ratio of the extreme eigenvalues of X'X, one whitening pass suffices.
_SINGLE_PASS_RATIO = 1e-9
# Below this fraction of the largest eigenvalue of X'X, an eigenvalue is rounding error.
_RANK_TOLERANCE = 1e-14
# A direction whose spread is below this fraction of the magnitude of the data is rounding error.
_ROUNDING_TOLERANCE = 8 * EPS
# The number of leading rows of a sparse matrix that are screened for columns without implicit zeros.
_SCREENED_ROW_COUNT = 20
# A column is centred on its median if its mean is this many interquartile ranges from it.
_MAX_MEAN_DEVIATION = 1e3
# A column is far from the origin if its centre exceeds this multiple of its range.
_FAR_FROM_ORIGIN_FACTOR = 100


@dataclass(frozen=True, eq=False)
class Reparametrization:
    """A table in new coordinates.

    Attributes
    ----------
    sample_operator : AffineOperator or MatrixOperator of shape (n_samples, n_coordinates + 1)
        The samples in the new coordinates, each followed by a 1 for the offset.
    centre : ndarray of shape (n_features,)
        The origin of the new coordinates.
    inverse_transform : callable
        Maps weights of shape (n_coordinates, n_planes) to weights of shape (n_features, n_planes).
    """

    sample_operator: AffineOperator | MatrixOperator
    centre: Floats
    inverse_transform: Callable[[Floats], Floats]

    @property
    def penalty_mask(self) -> Floats:
        """A vector with 1 for each weight and 0 for the offset."""
        return np.append(np.ones(self.sample_operator.shape[1] - 1), 0.0)

    @property
    def rank(self) -> int:
        """The number of independent parameters, including the offset. Valid for whitened coordinates only."""
        operator = self.sample_operator
        row_count, parameter_count = operator.shape
        if isinstance(operator, MatrixOperator) and is_sparse(operator.matrix):
            return int(np.linalg.matrix_rank(operator.compute_sandwich(np.ones(row_count)), hermitian=True))
        return parameter_count

    def to_linear_predictor(self, parameters: Floats) -> LinearPredictor:
        """Return the predictor on the original columns for `parameters` of shape (n_classes, n_coordinates + 1)."""
        weights = self.inverse_transform(parameters[:, :-1].T).T
        return LinearPredictor(self.centre, weights, parameters[:, -1].copy())


def reparametrize_centred(X: Matrix) -> Reparametrization:
    """Return coordinates with the origin inside the data. They preserve distances, as a penalty or margin requires."""
    unit_scales = np.ones(X.shape[1])
    if is_sparse(X):
        X_centred, centre = centre_fully_stored_columns(X)
        return _reparametrize_sparse(X_centred, centre, unit_scales)
    operator, _, _ = _build_centred_operator(X, unit_scales)
    return _reparametrize_affine(operator)


def reparametrize_compact(X: Matrix) -> Reparametrization:
    """Return centred coordinates. A wide dense `X` is rotated to its principal axes, which are fewer than its rows."""
    if is_sparse(X) or X.shape[1] < 2 * len(X):
        return reparametrize_centred(X)
    basis = compute_principal_basis(X)
    return Reparametrization(
        sample_operator=_append_offset_column(basis.coordinates),
        centre=basis.centre,
        inverse_transform=lambda weights: basis.inverse_transform(weights.T).T,
    )


def reparametrize_scaled(X: Matrix) -> Reparametrization:
    """Return centred coordinates in which each column has a range near 1, or is 0 if it is constant."""
    if is_sparse(X):
        X_centred, centre = centre_fully_stored_columns(X)
        return _reparametrize_sparse(X_centred, centre, safe_divide(1.0, compute_column_max_abs(X_centred)))
    operator, _, _ = _build_centred_operator(X, _compute_inverse_ranges(X))
    return _reparametrize_affine(operator)


def reparametrize_whitened(X: Matrix) -> Reparametrization:
    """Return well-conditioned coordinates of full rank, for methods that are invariant under affine maps.

    A tall sparse `X` is only scaled where that suffices, since rotated rows are dense. Its coordinates may then be
    rank deficient; see `Reparametrization.rank`.
    """
    row_count, column_count = X.shape
    check_factorisation_size(row_count, column_count)
    if is_sparse(X):
        return _whiten_sparse(X)
    if column_count >= row_count:
        return _whiten_row_space(X)

    operator, sample, mean = _build_centred_operator(X, np.ones(column_count))
    max_abs = np.abs(sample).max(axis=0)
    if max_abs.min() > 1e-300:
        sample /= max_abs
        covariance = sample.T @ sample / len(sample)
        deviations = np.sqrt(covariance.diagonal())
        eigenvalues = np.linalg.eigvalsh(covariance / deviations / deviations[:, None])
        if eigenvalues[0] > _WELL_CONDITIONED_RATIO * eigenvalues[-1]:
            return _reparametrize_affine(replace(operator, transform_matrix=1 / (max_abs * deviations)))
    # Unlike medians, a mean satisfies every linear relation among the columns, so null directions map to 0.
    return _reparametrize_affine(_build_whitened_operator(X, mean, operator.is_far_from_origin))


def compute_centred_matrix(X: Matrix) -> Matrix:
    """Return `X` in the coordinates of `reparametrize_centred`, without the column of ones."""
    return reparametrize_centred(X).sample_operator.take_rows(slice(None)).matrix[:, :-1]


def check_factorisation_size(row_count: int, column_count: int) -> None:
    """Raise InputError if both dimensions exceed `MAX_FACTORISATION_SIZE`."""
    if min(row_count, column_count) > MAX_FACTORISATION_SIZE:
        raise InputError(
            f"This method needs at most {MAX_FACTORISATION_SIZE:,} rows or at most that many unknowns; "
            f"got {row_count:,} rows and {column_count:,} unknowns. "
            "Select features first, or use LinearSVM or LogisticPlane with a penalty."
        )


def centre_fully_stored_columns(X: Matrix) -> tuple[Matrix, Floats]:
    """Return the CSR matrix `X` with the columns that have no implicit zero centred, and the centre.

    Only those columns can lie far from the origin. The centre is 0 for the others, so the sparsity is unchanged.
    """
    row_count, column_count = X.shape
    centre = np.zeros(column_count)
    # A fully stored column is in every row, so a few rows exclude nearly all of the others.
    candidates = X.indices[: X.indptr[1]]
    for row in range(1, min(row_count, _SCREENED_ROW_COUNT)):
        candidates = np.intersect1d(candidates, X.indices[X.indptr[row] : X.indptr[row + 1]], assume_unique=True)
    if not len(candidates):
        return X, centre
    full_columns = np.flatnonzero(np.bincount(X.indices) == row_count)
    if not len(full_columns):
        return X, centre
    centre[full_columns] = centre_columns(X.data[np.isin(X.indices, full_columns)].reshape(row_count, -1))[1]
    return sparse.csr_array((X.data - centre[X.indices], X.indices, X.indptr), shape=X.shape), centre


def _build_centred_operator(X: Floats, column_scales: Floats) -> tuple[AffineOperator, Floats, Floats]:
    """Return an operator for `X` centred on an estimate from a sample of rows, the centred sample, and its mean."""
    sample_size = max(200, 5 * X.shape[1])
    sample = X[:: max(1, len(X) // sample_size)]
    centred_sample, mean = centre_columns(sample)
    quantiles = np.sort(sample[:: max(1, len(sample) // 9)], axis=0)
    median = quantiles[len(quantiles) // 2]
    interquartile_range = quantiles[(3 * len(quantiles)) // 4] - quantiles[len(quantiles) // 4]
    # One extreme value can shift the mean so far that subtracting it rounds away the other rows' digits.
    centre = np.where(np.abs(mean - median) > _MAX_MEAN_DEVIATION * interquartile_range, median, mean)
    is_far_from_origin = bool((np.abs(centre) > _FAR_FROM_ORIGIN_FACTOR * (quantiles[-1] - quantiles[0])).any())
    return AffineOperator(X, centre, column_scales, is_far_from_origin), centred_sample, mean


def _compute_inverse_ranges(X: Matrix) -> Floats:
    """Return 1 / (max - min) for each column, or 0 if the column is constant."""
    minimum, maximum = compute_column_range(X)
    ranges = maximum - minimum
    return safe_divide(1.0, np.where(ranges > 1e-300, ranges, 0))


def _append_offset_column(coordinates: Floats) -> MatrixOperator:
    """Return the operator whose rows are those of `coordinates`, each followed by a 1."""
    return MatrixOperator(np.column_stack([coordinates, np.ones(len(coordinates))]))


def _reparametrize_affine(operator: AffineOperator) -> Reparametrization:
    """Return the coordinates of `operator`, with its rows materialised if the table is small or wide."""
    row_count, column_count = operator.X.shape
    should_materialize = row_count * column_count <= _MAX_MATERIALIZED_CELLS or operator.shape[1] > row_count
    sample_operator = operator.take_rows(slice(None)) if should_materialize else operator
    return Reparametrization(sample_operator, operator.centre, operator.inverse_transform)


def _reparametrize_sparse(X_centred: Matrix, centre: Floats, column_scales: Floats) -> Reparametrization:
    """Return sparse coordinates: the columns of `X_centred` multiplied by `column_scales`."""
    ones = sparse.csr_array(np.ones((X_centred.shape[0], 1)))
    matrix = sparse.hstack([scale_columns(X_centred, column_scales), ones], format="csr")
    return Reparametrization(MatrixOperator(matrix), centre, lambda weights: column_scales[:, None] * weights)


def _whiten_sparse(X: Matrix) -> Reparametrization:
    """Return the coordinates of `reparametrize_whitened` for a sparse `X`."""
    scaled = reparametrize_scaled(X)
    if X.shape[1] >= X.shape[0]:
        return _whiten_sparse_row_space(scaled)
    if _has_well_defined_rank(scaled.sample_operator):
        return scaled
    operator = _build_whitened_operator(X, X.mean(axis=0), is_far_from_origin=bool(scaled.centre.any()))
    return _reparametrize_affine(operator)


def _has_well_defined_rank(operator: AffineOperator | MatrixOperator) -> bool:
    """Return whether each direction has either a large spread or none, as the sum of one-hot columns has."""
    gram = operator.compute_sandwich(np.ones(operator.shape[0]))
    column_scales = safe_divide(1.0, np.sqrt(gram.diagonal()))
    eigenvalues, eigenvectors = np.linalg.eigh(gram * column_scales * column_scales[:, None])
    weak_directions = column_scales * eigenvectors.T[eigenvalues < 1e-7 * eigenvalues[-1]]
    null_tolerance = 1e-12 * eigenvalues[-1] ** 0.5
    return all(np.linalg.norm(operator.matvec(direction)) < null_tolerance for direction in weak_directions)


def _build_whitened_operator(X: Matrix, mean: Floats, is_far_from_origin: bool) -> AffineOperator:
    """Return an operator for a tall `X`, centred on `mean` and whitened by the eigenvectors of its covariance.

    The covariance resolves only half of the digits, so ill-conditioned data are whitened twice.
    """
    column_scales = _compute_inverse_ranges(X)
    operator = AffineOperator(X, mean, column_scales, is_far_from_origin=True)
    varying_count = np.count_nonzero(column_scales > 0)
    if not varying_count:
        return replace(operator, transform_matrix=np.zeros((len(column_scales), 0)))

    eigenvalues, eigenvectors = _decompose_covariance(operator)
    is_resolved = eigenvalues[-varying_count] > _SINGLE_PASS_RATIO * eigenvalues[-1]
    dropped_count = len(eigenvalues) - varying_count if is_resolved else 0
    is_kept = np.arange(len(eigenvalues)) >= dropped_count
    deviations = np.sqrt(np.maximum(eigenvalues[is_kept], _RANK_TOLERANCE * eigenvalues[-1]))
    transform_matrix = column_scales[:, None] * eigenvectors[:, is_kept] / deviations

    if not is_resolved:
        eigenvalues, eigenvectors = _decompose_covariance(replace(operator, transform_matrix=transform_matrix))
        is_kept = eigenvalues > _RANK_TOLERANCE * eigenvalues[-1]
        transform_matrix = transform_matrix @ (eigenvectors[:, is_kept] / np.sqrt(eigenvalues[is_kept]))
        transform_matrix = _drop_noise_directions(transform_matrix, X)
    return AffineOperator(X, mean, transform_matrix, is_far_from_origin)


def _decompose_covariance(operator: AffineOperator) -> tuple[Floats, Floats]:
    """Return the eigenvalues, in increasing order, and the eigenvectors of the covariance of the coordinates."""
    row_count = operator.shape[0]
    moments = operator.compute_sandwich(np.ones(row_count)) / row_count
    means = moments[-1, :-1]
    return np.linalg.eigh(moments[:-1, :-1] - np.outer(means, means))


def _drop_noise_directions(transform_matrix: Floats, X: Matrix) -> Floats:
    """Return a whitening matrix without the directions whose variance could come from the rounding of `X` alone."""
    rounding_errors = _ROUNDING_TOLERANCE * compute_column_max_abs(X)
    _, noise_levels, directions = np.linalg.svd(rounding_errors[:, None] * transform_matrix, full_matrices=False)
    reduced_matrix: Floats = transform_matrix @ directions[noise_levels < 1].T
    return reduced_matrix


def _whiten_row_space(X: Floats) -> Reparametrization:
    """Return whitened coordinates on the principal axes of a wide dense `X`, after scaling its columns."""
    X_scaled, centre = centre_columns(X)
    column_scales = _compute_inverse_ranges(X)
    X_scaled *= column_scales
    inverse_norms = safe_divide(1.0, np.sqrt(compute_squared_norms(X_scaled, 0)))
    X_scaled *= inverse_norms
    column_scales *= inverse_norms

    basis = compute_principal_basis(X_scaled)
    noise_level = _ROUNDING_TOLERANCE * np.sqrt(len(X) * np.mean((column_scales * compute_column_max_abs(X)) ** 2))
    axis_scales = np.sqrt(len(X) / basis.scatter[basis.scatter > noise_level**2])
    rank = len(axis_scales)

    def inverse_transform(weights: Floats) -> Floats:
        axis_weights = np.pad(weights.T * axis_scales, ((0, 0), (0, basis.rank - rank)))
        column_weights: Floats = basis.inverse_transform(axis_weights) * column_scales
        return column_weights.T

    sample_operator = _append_offset_column(basis.coordinates[:, :rank] * axis_scales)
    return Reparametrization(sample_operator, centre, inverse_transform)


def _whiten_sparse_row_space(scaled: Reparametrization) -> Reparametrization:
    """Return whitened coordinates from the Gram matrix of a wide sparse table, given its `scaled` coordinates."""
    X_scaled = scaled.sample_operator.take_rows(slice(None)).matrix[:, :-1]
    gram = to_dense(X_scaled @ X_scaled.T)
    eigenvalues, eigenvectors = np.linalg.eigh(centre_columns(centre_columns(gram)[0].T)[0])
    is_kept = eigenvalues > 1e-12 * gram.diagonal().max()
    coordinates = np.sqrt(len(gram)) * eigenvectors[:, is_kept]
    eigenvalues = eigenvalues[is_kept]

    def inverse_transform(weights: Floats) -> Floats:
        return scaled.inverse_transform(X_scaled.T @ (coordinates @ (weights / eigenvalues[:, None])))

    column_scales = scaled.inverse_transform(np.ones((X_scaled.shape[1], 1)))[:, 0]
    centre = scaled.centre + safe_divide(X_scaled.mean(axis=0), column_scales)
    return Reparametrization(_append_offset_column(coordinates), centre, inverse_transform)
