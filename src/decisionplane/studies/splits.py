"""The folds and label permutations of a study."""

from dataclasses import dataclass, replace

import numpy as np

from decisionplane.exceptions import InputError
from decisionplane.resampling.design import SampleDesign
from decisionplane.resampling.folds import (
    DEFAULT_FOLD_COUNT,
    Folds,
    add_inner_folds,
    assign_block_folds,
    assign_folds,
    count_split_groups,
    encode_user_folds,
    resolve_fold_count,
)
from decisionplane.resampling.permutations import LabelPermutations, has_enough_permutations, permute_labels
from decisionplane.utils.arrays import Ints, Labels, encode_values
from decisionplane.utils.formatting import format_list

# Counts of independent samples, above which less resampling is done by default.
_MAX_SMALL_STUDY_SIZE = 300
_MAX_MEDIUM_STUDY_SIZE = 2000


@dataclass(frozen=True, eq=False)
class ResamplingPlan:
    """The folds of each repeat, and the label permutations with the design whose groups they permute.

    If the folds keep analogue series whole, `within_series_folds` are outer folds that keep only the compounds whole.
    """

    folds_by_repeat: list[Folds]
    label_permutations: LabelPermutations
    permutation_design: SampleDesign
    fold_names: Labels
    warnings: tuple[str, ...] = ()
    within_series_folds: Ints | None = None

    @property
    def fold_count(self) -> int:
        """The number of outer folds in each repeat."""
        return self.folds_by_repeat[0].fold_count


def get_default_repeat_count(independent_sample_count: int) -> int:
    """Return the number of cross-validation repeats for a study of this size."""
    if independent_sample_count <= _MAX_SMALL_STUDY_SIZE:
        return 5
    if independent_sample_count <= _MAX_MEDIUM_STUDY_SIZE:
        return 3
    return 1


def get_default_permutation_count(independent_sample_count: int) -> int:
    """Return the number of label permutations for a study of this size."""
    return 999 if independent_sample_count <= _MAX_MEDIUM_STUDY_SIZE else 99


def plan_stratified_resampling(
    design: SampleDesign, requested_fold_count: int | None, repeat_count: int, permutation_count: int, seed: int
) -> ResamplingPlan:
    """Return a plan with stratified folds for each repeat. The permutation test uses the group order of the first."""
    fold_count = resolve_fold_count(design, requested_fold_count)
    fold_rng, label_rng = np.random.default_rng(seed).spawn(2)
    group_orders = [fold_rng.permutation(design.n_groups) for _ in range(repeat_count)]

    def make_folds(fold_design: SampleDesign, group_order: Ints = group_orders[0]) -> Folds:
        outer_folds = assign_folds(fold_design, fold_count, group_order)
        return add_inner_folds(outer_folds, fold_design, group_order)

    warnings = []
    if requested_fold_count and fold_count < requested_fold_count:
        warnings.append(
            f"{fold_count} folds were used, not {requested_fold_count}: "
            f"the smallest class has {fold_count} independent samples."
        )
    return ResamplingPlan(
        label_permutations=permute_labels(design, make_folds, permutation_count, label_rng),
        folds_by_repeat=[make_folds(design, group_order) for group_order in group_orders],
        permutation_design=design,
        fold_names=np.arange(1, fold_count + 1),
        warnings=tuple(warnings),
    )


def hold_out_series(plan: ResamplingPlan, design: SampleDesign, series: Ints, seed: int) -> ResamplingPlan:
    """Return `plan` with validation folds that keep each analogue series whole, or `plan` if there are none such."""
    rng = np.random.default_rng([seed, 2])
    series_design = SampleDesign(design.labels, series)
    folds_by_repeat = []
    for _ in plan.folds_by_repeat:
        outer_folds = assign_block_folds(design, series, plan.fold_count, rng)
        if outer_folds is None:
            return plan
        folds_by_repeat.append(add_inner_folds(outer_folds, series_design, rng.permutation(series_design.n_groups)))
    return replace(plan, folds_by_repeat=folds_by_repeat, within_series_folds=plan.folds_by_repeat[0].outer)


def plan_user_fold_resampling(
    design: SampleDesign,
    fold_labels: Labels,
    classes: Labels,
    leakage_warning: str | None,
    permutation_count: int,
    seed: int,
) -> ResamplingPlan:
    """Return a plan with one repeat, whose outer folds are `fold_labels`.

    If these folds cannot support a valid permutation test, the test uses stratified folds instead.
    `leakage_warning` is the warning that the folds split replicates, or None if they do not.
    """
    outer_folds = encode_user_folds(fold_labels)
    fold_names = np.unique(fold_labels)
    rng = np.random.default_rng(seed)
    folds = add_inner_folds(outer_folds, design, rng.permutation(design.n_groups))
    design_by_fold = SampleDesign(design.labels, encode_values(outer_folds))
    is_in_one_fold = design_by_fold.class_unit_counts == 1
    if is_in_one_fold.any():
        raise InputError(
            f"All of class {format_list(classes[is_in_one_fold])} lies in one of your folds, so it would never be "
            "trained on when it is tested. Spread each class over two folds or more.",
            parameter="folds",
        )
    if not leakage_warning and has_enough_permutations(design, folds):
        label_permutations = permute_labels(design, lambda _: folds, permutation_count, rng)
        return ResamplingPlan([folds], label_permutations, design, fold_names)

    # Folds that mostly hold one class each are the user's independent samples: batches, or specimens.
    permutes_folds = not leakage_warning and 2 * count_split_groups(design.labels, outer_folds) <= folds.fold_count
    permutation_design = design_by_fold if permutes_folds else design
    stratified_plan = plan_stratified_resampling(
        permutation_design, DEFAULT_FOLD_COUNT, repeat_count=1, permutation_count=permutation_count, seed=seed
    )
    scheme = f"{stratified_plan.label_permutations.scheme}, on stratified folds of its own"
    if permutes_folds and folds.fold_count < design.n_groups:
        scheme = f"your folds taken as samples; {scheme}"
    return ResamplingPlan(
        folds_by_repeat=[folds],
        label_permutations=replace(stratified_plan.label_permutations, scheme=scheme),
        permutation_design=permutation_design,
        fold_names=fold_names,
        warnings=(leakage_warning,) if leakage_warning else (),
    )
