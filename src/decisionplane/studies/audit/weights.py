"""Row weights under which the classes are balanced over the factors, so that a score cannot rest on them."""

from collections.abc import Sequence

import numpy as np

from decisionplane.resampling.design import SampleDesign
from decisionplane.studies.audit.factors import Adjustment, find_unknown_rows
from decisionplane.utils.arrays import Floats, Ints, make_row_blocks, safe_divide

# A class with a smaller fitted probability than this is absent at that value of the factors.
_MIN_PRESENT_PROBABILITY = 1e-6
_RANK_TOLERANCE = 1e-10
# A linear model is exact only for the levels of one factor. Otherwise it is refitted to the imbalance that remains,
# but not so often that the weight rests on a few samples, as it would where the classes do not overlap.
_MAX_REFINEMENT_COUNT = 3
_MIN_EFFECTIVE_CLASS_SIZE = 8


def compute_matching_weights(adjustments: Sequence[Adjustment], row_order: Ints, design: SampleDesign) -> Floats:
    """Return a multiplier for the weight of each row of `design`, with a mean of 1 in each class.

    At each value of the factors, every class is weighted down to the rarest one there. Rows with no other class beside
    them or with an unknown value get 0, unless that holds for their whole class.
    `row_order` has the input index of each row.
    """
    multipliers = np.ones(len(row_order))
    if not adjustments:
        return multipliers
    is_known = ~find_unknown_rows(adjustments, row_order)
    multipliers = _normalise_weights(is_known.astype(float), design, fallback=multipliers)
    multipliers = _refine_weights(adjustments, row_order, design, multipliers)
    if len(adjustments) == 1 and adjustments[0].degree is None:
        return multipliers
    for _ in range(_MAX_REFINEMENT_COUNT):
        refined = _refine_weights(adjustments, row_order, design, multipliers)
        if _compute_effective_class_sizes(design, refined).min() < _MIN_EFFECTIVE_CLASS_SIZE:
            break
        multipliers = refined
    return multipliers


def _refine_weights(
    adjustments: Sequence[Adjustment], row_order: Ints, design: SampleDesign, multipliers: Floats
) -> Floats:
    """Return `multipliers`, corrected for the imbalance that a linear model finds under them."""
    probabilities = _fit_class_probabilities(adjustments, row_order, design, multipliers)
    is_present = probabilities > _MIN_PRESENT_PROBABILITY
    rarest_probabilities = np.where(is_present, probabilities, 1).min(axis=1)
    own_probabilities = probabilities[np.arange(len(row_order)), design.labels]
    refined = multipliers * np.minimum(safe_divide(rarest_probabilities, own_probabilities, 1.0), 1)
    refined[is_present.sum(axis=1) < 2] = 0
    return _normalise_weights(refined, design, fallback=multipliers)


def _normalise_weights(multipliers: Floats, design: SampleDesign, fallback: Floats) -> Floats:
    """Return `multipliers` with a mean of 1 in each class, or `fallback` in a class where all are 0."""
    class_means = np.bincount(design.labels, multipliers * design.row_weights) / design.class_unit_counts
    row_class_means = class_means[design.labels]
    return np.where(row_class_means > 0, safe_divide(multipliers, row_class_means), fallback)


def _compute_effective_class_sizes(design: SampleDesign, multipliers: Floats) -> Floats:
    """Return the number of equally weighted units that would be as precise as each class under `multipliers`."""
    unit_weights = np.bincount(design.sampling_unit_ids, multipliers * design.row_weights)
    squared_weight_sums = np.bincount(design.labels[design.unit_first_rows], unit_weights**2)
    return np.asarray(design.class_unit_counts**2 / squared_weight_sums)


def _fit_class_probabilities(
    adjustments: Sequence[Adjustment], row_order: Ints, design: SampleDesign, multipliers: Floats
) -> Floats:
    """Return the linear probabilities of equally weighted classes given the factors, of shape (n_rows, n_classes)."""
    row_weights = multipliers * design.row_weights * design.class_weights[design.labels]
    blocks = make_row_blocks(len(row_order))

    def encode_block(block: slice) -> Floats:
        rows = row_order[block]
        return np.hstack([np.ones((len(rows), 1)), *(adjustment.encode_rows(rows) for adjustment in adjustments)])

    def compute_moments(block: slice) -> Floats:
        columns = encode_block(block)
        indicators = np.eye(design.n_classes)[design.labels[block]]
        return np.asarray((columns.T * row_weights[block]) @ np.hstack([columns, indicators]))

    gram, class_moments = np.hsplit(sum(map(compute_moments, blocks), np.zeros(())), [-design.n_classes])
    coefficients = np.linalg.lstsq(gram, class_moments, rcond=_RANK_TOLERANCE)[0]
    return np.vstack([encode_block(block) @ coefficients for block in blocks]).clip(0, 1)
