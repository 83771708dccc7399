"""Label permutations that are exchangeable with the observed labels if the classes do not differ.

Labels are permuted between sampling units, and only within an exchangeability *block* of units.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from decisionplane.resampling.design import SampleDesign
from decisionplane.resampling.folds import Folds
from decisionplane.utils.arrays import Ints, encode_values

# With fewer distinct permutations, the p-value is too coarse for a test at the 5 % level to have power.
_MIN_DISTINCT_PERMUTATIONS = 200
# Above this many sampling units per group, the design is described as permuted within groups.
_PAIRED_UNITS_PER_GROUP = 1.5


@dataclass(frozen=True, eq=False)
class LabelPermutations:
    """Sets of permuted labels with their folds.

    Attributes
    ----------
    labels : ndarray of shape (n_label_sets, n_rows)
        The class codes of each label set.
    splits : list of (Folds, ndarray)
        Each distinct assignment of folds, with the indices of the label sets that use it.
    draw_indices : ndarray of shape (permutation_count + 1,)
        The label set of each draw. Draw 0 has the observed labels.
    min_p_value : float
        The smallest p-value that the design can attain.
    scheme : str
        A description of how the labels were permuted, for reports.
    """

    labels: Ints
    splits: list[tuple[Folds, Ints]]
    draw_indices: Ints
    min_p_value: float
    scheme: str


def has_enough_permutations(design: SampleDesign, folds: Folds) -> bool:
    """Return whether permuting only within `folds` gives at least `_MIN_DISTINCT_PERMUTATIONS` label sets."""
    blocks = _assign_blocks(design, _encode_fold_strata(folds))
    return _compute_log_permutation_count(design, blocks) >= math.log(_MIN_DISTINCT_PERMUTATIONS)


def permute_labels(
    design: SampleDesign, make_folds: Callable[[SampleDesign], Folds], permutation_count: int, rng: np.random.Generator
) -> LabelPermutations:
    """Return the observed labels and `permutation_count` random permutations, with their folds.

    Labels are permuted within the folds `make_folds(design)` if those allow enough permutations. Otherwise they are
    permuted across folds, and `make_folds` is called for each distinct label set.
    """
    folds = make_folds(design)
    keeps_folds = has_enough_permutations(design, folds)
    strata = _encode_fold_strata(folds) if keeps_folds else np.zeros_like(design.groups)
    blocks = _assign_blocks(design, strata)
    log_count = _compute_log_permutation_count(design, blocks)
    unit_labels = _permute_unit_labels(design, blocks, permutation_count, rng)
    if keeps_folds:
        draw_indices = np.arange(permutation_count + 1)
        labels = unit_labels.take(design.sampling_unit_ids, axis=1)
        splits = [(folds, draw_indices)]
    else:
        unit_labels, draw_indices = _deduplicate_draws(unit_labels, log_count, rng)
        labels = unit_labels.take(design.sampling_unit_ids, axis=1)
        permuted_designs = (SampleDesign(label_set.astype(np.intp), design.groups) for label_set in labels)
        splits = _group_equal_folds([make_folds(permuted_design) for permuted_design in permuted_designs])
    return LabelPermutations(
        labels=labels,
        splits=splits,
        draw_indices=draw_indices,
        min_p_value=math.exp(_compute_log_symmetry_count(design, blocks) - log_count),
        scheme=_describe_scheme(design, keeps_folds),
    )


def draw_permutations_within_strata(strata: Ints, permutation_count: int, rng: np.random.Generator) -> Ints:
    """Return indices of shape (permutation_count, len(strata)) that exchange entries only within `strata`."""
    shuffled_indices = np.argsort(strata + rng.random((permutation_count, len(strata))), axis=1)
    return shuffled_indices[:, np.argsort(np.argsort(strata, kind="stable"))]


def _encode_fold_strata(folds: Folds) -> Ints:
    """Return a code for each row's pair of outer and inner fold."""
    strata: Ints = folds.outer * (folds.inner.max() + 1) + folds.inner
    return strata


