"""An epoch's batches, as row numbers. A batch's first axis divides evenly between the ranks."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.int64]


@dataclass(frozen=True)
class Shuffled:
    """Every image once, but for an incomplete last batch."""

    size: int

    def fitted(self, y: NDArray[Any], ranks: int, size: int | None) -> "Shuffled":
        """For the labels `y`, with `size` images in place of the recipe's."""
        if len(y) < 2 * ranks:
            raise ValueError(f"Batch norm needs 2 images a rank, and the base split has {len(y)}.")
        return Shuffled(max(2, min(size or self.size, len(y)) // ranks) * ranks)

    def draw(self, codes: Rows, random: np.random.Generator) -> Rows:
        """[steps, size]"""
        whole = len(codes) // self.size * self.size
        return random.permutation(len(codes))[:whole].reshape(-1, self.size)


@dataclass(frozen=True)
class Episodic:
    way: int
    rows: int  # of each class, support and queries together
    episodes: int  # in a batch
    steps: int

    def fitted(self, y: NDArray[Any], ranks: int, size: int | None) -> "Episodic":
        """For the labels `y`. An episode keeps its own size."""
        classes, sizes = np.unique(y, return_counts=True)
        if sizes.min() < self.rows:
            raise ValueError(
                f"This recipe's episodes need {self.rows} images a class, but base class "
                f"{classes.tolist()[sizes.argmin()]!r} has {sizes.min()}. Drop the class, or use "
                "the recipe rfs."
            )
        episodes = -(-self.episodes // ranks) * ranks
        return replace(self, way=min(self.way, len(classes)), episodes=episodes)

    def draw(self, codes: Rows, random: np.random.Generator) -> Rows:
        """[steps, episodes, way, rows]"""
        members = np.split(codes.argsort(kind="stable"), np.bincount(codes).cumsum()[:-1])
        rows = [
            random.choice(members[code], self.rows, replace=False)
            for _ in range(self.steps * self.episodes)
            for code in random.choice(len(members), self.way, replace=False)
        ]
        return np.reshape(rows, (self.steps, self.episodes, self.way, self.rows))
