"""SimpleShot (Wang, Chao, Weinberger and van der Maaten, 2019)."""

from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor

from fastfsl.data import Features
from fastfsl.methods.protocol import Method
from fastfsl.methods.prototypes import Prototypes
from fastfsl.methods.rows import unit_length
from fastfsl.ops.runtime import repeatable_map


class Centre(NamedTuple):
    mean: Tensor  # [d]


@dataclass(frozen=True)
class CL2N(Method):
    """Centres rows on the base split's mean, and scales them to unit length."""

    def prepare(self, base: Features | None) -> Centre | None:
        return None if base is None else base.cached("mean", None, lambda: _centre(base.x))

    def transform(self, state: Centre | None, x: Tensor) -> Tensor:
        return unit_length(x if state is None else x - state.mean)

    def notes(self, state: Centre | None) -> list[str]:
        return ["no base split, so not centred"] if state is None else []


@dataclass(frozen=True)
class SimpleShot(CL2N, Prototypes):
    """Nearest prototype after CL2N."""


def _centre(x: Tensor) -> Centre:
    sums = repeatable_map(lambda rows: rows.sum(0).double(), x.split(2048), x.device)
    return Centre((sum(sums, x.new_zeros(())) / len(x)).to(x))
