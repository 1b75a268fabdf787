"""The arguments that the verbs share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

DataPath = Annotated[
    Path | None,
    Argument(help="A folder of .npz splits, or one such file. Synthetic data if left out."),
]
MethodName = Annotated[str, Option(help="clda, dc, fslda, prototypes, psdc, or file.py:Class.")]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="A setting of the method. May be repeated."),
]
Way = Annotated[int, Option(help="Classes in an episode.")]
Shot = Annotated[int, Option(help="Labelled rows of each class.")]
Query = Annotated[int, Option(help="Rows of each class to classify.")]
EpisodeCount = Annotated[int, Option(help="How many episodes to average over.")]
Seed = Annotated[int, Option(help="Fixes the episodes and every random draw.")]
Split = Annotated[str, Option(help="Where episodes come from: novel, val or base.")]
Device = Annotated[str | None, Option(help="Such as cpu or cuda. The best by default.")]
Backend = Annotated[str, Option(help="auto, native or torch.")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object, and nothing else.")]


def parse_settings(texts: list[str] | None) -> dict[str, Any]:
    return dict(map(_setting, texts or []))


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise ValueError(f"--set takes NAME=VALUE, such as k=3, but was given {text!r}.")
    for number in (int, float):
        try:
            return name, number(value)
        except ValueError:
            continue
    return name, {"true": True, "false": False}.get(value.lower(), value)
