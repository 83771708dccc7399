"""The association of a factor with the class, which needs no measurements."""

from typing import NamedTuple

import numpy as np
lazy from scipy.special import chdtrc, gammaln

from decisionplane.solvers.leave_group_out import BaselineModel
from decisionplane.utils.arrays import Floats, Ints, compute_sum_of_squares, encode_values

# The concentrations of the Dirichlet prior, from nearly pure clusters to mixed ones.
_CONCENTRATIONS = (0.1, 1.0, 4.0)


class ClassAssociation(NamedTuple):
    """The p-value of independence, and the fraction of the variance of the class indicators that is explained."""

    p_value: float
    explained_fraction: float


class LevelAgreement(NamedTuple):
    """How often two samples of one level share a class.

    `kappa` is 1 if they always do, 0 at the rate of chance, and negative if they do less often, as in pairs.
    `z_score` is its distance from chance in standard errors.
    """

    kappa: float
    z_score: float


def compute_class_association(columns: Floats, labels: Ints) -> ClassAssociation:
    """Return the association of `columns` with `labels` by Pillai's trace. For indicators, it is Pearson's test."""
    rows = np.arange(len(labels))
    factor_basis = BaselineModel.from_covariates(columns, rows).basis
    class_basis = BaselineModel.from_covariates(encode_indicators(labels), rows).basis
    # Both bases span the intercept, which contributes 1.
    trace = compute_sum_of_squares(factor_basis.T @ class_basis) - 1
    factor_rank = factor_basis.shape[1] - 1
    class_rank = class_basis.shape[1] - 1
    if not factor_rank or not class_rank:
        return ClassAssociation(1.0, 0.0)
    p_value = chdtrc(factor_rank * class_rank, max(trace, 0) * len(labels))
    expected_trace = factor_rank * class_rank / len(labels)
    return ClassAssociation(float(p_value), (trace - expected_trace) / min(factor_rank, class_rank))


def compute_level_agreement(levels: Ints, labels: Ints) -> LevelAgreement:
    """Return the agreement of `labels` within `levels`. Both values are 0 if no level has two samples."""
    pair_count = _count_pairs(levels)
    chance_rate = _count_pairs(labels) / _count_pairs(np.zeros_like(labels))
    if not pair_count or not 0 < chance_rate < 1:
        return LevelAgreement(0.0, 0.0)
    agreement_rate = _count_pairs(encode_values(levels * (labels.max() + 1) + labels)) / pair_count
    standard_error = np.sqrt(chance_rate * (1 - chance_rate) / pair_count)
    excess = agreement_rate - chance_rate
    return LevelAgreement(excess / (1 - chance_rate), float(excess / standard_error))


def count_labels(clusters: Ints, labels: Ints) -> Ints:
    """Return the number of units of each class in each cluster, of shape (n_clusters, n_classes)."""
    class_count = labels.max() + 1
    counts = np.bincount(clusters * class_count + labels, minlength=(clusters.max() + 1) * class_count)
    return counts.reshape(-1, class_count)


def compute_label_likelihood(clusters: Ints, labels: Ints) -> float:
    """Return the log-likelihood of `labels` if each cluster draws its class frequencies from a Dirichlet prior."""
    counts = count_labels(clusters, labels)
    frequencies = counts.sum(axis=0) / len(labels)
    likelihoods = []
    for concentration in _CONCENTRATIONS:
        prior = concentration * frequencies
        size_terms = gammaln(concentration) - gammaln(concentration + counts.sum(axis=1))
        likelihoods.append(size_terms.sum() + (gammaln(prior + counts) - gammaln(prior)).sum())
    return float(max(likelihoods))


def is_function_of(values: Ints, arguments: Ints) -> bool:
    """Return whether rows with equal `arguments` always have equal `values`."""
    value_by_argument = np.zeros(arguments.max() + 1, values.dtype)
    value_by_argument[arguments] = values
    return bool((value_by_argument[arguments] == values).all())


def encode_indicators(codes: Ints) -> Floats:
    """Return a 0/1 column for each of the codes 0, 1, ..."""
    return np.eye(codes.max() + 1)[codes]


def _count_pairs(codes: Ints) -> float:
    """Return the number of pairs of entries with equal `codes`."""
    counts = np.bincount(codes).astype(float)
    return float((counts * (counts - 1)).sum() / 2)
