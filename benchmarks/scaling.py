"""Time and peak memory of one run: python -m benchmarks.scaling [PATH]

Linux only, since it reads the peak from /proc.
"""

import re
from pathlib import Path

import typer

import fastfsl
from benchmarks import inputs
from benchmarks.table import _head as head
from benchmarks.table import _row as row


def megabytes(name: str) -> float:
    return int(re.search(rf"{name}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 976.6


def main(
    path: str | None = typer.Argument(None),
    method: str = "psdc",
    shot: int = 5,
    episodes: int = 10_000,
    base_classes: int | None = None,
) -> None:
    """Memory is above that with the data loaded. A second run would reuse the first one's."""
    data = inputs.dataset(path, base_classes=base_classes)
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before = megabytes("VmRSS")
    result = fastfsl.evaluate(
        data, method, shot=shot, episodes=episodes, device="cpu", progress=False
    )
    head("method", "base classes", "episodes", "seconds", "peak MB")
    row(
        method,
        f"{len(data.base.classes):,}",
        f"{episodes:,}",
        result.seconds,
        megabytes("VmHWM") - before,
    )


if __name__ == "__main__":
    typer.run(main)
