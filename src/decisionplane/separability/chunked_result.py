"""The separability analysis of a table that is read in chunks."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from decisionplane.data.chunked.table import Chunk, ChunkedTable
from decisionplane.model.predictors.linear import LinearPredictor
from decisionplane.numerics.reparametrization import reparametrize_whitened
from decisionplane.separability.analysis.chance import (
    PermutedSeparability,
    bound_permuted_separability,
    is_balanced_binary,
)
from decisionplane.separability.analysis.margins import MaxMarginPlane
from decisionplane.separability.budget import WorkBudget
from decisionplane.separability.integers import find_independent_columns, scale_to_integers
from decisionplane.separability.prover.out_of_core import prove_out_of_core
from decisionplane.separability.prover.proof import Verdict
from decisionplane.separability.result import SeparabilityAnalysis, analyse_separability
from decisionplane.separability.witness import Witness
from decisionplane.solvers.out_of_core.fitting import fit_hard_margin
from decisionplane.solvers.out_of_core.sketch import TableSketch, build_table_sketch
from decisionplane.utils.arrays import Ints


@dataclass(frozen=True, eq=False, repr=False)
class ChunkedSeparabilityAnalysis(SeparabilityAnalysis):
    """A `SeparabilityAnalysis` in which the attributes that need all rows in memory are None.

    `data`, `problem` and `proof` hold only the rows of `working_set`, but the proof has been checked on all rows.

    Attributes
    ----------
    sketch : TableSketch
        The table, with its summary and a sample of its rows.
    working_set : Chunk
        The rows on which the verdict was proved.
    is_margin_negligible : bool
        Whether the margin of some row of the table is comparable to the rounding error of its values.
    """

    sketch: TableSketch
    working_set: Chunk
    is_margin_negligible: bool

    conflicts = variables = margins = pairs = None

    @property
    def passes(self) -> int:
        """The number of times that the table has been read so far."""
        return self.sketch.table.pass_count

    @property
    def samples(self) -> int:
        """The number of rows of the table."""
        return int(self.sketch.summary.class_counts.sum())

    @property
    def independent_samples(self) -> int:
        """The number of distinct rows of the table."""
        return self.sketch.summary.distinct_row_count

    @cached_property
    def razor_thin(self) -> bool:
        """Whether the separation depends on the last digits of the values."""
        return self.is_margin_negligible

    @cached_property
    def shuffled(self) -> PermutedSeparability | None:
        """An upper bound on the fraction of label permutations that are separable.

        None for two balanced classes, or if rows repeat, because equal rows would have to be permuted together.
        """
        class_sizes = sorted(self.sketch.summary.class_counts.tolist())
        if self.independent_samples < self.samples or is_balanced_binary(class_sizes):
            return None
        bound = bound_permuted_separability(class_sizes[-1], class_sizes[-2], self.rank + 1)
        return PermutedSeparability(share=bound, shuffles=0)

    @cached_property
    def witness(self) -> Witness | None:
        """The proof of non-separability, with row indices into the full table; None for other verdicts."""
        if self.verdict != "not_separable":
            return None
        witness = Witness.from_proof(self.problem, self.proof, self.data.row_names, self.classes)
        return witness._replace(rows=self.working_set.row_indices[witness.rows])

    @property
    def separation(self) -> Literal["complete", "overlap"] | None:
        """The kind of separation, or None if the working set does not determine it."""
        if self.verdict == "separable":
            return "complete"
        return "overlap" if self._has_overlap else None

    @property
    def tied_rows(self) -> Ints | None:
        """An empty array for separable classes, otherwise None."""
        return np.zeros(0, np.intp) if self.verdict == "separable" else None

    @cached_property
    def suspects(self) -> Ints | None:
        """An empty array for separable classes, otherwise None."""
        return self.tied_rows

    @cached_property
    def against_rest(self) -> dict[Any, Verdict] | None:
        """The verdict for each of two classes; None if there are more."""
        return dict.fromkeys(self.classes.tolist(), self.verdict) if len(self.classes) == 2 else None

    @cached_property
    def widest(self) -> MaxMarginPlane | None:
        """The maximum-margin plane of two separable classes; None if floating point cannot resolve the margin."""
        if self.proof.planes is None or len(self.classes) > 2 or self.is_margin_negligible:
            return None
        with np.errstate(all="ignore"):
            solution, working_set = fit_hard_margin(self.sketch, np.arange(2), self.working_set, self.proof.planes)
        gap = solution.status.gap
        if not gap < 1:
            return None
        planes = solution.planes
        margin = float(1 / np.hypot.reduce(planes.weights[1], initial=0))
        return MaxMarginPlane(
            planes=LinearPredictor(planes.centre, planes.weights * margin, planes.offsets * margin),
            margin=margin,
            bound=margin / (1 - gap) ** 0.5,
            support=working_set.row_indices[solution.multipliers != 0],
        )

    @cached_property
    def _has_overlap(self) -> bool:
        """Whether the working set proves overlap.

        If its rows overlap and span the table, every linear machine without a negative margin is constant.
        """
        if self.verdict != "not_separable" or self.proof.has_spanning_support:
            return self.proof.has_spanning_support
        if not self._run_within_budget(self._is_table_spanned):
            return False
        return self._tied_constraints is not None and self._tied_constraints.coefficient_matrix is None

    def _is_table_spanned(self, budget: WorkBudget) -> bool:
        """Return whether the working set is proved to have full affine rank on the table's non-constant columns."""
        summary = self.sketch.summary
        X = self.working_set.X
        columns = np.flatnonzero(summary.column_min < summary.column_max)
        max_row_count = 3 * len(columns) + 100
        high_leverage_rows = np.argsort(self.sketch.leverage_model.compute_leverages(X))[-max_row_count:]
        rows = np.union1d(np.union1d(high_leverage_rows, X.argmax(axis=0)), X.argmin(axis=0))
        budget.charge_conversion(5 * len(rows) * len(columns))
        integer_rows = scale_to_integers(self.problem.build_augmented_rows(rows, columns))
        return len(find_independent_columns(integer_rows)) > len(columns)


def analyse_chunked_separability(table: ChunkedTable, budget_seconds: float) -> SeparabilityAnalysis:
    """Return the analysis of `table`. A table that fits in one working set gets the full in-memory analysis."""
    sketch = build_table_sketch(table)
    classes = sketch.summary.classes
    if sketch.summary.is_fully_sampled:
        return analyse_separability(
            table.to_dataset(sketch.rows),
            classes,
            sketch.encode_labels(sketch.rows),
            budget_seconds=budget_seconds,
            part_budget_seconds=budget_seconds,
        )
    result = prove_out_of_core(sketch, np.arange(len(classes)), budget_seconds)
    rank = reparametrize_whitened(sketch.clipped_rows).sample_operator.shape[1] - 1
    return ChunkedSeparabilityAnalysis(
        data=table.to_dataset(result.working_set),
        classes=classes,
        problem=result.problem,
        proof=result.proof,
        numerical_rank=rank,
        part_budget_seconds=budget_seconds,
        sketch=sketch,
        working_set=result.working_set,
        is_margin_negligible=result.is_margin_negligible,
    )
