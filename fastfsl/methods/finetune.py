"""Fine-tuning of the last layer, from section 3.3 of the HFT paper."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import torch
from torch import Tensor

from fastfsl.methods.fslda import FSLDA
from fastfsl.methods.protocol import Head, Method, Ranges, Support
from fastfsl.methods.ranges import Range
from fastfsl.ops import finetune
from fastfsl.ops.runtime import batches

INITS = ("fslda", "random")
_CACHE_PER_THREAD = 4 << 20


@dataclass(frozen=True)
class FineTune(Method):
    """Trains a linear head for `epochs` steps of SGD, each on the whole support set. `init` is
    "fslda" to start from FSLDA's head, as HFT does, or "random", as the paper's baseline does."""

    ranges: ClassVar[Ranges] = {"epochs": Range(0, 2000), "lr": Range(1e-4, 0.1, log=True)}

    epochs: int = 200
    init: str = "fslda"
    lr: float = 0.001
    momentum: float = 0.9
    weight_decay: float = 0.0005

    def __post_init__(self) -> None:
        self._check_whole("epochs", 0)
        if self.init not in INITS:
            raise ValueError(f"init must be {' or '.join(INITS)}, but is {self.init!r}.")
        self._check("lr", 0)
        self._check("momentum", 0, 1)
        self._check("weight_decay", 0)
        if self.lr * self.weight_decay > 1:
            raise ValueError(
                f"lr={self.lr:g} with weight_decay={self.weight_decay:g} would decay the weights "
                "past zero in one step. Lower either."
            )

    def fit(self, state: Any, support: Support) -> Head:
        heads = torch.cat([heads[:, 0] for heads in self.snapshots(support, [self.epochs])])
        return Head(heads[..., :-1], heads[..., -1])

    def snapshots(self, support: Support, epochs: Sequence[int]) -> Iterator[Tensor]:
        """The heads after each of the rising `epochs`, [batch, epochs, way, d + 1] with the bias
        last, for one batch of the episodes after another."""
        bank, sgd = support.bank, finetune.SGD(self.lr, self.momentum, self.weight_decay)
        size = finetune.bytes_each(len(support.y), bank.shape[1], support.way)
        count, cache = len(support.index), _CACHE_PER_THREAD * torch.get_num_threads()
        # Equal batches, since a small last one would take as many steps as the others.
        cache = size * math.ceil(count / max(1, round(count * size / cache)))
        for part in batches(count, size, bank.device, cache):
            first = support.first_episode + part.start
            some = replace(support, index=support.index[part], first_episode=first)
            trained = finetune.descend(some.x, some.y, self.start(some), sgd, epochs)
            heads = torch.stack(list(trained), 1)
            if not heads[:, -1].isfinite().all():
                raise ValueError(
                    f"Fine-tuning overflowed at lr={self.lr:g}. Lower lr, or rescale the features."
                )
            yield heads

    def start(self, support: Support) -> Tensor:
        """The heads before training, [E, way, d + 1]."""
        bank, first = support.bank, support.first_episode
        if self.init == "random":
            numbers = torch.arange(first, first + len(support.index), device=bank.device)
            return finetune.random_heads(support.seed, numbers, support.way, bank.shape[1]).to(bank)
        weight, bias = FSLDA().fit(None, support)
        return torch.cat([weight, bias[..., None]], 2)
