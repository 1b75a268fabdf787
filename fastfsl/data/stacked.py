"""Arrays [classes, rows, d] with no labels, as EASY saves: all its splits along the first axis,
and each short class padded with its last image."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fastfsl.data.readers.rows import Rows
from fastfsl.ops import checks

_ORDER = ("base", "val", "novel")
# By (classes, rows): tiered-ImageNet and CUB, whose classes differ in size.
_PADDED: dict[tuple[int, ...], tuple[int, ...]] = {
    (608, 1300): (351, 97, 160),
    (200, 60): (100, 50, 50),
}
_EVEN = (100, 600)
_EVEN_BY_NAME = {"fc100": (60, 20, 20), "mini": (64, 16, 20), "cifar": (64, 16, 20)}
# Of a class's spread. One image in two batches may differ by rounding.
_SAME_ROW = 1e-3
_SIZES_OPTION = "class_sizes= (--class-sizes)"


def is_easy(path: Path) -> bool:
    return re.fullmatch(r"\.pt\d+", path.suffix) is not None


def divide(
    path: Path,
    x: Any,
    wanted: Collection[str],
    split_sizes: Sequence[int] | None,
    class_sizes: Sequence[int] | None,
) -> dict[str, Rows] | None:
    """The `wanted` splits; None if the array is just one."""
    counts = _split_sizes(path, tuple(x.shape[:2]), split_sizes)
    if counts is None:
        return None
    may_hide_padding = tuple(x.shape[:2]) in _PADDED and class_sizes is None
    if may_hide_padding and re.search(r"(?i:features)AS|AS\d", path.name):
        raise ValueError(
            "its short classes are padded with other crops of their last image, which cannot be "
            f"told from real rows and would leak. Give each class's count as {_SIZES_OPTION}."
        )
    sizes, ends, found = _class_sizes(x, class_sizes), np.cumsum(counts).tolist(), {}
    for split, count, end in zip(_ORDER, counts, ends, strict=True):
        if count and split in wanted:
            own = slice(end - count, end)
            rows = unstack(x[own], sizes and sizes[own], own.start)
            if may_hide_padding and not rows.notes:
                note = f"no padding was found in {split}; if it has any, give {_SIZES_OPTION}"
                rows = replace(rows, notes=(note,))
            found[split] = rows
    return found


def unstack(x: Any, class_sizes: Sequence[int] | None = None, first: int = 0) -> Rows:
    """The classes are numbered from `first`."""
    stack = checks.numeric("features", x, "classes, rows, d")
    classes, most, width = stack.shape
    sizes = _class_sizes(stack, class_sizes) or [_real_rows(rows) for rows in stack]
    y = np.repeat(np.arange(first, first + classes), sizes)
    if padding := classes * most - sum(sizes):
        real = torch.cat([rows[:size] for rows, size in zip(stack, sizes, strict=True)])
        note = f"{padding:,} rows of padding were dropped from classes {first} to {y[-1]}"
        return Rows(real, y, notes=(note,))
    return Rows(stack.reshape(-1, width), y)


def _split_sizes(
    path: Path, shape: tuple[int, ...], given: Sequence[int] | None
) -> Sequence[int] | None:
    if given is not None:
        counts = [checks.whole_number("split_sizes", count, 0) for count in given]
        if len(counts) != len(_ORDER) or sum(counts) != shape[0]:
            raise ValueError(
                f"split_sizes must divide its {shape[0]:,} classes among base, val and novel, "
                f"but is {counts}."
            )
        return counts
    named = (sizes for name, sizes in _EVEN_BY_NAME.items() if name in path.name.lower())
    known = next(named, None) if shape == _EVEN else _PADDED.get(shape)
    if known is None and (shape == _EVEN or is_easy(path)):
        raise ValueError(
            f"it does not say which of its {shape[0]:,} classes are base, val and novel. Give "
            "split_sizes= (--split-sizes), such as 64,16,20 for mini-ImageNet and CIFAR-FS, or "
            "60,20,20 for FC100."
        )
    return known


def _class_sizes(x: Any, given: Sequence[int] | None) -> list[int] | None:
    if given is None:
        return None
    if len(given) != len(x):
        raise ValueError(f"it has {len(x):,} classes, but class_sizes has {len(given):,}.")
    return [checks.whole_number("class_sizes", size, 1, x.shape[1]) for size in given]


def _real_rows(rows: Tensor) -> int:
    """How many come before the trailing repeats, or the trailing zeros."""
    if len(rows) == 1:
        return 1
    last = rows[-1].float()
    # Most classes are not padded, and a few rows show it.
    near, far = (rows[-2].float() - last).norm(), (rows[:4].float() - last).norm(dim=1).max()
    if near > 100 * _SAME_ROW * far and last.any():
        return len(rows)
    distances = (rows.float() - last).norm(dim=1)
    if not distances.isfinite().all():  # refused later, with the place
        return len(rows)
    others = (distances > _SAME_ROW * distances.max()).nonzero()
    return (int(others[-1]) + 1 if len(others) else 0) + bool(last.any())
