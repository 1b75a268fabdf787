"""fastfsl psdc"""

from typing import Annotated

from typer import Option

import fastfsl
from fastfsl.cli import options, parsing
from fastfsl.cli.drawing import Drawing, with_drawing
from fastfsl.cli.files import Files, with_files
from fastfsl.cli.output import check_outputs, deliver, plain_errors, under_torchrun


@with_files
@with_drawing
def psdc(
    files: Files,
    drawing: Drawing,
    paths: options.DataPaths = None,
    shots: options.Shots = ["1,5"],  # noqa: B006
    episodes: options.EpisodeSource = "10000",
    val_episodes: Annotated[
        int | None, Option(help="How many to anneal on. As many as --episodes by default.")
    ] = None,
    proposals: options.Proposals = 200,
    ranges: options.Ranges = None,
    temperature: options.Temperature = 0.01,
    final_temperature: options.FinalTemperature = 0.0001,
    moves: options.Moves = 1,
    checkpoint: options.Checkpoint = None,
    device: options.Device = None,
    backend: options.Backend = "auto",
    outs: options.Tables = None,
    plot: options.Plot = None,
    as_json: options.AsJson = False,
) -> None:
    """Run the PSDC paper's experiment: annealing on val, then the ablation on novel."""
    from fastfsl.evaluation.comparison import check_table_path

    with plain_errors(), files.hinting(paths):
        check_outputs(device, check_table_path, outs or [], plot, tsne=True, checkpoint=checkpoint)
        report = fastfsl.run_psdc(
            files.source(paths), shots=parsing.shots(shots), episodes=parsing.episodes(episodes),
            val_episodes=val_episodes, proposals=proposals, ranges=parsing.ranges(ranges),
            temperature=temperature, final_temperature=final_temperature, moves=moves,
            checkpoint=checkpoint, **vars(drawing), device=device, backend=backend,
            distributed=under_torchrun(),
        )  # fmt: skip
        deliver(report, as_json, outs or [], plot, wide=True)
