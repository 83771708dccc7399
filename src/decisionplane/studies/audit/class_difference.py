"""The test of the difference between the classes, with factors regressed out and with clusters left out whole."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from decisionplane.model_selection.closed_form import (
    combine_candidate_scores,
    flip_target_signs,
    permute_targets,
    score_best_feature,
    score_ridge_models,
)
from decisionplane.numerics.decomposition import compute_principal_basis
from decisionplane.preprocessing.recipe import Recipe
from decisionplane.solvers.kernel.features import KernelFeatures, fit_kernel
from decisionplane.solvers.leave_group_out import BaselineModel, LeaveGroupOutRidge
from decisionplane.studies.audit.association import encode_indicators
from decisionplane.studies.audit.factors import Adjustment, find_unknown_rows
from decisionplane.studies.audit.sample import MAX_RANK, AuditSample, compute_targets
from decisionplane.utils.arrays import Floats, Ints, compute_group_means, merge_partitions, normalise_columns

_MAX_CENTRE_COUNT = 150
# A test is repeated with more draws if its p-value is so close to a limit that the draws could decide.
_FIRST_DRAW_COUNT = 199
_SECOND_DRAW_COUNT = 999
_CLOSE_P_VALUE_RANGE = (0.005, 0.15)


@dataclass(frozen=True, eq=False)
class ClassDifferenceTest:
    """Tests the classes of `sample` on its own views, and after `recipe`, under which the study found its effect."""

    sample: AuditSample
    recipe: Recipe

    @cached_property
    def _features(self) -> list[Floats]:
        """The features of each ridge model: the views, the recipe's output, and a Gaussian kernel on that."""
        sample = self.sample
        linear_features = sample.linear_features
        coordinates = sample.principal_coordinates[0]
        if not sample.has_fingerprints:
            _, X = self.recipe.fit_transforms(sample.X_rows)
            unit_means = compute_group_means(X, sample.row_units)
            recipe_coordinates = compute_principal_basis(unit_means, exact=False).coordinates
            if recipe_coordinates.size:
                coordinates = recipe_coordinates
                linear_features = [*linear_features, coordinates[:, :MAX_RANK]]
        kernel = fit_kernel("rbf", coordinates, "scale")
        centre_indices = np.arange(min(sample.unit_count, _MAX_CENTRE_COUNT))
        kernel_features = KernelFeatures.from_centres(kernel, coordinates, centre_indices)
        return [*linear_features, kernel_features.transform(coordinates)]

    def compute_p_value(self, adjustments: Sequence[Adjustment] = (), partitions: Sequence[Ints] = ()) -> float:
        """Return the p-value of the difference between the classes, once `adjustments` are regressed out.

        Each of `partitions` gives the units a code, and those with equal codes are left out together. The result is
        then the largest p-value of any partition.
        """
        sample = self.sample
        factor_columns = [sample.average_columns(adjustment.encode_rows) for adjustment in adjustments]
        # An indicator of its own takes a unit out of the test.
        unknown_units = np.flatnonzero(find_unknown_rows(adjustments, sample.first_rows))
        covariates = np.hstack([np.arange(sample.unit_count)[:, None] == unknown_units, *factor_columns], dtype=float)
        baseline = BaselineModel.from_covariates(covariates, sample.groups)
        rng = sample.make_rng()
        indicators = encode_indicators(sample.labels)
        # With two classes, one column determines the other.
        class_columns = indicators[:, 1:] if indicators.shape[1] == 2 else normalise_columns(indicators)
        targets = compute_targets(class_columns, baseline, rng)
        if targets is None:
            return 1.0
        models = [LeaveGroupOutRidge.from_features(features, baseline) for features in self._features]
        are_all_levels = all(adjustment.degree is None for adjustment in adjustments)

        def compute_block_p_value(blocks: Ints, draw_count: int) -> float:
            if are_all_levels and blocks.max() + 1 == sample.unit_count:
                strata = np.unique(covariates, axis=0, return_inverse=True)[1]
                target_sets = permute_targets(targets, strata, draw_count, rng)
            else:
                # Without these weights, a few large blocks would decide the score.
                weighted_targets = targets / np.sqrt(np.bincount(blocks))[blocks, None]
                target_sets = flip_target_signs(weighted_targets, blocks, draw_count, rng)
            block_baseline = BaselineModel.from_covariates(covariates, blocks)
            scores = score_ridge_models([replace(model, baseline=block_baseline) for model in models], target_sets)
            feature_scores = score_best_feature(sample.views[0], baseline, target_sets)
            return combine_candidate_scores(np.vstack([scores, feature_scores])).p_value

        p_values = []
        for partition in partitions or [sample.groups]:
            blocks = merge_partitions([sample.groups, partition])
            p_value = compute_block_p_value(blocks, _FIRST_DRAW_COUNT)
            is_close = _CLOSE_P_VALUE_RANGE[0] < p_value < _CLOSE_P_VALUE_RANGE[1]
            p_values.append(compute_block_p_value(blocks, _SECOND_DRAW_COUNT) if is_close else p_value)
        return max(p_values)
