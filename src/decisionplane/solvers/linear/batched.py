"""The protocol of solvers that share one label-independent factorisation among label sets, and their single fit."""

from typing import Any, Protocol

from decisionplane.model.predictors.linear import LinearPredictor
from decisionplane.numerics.decomposition import PrincipalBasis, compute_principal_basis
from decisionplane.solvers.linear.class_means import ClassMeans, PlaneBatch
from decisionplane.utils.arrays import Floats, Ints


class BatchedPlaneSolver(Protocol):
    """A solver that finds planes for many label sets and settings in one call. A single fit is a batch of one."""

    @property
    def settings(self) -> list[dict[str, Any]]:
        """The hyperparameters of each setting that `solve_batch` solves for, from the simplest model."""

    @property
    def is_scale_invariant(self) -> bool:
        """Whether the predictions are independent of the units of the columns."""

    def select_setting(self, index: int) -> BatchedPlaneSolver:
        """Return the solver for the setting at `index` alone."""

    def solve_batch(self, class_means: ClassMeans, basis: PrincipalBasis) -> PlaneBatch:
        """Return the planes for each label set of `class_means` and each setting, on the axes of `basis`."""


def build_linear_predictor(batch: PlaneBatch, basis: PrincipalBasis) -> LinearPredictor:
    """Return the predictor on the original columns for the first label set and setting of `batch`."""
    contrasts = basis.inverse_transform(batch.contrasts[:1, :1])
    return PlaneBatch(contrasts, batch.offsets).extract_first_predictor(basis.centre)


def fit_planes(
    solver: BatchedPlaneSolver,
    X: Floats,
    labels: Ints,
    n_classes: int,
    sampling_unit_ids: Ints | None = None,
    *,
    exact: bool = True,
) -> LinearPredictor:
    """Return the predictor that `solver`, at its first setting, fits to `X` and `labels`.

    `exact` is passed to `compute_principal_basis`.
    """
    basis = compute_principal_basis(X, exact=exact, is_scale_invariant=solver.is_scale_invariant)
    class_means = ClassMeans.from_centred_rows(basis.coordinates, labels[None], n_classes, sampling_unit_ids)
    return build_linear_predictor(solver.solve_batch(class_means, basis), basis)
