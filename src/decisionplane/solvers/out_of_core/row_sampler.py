"""One pass over a chunked hinge problem at a given plane: sample the rows that may cross the margin, and sum the rest.

A row's sampling probability increases with its cost and leverage, and decreases with its distance from the margin. The
nearest rows have probability 1. The random draw is a hash of the row's values, so duplicate rows are sampled together
and merged. A violation is 1 minus the margin z.v of a constraint z.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from decisionplane.data.chunked.summary import compute_sample_hashes, hash_to_uniform
from decisionplane.data.chunked.table import Chunk
from decisionplane.numerics.operators import AffineOperator, DesignOperator
from decisionplane.solvers.linear.linear_program import build_program_operator
from decisionplane.solvers.out_of_core.sketch import LeverageModel
from decisionplane.utils.arrays import Floats, Ints, Labels, Mask, make_even_slices, to_dense

# A constraint whose absolute violation is below this is on the margin.
ON_MARGIN_TOLERANCE = 1e-6

_MAX_MATERIALIZED_CELLS = 1 << 20
_MAX_VIOLATION_BINS = 8
# The sampling rate is found by bisection of its logarithm, between minus and plus this value.
_MAX_LOG_RATE = 150.0
_BISECTION_STEPS = 20


@dataclass(frozen=True, eq=False)
class HingeProblemSpec:
    """A hinge problem without its rows, from which the operator and the costs of any chunk are built.

    `class_targets` and `class_costs` have one entry per entry of `classes`; several classes may have the same target
    label. `centre` and `transform_matrix` define the coordinates, as in `AffineOperator`. `ridge` and `lasso` have one
    entry per parameter.
    """

    classes: Labels
    class_targets: Ints
    class_costs: Floats
    centre: Floats
    transform_matrix: Floats
    ridge: Floats
    lasso: Floats
    is_squared_hinge: bool = False

    @property
    def constraints_per_row(self) -> int:
        return int(self.class_targets.max())

    @property
    def is_unpenalised(self) -> bool:
        return not (self.ridge.any() or self.lasso.any())

    def encode_labels(self, chunk: Chunk) -> Ints:
        """Return the index in `classes` of each label of `chunk`."""
        return np.searchsorted(self.classes, chunk.y)

    def build_operator(self, chunk: Chunk, *, materialize: bool = False) -> DesignOperator:
        """Return the operator of the constraints of `chunk`. With `materialize`, the transformed rows are stored."""
        affine_operator = AffineOperator(chunk.X, self.centre, self.transform_matrix, is_far_from_origin=True)
        return build_program_operator(
            affine_operator.take_rows(slice(None)) if materialize else affine_operator,
            labels=self.class_targets[self.encode_labels(chunk)],
            n_classes=self.constraints_per_row + 1,
            is_penalised=bool(self.lasso.any()),
        )

    def compute_constraint_costs(self, chunk: Chunk, multiplicities: Floats) -> Floats:
        """Return the cost of each constraint of `chunk`: its class's cost times its row's entry of `multiplicities`."""
        row_costs: Floats = self.class_costs[self.encode_labels(chunk)] * multiplicities
        return row_costs.repeat(self.constraints_per_row)

    def compute_penalty(self, v: Floats) -> float:
        """Return the sum of the ridge and lasso terms at `v`."""
        return float(self.ridge @ v**2 / 2 + self.lasso @ np.abs(v))


class SampledRows(NamedTuple):
    """Sampled rows, with each row's hash, the number of duplicates that it represents, and its sampling score."""

    chunk: Chunk
    sample_hashes: Ints
    multiplicities: Floats
    sampling_scores: Floats

    def take_rows(self, row_indices: Ints | Mask) -> SampledRows:
        """Return the rows `row_indices`."""
        return SampledRows(
            self.chunk.take_rows(row_indices),
            self.sample_hashes[row_indices],
            self.multiplicities[row_indices],
            self.sampling_scores[row_indices],
        )

    def concatenate_rows(self, other: SampledRows) -> SampledRows:
        """Return these rows followed by those of `other`."""
        return SampledRows(
            self.chunk.concatenate_rows(other.chunk),
            np.concatenate([self.sample_hashes, other.sample_hashes]),
            np.concatenate([self.multiplicities, other.multiplicities]),
            np.concatenate([self.sampling_scores, other.sampling_scores]),
        )

    def merge_duplicates(self) -> SampledRows:
        """Return one row per distinct hash, in the order of the hashes, with the multiplicities summed."""
        _, first_indices, hash_codes = np.unique(self.sample_hashes, return_index=True, return_inverse=True)
        return self.take_rows(first_indices)._replace(multiplicities=np.bincount(hash_codes, self.multiplicities))


