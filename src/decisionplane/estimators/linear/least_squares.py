"""The least-squares and ridge classifier."""

import sys
from typing import Any

from decisionplane.estimators.base import ClassMeansClassifier
from decisionplane.exceptions import InputError
from decisionplane.model.predictors.linear import LinearPredictor
from decisionplane.solvers.linear.batched import fit_planes
from decisionplane.solvers.linear.class_means import ClassMeans
from decisionplane.solvers.linear.ridge import RidgeSolver
from decisionplane.utils.arrays import Floats, Ints, Labels, centre_columns
from decisionplane.utils.parameters import is_number_between


class LeastSquaresPlane(ClassMeansClassifier):
    """Classifier that regresses the class indicators on X and predicts the class with the largest response.

    It minimises sum (y - w.x - b)^2 + alpha |w|^2, with y = -1 or +1 for two classes. With more classes, one that lies
    between two others can be masked. `FisherLDA` is not subject to masking.

    Parameters
    ----------
    alpha : float, default=0.0
        The ridge penalty, which does not apply to the intercept. At 0, the minimum-norm solution is returned.
    priors : {"empirical", "equal"}, array-like of shape (n_classes,) or dict, default="empirical"
        The class priors: the class frequencies, equal values, or a positive weight for each class.
        Each class's indicator is multiplied by its prior divided by its fraction of the samples.

    Attributes
    ----------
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

    def __init__(self, alpha: float = 0.0, *, priors: Any = "empirical") -> None:
        self.alpha = alpha
        self.priors = priors

    def make_batched_solver(self, classes: Labels) -> RidgeSolver:
        """Return the solver that fits this estimator to many label vectors at once.

        Parameters
        ----------
        classes : ndarray of shape (n_classes,)
            The class labels, sorted.

        Returns
        -------
        solver : RidgeSolver
            The solver, with this estimator's parameters.
        """
        if not is_number_between(self.alpha, 0, sys.float_info.max):
            raise InputError(f"alpha must be finite and at least 0; got {self.alpha!r}.", parameter="alpha")
        return RidgeSolver((float(self.alpha),), self._resolve_priors(classes))

    def _fit_predictor(self, X: Floats, labels: Ints, classes: Labels) -> LinearPredictor:
        solver = self.make_batched_solver(classes)
        if self.alpha:
            X_centred, centre = centre_columns(X)
            class_means = ClassMeans.from_centred_rows(X_centred, labels[None], len(classes))
            plane_batch = solver.solve_normal_equations(class_means, X_centred)
            if plane_batch is not None:
                return plane_batch.extract_first_predictor(centre)
        return fit_planes(solver, X, labels, len(classes))
