"""Progress on stderr: a bar in terminals and notebooks, an occasional line in logs."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import rich.progress

QUIET_SECONDS = 0.5  # quicker calls show nothing
LOG_SECONDS = 10.0

Report = Callable[[float], None]


class Progress:
    """A call's stages, one after another. They share one bar and one clock, so that a long run
    of short stages is not silent."""

    def __init__(self, enabled: bool) -> None:
        self._enabled = enabled and sys.stderr is not None
        self._started = self._last_line = time.monotonic()
        self._bar: rich.progress.Progress | None = None

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *error: object) -> None:
        if self._bar is not None:
            self._bar.stop()

    def stage(self, label: str, total: int, unit: str = "episodes") -> Report:
        """A function to call with how many of `total` are done."""
        first: list[float] = []  # the pace counts from the first report, as a run may be resumed

        def report(done: float) -> None:
            now = time.monotonic()
            first[:] = first or [now, done]
            if not self._enabled or now - self._started < QUIET_SECONDS:
                return
            spent, since = now - first[0], done - first[1]
            left = f", {duration(spent * (total - done) / since)} left" if since > 0 else ""
            if _can_draw():
                self._draw(label, done, total, unit + left)
            elif now - self._last_line >= LOG_SECONDS:
                self._last_line = now
                print(f"{label}: {int(done):,} of {total:,} {unit}{left}", file=sys.stderr)

        return report

    def say(self, line: str) -> None:
        """A line that stays, above the bar."""
        if self._enabled and self._bar is not None:
            self._bar.console.print(line, markup=False, highlight=False)
        elif self._enabled:
            print(line, file=sys.stderr)

    def _draw(self, label: str, done: float, total: int, tail: str) -> None:
        if self._bar is None:
            self._bar = _new_bar()
            self._bar.add_task(label, total=total, completed=int(done), tail=tail)
            self._bar.start()
        (task,) = self._bar.task_ids
        self._bar.update(task, description=label, total=total, completed=done, tail=tail)
        if time.monotonic() - self._last_line >= min(0.1, LOG_SECONDS):
            self._last_line = time.monotonic()
            self._bar.refresh()


@contextmanager
def show_progress(label: str, total: int, enabled: bool) -> Iterator[Report]:
    """For a call of one stage. Yields a function to call with the number of episodes done."""
    with Progress(enabled) as progress:
        yield progress.stage(label, total)


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"


def _can_draw() -> bool:
    if "ipykernel" in sys.modules:
        return find_spec("ipywidgets") is not None  # rich draws in a notebook through it
    return sys.stderr.isatty()


def _new_bar() -> "rich.progress.Progress":
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TextColumn("{task.fields[tail]}", markup=False),
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
    )
