"""Fisher's linear discriminant analysis."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from decisionplane.estimators.base import ClassMeansClassifier
from decisionplane.exceptions import InputError
from decisionplane.model.predictors.linear import LinearPredictor
from decisionplane.numerics.decomposition import compute_principal_basis
from decisionplane.preprocessing.fitting import normalise_signs
from decisionplane.solvers.linear.batched import build_linear_predictor
from decisionplane.solvers.linear.class_means import ClassMeans
from decisionplane.solvers.linear.discriminant import (
    DiscriminantSolver,
    build_gaussian_planes,
    compute_canonical_variates,
)
from decisionplane.utils.arrays import Floats, Ints, Labels
from decisionplane.utils.parameters import check_integer, is_number_between


class FisherLDA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClassMeansClassifier):
    """Linear discriminant analysis, which also accepts more features than samples.

    Parameters
    ----------
    n_components : int or None, default=None
        The number of canonical variates that `transform` and `predict` use. None keeps all.
    shrinkage : {"auto", "ledoit-wolf"} or float, default="auto"
        The factor g in [0, 1] that replaces the pooled covariance S by (1 - g) S + g (trace(S) / d) I, for d features.
        "ledoit-wolf" is Ledoit and Wolf's estimate. "auto" is 0 if S has full rank, and that estimate otherwise.
    priors : {"empirical", "equal"}, array-like of shape (n_classes,) or dict, default="empirical"
        The class priors: the class frequencies, equal values, or a positive weight for each class.
    debias : bool, default=False
        Whether to correct the intercepts for the sampling noise in the centroids of small classes. With unequal class
        sizes and many features, uncorrected LDA seldom predicts the rare class. It requires `n_components=None`.

    Attributes
    ----------
    shrinkage_ : float
        The factor g that was used.
    scalings_ : ndarray of shape (n_features, n_variates)
        The canonical directions, each scaled to unit within-class variance.
    eigenvalues_ : ndarray of shape (n_variates,)
        The ratio of between-class to within-class scatter along each canonical direction.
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
        self,
        n_components: int | None = None,
        *,
        shrinkage: Any = "auto",
        priors: Any = "empirical",
        debias: bool = False,
    ) -> None:
        self.n_components = n_components
        self.shrinkage = shrinkage
        self.priors = priors
        self.debias = debias

    def transform(self, X: ArrayLike) -> Floats:
        """Return the canonical variates of the samples.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The samples.

        Returns
        -------
        variates : ndarray of shape (n_samples, n_variates)
            The centred samples projected onto `scalings_`.
        """
        variates: Floats = (self._validate_predict_input(X) - self.rule_.centre) @ self.scalings_
        return variates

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

    def make_batched_solver(self, classes: Labels) -> DiscriminantSolver | None:
        """Return the solver that fits this estimator to many label vectors at once, if there is one.

        Parameters
        ----------
        classes : ndarray of shape (n_classes,)
            The class labels, sorted.

        Returns
        -------
        solver : DiscriminantSolver or None
            None if `n_components` is set, or if `shrinkage` is 0, which needs the singularity check of `fit`.
        """
        if self.n_components is not None or self.shrinkage == 0:
            return None
        return self._make_solver(classes)

    def _make_solver(self, classes: Labels) -> DiscriminantSolver:
        """Validate `shrinkage` and `priors`, and return the solver for them."""
        if self.shrinkage not in ("auto", "ledoit-wolf") and not is_number_between(self.shrinkage, 0, 1):
            raise InputError(
                f"shrinkage must be 'auto', 'ledoit-wolf' or a number in [0, 1]; got {self.shrinkage!r}.",
                parameter="shrinkage",
            )
        return DiscriminantSolver((self.shrinkage,), self._resolve_priors(classes), debias=bool(self.debias))

    def _fit_predictor(self, X: Floats, labels: Ints, classes: Labels) -> LinearPredictor:
        solver = self._make_solver(classes)
        if self.debias and self.n_components is not None:
            raise InputError(
                f"n_components must be None with debias=True, which needs all canonical variates; "
                f"got {self.n_components!r}.",
                parameter="n_components",
            )
        variate_count = None if self.n_components is None else check_integer("n_components", self.n_components, 1)
        basis = compute_principal_basis(X, is_scale_invariant=solver.is_scale_invariant)
        class_means = ClassMeans.from_centred_rows(basis.coordinates, labels[None], len(classes))
        # "auto" shrinks only a singular covariance.
        if self.shrinkage == 0 and DiscriminantSolver(("auto",)).resolve_shrinkages(class_means, basis).any():
            raise InputError(
                "shrinkage=0 has no solution, because the pooled covariance is singular (too few samples, collinear "
                "columns, or a column that is constant within each class). Use shrinkage='auto'.",
                parameter="shrinkage",
            )

        shrinkages, weights, centroid_noise = solver.fit_discriminant(class_means, basis)
        variates = compute_canonical_variates(class_means, weights[0, 0])
        directions = variates.directions[:variate_count]
        if len(directions) < len(variates.directions):
            weights = (class_means.means @ directions.T @ directions)[:, None]
        self.shrinkage_ = float(shrinkages[0, 0])
        self.scalings_ = normalise_signs(basis.inverse_transform(directions)).T
        self.eigenvalues_ = variates.eigenvalues[:variate_count]
        self._n_features_out = len(directions)
        plane_batch = build_gaussian_planes(class_means, weights, solver.priors, centroid_noise)
        return build_linear_predictor(plane_batch, basis)
