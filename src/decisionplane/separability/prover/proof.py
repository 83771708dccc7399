"""The proof of a separability verdict.

A floating-point search proposes a solution, which rounding-error bounds verify where they can. Exact arithmetic
decides the remaining cases.
"""

from collections import Counter
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal

import numpy as np

from decisionplane.model.predictors.linear import LinearPredictor
from decisionplane.numerics.kesler import build_margin_operator, prepend_reference_class
from decisionplane.numerics.newton import generate_newton_iterates
from decisionplane.numerics.operators import find_smallest_indices
from decisionplane.numerics.reparametrization import Reparametrization, reparametrize_whitened
from decisionplane.separability.budget import BudgetExceededError, WorkBudget
from decisionplane.separability.integers import Integers, compute_bit_length, to_floats
from decisionplane.separability.problem import SeparabilityProblem, to_coefficient_matrix
from decisionplane.separability.prover.conflicts import find_conflicting_pairs
from decisionplane.separability.prover.enclosure import prove_positive_weights
from decisionplane.separability.prover.exact_search import solve_exactly, verify_witness
from decisionplane.separability.prover.float_search import FloatSolution, find_float_solution
from decisionplane.solvers.linear.logistic import MultinomialLoss
from decisionplane.utils.arrays import Floats, Ints, Matrix, to_dense

type Verdict = Literal["separable", "not_separable", "undecided"]

_MAX_SOFTMAX_ITERATIONS = 25
_SOFTMAX_RIDGE = 1e-7
_MIN_SOFTMAX_MARGIN = 1e-3
# This many significant digits represent any float exactly.
_MAX_FLOAT_DIGITS = 17
_MIN_TRUNCATED_BITS = 128


@dataclass(frozen=True, eq=False)
class Proof:
    """A verdict and its evidence.

    Attributes
    ----------
    verdict : {"separable", "not_separable", "undecided"}
        What has been proved.
    coefficient_matrix : ndarray of shape (n_classes, n_features + 1) or None
        For separable classes, the linear machine that was verified exactly.
    planes : LinearPredictor or None
        The same linear machine as a floating-point predictor.
    support, weights : ndarray of shape (n_support,)
        For non-separable classes, constraint indices and the weights under which their Kesler rows have mean 0.
    has_spanning_support : bool
        Whether the support rows are known to span all others, which rules out quasi-complete separation.
    working_set : ndarray of shape (n_working,)
        The indices of the constraints that determined the search's result.
    """

    verdict: Verdict
    coefficient_matrix: Floats | Integers | None = None
    planes: LinearPredictor | None = None
    support: Ints = field(default_factory=lambda: np.zeros(0, np.intp))
    weights: Floats = field(default_factory=lambda: np.zeros(0))
    has_spanning_support: bool = False
    working_set: Ints = field(default_factory=lambda: np.zeros(0, np.intp))


def whiten_within_budget(X: Matrix, budget: WorkBudget) -> Reparametrization:
    """Return the whitening of `X`, for several proofs to share, or raise BudgetExceededError."""
    budget.charge_factorisation(X.shape, repeat_count=8)
    return reparametrize_whitened(X)


