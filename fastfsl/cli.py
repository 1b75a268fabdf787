"""The command: parse, call, print."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import fastfsl

app = typer.Typer(
    help="Few-shot image classification, thousands of episodes at once.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

AsJson = Annotated[bool, Option("--json", help="Print one JSON object, and nothing else.")]


@app.command()
def evaluate(
    path: Annotated[
        Path | None,
        Argument(help="A folder of .npz splits, or one such file. Synthetic data if left out."),
    ] = None,
    method: Annotated[
        str, Option(help="clda, dc, fslda, prototypes, psdc, or file.py:Class.")
    ] = "clda",
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="A setting of the method. May be repeated."),
    ] = None,
    way: Annotated[int, Option(help="Classes in an episode.")] = 5,
    shot: Annotated[int, Option(help="Labelled rows of each class.")] = 1,
    query: Annotated[int, Option(help="Rows of each class to classify.")] = 15,
    episodes: Annotated[int, Option(help="How many episodes to average over.")] = 10_000,
    seed: Annotated[int, Option(help="Fixes the episodes and every random draw.")] = 0,
    split: Annotated[str, Option(help="Where episodes come from: novel, val or base.")] = "novel",
    device: Annotated[str | None, Option(help="Such as cpu or cuda. The best by default.")] = None,
    backend: Annotated[str, Option(help="auto, native or torch.")] = "auto",
    as_json: AsJson = False,
) -> None:
    """Print a method's mean accuracy over many episodes, ± its 95% interval."""
    from fastfsl.methods.registry import resolve

    with _plain_errors():
        result = fastfsl.evaluate(
            path,
            resolve(method, **dict(map(_setting, settings or []))),
            way=way,
            shot=shot,
            query=query,
            episodes=episodes,
            seed=seed,
            split=split,
            device=device,
            backend=backend,
        )
    typer.echo(json.dumps(result.to_dict(), default=repr) if as_json else result)


@app.command()
def info(as_json: AsJson = False) -> None:
    """Print the version, the kernels that were built, and the hardware they will use."""
    with _plain_errors():
        facts = fastfsl.info()
    if as_json:
        typer.echo(json.dumps(facts))
        return
    for name, value in facts.items():
        if isinstance(value, bool):
            value = "yes" if value else "no"
        shown = ", ".join(value) if isinstance(value, list) else value
        typer.echo(f"{name.replace('_', ' '):18}{shown or 'none'}")


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise ValueError(f"--set takes NAME=VALUE, such as k=3, but was given {text!r}.")
    for number in (int, float):
        try:
            return name, number(value)
        except ValueError:
            continue
    return name, {"true": True, "false": False}.get(value.lower(), value)


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except (ValueError, OSError, MemoryError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from None
