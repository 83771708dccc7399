"""Partial least squares discriminant analysis (PLS-DA), and its orthogonal form (OPLS-DA)."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from decisionplane.estimators.base import ClassMeansClassifier
from decisionplane.exceptions import InputError
from decisionplane.model.predictors.linear import LinearPredictor
from decisionplane.solvers.linear.class_means import ClassMeans
from decisionplane.solvers.linear.pls import (
    PLSComponents,
    compute_bayes_threshold,
    compute_opls_components,
    compute_pls_components,
)
from decisionplane.solvers.linear.pls_batched import PLSSolver
from decisionplane.utils.arrays import Floats, Ints, Labels, centre_columns, safe_divide
from decisionplane.utils.parameters import check_choice, check_integer


class LatentVariableClassifier(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClassMeansClassifier):
    """Base class that regresses the class indicators on latent variables, and assigns classes as `rule` specifies."""

    rule: str

    def transform(self, X: ArrayLike) -> Floats:
        """Return the scores of the samples on the latent variables.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The samples.

        Returns
        -------
        scores : ndarray of shape (n_samples, n_components_)
            The centred samples multiplied by `x_rotations_`.
        """
        scores: Floats = (self._validate_predict_input(X) - self.rule_.centre) @ self.x_rotations_
        return scores

    def predict_response(self, X: ArrayLike) -> Floats:
        """Return the predicted 0/1 indicator of each class.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The samples.

        Returns
        -------
        responses : ndarray of shape (n_samples, n_classes)
            The responses, in the order of `classes_`. Each row sums to 1, but they are not probabilities.
        """
        rows = self._validate_predict_input(X)
        return self._response_planes.compute_scores(rows)

    def make_batched_solver(self, classes: Labels) -> PLSSolver | None:
        """Return the solver that fits this estimator to many label vectors at once, if there is one.

        Parameters
        ----------
        classes : ndarray of shape (n_classes,)
            The class labels, sorted.

        Returns
        -------
        solver : PLSSolver or None
            None if `rule` is "threshold" or "bayes".
        """
        solver = self._make_solver(classes)
        return solver if self.rule == solver.assignment_rule else None

    def _resolve_component_count(self, classes: Labels) -> int:
        """Validate the parameter that sets the maximum number of PLS components, and return that number."""
        raise NotImplementedError

    def _to_reported_components(self, components: PLSComponents) -> PLSComponents:
        """Return the components that the fitted attributes and `transform` report."""
        return components

    def _make_solver(self, classes: Labels) -> PLSSolver:
        """Validate the parameters and return their solver. For "threshold" and "bayes" it is that of "argmax"."""
        check_choice("rule", self.rule, "argmax", "threshold", "bayes", "lda")
        return PLSSolver(
            component_counts=(self._resolve_component_count(classes),),
            assignment_rule="lda" if self.rule == "lda" else "argmax",
            priors=self._resolve_priors(classes),
        )

    def _fit_predictor(self, X: Floats, labels: Ints, classes: Labels) -> LinearPredictor:
        solver = self._make_solver(classes)
        X_centred, centre = centre_columns(X)
        class_means = ClassMeans.from_centred_rows(X_centred, labels[None], len(classes))
        frequencies = class_means.compute_priors("empirical")[0]
        priors = class_means.compute_priors(solver.priors)[0]
        indicators = (labels[:, None] == np.arange(len(classes))) - frequencies
        targets = 2 * indicators[:, 1:] if len(classes) == 2 else indicators * (priors / frequencies)
        components = compute_pls_components(X_centred, targets, solver.component_counts[0])

        # The scores along these directions are orthonormal, so the regression on them is a matrix product.
        directions = components.rotations / np.sqrt(components.score_sums_of_squares)[:, None]
        indicator_loadings = (class_means.class_sizes[0][:, None] * class_means.means[0]) @ directions.T
        self._response_planes = LinearPredictor(centre, indicator_loadings @ directions, frequencies)
        self.r2x_ = float(safe_divide(components.explained_x.sum(), np.asarray(np.vdot(X_centred, X_centred))))
        self.r2y_ = float((indicator_loadings**2).sum() / np.vdot(indicators, indicators))
        self._record_components(components)

        if self.rule == solver.assignment_rule:
            return solver.solve_from_directions(class_means, directions[None]).extract_first_predictor(centre)
        self.thresholds_ = self._compute_thresholds(X, labels, frequencies, priors)
        return LinearPredictor(centre, self._response_planes.weights, frequencies - self.thresholds_, is_exclusive=True)

    def _record_components(self, components: PLSComponents) -> None:
        """Set the fitted attributes that describe the latent variables."""
        self.n_components_ = len(components.weights)
        self.vip_ = components.vip
        reported_components = self._to_reported_components(components)
        self.x_weights_ = reported_components.weights.T
        self.x_rotations_ = reported_components.rotations.T
        self.x_scores_ = reported_components.scores.T
        self.x_loadings_ = reported_components.x_loadings.T
        self.y_loadings_ = reported_components.y_loadings.T
        self._n_features_out = len(reported_components.weights)

    def _compute_thresholds(self, X: Floats, labels: Ints, frequencies: Floats, priors: Floats) -> Floats:
        """Return the response above which each class accepts a row, for the "threshold" or "bayes" value of `rule`."""
        if self.rule == "threshold":
            # This is 0.5 where the prior equals the class's frequency.
            thresholds: Floats = 1 / (1 + priors * (1 - frequencies) / (frequencies * (1 - priors)))
            return thresholds
        if isinstance(self.priors, str):
            priors = np.full(len(priors), 0.5)
        return np.array(
            [
                compute_bayes_threshold(responses[labels == label], responses[labels != label], priors[label])
                for label, responses in enumerate(self._response_planes.compute_scores(X).T)
            ]
        )


class PLSDA(LatentVariableClassifier):
    """Partial least squares discriminant analysis. X is centred but not scaled.

    Parameters
    ----------
    n_components : int, default=2
        The maximum number of latent variables. Fewer are used if the data do not support so many.
    rule : {"argmax", "threshold", "bayes", "lda"}, default="argmax"
        How the responses determine the class.

        - "argmax": the class with the largest response. It can mask a class that lies between two others.
        - "threshold": a class accepts responses above 0.5.
        - "bayes": a class accepts responses above the intersection of two normal densities, fitted to the responses
          inside and outside the class.
        - "lda": linear discriminant analysis of the scores.

        `predict` always returns the best class. With "threshold" and "bayes", `assign` returns None unless exactly one
        class accepts the sample.
    priors : {"empirical", "equal"}, array-like of shape (n_classes,) or dict, default="empirical"
        The class priors: the class frequencies, equal values, or a positive weight for each class.
        Each class's indicator is multiplied by its prior divided by its fraction of the samples. `rule="bayes"` weights
        its two densities only by priors that are given as numbers.

    Attributes
    ----------
    n_components_ : int
        The number of components that were extracted.
    x_scores_ : ndarray of shape (n_samples, n_components_)
        The scores of the training samples.
    x_weights_ : ndarray of shape (n_features, n_components_)
        The weights, which give the scores from the deflated X.
    x_rotations_ : ndarray of shape (n_features, n_components_)
        The rotations, which give the scores from the centred X.
    x_loadings_ : ndarray of shape (n_features, n_components_)
        The loadings of X.
    y_loadings_ : ndarray of shape (n_responses, n_components_)
        The loadings of the responses. Two classes have one response, coded -1 and +1.
    vip_ : ndarray of shape (n_features,)
        The variable importance in projection.
    r2x_ : float
        The fraction of the variance of X that the components explain.
    r2y_ : float
        The fraction of the variance of the class indicators that they explain. For Q2, see `q2_score`.
    thresholds_ : ndarray of shape (n_classes,)
        The response above which each class accepts a sample. Defined only if `rule` is "threshold" or "bayes".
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

    def __init__(self, n_components: int = 2, *, rule: str = "argmax", priors: Any = "empirical") -> None:
        self.n_components = n_components
        self.rule = rule
        self.priors = priors

    def _resolve_component_count(self, classes: Labels) -> int:
        return check_integer("n_components", self.n_components, 1)


