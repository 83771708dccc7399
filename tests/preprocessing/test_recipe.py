"""Parsing a preprocessing recipe, and splitting off the transforms that need no fit."""

import numpy as np
import pytest

import decisionplane as dp
from decisionplane.preprocessing.recipe import parse_recipe
from tests.helpers.synthetic_data import make_spectra


@pytest.mark.parametrize(
    ("text", "expected_count"), [("snv+d1+sum", 0), ("snv+msc+d1", 2), ("pqn", 1), ("autoscale+snv", 2)]
)
def test_split_stateless_prefix_stops_at_the_first_fitted_transform(text, expected_count):
    feature_count = make_spectra()[0].shape[1]
    _, remaining_recipe = parse_recipe(text, feature_count, None, False).split_stateless_prefix()
    assert len(remaining_recipe.stages) == expected_count


@pytest.mark.parametrize("text", ["", "snv+", "sg", "savgol:5", "savgol:4:2:0", "pca:x", "pca:0", "range:1:2", "d1:3"])
def test_recipe_rejects_invalid_text(text):
    with pytest.raises(dp.InputError):
        parse_recipe(text, 60, None, False).fit_transforms(np.ones((3, 60)))
