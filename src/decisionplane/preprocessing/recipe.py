"""Recipes: unfitted sequences of preprocessing transforms, parsed from text such as "snv+d1+autoscale"."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from typing import Any

import numpy as np

from decisionplane.exceptions import InputError
from decisionplane.model.transforms import ColumnSelection, StandardNormalVariate, TotalSum, Transform
from decisionplane.preprocessing import fitting
from decisionplane.utils.arrays import Floats

# A stateless transform, or a function that fits a transform to training rows.
type Stage = Transform | Callable[[Floats], Transform]

_STAGE_BY_NAME: dict[str, Stage] = {
    "centre": fitting.fit_centre,
    "autoscale": fitting.fit_autoscale,
    "pareto": fitting.fit_pareto,
    "log": fitting.fit_log,
    "rank": fitting.fit_rank,
    "snv": StandardNormalVariate(),
    "msc": fitting.fit_msc,
    "sum": TotalSum(),
    "pqn": fitting.fit_pqn,
}
_DERIVATIVE_BY_NAME = {"smooth": 0, "d1": 1, "d2": 2}
_SYNTAX_BY_NAME = {"savgol": "savgol:WINDOW:ORDER:DERIVATIVE", "range": "range:LOW:HIGH", "pca": "pca:COMPONENTS"}
_IMPUTATION_BY_NAME = {"impute": fitting.fit_imputation, "impute:median": fitting.fit_median_imputation}
TRANSFORM_NAMES = (*_STAGE_BY_NAME, *_DERIVATIVE_BY_NAME, *_SYNTAX_BY_NAME.values(), *_IMPUTATION_BY_NAME, "none")

_SCALING_STAGES = (fitting.fit_centre, fitting.fit_autoscale, fitting.fit_pareto)
# The Savitzky-Golay filter of smooth, d1 and d2. Its window grows by 2 for every _COLUMNS_PER_WINDOW_STEP columns.
_DEFAULT_POLYNOMIAL_ORDER = 2
_MIN_DEFAULT_WINDOW = 5
_MAX_DEFAULT_WINDOW = 15
_COLUMNS_PER_WINDOW_STEP = 80


@dataclass(frozen=True, eq=False)
class Recipe:
    """A sequence of preprocessing `stages`, and its normalised text `name`."""

    name: str
    stages: tuple[Stage, ...]

    def split_stateless_prefix(self) -> tuple[tuple[Transform, ...], Recipe]:
        """Return the leading stateless transforms, which may be applied before cross-validation, and the remainder."""
        prefix: Any = tuple(takewhile(lambda stage: isinstance(stage, Transform), self.stages))
        return prefix, Recipe(self.name, self.stages[len(prefix) :])

    @property
    def stages_before_scaling(self) -> tuple[Stage, ...]:
        """The stages without a final column scaling. Recipes for which these are equal admit the same planes."""
        ends_with_scaling = bool(self.stages) and self.stages[-1] in _SCALING_STAGES
        return self.stages[:-1] if ends_with_scaling else self.stages

    def truncate_before_projection(self, impute: bool) -> Recipe:
        """Return the recipe up to its first PCA stage. If `impute` is True, prepend imputation where it is absent."""
        # PCA is the only stage that is a partial.
        stages = tuple(takewhile(lambda stage: not isinstance(stage, partial), self.stages))
        if impute and not any(stage in stages for stage in _IMPUTATION_BY_NAME.values()):
            stages = (fitting.fit_imputation, *stages)
        name = self.name.partition("pca")[0].rstrip("+")
        return Recipe(name or "none", stages)

    def drop_final_centring(self) -> Recipe:
        """Return the recipe without its last stage if that is centring. The name is unchanged."""
        return Recipe(self.name, self.stages[:-1]) if self.stages[-1:] == (fitting.fit_centre,) else self

    def fit_transforms(self, X: Floats) -> tuple[tuple[Transform, ...], Floats]:
        """Return the transforms fitted in sequence to the training rows `X`, and those rows transformed."""
        transforms = []
        for stage in self.stages:
            transform = stage if isinstance(stage, Transform) else stage(X)
            transforms.append(transform)
            X = transform.transform(X)
        return tuple(transforms), X


def parse_recipe(text: str, column_count: int, axis: Floats | None, has_missing: bool) -> Recipe:
    """Return the recipe that `text` specifies, for data with `column_count` columns on the spectral `axis`.

    Imputation is the first stage if `has_missing` is True or `text` contains "impute" or "impute:median".
    """
    tokens = re.split(r"\s*[+,]\s*", text.strip().lower())
    imputation_name = "impute:median" if "impute:median" in tokens else "impute"
    needs_imputation = has_missing or imputation_name in tokens
    tokens = [token for token in tokens if token not in {"none", *_IMPUTATION_BY_NAME}]
    tokens = ["centre" if token == "center" else token for token in tokens]
    stages = _build_stages(tokens, column_count, axis)
    if needs_imputation:
        tokens.insert(0, imputation_name)
        stages.insert(0, _IMPUTATION_BY_NAME[imputation_name])
    return Recipe("+".join(tokens) or "none", tuple(stages))


def _build_stages(tokens: list[str], column_count: int, axis: Floats | None) -> list[Stage]:
    """Return the stages for `tokens`, tracking how each changes `column_count` and `axis` for the next."""
    stages: list[Stage] = []
    for token in tokens:
        name, *arguments = token.split(":")
        if token in _STAGE_BY_NAME:
            stages.append(_STAGE_BY_NAME[token])
        elif token in _DERIVATIVE_BY_NAME or name == "savgol":
            if axis is not None and (np.diff(axis) < 0).any():
                stages.append(ColumnSelection(np.argsort(axis)))
                axis = np.sort(axis)
            stages.append(_build_filter(name, arguments, column_count, axis))
        elif name == "range":
            if axis is None:
                raise InputError(
                    "The 'range' step needs columns that are named by their wavelengths.", parameter="recipe"
                )
            low, high = _parse_arguments(name, arguments, float)
            selection = fitting.select_axis_range(axis, low, high)
            stages.append(selection)
            axis = axis[selection.indices]
            column_count = len(selection.indices)
        elif name == "pca":
            (n_components,) = _parse_arguments(name, arguments, int)
            stages.append(partial(fitting.fit_pca, n_components=n_components))
            axis = None
            column_count = min(n_components, column_count)
        else:
            raise InputError(
                f"'{token}' is not a recipe step. Join any of these with +: {', '.join(TRANSFORM_NAMES)}.",
                parameter="recipe",
            )
    return stages


def _build_filter(name: str, arguments: list[str], column_count: int, axis: Floats | None) -> Transform:
    """Return the Savitzky-Golay filter for "savgol" with its `arguments`, or the default for smooth, d1 or d2."""
    if name == "savgol":
        window, order, derivative = _parse_arguments(name, arguments, int)
    else:
        window = column_count // _COLUMNS_PER_WINDOW_STEP * 2 + 3
        window = min(max(window, _MIN_DEFAULT_WINDOW), _MAX_DEFAULT_WINDOW)
        order = _DEFAULT_POLYNOMIAL_ORDER
        derivative = _DERIVATIVE_BY_NAME[name]
    return fitting.build_savitzky_golay(window, order, derivative, column_count, axis)


def _parse_arguments(name: str, arguments: list[str], number_type: type) -> list[Any]:
    """Return `arguments` converted to `number_type`, or raise `InputError` unless they fit the syntax of `name`."""
    syntax = _SYNTAX_BY_NAME[name]
    _, *placeholders = syntax.split(":")
    try:
        return [number_type(argument) for argument, _ in zip(arguments, placeholders, strict=True)]
    except ValueError:
        token = ":".join([name, *arguments])
        raise InputError(
            f"Write the '{name}' step as {syntax}, with numbers; got '{token}'.", parameter="recipe"
        ) from None
