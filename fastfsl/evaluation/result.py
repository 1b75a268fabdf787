"""The outcome of one evaluation."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from fastfsl.data import Episodes
from fastfsl.methods import Method
from fastfsl.version import __version__


def ci95(values: Tensor) -> float:
    """Half the 95% interval of the mean of `values` [E]."""
    return 1.96 * float(values.numpy().std()) / math.sqrt(len(values))


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    method: Method
    episodes: Episodes
    predictions: Tensor  # int16 [E, n], positions along `way`
    per_episode: Tensor  # float64 [E], each episode's accuracy
    backend: str  # what really ran, such as "native-avx2" or "torch-cpu"
    device: torch.device
    seconds: float
    seed: int
    query: int | None  # per class; None if the episodes were given
    data: str | None
    split: str
    notes: tuple[str, ...]

    # NumPy sums in one fixed order, whatever the thread count.
    @property
    def accuracy(self) -> float:
        return float(self.per_episode.numpy().mean())

    @property
    def ci95(self) -> float:
        """Half the 95% interval of `accuracy`, over the drawing of episodes from these rows."""
        return ci95(self.per_episode)

    def to_dict(self) -> dict[str, Any]:
        """The figures, and the settings needed to repeat them, in JSON's types."""
        return {
            "accuracy": self.accuracy,
            "ci95": self.ci95,
            "method": self.method.name,
            "settings": self.method.settings(),
            "data": self.data,
            "split": self.split,
            "way": self.episodes.way,
            "shot": self.episodes.shot,
            "query": self.query,
            "episodes": len(self.episodes),
            "seed": self.seed,
            "backend": self.backend,
            "device": str(self.device),
            "seconds": self.seconds,
            "notes": list(self.notes),
            "version": __version__,
        }

    def __repr__(self) -> str:
        count = len(self.episodes)
        line = (
            f"{self.method.name}, {self.episodes.way}-way {self.episodes.shot}-shot, "
            f"{count:,} {self.split} episode{'s' * (count > 1)}: "
            f"{100 * self.accuracy:.2f}% ± {100 * self.ci95:.2f} "
            f"({self.backend}, {self.seconds:.2f} s)"
        )
        return "; ".join([line, *self.notes])
