"""Stepwise discriminant analysis."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

from decisionplane.estimators.base import PlaneClassifier, PriorsClassifier
from decisionplane.exceptions import InputError
from decisionplane.model.predictors.linear import LinearPredictor
from decisionplane.solvers.linear.batched import fit_planes
from decisionplane.solvers.linear.discriminant import DiscriminantSolver
from decisionplane.solvers.linear.stepwise import select_columns_stepwise
from decisionplane.utils.arrays import Floats, Ints, Labels, Mask
from decisionplane.utils.parameters import check_integer, check_number_between


class StepwiseLDA(SelectorMixin, PriorsClassifier, PlaneClassifier):
    """Linear discriminant analysis of features that are selected stepwise by their effect on Wilks' lambda.

    It is also a feature selector. The p-values are not corrected for the search, so validate it only with the
    selection repeated inside each fold, as a pipeline or a study does.

    Parameters
    ----------
    p_enter : float, default=0.15
        A feature is added if the p-value of its F test is below this value, which must be at most `p_stay`.
    p_stay : float, default=0.15
        A selected feature is removed if its p-value rises above this value.
    max_features : int or None, default=None
        The maximum number of selected features. With more features than samples, noise features are added until a
        limit is reached.
    priors : {"empirical", "equal"}, array-like of shape (n_classes,) or dict, default="empirical"
        The class priors: the class frequencies, equal values, or a positive weight for each class.

    Attributes
    ----------
    selected_ : ndarray of shape (n_selected,)
        The indices of the selected features, in order of entry.
    steps_ : list of namedtuple
        Each addition or removal, as (column, entered, wilks, F, p_value).
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        The weights: one plane for two classes, positive towards `classes_[1]`, and otherwise one per class.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        The intercepts of the planes.
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    rule_ : Predictor
        The fitted predictor, in the form that a model file stores.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of the features seen during `fit`. Defined only if they are all strings.
    """

    def __init__(
        self, p_enter: float = 0.15, p_stay: float = 0.15, *, max_features: int | None = None, priors: Any = "empirical"
    ) -> None:
        self.p_enter = p_enter
        self.p_stay = p_stay
        self.max_features = max_features
        self.priors = priors

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Return the posterior probabilities of Gaussian classes with a common covariance.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The samples.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            The probability of each class, in the order of `classes_`.
        """
        return np.asarray(softmax(self._compute_scores(X), axis=1))

    def _fit_predictor(self, X: Floats, labels: Ints, classes: Labels) -> LinearPredictor:
        row_count, feature_count = X.shape
        p_enter = check_number_between("p_enter", self.p_enter, 0, 1)
        p_stay = check_number_between("p_stay", self.p_stay, 0, 1)
        if p_enter > p_stay:
            raise InputError(
                f"p_enter must be at most p_stay={p_stay!r}, or the selection could cycle; got {p_enter!r}.",
                parameter="p_enter",
            )
        max_features = feature_count
        if self.max_features is not None:
            max_features = check_integer("max_features", self.max_features, 1)
        columns, self.steps_ = select_columns_stepwise(X, labels, len(classes), p_enter, p_stay, max_features)
        self.selected_ = np.array(columns, np.intp)

        # If no feature is selected, LDA of a constant column predicts from the priors alone.
        X_selected = X.take(columns, axis=1) if columns else np.zeros((row_count, 1))
        solver = DiscriminantSolver(("auto",), self._resolve_priors(classes))
        planes = fit_planes(solver, X_selected, labels, len(classes))
        centre = np.zeros(feature_count)
        centre[columns] = planes.centre[: len(columns)]
        weights = np.zeros((len(classes), feature_count))
        weights[:, columns] = planes.weights[:, : len(columns)]
        return LinearPredictor(centre, weights, planes.offsets)

    def _get_support_mask(self) -> Mask:
        """Return a mask of the selected features, as scikit-learn's SelectorMixin requires."""
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.selected_)
