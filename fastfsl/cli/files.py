"""The options of `load`, which every verb that takes features has."""

import functools
import inspect
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from fastfsl.cli import parsing

if TYPE_CHECKING:
    from fastfsl.data.source import Source


def _option(metavar: str, text: str) -> Any:
    return Option(metavar=metavar, help=text, rich_help_panel="Files of features")


@dataclass(frozen=True)
class Files:
    novel: Annotated[Path | None, _option("FILE", "The split that is scored.")] = None
    base: Annotated[Path | None, _option("FILE", "Other classes, to learn from.")] = None
    val: Annotated[Path | None, _option("FILE", "The split to tune on.")] = None
    support: Annotated[
        Path | None, _option("FILE", "Support rows of the novel classes; novel has the queries.")
    ] = None
    labels: Annotated[
        str | None, _option("NAME", "The column, array or file of labels, if not a usual one.")
    ] = None
    split_sizes: Annotated[
        str | None, _option("BASE,VAL,NOVEL", "The classes in each split of an EASY tensor.")
    ] = None
    class_sizes: Annotated[
        str | None, _option("N,N", "The real rows of each of its classes, or a file of them.")
    ] = None

    def source(self, paths: Sequence[str | Path] | None) -> "Source | None":
        """None stands for the bundled data."""
        from fastfsl.data.source import Source

        if not (paths or self.novel or self.base or self.val):
            self.check_unused("No features were given")
            return None
        sizes = self.class_sizes
        if sizes and not re.fullmatch(r"[\d\s,]+", sizes):
            sizes = Path(sizes).expanduser().read_text("utf-8-sig")
        return Source(
            tuple(paths or ()), self.novel, self.base, self.val, self.support, self.labels,
            parsing.numbers("--split-sizes", self.split_sizes),
            parsing.numbers("--class-sizes", sizes and ",".join(sizes.split())),
        )  # fmt: skip

    def check_unused(self, reason: str) -> None:
        for name, value in vars(self).items():
            if value is not None:
                raise ValueError(f"{reason}, so drop --{name.replace('_', '-')}.")


def with_files(verb: Callable[..., None]) -> Callable[..., None]:
    """Shows typer the fields of `Files` as options, and hands them to `verb` as its first
    argument."""
    fields = inspect.signature(Files).parameters
    _, *own = inspect.signature(verb).parameters.values()

    @functools.wraps(verb)
    def command(**given: Any) -> None:
        verb(Files(**{name: given.pop(name) for name in fields}), **given)

    parameters = [*own, *fields.values()]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command
