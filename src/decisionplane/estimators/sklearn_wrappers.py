"""Versions of three scikit-learn classifiers that tolerate large offsets, take class weights, and can be saved."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
lazy from sklearn.neural_network import MLPClassifier
lazy from sklearn.tree import DecisionTreeClassifier

from decisionplane.estimators.sklearn_conversion import convert_decision_tree, convert_perceptron
from decisionplane.estimators.weighted import WeightedClassifier
from decisionplane.model.predictors.linear import LinearPredictor
from decisionplane.model.predictors.neighbours import NeighboursPredictor
from decisionplane.model.predictors.networks import NetworkPredictor
from decisionplane.model.predictors.trees import AxisAlignedTreePredictor
from decisionplane.parallel.threads import limit_blas_threads
from decisionplane.preprocessing.fitting import fit_autoscale, fit_centre
from decisionplane.utils.arrays import Floats, Ints, Labels, centre_columns
from decisionplane.utils.parameters import check_choice, check_integer, check_number_between

_MAX_ALPHA = 1e100


class SklearnWrapper(WeightedClassifier):
    """Base class of the classifiers in this module, which require dense input."""

    _accepts_sparse = False

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Estimate the class probabilities of the rows of `X`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The samples.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            Each class's weighted fraction of the neighbours' votes, or of the training rows in the leaf.
        """
        scores = self._compute_scores(X)
        return np.asarray(scores / scores.sum(axis=1, keepdims=True))


class NearestNeighbours(SklearnWrapper):
    """The k-nearest-neighbours classifier, as scikit-learn's `KNeighborsClassifier` but on centred rows.

    A tied vote goes to the tied class with the nearest row, so the result does not depend on the class names. A saved
    model contains the training rows.

    Parameters
    ----------
    n_neighbors : int, default=5
        The number of neighbours that vote. It is capped at the number of training rows.
    weights : {"uniform", "distance"}, default="uniform"
        With "distance", each vote is divided by the neighbour's distance.
    class_weight : dict or "balanced", default=None
        The factor on each class's votes. A class absent from the dict has weight 1.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    rule_ : Predictor
        The fitted predictor.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The feature names seen during `fit`. Defined only if `X` has column names that are all strings.
    """

    def __init__(self, n_neighbors: int = 5, *, weights: str = "uniform", class_weight: Any = None) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.class_weight = class_weight

    def _fit_weighted_predictor(self, X: Floats, labels: Ints, classes: Labels, weights: Floats) -> NeighboursPredictor:
        check_choice("weights", self.weights, "uniform", "distance")
        neighbour_count = min(check_integer("n_neighbors", self.n_neighbors, 1), len(X))
        training_rows, centre = centre_columns(X)
        return NeighboursPredictor(
            centre=centre,
            training_rows=training_rows,
            labels=labels,
            neighbour_count=neighbour_count,
            class_weights=_compute_mean_class_weights(labels, weights),
            weights_by_distance=self.weights == "distance",
            breaks_ties_by_distance=True,
        )


