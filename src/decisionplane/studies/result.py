"""The result of a study: its parts, and the values of results.json as properties."""

from dataclasses import dataclass
from typing import Any

from decisionplane.data.dataset import Dataset
from decisionplane.model.assessment import Assessment
from decisionplane.model.model import Model
from decisionplane.model.predictors.base import PredictorPipeline
from decisionplane.model.predictors.reject_option import RejectOptionPredictor
from decisionplane.separability.result import SeparabilityAnalysis
from decisionplane.studies.audit.batches import BatchAudit
from decisionplane.studies.audit.findings import AuditFinding
from decisionplane.studies.authenticity import score_accepted_samples
from decisionplane.studies.external_test import ExternalTestResult
from decisionplane.studies.options import StudyOptions
from decisionplane.studies.ranking import RankedCandidate
from decisionplane.studies.rejection import OutOfFoldPredictions
from decisionplane.studies.result_parts import (
    RejectionResult,
    SelectionResult,
    SignificanceResult,
    StudyDesign,
    StudyDiagnostics,
    StudySummary,
    Verdict,
)
from decisionplane.utils.arrays import Floats, Labels


@dataclass(frozen=True, eq=False, repr=False)
class BaseStudyResult:
    """The values of a study. `decisionplane.StudyResult` documents the fields, and adds rendering and saving."""

    data: Dataset
    options: StudyOptions
    model: Model
    design: StudyDesign
    summary: StudySummary
    selection: SelectionResult
    significance: SignificanceResult
    rejection: RejectionResult
    diagnostics: StudyDiagnostics
    out_of_fold: OutOfFoldPredictions
    test: ExternalTestResult | None
    unlabelled: Assessment | None
    warnings: tuple[str, ...]

    @property
    def verdict(self) -> Verdict:
        """The conclusion: "supported", "chance", "too_few_samples", "confounded" or "not_reproduced"."""
        return self.summary.verdict

    @property
    def balanced_accuracy(self) -> float:
        """The mean sensitivity over the classes in nested cross-validation, without rejection."""
        return self.summary.confusion_matrix.balanced_accuracy

    @property
    def interval(self) -> tuple[float, float]:
        """The 95 % interval of `balanced_accuracy`."""
        return self.summary.interval

    @property
    def chance_level(self) -> float:
        """The expected balanced accuracy of random predictions."""
        return 1 / len(self.classes)

    @property
    def repeat_scores(self) -> Floats:
        """The balanced accuracy of each repeat, of shape (n_repeats,)."""
        return self.summary.repeat_scores

    @property
    def mcc(self) -> float:
        """The Matthews correlation coefficient."""
        return self.summary.confusion_matrix.mcc

    @property
    def auc(self) -> float:
        """The area under the ROC curve, averaged over the classes."""
        return sum(curve.area for curve in self.summary.roc_curves) / len(self.summary.roc_curves)

    @property
    def target(self) -> str | None:
        """The modelled class of a one-class study; otherwise None."""
        return self.design.target

    @property
    def sensitivity(self) -> float | None:
        """The fraction of the samples of `target` that were accepted; None without a target."""
        if self.target is None:
            return None
        return float(self.summary.confusion_matrix.sensitivity[self.classes == self.target][0])

    @property
    def specificity(self) -> float | None:
        """The fraction of the samples outside `target` that were rejected; None without a target."""
        if self.target is None:
            return None
        return float(self.summary.confusion_matrix.sensitivity[self.classes != self.target][0])

    @property
    def rejected_by_class(self) -> dict[str, float] | None:
        """The fraction of each original class that was rejected; None without a target."""
        return self.summary.rejected_by_class

    @property
    def samples(self) -> int:
        """The number of rows."""
        return len(self.data.X)

    @property
    def independent_samples(self) -> int:
        """The number of replicate groups."""
        return self.design.group_count

    @property
    def features(self) -> int:
        """The number of features."""
        return int(self.data.X.shape[1])

    @property
    def samples_per_feature(self) -> float:
        """`independent_samples` divided by `features`."""
        return self.independent_samples / self.features

    @property
    def classes(self) -> Labels:
        """The class labels, of shape (n_classes,)."""
        return self.design.classes

    @property
    def grouping(self) -> str:
        """A description of how the replicate groups were determined."""
        return self.design.grouping_description

    @property
    def data_hash(self) -> str:
        """The SHA-256 hash of the data as read."""
        return self.design.data_hash

    @property
    def file_hash(self) -> str | None:
        """The SHA-256 hash of the data file; None if there is no file."""
        return self.design.file_hash

    @property
    def folds(self) -> int:
        """The number of outer folds."""
        return self.design.fold_count

    @property
    def repeats(self) -> int:
        """The number of repeats of the cross-validation."""
        return len(self.repeat_scores)

    @property
    def seed(self) -> int:
        """The seed of the folds and the permutations."""
        return int(self.options.seed)

    @property
    def method(self) -> str:
        """The method of the selected candidate."""
        return self.selection.best_candidate.method

    @property
    def setting(self) -> dict[str, Any]:
        """The hyperparameters of the selected candidate."""
        return self.selection.best_candidate.setting

    @property
    def recipe(self) -> str:
        """The preprocessing recipe of the selected candidate."""
        return self.selection.best_candidate.recipe

    @property
    def candidates(self) -> list[RankedCandidate]:
        """Every candidate with its scores on the outer folds, the selected one first."""
        return self.selection.candidates

    @property
    def methods(self) -> dict[str, float]:
        """The nested balanced accuracy of each method, the best first."""
        return self.selection.method_scores

    @property
    def skipped(self) -> dict[str, str]:
        """The reason why each omitted method was not run."""
        return self.selection.skipped_methods

    @property
    def plane_accuracy(self) -> float | None:
        """The nested balanced accuracy of the linear candidates alone; None unless nonlinear ones also ran."""
        return self.selection.linear_accuracy

    @property
    def kernel_accuracy(self) -> float | None:
        """The nested balanced accuracy of the nonlinear candidates alone; None unless linear ones also ran."""
        return self.selection.kernel_accuracy

    @property
    def p_value(self) -> float:
        """The p-value of the permutation test."""
        return self.significance.p_value

    @property
    def permutations(self) -> int:
        """The number of label permutations."""
        return len(self.significance.permutation_scores)

    @property
    def permutation_statistic(self) -> float:
        """The balanced accuracy that the permutation test obtained with the true labels."""
        return self.significance.statistic

    @property
    def permutation_scheme(self) -> str:
        """A description of how the labels were permuted."""
        return self.significance.scheme

    @property
    def audit(self) -> list[AuditFinding]:
        """The `column`, `role`, `action` and `p_value` of each factor of the design that was examined."""
        return self.significance.design_audit.findings

    @property
    def unadjusted_accuracy(self) -> float:
        """`balanced_accuracy` without the weights that balance the classes over the factors of the audit."""
        return self.summary.unadjusted_accuracy

    @property
    def batches(self) -> BatchAudit | None:
        """The test for confounding with the batches; None without batches."""
        return self.significance.batch_audit

    @property
    def coverage(self) -> float:
        """The fraction of the held-out samples that were accepted."""
        return score_accepted_samples(self.rejection.counts, self.classes, self.target).coverage

    @property
    def accepted_accuracy(self) -> float:
        """The balanced accuracy among the accepted held-out samples; NaN in a one-class study."""
        return score_accepted_samples(self.rejection.counts, self.classes, self.target).balanced_accuracy

    @property
    def dead_zone(self) -> float:
        """The distance to the decision boundary below which the model rejects a sample."""
        return self.reject_option_predictor.width

    @property
    def separability(self) -> SeparabilityAnalysis | None:
        """The linear separability of all rows; None if the table is too large."""
        return self.diagnostics.separability

    @property
    def chance_of_separation(self) -> float:
        """The probability that random labels are linearly separable on a table of this size and rank."""
        return self.diagnostics.chance_of_separation

    @property
    def other_scores(self) -> dict[str, float]:
        """The "training", "grouped" and any "ungrouped" and "within_series" accuracies, which are not nested."""
        return self.diagnostics.optimistic_scores

    @property
    def r2y(self) -> float | None:
        """R2Y of PLS-DA after the selected recipe; None in a one-class study, or if PLS extracts no component."""
        pls_summary = self.diagnostics.pls_summary
        return float(pls_summary.r2y[pls_summary.component_count - 1]) if pls_summary and self.target is None else None

    @property
    def q2(self) -> float | None:
        """Q2 of PLS-DA after the selected recipe; None in a one-class study, or if PLS extracts no component."""
        pls_summary = self.diagnostics.pls_summary
        return float(pls_summary.q2[pls_summary.component_count - 1]) if pls_summary and self.target is None else None

    @property
    def linear(self) -> bool:
        """Whether the model is linear after its preprocessing, or a sum of such models."""
        return self.reject_option_predictor.is_linear

    @property
    def reject_option_predictor(self) -> RejectOptionPredictor:
        """The predictor of `model`, with its dead zone and applicability domain."""
        assert isinstance(self.model.rule, RejectOptionPredictor)
        return self.model.rule

    @property
    def pipeline(self) -> PredictorPipeline:
        """The predictor of `model`, without its dead zone and applicability domain."""
        assert isinstance(self.reject_option_predictor.predictor, PredictorPipeline)
        return self.reject_option_predictor.predictor
