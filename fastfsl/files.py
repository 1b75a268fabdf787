"""The files that we write: whole or not at all, and never over one that is not ours."""

import json
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PathLike = str | os.PathLike[str]

SIGNATURE = "Written by fastfsl"
_SEARCHED_BYTES = 1 << 16


@dataclass(frozen=True)
class FileKind:
    name: str
    mark: str  # a regular expression that matches near one end of a file of ours

    def check(self, path: PathLike) -> Path:
        """Refuses a path that `write` would fail on, so that it need not follow a long run."""
        path = Path(path).expanduser()
        if path.exists() and not (path.is_file() and self._wrote(path)):
            raise ValueError(
                f"{path} exists, and is not a {self.name} that fastfsl wrote. Remove it, or "
                "choose another path."
            )
        with _beside(path) as draft:
            draft.touch()
        return path

    def write(self, path: PathLike, content: str | bytes) -> None:
        path = self.check(path)
        with _beside(path) as draft:
            with draft.open("xb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path.resolve())

    def _wrote(self, path: Path) -> bool:
        with path.open("rb") as file:
            head = file.read(_SEARCHED_BYTES)
            file.seek(max(len(head), path.stat().st_size - _SEARCHED_BYTES))
            ends = (head + file.read()).decode("utf-8-sig", "ignore")
        return not ends or re.search(self.mark, ends) is not None


class JsonKind(FileKind):
    """One JSON object, which names its format and that format's version."""

    def __init__(self, name: str, version: int = 1) -> None:
        self.format, self.version = f"fastfsl-{name}", version
        super().__init__(f"{name} file", rf'(?s)\A\s*{{.*"format"\s*:\s*"{self.format}"')

    def save(self, path: PathLike, content: dict[str, Any]) -> None:
        stored = {"format": self.format, "format_version": self.version, **content}
        self.write(path, json.dumps(stored, indent=1, default=repr) + "\n")

    def read(self, path: PathLike) -> dict[str, Any]:
        path = Path(path).expanduser()
        if not path.is_file():
            raise ValueError(f"There is no {self.name} {path}.")
        try:
            content = json.loads(path.read_bytes())  # from bytes, it knows the byte-order marks
        except (ValueError, RecursionError) as error:
            raise ValueError(f"{path} is not a whole {self.name}: {error}.") from None
        if not isinstance(content, dict) or content.get("format") != self.format:
            raise ValueError(f'{path} is not a {self.name}: it lacks "format": "{self.format}".')
        if content.get("format_version") != self.version:
            raise ValueError(
                f"{path} has format version {content.get('format_version')!r}, but this fastfsl "
                f"reads version {self.version}. Use the fastfsl that wrote it."
            )
        return content


@contextmanager
def _beside(path: Path) -> Iterator[Path]:
    """A free name in the folder of `path`, since a rename within a folder is atomic."""
    if not path.resolve().parent.is_dir():
        raise ValueError(f"Cannot write {path}: there is no folder {path.parent}. Create it.")
    draft = path.resolve().with_name(f".fastfsl-{uuid.uuid4().hex}.part")
    try:
        yield draft
    except OSError as error:
        raise ValueError(f"Cannot write {path}: {error.strerror}. Choose another path.") from None
    finally:
        if os.path.exists(draft):
            draft.unlink()
