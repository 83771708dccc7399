"""Command lines that the shells of this platform split into the original arguments."""

import re
import shlex
import sys
from collections.abc import Sequence

_WINDOWS_PLAIN_PATTERN = re.compile(r"[\w./\\:+-]+")
# Within double quotes, cmd.exe expands % and !, and PowerShell expands $ and ` and ends at a typographic quote.
# The two also disagree on a final backslash and on an empty argument.
_WINDOWS_UNQUOTABLE_PATTERN = re.compile(r'["%!$`\u201c-\u201e\x00-\x1f]|\\\Z|\A\Z')


def join_command(arguments: Sequence[str]) -> str | None:
    """Return `arguments` as one command line, or None on Windows if no quoting suits both cmd.exe and PowerShell."""
    if sys.platform != "win32":
        return shlex.join(arguments)
    tokens = []
    for argument in arguments:
        if _WINDOWS_PLAIN_PATTERN.fullmatch(argument):
            tokens.append(argument)
        elif _WINDOWS_UNQUOTABLE_PATTERN.search(argument):
            return None
        else:
            tokens.append(f'"{argument}"')
    return " ".join(tokens)
