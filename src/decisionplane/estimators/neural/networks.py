"""Networks of threshold units, fuzzy planes and radial basis functions, and their training by annealing."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from decisionplane.data.dataset import to_matrix
from decisionplane.estimators.base import PriorsClassifier
from decisionplane.estimators.linear.least_squares import LeastSquaresPlane
from decisionplane.estimators.trees import PlaneTree
from decisionplane.estimators.weighted import WeightedClassifier, resolve_class_counts
from decisionplane.exceptions import InputError
from decisionplane.model.predictors.base import Predictor, PredictorPipeline
from decisionplane.model.predictors.linear import LinearPredictor, PiecewiseLinearPredictor
from decisionplane.model.predictors.networks import FuzzyCellPredictor, NetworkPredictor, RegionPredictor
from decisionplane.parallel.threads import limit_blas_threads
from decisionplane.solvers.calibration import enforce_predicted_argmax
from decisionplane.solvers.neural.annealing import solve_by_annealing
from decisionplane.solvers.neural.minimal_network import grow_network
from decisionplane.solvers.neural.prototypes import fit_radial_layer
from decisionplane.solvers.neural.regions import convert_tree_to_regions, find_occupied_regions
from decisionplane.solvers.trees.builder import SplitPlane, TreeBuilder
from decisionplane.solvers.trees.plane_tree import grow_tree
from decisionplane.utils.arrays import Floats, Ints, Labels, centre_columns, compute_sum_of_squares
from decisionplane.utils.parameters import check_choice, check_integer, check_number_between, check_positive_number

# The number of fuzzy cells is 2 to the power of the number of planes.
_MAX_FUZZY_PLANES = 8
_DEFAULT_UNIT_COUNT_BY_STRUCTURE = {"planes": 1, "prototypes": 2, "rbf": 5}
# The cost estimate for `limit_blas_threads`, per value of the training matrix.
_COST_NS_PER_VALUE = 100


class ThresholdNetwork(WeightedClassifier):
    """Network of three layers of threshold units: planes, an AND unit for each region, and an OR unit for each class.

    By default, the planes and regions are the splits and leaves of a `PlaneTree`.

    Parameters
    ----------
    max_depth : int, default=10
        The maximum depth of the tree.
    min_weight_fraction_leaf : float, default=0.0
        The minimum fraction of the total sample weight in a leaf of the tree.
    planes : array-like of shape (n_planes, n_features + 1) or None, default=None
        Planes to use instead of a tree, as rows (w, b). Each pattern of signs that contains a training sample becomes a
        region.
    unseen : {"nearest", "abstain"}, default="nearest"
        The treatment of a pattern of signs that has no region. `predict` always uses the region that differs in the
        smallest number of signs. With "abstain", `assign` and a saved model reject the sample.
    class_weight : dict, "balanced" or None, default=None
        Positive factors by class that multiply the sample weights. A class that the dict omits has 1. "balanced" uses
        factors inversely proportional to the class totals.

    Attributes
    ----------
    planes_ : ndarray of shape (n_planes, n_features + 1)
        The first layer, as rows (w, b).
    and_weights_ : ndarray of shape (n_regions, n_planes)
        The sign that each region requires of each plane, or 0 if either sign is allowed.
    and_thresholds_ : ndarray of shape (n_regions,)
        A region's unit outputs 1 if the product of its weights and the planes' signs exceeds its threshold.
    or_weights_ : ndarray of shape (n_classes, n_regions)
        A class's unit outputs 1 if the product of its weights and the regions' outputs exceeds 1/2.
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
    _accepts_sparse = False
    rule_: RegionPredictor

    def __init__(
        self,
        max_depth: int = 10,
        *,
        min_weight_fraction_leaf: float = 0.0,
        planes: Any = None,
        unseen: str = "nearest",
        class_weight: Any = None,
    ) -> None:
        self.max_depth = max_depth
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.planes = planes
        self.unseen = unseen
        self.class_weight = class_weight

    def layers(self, X: ArrayLike) -> tuple[Floats, Floats, Floats]:
        """Return the outputs of the three layers.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The samples.

        Returns
        -------
        plane_outputs : ndarray of shape (n_samples, n_planes)
            The sign of each plane, -1 or 1.
        and_outputs : ndarray of shape (n_samples, n_regions)
            The output of each region's unit, 0 or 1.
        or_outputs : ndarray of shape (n_samples, n_classes)
            The output of each class's unit, 0 or 1.
        """
        rows = self._validate_predict_input(X)
        and_outputs = (self.rule_.count_sign_mismatches(rows) == 0).astype(float)
        or_outputs = (and_outputs @ self.or_weights_.T > 0.5).astype(float)
        return self.rule_.compute_signs(rows), and_outputs, or_outputs

    def _fit_weighted_predictor(self, X: Floats, labels: Ints, classes: Labels, weights: Floats) -> RegionPredictor:
        check_choice("unseen", self.unseen, "nearest", "abstain")
        if self.planes is None:
            tree = PlaneTree(self.max_depth, min_weight_fraction_leaf=self.min_weight_fraction_leaf)
            predictor = convert_tree_to_regions(tree._fit_weighted_predictor(X, labels, classes, weights))
        else:
            predictor = find_occupied_regions(
                self._resolve_planes(X.shape[1]), X, labels, weights, rejects_empty_regions=self.unseen == "abstain"
            )
        planes = predictor.planes
        self.planes_ = np.column_stack([planes.weights, planes.offsets - planes.weights @ planes.centre])
        self.and_weights_ = predictor.signs
        self.and_thresholds_ = np.abs(predictor.signs).sum(axis=1) - 1
        self.or_weights_ = (predictor.region_labels == np.arange(len(classes))[:, None]).astype(int)
        return predictor

    def _resolve_planes(self, feature_count: int) -> LinearPredictor:
        """Validate the `planes` parameter, and return it as a predictor."""
        coefficients = to_matrix(self.planes)
        non_finite_count = np.count_nonzero(~np.isfinite(coefficients))
        if coefficients.shape[1] != feature_count + 1 or non_finite_count:
            raise InputError(
                f"planes must have {feature_count + 1} finite numbers in each row (the weights, then the intercept); "
                f"got shape {coefficients.shape} with {non_finite_count} non-finite values.",
                parameter="planes",
            )
        return LinearPredictor(np.zeros(feature_count), coefficients[:, :-1].copy(), coefficients[:, -1].copy())


