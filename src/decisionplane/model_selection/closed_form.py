"""A permutation statistic that needs no refitting: the best standardised leave-group-out score of many ridge models.

Target sets have the shape (n_rows, n_draws, n_targets). Draw 0 is the observed one, and the others are drawn under the
null hypothesis.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from decisionplane.metrics.classification import compute_p_value
from decisionplane.resampling.permutations import draw_permutations_within_strata
from decisionplane.solvers.leave_group_out import BaselineModel, LeaveGroupOutRidge
from decisionplane.utils.arrays import Floats, Ints, compute_squared_norms, safe_divide

# Fractions of the total sum of squares. The first gives nearly the nearest centroid, and the last nearly LDA.
_PENALTIES = (1.0, 1e-2, 1e-4)
# Scores have a magnitude of about 1, so a smaller spread over the draws is rounding error.
_MIN_SCORE_DEVIATION = 1e-9


class PermutationOutcome(NamedTuple):
    """The p-value of the observed draw, and its distance from the others in their standard deviations."""

    p_value: float
    z_score: float


def score_ridge_models(models: Sequence[LeaveGroupOutRidge], target_sets: Floats) -> Floats:
    """Return the score of each model and penalty on each draw, of shape (n_candidates, n_draws).

    The `models` share one baseline. A score is the correlation between the held-out residuals of that baseline and
    what the features add to its held-out predictions. Held-out predictions themselves would be biased against the
    targets, because leaving a row out moves the mean away from it.
    """
    baseline = models[0].baseline
    targets = target_sets.reshape(len(target_sets), -1)
    baseline_residuals = baseline.compute_held_out_residuals(baseline.compute_residuals(targets))

    def sum_products(left: Floats, right: Floats) -> Floats:
        sums: Floats = np.einsum("ij,ij->j", left, right).reshape(target_sets.shape[1:]).sum(axis=1)
        return sums

    baseline_sums = sum_products(baseline_residuals, baseline_residuals)
    scores = []
    for model in models:
        for residuals in model.iter_held_out_residuals(targets, _PENALTIES):
            predictions = baseline_residuals - residuals
            norms = np.sqrt(baseline_sums * sum_products(predictions, predictions))
            scores.append(safe_divide(sum_products(baseline_residuals, predictions), norms))
    return np.array(scores)


def score_best_feature(X: Floats, baseline: BaselineModel, target_sets: Floats) -> Floats:
    """Return the largest partial correlation of a column of `X` with a target, for each draw.

    It detects a few markers among many features, which ridge regression dilutes.
    """
    features = baseline.compute_residuals(X)
    feature_norms = np.sqrt(compute_squared_norms(features, axis=0))
    is_varying = feature_norms > _MIN_SCORE_DEVIATION * np.sqrt(compute_squared_norms(X, axis=0))
    features = (features[:, is_varying] / feature_norms[is_varying]).astype(np.float32)
    targets = baseline.compute_residuals(target_sets.reshape(len(X), -1))
    targets = safe_divide(targets, np.sqrt(compute_squared_norms(targets, axis=0))).astype(np.float32)
    correlations = np.abs(features.T @ targets).max(axis=0, initial=0)
    return np.asarray(correlations.reshape(target_sets.shape[1:]).max(axis=1), float)


def combine_candidate_scores(scores: Floats) -> PermutationOutcome:
    """Return the outcome for the maximum of `scores`, of shape (n_candidates, n_draws), after standardising each row.

    Every draw takes its own maximum, so the p-value accounts exactly for the choice among the candidates.
    """
    deviations = scores.std(axis=1, keepdims=True)
    deviations[deviations < _MIN_SCORE_DEVIATION] = np.inf
    statistics = ((scores - scores.mean(axis=1, keepdims=True)) / deviations).max(axis=0)
    null_statistics = statistics[1:]
    z_score = safe_divide(statistics[0] - null_statistics.mean(), np.asarray(null_statistics.std()))
    return PermutationOutcome(compute_p_value(statistics), float(z_score))


def permute_targets(targets: Floats, strata: Ints, draw_count: int, rng: np.random.Generator) -> Floats:
    """Return the target sets of `targets` and of `draw_count` permutations of its rows within `strata`."""
    permutations = draw_permutations_within_strata(strata, draw_count, rng)
    indices = np.column_stack([np.arange(len(targets)), permutations.T])
    return targets.take(indices, axis=0)


def flip_target_signs(targets: Floats, groups: Ints, draw_count: int, rng: np.random.Generator) -> Floats:
    """Return the target sets of the residuals `targets` and of `draw_count` draws of a random sign for each group.

    Unlike a permutation, this keeps the dependence within groups of any size and any mixture of classes.
    """
    signs = rng.choice([-1.0, 1.0], (groups.max() + 1, draw_count + 1))
    signs[:, 0] = 1
    return signs[groups, :, None] * targets[:, None, :]
