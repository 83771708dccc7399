"""Timings of scikit-learn-intelex. This module runs on Python 3.14, through peer_worker.py."""

from common import time_kernel_call, time_kernel_machine, time_sweep_estimator
from sklearn.model_selection import GridSearchCV
from sklearnex import svm


def time_sweep_svm(X, y, class_name, grid=None):
    """Return the fit and predict times of the SVM `class_name`, inside a grid search if `grid` is given."""
    estimator = getattr(svm, class_name)()
    if grid is not None:
        estimator = GridSearchCV(estimator, grid)
    return time_sweep_estimator(estimator, X, y)


def time_svm(class_name, parameters, X, y):
    """Return the fit and predict times of the SVM `class_name`."""
    fit_seconds, predict_seconds, _ = time_kernel_machine(getattr(svm, class_name), parameters, X, y)
    return fit_seconds, predict_seconds


def time_grid_search(X, y, grid, splits, cache_size):
    """Return the time of a grid search over SVC, serial or on all cores whichever is faster, and its best score."""
    serial = GridSearchCV(svm.SVC(cache_size=cache_size), grid, cv=splits, n_jobs=1)
    parallel = GridSearchCV(svm.SVC(cache_size=cache_size), grid, cv=splits, n_jobs=-1)
    serial_seconds, _ = time_kernel_call(lambda: serial.fit(X, y))
    parallel_seconds, _ = time_kernel_call(lambda: parallel.fit(X, y))
    return min(serial_seconds, parallel_seconds), serial.best_score_
