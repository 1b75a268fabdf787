"""BD-CSPN (Liu, Song and Qin, 2020), in the form that LaplacianShot's authors give it."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from fastfsl.methods.protocol import Ranges
from fastfsl.methods.ranges import Range
from fastfsl.methods.simpleshot import CL2N
from fastfsl.methods.transductive import Transductive
from fastfsl.ops.span import Span


@dataclass(frozen=True)
class BDCSPN(CL2N, Transductive):
    """Shifts the queries' mean onto the support's. Each prototype then becomes the mean of the rows
    nearest to it, each times its softmax of `temperature` · cosine."""

    centres = False
    ranges: ClassVar[Ranges] = {"temperature": Range(1, 100, log=True)}

    temperature: float = 10.0

    def __post_init__(self) -> None:
        self._check("temperature", 0, 1e4)

    def infer(self, span: Span) -> Tensor:
        support, queries = span.sides()
        span.shift(queries[:, None], (support / span.labelled - queries / span.queries)[None])
        prototypes = span.means()
        dots = span.dots(prototypes)
        squares = (dots * prototypes).sum(2, keepdim=True) * span.squares()
        cosines = dots * squares.clamp_(min=1e-12).rsqrt_()
        nearest = torch.zeros_like(dots).scatter_(1, cosines.max(1, keepdim=True).indices, 1)
        sizes = nearest.sum(2, keepdim=True)
        rectified = (self.temperature * cosines).softmax(1).mul_(nearest).div_(sizes)
        return span.of_queries(span.nearness(torch.where(sizes > 0, rectified, prototypes)))
