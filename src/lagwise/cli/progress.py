"""A progress bar on standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

lazy from rich.console import Console
lazy from rich.progress import Progress

DISPLAY_DELAY_SECONDS = 1.0  # A task that finishes sooner shows no progress bar, and does not import rich.


@contextmanager
def show_progress(label: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a `progress(completed, total)` callback, which draws a bar on a terminal after `DISPLAY_DELAY_SECONDS`."""
    start_time = time.monotonic()
    progress_bar: Progress | None = None

    def update_progress(completed: int, total: int) -> None:
        nonlocal progress_bar
        if progress_bar is None:
            if time.monotonic() - start_time < DISPLAY_DELAY_SECONDS:
                return
            progress_bar = exit_stack.enter_context(_make_progress_bar(label))
        progress_bar.update(progress_bar.task_ids[0], completed=completed, total=total)

    with ExitStack() as exit_stack:
        yield update_progress


def _make_progress_bar(label: str) -> Progress:
    """Return a transient progress bar with the one task `label`. It is disabled unless standard error is a terminal."""
    console = Console(stderr=True)
    progress_bar = Progress(console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal)
    progress_bar.add_task(label)
    return progress_bar