class MinimalNeuralNetwork(WeightedClassifier):
    """Network of a few fuzzy planes that jointly minimise the class entropy of their cells, after Harrington.

    Planes are added one at a time, until no training sample is misclassified or there are `max_planes`. A sample is
    assigned to the majority class of its cell.

    Parameters
    ----------
    max_planes : int, default=3
        The maximum number of planes, at most 8. With `tree=True`, the maximum depth of the tree.
    tree : bool, default=False
        Whether to grow a tree with one such plane at each node instead, as FuRES does.
    class_weight : dict, "balanced" or None, default=None
        Positive factors by class that multiply the sample weights. A class that the dict omits has 1. "balanced" uses
        factors inversely proportional to the class totals.
    random_state : int, RandomState instance or None, default=0
        Controls the initial plane of a cell whose class centroids coincide.

    Attributes
    ----------
    n_planes_ : int
        The number of planes.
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
    _accepts_sparse = False

    def __init__(
        self, max_planes: int = 3, *, tree: bool = False, class_weight: Any = None, random_state: Any = 0
    ) -> None:
        self.max_planes = max_planes
        self.tree = tree
        self.class_weight = class_weight
        self.random_state = random_state

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Return the class fractions of the fuzzy cells, weighted by each sample's memberships.

        They are adjusted where their maximum would contradict `predict`. With `tree=True`, they are the class fractions
        of the sample's leaf.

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
        if isinstance(self.rule_, FuzzyCellPredictor):
            return enforce_predicted_argmax(self.rule_.compute_probabilities(rows), self.rule_.predict_labels(rows))
        return self.rule_.compute_scores(rows)

    def _fit_weighted_predictor(self, X: Floats, labels: Ints, classes: Labels, weights: Floats) -> Predictor:
        max_planes = check_integer("max_planes", self.max_planes, 1)
        if max_planes > _MAX_FUZZY_PLANES:
            raise InputError(
                f"max_planes must be at most {_MAX_FUZZY_PLANES}; got {max_planes}.", parameter="max_planes"
            )
        rng = check_random_state(self.random_state)
        n_classes = len(classes)
        if not self.tree:
            with limit_blas_threads(_COST_NS_PER_VALUE * X.size):
                network = grow_network(X, labels, weights, n_classes, max_planes, rng)
            self.n_planes_ = len(network.temperatures)
            return network

        def find_fuzzy_split(builder: TreeBuilder, row_indices: Ints) -> SplitPlane | None:
            """Return the single fuzzy plane of a node's rows, or None if it does not split them."""
            planes = grow_network(
                X[row_indices], labels[row_indices], weights[row_indices], n_classes, max_planes=1, rng=rng
            ).planes
            threshold = -float(planes.compute_scores(builder.centre[None])[0, 0])
            split_plane = SplitPlane(planes.weights[0], threshold)
            return split_plane if builder.split_rows(row_indices, split_plane) else None

        tree = grow_tree(
            TreeBuilder(X, labels, n_classes, weights),
            max_depth=max_planes,
            min_split_rows=2,
            preferred_splitter=find_fuzzy_split,
        )
        self.n_planes_ = len(tree.leaf_scores) - 1
        return tree


