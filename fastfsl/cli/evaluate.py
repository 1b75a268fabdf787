"""fastfsl evaluate"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option, echo

import fastfsl
from fastfsl.cli import options, parsing
from fastfsl.cli.drawing import Drawing, with_drawing
from fastfsl.cli.files import Files, with_files
from fastfsl.cli.output import check_outputs, deliver, plain_errors, speaks, under_torchrun


@with_files
@with_drawing
def evaluate(
    files: Files,
    drawing: Drawing,
    paths: options.DataPaths = None,
    method: options.MethodName = "clda",
    settings: options.Settings = None,
    shot: options.Shot = 1,
    episodes: options.EpisodeSource = "10000",
    split: options.Split = "novel",
    device: options.Device = None,
    backend: options.Backend = "auto",
    per_class: Annotated[
        bool, Option("--per-class", help="Also print the accuracy of each class.")
    ] = False,
    outs: Annotated[
        list[Path] | None,
        Option(
            "--out",
            metavar="FILE",
            help="Save every query as .csv, the result as .json, or the accuracy of each class as "
            ".md or .tex. May be repeated.",
        ),
    ] = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the confusion matrix: .png, .pdf or .svg.")
    ] = None,
    save_episodes: options.SaveEpisodes = None,
    as_json: options.AsJson = False,
) -> None:
    """Print a method's mean accuracy over many episodes, ± its 95% interval."""
    from fastfsl.evaluation.result import check_result_path

    with plain_errors(), files.hinting(paths):
        inputs = [*files.inputs(paths), Path(episodes)]
        check_outputs(
            device, check_result_path, outs or [], plot, episodes=save_episodes, inputs=inputs
        )
        result = fastfsl.evaluate(
            files.source(paths), parsing.method(method, settings), shot=shot,
            episodes=parsing.episodes(episodes), **vars(drawing), split=split, device=device,
            backend=backend, distributed=under_torchrun(),
        )  # fmt: skip
        if per_class and speaks() and not as_json:
            echo(f"{replace(result.table(), notes=()).text()}\n")
        deliver(result, as_json, outs or [], plot)
        if save_episodes and speaks():
            result.episodes.save(save_episodes)
