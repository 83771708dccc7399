"""Gordan's alternative for an integer matrix Z: a normal v with Z v > 0, or weights u > 0 with Z[support]' u = 0."""

from typing import NamedTuple

import numpy as np
from flint import fmpq, fmpz_mat

from decisionplane.numerics.newton import minimise_smooth_loss
from decisionplane.numerics.operators import MatrixOperator
from decisionplane.separability.budget import WorkBudget
from decisionplane.separability.integers import (
    Integers,
    compute_bit_length,
    divide_by_gcd,
    find_independent_columns,
    from_flint,
    from_floats,
    multiply_exactly,
    to_flint,
    to_floats,
)
from decisionplane.separability.prover.float_search import find_float_solution
from decisionplane.solvers.linear.svm_objective import SquaredHingeLoss
from decisionplane.utils.arrays import Floats, Ints, compute_squared_norms

_MAX_PRECONDITIONERS = 4
# With at most this many columns, the rational solver costs less than preconditioning.
_MAX_DIRECT_COLUMNS = 12
# Floating point cannot resolve singular values below this fraction of the largest.
_RANK_TOLERANCE = 1e-12
# Whitening treats smaller singular values as this fraction of the largest.
_SINGULAR_VALUE_FLOOR = 1e-16
_MIN_RECIPROCAL_CONDITION = 1e-4
# The precision with which floats are converted to integers.
_NORMAL_BITS = 60
_PRECONDITIONER_BITS = 110
_WEIGHT_BITS = 50
_MAX_NEWTON_ITERATIONS = 60


class ExactSolution(NamedTuple):
    """A `normal` v with Z v > 0; or None, and a witness: rows in `support` whose mean under `weights` is 0.

    No proper subset of a witness is itself a witness.
    """

    normal: Integers | None
    support: Ints
    weights: Floats


class _FloatApproximation(NamedTuple):
    """The rows of an integer matrix as unit vectors, their original norms, and a matrix that whitens the unit rows."""

    unit_rows: Floats
    row_norms: Floats
    singular_values: Floats
    whitening: Floats

    @property
    def truncated_whitening(self) -> Floats:
        """The columns of `whitening` whose singular values floating point can resolve."""
        return self.whitening[:, self.singular_values > _RANK_TOLERANCE * self.singular_values[0]]


def verify_witness(Z: Integers, support: Ints, budget: WorkBudget) -> ExactSolution | None:
    """Return the witness on the rows in `support`, or None.

    The rows are accepted if exactly one combination of them is zero, up to scale, and its weights have one sign.
    """
    rows = Z[support]
    budget.charge_elimination(rows.shape, compute_bit_length(rows))
    null_space, nullity = to_flint(rows.T).nullspace()
    weights = np.array([int(null_space[index, 0]) for index in range(len(support))], dtype=object)
    if nullity != 1 or weights.min() * weights.max() < 0:
        return None
    return _build_witness(support, np.abs(weights))


