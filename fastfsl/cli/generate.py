"""fastfsl generate"""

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
def generate(
    files: Files,
    drawing: Drawing,
    out: Annotated[Path, Option(metavar="FILE.npz", help="Where to write the rows.")],
    paths: options.DataPaths = None,
    method: Annotated[str, Option(help="dc, psdc, or a tuned .json file of either.")] = "psdc",
    settings: options.Settings = None,
    episode: Annotated[int, Option(help="Which episode, counting from 0.")] = 0,
    shot: options.Shot = 1,
    episodes: Annotated[
        Path | None, Option(metavar="FILE", help="Saved episodes, to take it from.")
    ] = None,
    split: options.Split = "novel",
    device: options.Device = None,
    backend: options.Backend = "auto",
    as_json: options.AsJson = False,
) -> None:
    """Save the rows that DC or PSDC draws in one episode."""
    from fastfsl.evaluation.generated import GENERATED_FILE

    with plain_errors(), files.hinting(paths):
        check_outputs(device, GENERATED_FILE.check, [out], inputs=files.inputs(paths))
        rows = fastfsl.generate(
            files.source(paths), parsing.method(method, settings), episode, shot=shot,
            episodes=episodes, **vars(drawing), split=split, device=device, backend=backend,
            distributed=under_torchrun(),
        )  # fmt: skip
        deliver(rows, as_json, [out])
