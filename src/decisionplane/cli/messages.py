"""Translation of the library's parameter names into command-line flags.

Library messages never name a flag. They name a parameter in backticks, as `name` or `name=value`, or they start with
the bare name of the `InputError.parameter`.
"""

import re

from decisionplane.exceptions import InputError
from decisionplane.report.flags import FLAG_BY_PARAMETER

# Users' text is in single quotes, so the lookbehind leaves a column named `label` alone.
_PARAMETER_REFERENCE = re.compile(r"(?<![\w'])`(?P<name>[a-z_]+)(?:=(?P<value>[^`]+))?`")


def translate_parameters(text: str) -> str:
    """Return `text` with each parameter reference written as a flag, such as --group none for `group="none"`."""
    return _PARAMETER_REFERENCE.sub(_format_flag, text)


def format_error(error: Exception) -> str:
    """Return the message of `error`, with flags in place of parameter names."""
    message = translate_parameters(str(error))
    if not isinstance(error, InputError) or error.parameter not in FLAG_BY_PARAMETER:
        return message
    return re.sub(rf"^{error.parameter}(?= )", FLAG_BY_PARAMETER[error.parameter], message)


def _format_flag(reference: re.Match[str]) -> str:
    name = reference["name"]
    value = reference["value"]
    if name not in FLAG_BY_PARAMETER:
        return reference[0]
    if value in {None, "True"}:
        return FLAG_BY_PARAMETER[name]
    unquoted_value = value.removeprefix('"').removesuffix('"')
    return f"{FLAG_BY_PARAMETER[name]} {unquoted_value}"
