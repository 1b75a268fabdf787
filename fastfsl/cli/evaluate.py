"""fastfsl evaluate"""

import fastfsl
from fastfsl.cli import options, parsing
from fastfsl.cli.files import Files, with_files
from fastfsl.cli.output import plain_errors, show, under_torchrun


@with_files
def evaluate(
    files: Files,
    paths: options.DataPaths = None,
    method: options.MethodName = "clda",
    settings: options.Settings = None,
    way: options.Way = 5,
    shot: options.Shot = 1,
    query: options.Query = 15,
    episodes: options.EpisodeCount = 10_000,
    seed: options.Seed = 0,
    split: options.Split = "novel",
    device: options.Device = None,
    backend: options.Backend = "auto",
    as_json: options.AsJson = False,
) -> None:
    """Print a method's mean accuracy over many episodes, ± its 95% interval."""
    with plain_errors():
        result = fastfsl.evaluate(
            files.source(paths),
            parsing.method(method, settings),
            way=way,
            shot=shot,
            query=query,
            episodes=episodes,
            seed=seed,
            split=split,
            device=device,
            backend=backend,
            distributed=under_torchrun(),
        )
    show(result, as_json)
