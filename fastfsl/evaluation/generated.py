"""generate: the rows that DC or PSDC draws in one episode."""

import io
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fastfsl.data import Episodes
from fastfsl.data.episodes import EpisodesLike, as_episodes
from fastfsl.data.loading import Data, as_dataset
from fastfsl.data.sampling import Sampling
from fastfsl.evaluation.ranks import join
from fastfsl.evaluation.task import Task
from fastfsl.files import FileKind, PathLike
from fastfsl.methods import DC, Method, Support
from fastfsl.methods.registry import MethodLike, resolve
from fastfsl.ops import checks
from fastfsl.ops.runtime import plain_torch
from fastfsl.tables import one_line

GENERATED_FILE = FileKind("file of generated rows", r"fastfsl_format_version\.npy")


@dataclass(frozen=True, eq=False, repr=False)
class Generated:
    """What the classifier of one episode learns from: the anchors, then the draws. The rows are
    in the features' own axes, after the power `beta`."""

    method: DC
    episode: int
    x: Tensor  # [n, d]
    y: Tensor  # [n] positions along `way`
    drawn: Tensor  # [n] false for the anchors: the support rows, then any prototypes
    classes: NDArray[Any]  # [way] the label of each position
    support: Tensor  # [way, shot] row numbers into the split, or into its support pool
    notes: tuple[str, ...] = ()

    def save(self, path: PathLike) -> None:
        """As an .npz file that `load` reads, with `drawn` and `support` beside the usual arrays."""
        labels = np.array(self.classes.tolist())[self.y.numpy()]
        np.savez(
            content := io.BytesIO(),
            features=self.x.numpy(),
            labels=labels.astype(str) if labels.dtype == object else labels,
            drawn=self.drawn.numpy(),
            support=self.support.numpy(),
            fastfsl_format_version=1,
        )
        GENERATED_FILE.write(path, content.getvalue())

    def to_dict(self) -> dict[str, Any]:
        """All but the rows themselves."""
        return {
            "method": self.method.name,
            "settings": self.method.settings(),
            "episode": self.episode,
            "classes": self.classes.tolist(),
            "support": self.support.tolist(),
            "anchors": int((~self.drawn).sum()),
            "draws": int(self.drawn.sum()),
            "notes": list(self.notes),
        }

    def __repr__(self) -> str:
        line = "{method}, episode {episode}: {anchors:,} anchors and {draws:,} draws of {classes}"
        return one_line("; ".join([line.format_map(self.to_dict()), *self.notes]))


@plain_torch()
def generate(
    data: Data = None,
    method: MethodLike = "psdc",
    episode: int = 0,
    *,
    way: int = 5,
    shot: int = 1,
    query: int = 15,
    episodes: EpisodesLike | None = None,
    seed: int = 0,
    sampler: str = "philox",
    dirichlet: float | None = None,
    drop_small: bool = False,
    split: str = "novel",
    device: str | torch.device | None = None,
    backend: str = "auto",
    distributed: bool = False,
) -> Generated:
    """The very rows that `evaluate`, given the same arguments, fits in episode number `episode`."""
    with join(distributed, device) as ranks:
        sampling = Sampling(way, shot, query, seed, sampler, dirichlet, drop_small)
        episode = checks.whole_number("episode", episode, 0, 2**31 - 2)
        given = None if episodes is None else as_episodes(episodes)
        wanted = given if isinstance(given, Episodes) else episode + 1
        task = Task(as_dataset(data), ranks, sampling, wanted, split, backend)
        return _rows(task, resolve(method), episode)


def _rows(task: Task, method: Method, episode: int) -> Generated:
    if not isinstance(method, DC):
        raise ValueError(f"{method.name} generates no rows. Use dc or psdc.")
    dataset, episodes, device = task.dataset, task.episodes, task.ranks.device
    features = task.pool or task.features
    rows = episodes.support[checks.whole_number("episode", episode, 0, len(episodes) - 1)]
    state = method.prepare(dataset.base and dataset.base.to(device))
    bank = method.transform(state, features.x[rows.flatten()].to(device))
    index = torch.arange(len(bank), device=device)
    support = Support(
        bank, index[None], index // episodes.shot, episodes.way, task.seed, episode, task.backend
    )
    x, y = (made[0] for made in method.generate(state, support))
    return Generated(
        method,
        episode,
        x=(x @ state.classes.basis.T).cpu(),
        y=y.long().cpu(),
        drawn=torch.arange(len(y), device="cpu") >= len(method.anchors(support)[1]),
        classes=features.classes[features.codes[rows[:, 0]].numpy()],
        support=rows.clone(),
        notes=tuple(task.notes),
    )
