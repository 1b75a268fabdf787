"""evaluate: one method, over many episodes."""

import torch

from fastfsl.data import Episodes
from fastfsl.data.loading import Data, as_dataset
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
    episodes: int | Episodes = 10_000,
    seed: int = 0,
    split: str = "novel",
    device: str | torch.device | None = None,
    backend: str = "auto",
    progress: bool = True,
    distributed: bool = False,
) -> Result:
    """Scores `method` on episodes of `way` classes, each with `shot` support and `query` queries.

    `data` is a Dataset, one split's Features, a path to `load`, or None for the bundled glyphs.
    `episodes` is a count, or Episodes, whose own shape then replaces way, shot and query.
    `seed` fixes the episodes and the method's random draws. `backend` is "auto", "native" or
    "torch"; `device` is torch's name for one, or None for the best there is.
    With `distributed`, every rank must make the same call: they share the episodes, and each
    gets the whole result.
    """
    with join(distributed, device) as ranks:
        method = resolve(method)
        task = Task(
            as_dataset(data),
            ranks,
            way=way,
            shot=shot,
            query=query,
            episodes=episodes,
            seed=seed,
            split=split,
            backend=backend,
        )
        return task.run(method, progress)
