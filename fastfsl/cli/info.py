"""fastfsl info"""

import json

import typer

import fastfsl
from fastfsl.cli import options
from fastfsl.cli.output import plain_errors


def info(as_json: options.AsJson = False) -> None:
    """Print the version, the kernels that were built, and the hardware they will use."""
    with plain_errors():
        facts = fastfsl.info()
    if as_json:
        typer.echo(json.dumps(facts))
        return
    for name, value in facts.items():
        if isinstance(value, bool):
            value = "yes" if value else "no"
        shown = ", ".join(value) if isinstance(value, list) else value
        typer.echo(f"{name.replace('_', ' '):20}{shown or 'none'}")