def prove_verdict(
    problem: SeparabilityProblem, budget: WorkBudget, reparametrization: Reparametrization | None = None
) -> Proof:
    """Return a proof that `problem` is separable or that it is not, or raise BudgetExceededError.

    `reparametrization` is the whitening of `problem.X`, if it has already been computed.
    """
    budget.charge_seconds(5e-4 + 5e-9 * problem.X.size)
    conflicting_pairs = find_conflicting_pairs(problem)
    if len(conflicting_pairs):
        rows = conflicting_pairs[0]
        support = problem.constraints.encode_indices(rows, problem.labels[rows[::-1]])
        return Proof("not_separable", support=support, weights=np.full(2, 0.5))
    if reparametrization is None:
        row_count, feature_count = problem.X.shape
        budget.charge_factorisation((min(row_count, 20 * feature_count), feature_count), repeat_count=8)
        reparametrization = reparametrize_whitened(problem.X)
    if problem.n_classes > 2:
        proof = _prove_by_softmax(problem, reparametrization, budget)
        if proof is not None:
            return proof
    solution = find_float_solution(
        build_margin_operator(reparametrization.sample_operator, problem.labels, problem.n_classes), budget
    )
    if solution.normal is None:
        proof = _confirm_witness(problem, solution, budget)
    else:
        planes = reparametrization.to_linear_predictor(prepend_reference_class(solution.normal, problem.n_classes))
        proof = _confirm_planes(problem, planes, budget)
    return proof or _prove_exactly(problem, solution.working_set, budget)


def try_prove(
    problem: SeparabilityProblem, budget: WorkBudget, reparametrization: Reparametrization | None = None
) -> Proof:
    """Return the result of `prove_verdict`, or the verdict "undecided" if `budget` runs out."""
    try:
        return prove_verdict(problem, budget, reparametrization)
    except BudgetExceededError:
        return Proof("undecided")


def select_worst_violators(
    problem: SeparabilityProblem, coefficient_matrix: Integers, violators: Ints, max_count: int
) -> Ints:
    """Return up to `max_count` of the constraint indices in `violators`: those with the smallest margins."""
    margins, _ = problem.compute_margins(coefficient_matrix)
    return violators[find_smallest_indices(margins[violators], max_count)]


def round_coefficients(
    problem: SeparabilityProblem, coefficient_matrix: Floats | Integers, budget: WorkBudget, min_digits: int
) -> Floats | Integers:
    """Return the shortest rounding of a separating `coefficient_matrix`, of those tried, that still separates.

    Floats with `min_digits` to 17 significant digits are tried first, then truncations of integer coefficients.
    """
    has_integers = coefficient_matrix.dtype == object
    float_coefficients = to_floats(coefficient_matrix)
    if has_integers:
        float_coefficients /= np.abs(float_coefficients[:, :-1]).max()
    for digit_count in range(min_digits, _MAX_FLOAT_DIGITS + 1):
        rounded = np.array(
            [[float(f"{value:.{digit_count}g}") for value in row] for row in float_coefficients.tolist()]
        )
        if problem.is_separated_by(rounded, budget):
            return rounded
    if has_integers:
        bit_length = compute_bit_length(coefficient_matrix)
        precision_bits = _MIN_TRUNCATED_BITS
        while precision_bits < bit_length:
            truncated = coefficient_matrix >> (bit_length - precision_bits)
            if problem.is_separated_by(truncated, budget):
                return truncated
            precision_bits *= 2
    return coefficient_matrix


def _confirm_planes(problem: SeparabilityProblem, planes: LinearPredictor, budget: WorkBudget) -> Proof | None:
    """Return a proof of separability if `planes` separates `problem` exactly, otherwise None."""
    coefficient_matrix = to_coefficient_matrix(planes)
    if not problem.is_separated_by(coefficient_matrix, budget):
        return None
    return Proof("separable", coefficient_matrix, planes)


def _confirm_witness(problem: SeparabilityProblem, solution: FloatSolution, budget: WorkBudget) -> Proof | None:
    """Return a proof of non-separability if error bounds or exact elimination confirm the support of `solution`."""
    support = solution.support
    columns = problem.find_varying_columns(support)
    if problem.n_classes == 2 and len(support) == len(columns) + 2:
        points = to_dense(problem.X[support][:, columns])
        weights = prove_positive_weights(points, signs=2.0 * problem.labels[support] - 1)
        if weights is not None:
            return Proof(
                "not_separable",
                support=support,
                weights=weights,
                has_spanning_support=len(columns) == problem.X.shape[1],
                working_set=solution.working_set,
            )
    Z = problem.build_integer_constraints(support, columns, budget)
    witness = verify_witness(Z, np.arange(len(support)), budget)
    if witness is None:
        return None
    return Proof(
        "not_separable", support=support[witness.support], weights=witness.weights, working_set=solution.working_set
    )


