"""The rows that two splits share."""

import collections
import hashlib
import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastfsl.data.features import Features

_HASHED_COLUMNS = 16  # one cache line of each row


class _Sketch:
    """A cheap hash of each row. It is in integers, which unlike a product of floats give equal
    rows equal values wherever they lie."""

    def __init__(self, features: Features) -> None:
        first = max(0, (features.width - _HASHED_COLUMNS) // 2)
        bits = _bits(features.x[:, first : first + _HASHED_COLUMNS].cpu().numpy())
        weights = np.random.default_rng(0).integers(2**62, size=bits.shape[1]) | 1
        self.hashes = np.einsum("nc,c->n", bits, weights)
        self.shared: weakref.WeakKeyDictionary[_Sketch, int] = weakref.WeakKeyDictionary()


def shared_rows(one: Features, other: Features) -> int:
    """How many rows of `one` are also rows of `other`. It is counted once for a pair."""
    own, others = _sketch(one), _sketch(other)
    if others not in own.shared:
        suspects = np.isin(own.hashes, others.hashes)
        known = set(_items(other, np.isin(others.hashes, own.hashes[suspects])))
        own.shared[others] = sum(digest in known for digest in _items(one, suspects))
    return own.shared[others]


def _sketch(features: Features) -> _Sketch:
    return features.cached("sketch", None, lambda: _Sketch(features))


def _items(features: Features, chosen: NDArray[np.bool_]) -> list[bytes]:
    """Digests of the chosen rows. One that stands in several classes, as a row of zeros may, is
    no single item, so meeting it in another split shows no leak."""
    x, rows = features.x.cpu().numpy(), np.flatnonzero(chosen)
    digests = [hashlib.sha256(_bits(x[row]).data).digest() for row in rows]
    labelled = set(zip(digests, features.codes.cpu().numpy()[rows].tolist(), strict=True))
    classes = collections.Counter(digest for digest, _ in labelled)
    return [digest for digest in digests if classes[digest] == 1]


def _bits(x: NDArray[np.float32]) -> NDArray[Any]:
    return (x + np.float32(0)).view(np.int32)  # the sum turns -0 into 0
