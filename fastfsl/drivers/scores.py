"""Each episode's accuracy under each setting of one method, scored once and only when asked."""

import dataclasses
import functools
import json
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from fastfsl.drivers.annealing import Settings
from fastfsl.drivers.checkpoint import Checkpoint
from fastfsl.drivers.racing import FIRST_BLOCK
from fastfsl.evaluation.predictor import Predictor
from fastfsl.evaluation.ranks import RankError
from fastfsl.evaluation.task import Task
from fastfsl.methods import Method

_LEAST_PIECE = 1024  # episodes between two chances to save


class Scores:
    """Over the episodes of `task` from number `first` on. `tick` is called while it works."""

    def __init__(
        self, task: Task, method: Method, first: int, checkpoint: Checkpoint, name: str
    ) -> None:
        self._task, self._method, self._first = task, method, first
        self._checkpoint, self._name = checkpoint, name
        self._known: dict[str, NDArray[np.float64]] = {}
        self._asked: dict[str, int] = {}
        # The proposal, the current settings and the best, and one to spare.
        self._predictor = functools.lru_cache(4)(self._make_predictor)
        self.tick: Callable[[int], None] = lambda done: None

    @property
    def episodes_evaluated(self) -> int:
        """With those that an earlier run scored."""
        return sum(self._asked.values())

    def of(self, settings: Settings, count: int | None = None) -> NDArray[np.float64]:
        """The first `count` episodes' accuracies; if None, all that have been asked for."""
        key = json.dumps(settings, sort_keys=True)
        count = self._asked[key] if count is None else count
        self._asked[key] = max(count, self._asked.get(key, 0))
        name = f"{self._name} {key}"
        known = self._known.get(key, self._checkpoint.get(name))
        while len(known) < count:
            more = self._score(key, len(known), count)
            known = self._known[key] = np.concatenate([known, more])
            self._checkpoint.put(name, known)
        return known[:count]

    def gains(self, settings: Settings, other: Settings, count: int) -> NDArray[np.float64]:
        return self.of(settings, count) - self.of(other, count)

    def check_unchanged(self, settings: Settings) -> None:
        """Refuses a checkpoint that the method, as it is now, does not bear out."""
        key = json.dumps(settings, sort_keys=True)
        kept = self._checkpoint.get(f"{self._name} {key}")[:FIRST_BLOCK]
        # Rounding may flip a prediction or two, on other hardware.
        if len(kept) and (self._score(key, 0, len(kept)) != kept).mean() > 0.05:
            raise ValueError(
                f"The checkpoint's scores are not those that {self._method.name} gives now, so "
                "its code has changed. Remove the checkpoint, or choose another path."
            )

    def _score(self, key: str, start: int, stop: int) -> NDArray[np.float64]:
        """The episodes from `start`, as far toward `stop` as one piece goes."""
        task = self._task
        try:
            predictor = self._predictor(key)
            piece = min(task.ranks.exchange(max(_LEAST_PIECE, predictor.chunk_size(task.episodes))))
            stop = min(stop, start + piece * task.ranks.size)
            part = slice(self._first + start, self._first + stop)
            return task.score(predictor, part, lambda done: self.tick(start + done))[1].numpy()
        except RankError:
            raise
        except ValueError as error:
            raise ValueError(
                f"{error} This was {self._method.name} at {key}, which `ranges` can leave out."
            ) from error

    def _make_predictor(self, key: str) -> Predictor:
        return self._task.predictor(dataclasses.replace(self._method, **json.loads(key)))