class SamplingResult(NamedTuple):
    """The result of a pass over one or more chunks.

    Attributes
    ----------
    sampled_rows : SampledRows
        The rows that were sampled.
    sampling_rate : float
        A row's sampling probability was this rate times its sampling score, capped at 1.
    violated_sums : ndarray of shape (n_parameters + 1,) or (n_parameters + 1, n_parameters + 1)
        The sum of cost * (z, 1) over the violated constraints that were not sampled. For the squared hinge, the sum of
        cost times the outer product of (z, violation) with itself.
    on_margin_sums : ndarray of shape (n_bins, n_parameters + 1)
        The sum of cost * (z, 1) for each bin of the constraints on the margin that were not sampled.
    loss : float
        The loss of all rows.
    min_margin : float
        The minimum margin of all rows.
    violator_hashes : ndarray of shape (n_violators,)
        The hashes of the rows that crossed the margin furthest since the previous pass.
    violation_sizes : ndarray of shape (n_violators,)
        Their distances from the margin, times their costs.
    """

    sampled_rows: SampledRows
    sampling_rate: float
    violated_sums: Floats
    on_margin_sums: Floats
    loss: float
    min_margin: float
    violator_hashes: Ints
    violation_sizes: Floats


@dataclass(frozen=True, eq=False)
class RowSampler:
    """The map (`sample_chunk`) and reduce (`merge_results`) functions of one pass.

    Attributes
    ----------
    problem_spec : HingeProblemSpec
        The problem.
    leverage_model : LeverageModel
        The source of each row's leverage.
    class_importance : ndarray of shape (n_classes,)
        A factor of the sampling score of each class's rows.
    column_scales : ndarray of shape (n_parameters,)
        The scales under which the entries of a constraint are compared, to bin the constraints on the margin.
    sample_size : int
        The expected number of sampled rows.
    parameters, previous_parameters : ndarray of shape (n_parameters,)
        The plane of this pass and of the previous one.
    pinned_hashes : ndarray of shape (n_pinned,)
        The hashes of the rows that are always sampled.
    violation_bin_edges : ndarray of shape (n_edges,)
        The violations at which the constraints on the margin are divided into bins.
    sampling_rate : float, default=inf
        The ratio of a row's sampling probability to its sampling score.
    on_margin_factor : float, default=1.0
        A factor of the sampling scores of the rows on the margin, which may be numerous enough to fill the sample.
    seed : int, default=0
        The seed that is combined with each row's hash for its random draw.
    """

    problem_spec: HingeProblemSpec
    leverage_model: LeverageModel
    class_importance: Floats
    column_scales: Floats
    sample_size: int
    parameters: Floats
    previous_parameters: Floats
    pinned_hashes: Ints
    violation_bin_edges: Floats
    sampling_rate: float = np.inf
    on_margin_factor: float = 1.0
    seed: int = 0

    def calibrate_sampling_rate(self, sampled_rows: SampledRows, importance_weights: Floats) -> RowSampler:
        """Return the sampler that is expected to sample `sample_size` rows, at most half of them on the margin.

        The estimate is from `sampled_rows`, each of which represents its entry of `importance_weights` distinct rows.
        """
        parameter_count = len(self.parameters)
        violations = 1 - self.problem_spec.build_operator(sampled_rows.chunk).matvec(self.parameters)
        scores = self._compute_sampling_scores(
            sampled_rows.chunk, sampled_rows.sample_hashes, violations, on_margin_factor=1.0
        )
        is_on_margin = self._compute_margin_distances(violations) < ON_MARGIN_TOLERANCE
        if is_on_margin.sum() <= 2 * parameter_count:
            # A solution passes through a few of the rows that it was fitted to, but not through those they represent.
            importance_weights = np.where(is_on_margin, 1, importance_weights)

        max_on_margin = self.sample_size / 2
        off_margin_size = self.sample_size - min(importance_weights[is_on_margin].sum(), max_on_margin)
        rate = _find_sampling_rate(scores[~is_on_margin], importance_weights[~is_on_margin], off_margin_size)
        on_margin_rate = _find_sampling_rate(scores[is_on_margin], importance_weights[is_on_margin], max_on_margin)

        bin_count = min(_MAX_VIOLATION_BINS, _MAX_MATERIALIZED_CELLS // (2 * parameter_count**2) + 1)
        on_margin_violations = violations[np.abs(violations) < ON_MARGIN_TOLERANCE]
        if len(on_margin_violations):
            bin_edges = np.quantile(on_margin_violations, np.arange(1, bin_count) / bin_count)
        else:
            bin_edges = np.zeros(0)
        return replace(self, sampling_rate=rate, on_margin_factor=on_margin_rate / rate, violation_bin_edges=bin_edges)

    def sample_chunk(self, chunk: Chunk) -> SamplingResult:
        """Return the rows sampled from `chunk`, the sums over its other rows, and its loss."""
        problem_spec = self.problem_spec
        multiplicities = np.ones(len(chunk))
        operator = problem_spec.build_operator(chunk)
        costs = problem_spec.compute_constraint_costs(chunk, multiplicities)
        hashes = compute_sample_hashes(chunk.X, problem_spec.encode_labels(chunk))
        violations = 1 - operator.matvec(self.parameters)
        hinge_losses = np.maximum(violations, 0)
        loss = costs @ hinge_losses**2 / 2 if problem_spec.is_squared_hinge else costs @ hinge_losses

        scores = self._compute_sampling_scores(chunk, hashes, violations, self.on_margin_factor)
        is_sampled = hash_to_uniform(hashes, self.seed) < self.sampling_rate * scores
        unsampled_costs = costs * ~is_sampled.repeat(problem_spec.constraints_per_row)
        violated_sums, on_margin_sums = self.compute_constraint_sums(operator, unsampled_costs, violations)

        has_crossed = (violations > 0) != (operator.matvec(self.previous_parameters) < 1)
        violation_sizes = (has_crossed * costs * np.abs(violations)).reshape(len(chunk), -1).max(axis=1)
        # Pinned rows have infinite scores, and need not be reported again.
        is_violator = np.isfinite(scores) & (violation_sizes > 0)
        result = SamplingResult(
            sampled_rows=SampledRows(chunk, hashes, multiplicities, scores).take_rows(is_sampled),
            sampling_rate=self.sampling_rate,
            violated_sums=violated_sums,
            on_margin_sums=on_margin_sums,
            loss=float(loss),
            min_margin=float(1 - violations.max()),
            violator_hashes=hashes[is_violator],
            violation_sizes=violation_sizes[is_violator],
        )
        return self._limit_result_size(result)

    def merge_results(self, first: SamplingResult, second: SamplingResult) -> SamplingResult:
        """Return the result for the union of the chunks of `first` and `second`."""
        result = SamplingResult(
            sampled_rows=first.sampled_rows.concatenate_rows(second.sampled_rows),
            sampling_rate=min(first.sampling_rate, second.sampling_rate),
            violated_sums=first.violated_sums + second.violated_sums,
            on_margin_sums=first.on_margin_sums + second.on_margin_sums,
            loss=first.loss + second.loss,
            min_margin=min(first.min_margin, second.min_margin),
            violator_hashes=np.append(first.violator_hashes, second.violator_hashes),
            violation_sizes=np.append(first.violation_sizes, second.violation_sizes),
        )
        return self._limit_result_size(result)

    def compute_constraint_sums(
        self, operator: DesignOperator, costs: Floats, margin_violations: Floats
    ) -> tuple[Floats, Floats]:
        """Return the `violated_sums` and `on_margin_sums` of `SamplingResult` for the constraints of `operator`."""
        parameter_count = len(self.parameters)
        on_margin_sums = np.zeros((1, parameter_count + 1))
        if self.problem_spec.is_squared_hinge:
            violated_costs = costs * (margin_violations > 0)
            cross_products = operator.rmatvec(violated_costs * margin_violations)
            upper_rows = [operator.compute_sandwich(violated_costs), cross_products[:, None]]
            last_row = [cross_products, violated_costs @ margin_violations**2]
            return np.block([upper_rows, last_row]), on_margin_sums

        on_margin_indices = np.flatnonzero((np.abs(margin_violations) < ON_MARGIN_TOLERANCE) & (costs > 0))
        for block in make_even_slices(len(on_margin_indices), _MAX_MATERIALIZED_CELLS // parameter_count):
            indices = on_margin_indices[block]
            on_margin_sums = on_margin_sums + self._sum_by_bin(
                to_dense(operator.take_rows(indices).matrix), costs[indices], margin_violations[indices]
            )
        violated_costs = costs * (margin_violations >= ON_MARGIN_TOLERANCE)
        return np.append(operator.rmatvec(violated_costs), violated_costs.sum()), on_margin_sums

    def _compute_margin_distances(self, violations: Floats) -> Floats:
        """Return each row's distance from the margin: the minimum over its constraints.

        The distance of a violated constraint is below 1, so that if few rows are violated, all of them are sampled.
        """
        constraint_distances = np.abs(violations) / (1 + np.maximum(violations, 0))
        distances: Floats = constraint_distances.reshape(-1, self.problem_spec.constraints_per_row).min(axis=1)
        return distances

    def _compute_sampling_scores(
        self, chunk: Chunk, hashes: Ints, violations: Floats, on_margin_factor: float
    ) -> Floats:
        """Return each row's leverage times its class's importance over its margin distance; infinite if pinned."""
        distances = self._compute_margin_distances(violations)
        distances = np.where(distances < ON_MARGIN_TOLERANCE, ON_MARGIN_TOLERANCE / on_margin_factor, distances)
        scores = self.leverage_model.compute_leverages(chunk.X)
        scores *= self.class_importance[self.problem_spec.encode_labels(chunk)] / distances
        return np.where(np.isin(hashes, self.pinned_hashes), np.inf, scores)

    def _sum_by_bin(self, Z: Floats, costs: Floats, violations: Floats) -> Floats:
        """Return the sum of cost * (z, 1) over each bin of the constraints `Z`, which are on the margin.

        A bin is a range of violations, together with the index and sign of the constraint's largest scaled entry. In an
        interior-point solution, the last digits of the violations order these constraints by their multipliers. One
        multiplier per bin therefore leaves enough degrees of freedom to cancel the dual residual.
        """
        constraint_count, parameter_count = Z.shape
        constraint_indices = np.arange(constraint_count)
        largest_columns = np.abs(Z * self.column_scales).argmax(axis=1)
        is_positive = Z[constraint_indices, largest_columns] > 0
        violation_bins = np.searchsorted(self.violation_bin_edges, violations)
        bins = 2 * (violation_bins * parameter_count + largest_columns) + is_positive
        bin_count = 2 * parameter_count * (len(self.violation_bin_edges) + 1)
        costs_by_bin = sparse.csr_array((costs, (bins, constraint_indices)), shape=(bin_count, constraint_count))
        sums: Floats = costs_by_bin @ np.column_stack([Z, np.ones(constraint_count)])
        return sums

    def _limit_result_size(self, result: SamplingResult) -> SamplingResult:
        """Return `result` with duplicates merged, at most 2 * `sample_size` rows, and only its largest violators.

        If the sampling rate was too high, it is lowered, and the rows that it then excludes are added to the sums.
        """
        sampled_rows = result.sampled_rows.merge_duplicates()
        # A row is sampled at any rate above its threshold.
        thresholds = hash_to_uniform(sampled_rows.sample_hashes, self.seed) / sampled_rows.sampling_scores
        max_rows = 2 * self.sample_size
        rate = result.sampling_rate
        if len(thresholds) > max_rows:
            rate = min(rate, float(np.partition(thresholds, max_rows)[max_rows]))

        violated_sums = result.violated_sums
        on_margin_sums = result.on_margin_sums
        is_dropped = thresholds >= rate
        if is_dropped.any():
            dropped_rows = sampled_rows.take_rows(is_dropped)
            sampled_rows = sampled_rows.take_rows(~is_dropped)
            operator = self.problem_spec.build_operator(dropped_rows.chunk)
            costs = self.problem_spec.compute_constraint_costs(dropped_rows.chunk, dropped_rows.multiplicities)
            violations = 1 - operator.matvec(self.parameters)
            dropped_violated_sums, dropped_on_margin_sums = self.compute_constraint_sums(operator, costs, violations)
            violated_sums = violated_sums + dropped_violated_sums
            on_margin_sums = on_margin_sums + dropped_on_margin_sums

        violator_hashes, hash_codes = np.unique(result.violator_hashes, return_inverse=True)
        violation_sizes = np.bincount(hash_codes, result.violation_sizes)
        largest_indices = np.argsort(-violation_sizes, kind="stable")[: self.sample_size // 32]
        return result._replace(
            sampled_rows=sampled_rows,
            sampling_rate=rate,
            violated_sums=violated_sums,
            on_margin_sums=on_margin_sums,
            violator_hashes=violator_hashes[largest_indices],
            violation_sizes=violation_sizes[largest_indices],
        )


def _find_sampling_rate(sampling_scores: Floats, importance_weights: Floats, sample_size: float) -> float:
    """Return, by bisection, the largest rate at which the expected number of sampled rows is at most `sample_size`."""
    lower, upper = -_MAX_LOG_RATE, _MAX_LOG_RATE
    for _ in range(_BISECTION_STEPS):
        log_rate = (lower + upper) / 2
        expected_size = importance_weights @ np.minimum(np.exp(log_rate) * sampling_scores, 1)
        if expected_size > sample_size:
            upper = log_rate
        else:
            lower = log_rate
    return float(np.exp(lower))
