"""Factors that two columns record between them, such as plates that are numbered anew at each site."""

from collections.abc import Iterator
from itertools import combinations, product

import numpy as np

from decisionplane.data.metadata import MetadataColumn
from decisionplane.studies.audit.association import compute_class_association, is_function_of
from decisionplane.studies.audit.factors import Adjustment, Factor
from decisionplane.studies.audit.sample import AuditSample
from decisionplane.utils.arrays import Floats, Ints, encode_values

_MAX_BATCH_COUNT = 8
_MAX_ORDER_COUNT = 2
_MAX_LEVEL_COUNT = 12
# A combination counts only if it goes with the class far beyond chance, and beyond what its columns do alone.
_MAX_CLASS_P_VALUE = 1e-4
_MIN_EXPLAINED_FRACTION_GAIN = 0.15
_TREND_DEGREE = 3


def combine_factors(batches: list[Factor], trends: list[Factor], sample: AuditSample, labels: Ints) -> list[Factor]:
    """Return the combinations of two `batches`, or of one with a run order among `trends`, that go with the class."""
    batches = [factor for factor in batches if factor.level_count <= _MAX_LEVEL_COUNT][:_MAX_BATCH_COUNT]
    orders = [factor for factor in trends if factor.is_sequence][:_MAX_ORDER_COUNT]
    candidates = [(_cross_batches(*pair), pair) for pair in combinations(batches, 2)]
    for pair in product(batches, orders):
        candidates += [(factor, pair) for factor in _generate_run_orders(*pair)]
    return [factor for factor, pair in candidates if _adds_association(factor, pair, sample, labels)]


def _cross_batches(first: Factor, second: Factor) -> Factor:
    """Return the factor with a level for each pair of levels."""
    codes = encode_values(first.levels * second.level_count + second.levels)
    first_rows = np.unique(codes, return_index=True)[1]
    names = np.array(
        [f"{first.column.cells[row]}, {second.column.cells[row]}" for row in first_rows], np.dtypes.StringDType()
    )
    return Factor(MetadataColumn(f"{first.name} and {second.name}", names[codes], stated_role="batch"))


def _generate_run_orders(batch: Factor, order: Factor) -> Iterator[Factor]:
    """Yield the position in the whole run if `order` restarts in each batch, and the position within the batch."""
    positions = np.unique(batch.levels * order.level_count + order.levels, return_inverse=True)[1]
    starts = np.full(batch.level_count, positions.max())
    np.minimum.at(starts, batch.levels, positions)
    values_by_name = {
        f"{order.name}, counted through {batch.name}": positions,
        f"{order.name} within {batch.name}": positions - starts[batch.levels],
    }
    for name, values in values_by_name.items():
        yield Factor(MetadataColumn(name, order.column.cells, values.astype(float), stated_role="order"))


def _adds_association(factor: Factor, parents: tuple[Factor, Factor], sample: AuditSample, labels: Ints) -> bool:
    """Return whether the combination `factor` explains clearly more of the class than its two `parents`."""

    def encode_factor(factor: Factor) -> Floats:
        return Adjustment(factor, None if factor.is_categorical else _TREND_DEGREE).encode_rows(sample.first_rows)

    association = compute_class_association(encode_factor(factor), sample.labels)
    if association.p_value > _MAX_CLASS_P_VALUE:
        return False
    parent_columns = list(map(encode_factor, parents))
    if factor.is_categorical:
        # Levels that determine the class are its definition, as in a factorial design.
        if is_function_of(labels, factor.levels):
            return False
        # The joint test already covers what two batches explain additively.
        parent_columns = [np.hstack(parent_columns)]
    parent_fraction = max(
        compute_class_association(columns, sample.labels).explained_fraction for columns in parent_columns
    )
    return association.explained_fraction >= parent_fraction + _MIN_EXPLAINED_FRACTION_GAIN
