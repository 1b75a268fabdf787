"""What goes into a fit, and what is asked of the linear classifier that comes out."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from fastfsl.ops import checks

MOST_CLASSES = torch.iinfo(torch.int16).max


@dataclass(frozen=True)
class Rows:
    """Each episode's rows, as numbers `index` [E, n] into `bank` [N, d]: kernels gather them."""

    bank: Tensor
    index: Tensor

    def __post_init__(self) -> None:
        least, most = checks.extremes(self.index)
        if least < 0 or most >= len(self.bank):
            raise ValueError(
                f"Row number {least if least < 0 else most} is out of range for "
                f"{len(self.bank)} rows."
            )
        object.__setattr__(self, "index", self.index.int().contiguous())

    @property
    def x(self) -> Tensor:
        """The rows themselves, [E, n, d]."""
        return gather(self.bank, self.index)


def gather(bank: Tensor, index: Tensor) -> Tensor:
    return bank.index_select(0, index.flatten()).view(*index.shape, bank.shape[1])


@dataclass(frozen=True)
class Outputs:
    """Where a fit writes. What is None is never computed."""

    bank: Tensor
    query: Tensor  # [E, q] rows of the bank
    weight: Tensor | None = None  # [E, classes, d]
    bias: Tensor | None = None  # [E, classes]
    scores: Tensor | None = None  # [E, q, classes]
    predictions: Tensor | None = None  # [E, q]

    @classmethod
    def into_head(cls, weight: Tensor, bias: Tensor) -> "Outputs":
        nothing = weight.new_empty(len(weight), 0, dtype=torch.int32)
        return cls(weight.new_empty(0, weight.shape[2]), nothing, weight, bias)

    def __getitem__(self, episodes: slice) -> "Outputs":
        parts = {n: t[episodes] for n, t in vars(self).items() if n != "bank" and t is not None}
        return replace(self, **parts)

    def write(
        self, episodes: slice, weight: Tensor, bias: Tensor, origin: Tensor | None = None
    ) -> None:
        """The last step in torch, for scores weight · (x - origin) + bias, with `weight`
        [E, classes, d], `bias` [E, classes, 1] and `origin` [E, 1, d]."""
        if self.weight is not None and self.bias is not None:
            self.weight[episodes] = weight
            self.bias[episodes] = (bias if origin is None else bias - weight @ origin.mT).squeeze(2)
        if self.query.shape[1]:
            x = gather(self.bank, self.query[episodes])
            x = x if origin is None else x.sub_(origin)
            self.write_scores(episodes, torch.baddbmm(bias, weight, x.mT))

    def write_scores(self, episodes: slice, scores: Tensor) -> None:
        """`scores` is [E, classes, q]."""
        if self.scores is not None:
            self.scores[episodes] = scores.mT
        if self.predictions is not None:
            self.predictions[episodes] = scores.max(1).indices
