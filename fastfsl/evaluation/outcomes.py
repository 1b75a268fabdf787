"""Each query's true and predicted class, from its position along `way`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from fastfsl.data import Episodes, Features
from fastfsl.ops import checks
from fastfsl.ops.runtime import batches
from fastfsl.tables import csv_lines

QUERY_COLUMNS = ("episode", "row", "name", "true", "predicted", "correct")
_QUERIES_AT_ONCE = 1 << 17


@dataclass(frozen=True)
class Labels:
    """What a result keeps of the split that it scored: all but the rows."""

    classes: NDArray[Any]
    codes: NDArray[np.int32]  # each row's position in `classes`
    support_codes: NDArray[np.int32]  # the same, of the rows that support is taken from
    names: NDArray[Any] | None

    @classmethod
    def of(cls, features: Features, pool: Features | None) -> "Labels":
        codes = features.codes.numpy(), (pool or features).codes.numpy()
        return cls(features.classes, *codes, features.names)


@dataclass(frozen=True)
class Outcomes:
    episodes: Episodes
    predictions: Tensor
    labels: Labels

    def by_class(self) -> list[tuple[Any, int, int]]:
        """The label, the queries and the right answers of each class that had a query."""
        size = len(self.labels.classes)
        asked, right = np.zeros((2, size), np.int64)
        for true, predicted in map(self._codes, self._parts()):
            asked += np.bincount(true, minlength=size)
            right += np.bincount(true[true == predicted], minlength=size)
        columns = (column[asked > 0].tolist() for column in (self.labels.classes, asked, right))
        return list(zip(*columns, strict=True))

    def confusion(self) -> NDArray[np.int64]:
        size = len(self.labels.classes)
        advice = "Use per_class, or the table of queries."
        checks.check_memory(f"A confusion matrix of {size:,} classes", 8 * size**2, advice)
        counts = np.zeros(size**2, np.int64)
        for true, predicted in map(self._codes, self._parts()):
            np.add.at(counts, size * true.astype(np.int64) + predicted, 1)
        return counts.reshape(size, size)

    def columns(self, part: slice) -> dict[str, NDArray[Any]]:
        """Those of QUERY_COLUMNS, for the episodes in `part`."""
        rows, (true, predicted) = self.episodes.query[part].numpy(), self._codes(part)
        classes, names = self.labels.classes, self.labels.names
        # As objects, a long name is stored once however many queries have it.
        classes = classes.astype(object) if classes.dtype.kind in "US" else classes
        columns = (
            np.arange(part.start, part.stop).repeat(rows.shape[1]),
            rows.flatten(),
            np.full(rows.size, "", object) if names is None else _as_objects(names, rows.ravel()),
            classes[true],
            classes[predicted],
            true == predicted,
        )
        return dict(zip(QUERY_COLUMNS, columns, strict=True))

    def csv(self) -> Iterator[str]:
        yield csv_lines([QUERY_COLUMNS])
        for part in self._parts():
            columns = (column.tolist() for column in self.columns(part).values())
            yield csv_lines(zip(*columns, strict=True))

    def _parts(self) -> Iterator[slice]:
        count, queries = self.predictions.shape
        return batches(count, queries, self.predictions.device, _QUERIES_AT_ONCE)

    def _codes(self, part: slice) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """The true and the predicted class of each query, flat."""
        ways = self.labels.support_codes[self.episodes.support[part, :, 0].numpy()]
        predicted = np.take_along_axis(ways, self.predictions[part].numpy(), 1)
        return self.labels.codes[self.episodes.query[part].numpy()].ravel(), predicted.ravel()


def _as_objects(names: NDArray[Any], rows: NDArray[np.int32]) -> NDArray[Any]:
    distinct, places = np.unique(rows, return_inverse=True)
    objects: NDArray[Any] = names[distinct].astype(object)[places]
    return objects
