"""The kernel support vector classifier."""

from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metaestimators import available_if

from decisionplane.estimators.kernel.base import DualKernelEstimator
from decisionplane.estimators.linear.svm import make_hard_margin_error, require_separating_plane
from decisionplane.estimators.weighted import SampleWeightedClassifier
from decisionplane.exceptions import InputError
from decisionplane.model.kernels import Kernel
from decisionplane.model.predictors.kernel_machines import KernelPredictor, combine_margins
from decisionplane.parallel.threads import acquire_thread_pool
from decisionplane.resampling.folds import make_stratified_splits
from decisionplane.separability.problem import SeparabilityProblem
from decisionplane.separability.prover.conflicts import find_conflicting_pairs
from decisionplane.solvers.kernel.features import compute_pivoted_cholesky
from decisionplane.solvers.kernel.gram import GramMatrix, build_gram_matrix
from decisionplane.solvers.kernel.path import SVMPathSolver, build_kernel_predictor
from decisionplane.solvers.kernel.path_loops import (
    STAT_ITERATION_COUNT,
    STAT_OBJECTIVE,
    STAT_OFFSET,
    compute_max_multiplier,
)
from decisionplane.solvers.kernel.probability import compute_class_probabilities, fit_platt_slope
from decisionplane.solvers.kernel.subproblems import BinarySubproblems
from decisionplane.solvers.kernel.tuning import cross_validate_svm_path
from decisionplane.utils.arrays import Floats, Ints, Labels, Matrix
from decisionplane.utils.parameters import check_choice, check_positive_number
from decisionplane.utils.row_hashes import group_identical_rows

_CALIBRATION_FOLDS = 5
_MAX_FACTORISED_ROWS = 2000


