"""Episodes that are drawn and checked once, for any number of methods."""

import time
import zlib
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from fastfsl.data import Dataset, Episodes, Features
from fastfsl.data.bundled import NOTE, Bundled
from fastfsl.data.hashes import LazyHash
from fastfsl.data.sampling import Sampling
from fastfsl.evaluation.outcomes import Labels
from fastfsl.evaluation.predictor import Predictor
from fastfsl.evaluation.progress import show_progress
from fastfsl.evaluation.ranks import Ranks
from fastfsl.evaluation.result import Result
from fastfsl.methods import Method


class Task:
    """The arguments are those of `evaluate`."""

    def __init__(
        self,
        dataset: Dataset,
        ranks: Ranks,
        sampling: Sampling,
        episodes: int | Episodes,
        split: str,
        backend: str,
    ) -> None:
        started = time.perf_counter()
        self.dataset, self.ranks, self.split, self.backend = dataset, ranks, split, backend
        self.seed, self.features = sampling.seed, dataset.split(split)
        self.pool = pool_of(dataset, split)
        if not isinstance(episodes, Episodes):
            engine = "torch" if backend == "torch" else "auto"
            episodes = Episodes.sample(
                self.features, episodes, **vars(sampling), support=self.pool, backend=engine
            )
        elif unusual := sampling.unusual():
            raise ValueError(
                f"{unusual[0]} is for drawing episodes, and these are drawn already. Drop it, or "
                "give a count as episodes."
            )
        self.episodes, self.truth = episodes, episodes.truth(self.features, self.pool)
        if ranks.size > 1:
            ranks.agree(
                seed=self.seed,
                features=checksum(self.features.x),
                base=dataset.base and checksum(dataset.base.x, dataset.base.codes),
                support=self.pool and checksum(self.pool.x),
                episodes=checksum(episodes.support, episodes.query, self.truth),
            )
        self._set_up_seconds = time.perf_counter() - started

    def predictor(self, method: Method) -> Predictor:
        base, device = self.dataset.base, self.ranks.device
        made = Predictor(method, self.features, base, device, self.backend, self.pool)
        self.ranks.agree(method=(method.name, method.settings()), backend=made.backend)
        return made

    def score(
        self, predictor: Predictor, part: slice, report: Callable[[int], None] = lambda done: None
    ) -> tuple[Tensor, Tensor]:
        """The predictions, int16 [E, n], and the accuracies, float64 [E], of the episodes in
        `part`. `report` hears how many of them are done."""
        truth, ranks = self.truth[part].numpy(), self.ranks
        predictions, accuracies = np.empty_like(truth), np.empty(len(truth))
        size = ranks.size * min(ranks.exchange(predictor.chunk_size(self.episodes)))
        for first in range(0, len(truth), size):
            rows = slice(first, min(first + size, len(truth)))
            own = ranks.share(slice(part.start + rows.start, part.start + rows.stop))
            pieces = ranks.exchange(predictor.predict(self.episodes, own, self.seed).numpy())
            np.concatenate(pieces, out=predictions[rows])
            accuracies[rows] = (predictions[rows] == truth[rows]).mean(1)
            report(rows.stop)
        return torch.from_numpy(predictions), torch.from_numpy(accuracies)

    def run(self, method: Method, progress: bool) -> Result:
        started, count = time.perf_counter(), len(self.episodes)
        predictor = self.predictor(method)
        with show_progress(method.name, count, progress and self.ranks.rank == 0) as report:
            return self.result(predictor, report, time.perf_counter() - started)

    def result(self, predictor: Predictor, report: Callable[[int], None], spent: float) -> Result:
        """Scores all the episodes. `spent` is the seconds that `predictor` took to make."""
        started, method = time.perf_counter() - spent, predictor.method
        backend = predictor.backend_for(self.episodes)
        scored = self.score(predictor, slice(0, len(self.episodes)), report)
        seconds = time.perf_counter() - started
        return self.record(method, *scored, backend, seconds, method.notes(predictor.state))

    def record(
        self,
        method: Method,
        predictions: Tensor,
        per_episode: Tensor,
        backend: str,
        seconds: float,
        notes: list[str],
    ) -> Result:
        notes = [*self.notes, *self.misfits(method), *notes]
        used = self.features, self.dataset.base, self.pool
        return Result(
            method=method,
            episodes=self.episodes,
            predictions=predictions,
            per_episode=per_episode,
            backend=backend,
            device=self.ranks.device,
            seconds=self._set_up_seconds + seconds,
            seed=self.seed,
            data=self.dataset.name,
            split=self.split,
            notes=(*[NOTE] * isinstance(self.dataset, Bundled), *notes),
            labels=Labels.of(self.features, self.pool),
            hashes=tuple(LazyHash.of(split) if split else None for split in used),
        )

    @property
    def notes(self) -> list[str]:
        """What a reader should know of the data and the episodes."""
        return [*self.dataset.notes, *pool_notes(self.dataset, self.split), *self.episodes.notes]

    def misfits(self, method: Method) -> list[str]:
        """A note, if the episodes break what `method` assumes."""
        if not method.balanced:
            return []
        truth, way = self.truth.numpy(), self.episodes.way
        even = np.arange(way).repeat(truth.shape[1] // way)
        if len(even) == truth.shape[1] and (np.sort(truth) == even).all():
            return []
        return ["the queries are unbalanced, and the method assumes that they are not"]


def tasks_by_shot(
    dataset: Dataset,
    ranks: Ranks,
    sampling: Sampling,
    shots: Iterable[int],
    episodes: int | Episodes,
    split: str,
    backend: str,
) -> dict[int, Task]:
    return {
        shot: Task(dataset, ranks, replace(sampling, shot=shot), episodes, split, backend)
        for shot in shots
    }


def pool_of(dataset: Dataset, split: str) -> Features | None:
    """Where the support rows of episodes from `split` are, if not in that split."""
    return dataset.support if split == "novel" else None


def pool_notes(data: object, split: str) -> list[str]:
    """A note, if `data`, a Dataset or a Source, has a support pool that `split` does not use."""
    if split == "novel" or getattr(data, "support", None) is None:
        return []
    return [f"the support pool serves novel alone, so {split} episodes take all rows from {split}"]


def checksum(*tensors: Tensor) -> str:
    return " ".join(f"{list(t.shape)} {zlib.crc32(t.numpy().data):08x}" for t in tensors)
