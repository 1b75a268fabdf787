"""The command: parse, call, print. Nothing here imports torch until a verb runs."""

import typer

from fastfsl.cli.evaluate import evaluate
from fastfsl.cli.info import info

app = typer.Typer(
    help="Few-shot image classification, thousands of episodes at once.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for verb in (evaluate, info):
    app.command()(verb)
