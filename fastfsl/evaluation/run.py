"""evaluate: one method, over many episodes."""

import torch

from fastfsl.data.episodes import EpisodesLike, as_episodes
from fastfsl.data.loading import Data, as_dataset
from fastfsl.data.sampling import Sampling
from fastfsl.evaluation.ranks import join
from fastfsl.evaluation.result import Result
from fastfsl.evaluation.task import Task
from fastfsl.methods.registry import MethodLike, resolve
from fastfsl.ops.runtime import plain_torch


@plain_torch()
def evaluate(
    data: Data = None,
    method: MethodLike = "clda",
    *,
    way: int = 5,
    shot: int = 1,
    query: int = 15,
    episodes: EpisodesLike = 10_000,
    seed: int = 0,
    sampler: str = "philox",
    dirichlet: float | None = None,
    drop_small: bool = False,
    split: str = "novel",
    device: str | torch.device | None = None,
    backend: str = "auto",
    progress: bool = True,
    distributed: bool = False,
) -> Result:
    """Scores `method` on episodes of `way` classes, each with `shot` support and `query` queries.

    `data` is a Dataset, one split's Features, a path to `load`, or None for the bundled glyphs.
    `episodes` is a count, or Episodes or their file, whose shape then replaces way, shot and query.
    `sampler`, `dirichlet` and `drop_small` are those of `Episodes.sample`.
    `seed` fixes the episodes and the method's random draws. `backend` is "auto", "native" or
    "torch"; `device` is torch's name for one, or None for the best there is.
    With `distributed`, every rank must make the same call: they share the episodes, and each
    gets the whole result.
    """
    with join(distributed, device) as ranks:
        method = resolve(method)
        sampling = Sampling(way, shot, query, seed, sampler, dirichlet, drop_small)
        episodes = as_episodes(episodes)
        task = Task(as_dataset(data), ranks, sampling, episodes, split, backend)
        return task.run(method, progress)
