"""Classification metrics and intervals from pooled held-out predictions, with each sampling unit counted once."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from decisionplane.resampling.design import SampleDesign
from decisionplane.utils.arrays import Floats, Ints, safe_divide

SIGNIFICANCE_LEVEL = 0.05
_Z_95 = NormalDist().inv_cdf(0.975)
# Below these limits, a weighted count or the relative denominator of the MCC is rounding error.
_MIN_SAMPLE_SIZE = 1e-9
_MIN_MCC_DENOMINATOR = 1e-7
_SCORE_DECIMALS = 13
_TIE_TOLERANCE = 1e-9
_MAX_VARIANCE_INFLATION = 5


@dataclass(frozen=True, eq=False)
class ConfusionMatrix:
    """A weighted confusion matrix and the metrics derived from it. An undefined metric is NaN.

    Attributes
    ----------
    counts : ndarray of shape (n_classes, n_classes)
        The total weight for each true class (row) and predicted class (column).
    variance_inflation : float, default=1.0
        The factor by which dependence or unequal weights raise the variance of the rates, which widens their intervals.
    """

    counts: Floats
    variance_inflation: float = 1.0

    @classmethod
    def from_predictions(cls, labels: Ints, predicted: Ints, weights: Floats, n_classes: int) -> ConfusionMatrix:
        """Return the confusion matrix of the class codes `predicted`, averaged over any repeats.

        Parameters
        ----------
        labels : ndarray of shape (n_rows,)
            The true class codes.
        predicted : ndarray of shape (n_rows,) or (n_repeats, n_rows)
            The predicted class codes.
        weights : ndarray of shape (n_rows,)
            The weight of each row.
        n_classes : int
            The number of classes.

        Returns
        -------
        confusion_matrix : ConfusionMatrix
        """
        cell_indices = np.atleast_2d(labels * n_classes + predicted)
        repeat_count = len(cell_indices)
        totals = np.bincount(cell_indices.ravel(), np.tile(weights, repeat_count), minlength=n_classes**2)
        return cls(totals.reshape(n_classes, n_classes) / repeat_count)

    @property
    def class_sizes(self) -> Floats:
        """The total weight of each true class."""
        class_sizes: Floats = self.counts.sum(axis=1)
        return class_sizes

    @property
    def sensitivity(self) -> Floats:
        """For each class, the fraction of its samples that are predicted as that class."""
        return safe_divide(self.counts.diagonal(), self.class_sizes, np.nan)

    @property
    def precision(self) -> Floats:
        """For each class, the fraction of its predictions that are correct."""
        return safe_divide(self.counts.diagonal(), self.counts.sum(axis=0), np.nan)

    @property
    def specificity(self) -> Floats:
        """For each class, the fraction of the other classes' samples that are not predicted as that class."""
        false_positives = self.counts.sum(axis=0) - self.counts.diagonal()
        return 1 - safe_divide(false_positives, self._negative_counts, np.nan)

    @property
    def accuracy(self) -> float:
        """The fraction of all samples that are predicted correctly."""
        return float(safe_divide(self.counts.trace(), self.counts.sum(), np.nan))

    @property
    def balanced_accuracy(self) -> float:
        """The mean sensitivity of the classes that are present."""
        return float(np.nanmean(self.sensitivity)) if self.counts.any() else np.nan

    @property
    def mcc(self) -> float:
        """The Matthews correlation coefficient, in Gorodkin's extension to several classes."""
        true_totals = self.class_sizes
        predicted_totals = self.counts.sum(axis=0)
        total = self.counts.sum()
        covariance = self.counts.trace() * total - true_totals @ predicted_totals
        true_variance = total**2 - true_totals @ true_totals
        predicted_variance = total**2 - predicted_totals @ predicted_totals
        denominator = np.sqrt(max(true_variance * predicted_variance, 0))
        if denominator > _MIN_MCC_DENOMINATOR * total**2:
            return float(covariance / denominator)
        return np.nan

    @property
    def confidence_intervals(self) -> Floats:
        """The 95 % Wilson intervals, indexed by class, then sensitivity or specificity, then lower or upper limit."""
        sensitivity_intervals = _compute_wilson_intervals(self.sensitivity, self.class_sizes / self.variance_inflation)
        specificity_intervals = _compute_wilson_intervals(
            self.specificity, self._negative_counts / self.variance_inflation
        )
        return np.array([sensitivity_intervals, specificity_intervals]).swapaxes(0, 1)

    @property
    def effective_sample_size(self) -> float:
        """The number of samples at which an unweighted accuracy has the variance of the balanced accuracy."""
        sizes = self.class_sizes[self.class_sizes > 0]
        return float(len(sizes) ** 2 / (1 / sizes).sum() / self.variance_inflation)

    @property
    def _negative_counts(self) -> Floats:
        """For each class, the total weight of the other classes."""
        negative_counts: Floats = self.class_sizes.sum() - self.class_sizes
        return negative_counts


def round_scores(scores: Floats) -> Floats:
    """Return `scores` without the rounding error of summed weights, so that a perfect score is exactly 1."""
    return scores.round(_SCORE_DECIMALS)


