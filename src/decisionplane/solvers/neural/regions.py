"""The AND layer of a threshold network: the sign that each region requires of each plane."""

import numpy as np

from decisionplane.model.predictors.linear import LinearPredictor
from decisionplane.model.predictors.networks import RegionPredictor
from decisionplane.model.predictors.trees import ObliqueTreePredictor
from decisionplane.utils.arrays import Floats, Ints


def convert_tree_to_regions(tree: ObliqueTreePredictor) -> RegionPredictor:
    """Return the equivalent of `tree` with one plane per split and one region per leaf."""
    leaf_count, n_classes = tree.leaf_scores.shape
    split_count = len(tree.offsets)
    signs = np.zeros((leaf_count, split_count), int)
    # The root is the last split, and a negative node is the bitwise complement of a leaf's index.
    stack = [(split_count - 1, np.zeros(split_count, int))] if leaf_count > 1 else []
    while stack:
        node, path_signs = stack.pop()
        if node < 0:
            signs[~node] = path_signs
            continue
        node_indicator = np.arange(split_count) == node
        negative_child, positive_child = tree.children[node]
        stack.append((negative_child, path_signs - node_indicator))
        stack.append((positive_child, path_signs + node_indicator))
    planes = LinearPredictor(tree.centre, tree.weights, tree.offsets)
    return RegionPredictor(planes, signs, tree.leaf_scores.argmax(axis=1), n_classes, rejects_rows=False)


def find_occupied_regions(
    planes: LinearPredictor, X: Floats, labels: Ints, sample_weights: Floats, rejects_empty_regions: bool
) -> RegionPredictor:
    """Return a predictor with a region for each sign pattern in `X`, labelled with the class of most weight in it."""
    row_signs = np.where(planes.compute_scores(X) > 0, 1, -1)
    signs, region_indices = np.unique(row_signs, axis=0, return_inverse=True)
    class_totals = np.zeros((len(signs), labels.max() + 1))
    np.add.at(class_totals, (region_indices, labels), sample_weights)
    n_classes = class_totals.shape[1]
    return RegionPredictor(planes, signs, class_totals.argmax(axis=1), n_classes, rejects_rows=rejects_empty_regions)
