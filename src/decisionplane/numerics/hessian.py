"""Newton directions, by Cholesky factorisation where it is cheap and else by preconditioned conjugate gradients."""

from functools import cached_property, partial
from itertools import combinations, product

import numpy as np
from scipy.linalg import helmert
from scipy.sparse.linalg import LinearOperator, cg

from decisionplane.numerics.normal_equations import NormalEquations, SolveFunction, factorise_cholesky
from decisionplane.numerics.operators import DesignOperator, MatrixOperator
from decisionplane.utils.arrays import Floats, is_sparse, safe_divide

_MAX_CG_ITERATIONS = 250
# Up to this smaller dimension of Z, a factorisation costs less than a few Hessian-vector products.
_ALWAYS_FACTORISE_SIZE = 120
# Above this smaller dimension of Z, a factorisation takes too much memory.
_MAX_FACTORISE_SIZE = 5000
# The cost of a stored entry of a sparse matrix, relative to an entry of a dense one.
_SPARSE_ENTRY_COST = 10
# Up to this number of classes, the joint factor may have up to `_MAX_JOINT_UNKNOWNS` unknowns.
_SMALL_CLASS_COUNT = 4
_MAX_JOINT_UNKNOWNS = 1200
# A preconditioner is built from a subsample of this many rows per unknown, if Z'WZ takes `_MIN_SUBSAMPLING_FLOPS`.
_ROWS_PER_UNKNOWN = 60
_MIN_SUBSAMPLING_FLOPS = 1e7


