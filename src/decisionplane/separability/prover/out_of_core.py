"""The proof of a verdict on a table that is read in chunks.

A witness among some rows is a witness for all rows. A linear machine that is proved on a working set is checked on
every chunk with the same exact test, and the rows with negative or small margins are added to the working set.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from decisionplane.data.chunked.summary import compute_working_set_size
from decisionplane.data.chunked.table import Chunk
from decisionplane.separability.budget import BudgetExceededError, WorkBudget
from decisionplane.separability.integers import Integers
from decisionplane.separability.problem import SeparabilityProblem
from decisionplane.separability.prover.proof import Proof, try_prove
from decisionplane.solvers.out_of_core.sketch import LowestScoringRows, TableSketch, check_unknown_count
from decisionplane.utils.arrays import Floats, Ints, Labels

_MAX_PASSES = 24


class OutOfCoreProof(NamedTuple):
    """A `proof` that holds for a full table. Its constraint indices refer to `problem`, the rows of `working_set`."""

    working_set: Chunk
    problem: SeparabilityProblem
    proof: Proof
    is_margin_negligible: bool = False


class _ChunkCheck(NamedTuple):
    """The result of checking a linear machine on one or more chunks. It is incomplete if the budget ran out."""

    lowest_margin_rows: LowestScoringRows
    is_separated: bool
    is_margin_negligible: bool
    is_complete: bool = True

    def merge_check(self, other: _ChunkCheck) -> _ChunkCheck:
        """Return the result for the chunks of both checks."""
        return _ChunkCheck(
            lowest_margin_rows=self.lowest_margin_rows.merge_rows(other.lowest_margin_rows),
            is_separated=self.is_separated and other.is_separated,
            is_margin_negligible=self.is_margin_negligible or other.is_margin_negligible,
            is_complete=self.is_complete and other.is_complete,
        )


def prove_out_of_core(sketch: TableSketch, class_targets: Ints, budget_seconds: float) -> OutOfCoreProof:
    """Return the verdict for the table of `sketch` with its proof; "undecided" if the budget or the passes run out.

    `class_targets` maps each class index to its label in the problem, so that classes can be merged. All working sets
    share one budget of `budget_seconds`, and the check of each chunk has another.
    """
    n_classes = int(class_targets.max()) + 1
    feature_count = sketch.rows.X.shape[1]
    check_unknown_count(feature_count, n_classes - 1)
    max_added_rows = compute_working_set_size(feature_count, n_classes - 1) // 4
    added_fraction = min(max_added_rows / sketch.summary.class_counts.sum(), 1)

    def build_problem(rows: Chunk) -> SeparabilityProblem:
        return SeparabilityProblem(rows.X, class_targets[sketch.encode_labels(rows)], n_classes)

    budget = WorkBudget(budget_seconds)
    working_set = sketch.rows
    for _ in range(_MAX_PASSES):
        problem = build_problem(working_set)
        proof = try_prove(problem, budget)
        if proof.coefficient_matrix is None:
            return OutOfCoreProof(working_set, problem, proof)
        # The sample estimates the margin below which about `max_added_rows` rows of the table lie.
        sample_margins = _compute_row_margins(build_problem(sketch.summary.sample), proof.coefficient_matrix)
        check_chunk = partial(
            _check_chunk,
            classes=sketch.summary.classes,
            class_targets=class_targets,
            coefficient_matrix=proof.coefficient_matrix,
            budget_seconds=budget_seconds,
            margin_threshold=float(np.quantile(sample_margins, added_fraction, method="lower")),
            max_rows=max_added_rows,
        )
        check = sketch.table.reduce_chunks(check_chunk, _ChunkCheck.merge_check)
        if not check.is_complete:
            break
        working_set = working_set.merge_rows(check.lowest_margin_rows.rows)
        if check.is_separated:
            proof = Proof("separable", proof.coefficient_matrix, proof.planes)
            return OutOfCoreProof(working_set, build_problem(working_set), proof, check.is_margin_negligible)
    return OutOfCoreProof(working_set, build_problem(working_set), Proof("undecided"))


def _compute_row_margins(problem: SeparabilityProblem, coefficient_matrix: Floats | Integers) -> Floats:
    """Return each row's smallest margin over the other classes, with non-finite values replaced by finite ones."""
    margins, _ = problem.compute_margins(coefficient_matrix)
    row_margins: Floats = np.nan_to_num(margins).reshape(len(problem.labels), -1).min(axis=1)
    return row_margins


def _check_chunk(
    chunk: Chunk,
    *,
    classes: Labels,
    class_targets: Ints,
    coefficient_matrix: Floats | Integers,
    budget_seconds: float,
    margin_threshold: float,
    max_rows: int,
) -> _ChunkCheck:
    """Check `coefficient_matrix` exactly on `chunk`, and collect up to `max_rows` violators and low-margin rows."""
    problem = SeparabilityProblem(chunk.X, class_targets[np.searchsorted(classes, chunk.y)], len(coefficient_matrix))
    margins = _compute_row_margins(problem, coefficient_matrix)
    try:
        signs = problem.compute_margin_signs(coefficient_matrix, WorkBudget(budget_seconds))
    except BudgetExceededError:
        no_rows = LowestScoringRows(chunk.take_rows(slice(0)), margins[:0], max_rows)
        return _ChunkCheck(no_rows, is_separated=False, is_margin_negligible=False, is_complete=False)
    is_violated = (signs <= 0).reshape(len(chunk), -1).any(axis=1)
    is_separated = not is_violated.any()
    # Violators by the exact sign come first, whatever the sign of their rounded margins.
    scores = np.where(is_violated, np.minimum(margins, 0), np.maximum(margins, 1e-300))
    return _ChunkCheck(
        lowest_margin_rows=LowestScoringRows.from_scores(max(margin_threshold, 0), chunk, scores, max_rows),
        is_separated=is_separated,
        is_margin_negligible=is_separated and problem.has_negligible_margin(coefficient_matrix),
    )
