"""Finds a dataset's splits on disk."""

import os
from collections.abc import Sequence
from pathlib import Path

from fastfsl.data.bundled import bundled
from fastfsl.data.dataset import SPLITS, Dataset
from fastfsl.data.features import Features
from fastfsl.data.npz import read_npz

Data = Dataset | Features | str | os.PathLike[str] | None


class MissingDataError(FileNotFoundError, ValueError):
    """There is no dataset at a path."""


def load(path: str | os.PathLike[str]) -> Dataset:
    """Reads a folder of novel.npz and, where present, base.npz and val.npz; or one file, taken
    as the novel split."""
    path = Path(path).expanduser()
    if path.is_dir() and not (path / "novel.npz").exists():
        found = ", ".join(sorted(file.name for file in path.glob("*.npz"))[:10])
        raise MissingDataError(
            f"{path} has no novel.npz, the split that episodes are drawn from"
            + (f"; it has {found}." if found else ".")
        )
    return Dataset(**read_splits(path, SPLITS), name=str(path))


def read_splits(path: str | os.PathLike[str], wanted: Sequence[str]) -> dict[str, Features]:
    """Those of the `wanted` splits that are at `path`. No other is opened."""
    path = Path(path).expanduser()
    if not path.exists():
        raise MissingDataError(f"There is no file or folder {path}.")
    files = {split: path / f"{split}.npz" for split in SPLITS} if path.is_dir() else {"novel": path}
    return {s: read_npz(file) for s, file in files.items() if s in wanted and os.path.lexists(file)}


def as_dataset(data: Data) -> Dataset:
    """From whatever a call takes as its data."""
    if data is None:
        return bundled()
    if isinstance(data, Features):
        return Dataset(data)
    if isinstance(data, str | os.PathLike):
        return load(data)
    if not isinstance(data, Dataset):
        raise ValueError(
            f"data must be a Dataset, Features or a path, not {type(data).__name__}. "
            "Wrap rows and labels as Features(x, y)."
        )
    return data
