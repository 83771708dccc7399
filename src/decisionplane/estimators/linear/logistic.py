"""Logistic regression by ridge, maximum likelihood or Firth's correction."""

from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from decisionplane.data.dataset import Dataset
from decisionplane.estimators.base import PlaneClassifier
from decisionplane.estimators.weighted import SampleWeightedClassifier
from decisionplane.exceptions import InputError
from decisionplane.model.predictors.linear import LinearPredictor
from decisionplane.numerics.reparametrization import Reparametrization, reparametrize_compact, reparametrize_whitened
from decisionplane.numerics.status import SolverStatus, combine_statuses
from decisionplane.separability.budget import DEFAULT_BUDGET_SECONDS
from decisionplane.separability.result import analyse_separability
from decisionplane.solvers.linear.logistic import compute_softmax, compute_standard_errors, solve_firth, solve_logistic
from decisionplane.solvers.multiclass import fit_multiclass
from decisionplane.utils.arrays import Floats, Ints, Labels, Matrix
from decisionplane.utils.formatting import format_list
from decisionplane.utils.parameters import check_choice, check_positive_number


class LogisticPlane(SampleWeightedClassifier, PlaneClassifier):
    """Logistic regression, multinomial for several classes. The intercept is never penalised.

    Parameters
    ----------
    C : float, default=1.0
        The inverse of the ridge penalty. The objective is C times the negative log-likelihood plus |w|^2 / 2, as in
        scikit-learn's LogisticRegression. `float("inf")` is equivalent to `penalty="none"`.
    penalty : {"ridge", "none", "firth"}, default="ridge"
        "ridge" uses `C`. "none" is maximum likelihood; `fit` raises InputError unless the classes are proved to
        overlap, since otherwise no estimate exists. "firth" corrects the bias of that estimate and is always finite; it
        needs more samples than features, and fits several classes one-vs-rest.
    class_weight : dict, "balanced" or None, default=None
        Positive factors by class that multiply the log-likelihood. A class that the dict omits has 1. "balanced" uses
        factors inversely proportional to the class totals.

    Attributes
    ----------
    coef_se_ : ndarray of shape (1, n_features) or None
        The Wald standard errors of `coef_`, or NaN if the columns are collinear. None with a ridge penalty or more than
        two classes.
    intercept_se_ : ndarray of shape (1,) or None
        The Wald standard error of `intercept_`, under the same conditions.
    n_iter_ : int
        The number of Newton iterations.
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

    def __init__(self, C: float = 1.0, *, penalty: str = "ridge", class_weight: Any = None) -> None:
        self.C = C
        self.penalty = penalty
        self.class_weight = class_weight

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Return the class probabilities. The largest is that of the predicted class.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The samples.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            The probability of each class, in the order of `classes_`.
        """
        scores = self._compute_scores(X)
        if self._is_one_vs_rest:
            # The softmax of the log sigmoids normalises the planes' separate probabilities.
            scores = -np.logaddexp(0, -scores)
        return compute_softmax(scores)

    def _fit_weighted_predictor(self, X: Matrix, labels: Ints, classes: Labels, weights: Floats) -> LinearPredictor:
        check_choice("penalty", self.penalty, "ridge", "none", "firth")
        ridge = 0.0
        if self.penalty == "ridge" and np.inf != self.C:
            ridge = 1 / check_positive_number("C", self.C)
        uses_firth = self.penalty == "firth"
        if uses_firth and X.shape[1] >= X.shape[0]:
            raise InputError(
                f"penalty='firth' needs more samples than features; got n_samples = {X.shape[0]} and "
                f"n_features = {X.shape[1]}. Use penalty='ridge', or PCA first.",
                parameter="penalty",
            )
        if not uses_firth and not ridge:
            self._check_class_overlap(X, labels, classes)

        reparametrization = reparametrize_compact(X) if ridge else reparametrize_whitened(X)
        if uses_firth:
            planes, status = _fit_firth_one_vs_rest(reparametrization, labels, len(classes), weights)
        else:
            solution = solve_logistic(reparametrization, labels, len(classes), weights, ridge)
            planes, status = solution.planes, solution.status
        self._is_one_vs_rest = uses_firth and len(classes) > 2
        self.n_iter_ = status.iteration_count
        self._check_convergence(
            status, f"it stopped after {self.n_iter_} iterations. Scale the columns, or use a stronger ridge penalty."
        )

        self.coef_se_ = self.intercept_se_ = None
        if len(classes) == 2 and not ridge:
            standard_errors = compute_standard_errors(reparametrization, planes.compute_scores(X)[:, 1], weights)
            self.coef_se_ = standard_errors[None, :-1]
            self.intercept_se_ = standard_errors[-1:]
        return planes

    def _check_class_overlap(self, X: Matrix, labels: Ints, classes: Labels) -> None:
        """Raise InputError unless the classes are proved to overlap, so that a maximum-likelihood estimate exists."""
        dataset = Dataset(X, labels, feature_names=self._column_names)
        analysis = analyse_separability(dataset, classes, labels, DEFAULT_BUDGET_SECONDS, DEFAULT_BUDGET_SECONDS)
        if analysis.separation == "overlap":
            return
        if analysis.variables is None:
            reason = (
                "It could not be proved that the classes overlap, so the maximum-likelihood estimate may not exist."
            )
        else:
            reason = (
                f"The maximum-likelihood estimate does not exist: the classes show {analysis.separation} separation, "
                f"by {format_list(analysis.variables.names)}."
            )
        raise InputError(f"{reason} Use penalty='firth' or penalty='ridge' with a finite C.")


def _fit_firth_one_vs_rest(
    reparametrization: Reparametrization, labels: Ints, n_classes: int, weights: Floats
) -> tuple[LinearPredictor, SolverStatus]:
    """Return Firth's planes, one-vs-rest for more than two classes, and their combined status."""
    statuses: list[SolverStatus] = []

    def fit_binary(_: object, binary_labels: Ints) -> LinearPredictor:
        solution = solve_firth(reparametrization, binary_labels, weights)
        statuses.append(solution.status)
        return solution.planes

    predictor = fit_multiclass("ovr", fit_binary, labels, n_classes, use_distances=False)
    return cast(LinearPredictor, predictor), combine_statuses(statuses)
