"""FSLDA, from section 3.2 of the HFT paper."""

from dataclasses import dataclass
from typing import Any, ClassVar

from fastfsl.methods.protocol import FusedMethod, Ranges, Support
from fastfsl.methods.ranges import Range
from fastfsl.ops.readout import Outputs
from fastfsl.ops.shrinkage import DEFAULT_FLOOR, lda, shrinkage


@dataclass(frozen=True)
class FSLDA(FusedMethod):
    """LDA whose covariance shrinks toward the identity, the more so the smaller the support.

    The paper's shrinkage vanishes as the support nears the width d, and accuracy collapses;
    `floor` keeps a ridge of at least floor · d. `floor=0` is the paper to the letter.
    """

    ranges: ClassVar[Ranges] = {"floor": Range(0.05, 50, log=True)}

    floor: float = DEFAULT_FLOOR

    def __post_init__(self) -> None:
        self._check("floor", 0)

    def solve(self, state: Any, support: Support, outputs: Outputs) -> None:
        ridge, gain = shrinkage(len(support.y), support.way, support.bank.shape[1], self.floor)
        lda(support, support.y, ridge, gain, outputs, support.backend)
