"""Tables with enough rows to be processed out of core, and their conversion to Dask arrays."""

import dask.array as da
import numpy as np

from tests.helpers.synthetic_data import make_ill_conditioned_data

ROW_COUNT = 20_000
FEATURE_COUNT = 6


def make_tall_table(kind):
    """Return X and y with `ROW_COUNT` rows. `kind` is a key of the mapping below, or "ill-conditioned <seed>"."""
    if kind.startswith("ill-conditioned"):
        return make_ill_conditioned_data(int(kind.split()[-1]), ROW_COUNT, FEATURE_COUNT)
    rng = np.random.default_rng(1)
    X = rng.normal(size=(ROW_COUNT, FEATURE_COUNT))
    class_weights = rng.normal(size=(FEATURE_COUNT, 3))
    scores = X @ class_weights[:, 0]
    separable_y = (scores > 0.1).astype(int)
    overlapping_y = (scores + rng.normal(size=ROW_COUNT) > 0).astype(int)

    bits = (rng.random((ROW_COUNT, 20)) < 0.3).astype(np.uint8)
    random_y = (rng.random(ROW_COUNT) < 0.2).astype(int)
    bit_scores = bits[:, :3].sum(axis=1) + 0.7 * rng.normal(size=ROW_COUNT)
    class_scores = X @ class_weights
    noisy_class_scores = class_scores + rng.normal(size=(ROW_COUNT, 3))
    class_order = np.argsort(overlapping_y, kind="stable")

    X_with_outlier = X.copy()
    X_with_outlier[5, 2] = 1e9
    # The last column is the sum of the first two, except in three rows.
    X_nearly_dependent = np.c_[X, X[:, 0] + X[:, 1]]
    X_nearly_dependent[np.flatnonzero(overlapping_y > separable_y)[:3], -1] += 0.01
    mislabelled_y = separable_y.copy()
    mislabelled_y[scores.argmax()] = 0

    tables = {
        "separable": (X, separable_y),
        "overlapping": (X, overlapping_y),
        "one wrong label": (X, mislabelled_y),
        "sorted by class": (X[class_order], np.array(["a", "bb"])[overlapping_y[class_order]]),
        "offset and scales": (X * 10.0 ** np.arange(-3, 3) + 1e6, overlapping_y),
        "single precision": (X.astype(np.float32), overlapping_y > 0),
        "no signal": (X, random_y),
        "few distinct rows": ((X > 0).astype(int), overlapping_y),
        "bits": (bits, (bit_scores > 1.2).astype(int)),
        "rare class": (X, (np.arange(ROW_COUNT) // 4 == 3000).astype(int)),
        "outlier": (X_with_outlier, overlapping_y),
        "rare direction": (X_nearly_dependent, overlapping_y),
        "three separable": (X, class_scores.argmax(axis=1)),
        "three overlapping": (X, noisy_class_scores.argmax(axis=1)),
    }
    return tables[kind]


def to_dask_array(array, chunk_row_count=7000):
    """Return a vector or matrix as a Dask array whose chunks have `chunk_row_count` rows and every column."""
    chunk_shape = (chunk_row_count, -1)[: array.ndim]
    return da.from_array(array, chunks=chunk_shape)
