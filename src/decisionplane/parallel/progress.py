"""The progress callback type, and a callback that draws a progress bar in a terminal or notebook."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

lazy from rich.console import Console
lazy from rich.progress import Progress

# Takes the stage name, the number of completed tasks and the total number of tasks.
type ProgressCallback = Callable[[str, int, int], None]

_DISPLAY_DELAY_SECONDS = 0.5


@contextmanager
def show_progress_bar(enabled: bool) -> Iterator[ProgressCallback | None]:
    """Yield a callback that draws a bar for each stage longer than `_DISPLAY_DELAY_SECONDS`, or None if disabled."""
    start_time = time.monotonic()
    redraw_bar: Callable[[int], None] | None = None
    with ExitStack() as stack:

        def update_bar(stage: str, completed: int, total: int) -> None:
            nonlocal start_time, redraw_bar
            if completed == 0:
                start_time = time.monotonic()
            elif redraw_bar is None and time.monotonic() - start_time > _DISPLAY_DELAY_SECONDS:
                redraw_bar = _open_bar(stack, stage, total)
            if redraw_bar is not None:
                redraw_bar(completed)
            if completed == total:
                stack.close()
                redraw_bar = None

        yield update_bar if enabled else None


def _open_bar(stack: ExitStack, stage: str, total: int) -> Callable[[int], None]:
    """Return a function that sets the completed count of a new bar, which `stack` closes.

    The function does nothing unless stderr is a terminal or a notebook.
    """
    console = Console(stderr=True)
    if not (console.is_terminal or console.is_jupyter):
        return lambda completed: None
    bar = stack.enter_context(Progress(console=console, transient=True))
    task_id = bar.add_task(stage, total=total)
    return lambda completed: bar.update(task_id, completed=completed)
