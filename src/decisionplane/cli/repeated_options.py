"""The command class that refuses a repeated option, of which Typer would keep only the last value."""

from collections import Counter
from typing import Any

from typer.core import TyperCommand, TyperOption

from decisionplane.exceptions import InputError


class SingleValueCommand(TyperCommand):
    """A command that raises `InputError` if an option that takes one value is given several times."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Check `args` for repeated options, parse them into `ctx`, and return the remaining arguments."""
        # The parser consumes the list that it is given.
        _, _, given_parameters = self.make_parser(ctx).parse_args(list(args))
        for parameter, count in Counter(given_parameters).items():
            takes_one_value = isinstance(parameter, TyperOption) and not (parameter.multiple or parameter.is_flag)
            if takes_one_value and count > 1:
                raise InputError(f"{parameter.opts[0]} takes one value, but was given {count} times. Give it once.")
        return super().parse_args(ctx, args)
