"""Episodes, as row numbers into a split."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fastfsl.data.features import Features
from fastfsl.ops import checks
from fastfsl.ops.readout import MOST_CLASSES
from fastfsl.ops.runtime import batches
from fastfsl.ops.sampler import sample_rows


class Episodes:
    """Row numbers: `support` [E, way, shot], one class along each way, and `query` [E, n].

    A query's class is read from the labels, so queries may be in any order, and unbalanced.
    """

    def __init__(self, support: Any, query: Any) -> None:
        self.support = _row_numbers("support", support, "episodes, way, shot")
        self.query = _row_numbers("query", query, "episodes, queries")
        if len(self.support) != len(self.query):
            raise ValueError(
                f"support has {len(self.support):,} episodes, but query has {len(self.query):,}."
            )
        checks.whole_number("way", self.way, 2, MOST_CLASSES)
        self._check_apart()

    @classmethod
    def sample(
        cls,
        features: Features,
        count: int,
        *,
        way: int = 5,
        shot: int = 1,
        query: int = 15,
        seed: int = 0,
        backend: str = "auto",
    ) -> "Episodes":
        """Draws `way` distinct classes, and from each `shot` + `query` distinct rows.

        Episode i depends on `seed`, i and the task alone, whatever the count or the backend.
        """
        if not isinstance(features, Features):
            raise ValueError(
                f"Episodes are drawn from Features, such as data.novel, not from a "
                f"{type(features).__name__}."
            )
        count = checks.whole_number("episodes", count, 1)
        way = checks.whole_number("way", way, 2, MOST_CLASSES)
        shot, query = checks.whole_number("shot", shot, 1), checks.whole_number("query", query, 1)
        sizes = features.sizes
        if way > len(sizes):
            raise ValueError(
                f"way={way} needs {way} classes, but the split has {len(sizes)}. Lower way."
            )
        if shot + query > int(sizes.min()):
            raise ValueError(
                f"shot={shot} with query={query} needs {shot + query} rows per class, but class "
                f"{features.class_name(int(sizes.argmin()))} has {int(sizes.min())}. "
                "Lower shot or query, or drop the class."
            )
        size = count * way * (4 * shot + 8 * query)  # with the predictions and the truth
        checks.check_memory(f"{count:,} episodes", size, "Lower episodes.")
        starts = torch.nn.functional.pad(sizes.cumsum(0), (1, 0)).int()
        support, queries = sample_rows(
            features.members, starts, count, way, shot, query, checks.seed_number(seed), backend
        )
        drawn = object.__new__(cls)  # right by construction, so not copied and checked again
        drawn.support, drawn.query = support, queries.flatten(1)
        return drawn

    @property
    def way(self) -> int:
        return self.support.shape[1]

    @property
    def shot(self) -> int:
        return self.support.shape[2]

    def __len__(self) -> int:
        return len(self.support)

    def __repr__(self) -> str:
        return (
            f"Episodes({len(self):,} of {self.way}-way {self.shot}-shot, "
            f"{self.query.shape[1]} queries each)"
        )

    def truth(self, features: Features) -> Tensor:
        """Each query's class as a position along `way`, int16 [E, n]. Refuses episodes that do
        not fit `features`."""
        for name, rows in (("support", self.support), ("query", self.query)):
            least, most = checks.extremes(rows)
            if least < 0 or most >= len(features):
                place = checks.first_position((rows < 0) | (rows >= len(features)))
                raise ValueError(
                    f"Episode {place[0]} has {name} row {int(rows[place])}, out of range for a "
                    f"split of {len(features):,} rows. Were they drawn from another split?"
                )
        truth = self.query.new_empty(self.query.shape, dtype=torch.int16)
        bytes_each = 8 * (self.query.shape[1] + self.way * self.shot) + 2 * len(features.sizes)
        for part in batches(len(self), bytes_each, truth.device, 1 << 21):
            truth[part] = self._positions(features, part)
        return truth

    def _positions(self, features: Features, part: slice) -> Tensor:
        codes = features.codes.numpy()
        support, query = self.support[part].numpy(), self.query[part].numpy()

        def refuse(wrong: NDArray[np.bool_], rows: NDArray[np.int32], problem: str) -> None:
            if wrong.any():
                place = tuple(np.argwhere(wrong)[0])
                raise ValueError(
                    f"In episode {part.start + place[0]}, row {rows[place]} of class "
                    f"{features.class_name(codes[rows[place]])} {problem}."
                )

        # A table of each class's position, with a row for each episode.
        table = np.full(len(support) * len(features.sizes), -1, np.int16)
        first = np.arange(0, len(table), len(features.sizes), dtype=np.int32)[:, None]
        labels, ways = codes.take(support), np.arange(self.way)
        refuse(labels != labels[..., :1], support, "is among the support rows of another class")
        table[first + labels[..., 0]] = ways
        refuse(table[first + labels[..., 0]] != ways, support[..., 0], "repeats a class along way")
        # torch looks up int32 numbers as they are, where NumPy would widen them first.
        cells = features.codes.index_select(0, self.query[part].flatten()).view(query.shape)
        cells += torch.from_numpy(first)
        positions = torch.from_numpy(table).index_select(0, cells.flatten()).view(query.shape)
        refuse(positions.numpy() < 0, query, "is a query, but its class has no support")
        return positions

    def _check_apart(self) -> None:
        width = self.way * self.shot
        for part in batches(
            len(self), 4 * (width + self.query.shape[1]), self.query.device, 1 << 21
        ):
            # The lowest bit marks the queries, so a shared row sorts next to itself.
            rows = torch.cat([self.support[part].flatten(1), self.query[part]], 1)
            marked = rows.numpy().view(np.uint32) * 2
            marked[:, width:] += 1
            marked.sort()
            shared = np.argwhere(marked[:, 1:] ^ marked[:, :-1] == 1)
            if len(shared):
                raise ValueError(
                    f"In episode {part.start + shared[0, 0]}, row {marked[tuple(shared[0])] // 2} "
                    "is both support and query, which would inflate the accuracy."
                )


def _row_numbers(name: str, value: Any, axes: str) -> Tensor:
    rows = checks.integers(name, value, axes)
    least, most = checks.extremes(rows)
    if least < 0 or most >= 2**31:
        raise ValueError(f"{name} has the row number {least if least < 0 else most}, out of range.")
    return torch.empty(rows.shape, dtype=torch.int32, device="cpu").copy_(rows)
