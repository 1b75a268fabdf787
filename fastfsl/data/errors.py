"""How a file that cannot be read is reported."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from fastfsl.optional import MissingLibraryError


class MissingDataError(FileNotFoundError, ValueError):
    """There is no dataset at a path."""


class RefusedError(ValueError):
    """A pickle holds something that is not plain data."""

    def __init__(self, what: str) -> None:
        super().__init__(
            f"it holds {what}, which could run code and is not read. Save only plain arrays, "
            "lists and dicts, with text as labels.astype(str)."
        )


@contextmanager
def naming(path: Path | str) -> Iterator[None]:
    """Puts the file's name before the message of an error about it."""
    try:
        yield
    except MissingLibraryError as error:
        raise MissingLibraryError(f"{path}: {error}") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


@contextmanager
def whole(kind: str) -> Iterator[None]:
    """Around a library's call, which can raise anything on a damaged file."""
    try:
        yield
    except RefusedError:
        raise
    except Exception as error:
        cause = str(error).partition("\n")[0][:120].rstrip(".") or type(error).__name__
        raise ValueError(
            f"it is not a whole {kind}, but cut off or damaged ({cause}). Copy or download it "
            "again."
        ) from None


def listing(names: Iterable[object], most: int = 8) -> str:
    """The first few, for a message."""
    shown = [repr(name)[:60] for name in names]
    return ", ".join(shown[:most] or ["none"]) + ", ..." * (len(shown) > most)
