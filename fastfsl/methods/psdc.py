"""PSDC, from sections 3.2 and 3.3 of its paper."""

from dataclasses import dataclass

import torch
from torch import Tensor

from fastfsl.methods.dc import DC
from fastfsl.methods.protocol import Support


@dataclass(frozen=True)
class PSDC(DC):
    """DC with a tighter covariance, and each class's prototype as one more anchor unless
    `prototypes` is off or the class has a single row."""

    prototypes: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.prototypes not in (True, False):
            raise ValueError(f"prototypes must be true or false, but is {self.prototypes!r}.")
        object.__setattr__(self, "prototypes", bool(self.prototypes))

    @property
    def spread(self) -> float:
        return 1 / (self.k + 1)

    def anchors(self, support: Support) -> tuple[Tensor, Tensor]:
        several = (support.y.bincount() > 1).nonzero().flatten()
        if not self.prototypes or len(several) == 0:
            return super().anchors(support)
        prototypes = support.class_means().index_select(1, several)
        return torch.cat([support.x, prototypes], 1), torch.cat([support.y, several])
