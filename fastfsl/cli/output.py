"""What reaches the terminal: one report or one error, however many ranks there are."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import typer


def under_torchrun() -> bool:
    # Schedulers set WORLD_SIZE for other ends; only a launcher gives all three.
    return all(name in os.environ for name in ("RANK", "WORLD_SIZE", "MASTER_ADDR"))


def speaks() -> bool:
    """Whether this process is the one to print and to write files."""
    return not under_torchrun() or os.environ["RANK"] == "0"


def show(report: Any, as_json: bool) -> None:
    if speaks():
        typer.echo(json.dumps(report.to_dict(), default=repr) if as_json else report)


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except (ValueError, OSError, MemoryError) as error:
        # Rank 0 hears of every other rank's error, unless it is the one that was lost.
        if speaks() or isinstance(error, ConnectionError):
            typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from None
