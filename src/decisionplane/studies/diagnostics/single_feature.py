"""The search for one feature that alone gives nearly the whole accuracy of a study, as a leaked outcome does."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from decisionplane.metrics.classification import SIGNIFICANCE_LEVEL, ConfusionMatrix
from decisionplane.resampling.design import SampleDesign, build_canonical_design
from decisionplane.resampling.out_of_fold import split_by_fold
from decisionplane.solvers.kernel.grids import select_balanced_subset
from decisionplane.studies.result import BaseStudyResult
from decisionplane.utils.arrays import Floats, Ints, encode_values, normalise_columns, safe_divide
from decisionplane.utils.ranks import rank_columns

# "Nearly the whole accuracy" is this fraction of the excess over chance.
_MIN_GAIN_FRACTION = 0.9
_MAX_ROW_COUNT = 1000
_MIN_ROWS_PER_CLASS = 10
_MAX_CANDIDATE_COUNT = 8
# The time to fit a candidate grows with the square of the class count, so their product is limited.
_MAX_CANDIDATES_TIMES_CLASSES = 100
_MIN_CANDIDATE_COUNT = 2
# One interval more than there are classes must add this much balanced accuracy, since it can also fit noise.
_MIN_EXTRA_INTERVAL_GAIN = 0.1
_ACCURACY_DECIMALS = 10


class DominantFeature(NamedTuple):
    """A feature that alone gives nearly the whole accuracy.

    Attributes
    ----------
    name : str
        The feature that classifies all rows best.
    balanced_accuracy : float
        The accuracy on the outer folds of the first repeat, with a feature and its thresholds chosen without each fold.
    runner_up : str or None
        The second-best feature, if it does nearly as well as the best.
    """

    name: str
    balanced_accuracy: float
    runner_up: str | None


class _IntervalRule(NamedTuple):
    """A classifier that cuts one feature at `thresholds`, and assigns one of `interval_labels` to each interval."""

    feature_index: int
    thresholds: Floats
    interval_labels: Ints
    training_accuracy: float

    def predict_labels(self, X: Floats) -> Ints:
        """Return the class code of each row of `X`."""
        return self.interval_labels[np.searchsorted(self.thresholds, X[:, self.feature_index])]


# The summary, the report and results.json all need the same search.
_DOMINANT_FEATURE_BY_RESULT = WeakKeyDictionary[BaseStudyResult, DominantFeature | None]()


def find_dominant_feature(result: BaseStudyResult) -> DominantFeature | None:
    """Return the feature, as read, that alone gives nearly the accuracy of a study above chance, or None."""
    is_significant = result.p_value <= SIGNIFICANCE_LEVEL or result.interval[0] > result.chance_level
    if not is_significant or result.balanced_accuracy <= result.chance_level:
        return None
    if result not in _DOMINANT_FEATURE_BY_RESULT:
        _DOMINANT_FEATURE_BY_RESULT[result] = _search_features(result)
    return _DOMINANT_FEATURE_BY_RESULT[result]


def _search_features(result: BaseStudyResult) -> DominantFeature | None:
    """Fit the best rule to a sample of the rows and, if it is accurate enough, cross-validate that choice."""
    class_count = len(result.classes)

    def is_nearly_as_accurate(accuracy: float, reference_accuracy: float) -> bool:
        return accuracy - result.chance_level >= _MIN_GAIN_FRACTION * (reference_accuracy - result.chance_level)

    X = result.data.X_with_censoring
    row_order, design = build_canonical_design(X, result.design.labels, encode_values(result.design.groups))
    subset = select_balanced_subset(design.labels, max(_MAX_ROW_COUNT, _MIN_ROWS_PER_CLASS * class_count))
    rows = row_order[subset]
    design = SampleDesign(design.labels[subset], design.groups[subset])
    # A missing value ranks lowest, so that a column that is filled in for only one class is found too.
    ranks = rank_columns(np.where(np.isnan(X[rows]), -np.inf, X[rows]))
    selector = _RuleSelector(ranks, design)

    best_rule, *other_rules = selector.fit_rules(np.arange(len(rows)))
    if not is_nearly_as_accurate(best_rule.training_accuracy, result.balanced_accuracy):
        return None
    predicted_labels = np.empty(len(rows), np.intp)
    for train, test in split_by_fold(result.out_of_fold.fold_indices[0, rows]):
        predicted_labels[test] = selector.fit_rules(train)[0].predict_labels(ranks[test])
    confusion_matrix = ConfusionMatrix.from_predictions(
        design.labels, predicted_labels, design.row_weights, class_count
    )
    if not is_nearly_as_accurate(confusion_matrix.balanced_accuracy, result.balanced_accuracy):
        return None
    names = result.data.column_names
    runner_up = None
    if other_rules and is_nearly_as_accurate(other_rules[0].training_accuracy, best_rule.training_accuracy):
        runner_up = names[other_rules[0].feature_index]
    return DominantFeature(names[best_rule.feature_index], confusion_matrix.balanced_accuracy, runner_up)


class _RuleSelector:
    """Fits interval rules to the most promising columns of `ranks`, on any subset of the rows."""

    def __init__(self, ranks: Floats, design: SampleDesign) -> None:
        self._ranks = ranks
        self._weighted_indicators = np.eye(design.n_classes)[design.labels] * design.row_weights[:, None]
        # The linear term detects a shifted class, and the quadratic term a class that lies between the others.
        linear_terms = normalise_columns(ranks)
        self._terms = linear_terms, normalise_columns(linear_terms**2)
        affordable_count = _MAX_CANDIDATES_TIMES_CLASSES // design.n_classes
        self._candidate_count = min(max(affordable_count, _MIN_CANDIDATE_COUNT), _MAX_CANDIDATE_COUNT)

    def fit_rules(self, rows: Ints) -> list[_IntervalRule]:
        """Return a rule for each candidate feature, the most accurate first. Only the classes of `rows` are used."""
        weights = np.zeros_like(self._weighted_indicators)
        weights[rows] = self._weighted_indicators[rows]
        weights = safe_divide(weights, weights.sum(axis=0))
        separations = np.maximum(*((weights.T @ terms).var(axis=0) for terms in self._terms))
        candidates = np.argsort(-separations, kind="stable")[: self._candidate_count]
        balanced_weights = weights[rows] / weights.shape[1]
        rules = [_fit_interval_rule(int(index), self._ranks[rows, index], balanced_weights) for index in candidates]
        return sorted(rules, key=lambda rule: -round(rule.training_accuracy, _ACCURACY_DECIMALS))


def _fit_interval_rule(feature_index: int, values: Floats, weights: Floats) -> _IntervalRule:
    """Return the most accurate rule with one interval per class, or with one more, by dynamic programming.

    `weights` has shape (n_rows, n_classes), with the weight of each row in the column of its class.
    """
    class_count = weights.shape[1]
    distinct_values, value_codes = np.unique(values, return_inverse=True)
    # Cut i lies before distinct value i, and the last cut after all of them.
    cut_positions = np.concatenate([[-np.inf], (distinct_values[:-1] + distinct_values[1:]) / 2, [np.inf]])
    cumulative_weights = np.zeros((len(cut_positions), class_count))
    np.add.at(cumulative_weights, value_codes + 1, weights)
    cumulative_weights = cumulative_weights.cumsum(axis=0)

    # accuracies[m][i] is the largest weight that m intervals classify correctly before cut i.
    accuracies = [np.where(np.arange(len(cut_positions)) == 0, 0.0, -np.inf)]
    for _ in range(class_count + 1):
        best_starts = np.maximum.accumulate(accuracies[-1][:, None] - cumulative_weights, axis=0)
        accuracies.append((best_starts + cumulative_weights).max(axis=1))
    if accuracies[-1][-1] < accuracies[-2][-1] + _MIN_EXTRA_INTERVAL_GAIN:
        accuracies.pop()

    end = len(cut_positions) - 1
    intervals = []
    for previous_accuracies in reversed(accuracies[:-1]):
        totals = previous_accuracies[: end + 1, None] - cumulative_weights[: end + 1] + cumulative_weights[end]
        end, label = divmod(int(totals.round(_ACCURACY_DECIMALS).argmax()), class_count)
        intervals.append((end, label))
    starts, labels = np.array(intervals[::-1]).T
    return _IntervalRule(feature_index, cut_positions[starts[1:]], labels, float(accuracies[-1][-1]))