class BaseKernelSVM(SampleWeightedClassifier, DualKernelEstimator):
    """Base class of `KernelSVM` and `KernelSVMCV`: the fit at one kernel and one C, and the probabilities."""

    loss: str
    multiclass: str
    probability: bool
    rule_: KernelPredictor

    @available_if(lambda self: self.probability)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: ArrayLike) -> Floats:
        """Return calibrated class probabilities. Available only with `probability=True`.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows, or their kernel values with the training rows if `kernel="precomputed"`.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            The columns follow `classes_`. The most probable class is always the one that `predict` returns.
        """
        rows = self._validate_scoring_input(X)
        slopes = self._platt_slopes
        if slopes is None:
            raise InputError(
                "probability was False when this model was fitted. Fit it again with probability=True.",
                parameter="probability",
            )
        predictor = self.rule_

        def compute_block_probabilities(X_block: Floats) -> Floats:
            margins = predictor.expansion.compute_block_values(X_block)
            scores, _ = combine_margins(predictor.scheme, margins, margins)
            is_pairwise = predictor.scheme != "ovr" or margins.shape[1] == 1
            return compute_class_probabilities(margins * slopes, is_pairwise, scores.argmax(axis=1))

        return np.concatenate(predictor.expansion.map_row_blocks(compute_block_probabilities, rows))

    def _make_path_solver(self, C_values: tuple[float, ...], row_count: int) -> SVMPathSolver:
        """Validate the solver's parameters, and return the solver for `C_values` on `row_count` rows."""
        check_choice("loss", self.loss, "hinge", "squared_hinge")
        check_choice("multiclass", self.multiclass, "ovo", "ovr", "dag")
        limits = self._resolve_solver_limits(row_count)
        return SVMPathSolver(
            C_values,
            is_squared_hinge=self.loss == "squared_hinge",
            tolerance=limits.tolerance,
            memory_bytes=limits.memory_bytes,
            max_iterations=limits.max_iterations,
        )

    def _fit_subproblems(
        self,
        X: Floats,
        labels: Ints,
        classes: Labels,
        sample_weights: Floats,
        *,
        kernel: Kernel,
        C: float,
        groups: Ints | None,
    ) -> KernelPredictor:
        """Fit every binary SVM, set the fitted attributes, and return the predictor.

        Rows with the same value in `groups` share a calibration fold.
        """
        solver = self._make_path_solver((C,), len(X))
        subproblems = BinarySubproblems.from_labels(labels, len(classes), self.multiclass)
        is_hard_margin = np.isinf(C)
        gram = build_gram_matrix(kernel, X, 0.0 if is_hard_margin else solver.tolerance)
        if is_hard_margin:
            self._check_separability(kernel, gram, X, subproblems, classes)
        with acquire_thread_pool(len(X) ** 2 * gram.entry_cost_ns) as thread_pool:
            path = solver.solve_path(gram, subproblems, sample_weights, thread_pool)
        beta = path.beta[0]
        solution_stats = path.solution_stats[0]
        if is_hard_margin:
            self._check_multipliers_below_cap(gram, subproblems, classes, beta)

        support_indices, coefficients = subproblems.pack_coefficients(beta)
        status = solver.get_status(solution_stats)
        self.support_ = self._to_input_indices(support_indices)
        self.support_vectors_ = X[support_indices]
        self.n_support_ = np.bincount(labels[support_indices], minlength=len(classes))
        self.dual_coef_ = coefficients.T
        self.intercept_ = solution_stats[:, STAT_OFFSET].copy()
        self.n_iter_ = solution_stats[:, STAT_ITERATION_COUNT].astype(int)
        self.objective_ = float(solution_stats[:, STAT_OBJECTIVE].sum())
        self.violation_ = status.gap
        self.gamma_ = kernel.gamma
        self.converged_ = status.converged
        self._check_convergence(status, self._format_convergence_hint(self.violation_))
        self._platt_slopes = (
            self._fit_platt_slopes(solver, gram, X, subproblems, sample_weights, groups) if self.probability else None
        )
        return build_kernel_predictor(
            subproblems,
            scheme=self.multiclass,
            kernel=kernel,
            X=X,
            support_indices=support_indices,
            weights=coefficients,
            solution_stats=solution_stats,
            subset_indices=self._to_input_indices(np.arange(len(X))) if kernel.name == "precomputed" else None,
        )

    def _fit_platt_slopes(
        self,
        solver: SVMPathSolver,
        gram: GramMatrix,
        X: Floats,
        subproblems: BinarySubproblems,
        sample_weights: Floats,
        groups: Ints | None,
    ) -> Floats:
        """Return a sigmoid slope for each pair of classes, or a single one for one-vs-rest.

        The slopes are fitted to out-of-fold decision values, since those of training rows are overconfident. If
        `groups` is None, identical rows share a fold.
        """
        if groups is None:
            groups = group_identical_rows(X)
        splits = make_stratified_splits(X, subproblems.labels, groups, _CALIBRATION_FOLDS)
        fold_results = cross_validate_svm_path(
            solver,
            gram,
            subproblems.labels,
            scheme=self.multiclass,
            splits=splits,
            compute_weights=lambda rows: sample_weights[rows],
            reduce_decision_values=lambda values_by_C: values_by_C[0],
        )
        decision_values = np.zeros((len(subproblems), len(X)))
        for (_, test), (fold_values, _) in zip(splits, fold_results, strict=True):
            decision_values[:, test] = fold_values

        # Platt's targets treat weights as row counts, so normalised weights are scaled up to a mean of 1.
        entry_weights = (sample_weights / min(sample_weights.mean(), 1))[subproblems.row_indices]
        entry_subproblems = np.repeat(np.arange(len(subproblems)), np.diff(subproblems.entry_starts))
        entry_values = decision_values[entry_subproblems, subproblems.row_indices]
        if subproblems.is_pairwise:
            entry_slices = [subproblems.get_entry_slice(index) for index in range(len(subproblems))]
        else:
            entry_slices = [slice(None)]
        slopes = [
            fit_platt_slope(entry_values[entries], subproblems.signs[entries], entry_weights[entries])
            for entries in entry_slices
        ]
        return np.array(slopes)

    def _check_separability(
        self, kernel: Kernel, gram: GramMatrix, X: Floats, subproblems: BinarySubproblems, classes: Labels
    ) -> None:
        """Raise InputError if a subproblem has identical rows in both classes, or no proof that it is separable.

        A proof is required for the linear kernel, and for "poly" and "precomputed" up to `_MAX_FACTORISED_ROWS` rows.
        The RBF and Laplacian kernels separate any distinct rows.
        """
        for index, description in enumerate(_describe_subproblems(subproblems, classes)):
            rows = subproblems.get_row_indices(index)
            binary_labels = (subproblems.signs[subproblems.get_entry_slice(index)] > 0).astype(np.intp)
            conflicting_pairs = find_conflicting_pairs(SeparabilityProblem(X[rows], binary_labels, 2))
            if len(conflicting_pairs):
                raise make_hard_margin_error(description, self._to_input_indices(rows[conflicting_pairs[0]]))
            if kernel.name == "linear":
                features = X[rows]
            elif kernel.name in {"poly", "precomputed"} and len(rows) <= _MAX_FACTORISED_ROWS:
                _, features = compute_pivoted_cholesky(gram.take_submatrix(rows).materialize_matrix())
            else:
                continue
            require_separating_plane(features, binary_labels, description, self._to_input_indices(rows).take)

    def _check_multipliers_below_cap(
        self, gram: GramMatrix, subproblems: BinarySubproblems, classes: Labels, beta: Floats
    ) -> None:
        """Raise InputError if a hard-margin multiplier is at its cap, which means a margin below rounding error."""
        for index, description in enumerate(_describe_subproblems(subproblems, classes)):
            rows = subproblems.get_row_indices(index)
            max_multiplier = compute_max_multiplier(gram.diagonal[rows].max(), float(self.tol))
            is_capped = np.abs(beta[subproblems.get_entry_slice(index)]) >= max_multiplier
            if is_capped.any():
                raise make_hard_margin_error(description, self._to_input_indices(rows[is_capped]))


