"""Small datasets for tests."""

import numpy as np

from fastfsl import Dataset, Features


def blobs(seed, classes, rows, width, prefix="c"):
    """Overlapping classes with correlated columns of both signs, in shuffled order."""
    rng = np.random.default_rng(seed)
    mixing = np.random.default_rng(99).normal(size=(width, width)) / width**0.5
    labels = rng.permutation(np.repeat(np.arange(classes), rows))
    centres = rng.normal(size=(classes, width)) * 2.5 / width**0.4
    x = 0.5 + centres[labels] + rng.normal(size=(len(labels), width)) @ mixing
    return x.astype(np.float32), np.array([f"{prefix}{label}" for label in labels])


def dataset(width=20, rows=40, change=lambda x: x):
    sizes = {"novel": 8, "base": 6, "val": 5}
    splits = {s: blobs(i, n, rows, width, s) for i, (s, n) in enumerate(sizes.items())}
    return Dataset(**{split: Features(change(x), y) for split, (x, y) in splits.items()})


def save(folder, data):
    for split in ("novel", "base", "val"):
        features = data.split(split)
        np.savez(folder / f"{split}.npz", features=features.x.numpy(), labels=features.y)
    return folder
