"""The files that we write: whole or not at all, and never over one that is not ours."""

import json
import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PathLike = str | os.PathLike[str]

SIGNATURE = "Written by fastfsl"
_SEARCHED_BYTES = 1 << 16
_LITTER = {".DS_Store"}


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

    def write(self, path: PathLike, content: str | bytes | Iterable[str]) -> None:
        """A long text may come in pieces."""
        path = self.check(path)
        with _beside(path) as draft:
            with draft.open("xb") as file:
                for piece in [content] if isinstance(content, str | bytes) else content:
                    file.write(piece.encode() if isinstance(piece, str) else piece)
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

    def text(self, content: dict[str, Any]) -> str:
        stored = {"format": self.format, "format_version": self.version, **content}
        return json.dumps(stored, indent=1, default=repr) + "\n"

    def save(self, path: PathLike, content: dict[str, Any]) -> None:
        self.write(path, self.text(content))

    def read(self, path: PathLike) -> dict[str, Any]:
        path = Path(path).expanduser()
        if not path.is_file():
            raise ValueError(f"There is no {self.name} {path}.")
        return self.parse(path, path.read_bytes())  # from bytes, json knows the byte-order marks

    def parse(self, path: Path, text: str | bytes) -> dict[str, Any]:
        try:
            content = json.loads(text)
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


@dataclass(frozen=True)
class FolderKind:
    """A folder of a `record`, which shows that it is ours, and of some of `members`."""

    name: str
    record: str
    record_kind: FileKind
    members: tuple[str, ...]

    def check(self, path: PathLike) -> Path:
        path = Path(path).expanduser()
        if path.exists() and not (path.is_dir() and self._wrote(path)):
            raise ValueError(
                f"{path} exists, and is neither empty nor just a {self.name} that fastfsl wrote. "
                "Choose another path."
            )
        return _not_in_use(path)

    def writing(self, path: Path) -> AbstractContextManager[Path]:
        """A folder to fill, which then takes the place of `path`."""
        return _replacing(path, self.check)

    def _wrote(self, path: Path) -> bool:
        names = set(os.listdir(path)) - _LITTER
        known = self.record in names and names <= {self.record, *self.members}
        return not names or (known and self.record_kind._wrote(path / self.record))


def new_folder(path: PathLike) -> AbstractContextManager[Path]:
    """A folder to fill, which then appears at `path`. It replaces no file, not even one of ours."""

    def check(path: Path) -> Path:
        if path.exists() and not (path.is_dir() and set(os.listdir(path)) <= _LITTER):
            raise ValueError(f"{path} exists, and is not an empty folder. Choose another path.")
        return _not_in_use(path)

    return _replacing(check(Path(path).expanduser()), check)


def as_json(content: dict[str, Any]) -> dict[str, Any]:
    """As it would be read back."""
    return dict(json.loads(json.dumps(content, default=repr)))


def check_same_job(path: Path, stored: dict[str, Any], job: dict[str, Any]) -> None:
    for name, value in job.items():
        if stored.get(name) != value:
            raise ValueError(
                f"{path} is the checkpoint of another run: its {name} was {stored.get(name)}, "
                f"not {value}. Repeat that run's data and settings, or remove it to start again."
            )


def _not_in_use(path: Path) -> Path:
    if path.resolve() == Path.cwd() or os.path.ismount(path.resolve()):
        raise ValueError(f"{path} is in use, so it cannot be replaced. Name a folder within it.")
    return path


@contextmanager
def _replacing(path: Path, check: Callable[[Path], Path]) -> Iterator[Path]:
    place = path.resolve()
    with suppress(OSError):  # _beside then says that there is no such folder
        place.parent.mkdir(parents=True, exist_ok=True)
    with _beside(path) as draft, _beside(path) as former:
        draft.mkdir()
        yield draft
        if check(path).exists():
            place.rename(former)
        draft.rename(place)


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
        if os.path.isdir(draft):
            shutil.rmtree(draft)
        elif os.path.exists(draft):
            draft.unlink()
