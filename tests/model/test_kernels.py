"""Kernel values, compared with their definitions."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from decisionplane.model import kernels
from decisionplane.solvers.kernel.features import fit_kernel
from decisionplane.solvers.kernel.loops import compute_manhattan_distances
from tests.helpers.oracles import compute_kernel_matrix

pytestmark = pytest.mark.usefixtures("two_blas_threads")

NONLINEAR_KERNEL_NAMES = [name for name in kernels.KERNEL_NAMES if name not in {"linear", "precomputed"}]
NUMPY_BACKEND = kernels._compute_manhattan_distances
COMPILED_BACKEND = compute_manhattan_distances


def evaluate_kernel(name, A, B, dtype=float, backend=COMPILED_BACKEND, **parameters):
    """Return the matrix of the kernel `name`, fitted to `A`, between the rows of `A` and of `B`."""
    A, B = np.asarray(A, float), np.asarray(B, float)
    kernel = replace(fit_kernel(name, A, **parameters), compute_manhattan_distances=backend)
    return kernel.compute_matrix(kernel.embed_rows(A, dtype), kernel.embed_rows(B, dtype))


@pytest.mark.parametrize("backend", [NUMPY_BACKEND, COMPILED_BACKEND], ids=["numpy", "compiled"])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-12), (np.float32, 1e-4)])
@pytest.mark.parametrize("name", NONLINEAR_KERNEL_NAMES)
@pytest.mark.parametrize(("a_shape", "b_shape"), [((5, 7), (600, 7)), ((140, 1), (3, 1)), ((7, 101), (9, 101))])
def test_kernel_matches_its_definition(name, dtype, tolerance, backend, a_shape, b_shape):
    rng = np.random.default_rng(0)
    A = rng.poisson(0.7, a_shape)
    B = rng.poisson(0.7, b_shape)
    A[0] = B[0] = 0
    parameters = {"gamma": 0.3, "degree": 2, "coef0": 0.5}
    expected = compute_kernel_matrix(name, A, B, **parameters)
    assert_allclose(evaluate_kernel(name, A, B, dtype, backend, **parameters), expected, rtol=tolerance)


@pytest.mark.parametrize("name", kernels.MANHATTAN_KERNEL_NAMES)
def test_fit_kernel_selects_compiled_manhattan_backend(name, monkeypatch):
    monkeypatch.setattr(kernels, "_manhattan_backend", NUMPY_BACKEND)
    assert kernels.Kernel(name, np.zeros(3)).compute_manhattan_distances is NUMPY_BACKEND
    assert fit_kernel(name, np.eye(3)).compute_manhattan_distances is COMPILED_BACKEND
    assert kernels.Kernel(name, np.zeros(3)).compute_manhattan_distances is COMPILED_BACKEND


@pytest.mark.parametrize("name", ["tanimoto", "minmax"])
def test_fingerprint_kernel_equals_jaccard_similarity_on_bits(name):
    bits = np.random.default_rng(0).random((40, 12)) < 0.2
    bits[:2] = False
    kernel_matrix = evaluate_kernel(name, bits, bits)
    assert_allclose(kernel_matrix, 1 - cdist(bits, bits, "jaccard"), atol=1e-15)
    assert np.linalg.eigvalsh(kernel_matrix).min() > -1e-12
    assert evaluate_kernel(name, [[1, 1, 0]], [[1, 0, 1]]) == pytest.approx(1 / 3)


def test_rbf_kernel_keeps_precision_far_from_centre():
    X = np.random.default_rng(0).normal(size=(60, 3))
    X[:30] += 1e9
    assert_allclose(evaluate_kernel("rbf", X, X, gamma=0.5), compute_kernel_matrix("rbf", X, X, 0.5), atol=1e-6)
