"""Episodes that are drawn and checked once, for any number of methods."""

import time
import zlib
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from fastfsl.data import Dataset, Episodes
from fastfsl.data.bundled import NOTE, Bundled
from fastfsl.evaluation.predictor import Predictor
from fastfsl.evaluation.progress import show_progress
from fastfsl.evaluation.ranks import Ranks
from fastfsl.evaluation.result import Result
from fastfsl.methods import Method
from fastfsl.ops import checks


class Task:
    """The arguments are those of `evaluate`."""

    def __init__(
        self,
        dataset: Dataset,
        ranks: Ranks,
        *,
        way: int,
        shot: int,
        query: int,
        episodes: int | Episodes,
        seed: int,
        split: str,
        backend: str,
    ) -> None:
        started = time.perf_counter()
        self.dataset, self.ranks, self.split, self.backend = dataset, ranks, split, backend
        self.seed, self.features = checks.seed_number(seed), dataset.split(split)
        self._query = None
        if not isinstance(episodes, Episodes):
            episodes = Episodes.sample(
                self.features,
                episodes,
                way=way,
                shot=shot,
                query=query,
                seed=seed,
                backend="torch" if backend == "torch" else "auto",
            )
            self._query = int(query)
        self.episodes, self.truth = episodes, episodes.truth(self.features)
        if ranks.size > 1:
            ranks.agree(
                seed=self.seed,
                features=checksum(self.features.x),
                base=dataset.base and checksum(dataset.base.x, dataset.base.codes),
                episodes=checksum(episodes.support, episodes.query, self.truth),
            )
        self._set_up_seconds = time.perf_counter() - started

    def predictor(self, method: Method) -> Predictor:
        made = Predictor(method, self.features, self.dataset.base, self.ranks.device, self.backend)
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
        return Result(
            method=method,
            episodes=self.episodes,
            predictions=predictions,
            per_episode=per_episode,
            backend=backend,
            device=self.ranks.device,
            seconds=self._set_up_seconds + seconds,
            seed=self.seed,
            query=self._query,
            data=self.dataset.name,
            split=self.split,
            notes=(*[NOTE] * isinstance(self.dataset, Bundled), *notes),
        )


def checksum(*tensors: Tensor) -> str:
    return " ".join(f"{list(t.shape)} {zlib.crc32(t.numpy().data):08x}" for t in tensors)
