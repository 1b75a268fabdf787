"""A report as a file, in the format that the file's name asks for."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from fastfsl.files import SIGNATURE, FileKind, JsonKind, PathLike
from fastfsl.tables import Table

_JSON = JsonKind("report")


class Exports:
    """For a kind of report whose CSV begins with `header`."""

    def __init__(self, header: str) -> None:
        self._kinds = {
            ".csv": FileKind("table", rf"\A{header}"),
            ".md": FileKind("table", rf"\A<!-- {SIGNATURE}"),
            ".tex": FileKind("table", rf"\A% {SIGNATURE}"),
            ".json": _JSON,
        }

    def check(self, path: PathLike) -> str:
        """Refuses a path that `save` would fail on, and returns its suffix."""
        suffix = Path(path).suffix.lower()
        if suffix not in self._kinds:
            raise ValueError(f"A table's name must end in {', '.join(self._kinds)}, but is {path}.")
        self._kinds[suffix].check(path)
        return suffix

    def save(
        self,
        path: PathLike,
        content: Callable[[], dict[str, Any]],
        csv: Callable[[], str | Iterable[str]],
        table: Callable[[], Table],
    ) -> None:
        """Only the form that is needed is made."""
        forms: dict[str, Callable[[], str | Iterable[str]]] = {
            ".csv": csv,
            ".md": lambda: f"<!-- {SIGNATURE} -->\n\n{table().markdown()}",
            ".tex": lambda: f"% {SIGNATURE}\n{table().latex()}",
            ".json": lambda: _JSON.text(content()),
        }
        suffix = self.check(path)
        self._kinds[suffix].write(path, forms[suffix]())
