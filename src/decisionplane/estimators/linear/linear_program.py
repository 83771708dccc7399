"""The linear programming classifier."""

from typing import Any

from decisionplane.estimators.linear.out_of_core import OutOfCoreClassifier
from decisionplane.model.predictors.linear import LinearPredictor
from decisionplane.solvers.linear.class_means import compute_class_mean_costs
from decisionplane.solvers.linear.linear_program import LinearProgramSolution, solve_linear_program
from decisionplane.utils.arrays import Floats, Ints, Labels, Matrix
from decisionplane.utils.parameters import check_choice, check_positive_number
from decisionplane.utils.warnings import warn_caller
lazy from decisionplane.solvers.out_of_core.fitting import fit_linear_program
lazy from decisionplane.solvers.out_of_core.sketch import TableSketch

_GAP_TOLERANCE = 1e-5


class LinearProgramClassifier(OutOfCoreClassifier):
    """Linear classifier that minimises the margin violations max(1 - y (w.x + b), 0) by linear programming.

    The violations sum to 0 if and only if a plane separates the classes. Several classes are fitted as one linear
    machine, with a violation for each sample and each other class. With `alpha=0` the optimal value does not depend on
    the units or the origin of X, but the optimal plane need not be unique.

    X may be sparse, or a Dask array larger than memory (see docs/clusters.md).

    Parameters
    ----------
    formulation : {"robust", "smith"}, default="robust"
        "robust" sums the mean violation of each class (Bennett and Mangasarian, 1992). "smith" sums all violations
        (Smith, 1968); on overlapping classes of unequal size its optimum can be w = 0.
    alpha : float, default=0.0
        The factor of the L1 penalty on w, which sets weights to exactly 0. Scale the columns before using it.
    class_weight : dict, "balanced" or None, default=None
        Positive factors by class that multiply the violations. A class that the dict omits has 1. "balanced" uses
        factors inversely proportional to the class totals.

    Attributes
    ----------
    objective_ : float
        The value of the objective at the solution.
    gap_ : float
        The relative gap between `objective_` and the optimum.
    n_iter_ : int
        The number of iterations.
    useless_ : bool
        Whether the optimum is the trivial solution w = 0, which predicts one class for all samples. If so, `fit` warns.
    n_passes_ : int
        The number of passes over the data. Defined only if X was a Dask array.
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

    has_comparable_scores = False

    def __init__(self, formulation: str = "robust", *, alpha: float = 0.0, class_weight: Any = None) -> None:
        self.formulation = formulation
        self.alpha = alpha
        self.class_weight = class_weight

    def _check_parameters(self) -> None:
        check_choice("formulation", self.formulation, "robust", "smith")
        if self.alpha != 0:
            check_positive_number("alpha", self.alpha)

    def _fit_weighted_predictor(self, X: Matrix, labels: Ints, classes: Labels, weights: Floats) -> LinearPredictor:
        self._check_parameters()
        costs = weights * compute_class_mean_costs(labels) if self.formulation == "robust" else weights
        solution = solve_linear_program(X, labels, len(classes), costs, float(self.alpha))
        self._record_solution(solution)
        return solution.planes

    def _fit_from_sketch(self, sketch: TableSketch, class_weights: Floats) -> LinearPredictor:
        class_costs = class_weights / sketch.summary.class_counts if self.formulation == "robust" else class_weights
        solution = fit_linear_program(sketch, class_costs, float(self.alpha))
        self._record_solution(solution)
        return solution.planes

    def _record_solution(self, solution: LinearProgramSolution) -> None:
        """Set the fitted attributes from `solution`, and warn if it is inaccurate or trivial."""
        status = solution.status.with_convergence(not solution.status.gap > _GAP_TOLERANCE)
        self.objective_ = solution.objective
        self.gap_ = status.gap
        self.n_iter_ = status.iteration_count
        self.useless_ = solution.is_trivial
        self._check_convergence(status, f"the relative gap between its objective and the optimum is {self.gap_:.1g}.")
        if not solution.is_trivial:
            return
        if self.alpha:
            hint = f"Try a value below alpha={self.alpha!r}."
        elif self.formulation == "smith" or self.class_weight is not None:
            hint = "Try formulation='robust' with class_weight=None, which avoids that unless the centroids coincide."
        else:
            hint = "The class centroids coincide, so try PlaneTree."
        warn_caller(f"The optimum is the trivial solution w = 0: every row gets the same class. {hint}")
