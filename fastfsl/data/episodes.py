"""Episodes, as row numbers into a split."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fastfsl.data import episode_file
from fastfsl.data.dataset import Dataset
from fastfsl.data.errors import MissingDataError, naming, whole
from fastfsl.data.features import Features
from fastfsl.data.hashes import labels_hash
from fastfsl.data.sampling import Draw, Sampling
from fastfsl.files import PathLike
from fastfsl.ops import checks
from fastfsl.ops.readout import MOST_CLASSES
from fastfsl.ops.runtime import batches


class Episodes:
    """Row numbers: `support` [E, way, shot], one class along each way, and `query` [E, n].

    A query's class is read from the labels, so queries may be in any order, and unbalanced.
    If `separate`, `support` numbers the rows of a Dataset's support pool.
    """

    # What is known of episodes that were drawn here. It is saved with them.
    sampling: Sampling | None = None
    dropped: tuple[Any, ...] = ()  # the labels that drop_small left out
    notes: tuple[str, ...] = ()
    _labels: tuple[str, ...] = ()  # hashes of those of the queries' split and the support's

    def __init__(self, support: Any, query: Any, *, separate: bool = False) -> None:
        self.separate = bool(separate)
        self.support = _row_numbers("support", support, "episodes, way, shot")
        self.query = _row_numbers("query", query, "episodes, queries")
        if len(self.support) != len(self.query):
            raise ValueError(
                f"support has {len(self.support):,} episodes, but query has {len(self.query):,}."
            )
        checks.whole_number("way", self.way, 2, MOST_CLASSES)
        if not separate:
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
        sampler: str = "philox",
        dirichlet: float | None = None,
        drop_small: bool = False,
        support: Features | None = None,
        backend: str = "auto",
    ) -> "Episodes":
        """Draws `way` distinct classes, and from each `shot` + `query` distinct rows.

        `sampler="dc"` gives the episodes of DC and PT-MAP. With `dirichlet`, the way × query
        queries are shared among the classes in proportions drawn at that α. `drop_small` leaves
        out the classes that have too few rows. `support` is a separate pool of support rows.

        Episode i depends on `seed`, i and the task alone, whatever the count or the backend.
        """
        if not isinstance(features, Features):
            raise ValueError(
                f"Episodes are drawn from Features, such as data.novel, not from a "
                f"{type(features).__name__}."
            )
        if support is not None:
            Dataset(features, support=support)  # refuses a pool of other classes, or a leak
        how = Sampling(way, shot, query, seed, sampler, dirichlet, drop_small)
        made = Draw(how, features, support, count, backend)
        drawn = object.__new__(cls)  # right by construction, so not copied and checked again
        drawn.support, drawn.query, drawn.separate = made.support, made.query, support is not None
        drawn.sampling, drawn.dropped, drawn.notes = how, tuple(made.dropped), tuple(made.notes)
        drawn._labels = labels_hash(features), labels_hash(support or features)
        return drawn

    def save(self, path: PathLike) -> None:
        """As an .npz file, which `load` and every `episodes=` take."""
        about = {
            "separate": self.separate,
            "sampling": self.sampling and vars(self.sampling),
            "dropped": self.dropped,
            "notes": self.notes,
            "labels": self._labels,
        }
        episode_file.write(path, self.support.numpy(), self.query.numpy(), about)

    @classmethod
    def load(cls, path: PathLike) -> "Episodes":
        path = Path(path).expanduser()
        if not path.is_file():
            raise MissingDataError(
                f"There is no file {path}. episodes must be a whole number, or saved episodes."
            )
        with naming(path):
            support, query, about = episode_file.read(path)
            with whole("file of episodes"):
                found = cls(support, query, separate=about["separate"])
                found.sampling = Sampling(**about["sampling"]) if about["sampling"] else None
                found.dropped, found._labels = tuple(about["dropped"]), tuple(about["labels"])
                found.notes = tuple(map(str, about["notes"]))
        return found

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
            f"{', '.join([f'{self.query.shape[1]} queries each', *self.traits()])})"
        )

    def traits(self) -> list[str]:
        """What sets them apart from the usual episodes."""
        return [*(self.sampling or Sampling()).unusual(), *["separate support"] * self.separate]

    def truth(self, features: Features, support: Features | None = None) -> Tensor:
        """Each query's class as a position along `way`, int16 [E, n]. Refuses episodes that do
        not fit `features`, and the pool `support`."""
        if self.separate and support is None:
            raise ValueError(
                "These episodes take their support rows from a separate pool, but the split has "
                "none. Give the pool of the novel classes as support= (--support)."
            )
        if support is not None and not self.separate:
            raise ValueError(
                "The data has a separate support pool, but these episodes take support and queries "
                "from one split. Drop the pool; or draw them with support=, or make them with "
                "separate=True."
            )
        pool = support or features
        for name, rows, own in (("support", self.support, pool), ("query", self.query, features)):
            least, most = checks.extremes(rows)
            if least < 0 or most >= len(own):
                place = checks.first_position((rows < 0) | (rows >= len(own)))
                raise ValueError(
                    f"Episode {place[0]} has {name} row {int(rows[place])}, out of range for a "
                    f"split of {len(own):,} rows. Were they drawn from another split?"
                )
        if self._labels and self._labels != (labels_hash(features), labels_hash(pool)):
            raise ValueError(
                "These episodes were drawn from another split: its labels differ from these, row "
                "for row. Give the data that they came from, or draw new ones."
            )
        truth = self.query.new_empty(self.query.shape, dtype=torch.int16)
        bytes_each = 8 * (self.query.shape[1] + self.way * self.shot) + 2 * len(features.sizes)
        for part in batches(len(self), bytes_each, truth.device, 1 << 21):
            truth[part] = self._positions(features, pool, part)
        return truth

    def _positions(self, features: Features, pool: Features, part: slice) -> Tensor:
        support, query = self.support[part].numpy(), self.query[part].numpy()

        def refuse(
            wrong: NDArray[np.bool_], rows: NDArray[np.int32], problem: str, own: Features = pool
        ) -> None:
            if wrong.any():
                place = tuple(np.argwhere(wrong)[0])
                raise ValueError(
                    f"In episode {part.start + place[0]}, row {rows[place]} of class "
                    f"{own.class_name(int(own.codes[rows[place]]))} {problem}."
                )

        # A table of each class's position, with a row for each episode.
        table = np.full(len(support) * len(features.sizes), -1, np.int16)
        first = np.arange(0, len(table), len(features.sizes), dtype=np.int32)[:, None]
        labels, ways = pool.codes.numpy().take(support), np.arange(self.way)
        refuse(labels != labels[..., :1], support, "is among the support rows of another class")
        table[first + labels[..., 0]] = ways
        refuse(table[first + labels[..., 0]] != ways, support[..., 0], "repeats a class along way")
        # torch looks up int32 numbers as they are, where NumPy would widen them first.
        cells = features.codes.index_select(0, self.query[part].flatten()).view(query.shape)
        cells += torch.from_numpy(first)
        positions = torch.from_numpy(table).index_select(0, cells.flatten()).view(query.shape)
        refuse(positions.numpy() < 0, query, "is a query, but its class has no support", features)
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


EpisodesLike = int | Episodes | PathLike


def as_episodes(episodes: EpisodesLike) -> int | Episodes:
    """From whatever a call takes as its episodes."""
    if isinstance(episodes, str | os.PathLike):
        return Episodes.load(episodes)
    if isinstance(episodes, Episodes):
        return episodes
    return checks.whole_number("episodes", episodes, 1)


def more_like(episodes: int | Episodes, sampling: Sampling) -> Sampling:
    """How to draw more such episodes: as `sampling` says, where they themselves do not."""
    if not isinstance(episodes, Episodes):
        return sampling
    known = episodes.sampling or sampling
    return replace(known, way=episodes.way, shot=episodes.shot, seed=sampling.seed)


def _row_numbers(name: str, value: Any, axes: str) -> Tensor:
    rows = checks.integers(name, value, axes)
    least, most = checks.extremes(rows)
    if least < 0 or most >= 2**31:
        raise ValueError(f"{name} has the row number {least if least < 0 else most}, out of range.")
    return torch.empty(rows.shape, dtype=torch.int32, device="cpu").copy_(rows)
