"""Timings of ikpls. This module runs on Python 3.14, through peer_worker.py."""

import contextlib
import io
import os
from functools import partial
from itertools import product

import numpy as np
from common import time_call, time_sweep_call, time_sweep_estimator
from ikpls.fast_cross_validation.numpy import PLS as FastCV
from ikpls.numpy import PLS
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

UNSCALED = {"scale_X": False, "scale_Y": False}
TIMED_PERMUTATION_COUNT = 20


class IkplsClassifier:
    """ikpls as a classifier, with the same predictions as PLSDA."""

    def __init__(self, component_count, algorithm):
        self.component_count = component_count
        self.algorithm = algorithm

    def fit(self, X, y):
        indicators = np.eye(y.max() + 1)[y]
        if y.max() == 1:
            indicators = indicators[:, 1:]
        self.pls = PLS(algorithm=self.algorithm, **UNSCALED)
        self.pls.fit(X, indicators, self.component_count)
        return self

    def predict(self, X):
        responses = self.pls.predict(X, self.component_count)
        return responses.argmax(axis=1) if responses.shape[1] > 1 else responses[:, 0] > 0.5


def time_sweep_classifier(X, y, component_count, algorithm):
    """Return the fit and predict times."""
    return time_sweep_estimator(IkplsClassifier(component_count, algorithm), X, y)


def time_sweep_permutations(X, y):
    """Return the time of 5-fold cross-validation with 5 components on 100 permutations of `y`."""
    folds = np.arange(len(y)) % 5
    algorithm = 2 if X.shape[1] < 100 else 1

    def cross_validate_permutations():
        for labels in np.random.default_rng(0).permuted(np.tile(y, (100, 1)), axis=1):
            for fold in range(5):
                is_test = folds == fold
                model = IkplsClassifier(5, algorithm).fit(X[~is_test], labels[~is_test])
                model.predict(X[is_test])

    return time_sweep_call(cross_validate_permutations)


def encode_responses(y):
    return (2.0 * y - 1)[:, None] if y.max() == 1 else np.eye(y.max() + 1)[y]


def decode_responses(responses):
    return (responses[:, 0] > 0).astype(int) if responses.shape[1] == 1 else responses.argmax(axis=1)


def predict_by_refitting(X, label_permutations, *, folds, component_count, algorithm):
    """Return the held-out predictions for each permutation. Each fold's X is centred once for all permutations."""
    predictions = np.empty_like(label_permutations)
    for fold in range(folds.max() + 1):
        is_test = folds == fold
        mean = X[~is_test].mean(axis=0)
        X_train = X[~is_test] - mean
        X_test = X[is_test] - mean
        for y, predicted in zip(label_permutations, predictions, strict=True):
            model = PLS(algorithm=algorithm, center_X=False, copy=False, **UNSCALED)
            model.fit(X_train, encode_responses(y)[~is_test], component_count)
            predicted[is_test] = decode_responses(model.predict(X_test, n_components=component_count))
    return predictions


def predict_by_fast_cv(X, label_permutations, *, folds, component_count, algorithm):
    """Return the held-out predictions for each permutation, from ikpls's fast cross-validation."""

    def decode_last_responses(_, responses):
        return decode_responses(responses[-1])

    predictions = np.empty_like(label_permutations)
    for y, predicted in zip(label_permutations, predictions, strict=True):
        with contextlib.redirect_stdout(io.StringIO()):
            fold_predictions = FastCV(algorithm=algorithm, **UNSCALED).cross_validate(
                X, encode_responses(y), component_count, folds, decode_last_responses, n_jobs=1, verbose=0
            )
        for fold, labels in fold_predictions.items():
            predicted[folds == fold] = labels
    return predictions


def call_single_threaded(function, *arguments):
    with threadpool_limits(1):
        return function(*arguments)


def time_permutation_test(X, y, folds, component_count):
    """Return the fastest mode's time per permutation, its name, and its held-out predictions for the true labels."""
    rng = np.random.default_rng(1)
    label_permutations = np.array([y, *(rng.permutation(y) for _ in range(TIMED_PERMUTATION_COUNT - 1))])
    methods = {"refitted": predict_by_refitting, "fast_cv": predict_by_fast_cv}
    modes = {
        f"{name} {algorithm}": partial(method, X, folds=folds, component_count=component_count, algorithm=algorithm)
        for (name, method), algorithm in product(methods.items(), (1, 2))
    }

    def time_mode(name):
        return time_call(lambda: call_single_threaded(modes[name], label_permutations[:4]), run_count=2)[0]

    mode_name = min(modes, key=time_mode)
    predict = modes[mode_name]
    threaded_seconds, predictions = time_call(lambda: predict(label_permutations))
    core_count = os.cpu_count()
    tasks = [delayed(call_single_threaded)(predict, label_permutations)] * core_count
    with Parallel(core_count) as pool:
        pool(tasks)  # Start the processes and their imports outside the timing.
        multiprocess_seconds, _ = time_call(lambda: pool(tasks))
    seconds = min(threaded_seconds, multiprocess_seconds / core_count)
    return seconds / TIMED_PERMUTATION_COUNT, mode_name, predictions[0]
