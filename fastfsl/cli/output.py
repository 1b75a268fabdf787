"""What reaches the terminal: one report or one error, however many ranks there are."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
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


def check_outputs(
    device: str | None,
    check: Callable[[Path], object],
    outs: Sequence[Path],
    plot: Path | None = None,
    *,
    tsne: bool = False,
    checkpoint: Path | None = None,
    episodes: Path | None = None,
    inputs: Sequence[Path] = (),
) -> None:
    """Refuses, before the run, a file that could not be written after it. Only rank 0 writes, so
    it alone checks, and the others hear of its error."""
    from fastfsl import plots
    from fastfsl.data.episode_file import EPISODES_FILE
    from fastfsl.evaluation.ranks import join

    with join(under_torchrun(), device):
        if speaks():
            for path in outs:
                check(path)
            if plot:
                plots.check(plot, tsne=tsne)
            if episodes:
                if episodes.suffix.lower() != ".npz":
                    raise ValueError(f"A file of episodes must end in .npz, but is {episodes}.")
                EPISODES_FILE.check(episodes)
            written = [path.expanduser() for path in (*outs, plot, episodes) if path]
            places = [path.resolve() for path in written]
            if checkpoint and checkpoint.expanduser().resolve() in places:
                raise ValueError(f"{checkpoint} is both the checkpoint and an output. Rename one.")
            for path in written:
                if any(_is_read(path, given.expanduser()) for given in inputs):
                    raise ValueError(f"{path} is both an input and an output. Choose another path.")


def _is_read(path: Path, given: Path) -> bool:
    """Whether `path` is the input `given`, or a split in that folder."""
    from fastfsl.data.finding import part_named

    if not (path.exists() and given.exists()):
        return False
    is_split = path.suffix == ".npz" and part_named(path) is not None
    return given.samefile(path) or (is_split and given.samefile(path.parent))


def deliver(
    report: Any, as_json: bool, outs: Sequence[Path], plot: Path | None = None, **layout: bool
) -> None:
    """Prints first, so that a full disk cannot lose the figures."""
    show(report, as_json)
    if speaks():
        for path in outs:
            report.save(path, **layout)
        if plot:
            report.plot(plot)


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except (ValueError, OSError, MemoryError) as error:
        if speaks() or not getattr(error, "shared", False):
            typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from None
