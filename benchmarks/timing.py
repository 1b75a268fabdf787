"""Seconds for a whole run of episodes, by each contender."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from unittest import mock

import torch
from threadpoolctl import threadpool_limits

from benchmarks import yardsticks
from benchmarks.inputs import fresh
from fastfsl import Dataset, Episodes, evaluate
from fastfsl.ops.logistic import Solver

# Does the set-up for the first n episodes, and returns what then runs them.
Contender = Callable[[int], Callable[[], Any]]


def seconds(run: Callable[[], Any], repeats: int = 1) -> float:
    """The median; or the first time alone, if it is long."""

    def once() -> float:
        started = time.perf_counter()
        run()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        return time.perf_counter() - started

    first = once()
    return first if first > 2 else statistics.median([first, *(once() for _ in range(repeats - 1))])


def thread_counts() -> list[int]:
    most = torch.get_num_threads()
    return sorted({1, max(1, most // 2), most})


@dataclass(frozen=True)
class Race:
    """One method on one set of episodes. A contender that would take longer than `budget` seconds
    is timed as its set-up plus its steady rate times the number of episodes."""

    data: Dataset
    method: str
    episodes: Episodes
    device: str
    budget: float

    def native(self) -> float:
        """Always the whole run, on data with nothing cached."""
        first = self._evaluate(fresh(self.data), slice(None), "native")
        repeats = 6 if first < self.budget else 0
        more = [self._evaluate(fresh(self.data), slice(None), "native") for _ in range(repeats)]
        return statistics.median([first, *more])

    def torch_backend(self) -> float:
        if self.method not in ("dc", "psdc"):
            runs = [self._evaluate(fresh(self.data), slice(None), "torch") for _ in range(3)]
            return statistics.median(runs)
        # The pool of draws fills as a run goes on, so the set-up is a whole run less its fits.
        data, total = fresh(self.data), len(self.episodes)
        with mock.patch.object(Solver, "fit_twin", lambda *given: given[-1].zero_()):
            set_up = self._evaluate(data, slice(None), "torch")
        few = min(total, 12 if self.device == "cpu" else 128)
        each = self._evaluate(data, slice(0, few), "torch") / few
        count = min(total, max(few, int(3 * self.budget / each)))
        return set_up + self._evaluate(data, slice(0, count), "torch") / count * total

    def batched(self) -> float | None:
        on_cpu = self.device == "cpu"
        if self.method == "fslda":
            sizes = (8, 16, 32, 64, 256) if on_cpu else (256, 1024, 4096)
        elif self.method in ("dc", "psdc"):
            sizes = (1, 2, 4) if on_cpu else (32, 128, 512)
        else:
            return None
        counts = thread_counts() if on_cpu else [torch.get_num_threads()]
        return self._best([(self._batched(size), size, n) for size in sizes for n in counts])

    def per_episode(self) -> float | None:
        if self.method not in ("fslda", "dc", "psdc"):
            return None
        return self._best([(self._per_episode, 1, count) for count in thread_counts()])

    def _evaluate(self, data: Dataset, part: slice, backend: str) -> float:
        some = Episodes(self.episodes.support[part], self.episodes.query[part])
        how = {"episodes": some, "backend": backend, "device": self.device, "progress": False}
        return seconds(lambda: evaluate(data, self.method, **how))

    def _best(self, options: list[tuple[Contender, int, int]]) -> float:
        """Tries each contender, batch size and thread count briefly, then times the best two."""
        trials = sorted(options, key=lambda option: self._estimate(*option, self.budget / 8))
        return min(self._estimate(*option, self.budget) for option in trials[:2])

    def _estimate(self, contender: Contender, batch: int, count: int, budget: float) -> float:
        total = len(self.episodes)
        with threadpool_limits(count):
            set_up = seconds(lambda: contender(0)())
            few = min(batch, total)
            warm_up = contender(few)
            each = min(seconds(warm_up) for _ in range(1 if set_up > 0.05 else 2)) / few
            size = min(total, batch * max(2, int(budget / each / batch)))
            taken = seconds(contender(size))
        if contender == self._per_episode:
            taken -= set_up  # which it repeats in every call
        return set_up + taken / size * total

    def _arguments(self, count: int) -> list[Any]:
        given = self.data.novel.x, self.episodes.support[:count], self.episodes.query[:count]
        arguments: list[Any] = [tensor.numpy() for tensor in given]
        if self.method != "fslda":
            arguments.append([self.data.base.x[rows].numpy() for rows in self.data.base.groups()])
        return arguments

    def _batched(self, batch: int) -> Contender:
        def contender(count: int) -> Callable[[], Any]:
            arguments, how = self._arguments(count), {"batch": batch, "device": self.device}
            if self.method == "fslda":
                return lambda: count and yardsticks.batched_fslda(*arguments, **how)
            run = yardsticks.batched_dc(*arguments, psdc=self.method == "psdc", **how)
            return lambda: count and run()

        return contender

    def _per_episode(self, count: int) -> Callable[[], Any]:
        arguments = self._arguments(count)
        if self.method == "fslda":
            return lambda: yardsticks.per_episode_fslda(*arguments, dtype="float32")
        return lambda: yardsticks.per_episode_dc(*arguments, psdc=self.method == "psdc")
