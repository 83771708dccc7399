"""Batched nested cross-validation, compared with a reference implementation that refits the estimators."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline

import decisionplane as dp
from decisionplane.model_selection.candidates.grids import LinearGrid
from decisionplane.model_selection.nested_cv import SearchSpace, run_nested_cv
from decisionplane.parallel.context import RunContext
from decisionplane.parallel.workers import LocalExecutor
from decisionplane.preprocessing.recipe import parse_recipe
from decisionplane.resampling.design import SampleDesign
from decisionplane.studies.splits import plan_stratified_resampling
from tests.helpers.synthetic_data import make_blobs

LDA = dp.FisherLDA(shrinkage=0.1, priors="equal")
MODELS = [dp.CentroidClassifier(), dp.PLSDA(2, priors="equal"), LDA]
TRANSFORMERS_BY_RECIPE = {"centre": [dp.Centre()], "snv+autoscale": [dp.SNV(), dp.Autoscale()]}


def compute_smooth_loss(model, X, y, row_weights):
    """Return the class-balanced smooth loss of a fitted `model`, up to a constant factor."""
    scores = model.decision_function(X)
    if scores.ndim == 1:
        scores = np.column_stack([np.zeros_like(scores), scores])
    is_true_class = np.arange(scores.shape[1]) == y[:, None]
    margins = scores[is_true_class] - np.where(is_true_class, -np.inf, scores).max(axis=1)
    balanced_weights = row_weights / np.bincount(y, row_weights)[y]
    step_width = 0.25 * np.average(np.abs(margins), weights=balanced_weights)
    return balanced_weights @ (1 - margins / (np.abs(margins) + step_width))


def compute_reference_score(X, y, folds, row_weights):
    """Return the nested balanced accuracy, fitting every pipeline separately on every inner fold."""
    pipelines = [
        make_pipeline(*transformers, model) for transformers in TRANSFORMERS_BY_RECIPE.values() for model in MODELS
    ]
    is_correct = np.zeros(len(y))
    for outer_fold in range(folds.fold_count):
        test_mask = folds.outer == outer_fold
        losses = np.zeros(len(pipelines))
        for inner_fold in set(folds.inner) - set(folds.inner[test_mask]):
            inner_mask = folds.inner == inner_fold
            train_mask = ~test_mask & ~inner_mask
            for index, pipeline in enumerate(pipelines):
                fitted = clone(pipeline).fit(X[train_mask], y[train_mask])
                losses[index] += compute_smooth_loss(fitted, X[inner_mask], y[inner_mask], row_weights[inner_mask])
        selected = clone(pipelines[losses.round(7).argmin()]).fit(X[~test_mask], y[~test_mask])
        is_correct[test_mask] = selected.predict(X[test_mask]) == y[test_mask]
    return np.mean(np.bincount(y, is_correct * row_weights) / np.bincount(y, row_weights))


@pytest.mark.parametrize(
    ("class_sizes", "fold_count"), [((14, 9), 4), ((8, 9, 10), 3), ((12, 12), 2), ((11, 11), 11), ((5, 5), 5)]
)
def test_nested_cv_matches_reference_implementation(class_sizes, fold_count):
    X, y = make_blobs(class_sizes, feature_count=30, separation=2.5)
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(len(y)), rng.integers(1, 3, len(y)))
    X = X[groups] + 0.3 * rng.normal(size=X[groups].shape)
    design = SampleDesign(y[groups], groups)
    grids = [LinearGrid("", model.make_batched_solver(np.unique(y))) for model in MODELS]
    search_space = SearchSpace([(parse_recipe(text, 30, None, False), grids) for text in TRANSFORMERS_BY_RECIPE])
    permutations = plan_stratified_resampling(design, fold_count, 1, 2, seed=0).label_permutations
    context = RunContext(LocalExecutor(2))

    result = run_nested_cv(X, search_space, design, permutations.labels, permutations.splits, context=context)

    scores = result.compute_nested_scores()
    for folds, indices in permutations.splits:
        expected = [
            compute_reference_score(X, labels, folds, design.row_weights) for labels in permutations.labels[indices]
        ]
        assert_allclose(scores[indices], expected)


def test_held_out_scores_cover_all_chunks_of_large_folds():
    X, y = make_blobs((4000, 2500, 40), separation=2)
    study_result = dp.study(X, y, method="lda:0.1", recipe="centre", folds=3, permutations=19)
    assert study_result.permutation_statistic == pytest.approx(study_result.balanced_accuracy)

    test_result = dp.permutation_test(LDA, X, y, cv=3, n_permutations=1)
    predicted = cross_val_predict(LDA, X, y, cv=PredefinedSplit(test_result.folds))
    assert test_result.score == pytest.approx(balanced_accuracy_score(y, predicted))
