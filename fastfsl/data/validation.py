"""The data that choices are made on. It never holds the novel split."""

import os
from dataclasses import dataclass

import numpy as np

from fastfsl.data.dataset import Dataset
from fastfsl.data.features import Features
from fastfsl.data.loading import Data, as_dataset, read_splits
from fastfsl.data.synthetic import NOTE, Synthetic
from fastfsl.ops import checks


@dataclass(frozen=True)
class Validation:
    dataset: Dataset  # its `val` and `base`; `novel`, which every Dataset has, is `val` again
    notes: tuple[str, ...]


def validation(data: Data, way: int, seed: int) -> Validation:
    """The val split; or, without one, a seeded fifth of the base classes, and `way` at least,
    which then leave the base split."""
    notes: tuple[str, ...] = ()
    name: str | None
    if isinstance(data, str | os.PathLike):
        splits, name = read_splits(data, ("base", "val")), str(data)
        base, val = splits.get("base"), splits.get("val")
    else:
        given = as_dataset(data)
        base, val, name = given.base, given.val, given.name
        notes = (NOTE,) if isinstance(given, Synthetic) else ()
    if val is None:
        if base is None:
            raise ValueError(
                "Choices are never made on the novel split, and the data has neither val nor "
                "base. Add one of them, such as val.npz."
            )
        total = len(base.classes)
        base, val = _held_out(base, checks.whole_number("way", way, 2), checks.seed_number(seed))
        notes += (
            f"no val split, so {len(val.classes)} of the {total} base classes were held out; the "
            "backbone has seen them, so they are easier than novel classes",
        )
    return Validation(Dataset(val, base, val, name=name), notes)


def _held_out(base: Features, way: int, seed: int) -> tuple[Features, Features]:
    total = len(base.classes)
    count = max(way, round(total / 5))
    if count >= total:
        raise ValueError(
            f"With no val split, way={way} needs {count} base classes held out and some left, but "
            f"there are {total}. Add a val split, or lower way."
        )

    def divide() -> tuple[Features, Features]:
        chosen = np.random.default_rng(seed).random(total).argsort()[:count]
        held = np.isin(base.codes.numpy(), chosen)
        x, y = base.x.numpy(), base.y
        return Features(x[~held], y[~held]), Features(x[held], y[held])

    return base.cached("held out", (count, seed), divide)
