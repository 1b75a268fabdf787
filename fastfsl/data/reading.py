"""One file, to features."""

import math
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from fastfsl.data import limits
from fastfsl.data.column_order import Columns, reordering
from fastfsl.data.companions import labels_beside, read_labels
from fastfsl.data.errors import MissingDataError, listing, naming
from fastfsl.data.features import Features, as_array, as_labels, as_rows
from fastfsl.data.readers import read_rows
from fastfsl.data.readers.rows import LABELS_OPTION, Request, Rows
from fastfsl.data.stacked import unstack
from fastfsl.files import PathLike


def read_features(path: PathLike, *, labels: PathLike | None = None) -> Features:
    """One file of labelled rows, in any format of docs/formats.md. `labels` is the column, array
    or file that holds the labels, if it has no usual name."""
    file = existing(path)
    with naming(file):
        return as_features(read_labelled(file, labels))


def read_unlabelled(
    path: PathLike, *, labels: PathLike | None = None, like: Features | None = None
) -> tuple[Tensor, NDArray[np.str_] | None]:
    """A file's rows, float32 [n, d], and their names if it has any. Labels are passed over.

    If it and `like` are both tables, its columns are matched to those of `like` by name.
    """
    file = existing(path)
    with naming(file):
        shape = (like.width, like.columns) if like else (None, None)
        rows = _read(file, Request(_label_name(labels), False, *shape))
        x = matching_rows(_flat(rows.x), rows.columns, shape[1])
        names = None if rows.names is None else _decoded(rows.names).astype(str)
        if names is not None and names.shape != (len(x),):
            raise ValueError(f"There are {len(x):,} rows, but {names.size:,} names.")
        return x, names


def matching_rows(x: Any, columns: Columns, like: Columns) -> Tensor:
    """The checked rows `x`, with their `columns` in the order of `like`."""
    rows, order = as_rows(x, copy=False), reordering(columns, like)
    return rows if order is None else rows[:, order]


def existing(path: PathLike) -> Path:
    file = Path(path).expanduser()
    if not file.exists():
        raise MissingDataError(f"There is no file or folder {file}.")
    return file


def read_labelled(path: Path, labels: PathLike | None) -> Rows:
    """`y` is None only for an array [classes, rows, d], whose first axis gives the labels."""
    given = existing(labels) if labels and not _label_name(labels) else None
    rows = _read(path, Request(_label_name(labels), labelled=not given))
    if given or rows.y is None:
        if file := given or (existing(labels) if labels else labels_beside(path)):
            rows = replace(rows, y=read_labels(file, len(rows.x)))
        elif rows.x.ndim != 3:
            raise ValueError(
                f"it holds an array {list(rows.x.shape)} and no labels. Save them beside it as "
                f"{path.stem}_labels.npy, or give their file as {LABELS_OPTION}."
            )
    return _without_label_copies(rows)


def as_features(rows: Rows) -> Features:
    rows = unstack(rows.x) if rows.y is None else rows
    names = None if rows.names is None else _decoded(rows.names)
    features = Features.adopting(_flat(rows.x), _labels(rows.y), names)
    features.columns = rows.columns
    return features


def _without_label_copies(rows: Rows) -> Rows:
    """A table's column of whole numbers that names each row's class would give it away."""
    named = [i for i, name in enumerate(rows.columns or ()) if not re.search(r"\d", name)]
    whole = [i for i in named if not (rows.x[:, i] % 1).any()]
    if rows.columns is None or rows.y is None or not whole:
        return rows
    classes, codes = np.unique(as_labels(_labels(rows.y)), return_inverse=True)

    def is_copy(values: NDArray[Any]) -> bool:
        by_class = np.empty(len(classes), values.dtype)
        by_class[codes] = values
        return len(set(by_class)) == len(classes) and bool((by_class[codes] == values).all())

    copies = [i for i in whole if 1 < len(classes) < len(codes) and is_copy(rows.x[:, i])]
    if not 0 < len(copies) < len(rows.columns):
        return rows
    told = listing(rows.columns[i] for i in copies)
    return replace(
        rows,
        x=np.delete(rows.x, copies, 1),
        columns=tuple(name for i, name in enumerate(rows.columns) if i not in copies),
        notes=(*rows.notes, f"not read as features, since they repeat the labels: {told}"),
    )


def _read(path: Path, request: Request) -> Rows:
    if path.is_dir():
        raise ValueError("it is a folder. Give one file of features.")
    try:
        rows = read_rows(path, request)
    except OSError as error:
        raise ValueError(f"it cannot be read: {error.strerror or error}.") from None
    x = rows.x if isinstance(rows.x, Tensor) else as_array(rows.x)
    if x.ndim < 2:
        raise ValueError(f"its features have shape {list(x.shape)}. Save them as [rows, d].")
    if isinstance(x, Tensor) and not x.is_contiguous():  # a view may be far larger than its file
        limits.check_array(x.shape, 4)
    # Tip-Adapter keeps its support rows as columns.
    if isinstance(x, Tensor) and x.ndim == 2 and path.match("keys_*shots.pt"):
        x = x.T
    return replace(rows, x=x)


def _label_name(labels: PathLike | None) -> str | None:
    """Unless it is a file."""
    is_name = isinstance(labels, str) and not os.path.isfile(os.path.expanduser(labels))
    return str(labels) if is_name else None


def _flat(x: Any) -> Any:
    """A feature map becomes one row."""
    return x.reshape(len(x), math.prod(x.shape[1:]))


def _labels(y: Any) -> Any:
    if isinstance(y, list):
        return y  # Features checks that they are of one type
    labels = _decoded(y)
    if labels.ndim == 2 and labels.shape[1] == 1:
        return labels[:, 0]
    if labels.ndim == 2 and labels.dtype.kind in "biuf":
        hot = labels == 1
        if (hot.sum(1) == 1).all() and np.count_nonzero(labels) == len(labels):
            return hot.argmax(1)
    return labels


def _decoded(values: Any) -> NDArray[Any]:
    """HDF5 and Python 2 keep text as bytes."""
    array = as_array(values)
    if array.dtype.kind in "SO" and array.size and all(isinstance(v, bytes) for v in array.flat):
        return np.char.decode(array.astype(bytes), "utf-8")
    return array