def solve_exactly(Z: Integers, budget: WorkBudget) -> ExactSolution:
    """Return an exact normal v with Z v > 0, or an exact witness that there is none.

    Each floating-point solution is verified exactly. After a failure, Z is multiplied by an integer preconditioner and
    the search is repeated. The last resort is a solver in rational arithmetic.
    """
    zero_rows = np.flatnonzero(~(Z != 0).any(axis=1))
    if len(zero_rows):
        return _build_witness(zero_rows[:1], np.ones(1, dtype=object))
    columns, column_scales = _equilibrate_columns(Z, budget)
    preconditioned = Z[:, columns] * column_scales
    preconditioners: list[Integers] = []
    while True:
        approximation = _approximate_in_floats(preconditioned)
        whitening = approximation.truncated_whitening
        solution = find_float_solution(MatrixOperator(approximation.unit_rows @ whitening), budget)
        if solution.normal is None:
            witness = verify_witness(Z, solution.support, budget)
            if witness is not None:
                return witness
        else:
            normal = from_floats(whitening @ solution.normal, _NORMAL_BITS)
            if multiply_exactly(preconditioned, normal).min() > 0:
                for preconditioner in reversed(preconditioners):
                    normal = multiply_exactly(preconditioner, normal)
                full_normal = np.zeros(Z.shape[1], dtype=object)
                full_normal[columns] = normal * column_scales
                return ExactSolution(divide_by_gcd(full_normal), solution.support, solution.weights)
        if len(preconditioners) == _MAX_PRECONDITIONERS or len(columns) <= _MAX_DIRECT_COLUMNS:
            initial_support = solution.support if len(solution.support) else solution.working_set[:1]
            return _solve_rational_nnls(Z, initial_support, budget)
        preconditioners.append(_build_preconditioner(approximation, solution.support))
        bit_length = compute_bit_length(preconditioned) + _PRECONDITIONER_BITS
        budget.charge_multiplication(preconditioned.shape, len(columns), bit_length)
        budget.charge_factorisation(preconditioned.shape, repeat_count=10)
        preconditioned = multiply_exactly(preconditioned, preconditioners[-1])


def find_cancelling_rows(Z: Integers, budget: WorkBudget) -> Ints:
    """Return many rows of `Z` that are proved to sum to zero under positive weights, or none. No row may be zero.

    At the minimum of the squared hinge loss, the margin violations are such weights, up to rounding. All violators
    outside a basis are merged into one row under those weights, and the exact weights of the basis then follow.
    """
    columns, column_scales = _equilibrate_columns(Z, budget)
    approximation = _approximate_in_floats(Z[:, columns] * column_scales)
    operator = MatrixOperator(
        approximation.unit_rows @ approximation.truncated_whitening / approximation.singular_values[0]
    )
    loss = SquaredHingeLoss(np.ones(len(Z)))
    ridge = np.full(operator.shape[1], 1e-14)
    initial_normal = np.zeros(operator.shape[1])
    solution = minimise_smooth_loss(operator, loss, ridge, initial_normal, _MAX_NEWTON_ITERATIONS)
    budget.charge_factorisation(operator.shape, repeat_count=solution.status.iteration_count)

    violator_count = int((solution.scores < 1 - 1e-5).sum())
    violators = np.argsort(solution.scores)[:violator_count]
    if not violator_count:
        return violators
    basis_positions = find_independent_columns(Z[violators].T)
    basis_rows = violators[basis_positions]
    dependent_rows = np.delete(violators, basis_positions)
    if not len(dependent_rows):
        return dependent_rows
    weights = (1 - solution.scores[dependent_rows]) / approximation.row_norms[dependent_rows]
    merged_row = multiply_exactly(Z[dependent_rows].T, from_floats(weights, _WEIGHT_BITS) + 1)
    witness = verify_witness(np.vstack([Z[basis_rows], merged_row]), np.arange(len(basis_rows) + 1), budget)
    if witness is None or witness.support[-1] < len(basis_rows):
        return np.zeros(0, np.intp)
    return np.concatenate([dependent_rows, basis_rows[witness.support[:-1]]])


def _equilibrate_columns(Z: Integers, budget: WorkBudget) -> tuple[Ints, Integers]:
    """Return the indices of independent columns of `Z`, and powers of two that scale them to the same bit length."""
    budget.charge_conversion(3 * Z.size, compute_bit_length(Z))
    budget.charge_factorisation(Z.shape, repeat_count=30)
    columns = find_independent_columns(Z)
    bit_lengths = np.array([compute_bit_length(column) for column in Z.T[columns]], dtype=object)
    return columns, 1 << (bit_lengths.max() - bit_lengths)


