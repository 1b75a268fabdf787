"""fastfsl compare"""

from typing import Annotated, Any

from typer import Option

import fastfsl
from fastfsl.cli import options, parsing
from fastfsl.cli.drawing import Drawing, with_drawing
from fastfsl.cli.files import Files, with_files
from fastfsl.cli.output import check_outputs, deliver, plain_errors, under_torchrun


@with_files
@with_drawing
def compare(
    files: Files,
    drawing: Drawing,
    paths: options.DataPaths = None,
    methods: options.MethodNames = ["prototypes,fslda,clda"],  # noqa: B006
    reference: Annotated[
        str | None, Option(help="The label that differences are from. The best by default.")
    ] = None,
    shots: options.Shots = ["1"],  # noqa: B006
    episodes: options.EpisodeSource = "10000",
    split: options.Split = "novel",
    device: options.Device = None,
    backend: options.Backend = "auto",
    outs: options.Tables = None,
    wide: Annotated[
        bool, Option("--wide", help="In .md and .tex: accuracies alone, with a column a shot.")
    ] = False,
    plot: options.Plot = None,
    as_json: options.AsJson = False,
) -> None:
    """Score several methods on the same episodes, with their paired differences.

    --method LABEL=METHOD names a row. {shot} in a method, as in tuned-{shot}.json, is each shot.
    --method all is every built-in method.
    """
    from fastfsl.data.episodes import as_episodes
    from fastfsl.evaluation.comparison import check_table_path
    from fastfsl.evaluation.lineup import ALL, by_shot, label_of, shots_of

    with plain_errors(), files.hinting(paths):
        check_outputs(device, check_table_path, outs or [], plot)
        given = as_episodes(parsing.episodes(episodes))
        wanted = shots_of(given, parsing.shots(shots))
        lineup: dict[str, Any] = {}
        for text in parsing.listed(methods):
            if text == ALL:
                lineup[ALL] = ALL
                continue
            label, rest = parsing.labelled(text)
            name, settings = parsing.named_settings(rest)
            row = by_shot(name, wanted, **settings)
            label = label or label_of(row if settings else name, row)
            if label in lineup:
                raise ValueError(f"Two methods are called {label!r}. Name one, as LABEL={rest}.")
            lineup[label] = row
            reference = label if reference == rest else reference
        comparison = fastfsl.compare(
            files.source(paths), lineup, reference=reference, shot=wanted, episodes=given,
            **vars(drawing), split=split, device=device, backend=backend,
            distributed=under_torchrun(),
        )  # fmt: skip
        deliver(comparison, as_json, outs or [], plot, wide=wide)
