"""PT-MAP (Hu, Gripon and Pateux, 2021)."""

from dataclasses import dataclass
from typing import Any, ClassVar

from torch import Tensor

from fastfsl.methods.protocol import Ranges
from fastfsl.methods.ranges import Range
from fastfsl.methods.rows import LARGEST_BETA, signed_power, unit_length
from fastfsl.methods.transductive import Transductive
from fastfsl.ops.sinkhorn import sinkhorn
from fastfsl.ops.span import Span


@dataclass(frozen=True)
class PTMAP(Transductive):
    """Takes the power `beta`, and centres the support and the queries on their own means. Each of
    `steps` then shares the queries equally among the classes, by optimal transport at
    `temperature`, and moves the prototypes by `rate` toward the means that result."""

    balanced = True
    ranges: ClassVar[Ranges] = {
        "beta": Range(0.1, 1.5),
        "temperature": Range(2, 30, log=True),
        "rate": Range(0.05, 1),
    }

    beta: float = 0.5
    temperature: float = 10.0
    rate: float = 0.2
    steps: int = 20

    def __post_init__(self) -> None:
        self._check("beta", 0, LARGEST_BETA)
        self._check("temperature", 0, 100)
        self._check("rate", 0, 1)
        self._check_whole("steps", 0)

    def transform(self, state: Any, x: Tensor) -> Tensor:
        return unit_length(signed_power(x + 1e-6, self.beta))

    def rounds(self) -> int:
        return 5 * (self.steps + 1)

    def infer(self, span: Span) -> Tensor:
        sides = span.sides()
        span.shift(sides.T, -sides / sides.sum(1, keepdim=True))
        span.to_unit_length()
        prototypes = span.means()
        scales = prototypes.new_ones(len(prototypes), span.way, 1)

        def labels() -> Tensor:
            odds = span.of_queries(span.nearness(prototypes, self.temperature)).softmax(1)
            return sinkhorn(odds.clamp_(min=1e-18), scales)

        for _ in range(self.steps):
            prototypes.lerp_(span.means(labels()), self.rate)
        return labels()
