"""Soft k-means, as EASY evaluates (Bendou et al., 2022)."""

from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor

from fastfsl.methods.protocol import Ranges
from fastfsl.methods.ranges import Range
from fastfsl.methods.transductive import Transductive
from fastfsl.ops.span import Span


@dataclass(frozen=True)
class SoftKMeans(Transductive):
    """Centres an episode's rows, and scales them to unit length. Each of `steps` makes a prototype
    the mean of its support and of the queries, weighted by softmax(−`temperature` · distance²)."""

    ranges: ClassVar[Ranges] = {"temperature": Range(1, 50, log=True), "steps": Range(1, 50)}

    temperature: float = 5.0
    steps: int = 30

    def __post_init__(self) -> None:
        self._check("temperature", 0, 1e4)
        self._check_whole("steps", 0)

    def rounds(self) -> int:
        return self.steps

    def infer(self, span: Span) -> Tensor:
        span.to_unit_length()
        scores = span.of_queries(span.nearness(span.means(), self.temperature))
        for _ in range(self.steps):
            scores = span.of_queries(span.nearness(span.means(scores.softmax(1)), self.temperature))
        return scores
