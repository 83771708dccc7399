"""The linear system of each Newton and interior-point step, factorised in its smaller dimension.

With the design operator Z, positive row weights W and a diagonal ridge R, a step (dv, da) solves

    R dv - Z' da = -residual,    Z dv + da / W = targets.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg.blas import dtrsv

from decisionplane.numerics.operators import DesignOperator, MatrixOperator, scale_columns
from decisionplane.utils.arrays import Floats, safe_divide, to_dense

type SolveFunction = Callable[[Floats], Floats]
type StepFunction = Callable[[Floats, Floats], tuple[Floats, Floats]]

# Relative increases of the diagonal, tried in order until the factorisation succeeds.
_DIAGONAL_SHIFTS = (2e-15, 1e-13, 1e-11, 1e-9, 1e-6, 1e-3, 1)


def factorise_cholesky(matrix: Floats, ridge: Floats | float = 0.0) -> SolveFunction:
    """Return a function that solves (`matrix` + diag(`ridge`)) x = rhs, for a positive semidefinite `matrix`.

    The diagonal of `matrix` is overwritten. It is raised by the smallest of `_DIAGONAL_SHIFTS` at which the
    factorisation succeeds. If none does, the function solves with the diagonal alone.
    """
    diagonal_view = np.einsum("ii->i", matrix)
    diagonal = diagonal_view + ridge
    diagonal += diagonal == 0
    for shift in _DIAGONAL_SHIFTS:
        np.multiply(diagonal, 1 + shift, out=diagonal_view)
        try:
            # SciPy's BLAS has a separate thread pool, which would compete with NumPy's for the cores.
            upper = np.linalg.cholesky(matrix).T
            break
        except np.linalg.LinAlgError:
            upper = np.diag(np.sqrt(np.abs(diagonal)))
    return lambda rhs: dtrsv(upper, dtrsv(upper, rhs, trans=1))


class NormalEquations:
    """Factory of solvers for the system of the module docstring, for one operator and changing weights."""

    def __init__(self, operator: DesignOperator) -> None:
        self.operator = operator
        self._row_count = operator.shape[0]
        # The inverse ridge of the last wide system, and its Gram matrix Z R^-1 Z'.
        self._gram_cache: tuple[Floats, Floats] | None = None

    def build_solver(self, weights: Floats, ridge: Floats) -> SolveFunction:
        """Return a function that solves (R + Z' W Z) x = rhs. `weights` may contain zeros."""
        if not weights.any():
            return lambda rhs: safe_divide(rhs, ridge)
        if self._is_wide(ridge):
            solve_step = self._build_dual_step_solver(weights, ridge)
            zero_targets = np.zeros(len(weights))
            return lambda rhs: solve_step(zero_targets, -rhs)[0]
        return factorise_cholesky(self.operator.compute_sandwich(weights), ridge)

    def build_step_solver(self, weights: Floats, ridge: Floats) -> StepFunction:
        """Return a function that maps (targets, residual) to the step (dv, da)."""
        if self._is_wide(ridge):
            return self._build_dual_step_solver(weights, ridge)
        solve_primal = factorise_cholesky(self.operator.compute_sandwich(weights), ridge)

        def solve_step(targets: Floats, residual: Floats) -> tuple[Floats, Floats]:
            dv = solve_primal(self.operator.rmatvec(weights * targets) - residual)
            da = weights * (targets - self.operator.matvec(dv))
            return dv, da

        return solve_step

    def _is_wide(self, ridge: Floats) -> bool:
        """Return whether there are fewer rows than penalised parameters, and some parameter is unpenalised.

        A ridge on every parameter, including the offset, is a proximal term, and is too small to divide by.
        """
        return self._row_count < len(ridge) and self._row_count < int(np.count_nonzero(ridge)) < len(ridge)

    def _build_dual_step_solver(self, weights: Floats, ridge: Floats) -> StepFunction:
        """Return a step solver that eliminates the penalised entries of dv and factorises the system in da.

        The few unpenalised entries are solved through their Schur complement.
        """
        if not isinstance(self.operator, MatrixOperator):
            self.operator = self.operator.take_rows(slice(None))
        operator = self.operator
        inverse_ridge = safe_divide(1.0, ridge)
        if self._gram_cache is None or not np.array_equal(self._gram_cache[0], inverse_ridge):
            scaled = scale_columns(operator.matrix, np.sqrt(inverse_ridge))
            self._gram_cache = inverse_ridge, to_dense(scaled @ scaled.T)
        _, gram = self._gram_cache

        active_rows = np.flatnonzero(weights > 1e-300)
        active_gram = gram.copy() if len(active_rows) == len(weights) else gram[np.ix_(active_rows, active_rows)]
        solve_dual = factorise_cholesky(active_gram, ridge=1 / weights[active_rows])
        unpenalised_indices = np.flatnonzero(ridge == 0)
        unpenalised_columns = to_dense(operator.matrix[:, unpenalised_indices])[active_rows]
        solved_columns = np.array([solve_dual(column) for column in unpenalised_columns.T])
        solve_schur_complement = factorise_cholesky(solved_columns @ unpenalised_columns)

        def solve_step(targets: Floats, residual: Floats) -> tuple[Floats, Floats]:
            rhs = (targets + operator.matvec(inverse_ridge * residual))[active_rows]
            unpenalised_dv = solve_schur_complement(solved_columns @ rhs - residual[unpenalised_indices])
            da = np.zeros(len(weights))
            da[active_rows] = solve_dual(rhs) - unpenalised_dv @ solved_columns
            dv = inverse_ridge * (operator.rmatvec(da) - residual)
            dv[unpenalised_indices] = unpenalised_dv
            return dv, da

        return solve_step
