"""Support vector regression."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from decisionplane.data.underflow import check_underflow
from decisionplane.estimators.base import check_value_magnitude
from decisionplane.estimators.convergence import ConvergenceMixin
from decisionplane.estimators.kernel.base import DualKernelEstimator
from decisionplane.estimators.weighted import resolve_sample_weights
from decisionplane.exceptions import InputError
from decisionplane.model.kernels import Kernel
from decisionplane.model.predictors.kernel_machines import RegressionPredictor
from decisionplane.parallel.threads import acquire_thread_pool
from decisionplane.solvers.kernel.block_solver import DualProblem, SolverBudget
from decisionplane.solvers.kernel.dual import DualSolution, solve_dual
from decisionplane.solvers.kernel.gram import build_gram_matrix
from decisionplane.solvers.kernel.subproblems import build_support_expansion
from decisionplane.utils.arrays import Floats
from decisionplane.utils.parameters import check_positive_number, is_number_between

_MIN_SCALED_TOLERANCE = 1e-11
# Single precision is used only if every standardised target is smaller than this.
_MAX_FLOAT32_TARGET = 1e6


class KernelSVR(ConvergenceMixin, RegressorMixin, DualKernelEstimator):
    """Epsilon-insensitive support vector regression in a kernel's feature space.

    It minimises |w|^2 / 2 + C sum max(|y - f(x)| - epsilon, 0), with the same solver as `KernelSVM`.

    Parameters
    ----------
    C : float, default=1.0
        The weight of the loss, as in scikit-learn's `SVR`. Must be positive and finite.
    epsilon : float, default=0.1
        The half-width of the tube within which errors have no loss, in the units of `y`.
    kernel : {"rbf", "laplacian", "poly", "linear", "tanimoto", "minmax", "precomputed"}, default="rbf"
        The kernel, as defined in `KernelSVM`.
    gamma : {"scale", "auto"} or float, default="scale"
        The positive coefficient of "rbf", "laplacian" and "poly". "auto" is 1 / n_features. "scale" also divides by
        `X.var()`, or by `X.std()` for "laplacian".
    degree : int, default=3
        The degree of "poly", from 1 to 50.
    coef0 : float, default=0.0
        The constant term of "poly", at least 0.
    tol : float, default=1e-3
        The KKT violation at which the solver stops, in the units of `y`. If the robust scale of `y` (1.5 times the
        median nonzero deviation from the median) is below 1, `tol` is relative to that scale. A larger scale does
        not tighten the relative tolerance beyond 1e-11.
    cache_size : float, default=1000
        The memory in megabytes that the solver may use, beyond a few copies of the data.
    max_iter : int or None, default=None
        The maximum number of SMO iterations for one dual problem. None is 50 million, or 250 per row if that is more.

    Attributes
    ----------
    support_ : ndarray of shape (n_support,)
        The indices of the training rows with a nonzero multiplier.
    support_vectors_ : ndarray of shape (n_support, n_features)
        Those rows.
    dual_coef_ : ndarray of shape (1, n_support)
        The signed multipliers.
    intercept_ : ndarray of shape (1,)
        The constant term of the prediction.
    n_iter_ : int
        The number of SMO iterations.
    objective_ : float
        The dual objective.
    violation_ : float
        The KKT violation, in the units of `y`.
    converged_ : bool
        Whether the solver reached its tolerance.
    gamma_ : float
        The numeric value of `gamma`.
    rule_ : RegressionPredictor
        The fitted predictor, in the form that a model file stores.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The feature names seen during `fit`. Defined only if they are all strings.
    """

    def __init__(
        self,
        C: float = 1.0,
        *,
        epsilon: float = 0.1,
        kernel: str = "rbf",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        tol: float = 1e-3,
        cache_size: float = 1000,
        max_iter: int | None = None,
    ) -> None:
        self.C = C
        self.epsilon = epsilon
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.tol = tol
        self.cache_size = cache_size
        self.max_iter = max_iter

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the regressor. `X` is not scaled; use a pipeline for that.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows, or their Gram matrix (n_samples, n_samples) if `kernel="precomputed"`.
        y : array-like of shape (n_samples,)
            The target values.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights. At a fixed gamma, a row of weight 2 is equivalent to two copies of that row.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        rows, targets = self._validate_fit_input(X, y, accept_sparse="csr", y_numeric=True)
        weights = resolve_sample_weights(sample_weight, len(targets))
        targets = targets.astype(float)
        check_value_magnitude("X", rows)
        if np.isnan(targets).any():
            raise InputError(
                f"y is missing at index {np.isnan(targets).argmax()}. Fill it in, or drop that row.", parameter="y"
            )
        check_value_magnitude("y", targets)
        check_underflow("y", targets[:, None])
        if not is_number_between(self.epsilon, 0, 1e100):
            raise InputError(f"epsilon must be finite and at least 0; got {self.epsilon!r}.", parameter="epsilon")
        active_rows = np.flatnonzero(weights)
        X_dense = self._to_dense_training_matrix(
            rows if weights.all() else rows[active_rows], active_rows, input_row_count=len(weights)
        )
        kernel = self._fit_kernel(X_dense, self.gamma)
        solution, median, scale = self._solve_standardised(kernel, X_dense, targets[active_rows], weights[active_rows])

        support = np.flatnonzero(solution.beta)
        self.support_ = active_rows[support]
        self.support_vectors_ = X_dense[support]
        self.dual_coef_ = scale * solution.beta[None, support]
        self.intercept_ = np.array([median + scale * solution.offset])
        self.gamma_ = kernel.gamma
        self.objective_ = scale**2 * solution.objective
        self.violation_ = scale * solution.status.gap
        self.n_iter_ = solution.status.iteration_count
        self.converged_ = solution.status.converged
        self._check_convergence(solution.status, self._format_convergence_hint(self.violation_))

        # An expansion needs at least one vector, even if its weight is 0.
        vector_rows = support if len(support) else np.zeros(1, np.intp)
        coefficients = scale * solution.beta[vector_rows, None]
        if kernel.name == "precomputed":
            vector_rows = active_rows[vector_rows]
        expansion = build_support_expansion(kernel, X_dense, vector_rows, coefficients, self.intercept_)
        self.rule_ = RegressionPredictor(expansion)
        return self

    def predict(self, X: ArrayLike) -> Floats:
        """Return the predicted target of each row.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows, or their kernel values with the training rows if `kernel="precomputed"`.

        Returns
        -------
        y_pred : ndarray of shape (n_samples,)
            The predicted values.
        """
        rows = self._validate_predict_input(X, accept_sparse="csr")
        return self.rule_.compute_scores(rows)[:, 0]

    def _solve_standardised(
        self, kernel: Kernel, X: Floats, targets: Floats, sample_weights: Floats
    ) -> tuple[DualSolution, float, float]:
        """Return the dual solution for the targets `(targets - median) / scale`, with that median and scale."""
        limits = self._resolve_solver_limits(len(targets))
        # The scale is a median too, so that one extreme target does not set it.
        median = float(np.median(targets))
        deviations = np.abs(targets - median)
        scale = 1.5 * float(np.median(deviations[deviations > 0])) if deviations.any() else 1.0
        bounds = check_positive_number("C", self.C) * sample_weights / scale
        tolerance = max(limits.tolerance / max(scale, 1), min(limits.tolerance, _MIN_SCALED_TOLERANCE))
        problem = DualProblem(
            targets=(targets - median) / scale,
            lower_bounds=-bounds,
            upper_bounds=bounds,
            ridge=np.zeros(len(targets)),
            epsilon=self.epsilon / scale,
        )
        allows_float32 = deviations.max() < _MAX_FLOAT32_TARGET * scale
        gram = build_gram_matrix(kernel, X, tolerance if allows_float32 else 0.0)
        budget = SolverBudget(limits.memory_bytes, limits.max_iterations)
        with acquire_thread_pool(len(targets) ** 2 * gram.entry_cost_ns) as thread_pool:
            solution = solve_dual(gram, problem, tolerance, budget, thread_pool=thread_pool)
        return solution, median, scale

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "rule_")
