"""Leave-one-out PCA distances by a rank-one downdate of the eigendecomposition.

In principal coordinates, the scatter matrix of n rows is diagonal with eigenvalues l_j. Leaving out a row z subtracts
c z z' from it, where c = n / (n - 1). The new eigenvalues mu are the roots of the secular equation

    c sum_j z_j^2 / (l_j - mu) = 1,

and the row's squared score on the eigenvector of mu is 1 / sum_j z_j^2 / (l_j - mu)^2.
"""

import numpy as np

from decisionplane.numerics.decomposition import PrincipalBasis
from decisionplane.numerics.jit import compile_with_numba
from decisionplane.utils.arrays import Floats, safe_divide

_MAX_NEWTON_ITERATIONS = 100
_ROOT_RELATIVE_TOLERANCE = 1e-12
# These three are relative to the largest eigenvalue.
_MIN_SQUARED_COORDINATE = 1e-40
_MIN_SHIFT = 1e-45
_MIN_HALF_GAP = 1e-17


def compute_leave_one_out_distances(basis: PrincipalBasis, component_count: int) -> tuple[Floats, Floats]:
    """Return each row's score distance and orthogonal distance under the PCA of the other rows, without refitting."""
    row_count = len(basis.coordinates)
    downdate_factor = row_count / (row_count - 1)
    max_eigenvalue = basis.scatter.max(initial=0.0) or 1.0
    squared_coordinates = downdate_factor * basis.coordinates**2 / max_eigenvalue
    roots, squared_scores = np.empty((2, row_count, component_count))
    _solve_secular_equations(
        np.maximum(squared_coordinates, _MIN_SQUARED_COORDINATE), basis.scatter / max_eigenvalue, roots, squared_scores
    )
    score_distances = safe_divide(downdate_factor * squared_scores * (row_count - 2), roots).sum(axis=1)
    squared_residuals = np.maximum(squared_coordinates.sum(axis=1) - squared_scores.sum(axis=1), 0)
    return score_distances, downdate_factor * max_eigenvalue * squared_residuals


@compile_with_numba
def _solve_secular_equations(numerators: Floats, poles: Floats, roots: Floats, squared_scores: Floats) -> None:
    """Fill `roots` and `squared_scores`, of shape (n_rows, n_components), with each row's largest roots and its scores.

    The equation of row i is sum_j numerators[i, j] / (poles[j] - root) = 1, with `poles` in decreasing order. Root k
    lies between poles k and k + 1. The unknown is its distance `shift` from the nearer pole, which can be tiny.
    """
    pole_offsets = np.empty(len(poles))
    for i in range(len(numerators)):
        for k in range(roots.shape[1]):
            half_gap = max((poles[k] - poles[k + 1]) / 2, _MIN_HALF_GAP)
            # The value midway between the two poles shows which is nearer to the root.
            total = 0.0
            for j in range(len(poles)):
                total += numerators[i, j] / (
                    poles[j] - poles[k] + half_gap if j <= k else min(poles[j] - poles[k] + half_gap, -half_gap)
                )
            nearest_pole, sign = (k, -1.0) if total < 1 else (k + 1, 1.0)
            for j in range(len(poles)):
                # The last term keeps equal eigenvalues a rounding error apart.
                pole_offsets[j] = poles[j] - poles[nearest_pole] + 2 * _MIN_HALF_GAP * (nearest_pole - j)
            lower_bound, upper_bound = _MIN_SHIFT, half_gap
            shift = half_gap
            derivative = 1.0
            for _ in range(_MAX_NEWTON_ITERATIONS):
                total = 0.0
                derivative = 0.0
                for j in range(len(poles)):
                    inverse = 1 / (pole_offsets[j] - sign * shift)
                    total += numerators[i, j] * inverse
                    derivative += numerators[i, j] * inverse * inverse
                residual = sign * (1 - total)
                lower_bound, upper_bound = (shift, upper_bound) if residual > 0 else (lower_bound, shift)
                # Newton's step in the variable 1 / shift, in which the term of the nearest pole is linear.
                newton_shift = shift / (1 - residual / (derivative * shift))
                if (
                    abs(newton_shift - shift) < _ROOT_RELATIVE_TOLERANCE * shift
                    or upper_bound - lower_bound < _ROOT_RELATIVE_TOLERANCE * upper_bound
                ):
                    break
                shift = newton_shift if lower_bound < newton_shift < upper_bound else np.sqrt(lower_bound * upper_bound)
            roots[i, k] = poles[nearest_pole] + sign * shift
            squared_scores[i, k] = 1 / derivative
