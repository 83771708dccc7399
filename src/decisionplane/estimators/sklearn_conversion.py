"""Conversion of scikit-learn's fitted nearest-neighbour, tree and MLP classifiers to predictors that can be saved."""

import sys
from dataclasses import replace
from typing import Any

import numpy as np

from decisionplane.model.predictors.base import Predictor, PredictorPipeline
from decisionplane.model.predictors.linear import LinearPredictor
from decisionplane.model.predictors.neighbours import NeighboursPredictor
from decisionplane.model.predictors.networks import DenseLayer, NetworkPredictor
from decisionplane.model.predictors.trees import AxisAlignedTreePredictor
from decisionplane.utils.arrays import Floats, centre_columns, to_dense


def convert_classifier(estimator: Any) -> Predictor | None:
    """Return a predictor equivalent to the fitted `estimator`, or None if its type or options are unsupported."""
    for module_name, class_name, convert in (
        ("sklearn.neighbors", "KNeighborsClassifier", _convert_neighbours),
        ("sklearn.tree", "DecisionTreeClassifier", convert_decision_tree),
        ("sklearn.neural_network", "MLPClassifier", convert_perceptron),
    ):
        # A class whose module has not been imported has no instances, so the check needs no import.
        supported_type = getattr(sys.modules.get(module_name), class_name, None)
        if type(estimator) is supported_type:
            is_single_output = np.ndim(estimator.classes_[0]) == 0
            return convert(estimator) if is_single_output else None
    return None


def convert_decision_tree(estimator: Any) -> AxisAlignedTreePredictor:
    """Return a predictor whose scores are the leaf class fractions of a fitted `DecisionTreeClassifier`."""
    tree = estimator.tree_
    # The order is reversed because scikit-learn stores the root first, and the predictor stores it last.
    internal_nodes = np.flatnonzero(tree.children_left >= 0)[::-1]
    leaf_nodes = np.flatnonzero(tree.children_left < 0)
    class_fractions = tree.value[:, 0] / tree.value[:, 0].sum(axis=1, keepdims=True)
    if not len(internal_nodes):
        # The predictor needs a root, so both children of a placeholder node are the single leaf.
        return AxisAlignedTreePredictor(
            columns=np.zeros(1, int), thresholds=np.zeros(1), children=np.full((1, 2), -1), leaf_scores=class_fractions
        )
    node_codes = np.empty(tree.node_count, int)
    node_codes[internal_nodes] = np.arange(len(internal_nodes))
    node_codes[leaf_nodes] = ~np.arange(len(leaf_nodes))
    child_nodes = np.column_stack([tree.children_left[internal_nodes], tree.children_right[internal_nodes]])
    return AxisAlignedTreePredictor(
        columns=tree.feature[internal_nodes],
        thresholds=_compute_float64_thresholds(tree.threshold[internal_nodes]),
        children=node_codes[child_nodes],
        leaf_scores=class_fractions[leaf_nodes],
    )


def _compute_float64_thresholds(thresholds: Floats) -> Floats:
    """Return, for each threshold, the largest float64 that does not exceed it after rounding to float32.

    scikit-learn rounds its input to float32 before it compares, so these give the same splits on unrounded input.
    """
    floors = thresholds.astype(np.float32)
    floors = np.where(floors > thresholds, np.nextafter(floors, -np.inf), floors)
    midpoints = (floors.astype(float) + np.nextafter(floors, np.inf)) / 2
    rounds_up = midpoints.astype(np.float32) > floors
    return np.asarray(np.where(rounds_up, np.nextafter(midpoints, -np.inf), midpoints))


def convert_perceptron(estimator: Any, centre: Floats | None = None) -> NetworkPredictor | None:
    """Return a predictor whose scores are the logits of a fitted `MLPClassifier`, or None if that is multilabel.

    `centre` is the vector that was subtracted from its training rows, if any.
    """
    layers = [
        LinearPredictor(np.zeros(len(weights)), weights.T.astype(float), offsets.astype(float))
        for weights, offsets in zip(estimator.coefs_, estimator.intercepts_, strict=True)
    ]
    if centre is not None:
        layers[0] = replace(layers[0], centre=centre)
    *hidden_layers, output_layer = layers
    if estimator.out_activation_ == "logistic":
        if estimator.n_outputs_ > 1:
            return None
        # The single logit z becomes the two class scores (-z / 2, z / 2).
        output_layer = LinearPredictor(
            output_layer.centre, output_layer.weights * [[-0.5], [0.5]], output_layer.offsets * [-0.5, 0.5]
        )
    transforms = tuple(DenseLayer(layer, estimator.activation) for layer in hidden_layers)
    return NetworkPredictor(PredictorPipeline(transforms, output_layer))


def _convert_neighbours(estimator: Any) -> NeighboursPredictor | None:
    """Return the predictor of a fitted `KNeighborsClassifier`, or None for a non-Euclidean metric or custom weights."""
    if estimator.effective_metric_ != "euclidean" or estimator.effective_metric_params_ or callable(estimator.weights):
        return None
    # scikit-learn has no public attribute for the training set.
    training_rows, centre = centre_columns(to_dense(estimator._fit_X).astype(float))
    return NeighboursPredictor(
        centre=centre,
        training_rows=training_rows,
        labels=estimator._y,
        neighbour_count=estimator.n_neighbors,
        class_weights=np.ones(len(estimator.classes_)),
        weights_by_distance=estimator.weights == "distance",
        breaks_ties_by_distance=False,
    )
