"""load, and the other forms that a call takes as its data."""

import os
from collections.abc import Sequence

from fastfsl.data.bundled import bundled
from fastfsl.data.dataset import Dataset
from fastfsl.data.features import Features
from fastfsl.data.source import Source
from fastfsl.files import PathLike

Data = Dataset | Features | Source | PathLike | None


def load(
    path: PathLike | Sequence[PathLike] | None = None,
    *,
    novel: PathLike | None = None,
    base: PathLike | None = None,
    val: PathLike | None = None,
    support: PathLike | None = None,
    labels: PathLike | None = None,
    split_sizes: Sequence[int] | None = None,
    class_sizes: Sequence[int] | None = None,
) -> Dataset:
    """Reads a folder of splits, or one file as the novel split, in any format of docs/formats.md.
    Several paths that hold the same rows are joined side by side.

    `novel`, `base`, `val` and `support` each give a split's file. `labels` is the column, array or
    file that holds the labels, if it has no usual name. For an array [classes, rows, d],
    `split_sizes` counts its base, val and novel classes, and `class_sizes` each one's real rows.
    """
    paths = tuple(path) if isinstance(path, list | tuple) else () if path is None else (path,)
    for given in (*paths, novel, base, val, support):
        if not isinstance(given, str | os.PathLike | None):
            raise ValueError(
                f"load takes paths, not {type(given).__name__}. For rows in memory, use "
                "Dataset(Features(x, y))."
            )
    if not paths and not novel:
        raise ValueError("load needs a path, or the novel split's file as novel=.")
    return Source(paths, novel, base, val, support, labels, split_sizes, class_sizes).load()


def as_dataset(data: Data) -> Dataset:
    """From whatever a call takes as its data."""
    if data is None:
        return bundled()
    if isinstance(data, Features):
        return Dataset(data)
    if isinstance(data, Source):
        return data.load()
    if isinstance(data, str | os.PathLike):
        return load(data)
    if not isinstance(data, Dataset):
        raise ValueError(
            f"data must be a Dataset, Features or a path, not {type(data).__name__}. "
            "Wrap rows and labels as Features(x, y)."
        )
    return data
