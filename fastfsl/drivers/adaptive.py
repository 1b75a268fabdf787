"""The rules of adaptive fine-tuning, from section 3.3 of the HFT paper, and what they ask of a
policy. They see only accuracy curves, so they serve whichever layers a policy trains."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from fastfsl.data import Features
from fastfsl.evaluation import Result
from fastfsl.evaluation.progress import Progress, Report
from fastfsl.evaluation.task import Task
from fastfsl.ops import checks

LEAST_GAIN = 0.001
_ROUNDING = 1e-12  # the mean of equal accuracies can exceed them, and must not count as a gain


class Policy(Protocol):
    """Which layers are fine-tuned, and how. `init` is "fslda" or "random"."""

    name: str

    def curves(
        self, task: Task, init: str, epochs: Sequence[int], report: Report
    ) -> NDArray[np.float64]:
        """Each episode's accuracy [E, epochs] after each of the rising `epochs`, on all the rows
        of its classes but its support. `report` hears how many episodes are done."""

    def score(self, task: Task, init: str, epochs: int, progress: Progress) -> Result:
        """Fine-tunes each episode for `epochs`, and classifies its queries."""

    def seconds(self, task: Task, epochs: Sequence[int]) -> float:
        """About how long both kinds of `init` still take, scored at `epochs`; 0 if not long."""


def remaining_rows(features: Features, support: Tensor) -> tuple[Tensor, Tensor]:
    """A val task's queries, which are all the other rows of the classes in `support` [way, shot],
    and their positions along way."""
    ways = features.codes[:, None] == features.codes[support[:, 0]]
    ways[support.flatten()] = False
    rows, truth = ways.nonzero().T
    return rows, truth


@dataclass(frozen=True)
class Schedule:
    """`max_epochs` in chunks of `chunk`, each scored at `nodes` evenly spaced epochs. Training may
    stop from chunk number `first_chunk` on."""

    max_epochs: int
    chunk: int
    nodes: int
    first_chunk: int

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            object.__setattr__(self, name, checks.whole_number(name, value, 1))
        if self.max_epochs % self.chunk:
            raise ValueError(
                f"max_epochs={self.max_epochs} is not a whole number of chunks of "
                f"chunk={self.chunk}. Change either."
            )
        if self.nodes > self.chunk:
            raise ValueError(
                f"nodes={self.nodes} is more than the chunk={self.chunk} epochs. Lower nodes."
            )

    @property
    def epochs(self) -> list[int]:
        """Where a curve is measured: at 0, then at every node."""
        count = self.max_epochs // self.chunk * self.nodes
        return [node * self.chunk // self.nodes for node in range(count + 1)]

    def best_epochs(self, curve: NDArray[np.float64]) -> int:
        """One task's epochs, from its accuracy at each of `epochs`: up to the first chunk that
        gains next to nothing, if that beats the untrained start, and otherwise 0."""
        means = [curve[0], *curve[1:].reshape(-1, self.nodes).mean(1)]
        last = len(means) - 1
        chunks = range(self.first_chunk, last)
        stop = next((n for n in chunks if means[n] - means[n - 1] < LEAST_GAIN - _ROUNDING), last)
        return self.chunk * stop if means[stop] > means[0] + _ROUNDING else 0


def strategy(epochs: Sequence[int]) -> int:
    """From all the tasks' epochs: 0 unless most gained, and then the least observed value that
    covers nine tenths of them."""
    if 2 * sum(count > 0 for count in epochs) <= len(epochs):
        return 0
    return sorted(epochs)[-(-9 * len(epochs) // 10) - 1]
