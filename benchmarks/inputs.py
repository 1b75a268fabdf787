"""The data that benchmarks run on."""

import numpy as np
import torch

import fastfsl
from fastfsl import Dataset, Features
from fastfsl.data.bundled import bundled


def dataset(path: str | None, width: int | None = None, base_classes: int | None = None) -> Dataset:
    """The data at `path`, or the default, optionally made into another shape."""
    data = fastfsl.load(path) if path else bundled()
    novel, base, name = data.novel, data.base, data.name
    if width:
        mixing = torch.randn(novel.width, width, generator=torch.Generator().manual_seed(0))
        novel, base = (
            split and Features((split.x @ mixing / len(mixing) ** 0.5).relu(), split.y)
            for split in (novel, base)
        )
        name = f"{name}, randomly projected and rectified"
    if base_classes and base:
        base, name = _blended(base, base_classes), f"{name}, with blended base classes"
    return Dataset(novel, base, name=name)


def synthetic(classes: int, rows: int, width: int, base_classes: int = 32) -> Dataset:
    """Rectified mixtures of 48 hidden factors, about as hard as real features."""
    generator = torch.Generator().manual_seed(0)
    mixing = torch.randn(48, width, generator=generator) / 48**0.5

    def split(first: int, count: int, each: int) -> Features:
        centres = 0.5 * torch.randn(count, 1, 48, generator=generator)
        x = (centres + torch.randn(count, each, 48, generator=generator)).flatten(0, 1) @ mixing
        x += 0.3 * torch.randn(x.shape, generator=generator)
        return Features(x.relu_(), np.repeat(np.arange(first, first + count), each))

    return Dataset(split(0, classes, rows), split(classes, base_classes, 100), name="synthetic")


def fresh(data: Dataset) -> Dataset:
    """A copy with nothing cached on it."""
    return Dataset(*(split and Features(split.x, split.y) for split in (data.novel, data.base)))


def _blended(base: Features, count: int) -> Features:
    """Each new class is an old one, moved part of the way to another."""
    rng = np.random.default_rng(0)
    groups = [base.x[rows] for rows in base.groups()]
    made = []
    for number in range(count):
        own, other = groups[number % len(groups)], groups[rng.integers(len(groups))]
        made.append(own + rng.uniform(0, 0.5) * (other.mean(0) - own.mean(0)))
    return Features(torch.cat(made), np.repeat(np.arange(count), [len(rows) for rows in made]))
