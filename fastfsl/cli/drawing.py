"""The options that say how episodes are drawn."""

from dataclasses import dataclass
from typing import Annotated

from typer import Option

from fastfsl.cli import options
from fastfsl.cli.groups import option_group


@dataclass(frozen=True)
class Drawing:
    """Its fields have the names of the arguments that they set."""

    way: options.Way = 5
    query: options.Query = 15
    seed: options.Seed = 0
    sampler: Annotated[
        str, Option(help="philox; or dc, for the very episodes of DC and PT-MAP.")
    ] = "philox"
    dirichlet: Annotated[
        float | None,
        Option(metavar="ALPHA", help="Unbalanced queries, in Dirichlet proportions. 2 is usual."),
    ] = None
    drop_small: Annotated[
        bool, Option("--drop-small", help="Leave out the classes with too few rows, and name them.")
    ] = False


with_drawing = option_group(Drawing)