def compute_wilson_interval(proportion: float, sample_size: float) -> tuple[float, float]:
    """Return the 95 % Wilson score interval for a `proportion` observed in `sample_size` samples."""
    shrinkage = _Z_95**2 / sample_size
    centre = proportion + shrinkage / 2
    half_width = np.sqrt(max(shrinkage * proportion * (1 - proportion), 0) + shrinkage**2 / 4)
    lower = float(centre - half_width) / (1 + shrinkage)
    upper = float(centre + half_width) / (1 + shrinkage)
    return max(0.0, min(proportion, lower)), min(1.0, max(proportion, upper))


def widen_for_small_classes(interval: tuple[float, float], confusion_matrix: ConfusionMatrix) -> tuple[float, float]:
    """Return `interval` of the balanced accuracy, widened so that any one sensitivity can reach its own limits.

    An interval around the pooled score assumes one error rate for all classes. It is too narrow if large classes are
    nearly always right, and a small one may not be.
    """
    is_present = confusion_matrix.class_sizes > _MIN_SAMPLE_SIZE
    limits = confusion_matrix.confidence_intervals[is_present, 0]
    shifts = (limits - confusion_matrix.sensitivity[is_present, None]) / is_present.sum()
    scores = np.clip(confusion_matrix.balanced_accuracy + shifts, 0, 1)
    return min(interval[0], float(scores.min())), max(interval[1], float(scores.max()))


def _compute_wilson_intervals(proportions: Floats, sample_sizes: Floats) -> list[tuple[float, float]]:
    """Return the Wilson interval of each proportion, or NaN limits where its sample size is zero."""
    return [
        compute_wilson_interval(proportion, sample_size) if sample_size > _MIN_SAMPLE_SIZE else (np.nan, np.nan)
        for proportion, sample_size in zip(proportions, sample_sizes, strict=True)
    ]


def estimate_variance_inflation(
    design: SampleDesign, predicted: Ints, outer_folds: Ints, inner_scores: Floats, confusion_matrix: ConfusionMatrix
) -> float:
    """Return the factor by which the variance of a nested balanced accuracy exceeds that of independent predictions.

    Folds share training rows, so their errors are correlated and the Wilson interval is too narrow. Following Bates,
    Hastie and Tibshirani, the factor is estimated from the squared difference between each fold's inner and outer
    score, minus the sampling variance of the outer score.

    Parameters
    ----------
    design : SampleDesign
    predicted, outer_folds : ndarray of shape (n_repeats, n_rows)
        The held-out prediction and the outer fold of each row.
    inner_scores : ndarray of shape (n_repeats, n_folds)
        The inner cross-validation score of each outer fold.
    confusion_matrix : ConfusionMatrix
        The confusion matrix of `predicted`.
    """
    score = confusion_matrix.balanced_accuracy
    sample_size = confusion_matrix.effective_sample_size
    fold_count = inner_scores.shape[1]
    unit_weights = design.class_weights[design.labels[design.unit_first_rows]]
    unit_folds = outer_folds[:, design.unit_first_rows]
    score_differences = []
    sampling_variances = []
    for repeat_predicted, folds, repeat_inner_scores in zip(predicted, unit_folds, inner_scores, strict=True):
        is_correct = repeat_predicted == design.labels
        unit_accuracies = np.bincount(design.sampling_unit_ids, is_correct * design.row_weights)
        fold_weights = np.bincount(folds, unit_weights, minlength=fold_count)
        correct_weights = np.bincount(folds, unit_weights * unit_accuracies, minlength=fold_count)
        score_differences.append(repeat_inner_scores - safe_divide(correct_weights, fold_weights, np.nan))
        squared_errors = np.bincount(folds, (unit_weights * (unit_accuracies - score)) ** 2, minlength=fold_count)
        sampling_variances.append(safe_divide(squared_errors, fold_weights**2))
    is_defined = ~np.isnan(score_differences)
    binomial_variance = score * (1 - score) / (sample_size * (fold_count - 1) / fold_count)
    if binomial_variance <= 0 or not is_defined.any():
        return 1.0
    estimated_variance = (np.square(score_differences) - sampling_variances)[is_defined].mean()
    return float(np.clip(estimated_variance / binomial_variance, 1, min(fold_count, _MAX_VARIANCE_INFLATION)))


def compute_design_effect(design: SampleDesign, predicted: Ints, multipliers: Floats, blocks: Ints | None) -> float:
    """Return the factor by which weights and dependent rows raise the variance of a balanced accuracy.

    `multipliers` scale the row weights, with a mean of 1 in each class, and cost precision as in Kish's formula. The
    errors of the predictions `predicted`, of shape (n_repeats, n_rows), may be correlated within `blocks`.
    """
    plain_weights = design.row_weights * design.class_weights[design.labels]
    weights = plain_weights * multipliers

    def sum_squares(values: Floats, codes: Ints) -> float:
        return float(np.square(np.bincount(codes, values)).sum())

    unit_ids = design.sampling_unit_ids
    effect = sum_squares(weights, unit_ids) / sum_squares(plain_weights, unit_ids)
    if blocks is None:
        return effect
    accuracies = (predicted == design.labels).mean(axis=0)
    sensitivities = design.n_classes * np.bincount(design.labels, weights * accuracies)
    errors = weights * (accuracies - sensitivities[design.labels])
    return effect * max(1.0, sum_squares(errors, blocks) / (sum_squares(errors, unit_ids) or np.inf))


def compute_p_value(scores: Floats) -> float:
    """Return the fraction of `scores` that are at least the observed `scores[0]`. Ties and NaN are included."""
    is_worse = scores < scores[0] - _TIE_TOLERANCE
    return float(np.mean(~is_worse))
