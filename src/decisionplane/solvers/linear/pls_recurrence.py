"""The compiled PLS recurrence on principal axes, where X'X is diagonal and a component costs a few short loops."""

import numpy as np

from decisionplane.numerics.jit import compile_with_numba
from decisionplane.utils.arrays import Floats

# The deflated X'Y counts as 0 below this fraction of its initial sum of squares.
_DEFLATION_TOLERANCE = 1e-28
_MAX_SQUARINGS = 60


@compile_with_numba
def fill_pls_directions(cross_products: Floats, scatter: Floats, directions: Floats) -> None:
    """Fill `directions` (n_label_sets, n_components, rank) with PLS vectors r whose scores Xr are orthonormal.

    `cross_products` (n_label_sets, n_responses, rank) is X'Y, and is deflated in place. `scatter` is the diagonal of
    X'X. `directions` must be 0 on entry, and stays 0 for components that do not exist. Each component is
    orthogonalised against all earlier ones: the short recurrence of exact arithmetic is unstable on real spectra.
    """
    label_set_count, response_count, rank = cross_products.shape
    component_count = directions.shape[1]
    loadings = np.empty((component_count, rank))
    gram = np.empty((response_count, response_count))
    squared_gram = np.empty((response_count, response_count))
    weight = np.empty(rank)
    for label_set in range(label_set_count):
        initial_sum_of_squares = 0.0
        for component in range(component_count):
            sum_of_squares = 0.0
            for k in range(response_count):
                for m in range(k + 1):
                    product = 0.0
                    for j in range(rank):
                        product += cross_products[label_set, k, j] * cross_products[label_set, m, j]
                    gram[k, m] = product
                    gram[m, k] = product
                sum_of_squares += gram[k, k]
            if component == 0:
                initial_sum_of_squares = sum_of_squares
            if not sum_of_squares > _DEFLATION_TOLERANCE * initial_sum_of_squares:
                break

            # Repeated squaring leaves the leading eigenvector in every row, and is far faster than LAPACK at this size.
            pivot = 0
            trace = sum_of_squares
            for _ in range(_MAX_SQUARINGS if response_count > 1 else 0):
                factor = 1 / trace
                trace = 0.0
                for k in range(response_count):
                    for m in range(k + 1):
                        product = 0.0
                        for j in range(response_count):
                            product += gram[k, j] * gram[m, j]
                        squared_gram[k, m] = product * factor * factor
                        squared_gram[m, k] = squared_gram[k, m]
                    trace += squared_gram[k, k]
                gram, squared_gram = squared_gram, gram
                if trace > 1 - 1e-7:
                    break
            for k in range(response_count):
                if gram[k, k] > gram[pivot, pivot]:
                    pivot = k

            for j in range(rank):
                weight[j] = 0.0
            for k in range(response_count):
                coefficient = gram[pivot, k] / gram[pivot, pivot]
                for j in range(rank):
                    weight[j] += coefficient * cross_products[label_set, k, j]
            for previous in range(component):
                overlap = 0.0
                for j in range(rank):
                    overlap += loadings[previous, j] * weight[j]
                for j in range(rank):
                    weight[j] -= overlap * directions[label_set, previous, j]
            squared_norm = 0.0
            for j in range(rank):
                squared_norm += scatter[j] * weight[j] * weight[j]
            if not squared_norm > 0:
                break
            factor = 1 / np.sqrt(squared_norm)
            for j in range(rank):
                directions[label_set, component, j] = factor * weight[j]
                loadings[component, j] = factor * weight[j] * scatter[j]
            for k in range(response_count):
                y_loading = 0.0
                for j in range(rank):
                    y_loading += cross_products[label_set, k, j] * directions[label_set, component, j]
                for j in range(rank):
                    cross_products[label_set, k, j] -= y_loading * loadings[component, j]
