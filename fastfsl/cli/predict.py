"""fastfsl predict"""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import fastfsl
from fastfsl.cli import options, parsing
from fastfsl.cli.output import plain_errors, show, speaks

_OUT = Path("predictions.csv")
_SUPPORT = "Labelled examples: a file of features, or a folder with a folder of images a class."
_UNLABELLED = "A file of features, or images. Left out, only the accuracy to expect is printed."
_METHODS = (
    "clda, dc, finetune, fslda, logistic, prototypes, psdc, ridge, simpleshot; a tuned .json "
    "file; or file.py:Class. Settings may follow, as in 'psdc(k=3)'."
)


def predict(
    support: Annotated[Path, Argument(help=_SUPPORT)],
    unlabelled: Annotated[Path | None, Argument(help=_UNLABELLED)] = None,
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help=f"The CSV of item, class and probability; else {_OUT}."),
    ] = None,
    method: Annotated[str, Option(help=_METHODS)] = "clda",
    settings: options.Settings = None,
    base: Annotated[
        Path | None, Option(metavar="PATH", help="Other classes, to learn from.")
    ] = None,
    labels: Annotated[
        str | None,
        Option(metavar="NAME", help="The column, array or file of labels, if not a usual one."),
    ] = None,
    backbone: Annotated[str | None, Option(help=f"For images. {options.BACKBONES}")] = None,
    size: options.Size = None,
    precision: options.Precision = "auto",
    device: options.Device = None,
    seed: options.Seed = 0,
    as_json: options.AsJson = False,
) -> None:
    """Label new items from a few labelled ones, and print what accuracy to expect."""
    from fastfsl.classifier.reports import check_csv_path

    if not speaks():
        return
    with plain_errors():
        how: dict[str, Any] = {
            "method": parsing.method(method, settings), "base": base, "labels": labels,
            "backbone": backbone, "size": size, "precision": precision, "device": device,
            "seed": seed,
        }  # fmt: skip
        if unlabelled is None:
            if out:
                raise ValueError("There is nothing to label. Give UNLABELLED, or drop --out.")
            show(fastfsl.leave_one_out(support, **how), as_json)
            return
        path = check_csv_path(out or _OUT, [p for p in (support, unlabelled, base, labels) if p])
        prediction = fastfsl.predict(support, unlabelled, **how)
        show(prediction, as_json)
        prediction.save(path)
    typer.echo(f"Wrote {path}.", err=as_json)