class CART(SklearnWrapper):
    """scikit-learn's `DecisionTreeClassifier`, fitted to autoscaled columns.

    The columns are autoscaled because that class works in float32 and ignores differences below 1e-7.

    Parameters
    ----------
    max_depth : int, default=None
        The maximum depth of the tree. None sets no limit.
    min_samples_leaf : int, default=1
        The minimum number of training rows in a leaf.
    min_weight_fraction_leaf : float, default=0.0
        The minimum fraction of the total weight in a leaf.
    ccp_alpha : float, default=0.0
        The complexity parameter of minimal cost-complexity pruning. 0 disables pruning.
    class_weight : dict or "balanced", default=None
        The weight of each class's rows. A class absent from the dict has weight 1.
    random_state : int, RandomState instance or None, default=0
        Controls the order in which the columns are tried, which breaks ties between splits.

    Attributes
    ----------
    estimator_ : DecisionTreeClassifier
        The fitted tree, whose thresholds refer to the autoscaled columns.
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    rule_ : Predictor
        The fitted predictor.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The feature names seen during `fit`. Defined only if `X` has column names that are all strings.
    """

    has_comparable_scores = False

    def __init__(
        self,
        max_depth: int | None = None,
        *,
        min_samples_leaf: int = 1,
        min_weight_fraction_leaf: float = 0.0,
        ccp_alpha: float = 0.0,
        class_weight: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.ccp_alpha = ccp_alpha
        self.class_weight = class_weight
        self.random_state = random_state

    def _fit_weighted_predictor(
        self, X: Floats, labels: Ints, classes: Labels, weights: Floats
    ) -> AxisAlignedTreePredictor:
        scaling = fit_autoscale(X)
        # scikit-learn reads one column at a time, and has a faster path for unweighted rows.
        scaled = np.asfortranarray(scaling.transform(X), np.float32)
        sample_weight = None if (weights == 1).all() else weights
        parameters = self.get_params() | {"class_weight": None}
        self.estimator_ = DecisionTreeClassifier(**parameters).fit(scaled, labels, sample_weight, check_input=False)
        tree = convert_decision_tree(self.estimator_)
        unscaled_thresholds = tree.thresholds * scaling.scale[tree.columns] + scaling.centre[tree.columns]
        return replace(tree, thresholds=unscaled_thresholds)


class MultilayerPerceptron(SklearnWrapper):
    """scikit-learn's `MLPClassifier`, fitted to centred rows by L-BFGS, which suits small tables.

    The input should be autoscaled first.

    Parameters
    ----------
    hidden_layer_sizes : tuple of int, default=(10,)
        The number of units in each hidden layer.
    activation : {"identity", "logistic", "tanh", "relu"}, default="tanh"
        The activation function of the hidden layers.
    alpha : float, default=0.1
        The strength of the L2 penalty.
    max_iter : int, default=200
        The maximum number of L-BFGS iterations.
    class_weight : dict or "balanced", default=None
        The weight of each class, whose logarithm is added to its output after the fit, as for a change of priors. A
        class absent from the dict has weight 1.
    random_state : int, RandomState instance or None, default=0
        Controls the initial weights.

    Attributes
    ----------
    estimator_ : MLPClassifier
        The network fitted to the centred rows, without the class weights.
    n_iter_ : int
        The number of L-BFGS iterations.
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    rule_ : Predictor
        The fitted predictor.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The feature names seen during `fit`. Defined only if `X` has column names that are all strings.
    """

    def __init__(
        self,
        hidden_layer_sizes: Any = (10,),
        *,
        activation: str = "tanh",
        alpha: float = 0.1,
        max_iter: int = 200,
        class_weight: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.alpha = alpha
        self.max_iter = max_iter
        self.class_weight = class_weight
        self.random_state = random_state

    def _fit_weighted_predictor(self, X: Floats, labels: Ints, classes: Labels, weights: Floats) -> NetworkPredictor:
        check_number_between("alpha", self.alpha, 0, _MAX_ALPHA)
        centring = fit_centre(X)
        parameters = {name: value for name, value in self.get_params().items() if name != "class_weight"}
        estimator = MLPClassifier(solver="lbfgs", **parameters)
        with limit_blas_threads(np.inf):
            self.estimator_ = estimator.fit(centring.transform(X), labels)
        self.n_iter_ = self.estimator_.n_iter_
        network = convert_perceptron(self.estimator_, centring.centre)
        assert network is not None
        output_layer = network.layers.predictor
        assert isinstance(output_layer, LinearPredictor)
        offsets = output_layer.offsets + np.log(_compute_mean_class_weights(labels, weights))
        return NetworkPredictor(replace(network.layers, predictor=replace(output_layer, offsets=offsets)))

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Estimate the class probabilities of the rows of `X`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The samples.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            The softmax of the network's outputs.
        """
        return np.asarray(softmax(self._compute_scores(X), axis=1))


def _compute_mean_class_weights(labels: Ints, weights: Floats) -> Floats:
    """Return the mean of the row `weights` in each class."""
    return np.bincount(labels, weights) / np.bincount(labels)
