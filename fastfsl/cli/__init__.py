"""The command: parse, call, print. Nothing here imports torch until a verb runs."""

import typer

from fastfsl.cli.compare import compare
from fastfsl.cli.evaluate import evaluate
from fastfsl.cli.extract import extract
from fastfsl.cli.generate import generate
from fastfsl.cli.hft import hft
from fastfsl.cli.info import info
from fastfsl.cli.predict import predict
from fastfsl.cli.pretrain import pretrain
from fastfsl.cli.psdc import psdc
from fastfsl.cli.tune import tune

app = typer.Typer(
    help="Few-shot image classification, thousands of episodes at once.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for verb in (evaluate, compare, tune, psdc, hft, predict, generate, extract, pretrain, info):
    app.command()(verb)
