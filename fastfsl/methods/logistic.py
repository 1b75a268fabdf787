"""Logistic regression on rows of unit length, as RFS evaluates (Tian et al., 2020)."""

from dataclasses import dataclass
from typing import Any, ClassVar

from torch import Tensor

from fastfsl.methods.protocol import FusedMethod, Ranges, Support
from fastfsl.methods.ranges import Range
from fastfsl.methods.rows import unit_length
from fastfsl.ops import logistic
from fastfsl.ops.readout import Outputs


@dataclass(frozen=True)
class Logistic(FusedMethod):
    """`C` is the inverse penalty, as in scikit-learn."""

    ranges: ClassVar[Ranges] = {"C": Range(0.01, 1000, log=True)}

    C: float = 1.0

    def __post_init__(self) -> None:
        self._check("C", *logistic.C_RANGE)

    def transform(self, state: Any, x: Tensor) -> Tensor:
        return unit_length(x)

    def solve(self, state: Any, support: Support, outputs: Outputs) -> None:
        solver = logistic.Solver(support.way, self.C, logistic.FINE_TOLERANCE)
        logistic.fit_rows(support, support.y, solver, outputs, support.backend)

    def work(self, way: int, rows: int, queries: int, width: int) -> float:
        fit = 100 * way * (rows + 100) * (min(rows, width) + 32)
        return fit + super().work(way, rows, queries, width)
