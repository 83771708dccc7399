"""The study: nested validation of the whole procedure, a permutation test, the final model and the diagnostics."""

from dataclasses import replace
from typing import Any

from decisionplane.data.dataset import Dataset
from decisionplane.data.digests import compute_data_hash, compute_file_hash
from decisionplane.metrics.classification import compute_p_value
from decisionplane.metrics.rejection import RejectionCounts
from decisionplane.model.model import Model, generate_self_test_inputs
from decisionplane.model_selection.candidates.permutation_space import compute_permutation_scores
from decisionplane.parallel.context import RunContext
from decisionplane.preprocessing.fitting import fit_autoscale, impute_missing
from decisionplane.rejection.threshold import RejectionOptions
from decisionplane.separability.analysis.chance import chance_of_separation
from decisionplane.studies.audit.batches import audit_batches
from decisionplane.studies.audit.class_difference import ClassDifferenceTest
from decisionplane.studies.audit.confounding import audit_design
from decisionplane.studies.audit.structure import get_batch_name
from decisionplane.studies.audit.weights import compute_matching_weights
from decisionplane.studies.authenticity import score_accepted_samples
from decisionplane.studies.comparison import CandidateComparison, compare_candidates
from decisionplane.studies.diagnostics.optimism import compute_optimistic_scores
from decisionplane.studies.diagnostics.pls_summary import compute_pls_summary
from decisionplane.studies.diagnostics.separability import analyse_study_separability
from decisionplane.studies.diagnostics.warnings import collect_warnings
from decisionplane.studies.external_test import run_external_test
from decisionplane.studies.final_model import FinalModel, fit_final_model
from decisionplane.studies.inputs import StudyInputs, prepare_study_inputs
from decisionplane.studies.options import StudyOptions
from decisionplane.studies.performance import summarise_performance
from decisionplane.studies.ranking import compute_linear_and_kernel_scores, compute_method_scores, rank_candidates
from decisionplane.studies.rejection import (
    adapt_rejection_to_one_class,
    compute_typical_domain_distance,
)
from decisionplane.studies.result import BaseStudyResult
from decisionplane.studies.result_parts import (
    RejectionResult,
    SelectionResult,
    SignificanceResult,
    StudyDesign,
    StudyDiagnostics,
    StudySummary,
)
from decisionplane.studies.splits import ResamplingPlan
from decisionplane.studies.verdict import contradicts_study
from decisionplane.utils.arrays import Floats


def run_study(data: Dataset, options: StudyOptions, context: RunContext) -> BaseStudyResult:
    """Run a study of `data` on the executor of `context`, and return its result."""
    inputs = prepare_study_inputs(data, options)
    rejection_options = _resolve_rejection_options(inputs, options)
    comparison = compare_candidates(inputs, options, context)
    final_model = fit_final_model(comparison, rejection_options)

    significance = _test_significance(inputs, comparison, final_model)
    multipliers = compute_matching_weights(significance.design_audit.adjustments, inputs.row_order, inputs.design)
    summary = summarise_performance(inputs, comparison, final_model.out_of_fold, significance, multipliers)
    selection = _summarise_selection(comparison)
    rejection = _summarise_rejection(inputs, final_model, multipliers)
    metadata = _build_model_metadata(inputs, final_model, summary, selection, rejection, options.seed)
    model = _build_model(inputs, final_model, metadata)

    test = None
    if inputs.test_data:
        test = run_external_test(model, inputs.data, inputs.labels, inputs.structure, inputs.test_data)
        if summary.verdict == "supported" and contradicts_study(test, summary):
            summary = replace(summary, verdict="not_reproduced")
            model = replace(model, metadata={**metadata, "verdict": summary.verdict})
    grouping_warnings = [inputs.grouping.warning] if inputs.grouping.warning else []
    result = BaseStudyResult(
        data=inputs.data,
        options=options,
        model=model,
        design=_describe_design(inputs, comparison.resampling_plan),
        summary=summary,
        selection=selection,
        significance=significance,
        rejection=rejection,
        out_of_fold=final_model.out_of_fold.take_rows(inputs.inverse_row_order),
        test=test,
        unlabelled=model.assess(inputs.data.unlabelled) if inputs.data.unlabelled else None,
        diagnostics=_compute_diagnostics(inputs, comparison, final_model, selection, options.seed),
        warnings=(*grouping_warnings, *comparison.resampling_plan.warnings),
    )
    context.raise_if_cancelled()
    return replace(result, warnings=(*result.warnings, *collect_warnings(result)))


