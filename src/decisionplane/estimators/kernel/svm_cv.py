"""The kernel support vector classifier with C and gamma selected by cross-validation."""

from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from decisionplane.data.dataset import Dataset
from decisionplane.estimators.kernel.svm import BaseKernelSVM
from decisionplane.exceptions import InputError
from decisionplane.model.kernels import Kernel
from decisionplane.model.predictors.kernel_machines import KernelPredictor, combine_margins
from decisionplane.resampling.folds import make_stratified_splits
from decisionplane.resampling.out_of_fold import Split
from decisionplane.resampling.replicates.grouping import Grouping, find_replicates, parse_groups
from decisionplane.resampling.splitters import CVForm, parse_cv, run_splitter
from decisionplane.solvers.kernel.path import SVMPathSolver
from decisionplane.solvers.kernel.tuning import cross_validate_svm_path, generate_gram_matrices
from decisionplane.solvers.linear.class_means import compute_class_mean_costs
from decisionplane.utils.arrays import Floats, Ints, Labels, Matrix
from decisionplane.utils.parameters import check_choice, is_positive
from decisionplane.utils.row_hashes import group_identical_rows

_DEFAULT_GAMMA_FACTORS = (1 / 16, 1 / 4, 1, 4, 16)
_DEFAULT_FOLD_COUNT = 5
_CV_FORMS = (CVForm.FOLD_COUNT, CVForm.SPLITTER, CVForm.SPLITS)
# Mean scores that differ by less than this are tied.
_TIE_TOLERANCE = 1e-12


