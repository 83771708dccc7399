"""The permutation test of one estimator's cross-validated score."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from decisionplane.data.dataset import build_dataset, to_column
from decisionplane.data.labels import encode_classes
from decisionplane.estimators.pipelines import check_classifier, merge_non_target_classes
from decisionplane.metrics.classification import ConfusionMatrix, compute_p_value
from decisionplane.model_selection.held_out import HeldOutOutputs
from decisionplane.model_selection.scorers import compute_pooled_scores
from decisionplane.parallel.context import RunContext
from decisionplane.parallel.progress import show_progress_bar
from decisionplane.parallel.workers import LocalExecutor, resolve_worker_count
from decisionplane.resampling.design import SampleDesign, build_canonical_design, check_two_samples_per_class
from decisionplane.resampling.permutations import permute_labels
from decisionplane.resampling.replicates.grouping import resolve_groups
from decisionplane.resampling.splitters import build_fold_factory
from decisionplane.utils.arrays import Floats, Ints
from decisionplane.utils.parameters import check_integer
from decisionplane.utils.warnings import warn_caller

# A balanced accuracy this many standard errors below chance causes a warning.
_BELOW_CHANCE_STANDARD_ERRORS = 3.5


@dataclass(frozen=True, eq=False)
class PermutationTest:
    """The result of `permutation_test`.

    Attributes
    ----------
    score : float
        The cross-validated score with the true labels.
    p_value : float
        (1 + the number of permutation scores that are at least `score`) / (1 + `n_permutations`).
    permutation_scores : ndarray of shape (n_permutations,)
        The cross-validated score with each permutation of the labels.
    folds : ndarray of shape (n_samples,)
        The fold index of each row, as used with the true labels.
    groups : ndarray of shape (n_samples,)
        The replicate group index of each row.
    batched : bool
        Whether all permutations shared one factorisation per fold, so that the estimator was not refitted.
    """

    score: float
    p_value: float
    permutation_scores: Floats
    folds: Ints
    groups: Ints
    batched: bool

    def __repr__(self) -> str:
        return f"PermutationTest(score={self.score:.4g}, p_value={self.p_value:.4g})"


def permutation_test(
    estimator: Any,
    X: Any,
    y: Any,
    groups: Any = None,
    *,
    cv: Any = 5,
    scoring: Any = "balanced_accuracy",
    n_permutations: int = 999,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool = True,
) -> PermutationTest:
    """Test whether a classifier's cross-validated score exceeds its scores with permuted labels.

    A linear classifier of decisionplane that has a batched solver, alone or after unsupervised steps in a pipeline,
    is fitted to all permutations from one factorisation per fold. Any other classifier is refitted for each
    permutation.

    Parameters
    ----------
    estimator : classifier or Pipeline
        A scikit-learn compatible classifier. It is not modified.
    X : array-like of shape (n_samples, n_features)
        The feature values.
    y : array-like of shape (n_samples,)
        The class labels. If `estimator` has a `target`, the other classes count as one.
    groups : array-like of shape (n_samples,), "none" or None, default=None
        Replicate groups, each of which stays in one fold and is permuted as a unit. None detects replicates in the
        data, and "none" treats the rows as independent. They are passed on if `estimator` or its last step takes them.
    cv : int, array-like of shape (n_samples,), splitter or list of (train, test), default=5
        A number of stratified folds, the fold of each row, a scikit-learn splitter, or a list of splits.
    scoring : str or callable, default="balanced_accuracy"
        A scikit-learn scorer or its name. It is applied once to the pooled held-out predictions, in which each
        replicate group has a total weight of one.
    n_permutations : int, default=999
        The number of label permutations.
    seed : int, default=0
        The random seed for the folds and the permutations.
    n_jobs : int or None, default=None
        The number of cores to use; -1 uses all. None chooses by the size of the data.
    progress : bool, default=True
        Whether a progress bar may be shown.

    Returns
    -------
    result : PermutationTest
        The score, its p-value and the scores of the permutations.

    Warns
    -----
    UserWarning
        If `cv` splits detected replicates, or if the balanced accuracy is far below chance.
    """
    permutation_count = check_integer("n_permutations", n_permutations, 1)
    rng = np.random.default_rng(check_integer("seed", seed, 0))
    check_classifier(estimator)
    data = build_dataset(X, y)
    data.check_values()
    y = to_column(y, "y", len(data.X))
    _, original_labels = encode_classes(y)
    grouping = resolve_groups(data, original_labels, groups)
    classes, labels = encode_classes(merge_non_target_classes(estimator, y))
    row_order, design = build_canonical_design(data.X, labels, grouping.codes)
    check_two_samples_per_class(design, classes)
    X_sorted = data.X[row_order]

    make_folds = build_fold_factory(cv, design, row_order, data.X, grouping.codes, rng)
    fold_ids = make_folds(design).outer[np.argsort(row_order)]
    if message := grouping.check_folds(fold_ids):
        warn_caller(message)
    label_permutations = permute_labels(design, make_folds, permutation_count, rng)

    with show_progress_bar(enabled=progress) as on_progress:
        outputs = HeldOutOutputs(
            estimator,
            X,
            X_sorted=X_sorted,
            row_order=row_order,
            design=design,
            classes=classes,
            label_permutations=label_permutations,
            context=RunContext(LocalExecutor(resolve_worker_count(n_jobs, X_sorted)), on_progress),
        )
        distinct_scores = compute_pooled_scores(
            scoring, estimator, X_sorted, classes, design, labels=label_permutations.labels, get_outputs=outputs
        )
    # The first draw is the true labels.
    scores = distinct_scores[label_permutations.draw_indices]
    predictions = outputs.outputs_by_method.get("predict")
    if predictions is not None and _is_far_below_chance(design, predictions[label_permutations.draw_indices[0]]):
        warn_caller(
            "The score is far below chance. Folds whose class proportions differ, such as leave-one-out, can "
            "cause that; try stratified folds."
        )
    return PermutationTest(
        score=float(scores[0]),
        p_value=compute_p_value(scores),
        permutation_scores=scores[1:],
        folds=fold_ids,
        groups=grouping.codes,
        batched=outputs.is_fully_batched,
    )


def _is_far_below_chance(design: SampleDesign, predicted_labels: Ints) -> bool:
    """Return whether the balanced accuracy is over `_BELOW_CHANCE_STANDARD_ERRORS` standard errors below chance."""
    confusion = ConfusionMatrix.from_predictions(design.labels, predicted_labels, design.row_weights, design.n_classes)
    chance = 1 / design.n_classes
    standard_error = np.sqrt(chance * (1 - chance) / confusion.effective_sample_size)
    return bool(confusion.balanced_accuracy < chance - _BELOW_CHANCE_STANDARD_ERRORS * standard_error)
