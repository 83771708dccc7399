"""Building a study's search space from its `method` and `recipe` options and its table."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from decisionplane.data.axis import parse_axis
from decisionplane.exceptions import InputError
from decisionplane.model_selection.candidates.grids import (
    Candidate,
    CandidateGrid,
    EstimatorGrid,
    KernelGrid,
    LinearGrid,
)
from decisionplane.model_selection.candidates.permutation_space import build_permutation_space
from decisionplane.model_selection.candidates.recipes import choose_default_recipes, choose_reduction_suffixes
from decisionplane.model_selection.estimator_classes import load_estimator_class
from decisionplane.model_selection.method import MethodSpec
from decisionplane.model_selection.method_names import NamedMethod, is_all_methods, parse_methods
from decisionplane.model_selection.nested_cv import SearchEntry, SearchSpace
from decisionplane.model_selection.registry import METHODS
from decisionplane.preprocessing.fitting import impute_missing
from decisionplane.preprocessing.recipe import Recipe, parse_recipe
from decisionplane.rejection.fingerprint_domain import is_fingerprint_matrix
from decisionplane.resampling.design import SampleDesign
from decisionplane.resampling.folds import DEFAULT_FOLD_COUNT, assign_folds
from decisionplane.solvers.kernel.grids import select_rbf_gamma_factors
from decisionplane.solvers.kernel.svm_grid import SVMGrid
from decisionplane.solvers.linear.pls_batched import PLSSolver
from decisionplane.utils.arrays import Floats, Ints, Labels, normalise_columns
lazy from decisionplane.estimators.pipelines import check_classifier, flatten_pipeline, to_batched_solver

# The target number of kernel evaluations between training and held-out rows, and the range of training rows.
_KERNEL_EVALUATIONS = 3e8
_MIN_KERNEL_ROWS = 600
_MAX_KERNEL_ROWS = 2400
_SLOW_METHOD_PERMUTATIONS = 199
# Beyond this product of rows, columns and classes, "all" skips the methods that must be refitted.
_MAX_REFITTED_SIZE = 5e6


@dataclass(frozen=True, eq=False)
class SearchPlan:
    """The candidates of a study and of its permutation test.

    Attributes
    ----------
    search_space : SearchSpace
        The candidates that are compared with the true labels.
    permutation_space : SearchSpace
        The candidates that are compared for each label permutation.
    uses_ensemble : bool, default=False
        Whether candidates of near-equal loss are averaged.
    max_permutation_count : int, optional
        A limit on the default number of permutations.
    skipped_methods : dict
        The reason why "all" left out a method, by method name.
    """

    search_space: SearchSpace
    permutation_space: SearchSpace
    uses_ensemble: bool = False
    max_permutation_count: int | None = None
    skipped_methods: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class SearchPlanner:
    """Builds the `SearchPlan` for a table whose rows are in the order of `design`.

    `recipe` holds the user's recipes, if any, and `target` the class of a one-class model, if any.
    """

    X: Floats
    design: SampleDesign
    feature_names: tuple[str, ...] | None
    classes: Labels
    recipe: str | Sequence[str] | None = None
    target: str | None = None

    def build_plan(self, method: Any) -> SearchPlan:
        """Return the plan for `method`: None for the defaults, "all", or names such as "plsda:3" and classifiers."""
        if method is None:
            return self._build_default_plan()
        if is_all_methods(method):
            return self._add_remaining_methods(self._build_default_plan())
        max_permutation_count = None
        entries = []
        for item in parse_methods(method):
            if not isinstance(item, NamedMethod):
                entries += self._build_estimator_entries(item)
                continue
            if reason := self._describe_incompatibility(item.spec):
                raise InputError(f"{item.spec.title} {reason}. Use plsda.", parameter="method")
            entries += self._build_method_entries(item)
            if item.spec.is_slow:
                max_permutation_count = _SLOW_METHOD_PERMUTATIONS
        search_space = SearchSpace(entries)
        permutation_space = build_permutation_space(search_space, len(self.X), is_default=False)
        return SearchPlan(search_space, permutation_space, max_permutation_count=max_permutation_count)

    def _build_default_plan(self) -> SearchPlan:
        """Return the plan that compares and averages the default methods."""
        grids = []
        for method in METHODS:
            if method.is_default:
                grids += _build_batched_grids(NamedMethod(method), self.X, self.design.groups, is_exact=False)
        search_space = SearchSpace(self._build_entries(self._user_recipes or self._default_recipes, grids))
        permutation_space = build_permutation_space(search_space, len(self.X), is_default=True)
        return SearchPlan(search_space, permutation_space, uses_ensemble=True)

    def _add_remaining_methods(self, default_plan: SearchPlan) -> SearchPlan:
        """Return the plan for "all": `default_plan` with every other method that suits the table, without averaging."""
        entries = list(default_plan.search_space.entries)
        skipped_methods = {}
        for method in METHODS:
            if method.is_default:
                continue
            reason = self._describe_incompatibility(method)
            if reason is None:
                method_entries = self._build_method_entries(NamedMethod(method), reduce_user_recipes=True)
                reason = self._find_skip_reason(SearchSpace(method_entries))
            if reason is None:
                entries += method_entries
            else:
                skipped_methods[method.name] = reason
        return SearchPlan(SearchSpace(entries), default_plan.permutation_space, skipped_methods=skipped_methods)

    def _describe_incompatibility(self, method: MethodSpec) -> str | None:
        """Return why `method` does not support the number of classes, or None if it does."""
        if method.is_binary_only and len(self.classes) > 2:
            return f"needs two classes, and there are {len(self.classes)}"
        return None

    def _find_skip_reason(self, method_space: SearchSpace) -> str | None:
        """Return why "all" must skip the method whose candidates are `method_space`, or None.

        A refitted method is skipped if the table is too large, or if its default setting fails with every recipe on as
        many rows as an inner training set has.
        """
        if method_space.is_batched:
            return None
        if self.X.size * len(self.classes) > _MAX_REFITTED_SIZE:
            return "would take too long on this table; ask for it by name"
        # An inner training set lacks two of the folds.
        train_mask = assign_folds(self.design, DEFAULT_FOLD_COUNT, np.arange(self.design.n_groups)) >= 2
        reason = None
        for recipe, (grid,) in build_permutation_space(method_space, len(self.X), is_default=False).entries:
            try:
                Candidate(recipe, grid).fit_pipeline(self.X, self.design, train_mask)
            except InputError as error:
                reason = f"fails on a training fold: {error}"
            else:
                return None
        return reason

    def _build_method_entries(self, named_method: NamedMethod, reduce_user_recipes: bool = False) -> list[SearchEntry]:
        """Return the entries of a registered method, at its fixed settings or, if it has none, over its grid.

        A PCA step that the method needs is added to the user's recipes only if `reduce_user_recipes` is true.
        """
        method = named_method.spec
        if method.make_linear_solvers or method.make_kernel_solvers:
            grids = _build_batched_grids(named_method, self.X, self.design.groups, is_exact=True)
            return self._build_entries(self._user_recipes or self._default_recipes, grids)
        if self._user_recipes:
            recipe_texts = self._user_recipes
        elif method.recipe_requirement == "every recipe":
            recipe_texts = self._default_recipes
        else:
            # Refitted methods are slow, and most are invariant to scaling.
            recipe_texts = ["autoscale"]
        if reduce_user_recipes or not self._user_recipes:
            suffixes = choose_reduction_suffixes(method, self.X.shape[1], self.design)
            recipe_texts = [text + suffix for text in recipe_texts for suffix in suffixes]
        return self._build_entries(recipe_texts, [_build_refitted_grid(named_method, self.classes, self.target)])

    def _build_estimator_entries(self, estimator: Any) -> list[SearchEntry]:
        """Return the entries of the user's classifier, which gets no preprocessing other than the user's recipes."""
        column_names = None if self._user_recipes else self.feature_names
        grid = _wrap_estimator(estimator, self.classes, column_names)
        if not self._user_recipes and isinstance(grid, EstimatorGrid):
            # Without a recipe, the estimator must also handle missing values itself.
            return [(Recipe("none", ()), [grid])]
        return self._build_entries(self._user_recipes or ["none"], [grid])

    def _build_entries(self, recipe_texts: list[str], grids: list[CandidateGrid]) -> list[SearchEntry]:
        """Parse each of `recipe_texts`, and return it paired with `grids`."""
        recipes = [parse_recipe(text, self.X.shape[1], self._axis, self._has_missing) for text in recipe_texts]
        if not isinstance(grids[0], EstimatorGrid):
            # The linear and kernel solvers centre the data themselves.
            recipes = [recipe.drop_final_centring() for recipe in recipes]
        return [(recipe, grids) for recipe in recipes]

    @cached_property
    def _user_recipes(self) -> list[str]:
        """The `recipe` option as a list, which is empty if the option is None or ""."""
        if self.recipe is None or self.recipe == "":
            return []
        texts = list(self.recipe) if isinstance(self.recipe, list | tuple) else [self.recipe]
        if not texts or not all(isinstance(text, str) for text in texts):
            raise InputError(
                f"recipe must be text such as 'snv+autoscale', or a list of such; got {self.recipe!r}.",
                parameter="recipe",
            )
        return list(map(str, texts))

    @cached_property
    def _default_recipes(self) -> list[str]:
        return choose_default_recipes(self.X, self._axis)

    @cached_property
    def _axis(self) -> Floats | None:
        return parse_axis(self.feature_names) if self.feature_names else None

    @cached_property
    def _has_missing(self) -> bool:
        return not np.isfinite(self.X).all()


def _build_batched_grids(named_method: NamedMethod, X: Floats, groups: Ints, is_exact: bool) -> list[CandidateGrid]:
    """Return the kernel or linear grids of a method, at its fixed settings or, if it has none, over its tuning grid."""
    method, setting, secondary_values = named_method
    values: tuple[float, ...] = ()
    if setting is not None:
        values = (setting,)
    elif method.tuning is not None:
        values = method.tuning.grid
    if method.make_kernel_solvers and setting is not None:
        return [_build_fixed_kernel_grid(named_method, len(X))]
    if method.make_kernel_solvers:
        return _build_kernel_grids(method, values, X, groups)
    assert method.make_linear_solvers is not None
    max_components = min(len(X) - 1, X.shape[1])
    grids: list[CandidateGrid] = []
    for solver in method.make_linear_solvers(values):
        if isinstance(solver, PLSSolver):
            component_counts = sorted({min(count, max_components) for count in solver.component_counts})
            solver = replace(solver, component_counts=tuple(component_counts))
        if secondary_values.items() <= solver.settings[0].items():
            grids.append(LinearGrid(method.name, solver, is_exact))
    return grids


def _build_kernel_grids(method: MethodSpec, values: tuple[float, ...], X: Floats, groups: Ints) -> list[CandidateGrid]:
    """Return the grids of a kernel `method` for these hyperparameter `values`, with kernel widths that suit `X`."""
    assert method.make_kernel_solvers is not None
    max_rows = _choose_max_kernel_rows(len(X))
    _, first_rows = np.unique(groups, return_index=True)
    sample = normalise_columns(impute_missing(X[first_rows[:max_rows]]))
    solver_grids = method.make_kernel_solvers(values, select_rbf_gamma_factors(sample), max_rows)
    last_grid = solver_grids[-1]
    if isinstance(last_grid, SVMGrid) and is_fingerprint_matrix(X):
        # On binary data, the Laplacian kernel duplicates the RBF kernel.
        solver_grids[-1] = replace(last_grid, kernel_name="tanimoto", gamma_factors=(1.0,))
    return [KernelGrid(method.name, solver_grid) for solver_grid in solver_grids]


def _build_fixed_kernel_grid(named_method: NamedMethod, row_count: int) -> CandidateGrid:
    """Return the grid that holds only the fixed settings of a kernel method, for a table of `row_count` rows."""
    method, setting, secondary_values = named_method
    assert method.make_kernel_solvers is not None
    gamma_factors = (secondary_values["gamma_factor"],)
    solver_grid, *_ = method.make_kernel_solvers((setting,), gamma_factors, _choose_max_kernel_rows(row_count))
    if isinstance(solver_grid, SVMGrid):
        solver_grid = replace(solver_grid, kernel_name=secondary_values["kernel"])
    return KernelGrid(method.name, solver_grid)


def _choose_max_kernel_rows(row_count: int) -> int:
    """Return the maximum number of training rows of a kernel during model selection."""
    # The kernel is evaluated between all held-out and all training rows, so a longer table allows fewer training rows.
    return int(np.clip(_KERNEL_EVALUATIONS / row_count, _MIN_KERNEL_ROWS, _MAX_KERNEL_ROWS))


def _build_refitted_grid(named_method: NamedMethod, classes: Labels, target: str | None) -> CandidateGrid:
    """Return the grid of a method without a batched solver, as a model of the class `target` if that is given."""
    method, setting, secondary_values = named_method
    fixed_parameters = dict(method.parameters)
    if target is not None:
        fixed_parameters |= {"target": target, **(method.one_class_parameters or {})}
    values_by_parameter = dict(method.extra_parameter_grid)
    values_by_parameter |= {name: (value,) for name, value in secondary_values.items()}
    default_index = None
    tuning = method.tuning
    if tuning is not None:
        is_tunable = tuning.parameter_name not in fixed_parameters
        if setting is not None and not is_tunable:
            raise InputError(
                f"method '{method.name}' has no setting when `target` is given. Leave out ':{setting:g}'.",
                parameter="method",
            )
        if setting is not None:
            value_type = type(tuning.grid[0])
            values_by_parameter[tuning.parameter_name] = (value_type(setting),)
        elif is_tunable:
            values_by_parameter[tuning.parameter_name] = tuning.grid
            default_index = tuning.default_index
    parameter_grid = tuple(
        dict(zip(values_by_parameter, values, strict=True)) for values in product(*values_by_parameter.values())
    )
    estimator_class = load_estimator_class(method.estimator_name)
    return EstimatorGrid(
        name=method.name,
        estimator=estimator_class(**fixed_parameters),
        classes=classes,
        column_names=None,
        parameter_grid=parameter_grid,
        ignores_failures=True,
        is_nonlinear=method.is_nonlinear,
        default_index=(len(parameter_grid) - 1) // 2 if default_index is None else default_index,
    )


def _wrap_estimator(estimator: Any, classes: Labels, column_names: tuple[str, ...] | None) -> CandidateGrid:
    """Return the user's classifier as a grid, which is batched if it has a batched solver and no preprocessing."""
    check_classifier(estimator)
    *_, final_step = flatten_pipeline(estimator)
    name = type(final_step).__name__
    batched_form = to_batched_solver(estimator, classes)
    if batched_form is not None:
        recipe, solver = batched_form
        if not recipe.stages:
            return LinearGrid(name, solver, is_exact=True)
    return EstimatorGrid(name, estimator, classes, column_names)
