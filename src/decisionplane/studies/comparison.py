"""Comparison of the candidates of a study by nested cross-validation."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np

from decisionplane.data.dataset import to_column
from decisionplane.exceptions import InputError
from decisionplane.model_selection.candidates.search_plan import SearchPlan, SearchPlanner
from decisionplane.model_selection.nested_cv import NestedCVResult, run_nested_cv
from decisionplane.model_selection.out_of_fold import FoldEvaluator
from decisionplane.parallel.context import RunContext
from decisionplane.preprocessing.recipe import Recipe
from decisionplane.resampling.folds import encode_user_folds
from decisionplane.studies.inputs import StudyInputs
from decisionplane.studies.options import StudyOptions
from decisionplane.studies.ranking import select_ensemble_members
from decisionplane.studies.splits import (
    ResamplingPlan,
    get_default_permutation_count,
    get_default_repeat_count,
    hold_out_series,
    plan_stratified_resampling,
    plan_user_fold_resampling,
)


@dataclass(frozen=True, eq=False)
class CandidateComparison:
    """The candidates, folds and scores of a study. The final model averages the candidates in `member_indices`."""

    search_plan: SearchPlan
    resampling_plan: ResamplingPlan
    cv_result: NestedCVResult
    member_indices: list[int]
    evaluator: FoldEvaluator

    @property
    def leading_recipe(self) -> Recipe:
        """The recipe of the first member of the final model."""
        return self.search_plan.search_space.candidates[self.member_indices[0]].recipe


def compare_candidates(inputs: StudyInputs, options: StudyOptions, context: RunContext) -> CandidateComparison:
    """Plan the candidates and the folds, run the nested cross-validation, and select the ensemble members."""
    X, design = inputs.X, inputs.design
    planner = SearchPlanner(X, design, inputs.data.feature_names, inputs.classes, options.recipe, inputs.target)
    search_plan = planner.build_plan(inputs.method)
    search_space = search_plan.search_space
    permutation_count = options.permutations or _choose_permutation_count(search_plan, design.n_groups)
    resampling_plan = _plan_resampling(inputs, options, permutation_count)

    splits = [(folds, np.array([repeat])) for repeat, folds in enumerate(resampling_plan.folds_by_repeat)]
    labels_by_repeat = np.tile(design.labels.astype(np.int16), (len(splits), 1))
    cv_result = run_nested_cv(X, search_space, design, labels_by_repeat, splits, context=context, stage="Validation")
    member_indices = select_ensemble_members(
        search_space, cv_result.outer_cv_scores, row_count=len(X), allow_averaging=search_plan.uses_ensemble
    )
    return CandidateComparison(
        search_plan=search_plan,
        resampling_plan=resampling_plan,
        cv_result=cv_result,
        member_indices=member_indices,
        evaluator=FoldEvaluator(X, design, search_space, context),
    )


def _choose_permutation_count(search_plan: SearchPlan, independent_sample_count: int) -> int:
    """Return the default number of permutations, reduced to the limit of `search_plan` if it has one."""
    permutation_count = get_default_permutation_count(independent_sample_count)
    if search_plan.max_permutation_count:
        return min(permutation_count, search_plan.max_permutation_count)
    return permutation_count


def _plan_resampling(inputs: StudyInputs, options: StudyOptions, permutation_count: int) -> ResamplingPlan:
    """Return a plan with the user's fold of each row if there is one, and otherwise with stratified folds."""
    design = inputs.design
    folds = inputs.data.folds if options.folds is None else options.folds
    if folds is None or isinstance(folds, Integral):
        fold_count = None if folds is None else int(folds)
        repeat_count = options.repeats or get_default_repeat_count(design.n_groups)
        plan = plan_stratified_resampling(design, fold_count, repeat_count, permutation_count, options.seed)
        return plan if inputs.series is None else hold_out_series(plan, design, inputs.series, options.seed)
    if options.repeats not in {None, 1}:
        raise InputError(
            f"repeats must be 1 with your own folds, which cannot be repeated; got {options.repeats!r}. "
            "Leave out `repeats`, or give a number of folds.",
            parameter="repeats",
        )
    fold_labels = to_column(folds, "folds", len(inputs.X))
    leakage_warning = inputs.grouping.check_folds(encode_user_folds(fold_labels))
    return plan_user_fold_resampling(
        design,
        fold_labels=fold_labels[inputs.row_order],
        classes=inputs.classes,
        leakage_warning=leakage_warning,
        permutation_count=permutation_count,
        seed=options.seed,
    )
