"""Progress on stderr: a bar in terminals and notebooks, an occasional line in logs."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec

QUIET_SECONDS = 0.5  # quicker calls show nothing
LOG_SECONDS = 10.0


@contextmanager
def show_progress(label: str, total: int, enabled: bool) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with the number of episodes done."""
    started = last_line = time.monotonic()
    move_bar: Callable[[int], None] | None = None

    def report(done: int) -> None:
        nonlocal last_line, move_bar
        now = time.monotonic()
        if not enabled or sys.stderr is None or done == total or now - started < QUIET_SECONDS:
            return
        if move_bar is None and _can_draw():
            move_bar = _open_bar(label, total, done, stack)
        if move_bar is not None:
            move_bar(done)
        elif now - last_line >= LOG_SECONDS:
            last_line, left = now, (now - started) * (total - done) / done
            print(f"{label}: {done:,} of {total:,} episodes, {left:.0f} s left", file=sys.stderr)

    with ExitStack() as stack:
        yield report


def _can_draw() -> bool:
    if "ipykernel" in sys.modules:
        return find_spec("ipywidgets") is not None  # rich draws in a notebook through it
    return sys.stderr.isatty()


def _open_bar(label: str, total: int, done: int, stack: ExitStack) -> Callable[[int], None]:
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
    )
    task = bar.add_task(label, total=total, completed=done)
    stack.enter_context(bar)
    return lambda done: bar.update(task, completed=done, refresh=True)
