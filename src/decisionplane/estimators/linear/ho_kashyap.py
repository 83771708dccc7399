"""The Ho-Kashyap classifier."""

from typing import Any, cast

from decisionplane.estimators.base import PlaneClassifier
from decisionplane.estimators.weighted import WeightedClassifier
from decisionplane.exceptions import InputError
from decisionplane.model.predictors.linear import LinearPredictor
from decisionplane.numerics.reparametrization import reparametrize_whitened
from decisionplane.numerics.status import SolverStatus, combine_statuses
from decisionplane.separability.budget import DEFAULT_BUDGET_SECONDS, WorkBudget
from decisionplane.separability.problem import SeparabilityProblem
from decisionplane.separability.prover.proof import try_prove
from decisionplane.solvers.linear.ho_kashyap import solve_ho_kashyap
from decisionplane.solvers.multiclass import fit_multiclass
from decisionplane.utils.arrays import Floats, Ints, Labels, Matrix
from decisionplane.utils.parameters import check_integer, is_number_between


class HoKashyap(WeightedClassifier, PlaneClassifier):
    """Linear classifier trained by the Ho-Kashyap procedure.

    It starts from the least-squares plane. Each iteration raises the target of every sample whose margin exceeds it,
    and refits. The procedure ends with a separating plane or with evidence that none exists, but needs very many
    iterations if the margin is small. Several classes are fitted one-vs-rest, and compared by signed distance.

    Parameters
    ----------
    eta : float, default=0.5
        The learning rate, in (0, 1).
    max_iter : int, default=10000
        The maximum number of iterations for each plane.
    class_weight : dict, "balanced" or None, default=None
        Positive factors by class that multiply the squared errors. A class that the dict omits has 1. "balanced" uses
        factors inversely proportional to the class totals.

    Attributes
    ----------
    verdicts_ : list of str
        For each plane, "separable" or "not_separable" if a proof confirms the outcome. Otherwise "undecided", and `fit`
        issues a ConvergenceWarning.
    n_iter_ : int
        The largest number of iterations of any plane.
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

    def __init__(self, eta: float = 0.5, *, max_iter: int = 10_000, class_weight: Any = None) -> None:
        self.eta = eta
        self.max_iter = max_iter
        self.class_weight = class_weight

    def _fit_weighted_predictor(self, X: Matrix, labels: Ints, classes: Labels, weights: Floats) -> LinearPredictor:
        """Fit a plane per class, and set `verdicts_` to those of the procedure's claims that the prover confirms."""
        if not is_number_between(self.eta, 0, 1) or self.eta in {0, 1}:
            raise InputError(f"eta must be in (0, 1); got {self.eta!r}.", parameter="eta")
        max_iterations = check_integer("max_iter", self.max_iter, 1)
        reparametrization = reparametrize_whitened(X)
        statuses: list[SolverStatus] = []
        self.verdicts_: list[str] = []

        def fit_binary(_: object, binary_labels: Ints) -> LinearPredictor:
            """Return the plane for `binary_labels`, and record its verdict and status."""
            planes, verdict, status = solve_ho_kashyap(
                reparametrization, binary_labels, weights, float(self.eta), max_iterations
            )
            is_confirmed = False
            if verdict != "undecided":
                problem = SeparabilityProblem(X, binary_labels, 2)
                proof = try_prove(problem, WorkBudget(DEFAULT_BUDGET_SECONDS), reparametrization)
                is_confirmed = proof.verdict == verdict
            self.verdicts_.append(verdict if is_confirmed else "undecided")
            statuses.append(status.with_convergence(is_confirmed))
            return planes

        predictor = fit_multiclass("ovr", fit_binary, labels, len(classes), use_distances=True)
        status = combine_statuses(statuses)
        self.n_iter_ = status.iteration_count
        self._check_convergence(
            status,
            f"that proves nothing about separability. Raise max_iter={max_iterations}, or call check_separability.",
        )
        return cast(LinearPredictor, predictor)
