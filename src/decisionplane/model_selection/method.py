"""The specification of a method in the registry."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from decisionplane.solvers.kernel.grids import KernelSolverGrid
from decisionplane.solvers.linear.batched import BatchedPlaneSolver

type RecipeRequirement = Literal["more rows than features", "more rows than features in each class", "every recipe"]


class TuningSpec(NamedTuple):
    """The hyperparameter that a study tunes for a method.

    Attributes
    ----------
    description : str
        Its meaning and range, as shown to the user.
    grid : tuple of float
        The values to try, from the simplest model to the most complex.
    is_valid : callable
        Returns whether a value from the user is allowed.
    parameter_name : str, default=""
        For a refitted estimator, the name of the parameter.
    default_index : int, optional
        For a refitted estimator, the index in `grid` of the value for the permutation test; by default the middle.
    """

    description: str
    grid: tuple[float, ...]
    is_valid: Callable[[float], bool]
    parameter_name: str = ""
    default_index: int | None = None


class SecondarySetting(NamedTuple):
    """A further hyperparameter that a study tunes, unless the method's setting is fixed.

    Attributes
    ----------
    parameter_name : str
        Its name among the settings of a candidate.
    description : str
        Its meaning and range, as shown to the user.
    default : str or float
        Its value in a fixed method that does not state it. The user's text is converted to the same type.
    is_valid : callable
        Returns whether a value from the user is allowed.
    """

    parameter_name: str
    description: str
    default: str | float
    is_valid: Callable[[Any], bool]


@dataclass(frozen=True)
class MethodSpec:
    """A method that a study can use.

    A method without `make_linear_solvers` or `make_kernel_solvers` is refitted for every fold and label permutation.

    Attributes
    ----------
    name : str
        The value of the `method` option that selects it.
    title : str
        Its name in reports.
    estimator_name : str
        The name of its estimator class.
    make_linear_solvers : callable, optional
        Returns its batched solvers, given the values of the hyperparameter.
    tuning : TuningSpec, optional
        The hyperparameter that is tuned.
    secondary_settings : tuple of SecondarySetting
        Every other hyperparameter that is tuned, in the order in which they follow the setting in "plsda:3:lda".
    is_default : bool, default=False
        Whether the default study includes it.
    is_binary_only : bool, default=False
        Whether it needs exactly two classes.
    parameters : mapping
        The fixed parameters of a refitted estimator.
    make_kernel_solvers : callable, optional
        Returns its kernel grids, given the values of the hyperparameter, the RBF kernel's gamma factors, and the
        maximum number of training rows during model selection.
    extra_parameter_grid : mapping
        The values of further parameters that are tuned.
    recipe_requirement : str, optional
        What its preprocessing must provide. With "every recipe", a refitted method is tried with all default recipes.
    is_nonlinear : bool, default=False
        Whether a refitted method's boundary is non-linear.
    is_slow : bool, default=False
        Whether its permutation test uses fewer permutations by default.
    one_class_parameters : mapping, optional
        Its further parameters when it models one target class; None if it cannot.
    """

    name: str
    title: str
    estimator_name: str
    make_linear_solvers: Callable[[tuple[Any, ...]], list[BatchedPlaneSolver]] | None = None
    tuning: TuningSpec | None = None
    secondary_settings: tuple[SecondarySetting, ...] = ()
    is_default: bool = False
    is_binary_only: bool = False
    parameters: Mapping[str, Any] = field(default_factory=dict)
    make_kernel_solvers: Callable[[tuple[Any, ...], tuple[float, ...], int], list[KernelSolverGrid]] | None = None
    extra_parameter_grid: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)
    recipe_requirement: RecipeRequirement | None = None
    is_nonlinear: bool = False
    is_slow: bool = False
    one_class_parameters: Mapping[str, Any] | None = None