def _prove_by_softmax(
    problem: SeparabilityProblem, reparametrization: Reparametrization, budget: WorkBudget
) -> Proof | None:
    """Return a proof for more than two classes from a softmax fit, or None if the fit is inconclusive.

    The fit often separates the classes. Its first iterates also show which pairs of classes may overlap.
    """
    operator = reparametrization.sample_operator
    loss = MultinomialLoss(problem.labels, np.ones(len(problem.labels)))
    ridge = np.full(operator.shape[1], _SOFTMAX_RIDGE)
    initial_parameters = np.zeros((operator.shape[1], problem.n_classes))
    # On a small table, the loops over classes and pairs of classes cost more than the arithmetic.
    overhead_seconds = 4e-5 * problem.n_classes * min(problem.n_classes, 20)
    for iterate in islice(generate_newton_iterates(operator, loss, ridge, initial_parameters), _MAX_SOFTMAX_ITERATIONS):
        budget.charge_factorisation(operator.shape, repeat_count=problem.n_classes)
        budget.charge_seconds(overhead_seconds)
        violators = np.flatnonzero(problem.constraints.compute_margins(iterate.scores) < _MIN_SOFTMAX_MARGIN)
        if not len(violators):
            contrasts = iterate.parameters - iterate.parameters[:, :1]
            return _confirm_planes(problem, reparametrization.to_linear_predictor(contrasts.T), budget)
        if iterate.status.iteration_count <= 1:
            proof = _find_pairwise_witness(problem, violators, budget)
            if proof is not None:
                return proof
    return None


def _find_pairwise_witness(problem: SeparabilityProblem, violators: Ints, budget: WorkBudget) -> Proof | None:
    """Return a proof of non-separability from one pair of classes, or None if every pair is separable.

    Every linear machine violates a constraint between two non-separable classes, so only the pairs that occur in the
    constraint indices `violators` are tried, the most frequent first.
    """
    _, labels, other_classes = problem.constraints.decode_indices(violators)
    pair_counts = Counter(map(tuple, np.sort([labels, other_classes], axis=0).T.tolist()))
    for class_pair, _count in pair_counts.most_common():
        rows = np.flatnonzero(np.isin(problem.labels, class_pair))
        proof = prove_verdict(problem.select_rows(rows), budget)
        if proof.verdict == "not_separable":
            witness_rows = rows[proof.support]
            opposite_classes = sum(class_pair) - problem.labels[witness_rows]
            support = problem.constraints.encode_indices(witness_rows, opposite_classes)
            return Proof("not_separable", support=support, weights=proof.weights)
    return None


def _prove_exactly(problem: SeparabilityProblem, working_set: Ints, budget: WorkBudget) -> Proof:
    """Return a proof from exact solutions on the constraints in `working_set`, adding violators until none is left."""
    while True:
        columns = problem.find_varying_columns(working_set)
        solution = solve_exactly(problem.build_integer_constraints(working_set, columns, budget), budget)
        if solution.normal is None:
            support = working_set[solution.support]
            return Proof("not_separable", support=support, weights=solution.weights, working_set=working_set)
        coefficient_matrix = problem.expand_coefficients(solution.normal, columns)
        violators = np.flatnonzero(problem.compute_margin_signs(coefficient_matrix, budget) <= 0)
        if not len(violators):
            rounded = round_coefficients(problem, coefficient_matrix, budget, min_digits=_MAX_FLOAT_DIGITS)
            return Proof("separable", rounded, problem.round_to_planes(coefficient_matrix))
        worst_violators = select_worst_violators(problem, coefficient_matrix, violators, len(working_set))
        working_set = np.concatenate([working_set, worst_violators])
