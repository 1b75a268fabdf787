"""From what `predict` is given, to rows."""

import mimetypes
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeGuard

from numpy.typing import NDArray
from torch import Tensor

from fastfsl.data import Dataset, Features, load, read_features, read_unlabelled
from fastfsl.data.column_order import named_columns
from fastfsl.data.errors import naming
from fastfsl.data.finding import find_splits
from fastfsl.data.reading import existing, matching_rows
from fastfsl.files import PathLike

Unlabelled = tuple[Tensor, NDArray[Any] | None]  # rows [n, d], and their names


@dataclass(frozen=True)
class Inputs:
    support: Features
    base: Features | None
    unlabelled: Unlabelled | None
    notes: tuple[str, ...]


def is_path(value: Any) -> TypeGuard[PathLike]:
    return isinstance(value, str | os.PathLike)


def from_features(support: Any, unlabelled: Any, base: Any, labels: PathLike | None) -> Inputs:
    for given in (support, unlabelled, base):
        if is_path(given) and holds_images(existing(given)):
            raise ValueError(
                f"{given} holds images, not features. Give a pretrained network as backbone= "
                "(--backbone), such as resnet18.a1_in1k."
            )
    if is_path(support):
        support = load(support, base=base_file(base) if is_path(base) else None, labels=labels)
        base = None if is_path(base) else base
    notes: tuple[str, ...] = ()
    if isinstance(support, Dataset):
        base, notes = support.base if base is None else base, support.notes
        support = support.support or support.novel
    if not isinstance(support, Features):
        raise ValueError(
            f"support must be Features, a Dataset or a path, not {type(support).__name__}. Wrap "
            "rows and labels as Features(x, y)."
        )
    rows: Unlabelled | None = None
    if is_path(unlabelled):
        rows = read_unlabelled(unlabelled, labels=labels, like=support)
    elif unlabelled is not None:
        known = isinstance(unlabelled, Features)
        x = unlabelled.x if known else unlabelled
        columns = unlabelled.columns if known else named_columns(unlabelled)
        with naming("the rows to label"):
            rows = matching_rows(x, columns, support.columns), unlabelled.names if known else None
    if isinstance(base := read_base(base, labels), Features):
        with naming("the base split"):
            base = base.in_order(support.columns)
    return Inputs(support, base, rows, notes)


def read_base(base: Any, labels: PathLike | None) -> Any:
    return read_features(base_file(base), labels=labels) if is_path(base) else base


def base_file(base: PathLike) -> Path:
    """Itself, or a folder's base split."""
    path = existing(base)
    found = find_splits(path, ["base"]).get("base") if path.is_dir() else path
    if found is None:
        raise ValueError(f"{path} has no file called base or train. Give the base split's file.")
    return found


def holds_images(path: Path) -> bool:
    """And no split of features, which a plot may lie beside."""
    if path.is_dir() and find_splits(path, ["novel", "base"]):
        return False
    files = path.rglob("*") if path.is_dir() else [path]
    kinds = (mimetypes.guess_type(file.name)[0] or "" for file in files)
    return any(kind.startswith("image/") for kind in kinds)