class RBFNetwork(PriorsClassifier):
    """Radial basis function network: Gaussian units on k-means centres of each class, and a least-squares output layer.

    Far from all centres only the intercepts contribute, so predictions there are not meaningful.

    Parameters
    ----------
    n_centres : int or dict, default=5
        The number of centres per class, or a dict of numbers by class. A class gets no more than it has distinct
        samples.
    width : float or None, default=None
        The standard deviation of the units. None gives each unit the mean distance to its two nearest other centres.
    alpha : float, default=1e-6
        The ridge penalty of the output layer, as in `LeastSquaresPlane`.
    priors : {"empirical", "equal"}, array-like of shape (n_classes,) or dict, default="empirical"
        The class priors: the class frequencies, equal values, or a positive weight for each class.
        They act on the output layer as in `LeastSquaresPlane`.
    random_state : int, RandomState instance or None, default=0
        Controls k-means.

    Attributes
    ----------
    centres_ : ndarray of shape (n_units, n_features)
        The centres of the units.
    widths_ : ndarray of shape (n_units,)
        The standard deviations of the units.
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    rule_ : Predictor
        The fitted predictor, in the form that a model file stores.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of the features seen during `fit`. Defined only if they are all strings.
    """

    def __init__(
        self,
        n_centres: Any = 5,
        *,
        width: float | None = None,
        alpha: float = 1e-6,
        priors: Any = "empirical",
        random_state: Any = 0,
    ) -> None:
        self.n_centres = n_centres
        self.width = width
        self.alpha = alpha
        self.priors = priors
        self.random_state = random_state

    def outputs(self, X: ArrayLike) -> Floats:
        """Return the predicted 0/1 indicator of each class.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The samples.

        Returns
        -------
        responses : ndarray of shape (n_samples, n_classes)
            The responses, in the order of `classes_`. Each row sums to 1, but they are not probabilities.
        """
        scores = self._compute_scores(X)
        return np.asarray(scores + 1 / scores.shape[1])

    def _fit_predictor(self, X: Floats, labels: Ints, classes: Labels) -> NetworkPredictor:
        centre_counts = resolve_class_counts("n_centres", self.n_centres, classes)
        width = None if self.width is None else check_positive_number("width", self.width)
        layer = fit_radial_layer(X, labels, centre_counts, width, check_random_state(self.random_state))
        self.centres_ = layer.centres + layer.origin
        self.widths_ = layer.widths
        output_estimator = LeastSquaresPlane(self.alpha, priors=self.priors)
        output_planes = output_estimator._fit_predictor(layer.transform(X), labels, classes)
        return NetworkPredictor(PredictorPipeline((layer,), output_planes))


