"""Construction of the kernels that the solvers fit with."""

from decisionplane.model.kernels import MANHATTAN_KERNEL_NAMES, Kernel, set_manhattan_backend
from decisionplane.utils.arrays import Floats
lazy from decisionplane.solvers.kernel.loops import compute_manhattan_distances


def create_kernel(name: str, centre: Floats, gamma: float, degree: int = 3, coef0: float = 0.0) -> Kernel:
    """Return a kernel. If it needs Manhattan distances, first select the compiled loop as the backend."""
    if name in MANHATTAN_KERNEL_NAMES:
        set_manhattan_backend(compute_manhattan_distances)
    return Kernel(name, centre, gamma, degree, coef0)
