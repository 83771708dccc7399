"""The choice of the preprocessing recipes that a study tries on a table."""

import math

import numpy as np

from decisionplane.data.axis import is_continuous
from decisionplane.model_selection.method import MethodSpec
from decisionplane.preprocessing.fitting import impute_missing
from decisionplane.preprocessing.non_detects import choose_non_detect_fractions
from decisionplane.rejection.fingerprint_domain import is_fingerprint_matrix
from decisionplane.resampling.design import SampleDesign
from decisionplane.utils.arrays import Floats, normalise_columns

_BASE_RECIPES = ("centre", "autoscale")
_SPECTRAL_RECIPES = ("snv", "snv+autoscale", "snv+d1+autoscale", "d1+autoscale", "d2+autoscale")
_LOG_RECIPE = "log+autoscale"
# Autoscaling would shrink the step between "not detected" and "detected" to the noise of any other column.
_NON_DETECT_RECIPE = "log+centre"
_RANK_RECIPE = "rank"
# The approximate number of rows that are inspected to choose recipes.
_SAMPLE_SIZE = 2000
_MIN_SKEWED_FRACTION = 0.2
_MIN_SINGLE_SIGN_FRACTION = 0.8
_MAX_COMPONENTS = 30


def choose_reduction_suffixes(method: MethodSpec, column_count: int, design: SampleDesign) -> list[str]:
    """Return alternative recipe suffixes, each "" or "+pca:N", that leave few enough features for `method`."""
    row_count = len(design.labels)
    if method.recipe_requirement == "more rows than features" and column_count > row_count / 3:
        return [f"+pca:{min(max(row_count // 6, 1), _MAX_COMPONENTS)}"]
    if method.recipe_requirement != "more rows than features in each class":
        return [""]
    # An inner training set has about 0.6 of a class, and a covariance matrix needs two of those samples per feature.
    max_features = int(np.clip(0.3 * design.class_unit_counts.min(), 1, _MAX_COMPONENTS))
    suffixes = ["" if column_count <= max_features else f"+pca:{max_features}"]
    if max_features > 1:
        # Fewer components also work where a column is constant in one class.
        suffixes.append(f"+pca:{math.ceil(min(max_features, column_count) / 2)}")
    return suffixes


def choose_default_recipes(X: Floats, axis: Floats | None) -> list[str]:
    """Return the recipes that suit the values of `X` and its spectral `axis`. The labels are never used."""
    if is_fingerprint_matrix(X):
        # Scaling would give a bit that is set in one molecule the same weight as one that is set in hundreds.
        return ["centre"]
    rows = X[:: max(1, len(X) // _SAMPLE_SIZE)]
    sample = impute_missing(rows)
    if is_continuous(sample, axis):
        return [*_BASE_RECIPES, *_SPECTRAL_RECIPES]
    recipes = [*_BASE_RECIPES, *_choose_nonlinear_recipes(sample)]
    if _LOG_RECIPE in recipes and (np.isneginf(rows).any() or choose_non_detect_fractions(rows).any()):
        recipes.append(_NON_DETECT_RECIPE)
    return recipes


def _choose_nonlinear_recipes(sample: Floats) -> list[str]:
    """Return the logarithmic and rank recipes that suit the distributions of the columns of `sample`."""
    standardised = normalise_columns(sample) * np.sqrt(len(sample))
    skewness = np.einsum("ij,ij,ij->j", standardised, standardised, standardised) / len(sample)
    skewness_standard_error = np.sqrt(6 / len(sample))
    is_skewed = np.abs(skewness) > max(1.0, 2 * skewness_standard_error)
    if is_skewed.mean() >= _MIN_SKEWED_FRACTION:
        return [_LOG_RECIPE, _RANK_RECIPE]
    # Amounts and responses, which never cross zero, often act through their ratios.
    has_single_sign = (sample.min(axis=0) > 0) | (sample.max(axis=0) < 0)
    if has_single_sign.mean() >= _MIN_SINGLE_SIGN_FRACTION:
        return [_LOG_RECIPE]
    return []
