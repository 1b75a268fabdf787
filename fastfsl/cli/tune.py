"""fastfsl tune"""

from pathlib import Path
from typing import Annotated

from typer import Option

import fastfsl
from fastfsl.cli import options, parsing
from fastfsl.cli.drawing import Drawing, with_drawing
from fastfsl.cli.files import Files, with_files
from fastfsl.cli.output import check_outputs, deliver, plain_errors, under_torchrun


@with_files
@with_drawing
def tune(
    files: Files,
    drawing: Drawing,
    paths: options.DataPaths = None,
    methods: options.MethodNames = ["clda"],  # noqa: B006
    settings: options.Settings = None,
    proposals: options.Proposals = 200,
    ranges: options.Ranges = None,
    temperature: options.Temperature = 0.01,
    final_temperature: options.FinalTemperature = 0.0001,
    moves: options.Moves = 1,
    checkpoint: options.Checkpoint = None,
    shot: options.Shot = 1,
    episodes: options.EpisodeSource = "10000",
    device: options.Device = None,
    backend: options.Backend = "auto",
    out: Annotated[
        Path | None, Option(metavar="FILE.json", help="Save the tuned method, for --method.")
    ] = None,
    plot: options.Plot = None,
    as_json: options.AsJson = False,
) -> None:
    """Anneal a method's settings on the val split. Of several methods, pick the best."""
    from fastfsl.methods.registry import check_method_path, storable_settings

    with plain_errors(), files.hinting(paths):
        outs = [out] if out else []
        names = (parsing.named_settings(text)[0] for text in parsing.listed(methods))
        inputs = [Path(name.rpartition(".py:")[2]) for name in names]
        check_outputs(device, check_method_path, outs, plot, checkpoint=checkpoint, inputs=inputs)
        starts = [parsing.method(text, settings) for text in parsing.listed(methods)]
        for start in starts if out else ():
            storable_settings(start)
        tuning = fastfsl.tune(
            files.source(paths), starts, proposals=proposals, ranges=parsing.ranges(ranges),
            temperature=temperature, final_temperature=final_temperature, moves=moves,
            checkpoint=checkpoint, shot=shot, episodes=parsing.episodes(episodes), **vars(drawing),
            device=device, backend=backend, distributed=under_torchrun(),
        )  # fmt: skip
        deliver(tuning, as_json, outs, plot)
