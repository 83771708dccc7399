"""Groups of command-line options that commands forward to the library as keyword arguments."""

import inspect
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Annotated, Any, NamedTuple

from typer import Option

from decisionplane.report.flags import FLAG_BY_PARAMETER

type CommandFunction = Callable[..., None]


class OptionSpec(NamedTuple):
    """The command-line form of the library parameter `name`."""

    name: str
    value_type: Any
    metavar: str
    help: str
    default: Any = None

    def to_parameter(self) -> inspect.Parameter:
        """Return the keyword-only parameter from which Typer builds the option."""
        option = Option(FLAG_BY_PARAMETER[self.name], metavar=self.metavar, help=self.help)
        annotation = Annotated[self.value_type | None, option]  # type: ignore[name-defined]
        return inspect.Parameter(self.name, inspect.Parameter.KEYWORD_ONLY, default=self.default, annotation=annotation)


READ_OPTIONS = (
    OptionSpec("label", str, "COL", "The class column, if not 'class' or 'label'."),
    OptionSpec("labels", str, "FILE", "A table, or a sheet of the workbook, that gives each ID its class."),
    OptionSpec("id", str, "COL", "The column of IDs, in the data or among the labels."),
    OptionSpec("classes", list[str], "A,B", "Use only these classes. It can keep QC and blank samples."),
    OptionSpec("substructure", str, "SMARTS", "The class is whether each structure contains this."),
    OptionSpec("group", str, "COL", "The column that replicates share; 'none' to not look for any; or 'scaffold'."),
    OptionSpec("batch", str, "COL", "The column of batches, if not 'batch'; 'none' for no such."),
    OptionSpec("order", str, "COL", "The column of the run order, date or time; 'none' to not look for one."),
    OptionSpec("covariate", list[str], "COLS", "Columns such as age or sex, to allow for; 'none' to not look for any."),
    OptionSpec(
        "features",
        list[str],
        "COLS",
        "Use only these columns: names, FIRST..LAST or patterns with *; 'none' to not look for numeric metadata.",
    ),
    OptionSpec("ignore", list[str], "COLS", "Columns that are not features, written as for --features."),
    OptionSpec("sheet", str, "NAME", "The workbook's sheet that holds the data."),
    OptionSpec("samples_in", str, "rows|columns", "The orientation of the table, if it is ambiguous."),
    OptionSpec("decimal", str, "point|comma", "The decimal mark, if it is ambiguous."),
    OptionSpec("missing", list[str], "TEXT", "A further cell that means a missing value, such as -999. Repeatable."),
    OptionSpec("smiles", str, "COL", "The column of structures; 'none' for no such."),
    OptionSpec("fingerprint", str, "NAME", "morgan:RADIUS:BITS; morgan:2:2048 by default."),
    OptionSpec("bin_width", float, "MZ", "The width of a mass spectrum's bins; 1 by default."),
)
_PREDICTION_OPTION_NAMES = {"label", "labels", "id", "sheet", "samples_in", "decimal", "missing", "smiles"}
PREDICTION_READ_OPTIONS = tuple(option for option in READ_OPTIONS if option.name in _PREDICTION_OPTION_NAMES)

STUDY_OPTIONS = (
    OptionSpec("method", list[str], "NAME", "A method (see 'methods'), or all; plsda:3 fixes it. Repeat to compare."),
    OptionSpec("target", str, "CLASS", "Model this class alone, and reject all others."),
    OptionSpec("recipe", list[str], "STEPS", "Preprocessing, such as snv+d1+autoscale. Repeat to compare."),
    OptionSpec("folds", str, "N|COL", "A number of folds, or the column that assigns them."),
    OptionSpec("repeats", int, "N", "How often to redraw the folds."),
    OptionSpec("permutations", int, "N", "How often to permute the labels."),
    OptionSpec(
        "max_error", float, "FRACTION", "Refuse close calls until at most this fraction, such as 0.05, is wrong."
    ),
    OptionSpec("dead_zone", float, "WIDTH", "Refuse samples nearer than this to a boundary; 0 for none."),
    OptionSpec("priors", str, "A=P,B=P", "How common each class will be, or 'empirical'; else equal."),
    OptionSpec("costs", str, "A=C", "What missing a sample of a class costs; else 1."),
    OptionSpec("seed", int, "N", "The random seed of the folds and the permutations.", default=0),
    OptionSpec("n_jobs", int, "N", "How many cores to use."),
)


def add_options(group_name: str, options: Sequence[OptionSpec]) -> Callable[[CommandFunction], CommandFunction]:
    """Return a decorator that adds `options` to a Typer command.

    The command receives the options that have a value as one dictionary, in its parameter `group_name`.
    """

    def decorate_command(command: CommandFunction) -> CommandFunction:
        @wraps(command)
        def call_command(**arguments: Any) -> None:
            values = {option.name: arguments.pop(option.name) for option in options}
            arguments[group_name] = {name: value for name, value in values.items() if value not in (None, [], ())}
            command(**arguments)

        declared_parameters = inspect.signature(command).parameters.values()
        parameters = [parameter for parameter in declared_parameters if parameter.name != group_name]
        parameters += [option.to_parameter() for option in options]
        call_command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        call_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return call_command

    return decorate_command
