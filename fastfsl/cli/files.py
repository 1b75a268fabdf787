"""The options of `load`, which every verb that takes features has."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from fastfsl.cli import parsing
from fastfsl.cli.groups import option_group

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

    def inputs(self, paths: Sequence[str | Path] | None) -> list[Path]:
        """The files and folders that were named."""
        given = (*(paths or ()), self.novel, self.base, self.val, self.support, self.labels)
        return [Path(path).expanduser() for path in given if path]

    @contextmanager
    def hinting(self, paths: Sequence[str | Path] | None) -> Iterator[None]:
        """To an error about base, adds the base file that lies beside a lone novel file."""
        from fastfsl.data.finding import base_beside

        try:
            yield
        except ValueError as error:
            novel = Path(self.novel or (paths or ["."])[0]).expanduser()
            wanted = re.search("no base split|neither val nor base", str(error))
            if wanted and not self.base and novel.is_file() and (base := base_beside(novel)):
                error.args = (f"{error} {base} lies beside {novel.name}: give it as --base.",)
            raise

    def check_unused(self, reason: str) -> None:
        for name, value in vars(self).items():
            if value is not None:
                raise ValueError(f"{reason}, so drop --{name.replace('_', '-')}.")


with_files = option_group(Files)
