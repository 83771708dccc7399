"""Q2: the fraction of the class indicators' variance that a PLS model predicts in cross-validation."""

from typing import Any, Literal

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.utils import _safe_indexing

from decisionplane.data.dataset import build_dataset, to_column
from decisionplane.data.labels import encode_classes
from decisionplane.estimators.linear.pls import PLSDA, LatentVariableClassifier
from decisionplane.estimators.pipelines import flatten_pipeline
from decisionplane.exceptions import InputError
from decisionplane.metrics.regression import compute_q2, compute_residual_fraction
from decisionplane.resampling.folds import encode_user_folds
from decisionplane.resampling.out_of_fold import predict_out_of_fold, split_by_fold
from decisionplane.resampling.replicates.grouping import resolve_groups
from decisionplane.resampling.splitters import CVForm, parse_cv
from decisionplane.solvers.linear.pls import compute_pls_components
from decisionplane.utils.arrays import Floats, Ints, centre_columns
from decisionplane.utils.warnings import warn_caller


def q2_score(
    estimator: Any, X: Any, y: Any, *, groups: Any = None, cv: Any = 7, convention: Literal["refit", "ropls"] = "refit"
) -> float:
    """Return the cross-validated Q2 = 1 - PRESS / SS of a PLS-DA or OPLS-DA model.

    PRESS is the sum of squared held-out errors of the class indicators, and SS is their centred sum of squares.

    Parameters
    ----------
    estimator : PLSDA, OPLSDA or Pipeline
        The model, alone or as the last step of a pipeline. It is not modified.
    X : array-like of shape (n_samples, n_features)
        The feature values.
    y : array-like of shape (n_samples,)
        The class labels.
    groups : array-like of shape (n_samples,), "none" or None, default=None
        Replicate groups, each of which stays in one fold. None detects replicates in the data, and "none" treats the
        rows as independent.
    cv : int or array-like of shape (n_samples,), default=7
        A number of folds, or the fold of each row. With a number, sample i is in fold i mod `cv` (venetian blinds).
    convention : {"refit", "ropls"}, default="refit"
        "refit" fits all steps again in each fold. "ropls" is for comparison with that R package: it preprocesses and
        centres once, scales the indicators to unit variance and, for PLS-DA, validates each component on the residuals
        of the earlier components, which are fitted to all rows.

    Returns
    -------
    q2 : float
        At most 1. It is negative if the model predicts worse than the mean of the indicators.

    Warns
    -----
    UserWarning
        If `cv` splits detected replicates.
    """
    *transformers, model = map(clone, flatten_pipeline(estimator))
    if not isinstance(model, LatentVariableClassifier):
        raise InputError(
            f"estimator must be a PLSDA or OPLSDA, or a pipeline that ends in one; got {type(model).__name__}.",
            parameter="estimator",
        )
    if convention not in {"refit", "ropls"}:
        raise InputError(f"convention must be 'refit' or 'ropls'; got {convention!r}.", parameter="convention")
    data = build_dataset(X, y)
    data.check_values()
    y = to_column(y, "y", len(data.X))
    classes, labels = encode_classes(y)
    grouping = resolve_groups(data, labels, groups)
    parsed_cv = parse_cv(cv, len(y), (CVForm.FOLD_COUNT, CVForm.FOLD_PER_ROW))
    fold_ids = encode_user_folds(grouping.codes % parsed_cv) if isinstance(parsed_cv, int) else np.asarray(parsed_cv)
    if message := grouping.check_folds(fold_ids):
        warn_caller(message)
    indicators = np.eye(len(classes))[labels]
    centred_indicators, _ = centre_columns(indicators)
    preprocessor = make_pipeline(*transformers, "passthrough")
    if convention == "ropls":
        X_preprocessed = np.asarray(preprocessor.fit_transform(X, y), dtype=float)
        model.fit(X_preprocessed, y)
        scaled_indicators = centred_indicators / centred_indicators.std(axis=0)
        return _compute_ropls_q2(model, centre_columns(X_preprocessed)[0], scaled_indicators, fold_ids)

    def predict_fold(train: Ints, test: Ints) -> Floats:
        model.fit(preprocessor.fit_transform(_safe_indexing(X, train), y[train]), y[train])
        responses = model.predict_response(preprocessor.transform(_safe_indexing(X, test)))
        # A class that is absent from the training rows has a response of 0.
        predicted = np.zeros((len(test), len(classes)))
        predicted[:, np.searchsorted(classes, model.classes_)] = responses
        return predicted

    return float(compute_q2(indicators, predict_out_of_fold(predict_fold, fold_ids), centred_indicators))


def _compute_ropls_q2(model: LatentVariableClassifier, X: Floats, Y: Floats, fold_ids: Ints) -> float:
    """Return Q2 as ropls defines it, for centred `X` and `Y` and the number of components of the fitted `model`."""
    if not isinstance(model, PLSDA):
        return 1 - _compute_press_fraction(X, Y, fold_ids, model.n_components_)
    components = compute_pls_components(X, Y, model.n_components_)
    residual_fraction = 1.0
    for scores, x_loading, y_loading in zip(
        components.scores, components.x_loadings, components.y_loadings, strict=True
    ):
        residual_fraction *= _compute_press_fraction(X, Y, fold_ids, component_count=1)
        X = X - np.outer(scores, x_loading)
        Y = Y - np.outer(scores, y_loading)
    return 1 - residual_fraction


def _compute_press_fraction(X: Floats, Y: Floats, fold_ids: Ints, component_count: int) -> float:
    """Return the PRESS of a PLS regression divided by the sum of squares of `Y`, without centring inside the folds."""
    press = 0.0
    for train, test in split_by_fold(fold_ids):
        components = compute_pls_components(X[train], Y[train], component_count)
        press += ((Y[test] - X[test] @ components.rotations.T @ components.y_loadings) ** 2).sum()
    return float(compute_residual_fraction(press, Y))
