"""The linear support vector machine."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

from decisionplane.estimators.linear.out_of_core import OutOfCoreClassifier
from decisionplane.estimators.weighted import SampleWeightedClassifier
from decisionplane.exceptions import InputError
from decisionplane.model.predictors.linear import LinearPredictor
from decisionplane.numerics.status import combine_statuses
from decisionplane.separability.budget import DEFAULT_BUDGET_SECONDS, WorkBudget
from decisionplane.separability.problem import SeparabilityProblem
from decisionplane.separability.prover.proof import try_prove
from decisionplane.solvers.linear.svm import SVMSolver
from decisionplane.solvers.linear.svm_objective import SVMSolution
from decisionplane.solvers.multiclass import fit_multiclass
from decisionplane.utils.arrays import Floats, Ints, Labels, Matrix
from decisionplane.utils.formatting import format_list
from decisionplane.utils.parameters import check_choice, check_positive_number
from decisionplane.utils.warnings import warn_caller
lazy from decisionplane.separability.prover.out_of_core import prove_out_of_core
lazy from decisionplane.solvers.out_of_core.fitting import fit_hard_margin, fit_soft_margin
lazy from decisionplane.solvers.out_of_core.sketch import TableSketch

# Solves one plane, given its 0/1 labels and a description of its classes for error messages.
type _BinarySolver = Callable[[Ints, str], SVMSolution]

# The trivial solution is reported only if one class's total cost exceeds the other's by this factor.
_MIN_COST_IMBALANCE = 1.001
_TRIVIAL_OBJECTIVE_TOLERANCE = 1e-8


class LinearSVM(SampleWeightedClassifier, OutOfCoreClassifier):
    """Linear support vector machine with an unpenalised intercept.

    It minimises |w|^2 / 2 + C sum e, where e = max(1 - y (w.x + b), 0). Several classes are fitted one-vs-rest.

    X may be sparse, or a Dask array larger than memory (see docs/clusters.md).

    Parameters
    ----------
    C : float, default=1.0
        The cost of a margin violation, as in scikit-learn's SVC. `float("inf")` gives the hard margin, for which `fit`
        raises InputError unless a separating plane is proved to exist.
    loss : {"hinge", "squared_hinge"}, default="hinge"
        "squared_hinge" uses C sum e^2 / 2. scikit-learn's LinearSVC has no factor 1/2, so its C is twice as strong.
    class_weight : dict, "balanced" or None, default=None
        Positive factors by class that multiply `C`. A class that the dict omits has 1. "balanced" uses factors
        inversely proportional to the class totals.
    tol : float, default=1e-6
        The duality gap to reach, relative to the objective. Dense data of moderate size reach about 1e-9 regardless.

    Attributes
    ----------
    support_ : ndarray of shape (n_support,) or None
        The indices of the samples with a positive multiplier in any plane. None if X was a Dask array.
    support_vectors_ : {ndarray, sparse matrix} of shape (n_support, n_features) or None
        The samples at `support_`. None if X was a Dask array.
    dual_coef_ : ndarray of shape (n_planes, n_support) or None
        The multipliers, with the sign of each sample's class. None if X was a Dask array.
    objective_ : float
        The sum of the planes' objectives.
    dual_gap_ : float
        The largest relative duality gap of any plane.
    n_iter_ : int
        The largest number of iterations or passes of any plane.
    margin_ : ndarray of shape (n_planes,)
        The margin 1 / |w| of each plane.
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

    def __init__(self, C: float = 1.0, *, loss: str = "hinge", class_weight: Any = None, tol: float = 1e-6) -> None:
        self.C = C
        self.loss = loss
        self.class_weight = class_weight
        self.tol = tol

    @property
    def margin_(self) -> Floats:
        """The margin 1 / |w| of each plane, which is infinite for w = 0."""
        with np.errstate(divide="ignore"):
            return np.asarray(1 / np.linalg.norm(self.coef_, axis=1))

    def _check_parameters(self) -> None:
        check_choice("loss", self.loss, "hinge", "squared_hinge")
        check_positive_number("tol", self.tol)
        if np.inf != self.C:
            check_positive_number("C", self.C)

    def _fit_weighted_predictor(self, X: Matrix, labels: Ints, classes: Labels, weights: Floats) -> LinearPredictor:
        self._check_parameters()
        solver = SVMSolver(X)

        def solve_binary(binary_labels: Ints, class_description: str) -> SVMSolution:
            """Return the solution for `binary_labels`, with its multipliers signed by class."""
            if np.inf == self.C:
                initial_planes = require_separating_plane(X, binary_labels, class_description, self._to_input_indices)
                solution = solver.solve_hard_margin(binary_labels, initial_planes)
            else:
                solution = solver.solve_soft_margin(
                    binary_labels,
                    float(self.C) * weights,
                    is_squared_hinge=self.loss == "squared_hinge",
                    tolerance=float(self.tol),
                )
            return solution._replace(multipliers=solution.multipliers * (2 * binary_labels - 1))

        planes, solutions = self._fit_one_vs_rest(solve_binary, labels, classes, weights)
        multipliers = np.array([solution.multipliers for solution in solutions])
        support_indices = np.flatnonzero(multipliers.any(axis=0))
        self.support_: Ints | None = self._to_input_indices(support_indices)
        self.support_vectors_: Matrix = X[support_indices]
        self.dual_coef_: Floats | None = multipliers[:, support_indices]
        return planes

    def _fit_from_sketch(self, sketch: TableSketch, class_weights: Floats) -> LinearPredictor:
        def solve_binary(class_targets: Ints, class_description: str) -> SVMSolution:
            """Return the solution for `class_targets`, which has a 0/1 label for each class."""
            if np.inf != self.C:
                class_costs = float(self.C) * class_weights
                return fit_soft_margin(
                    sketch, class_targets, class_costs, is_squared_hinge=self.loss == "squared_hinge"
                )
            working_set, _, proof, _ = prove_out_of_core(sketch, class_targets, DEFAULT_BUDGET_SECONDS)
            if proof.planes is None:
                raise make_hard_margin_error(class_description, working_set.row_indices[proof.support])
            solution, _ = fit_hard_margin(sketch, class_targets, working_set, proof.planes)
            return solution

        self.support_ = self.support_vectors_ = self.dual_coef_ = None
        classes = sketch.summary.classes
        class_totals = class_weights * sketch.summary.class_counts
        planes, _ = self._fit_one_vs_rest(solve_binary, np.arange(len(classes)), classes, class_totals)
        return planes

    def _fit_one_vs_rest(
        self, solve_binary: _BinarySolver, labels: Ints, classes: Labels, weights: Floats
    ) -> tuple[LinearPredictor, list[SVMSolution]]:
        """Solve each plane, record the objective and the convergence, and return the predictor and the solutions.

        `labels` and `weights` have one entry per row or, for a chunked table, one per class.
        """
        solutions: list[SVMSolution] = []

        def fit_binary(_: object, binary_labels: Ints) -> LinearPredictor:
            class_name = classes[labels[binary_labels.argmax()]]
            solution = solve_binary(binary_labels, f"class '{class_name}' and the rest")
            solutions.append(solution)
            class_costs = float(self.C) * np.bincount(binary_labels, weights)
            if self.loss == "hinge" and _is_trivial_by_imbalance(solution.objective, class_costs):
                hint = "Try class_weight='balanced', or a larger C."
                warn_caller(f"The optimum is the trivial solution w = 0 for class '{class_name}'. {hint}")
            return solution.planes

        predictor = fit_multiclass("ovr", fit_binary, labels, len(classes), use_distances=False)
        status = combine_statuses([solution.status for solution in solutions])
        status = status.with_convergence(status.gap <= self.tol)
        self.objective_ = sum(solution.objective for solution in solutions)
        self.dual_gap_ = status.gap
        self.n_iter_ = status.iteration_count
        self._check_convergence(status, f"its duality gap is {self.dual_gap_:.1g}. Scale the columns, or lower C.")
        return cast(LinearPredictor, predictor), solutions


