"""Class prototypes by k-means, and the radial basis function layer centred on them."""

import warnings

import numpy as np
from sklearn.cluster import k_means

from decisionplane.model.predictors.networks import RadialLayer
from decisionplane.utils.arrays import Floats, Ints, centre_columns, compute_squared_distances, compute_squared_norms
from decisionplane.utils.row_hashes import group_identical_rows

_MAX_K_MEANS_ITERATIONS = 30
_PROBE_ROWS_PER_PROTOTYPE = 4
# A squared distance below this fraction of a prototype's squared norm counts as 0.
_COINCIDENCE_TOLERANCE = 1e-12


def compute_class_prototypes(
    X: Floats, labels: Ints, prototype_counts: Ints, rng: np.random.RandomState
) -> tuple[Floats, Ints]:
    """Return up to `prototype_counts[k]` k-means centres for each class k, and the class of each centre.

    A class gets no more centres than it has distinct rows.
    """
    class_prototypes = [
        _compute_prototypes(X[labels == label], prototype_count, rng)
        for label, prototype_count in enumerate(prototype_counts.tolist())
    ]
    actual_counts = [len(prototypes) for prototypes in class_prototypes]
    return np.vstack(class_prototypes), np.repeat(np.arange(len(class_prototypes)), actual_counts)


def contains_training_row(prototypes: Floats, X_centred: Floats) -> bool:
    """Return whether any prototype coincides with a row of `X_centred`, as that of a single-row cluster does."""
    min_squared_distances = compute_squared_distances(prototypes, X_centred).min(axis=1)
    return bool((min_squared_distances <= _COINCIDENCE_TOLERANCE * compute_squared_norms(prototypes, 1)).any())


def fit_radial_layer(
    X: Floats, labels: Ints, prototype_counts: Ints, width: float | None, rng: np.random.RandomState
) -> RadialLayer:
    """Return a layer of Gaussian units centred on the class prototypes.

    If `width` is None, a unit's width is the mean distance to the two nearest other centres.
    """
    X_centred, origin = centre_columns(X)
    centres, _ = compute_class_prototypes(X_centred, labels, prototype_counts, rng)
    distinct_centres = np.unique(centres, axis=0)
    widths = np.full(len(centres), width or 1.0)
    if width is None and len(distinct_centres) > 1:
        for index, centre in enumerate(centres):
            squared_distances = np.sort(compute_squared_norms(distinct_centres - centre, 1))
            # The first distance is that of the centre from itself.
            widths[index] = np.sqrt(squared_distances[1:3]).mean()
    return RadialLayer(origin, centres, widths, contains_training_row(centres, X_centred))


def _compute_prototypes(class_rows: Floats, prototype_count: int, rng: np.random.RandomState) -> Floats:
    """Return the k-means centres of `class_rows`, or its distinct rows if there are at most `prototype_count`.

    `class_rows` may be overwritten.
    """
    if prototype_count == 1:
        return np.asarray(class_rows.mean(axis=0, keepdims=True))
    # The first few rows nearly always include enough distinct ones, which saves hashing the others.
    row_codes = group_identical_rows(class_rows[: _PROBE_ROWS_PER_PROTOTYPE * prototype_count])
    if row_codes.max() < prototype_count:
        row_codes = group_identical_rows(class_rows)
    _, distinct_indices = np.unique(row_codes, return_index=True)
    if len(distinct_indices) <= prototype_count:
        return class_rows[distinct_indices]
    with warnings.catch_warnings(action="ignore"):
        centres, *_ = k_means(
            class_rows, prototype_count, random_state=rng, max_iter=_MAX_K_MEANS_ITERATIONS, copy_x=False
        )
    return np.asarray(centres)
