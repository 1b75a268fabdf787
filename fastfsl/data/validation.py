"""The data that choices are made on. It never holds the novel split."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastfsl.data.bundled import NOTE, Bundled
from fastfsl.data.dataset import Dataset
from fastfsl.data.features import Features
from fastfsl.data.loading import Data, as_dataset
from fastfsl.data.source import Source
from fastfsl.ops import checks


class _WithoutNovel(Dataset):
    """Its `novel`, which every Dataset has, is `val` again: one split, not two that overlap."""

    def _parts(self) -> dict[str, Features]:
        return {split: own for split, own in super()._parts().items() if split != "novel"}


@dataclass(frozen=True)
class Validation:
    dataset: Dataset  # its `val` and `base`
    notes: tuple[str, ...]


def validation(data: Data, way: int, seed: int) -> Validation:
    """The val split; or, without one, a seeded fifth of the base classes, and `way` at least,
    which then leave the base split."""
    notes: tuple[str, ...] = ()
    name: str | None
    if isinstance(data, Source | str | os.PathLike):
        source = data if isinstance(data, Source) else Source((data,))
        splits, told = source.read(("base", "val"))
        base, val, name, notes = splits.get("base"), splits.get("val"), str(source), tuple(told)
    else:
        given = as_dataset(data)
        base, val, name = given.base, given.val, given.name
        notes = (NOTE,) if isinstance(given, Bundled) else ()
    if val is None:
        if base is None:
            raise ValueError(
                "Choices are never made on the novel split, and the data has neither val nor "
                "base. Add one of them, such as val.npz."
            )
        total = len(base.classes)
        base, val = _held_out(base, way, seed)
        notes += (
            f"no val split, so {len(val.classes)} of the {total} base classes were held out; the "
            "backbone has seen them, so they are easier than novel classes",
        )
    return Validation(_WithoutNovel(val, base, val, name=name), notes)


def held_out_rows(codes: NDArray[Any], way: int, seed: int) -> NDArray[np.bool_]:
    """Which rows of a base split, whose classes are `codes` from 0, stand in for a val split."""
    total, way = int(codes.max()) + 1, checks.whole_number("way", way, 2)
    count = max(way, round(total / 5))
    if count >= total:
        raise ValueError(
            f"With no val split, way={way} needs {count} base classes held out and some left, but "
            f"there are {total}. Add a val split, or lower way."
        )
    chosen = np.random.default_rng(checks.seed_number(seed)).random(total).argsort()[:count]
    return np.isin(codes, chosen)


def _held_out(base: Features, way: int, seed: int) -> tuple[Features, Features]:
    held = held_out_rows(base.codes.numpy(), way, seed)

    def divide() -> tuple[Features, Features]:
        x, y = base.x.numpy(), base.y
        return Features(x[~held], y[~held]), Features(x[held], y[held])

    return base.cached("held out", (way, seed), divide)