def require_separating_plane(
    X: Matrix, binary_labels: Ints, class_description: str, to_input_indices: Callable[[Ints], Ints]
) -> LinearPredictor:
    """Return a plane that is proved to separate `binary_labels`, or raise the error of `make_hard_margin_error`.

    `to_input_indices` maps row indices of `X` to those of the user's input, for the message.
    """
    proof = try_prove(SeparabilityProblem(X, binary_labels, 2), WorkBudget(DEFAULT_BUDGET_SECONDS))
    if proof.planes is None:
        raise make_hard_margin_error(class_description, to_input_indices(proof.support))
    return proof.planes


def make_hard_margin_error(class_description: str, row_indices: Ints) -> InputError:
    """Return the error for an infinite C without a separating plane.

    `row_indices` are the rows that overlap. They are empty if separability is undecided.
    """
    if len(row_indices):
        index_list = format_list(np.sort(row_indices)).replace("'", "")
        reason = f"the rows at index {index_list} overlap"
    else:
        reason = "the search was undecided"
    return InputError(
        f"A hard margin needs a plane between {class_description}, but {reason}. Use a finite C.", parameter="C"
    )


def _is_trivial_by_imbalance(objective: float, class_costs: Floats) -> bool:
    """Return whether the two `class_costs` are unequal and the hinge `objective` is no lower than that of w = 0."""
    min_cost, max_cost = np.sort(class_costs)
    # With w = 0, each row of the class with the lower total cost has a violation of 2.
    trivial_objective = 2 * min_cost
    is_imbalanced = max_cost > _MIN_COST_IMBALANCE * min_cost
    return bool(is_imbalanced and objective >= trivial_objective * (1 - _TRIVIAL_OBJECTIVE_TOLERANCE))
