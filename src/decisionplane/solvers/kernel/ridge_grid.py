"""A study's grid of kernel least-squares models, trained on many label vectors at once."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from decisionplane.model.predictors.kernel_machines import KernelExpansion, KernelPredictor
from decisionplane.numerics.decomposition import PrincipalBasis, compute_principal_basis
from decisionplane.solvers.kernel.features import KernelFeatures
from decisionplane.solvers.kernel.grids import BatchScoreFunction, BatchTrainFunction, fit_scaled_kernel
from decisionplane.solvers.kernel.least_squares import fit_kernel_least_squares
from decisionplane.solvers.linear.class_means import ClassMeans
from decisionplane.solvers.linear.ridge import RidgeSolver
from decisionplane.utils.arrays import Floats, Ints

_MAX_CACHED_CELLS = 2e6


@dataclass(frozen=True)
class RidgeGrid:
    """Kernel least squares with equal priors, at each gamma factor and penalty. Implements `KernelSolverGrid`.

    `penalties` are multiplied by the number of rows. The centres are the first `max_centres` rows. During model
    selection, only the first `max_rows` rows are used for training.
    """

    kernel_name: str
    gamma_factors: tuple[float, ...]
    penalties: tuple[float, ...]
    max_rows: int
    max_centres: int

    @property
    def settings(self) -> list[dict[str, Any]]:
        """The hyperparameters at each point of the grid, with the penalty varying fastest."""
        return [
            {"kernel": self.kernel_name, "gamma_factor": gamma_factor, "penalty": penalty}
            for gamma_factor in self.gamma_factors
            for penalty in self.penalties
        ]

    def select_setting(self, index: int) -> Self:
        """Return the grid that holds only `settings[index]`."""
        gamma_index, penalty_index = divmod(index, len(self.penalties))
        gamma_factor = self.gamma_factors[gamma_index]
        return replace(self, gamma_factors=(gamma_factor,), penalties=(self.penalties[penalty_index],))

    def build_trainer(self, X: Floats) -> BatchTrainFunction:
        """Return a function that trains every setting on `X`, from one factorisation per gamma factor."""
        X = X[: self.max_rows]
        row_count = len(X)
        solver = RidgeSolver(tuple(row_count * penalty for penalty in self.penalties), "equal")
        bases, expansions = zip(*(self._fit_principal_axes(X, factor) for factor in self.gamma_factors), strict=True)
        # Keyed by id(). Each entry also holds its rows, so that the id cannot be reused.
        cache: dict[int, tuple[Floats, list[Floats]]] = {}

        def get_coordinates(X_new: Floats) -> list[Floats]:
            """Return the coordinates of `X_new` in each basis, cached for later batches up to `_MAX_CACHED_CELLS`."""
            if id(X_new) in cache:
                return cache[id(X_new)][1]
            coordinates = [expansion.compute_block_values(X_new) for expansion in expansions]
            if len(cache) * sum(points.size for points in coordinates) < _MAX_CACHED_CELLS:
                cache[id(X_new)] = X_new, coordinates
            return coordinates

        def train_batch(labels: Ints, n_classes: int, sampling_unit_ids: Ints | None) -> BatchScoreFunction:
            plane_batches = []
            for basis in bases:
                class_means = ClassMeans.from_centred_rows(basis.coordinates, labels[:, :row_count], n_classes)
                plane_batches.append(solver.solve_batch(class_means, basis))

            def score_rows(X_new: Floats) -> tuple[Floats, Floats]:
                contrasts = [
                    planes.evaluate_contrasts(points)
                    for planes, points in zip(plane_batches, get_coordinates(X_new), strict=True)
                ]
                offsets = [planes.offsets for planes in plane_batches]
                return np.concatenate(contrasts, axis=1), np.concatenate(offsets, axis=1)

            return score_rows

        return train_batch

    def fit_predictor(self, X: Floats, labels: Ints, n_classes: int, sampling_unit_ids: Ints | None) -> KernelPredictor:
        """Return the predictor of the first setting, trained on all rows of `X`."""
        return fit_kernel_least_squares(
            fit_scaled_kernel(self.kernel_name, X, self.gamma_factors[0]),
            X,
            labels,
            n_classes,
            penalty=len(X) * self.penalties[0],
            priors="equal",
            centre_indices=np.arange(len(X))[: self.max_centres],
        )

    def _fit_principal_axes(self, X: Floats, gamma_factor: float) -> tuple[PrincipalBasis, KernelExpansion]:
        """Return the principal basis of the Nystroem features of `X`, and the expansion that maps rows into it."""
        kernel = fit_scaled_kernel(self.kernel_name, X, gamma_factor)
        features = KernelFeatures.from_centres(kernel, X, np.arange(len(X))[: self.max_centres])
        basis = compute_principal_basis(features.transform(X), exact=False)
        axes = basis.inverse_transform(np.eye(basis.rank))
        weights, offsets = features.to_centre_coefficients(axes, -axes @ basis.centre)
        return basis, KernelExpansion.from_shared_vectors(kernel, features.expansion.vectors, weights, offsets)
