"""A proof of non-separability, in terms of the user's samples and classes."""

from typing import NamedTuple

import numpy as np

from decisionplane.separability.problem import SeparabilityProblem
from decisionplane.separability.prover.proof import Proof
from decisionplane.utils.arrays import Floats, Ints, Labels, to_dense


class Witness(NamedTuple):
    """Samples that no linear machine classifies all correctly.

    Attributes
    ----------
    rows : ndarray of shape (n_members,)
        The row index of each sample.
    names : ndarray of shape (n_members,)
        The ID of each sample.
    classes : ndarray of shape (n_members,)
        The class of each sample.
    rivals : ndarray of shape (n_members,)
        The other class, with which each sample's class is compared.
    weights : ndarray of shape (n_members,)
        Positive weights. If the witness involves two classes, they sum to 1 in each class; otherwise in total.
    point : ndarray of shape (n_features,) or None
        The weighted mean of either class, which lies in both convex hulls. None if more than two classes are involved.
    """

    rows: Ints
    names: Labels
    classes: Labels
    rivals: Labels
    weights: Floats
    point: Floats | None

    @classmethod
    def from_proof(cls, problem: SeparabilityProblem, proof: Proof, row_names: Labels, classes: Labels) -> Witness:
        """Return the witness of a "not_separable" `proof`, sorted by row."""
        order = np.argsort(proof.support)
        rows, labels, other_classes = problem.constraints.decode_indices(proof.support[order])
        weights = proof.weights[order]
        point = None
        if len(np.union1d(labels, other_classes)) == 2:
            weights = 2 * weights
            in_first_class = labels == labels[0]
            point = weights[in_first_class] @ to_dense(problem.X[rows[in_first_class]])
        return cls(
            rows=rows,
            names=row_names[rows],
            classes=classes[labels],
            rivals=classes[other_classes],
            weights=weights,
            point=point,
        )
