"""A sample of a chunked table that spans its row space, and the leverage of any row relative to that sample."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from decisionplane.data.chunked.summary import TableSummary, compute_working_set_size, summarise_table
from decisionplane.data.chunked.table import Chunk, ChunkedTable
from decisionplane.exceptions import InputError
from decisionplane.utils.arrays import EPS, Floats, Ints, compute_squared_norms, make_row_blocks, safe_divide

MAX_UNKNOWNS = 2000
# A row with at least this leverage is added to the sample, whose rows have leverages of at most 1.
_HIGH_LEVERAGE = 4.0


class LeverageModel(NamedTuple):
    """The leverage of a row x relative to a sample: |(x - centre) @ transform_matrix|^2 + min_leverage."""

    centre: Floats
    transform_matrix: Floats
    min_leverage: float

    def compute_leverages(self, X: Floats) -> Floats:
        """Return the leverage of each row of `X`."""
        squared_norms = [
            compute_squared_norms((X[block] - self.centre) @ self.transform_matrix, 1)
            for block in make_row_blocks(len(X))
        ]
        return np.asarray(np.concatenate([np.zeros(0), *squared_norms]) + self.min_leverage)


class LowestScoringRows(NamedTuple):
    """The at most `max_rows` rows with the lowest scores in one or more chunks, in their original order."""

    rows: Chunk
    scores: Floats
    max_rows: int

    @classmethod
    def from_scores(cls, max_score: float, chunk: Chunk, scores: Floats, max_rows: int) -> LowestScoringRows:
        """Return the lowest-scoring rows of `chunk` among those whose `scores` are at most `max_score`."""
        row_indices = np.flatnonzero(scores <= max_score)
        if len(row_indices) > max_rows:
            lowest = np.argsort(scores[row_indices], kind="stable")[:max_rows]
            row_indices = np.sort(row_indices[lowest])
        return cls(chunk.take_rows(row_indices), scores[row_indices], max_rows)

    def merge_rows(self, other: LowestScoringRows) -> LowestScoringRows:
        """Return the lowest-scoring rows among these and those of `other`."""
        rows = self.rows.concatenate_rows(other.rows)
        scores = np.append(self.scores, other.scores)
        return self.from_scores(max_score=np.inf, chunk=rows, scores=scores, max_rows=self.max_rows)


@dataclass(frozen=True, eq=False)
class TableSketch:
    """The random sample of a table's `summary`, extended by the table's high-leverage rows.

    `high_leverage_indices` locates those in `rows`. They are outliers, and rows that violate a linear relation that
    all the others satisfy.
    """

    summary: TableSummary
    rows: Chunk
    high_leverage_indices: Ints
    leverage_model: LeverageModel

    @property
    def table(self) -> ChunkedTable:
        return self.summary.table

    @property
    def clipped_rows(self) -> Floats:
        """The rows from which to choose coordinates.

        Outliers are scaled down to the range of the random sample, so that they contribute a direction but no scale.
        """
        X = self.rows.X.copy()
        sample = self.summary.sample.X
        origin = sample[0]
        inverse_ranges = safe_divide(1.0, np.ptp(sample, axis=0))
        relative_distances = (np.abs(X[self.high_leverage_indices] - origin) * inverse_ranges).max(axis=1)
        is_outlier = relative_distances > 1
        outlier_rows = self.high_leverage_indices[is_outlier]
        X[outlier_rows] = origin + (X[outlier_rows] - origin) / relative_distances[is_outlier, None]
        return X

    def encode_labels(self, chunk: Chunk) -> Ints:
        """Return the index in the table's classes of each label of `chunk`."""
        return np.searchsorted(self.summary.classes, chunk.y)


def build_table_sketch(table: ChunkedTable) -> TableSketch:
    """Return the sketch of `table`: its summary's sample, extended in further passes until it spans all rows."""
    column_count = table.metadata.X.shape[1]
    check_unknown_count(column_count, plane_count=1)
    summary = summarise_table(table)
    rows = summary.sample
    leverage_model = _fit_leverage_model(summary, rows.X)
    max_new_rows = compute_working_set_size(column_count) // 16
    max_passes = 0 if summary.is_fully_sampled else column_count + 1
    for _ in range(max_passes):
        find_new_rows = partial(_find_high_leverage_rows, leverage_model, max_new_rows)
        new_rows = table.reduce_chunks(find_new_rows, LowestScoringRows.merge_rows).rows
        if not len(new_rows):
            break
        rows = rows.merge_rows(new_rows)
        leverage_model = _fit_leverage_model(summary, rows.X)
        if len(new_rows) < max_new_rows:
            break
    high_leverage_indices = np.flatnonzero(~np.isin(rows.row_indices, summary.sample.row_indices))
    return TableSketch(summary, rows, high_leverage_indices, leverage_model)


def check_unknown_count(column_count: int, plane_count: int) -> None:
    """Raise InputError if `plane_count` planes on `column_count` columns have more than `MAX_UNKNOWNS` weights."""
    unknown_count = column_count * plane_count
    if unknown_count > MAX_UNKNOWNS:
        raise InputError(
            f"A chunked table can have at most {MAX_UNKNOWNS:,} unknown weights; got {unknown_count:,}. "
            "Select features first, or load the table into memory."
        )


def _fit_leverage_model(summary: TableSummary, X: Floats) -> LeverageModel:
    """Return the leverage model of the sample `X`.

    The rounding error of each column acts as a ridge. A row therefore has high leverage along a null direction of the
    sample only if it deviates by more than rounding error.
    """
    varying_columns = np.flatnonzero(summary.column_max - summary.column_min > 1e-290)
    centre = X[0] + (X - X[0]).mean(axis=0)
    max_abs = np.maximum(summary.column_max, -summary.column_min)[varying_columns]
    ridge_rows = np.diag(np.full(len(varying_columns), 8 * EPS * len(X) ** 0.5))
    triangular_factor = np.linalg.qr(np.vstack([(X - centre)[:, varying_columns] / max_abs, ridge_rows]), mode="r")
    transform_matrix = np.zeros((X.shape[1], len(varying_columns)))
    transform_matrix[varying_columns] = np.linalg.inv(triangular_factor) / max_abs[:, None]
    return LeverageModel(centre, transform_matrix, min_leverage=1 / len(X))


def _find_high_leverage_rows(leverage_model: LeverageModel, max_rows: int, chunk: Chunk) -> LowestScoringRows:
    """Return the at most `max_rows` rows of `chunk` with the highest leverages of `_HIGH_LEVERAGE` or more."""
    scores = -leverage_model.compute_leverages(chunk.X)
    return LowestScoringRows.from_scores(max_score=-_HIGH_LEVERAGE, chunk=chunk, scores=scores, max_rows=max_rows)
