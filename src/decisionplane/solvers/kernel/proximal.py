"""Nonparallel proximal planes for two classes, from the second moments of their features with a 1 appended.

A plane u = (w, b) minimises u'Mu / 2 - r'u. With H the moments of the plane's class and G those of the other class,
M = H + c2 G + penalty. r is (c1 + c2) times the other class's feature sums, signed so that the second class scores
above the first.
"""

from dataclasses import dataclass

import numpy as np

from decisionplane.exceptions import InputError
from decisionplane.numerics.normal_equations import factorise_cholesky
from decisionplane.numerics.status import SolverStatus, Termination, combine_statuses
from decisionplane.utils.arrays import EPS, Floats, safe_divide

# Eigenvalues below these fractions of the largest one are treated as rounding error.
_METRIC_RANK_TOLERANCE = 1e-8
_SCATTER_RANK_TOLERANCE = 1e-12
_MAX_ITERATIONS = 200


@dataclass(frozen=True)
class ProximalPlaneSolver:
    """Solves for a pair of proximal planes. `c1` and `c2` have one entry for each class's plane.

    With `has_unit_norm`, |w| = 1 is a constraint of the problem. Otherwise the planes are normalised afterwards.
    """

    c1: tuple[float, float]
    c2: tuple[float, float]
    penalty: float
    has_unit_norm: bool

    def solve_plane_pair(
        self, class_moments: tuple[Floats, Floats], metric: Floats | None, intercept_vector: Floats | None
    ) -> tuple[Floats, SolverStatus]:
        """Return both planes as rows (w, b) with w' `metric` w = 1, and the status. None is the identity metric.

        If `intercept_vector` is given, the square of its product with (w, b) is penalised too. Only `has_unit_norm`
        needs iterations. Raise InputError if a plane has no direction.
        """
        total_moments = class_moments[0] + class_moments[1]
        feature_sums = total_moments[-1, :-1]
        total_weight = total_moments[-1, -1]
        scatter = total_moments[:-1, :-1] - np.outer(feature_sums, feature_sums / total_weight)
        if not scatter.trace() > 0:
            raise InputError("All rows of X in two classes are identical, so their planes have no direction.")
        basis = _compute_varying_basis(scatter, metric) if self.has_unit_norm else None
        planes = np.zeros((2, len(total_moments)))
        status = SolverStatus(Termination.CONVERGED, 0, 0.0)
        for label in (0, 1):
            M, r = self._build_quadratic(class_moments, label, basis, intercept_vector)
            if basis is not None:
                u, plane_status = _minimise_on_unit_sphere(M, r)
                planes[label] = basis @ u
                status = combine_statuses([status, plane_status])
                continue
            u = factorise_cholesky(M)(r)
            w = u[:-1]
            # A plane whose score is constant over the data, up to rounding error, has no direction.
            if not w @ scatter @ w > 1e-24 * u[-1] ** 2 * total_weight:
                hint = "a kernel such as kernel='rbf'" if metric is None else "another kernel or gamma"
                raise InputError(
                    "Two classes have the same centroid, so their planes have no direction. "
                    f"Use {hint}; or, if the values of X are tiny, scale them."
                )
            squared_norm = w @ w if metric is None else max(w @ metric @ w, EPS * (w @ w))
            planes[label] = u / np.sqrt(squared_norm)
        return planes, status

    def _build_quadratic(
        self, class_moments: tuple[Floats, Floats], label: int, basis: Floats | None, intercept_vector: Floats | None
    ) -> tuple[Floats, Floats]:
        """Return M and r for the plane of class `label` (0 or 1), in the coordinates of `basis` if that is given."""
        other_moments = class_moments[1 - label]
        M = class_moments[label] + self.c2[label] * other_moments
        r = (self.c1[label] + self.c2[label]) * (1 - 2 * label) * other_moments[-1]
        if basis is not None:
            M = basis.T @ M @ basis
            r = r @ basis
        M[np.diag_indices(len(M) - 1)] += self.penalty
        if intercept_vector is not None:
            if basis is not None:
                intercept_vector = intercept_vector @ basis
            M += self.penalty * np.outer(intercept_vector, intercept_vector)
        return M, r


def _compute_varying_basis(scatter: Floats, metric: Floats | None) -> Floats:
    """Return, as columns, the `metric`-orthonormal directions in which the rows vary, and then the intercept.

    A plane normal to any other direction would contain every row.
    """
    axes = np.eye(len(scatter))
    if metric is not None:
        eigenvalues, eigenvectors = np.linalg.eigh(metric)
        is_nonzero = eigenvalues > _METRIC_RANK_TOLERANCE * eigenvalues[-1]
        axes = eigenvectors[:, is_nonzero] / np.sqrt(eigenvalues[is_nonzero])
    eigenvalues, eigenvectors = np.linalg.eigh(axes.T @ scatter @ axes)
    min_eigenvalue = min(_SCATTER_RANK_TOLERANCE * eigenvalues[-1], eigenvalues[-1])
    axes = axes @ eigenvectors[:, eigenvalues >= min_eigenvalue]
    basis = np.zeros((len(scatter) + 1, axes.shape[1] + 1))
    basis[:-1, :-1] = axes
    basis[-1, -1] = 1
    return basis


def _minimise_on_unit_sphere(M: Floats, r: Floats) -> tuple[Floats, SolverStatus]:
    """Return the global minimiser u = (w, b) of u'Mu / 2 - r'u with |w| = 1, and the status, whose gap is |w| - 1.

    b is eliminated, and Newton's method finds the Lagrange multiplier, which increases monotonically to its root.
    """
    coupling = M[:-1, -1] / M[-1, -1]
    eigenvalues, eigenvectors = np.linalg.eigh(M[:-1, :-1] - np.outer(coupling, M[:-1, -1]))
    linear_term = (r[:-1] - coupling * r[-1]) @ eigenvectors
    # The multiplier is measured from the smallest eigenvalue, so that it stays accurate when it is close to it.
    eigengaps = eigenvalues - eigenvalues[0]
    multiplier = max((np.abs(linear_term) - eigengaps).max(), 0.0)
    iteration_count = 0
    while iteration_count < _MAX_ITERATIONS:
        w = safe_divide(linear_term, eigengaps + multiplier)
        norm = np.linalg.norm(w)
        if norm < 1 + 1e-12:
            break
        multiplier += (norm - 1) * norm**2 / safe_divide(w**2, eigengaps + multiplier).sum()
        iteration_count += 1
    termination = Termination.CONVERGED if iteration_count < _MAX_ITERATIONS else Termination.ITERATION_LIMIT
    status = SolverStatus(termination, iteration_count, max(float(norm) - 1, 0.0))
    if not multiplier:
        # The degenerate case: the first eigenvector makes up the missing norm.
        w[0] = np.sqrt(max(1 - norm**2, 0))
    w = eigenvectors @ w / np.linalg.norm(w)
    return np.append(w, r[-1] / M[-1, -1] - coupling @ w), status
