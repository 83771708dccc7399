"""The protocol and helpers of a study's kernel grids, in which gamma is a multiple of a data-dependent scale."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from decisionplane.model.kernels import Kernel
from decisionplane.model.predictors.kernel_machines import KernelPredictor
from decisionplane.solvers.kernel.factory import create_kernel
from decisionplane.utils.arrays import Floats, Ints, centre_columns, compute_squared_norms

# Maps new rows to contrasts (n_label_vectors, n_settings, n_classes - 1, n_rows) and offsets
# (n_label_vectors, n_settings, n_classes).
type BatchScoreFunction = Callable[[Floats], tuple[Floats, Floats]]
# Trains on labels (n_label_vectors, n_rows), given the number of classes and the sampling unit of each row.
type BatchTrainFunction = Callable[[Ints, int, Ints | None], BatchScoreFunction]

_DEFAULT_GAMMA_FACTORS = (1 / 16, 1 / 4, 1.0, 4.0)
NARROW_GAMMA_FACTORS = (16.0, 64.0, 256.0)
# A narrow kernel is tried if its median exponent at this nearest neighbour, over a sample of rows, is below a limit.
_NEIGHBOUR_RANK = 3
_NEIGHBOUR_SAMPLE_ROWS = 200
_MAX_NEIGHBOUR_EXPONENT = 0.25
_MAX_LOW_DIMENSION_NEIGHBOUR_EXPONENT = 2.5
_MAX_LOW_DIMENSION = 5


class KernelSolverGrid(Protocol):
    """A kernel method with a grid of hyperparameter settings that are trained together."""

    @property
    def settings(self) -> list[dict[str, Any]]:
        """The hyperparameters at each point of the grid."""

    def select_setting(self, index: int) -> KernelSolverGrid:
        """Return the grid that holds only `settings[index]`."""

    def build_trainer(self, X: Floats) -> BatchTrainFunction:
        """Return a function that trains every setting on `X`, after doing the work that needs no labels."""

    def fit_predictor(self, X: Floats, labels: Ints, n_classes: int, sampling_unit_ids: Ints | None) -> KernelPredictor:
        """Return the final predictor, trained on `X` and `labels`."""


def fit_scaled_kernel(kernel_name: str, X: Floats, gamma_factor: float = 1.0) -> Kernel:
    """Return a kernel whose gamma is `gamma_factor` divided by the dispersion of `X`.

    The dispersion is the sum of the column variances for "rbf", and of the mean absolute deviations for "laplacian".
    """
    if kernel_name == "tanimoto":
        return Kernel(kernel_name, np.zeros(X.shape[1]))
    centred, centre = centre_columns(X)
    total = compute_squared_norms(centred, 0).sum() if kernel_name == "rbf" else np.abs(centred, out=centred).sum()
    dispersion = float(total) / len(X)
    # Round to seven digits, so that the order of the columns does not affect gamma.
    dispersion = float(f"{dispersion:.6e}")
    return create_kernel(kernel_name, centre, gamma_factor / (dispersion or 1))


def select_rbf_gamma_factors(X_scaled: Floats) -> tuple[float, ...]:
    """Return the default gamma factors, and each narrow one whose kernel still covers a row's nearest neighbours.

    Narrow kernels qualify mostly in few dimensions.
    """
    kernel = fit_scaled_kernel("rbf", X_scaled)
    points = kernel.embed_rows(X_scaled)
    exponents = -kernel.compute_exponent(points[:_NEIGHBOUR_SAMPLE_ROWS], points)
    rank = min(_NEIGHBOUR_RANK, len(X_scaled) - 1)
    neighbour_exponent = np.median(np.partition(exponents, rank, axis=1)[:, rank])
    is_low_dimensional = X_scaled.shape[1] <= _MAX_LOW_DIMENSION
    max_exponent = _MAX_LOW_DIMENSION_NEIGHBOUR_EXPONENT if is_low_dimensional else _MAX_NEIGHBOUR_EXPONENT
    narrow_factors = tuple(factor for factor in NARROW_GAMMA_FACTORS if factor * neighbour_exponent < max_exponent)
    return _DEFAULT_GAMMA_FACTORS + narrow_factors


def select_balanced_subset(labels: Ints, max_rows: int) -> Ints:
    """Return the sorted indices of the first rows of each class, up to `max_rows` in total.

    Small classes are included in full, and the others contribute equally many rows, at least one each.
    """
    if len(labels) <= max_rows:
        return np.arange(len(labels))
    class_sizes = np.sort(np.bincount(labels))
    class_count = len(class_sizes)
    remaining_rows = max_rows - np.append(0, class_sizes.cumsum()[:-1])
    remaining_classes = np.arange(class_count, 0, -1)
    quota = max(int((remaining_rows / remaining_classes).max()), 1)
    return np.sort(np.concatenate([np.flatnonzero(labels == label)[:quota] for label in range(class_count)]))