class KernelSVM(BaseKernelSVM):
    """Support vector classifier in a kernel's feature space.

    Fitting uses as many threads as BLAS is allowed.

    Parameters
    ----------
    C : float, default=1.0
        The weight of the loss, as in scikit-learn's `SVC`. `float("inf")` is the hard margin, which raises
        `InputError` if the classes overlap in feature space.
    kernel : {"rbf", "laplacian", "poly", "linear", "tanimoto", "minmax", "precomputed"}, default="rbf"
        "rbf" is exp(-gamma |x - x'|^2), "laplacian" is exp(-gamma sum |x - x'|), and "poly" is
        (gamma x.x' + coef0)^degree. "minmax" is for counts and rejects negative values. With "precomputed", `X`
        holds the kernel values between its rows and the training rows.
    gamma : {"scale", "auto"} or float, default="scale"
        The positive coefficient of "rbf", "laplacian" and "poly". "auto" is 1 / n_features. "scale" also divides by
        `X.var()`, or by `X.std()` for "laplacian".
    degree : int, default=3
        The degree of "poly", from 1 to 50.
    coef0 : float, default=0.0
        The constant term of "poly", at least 0.
    loss : {"hinge", "squared_hinge"}, default="hinge"
        The loss on the margin violations e: C sum e, or C sum e^2 / 2.
    class_weight : dict, "balanced" or None, default=None
        A factor on C for each class. "balanced" gives all classes the same total weight.
    multiclass : {"ovo", "ovr", "dag"}, default="ovo"
        The binary subproblems: "ovo" is a vote among all pairs of classes, "dag" eliminates classes pair by pair, and
        "ovr" separates each class from the rest.
    probability : bool, default=False
        Whether to calibrate `predict_proba`, by five-fold cross-validation.
    tol : float, default=1e-3
        The violation of the KKT conditions at which the solver stops, as in LIBSVM. It holds in double precision.
    cache_size : float, default=1000
        The memory in megabytes that the solver may use, beyond a few copies of the data.
    max_iter : int or None, default=None
        The maximum number of SMO iterations for one dual problem. None is 50 million, or 250 per row if that is more.

    Attributes
    ----------
    support_ : ndarray of shape (n_support,)
        The indices of the training rows with a nonzero multiplier, sorted by class.
    support_vectors_ : ndarray of shape (n_support, n_features)
        Those rows.
    n_support_ : ndarray of shape (n_classes,)
        The number of support vectors in each class.
    dual_coef_ : ndarray of shape (n_classes - 1, n_support)
        The multipliers of each support vector in the subproblems of its class, positive for the second class of a
        pair. With `multiclass="ovr"` and more than two classes, it has n_classes rows.
    intercept_ : ndarray of shape (n_subproblems,)
        The intercept of each binary subproblem. Pairs of classes are ordered (0, 1), (0, 2), ...
    n_iter_ : ndarray of shape (n_subproblems,)
        The number of SMO iterations of each subproblem.
    objective_ : float
        The dual objective, summed over the subproblems.
    violation_ : float
        The largest KKT violation of any subproblem.
    converged_ : bool
        Whether `violation_` is at most `tol`.
    gamma_ : float
        The numeric value of `gamma`.
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels.
    rule_ : KernelPredictor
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
        kernel: str = "rbf",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        loss: str = "hinge",
        class_weight: Any = None,
        multiclass: str = "ovo",
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 1000,
        max_iter: int | None = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.loss = loss
        self.class_weight = class_weight
        self.multiclass = multiclass
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.max_iter = max_iter

    def _fit_weighted_predictor(self, X: Matrix, labels: Ints, classes: Labels, weights: Floats) -> KernelPredictor:
        """Validate `C` and the kernel, and return the predictor fitted at those values."""
        C = np.inf if np.inf == self.C else check_positive_number("C", self.C)
        X_dense = self._to_dense_training_matrix(X, self._active_rows, self._input_row_count)
        kernel = self._fit_kernel(X_dense, self.gamma)
        return self._fit_subproblems(X_dense, labels, classes, weights, kernel=kernel, C=C, groups=None)


def _describe_subproblems(subproblems: BinarySubproblems, classes: Labels) -> list[str]:
    """Return a phrase for error messages that names the classes of each subproblem."""
    if subproblems.is_pairwise:
        return [f"the classes '{first}' and '{second}'" for first, second in combinations(classes, 2)]
    return [f"class '{name}' and the rest" for name in classes]