class HessianSolver:
    """Solver of the successive Newton systems of a loss of the scores Z v, plus a ridge penalty.

    Row z_i of `operator` adds the Kronecker product of z_i z_i' and diag(D_i) - U_i U_i' to the Hessian, where D is
    `weights` and U is `rank_one_factors`. `ridge` is added to the diagonal of each class's block.

    The preconditioner is initially the diagonal. It is reused across Newton steps until conjugate gradients need more
    Hessian-vector products than a new factorisation costs.
    """

    def __init__(self, operator: DesignOperator, ridge: Floats) -> None:
        self._equations = NormalEquations(operator)
        self._ridge = ridge
        self._min_dimension = min(operator.shape)
        self._solve_factorised: SolveFunction | None = None
        self._product_count = 0
        self._factorisation_cost = _estimate_factorisation_cost(operator)

    def solve_newton_direction(
        self, weights: Floats, rank_one_factors: Floats | None, negative_gradient: Floats, relative_tolerance: float
    ) -> Floats:
        """Return the solution dv of H dv = `negative_gradient`, with the same shape.

        `weights` and `rank_one_factors` have the shape of the scores; the latter is None for a single plane.
        `relative_tolerance` bounds the residual of conjugate gradients.
        """
        run_cg = partial(self._run_cg, weights, rank_one_factors, negative_gradient, relative_tolerance)
        block_weights = weights[None] if rank_one_factors is None else np.maximum(weights - rank_one_factors**2, 0).T
        block_count = len(block_weights)
        is_joint = rank_one_factors is not None and self._can_factorise_jointly(block_count)

        if self._min_dimension > _ALWAYS_FACTORISE_SIZE:
            preconditioner = self._solve_factorised or _combine_class_solvers(
                [self._build_diagonal_solver(row_weights, block_count) for row_weights in block_weights]
            )
            direction, is_converged = run_cg(preconditioner, self._get_cg_iteration_limit(block_count, is_joint))
            if is_converged or self._min_dimension > _MAX_FACTORISE_SIZE:
                return direction

        if rank_one_factors is not None and is_joint:
            class_pairs = combinations(range(block_count), 2)
            block_weights = np.array([rank_one_factors[:, j] * rank_one_factors[:, k] for j, k in class_pairs])
        sampled_weights = [self._subsample_weights(row_weights) for row_weights in block_weights]
        if is_joint:
            self._solve_factorised = self._build_joint_solver(sampled_weights, block_count)
            self._product_count = 0
        else:
            self._solve_factorised = _combine_class_solvers(
                [self._equations.build_solver(row_weights, self._ridge) for row_weights in sampled_weights]
            )

        covers_all_blocks = is_joint or rank_one_factors is None
        if covers_all_blocks and all(np.shares_memory(row_weights, block_weights) for row_weights in sampled_weights):
            # No weights were subsampled, so the factor is exact.
            return self._solve_factorised(negative_gradient.ravel()).reshape(negative_gradient.shape)
        direction, _ = run_cg(self._solve_factorised, _MAX_CG_ITERATIONS)
        return direction

    def _get_cg_iteration_limit(self, block_count: int, is_joint: bool) -> int:
        """Return the number of iterations after which a new factorisation is cheaper than the old preconditioner."""
        if self._min_dimension > _MAX_FACTORISE_SIZE:
            return _MAX_CG_ITERATIONS
        if is_joint:
            # A new joint factor needs no iterations, so all products since the last one count against its cost.
            return max(self._factorisation_cost - self._product_count, 1)
        return self._factorisation_cost * block_count

    def _can_factorise_jointly(self, n_classes: int) -> bool:
        """Return whether one factor for all classes is cheap enough. It is exact, but forms Z'WZ per class pair."""
        unknown_count = (n_classes - 1) * len(self._ridge)
        max_unknowns = _MAX_JOINT_UNKNOWNS if n_classes <= _SMALL_CLASS_COUNT else _ALWAYS_FACTORISE_SIZE
        return unknown_count <= max_unknowns

    def _build_joint_solver(self, pair_weights: list[Floats], n_classes: int) -> SolveFunction:
        """Return a solver for the softmax Hessian, a sum over class pairs, factorised on orthonormal contrasts."""
        contrasts = helmert(n_classes)
        size = len(self._ridge)
        hessian = np.zeros((n_classes - 1, size, n_classes - 1, size))
        for weights, (j, k) in zip(pair_weights, combinations(range(n_classes), 2), strict=True):
            difference = contrasts[:, j] - contrasts[:, k]
            block = self._equations.operator.compute_sandwich(weights)
            for a, b in product(np.flatnonzero(difference), repeat=2):
                hessian[a, :, b] += difference[a] * difference[b] * block
        solve_contrasts = factorise_cholesky(
            hessian.reshape((n_classes - 1) * size, -1), ridge=np.tile(self._ridge, n_classes - 1)
        )

        def solve_system(rhs: Floats) -> Floats:
            contrast_rhs = np.ravel(contrasts @ rhs.reshape(size, -1).T)
            return np.ravel(solve_contrasts(contrast_rhs).reshape(-1, size).T @ contrasts)

        return solve_system

    def _run_cg(
        self,
        weights: Floats,
        rank_one_factors: Floats | None,
        negative_gradient: Floats,
        relative_tolerance: float,
        preconditioner: SolveFunction,
        max_iterations: int,
    ) -> tuple[Floats, bool]:
        """Return the direction from conjugate gradients, and whether they converged.

        If the result is not finite, the direction is the preconditioned `negative_gradient`.
        """
        operator = self._equations.operator
        rhs = negative_gradient.ravel()

        def multiply_by_hessian(vector: Floats) -> Floats:
            self._product_count += 1
            dv = vector.reshape(negative_gradient.shape)
            score_changes = operator.matvec(dv)
            gradient_changes = weights * score_changes
            if rank_one_factors is not None:
                gradient_changes -= rank_one_factors * np.einsum("ik,ik->i", rank_one_factors, score_changes)[:, None]
            return np.ravel(operator.rmatvec(gradient_changes) + (self._ridge * dv.T).T)

        shape = (len(rhs), len(rhs))
        hessian = LinearOperator(shape, multiply_by_hessian, dtype=float)
        approximate_inverse = LinearOperator(shape, preconditioner, dtype=float)
        with np.errstate(all="ignore"):
            solution, exit_code = cg(
                hessian, rhs, rtol=relative_tolerance, maxiter=max_iterations, M=approximate_inverse
            )
        if not np.isfinite(solution).all():
            return preconditioner(rhs).reshape(negative_gradient.shape), False
        return solution.reshape(negative_gradient.shape), exit_code == 0

    def _build_diagonal_solver(self, weights: Floats, block_count: int) -> SolveFunction:
        """Return the Jacobi preconditioner of one block of the Hessian."""
        # Materialising implicit rows costs ten products. Where a cheap factor can replace the diagonal, an
        # approximate diagonal suffices.
        is_implicit = not isinstance(self._equations.operator, MatrixOperator)
        if block_count == 1 and self._min_dimension <= _MAX_FACTORISE_SIZE and is_implicit:
            diagonal = weights.mean() * self._unweighted_diagonal
        else:
            diagonal = self._compute_diagonal(weights)
        return partial(np.multiply, safe_divide(1.0, diagonal + self._ridge, fill_value=1.0))

    @cached_property
    def _unweighted_diagonal(self) -> Floats:
        return self._compute_diagonal(np.ones(self._equations.operator.shape[0]))

    def _compute_diagonal(self, weights: Floats) -> Floats:
        """Return the diagonal of Z' diag(weights) Z, estimated from a subsample if Z has many rows."""
        operator = self._equations.operator
        sampled_weights = self._subsample_weights(weights)
        row_indices = slice(None) if isinstance(operator, MatrixOperator) else np.flatnonzero(sampled_weights)
        matrix = operator.take_rows(row_indices).matrix
        if is_sparse(matrix):
            return np.asarray(sampled_weights[row_indices] @ matrix.power(2))
        return np.asarray(np.einsum("i,ij,ij->j", sampled_weights[row_indices], matrix, matrix))

    def _subsample_weights(self, weights: Floats) -> Floats:
        """Return the weights of a systematic sample of the rows, drawn in proportion to `weights`.

        Each draw carries an equal fraction of the total weight. With few rows, return `weights` itself.
        """
        row_count, unknown_count = self._equations.operator.shape
        sample_size = _ROWS_PER_UNKNOWN * unknown_count
        if row_count * unknown_count**2 < _MIN_SUBSAMPLING_FLOPS or np.count_nonzero(weights) < 4 * sample_size:
            return weights
        weight_per_draw = weights.sum() / sample_size
        sampled_weights: Floats = weight_per_draw * np.diff(np.floor(np.cumsum(weights) / weight_per_draw), prepend=0)
        return sampled_weights


def _estimate_factorisation_cost(operator: DesignOperator) -> int:
    """Return the cost of one factorisation in Hessian-vector products, capped at `_MAX_CG_ITERATIONS`."""
    min_dimension = min(operator.shape)
    if isinstance(operator, MatrixOperator) and is_sparse(operator.matrix):
        product_cost = operator.matrix.nnz * _SPARSE_ENTRY_COST
    else:
        product_cost = np.prod(operator.shape)
    return int(min(min_dimension / 15 + min_dimension**3 / (20 * product_cost), _MAX_CG_ITERATIONS))


def _combine_class_solvers(class_solvers: list[SolveFunction]) -> SolveFunction:
    """Return the block-diagonal solver of `class_solvers`, restricted to directions that sum to 0 over the classes."""
    if len(class_solvers) == 1:
        return class_solvers[0]

    def solve_system(rhs: Floats) -> Floats:
        class_rhs = rhs.reshape(-1, len(class_solvers)).T
        centred_rhs = class_rhs - class_rhs.mean(axis=0)
        solutions = np.array([solve(vector) for solve, vector in zip(class_solvers, centred_rhs, strict=True)])
        return np.ravel((solutions - solutions.mean(axis=0)).T)

    return solve_system