class AnnealedClassifier(WeightedClassifier):
    """Classifier that minimises the number of training errors by deterministic annealing.

    The method is that of Miller, Rao, Rose and Gersho. The global optimum is not guaranteed. Autoscale X first.

    Parameters
    ----------
    structure : {"planes", "prototypes", "rbf"}, default="planes"
        What is annealed: planes, the prototypes of a nearest-prototype classifier, or the output planes of a radial
        basis function network.
    n_units : int, dict or None, default=None
        The number of planes, prototypes or radial centres per class, or a dict of numbers by class. None is 1, 2 and 5
        respectively.
    cooling : float, default=0.9
        The factor, in [0.01, 0.999], that multiplies the temperature at each stage as it falls from 1 to 0.001.
    max_steps : int, default=50
        The maximum number of L-BFGS iterations at each temperature.
    class_weight : dict, "balanced" or None, default=None
        Positive factors by class that multiply the errors. A class that the dict omits has 1. "balanced" uses factors
        inversely proportional to the class totals.
    random_state : int, RandomState instance or None, default=0
        Controls k-means and the perturbation at each temperature.

    Attributes
    ----------
    training_error_ : float
        The weighted fraction of misclassified training samples.
    temperature_ : float
        The temperature at which `training_error_` was first reached.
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
    _accepts_sparse = False

    def __init__(
        self,
        structure: str = "planes",
        *,
        n_units: Any = None,
        cooling: float = 0.9,
        max_steps: int = 50,
        class_weight: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.structure = structure
        self.n_units = n_units
        self.cooling = cooling
        self.max_steps = max_steps
        self.class_weight = class_weight
        self.random_state = random_state

    def _fit_weighted_predictor(self, X: Floats, labels: Ints, classes: Labels, weights: Floats) -> Predictor:
        check_choice("structure", self.structure, *_DEFAULT_UNIT_COUNT_BY_STRUCTURE)
        n_units = _DEFAULT_UNIT_COUNT_BY_STRUCTURE[self.structure] if self.n_units is None else self.n_units
        unit_counts = resolve_class_counts("n_units", n_units, classes)
        cooling_factor = check_number_between("cooling", self.cooling, 0.01, 0.999)
        max_iterations = check_integer("max_steps", self.max_steps, 1)
        rng = check_random_state(self.random_state)

        radial_layer = None
        if self.structure == "rbf":
            radial_layer = fit_radial_layer(X, labels, unit_counts, width=None, rng=rng)
            # The annealed units are the output planes, one per class.
            unit_counts = np.ones_like(unit_counts)
        rows, centre = centre_columns(X if radial_layer is None else radial_layer.transform(X))
        # A single scale for all columns removes the units of measurement and preserves the geometry.
        varying_column_count = max(int(rows.any(axis=0).sum()), 1)
        scale = np.sqrt(compute_sum_of_squares(rows) / (len(rows) * varying_column_count)) or 1.0
        with limit_blas_threads(_COST_NS_PER_VALUE * rows.size):
            solution, unit_classes = solve_by_annealing(
                rows / scale,
                labels,
                weights,
                unit_counts,
                uses_prototypes=self.structure == "prototypes",
                cooling_factor=cooling_factor,
                max_iterations=max_iterations,
                rng=rng,
            )
        self.training_error_ = solution.weighted_error
        self.temperature_ = solution.temperature

        planes = LinearPredictor(centre, solution.weights / scale, solution.offsets.copy())
        if radial_layer is not None:
            return NetworkPredictor(PredictorPipeline((radial_layer,), planes))
        if len(unit_classes) == len(classes):
            return planes
        return PiecewiseLinearPredictor(planes, unit_classes)
