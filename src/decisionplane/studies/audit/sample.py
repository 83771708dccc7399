"""The table on which the audit runs its tests: one row for each sampling unit, and at most `_MAX_UNIT_COUNT` rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from decisionplane.data.axis import is_continuous
from decisionplane.data.dataset import Dataset
from decisionplane.model_selection.closed_form import (
    PermutationOutcome,
    combine_candidate_scores,
    flip_target_signs,
    permute_targets,
    score_ridge_models,
)
from decisionplane.numerics.decomposition import compute_principal_basis
from decisionplane.preprocessing.fitting import fit_rank, impute_missing
from decisionplane.preprocessing.recipe import parse_recipe
from decisionplane.rejection.fingerprint_domain import is_fingerprint_matrix
from decisionplane.resampling.design import SampleDesign, build_canonical_design
from decisionplane.solvers.kernel.grids import select_balanced_subset
from decisionplane.solvers.leave_group_out import BaselineModel, LeaveGroupOutRidge
from decisionplane.studies.audit.association import encode_indicators
from decisionplane.utils.arrays import (
    Floats,
    Ints,
    compute_group_means,
    compute_sum_of_squares,
    encode_values,
    normalise_columns,
)

_MAX_UNIT_COUNT = 1000
MAX_RANK = 200
# More target columns than this are replaced by random combinations of them.
_MAX_TARGET_COUNT = 4
_FEATURE_TEST_DRAW_COUNT = 199
# Targets that keep less than this fraction of their sum of squares are explained by the covariates.
_MIN_RESIDUAL_FRACTION = 1e-9
_DERIVATIVE_RECIPE = "snv+d1"


@dataclass(frozen=True, eq=False)
class AuditSample:
    """The sampling units that the audit tests, in an order that depends only on their values.

    Attributes
    ----------
    data : Dataset
        All rows.
    row_order : ndarray of shape (n_rows,)
        Their canonical order.
    design : SampleDesign
        Their classes and groups, in that order.
    rows : ndarray of shape (n_sampled_rows,)
        The indices in `data` of the rows of the sampled units.
    row_units : ndarray of shape (n_sampled_rows,)
        The unit of each of `rows`.
    labels, groups : ndarray of shape (n_units,)
        The class code and the group code of each unit.
    seed : int
        The seed of the draws.
    """

    data: Dataset
    row_order: Ints
    design: SampleDesign
    rows: Ints
    row_units: Ints
    labels: Ints
    groups: Ints
    seed: int

    @classmethod
    def from_groups(cls, data: Dataset, labels: Ints, groups: Ints, seed: int) -> AuditSample:
        """Return the sample for the class and group codes of the rows of `data`."""
        row_order, design = build_canonical_design(data.X_with_censoring, labels, groups)
        first_rows = design.unit_first_rows
        units = select_balanced_subset(design.labels[first_rows], _MAX_UNIT_COUNT)
        is_sampled = np.isin(design.sampling_unit_ids, units)
        return cls(
            data=data,
            row_order=row_order,
            design=design,
            rows=row_order[is_sampled],
            row_units=np.searchsorted(units, design.sampling_unit_ids[is_sampled]),
            labels=design.labels[first_rows[units]],
            groups=encode_values(design.groups[first_rows[units]]),
            seed=seed,
        )

    @property
    def unit_count(self) -> int:
        return len(self.labels)

    @cached_property
    def first_rows(self) -> Ints:
        """The index in `data` of the first row of each unit."""
        return self.rows[np.unique(self.row_units, return_index=True)[1]]

    @cached_property
    def X_rows(self) -> Floats:
        """The measurements of `rows`."""
        return self.data.X_with_censoring[self.rows]

    @cached_property
    def has_fingerprints(self) -> bool:
        """Whether the measurements are the bits of fingerprints."""
        return is_fingerprint_matrix(self.X_rows)

    def average_columns(self, encode_rows: Callable[[Ints], Floats]) -> Floats:
        """Return the mean over each unit of the columns that `encode_rows` gives for indices into `data`."""
        return compute_group_means(encode_rows(self.rows), self.row_units)

    @cached_property
    def views(self) -> list[Floats]:
        """The measurements after each preprocessing. None uses the labels, and the first suits every table."""
        X = compute_group_means(impute_missing(self.X_rows), self.row_units)
        if self.has_fingerprints:
            return [X]
        views = [normalise_columns(fit_rank(X).transform(X))]
        if self.data.axis is not None and is_continuous(X, self.data.axis):
            recipe = parse_recipe(_DERIVATIVE_RECIPE, X.shape[1], self.data.axis, has_missing=False)
            views.append(normalise_columns(recipe.fit_transforms(X)[1]))
        return views

    @cached_property
    def principal_coordinates(self) -> list[Floats]:
        """Each of `views` on all its principal axes."""
        return [compute_principal_basis(view, exact=False).coordinates for view in self.views]

    @cached_property
    def linear_features(self) -> list[Floats]:
        """Each of `views` on its leading principal axes."""
        return [coordinates[:, :MAX_RANK] for coordinates in self.principal_coordinates]

    @cached_property
    def _within_class_models(self) -> list[LeaveGroupOutRidge]:
        return self._fit_within_class_models(np.zeros((self.unit_count, 0)))

    def _fit_within_class_models(self, covariates: Floats) -> list[LeaveGroupOutRidge]:
        baseline = BaselineModel.from_covariates(np.hstack([encode_indicators(self.labels), covariates]), self.groups)
        return [LeaveGroupOutRidge.from_features(features, baseline) for features in self.linear_features]

    def make_rng(self) -> np.random.Generator:
        """Return a new generator, so that a test does not depend on which others have run."""
        return np.random.default_rng([self.seed, 1])

    def test_feature_association(self, columns: Floats, covariates: Floats | None = None) -> PermutationOutcome | None:
        """Test whether the measurements predict `columns` better than the class and `covariates` do.

        Return None if those explain `columns` completely.
        """
        models = self._within_class_models if covariates is None else self._fit_within_class_models(covariates)
        rng = self.make_rng()
        targets = compute_targets(columns, models[0].baseline, rng)
        if targets is None:
            return None
        if self.groups.max() + 1 < self.unit_count:
            target_sets = flip_target_signs(targets, self.groups, _FEATURE_TEST_DRAW_COUNT, rng)
        else:
            target_sets = permute_targets(targets, self.labels, _FEATURE_TEST_DRAW_COUNT, rng)
        return combine_candidate_scores(score_ridge_models(models, target_sets))


def compute_targets(columns: Floats, baseline: BaselineModel, rng: np.random.Generator) -> Floats | None:
    """Return the residuals of `columns` in at most `_MAX_TARGET_COUNT` combinations, or None if they are zero."""
    residuals = baseline.compute_residuals(columns)
    if compute_sum_of_squares(residuals) <= _MIN_RESIDUAL_FRACTION * compute_sum_of_squares(columns):
        return None
    if residuals.shape[1] <= _MAX_TARGET_COUNT:
        return residuals
    # The weights are ordered by the first unit of each column, so that the names of the levels have no effect.
    column_order = np.lexsort(columns[::-1])
    return np.asarray(residuals[:, column_order] @ rng.normal(size=(residuals.shape[1], _MAX_TARGET_COUNT)))
