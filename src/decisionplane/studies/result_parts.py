"""The parts of the result of a study. Arrays with one entry per row are in the order of the input rows."""

from dataclasses import dataclass
from typing import Literal

from decisionplane.metrics.classification import ConfusionMatrix
from decisionplane.metrics.rejection import RejectionCounts
from decisionplane.metrics.roc import ROCCurve
from decisionplane.model.predictors.base import PredictorPipeline
from decisionplane.separability.result import SeparabilityAnalysis
from decisionplane.studies.audit.batches import BatchAudit
from decisionplane.studies.audit.confounding import DesignAudit
from decisionplane.studies.diagnostics.pls_summary import PLSSummary
from decisionplane.studies.ranking import RankedCandidate
from decisionplane.studies.rejection import OutOfFoldDomainDistances
from decisionplane.utils.arrays import Floats, Ints, Labels

type Verdict = Literal["supported", "chance", "too_few_samples", "confounded", "not_reproduced"]


@dataclass(frozen=True, eq=False)
class StudyDesign:
    """The classes, groups and folds of a study, and the hashes of its data.

    Attributes
    ----------
    classes : ndarray of shape (n_classes,)
        The class labels.
    labels : ndarray of shape (n_rows,)
        The class of each row, as an index into `classes`.
    target : str or None
        The modelled class of a one-class study.
    groups : ndarray of shape (n_rows,)
        The name or number of the replicate group of each row.
    group_count : int
        The number of independent samples.
    grouping_description : str
        How the groups were determined.
    row_weights : ndarray of shape (n_rows,)
        Weights by which each independent sample counts once.
    fold_count : int
        The number of outer folds.
    fold_names : ndarray of shape (n_folds,)
        The name or number of each outer fold.
    data_hash : str
        The SHA-256 hash of the data as read.
    file_hash : str or None
        The SHA-256 hash of the data file, if there is one.
    """

    classes: Labels
    labels: Ints
    target: str | None
    groups: Labels
    group_count: int
    grouping_description: str
    row_weights: Floats
    fold_count: int
    fold_names: Labels
    data_hash: str
    file_hash: str | None


@dataclass(frozen=True, eq=False)
class StudySummary:
    """The verdict, and the performance in nested cross-validation without rejection.

    Attributes
    ----------
    verdict : {"supported", "chance", "too_few_samples", "confounded", "not_reproduced"}
        The conclusion of the study.
    confusion_matrix : ConfusionMatrix
        The counts of independent samples, averaged over the repeats.
    interval : tuple of (float, float)
        The 95 % interval of the balanced accuracy.
    unadjusted_accuracy : float
        The balanced accuracy without the weights that balance the classes over the factors of the audit.
    repeat_scores : ndarray of shape (n_repeats,)
        The balanced accuracy of each repeat.
    roc_curves : list of ROCCurve
        One curve for each class.
    rejected_by_class : dict of {str: float} or None
        In a one-class study, the fraction of each original class that was rejected.
    """

    verdict: Verdict
    confusion_matrix: ConfusionMatrix
    interval: tuple[float, float]
    unadjusted_accuracy: float
    repeat_scores: Floats
    roc_curves: list[ROCCurve]
    rejected_by_class: dict[str, float] | None


@dataclass(frozen=True, eq=False)
class SelectionResult:
    """The outcome of the comparison of candidates.

    Attributes
    ----------
    candidates : list of RankedCandidate
        Every candidate, the selected one first.
    method_scores : dict of {str: float}
        The nested balanced accuracy of each method, the best first.
    skipped_methods : dict of {str: str}
        The reason why each omitted method was not run.
    linear_accuracy : float or None
        The nested balanced accuracy of the linear candidates alone. None unless both kinds of candidate ran.
    kernel_accuracy : float or None
        The same for the nonlinear candidates.
    """

    candidates: list[RankedCandidate]
    method_scores: dict[str, float]
    skipped_methods: dict[str, str]
    linear_accuracy: float | None
    kernel_accuracy: float | None

    @property
    def best_candidate(self) -> RankedCandidate:
        """The first member of the final model."""
        return self.candidates[0]

    @property
    def members(self) -> list[RankedCandidate]:
        """The candidates that the final model averages."""
        return [candidate for candidate in self.candidates if candidate.in_model]


@dataclass(frozen=True, eq=False)
class SignificanceResult:
    """The permutation test and the audit of the design.

    Attributes
    ----------
    p_value : float
        The p-value of the permutation test.
    min_p_value : float
        The smallest p-value that the test can attain.
    statistic : float
        The balanced accuracy that the test obtained with the true labels.
    permutation_scores : ndarray of shape (n_permutations,)
        The balanced accuracy with each permutation of the labels.
    scheme : str
        How the labels were permuted.
    permuted_sample_count : int
        The number of groups, or of user-supplied folds, among which labels were permuted.
    batch_audit : BatchAudit or None
        The classes in each batch and the accuracy on left-out batches, if the user named batches.
    design_audit : DesignAudit
        The role of each column, and the tests of the classes beside each factor that could explain them.
    """

    p_value: float
    min_p_value: float
    statistic: float
    permutation_scores: Floats
    scheme: str
    permuted_sample_count: int
    batch_audit: BatchAudit | None
    design_audit: DesignAudit


@dataclass(frozen=True, eq=False)
class RejectionResult:
    """The effect of the dead zone and the applicability domain on the held-out samples.

    Attributes
    ----------
    counts : RejectionCounts
        The counts of accepted and rejected samples in each class.
    domain_distances : OutOfFoldDomainDistances
        The position of each row in a domain that was fitted without it.
    distance_scale : float
        The typical distance to the decision boundary in the final model.
    """

    counts: RejectionCounts
    domain_distances: OutOfFoldDomainDistances
    distance_scale: float


@dataclass(frozen=True, eq=False)
class StudyDiagnostics:
    """Analyses that affect neither the verdict nor the model.

    Attributes
    ----------
    separability : SeparabilityAnalysis or None
        The linear separability of all rows. None if the table is too large.
    chance_of_separation : float
        The probability that random labels are linearly separable on a table of this size and rank.
    optimistic_scores : dict of {str: float}
        The balanced accuracy under validation schemes that are not nested.
    pls_summary : PLSSummary or None
        PLS-DA after the selected recipe. None if PLS extracts no component.
    fold_pipelines : list of PredictorPipeline
        The final model refitted without each outer fold of the first repeat, where it is linear.
    """

    separability: SeparabilityAnalysis | None
    chance_of_separation: float
    optimistic_scores: dict[str, float]
    pls_summary: PLSSummary | None
    fold_pipelines: list[PredictorPipeline]
