"""The Bayes classifier for Gaussian classes: quadratic and regularised discriminant analysis."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from decisionplane.estimators.base import PriorsClassifier
from decisionplane.exceptions import InputError
from decisionplane.model.predictors.base import PredictorPipeline
from decisionplane.model.predictors.class_models import GaussianPredictor
from decisionplane.solvers.class_models.gaussians import ClassScatters
from decisionplane.solvers.class_models.scatter import GaussianDensity
from decisionplane.solvers.linear.class_means import ClassMeans
from decisionplane.utils.arrays import Floats, Ints, Labels
from decisionplane.utils.formatting import format_list
from decisionplane.utils.parameters import check_number_between

_FALLBACK_POOLING = 0.5
_FALLBACK_SHRINKAGE = 0.25


class GaussianBayes(PriorsClassifier):
    """Quadratic discriminant analysis (QDA), and Friedman's regularised discriminant analysis.

    Parameters
    ----------
    pooling : float or None, default=None
        The weight of the pooled covariance, from 0 for each class's own covariance (QDA) to 1 for the pooled one (LDA).
        None is 0, or 0.5 if a covariance would then be singular.
    shrinkage : float or None, default=None
        The weight, in [0, 1], of a multiple of the identity with the same trace as the covariance. None is 0, or 0.25
        if a covariance would then be singular.
    priors : {"empirical", "equal"}, array-like of shape (n_classes,) or dict, default="empirical"
        The class priors: the class frequencies, equal values, or a positive weight for each class.
        "equal" gives the maximum-likelihood classifier.
    costs : array-like of shape (n_classes, n_classes) or None, default=None
        The cost of each outcome, as `costs[true, predicted]` with the classes in sorted order. With costs, `predict`
        minimises the expected cost, and need not return the most probable class.

    Attributes
    ----------
    pooling_ : float
        The pooling that was used.
    shrinkage_ : float
        The shrinkage that was used.
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    rule_ : Predictor
        The fitted predictor, in the form that a model file stores.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of the features seen during `fit`. Defined only if they are all strings.
    """

    rule_: PredictorPipeline

    def __init__(
        self,
        pooling: float | None = None,
        shrinkage: float | None = None,
        *,
        priors: Any = "empirical",
        costs: Any = None,
    ) -> None:
        self.pooling = pooling
        self.shrinkage = shrinkage
        self.priors = priors
        self.costs = costs

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Return the posterior probabilities of the classes.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The samples.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            The probability of each class, in the order of `classes_`.
        """
        rows = self._validate_predict_input(X)
        assert isinstance(self.rule_.predictor, GaussianPredictor)
        return np.exp(self.rule_.predictor.compute_log_posteriors(self.rule_.preprocess_rows(rows)))

    def _fit_predictor(self, X: Floats, labels: Ints, classes: Labels) -> PredictorPipeline:
        pooling = None if self.pooling is None else check_number_between("pooling", self.pooling, 0, 1)
        shrinkage = None if self.shrinkage is None else check_number_between("shrinkage", self.shrinkage, 0, 1)
        costs = self._resolve_costs(len(classes))
        scatters = ClassScatters(X, labels)
        densities = self._fit_densities(scatters, classes, pooling, shrinkage)
        ellipsoids, log_determinants = zip(*densities, strict=True)
        # The priors depend only on the class sizes, so the means are left empty.
        class_means = ClassMeans(labels[None], scatters.class_sizes[None].astype(float), means=np.zeros(0))
        log_priors = class_means.compute_log_priors(self._resolve_priors(classes))[0]
        offsets = log_priors - np.array(log_determinants) / 2
        return PredictorPipeline(scatters.transforms, GaussianPredictor(ellipsoids, offsets, costs))

    def _fit_densities(
        self, scatters: ClassScatters, classes: Labels, pooling: float | None, shrinkage: float | None
    ) -> list[GaussianDensity]:
        """Set `pooling_` and `shrinkage_`, and return each class's density. Raise InputError if one is singular."""
        self.pooling_ = 0.0 if pooling is None else pooling
        self.shrinkage_ = 0.0 if shrinkage is None else shrinkage
        densities = scatters.fit_gaussians(self.pooling_, self.shrinkage_)
        if not all(densities) and (pooling is None or shrinkage is None):
            self.pooling_ = _FALLBACK_POOLING if pooling is None else pooling
            self.shrinkage_ = _FALLBACK_SHRINKAGE if shrinkage is None else shrinkage
            densities = scatters.fit_gaussians(self.pooling_, self.shrinkage_)
        if self.pooling_ and self.shrinkage_ and not any(densities):
            densities = scatters.fit_spherical_gaussians()
        singular_classes = [name for name, density in zip(classes.tolist(), densities, strict=True) if density is None]
        if singular_classes:
            raise InputError(
                f"The covariance of class {format_list(singular_classes)} is singular: the class has too few samples, "
                f"collinear columns or a constant column. Use pooling={_FALLBACK_POOLING} with "
                f"shrinkage={_FALLBACK_SHRINKAGE}, or PCA first."
            )
        return [density for density in densities if density is not None]

    def _resolve_costs(self, n_classes: int) -> Floats | None:
        """Validate the `costs` parameter, and return it as a matrix or None."""
        if self.costs is None:
            return None
        try:
            costs = np.array(self.costs, dtype=float)
        except TypeError, ValueError:
            costs = np.zeros(0)
        if costs.shape != (n_classes, n_classes) or not (np.isfinite(costs).all() and costs.min() >= 0):
            raise InputError(
                f"costs must be a {n_classes} x {n_classes} matrix of finite, non-negative values; got {self.costs!r}.",
                parameter="costs",
            )
        return costs
