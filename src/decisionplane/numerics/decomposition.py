"""The principal axes of a training set: a factorisation that does not depend on the labels."""

from dataclasses import dataclass, replace

import numpy as np

from decisionplane.utils.arrays import EPS, Floats, centre_columns, compute_squared_norms, safe_divide

# Below this fraction of the largest eigenvalue of X'X, an eigenvalue is rounding error.
_RANK_TOLERANCE = 1e-14
# Below this fraction of the largest eigenvalue of X'X, an eigenvalue has few correct digits.
_MIN_ACCURATE_EIGENVALUE = 1e-9


@dataclass(frozen=True, eq=False)
class PrincipalBasis:
    """Coordinates in which the centred training rows have a diagonal scatter matrix.

    The axes are the columns of `spanning_rows.T @ transform_matrix`, or of `transform_matrix` if `spanning_rows` is
    None. For wide data that product is not formed, as it would cost more than the factorisation.

    Attributes
    ----------
    centre : ndarray of shape (n_features,)
        The column means.
    coordinates : ndarray of shape (n_samples, rank)
        The training rows on the axes.
    scatter : ndarray of shape (rank,)
        The sum of squares along each axis, in decreasing order.
    varying_column_count : int
        The number of columns that are not constant.
    transform_matrix : ndarray of shape (n_features, rank) or (n_samples, rank)
        The axes, as combinations of the columns or of `spanning_rows`.
    spanning_rows : ndarray of shape (n_samples, n_features) or None
        The centred training rows, if the axes are expressed in them.
    """

    centre: Floats
    coordinates: Floats
    scatter: Floats
    varying_column_count: int
    transform_matrix: Floats
    spanning_rows: Floats | None = None

    @property
    def rank(self) -> int:
        return len(self.scatter)

    def project_rows(self, X: Floats) -> Floats:
        """Return the coordinates of the rows of `X`, of shape (len(X), rank)."""
        rows = X - self.centre
        if self.spanning_rows is not None:
            rows = rows @ self.spanning_rows.T
        coordinates: Floats = rows @ self.transform_matrix
        return coordinates

    def inverse_transform(self, weights: Floats) -> Floats:
        """Return the weights on the columns, (..., n_features), equivalent to `weights` on the axes, (..., rank)."""
        transformed: Floats = weights @ self.transform_matrix.T
        return transformed if self.spanning_rows is None else transformed @ self.spanning_rows


def compute_principal_basis(X: Floats, *, exact: bool = True, is_scale_invariant: bool = False) -> PrincipalBasis:
    """Return the principal axes of `X`, from the eigendecomposition of the smaller of XX' and X'X.

    With `exact`, data that are too ill-conditioned for that are decomposed by SVD. Without it their weakest axes are
    dropped, which does not affect a regularised method.

    `is_scale_invariant` is for methods that do not depend on the units of the columns. Columns of full rank are then
    scaled to unit norm first, so that a column in small units is not lost in rounding.
    """
    X_centred, centre = centre_columns(X)
    column_norms = np.sqrt(compute_squared_norms(X_centred, 0))
    varying_column_count = int(np.count_nonzero(column_norms))
    if is_scale_invariant and varying_column_count < len(X):
        column_scales = safe_divide(1.0, column_norms)
        basis = _decompose_centred(X_centred * column_scales, centre, varying_column_count, exact)
        if basis.rank == varying_column_count:
            axes = basis.transform_matrix
            if basis.spanning_rows is not None:
                axes = basis.spanning_rows.T @ axes
            return replace(basis, transform_matrix=column_scales[:, None] * axes, spanning_rows=None)
    return _decompose_centred(X_centred, centre, varying_column_count, exact)


def _decompose_centred(X_centred: Floats, centre: Floats, varying_column_count: int, exact: bool) -> PrincipalBasis:
    """Return the principal axes of a centred matrix, without those that are rounding error."""
    row_count, column_count = X_centred.shape
    is_wide = column_count > row_count
    eigenvalues, eigenvectors = np.linalg.eigh(X_centred @ X_centred.T if is_wide else X_centred.T @ X_centred)
    eigenvalues = eigenvalues[::-1]
    eigenvectors = eigenvectors[:, ::-1]
    max_rank = min(row_count - 1, varying_column_count)

    if exact and max_rank and eigenvalues[max_rank - 1] < _MIN_ACCURATE_EIGENVALUE * eigenvalues[0]:
        left_vectors, singular_values, right_vectors = np.linalg.svd(X_centred, full_matrices=False)
        threshold = max(row_count, column_count) * EPS * singular_values[0]
        rank = min(max_rank, int((singular_values > threshold).sum()))
        return PrincipalBasis(
            centre=centre,
            coordinates=left_vectors[:, :rank] * singular_values[:rank],
            scatter=singular_values[:rank] ** 2,
            varying_column_count=varying_column_count,
            transform_matrix=right_vectors[:rank].T,
        )

    rank = min(max_rank, int((eigenvalues > _RANK_TOLERANCE * eigenvalues[0]).sum()))
    eigenvalues = eigenvalues[:rank].copy()
    eigenvectors = np.ascontiguousarray(eigenvectors[:, :rank])
    if is_wide:
        singular_values = np.sqrt(eigenvalues)
        return PrincipalBasis(
            centre=centre,
            coordinates=eigenvectors * singular_values,
            scatter=eigenvalues,
            varying_column_count=varying_column_count,
            transform_matrix=eigenvectors / singular_values,
            spanning_rows=X_centred,
        )
    return PrincipalBasis(
        centre=centre,
        coordinates=X_centred @ eigenvectors,
        scatter=eigenvalues,
        varying_column_count=varying_column_count,
        transform_matrix=eigenvectors,
    )
