"""Ridge regression, the classifier of R2D2 (Bertinetto et al., 2019)."""

from dataclasses import dataclass
from typing import Any, ClassVar

from fastfsl.methods.protocol import FusedMethod, Ranges, Support
from fastfsl.methods.ranges import Range
from fastfsl.ops import gram
from fastfsl.ops.readout import Outputs
from fastfsl.ops.ridge import ridge


@dataclass(frozen=True)
class Ridge(FusedMethod):
    """Regresses one-hot labels on the rows, with a penalty of `ridge` for each support row. The
    default suits R2D2's own features, so tune it for others."""

    ranges: ClassVar[Ranges] = {"ridge": Range(1e-4, 1000, log=True)}

    ridge: float = 50.0

    def __post_init__(self) -> None:
        self._check("ridge", 1e-12)

    def solve(self, state: Any, support: Support, outputs: Outputs) -> None:
        ridge(support, support.onehot, len(support.y) * self.ridge, outputs, support.backend)

    def uses_kernels(self, rows: int, queries: int, width: int, backend: str) -> bool:
        return gram.repays(rows, width, backend)