class OPLSDA(LatentVariableClassifier):
    """Orthogonal PLS-DA for two classes: one predictive component, and others that are uncorrelated with the class.

    Its predictions equal those of `PLSDA(n_orthogonal + 1)`; only the interpretation of the components differs. In
    `transform` and in the scores, weights and loadings, column 0 is the predictive component and the orthogonal ones
    follow.

    Parameters
    ----------
    n_orthogonal : int, default=1
        The maximum number of orthogonal components.
    rule : {"argmax", "threshold", "bayes", "lda"}, default="argmax"
        How the responses determine the class, as in `PLSDA`.
    priors : {"empirical", "equal"}, array-like of shape (n_classes,) or dict, default="empirical"
        The class priors: the class frequencies, equal values, or a positive weight for each class.
        They act as in `PLSDA`.

    Attributes
    ----------
    n_components_ : int
        The number of components that were extracted, including the predictive one.
    x_scores_ : ndarray of shape (n_samples, n_components_)
        The scores of the training samples.
    x_weights_ : ndarray of shape (n_features, n_components_)
        The weights, which give the scores from the deflated X.
    x_rotations_ : ndarray of shape (n_features, n_components_)
        The rotations, which give the scores from the centred X.
    x_loadings_ : ndarray of shape (n_features, n_components_)
        The loadings of X.
    y_loadings_ : ndarray of shape (1, n_components_)
        The loadings of the response, which is coded -1 and +1.
    vip_ : ndarray of shape (n_features,)
        The variable importance in projection of the equivalent PLS model.
    r2x_ : float
        The fraction of the variance of X that the components explain.
    r2y_ : float
        The fraction of the variance of the class indicators that they explain. For Q2, see `q2_score`.
    thresholds_ : ndarray of shape (n_classes,)
        The response above which each class accepts a sample. Defined only if `rule` is "threshold" or "bayes".
    coef_ : ndarray of shape (1, n_features)
        The weights of the plane, which is positive towards `classes_[1]`.
    intercept_ : ndarray of shape (1,)
        The intercept of the plane.
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    rule_ : Predictor
        The fitted predictor, in the form that a model file stores.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of the features seen during `fit`. Defined only if they are all strings.
    """

    def __init__(self, n_orthogonal: int = 1, *, rule: str = "argmax", priors: Any = "empirical") -> None:
        self.n_orthogonal = n_orthogonal
        self.rule = rule
        self.priors = priors

    def _resolve_component_count(self, classes: Labels) -> int:
        if len(classes) != 2:
            raise InputError(f"Only binary classification is supported. Use PLSDA for {len(classes)} classes.")
        return check_integer("n_orthogonal", self.n_orthogonal, 0) + 1

    def _to_reported_components(self, components: PLSComponents) -> PLSComponents:
        return compute_opls_components(components)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
