"""TIM: transductive information maximisation (Boudiaf et al., 2020)."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor

from fastfsl.methods.protocol import Ranges
from fastfsl.methods.ranges import Range
from fastfsl.methods.rows import unit_length
from fastfsl.methods.transductive import Transductive
from fastfsl.ops.span import RowSpan, Span

_STEPS = {"adm": 150, "gd": 1000}
_TINY = 1e-30


@dataclass(frozen=True)
class TIM(Transductive):
    """Moves the prototypes to minimise `support_weight` · the support's cross-entropy, plus
    `entropy_weight` · the queries' mean entropy, less the entropy of their mean.

    `solver` is "adm", which alternates in closed form, or "gd", which is Adam at `lr`. They take
    150 and 1,000 `steps` unless told otherwise.
    """

    balanced = True
    ranges: ClassVar[Ranges] = {
        "temperature": Range(2, 50, log=True),
        "support_weight": Range(0.01, 3, log=True),
        "entropy_weight": Range(0, 1),
    }

    solver: str = "adm"
    temperature: float = 15.0
    support_weight: float = 0.1
    entropy_weight: float = 0.1
    steps: int | None = None
    lr: float = 1e-4

    def __post_init__(self) -> None:
        if self.solver not in tuple(_STEPS):
            raise ValueError(f"solver must be adm or gd, but is {self.solver!r}.")
        self._check("temperature", 0, 1e4)
        self._check("support_weight", 1e-6, 1e6)
        self._check("entropy_weight", 0, 100)
        self._check("lr", 0, 1)
        if self.steps is not None:
            self._check_whole("steps", 0)

    def transform(self, state: Any, x: Tensor) -> Tensor:
        return unit_length(x)

    def rounds(self) -> int:
        return _STEPS[self.solver] if self.steps is None else self.steps

    def uses_kernels(self, rows: int, queries: int, width: int, backend: str) -> bool:
        # Adam scales each column by itself, which leaves the span.
        return self.solver == "adm" and super().uses_kernels(rows, queries, width, backend)

    def work(self, way: int, rows: int, queries: int, width: int) -> float:
        adam = (self.solver == "gd") * self.rounds() * way * (rows + queries) * width
        return adam + super().work(way, rows, queries, width)

    def infer(self, span: Span) -> Tensor:
        if self.solver == "adm":
            return span.of_queries(self._alternate(span))
        assert isinstance(span, RowSpan)
        return span.of_queries(self._descend(span))

    def _alternate(self, span: Span) -> Tensor:
        prototypes, sharpness = span.means(), 1 + self.entropy_weight
        weights = span.members.new_tensor(
            [self.support_weight / sharpness, span.labelled / span.queries]
        )
        weights = weights @ span.sides()
        for _ in range(self.rounds()):
            log_p = span.nearness(prototypes, self.temperature / 2).log_softmax(1)
            soft = (sharpness * span.of_queries(log_p)).exp_().add_(_TINY)
            soft *= soft.sum(2, keepdim=True).rsqrt_()
            targets = torch.cat([span.members, soft.div_(soft.sum(1, keepdim=True))], 2)
            totals = targets.mul_(weights).sum(2, keepdim=True)
            move = targets.addcmul_(log_p.exp_(), weights, value=-1).div_(totals)
            prototypes = torch.addcmul(move, prototypes, 1 - move.sum(2, keepdim=True))
        return span.nearness(prototypes)

    def _descend(self, span: RowSpan) -> Tensor:
        x, labelled = span.x, span.labelled
        prototypes = span.means() @ x
        first, second = torch.zeros_like(prototypes), torch.zeros_like(prototypes)

        def logits() -> Tensor:
            squares, scale = prototypes.square().sum(2, keepdim=True), self.temperature
            return torch.baddbmm(squares, prototypes, x.mT, beta=-scale / 2, alpha=scale)

        for step in range(1, self.rounds() + 1):
            log_p = logits().log_softmax(1)
            slope = log_p.exp()  # becomes the loss's, by each logit
            p = span.of_queries(slope)
            marginal = p.mean(2, keepdim=True).add_(_TINY).log_()
            by_p = marginal.sub(span.of_queries(log_p), alpha=self.entropy_weight)
            p.mul_(by_p.sub_((p * by_p).sum(1, keepdim=True))).mul_(self.temperature / span.queries)
            slope[..., :labelled].sub_(span.members).mul_(
                self.temperature * self.support_weight / labelled
            )
            gradient = torch.bmm(slope, x).addcmul_(
                slope.sum(2, keepdim=True), prototypes, value=-1
            )
            first.lerp_(gradient, 0.1)
            second.lerp_(gradient.square_(), 0.001)
            unbias = (1 - 0.999**step) ** 0.5
            size = self.lr * unbias / (1 - 0.9**step)
            prototypes.addcdiv_(first, second.sqrt().add_(1e-8 * unbias), value=-size)
        return logits()
