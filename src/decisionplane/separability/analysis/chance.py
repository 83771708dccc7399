"""The probability that random labels are linearly separable, from Cover's count of separable dichotomies."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class PermutedSeparability(NamedTuple):
    """How often the classes are separable after permuting the labels.

    Attributes
    ----------
    share : float
        The fraction of the permutations that were separable or, if `shuffles` is 0, an upper bound on that fraction.
    shuffles : int
        The number of permutations that were tested.
    """

    share: float
    shuffles: int


def chance_of_separation(samples: int, parameters: int) -> float:
    """Return Cover's probability that random binary labels on points in general position are linearly separable.

    Parameters
    ----------
    samples : int
        The number of points. Each gets either label with probability 1/2, independently of the others.
    parameters : int
        The number of parameters of the plane, including its offset: the rank of the data with a column of ones added.

    Returns
    -------
    probability : float
        1 if `samples` is at most `parameters`, and 1/2 if it is twice `parameters`. For points that are not in general
        position, the value is an upper bound.
    """
    if samples <= parameters:
        return 1.0
    return min(1.0, math.exp(_compute_log_dichotomy_count(samples, parameters) - samples * math.log(2)))


def bound_permuted_separability(first_class_size: int, second_class_size: int, parameter_count: int) -> float:
    """Return an upper bound on the probability that a random permutation of two classes' labels is separable.

    The bound assumes the worst case, in which every separable dichotomy has these class sizes.
    """
    sample_count = first_class_size + second_class_size
    log_permutation_count = (
        math.lgamma(sample_count + 1) - math.lgamma(first_class_size + 1) - math.lgamma(second_class_size + 1)
    )
    log_separable_count = _compute_log_dichotomy_count(sample_count, min(parameter_count, sample_count))
    return math.exp(min(0.0, log_separable_count - log_permutation_count))


def is_balanced_binary(class_sizes: Sequence[int]) -> bool:
    """Return whether there are two classes whose sizes differ by at most the square root of their sum.

    Such sizes are typical of the random labels in Cover's formula.
    """
    return len(class_sizes) == 2 and abs(class_sizes[1] - class_sizes[0]) <= sum(class_sizes) ** 0.5


def _compute_log_dichotomy_count(sample_count: int, parameter_count: int) -> float:
    """Return the logarithm of Cover's count, 2 * sum(comb(sample_count - 1, k) for k in range(parameter_count))."""
    k = np.arange(1, parameter_count)
    log_binomials = np.concatenate([[0.0], np.cumsum(np.log(sample_count - k) - np.log(k))])
    return float(np.logaddexp.reduce(log_binomials)) + math.log(2)
