"""CalibratedLDA: base statistics as in PSDC, shrinkage LDA as in HFT, in closed form."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor

from fastfsl.data import Features
from fastfsl.methods.power import LARGEST_BETA, signed_power
from fastfsl.methods.protocol import FusedMethod, Ranges, Support
from fastfsl.methods.ranges import Range
from fastfsl.ops.readout import Outputs
from fastfsl.ops.runtime import repeatable_map, repeatably
from fastfsl.ops.shrinkage import lda

_TASK_ROWS = 1024


class Whitening(NamedTuple):
    mean: Tensor  # [d]
    matrix: Tensor  # [d, d]


@dataclass(frozen=True)
class CalibratedLDA(FusedMethod):
    """Takes the signed power `beta`, centres on the base mean, whitens by the share `whitening`
    of the base classes' pooled covariance, scales to unit length, and fits LDA with `ridge`."""

    name = "clda"
    ranges: ClassVar[Ranges] = {
        "beta": Range(0.1, 1.5),
        "whitening": Range(0, 0.9),
        "ridge": Range(0.02, 50, log=True),
    }

    beta: float = 0.8
    whitening: float = 0.05
    ridge: float = 2.0

    def __post_init__(self) -> None:
        self._check("beta", 0, LARGEST_BETA)
        self._check("whitening", 0, 1)
        self._check("ridge", 1e-12)

    def prepare(self, base: Features | None) -> Whitening | None:
        if base is None:
            return None
        mean, scatter = base.cached("scatter", self.beta, lambda: _moments(base, self.beta))
        return base.cached(
            "whitening",
            (self.beta, self.whitening),
            lambda: Whitening(mean, repeatably(lambda: self._whitener(scatter), mean.device)),
        )

    def transform(self, state: Whitening | None, x: Tensor) -> Tensor:
        x = signed_power(x, self.beta)
        if state is not None:
            x = (x - state.mean) @ state.matrix
        # In two steps, so that the squares neither overflow nor vanish.
        x = x / x.abs().amax(1, keepdim=True).clamp_(min=1e-37)
        return torch.nn.functional.normalize(x, dim=1)

    def solve(self, state: Whitening | None, support: Support, outputs: Outputs) -> None:
        lda(support, support.y, self.ridge, 1.0, outputs, support.backend)

    def notes(self, state: Whitening | None) -> list[str]:
        return ["no base split, so not centred or whitened"] if state is None else []

    def _whitener(self, scatter: Tensor) -> Tensor:
        """The inverse Cholesky factor: a rotation of the inverse square root, which nothing
        after it can tell apart, at a tenth of the cost."""
        identity = torch.eye(len(scatter), dtype=torch.float64, device="cpu")
        covariance = scatter.cpu().double()
        trace = float(covariance.trace())
        if not trace < torch.inf:
            raise ValueError(f"beta={self.beta:g} overflows on the base features. Lower beta.")
        covariance = covariance * len(scatter) / trace if trace > 0 else identity
        blend = self.whitening * covariance + (1 - self.whitening) * identity
        lower, failed = torch.linalg.cholesky_ex(blend)
        if failed:
            raise ValueError(
                f"whitening={self.whitening:g} inverts the base covariance, which is singular. "
                "Lower whitening."
            )
        inverse: Tensor = torch.linalg.solve_triangular(lower, identity, upper=False)
        return inverse.T.contiguous().to(scatter)


def _moments(base: Features, beta: float) -> tuple[Tensor, Tensor]:
    """The mean of the powered rows, and their scatter about their class means."""
    x = base.x
    tasks: dict[int, list[Tensor]] = {}
    for rows, end in zip(base.groups(), base.sizes.cumsum(0).tolist(), strict=True):
        tasks.setdefault(end // _TASK_ROWS, []).append(rows)

    def sums(groups: list[Tensor]) -> tuple[Tensor, Tensor]:
        powered = signed_power(x.index_select(0, torch.cat(groups)), beta)
        total = powered.sum(0)
        for rows in torch.split(powered, [len(group) for group in groups]):
            rows.sub_(rows.mean(0))
        return total, powered.T @ powered

    total, scatter = x.new_zeros(base.width), x.new_zeros(base.width, base.width)
    for more_total, more_scatter in repeatable_map(sums, tasks.values(), x.device):
        total += more_total
        scatter += more_scatter
    return total / len(x), scatter
