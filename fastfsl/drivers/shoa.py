"""tune: the PSDC paper's self-adaptive hyperparameter optimisation (SHOA)."""

import dataclasses
import functools
import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from fastfsl.data import Episodes
from fastfsl.data.episodes import EpisodesLike, as_episodes, more_like
from fastfsl.data.loading import Data
from fastfsl.data.sampling import Sampling
from fastfsl.data.validation import Validation, validation
from fastfsl.drivers import racing
from fastfsl.drivers.annealing import Cooling, Move, Settings, anneal
from fastfsl.drivers.checkpoint import Checkpoint
from fastfsl.drivers.scores import Scores
from fastfsl.drivers.space import Space, search_space
from fastfsl.drivers.tuning import Search, Step, Tuning
from fastfsl.evaluation.progress import Progress
from fastfsl.evaluation.ranks import Ranks, join
from fastfsl.evaluation.task import Task, checksum, pool_notes
from fastfsl.files import PathLike
from fastfsl.methods import Method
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
    episodes: EpisodesLike = 10_000,
    seed: int = 0,
    sampler: str = "philox",
    dirichlet: float | None = None,
    drop_small: bool = False,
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
    are those of `evaluate`; given `episodes` are rows of val.
    """
    with join(distributed, device) as ranks, Progress(progress and ranks.rank == 0) as shown:
        if split != "val":
            raise ValueError(f"tune chooses on the val split alone, not on {split!r}.")
        given = method if isinstance(method, Sequence) and not isinstance(method, str) else [method]
        methods = [resolve(each) for each in given]
        if not methods:
            raise ValueError("The list of methods is empty. Give one at least.")
        cooling = Cooling(proposals, temperature, final_temperature, moves)
        sampling = Sampling(way, shot, query, seed, sampler, dirichlet, drop_small)
        episodes = as_episodes(episodes)
        val = validated(data, more_like(episodes, sampling))
        tuner = Tuner(val, ranks, cooling, sampling, episodes, backend)
        spaces = tuner.spaces(methods, shot, ranges)
        with tuner.open(checkpoint, spaces) as kept:
            return tuner.run(spaces, kept, shown)


def validated(data: Data, sampling: Sampling) -> Validation:
    """The data to choose on, with all that a reader of the choice should know about it."""
    val = validation(data, sampling.way, sampling.seed)
    return Validation(val.dataset, (*val.notes, *val.dataset.notes, *pool_notes(data, "val")))


@dataclass
class Tuner:
    """What the searches of one call share."""

    data: Validation
    ranks: Ranks
    cooling: Cooling
    sampling: Sampling
    episodes: int | Episodes
    backend: str

    def __post_init__(self) -> None:
        given = self.episodes
        count = len(given) if isinstance(given, Episodes) else given
        self.count = checks.whole_number("episodes", count, 1, 2**30 - 1)

    def spaces(
        self, methods: Sequence[Method], shot: int, ranges: Mapping[str, Any] | None
    ) -> list[Space]:
        """Each of `ranges` goes to the methods that have such a setting."""
        ranges = {} if ranges is None else ranges
        if not isinstance(ranges, Mapping):
            raise ValueError(f"ranges must be like {{'k': (1, 5)}}, but is {ranges!r}.")
        for name, span in ranges.items():
            if not any(name in method.settings() for method in methods):
                as_range(methods[0], name, span)  # which says what there is instead
        sampling = more_like(self.episodes, dataclasses.replace(self.sampling, shot=shot))
        given = (
            self._task(self.sampling, self.episodes)
            if isinstance(self.episodes, Episodes)
            else None
        )
        fresh = self._task(sampling, 2 * self.count)
        task = given or fresh
        spaces = [
            search_space(m, {n: r for n, r in ranges.items() if n in m.settings()}, task, fresh)
            for m in methods
        ]
        if not any(space.ranges for space in spaces):
            raise ValueError(
                f"{methods[0].name} has no ranges, so there is nothing to tune. Declare them on "
                "the class or pass them, as ranges={'setting': (low, high)}."
            )
        return spaces

    def open(self, path: PathLike | None, spaces: Sequence[Space]) -> Checkpoint:
        dataset, episodes = self.data.dataset, spaces[0].task.episodes
        splits = [split for split in (dataset.val, dataset.base) if split and path is not None]
        job = {
            **self._settings(spaces[0].task),
            "data": [checksum(split.x, split.codes) for split in splits],
            "shot": [space.task.episodes.shot for space in spaces],
            "method": [[space.start.name, space.start.settings()] for space in spaces],
            "ranges": [{n: vars(r) for n, r in space.ranges.items()} for space in spaces],
            "backend": [space.backend for space in spaces],
            "draw of episodes": checksum(episodes.support, episodes.query),
        }
        return Checkpoint(path, self.ranks, job)

    def run(self, spaces: Sequence[Space], checkpoint: Checkpoint, progress: Progress) -> Tuning:
        """Searches `spaces`, which are of one shot."""
        started, settings = time.perf_counter(), self._settings(spaces[0].task)
        searches = [self._search(space, checkpoint, progress) for space in spaces]
        notes = [*self.data.notes, *(note for space in spaces for note in space.notes)]
        task = spaces[0].task
        notes += [f"on val, {note}" for note in task.episodes.notes]
        notes += [f"{s.start.name}: {note}" for s in spaces for note in task.misfits(s.start)]
        notes += [note for search in searches for note in search.notes]
        return Tuning(searches, settings, time.perf_counter() - started, tuple(notes))

    def _task(self, sampling: Sampling, episodes: int | Episodes) -> Task:
        return Task(self.data.dataset, self.ranks, sampling, episodes, "val", self.backend)

    def _settings(self, task: Task) -> dict[str, Any]:
        sampling = more_like(self.episodes, self.sampling)
        return {
            "data": self.data.dataset.name,
            "way": task.episodes.way,
            "shot": task.episodes.shot,
            "query": sampling.query,
            "episodes": self.count,
            "seed": task.seed,
            **sampling.options(),
            **vars(self.cooling),
        }

    def _search(self, space: Space, checkpoint: Checkpoint, progress: Progress) -> Search:
        total, name = self.count, f"{space.name}, {type(space.start).__qualname__}"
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

        fresh = Scores(space.fresh, space.start, total, checkpoint, f"{name}, fresh")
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
