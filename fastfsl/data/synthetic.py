"""The dataset that stands in when none is given."""

import functools

import numpy as np

from fastfsl.data.dataset import Dataset
from fastfsl.data.features import Features

NOTE = "synthetic data, as none was given"
_CLASSES = {"base": 64, "val": 16, "novel": 20}
_ROWS, _WIDTH, _TRAITS = 200, 128, 32


class Synthetic(Dataset):
    """Results on it say so."""


@functools.cache
def synthetic() -> Dataset:
    """Rectified mixtures of a few traits, skewed and correlated as a network's features are."""
    random = np.random.RandomState(0)  # unlike default_rng, its numbers are fixed across versions
    mixing = random.randn(_TRAITS, _WIDTH) / _TRAITS**0.5
    wander = np.geomspace(2.5, 0.5, _TRAITS)
    splits = {}
    for split, classes in _CLASSES.items():
        traits = random.randn(classes, 1, _TRAITS) + wander * random.randn(classes, _ROWS, _TRAITS)
        # einsum stays clear of BLAS, whose rounding depends on the thread count.
        x = np.einsum("nt,td->nd", traits.reshape(-1, _TRAITS), mixing)
        x = np.maximum(x + 0.5 * random.randn(*x.shape), 0) / 2
        splits[split] = Features(x, np.repeat([f"{split}-{c:02}" for c in range(classes)], _ROWS))
    return Synthetic(**splits, name="synthetic")
