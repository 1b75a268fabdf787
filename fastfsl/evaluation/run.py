"""evaluate: one method, over many episodes."""

import os
import time

import torch

from fastfsl.data import Dataset, Episodes, Features, load
from fastfsl.data.synthetic import synthetic
from fastfsl.evaluation.predictor import Predictor
from fastfsl.evaluation.progress import show_progress
from fastfsl.evaluation.result import Result
from fastfsl.methods import Method
from fastfsl.methods.registry import resolve
from fastfsl.ops import checks
from fastfsl.ops.runtime import plain_torch

Data = Dataset | Features | str | os.PathLike[str] | None


@plain_torch()
def evaluate(
    data: Data = None,
    method: str | Method | type[Method] = "clda",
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
) -> Result:
    """Scores `method` on episodes of `way` classes, each with `shot` support and `query` queries.

    `data` is a Dataset, one split's Features, a path to `load`, or None for a synthetic dataset.
    `episodes` is a count, or Episodes, whose own shape then replaces way, shot and query.
    `seed` fixes the episodes and the method's random draws. `backend` is "auto", "native" or
    "torch"; `device` is torch's name for one, or None for the best there is.
    """
    method, seed, device = resolve(method), checks.seed_number(seed), _device(device)
    dataset = _dataset(data)
    features = dataset.split(split)
    started = time.perf_counter()
    given = isinstance(episodes, Episodes)
    if not isinstance(episodes, Episodes):
        episodes = Episodes.sample(
            features,
            episodes,
            way=way,
            shot=shot,
            query=query,
            seed=seed,
            backend="torch" if backend == "torch" else "auto",
        )
    truth = episodes.truth(features)
    predictor = Predictor(method, features, dataset.base, device, backend)

    count, size = len(episodes), predictor.chunk_size(episodes)
    predictions, per_episode = torch.empty_like(truth), truth.new_empty(count, dtype=torch.float64)
    with show_progress(method.name, count, progress) as report:
        for first in range(0, count, size):
            part = slice(first, min(first + size, count))
            predictions[part] = predictor.predict(episodes, part, seed)
            right = predictions[part].numpy() == truth[part].numpy()
            per_episode[part] = torch.from_numpy(right.mean(1))
            report(part.stop)

    notes = method.notes(predictor.state)
    if data is None:
        notes = ["synthetic data, as none was given", *notes]
    return Result(
        method=method,
        episodes=episodes,
        predictions=predictions,
        per_episode=per_episode,
        backend=predictor.backend,
        device=device,
        seconds=time.perf_counter() - started,
        seed=seed,
        query=None if given else int(query),
        data=dataset.name,
        split=split,
        notes=tuple(notes),
    )


def _dataset(data: Data) -> Dataset:
    if data is None:
        return synthetic()
    if isinstance(data, Features):
        return Dataset(data)
    if isinstance(data, str | os.PathLike):
        return load(data)
    if not isinstance(data, Dataset):
        raise ValueError(
            f"data must be a Dataset, Features or a path, not {type(data).__name__}. "
            "Wrap rows and labels as Features(x, y)."
        )
    return data


def _device(device: str | torch.device | None) -> torch.device:
    if device is None:
        device = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        # A tensor knows its device's full name, and making one shows that the device works.
        probe = torch.zeros(1, device=device)
        probe.item()
    except (RuntimeError, AssertionError, ImportError, TypeError) as error:
        cause = str(error).split("\n")[0].split(". ")[0][:200].rstrip(".")
        raise ValueError(f"Cannot use device '{device}': {cause}. Try device='cpu'.") from None
    return probe.device
