"""Short hashes of a split, by which results and saved episodes name their data."""

import hashlib
from typing import Any

from torch import Tensor

from fastfsl.data.features import Features


def short_hash(*parts: str | Tensor) -> str:
    """The first 16 digits of their SHA-256."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, Tensor):
            digest.update(f"{list(part.shape)}".encode())
            digest.update(part.cpu().contiguous().numpy().data)
        else:
            digest.update(f"{part!a}".encode())
    return digest.hexdigest()[:16]


def labels_hash(features: Features) -> str:
    """It ignores the rows, so it is the same for the same items through another backbone."""

    def compute() -> str:
        return short_hash(*map(str, features.classes.tolist()), features.codes)

    return features.cached("labels hash", None, compute)


class LazyHash:
    """Of a split's rows and labels. Hashing takes longer than most evaluations, so it waits until
    it is asked for. Meanwhile it holds the rows, but not all that is cached on their Features."""

    def __init__(self, features: Features) -> None:
        self._rows: Tensor | None = features.x
        self._version, self._labels = features.x._version, labels_hash(features)
        self._value: str | None = None

    @classmethod
    def of(cls, features: Features) -> "LazyHash":
        return features.cached("hash", None, lambda: cls(features))

    def value(self) -> str | None:
        """None if the rows were written to before anyone asked."""
        if (rows := self._rows) is not None:
            if rows._version == self._version:
                self._value = short_hash(rows, self._labels)
            self._rows = None
        return self._value

    def __getstate__(self) -> dict[str, Any]:
        self.value()  # so that a pickled result does not carry the rows
        return vars(self)
