"""The nonparallel plane proximal classifier."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from decisionplane.estimators.kernel.base import KernelEstimator
from decisionplane.estimators.weighted import SampleWeightedClassifier
from decisionplane.exceptions import InputError
from decisionplane.model.predictors.kernel_machines import KernelPredictor
from decisionplane.solvers.kernel.features import sample_centre_indices
from decisionplane.solvers.kernel.nppc import fit_kernel_proximal_planes, fit_linear_proximal_planes
from decisionplane.solvers.kernel.proximal import ProximalPlaneSolver
from decisionplane.utils.arrays import Floats, Ints, Labels, Matrix
from decisionplane.utils.parameters import check_choice, check_integer, is_number_between


class NPPC(SampleWeightedClassifier, KernelEstimator):
    """Nonparallel plane proximal classifier, after Ghorai, Mukherjee and Dutta (2009).

    Each of two classes has a plane that passes near its rows and far from the other class's, and a row is assigned
    to the nearer plane. A plane with score s minimises sum s^2 / 2 over its class, plus c1 sum e + c2 sum e^2 / 2
    over the other class, plus alpha |w|^2 / 2. Here e = 1 - |s| on the intended side of the plane.

    The defaults suit autoscaled data. With two classes, the decision value is the distance to the first class's plane
    minus the distance to the second's.

    Parameters
    ----------
    c1 : float or pair of float, default=0.0
        The weight of the linear loss, at least 0. A pair gives the values for the first and the second class's
        plane. It affects the result only with `unit_norm=True`.
    c2 : float or pair of float, default=1.0
        The weight of the squared loss, above 0. A pair is as for `c1`.
    alpha : float, default=1e-4
        The ridge penalty. It may be 0 only with the linear kernel.
    kernel : {"rbf", "laplacian", "poly", "linear", "tanimoto", "minmax", "precomputed"}, default="linear"
        The kernel, as defined in `KernelSVM`.
    gamma : {"scale", "auto"} or float, default="scale"
        The positive coefficient of "rbf", "laplacian" and "poly". "auto" is 1 / n_features. "scale" also divides by
        `X.var()`, or by `X.std()` for "laplacian".
    degree : int, default=3
        The degree of "poly", from 1 to 50.
    coef0 : float, default=0.0
        The constant term of "poly", at least 0.
    unit_norm : bool, default=False
        Whether to constrain |w| to 1, so that true distances are minimised, after Ghorai, Hossain, Mukherjee and
        Dutta (2010).
    penalise_intercept : bool, default=False
        Whether to add alpha b^2 / 2 to the objective, as the papers do. The result then depends on the origin.
    max_centres : int, default=1000
        The size of the reduced kernel. With more rows than this, about this many are sampled in proportion to the
        class sizes. A pair of classes uses the centres among its rows. Ignored by the linear kernel.
    multiclass : {"ovo", "ovr", "dag"}, default="ovo"
        The binary subproblems: "ovo" is a vote among all pairs of classes, "dag" eliminates classes pair by pair, and
        "ovr" separates each class from the rest.
    class_weight : dict, "balanced" or None, default=None
        A factor on the weight of each class's rows. "balanced" gives all classes the same total weight.
    random_state : int, RandomState instance or None, default=0
        The seed for sampling the centres.

    Attributes
    ----------
    normals_ : ndarray of shape (2 * n_subproblems, n_features)
        The unit normals of both planes of each binary subproblem in turn. Only with the linear kernel.
    offsets_ : ndarray of shape (2 * n_subproblems,)
        The intercepts of those planes. Only with the linear kernel.
    centres_ : ndarray of shape (n_centres,)
        The indices of the training rows on which the kernel expansion is built. Not with the linear kernel.
    gamma_ : float
        The numeric value of `gamma`. Not with the linear kernel.
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels.
    rule_ : KernelPredictor
        The fitted predictor, in the form that a model file stores.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The feature names seen during `fit`. Defined only if they are all strings.
    """

    rule_: KernelPredictor

    def __init__(
        self,
        c1: Any = 0.0,
        c2: Any = 1.0,
        *,
        alpha: float = 1e-4,
        kernel: str = "linear",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        unit_norm: bool = False,
        penalise_intercept: bool = False,
        max_centres: int = 1000,
        multiclass: str = "ovo",
        class_weight: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.c1 = c1
        self.c2 = c2
        self.alpha = alpha
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.unit_norm = unit_norm
        self.penalise_intercept = penalise_intercept
        self.max_centres = max_centres
        self.multiclass = multiclass
        self.class_weight = class_weight
        self.random_state = random_state

    def _fit_weighted_predictor(self, X: Matrix, labels: Ints, classes: Labels, weights: Floats) -> KernelPredictor:
        """Fit a pair of planes to each binary subproblem, set the fitted attributes, and return the predictor."""
        check_choice("multiclass", self.multiclass, "ovo", "ovr", "dag")
        X_dense = self._to_dense_training_matrix(X, self._active_rows, self._input_row_count)
        is_linear = self._resolve_kernel_name() == "linear"
        solver = self._make_solver(is_linear)
        penalise_intercept = bool(self.penalise_intercept)
        if is_linear:
            expansion, _ = fit_linear_proximal_planes(
                solver, X_dense, labels, weights, scheme=self.multiclass, penalise_intercept=penalise_intercept
            )
            self.normals_ = expansion.vectors
            self.offsets_ = expansion.offsets - expansion.vectors @ expansion.kernel.centre
        else:
            kernel = self._fit_kernel(X_dense, self.gamma)
            centre_indices = self._sample_centres(labels)
            self.centres_ = self._to_input_indices(centre_indices)
            self.gamma_ = kernel.gamma
            expansion, _ = fit_kernel_proximal_planes(
                solver,
                kernel,
                X_dense,
                labels,
                weights,
                scheme=self.multiclass,
                penalise_intercept=penalise_intercept,
                centre_indices=centre_indices,
            )
            if kernel.name == "precomputed":
                expansion = replace(expansion, vectors=self._to_input_indices(expansion.vectors))
        # The distance to a plane has Lipschitz constant 1, so a difference of two distances has at most 2.
        weight_norms = np.full(len(expansion.offsets) // 2, 2.0)
        return KernelPredictor(expansion, weight_norms, self.multiclass, is_proximal=True)

    def _make_solver(self, is_linear: bool) -> ProximalPlaneSolver:
        """Validate `alpha`, `c1` and `c2`, and return the solver for them."""
        if not is_number_between(self.alpha, 0 if is_linear else 1e-100, 1e100):
            raise InputError(
                f"alpha must be finite and at least 0, and above 0 with a nonlinear kernel; got {self.alpha!r}.",
                parameter="alpha",
            )
        return ProximalPlaneSolver(
            c1=_parse_pair("c1", self.c1, minimum=0),
            c2=_parse_pair("c2", self.c2, minimum=1e-100),
            penalty=self.alpha,
            has_unit_norm=bool(self.unit_norm),
        )

    def _sample_centres(self, labels: Ints) -> Ints:
        """Return the sorted indices of a stratified sample of about `max_centres` rows, at least one per class."""
        fraction = check_integer("max_centres", self.max_centres, 1) / len(labels)
        rng = check_random_state(self.random_state)
        centres_by_class = []
        for label in range(labels.max() + 1):
            class_rows = np.flatnonzero(labels == label)
            centre_count = max(round(fraction * len(class_rows)), 1)
            centres_by_class.append(class_rows[sample_centre_indices(len(class_rows), centre_count, rng)])
        return np.sort(np.concatenate(centres_by_class))


def _parse_pair(name: str, value: Any, minimum: float) -> tuple[float, float]:
    """Return the parameter `name` as two floats of at least `minimum`. A single number is repeated."""
    pair = list(value) if isinstance(value, tuple | list | np.ndarray) else [value, value]
    if len(pair) != 2 or not all(is_number_between(number, minimum, 1e100) for number in pair):
        constraint = "above 0" if minimum else "of at least 0"
        raise InputError(f"{name} must be a number {constraint}, or a pair of them; got {value!r}.", parameter=name)
    return float(pair[0]), float(pair[1])