class KernelSVMCV(BaseKernelSVM):
    """`KernelSVM` with C and gamma selected by a cross-validated grid search.

    The search is many times faster than `GridSearchCV`: distances are reused for every gamma, one Gram matrix serves
    every fold and pair of classes, and each C is warm-started from the previous one. Ties go to the smaller gamma,
    then to the smaller C. The best setting is refitted on all rows.

    Parameters
    ----------
    Cs : float or array-like of float, default=(0.1, 1.0, 10.0, 100.0, 1000.0)
        The values of C to try.
    gammas : float, str, array-like or None, default=None
        The values of gamma to try, as numbers, "scale" or "auto". None is 1/16, 1/4, 1, 4 and 16 times "scale".
        Ignored by kernels without a gamma.
    cv : int, cross-validation splitter or list of (train, test) splits, default=5
        An integer is the number of stratified folds, which keep replicates together.
    scoring : {"balanced_accuracy", "accuracy"}, default="balanced_accuracy"
        The score to maximise, averaged over the folds.
    kernel : {"rbf", "laplacian", "poly", "linear", "tanimoto", "minmax", "precomputed"}, default="rbf"
        The kernel, as defined in `KernelSVM`.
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
    C_ : float
        The selected C.
    gamma_ : float
        The selected gamma.
    best_params_ : dict
        The selected values, under the keys "C" and "gamma".
    best_score_ : float
        The mean score of the selected setting. It is optimistically biased; `study` gives a nested estimate.
    Cs_ : ndarray of shape (n_Cs,)
        The values of C that were tried, in increasing order.
    gammas_ : ndarray of shape (n_gammas,)
        The values of gamma that were tried, in increasing order.
    scores_ : ndarray of shape (n_folds, n_gammas, n_Cs)
        The score of each setting on each fold.
    cv_results_ : dict
        The same scores, in the layout of `GridSearchCV.cv_results_`.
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
        Cs: Any = (0.1, 1.0, 10.0, 100.0, 1000.0),
        gammas: Any = None,
        *,
        cv: Any = 5,
        scoring: str = "balanced_accuracy",
        kernel: str = "rbf",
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
        self.Cs = Cs
        self.gammas = gammas
        self.cv = cv
        self.scoring = scoring
        self.kernel = kernel
        self.degree = degree
        self.coef0 = coef0
        self.loss = loss
        self.class_weight = class_weight
        self.multiclass = multiclass
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.max_iter = max_iter

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: Any = None) -> Self:
        """Search the grid, and refit the best setting on all rows. `X` is not scaled; use a pipeline for that.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows, or their Gram matrix (n_samples, n_samples) if `kernel="precomputed"`.
        y : array-like of shape (n_samples,)
            The class labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights, for both the loss and the score. Rows of weight 0 are ignored.
        groups : array-like of shape (n_samples,), "none" or None, default=None
            An identifier for each row, equal for replicates. If `cv` is an integer, None detects replicates as
            `study` does. "none" treats all rows as independent.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        rows, labels, classes, weights = self._prepare_weighted_set(X, y, sample_weight)
        self.rule_ = self._search_and_refit(rows, labels, classes, weights, groups)
        self.classes_ = classes
        return self

    def _search_and_refit(
        self, X: Matrix, labels: Ints, classes: Labels, weights: Floats, groups: Any
    ) -> KernelPredictor:
        """Cross-validate the grid, and return the predictor refitted at the best setting."""
        check_choice("scoring", self.scoring, "balanced_accuracy", "accuracy")
        X_dense = self._to_dense_training_matrix(X, self._active_rows, self._input_row_count)
        base_kernel = self._fit_kernel(X_dense, "scale")
        self.Cs_ = _parse_grid("Cs", self.Cs)
        self.gammas_ = self._resolve_gammas(X_dense, base_kernel.gamma)
        grouping = self._resolve_grouping(X_dense, labels, groups)
        solver = self._make_path_solver(tuple(self.Cs_), len(X_dense))
        splits = self._make_splits(X_dense, labels, grouping)
        kernels = [replace(base_kernel, gamma=gamma) for gamma in self.gammas_.tolist()]

        scores, unconverged_count = self._score_grid(
            X_dense, labels, classes, weights, solver=solver, kernels=kernels, splits=splits
        )
        if unconverged_count:
            self._warn_not_converged(
                f"{unconverged_count:,} fits in the search did not reach tol. Lower the largest C, or raise max_iter."
            )
        best_kernel = kernels[self._select_best_setting(scores)]
        return self._fit_subproblems(
            X_dense, labels, classes, weights, kernel=best_kernel, C=self.C_, groups=grouping.codes
        )

    def _score_grid(
        self,
        X: Floats,
        labels: Ints,
        classes: Labels,
        weights: Floats,
        *,
        solver: SVMPathSolver,
        kernels: list[Kernel],
        splits: list[Split],
    ) -> tuple[Floats, int]:
        """Return the test scores (n_folds, n_gammas, n_Cs), and the number of fits that did not converge.

        `weights` are the sample weights multiplied by the class weights of the full training set.
        """
        sample_weights = self._sample_weights
        folds_have_all_classes = all(len(np.unique(labels[test])) == len(classes) for _, test in splits)

        def compute_training_weights(rows: Ints) -> Floats:
            if not folds_have_all_classes:
                # Rebalancing per fold would leak which class was held out, and pure noise could score 100 %.
                return weights[rows]
            class_totals = np.bincount(labels[rows], sample_weights[rows], len(classes))
            return np.asarray(sample_weights[rows] * self._resolve_class_weights(classes, class_totals)[labels[rows]])

        def predict_labels(margins_by_C: Floats) -> Ints:
            class_scores = (combine_margins(self.multiclass, margins.T, margins.T)[0] for margins in margins_by_C)
            return np.array([scores.argmax(axis=1) for scores in class_scores])

        fold_scores = []
        unconverged_count = 0
        for gram, memory_bytes in generate_gram_matrices(kernels, X, solver.tolerance, solver.memory_bytes):
            fold_results = cross_validate_svm_path(
                replace(solver, memory_bytes=memory_bytes),
                gram,
                labels,
                scheme=self.multiclass,
                splits=splits,
                compute_weights=compute_training_weights,
                reduce_decision_values=predict_labels,
            )
            for (predicted_labels, fold_unconverged_count), (_, test) in zip(fold_results, splits, strict=True):
                fold_scores.append(self._score_predictions(predicted_labels, labels[test], sample_weights[test]))
                unconverged_count += fold_unconverged_count
            del gram, fold_results  # Frees the matrix before the next one is built.
        return np.reshape(fold_scores, (len(kernels), len(splits), -1)).swapaxes(0, 1), unconverged_count

    def _resolve_gammas(self, X: Floats, scale_gamma: float) -> Floats:
        """Return the increasing values of gamma to try. `scale_gamma` is the value of gamma="scale" on `X`."""
        if self._resolve_kernel_name() not in {"rbf", "laplacian", "poly"}:
            return np.array([scale_gamma])
        if self.gammas is None:
            return np.multiply(scale_gamma, _DEFAULT_GAMMA_FACTORS)
        gammas = [
            self._fit_kernel(X, gamma).gamma if isinstance(gamma, str) else gamma
            for gamma in _flatten_values(self.gammas)
        ]
        return _parse_grid("gammas", gammas)

    def _resolve_grouping(self, X: Floats, labels: Ints, groups: Any) -> Grouping:
        """Return the user's `groups`, or else detected replicates, or only identical rows if `cv` is not a number."""
        if groups is not None:
            return parse_groups(groups, self._input_row_count, self._active_rows)
        if not isinstance(self.cv, Integral | None):
            return Grouping(group_identical_rows(X), "")
        return find_replicates(Dataset(X, labels), labels)

    def _make_splits(self, X: Floats, labels: Ints, grouping: Grouping) -> list[Split]:
        """Return the splits of `cv` that have both training and test rows, as indices into `X`."""
        cv = parse_cv(_DEFAULT_FOLD_COUNT if self.cv is None else self.cv, self._input_row_count, _CV_FORMS)
        assert not isinstance(cv, np.ndarray)
        if isinstance(cv, int):
            splits = make_stratified_splits(X, labels, grouping.codes, cv)
        elif isinstance(cv, list):
            # Explicit splits index the input rows, including those of weight 0.
            active_index = np.full(self._input_row_count, -1)
            active_index[self._active_rows] = np.arange(len(X))
            reindexed = [(active_index[train], active_index[test]) for train, test in cv]
            splits = [(train[train >= 0], test[test >= 0]) for train, test in reindexed]
        else:
            splits = run_splitter(cv, X, labels, grouping.codes if grouping.is_user_supplied else None)
        if grouping.is_user_supplied and any(
            np.intersect1d(grouping.codes[train], grouping.codes[test]).size for train, test in splits
        ):
            raise InputError(
                "cv splits groups of replicates, which biases the scores upwards. Pass a number of folds.",
                parameter="cv",
            )
        splits = [(train, test) for train, test in splits if len(train) and len(test)]
        if not splits:
            raise InputError(
                "Cross-validation needs at least two independent samples, and a split with training and test rows."
            )
        return splits

    def _score_predictions(self, predicted_labels: Ints, labels: Ints, sample_weights: Floats) -> Floats:
        """Return the score at each C, for `predicted_labels` of shape (n_Cs, n_test_rows)."""
        if self.scoring == "balanced_accuracy":
            sample_weights = compute_class_mean_costs(labels, sample_weights)
        return np.asarray((predicted_labels == labels) @ sample_weights / sample_weights.sum())

    def _select_best_setting(self, scores: Floats) -> int:
        """Set the search's attributes from `scores` (n_folds, n_gammas, n_Cs), and return the best gamma's index."""
        mean_scores = scores.mean(axis=0)
        is_best = mean_scores >= mean_scores.max() - _TIE_TOLERANCE
        gamma_index, C_index = np.unravel_index(np.argmax(is_best), mean_scores.shape)
        self.scores_ = scores
        self.C_ = float(self.Cs_[C_index])
        self.best_score_ = float(mean_scores[gamma_index, C_index])
        self.best_params_ = {"C": self.C_, "gamma": float(self.gammas_[gamma_index])}
        # GridSearchCV orders its settings with gamma varying fastest.
        flat_scores = scores.swapaxes(1, 2).reshape(len(scores), -1)
        self.cv_results_ = {
            **{f"split{fold}_test_score": fold_scores for fold, fold_scores in enumerate(flat_scores)},
            "params": [{"C": C, "gamma": gamma} for C in self.Cs_.tolist() for gamma in self.gammas_.tolist()],
            "mean_test_score": flat_scores.mean(axis=0),
            "std_test_score": flat_scores.std(axis=0),
        }
        return int(gamma_index)


def _flatten_values(values: Any) -> list[Any]:
    """Return a scalar or an array-like as a flat list."""
    return list(np.array(values, dtype=object).ravel())


def _parse_grid(name: str, values: Any) -> Floats:
    """Return the distinct `values` of the parameter `name` in increasing order. All must be positive."""
    entries = _flatten_values(values)
    if not entries:
        raise InputError(f"{name} must hold at least one value; got {values!r}.", parameter=name)
    for entry in entries:
        if not is_positive(entry):
            raise InputError(f"{name} must hold positive, finite numbers; got {entry!r}.", parameter=name)
    return np.unique([float(entry) for entry in entries])