def _resolve_rejection_options(inputs: StudyInputs, options: StudyOptions) -> RejectionOptions:
    """Return the validated `max_error`, `dead_zone`, `priors` and `costs` of `options`."""
    class_sizes = inputs.design.class_unit_counts
    rejection_options = RejectionOptions.from_parameters(
        inputs.classes, class_sizes, options.max_error, options.dead_zone, options.priors, options.costs
    )
    if inputs.target is None:
        return rejection_options
    return adapt_rejection_to_one_class(rejection_options)


def _test_significance(
    inputs: StudyInputs, comparison: CandidateComparison, final_model: FinalModel
) -> SignificanceResult:
    """Run the permutation test, and repeat it beside each factor of the design that could explain the classes."""
    evaluator = comparison.evaluator
    permutation_space = comparison.search_plan.permutation_space
    permutation_design = comparison.resampling_plan.permutation_design
    label_permutations = comparison.resampling_plan.label_permutations
    # The first score is that of the true labels.
    scores = compute_permutation_scores(
        evaluator.X, permutation_space, permutation_design, label_permutations, evaluator.context, "Permutations"
    )
    p_value = compute_p_value(scores)
    design_audit = audit_design(
        inputs.structure,
        ClassDifferenceTest(inputs.audit_sample, comparison.leading_recipe),
        inputs.examined_factors,
        row_series=None if inputs.series is None else inputs.series[inputs.inverse_row_order],
        p_value=p_value,
        holds_out_series=comparison.resampling_plan.within_series_folds is not None,
    )
    batch_audit = None
    if inputs.data.batches is not None:
        batch_audit = audit_batches(
            evaluator,
            batch_labels=inputs.data.batches[inputs.row_order],
            member_indices=comparison.member_indices,
            rejection_threshold=final_model.rejection_threshold,
            p_within=design_audit.get_p_value(get_batch_name(inputs.data)),
        )
    return SignificanceResult(
        p_value=p_value,
        min_p_value=label_permutations.min_p_value,
        statistic=float(scores[0]),
        permutation_scores=scores[1:],
        scheme=label_permutations.scheme,
        permuted_sample_count=permutation_design.n_groups,
        batch_audit=batch_audit,
        design_audit=design_audit,
    )


def _summarise_selection(comparison: CandidateComparison) -> SelectionResult:
    """Rank the candidates and the methods."""
    search_space = comparison.search_plan.search_space
    linear_accuracy, kernel_accuracy = compute_linear_and_kernel_scores(comparison.cv_result)
    return SelectionResult(
        candidates=rank_candidates(search_space, comparison.cv_result, comparison.member_indices),
        method_scores=compute_method_scores(search_space, comparison.cv_result),
        skipped_methods=comparison.search_plan.skipped_methods,
        linear_accuracy=linear_accuracy,
        kernel_accuracy=kernel_accuracy,
    )


def _summarise_rejection(inputs: StudyInputs, final_model: FinalModel, multipliers: Floats) -> RejectionResult:
    """Count the accepted and rejected held-out samples, with the row weights scaled by `multipliers`."""
    design = inputs.design
    row_weights = design.row_weights * multipliers
    out_of_fold = final_model.out_of_fold
    counts = RejectionCounts.from_predictions(
        design.labels, out_of_fold.predicted_labels, out_of_fold.status_codes, row_weights, design.n_classes
    )
    return RejectionResult(
        counts=counts,
        domain_distances=final_model.domain_distances.take_rows(inputs.inverse_row_order),
        distance_scale=final_model.distance_scale,
    )


