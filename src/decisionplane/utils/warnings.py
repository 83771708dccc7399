"""Warnings that point at the user's code."""

import os
import warnings
from pathlib import Path

_PACKAGE_PREFIX = f"{Path(__file__).parents[1]}{os.sep}"


def warn_caller(message: str, category: type[Warning] = UserWarning) -> None:
    """Issue a warning that is attributed to the nearest stack frame outside this package."""
    warnings.warn(message, category, skip_file_prefixes=(_PACKAGE_PREFIX,))