def _assign_blocks(design: SampleDesign, strata: Ints) -> Ints:
    """Return the exchangeability block of each sampling unit, given the stratum of each row.

    Within a stratum, each group with several classes is a block, and the single-class groups together form another.
    """
    unit_groups = design.groups[design.unit_first_rows]
    is_mixed = np.bincount(unit_groups)[unit_groups] > 1
    group_keys = np.where(is_mixed, unit_groups, -1)
    return encode_values(group_keys * (strata.max() + 1) + strata[design.unit_first_rows])


def _permute_unit_labels(design: SampleDesign, blocks: Ints, permutation_count: int, rng: np.random.Generator) -> Ints:
    """Return labels of shape (permutation_count + 1, n_units): those observed, then permutations within `blocks`."""
    observed = design.labels[design.unit_first_rows]
    unit_labels = np.tile(observed.astype(np.min_scalar_type(observed.max())), (permutation_count + 1, 1))
    block_boundaries = np.cumsum(np.bincount(blocks))[:-1]
    for units in np.split(np.argsort(blocks, kind="stable"), block_boundaries):
        unit_labels[1:, units] = rng.permuted(unit_labels[1:].take(units, axis=1), axis=1)
    return unit_labels


def _deduplicate_draws(unit_labels: Ints, log_count: float, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Return the distinct rows of `unit_labels`, and the index among them of each draw.

    If all exp(`log_count`) possible label sets occur, the draws are replaced by a cycle through them that starts
    with the observed labels. The p-value is then exact, to within one draw.
    """
    label_sets, draw_indices = np.unique(unit_labels, axis=0, return_inverse=True)
    draw_indices = draw_indices.ravel()
    if math.isclose(math.log(len(label_sets)), log_count):
        observed_index = draw_indices[0]
        other_indices = np.delete(np.arange(len(label_sets)), observed_index)
        draw_indices = np.resize(np.r_[observed_index, rng.permutation(other_indices)], len(unit_labels))
    return label_sets, draw_indices


def _group_equal_folds(folds_by_label_set: list[Folds]) -> list[tuple[Folds, Ints]]:
    """Return each distinct entry of `folds_by_label_set` with the indices at which it occurs."""
    indices_by_key: dict[bytes, list[int]] = {}
    for index, folds in enumerate(folds_by_label_set):
        key = folds.outer.tobytes() + folds.inner.tobytes()
        indices_by_key.setdefault(key, []).append(index)
    return [(folds_by_label_set[indices[0]], np.array(indices)) for indices in indices_by_key.values()]


def _describe_scheme(design: SampleDesign, keeps_folds: bool) -> str:
    """Return the value of `LabelPermutations.scheme` for `permute_labels`."""
    if len(design.unit_first_rows) > _PAIRED_UNITS_PER_GROUP * design.n_groups:
        return "within each group"
    if keeps_folds:
        return "between independent samples, within each fold"
    return "between independent samples, with new folds"


def _count_units(design: SampleDesign, blocks: Ints) -> Ints:
    """Return the number of sampling units in each block and class, of shape (n_blocks, n_classes)."""
    counts = np.zeros((blocks.max() + 1, design.n_classes), np.intp)
    np.add.at(counts, (blocks, design.labels[design.unit_first_rows]), 1)
    return counts


def _sum_log_factorials(counts: Ints) -> float:
    return math.fsum(math.lgamma(count + 1) for count in counts[counts > 1].tolist())


def _compute_log_permutation_count(design: SampleDesign, blocks: Ints) -> float:
    """Return the log of the number of distinct label sets, a product of one multinomial coefficient per block."""
    counts = _count_units(design, blocks)
    return _sum_log_factorials(counts.sum(axis=1)) - _sum_log_factorials(counts)


def _compute_log_symmetry_count(design: SampleDesign, blocks: Ints) -> float:
    """Return the log of the number of label sets that only rename classes, and so tie with the observed labels."""
    _, multiplicities = np.unique(_count_units(design, blocks), axis=1, return_counts=True)
    return _sum_log_factorials(multiplicities)
