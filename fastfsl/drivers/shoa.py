"""tune: the PSDC paper's self-adaptive hyperparameter optimisation (SHOA)."""

import dataclasses
import functools
import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from fastfsl.data.loading import Data
from fastfsl.data.validation import Validation, validation
from fastfsl.drivers import racing
from fastfsl.drivers.annealing import Cooling, Move, Settings, anneal
from fastfsl.drivers.checkpoint import Checkpoint
from fastfsl.drivers.scores import Scores
from fastfsl.drivers.tuning import Search, Step, Tuning
from fastfsl.evaluation.progress import Progress
from fastfsl.evaluation.ranks import Ranks, join
from fastfsl.evaluation.task import Task, checksum
from fastfsl.files import PathLike
from fastfsl.methods import Method, Range
from fastfsl.methods.ranges import as_range
from fastfsl.methods.registry import MethodLike, resolve
from fastfsl.ops import checks
from fastfsl.ops.runtime import plain_torch


@plain_torch()
def tune(
    data: Data = None,
    method: MethodLike | Sequence[MethodLike] = "clda",
    *,
    proposals: int = 200,
    ranges: Mapping[str, Any] | None = None,
    temperature: float = 0.01,
    final_temperature: float = 0.0001,
    moves: int = 1,
    checkpoint: PathLike | None = None,
    way: int = 5,
    shot: int = 1,
    query: int = 15,
    episodes: int = 10_000,
    seed: int = 0,
    split: str = "val",
    device: str | torch.device | None = None,
    backend: str = "auto",
    progress: bool = True,
    distributed: bool = False,
) -> Tuning:
    """Anneals the settings of `method` on val episodes. Given a list, it tunes each method and
    picks the best. It never reads the novel split.

    `ranges` adds to those that a method declares, or replaces them, or with None holds a setting
    still. The temperature, in accuracy, falls geometrically to `final_temperature`, a step after
    every `moves` proposals. A run that is killed resumes from `checkpoint`. The other arguments
    are those of `evaluate`.
    """
    with join(distributed, device) as ranks, Progress(progress and ranks.rank == 0) as shown:
        if split != "val":
            raise ValueError(f"tune chooses on the val split alone, not on {split!r}.")
        given = method if isinstance(method, Sequence) and not isinstance(method, str) else [method]
        methods = [resolve(each) for each in given]
        if not methods:
            raise ValueError("The list of methods is empty. Give one at least.")
        cooling = Cooling(proposals, temperature, final_temperature, moves)
        tuner = Tuner(
            validation(data, way, seed), ranks, cooling, way, query, episodes, seed, backend
        )
        spaces = tuner.spaces(methods, shot, ranges)
        with tuner.open(checkpoint, spaces) as kept:
            return tuner.run(spaces, kept, shown)


@dataclass(frozen=True)
class Space:
    """One search, checked and ready to run."""

    start: Method
    ranges: dict[str, Range]
    task: Task  # the episodes of the search, then as many fresh ones
    backend: str
    notes: tuple[str, ...]

    @property
    def name(self) -> str:
        return f"{self.start.describe()}, {self.task.episodes.shot}-shot"


