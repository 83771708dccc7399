"""Expansion of the paths on a Windows command line, which its shells leave to the program.

Typer's own expansion would also turn the value of an option such as `--ignore meta*` into file names.
"""

import glob
import os
import sys
from itertools import pairwise

# The argument after any other option is its value, and is text.
_FLAGS_BEFORE_PATH = {"--certificate", "--labels", "--out", "--test", "--json", "--overwrite", "--"}


def expand_path_arguments(arguments: list[str]) -> list[str]:
    """Return `arguments` with `~`, environment variables and wildcards expanded in its paths, on Windows only."""
    if sys.platform != "win32":
        return arguments
    expanded_arguments = []
    for previous, argument in pairwise(["", *arguments]):
        is_text_value = previous.startswith("--") and "=" not in previous and previous not in _FLAGS_BEFORE_PATH
        if is_text_value or argument.startswith("--"):
            expanded_arguments.append(argument)
        else:
            expanded_arguments += _expand_path(argument)
    return expanded_arguments


def _expand_path(argument: str) -> list[str]:
    """Return the paths that `argument` denotes. The name of an existing file is never a pattern."""
    if os.path.lexists(argument):
        return [argument]
    pattern = os.path.expandvars(os.path.expanduser(argument))  # noqa: PTH111
    return sorted(glob.glob(pattern, recursive=True)) or [pattern]  # noqa: PTH207
