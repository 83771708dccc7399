"""Analogue series: clusters of compounds with similar fingerprints."""

import numpy as np

from decisionplane.resampling.design import SampleDesign
from decisionplane.resampling.replicates.linkage import MergePath, link_nearest_neighbours
from decisionplane.studies.audit.association import compute_label_likelihood
from decisionplane.utils.arrays import Floats, Ints, encode_values, has_shared_code, make_row_blocks

# The mean Tanimoto similarities down to which clusters merge. Analogues of a small core are less alike than the first,
# so a later one is used if its clusters explain the labels better by this much log-likelihood.
_MIN_SIMILARITIES = (0.45, 0.35, 0.3, 0.25, 0.2)
_MIN_LIKELIHOOD_GAIN = 3.0
_MAX_SERIES_FRACTION = 0.1
_MIN_SIZE_LIMIT = 10
_MIN_COMPOUND_COUNT = 20
_MIN_FRACTION_IN_SERIES = 0.1
# Average linkage takes quadratic memory, so it runs within neighbourhoods of at most this many compounds.
_MAX_NEIGHBOURHOOD_SIZE = 2000
_NEIGHBOUR_COUNT = 20


def find_analogue_series(fingerprints: Floats, design: SampleDesign) -> Ints | None:
    """Return the series of each row of `fingerprints`, or None if few compounds have an analogue.

    The groups of `design` are the compounds.
    """
    compound_count = design.n_groups
    if compound_count < _MIN_COMPOUND_COUNT:
        return None
    first_rows = np.unique(design.groups, return_index=True)[1]
    bits = fingerprints.astype(np.float32)[first_rows]
    max_size = max(_MIN_SIZE_LIMIT, int(_MAX_SERIES_FRACTION * compound_count))
    neighbourhoods = _find_neighbourhoods(bits)
    partitions = np.tile(np.arange(compound_count), (len(_MIN_SIMILARITIES), 1))
    for neighbourhood in np.flatnonzero(np.bincount(neighbourhoods) > 1):
        members = np.flatnonzero(neighbourhoods == neighbourhood)
        member_bits = bits[members]
        path = MergePath(_compute_tanimoto(member_bits, member_bits), max_size, min(_MIN_SIMILARITIES))
        for partition, min_similarity in zip(partitions, _MIN_SIMILARITIES, strict=True):
            partition[members] = members[path.get_clusters(int((path.heights >= min_similarity).sum()))]

    labels = design.labels[first_rows]
    likelihoods = np.array([compute_label_likelihood(encode_values(partition), labels) for partition in partitions])
    likelihoods[0] += _MIN_LIKELIHOOD_GAIN
    series = encode_values(partitions[likelihoods.argmax()])
    return series[design.groups] if has_shared_code(series).mean() >= _MIN_FRACTION_IN_SERIES else None


def _compute_tanimoto(bits: Floats, other_bits: Floats) -> Floats:
    """Return the Tanimoto similarity of each row of `bits` to each row of `other_bits`."""
    intersections = bits @ other_bits.T
    unions = bits.sum(axis=1)[:, None] + other_bits.sum(axis=1) - intersections
    return np.asarray(intersections / np.maximum(unions, 1))


def _find_neighbourhoods(bits: Floats) -> Ints:
    """Return a code for each row of `bits` that near neighbours share, with a bounded number of rows for each code."""
    compound_count = len(bits)
    if compound_count <= _MAX_NEIGHBOURHOOD_SIZE:
        return np.zeros(compound_count, np.intp)
    neighbours = np.empty((compound_count, _NEIGHBOUR_COUNT), np.intp)
    similarities = np.empty(neighbours.shape, np.float32)
    for block in make_row_blocks(compound_count):
        tanimoto = _compute_tanimoto(bits[block], bits)
        neighbours[block] = np.argpartition(tanimoto, -_NEIGHBOUR_COUNT, axis=1)[:, -_NEIGHBOUR_COUNT:]
        similarities[block] = np.take_along_axis(tanimoto, neighbours[block], axis=1)
    return link_nearest_neighbours(neighbours, similarities, min(_MIN_SIMILARITIES), _MAX_NEIGHBOURHOOD_SIZE)