@dataclass
class Tuner:
    """What the searches of one call share."""

    data: Validation
    ranks: Ranks
    cooling: Cooling
    way: int
    query: int
    episodes: int
    seed: int
    backend: str

    def __post_init__(self) -> None:
        self.episodes = checks.whole_number("episodes", self.episodes, 1, 2**30 - 1)

    def spaces(
        self, methods: Sequence[Method], shot: int, ranges: Mapping[str, Any] | None
    ) -> list[Space]:
        """Each of `ranges` goes to the methods that have such a setting."""
        ranges = {} if ranges is None else ranges
        if not isinstance(ranges, Mapping):
            raise ValueError(f"ranges must be like {{'k': (1, 5)}}, but is {ranges!r}.")
        for name, given in ranges.items():
            if not any(name in method.settings() for method in methods):
                as_range(methods[0], name, given)  # which says what there is instead
        task = Task(
            self.data.dataset, self.ranks, way=self.way, shot=shot, query=self.query,
            episodes=2 * self.episodes, seed=self.seed, split="val", backend=self.backend,
        )  # fmt: skip
        spaces = [
            _space(method, {n: r for n, r in ranges.items() if n in method.settings()}, task)
            for method in methods
        ]
        if not any(space.ranges for space in spaces):
            raise ValueError(
                f"{methods[0].name} has no ranges, so there is nothing to tune. Declare them on "
                "the class or pass them, as ranges={'setting': (low, high)}."
            )
        return spaces

    def open(self, path: PathLike | None, spaces: Sequence[Space]) -> Checkpoint:
        task, dataset = spaces[0].task, self.data.dataset
        splits = [split for split in (dataset.val, dataset.base) if split and path is not None]
        job = {
            "data": [checksum(split.x, split.codes) for split in splits],
            "way": task.episodes.way,
            "shot": [space.task.episodes.shot for space in spaces],
            "query": int(self.query),
            "episodes": self.episodes,
            "seed": task.seed,
            "method": [[space.start.name, space.start.settings()] for space in spaces],
            "ranges": [{n: vars(r) for n, r in space.ranges.items()} for space in spaces],
            "backend": [space.backend for space in spaces],
            **vars(self.cooling),
        }
        return Checkpoint(path, self.ranks, job)

    def run(self, spaces: Sequence[Space], checkpoint: Checkpoint, progress: Progress) -> Tuning:
        """Searches `spaces`, which are of one shot."""
        started, task = time.perf_counter(), spaces[0].task
        searches = [self._search(space, checkpoint, progress) for space in spaces]
        settings = {
            "data": self.data.dataset.name,
            "way": task.episodes.way,
            "shot": task.episodes.shot,
            "query": int(self.query),
            "episodes": self.episodes,
            "seed": task.seed,
            **vars(self.cooling),
        }
        notes = [*self.data.notes, *(note for space in spaces for note in space.notes)]
        notes += [
            f"{search.unsure} late proposals of {search.start.name} were judged on fewer episodes "
            "than they needed, to bound the cost; more queries would make each episode less noisy"
            for search in searches
            if search.unsure
        ]
        return Tuning(searches, settings, time.perf_counter() - started, tuple(notes))

    def _search(self, space: Space, checkpoint: Checkpoint, progress: Progress) -> Search:
        total, name = self.episodes, f"{space.name}, {type(space.start).__qualname__}"
        start = {setting: getattr(space.start, setting) for setting in space.ranges}
        scores = Scores(space.task, space.start, 0, checkpoint, name)
        scores.check_unchanged(start)

        moves: list[Move] = []
        unsure: set[int] = set()

        def judge(first: Settings, second: Settings, threshold: float) -> bool:
            allowed = racing.allowance(total, self.cooling.proposals, len(moves))
            most = (allowed - scores.episodes_evaluated) // 2  # both sides may need scoring
            gains = functools.partial(scores.gains, first, second)
            above, sure = racing.race(gains, total, threshold, most)
            unsure.update([] if sure else [len(moves)])
            return above

        if space.ranges:
            report = progress.stage(f"annealing {space.name}", self.cooling.proposals, "proposals")
            scores.tick = lambda _: report(len(moves))
            for move in anneal(start, space.ranges, self.cooling, judge, space.task.seed):
                moves.append(move)  # the progress reads it meanwhile
        winner = moves[-1].best if moves else start
        start_estimate, history = _history(space.start, start, moves, scores)

        fresh = Scores(space.task, space.start, total, checkpoint, f"{name}, fresh")
        confirmed = []
        for settings, label in ((start, "start"), (winner, "winner")):
            fresh.tick = progress.stage(f"confirming {space.name}: the {label}", total)
            confirmed.append(torch.tensor(fresh.of(settings, total), device="cpu"))
        return Search(
            start=space.start,
            winner=dataclasses.replace(space.start, **winner),
            ranges=space.ranges,
            start_estimate=start_estimate,
            history=history,
            unsure=len(unsure),
            start_scores=confirmed[0],
            winner_scores=confirmed[1],
            episodes_evaluated=scores.episodes_evaluated + fresh.episodes_evaluated,
            backend=space.backend,
        )


def _space(method: Method, given: Mapping[str, Any], task: Task) -> Space:
    limits, ranges, notes = method.limits(task.dataset.base), {}, []
    for name, span in {**method.ranges, **given}.items():
        if span is None:
            continue
        span = as_range(method, name, span)
        if (limit := limits.get(name, span.high)) < span.high:
            notes.append(f"the base split limits {method.name}'s {name} to {limit:g}")
            if limit <= span.low:
                continue
            span = dataclasses.replace(span, high=limit)
        for end in (span.low, span.high):
            dataclasses.replace(method, **{name: end})  # refused now, and not in mid-run
        ranges[name], value = span, getattr(method, name)
        if span.clip(value) != value and (name in given or value > limit):
            notes.append(f"{method.name} starts from {name}={span.clip(value):g}, within its range")
            value = span.clip(value)
        # A plain number, of the type that proposals will have.
        plain = int(value) if span.whole and value % 1 == 0 else float(value)
        method = dataclasses.replace(method, **{name: plain})
    return Space(method, ranges, task, task.predictor(method).backend, tuple(notes))


def _history(
    method: Method, start: Settings, moves: Sequence[Move], scores: Scores
) -> tuple[float, list[Step]]:
    """The start's accuracy, and the steps. Proposals stop after different numbers of episodes, so
    their own means do not compare. Each is placed by its paired difference from the winner, which
    scores as many as any of them did."""
    if not moves:
        return math.nan, []
    winner = moves[-1].best
    longest = max(len(scores.of(settings)) for settings in (start, *(m.proposed for m in moves)))
    anchor = scores.of(winner, longest)

    def accuracy(settings: Settings) -> float:
        own = scores.of(settings)
        return float(anchor.mean() + (own - anchor[: len(own)]).mean())

    steps, current = [], start
    for move in moves:
        current = move.proposed if move.accepted else current
        step = Step(
            settings={**method.settings(), **move.proposed},
            accuracy=accuracy(move.proposed),
            episodes=len(scores.of(move.proposed)),
            temperature=move.temperature,
            threshold=move.threshold,
            accepted=move.accepted,
            current_accuracy=accuracy(current),
            best_accuracy=accuracy(move.best),
        )
        steps.append(step)
    return accuracy(start), steps
