"""fastfsl hft"""

from typing import Annotated

from typer import Argument, Option

import fastfsl
from fastfsl.cli import options, parsing
from fastfsl.cli.files import Files, with_files
from fastfsl.cli.output import check_outputs, deliver, plain_errors, under_torchrun


@with_files
def hft(
    files: Files,
    paths: Annotated[
        list[str] | None,
        Argument(
            metavar="[[NAME=]PATH]...",
            help="Features; or, with --backbone, images. Several make the paper's Table 2.",
        ),
    ] = None,
    backbones: Annotated[
        list[str] | None,
        Option("--backbone", metavar="[NAME=]MODEL", help=f"{options.BACKBONES} May be repeated."),
    ] = None,
    shots: options.Shots = ["1,5,10,20,30"],  # noqa: B006
    tasks: Annotated[int, Option(help="How many val tasks choose the epochs.")] = 100,
    episodes: options.EpisodeCount = 600,
    policy: Annotated[
        str | None, Option(help="The layers to train: last1, or all. With --backbone, both.")
    ] = None,
    max_epochs: Annotated[int, Option(help="The most epochs, and those of FT.")] = 2000,
    chunk: Annotated[int, Option(help="Epochs between two chances to stop.")] = 200,
    nodes: Annotated[int, Option(help="How often a chunk is scored.")] = 10,
    first_chunk: Annotated[int, Option(help="The first chunk that training may stop at.")] = 2,
    lr: Annotated[float, Option(help="SGD's learning rate.")] = 0.001,
    momentum: Annotated[float, Option(help="SGD's momentum.")] = 0.9,
    weight_decay: Annotated[float, Option(help="SGD's weight decay.")] = 0.0005,
    way: options.Way = 5,
    query: options.Query = 15,
    seed: options.Seed = 0,
    size: options.Size = None,
    root: options.Root = None,
    split: options.Shares = None,
    precision: options.Precision = "auto",
    checkpoint: options.Checkpoint = None,
    device: options.Device = None,
    backend: options.Backend = "auto",
    outs: options.Tables = None,
    plot: options.Plot = None,
    as_json: options.AsJson = False,
) -> None:
    """Run the HFT paper's experiment: epochs chosen on val, then FT, FSLDA and HFT on novel."""
    from fastfsl.evaluation.comparison import check_table_path

    with plain_errors(), files.hinting(paths):
        check_outputs(device, check_table_path, outs or [], plot, checkpoint=checkpoint)
        data = parsing.by_name(paths or [])
        if backbones:
            files.check_unused("--backbone takes images")
        elif isinstance(data, dict):
            data = {name: files.source([path]) for name, path in data.items()}
        else:
            data = files.source(data and [data])
        report = fastfsl.run_hft(
            data, backbone=parsing.by_name(backbones or []),
            shots=parsing.shots(shots), tasks=tasks, episodes=episodes, size=size, root=root,
            split=parsing.numbers("--split", split), precision=precision, checkpoint=checkpoint,
            policy=policy and parsing.listed([policy]), max_epochs=max_epochs, chunk=chunk,
            nodes=nodes, first_chunk=first_chunk, lr=lr, momentum=momentum,
            weight_decay=weight_decay, way=way, query=query, seed=seed, device=device,
            backend=backend, distributed=under_torchrun(),
        )  # fmt: skip
        deliver(report, as_json, outs or [], plot, wide=True)
