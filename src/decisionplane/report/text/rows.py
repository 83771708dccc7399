"""Two-column terminal output: a heading and its wrapped text."""

import shutil
import textwrap
from collections.abc import Iterable
from pathlib import Path

from decisionplane.utils.formatting import format_count

type TextRow = tuple[str, str]

_HEADING_WIDTH = 10
_MIN_LINE_WIDTH = 60
_MAX_LINE_WIDTH = 110


def format_rows(rows: Iterable[TextRow]) -> str:
    """Return each (heading, text) pair as a paragraph wrapped to the width of the terminal."""
    return "\n".join(_wrap_row(heading, text) for heading, text in rows)


def format_path_line(heading: str, path: Path) -> str:
    """Return `heading` and `path` on one line, which is not wrapped, so that the path can be copied."""
    return f"{heading:<{_HEADING_WIDTH}}{path}"


def build_data_row(source: str, sample_count: int, feature_count: int, class_count: int) -> TextRow:
    """Return the row that names the source of a table and states its size."""
    size = f"{format_count(sample_count, 'row')}, {format_count(feature_count, 'feature')}, {class_count} classes"
    return "Data", f"{source}: {size}"


def _wrap_row(heading: str, text: str) -> str:
    width = max(_MIN_LINE_WIDTH, min(shutil.get_terminal_size().columns, _MAX_LINE_WIDTH))
    wrapped = textwrap.fill(
        text.replace(" %", "\0%"),  # Keeps a number and its percent sign on one line.
        width,
        initial_indent=heading.ljust(_HEADING_WIDTH),
        subsequent_indent=" " * _HEADING_WIDTH,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return wrapped.replace("\0%", " %")
