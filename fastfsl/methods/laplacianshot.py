"""LaplacianShot (Ziko, Dolz, Granger and Ben Ayed, 2020)."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from fastfsl.methods.bdcspn import BDCSPN
from fastfsl.methods.protocol import Ranges
from fastfsl.methods.ranges import Range
from fastfsl.ops.span import Span


@dataclass(frozen=True)
class LaplacianShot(BDCSPN):
    """BD-CSPN, after which each query leans, by `smoothing`, toward the soft labels of its nearest
    queries. `knn` counts the query itself, as in the authors' code."""

    ranges: ClassVar[Ranges] = {**BDCSPN.ranges, "smoothing": Range(0.1, 1.5), "knn": Range(2, 10)}

    smoothing: float = 1.0
    knn: int = 3
    steps: int = 20

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("smoothing", 0)
        self._check_whole("knn", 1)
        self._check_whole("steps", 0)

    def rounds(self) -> int:
        return self.steps + self.knn

    def infer(self, span: Span) -> Tensor:
        scores = alone = super().infer(span).contiguous()
        closeness = span.query_dots().sub(span.of_queries(span.squares()), alpha=0.5)
        closeness.diagonal(dim1=1, dim2=2).fill_(-torch.inf)
        neighbours = closeness.topk(min(self.knn, span.queries) - 1, sorted=False).indices
        graph = closeness.zero_().scatter_(2, neighbours, self.smoothing).mT
        for _ in range(self.steps):
            scores = torch.baddbmm(alone, scores.softmax(1), graph)
        return scores
