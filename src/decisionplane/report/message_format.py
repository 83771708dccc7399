"""The callback by which the command line shows parameter names as flags in the output of a study."""

from collections.abc import Callable

# Applied to notes, warnings and explanations, which name parameters in backticks, and never to a class, feature or
# sample name on its own. The default, `str`, leaves a message unchanged.
type MessageFormatter = Callable[[str], str]