def _build_model_metadata(
    inputs: StudyInputs,
    final_model: FinalModel,
    summary: StudySummary,
    selection: SelectionResult,
    rejection: RejectionResult,
    seed: int,
) -> dict[str, Any]:
    """Return the record of the study that model.json stores."""
    domain_distance = final_model.domain_distances.relative_domain_distance
    metadata = {
        "method": selection.best_candidate.method,
        "setting": selection.best_candidate.setting,
        "recipe": selection.best_candidate.recipe,
        "verdict": summary.verdict,
        "balanced_accuracy": summary.confusion_matrix.balanced_accuracy,
        "interval": list(summary.interval),
        "seed": int(seed),
        "candidates_averaged": len(selection.members),
        "coverage": score_accepted_samples(rejection.counts, inputs.classes, inputs.target).coverage,
        "usual_reach": compute_typical_domain_distance(inputs.design, domain_distance),
    }
    optional_metadata = {
        "label": inputs.data.label_name,
        "substructure": inputs.data.options.get("substructure"),
        "target": inputs.target,
    }
    return metadata | {key: value for key, value in optional_metadata.items() if value}


def _build_model(inputs: StudyInputs, final_model: FinalModel, metadata: dict[str, Any]) -> Model:
    """Return the final predictor as a `Model`, with the schema of the training data and its self-test inputs."""
    data = inputs.data
    scaling = fit_autoscale(impute_missing(inputs.X))
    self_test_inputs = generate_self_test_inputs(scaling.centre, scaling.scale)
    schema = data.schema.fit_spectral_properties(data.X, data.axis)
    return Model(final_model.predictor, inputs.classes, data.feature_names, self_test_inputs, metadata, schema)


def _describe_design(inputs: StudyInputs, resampling_plan: ResamplingPlan) -> StudyDesign:
    """Return the classes, groups and folds, with rows in the input order."""
    grouping = inputs.grouping
    return StudyDesign(
        classes=inputs.classes,
        labels=inputs.labels,
        target=inputs.target,
        groups=grouping.codes + 1 if grouping.names is None else grouping.names,
        group_count=inputs.design.n_groups,
        grouping_description=grouping.description,
        row_weights=inputs.design.row_weights[inputs.inverse_row_order],
        fold_count=resampling_plan.fold_count,
        fold_names=resampling_plan.fold_names,
        data_hash=compute_data_hash(inputs.original_data),
        file_hash=compute_file_hash(inputs.original_data),
    )


def _compute_diagnostics(
    inputs: StudyInputs, comparison: CandidateComparison, final_model: FinalModel, selection: SelectionResult, seed: int
) -> StudyDiagnostics:
    """Run the analyses that accompany the verdict. Those that cross-validate use the folds of the first repeat."""
    outer_folds = final_model.out_of_fold.fold_indices[0]
    separability = analyse_study_separability(inputs.data, inputs.classes, inputs.labels, inputs.grouping.codes)
    rank = separability.rank if separability else inputs.X.shape[1]
    optimistic_scores = compute_optimistic_scores(
        comparison.evaluator,
        predictor=final_model.predictor,
        rejection_threshold=final_model.rejection_threshold,
        member_indices=comparison.member_indices,
        member_predictions=final_model.member_predictions,
        outer_folds=outer_folds,
        within_series_folds=comparison.resampling_plan.within_series_folds,
        seed=seed,
    )
    best_candidate = selection.best_candidate
    recipe = comparison.leading_recipe
    component_count = best_candidate.setting.get("n_components") if best_candidate.is_pls else None
    return StudyDiagnostics(
        separability=separability,
        chance_of_separation=chance_of_separation(len(inputs.design.unit_first_rows), rank + 1),
        optimistic_scores=optimistic_scores,
        pls_summary=compute_pls_summary(inputs.X, inputs.design, outer_folds, recipe, component_count),
        fold_pipelines=[
            predictions.linear_predictor
            for predictions in final_model.member_predictions
            if predictions.linear_predictor
        ],
    )
