"""fastfsl extract"""

from pathlib import Path
from typing import Annotated

from typer import Option

import fastfsl
from fastfsl.cli import options, parsing
from fastfsl.cli.output import plain_errors, show, speaks


def extract(
    images: options.ImagePath,
    backbone: Annotated[str, Option(help=options.BACKBONES)],
    out: Annotated[Path, Option(metavar="FOLDER", help="Where the features go.")],
    size: options.Size = None,
    root: options.Root = None,
    split: options.Shares = None,
    seed: options.Seed = 0,
    batch_size: Annotated[int | None, Option(help="Images at once.")] = None,
    workers: options.Workers = None,
    precision: options.Precision = "auto",
    device: options.Device = None,
    as_json: options.AsJson = False,
) -> None:
    """Turn images into a folder of features, which the other commands read."""
    if not speaks():
        return
    with plain_errors():
        done = fastfsl.extract(
            images, backbone, out, size=size, root=root, split=parsing.numbers("--split", split),
            seed=seed, batch_size=batch_size, workers=workers, precision=precision, device=device,
        )  # fmt: skip
    show(done, as_json)
