"""The nearest-centroid classifier."""

from typing import Any

from decisionplane.estimators.base import ClassMeansClassifier
from decisionplane.model.predictors.linear import LinearPredictor
from decisionplane.solvers.linear.centroid import CentroidSolver
from decisionplane.solvers.linear.class_means import ClassMeans
from decisionplane.utils.arrays import Floats, Ints, Labels, centre_columns, compute_squared_norms


class CentroidClassifier(ClassMeansClassifier):
    """Nearest-centroid classifier, which assigns each sample to the class with the nearest mean.

    Parameters
    ----------
    priors : {"empirical", "equal"}, array-like of shape (n_classes,) or dict, default="equal"
        The class priors: the class frequencies, equal values, or a positive weight for each class.
        Unequal priors move the planes as they would for spherical Gaussian classes.

    Attributes
    ----------
    centroids_ : ndarray of shape (n_classes, n_features)
        The mean of each class.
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

    def __init__(self, *, priors: Any = "equal") -> None:
        self.priors = priors

    def make_batched_solver(self, classes: Labels) -> CentroidSolver:
        """Return the solver that fits this estimator to many label vectors at once.

        Parameters
        ----------
        classes : ndarray of shape (n_classes,)
            The class labels, sorted.

        Returns
        -------
        solver : CentroidSolver
            The solver, with this estimator's parameters.
        """
        return CentroidSolver(self._resolve_priors(classes))

    def _fit_predictor(self, X: Floats, labels: Ints, classes: Labels) -> LinearPredictor:
        solver = self.make_batched_solver(classes)
        X_centred, centre = centre_columns(X)
        class_means = ClassMeans.from_centred_rows(X_centred, labels[None], len(classes))
        self.centroids_ = class_means.means[0] + centre
        column_scatter = compute_squared_norms(X_centred, 0)
        plane_batch = solver.solve_from_scatter(
            class_means, total_scatter=float(column_scatter.sum()), varying_column_count=int((column_scatter > 0).sum())
        )
        return plane_batch.extract_first_predictor(centre)
