"""Nearest prototype (Snell, Swersky and Zemel, 2017)."""

import math
from dataclasses import dataclass
from typing import Any

from fastfsl.methods.protocol import FusedMethod, Support
from fastfsl.ops.readout import Outputs
from fastfsl.ops.shrinkage import lda


@dataclass(frozen=True)
class Prototypes(FusedMethod):
    """Predicts the class whose support mean is nearest, in Euclidean distance."""

    def solve(self, state: Any, support: Support, outputs: Outputs) -> None:
        lda(support, support.y, math.inf, 1.0, outputs, support.backend)