def _approximate_in_floats(Z: Integers) -> _FloatApproximation:
    """Return the rows of `Z` as floating-point unit vectors, with the whitening matrix from their SVD."""
    unit_rows = to_floats(Z)
    row_norms = np.sqrt(compute_squared_norms(unit_rows, 1)) + 1e-150
    unit_rows /= row_norms[:, None]
    _, singular_values, right_vectors = np.linalg.svd(unit_rows, full_matrices=False)
    whitening = right_vectors.T / np.maximum(singular_values / singular_values[0], _SINGULAR_VALUE_FLOOR)
    return _FloatApproximation(unit_rows, row_norms, singular_values, whitening)


def _build_preconditioner(approximation: _FloatApproximation, support: Ints) -> Integers:
    """Return an integer matrix that whitens the rows, and stretches the direction in which `support` is degenerate."""
    whitening = approximation.whitening
    singular_values = approximation.singular_values
    if singular_values[-1] > _MIN_RECIPROCAL_CONDITION * singular_values[0] and len(support):
        # The matrix is well conditioned, so the search failed because the support rows are nearly dependent.
        _, support_values, support_vectors = np.linalg.svd(approximation.unit_rows[support] @ whitening)
        whitening = whitening @ support_vectors.T
        whitening[:, len(support_values) - 1] /= max(support_values[-1] / support_values[0], 1e-8)
    return from_floats(whitening, _PRECONDITIONER_BITS)


def _solve_rational_nnls(Z: Integers, support: Ints, budget: WorkBudget) -> ExactSolution:
    """Solve [Z'; 1'] u = (0, 1) by Lawson and Hanson's non-negative least squares, in rational arithmetic.

    The active-set iteration starts from the rows in `support` and always terminates: either Z' u = 0 and u is a
    witness, or v = Z' u satisfies Z v > 0.
    """
    weights = np.full(len(support), fmpq(1, len(support)), dtype=object)
    bit_length = compute_bit_length(Z)
    flint_matrix = to_flint(Z)
    row_norms = np.sqrt(compute_squared_norms(to_floats(Z), 1)) + 1e-300
    while True:
        support_size = len(support)
        budget.charge_elimination((support_size, support_size), 2 * bit_length)
        budget.charge_multiplication((support_size, Z.shape[1]), support_size, bit_length)
        rows = to_flint(Z[support])
        ones = fmpz_mat(support_size, 1, [1] * support_size)
        try:
            solution = (rows * rows.transpose() + ones * ones.transpose()).solve(ones)
        except ZeroDivisionError:
            # Only the initial support, which floating point proposed, can be dependent.
            support = support[:1]
            weights = np.array([fmpq(1)], dtype=object)
            continue
        trial_weights = np.array(solution.entries(), dtype=object)
        is_negative = (trial_weights < 0).astype(bool)
        if is_negative.any():
            step_size = min(weights[is_negative] / (weights[is_negative] - trial_weights[is_negative]))
            weights = weights + step_size * (trial_weights - weights)
            is_nonzero = (weights != 0).astype(bool)
            support = support[is_nonzero]
            weights = weights[is_nonzero]
            continue
        numerators, _ = solution.numer_denom()
        normal = rows.transpose() * numerators
        if normal.is_zero():
            return _build_witness(support, from_flint(numerators)[:, 0])
        budget.charge_multiplication(Z.shape, 1, 2 * bit_length * support_size)
        margins = from_flint(flint_matrix * normal)[:, 0]
        if margins.min() > 0:
            return ExactSolution(divide_by_gcd(from_flint(normal)[:, 0]), support, np.zeros(0))
        worst_violator = np.where(margins <= 0, to_floats(margins) / row_norms, np.inf).argmin()
        is_nonzero = (trial_weights != 0).astype(bool)
        support = np.append(support[is_nonzero], worst_violator)
        weights = np.append(trial_weights[is_nonzero], np.array([fmpq(0)], dtype=object))


def _build_witness(support: Ints, weights: Integers) -> ExactSolution:
    """Return the witness on the rows with non-zero `weights`, which are scaled to sum to 1."""
    is_nonzero = weights != 0
    return ExactSolution(None, support[is_nonzero], (weights[is_nonzero] / weights.sum()).astype(float))
