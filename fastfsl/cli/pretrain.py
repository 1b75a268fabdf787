"""fastfsl pretrain"""

from pathlib import Path
from typing import Annotated

from typer import Option

import fastfsl
from fastfsl.cli import options, parsing
from fastfsl.cli.output import plain_errors, show, under_torchrun

_ARCHITECTURES = (
    "conv4, conv4-r2d2, resnet12, resnet12-512, resnet18 or wrn28-10. The recipe's own by default."
)


def pretrain(
    images: options.ImagePath,
    out: Annotated[Path, Option(metavar="FILE", help="Where the weights go, as safetensors.")],
    recipe: Annotated[str, Option(help="meta-baseline, r2d2, rfs, s2m2 or skd.")] = "rfs",
    backbone: Annotated[str | None, Option(help=_ARCHITECTURES)] = None,
    epochs: Annotated[str | None, Option(metavar="N,N", help="For all stages, or each.")] = None,
    lr: Annotated[
        str | None, Option(metavar="X,X", help="The first learning rate, likewise.")
    ] = None,
    batch_size: Annotated[int | None, Option(help="Images a step, but in episodes.")] = None,
    augment: Annotated[bool, Option(help="The recipe's crops, flips and jitter.")] = True,
    size: options.Size = None,
    val_episodes: Annotated[int, Option(help="How many choose the best epoch.")] = 2000,
    root: options.Root = None,
    split: options.Shares = None,
    seed: options.Seed = 0,
    workers: options.Workers = None,
    precision: options.Precision = "auto",
    device: options.Device = None,
    as_json: options.AsJson = False,
) -> None:
    """Train a backbone on the base classes. The same command resumes a run that was stopped."""
    with plain_errors():
        done = fastfsl.pretrain(
            images, recipe, backbone, out=out, epochs=parsing.numbers("--epochs", epochs),
            lr=parsing.numbers("--lr", lr), batch_size=batch_size, augment=augment, size=size,
            val_episodes=val_episodes, root=root, split=parsing.numbers("--split", split),
            seed=seed, workers=workers, precision=precision, device=device,
            distributed=under_torchrun(),
        )  # fmt: skip
    show(done, as_json)
