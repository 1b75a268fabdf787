"""Pickles and torch files, whose content is told by its structure."""

import math
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from fastfsl.allocator import return_memory
from fastfsl.data import limits
from fastfsl.data.features import as_labels
from fastfsl.data.pickles import unpickle, untorch
from fastfsl.data.readers.named import from_named, names_arrays
from fastfsl.data.readers.rows import Request, Rows


def read_pickled(path: Path, request: Request) -> Rows:
    limits.check_size("its content", path.stat().st_size)
    return _rows(unpickle(path), request)


def read_torch(path: Path, request: Request) -> Rows:
    limits.check_size("its content", path.stat().st_size)
    with path.open("rb") as file:
        return _rows(untorch(file), request)


def read_zipped_torch(path: Path, request: Request) -> Rows:
    with zipfile.ZipFile(path) as archive:
        limits.check_size("its content", sum(member.file_size for member in archive.infolist()))
    return read_torch(path, request)


def _rows(content: Any, request: Request) -> Rows:
    match content:
        case np.ndarray() | Tensor() | [int() | str(), *_]:  # the last is a file of labels
            return Rows(content)
        case [_, _, dict() as classes, _]:  # SimpleShot: two means, the features, the logits
            return _by_class(classes)
        case [np.ndarray() | Tensor() as x, np.ndarray() | Tensor() | list() as y] if x.ndim > 1:
            return Rows(x, y)
        case dict() if all(map(_is_rows, content.values())) and not names_arrays(content):
            return _by_class(content)
        case dict():
            return from_named(content, content.__getitem__, request)
    raise ValueError(
        f"it holds a {type(content).__name__} of no known layout. Save a dict from each class to "
        "its rows, or one of 'features' and 'labels'."
    )


def _is_rows(value: Any) -> bool:
    if isinstance(value, list):
        return not value or isinstance(value[0], np.ndarray | Tensor | list)
    return isinstance(value, np.ndarray | Tensor) and value.ndim > 1


def _by_class(classes: dict[Any, Any]) -> Rows:
    """It empties `classes` as it goes, so that the rows are never all in memory twice."""
    if not all(map(_is_rows, classes.values())) or not any(map(len, classes.values())):
        raise ValueError("it holds no rows of features. Save a dict from each class to its rows.")
    keys = [key for key, rows in classes.items() if len(rows)]
    sizes = [len(classes[key]) for key in keys]
    shape = _block(keys[0], classes[keys[0]][:1]).shape[1:]
    limits.check_array((sum(sizes), *shape), 4)
    x, done = np.empty((sum(sizes), math.prod(shape)), np.float32), 0
    for key in keys:
        block = _block(key, classes.pop(key))
        if block.shape[1:] != shape:
            raise ValueError(
                f"the rows of class {key!r} have shape {list(block.shape[1:])}, but those of "
                f"{keys[0]!r} have {list(shape)}. Extract all rows with one backbone."
            )
        with np.errstate(over="ignore"):  # infinities are refused later, with their place
            x[done : done + len(block)] = block.reshape(len(block), x.shape[1])
        if done <= len(x) // 3 < done + len(block):
            return_memory()  # just once, as it is slow
        done += len(block)
    labels = as_labels([key.item() if isinstance(key, Tensor) else key for key in keys])
    return Rows(x, np.repeat(labels, sizes))


def _block(key: Any, rows: Any) -> NDArray[Any]:
    try:
        if isinstance(rows, Tensor):
            limits.check_array(rows.shape, 4)
            rows = rows.detach().float().numpy()
        elif isinstance(rows[0], Tensor):
            rows = [row.detach().float().numpy() for row in rows]
        block = np.asarray(rows)
    except (ValueError, TypeError, AttributeError, RuntimeError) as error:
        raise ValueError(f"the rows of class {key!r} are ragged or damaged: {error}") from None
    if block.dtype.kind not in "biuf":
        raise ValueError(f"the rows of class {key!r} are not numbers, but {block.dtype}.")
    return block
